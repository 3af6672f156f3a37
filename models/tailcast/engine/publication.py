"""When each past origin could first have been forecast, and with which vintages."""

import datetime as dt
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailcast.core.inputs import Inputs, evaluate_inputs
from tailcast.core.needs import LAGGED, Need
from tailcast.core.specs import ForecastSpec
from tailcast.data.calendars import PANDAS_CODES, from_ordinals, ordinals
from tailcast.data.dataset import Dataset
from tailcast.data.expressions import columns_used
from tailcast.data.timeline import Spell, Timeline
from tailcast.engine.statuses import awaited_needs
from tailcast.errors import InputError
from tailcast.forecasting.courses import BASES
from tailcast.forecasting.forecaster import Forecaster
from tailcast.forecasting.methods import Roster
from tailcast.forecasting.plan import Plan
from tailcast.forecasting.series import Series
from tailcast.numerics.arrays import Ints

Moments = NDArray[np.datetime64]
BuildRoster = Callable[[ForecastSpec, Inputs, Collection[str]], Roster]

_ROSTER_SECONDS = 4e-4


class Issued(NamedTuple):
    """The origins of one series that one set of vintages is the first to cover."""

    forecasters: Sequence[Forecaster]
    origins: Ints
    days: Ints
    bases: Ints
    revised: Collection[str]
    """The series' fields whose values are not simply the start of the latest ones."""


def _moment(at: dt.datetime) -> np.datetime64:
    return np.datetime64(at.astimezone(dt.UTC).replace(tzinfo=None), "us")


def _ends(periods: pd.PeriodIndex) -> Moments:
    following = (ordinals(periods.asfreq("D", how="E")) + 1).astype("datetime64[D]")
    return np.asarray(following - np.timedelta64(1, "us"))


def _last_origin(forecaster: Forecaster) -> int:
    return int(ordinals(forecaster.design.origins)[forecaster.design.last_row])


def _begins_with(latest: pd.Series, then: pd.Series) -> bool:
    if then is latest:
        return True
    rows = slice(len(then))
    return (
        then.attrs.get("unit") == latest.attrs.get("unit")
        and np.array_equal(ordinals(then.index), ordinals(latest.index)[rows])
        and np.array_equal(then.to_numpy(), latest.to_numpy()[rows], equal_nan=True)
    )


def timeline_of(spec: ForecastSpec, datasets: Mapping[str, Dataset]) -> Timeline:
    """That of all its inputs."""
    return Timeline(datasets, (need.expression for need in spec.needs()))


