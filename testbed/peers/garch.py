"""arch's GARCH, and arch's likelihood at Tailcast's estimates."""

import numpy as np
from arch import arch_model

from tailcast.numerics.garch.search_kernels import fit_windows


def arch_garch(returns: np.ndarray, asymmetric: bool):
    """GJR with skewed t errors, or GARCH(1,1) with normal ones. The returns should be near 1."""
    options = {"o": 1, "dist": "skewt"} if asymmetric else {}
    return arch_model(returns, rescale=False, **options)


def arch_fit(returns: np.ndarray, asymmetric: bool = True):
    return arch_garch(returns, asymmetric).fit(disp="off", show_warning=False)


def our_fit(returns: np.ndarray, asymmetric: bool = True) -> np.ndarray:
    """In the order of arch's parameters."""
    [fit], _ = fit_windows(np.array(returns), np.array([0]), np.array([len(returns)]), asymmetric)
    return fit[[0, 1, 2, 3, 4, 6, 7] if asymmetric else [0, 1, 2, 4]]


def log_likelihood(returns: np.ndarray, parameters: np.ndarray) -> float:
    return arch_garch(returns, len(parameters) > 4).fix(parameters).loglikelihood
