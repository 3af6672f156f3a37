"""statsmodels' MarkovRegression on the same problem as ours."""

import warnings
from typing import NamedTuple

import numpy as np
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

from tailcast.analyses.regime.model import Parameters, Problem
from tailcast.analyses.regime.scaling import standardise


def peer_model(problem: Problem) -> MarkovRegression:
    """Switching intercept, slopes and variance, with logit transitions."""
    return MarkovRegression(
        problem.targets[0],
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


class PeerFit(NamedTuple):
    log_likelihood: float
    """In the data's own units."""
    is_sound: bool
    """It meets our floors on volatility and occupancy."""


def peer_fit(problem: Problem, seed: int = 0, starts: int = 20) -> PeerFit:
    """Its search and fit, without standard errors, on standardised inputs.

    Those are its best case: in decimals or percent it is slower and often stops short.
    """
    model = peer_model(standardise(problem).problem)
    with warnings.catch_warnings(action="ignore"):
        try:
            result = model.fit(search_reps=starts, rng=seed, cov_type="none")
        except (np.linalg.LinAlgError, RuntimeError, ValueError):
            return PeerFit(np.nan, False)
    variances = result.params[-problem.regimes :]
    occupancy = np.asarray(result.smoothed_marginal_probabilities).sum(axis=0)
    least = max(0.05 * problem.rows, 2 * problem.layout.per_regime)
    is_sound = np.isfinite(result.llf) and variances.min() >= 0.05**2 and occupancy.min() >= least
    return PeerFit(result.llf - problem.rows * np.log(problem.targets.std()), bool(is_sound))
