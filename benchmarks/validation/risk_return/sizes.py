"""Size, power and curve recovery of the risk-return tests, by simulation."""

from functools import partial
from typing import NamedTuple

import numpy as np

import tailcast
from tailcast.analyses.risk_return.bands import band, flattening
from tailcast.analyses.risk_return.influence import run_tests, tests_of
from tailcast.analyses.risk_return.refits import refit, strata
from tailcast.analyses.risk_return.shape import (
    Grouping,
    bootstrap_tests,
    bootstrap_verdict,
    dummy_panel,
    sort_into_groups,
)
from tailcast.analyses.risk_return.spec import RiskReturnSpec
from tailcast.analyses.risk_return.system import Equation, Observations, fit_system
from tailcast.numerics.arrays import Bools, Floats
from tailcast.numerics.execution import Execution, random_stream
from tailcast.numerics.monotonicity import compare_means
from testbed.cases.risk_return_processes import Market, autoregression, market_spec, simulate_market

LEVEL = 0.05
GROUPING = Grouping("mean_on_volatility", "volatility", 65)
POOLED_DRAWS = 199


class Trial(NamedTuple):
    means: Floats
    truth: Floats
    errors: Floats
    """Draws by groups."""
    bias: Floats
    wolak: float
    wolak_p: float
    mr: float


def run_trial(market: Market, spec: RiskReturnSpec, draws: int) -> Trial:
    observations = market.observations
    models = fit_system(observations, spec.boosting, partial(random_stream, spec.seed))
    groups, parts = sort_into_groups(models, GROUPING), strata(models, len(market.premium))
    refitted = [
        sort_into_groups(refit(spec, observations, parts, draw), GROUPING).means
        for draw in range(draws)
    ]
    paper = compare_means(dummy_panel(groups), 10, 49, random_stream(spec.seed, "paper"))
    model, risks = models[GROUPING.model], groups.average(groups.risk)
    return Trial(
        groups.means,
        groups.average(market.premium[model.rows]),
        np.array(refitted) - groups.means,
        flattening(observations, model, GROUPING.term, risks, spec),
        *paper.plain["wolak"],
        (paper.differences / np.sqrt(np.diag(paper.covariance) + 1e-30)).min(),
    )


class Experiment(NamedTuple):
    """One entry per simulated sample."""

    trials: list[Trial]
    verdicts: list[str]
    rejects_increasing: Bools
    covered: Bools
    """By group, whether the band holds the true premium."""
    widths: Floats

    def column(self, name: str) -> Floats:
        return np.array([getattr(trial, name) for trial in self.trials])

    def says(self, verdict: str) -> Bools:
        return np.array(self.verdicts) == verdict


def experiment(
    shape: str,
    months: int,
    samples: int,
    draws: int = 1,
    slope: float = 0.0,
    noise: str = "normal",
    **changes: object,
) -> Experiment:
    """With one draw a sample this is Giacomini, Politis and White's (2013) warp-speed method: each
    sample is judged against the resampling errors of those that follow it."""
    generator = random_stream(0, shape, months, draws, str(slope))
    trials = [
        run_trial(
            simulate_market(generator, months, shape, slope, noise),
            RiskReturnSpec.model_validate(market_spec(seed=seed, **changes)),
            draws,
        )
        for seed in range(samples)
    ]
    pool = np.concatenate([trial.errors for trial in trials])
    verdicts, rejections, covered, widths = [], [], [], []
    for at, trial in enumerate(trials):
        errors = trial.errors if draws > 1 else np.roll(pool, -at, axis=0)[:POOLED_DRAWS]
        tests = bootstrap_tests(trial.means, errors)
        verdicts.append(bootstrap_verdict(trial.means, tests, LEVEL))
        rejections.append(tests["wolak"].p_value <= LEVEL)
        lower, upper = band(trial.means, trial.means + errors, trial.bias)
        covered.append((lower <= trial.truth) & (trial.truth <= upper))
        widths.append(upper - lower)
    return Experiment(trials, verdicts, np.array(rejections), np.array(covered), np.array(widths))


def permutation_rejections(shuffle: str, slope: float, samples: int) -> tuple[Bools, Bools]:
    """Whether the first of five persistent predictors, and the top three, are found significant.

    The outcome has a persistent part of its own, which none of them measures.
    """
    boosting = {"trees": 100, "learning_rate": 0.1}
    generator, months, found = random_stream(0, "permutations", str(slope)), 360, []
    for seed in range(samples):
        spec = RiskReturnSpec.model_validate(
            market_spec(seed=seed, shuffle=shuffle, permutations=19, boosting=boosting)
        )
        hidden, *columns = (autoregression(generator, months, 0.95) for _ in range(6))
        outcome = slope * columns[0] + 0.5 * hidden + generator.standard_normal(months)
        equation = Equation("mean", tuple("abcde"), np.column_stack(columns), outcome)
        observations = Observations(range(months), {"mean": equation})
        models = fit_system(observations, spec.boosting, partial(random_stream, seed))
        first, *_, top_three = tests_of(spec, models["mean"])
        found.append([p <= LEVEL for p, _ in run_tests(spec, [first, top_three], Execution())])
    single, joint = np.array(found).T
    return single, joint


def served_coverage(shape: str, slope: float, samples: int) -> tuple[Bools, Bools]:
    """Whether a whole run's bands hold the truth: by group, and along the curve of valuation."""
    generator, in_groups, on_curve = random_stream(0, "served", shape), [], []
    quick = {"trees": 250, "learning_rate": 0.04}
    spec = market_spec(boosting=quick, permutations=0, bootstraps=39, horizons=[1])
    for seed in range(samples):
        market = simulate_market(generator, 984, shape, slope)
        changes = {"seed": seed, "group_sizes": [GROUPING.group_size]}
        result = tailcast.run("risk_return", spec | changes, {"market": market.frame})
        groups = result["groups"]
        order = np.argsort(result["fitted"]["volatility"].to_numpy()[1:], kind="stable")
        parts = np.split(market.premium[1:][order], groups["n"].cumsum().to_numpy()[:-1])
        truth = np.array([part.mean() for part in parts])
        in_groups.append((groups["lower"] <= truth) & (truth <= groups["upper"]))
        curve = result["partial_dependence"].query("model == 'mean' and term == 'valuation'")
        line = market.premium.mean() + slope * (curve["x"] - result["design"]["valuation"].mean())
        on_curve.append((curve["lower"] <= line) & (line <= curve["upper"]))
    return np.array(in_groups), np.array(on_curve)
