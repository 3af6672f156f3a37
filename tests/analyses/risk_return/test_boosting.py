import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import hadamard
from sklearn._loss.loss import AbsoluteError

from tailcast.analyses.risk_return import kernels
from tailcast.analyses.risk_return.boosting import BINS, Stumps, bin_columns
from tailcast.analyses.risk_return.spec import Boosting
from tailcast.errors import FitError
from testbed.peers.boosting import fit_lightgbm, fit_scikit_learn


def problem(rows, predictors=5, seed=0):
    generator = np.random.default_rng(seed)
    # scikit-learn holds predictors in single precision.
    columns = generator.standard_normal((rows, predictors)).astype(np.float32).astype(float)
    return columns, np.tanh(2 * columns[:, 0]) - columns[:, 1] ** 2 / 3 + generator.standard_t(
        5, rows
    )


def fit(columns, target, seed=0, **settings):
    stream = np.random.default_rng(seed)
    return Stumps.fit(bin_columns(columns), target, Boosting(**settings), stream)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_without_subsampling_or_binning_the_trees_are_scikit_learns(loss, monkeypatch):
    # Of two middle residuals scikit-learn steps by the lower, and we by their mean.
    monkeypatch.setattr(
        AbsoluteError, "fit_intercept_only", lambda _, y_true, **__: np.median(y_true)
    )
    columns, target = problem(250)
    settings = {"trees": 150, "learning_rate": 0.02, "subsample": 1, "loss": loss}
    ours, theirs = (
        fit(columns, target, **settings),
        fit_scikit_learn(columns, target, Boosting(**settings)),
    )
    trees = [estimator.tree_ for estimator in theirs.estimators_[:, 0]]
    same = (ours.cells // BINS == [tree.feature[0] for tree in trees]) & np.isclose(
        ours.cuts.flat[ours.cells], [tree.threshold[0] for tree in trees], rtol=0, atol=1e-6
    )
    agreed = int(np.append(same, False).argmin())
    if loss == "squared":
        assert same.all()
        np.testing.assert_allclose(ours.influence, theirs.feature_importances_, atol=1e-5)
    elif not same.all():
        # Signs can tie two splits exactly; scikit-learn then picks at random and the fits part.
        squares = trees[agreed].impurity * trees[agreed].n_node_samples
        assert agreed > 100
        assert ours.gains[agreed] == pytest.approx(squares[0] - squares[1:].sum(), rel=1e-6)
    fresh = problem(500, seed=1)[0]
    expected = list(theirs.staged_predict(fresh))[agreed - 1]
    # Leaf means come from gradients rounded to about a millionth of the mean residual.
    np.testing.assert_allclose(ours.functions(agreed).predict(fresh), expected, atol=1e-6)


def test_unchanged_scikit_learn_differs_only_by_its_choice_of_middle_residual():
    columns, target = problem(251)
    settings = {"trees": 1, "learning_rate": 1, "subsample": 1}
    ours = fit(columns, target, **settings).functions().predict(columns)
    theirs = fit_scikit_learn(columns, target, Boosting(**settings)).predict(columns)
    leaves = [theirs == value for value in np.unique(theirs)]
    assert sorted(leaf.sum() % 2 for leaf in leaves) == [0, 1]
    for leaf in leaves:
        np.testing.assert_allclose(ours[leaf], np.median(target[leaf]), atol=1e-9)
        np.testing.assert_allclose(theirs[leaf], np.quantile(target[leaf], 0.5, method="lower"))


