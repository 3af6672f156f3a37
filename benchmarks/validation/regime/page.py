"""The regime analysis against statsmodels, simulated truths and its paper."""

from dataclasses import replace

import numpy as np
import pandas as pd

import tailcast
from benchmarks.tools.markdown import table
from benchmarks.validation.regime.claims import paper_section
from benchmarks.validation.regime.stability import stability_section
from tailcast.analyses.regime.coefficients import coefficient_rows
from tailcast.analyses.regime.hypotheses import hypotheses, hypothesis_row
from tailcast.analyses.regime.prior import penalty_of
from tailcast.analyses.regime.search_kernels import objective
from tailcast.analyses.regime.workspace import Workspace
from tailcast.numerics.execution import Execution, random_stream
from testbed.cases.regime_processes import Truth, simulate, true_coefficients
from testbed.cases.regime_specs import (
    LIKE_STATSMODELS,
    PLAIN,
    SIMULATED,
    by_term,
    forecasters,
    paper_data,
    paper_spec,
    whole_fit,
)
from testbed.peers.markov_regression import peer_fit, peer_model, peer_parameters

DEPARTURES = """### Departures from the paper

- The paper maximises the plain likelihood, as the presets do with `"prior": "none"`. Even then only
  sound maxima compete, and a penalty of 1e-6 on the standardised transition coefficients keeps
  every maximum finite.
- Each regime has its own transition intercept unless `shared_intercept` is set, as in the preset.
- Regimes are named by volatility, not as recession and expansion.
- The tests, the joint model and the trading rule follow the paper's summary of them and the
  framework that it takes from Perez-Quiros and Timmermann (2000); its tables of them were not
  available. Its section on leverage and growth options needs firms' accounts and is left out."""


SET_ASIDE = {
    "a logit, inputs with autocorrelation 0.97": Truth(
        intercepts=(0.008, -0.004),
        slopes=((0.002, -0.003), (0.008, 0.0)),
        volatilities=(0.02, 0.05),
        stay=((3.0, 0.6), (2.0, -0.8)),
        link="logit",
        persistence=0.97,
    ),
    "volatile in a sixth of them": Truth(
        intercepts=(0.01, -0.03), volatilities=(0.03, 0.1), stay=((1.8, -0.2), (0.9, 0.0))
    ),
    "mostly volatile": Truth(volatilities=(0.025, 0.05), stay=((1.2, 0.4), (1.7, -0.2))),
    "a driver twice as steep as the prior's deviation": Truth(stay=((1.8, -1.1), (1.3, 1.1))),
    "regimes that last five and three years": Truth(
        (0.01, 0.0), ((0.003, 0.0), (0.0, 0.005)), (0.03, 0.06), ((2.2, -0.2), (1.9, 0.2))
    ),
    "volatilities of 4% and 6%, which AIC mostly takes for one regime": Truth(
        (0.01, 0.0), ((0.003, 0.0), (0.0, 0.005)), (0.04, 0.06), ((1.7, -0.3), (1.4, 0.3))
    ),
}


def gradient_error(fitted):
    """The largest gap to central differences, off the optimum, as a share of the gradient."""
    problem = fitted.curvature.scaled.problem
    theta = fitted.curvature.theta + 0.1
    work, exact, unused = Workspace.for_problem(problem), *np.empty((2, len(theta)))
    penalty = penalty_of(problem)
    objective(problem, theta, penalty, work, exact)
    steps = 1e-5 * np.eye(len(theta))
    up, down = (
        np.array([objective(problem, point, penalty, work, unused) for point in points])
        for points in (theta + steps, theta - steps)
    )
    return np.abs((up - down) / 2e-5 - exact).max() / np.abs(exact).max()


