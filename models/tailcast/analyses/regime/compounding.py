"""The distribution of the return compounded over several periods, without simulation.

Given the regimes, the periods' log growth rates are independent, so their Fourier transforms
multiply. Carrying one transform per regime through the transition matrices sums over every path
of regimes at once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tailcast.analyses.regime.mixture import Errors, Mixture
from tailcast.numerics.arrays import Floats

_FEWEST_CELLS, _MOST_CELLS = 2**11, 2**15
_CELLS_PER_SCALE = 6
# Amounts add up, as returns on a capital of this many standard deviations do, to five digits.
_AMPLE_CAPITAL = 1e5


@dataclass(frozen=True, eq=False)
class Path:
    """The model over the periods after an origin, one per row of `means` and `transitions`."""

    filtered: Floats
    """The regime probabilities at the origin."""
    transitions: Floats
    means: Floats
    scales: Floats
    errors: Errors

    def probabilities(self, horizon: int) -> Floats:
        """Of each regime in the last of `horizon` periods."""
        chances = self.filtered
        for matrix in self.transitions[:horizon]:
            chances = chances @ matrix
        return chances / np.sum(chances)

    def distribution(self, horizon: int, unit_scale: float) -> "Mixture | Compounded":
        """Of the return over the first `horizon` periods, in the data's units."""
        if horizon == 1:
            return Mixture(self.probabilities(1), self.means[0], self.scales, self.errors)
        if np.isinf(unit_scale):
            unit_scale = _AMPLE_CAPITAL * self.scales.max()
        means, scales = self.means[:horizon] / unit_scale, self.scales / unit_scale
        in_decimals = Path(self.filtered, self.transitions[:horizon], means, scales, self.errors)
        return Compounded(in_decimals, unit_scale)


@dataclass(frozen=True, eq=False)
class Compounded:
    """The compounded return over a whole path in decimals, reported times `unit_scale`."""

    path: Path
    unit_scale: float

    def moments(self) -> tuple[float, float]:
        """The mean and volatility, exactly and without the grid."""
        path = self.path
        variances = path.scales**2 * path.errors.variance
        first = second = path.filtered
        for matrix, means in zip(path.transitions, path.means, strict=True):
            first = first @ matrix * (1 + means)
            second = second @ matrix * ((1 + means) ** 2 + variances)
        volatility = np.sqrt(second.sum() - first.sum() ** 2)
        return float((first.sum() - 1) * self.unit_scale), float(volatility * self.unit_scale)

    def _log_growth_grid(self) -> Floats:
        path = self.path
        deviations = 9 if np.isinf(path.errors.degrees) else 40
        drift = np.abs(path.means).max(axis=1).sum()
        # One period's left tail is long in logs: a loss of 100% lies at minus infinity.
        one_loss = -np.log(max(1 + path.means.min() - deviations * path.scales.max(), 1e-3))
        many = deviations * path.scales.max() * np.sqrt(len(path.means))
        reach = min(max(one_loss, many) + drift, 50)
        wanted = 2 * reach * _CELLS_PER_SCALE / min(path.scales.min(), 1)
        cells = int(np.clip(2 ** np.ceil(np.log2(wanted)), _FEWEST_CELLS, _MOST_CELLS))
        return np.asarray(np.arange(-cells // 2, cells // 2) * (2 * reach / cells), np.float64)

    @cached_property
    def _table(self) -> tuple[Floats, Floats, Floats]:
        """Returns on a grid, with the probability and the partial mean below each."""
        path, grid = self.path, self._log_growth_grid()
        cells, step, growth = len(grid), grid[1] - grid[0], np.exp(grid)
        # Twice the grid, with zero in cell 0, so that a sum of two extremes does not wrap around.
        places = np.arange(-cells // 2, cells // 2)
        padded = np.zeros((len(path.scales), 2 * cells))
        spectra = path.filtered[:, None].astype(np.complex128)
        for matrix, means in zip(path.transitions, path.means, strict=True):
            z = (growth - 1 - means[:, None]) / path.scales[:, None]
            masses = path.errors.density(z) * growth * step / path.scales[:, None]
            masses[:, 0] += path.errors.below(z[:, 0])
            masses[:, -1] += path.errors.below(-z[:, -1])
            padded[:, places] = masses / masses.sum(axis=1, keepdims=True)
            spectra = matrix.T @ spectra * np.fft.rfft(padded)
        masses = np.maximum(np.fft.fftshift(np.fft.irfft(spectra.sum(axis=0))), 0)
        masses /= masses.sum()
        centres = np.arange(-cells, cells) * step
        edges = np.expm1(centres + step / 2) * self.unit_scale
        return edges, masses.cumsum(), (masses * np.expm1(centres)).cumsum() * self.unit_scale

    def below(self, returns: Floats) -> Floats:
        """The probability of less than each return."""
        edges, probabilities, _ = self._table
        return np.asarray(np.interp(returns, edges, probabilities))

    def quantiles(self, levels: Floats) -> Floats:
        """Interpolated on the grid."""
        edges, probabilities, _ = self._table
        return np.asarray(np.interp(levels, probabilities, edges))

    def partial_means(self, returns: Floats) -> Floats:
        """E[r 1{r < x}] for each x in `returns`."""
        edges, _, partial_means = self._table
        return np.asarray(np.interp(returns, edges, partial_means))
