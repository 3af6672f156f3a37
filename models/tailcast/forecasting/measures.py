"""The numbers that a forecast is made of."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from tailcast.numerics.arrays import Floats

RETURN_MEASURES = frozenset({"quantile", "expected_shortfall", "mean"})
"""Their outcome is the return."""
FALL_MEASURES = frozenset({"p_loss", "p_decline"})
"""Their outcome is 1 if the return is negative, and otherwise 0."""
DRAWDOWN = "drawdown"
"""A quantile of the worst fall from a peak within the horizon, which is its outcome."""


class Output(NamedTuple):
    """One number in a forecast."""

    measure: str
    level: float | None = None
    horizon: int = 1


def at_levels(measure: str, levels: Iterable[float]) -> tuple[Output, ...]:
    """One period's `quantile` or `expected_shortfall` at each level."""
    return tuple(Output(measure, level) for level in levels)


def at_horizons(outputs: Sequence[Output], horizons: Iterable[int]) -> tuple[Output, ...]:
    """The outputs again at each horizon."""
    return tuple(Output(measure, level, h) for h in horizons for measure, level, _ in outputs)


ByHorizon = dict[int, tuple[list[int], tuple[Output, ...]]]


@lru_cache(maxsize=256)
def _by_horizon(outputs: tuple[Output, ...]) -> ByHorizon:
    positions: dict[int, list[int]] = {}
    for position, output in enumerate(outputs):
        positions.setdefault(output.horizon, []).append(position)
    return {h: (at, tuple(outputs[i] for i in at)) for h, at in positions.items()}


def outputs_by_horizon(outputs: Iterable[Output]) -> ByHorizon:
    """Each horizon's positions among the outputs, and the outputs there."""
    return dict(_by_horizon(tuple(outputs)))


def in_order(found: Floats, levels: Sequence[float], outputs: Sequence[Output]) -> Floats:
    """The outputs' columns, out of each level's quantile, each level's shortfall, the mean, the
    volatility and the chance of a loss.
    """
    names = [
        *product(("quantile", "expected_shortfall"), levels),
        *product(("mean", "volatility", "p_loss"), [None]),
    ]
    return found[:, [names.index(output[:2]) for output in outputs]]


def empirical_measures(samples: Floats, outputs: Sequence[Output]) -> Floats:
    """Samples by outputs, whatever their horizon. Each row of returns is sorted in place, and its
    missing values are left out.
    """
    from tailcast.numerics.sample_kernels import summarise_sorted

    levels = list(dict.fromkeys(output.level for output in outputs if output.level is not None))
    samples.sort(axis=1)
    return in_order(summarise_sorted(samples, np.array(levels, dtype=np.float64)), levels, outputs)
