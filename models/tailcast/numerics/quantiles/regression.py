"""Linear quantile regression: the exact fit and its sandwich covariance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from tailcast.errors import FitError
from tailcast.numerics.arrays import Floats, Ints

UNFINISHED_SOLVE = "The quantile regression did not reach its optimum; its columns nearly coincide."


class QuantileFit(NamedTuple):
    """The exact minimum of the tick loss at one level."""

    coefficients: Floats
    """The intercept first, if any. A column that earlier ones determine gets 0."""
    residuals: Floats


def tick_loss(errors: Floats, level: float | Floats) -> Floats:
    """(level - 1{e < 0}) e for each error e, which is the outcome less its quantile."""
    return (level - (errors < 0)) * errors


def _positions(sizes: int | Ints, levels: ArrayLike) -> Ints:
    # 100 * 0.07 is a hair over 7 in floating point, and must still pick the seventh value.
    positions: Ints = np.ceil(sizes * np.asarray(levels) * (1 - 1e-12)).astype(np.int64) - 1
    return positions


def sample_quantiles(values: Floats, levels: ArrayLike) -> Floats:
    """The smallest values that minimise the tick loss, as a regression on a constant gives."""
    quantiles: Floats = np.sort(values)[_positions(len(values), levels)]
    return quantiles


def window_quantiles(values: Floats, starts: Ints, stops: Ints, levels: Floats) -> Floats:
    """The `sample_quantiles` of each `values[start:stop]`, as windows by levels."""
    positions = _positions((stops - starts)[:, None], levels)
    windows = zip(starts.tolist(), stops.tolist(), positions, strict=True)
    quantiles = [np.sort(values[start:stop])[at] for start, stop, at in windows]
    return np.reshape(quantiles, positions.shape)


def quantile_regression(
    regressors: Floats, target: Floats, level: float, *, intercept: bool = True
) -> QuantileFit:
    """Minimise the tick loss of `target` (n) on `regressors` (n by k) exactly."""
    from tailcast.numerics.quantiles.kernels import UNFINISHED, fit_windows

    n = len(target)
    columns = np.ones((intercept + regressors.shape[1], n))
    columns[int(intercept) :] = regressors.T
    fitted, statuses = fit_windows(
        columns,
        intercept,
        np.array(target, dtype=np.float64),
        np.array([0]),
        np.array([n]),
        np.array([level], dtype=np.float64),
    )
    if statuses[0, 0] == UNFINISHED:
        raise FitError(UNFINISHED_SOLVE)
    return QuantileFit(fitted[0, 0], target - fitted[0, 0] @ columns)


def densities_at_quantile(residuals: Floats, level: float) -> Floats:
    """Powell's kernel estimate of each row's density at its quantile, with a normal kernel.

    The bandwidth is Hall and Sheather's, carried from levels to residuals through a normal
    distribution with their robust spread (Koenker 2005, section 3.4).
    """
    z = ndtri(level)
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    step = (1.96**2 * 1.5 * density**2 / (2 * z**2 + 1) / len(residuals)) ** (1 / 3)
    lower, upper = sample_quantiles(residuals, (0.25, 0.75))
    deviation = residuals.std()
    spread = (
        min(deviation, (upper - lower) / 1.349) if upper - lower > 1e-6 * deviation else deviation
    )
    width = spread * step / density
    if width == 0:
        return np.full(len(residuals), np.nan)
    densities: Floats = np.exp(-((residuals / width) ** 2) / 2) / (width * np.sqrt(2 * np.pi))
    return densities


def free_densities(residuals: Floats, level: float, terms: int) -> Floats:
    """Each row's density at its quantile, but 0 on the `terms` rows that the fit was drawn through.

    In a tail they would be a tenth of the kernel's mass, and intervals would be too short.
    """
    free = np.argsort(np.abs(residuals), kind="stable")[terms:]
    densities = np.zeros(len(residuals))
    densities[free] = densities_at_quantile(residuals[free], level)
    return densities


def sandwich_covariance(gradient: Floats, densities: Floats, level: float) -> Floats:
    """The coefficients' covariance D^-1 A D^-1 / n; NaN where D is singular.

    `gradient` (n by p) is that of the fitted quantile, which in a linear model is the regressors
    with their constant. A = level (1 - level) mean(gg') and D = mean(density gg').
    """
    sizes = np.linalg.norm(gradient, axis=0)
    unknown = np.full((len(sizes), len(sizes)), np.nan)
    if not (sizes.all() and np.isfinite(densities).all()):
        return unknown
    scaled = gradient / sizes
    _, singular, directions = np.linalg.svd(
        scaled * np.sqrt(densities)[:, None], full_matrices=False
    )
    if singular[-1] <= 1e-10 * singular[0]:
        return unknown
    influence = (scaled @ directions.T / singular**2) @ directions / sizes
    covariance: Floats = level * (1 - level) * influence.T @ influence
    return covariance
