"""The `tests` table: equal slopes, constant transitions, and a spread's asymmetry."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import chdtrc

from tailcast.analyses.regime.estimation import Estimate, estimate
from tailcast.analyses.regime.fitted import AMPLE_ROWS_PER_PARAMETER, Fitted
from tailcast.analyses.regime.inference import Curvature
from tailcast.analyses.regime.model import UNKNOWN, Parameters, Problem
from tailcast.analyses.regime.probabilities import probabilities_at, transitions_at
from tailcast.analyses.regime.scaling import Standardised, standardise
from tailcast.analyses.regime.spec import ALL_TERMS
from tailcast.errors import FitError
from tailcast.evaluation.breaches import SIZE
from tailcast.numerics.arrays import Floats
from tailcast.numerics.bootstrap import upper_tail_p
from tailcast.numerics.execution import Execution

Test = Literal["equal_slopes", "asymmetry", "constant_transitions"]


class HypothesisRow(NamedTuple):
    """One test. The verdict rests on the bootstrap, where there is one."""

    series: str
    test: Test
    term: str
    method: Literal["likelihood_ratio", "wald"]
    statistic: float
    df: int
    p_value: float
    score_p: float
    """The robust score test, which in a short sample must agree."""
    bootstrap_p: float
    verdict: Literal["rejected", "cannot_tell"]


class Hypothesis(NamedTuple):
    """The null that `contrasts @ parameters` is zero."""

    test: Test
    term: str
    contrasts: Floats
    is_refitted: bool
    """A Wald test needs no second fit, but only a likelihood ratio will do in a short sample."""


def hypotheses(fitted: Fitted) -> Iterator[Hypothesis]:
    """The nulls that this model's predictors, drivers and legs allow."""
    model = fitted.forecaster.model
    picks, size = model.layout.contrasts(), model.layout.size
    changes = (picks.coefficients[1:] - picks.coefficients[:1])[:, :, 1:]
    is_spread = model.equations == 2
    if model.predictors:
        yield Hypothesis("equal_slopes", ALL_TERMS, changes.reshape(-1, size), True)
        if is_spread:
            yield Hypothesis("asymmetry", ALL_TERMS, changes[:, 0].reshape(-1, size), True)
    is_refitted = is_spread or fitted.rows_per_parameter < AMPLE_ROWS_PER_PARAMETER
    # The legs' slopes change alike across regimes exactly when the spread's slope does not change.
    for column, name in enumerate(model.predictors):
        test: Test = "asymmetry" if is_spread else "equal_slopes"
        yield Hypothesis(test, name, changes[:, 0, column], is_refitted)
    if model.drivers:
        slopes = picks.moves[:, :, 1:].reshape(-1, size)
        yield Hypothesis("constant_transitions", ALL_TERMS, slopes, True)


def resimulate(problem: Problem, parameters: Parameters, random: np.random.Generator) -> Problem:
    """New targets from the model, on the same predictors, drivers and observed states."""
    theta, rows = parameters.vector(), problem.rows
    thresholds = transitions_at(problem, theta, problem.drivers).cumsum(axis=1)[:, :-1]
    following = (random.random(rows) > thresholds).sum(axis=1)
    following = np.where(problem.states == UNKNOWN, following, problem.states)
    path = [random.choice(problem.regimes, p=probabilities_at(problem, theta).predicted[:, 0])]
    for by_regime in following.T.tolist():
        path.append(by_regime[path[-1]])
    states = np.array(path[1:])
    errors = random.standard_normal((rows, len(problem.targets)))
    if problem.student:
        errors /= np.sqrt(random.chisquare(parameters.degrees, (rows, 1)) / parameters.degrees)
    errors[:, 1:] += parameters.loadings[states] * errors[:, :1]
    means = np.einsum("tep,pt->te", parameters.coefficients[states], problem.regressors)
    targets = means + np.exp(parameters.log_scales[states]) * errors
    return problem._replace(targets=np.ascontiguousarray(targets.T))


def _against_null(
    problem: Standardised,
    free: Parameters,
    log_likelihood: float,
    null: Floats,
    starts: int,
    random: np.random.Generator,
) -> tuple[float, Estimate]:
    """The likelihood ratio statistic against the fit `free`, and the restricted fit."""
    restricted = estimate(problem, null, 1 + starts // 5, random, also_from=free)
    return max(2 * (log_likelihood - restricted.log_likelihood), 0.0), restricted


def _likelihood_ratio(
    fitted: Fitted, hypothesis: Hypothesis, bootstraps: int, execution: Execution
) -> tuple[float, float, float]:
    """The statistic, and the score test's and the bootstrap's p-values."""
    forecaster, problem = fitted.forecaster, fitted.standardised
    keys = hypothesis.test, hypothesis.term
    maintained, starts = forecaster.model.contrasts(), forecaster.model.starts
    null = np.vstack([maintained, hypothesis.contrasts])
    random = forecaster.random(fitted.window, *keys)
    best = fitted.probabilities.log_likelihood
    statistic, restricted = _against_null(problem, fitted.parameters, best, null, starts, random)
    at_null = Curvature(problem, restricted.parameters, null, held=restricted.held)
    score_p = chdtrc(len(hypothesis.contrasts), at_null.score_statistic(maintained))

    def replicate(draw: int) -> float:
        random = forecaster.random(fitted.window, *keys, str(draw))
        with suppress(FitError):
            sample = standardise(resimulate(fitted.problem, restricted.parameters, random))
            free = estimate(sample, maintained, starts, random)
            return _against_null(
                sample, free.parameters, free.log_likelihood, null, starts, random
            )[0]
        return np.nan

    draws = np.array(execution.map(replicate, range(bootstraps)))
    sound = draws[~np.isnan(draws)]
    bootstrap_p = upper_tail_p(statistic, sound) if len(sound) else np.nan
    return statistic, float(score_p), float(bootstrap_p)


def hypothesis_row(
    fitted: Fitted, hypothesis: Hypothesis, bootstraps: int, execution: Execution
) -> HypothesisRow:
    """Tests one null. The p-values are NaN if its restricted fit fails."""
    statistic = score_p = bootstrap_p = np.nan
    if hypothesis.is_refitted:
        with suppress(FitError):
            statistic, score_p, bootstrap_p = _likelihood_ratio(
                fitted, hypothesis, bootstraps, execution
            )
    else:
        statistic = fitted.curvature.wald(hypothesis.contrasts)
    degrees = len(hypothesis.contrasts)
    p_value = float(chdtrc(degrees, statistic))
    decisive = bootstrap_p
    if np.isnan(decisive):
        decisive = np.maximum(p_value, score_p) if fitted.is_short else p_value
    evidence = statistic, degrees, p_value, score_p, bootstrap_p
    return HypothesisRow(
        fitted.series,
        hypothesis.test,
        hypothesis.term,
        "likelihood_ratio" if hypothesis.is_refitted else "wald",
        *evidence,
        "rejected" if decisive <= SIZE else "cannot_tell",
    )