def compare_with_peer(fitted):
    ours, model = fitted.probabilities, peer_model(fitted.problem)
    same = model.smooth(peer_parameters(model, fitted.parameters), cov_type="none")
    gaps = [
        np.abs(getattr(ours, kind) - getattr(same, f"{kind}_marginal_probabilities").T).max()
        for kind in ("predicted", "filtered", "smoothed")
    ]
    theirs = peer_fit(fitted.problem)
    return {
        "likelihood": abs(ours.log_likelihood - same.llf),
        "probabilities": max(gaps),
        "gradient": gradient_error(fitted),
        "lead": ours.log_likelihood - theirs.log_likelihood if theirs.is_sound else np.nan,
    }


def peer_section():
    data, spec = paper_data("industries"), paper_spec() | LIKE_STATSMODELS | {"spread": None}
    industries = {f"i_{c}": f"industries.{c} / 100 - gw.rfree" for c in data["industries"].frame}
    spec["targets"] |= industries
    fits = tailcast.run("regime", spec, data)["fits"].set_index("series")
    found = pd.DataFrame(
        {each.series: compare_with_peer(whole_fit(each)) for each in forecasters(spec, data)}
    ).T
    lead, values = found.lead, fits.log_likelihood
    behind = ", ".join(f"{name} by {-gap:.2f}" for name, gap in lead[lead < -0.01].items())
    rows = [
        ["Largest gap in log-likelihood at equal parameters", f"{found.likelihood.max():.0e}"],
        ["Largest gap in any probability", f"{found.probabilities.max():.0e}"],
        ["Exact against numerical gradient, relative", f"{found.gradient.max():.0e}"],
        ["Our fits that are sound and converged", f"{fits.converged.sum()} of {len(fits)}"],
        ["statsmodels raised or ended unsound", lead.isna().sum()],
        ["Ours higher by over 0.01", f"{(lead > 0.01).sum()}, by up to {lead.max():.2f}"],
        ["The same within 0.01", (lead.abs() <= 0.01).sum()],
        ["Ours lower by over 0.01", behind or "none"],
        [
            "Log-likelihoods: losers, fourth decile, winners",
            ", ".join(f"{values[name]:.2f}" for name in ("loser", "p4", "winner")),
        ],
    ]
    return (
        "### Against statsmodels\n\nThe 10 momentum deciles and 49 industries in one job, with the "
        "paper's predictors, a logit, separate intercepts, no prior, and the default search "
        "against statsmodels' from 20 starts. "
        "statsmodels gets standardised inputs, its best case; in decimals it stops short.\n\n"
        + table(["", "Result"], rows)
    )


def simulated_fits(key, truth, rows, samples, **fields):
    names = [f"x{i + 1}" for i in range(len(truth.slopes[0]))]
    spec = SIMULATED | {"predictors": {name: f"sim.{name}" for name in names}} | fields
    for sample in range(samples):
        frame = simulate(truth, rows, random_stream(0, key, sample))
        yield whole_fit(forecasters(spec, {"sim": frame})[-1])


def share(hits):
    rate = np.mean(hits)
    if rate in (0, 1):
        # The normal margin would be zero, so give the exact binomial interval's open end.
        reach = 1 - 0.025 ** (1 / len(hits))
        return f"0.0% (up to {reach:.1%})" if rate == 0 else f"100.0% (down to {1 - reach:.1%})"
    return f"{rate:.1%} ± {196 * np.sqrt(rate * (1 - rate) / len(hits)):.1f}"


def coverage_row(name, truth, rows, samples, **fields):
    covered, true = [], true_coefficients(truth)
    for fitted in simulated_fits(name, truth, rows, samples, **fields):
        found = pd.DataFrame(coefficient_rows(fitted))
        covered.append((by_term(found) - true).abs() < 1.96 * by_term(found, "std_error"))
    hits = pd.DataFrame(covered)
    rates = hits.mean()
    by_equation = rates.groupby(level=1).mean()[["mean", "volatility", "transition"]]
    extremes = share(hits[rates.idxmin()]), share(hits[rates.idxmax()])
    return [name, samples, *(f"{rate:.1%}" for rate in by_equation), *extremes]


