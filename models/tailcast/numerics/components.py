"""Principal components of a panel's correlation matrix."""

from typing import NamedTuple

import numpy as np

from tailcast.numerics.arrays import Floats


class Components(NamedTuple):
    """Plain arrays, so `_asdict()` can be stored in a fitted state."""

    means: Floats
    weights: Floats
    """Series by components, in the series' own units: each component has variance one."""
    shares: Floats
    """The share of the standardised panel's variance that each component holds."""

    def scores(self, panel: Floats) -> Floats:
        """The components' values for one row, or for rows by series."""
        return (panel - self.means) @ self.weights


def leading_weights(covariances: Floats, count: int) -> tuple[Floats, Floats]:
    """`Components.weights` and `shares` from a covariance matrix, or from a stack of them.

    A constant series gets no weight, and a component beyond the panel's rank is zero. The first
    of a component's large loadings is positive.
    """
    deviations = np.sqrt(np.diagonal(covariances, axis1=-2, axis2=-1))
    scales = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    correlations = covariances * scales[..., :, None] * scales[..., None, :]
    values, vectors = np.linalg.eigh(correlations)
    total = np.maximum(values.sum(axis=-1, keepdims=True), 1)
    values, vectors = values[..., ::-1][..., :count], vectors[..., ::-1][..., :count]
    # The largest loading alone would be a tie, decided by rounding, for any two series.
    large = np.abs(vectors) > 0.7 * np.abs(vectors).max(axis=-2, keepdims=True)
    signs = np.sign(np.take_along_axis(vectors, large.argmax(axis=-2, keepdims=True), axis=-2))
    lengths = np.sqrt(np.where(values > 1e-10, values, np.inf))
    return signs * vectors * scales[..., :, None] / lengths[..., None, :], values / total


def principal_components(panel: Floats, count: int) -> Components:
    """The first `count` components of rows by series, with no missing values."""
    # Measured from the first row, a constant series has a variance of exactly zero.
    shifted = panel - panel[0]
    centred = shifted - shifted.mean(axis=0)
    weights, shares = leading_weights(centred.T @ centred / (len(panel) - 1), count)
    return Components(panel.mean(axis=0), weights, shares)
