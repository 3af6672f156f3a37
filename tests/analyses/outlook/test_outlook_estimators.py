"""The outlook's parts against direct sums, quadrature and closed forms."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from tailcast.analyses.outlook import shape
from tailcast.analyses.outlook.memory import (
    Memory,
    averaged_slopes,
    shrunk_estimate,
    shrunk_regression,
)
from tailcast.analyses.outlook.persistence import models_of, outreach
from tailcast.analyses.outlook.recipe import Prior, Recipe
from tailcast.analyses.outlook.signals import read_signals
from tailcast.analyses.outlook.volatility import learn_components
from tailcast.core.specs import Sample
from tailcast.evaluation.losses import fissler_ziegel_loss
from tailcast.forecasting.design import build_design
from tailcast.forecasting.measures import Output
from tailcast.forecasting.series import Series
from testbed.cases import outlook_processes as processes

FOREVER = Memory(np.inf)


@pytest.mark.parametrize("size", [None, 7, 40, 100])
def test_memory_is_the_discounted_mean_of_the_known_rows_before(size):
    values = np.random.default_rng(0).standard_normal(40)
    values[[3, 20]] = np.nan
    means = Memory(5, size).mean(values)
    assert np.isnan(means[0])
    for row in range(1, 41):
        seen = [i for i in range(max(row - (size or row), 0), row) if not np.isnan(values[i])]
        weights = 2 ** (np.array(seen) / 5)
        assert means[row] == pytest.approx(np.average(values[seen], weights=weights), abs=1e-12)


def test_shrunk_regression_is_least_squares_with_the_prior_as_extra_rows():
    rng = np.random.default_rng(1)
    features, outcomes = rng.standard_normal((31, 2)), rng.standard_normal(30)
    found = shrunk_regression(features, outcomes, 4, [Prior(1, 0.5), Prior(-2, 0.1)], FOREVER)
    rows = np.vstack([2 * features[:20], np.diag([2, 10])])
    expected = np.linalg.lstsq(rows, np.append(2 * outcomes[:20], [2, -20]))[0]
    assert found[0] == pytest.approx([1, -2]) and found[20] == pytest.approx(expected)


@pytest.mark.parametrize("observed", [0.12, 0.4, -1.0])
def test_shrunk_estimate_is_the_posterior_mean(observed):
    grid = np.linspace(-3, 3, 60_001)
    prior = 0.95 * stats.norm.pdf(grid, 0.1, 0.09) + 0.05 * stats.norm.pdf(grid, 0.1, 0.9)
    posterior = prior * stats.norm.pdf(observed, grid, 100**-0.5)
    found, _ = shrunk_estimate(np.array([100 * observed]), np.array([100.0]), Prior(0.1, 0.09))
    assert found[0] == pytest.approx(np.average(grid, weights=posterior))


def test_predictors_are_averaged_by_their_marginal_likelihoods():
    rng = np.random.default_rng(2)
    features = rng.standard_normal((51, 3))
    outcomes = 0.3 * features[:-1, 1] + rng.standard_normal(50)
    covariances = [np.eye(50) + 0.04 * np.outer(x, x) for x in features[:-1].T]
    odds = np.array([stats.multivariate_normal(cov=c).pdf(outcomes) / 3 for c in covariances])
    expected = odds / (odds.sum() + stats.norm.pdf(outcomes).prod())
    alone = [x @ outcomes / (x @ x + 25) for x in features[:-1].T]
    slopes, chances = averaged_slopes(features, outcomes, 1, 0.2, FOREVER)
    assert chances[-1] == pytest.approx(expected) and slopes[-1] == pytest.approx(expected * alone)


def signals_of(returns, recipe):
    return read_signals(
        build_design(Series(processes.monthly(returns)), {}, Sample()), None, None, recipe
    )


def gjr_returns(rng, n):
    returns, variance = np.empty(n), 1.0
    for row, shock in enumerate(processes.student(rng, n)):
        returns[row] = error = np.sqrt(variance) * shock
        variance = 0.05 + (0.05 + 0.1 * (error < 0)) * error**2 + 0.85 * variance
    return returns


def test_a_gjr_path_follows_the_gjr_recursion():
    recipe = Recipe(gjr_half_lives=(6,), gjr_reactions=(0.7,), gjr_loss_shares=(0.75,))
    signals = signals_of(gjr_returns(np.random.default_rng(3), 400), recipe)
    gjr, beta, errors = signals.components["gjr"], 0.5 ** (1 / 6), signals.errors[300:]
    variance = np.exp(2 * (gjr.offset + gjr.features[:, 0]))[300:]
    constant = 0.3 * np.exp(2 * gjr.offset[300:])
    slopes = 2 * 0.7 * (1 - beta) * np.where(errors < 0, 0.75, 0.25)
    expected = constant[1:] + slopes * errors**2 + beta * (variance - constant)[:-1]
    assert variance[1:] == pytest.approx(expected)


def test_online_scoring_reaches_the_student_t_maximum_likelihood():
    recipe = Recipe(learning_half_life=np.inf, smoothed=(Prior(0, 1),) * 4, intercept=Prior(0, 1))
    signals = signals_of(gjr_returns(np.random.default_rng(4), 20_000), recipe)
    offset, features, _ = signals.components["smoothed"]
    errors = signals.errors[12:]

    def cost(slopes):
        scale = np.exp(offset + slopes[0] + features @ slopes[1:])[12:-1] * np.sqrt(5 / 7)
        return -stats.t.logpdf(errors, 7, scale=scale).mean()

    best = optimize.minimize(cost, np.zeros(5)).x
    # Two passes approximate the optimum; 0.02 is about one standard error of a slope.
    with np.errstate(invalid="ignore"):
        learned, _ = learn_components(signals, recipe)
    assert learned["smoothed"][-1] == pytest.approx(best, abs=0.02)


def test_measures_of_the_cells_match_students_t():
    truth = stats.t(6, loc=0.3, scale=2 * np.sqrt(4 / 6))
    outputs = (
        *(Output("quantile", level) for level in (0.001, 0.01, 0.5, 0.9)),
        Output("expected_shortfall", 0.025),
        *(Output(measure) for measure in ("mean", "volatility", "p_loss")),
    )
    shortfall = integrate.quad(truth.ppf, 0, 0.025)[0] / 0.025
    expected = [*truth.ppf([0.001, 0.01, 0.5, 0.9]), shortfall, 0.3, 2, truth.cdf(0)]
    found = shape.measures(shape.skewed_t(6, 1, 6)[None], 0.3 + 2 * shape.EDGES[None], outputs)
    # The density is flat within a cell, and cells are 5% wide in the tails.
    assert found[0] == pytest.approx(expected, rel=3e-3)


def shapes(errors, horizon, recipe):
    stops = np.arange(len(errors) + 1)
    tails = np.full((len(stops), len(recipe.tails)), 1 / len(recipe.tails))
    return shape.learn_shape(errors, tails, horizon, stops, FOREVER, recipe)


@pytest.mark.parametrize("size", [None, 7])
def test_totals_of_a_tables_rows_are_totals_of_the_interpolated_rows(size):
    rng, memory = np.random.default_rng(6), Memory(5, size)
    table, positions = rng.random((6, 3)), np.append(np.nan, 5 * rng.random(30))
    rows = np.column_stack([np.interp(positions, np.arange(6), column) for column in table.T])
    stops = np.array([0, 4, 4, 20, 31])
    assert memory.total_of_rows(table, positions, stops) == pytest.approx(memory.total(rows)[stops])


def test_each_model_of_the_mean_reaches_out_as_its_simulation_does():
    models, rng = models_of(Recipe(), 1), np.random.default_rng(7)
    usual, last, recent, total = 0.5, 2.0, -1.0, 0
    for shocks in rng.standard_normal((12, 40_000, 1)):
        level = models.pull * recent + (1 - models.pull) * usual
        last = models.echo * last + (1 - models.echo) * level + shocks
        recent, total = recent + models.gain * (last - recent), total + last
    reach = outreach(models, 12)
    expected = 0.5 * reach.mean.usual + 2 * reach.mean.last - reach.mean.recent
    # Four standard errors of each.
    assert (np.abs(total.mean(axis=0) - expected) < total.std(axis=0) / 50).all()
    assert reach.all_shocks == pytest.approx(total.var(axis=0), rel=0.03)


def test_the_shape_learns_the_smoothed_distribution_of_the_errors():
    errors, recipe = np.random.default_rng(5).normal(0, 1.5, 20_000), Recipe(shape_prior_rows=1)
    chances = shapes(errors, 1, recipe)[-1:]
    found = shape.measures(chances, shape.centred_edges(chances), (Output("quantile", 0.05),))
    spread = np.hypot(1.5, recipe.bandwidth) / np.hypot(1, recipe.bandwidth)
    # Three standard errors of a 5% quantile of 20,000.
    assert found[0, 0] == pytest.approx(stats.norm.ppf(0.05) * spread, abs=0.06)


def test_an_error_changes_the_shape_only_once_its_horizon_has_ended():
    errors = np.zeros(30)
    before = shapes(errors, 12, Recipe())
    errors[10] = -4
    changed = (shapes(errors, 12, Recipe()) != before).any(axis=1)
    assert np.flatnonzero(changed)[0] == 22


def test_the_fissler_ziegel_loss_is_least_at_the_true_quantile_and_shortfall():
    outcomes = stats.norm.ppf((np.arange(100_000) + 0.5) / 100_000)
    found = optimize.minimize(
        lambda pair: fissler_ziegel_loss(outcomes, *pair, 0.05).mean(),
        [-1, -3],
        method="Nelder-Mead",
    )
    quantile = stats.norm.ppf(0.05)
    assert found.x == pytest.approx([quantile, -stats.norm.pdf(quantile) / 0.05], abs=1e-3)
    for shortfall in (0.1, -1e-4):
        assert np.isnan(fissler_ziegel_loss(outcomes, *np.array([0.2, shortfall]), 0.05)).all()
