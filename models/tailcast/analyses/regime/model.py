"""The Markov switching regression, and where each parameter sits in its vector.

In regime k, with x(t) and z(t) known one period earlier and each led by a constant:

    y(t) = x(t)'b[k] + scale[k] e(t)
    index of a move from k to another regime j = z(t)'moves[k, j]

e is standard normal, or Student-t with degrees of freedom that the regimes share. With two regimes
the probability of leaving is the probit or logit of the index; with more, the moves are a
multinomial logit against staying. A second equation has the error scale[k, 1] (loading[k] e + e2).
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from tailcast.numerics.arrays import Floats, Ints

# The lower bound keeps the variance finite; at the upper one the errors are as good as normal.
LEAST_DEGREES, MOST_DEGREES = 2.2, 200.0
LEAST_SCALE = 0.05
"""Of the target's standard deviation."""
UNKNOWN = -1
LOGIT_PER_PROBIT = 1.8


def degrees_of_freedom(tail: Floats) -> Floats:
    """Maps the unbounded `tail` parameter to between the two bounds."""
    return LEAST_DEGREES + (MOST_DEGREES - LEAST_DEGREES) * expit(tail)


class Problem(NamedTuple):
    """What the kernels fit. Time is the last axis of every array."""

    targets: Floats
    regressors: Floats
    drivers: Floats
    states: Ints
    """Each row's regime, or `UNKNOWN`."""
    regimes: int
    probit: bool
    student: bool
    has_prior: bool = False

    @property
    def rows(self) -> int:
        """How many periods are fitted."""
        return len(self.states)

    @property
    def layout(self) -> "Layout":
        """As the arrays' shapes imply it."""
        sizes = len(self.targets), len(self.regressors), len(self.drivers)
        return _shared_layout(self.regimes, *sizes, self.student)


class Penalty(NamedTuple):
    """What is taken off the log-likelihood."""

    centre: Floats
    precision: Floats
    """Of a normal prior."""
    squares: Floats
    """Added to the sum of squared errors behind each log scale."""
    floor: float = 0.0
    """The occupancy, in rows, that every regime should reach."""


class Ends(NamedTuple):
    """One row for each climb, which starts at its point and moves it."""

    points: Floats
    variances: Floats
    """Each parameter's rough sampling variance, which scales the first steps."""
    values: Floats
    summits: Ints
    """Its own row, or that of the earlier climb whose end it was about to reach."""


class Parameters(NamedTuple):
    """The blocks of the parameter vector, in its order."""

    coefficients: Floats
    """Regimes by equations by regressors."""
    log_scales: Floats
    """Regimes by equations."""
    loadings: Floats
    """Regimes by equations after the first."""
    moves: Floats
    """Regimes by the other regimes, in order, by drivers."""
    tail: Floats
    """Empty for normal errors; else the logit of where the degrees of freedom lie in bounds."""

    def vector(self) -> Floats:
        """Flat, as the kernels take it. `Layout.split` is the inverse."""
        return np.concatenate([block.ravel() for block in self])

    @property
    def degrees(self) -> float:
        """The degrees of freedom, infinite for normal errors."""
        return float(degrees_of_freedom(self.tail)[0]) if len(self.tail) else np.inf

    @property
    def volatilities(self) -> Floats:
        """The standard deviation of the first equation's error, by regime."""
        deviations: Floats = np.exp(self.log_scales[:, 0]) / np.sqrt(1 - 2 / self.degrees)
        return deviations

    def reordered(self, order: Ints) -> "Parameters":
        """The same model with regime `order[k]` renamed k."""
        moves = np.empty_like(self.moves)
        for new, old in enumerate(order):
            moves[new] = self.moves[old, [other - (other > old) for other in order if other != old]]
        return Parameters(
            self.coefficients[order], self.log_scales[order], self.loadings[order], moves, self.tail
        )


@dataclass(frozen=True)
class Layout:
    """The sizes that fix where each block lies in the parameter vector."""

    regimes: int
    equations: int
    regressors: int
    drivers: int
    student: bool

    @cached_property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        """One for each field of `Parameters`."""
        return (
            (self.regimes, self.equations, self.regressors),
            (self.regimes, self.equations),
            (self.regimes, self.equations - 1),
            (self.regimes, self.regimes - 1, self.drivers),
            (int(self.student),),
        )

    @property
    def per_regime(self) -> int:
        """The parameters that a regime does not share with the others."""
        return self.equations * (self.regressors + 2) - 1 + (self.regimes - 1) * self.drivers

    @property
    def size(self) -> int:
        """The length of the parameter vector."""
        return self.regimes * self.per_regime + self.student

    def split(self, vectors: Any) -> Parameters:
        """Views of the blocks along the last axis."""
        blocks, start = [], 0
        for shape in self.shapes:
            stop = start + math.prod(shape)
            blocks.append(vectors[..., start:stop].reshape(*vectors.shape[:-1], *shape))
            start = stop
        return Parameters(*blocks)

    def contrasts(self) -> Parameters:
        """Unit vectors in the parameters' shapes, so that `moves[0, 0, 0]` picks that parameter."""
        return Parameters(*(np.moveaxis(block, 0, -1) for block in self.split(np.eye(self.size))))


_shared_layout = cache(Layout)


def regime_names(regimes: int) -> tuple[str, ...]:
    """From the calmest to the most volatile."""
    if regimes == 2:
        return "low_vol", "high_vol"
    return tuple(f"vol_{rank}" for rank in range(1, regimes + 1))
