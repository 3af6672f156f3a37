"""Scenarios on a stored fit: other weights, and shocks in the next period."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tailcast.analyses.portfolio.distributions import Shock
from tailcast.analyses.portfolio.forecasters import SHOCK, WEIGHT, Portfolio
from tailcast.analyses.portfolio.limits import limits_table
from tailcast.analyses.portfolio.methods import require_shares
from tailcast.analyses.portfolio.model import Model, Moment
from tailcast.analyses.portfolio.spec import PORTFOLIO, PortfolioSpec
from tailcast.analyses.portfolio.stresses import Stressed, planned_stresses, stresses_table
from tailcast.analyses.portfolio.tables import contributions_table
from tailcast.core.inputs import Inputs
from tailcast.core.results import StoredFit
from tailcast.data.names import suggestion
from tailcast.errors import FitError, InputError, remedy
from tailcast.forecasting.measures import Output
from tailcast.forecasting.methods import Roster
from tailcast.numerics.arrays import Floats
from tailcast.presentation.charts.units import Units

_MOST_GROWTH = 3
"""A weight beyond the capital, and so many times any that was held, is taken for percent."""


def _under(prefix: str, values: Mapping[str, float]) -> dict[str, float]:
    return {key.removeprefix(prefix): v for key, v in values.items() if key.startswith(prefix)}


def _weights(model: Model, given: Mapping[str, float]) -> Floats:
    """The others stay as they are, so the difference comes from cash."""
    names, weights = model.holdings.names, model.weights_at(model.latest).copy()
    largest = np.abs(model.holdings.weights).max()
    for name, weight in given.items():
        if name not in names:
            raise InputError(
                f"The portfolio has no holding {name[:70]!r}. {suggestion(name, names)}"
            )
        if weight and model.holdings.unborn[model.latest, names.index(name)]:
            raise InputError(f"{name} has no returns yet, and no proxy.")
        if abs(weight) > max(_MOST_GROWTH * largest, 1) and model.unit != "amount":
            slip = remedy(
                f"Weights are shares of the capital, so {weight:g} in {name} is {weight:.0%}, and "
                f"the largest so far is {largest:.0%}. For {weight:g}%, write {weight / 100:g}.",
                on_screen=f"{weight:.0%} in {name} is far beyond the largest weight so far.",
            )
            raise InputError(f"{slip} If it is meant, run the analysis with those weights.")
        weights[names.index(name)] = weight
    require_shares(weights[None], model.unit)
    return weights


def _shocks(
    model: Model, inputs: Inputs, weights: Floats, given: Mapping[str, float]
) -> dict[str, Shock]:
    """By series: the portfolio, and each holding that is held."""
    stressed = Stressed(model, inputs, weights, model.latest)
    stressed.require_shockable(given)
    mixes = weights[stressed.columns]
    moves, before, after = (
        np.concatenate([(each @ mixes)[..., None], each], axis=-1)
        for each in stressed.responses(given)
    )
    left = (after**2).sum(axis=0) / np.maximum((before**2).sum(axis=0), 1e-300)
    names = PORTFOLIO, *(model.holdings.names[at] for at in stressed.columns)
    return dict(zip(names, map(Shock, moves, left), strict=True))


def _has_weights(fit: StoredFit) -> bool:
    return any(key.startswith(WEIGHT) for key in fit.state)


def rebalance(fits: Sequence[StoredFit], newer: Sequence[StoredFit]) -> list[StoredFit]:
    """Those of the fits that hold weights, on their own windows with the newer ones' weights."""
    states = {(fit.series, fit.method): fit.state for fit in newer if _has_weights(fit)}
    keyed = (((fit.series, fit.method), fit) for fit in fits)
    return [fit._replace(state=states[key]) for key, fit in keyed if key in states]


def suppose(
    inputs: Inputs, roster: Roster, fits: Sequence[StoredFit], values: Mapping[str, float]
) -> list[StoredFit]:
    """The fits with each `weight.NAME` and `shock.NAME`. Only the outlook takes a shock."""
    [portfolio] = roster.of_kind(Portfolio)
    model, given = portfolio.model, _under("shock.", values)
    weights = _weights(model, _under(WEIGHT, values))
    try:
        shocks = _shocks(model, inputs, weights, given) if given else {}
    except FitError as error:
        raise InputError(f"The stored fit cannot answer this scenario: {error}") from None
    supposed = []
    for fit in fits:
        state = dict(fit.state)
        if _has_weights(fit):
            state = dict(portfolio.state_of(weights))
        if fit.method == portfolio.method and fit.series in shocks:
            state[SHOCK] = np.array(shocks[fit.series])
        supposed.append(fit._replace(state=state))
    return supposed


def supposed_limits(
    spec: PortfolioSpec,
    inputs: Inputs,
    roster: Roster,
    fits: Sequence[StoredFit],
    values: Mapping[str, float],
    scenario: pd.DataFrame,
) -> pd.DataFrame:
    """The `limits` table for a scenario's rows. Contributions and stresses follow only its weights.

    A limit on a replay that the data do not reach with those weights has no value.
    """
    [portfolio] = roster.of_kind(Portfolio)
    model, key = portfolio.model, (PORTFOLIO, portfolio.method)
    weights, tables = _weights(model, _under(WEIGHT, values)), {}
    measures = {limit.measure for limit in spec.limits}
    if "contribution" in measures:
        [fit] = (fit for fit in fits if (fit.series, fit.method) == key)
        moment = Moment(int(model.holdings.periods.searchsorted(fit.last)), model.latest)
        [(_, risk)] = model.risks([moment], [weights])
        assert not isinstance(risk, FitError)
        tables["contributions"] = contributions_table(spec, model, weights, risk)
    if "stress" in measures:
        stresses = planned_stresses(spec, inputs, model, weights)
        tables["stresses"] = stresses_table(stresses, inputs, model, weights)
    own = scenario[(scenario["series"] == PORTFOLIO) & (scenario["method"] == portfolio.method)]
    forecasts = {
        Output(measure, None if pd.isna(level) else level, horizon): value
        for measure, level, horizon, value in own[[*Output._fields, "value"]].to_numpy()
    }
    origin = model.holdings.periods[model.latest]
    return limits_table(spec, forecasts.__getitem__, origin, tables, Units.named(model.unit))
