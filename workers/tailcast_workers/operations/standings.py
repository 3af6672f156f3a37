"""Where a series stands: its headline forecast, the change in it, and the benchmark's."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tailcast.core.specs import BENCHMARK
from tailcast.presentation.charts.units import Units
from tailcast.presentation.headlines import Key, headline_keys
from tailcast.presentation.wording import MISSING, output_name, sentence
from tailcast_store import record, saved_models
from tailcast_store.database import Session
from tailcast_store.schema import Issue
from tailcast_workers.operations.finished_runs import Run, finished_run
from tailcast_workers.operations.record_views import current_through, previous_issues

ALERT_LABELS = {
    "forecast.breached": "Quantile breached",
    "limit.breached": "Limit breached",
    "fit.failed": "Fit failed",
    "fit.degraded": "Degraded fit",
    "data.late": "Data late",
    "data.revised": "Large data revision",
    "refresh.failed": "Refresh failed",
    "regime.changed": "Regime changed",
}


class Figure(NamedTuple):
    """One output of the headline method at the shortest horizon."""

    measure: str
    level: float | None
    value: float
    previous: float | None
    benchmark: float | None
    units: Units

    @property
    def name(self) -> str:
        """As a heading."""
        return sentence(output_name(self.measure, self.level))

    @property
    def change(self) -> float | None:
        """From the standing forecast of the origin before."""
        return None if self.previous is None else self.value - self.previous

    @property
    def shown(self) -> dict[str, str]:
        """Its name and numbers as a page prints them."""
        return {
            "name": self.name,
            "value": self.units.show(self.value),
            "change": MISSING if self.change is None else self.units.show_change(self.change),
            "benchmark": MISSING if self.benchmark is None else self.units.show(self.benchmark),
        }


@dataclass(frozen=True)
class Standing:
    """One series' current forecast. Tiles, alerts and packs all read it from here."""

    issue: Issue
    """The newest behind it."""
    run: Run
    method: str
    period: str
    date: str
    horizon: int
    late: bool
    restated: bool
    outputs: Mapping[Key, Figure]

    @property
    def units(self) -> Units:
        """Those of the series' returns."""
        return self.run.units[self.issue.series]

    @property
    def figures(self) -> list[Figure]:
        """Those that sum it up."""
        return [self.outputs[key] for key in headline_keys(self.outputs)]

    def days_stale(self, at: dt.datetime) -> int:
        """Since the period forecast ended. Sample data never move on, so they do not count."""
        through = None if self.run.uses_samples else current_through(self.issue)
        return saved_models.days_stale(through, at)


def standing(session: Session, served: Sequence[Issue], as_of: dt.datetime | None) -> Standing:
    """From a series' entry in `issues.served`."""
    issue, rows = served[-1], record.rows_of(session, served)
    run, horizon = finished_run(session, issue.job_id), min(row.horizon for row in rows)
    rows = [row for row in rows if row.horizon == horizon]
    method = run.headline_among([row.method for row in rows])
    own = [row for row in rows if row.method == method]
    naive = {(row.measure, row.level): row.value for row in rows if row.method == BENCHMARK}
    previous = {
        (row.measure, row.level): row.value
        for row in record.rows_of(session, previous_issues(session, issue, as_of))
        if (row.method, row.horizon) == (method, horizon)
    }

    def figures() -> Iterator[tuple[Key, Figure]]:
        for row in own:
            key, units = (row.measure, row.level), run.units[issue.series].for_measure(row.measure)
            yield key, Figure(*key, row.value, previous.get(key), naive.get(key), units)

    late, restated = any(row.late for row in own), any(row.kind == "restated" for row in own)
    period, date = own[0].period, own[0].date
    return Standing(issue, run, method, period, date, horizon, late, restated, dict(figures()))
