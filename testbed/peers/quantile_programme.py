"""Linear quantile regression as a linear programme, solved by SciPy's HiGHS."""

import numpy as np
from scipy.optimize import linprog


def highs_loss(columns: np.ndarray, target: np.ndarray, level: float) -> float:
    """The least mean tick loss, from the dual. Give it columns of order 1, constant included."""
    tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    zeros = np.zeros(columns.shape[1])
    solved = linprog(-target, A_eq=columns.T, b_eq=zeros, bounds=(level - 1, level), options=tight)
    assert solved.success, solved.message
    return -solved.fun / len(target)
