"""The naive forecast of a distribution: the returns seen in the window."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tailcast.arrays import Floats
from tailcast.errors import FitError
from tailcast.numerics.checks import UNIT_SCALES
from tailcast.numerics.forecaster import Fit, Forecaster, Output, State, Window
from tailcast.numerics.quantile_regression import sample_quantiles


def empirical_measures(returns: Floats, outputs: tuple[Output, ...]) -> Floats:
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


def outputs_by_horizon(
    outputs: tuple[Output, ...],
) -> dict[int, tuple[list[int], tuple[Output, ...]]]:
    """Each horizon's positions among the outputs, and the outputs there."""
    positions: dict[int, list[int]] = {}
    for position, output in enumerate(outputs):
        positions.setdefault(output.horizon, []).append(position)
    return {h: (at, tuple(outputs[i] for i in at)) for h, at in positions.items()}


@dataclass(frozen=True, eq=False, kw_only=True)
class PrevailingQuantile(Forecaster):
    """The window's own `quantile`, `expected_shortfall`, `mean`, `volatility` or `p_loss`.

    A horizon of h uses every run of h periods inside the window, compounded.
    """

    method: str = "prevailing"
    is_benchmark: bool = True
    windows_per_task: int | None = 512

    @cached_property
    def _horizons(self) -> dict[int, tuple[list[int], tuple[Output, ...]]]:
        return outputs_by_horizon(self.outputs)

    def fit(self, window: Window) -> Fit:
        target, scale = self.design.target[window.start : window.stop], UNIT_SCALES[self.unit]
        values = np.empty(len(self.outputs))
        for horizon, (positions, outputs) in self._horizons.items():
            if horizon >= len(target):
                raise FitError(f"{len(target)} rows are too few for a horizon of {horizon}.")
            returns = target
            if horizon > 1:
                returns = (
                    sliding_window_view(1 + target / scale, horizon).prod(axis=1) - 1
                ) * scale
            values[positions] = empirical_measures(returns, outputs)
        return Fit({"values": values})

    def predict(self, state: State, window: Window, row: int) -> Floats:
        return state["values"]
