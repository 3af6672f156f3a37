"""Restricted and principal-component regressions for next period's mean."""

from dataclasses import dataclass

import numpy as np

from tailcast.arrays import Floats
from tailcast.numerics.components import leading_weights
from tailcast.numerics.mean_forecasts import LinearMean


@dataclass(frozen=True, eq=False, kw_only=True)
class SignedMean(LinearMean):
    """A slope against `sign` becomes zero, which leaves the window's mean. Sign 0 allows both."""

    sign: int

    def solve(self, means: Floats, products: Floats) -> Floats:
        slopes = super().solve(means, products)
        return np.where(slopes * self.sign < 0, 0.0, slopes)


@dataclass(frozen=True, eq=False, kw_only=True)
class ComponentMean(LinearMean):
    """Least squares on the leading components of the predictors, found afresh in each window."""

    components: int

    def solve(self, means: Floats, products: Floats) -> Floats:
        # From cross-products, the components come out orthonormal over the window.
        weights, _ = leading_weights(products[:, :-1, :-1], self.components)
        loadings = (weights * products[:, :-1, -1:]).sum(axis=1, keepdims=True)
        slopes = (weights * loadings).sum(axis=2)
        return np.where(weights[:, :, 0].any(axis=1, keepdims=True), slopes, np.nan)
