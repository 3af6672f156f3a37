"""GARCH benchmarks, estimated by arch.

r(t) = mu + e(t), e(t) = s(t) z(t), and s(t+1)^2 = omega + (alpha + gamma 1{e(t) < 0}) e(t)^2 +
beta s(t)^2. `garch` has gamma = 0 and normal z; `gjr_garch` has Hansen's skewed t.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tailcast.core.results import State
from tailcast.errors import FitError
from tailcast.forecasting.forecaster import Fit, Forecaster, Window
from tailcast.forecasting.measures import Output, empirical_measures, outputs_by_horizon
from tailcast.numerics.arrays import Floats
from tailcast.numerics.execution import random_stream

GARCH_MINIMUM_ROWS = 24
SIMULATED_PATHS = 20_000

# arch's optimiser turns a last-bit difference in the data into one of 1e-5 in the estimates.
# Standardised returns are rounded to this grid, so it sees the same bits in any units.
_GRID = 2.0**-22


class _Recursion(NamedTuple):
    omega: float
    alpha: float
    gamma: float
    beta: float

    def shocks(self, errors: Floats) -> Floats:
        """What each error adds to the next variance, with the constant."""
        return self.omega + np.maximum(self.alpha + self.gamma * (errors < 0), 0) * errors**2


@dataclass(frozen=True, eq=False, kw_only=True)
class Garch(Forecaster):
    """Forecasts `quantile`, `expected_shortfall`, `mean`, `volatility` and `p_loss`.

    One period ahead they are in closed form; further ahead, from simulated paths.
    """

    asymmetric: bool = False
    """GJR with skewed t errors, in place of GARCH(1,1) with normal errors."""
    seed: int = 0
    minimum_rows: int = GARCH_MINIMUM_ROWS
    is_benchmark: bool = True
    windows_per_task: int | None = 8

    def _distribution(self) -> Any:
        from arch.univariate import Normal, SkewStudent

        return SkewStudent() if self.asymmetric else Normal()

    def fit_seconds(self, rows: float) -> float:
        return 0.015 + 1.5e-5 * rows if self.asymmetric else 0.006 + 2e-6 * rows

    def predict_seconds(self, rows: float) -> float:
        longest = max(output.horizon for output in self.outputs)
        paths = SIMULATED_PATHS * (5e-7 + 3e-8 * longest + 2e-9 * len(self.outputs))
        return 1e-4 + 2e-8 * rows + 2e-3 * self.asymmetric + paths * (longest > 1)

    def fit(self, window: Window) -> Fit:
        from arch.univariate import GARCH, ConstantMean

        returns = self.design.target[window.start : window.stop]
        scale = returns.std()
        if scale <= 1e-12 * np.abs(returns).max():
            raise FitError("The target is constant in this window.")
        scaled = np.round(returns / scale / _GRID) * _GRID
        process = GARCH(1, int(self.asymmetric), 1)
        model = ConstantMean(
            scaled, volatility=process, distribution=self._distribution(), rescale=False
        )
        backcast = process.backcast(scaled - scaled.mean())
        with np.errstate(all="ignore"):
            result = model.fit(disp="off", show_warning=False, backcast=backcast)
        mean, omega, alpha, *rest = result.params.to_numpy()
        gamma, beta, *shape = rest if self.asymmetric else (0.0, *rest)
        first_variance = omega + (alpha + gamma / 2 + beta) * backcast
        state = {
            "mean": np.array([mean * scale]),
            "variance": np.array([omega * scale**2, alpha, gamma, beta]),
            "first_variance": np.array([first_variance * scale**2]),
            "shape": np.array(shape, dtype=np.float64),
        }
        return Fit(state, "The GARCH fit did not converge." if result.convergence_flag else None)

    def volatilities(self, state: State, start: int, stop: int) -> Floats:
        """The volatility of design rows `start` (where the window began) to `stop`, inclusive."""
        from scipy.signal import lfilter

        recursion = _Recursion(*state["variance"])
        shocks = recursion.shocks(self.design.target[start:stop] - state["mean"].item())
        drive = np.concatenate([state["first_variance"], shocks])
        variances: Floats = lfilter([1.0], [1.0, -recursion.beta], drive)
        return np.sqrt(variances)

    def one_step(self, state: State, volatilities: Floats, outputs: tuple[Output, ...]) -> Floats:
        """Volatilities by outputs."""
        distribution, shape, mean = self._distribution(), state["shape"], state["mean"].item()
        quantiles = distribution.ppf(np.array([output.level or 0.5 for output in outputs]), shape)
        values: Floats = mean + volatilities[:, None] * quantiles
        for column, (measure, level, _) in enumerate(outputs):
            if measure == "expected_shortfall":
                below = distribution.partial_moment(1, quantiles[column], shape)
                values[:, column] = mean + volatilities * below / level
            elif measure == "mean":
                values[:, column] = mean
            elif measure == "volatility":
                values[:, column] = volatilities
            elif measure == "p_loss":
                values[:, column] = distribution.cdf(-mean / volatilities, shape)
            elif measure != "quantile":
                raise ValueError(f"GARCH has no measure {measure!r}")
        return values

    def predict(self, state: State, window: Window, row: int) -> Floats:
        volatility = self.volatilities(state, window.start, row)[-1:]
        horizons = outputs_by_horizon(self.outputs)
        values = np.empty(len(self.outputs))
        if 1 in horizons:
            positions, outputs = horizons.pop(1)
            values[positions] = self.one_step(state, volatility, outputs)[0]
        if not horizons:
            return values

        stream = random_stream(
            self.seed, self.series.name, self.method, self.design.origins[row].ordinal
        )
        # Every period shuffles one set of evenly spaced quantiles, as the skewed t's are slow.
        innovations = self._distribution().ppf(
            (np.arange(SIMULATED_PATHS) + 0.5) / SIMULATED_PATHS, state["shape"]
        )
        unit, recursion = self.series.scale, _Recursion(*state["variance"])
        variance, growth = volatility**2, np.ones(SIMULATED_PATHS)
        for horizon in range(1, max(horizons) + 1):
            errors = np.sqrt(variance) * stream.permutation(innovations)
            growth *= np.maximum(1 + (state["mean"].item() + errors) / unit, 0)
            variance = recursion.shocks(errors) + recursion.beta * variance
            if horizon in horizons:
                positions, outputs = horizons[horizon]
                values[positions] = empirical_measures((growth - 1) * unit, outputs)
        return values
