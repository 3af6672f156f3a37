"""The pricing solvers against closed forms and brute force, and the paper's Table 3."""

import numpy as np

import tailcast
from benchmarks.tools.markdown import table
from testbed.cases.news_study import paper_result, preset, verdict
from testbed.peers.asset_pricing import Taste, known_prices, lattice_prices

CASES = ("news", "no_news", "no_survey")
STATES = ("expansion", "recession")
COMPARED = ["risk_free", "equity_premium", "log_price_dividend"]
BANDS = ["q05", "q50", "q95"]

DEPARTURES = """### Departures from the paper

- Our copy has lost the body of Table 3, the solution's appendix and every digit 1, so only its
  text can be compared, and a factor such as 3.5 may have lost a digit.
- The paper does not mention beliefs at which prices are infinite. We cut them, as measured above.
- Investors start from the `news` priors and count the transitions of the drawn states.
- The equity premium is log E[R] - log Rf, and Sharpe ratios use simple excess returns.
"""


def _price(**changes):
    spec = preset("news_asset_pricing") | changes
    return tailcast.run("asset_pricing", spec, results={"news": paper_result()})


def _given(parameters, **fields):
    quick = {"parameters": parameters, "sensitivity": False, "draws": 20}
    return tailcast.run("asset_pricing", quick | fields)


def _states(result, economy):
    rows = result["states"]
    return rows[(rows["case"] == result.summary["case"]) & (rows["economy"] == economy)][COMPARED]


def _gap(ours, theirs):
    return f"{np.abs(np.asarray(ours) / np.asarray(theirs) - 1).max():.0e}"


def _closed_forms(parameters):
    beta, gamma, psi, leverage, noise = Taste()
    mu, sigma = 0.005, 0.01
    rate = -np.log(beta) + mu / psi - (gamma + (gamma - 1) / psi) * sigma**2 / 2
    premium = gamma * leverage * sigma**2
    discount = np.exp(mu + ((leverage * sigma) ** 2 + (noise / 100) ** 2) / 2 - rate - premium)
    same = _given(parameters | {"mu1": 0.5, "mu2": 0.5, "sigma1": 1, "sigma2": 1})
    expected = [400 * rate, 400 * premium, np.log(discount / (1 - discount) / 4)]
    yield "Independent lognormal growth, both economies", _gap(same["states"][COMPARED], expected)

    p = parameters
    moves = np.array([[p["q11"], 1 - p["q11"]], [1 - p["q22"], p["q22"]]])
    mu, sigma = np.array([[p["mu1"], p["mu2"]], [p["sigma1"], p["sigma2"]]]) / 100
    bond = beta * moves @ np.exp(-2 * mu + 2 * sigma**2)
    claims = beta * moves * np.exp(-mu + sigma**2 / 2)
    ratio = np.linalg.solve(np.eye(2) - claims, claims.sum(axis=1))
    fields = {"gamma": 2, "psi": 0.5, "leverage": 1, "dividend_volatility": 0, "learning": False}
    ours = _states(_given(p | {"chi": 0.5}, **fields), "known").iloc[::2, ::2].T
    yield "Power utility, gamma = 1 / psi", _gap(ours, [-400 * np.log(bond), np.log(ratio / 4)])


def _references(result, parameters):
    rows = list(_closed_forms(parameters))
    exact = known_prices(parameters, Taste())
    rows.append(
        ("The paper's four-state recursion, iterated", _gap(_states(result, "known").T, exact))
    )
    impatient = _given(parameters, beta=0.96, cycles=100)
    prior = impatient["cases"].iloc[0, -4:].to_numpy(float).reshape(2, 2)
    exact = lattice_prices(parameters, Taste(beta=0.96), prior, 350)
    gap = _gap(_states(impatient, "learning")[:2].T, exact)
    rows.append(("Learning at beta 0.96: every count for 350 quarters, with no grid", gap))
    for quarters in (1e3, 1e5, 1e7):
        tight = _given(parameters, prior_quarters=quarters)
        gap = _gap(_states(tight, "learning"), _states(tight, "known"))
        rows.append((f"Learning from a prior of {quarters:,.0f} quarters: known parameters", gap))
    return (
        "### Against closed forms and brute force\n\n"
        "At the US posterior medians, the largest relative gap in any state's risk-free rate, "
        "equity premium or log price-dividend ratio.\n\n" + table(["Reference", "Gap"], rows)
    )


