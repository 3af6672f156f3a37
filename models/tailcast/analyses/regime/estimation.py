"""The fit: BFGS from many starts, then Newton's method on the best sound maximum."""

import statistics
from typing import NamedTuple

import numpy as np

from tailcast.analyses.regime.model import UNKNOWN, Ends, Parameters, Problem
from tailcast.analyses.regime.newton import polish
from tailcast.analyses.regime.prior import penalty_of
from tailcast.analyses.regime.probabilities import Probabilities, probabilities_at
from tailcast.analyses.regime.scaling import Standardised
from tailcast.analyses.regime.soundness import (
    Flaw,
    find_flaw,
    least_occupancy,
    stale_rows,
)
from tailcast.analyses.regime.starts import draw_starts, more_starts, unclimbed
from tailcast.analyses.regime.workspace import Workspace
from tailcast.errors import FitError
from tailcast.numerics.arrays import Floats

_SAME_MAXIMUM = 1e-2
_RIVAL = 3.0
"""How far below the best a maximum can lie and still suggest that there are others."""
_MOST_ROUNDS = 5


class Estimate(NamedTuple):
    """The best sound maximum, and how the search reached it."""

    parameters: Parameters
    """In the data's units. Regimes are in no particular order."""
    converged: bool
    held: bool
    """A regime's occupancy rests on its floor."""
    agreeing_climbs: int
    log_likelihood: float
    """In the data's units, and without the penalty."""


class _Maximum(NamedTuple):
    theta: Floats
    value: float
    converged: bool
    agreeing_climbs: int
    probabilities: Probabilities


def free_directions(restrictions: Floats) -> Floats:
    """Orthonormal columns that span what independent restrictions leave free."""
    return np.linalg.svd(restrictions).Vh[len(restrictions) :].T


def _coarse(values: Floats) -> Floats:
    """Drop the last digits, so that a change of units, which disturbs them, reroutes no climb."""
    rounded: Floats = np.rint(values * 2.0**24) / 2.0**24 + 0.0
    return rounded


def _ranked(ends: Ends) -> list[int]:
    """The climbs that went all the way, the highest first."""
    order = np.argsort(-ends.values, kind="stable")
    return [at for at in order.tolist() if ends.summits[at] == at]


def _agreeing(ends: Ends, at: int) -> int:
    return int((np.abs(ends.values[ends.summits] - ends.values[at]) < _SAME_MAXIMUM).sum())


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
        self.penalty = penalty_of(self.coarse)
        self.stale = stale_rows(problem.targets[0])
        self.work = Workspace.for_problem(problem)
        self.flaws: dict[bytes, Flaw | None] = {}

    def climb(self, ends: Ends, floor: float = 0.0, first: int = 0) -> Ends:
        from tailcast.analyses.regime.search_kernels import climb_from

        ends.points[first:] = ends.points[first:] @ self.projection
        penalty = self.penalty._replace(floor=floor)
        climb_from(self.coarse, ends, first, self.projection, penalty, self.work)
        return ends

    def flaw(self, point: Floats) -> Flaw | None:
        if (key := point.tobytes()) not in self.flaws:
            smoothed = probabilities_at(self.coarse, point).smoothed
            self.flaws[key] = find_flaw(self.coarse.layout, point, smoothed, self.stale)
        return self.flaws[key]

    def explore(self, starts: Ends, random: np.random.Generator) -> Ends:
        """Climb in rounds, until half a round's worth of climbs agree on the best sound end.

        One round is enough only if no other maximum comes near that one.
        """
        ends, count = self.climb(starts), len(starts.points)
        for rounds in range(1, _MOST_ROUNDS):
            ranked = _ranked(ends)
            best = next((at for at in ranked if self.flaw(ends.points[at]) is None), ranked[0])
            gaps = ends.values[best] - ends.values[ranked]
            has_rival = ((np.abs(gaps) > _SAME_MAXIMUM) & (gaps < _RIVAL)).any()
            if _agreeing(ends, best) >= count / 2 and (rounds > 1 or not has_rival):
                break
            more = more_starts(self.coarse, ends, best, count, random)
            ends = self.climb(more, first=rounds * count)
        return ends

    def best(self, ends: Ends, floor: float = 0.0) -> tuple[_Maximum | None, dict[int, Flaw]]:
        """The best sound maximum, and the flaw of each end that is higher."""
        problem, penalty = self.exact, penalty_of(self.exact)._replace(floor=floor)
        flaws: dict[int, Flaw] = {}
        for at in _ranked(ends):
            if (flaw := self.flaw(point := ends.points[at])) is None:
                theta, value, done = polish(problem, point, self.free, penalty, self.work)
                chances = probabilities_at(problem, theta)
                if (flaw := find_flaw(problem.layout, theta, chances.smoothed, self.stale)) is None:
                    return _Maximum(theta, value, done, _agreeing(ends, at), chances), flaws
            flaws[at] = flaw
        return None, flaws


def held_floor(problem: Problem) -> float:
    """The occupancy that the penalty aims at. It stops slightly short, hence the margin."""
    return least_occupancy(problem.layout, problem.rows) + 0.5


def estimate(
    standardised: Standardised,
    contrasts: Floats,
    count: int,
    random: np.random.Generator,
    *,
    also_from: Parameters | None = None,
) -> Estimate:
    """The best sound maximum at which `contrasts @ parameters` is zero, by rounds of `count`.

    A volatile regime that is too rare, as around one crash, is real but cannot be estimated from so
    few rows. It competes with its occupancy held at the floor. A calm regime on a few rows is an
    accident of the sample, and is held at the floor only when nothing else is sound.
    """
    problem = standardised.problem
    search = _Search(problem, standardised.restrictions(contrasts))
    starts = draw_starts(search.coarse, count, random)
    if also_from is not None:
        starts.points[0] = _coarse(standardised.reduce(also_from))
    ends = search.explore(starts, random)
    best, flaws = search.best(ends)

    floor, held = held_floor(problem), None
    if rare := [end for end, flaw in flaws.items() if flaw is Flaw.RARE][:3]:
        again = unclimbed(ends.points[rare], ends.variances[rare])
        held = search.best(search.climb(again, floor), floor)[0]
    if best is None and held is None and (problem.states == UNKNOWN).all():
        held = search.best(search.climb(draw_starts(search.coarse, count, random), floor), floor)[0]
    if held and (best is None or held.value > best.value + _SAME_MAXIMUM):
        best = held
    if best is None:
        flaw = statistics.mode(flaws.values())
        raise FitError(f"No start gave a sound fit. Most often, {flaw.value}.")
    on_floor = best is held and best.probabilities.smoothed.sum(axis=1).min() < floor
    return Estimate(
        standardised.restore(best.theta),
        best.converged,
        bool(on_floor),
        best.agreeing_climbs,
        best.probabilities.log_likelihood - standardised.log_jacobian,
    )
