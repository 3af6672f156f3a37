"""Where each model stands: its headline forecast, the change in it, freshness and alerts."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tailcast.core.specs import BENCHMARK
from tailcast.presentation.charts.fan import nearest
from tailcast.presentation.charts.forecasts import watched_measures
from tailcast.presentation.charts.view import leading_method
from tailcast.presentation.wording import MISSING, count, output_name, sentence, words
from tailcast_app.pages.runs import Run, model_run
from tailcast_store import clock, datasets, record, saved_models
from tailcast_store.database import Session
from tailcast_store.schema import SavedModel
from tailcast_workers.operations.monitors import Monitor

_ALERTS = {
    "stale": ("Stale", "warn"),
    "waiting": ("Waiting for data", "warn"),
    "last_run_failed": ("Last run failed", "bad"),
    "degraded_fits": ("Degraded fit", "warn"),
    "breaches": ("Quantile breached", "bad"),
    "regime_changes": ("Regime changed", "warn"),
    "largest_revision": ("Large data revision", "warn"),
}


class Badge(NamedTuple):
    text: str
    tone: str


class Figure(NamedTuple):
    name: str
    value: str
    change: str
    benchmark: str


@dataclass(frozen=True)
class Standing:
    run: Run
    series: str
    method: str
    origin: str
    period: str
    issued_at: dt.datetime
    late: bool
    freshness: Badge
    figures: Sequence[Figure]


def alerts_by_model(session: Session, monitors: Iterable[Monitor]) -> dict[str, list[Badge]]:
    """A model on sample data is stale for good, which needs nobody's attention."""
    samples = {dataset.name for dataset in datasets.list_all(session) if dataset.is_sample}
    models = saved_models.list_all(session)
    on_samples = {model.name for model, version in models if samples.intersection(version.datasets)}
    alerts = defaultdict(list)
    for model, monitor, _, alert, _ in monitors:
        expected = model in on_samples and monitor in ("stale", "waiting")
        if model and alert and monitor != "days_stale" and not expected:
            alerts[model].append(Badge(*_ALERTS.get(monitor, (sentence(words(monitor)), "warn"))))
    return dict(alerts)


def headline_keys(outputs: Collection[tuple[str, float | None]]) -> Iterator[tuple[str, Any]]:
    """The one or two measures, with their levels, that sum up a forecast."""
    measures = watched_measures({measure for measure, _ in outputs})
    levels = [level for measure, level in outputs if measure == "quantile" and level is not None]
    for measure in sorted(measures, key=lambda measure: not measure.startswith("p_")):
        yield measure, nearest(levels, 0.05) if measure == "quantile" else None
    if measures == ["quantile"] and 0.5 in levels and nearest(levels, 0.05) != 0.5:
        yield "quantile", 0.5


def _freshness(run: Run, ends: str, at: dt.datetime) -> Badge:
    if run.uses_samples:
        return Badge("Sample data", "info")
    if saved_models.is_stale(ends, at):
        return Badge(
            f"Stale by {count((at.date() - dt.date.fromisoformat(ends)).days, 'day')}", "warn"
        )
    return Badge("Current", "good")


def standing(
    session: Session, model: SavedModel, as_of: dt.datetime | None = None
) -> Standing | None:
    """None until the model has issued a forecast. It avoids pandas, as lists call it often."""
    if not (issued := record.current(session, model, as_of)):
        return None
    at, run = (
        as_of or clock.now(),
        model_run(session, max(issued, key=lambda row: row.issued_at).job_id),
    )
    series, horizon = (
        max(issued, key=lambda row: row.origin).series,
        min(row.horizon for row in issued),
    )
    rows = [row for row in issued if (row.series, row.horizon) == (series, horizon)]
    method = leading_method(run.summary, [row.method for row in rows])
    own = {(row.measure, row.level): row for row in rows if row.method == method}
    naive = {(row.measure, row.level): row for row in rows if row.method == BENCHMARK}
    figures = []
    for measure, level in headline_keys(own):
        row, units = own[measure, level], run.units.for_measure(measure)
        previous = record.previous_value(session, model, row, at)
        benchmark = naive.get((measure, level))
        figures.append(
            Figure(
                sentence(output_name(measure, level)),
                units.show(row.value),
                MISSING if previous is None else units.show_change(row.value - previous),
                units.show(benchmark.value) if benchmark else MISSING,
            )
        )
    last = max(own.values(), key=lambda row: row.issued_at)
    freshness = _freshness(
        run, saved_models.current_through(last.origin, model.health["frequency"]), at
    )
    return Standing(
        run, series, method, last.origin, last.period, last.issued_at, last.late, freshness, figures
    )