@dataclass(frozen=True, eq=False)
class Publication:
    """A plan's past origins, replayed on the vintages in order as a saved model would meet them.

    Datasets without a history are not cut short, since no forecast reads past its origin.
    """

    asked: ForecastSpec
    spec: ForecastSpec
    """`asked`, expanded for the latest data, from which the `inputs` and the `plan` are."""
    inputs: Inputs
    plan: Plan
    timeline: Timeline
    build_roster: BuildRoster

    @cached_property
    def origins(self) -> dict[str, Ints]:
        """By series that has any before its current one, every origin that the plan holds."""
        planned = defaultdict(list)
        for forecaster, steps in self.plan.steps.items():
            planned[forecaster.series.name].append(ordinals(forecaster.design.origins)[steps.rows])
        distinct = {
            name: np.union1d(np.concatenate(runs), [self.plan.origins[name].ordinal])
            for name, runs in planned.items()
        }
        return {name: origins for name, origins in distinct.items() if len(origins) > 1}

    def _not_before(self, series: Series, origins: Ints) -> Moments:
        """A period's end, and the release lags of what is neither shifted by them nor on record."""
        periods = from_ordinals(origins, series.frequency)
        moments = _ends(periods)
        awaited = awaited_needs(self.spec, self.inputs, [series])
        for need in (n for n in awaited if n.role not in LAGGED and self.spec.use_release_lags):
            for name, column in columns_used(need.expression):
                data = self.timeline.datasets[name]
                if lag := data.release_lag(column):
                    due = _ends(periods.asfreq(PANDAS_CODES[data.frequency], how="E") + lag)
                    due = np.minimum(due, _moment(data.history[0].at)) if data.history else due
                    moments = np.maximum(moments, due)
        return moments

    @cached_property
    def _earliest(self) -> dict[str, Moments]:
        series = self.plan.roster.series
        return {name: self._not_before(series[name], own) for name, own in self.origins.items()}

    @property
    def seconds(self) -> float:
        """About how long it takes on one core, if every vintage revises everything."""
        changes = np.array([_moment(spell.start) for spell in self.timeline.spells()])
        vintages = {
            name: len(np.unique(np.searchsorted(changes, earliest)))
            for name, earliest in self._earliest.items()
        }
        return sum(
            max(method.walk_seconds(steps), count * method.walk_seconds(steps[-1:]))
            + count * _ROSTER_SECONDS
            for method, steps in self.plan.steps.items()
            if len(steps) and (count := vintages.get(method.series.name, 0))
        )

    @cached_property
    def _unchanging(self) -> dict[Need, pd.Series]:
        def is_fixed(need: Need) -> bool:
            datasets = {name for name, _ in columns_used(need.expression)}
            return datasets.isdisjoint(self.timeline.columns)

        known = self.inputs.series
        return {n: known[n.field] for n in self.spec.needs() if n.field in known and is_fixed(n)}

    @cached_property
    def _last_origins(self) -> dict[tuple[str, str], int]:
        return {(f.series.name, f.method): _last_origin(f) for f in self.plan.steps}

    def _reach(self, forecasters: Sequence[Forecaster]) -> int:
        """The last origin that the series and its methods cover. None waits for one that ended."""
        series, lasts = forecasters[0].series, {each: _last_origin(each) for each in forecasters}
        behind = (
            last
            for each, last in lasts.items()
            if last < self._last_origins.get((series.name, each.method), last)
        )
        return min(int(ordinals(series.calendar)[-1]), max(lasts.values()), *behind)

    def _revised(self, spec: ForecastSpec, inputs: Inputs, name: str) -> set[str]:
        then, now = inputs.series, self.inputs.series
        # A part may read what is given for its whole.
        is_part = self.spec.target_of(name).is_part
        needs = (each.needs() if is_part else each.needs_of(name) for each in (spec, self.spec))
        fields = {need.field for own in needs for need in own}
        return {
            field
            for field in fields
            if (field in then) != (field in now)
            or (field in now and not _begins_with(now[field], then[field]))
        }

    def _dated(self, name: str, first: int, reach: int, spell: Spell) -> tuple[Ints, Ints, Ints]:
        """The origins from position `first` that fall to this spell, their days and their bases."""
        origins, earliest = self.origins[name][first:], self._earliest[name][first:]
        begins, stop = _moment(self.timeline.begins), _moment(spell.stop)
        count = np.count_nonzero((origins <= reach) & (earliest < stop))
        origins, moments = origins[:count], np.maximum(earliest[:count], _moment(spell.start))
        # A first vintage is the true one for the newest origin in it.
        is_early = (moments < begins) & ~((origins == reach) & (begins < stop))
        is_overtaken = np.append(moments[1:] == moments[:-1], False)[:count]
        bases = np.select(
            [is_early, is_overtaken],
            [BASES.index("first_vintage"), BASES.index("caught_up")],
            BASES.index("as_published"),
        )
        days = np.maximum(moments, begins).astype("datetime64[D]").astype(np.int64)
        is_past = origins < self.plan.origins[name].ordinal
        return origins[is_past], days[is_past], bases[is_past]

    def issues(self) -> Iterator[list[Issued]]:
        """For each spell. A vintage that a live run would have failed on issues nothing."""
        done = dict.fromkeys(self.origins, 0)
        for spell in self.timeline.spells():
            due = {
                name
                for name, first in done.items()
                if first < len(self.origins[name]) - 1
                and self._earliest[name][first] < _moment(spell.stop)
            }
            issued = list(self._issue(spell, due, done)) if due else []
            for each in issued:
                done[each.forecasters[0].series.name] += len(each.origins)
            yield issued

    def _issue(self, spell: Spell, due: set[str], done: Mapping[str, int]) -> Iterator[Issued]:
        datasets = self.timeline.at(spell.start)
        try:
            spec = self.asked.expanded(datasets)
            inputs = evaluate_inputs(spec, datasets, self.inputs.results, self._unchanging)
            roster = self.build_roster(spec, inputs, due)
        except InputError:
            return
        by_series = defaultdict(list)
        for forecaster in roster.forecasters:
            by_series[forecaster.series.name].append(forecaster)
        for name, own in by_series.items():
            if name in due and own[0].series.frequency == self.plan.roster.series[name].frequency:
                origins, days, bases = self._dated(name, done[name], self._reach(own), spell)
                if len(origins):
                    yield Issued(own, origins, days, bases, self._revised(spec, inputs, name))