def bags(rows, size, blocks, state):
    """Each tree's rows, as `grow` describes them."""
    order = np.arange(rows, dtype=np.uint32)
    while True:
        shuffled = (blocks - 1) * rows // blocks if blocks else size
        state = np.uint64(kernels._shuffle_front(order, shuffled, state))
        if not blocks:
            yield order[:size]
            continue
        sizes = np.diff(np.arange(blocks + 1) * rows // blocks)
        for signs in np.roll(hadamard(blocks)[1:], -1, axis=1):
            yield from (order[np.repeat(signs, sizes) == sign] for sign in (-1, 1))


@pytest.mark.parametrize(
    ("rows", "size", "blocks"), [(120, 60, 4), (121, 60, 8), (301, 150, 16), (120, 84, 0)]
)
def test_every_subsampled_tree_is_the_best_for_its_rows(rows, size, blocks):
    """Large steps change many signs, so this also checks the histograms that are carried over."""
    columns, target = problem(rows)
    columns[:, 2] = columns[:, 2].round()
    codes = bin_columns(columns).codes
    residuals = np.rint(target * 2**30).astype(np.int64)
    state = np.uint64(7)
    cells, records = kernels.grow(codes, residuals.copy(), 64, 0.3, size, 5, True, blocks, state)
    trees = zip(cells, records.T, bags(rows, size, blocks, state), strict=False)
    for cell, (left, right, gain, saved), bag in trees:
        signs = np.where(residuals[bag] >= 0, 1, -1)
        lefts = (codes[:, None, bag] <= np.arange(BINS)[:, None]).reshape(-1, len(bag))
        counts, sums = lefts.sum(axis=1), lefts @ (signs - signs.mean())
        allowed = (counts >= 5) & (counts <= len(bag) - 5)
        gains = allowed * sums**2 * len(bag) / np.maximum(counts * (len(bag) - counts), 1)
        assert gains[cell] == pytest.approx(gains.max(), rel=1e-5) == gain
        assert left == round(0.3 * np.median(residuals[bag][lefts[cell]]))
        assert right == round(0.3 * np.median(residuals[bag][~lefts[cell]]))
        before = np.abs(residuals).sum()
        residuals -= np.where(codes[cell // BINS] <= cell % BINS, int(left), int(right))
        assert saved == before - np.abs(residuals).sum()


def test_subsamples_take_each_row_and_each_pair_evenly():
    order, state = np.arange(10, dtype=np.uint32), np.uint64(1)
    taken = np.zeros((20_000, 10))
    for row in taken:
        state = np.uint64(kernels._shuffle_front(order, 5, state))
        row[order[:5]] = 1
    expected = np.where(np.eye(10), 1 / 2, 2 / 9)
    # Four standard errors of a share of 20,000.
    np.testing.assert_allclose(taken.T @ taken / len(taken), expected, atol=0.014)
    np.testing.assert_allclose(taken[1:].T @ taken[:-1] / len(taken), 0.25, atol=0.014)


@given(st.lists(st.integers(-6, 6), min_size=1, max_size=40))
def test_the_median_is_numpys_whatever_the_ties(values):
    array = np.array(values)
    assert kernels._median(array.copy(), array.copy(), np.uint64(len(array))) == np.median(array)


def test_a_leafs_median_is_found_however_far_it_is_from_zero():
    generator = np.random.default_rng(5)
    for rows in range(2, 300):
        residuals = generator.integers(-50, 50, rows) + generator.integers(-60, 60)
        codes = (np.arange(rows) >= generator.integers(1, rows)).astype(np.uint8)
        leaves = residuals[codes == 0], residuals[codes == 1]
        signs = tuple((int(np.where(leaf < 0, -1, 1).sum()) << 32) + len(leaf) for leaf in leaves)
        bag, scratch = np.arange(rows, dtype=np.uint32), np.empty((3, rows), np.int64)
        typical = generator.uniform(0, 30)
        found = kernels._leaf_medians(residuals, bag, codes, 0, signs, typical, scratch)
        assert found == tuple(map(np.median, leaves))


def test_draws_take_longer_steps_to_the_same_fit():
    columns, target = problem(500)
    coarse = Boosting().for_draws
    assert (coarse.trees, coarse.learning_rate) == (2000, 0.005)
    assert Boosting(trees=500).for_draws == Boosting(trees=500)
    fine, rough, resampled = (
        stumps.functions().predict(columns)
        for stumps in (
            fit(columns, target),
            fit(columns, target, 1, **coarse.model_dump()),
            fit(*problem(500, seed=1)),
        )
    )
    # So they add under 2% to the variance between samples.
    assert np.mean((rough - fine) ** 2) < 0.02 * np.mean((resampled - fine) ** 2) / 2


@pytest.mark.parametrize("loss", ["absolute", "squared"])
def test_the_training_loss_is_lightgbms(loss):
    columns, target = problem(1000, 12)
    settings = {"trees": 2000, "learning_rate": 0.005, "loss": loss}
    models = (
        fit(columns, target, **settings).functions(),
        fit_lightgbm(columns, target, Boosting(**settings)),
    )
    ours, theirs = (np.abs(target - model.predict(columns)).mean() for model in models)
    assert ours == pytest.approx(theirs, rel=0.005)


def test_partial_dependence_is_the_mean_prediction_with_one_predictor_set():
    columns, target = problem(400)
    functions = fit(columns, target, trees=200, learning_rate=0.05).functions()
    for predictor, value in [(0, -1.0), (1, 0.3), (4, 9.0)]:
        changed = columns.copy()
        changed[:, predictor] = value
        effect = functions.partial_dependence(columns).effect(predictor, np.array([value]))
        assert effect[0] == pytest.approx(functions.predict(changed).mean())


def test_a_shorter_fit_is_the_start_of_a_longer_one():
    columns, target = problem(300)
    shorter, longer = (fit(columns, target, trees=trees) for trees in (40, 100))
    np.testing.assert_array_equal(shorter.functions().levels, longer.functions(40).levels)


@pytest.mark.parametrize("loss", ["absolute", "squared"])
def test_units_change_no_tree_even_where_rounding_splits_ties(loss):
    generator = np.random.default_rng(3)
    high, low = generator.integers(0, 40, (2, 301, 3))
    target = generator.integers(-20, 20, 301) + high[:, 0]
    whole = fit((high - low) * 1.0, target * 1.0, trees=500, loss=loss)
    decimal = fit(high * 1e-4 - low * 1e-4, target * 0.01, trees=500, loss=loss)
    np.testing.assert_array_equal(whole.cells, decimal.cells)
    halfway = np.arange(-40, 40, 0.5)[:, None] * np.ones(3)
    predictions = whole.functions().predict(halfway), decimal.functions().predict(halfway * 1e-4)
    np.testing.assert_allclose(predictions[0] * 0.01, predictions[1], rtol=1e-9)


def test_bins_are_even_and_survive_ties_and_outliers():
    values = np.random.default_rng(4).standard_normal((5000, 2))
    values[:3000, 1], values[-1, 0] = 0, 1e30
    even, tied = (np.bincount(codes) for codes in bin_columns(values).codes)
    assert len(even) == BINS and even.max() - even.min() == 1
    assert np.sort(tied)[-1] < 3020 and np.sort(tied)[-2] <= 20


def test_nothing_to_split_leaves_the_centre():
    columns, target = problem(80)
    for stumps, centre in [
        (fit(columns * 0, target), np.median(target)),
        (fit(columns, target * 0 + 2), 2),
    ]:
        np.testing.assert_allclose(stumps.functions().predict(columns), centre)


def test_too_few_rows_and_divergence_are_reported():
    columns, target = problem(200)
    with pytest.raises(FitError, match="too few"):
        fit(columns[:39], target[:39])
    with pytest.raises(FitError, match="diverged"):
        fit(columns, target, learning_rate=1, subsample=0.05, min_leaf=1, loss="squared")
