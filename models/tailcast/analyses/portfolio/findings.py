"""The portfolio in plain sentences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailcast.analyses.portfolio.model import Model
from tailcast.analyses.portfolio.spec import PORTFOLIO, PortfolioSpec
from tailcast.analyses.portfolio.tables import headline
from tailcast.core.inputs import Inputs
from tailcast.core.results import Tables
from tailcast.data.calendars import frequency_of, from_ordinals, label, ordinals
from tailcast.data.names import listing
from tailcast.forecasting.holdings import ALWAYS
from tailcast.forecasting.measures import DRAWDOWN, Output
from tailcast.forecasting.tracks import Track
from tailcast.presentation.charts.units import Units
from tailcast.presentation.wording import count, level_name, percent, sentence, span

_MOST_NAMED = 3


def _largest(rows: pd.DataFrame, column: str) -> str:
    top = rows.nlargest(_MOST_NAMED, "share")
    return ", ".join(
        f"{name} {percent(share)} (weight {percent(weight)})"
        for name, share, weight in zip(top[column], top["share"], top["weight"], strict=True)
    )


def risk_findings(spec: PortfolioSpec, track: Track, tables: Tables, units: Units) -> Iterator[str]:
    """The shortfall and who contributes it, the drawdown, the worst stress and the limits."""
    limits = tables["limits"]
    if len(limits):
        breached = limits[limits["breached"]]
        yield f"Limits breached: {len(breached)} of {len(limits)}."
        yield from breached["detail"]
    horizon = spec.horizons[0]
    mean, volatility = (track.newest(Output(m, None, horizon)) for m in ("mean", "volatility"))
    period = track.newest_period(horizon)
    yield (
        f"{sentence(span(horizon, period))}, the portfolio "
        f"has a mean of {units.show(mean)} and a volatility of {units.show(volatility)}."
    )
    if shown := headline(spec):
        level = shown[1]
        holdings, groups = (
            rows[(rows["horizon"] == horizon) & (rows["level"] == level)]
            for rows in (tables["contributions"], tables["group_contributions"])
        )
        yield (
            f"Its {level_name(level)} expected shortfall is "
            f"{units.show(holdings['contribution'].sum())}, against "
            f"{units.show(holdings['standalone'].sum())} for its holdings one by one. The largest "
            f"shares of it: {_largest(holdings, 'holding')}."
        )
        if spec.groups:
            yield f"By group: {_largest(groups, 'group')}."
        if (longest := spec.horizons[-1]) > 1:
            fall = track.newest(Output(DRAWDOWN, level, longest))
            yield (
                f"Within {longest} periods, a fall from a peak beyond {units.show(fall)} has a "
                f"chance of {level_name(level)}."
            )
    stresses = tables["stresses"][tables["stresses"]["holding"] == PORTFOLIO]
    if len(stresses):
        worst = stresses.sort_values("return").iloc[0]
        yield (
            f"Of {len(stresses)} stress{'es' * (len(stresses) > 1)}, the worst is "
            f"{worst['stress']}, at {units.show(stresses['return'].min())}."
        )


def history_findings(holdings: pd.DataFrame) -> Iterator[str]:
    """What was filled and unsmoothed."""
    if len(young := holdings[holdings["filled"] > 0]):
        each = (
            f"{name} ({count(filled, 'period')}, from {source.replace('holdings', 'the others')})"
            for name, filled, source in young[["holding", "filled", "filled_from"]].to_numpy()
        )
        yield f"Histories are filled back, with their own residual risk, for {listing(each)}."
    if len(smooth := holdings.dropna(subset="smoothing")):
        each = (
            f"{name} ({echo:.2f})" for name, echo in smooth[["holding", "smoothing"]].to_numpy()
        )
        yield (
            f"The returns of {listing(each)} echo the one before by those shares. They are "
            "unsmoothed for correlations, filling and shocks."
        )


def weights_findings(model: Model) -> Iterator[str]:
    """Which weights were used, and what they leave."""
    holdings, weights = model.holdings, model.weights_at(model.latest)
    origin = holdings.periods[model.latest]
    held_from, dated = holdings.held_from[holdings.rebalance_at(np.array([origin.ordinal]))], ""
    if held_from[0] != ALWAYS:
        dated = f" of {label(from_ordinals(held_from, frequency_of(origin))[0])}"
    if model.unit != "amount":
        held = count(int((weights != 0).sum()), "holding")
        yield (
            f"The weights{dated} are {percent(weights.sum())} net and "
            f"{percent(np.abs(weights).sum())} gross, in {held}."
        )


def portfolio_warnings(spec: PortfolioSpec, inputs: Inputs, model: Model) -> Iterator[str]:
    """What is left out of the forecast, or stands in for something."""
    holdings, origin = model.holdings, model.latest
    period, is_held = holdings.periods[origin], model.weights_at(origin) != 0

    def named(which: np.ndarray) -> str:
        return listing(holdings.names[at] for at in np.flatnonzero(which))

    dated = next(iter(inputs.group("weights").values()), None)
    if dated is not None and frequency_of(dated.index) == "quarterly" != frequency_of(period):
        yield (
            "The weights are a quarterly dataset, so each row is held from the end of its calendar "
            "quarter. If they change at other times, give them a row for each month."
        )
    if holdings.held_from[0] > period.ordinal:
        yield f"The first weights are dated after {label(period)}, and are used as if held by then."
    elif holdings.held_from[-1] > period.ordinal:
        yield f"Weights dated after {label(period)} are not used until the returns reach them."
    if names := named(is_held & holdings.unborn[origin]):
        yield f"{names} has no return by {label(period)} and no proxy, so it is left out."
    if names := named(is_held & ~holdings.launched[origin] & ~holdings.unborn[origin]):
        yield f"{names} has no return of its own by {label(period)}, so its proxy stands in."
    lost = (
        np.isnan(holdings.earned[: origin + 1])
        & (ordinals(holdings.periods)[: origin + 1] > holdings.held_from[0])[:, None]
    )
    if names := named(lost.any(axis=0)):
        yield (
            f"The portfolio has no outcome in {count(int(lost.any(axis=1).sum()), 'period')} when "
            f"{names} was held and has no return."
        )
    profits = np.nan_to_num(holdings.spliced[: origin + 1]) @ model.weights_at(origin)
    if profits.min() < -model.scale:
        worst = label(holdings.periods[int(profits.argmin())])
        yield (
            f"These weights would have lost more than all the capital in {worst}. If they are in "
            "percent, divide them by 100. Over several periods, losses stop at everything."
        )
    if spec.daily and (names := named(is_held & ~model.days.begun[origin])):
        yield f"{names} has no daily returns."
