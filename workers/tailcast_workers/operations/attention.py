"""What needs attention in a model and in each of its series, for pages and packs alike."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from tailcast.core.needs import series_of
from tailcast.presentation.wording import count
from tailcast_store import clock, datasets, events, saved_models
from tailcast_store.database import Session
from tailcast_store.schema import Event, Issue, SavedModel
from tailcast_workers.operations import lateness, outdated
from tailcast_workers.operations.record_views import current_through


class Flag(NamedTuple):
    """A word or two, in a colour."""

    text: str
    tone: Literal["bad", "warn", "info", "good", ""]

    @property
    def urgency(self) -> int:
        """0 if it asks nothing of anybody."""
        return {"bad": 2, "warn": 1}.get(self.tone, 0)


STALE, ENDED, NO_FORECAST = Flag("Stale", "warn"), Flag("Ended", ""), Flag("No forecast", "warn")
_ARCHIVED, _CORRECTED = Flag("Archived", ""), Flag("Data corrected since", "warn")
_BREACHED_EARLIER = Flag("Breached earlier", "warn")
_OF_ALERTS = {
    "forecast.breached": Flag("Quantile breached", "bad"),
    "limit.breached": Flag("Limit breached", "bad"),
    "fit.failed": Flag("Fit failed", "bad"),
    "refresh.failed": Flag("Refresh failed", "bad"),
    "fit.degraded": Flag("Degraded fit", "warn"),
    "data.late": Flag("Data late", "warn"),
    "data.revised": Flag("Large data revision", "warn"),
    "regime.changed": Flag("Regime changed", "warn"),
}


def urgency(flags: Iterable[Flag]) -> int:
    """That of the most urgent."""
    return max((flag.urgency for flag in flags), default=0)


def flags_in(attention: str) -> list[Flag]:
    """Those that a frozen pack holds as text."""
    known = STALE, ENDED, _ARCHIVED, *_OF_ALERTS.values()
    tones = {flag.text: flag.tone for flag in known}
    return [Flag(text, tones.get(text, "warn")) for text in attention.split(", ") if text]


def series_named(event: Event) -> list[str]:
    """Those that an alert is about; none if it is about the whole model."""
    named = event.details.get("series") or []
    return named if isinstance(named, list) else [named]


@dataclass
class Attention:
    """One model's flags at one instant."""

    model: SavedModel
    at: dt.datetime
    on_samples: bool
    """Sample data never move on, so such a model is neither late nor stale."""
    states: list[Flag] = field(default_factory=list)
    alerts: dict[str | None, list[Flag]] = field(default_factory=lambda: defaultdict(list))
    """By series, and under None those of all."""
    _ages: dict[tuple[str, bool, int | None], Flag] = field(default_factory=dict)
    """Most series of a book share one."""

    @cached_property
    def _grace(self) -> dict[str | None, int]:
        return lateness.grace_days(self.model)

    def _has_ended(self, series: str) -> bool:
        return series in self.model.series and self.model.series[series]["status"] == "ended"

    def _freshness(self, series: str, through: str) -> Flag:
        if self.on_samples:
            return Flag("Sample data", "info")
        if not (days := saved_models.days_stale(through, self.at)):
            return Flag("Current", "good")
        if self._has_ended(series):
            return ENDED
        if self.at.date() <= (due := lateness.due_by(through, series, self._grace)):
            return Flag(f"Data due by {due}", "info")
        return Flag(f"Stale by {count(days, 'day')}", "warn")

    def freshness(self, issue: Issue) -> Flag:
        """Whether its period has ended and, if so, whether the next data are overdue."""
        return self._freshness(issue.series, current_through(issue))

    def _age(self, series: str, through: str) -> Flag:
        alike = through, self._has_ended(series), self._grace.get(series)
        if alike not in self._ages:
            age = self._freshness(series, through)
            self._ages[alike] = age if age == ENDED else STALE if age.urgency else Flag("", "")
        return self._ages[alike]

    def _flags(self, series: str | None, through: str | None) -> list[Flag]:
        age = self._age(series, through) if series and through else NO_FORECAST
        alerts = *self.alerts.get(None, ()), *self.alerts.get(series, ())
        return [flag for flag in dict.fromkeys([*self.states, age, *alerts]) if flag.text]

    def of_issue(self, issue: Issue) -> list[Flag]:
        """Those of a series whose forecast this is."""
        return self._flags(issue.series, current_through(issue))

    def of_absent(self, series: str | None) -> list[Flag]:
        """Those of a series, or a model, that has no forecast."""
        return self._flags(series, None)

    @cached_property
    def of_series(self) -> dict[str, list[Flag]]:
        """Those of each of the model's series as it stands now."""
        states = self.model.series.items()
        return {name: self._flags(name, state["current_through"]) for name, state in states}

    @cached_property
    def of_model(self) -> Counter[Flag]:
        """Each flag that asks for something now, with the number of series that have it."""
        own = self.of_series.values() or [self.of_absent(None)]
        return Counter(f for flags in own for f in flags if f.urgency and f != NO_FORECAST)

    @property
    def badges(self) -> list[Flag]:
        """`of_model`, counted where only some series have one. A lone one's age is shown apart."""
        total, limit = len(self.model.series), _OF_ALERTS["limit.breached"]
        # A portfolio is one series, however many of its limits are breached.
        return [
            flag._replace(text=f"{flag.text}: {n:,}") if n < total and flag != limit else flag
            for flag, n in self.of_model.items()
            if total > 1 or flag != STALE
        ]


def attention(
    session: Session,
    models: Sequence[SavedModel],
    as_of: dt.datetime | None = None,
    earlier_breaches: Iterable[Event] = (),
) -> dict[str, Attention]:
    """By model. The usual delays of its data are always today's."""
    at, found = as_of or clock.now(), {}
    samples = {dataset.name for dataset in datasets.list_all(session) if dataset.is_sample}
    for model in models:
        used = saved_models.current_version(session, model).datasets
        own = found[model.name] = Attention(model, at, bool(samples.intersection(used)))
        if model.archived_at and model.archived_at <= at:
            own.states.append(_ARCHIVED)
        # One that follows its data now has a run under way, or an alert that it failed.
        if (as_of or not model.refit_on_data) and outdated.corrected_datasets(
            session, model, as_of
        ):
            own.states.append(_CORRECTED)
        for awaited in lateness.waiting_for(model, at):
            if awaited.late and not (own.on_samples or model.archived_at):
                own.alerts[series_of(awaited.field)].append(_OF_ALERTS["data.late"])
    raised = [(event, _OF_ALERTS[event.type]) for event in events.lasting(session, as_of)[::-1]]
    for event, flag in [*raised, *((breach, _BREACHED_EARLIER) for breach in earlier_breaches)]:
        about = found.get(event.model or "")
        if about and not (about.on_samples and event.type == "data.late"):
            named: Sequence[str | None] = series_named(event)
            for series in named or [None]:
                about.alerts[series].append(flag)
    return found
