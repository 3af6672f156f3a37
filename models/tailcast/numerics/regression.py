"""Least squares with plain, White and Newey-West covariance, and long-run covariances."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtr

from tailcast.arrays import Floats
from tailcast.errors import FitError

StandardErrors = Literal["newey_west", "ols", "white"]


def default_lags(rows: int) -> int:
    """Newey and West's (1994) rule of thumb for the Bartlett kernel."""
    return int(4 * (rows / 100) ** (2 / 9))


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
        return np.sqrt(np.diag(self.covariance(errors, lags)))

    def t_statistics(self, errors: StandardErrors = "ols", lags: int | None = None) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.coefficients / self.std_errors(errors, lags)

    def p_values(self, errors: StandardErrors = "ols", lags: int | None = None) -> Floats:
        """Two-sided, from Student's t."""
        tails: Floats = stdtr(self.degrees_of_freedom, -np.abs(self.t_statistics(errors, lags)))
        return 2 * tails


def regress(target: Floats, regressors: Floats, *, constant: bool = True) -> Regression:
    """Regress `target` on one series or on rows by k. Raises `FitError` if they are collinear."""
    rows = len(target)
    columns = np.column_stack([np.ones(rows), regressors] if constant else [regressors])
    lengths = np.linalg.norm(columns, axis=0)
    if rows <= columns.shape[1] or not lengths.all():
        raise FitError("The regression has too few rows, or a regressor that is always zero.")
    # Columns of unit length make the rank decision the same in any units.
    basis, triangle = np.linalg.qr(columns / lengths)
    if not np.abs(np.diag(triangle)).min() > 1e-12:
        raise FitError("The regressors are constant or collinear.")
    influence = basis @ np.linalg.inv(triangle).T / lengths
    residuals = target - basis @ (target @ basis)
    centred = target - target.mean()
    total = centred @ centred
    r2 = float(1 - residuals @ residuals / total) if total > 0 else np.nan
    return Regression(target @ influence, residuals, r2, influence)
