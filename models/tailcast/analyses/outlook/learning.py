"""One pass over the data: the parameters at every row, and the errors that they made.

Most of the pass reads no predictor, so vintages that revise only predictors share that part.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tailcast.analyses.outlook.growth import Growth
from tailcast.analyses.outlook.location import Carried, carry_ahead, learn_mean, sum_ahead
from tailcast.analyses.outlook.recipe import FIRST_LEARNED_ROW, Recipe
from tailcast.analyses.outlook.signals import Signals
from tailcast.analyses.outlook.volatility import (
    Blend,
    learn_components,
    learn_effects,
    with_effects,
)
from tailcast.data.calendars import ordinals
from tailcast.forecasting.design import Design
from tailcast.numerics.arrays import Floats


class Groundwork(NamedTuple):
    """What is learned without the predictors."""

    signals: Signals
    parameters: dict[str, Floats]
    blend: Blend
    ahead: dict[int, tuple[Carried, Floats]]
    """By horizon, with the outcomes."""


class Learned(NamedTuple):
    """The mean and the volatility at every row."""

    parameters: dict[str, Floats]
    errors: dict[int, Floats]
    """By horizon, the standardised error of the forecast from each row."""


def lay_groundwork(
    design: Design, signals: Signals, horizons: Iterable[int], recipe: Recipe
) -> Groundwork:
    """For those horizons, and for one period."""
    components, blend = learn_components(signals, recipe)
    parameters = components | {
        "usual_mean": signals.persistence.usual,
        "mean_variance": signals.persistence.usual_variance,
        "persistence": signals.persistence.chances,
    }
    ahead = {
        horizon: (
            carry_ahead(signals, parameters, slice(None), horizon, recipe),
            design.series.outcomes(ordinals(design.origins), "mean", horizon),
        )
        for horizon in {1, *horizons}
    }
    return Groundwork(signals, parameters, blend, ahead)


def learn(groundwork: Groundwork, signals: Signals, scale: float, recipe: Recipe) -> Learned:
    """The rest of the pass, with the predictors in `signals`."""
    rows = np.arange(len(signals.level))
    parameters = groundwork.parameters | learn_effects(signals, groundwork.blend, recipe)
    volatility = with_effects(signals, parameters, rows, groundwork.blend)
    parameters |= learn_mean(signals, volatility.total, recipe)
    errors = {}
    for horizon, (carried, outcomes) in groundwork.ahead.items():
        moments = sum_ahead(signals, parameters, rows, volatility, carried)
        errors[horizon] = Growth.of(moments, horizon, scale).errors(outcomes)[:-1]
        errors[horizon][:FIRST_LEARNED_ROW] = np.nan
    return Learned(parameters, errors)
