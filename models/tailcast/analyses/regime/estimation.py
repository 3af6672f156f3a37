"""Maximum likelihood: BFGS from many starts, then Newton's method on the best sound maximum."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from tailcast.analyses.regime.model import UNKNOWN, Parameters, Problem
from tailcast.analyses.regime.probabilities import probabilities_at
from tailcast.analyses.regime.scaling import standardise
from tailcast.analyses.regime.soundness import (
    LEAST_SCALE,
    Flaw,
    find_flaw,
    least_occupancy,
    stale_rows,
)
from tailcast.analyses.regime.starts import Starts, draw_starts, scatter_around
from tailcast.analyses.regime.workspace import Workspace
from tailcast.errors import FitError
from tailcast.numerics.arrays import Floats

_SAME_MAXIMUM = 1e-3
_NEWTON_ITERATIONS = 60


class Estimate(NamedTuple):
    """The best sound maximum, and how the search reached it."""

    parameters: Parameters
    """In the data's units. Regimes are in no particular order."""
    converged: bool
    held: bool
    """A regime's occupancy rests on its floor."""
    agreeing_climbs: int


class _Maximum(NamedTuple):
    theta: Floats
    value: float
    converged: bool
    agreeing_climbs: int


def free_directions(restrictions: Floats) -> Floats:
    """Orthonormal columns that span what independent restrictions leave free."""
    return null_space(restrictions) if len(restrictions) else np.eye(restrictions.shape[1])


def _coarse(values: Floats) -> Floats:
    """Drop the last digits, so that a change of units, which disturbs them, reroutes no climb."""
    rounded: Floats = np.rint(values * 2.0**24) / 2.0**24 + 0.0
    return rounded


def _polish(
    problem: Problem, theta: Floats, free: Floats, floor: float, work: Workspace
) -> tuple[Floats, float, bool]:
    """Newton steps until the parameters stop moving: the point, its objective, and success."""
    from tailcast.analyses.regime.search_kernels import differentiate, objective

    size = len(theta)
    theta, gradient, trial_gradient = free @ (free.T @ theta), np.empty(size), np.empty(size)
    value, moved = objective(problem, theta, floor, work, gradient), np.inf
    for _ in range(_NEWTON_ITERATIONS):
        if moved > 3e-3:
            hessian = np.zeros((size, size))
            differentiate(problem, theta, floor, work, hessian, np.empty((size, 0)))
            curvatures, axes = np.linalg.eigh(-free.T @ hessian @ free)
            axes = free @ axes
        step = axes @ (axes.T @ gradient / np.maximum(np.abs(curvatures), 1e-7))
        gain, noise = step @ gradient, 1e-13 * problem.rows
        if np.abs(step).max() < 1e-9 or gain < 1e-19:
            return theta + step, value, bool(curvatures[0] > -1e-5)
        for _ in range(30):
            trial = objective(problem, theta + step, floor, work, trial_gradient)
            if trial >= value - noise:
                break
            step /= 3
        else:
            break
        theta, value, moved = theta + step, trial, np.abs(step).max()
        gradient, trial_gradient = trial_gradient, gradient
    return theta, value, bool(gain < 1e-9)


class _Ends(NamedTuple):
    """Where some climbs stopped, the highest first."""

    points: Floats
    variances: Floats
    values: Floats

    def ranked(self) -> "_Ends":
        order = np.argsort(-self.values, kind="stable")
        return _Ends(*(column[order] for column in self))


class _Search:
    """One standardised problem. Climbs see it rounded; only the final polish sees it exactly."""

    def __init__(self, problem: Problem, restrictions: Floats) -> None:
        self.exact = problem
        self.coarse = problem._replace(
            targets=_coarse(problem.targets),
            regressors=_coarse(problem.regressors),
            drivers=_coarse(problem.drivers),
        )
        self.free = free_directions(restrictions)
        coarsely_free = free_directions(_coarse(restrictions))
        self.projection = coarsely_free @ coarsely_free.T
        self.stale = stale_rows(problem.targets[0])
        self.work = Workspace.for_problem(problem)

    def climb(self, starts: Starts, floor: float = 0.0) -> _Ends:
        from tailcast.analyses.regime.search_kernels import climb_all

        points, collapse = starts.points @ self.projection, np.log(LEAST_SCALE / 2)
        values = climb_all(
            self.coarse, points, starts.variances, self.projection, floor, collapse, self.work
        )
        return _Ends(points, starts.variances, values).ranked()

    def flaw(self, point: Floats) -> Flaw | None:
        return find_flaw(self.coarse, point, self.stale)

    def explore(self, starts: Starts, random: np.random.Generator) -> _Ends:
        """Climb from every start, then again from around the best, where better maxima cluster."""
        ends = self.climb(starts)
        leader = next((point for point in ends.points if self.flaw(point) is None), None)
        if leader is None:
            return ends
        nearby = self.climb(scatter_around(leader, starts, random))
        return _Ends(*map(np.concatenate, zip(ends, nearby, strict=True))).ranked()

    def best(self, ends: _Ends, floor: float = 0.0) -> tuple[_Maximum | None, list[Flaw]]:
        """The best sound maximum, and the flaw of each end that is higher."""
        flaws: list[Flaw] = []
        for point, height in zip(ends.points, ends.values, strict=True):
            if (flaw := self.flaw(point)) is None:
                theta, value, converged = _polish(self.exact, point, self.free, floor, self.work)
                if (flaw := find_flaw(self.exact, theta, self.stale)) is None:
                    agreeing = int((np.abs(ends.values - height) < _SAME_MAXIMUM).sum())
                    return _Maximum(theta, value, converged, agreeing), flaws
            flaws.append(flaw)
        return None, flaws


def held_floor(problem: Problem) -> float:
    """The occupancy that the penalty aims at. It stops slightly short, hence the margin."""
    return least_occupancy(problem.layout, problem.rows) + 0.5


def estimate(
    problem: Problem,
    contrasts: Floats,
    count: int,
    random: np.random.Generator,
    *,
    also_from: Parameters | None = None,
) -> Estimate:
    """The best sound maximum, from `count` starts, at which `contrasts @ parameters` is zero.

    A volatile regime that is too rare, as around one crash, is real but cannot be estimated from so
    few rows. It competes with its occupancy held at the floor. A calm regime on a few rows is an
    accident of the sample, and is held at the floor only when nothing else is sound.
    """
    standardised = standardise(problem)
    search = _Search(standardised.problem, standardised.restrictions(contrasts))
    starts = draw_starts(search.coarse, count, random)
    if also_from is not None:
        starts.points[0] = _coarse(standardised.reduce(also_from))
    ends = search.explore(starts, random)
    best, flaws = search.best(ends)

    floor, held = held_floor(problem), None
    if rare := [end for end, flaw in enumerate(flaws) if flaw is Flaw.RARE][:3]:
        again = Starts(ends.points[rare], ends.variances[rare])
        held = search.best(search.climb(again, floor), floor)[0]
    if best is None and held is None and (problem.states == UNKNOWN).all():
        held = search.best(search.climb(starts, floor), floor)[0]
    if held and (best is None or held.value > best.value + _SAME_MAXIMUM):
        best = held
    if best is None:
        flaw, times = Counter(flaws).most_common(1)[0]
        raise FitError(f"No start gave a sound fit: in {times} of {len(flaws)}, {flaw.value}.")
    on_floor = best is held and (
        probabilities_at(search.exact, best.theta).smoothed.sum(axis=1).min() < floor
    )
    parameters = standardised.restore(best.theta)
    return Estimate(parameters, best.converged, bool(on_floor), best.agreeing_climbs)
