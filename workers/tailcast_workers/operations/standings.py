"""Where a series stands: its headline forecast, the change in it, and the benchmark's."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import Row

from tailcast.core.needs import UNNAMED
from tailcast.core.specs import BENCHMARK
from tailcast.presentation.charts.units import Units
from tailcast.presentation.headlines import SHORTFALL, Key, headline_keys, leading_key
from tailcast.presentation.wording import MISSING, output_name, sentence, span
from tailcast_store import record
from tailcast_store.database import Session
from tailcast_store.schema import Issue
from tailcast_workers.operations.finished_runs import Run, finished_run
from tailcast_workers.operations.record_views import previous_by_series

Rows = Sequence[Row[Any]]


class Figure(NamedTuple):
    """One output of the headline method at the shortest horizon."""

    measure: str
    level: float | None
    value: float
    previous: float | None
    benchmark: float | None
    units: Units
    is_share: bool = False
    """No benchmark forecasts a regime, so its share of the sample stands there."""

    @property
    def key(self) -> Key:
        """Which output it is."""
        return self.measure, self.level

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
        benchmark = MISSING if self.benchmark is None else self.units.show(self.benchmark)
        return {
            "name": self.name,
            "value": self.units.show(self.value),
            "change": MISSING if self.change is None else self.units.show_change(self.change),
            "benchmark": benchmark + " of history" * self.is_share,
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
    """At least those of `figures`."""

    @property
    def units(self) -> Units:
        """Those of the series' returns."""
        return self.run.units[self.issue.series]

    @property
    def title(self) -> str:
        """What a reader calls the series."""
        return self.run.only_title if self.issue.series == UNNAMED else self.issue.series

    @property
    def span(self) -> str:
        """What it covers, in words."""
        return span(self.horizon, self.period)

    @property
    def lead(self) -> Figure:
        """The one by which series are compared."""
        return self.outputs[leading_key(self.outputs)]

    @property
    def shortfall(self) -> Figure | None:
        """At 2.5%, if the model has it."""
        return self.outputs.get(SHORTFALL)

    @property
    def figures(self) -> list[Figure]:
        """Those that sum it up."""
        found = [self.outputs[key] for key in headline_keys(self.outputs)]
        if self.shortfall:
            found.insert(1 + [figure.measure for figure in found].index("quantile"), self.shortfall)
        return found


def _standing(issue: Issue, run: Run, rows: Rows, earlier: Rows) -> Standing:
    horizon = min(row.horizon for row in rows)
    rows = [row for row in rows if row.horizon == horizon]
    method = run.headline_among([row.method for row in rows])
    own = [row for row in rows if row.method == method]
    naive = {(row.measure, row.level): row.value for row in rows if row.method == BENCHMARK}
    previous = {
        (row.measure, row.level): row.value
        for row in earlier
        if (row.method, row.horizon) == (method, horizon)
    }
    figures = {}
    for row in own:
        key, units = (row.measure, row.level), run.units[issue.series].for_measure(row.measure)
        share = run.shares.get((issue.series, row.measure))
        benchmark = naive.get(key, share)
        figures[key] = Figure(*key, row.value, previous.get(key), benchmark, units, bool(share))
    late, restated = any(row.late for row in own), any(row.kind == "restated" for row in own)
    return Standing(
        issue, run, method, own[0].period, own[0].date, horizon, late, restated, figures
    )


def _headline_rows(run: Run) -> dict[str, Collection[Any]]:
    """A filter for the few rows that a standing is made of. The record holds no level as 0."""
    keys = [*headline_keys(run.outputs), SHORTFALL]
    return {
        "method": [run.method, BENCHMARK],
        "horizon": [run.horizon],
        "measure": {measure for measure, _ in keys},
        "level": {level or 0.0 for _, level in keys},
    }


def _rows_by_series(
    session: Session, issued: Iterable[Sequence[Issue]], among: Mapping[str, Collection[Any]]
) -> Mapping[str, Rows]:
    found = defaultdict(list)
    for row in record.rows_of(session, chain(*issued), among):
        found[row.series].append(row)
    return found


def standings(
    session: Session, served: Collection[Sequence[Issue]], as_of: dt.datetime | None
) -> list[Standing]:
    """From entries of one model's `issues.served`, in their order, with few queries for a book."""
    if not served:
        return []
    newest = {own[-1].series: own for own in served}
    stood = previous_by_series(session, (own[-1] for own in served), as_of)
    runs = {job: finished_run(session, job) for job in {own[-1].job_id for own in served}}
    latest = runs[max((own[-1] for own in served), key=lambda issue: issue.id).job_id]
    among = _headline_rows(latest)
    rows = _rows_by_series(session, served, among)
    earlier = _rows_by_series(session, stood.values(), among | {"method": [latest.method]})
    found = []
    for name, own in newest.items():
        run, now, then = runs[own[-1].job_id], rows[name], earlier[name]
        if run.method != latest.method or all(row.method != run.method for row in now):
            # Another method speaks for this series, perhaps with other outputs.
            now, then = record.rows_of(session, own), record.rows_of(session, stood.get(name, []))
        found.append(_standing(own[-1], run, now, then))
    return found


def figures_like(
    session: Session, like: Standing, served: Mapping[str, Sequence[Issue]]
) -> dict[str, Figure]:
    """By series, the value of one standing's leading figure: enough to rank a book by."""
    key, run = like.lead.key, like.run
    among: dict[str, Collection[Any]] = {
        "method": [run.method],
        "horizon": [like.horizon],
        "measure": [key[0]],
        "level": [key[1] or 0.0],
    }
    jobs, found = {name: own[-1].job_id for name, own in served.items()}, {}
    runs = {job: finished_run(session, job) for job in set(jobs.values())}
    for name, value in record.values_of(session, chain(*served.values()), among).items():
        if (own := runs[jobs[name]]).method == run.method:
            found[name] = Figure(*key, value, None, None, own.units[name].for_measure(key[0]))
    # Another method speaks for the rest.
    rest = standings(session, [own for name, own in served.items() if name not in found], None)
    return found | {now.issue.series: now.outputs[key] for now in rest if key in now.outputs}
