"""Least squares with plain, White and Newey-West covariance, and long-run covariances."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from tailcast.errors import FitError
from tailcast.numerics.arrays import Floats

StandardErrors = Literal["newey_west", "ols", "white"]


def autocorrelation(values: Floats) -> float:
    """The first-order sample autocorrelation; 0 for a constant."""
    centred = values - values.mean()
    total = centred @ centred
    return float(centred[1:] @ centred[:-1] / total) if total > 0 else 0.0


def default_lags(rows: int) -> int:
    """Newey and West's (1994) rule of thumb for the Bartlett kernel."""
    return int(4 * (rows / 100) ** (2 / 9))


def normal_cutoff(significance: float) -> float:
    """What a two-sided test's t-ratio must exceed in a large sample: 1.96 at 5%."""
    return float(ndtri(1 - significance / 2))


def normal_p_values(estimates: Floats, std_errors: Floats) -> Floats:
    """Two-sided, against zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        tails: Floats = ndtr(-np.abs(estimates / std_errors))
    return 2 * tails


def long_run_covariance(
    scores: Floats, lags: int, weights: Literal["bartlett", "uniform"] = "bartlett"
) -> Floats:
    """G(0) + sum of w(j) (G(j) + G(j)') for j up to `lags`, with G(j) = mean of s(t) s(t-j)'.

    `scores` is rows by k, in time order, and is not centred here. The result is k by k. Only
    Bartlett weights, 1 - j / (lags + 1), keep it positive semidefinite.
    """
    total = scores.T @ scores
    for lag in range(1, min(lags, len(scores) - 1) + 1):
        product = scores[lag:].T @ scores[:-lag]
        weight = 1 - lag / (lags + 1) if weights == "bartlett" else 1.0
        total += weight * (product + product.T)
    return total / len(scores)


def long_run_variance(
    values: Floats, lags: int, weights: Literal["bartlett", "uniform"] = "bartlett"
) -> float:
    """The long-run variance of one series about its mean."""
    return long_run_covariance((values - values.mean())[:, None], lags, weights).item()


@dataclass(frozen=True, eq=False)
class Regression:
    """A least-squares fit. The constant, if there is one, is the first coefficient."""

    coefficients: Floats
    residuals: Floats
    r2: float
    """About the target's mean."""
    influence: Floats
    """X (X'X)^-1, rows by coefficients: the estimates are `target @ influence`."""

    @property
    def degrees_of_freedom(self) -> int:
        """Rows less coefficients."""
        return len(self.residuals) - len(self.coefficients)

    def covariance(self, errors: StandardErrors = "ols", lags: int | None = None) -> Floats:
        """White's and Newey and West's have no small-sample factor. `lags` has a default rule."""
        rows = len(self.residuals)
        if errors == "ols":
            variance = float(self.residuals @ self.residuals) / self.degrees_of_freedom
            return variance * (self.influence.T @ self.influence)
        lags = 0 if errors == "white" else default_lags(rows) if lags is None else lags
        return rows * long_run_covariance(self.influence * self.residuals[:, None], lags)

    def std_errors(self, errors: StandardErrors = "ols", lags: int | None = None) -> Floats:
        """The roots of `covariance`'s diagonal."""
        return np.sqrt(np.diag(self.covariance(errors, lags)))

    def t_statistics(self, errors: StandardErrors = "ols", lags: int | None = None) -> Floats:
        """Against zero; infinite or NaN for a perfect fit."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.coefficients / self.std_errors(errors, lags)

    def p_values(self, errors: StandardErrors = "ols", lags: int | None = None) -> Floats:
        """Two-sided, from Student's t."""
        tails: Floats = stdtr(self.degrees_of_freedom, -np.abs(self.t_statistics(errors, lags)))
        return 2 * tails


def regress(
    target: Floats, regressors: Floats, *, constant: bool = True, allow_collinear: bool = False
) -> Regression:
    """Regress `target` on one series or on rows by k.

    Collinear regressors raise `FitError`, or with `allow_collinear` get the shortest solution in
    standardised units.
    """
    columns = np.column_stack([regressors])
    rows, count = columns.shape
    # Centred and of unit length, a large mean cannot pass for the constant, whatever the units.
    means = np.zeros(count)
    if constant:
        shifted = columns - columns[0]
        means, columns = columns[0] + shifted.mean(axis=0), shifted - shifted.mean(axis=0)
    lengths = np.linalg.norm(columns, axis=0)
    is_flat = np.ptp(columns, axis=0) <= 1e-12 * np.abs(means) if constant else lengths == 0
    lengths[is_flat] = np.inf
    basis, sizes, directions = np.linalg.svd(columns / lengths, full_matrices=False)
    kept = sizes > (1e-7 if allow_collinear else 1e-11) * sizes.max(initial=0)
    if not allow_collinear and (rows <= count + constant or not kept.all()):
        raise FitError("The regression has too few rows, or constant or collinear regressors.")
    basis = basis[:, kept]
    influence = basis / sizes[kept] @ directions[kept] / lengths
    centred = target - target.mean()
    explained = centred if constant else target
    coefficients, residuals = explained @ influence, explained - basis @ (explained @ basis)
    if constant:
        coefficients = np.append(target.mean() - means @ coefficients, coefficients)
        influence = np.column_stack([1 / rows - influence @ means, influence])
    total = centred @ centred
    r2 = float(1 - residuals @ residuals / total) if total > 0 else np.nan
    return Regression(coefficients, residuals, r2, influence)
