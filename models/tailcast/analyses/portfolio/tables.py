"""Who contributes the risk, now and over time, and what was done to each holding's history."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.portfolio.forecasters import Portfolio
from tailcast.analyses.portfolio.model import Model, Moment
from tailcast.analyses.portfolio.spec import UNGROUPED, PortfolioSpec
from tailcast.analyses.portfolio.totals import Risk
from tailcast.core.tables import from_columns, from_rows, texts
from tailcast.data.calendars import from_ordinals, ordinals
from tailcast.numerics.arrays import Floats

_HEADLINE_LEVEL = 0.025


class ContributionRow(NamedTuple):
    """`standalone` is the position's expected shortfall if it were held alone."""

    holding: str
    group: str
    horizon: int
    level: float
    weight: float
    contribution: float
    standalone: float
    share: float


class RiskHistoryRow(NamedTuple):
    origin: pd.Period
    period: pd.Period
    group: str
    horizon: int
    level: float
    weight: float
    contribution: float


class HoldingRow(NamedTuple):
    holding: str
    group: str
    weight: float
    first: pd.Period | None
    last: pd.Period | None
    n: int
    filled: int
    """How many periods of its history are not its own."""
    filled_from: str | None
    """Its proxy's expression, or `holdings`."""
    proxy: str | None
    smoothing: float | None
    """The share of each return that was taken to echo the one before. Cash has none."""


def groups_of(spec: PortfolioSpec) -> list[str]:
    """By holding. Without groups, each is its own."""
    grouped = {name: group for group, names in spec.groups.items() for name in names}
    return [grouped.get(name, UNGROUPED if grouped else name) for name in spec.mix.names]


def headline(spec: PortfolioSpec) -> tuple[int, float] | None:
    """The horizon and level that sum up the contributions, if there are any."""
    level = min(spec.loss_levels, key=lambda level: abs(level - _HEADLINE_LEVEL), default=None)
    return None if level is None else (spec.horizons[0], level)


def contributions_table(
    spec: PortfolioSpec, model: Model, weights: Floats, risk: Risk
) -> pd.DataFrame:
    """For the current origin, by horizon and level."""
    columns = model.histories.held(weights, model.latest)
    cells = np.ix_(
        [model.horizons.index(horizon) for horizon in spec.horizons],
        [model.levels.index(level) for level in spec.loss_levels],
    )
    contributions = risk.contributions[cells]
    horizon, level, at = np.indices(contributions.shape).reshape(3, -1)
    return from_columns(
        ContributionRow,
        holding=texts(model.holdings.names, columns[at]),
        group=texts(groups_of(spec), columns[at]),
        horizon=np.array(spec.horizons)[horizon],
        level=np.array(spec.loss_levels)[level],
        weight=weights[columns[at]],
        contribution=contributions.ravel(),
        standalone=risk.standalone[cells].ravel(),
        share=(contributions / contributions.sum(axis=2, keepdims=True)).ravel(),
    )


def group_table(contributions: pd.DataFrame) -> pd.DataFrame:
    """The sums of their holdings' rows."""
    keys = ["group", "horizon", "level"]
    return contributions.drop(columns="holding").groupby(keys, sort=False, as_index=False).sum()


def risk_history_table(
    spec: PortfolioSpec, method: Portfolio, moments: list[Moment]
) -> pd.DataFrame:
    """Each group's contribution to the headline shortfall, at each of those origins."""
    model, moments = method.model, [moment for moment in moments if moment in method.walked]
    if (shown := headline(spec)) is None or not moments:
        return from_rows(RiskHistoryRow, [])
    cell = model.horizons.index(shown[0]), model.levels.index(shown[1])
    members, names = pd.factorize(np.array(groups_of(spec)))
    weights, contributions = np.zeros((2, len(moments), len(names)))
    for step, moment in enumerate(moments):
        held = model.weights_at(moment.origin)
        columns = model.histories.held(held, moment.origin)
        np.add.at(weights[step], members[columns], held[columns])
        np.add.at(contributions[step], members[columns], method.walked[moment].contributions[cell])
    steps, groups = np.nonzero((weights != 0) | (contributions != 0))
    origins = model.holdings.periods[np.array([origin for _, origin in moments])[steps]]
    periods = method.series.periods(ordinals(origins), shown[0])
    return from_columns(
        RiskHistoryRow,
        origin=origins,
        period=from_ordinals(periods, method.series.frequency),
        group=texts(names.tolist(), groups),
        horizon=shown[0],
        level=shown[1],
        weight=weights[steps, groups],
        contribution=contributions[steps, groups],
    )


def holdings_table(spec: PortfolioSpec, model: Model) -> pd.DataFrame:
    """Every holding, held or not."""
    holdings, origin, rows = model.holdings, model.latest, []
    layout = model.layout(weights := model.weights_at(origin), origin)
    joint = model.joint(layout, model.history(layout, origin), weights, origin)
    # Interest changes slowly because rates do, not because a price is stale.
    is_cash = model.histories.cash(weights, np.array(layout.columns), origin)
    echoes = dict(zip(layout.columns, joint.echoes * ~is_cash, strict=True))
    for at, (name, group) in enumerate(zip(holdings.names, groups_of(spec), strict=True)):
        own = np.flatnonzero(~np.isnan(holdings.own[:, at]))
        missing = np.isnan(holdings.own[layout.first : origin + 1, at]) & (at in echoes)
        by_proxy = missing & ~np.isnan(holdings.proxies[layout.first : origin + 1, at])
        proxy = spec.proxies.get(name)
        filled = ((proxy or "", by_proxy), ("holdings", missing & ~by_proxy))
        sources = [source for source, cells in filled if cells.any()]
        first, last = holdings.periods[own[[0, -1]]] if len(own) else (None, None)
        filling = int(missing.sum()), " and ".join(sources) or None, proxy
        rows.append(
            HoldingRow(
                name, group, weights[at], first, last, len(own), *filling, echoes.get(at) or None
            )
        )
    return from_rows(HoldingRow, rows)