def _accuracy(result):
    base = result["moments"].query("economy == 'learning'")[BANDS].to_numpy()
    moves = []
    for change in ({"grid": 144}, {"cycles": 900}):
        other = _price(sensitivity=False, **change)["moments"].query("economy == 'learning'")
        moves.append(np.abs(other[BANDS].to_numpy() / base - 1).max())
    accuracy = result["accuracy"].set_index(["economy", "case"])
    rows = [
        [
            case,
            f"{row.spectral_radius:.4f}",
            f"{accuracy.max_euler_error['known', case]:.0e}",
            f"{row.mean_euler_error:.0e}, {row.max_euler_error:.0e}",
            f"{row.prior_mass_cut:.1%}, {row.final_mass_cut:.1%}",
            f"{row.cut_sensitivity:.3f}",
        ]
        for case, row in accuracy.loc["learning"].iterrows()
    ]
    header = ["Case", "Spectral radius", "Euler error, known", "Learning: mean, largest"]
    return (
        "### Accuracy\n\n"
        f"Of the {base.size} figures reported with learning, none moves by more than "
        f"{moves[0]:.2%} on a grid twice as fine, or {moves[1]:.2%} with three times the "
        "cycles.\n\n"
        + table([*header, "Belief cut: prior, final", "Twice the margin, in points"], rows)
    )


def _table_3(moments):
    rows = []
    for title, measure, statistic, states in (
        ("Risk-free rate", "risk_free", "mean", STATES),
        ("Equity premium", "equity_premium", "mean", STATES),
        ("Realized Sharpe ratio", "realized_sharpe_ratio", "mean", ["all"]),
        ("Deviation of the risk-free rate", "risk_free", "sd", STATES),
        ("Deviation of the premium", "equity_premium", "sd", STATES),
    ):
        for state in states:
            bands = (moments.loc[(measure, statistic, state, case), BANDS] for case in CASES)
            rows.append([title, state, *(", ".join(f"{v:.2f}" for v in band) for band in bands)])
    return (
        "### The paper's Table 3\n\n"
        "With learning, over the filtered history, in percent a year: the 5, "
        "50 and 95% points of 500 draws.\n\n" + table(["Moment", "State", *CASES], rows)
    )


def _learning_moments(result):
    rows = result["moments"].query("economy == 'learning'")
    return rows.set_index(["measure", "statistic", "state", "case"]).sort_index()


def _claims(moments, parameters):
    median = moments["q50"]
    rate, premium = median["risk_free", "mean", "all"], median["equity_premium", "mean", "all"]
    sharpe = median["realized_sharpe_ratio", "mean", "all"]
    bad_state = median["equity_premium", "mean", "recession"]
    claims = [
        ("News hardly moves the average rate, premium or Sharpe ratio",
         f"{rate.news:.2f}, {premium.news:.2f} and {sharpe.news:.2f} against {rate.no_news:.2f}, "
         f"{premium.no_news:.2f} and {sharpe.no_news:.2f}",
         all(abs(each.news / each.no_news - 1) < 0.1 for each in (rate, premium, sharpe))),
        ("Without the survey the rate is higher, and the premium and Sharpe ratio lower",
         f"{rate.no_survey:.2f}, {premium.no_survey:.2f} and {sharpe.no_survey:.2f}",
         rate.no_survey > rate.news and premium.no_survey < premium.news
         and sharpe.no_survey < sharpe.news),
        ("The premium is lower in recessions too",
         f"{bad_state.no_survey:.1f} against {bad_state.news:.1f}",
         bad_state.no_survey < bad_state.news),
    ]  # fmt: skip
    rows = [(claim, ours, verdict(holds)) for claim, ours, holds in claims]
    sharper = _learning_moments(_given(parameters | {"chi": 0.8}, draws=500))["q50"]
    for name, measure, state, factor in (
        ("risk-free rate", "risk_free", "expansion", 3.5),
        ("risk-free rate", "risk_free", "recession", 3.2),
        ("premium", "equity_premium", "expansion", 5.5),
    ):
        ours, theirs = (m[measure, "sd", state] for m in (median, sharper))
        ratio = ours.news / ours.no_news
        near = verdict(abs(ratio / factor - 1) < 0.25)
        rows.append((
            f"News multiplies the {name}'s volatility in {state}s by {factor}",
            f"{ratio:.1f}; {theirs.news / theirs.no_news:.1f} in simulations at the paper's chi "
            "of 0.8",
            "**same direction, smaller**" if 1 < ratio < 0.75 * factor else near,
        ))  # fmt: skip
    return "### The paper's claims\n\n" + table(["Song and Tang", "Tailcast", "Verdict"], rows)


def report():
    result = _price()
    parameters = result["cases"].iloc[0, 1:8].astype(float).to_dict()
    moments = _learning_moments(result)
    return "\n\n".join([
        _references(result, parameters),
        _accuracy(result),
        _table_3(moments),
        _claims(moments, parameters),
        DEPARTURES,
    ])  # fmt: skip
