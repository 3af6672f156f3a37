"""Next period's volatility: the components, their weights, and the predictors' effect.

`learn_*` functions give parameters for every row, each from the outcomes before it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tailcast.analyses.outlook.memory import (
    Memory,
    averaged_slopes,
    combined,
    group_effects,
    or_zero,
    shrunk_regression,
    softmax,
    student_log_density,
)
from tailcast.analyses.outlook.recipe import DEGREES, FIRST_LEARNED_ROW, Recipe
from tailcast.analyses.outlook.signals import Component, Signals
from tailcast.numerics.arrays import Floats, Ints

Parameters = Mapping[str, Floats]
"""Arrays whose first axis is the forecasts being made."""

_INFORMATION = 2 * DEGREES / (DEGREES + 3)
_INFORMED = ("realized", "implied")


class Blend(NamedTuple):
    """The components' forecasts for some rows, in logs, and what they make together."""

    logs: Floats
    """Forecasts by components; NaN where one is unavailable."""
    weights: Floats
    log: Floats


class Volatility(NamedTuple):
    """Forecasts for some rows, with their parts."""

    components: Floats
    """Forecasts by components; NaN where one is unavailable."""
    weights: Floats
    predictor_effects: Floats
    """What each predictor adds to the log."""
    lasting: Floats
    """What they make together."""
    weekday: Floats
    """A factor for the next day alone."""

    @property
    def total(self) -> Floats:
        """Next period's."""
        return self.lasting * self.weekday


def _scoring_step(errors: Floats, logs: Floats) -> Floats:
    """How far each error asks log volatility to move: its score over the information."""
    squares = (errors * np.exp(-logs)) ** 2
    return ((DEGREES + 1) * squares / (DEGREES - 2 + squares) - 1) / _INFORMATION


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
        shares = softmax(memory.total(student_log_density(errors[:, None], paths)))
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


def _blend(signals: Signals, logs: Floats, evidence: Floats, recipe: Recipe) -> Blend:
    odds = [recipe.informed_odds if name in _INFORMED else 1.0 for name in signals.components]
    starting = np.where(np.isfinite(logs), odds, 0.0)
    starting /= starting.sum(axis=1, keepdims=True)
    learned = softmax(np.log(starting) + evidence)
    weights = recipe.weight_shrinkage * starting + (1 - recipe.weight_shrinkage) * learned
    return Blend(logs, weights, combined(or_zero(logs), weights))


def _judged_errors(signals: Signals) -> Floats:
    errors = signals.errors.copy()
    errors[:FIRST_LEARNED_ROW] = np.nan
    return errors


def learn_components(signals: Signals, recipe: Recipe) -> tuple[dict[str, Floats], Blend]:
    """Each component's coefficients and record, and their blend at every row."""
    memory, errors = signals.clock.long(recipe.learning_half_life), _judged_errors(signals)
    learned = {
        name: _learn_component(component, errors, memory, recipe)
        for name, component in signals.components.items()
    }
    logs = _component_logs(signals, learned, slice(None))
    likelihoods = student_log_density(errors[:, None], logs[:-1])
    # Measured against the first component, so that one which starts late starts level with it.
    evidence = memory.total(likelihoods - likelihoods[:, :1])
    return learned | {"evidence": evidence}, _blend(signals, logs, evidence, recipe)


def learn_effects(signals: Signals, blend: Blend, recipe: Recipe) -> dict[str, Floats]:
    """Those of the predictors and the weekday, on what the components leave unexplained."""
    memory = signals.clock.long(recipe.learning_half_life)
    steps = _scoring_step(_judged_errors(signals), blend.log[:-1])
    deviation = recipe.predictor_volatility_deviation
    slopes, chances = averaged_slopes(signals.predictors, steps, _INFORMATION, deviation, memory)
    learned = {"volatility_slopes": slopes, "volatility_chances": chances}
    if signals.weekdays is not None:
        prior_rows = recipe.weekday_deviation**-2 / _INFORMATION
        learned["weekdays"] = group_effects(steps, signals.weekdays, 7, prior_rows, memory)
    return learned


def with_effects(signals: Signals, parameters: Parameters, rows: Ints, blend: Blend) -> Volatility:
    """`parameters` and `blend` have one row for each of `rows`."""
    predictors, slopes = or_zero(signals.predictors[rows]), parameters["volatility_slopes"]
    lasting, weekday = np.exp(blend.log + combined(predictors, slopes)), np.ones(len(rows))
    if signals.weekdays is not None:
        weekday = np.exp(parameters["weekdays"][np.arange(len(rows)), signals.weekdays[rows]])
    return Volatility(np.exp(blend.logs), blend.weights, predictors * slopes, lasting, weekday)


def volatility_at(
    signals: Signals, parameters: Parameters, rows: Ints, recipe: Recipe
) -> Volatility:
    """`parameters` has one row for each of `rows`."""
    logs = _component_logs(signals, parameters, rows)
    blend = _blend(signals, logs, parameters["evidence"], recipe)
    return with_effects(signals, parameters, rows, blend)
