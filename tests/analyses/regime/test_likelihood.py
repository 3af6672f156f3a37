"""The kernels against statsmodels, a sum over every path of regimes, and numerical derivatives."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

from tailcast.analyses.regime import filter_kernels, function_kernels
from tailcast.analyses.regime.model import UNKNOWN, Problem
from tailcast.analyses.regime.prior import penalty_of
from tailcast.analyses.regime.probabilities import probabilities_at
from tailcast.analyses.regime.search_kernels import objective
from tailcast.analyses.regime.workspace import Workspace
from tailcast.numerics.vector_kernels import floored_exp
from testbed.peers.markov_regression import peer_model, peer_parameters

# Regimes, equations, probit, Student-t.
VARIANTS = [(1, 1, True, True), (2, 1, True, False), (2, 1, False, True), (2, 2, True, True)]
VARIANTS += [(3, 1, False, False), (3, 2, False, False), (4, 1, False, True)]


def random_problem(rows, regimes, equations=1, probit=False, student=False):
    random = np.random.default_rng([rows, regimes, equations])
    regressors, drivers = (np.vstack([np.ones(rows), random.normal(size=(2, rows))]) for _ in "xz")
    targets, states = random.standard_t(5, (equations, rows)), np.full(rows, UNKNOWN)
    problem = Problem(targets, regressors, drivers, states, regimes, probit, student)
    theta = random.normal(0, 0.5, problem.layout.size)
    problem.layout.split(theta).tail[:] = -3.5
    return problem, theta


def sum_over_paths(problem, theta):
    """The likelihood and smoothed probabilities from their definitions."""
    parameters, regimes = problem.layout.split(theta), range(problem.regimes)
    densities, matrices = [], []
    for k in regimes:
        errors = problem.targets - parameters.coefficients[k] @ problem.regressors
        root = np.eye(len(errors))
        root[1:, 0] = parameters.loadings[k]
        root *= np.exp(parameters.log_scales[k])[:, None]
        densities.append(
            stats.multivariate_t(shape=root @ root.T, df=parameters.degrees).pdf(errors.T)
            * np.isin(problem.states, (UNKNOWN, k))
        )
        index = parameters.moves[k] @ problem.drivers
        if problem.probit:
            leave = stats.norm.cdf(index)
            matrices.append(np.insert(leave, k, 1 - leave.sum(axis=0), axis=0))
        else:
            matrices.append(special.softmax(np.insert(index, k, 0, axis=0), axis=0))
    densities, matrices = np.array(densities), np.array(matrices)
    start = np.linalg.matrix_power(matrices[:, :, 0], 500)[0]
    paths, rows = np.array([*itertools.product(regimes, repeat=problem.rows)]), range(problem.rows)
    weights = start[paths[:, 0]] * densities[paths, rows].prod(axis=1)
    weights *= matrices[paths[:, :-1], paths[:, 1:], rows[1:]].prod(axis=1)
    return np.log(weights.sum()), np.array(
        [weights @ (paths == k) for k in regimes]
    ) / weights.sum()


@pytest.mark.parametrize("regimes", [2, 3, 4])
def test_likelihood_and_probabilities_match_statsmodels(regimes):
    problem, theta = random_problem(400, regimes)
    model = peer_model(problem)
    theirs = model.smooth(peer_parameters(model, problem.layout.split(theta)), cov_type="none")
    ours = probabilities_at(problem, theta)
    assert ours.log_likelihood == pytest.approx(theirs.llf, abs=1e-9, rel=0)
    for kind in ("predicted", "filtered", "smoothed"):
        expected = getattr(theirs, f"{kind}_marginal_probabilities").T
        np.testing.assert_allclose(getattr(ours, kind), expected, atol=1e-10, rtol=0)


@pytest.mark.parametrize("some_states_known", [False, True])
@pytest.mark.parametrize("variant", VARIANTS)
def test_filter_equals_the_sum_over_paths(variant, some_states_known):
    problem, theta = random_problem(6, *variant)
    if some_states_known:
        problem.states[[0, 3]] = problem.regimes - 1, 0
    value, smoothed = sum_over_paths(problem, theta)
    ours = probabilities_at(problem, theta)
    assert ours.log_likelihood == pytest.approx(value, abs=1e-10, rel=0)
    np.testing.assert_allclose(ours.smoothed, smoothed, atol=1e-11)


@pytest.mark.parametrize("floor", [0.0, 110.0])
@pytest.mark.parametrize("variant", VARIANTS)
def test_exact_gradient_agrees_with_differences(variant, floor):
    problem, theta = random_problem(200, *variant)
    work, exact, unused = Workspace.for_problem(problem), *np.empty((2, len(theta)))
    penalty = penalty_of(problem._replace(has_prior=problem.regimes > 1))._replace(floor=floor)
    objective(problem, theta, penalty, work, exact)
    numerical = [
        objective(problem, theta + step, penalty, work, unused)
        - objective(problem, theta - step, penalty, work, unused)
        for step in 1e-5 * np.eye(len(theta))
    ]
    # Central differences are good to about 1e-8 of the gradient's size.
    np.testing.assert_allclose(exact, np.array(numerical) / 2e-5, atol=1e-7 * np.abs(exact).max())


def test_nearly_absorbing_regimes_start_from_their_stationary_shares():
    problem, theta = random_problem(50, 2)
    problem.layout.split(theta).moves[:] = [[[-40, 0, 0]], [[-40 + np.log(3), 0, 0]]]
    np.testing.assert_allclose(probabilities_at(problem, theta).predicted[:, 0], [0.75, 0.25])


def test_special_functions_match_scipy():
    points = np.linspace(-24, 24, 977)
    exponentials = [floored_exp(12 * x) for x in points]
    np.testing.assert_allclose(exponentials, np.exp(12 * points), rtol=1e-14)
    tails, densities = np.transpose([function_kernels.normal_tail_and_density(x) for x in points])
    # Squaring an argument of 24 costs both sides three digits.
    np.testing.assert_allclose(tails, special.ndtr(-np.abs(points)), rtol=1e-12)
    np.testing.assert_allclose(densities, stats.norm.pdf(points), rtol=1e-12)
    halves = np.linspace(1.1, 101, 50)
    digammas = [function_kernels.digamma(x) for x in halves]
    np.testing.assert_allclose(digammas, special.digamma(halves), atol=1e-13)


def test_renaming_regimes_keeps_the_likelihood():
    problem, theta = random_problem(100, 4)
    order = np.array([2, 0, 3, 1])
    before = probabilities_at(problem, theta)
    after = probabilities_at(problem, problem.layout.split(theta).reordered(order).vector())
    assert after.log_likelihood == pytest.approx(before.log_likelihood, abs=1e-10)
    np.testing.assert_allclose(after.filtered, before.filtered[order], atol=1e-12)


@pytest.mark.parametrize("steepness", [1, 30, 1000])
@pytest.mark.parametrize("regimes", [2, 3])
def test_the_recursions_match_ones_that_rescale_every_row_near_underflow(regimes, steepness):
    problem, theta = random_problem(3000, regimes)
    parameters = problem.layout.split(theta)
    parameters.moves[:] *= steepness
    parameters.log_scales[0] = -3
    work = Workspace.for_problem(problem)
    value = filter_kernels.run_filter(problem, theta, work)
    moves, density = np.moveaxis(work.transitions, -1, 0), work.density.T
    filtered, predicted, shrink = [work.filtered[:, 0]], [], []
    for matrix, row in zip(moves, density, strict=True):
        predicted.append(filtered[-1] @ matrix)
        shrink.append(1 / (predicted[-1] @ row))
        filtered.append(predicted[-1] * row * shrink[-1])
    ahead, pull = [np.ones(regimes)], []
    for t in reversed(range(problem.rows)):
        pull.insert(0, density[t] * shrink[t] * ahead[0])
        ahead.insert(0, moves[t] @ pull[0])
    # The two differ only in the order of their roundings.
    assert work.peak.sum() - np.log(shrink).sum() == pytest.approx(value, rel=1e-12)
    expected = predicted, filtered, pull, ahead, shrink
    found = work.predicted, work.filtered, work.pull, work.ahead, work.shrink
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours.T, theirs, rtol=1e-10, atol=1e-250)
