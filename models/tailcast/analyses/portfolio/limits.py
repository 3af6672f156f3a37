"""Each limit beside the number that it bounds."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.portfolio.model import Model
from tailcast.analyses.portfolio.spec import PORTFOLIO, UNGROUPED, Limit, PortfolioSpec
from tailcast.core.results import Tables
from tailcast.core.tables import from_rows
from tailcast.data.names import suggestion
from tailcast.errors import InputError
from tailcast.forecasting.measures import Output
from tailcast.presentation.charts.units import Units

_REMOTE = 5
"""In volatilities that the holdings would have if they moved as one."""
Forecast = Callable[[Output], float]


class LimitRow(NamedTuple):
    series: str
    origin: pd.Period
    measure: str
    level: float | None
    horizon: int | None
    of: str | None
    floor: float | None
    ceiling: float | None
    value: float
    breached: bool
    detail: str


def require_testable(spec: PortfolioSpec, stresses: Collection[str], model: Model) -> None:
    """A limit that could never be tested must not pass for one that holds."""
    groups = [*spec.groups, UNGROUPED] if spec.groups else []
    subjects = {"stress": stresses, "contribution": [*groups, *spec.mix.names]}
    risk = np.abs(model.holdings.weights).max(axis=0) @ model.histories.volatilities[model.latest]
    for at, limit in enumerate(spec.limits):
        if limit.of and limit.of not in (known := subjects[limit.measure]):
            what = "stress that the data reach" if limit.measure == "stress" else "holding or group"
            raise InputError(f"limits.{at}: {limit.of} is no {what}. {suggestion(limit.of, known)}")
        bound = max(limit.floor or 0, limit.ceiling or 0, key=abs)
        periods = 12 * model.rows_per_month if limit.measure == "stress" else limit.horizon
        is_remote = abs(bound) >= max(_REMOTE * risk * np.sqrt(periods), 1)
        if model.unit == "decimal" and is_remote and limit.measure != "p_loss":
            raise InputError(
                f"limits.{at}: The returns are decimals, so {bound:g} is {100 * bound:g}%, which "
                f"this portfolio cannot come near. For {bound:g}%, write {bound / 100:g}."
            )


def _value(spec: PortfolioSpec, limit: Limit, forecast: Forecast, tables: Tables) -> float:
    if limit.measure == "stress":
        rows = tables["stresses"]
        own = rows[(rows["stress"] == limit.of) & (rows["holding"] == PORTFOLIO)]
        return float(own["return"].sum(min_count=1))
    if limit.measure == "contribution":
        rows = tables["contributions"]
        rows = rows[(rows["horizon"] == limit.horizon) & (rows["level"] == limit.level)]
        is_holding = limit.of in spec.mix.names and limit.of not in spec.groups
        own = rows[rows["holding" if is_holding else "group"] == limit.of]
        return float(own["contribution"].sum())
    return forecast(Output(limit.measure, limit.level, limit.horizon))


def limits_table(
    spec: PortfolioSpec, forecast: Forecast, origin: pd.Period, tables: Tables, units: Units
) -> pd.DataFrame:
    """`tables` has the contributions and the stresses."""
    rows = []
    for limit in spec.limits:
        value = _value(spec, limit, forecast, tables)
        show, verdict = units.for_measure(limit.measure).show, "within its limit"
        is_low = limit.floor is not None and value < limit.floor
        is_high = limit.ceiling is not None and value > limit.ceiling
        if limit.floor is not None and is_low:
            verdict = f"below its floor of {show(limit.floor)}"
        elif limit.ceiling is not None and is_high:
            verdict = f"above its ceiling of {show(limit.ceiling)}"
        horizon = None if limit.measure == "stress" else limit.horizon
        key = PORTFOLIO, origin, limit.measure, limit.level, horizon, limit.of
        detail = f"The {limit.subject} is {show(value)}, {verdict}."
        rows.append(LimitRow(*key, limit.floor, limit.ceiling, value, is_low or is_high, detail))
    return from_rows(LimitRow, rows)


def breached_limits(tables: Tables) -> pd.DataFrame:
    """The rows that raise an alert."""
    return tables["limits"][tables["limits"]["breached"]]
