"""Combination weights, both encompassing tests and the verdict for one pair of forecasts."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from tailcast.analyses.encompassing.combination import Terms, identified_terms
from tailcast.analyses.encompassing.contests import Pair
from tailcast.analyses.encompassing.gmm import GmmFit, fit_gmm
from tailcast.analyses.encompassing.hit_test import hit_covariance, hit_tests
from tailcast.analyses.encompassing.rows import EncompassingRow, Verdict, WeightRow
from tailcast.analyses.encompassing.spec import EncompassingSpec
from tailcast.evaluation.breaches import SIZE
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.loss_tests import corrected_t_ratio
from tailcast.numerics.arrays import Floats
from tailcast.numerics.bootstrap import Tested
from tailcast.numerics.quantiles.regression import free_densities, quantile_regression
from tailcast.numerics.regression import normal_cutoff, normal_p_values, regress


class Weights(NamedTuple):
    """The best combination of two forecasts, one entry for each term."""

    terms: tuple[str, ...]
    estimates: Floats
    std_errors: Floats


def verdict(candidate_encompasses_p: float, benchmark_encompasses_p: float) -> Verdict:
    """Which forecast is enough alone, given the two tests' p-values."""
    candidate_falls_short = candidate_encompasses_p <= SIZE
    if benchmark_encompasses_p <= SIZE:
        return "combine" if candidate_falls_short else "candidate"
    return "benchmark" if candidate_falls_short else "cannot_tell"


def quantile_weights(pair: Pair, terms: Terms) -> Weights:
    """The weights with the least tick loss, and their sandwich standard errors."""
    fit = quantile_regression(
        terms.forecasts, pair.outcomes, pair.level, intercept=terms.has_constant
    )
    densities = free_densities(fit.residuals, pair.level, len(terms.names))
    basis, triangle = np.linalg.qr(terms.columns)
    curvature = (basis.T * densities) @ basis
    std_errors = np.full(len(terms.names), np.nan)
    if np.isfinite(curvature).all() and np.linalg.cond(curvature) < 1e10:
        influence = basis @ np.linalg.inv(triangle.T @ curvature)
        std_errors = np.sqrt(np.diag(hit_covariance(influence, pair.level, pair.output.horizon)))
    return Weights(terms.names, fit.coefficients, std_errors)


def mean_weights(pair: Pair) -> Weights:
    """The least-squares weights that sum to one."""
    fit = regress(pair.outcomes - pair.benchmark, pair.forecast - pair.benchmark, constant=False)
    share = fit.coefficients[0]
    error = fit.std_errors("newey_west", 3 * (pair.output.horizon - 1))[0]
    return Weights(("candidate", "benchmark"), np.array([share, 1 - share]), np.full(2, error))


def harvey_leybourne_newbold(outcomes: Floats, own: Floats, rival: Floats, horizon: int) -> Tested:
    """Their 1998 one-sided test that `own` encompasses `rival`: E[e1 (e1 - e2)] is not positive."""
    statistic = corrected_t_ratio((outcomes - own) * (rival - own), horizon)
    return Tested(statistic, float(stdtr(len(outcomes) - 1, -statistic)))


def _weight_rows(
    name: str, level: float | None, weights: Weights, gmm: GmmFit | None = None
) -> list[WeightRow]:
    terms, estimates, errors = weights
    margins = normal_cutoff(SIZE) * errors
    columns = [estimates, errors, normal_p_values(estimates, errors)]
    columns += [estimates - margins, estimates + margins]
    if gmm is not None:
        gmm_errors = np.sqrt(np.diag(gmm.covariance))
        columns += [gmm.weights, gmm_errors, normal_p_values(gmm.weights, gmm_errors)]
    return [WeightRow(name, level, *row) for row in zip(terms, *columns, strict=True)]


def _decided(row: EncompassingRow, candidate: Tested, benchmark: Tested) -> EncompassingRow:
    return row._replace(
        candidate_statistic=candidate.statistic,
        benchmark_statistic=benchmark.statistic,
        candidate_encompasses_p=candidate.p_value,
        benchmark_encompasses_p=benchmark.p_value,
        verdict=verdict(candidate.p_value, benchmark.p_value),
    )


def encompass(
    name: str, pair: Pair, spec: EncompassingSpec, draws: Draws, is_nested: bool = False
) -> tuple[EncompassingRow, list[WeightRow]]:
    """The pair's rows of `tests` and `weights`. Too few breaches give weights but no test."""
    row = EncompassingRow(name, spec.benchmark, pair.output.level, len(pair))
    if pair.is_identical:
        return row._replace(note="The two forecasts are the same."), []

    if pair.output.level is None:
        outcomes, horizon = pair.outcomes, pair.output.horizon
        candidate = harvey_leybourne_newbold(outcomes, pair.forecast, pair.benchmark, horizon)
        if is_nested:
            benchmark = pair.clark_west()
        else:
            benchmark = harvey_leybourne_newbold(outcomes, pair.benchmark, pair.forecast, horizon)
        row = row._replace(test="clark_west" if is_nested else "harvey_leybourne_newbold", df=1)
        return _decided(row, candidate, benchmark), _weight_rows(name, None, mean_weights(pair))

    terms = identified_terms(pair, spec.keep_constant)
    weights = quantile_weights(pair, terms)
    row = row._replace(test="giacomini_komunjer", df=terms.forecasts.shape[1], note=terms.note)
    gmm = fit_gmm(pair, terms, weights.estimates, spec.smoothing)
    row = row._replace(gmm_converged=gmm is not None and gmm.converged)
    rows = _weight_rows(name, pair.level, weights, gmm)
    if pair.has_few_breaches:
        return row, rows
    if gmm:
        row = row._replace(
            gmm_candidate_encompasses_p=gmm.candidate_encompasses_p,
            gmm_benchmark_encompasses_p=gmm.benchmark_encompasses_p,
        )
    return _decided(row, *hit_tests(pair, terms, draws)), rows
