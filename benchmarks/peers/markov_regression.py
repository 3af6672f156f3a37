"""statsmodels' MarkovRegression on the same problem as ours."""

import warnings

import numpy as np
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

from tailcast.analyses.regime.model import Parameters, Problem


def peer_model(problem: Problem, scale: float = 1.0) -> MarkovRegression:
    """Switching intercept, slopes and variance, with logit transitions."""
    return MarkovRegression(
        problem.targets[0] * scale,
        k_regimes=problem.regimes,
        exog=problem.regressors[1:].T if len(problem.regressors) > 1 else None,
        exog_tvtp=problem.drivers.T,
        switching_variance=True,
    )


def peer_parameters(model: MarkovRegression, ours: Parameters) -> np.ndarray:
    """Its moves are logits against the last regime, where ours are against staying."""
    theirs = np.empty(model.k_params)
    for regime in range(model.k_regimes):
        moves = np.insert(ours.moves[regime], regime, 0, axis=0)
        theirs[model.parameters[regime, "regime_transition"]] = (moves[:-1] - moves[-1]).ravel()
        theirs[model.parameters[regime, "exog"]] = ours.coefficients[regime, 0]
        theirs[model.parameters[regime, "variance"]] = ours.volatilities[regime] ** 2
    return theirs


def peer_fit(problem: Problem, seed: int = 0, starts: int = 20):
    """Its search and fit, without standard errors. None if it raises."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return peer_model(problem).fit(search_reps=starts, rng=seed, cov_type="none")
        except (np.linalg.LinAlgError, RuntimeError, ValueError):
            return None


def is_sound(result, problem: Problem) -> bool:
    """Our floors on volatility and occupancy, applied to its fit."""
    if result is None or not np.isfinite(result.llf):
        return False
    volatilities = np.sqrt(result.params[-problem.regimes :])
    occupancy = np.asarray(result.smoothed_marginal_probabilities).sum(axis=0)
    least = max(0.05 * problem.rows, 2 * problem.layout.per_regime)
    return bool(volatilities.min() >= 0.05 * problem.targets.std() and occupancy.min() >= least)
