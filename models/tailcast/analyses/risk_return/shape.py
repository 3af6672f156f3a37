"""Is the fitted mean monotonic in fitted risk? The paper's tests, and ones that refit the trees.

Both take the second stage's partial dependence at each period's own risk, and average it in groups
of periods sorted by that risk.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tailcast.analyses.risk_return.system import RELATIONS, Model
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.bootstrap import Tested, upper_tail_p
from tailcast.numerics.monotonicity import (
    Verdict,
    against_errors,
    compare_means,
    judge,
    studentised_tests,
)

FEWEST_GROUPS, MOST_GROUPS = 3, 50
PAPER_DRAWS = 999


class Grouping(NamedTuple):
    """Which relation is tested, along which risk, in groups of how many periods."""

    model: str
    term: str
    group_size: int


def group_count(rows: int, group_size: int) -> int:
    """Groups share out the remainder, and grow where there would be too many to compare."""
    return min(rows // group_size, MOST_GROUPS)


def groupings(sizes: Mapping[str, int], group_sizes: Sequence[int]) -> Iterator[Grouping]:
    """Every test that models with these numbers of rows allow."""
    for model, rows in sizes.items():
        for term in RELATIONS.get(model, ()):
            for size in group_sizes:
                if group_count(rows, size) >= FEWEST_GROUPS:
                    yield Grouping(model, term, size)


class Groups(NamedTuple):
    """One value per fitted row, in the rows' order."""

    risk: Floats
    curve: Floats
    group: Ints

    @property
    def sizes(self) -> Ints:
        """The rows in each group."""
        return np.bincount(self.group)

    def average(self, values: Floats) -> Floats:
        """Each group's mean of one value per row."""
        # Measured from one value, equal values have exactly equal means.
        means: Floats = np.bincount(self.group, values - values[0]) / self.sizes + values[0]
        return means

    @property
    def means(self) -> Floats:
        """Of the curve, from the least risky group to the most."""
        return self.average(self.curve)


def sort_into_groups(models: Mapping[str, Model], grouping: Grouping) -> Groups:
    """Near-equal groups of a model's rows, in order of the tested risk."""
    model = models[grouping.model]
    column = model.data.terms.index(grouping.term)
    risk, rows = model.data.regressors[:, column], len(model.rows)
    group = np.empty(rows, dtype=np.int64)
    count = group_count(rows, grouping.group_size)
    group[np.argsort(risk, kind="stable")] = np.arange(rows) * count // rows
    return Groups(risk, model.dependence.effect(column, risk), group)


def dummy_panel(groups: Groups) -> Floats:
    """Columns with the means, and the long-run covariance, of a regression on group dummies."""
    rows, means = len(groups.group), groups.means
    panel = np.tile(means - means[0], (rows, 1))
    residuals = groups.curve - means[groups.group]
    panel[np.arange(rows), groups.group] += residuals * rows / groups.sizes[groups.group]
    return panel


def paper_tests(
    groups: Groups, block_length: int, stream: np.random.Generator
) -> dict[str, Tested]:
    """These treat the fitted curve as data, and so reject far too often."""
    return compare_means(dummy_panel(groups), block_length, PAPER_DRAWS, stream).plain


def _distance_from_rising(curves: Floats) -> Floats:
    """The root mean square distance from each row to the nearest sequence that never falls."""
    from scipy.optimize import isotonic_regression

    nearest = np.array([isotonic_regression(curve).x for curve in curves])
    distances: Floats = np.sqrt(((curves - nearest) ** 2).mean(axis=1))
    return distances


def _slopes_by_third(curves: Floats) -> Floats:
    """Each row's least-squares slope in the low, middle and high third of the groups."""
    steps, slopes = curves.shape[1] - 1, []
    for third in range(3):
        part = curves[:, third * steps // 3 : math.ceil((third + 1) * steps / 3) + 1]
        positions = np.arange(part.shape[1]) - (part.shape[1] - 1) / 2
        slopes.append((part - part[:, :1]) @ positions / (positions @ positions))
    return np.column_stack(slopes)


def _rises_in_every_third(means: Floats, errors: Floats) -> Tested:
    """The smallest slope and the largest p-value, which keeps its size if any one third is flat."""
    slopes = _slopes_by_third(means[None])[0]
    return Tested(float(slopes.min()), max(map(upper_tail_p, slopes, _slopes_by_third(errors).T)))


def bootstrap_tests(means: Floats, errors: Floats) -> dict[str, Tested]:
    """Test group means against the errors of refitted ones, draws by groups.

    Wolak's distance is taken with equal weights (Bartholomew's statistic). Weighting by the
    errors' covariance lets the many small wiggles of a step function drown out its shape.
    """
    # Refits shrink the estimate, so errors about it would lean against whatever it happens to show.
    errors = errors - errors.mean(axis=0)
    return {
        "wolak": against_errors(_distance_from_rising, means, errors),
        "wolak_decreasing": against_errors(_distance_from_rising, -means, -errors),
        "thirds": _rises_in_every_third(means, errors),
        "thirds_decreasing": _rises_in_every_third(-means, -errors),
    } | studentised_tests(np.diff(means), np.diff(errors))


def bootstrap_verdict(means: Floats, tests: Mapping[str, Tested], level: float) -> Verdict:
    """A direction also needs every step to take it, and a significant slope in every third.

    Refitted curves are rougher than the original and trees round off a kink, so MR alone passes
    many relations that are flat, or that level off.
    """
    kept = dict(tests)
    for test, thirds, sign in (("mr", "thirds", 1), ("mr_decreasing", "thirds_decreasing", -1)):
        every_step = (sign * np.diff(means)).min() > 1e-9 * np.ptp(means)
        if not every_step or tests[thirds].p_value > level:
            del kept[test]
    return judge(kept, level)