def coverage_section():
    shared = Truth(stay=((1.4, -0.3), (1.4, 0.3)))
    rows = [
        coverage_row("634 rows", Truth(), 634, 600),
        coverage_row("634 rows, shared intercept", shared, 634, 300, shared_intercept=True),
        coverage_row("634 rows, t(6) errors", Truth(degrees=6), 634, 300, errors="t"),
        coverage_row("240 rows", Truth(), 240, 600),
        coverage_row("240 rows, no prior", Truth(), 240, 300, **PLAIN),
        coverage_row("120 rows", Truth(), 120, 300),
        *(
            coverage_row(f"240 rows, {name}", truth, 240, 400, link=truth.link)
            for name, truth in SET_ASIDE.items()
        ),
    ]
    header = ["Case", "Samples", "Mean", "Volatility", "Transition", "Lowest", "Highest"]
    return (
        "### Coverage of 95% intervals\n\nTwo regimes with volatilities of 3.5% and 8.5% that last "
        "about 16 and 7 months, two predictors and a probit driver, each with autocorrelation 0.9. "
        f"That process helped to choose the prior; the last {len(SET_ASIDE)} did not. The last "
        "columns are the worst and best single parameter, with 95% Monte Carlo margins. An "
        "estimate at a bound counts as a miss.\n\n" + table(header, rows)
    )


def rejection_row(name, test, truth, rows, samples, bootstraps=0, term="all", **fields):
    found = pd.DataFrame(
        hypothesis_row(fitted, hypothesis, bootstraps, Execution())
        for fitted in simulated_fits(name, truth, rows, samples, **fields)
        for hypothesis in hypotheses(fitted)
        if hypothesis[:2] == (test, term)
    )
    score = share(found.score_p <= 0.05) if found.score_p.notna().any() else ""
    rates = share(found.p_value <= 0.05), score, share(found.verdict == "rejected")
    return [f"`{test}`", name, samples, *rates]


def rejection_section():
    null = Truth(slopes=((0.005, 0.0, 0.003, 0.0),) * 2)
    differing = replace(null, slopes=(null.slopes[0], (-0.015, 0.015, 0.003, 0.0)))
    alike, constant = Truth(slopes=((0.005, 0.0),) * 2), Truth(stay=((1.6, 0.0), (1.1, 0.0)))
    legs = {"target": None, "spread": {"long": "sim.r", "short": "sim.hedge"}}
    rows = [
        rejection_row("Size, 634 rows", "equal_slopes", null, 634, 600),
        rejection_row(
            "Size, 634 rows, t(5) data", "equal_slopes", replace(null, degrees=5), 634, 300
        ),
        rejection_row(
            "Size, 634 rows, one slope (Wald)", "equal_slopes", null, 634, 300, term="x1"
        ),
        rejection_row("Size, 240 rows", "equal_slopes", null, 240, 300),
        rejection_row("Size, 240 rows, no prior", "equal_slopes", null, 240, 200, **PLAIN),
        rejection_row("Size, 240 rows, 19 bootstraps", "equal_slopes", null, 240, 100, 19),
        rejection_row("Power, 634 rows", "equal_slopes", differing, 634, 200),
        rejection_row("Size, 634 rows", "constant_transitions", constant, 634, 300),
        rejection_row("Size, 240 rows", "constant_transitions", constant, 240, 300),
        rejection_row("Power, 634 rows", "constant_transitions", Truth(), 634, 200),
        rejection_row("Size, 634 rows", "asymmetry", alike, 634, 300, **legs),
        rejection_row("Power, 634 rows", "asymmetry", Truth(), 634, 100, **legs),
    ]
    return (
        "### Size and power at 5%\n\nThe same process, with four predictors for `equal_slopes`. "
        "Its alternative moves two slopes by 2 and 1.5 points a month per standard deviation. The "
        "verdict follows `p_value`; under 10 rows a parameter, or 25 with no prior, it also needs "
        "`score_p`; with "
        "bootstraps it follows them.\n\n"
        + table(["Test", "Case", "Samples", "`p_value`", "`score_p`", "`verdict`"], rows)
    )


def report():
    sections = peer_section, stability_section, coverage_section, rejection_section, paper_section
    return "\n\n".join([*(section() for section in sections), DEPARTURES])
