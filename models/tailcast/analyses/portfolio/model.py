"""The portfolio's risk at each origin: its total, and who contributes it.

The total is the outlook of the history that the origin's weights would have had, drawn toward what
the holdings' own outlooks and their correlations imply. The joint model then shares it out.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.outlook.marks import UNMARKED, is_due, mark_months, whole_quarters
from tailcast.analyses.outlook.memory import combined
from tailcast.analyses.portfolio.days import Days
from tailcast.analyses.portfolio.distributions import MOMENTS, Distribution, outlook_of
from tailcast.analyses.portfolio.histories import Histories, Layout
from tailcast.analyses.portfolio.joint import Joint
from tailcast.analyses.portfolio.recipe import Recipe
from tailcast.analyses.portfolio.totals import Parts, Risk, risk_of
from tailcast.data.calendars import PERIODS_PER_YEAR, frequency_of, ordinals
from tailcast.data.units import UNIT_SCALES, Unit
from tailcast.errors import FitError
from tailcast.forecasting.holdings import Holdings
from tailcast.forecasting.measures import at_levels
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compounding import compound

_JOINT_ROWS, _JOINT_DAYS = 2000, 500
_Kind = tuple[Layout, bytes, tuple[int, ...], tuple[bool, ...]]
"""Origins share a history if they share its layout, weights, daily returns and cash."""


class Moment(NamedTuple):
    """Rows of the holdings' calendar: the last that is fitted to, and the last that is known."""

    fitted: int
    origin: int


class Past(NamedTuple):
    """The history that one holding is forecast from."""

    column: int
    first: int
    layout: Layout | None
    """None if the history is all its own."""


