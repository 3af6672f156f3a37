"""A saved model's forecasts beside their outcomes, and the tables that are scored from them."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tailcast.core.specs import BENCHMARK
from tailcast.data.calendars import parse_labels, parse_period
from tailcast.engine.books import goes_by_series
from tailcast.engine.scoring import is_of_first_run, scorers
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.pairing import Forecasts, pair_rows
from tailcast.evaluation.scorebook import Scorebook
from tailcast.evaluation.track_record import in_record_order, track_record_table
from tailcast_store import clock, issues, record, results, saved_models
from tailcast_store.database import Session, database
from tailcast_store.errors import NotFoundError
from tailcast_store.record import Wanted
from tailcast_store.schema import Issue, Job, ModelVersion, SavedModel
from tailcast_workers.operations.outcomes import in_present_units, no_rows, with_outcomes
from tailcast_workers.operations.stored_specs import evaluated, version_spec

_TRACKED_APART = ["version", "kind", "late", "unit", "series"]
_UNSCORED = ["model", "job", "issued_at", "withdrawn_at", "date"]


def issued_forecasts(
    session: Session, model: SavedModel, wanted: Wanted, as_of: dt.datetime | None = None
) -> pd.DataFrame:
    """Part of the record in time order, with its outcomes."""
    return with_outcomes(session, model, record.rows(session, model, wanted, as_of), as_of)


def _read(
    model: SavedModel, pages: Iterable[pa.Table], wanted: Wanted, as_of: dt.datetime | None
) -> Iterator[pd.DataFrame]:
    """It holds no connection while the caller works on a page, or sends it."""
    found: dict[Any, Any] = {}
    for page in pages:
        with database().read() as session:
            rows = record.read(session, model, page, wanted)
            rows = with_outcomes(session, model, rows, as_of, found)
        yield rows


def issued_pages(
    model: SavedModel, wanted: Wanted, as_of: dt.datetime | None = None
) -> Iterator[pd.DataFrame]:
    """`issued_forecasts` in parts."""
    with database().read() as session:
        issued = record.issues_wanted(session, model, wanted, as_of)
        return _read(model, record.pages(session, model, issued, wanted), wanted, as_of)


def _series_to_score(
    model: SavedModel, wanted: Wanted, as_of: dt.datetime | None
) -> Iterator[pd.DataFrame]:
    """The rows of a few whole series at a time, which bounds the memory."""
    with database().read() as session:
        issued = record.issues_wanted(session, model, wanted, as_of)
        groups = record.pages_by_series(session, model, issued, wanted)
    for pages in groups:
        parts = (rows.drop(columns=_UNSCORED) for rows in _read(model, pages, wanted, as_of))
        yield pd.concat(parts, ignore_index=True)


def current_through(issue: Issue) -> str:
    """The last day on which its forecast is not stale."""
    return saved_models.current_through(issue.origin, issue.frequency)


def _no_forecast() -> pd.DataFrame:
    return no_rows().assign(stale=False)


def current_forecast(
    session: Session,
    model: SavedModel,
    as_of: dt.datetime | None = None,
    among: Mapping[str, Collection[Any]] = {},
) -> pd.DataFrame:
    """Each series' served rows with `stale`, narrowed as by `Wanted.among`."""
    by_origin, at = defaultdict(list), as_of or clock.now()
    for name, own in issues.served(session, model, as_of, among.get("series")).items():
        by_origin[own[-1].origin, own[-1].version, current_through(own[-1])].append(name)
    if not by_origin:
        return _no_forecast()
    parts, stale = [], []
    for (origin, version, through), series in sorted(by_origin.items()):
        wanted = Wanted(versions=[version], among={**among, "origin": [origin], "series": series})
        parts.append(record.rows(session, model, wanted, as_of))
        stale += [saved_models.days_stale(through, at) > 0] * len(parts[-1])
    rows = with_outcomes(session, model, pd.concat(parts), as_of)
    return rows.assign(stale=np.array(stale, dtype=bool))


