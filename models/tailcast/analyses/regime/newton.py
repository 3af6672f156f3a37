"""Newton's method, which takes the end of a climb to its maximum's last digits."""

import numpy as np

from tailcast.analyses.regime.model import Penalty, Problem
from tailcast.analyses.regime.workspace import Workspace
from tailcast.numerics.arrays import Floats

_MOST_STEPS = 60
_HESSIAN_HOLDS_WITHIN = 3e-2


def polish(
    problem: Problem, theta: Floats, free: Floats, penalty: Penalty, work: Workspace
) -> tuple[Floats, float, bool]:
    """Newton steps until the parameters stop moving: the point, its objective, and success."""
    from tailcast.analyses.regime.search_kernels import differentiate, objective

    size = len(theta)
    theta, gradient, trial_gradient = free @ (free.T @ theta), np.empty(size), np.empty(size)
    value, moved = objective(problem, theta, penalty, work, gradient), np.inf
    for _ in range(_MOST_STEPS):
        if moved > _HESSIAN_HOLDS_WITHIN:
            hessian = np.zeros((size, size))
            differentiate(problem, theta, penalty, work, hessian, np.empty((size, 0)))
            curvatures, axes = np.linalg.eigh(-free.T @ hessian @ free)
            axes = free @ axes
        step = axes @ (axes.T @ gradient / np.maximum(np.abs(curvatures), 1e-7))
        gain, noise = step @ gradient, 1e-13 * problem.rows
        if np.abs(step).max() < 1e-9 or gain < 1e-19:
            return theta + step, value, bool(curvatures[0] > -1e-5)
        for _ in range(30):
            trial = objective(problem, theta + step, penalty, work, trial_gradient)
            if trial >= value - noise:
                break
            step /= 3
        else:
            break
        theta, value, moved = theta + step, trial, np.abs(step).max()
        gradient, trial_gradient = trial_gradient, gradient
    return theta, value, bool(gain < 1e-9)
