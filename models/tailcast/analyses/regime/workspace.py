"""The arrays that the kernels write to."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from tailcast.analyses.regime.model import Problem
from tailcast.numerics.arrays import Floats, Ints


@cache
def _spanning_trees(regimes: int) -> Ints:
    """Each way for all regimes to lead to one root: every regime's next, and then the root."""
    trees = []
    for following in product(range(regimes), repeat=regimes):
        reached = set(range(regimes))
        for _ in range(regimes):
            reached = {following[regime] for regime in reached}
        if len(reached) == 1:
            trees.append((*following, *reached))
    return np.array(trees, dtype=np.int64)


class Workspace(NamedTuple):
    """The kernels' results and scratch space, allocated once for all of a fit's evaluations."""

    transitions: Floats
    """From, to, and the row that the move leads into."""
    predicted: Floats
    filtered: Floats
    """Column t + 1 is for row t; column 0 is the start."""
    pull: Floats
    """The log-likelihood's derivative in `predicted`. Their product is the smoothed probability."""
    ahead: Floats
    """Its derivative in `filtered`."""
    peak: Floats
    shrink: Floats
    """A row's likelihood is exp(peak) / shrink."""
    occupancy: Floats
    tilt: Floats
    """Added to each regime's log density. The derivative in it is the regime's occupancy."""
    tilted_gradient: Floats
    errors: Floats
    distance: Floats
    density: Floats
    move_density: Floats
    weight: Floats
    force: Floats
    """Two scratch rows."""
    trees: Ints
    tree_weights: Floats
    start_pull: Floats

    @staticmethod
    def for_problem(problem: Problem) -> "Workspace":
        """Uninitialised but for `tilt` and `trees`, and not to be shared by threads."""
        regimes, rows = problem.regimes, problem.rows
        by_regime, with_start = (regimes, rows), (regimes, rows + 1)
        return Workspace(
            transitions=np.empty((regimes, regimes, rows)),
            predicted=np.empty(by_regime),
            filtered=np.empty(with_start),
            pull=np.empty(by_regime),
            ahead=np.empty(with_start),
            peak=np.empty(rows),
            shrink=np.empty(rows),
            occupancy=np.empty(regimes),
            tilt=np.zeros(regimes),
            tilted_gradient=np.empty(problem.layout.size),
            errors=np.empty((regimes, len(problem.targets), rows)),
            distance=np.empty(by_regime),
            density=np.empty(by_regime),
            move_density=np.empty(by_regime),
            weight=np.empty(rows + 1),
            force=np.empty(rows + 1),
            trees=_spanning_trees(regimes),
            tree_weights=np.empty(regimes ** (regimes - 1)),
            start_pull=np.empty((regimes, regimes)),
        )