def all_forecasts(
    session: Session,
    models: Sequence[SavedModel],
    as_of: dt.datetime | None,
    among: Mapping[str, Collection[Any]] = {},
) -> pd.DataFrame:
    """The current forecasts of these models, as one table."""
    tables = [current_forecast(session, model, as_of, among) for model in models]
    return pd.concat(tables, ignore_index=True) if tables else _no_forecast()


def _target(version: ModelVersion, name: str) -> list[str]:
    spec = version_spec(version).expanded_for(name)
    expressions = {need.field: "".join(need.expression.split()) for need in spec.needs_of(name)}
    target = spec.target_of(name)
    return [expressions[field] for field in (target.field, target.less) if field in expressions]


def comparable_versions(session: Session, issue: Issue) -> list[int]:
    """Those up to the issue's own that forecast the same target, in its unit and frequency."""
    if issue.version == 1:
        return [1]
    numbers = issues.versions_like(session, issue)
    versions = (session.get_one(ModelVersion, (issue.model_id, number)) for number in numbers)
    targets = [_target(version, issue.series) for version in versions]
    return [
        number for number, target in zip(numbers, targets, strict=True) if target == targets[-1]
    ]


def previous_by_series(
    session: Session, newest: Iterable[Issue], as_of: dt.datetime | None
) -> dict[str, list[Issue]]:
    """What changes are measured from: each standing forecast before, of that target and unit."""
    groups, found = defaultdict(list), dict[str, list[Issue]]()
    for issue in newest:
        groups[issue.frequency, tuple(comparable_versions(session, issue))].append(issue)
    for (_, versions), alike in groups.items():
        found |= issues.before(session, alike, versions, as_of)
    return found


def track_record(rows: pd.DataFrame) -> pd.DataFrame:
    """The scores of standing or first rows. A restated forecast counts as live."""
    is_restated = rows["kind"] == "restated"
    if is_restated.any():
        # A restatement holds only the rows that changed, which must stay beside their benchmark.
        of_the_issue = rows.groupby(["version", "series", "origin", "horizon"])["late"]
        rows = rows.assign(
            kind=rows["kind"].mask(is_restated, "live"), late=of_the_issue.transform("max")
        )
    notes = rows.assign(restated=rows["origin"].where(is_restated)).groupby(_TRACKED_APART)
    about = notes.agg(restated=("restated", "nunique"), outcome_error=("outcome_error", "first"))
    return track_record_table(rows).merge(about.reset_index(), "left")


def _behind_scores(asked: Mapping[str, Collection[Any]]) -> dict[str, Collection[Any]]:
    """The filter for the rows that scores with those values are made from."""
    among = {c: asked[c] for c in asked.keys() & {"series", "horizon", "level"}}
    if "method" in asked:
        among["method"] = [*asked["method"], BENCHMARK]
    if "measure" in asked:
        # A shortfall is judged beside its quantile.
        among["measure"] = [*asked["measure"], "quantile"]
    return among


def whole_track_record(
    model: SavedModel,
    view: issues.View,
    among: Mapping[str, Collection[Any]],
    as_of: dt.datetime | None,
) -> pd.DataFrame:
    """Its rows `among` those values are right. The caller drops any others."""
    # Any restated row decides `late` and `restated` for the rest of its issue.
    wanted = Wanted(view=view, among=_behind_scores(among), with_restated=view == "standing")
    parts = map(track_record, _series_to_score(model, wanted, as_of))
    return in_record_order(pd.concat(parts, ignore_index=True))


def _of_its_version(run: Job, wanted: Wanted) -> Wanted:
    assert run.model_version is not None
    return replace(wanted, versions=[run.model_version])


