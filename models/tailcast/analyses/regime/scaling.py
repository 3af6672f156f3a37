"""Standardise a problem, so that a fit does not depend on any input's units."""

from typing import NamedTuple

import numpy as np

from tailcast.analyses.regime.model import Parameters, Problem
from tailcast.errors import FitError
from tailcast.numerics.arrays import Floats


class Standardised(NamedTuple):
    """Parameters in the data's units are `matrix @ standardised + offset`."""

    problem: Problem
    matrix: Floats
    offset: Floats

    @property
    def log_jacobian(self) -> float:
        """What standardising adds to a log-likelihood."""
        return float(self.problem.rows * self.problem.layout.split(self.offset).log_scales[0].sum())

    def restore(self, theta: Floats) -> Parameters:
        """From standardised vectors to the data's units."""
        return self.problem.layout.split(theta @ self.matrix.T + self.offset)

    def reduce(self, parameters: Parameters) -> Floats:
        """From the data's units to a standardised vector."""
        return np.linalg.solve(self.matrix, parameters.vector() - self.offset).astype(np.float64)

    def restrictions(self, contrasts: Floats) -> Floats:
        """Contrasts that are zero in the data's units, as standardised rows of unit length."""
        rows = contrasts @ self.matrix
        normalised: Floats = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        return normalised


def _deviations(rows: Floats, what: str) -> Floats:
    deviations: Floats = rows.std(axis=1)
    if (deviations <= 1e-12 * np.abs(rows).max(axis=1)).any():
        raise FitError(f"{what} is constant in this window.")
    return deviations


def _whiten(columns: Floats, what: str) -> tuple[Floats, Floats]:
    """Uncorrelated unit-variance columns after the constant, and the map back for their slopes."""
    back, white = np.eye(len(columns)), columns.copy()
    if len(columns) > 1:
        means, deviations = columns[1:].mean(axis=1), _deviations(columns[1:], f"A {what}")
        scaled = (columns[1:] - means[:, None]) / deviations[:, None]
        variances, axes = np.linalg.eigh(scaled @ scaled.T / scaled.shape[1])
        if variances[0] < 1e-13:
            raise FitError(f"The {what}s are collinear in this window.")
        root = axes / np.sqrt(variances) @ axes.T
        white[1:] = root @ scaled
        back[1:, 1:] = root / deviations[:, None]
        back[0, 1:] = -means @ back[1:, 1:]
    return white, back


def standardise(problem: Problem) -> Standardised:
    """Gives targets unit variance and whitens the rest. `FitError` if any is degenerate."""
    layout = problem.layout
    means, deviations = problem.targets.mean(axis=1), _deviations(problem.targets, "The target")
    regressors, slopes_back = _whiten(problem.regressors, "predictor")
    drivers, moves_back = _whiten(problem.drivers, "transition driver")
    images, offset = np.eye(layout.size), np.zeros(layout.size)
    image, shift = layout.split(images), layout.split(offset)
    image.coefficients[:] = image.coefficients @ slopes_back.T * deviations[:, None]
    image.moves[:] = image.moves @ moves_back.T
    shift.coefficients[:, :, 0] = means
    shift.log_scales[:] = np.log(deviations)
    targets = (problem.targets - means[:, None]) / deviations[:, None]
    standard = problem._replace(targets=targets, regressors=regressors, drivers=drivers)
    return Standardised(standard, images.T, offset)
