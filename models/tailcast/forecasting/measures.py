"""The numbers that a forecast is made of."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tailcast.numerics.arrays import Floats
from tailcast.numerics.quantiles.regression import sample_quantiles

RETURN_MEASURES = frozenset({"quantile", "expected_shortfall", "mean"})
"""Their outcome is the return."""
FALL_MEASURES = frozenset({"p_loss", "p_decline"})
"""Their outcome is 1 if the return is negative, and otherwise 0."""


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
    return tuple(output._replace(horizon=horizon) for horizon in horizons for output in outputs)


def outputs_by_horizon(
    outputs: Sequence[Output],
) -> dict[int, tuple[list[int], tuple[Output, ...]]]:
    """Each horizon's positions among the outputs, and the outputs there."""
    positions: dict[int, list[int]] = {}
    for position, output in enumerate(outputs):
        positions.setdefault(output.horizon, []).append(position)
    return {h: (at, tuple(outputs[i] for i in at)) for h, at in positions.items()}


def empirical_measures(returns: Floats, outputs: Sequence[Output]) -> Floats:
    """Each output's measure of a sample of returns, whatever its horizon."""
    quantiles = sample_quantiles(returns, [output.level or 0.5 for output in outputs])
    values = quantiles.copy()
    for column, (measure, level, _) in enumerate(outputs):
        if measure == "expected_shortfall":
            assert level is not None
            values[column] -= np.maximum(quantiles[column] - returns, 0).mean() / level
        elif measure == "mean":
            values[column] = returns.mean()
        elif measure == "volatility":
            values[column] = returns.std(ddof=1)
        elif measure == "p_loss":
            values[column] = (returns < 0).mean()
        elif measure != "quantile":
            raise ValueError(f"A sample of returns has no measure {measure!r}")
    return values