def _as_backtest(
    session: Session, model: SavedModel, run: Job, rows: pd.DataFrame, as_of: dt.datetime | None
) -> pd.DataFrame:
    _, spec, _, roster = evaluated(session, run)
    groups: Mapping[Any, Any] = rows.groupby("series").indices
    if not (names := groups.keys() & roster.series.keys()):
        return rows.iloc[:0]
    frequency = roster.series[min(names)].frequency
    start = spec.backtest.start if spec.backtest else None
    origins, periods = (parse_labels(rows[column], frequency) for column in ("origin", "period"))
    is_kept = np.zeros(len(rows), bool)
    for name, own in issues.served(session, model, as_of, names).items():
        at, current = groups[name], parse_period(own[-1].origin, frequency, "end").ordinal
        is_kept[at] = roster.series[name].in_backtest(origins[at], start, current)
    realized = rows["realized"].where(periods <= spec.sample.bounds(frequency)[1])
    kept = rows.assign(realized=realized)[is_kept]
    return in_present_units(session, model, kept, roster.series, as_of)


def version_record(
    session: Session, model: SavedModel, wanted: Wanted, as_of: dt.datetime | None = None
) -> pd.DataFrame:
    """The current version's standing rows that a backtest of it would hold today."""
    run = saved_models.require_success(session, model, as_of)
    rows = issued_forecasts(session, model, _of_its_version(run, wanted), as_of)
    return _as_backtest(session, model, run, rows, as_of)


def _backtest_pages(
    model: SavedModel, run: Job, wanted: Wanted, as_of: dt.datetime | None
) -> Iterator[pd.DataFrame]:
    for rows in issued_pages(model, _of_its_version(run, wanted), as_of):
        with database().read() as session:
            page = _as_backtest(session, model, run, rows, as_of)
        yield page


def _forecasts_to_score(
    session: Session, model: SavedModel, run: Job, wanted: Wanted, as_of: dt.datetime | None
) -> list[Forecasts]:
    """As arrays, which take far less memory than rows, and in the order of a job's tracks."""
    _, spec, _, roster = evaluated(session, run)
    holdings = {name for name, target in spec.series().items() if target.is_part}
    last = {each.method for each in roster.forecasters if each.is_benchmark}
    combined = {each.method for each in roster.combinations}
    found = (
        forecasts
        for rows in _series_to_score(model, _of_its_version(run, wanted), as_of)
        for forecasts in pair_rows(_as_backtest(session, model, run, rows, as_of))
    )
    return sorted(
        found, key=lambda f: (f.series in holdings, f.method in last, f.method in combined)
    )


def model_table(
    session: Session, model: SavedModel, name: str, wanted: Wanted, as_of: dt.datetime | None
) -> Iterable[pd.DataFrame | pa.Table]:
    """A table of the current version, in pages. The caller drops rows that are not `wanted`."""
    run = saved_models.require_success(session, model, as_of)
    analysis, spec, inputs, roster = evaluated(session, run)
    scored = scorers(analysis, spec, inputs, roster) if spec.backtest else {}
    if name in scored:
        # An analysis's own scores may compare methods, and subperiods end where any series does.
        among = _behind_scores(wanted.among)
        if name in analysis.scores or name.startswith("subperiod_"):
            is_by_series = name in analysis.scores and goes_by_series(analysis, spec)
            among = {c: values for c, values in among.items() if c == "series" and is_by_series}
        forecasts = _forecasts_to_score(session, model, run, Wanted(among=among), as_of)
        return [scored[name](Scorebook(forecasts, Draws(spec.seed)))]
    if name == "backtest" and spec.backtest:
        return _backtest_pages(model, run, wanted, as_of)
    if name == "forecast":
        return [current_forecast(session, model, as_of, wanted.among)]
    if is_of_first_run(name):
        run = saved_models.first_success(session, model, run.model_version)
    stored = results.get(session, run.id)
    names = [*stored.table_names, *stored.pruned_tables, *scored, *["backtest"] * bool(scored)]
    if name not in names:
        choices = ", ".join(dict.fromkeys(names))
        raise NotFoundError(f"The model {model.name} has no table {name!r}. It has {choices}.")
    return [results.table(session, run.id, name)]