@dataclass(frozen=True, eq=False)
class Model:
    """It is shared by the forecasters of a portfolio and of its holdings."""

    holdings: Holdings
    days: Days
    unit: Unit
    horizons: tuple[int, ...]
    """They include 1."""
    levels: tuple[float, ...]
    """Those at which the shortfall is shared out."""
    size: int | None
    seed: int
    recipe: Recipe = field(default_factory=Recipe)
    _newest: dict[tuple[Past, Moment], dict[int, Distribution]] = field(default_factory=dict)
    """Each holding's last forecast, which the portfolio and the holding itself both ask for."""
    _filled: dict[tuple[Layout, int], Floats] = field(default_factory=dict)
    _layouts: dict[int, Layout | None] = field(default_factory=dict)
    _lock: threading.RLock = field(default_factory=threading.RLock)

    @property
    def scale(self) -> float:
        """What a return of 100% is."""
        return UNIT_SCALES[self.unit]

    @cached_property
    def rows_per_month(self) -> float:
        """Of the holdings' returns."""
        return PERIODS_PER_YEAR[frequency_of(self.holdings.periods)] / 12

    @cached_property
    def histories(self) -> Histories:
        """Of any set of the holdings."""
        mature = round(self.recipe.mature * self.rows_per_month)
        calm = self.recipe.cash_volatility / np.sqrt(12 * self.rows_per_month) * self.scale
        calm = calm if np.isfinite(calm) else 0
        return Histories(self.holdings, mature, calm, self.seed, self.recipe)

    def weights_at(self, origin: int) -> Floats:
        """Of every holding."""
        rebalance = self.holdings.rebalance_at(ordinals(self.holdings.periods)[origin])
        weights: Floats = self.holdings.weights[rebalance]
        return weights

    def layout(self, weights: Floats, origin: int) -> Layout:
        """Raises `FitError` if the data at that origin cannot forecast those weights."""
        return self.histories.layout(weights, origin)

    def held_layout(self, origin: int) -> Layout | None:
        """That of the weights held at the origin, if they have one. Every holding asks for it."""
        if origin not in self._layouts:
            try:
                self._layouts[origin] = self.layout(self.weights_at(origin), origin)
            except FitError:
                self._layouts[origin] = None
        return self._layouts[origin]

    def past_of(self, column: int, layout: Layout | None, origin: int) -> Past:
        """Only a young holding that is held has its history filled, unless that hides its marks."""
        start = int(self.histories.starts[origin, column])
        is_young = origin + 1 - start < self.histories.mature
        is_young = is_young and self._marks[origin, column] == UNMARKED
        if layout and is_young and start > layout.first and column in layout.columns:
            return Past(column, layout.first, layout)
        return Past(column, start, None)

    def _outlook(
        self, returns: Floats, first: int, daily: pd.Series | None, moments: Sequence[Moment]
    ) -> dict[int, Distribution]:
        fitted, origins = np.array(moments).T + 1 - first
        history = pd.Series(returns[: origins[-1]], self.holdings.periods[first:][: origins[-1]])
        return outlook_of(history, daily, self.unit, self.size, self.horizons, fitted, origins)

    def history(self, layout: Layout, origin: int) -> Floats:
        """Kept for the next call, as each young holding asks for the same one in turn."""
        with self._lock:
            if (layout, origin) not in self._filled:
                self._filled.clear()
                self._filled[layout, origin] = self.histories.returns(layout, origin)
            return self._filled[layout, origin]

    def alone(self, past: Past, moments: Sequence[Moment]) -> dict[int, Distribution]:
        """One holding's outlook."""
        column, last = past.column, moments[-1]
        with self._lock:
            if len(moments) == 1 and (past, last) in self._newest:
                return self._newest[past, last]
            if past.layout:
                at = past.layout.columns.index(column)
                returns = self.history(past.layout, last.origin)[:, at]
            else:
                returns = self.holdings.own[past.first :, column]
            has_days = self.days.begun[last.origin, column]
            daily = self.days.mixed([column] if has_days else [], np.ones(1), last.origin)
            found = self._outlook(returns, past.first, daily, moments)
            if not past.layout or last.origin >= self.latest - 1:
                self._newest[past, last] = {h: d.at(len(moments) - 1) for h, d in found.items()}
            return found

    @cached_property
    def latest(self) -> int:
        """The last origin at which every holding that is held has its returns; -1 if none is."""
        holdings, days = self.holdings, self.days
        weights = holdings.weights[holdings.rebalance_at(ordinals(holdings.periods))]
        lacks = (np.isnan(holdings.spliced) & ~holdings.unborn) | (days.begun & ~days.covers)
        has_any = ((weights != 0) & ~holdings.unborn).any(axis=1) | ~weights.any(axis=1)
        is_ready = has_any & ~(lacks & (weights != 0)).any(axis=1)
        return int(np.flatnonzero(is_ready).max(initial=-1))

    def _read_alone(self, past: Past, moments: Sequence[Moment]) -> Floats:
        """Moments by horizons by the mean, volatility, and each level's mean in each tail."""
        levels = np.array(self.levels)
        outputs = *MOMENTS, *at_levels("expected_shortfall", [*levels, *(1 - levels)])
        cells = zip(*self.alone(past, moments).values(), strict=True)
        found = Distribution(*map(np.concatenate, cells)).read(outputs)
        found = found.reshape(len(self.horizons), len(moments), -1).transpose(1, 0, 2)
        rest = found[:, :, -len(levels) :]
        rest[:] = (found[:, :, :1] - (1 - levels) * rest) / levels
        for step in np.flatnonzero(np.isnan(found).any(axis=(1, 2))).tolist():
            # A holding that has never varied, such as cash at a fixed rate, carries on.
            last = self.holdings.spliced[moments[step].origin, past.column]
            found[step] = [[compound(np.full(h, last), self.scale)] for h in self.horizons]
            found[step, :, 1] = 0
        return found

    @cached_property
    def _marks(self) -> Ints:
        """Origins by holdings."""
        periods = self.holdings.periods
        return np.column_stack([mark_months(own, periods)[1:] for own in self.holdings.own.T])

    def _lifts(self, layout: Layout, origin: int) -> Floats:
        marks = self._marks[origin, list(layout.columns)]
        period = ordinals(self.holdings.periods)[origin]
        lifts = [
            np.where(is_due(marks, period, h), whole_quarters(h) / h, 1) for h in self.horizons
        ]
        return np.sqrt(lifts)

    def _parts(
        self, moments: Sequence[Moment], layouts: dict[int, Layout], weights: Sequence[Floats]
    ) -> dict[int, Parts]:
        """By step. A holding's outlook is made once for all the steps that share its history."""
        uses, count = defaultdict(list), len(self.levels)
        for step, layout in layouts.items():
            for at, column in enumerate(layout.columns):
                uses[self.past_of(column, layout, moments[step].origin)].append((step, at))
        parts = {
            step: Parts.empty(
                weights[step][list(layout.columns)],
                self._lifts(layout, moments[step].origin),
                count,
            )
            for step, layout in layouts.items()
        }
        for past, places in uses.items():
            found = self._read_alone(past, [moments[step] for step, _ in places])
            for (step, at), own in zip(places, found, strict=True):
                weight, _, means, volatilities, shortfalls = parts[step]
                means[:, at], volatilities[:, at] = own[:, 0], own[:, 1]
                tail = own[:, 2 : 2 + count] if weight[at] > 0 else own[:, 2 + count :]
                shortfalls[:, :, at] = weight[at] * tail
        return parts

    def joint(self, layout: Layout, returns: Floats, weights: Floats, origin: int) -> Joint:
        """`returns` are the layout's, through that origin or further."""
        rows = min(_JOINT_ROWS, self.size or origin + 1)
        columns, first = np.array(layout.columns), max(origin + 1 - rows, layout.first)
        recent = returns[first - layout.first : origin + 1 - layout.first].copy()
        is_own = np.arange(first, origin + 1)[:, None] >= layout.starts
        days = self.days.lately(columns, origin, _JOINT_DAYS)
        days[:, ~self.days.covers[origin, columns]] = np.nan
        positions = weights[columns], self.histories.stakes(weights, columns, origin)
        return Joint.of(recent, is_own, days, self.rows_per_month, *positions, self.recipe)

    def risks(
        self, moments: Sequence[Moment], weights: Sequence[Floats]
    ) -> Iterator[tuple[int, Risk | FitError]]:
        """Each step's, for ascending moments and the weights of every holding at each."""
        layouts: dict[int, Layout] = {}
        alike: dict[_Kind, list[int]] = defaultdict(list)
        for step, (_, origin) in enumerate(moments):
            try:
                layout = layouts[step] = self.layout(weights[step], origin)
            except FitError as error:
                yield step, error
            else:
                columns: Ints = np.array(layout.columns)
                stakes = self.histories.stakes(weights[step], columns, origin)
                telling = self.days.telling(columns, stakes, origin)
                cash = tuple(self.histories.cash(weights[step], columns, origin).tolist())
                alike[layout, weights[step].tobytes(), telling, cash].append(step)
        parts = self._parts(moments, layouts, weights)
        for (layout, _, telling, cash), steps in alike.items():
            held, last = weights[steps[0]], moments[steps[-1]].origin
            returns = self.history(layout, last)
            daily = self.days.mixed(list(telling), held[list(telling)], last)
            is_cash = np.array(cash)
            history = combined(returns, held[list(layout.columns)] * ~is_cash)
            wholes = self._outlook(history, layout.first, daily, [moments[s] for s in steps])
            for at, step in enumerate(steps):
                whole = {horizon: each.at(at) for horizon, each in wholes.items()}
                if np.isnan(whole[1].edges).any():
                    yield step, FitError("The portfolio's return is constant in this window.")
                    continue
                joint = self.joint(layout, returns, held, moments[step].origin)
                settings = self.levels, self.scale, self.recipe
                yield step, risk_of(whole, parts.pop(step), is_cash, joint, *settings)
