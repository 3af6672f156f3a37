"""The spurious analysis against Ferson, Sarkissian and Simin's figures and claims."""

import tailcast
from benchmarks.tools.markdown import table, yes_or_no
from testbed.cases.predictability_study import run_preset


def _listed(values):
    return ", ".join(f"{value:.2f}" for value in values)


def _simulate(**spec):
    return tailcast.run("spurious", spec)["critical_values"]


def _remedy_columns():
    """Table 4's layout: observations by method."""
    rows = run_preset("spurious_remedies")["critical_values"]
    names = {"ols": "OLS", "white": "White", "newey_west": "NW"}
    method = rows["standard_errors"].map(names) + rows["lags"].notna().map(
        {True: "(20)", False: ""}
    )
    method += rows["remedy"].map({"none": "", "lagged_return": ", lag", "detrend": ", detrended"})
    columns = [
        "OLS",
        "White",
        "NW",
        "NW(20)",
        "OLS, lag",
        "NW, lag",
        "OLS, detrended",
        "NW, detrended",
    ]
    wide = rows.assign(method=method).pivot(index="observations", columns="method")
    return wide["critical_t"][columns]


def _published(pure, remedies):
    ferson = [
        *(
            (f"T = 824, persistence {persistence:g}", printed, pure[824, persistence])
            for persistence, printed in ((0, 1.99), (0.95, 2.73), (0.99, 4.45))
        ),
        ("Least of Table 4's first three columns", 2.24, remedies.iloc[:, :3].min(axis=None)),
        ("Greatest of them", 6.12, remedies.iloc[:, :3].max(axis=None)),
    ]
    simulated = table(
        ["Critical t", "Published", "Tailcast", "Within 7%"],
        [(name, t, f"{ours:.2f}", yes_or_no(abs(ours / t - 1) < 0.07)) for name, t, ours in ferson],
    )
    return f"""### Published figures

Each comes from a [preset](../../app/tailcast_app/presets/papers) run as an ordinary request.
Ferson, Sarkissian and Simin's (2003) values are simulated too, so the two sides differ by chance.

{simulated}"""


def _simulated_claims(pure, remedies):
    constant = _simulate(observations=824, persistence=0, predictor_persistence=0.99)["critical_t"]
    lengths = [pure[rows, 0.97] for rows in (393, 611, 824)]
    yield (
        "With no persistence in the expected return, even a persistent regressor is harmless",
        f"critical t {constant.item():.2f} for a regressor at 0.99",
        abs(constant.item() - 1.96) < 0.1,
    )
    yield (
        "Spurious regression is not much of a problem below 0.95",
        f"critical t {pure[824, 0.9]:.2f} at 0.9, against {pure[824, 0.99]:.2f} at 0.99",
        pure[824, 0.9] < 2.5,
    )
    yield (
        "At persistence 0.97, critical values are similar for 393, 611 and 824 months",
        _listed(lengths),
        max(lengths) / min(lengths) < 1.1,
    )
    mined = run_preset("spurious_mining")["critical_values"].query(
        "observed_t == 3 and searched == 10"
    )
    yield (
        "The more persistent the expected return, the fewer searches explain a result away",
        f"t = 3 takes {', '.join(map(str, mined['critical_searches']))} at 0, 0.95, 0.99",
        mined["critical_searches"].is_monotonic_decreasing,
    )
    yield (
        "Mining picks the persistent regressors",
        f"the best of 10 has mean autocorrelation {_listed(mined['winner_persistence'])} in the "
        "same cases; the pool's is 0.15",
        mined["winner_persistence"].iloc[1:].min() > 0.2,
    )
    worst_at = remedies.iloc[:, :3].idxmax()
    yield (
        "The problem is worst in the largest sample",
        ", ".join(f"{method} at T = {rows}" for method, rows in worst_at.items()),
        (worst_at == remedies.index[-1]).all(),
    )
    long = remedies.iloc[1:]
    yield (
        "Twenty Newey-West lags are no cure, and at T = 60 do worse than OLS",
        f"{_listed(remedies['NW(20)'])} by sample size",
        long["NW(20)"].min() > 3 and remedies["NW(20)"][60] > remedies["OLS"][60],
    )
    lagged = remedies.loc[350, ["OLS, lag", "NW, lag"]]
    yield (
        "The lagged return helps little: T = 350 still needs a t-ratio of 3.7",
        f"{_listed(lagged)} with OLS and Newey-West errors",
        (abs(lagged / 3.7 - 1) < 0.07).any(),
    )
    detrended = remedies.iloc[:, -2:].max(axis=None)
    yield (
        "Detrending keeps every critical value below 2.5",
        f"at most {detrended:.2f}",
        detrended < 2.5,
    )


def report():
    pure = run_preset("spurious_critical_values")["critical_values"]
    pure = pure.set_index(["observations", "persistence"])["critical_t"]
    remedies = _remedy_columns()
    claims = [
        (claim, got, yes_or_no(holds)) for claim, got, holds in _simulated_claims(pure, remedies)
    ]
    cells = [(rows, *(f"{t:.2f}" for t in values)) for rows, values in remedies.iterrows()]
    return f"""{_published(pure, remedies)}

### The paper's claims

{table(["Claim", "What we get", "Holds"], claims)}

Its claims about real predictors are under [predictability](predictability.md). Its Table 4, at
persistence 0.99 ("lag" adds the lagged return):

{table(["T", *remedies.columns], cells)}

### Departures from the paper

- Its pool of 500 series is unpublished. The mining preset uses ten made-up autocorrelations with
  the pool's mean and about its median.
- A search keeps the largest |t| for the critical t, and the largest R2 for the critical R2.
- The critical t is the 95th percentile of |t|, not the 97.5th of t. They are equal in law, and the
  first has less Monte Carlo error."""
