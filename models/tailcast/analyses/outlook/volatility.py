"""Next period's volatility: the components, their weights, and the predictors' effect.

Everything is judged by the likelihood of Student's t, so that one crash cannot rewrite a fit.
`learn_*` functions give parameters for every row, each from the outcomes before it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tailcast.analyses.outlook.memory import (
    Memory,
    averaged_slopes,
    combined,
    shrunk_regression,
    softmax,
)
from tailcast.analyses.outlook.recipe import FIRST_LEARNED_ROW, Recipe
from tailcast.analyses.outlook.signals import Component, Signals
from tailcast.numerics.arrays import Floats, Ints

Parameters = Mapping[str, Floats]
"""Arrays whose first axis is the forecasts being made."""

_DEGREES = 7
_INFORMATION = 2 * _DEGREES / (_DEGREES + 3)
_INFORMED = ("realized", "implied")


class Volatility(NamedTuple):
    components: Floats
    """Forecasts by components; NaN where one is unavailable."""
    weights: Floats
    predictor_effects: Floats
    """What each predictor adds to the log."""
    total: Floats


def _log_likelihood(errors: Floats, logs: Floats) -> Floats:
    squares = (errors * np.exp(-logs)) ** 2
    return -logs - (_DEGREES + 1) / 2 * np.log1p(squares / (_DEGREES - 2))


def _scoring_step(errors: Floats, logs: Floats) -> Floats:
    """How far each error asks log volatility to move: its score over the information."""
    squares = (errors * np.exp(-logs)) ** 2
    return ((_DEGREES + 1) * squares / (_DEGREES - 2 + squares) - 1) / _INFORMATION


def _log_volatility(component: Component, coefficients: Floats, rows: Ints | slice) -> Floats:
    slopes = combined(component.features[rows], coefficients[:, 1:])
    return component.offset[rows] + coefficients[:, 0] + slopes


def _learn_component(
    component: Component, errors: Floats, memory: Memory, recipe: Recipe
) -> Floats:
    """The intercept, then a coefficient per feature."""
    offset, features, priors = component
    if not priors:
        paths = (offset[:, None] + features)[:-1]
        shares = softmax(memory.total(_log_likelihood(errors[:, None], paths)))
        offset, features = offset + combined(features, shares), features[:, :0]
    terms = np.column_stack([np.ones(len(features)), features])
    every_prior = (recipe.intercept, *priors)
    coefficients = np.array(every_prior)[:, 0]
    # Fisher scoring. The second pass expands each outcome about the first pass's forecast of it.
    for _ in range(2):
        fitted = combined(terms, coefficients)[:-1]
        working = fitted + _scoring_step(errors, offset[:-1] + fitted)
        coefficients = shrunk_regression(terms, working, _INFORMATION, every_prior, memory)
    return coefficients if priors else np.column_stack([coefficients, shares])


def _component_logs(signals: Signals, parameters: Parameters, rows: Ints | slice) -> Floats:
    components = signals.components.items()
    return np.column_stack(
        [_log_volatility(one, parameters[name], rows) for name, one in components]
    )


def _weights(signals: Signals, logs: Floats, evidence: Floats, recipe: Recipe) -> Floats:
    odds = [recipe.informed_odds if name in _INFORMED else 1.0 for name in signals.components]
    starting = np.where(np.isfinite(logs), odds, 0.0)
    starting /= starting.sum(axis=1, keepdims=True)
    learned = softmax(np.log(starting) + recipe.weight_learning_rate * evidence)
    weights: Floats = recipe.weight_shrinkage * starting + (1 - recipe.weight_shrinkage) * learned
    return weights


def learn_volatility(signals: Signals, recipe: Recipe) -> dict[str, Floats]:
    memory = signals.clock.long(recipe.learning_half_life)
    errors = signals.returns - signals.centre[:-1]
    errors[:FIRST_LEARNED_ROW] = np.nan
    learned = {
        name: _learn_component(component, errors, memory, recipe)
        for name, component in signals.components.items()
    }
    logs = _component_logs(signals, learned, slice(None))
    likelihoods = _log_likelihood(errors[:, None], logs[:-1])
    # Measured against the first component, so that one which starts late starts level with it.
    evidence = memory.total(likelihoods - likelihoods[:, :1])
    blend = combined(np.nan_to_num(logs), _weights(signals, logs, evidence, recipe))
    slopes, chances = averaged_slopes(
        signals.predictors,
        _scoring_step(errors, blend[:-1]),
        _INFORMATION,
        recipe.predictor_volatility_deviation,
        memory,
    )
    return learned | {
        "evidence": evidence,
        "volatility_slopes": slopes,
        "volatility_chances": chances,
    }


def volatility_at(
    signals: Signals, parameters: Parameters, rows: Ints, recipe: Recipe
) -> Volatility:
    logs = _component_logs(signals, parameters, rows)
    weights = _weights(signals, logs, parameters["evidence"], recipe)
    predictors = np.nan_to_num(signals.predictors[rows])
    slopes = parameters["volatility_slopes"]
    total = np.exp(combined(np.nan_to_num(logs), weights) + combined(predictors, slopes))
    return Volatility(np.exp(logs), weights, predictors * slopes, total)
