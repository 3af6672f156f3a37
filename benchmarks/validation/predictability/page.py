"""The spurious and predictability analyses against published figures and known answers."""

import numpy as np
from scipy.stats import binomtest

import tailcast
from benchmarks.tools.markdown import table
from tailcast.analyses.predictability.ivx import ivx
from testbed.cases.predictability_study import ivx_figures, rapach_zhou_figures, run_preset
from testbed.cases.predictor_processes import Process, size_corrected_cutoff

BOOTSTRAPS, TRIALS = 399, 400


def _yes(holds):
    return "yes" if holds else "**no**"


def _rate(outcomes):
    low, high = binomtest(int(np.sum(outcomes)), len(outcomes)).proportion_ci(method="wilson")
    return f"{np.mean(outcomes):.1%} ({low:.1%} to {high:.1%})"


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
        [(name, t, f"{ours:.2f}", _yes(abs(ours / t - 1) < 0.07)) for name, t, ours in ferson],
    )
    exact = [
        table(
            [title, "Published", "Tailcast", "To the printed digit"],
            [(f.name, f.printed, f"{f.ours:.5g}", _yes(f.agrees)) for f in figures],
        )
        for title, figures in (
            ("IVX", ivx_figures()),
            ("Out of sample", rapach_zhou_figures(diagnostics=False)),
        )
    ]
    return f"""### Published figures

Each comes from a [preset](../../app/tailcast_app/presets/papers) run as an ordinary request.
Ferson, Sarkissian and Simin's (2003) values are simulated too, so the two sides differ by chance.

{simulated}

Kostakis, Magdalinos and Stamatogiannis (2015), on their data:

{exact[0]}

Rapach and Zhou (2013), on their data, forecasting 1957 to 2010:

{exact[1]}"""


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


def _empirical_claims():
    rows = run_preset("predictability_ferson", "gw")["regressions"]
    count, t = len(rows), rows["t_newey_west"].abs()
    yield (
        "The usual predictors are persistent, with median autocorrelation 0.95",
        f"median {rows['autocorrelation'].median():.2f} over {count} Goyal-Welch series",
        rows["autocorrelation"].median() >= 0.95,
    )
    yield (
        "Most have a t-ratio above 2 (8 of 13), and 6 survive spurious regression alone",
        f"{(t > 2).sum()} and {rows['attributable'].sum()} of {count}, over 1927 to 1998",
        (t > 2).mean() > 0.5,
    )
    yield (
        "Five searches or fewer explain every one away",
        f"at most {rows['critical_searches'].max()}",
        rows["critical_searches"].max() <= 5,
    )
    predictors = {"dividend_yield": "gw.d12 / gw.price", "book_to_market": "gw.b_m"}
    later = run_preset(
        "predictability_ferson",
        "gw",
        predictors=predictors,
        diagnostics=False,
        sample={"start": "1927-01"},
        backtest={"start": "1991-01"},
    )["scores"]["r2_oos"][:2]
    yield (
        "The dividend yield and book-to-market fail on fresh data",
        f"out-of-sample R2 since 1991: {later[0]:.2%}, {later[1]:.2%}",
        (later < 0).all(),
    )


def _claims(pure, remedies):
    claims = [*_simulated_claims(pure, remedies), *_empirical_claims()]
    cells = [(rows, *(f"{t:.2f}" for t in values)) for rows, values in remedies.iterrows()]
    return f"""### The claims of Ferson, Sarkissian and Simin

{table(["Claim", "What we get", "Holds"], [(c, got, _yes(holds)) for c, got, holds in claims])}

The paper gives each predictor the series and years of the study that proposed it. We use the
nearest Goyal-Welch series over one span, so the last four rows test the claims and do not
replicate its Table 1. Its Table 4, at persistence 0.99 ("lag" adds the lagged return):

{table(["T", *remedies.columns], cells)}"""


def _size():
    shared = Process(correlation=-0.9)
    rows = []
    for verdict, name, process, samples, bounded in (
        ("predictable", "unpredictable returns", Process(), 400, True),
        ("predictable", "innovations correlated -0.9", shared, 800, True),
        ("predictable", "the same, T = 240", shared._replace(rows=240), 500, True),
        (
            "predictable",
            "the same, with shocks tripled in the first fifth",
            shared._replace(rows=240, turbulent=True),
            300,
            True,
        ),
        (
            "attributable",
            "its null: a hidden expected return, R2 10%",
            Process(hidden_r2=0.1),
            600,
            True,
        ),
        (
            "attributable",
            "outside its null: the R2 is really 15%",
            Process(hidden_r2=0.15),
            150,
            False,
        ),
    ):
        judge, seeds = getattr(process, verdict), range(samples)
        endorsed = [judge(seed, bootstraps=BOOTSTRAPS, trials=TRIALS).any() for seed in seeds]
        naive = np.mean([process.t_ratios(seed, "newey_west").max() > 1.96 for seed in seeds])
        met = _yes(np.mean(endorsed) <= 0.08) if bounded else ""
        rows.append((f"`{verdict}`", name, samples, _rate(endorsed), met, f"{naive:.0%}"))
    return table(
        ["Verdict", "Process", "Samples", "Endorses any", "At most 8%", "Any t > 1.96"], rows
    )


def _ratio(ours, textbook):
    """The ratio of two rates on the same samples, with a delta-method interval."""
    ratio = ours.mean() / textbook.mean()
    margin = 1.96 * np.std(ours - ratio * textbook) / np.sqrt(len(ours)) / textbook.mean()
    verdict = _yes(ratio >= 0.8) + (", within chance of the line" * bool(abs(ratio - 0.8) < margin))
    return f"{ratio:.2f} ({ratio - margin:.2f} to {ratio + margin:.2f})", verdict


def _power():
    shared, hidden = Process(correlation=-0.9), Process(hidden_r2=0.1)
    short = shared._replace(rows=240)
    rows = []
    for verdict, null, planted, name, samples in (
        ("predictable", Process(), 0.03, "independent innovations", 200),
        ("predictable", shared, 0.02, "correlated -0.9, positive slope", 200),
        ("predictable", shared, -0.04, "correlated -0.9, negative slope", 200),
        ("predictable", short, 0.06, "correlated -0.9, positive slope, T = 240", 1000),
        ("attributable", hidden, 0.1, "independent innovations", 200),
    ):
        process, seeds = null._replace(hidden_r2=0, planted_r2=planted), range(samples)
        if verdict == "predictable":
            errors, ours = "ols", [process.predictable(seed)[0] for seed in seeds]
        else:
            errors = "newey_west"
            ours = [process.attributable(seed, 1, trials=TRIALS)[0] for seed in seeds]
        cutoff = size_corrected_cutoff(null, errors)
        textbook = np.array([process.t_ratios(seed, errors)[0] > cutoff for seed in seeds])
        cells = f"{abs(planted):.0%}", samples, _rate(ours), f"{textbook.mean():.1%}"
        rows.append((f"`{verdict}`", name, *cells, *_ratio(np.array(ours), textbook)))
    header = "Verdict", "Process", "Its R2", "Samples", "Power", "Textbook", "Ratio", "At least 0.8"
    return table(header, rows)


def _unadjusted():
    rows = []
    for count, turbulent in (1, False), (2, False), (12, False), (1, True):
        process = Process(predictors=count, correlation=-0.9, turbulent=turbulent)
        samples = map(process.draw, range(1000))
        p_values = np.array([[fit.p_value for fit in ivx(y, x.T, [1, 12])] for y, x in samples])
        volatility = "tripled in the first fifth" if turbulent else "constant"
        rows.append((count, volatility, *map(_rate, (p_values < 0.05).T)))
    return table(["Predictors", "Volatility", "Horizon 1", "Horizon 12"], rows)


def report():
    pure = run_preset("spurious_critical_values")["critical_values"]
    pure, remedies = (
        pure.set_index(["observations", "persistence"])["critical_t"],
        _remedy_columns(),
    )
    return f"""{_published(pure, remedies)}

{_claims(pure, remedies)}

### Size and power of the verdicts

Each sample has 50 Gaussian AR(1) predictors of persistence 0.98 and, unless stated, T = 600. To
save time the tests use {BOOTSTRAPS} bootstrap draws and {TRIALS} trials. Intervals are 95%.

{_size()}

For power, one of the 50 is real, and the bootstrap has its default 999 draws. The textbook test is
the OLS t for `predictable` and the Newey-West t for `attributable`, against the 95th percentile of
the best of 50 under the true null, which no user could know. With innovations correlated -0.9, the
OLS t is biased upward, so that cutoff makes it nearly a one-sided test of a positive slope.

{_power()}

The published IVX test, as in `ivx_p` and the `joint` table, at a nominal 5% with innovations
correlated -0.9. It assumes constant volatility, which is why `predictable` uses the bootstrap.

{_unadjusted()}

### Departures from the paper

- Its pool of 500 series is unpublished. `predictability` searches among the user's predictors, and
  the mining preset uses ten made-up autocorrelations with the pool's mean and about its median.
- A search keeps the largest |t| for the critical t, and the largest R2 for the critical R2.
- The critical t is the 95th percentile of |t|, not the 97.5th of t. They are equal in law, and the
  first has less Monte Carlo error.
- `predictability` corrects a predictor's sample autocorrelation for its downward bias before
  simulating. The paper uses it as it is, which sets the hurdle too low.
- The paper reads a t-ratio above 2 as evidence that returns are predictable. That ignores the
  search and any shocks that the predictor shares with the return, so `predictable` uses IVX."""
