"""The append-only record of forecasts: reading its rows, and adding a run's."""

import datetime as dt
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import pandas as pd
import pyarrow as pa
from sqlalchemy import ColumnElement, Row, Subquery, and_, func, insert, null, select, type_coerce
from sqlalchemy.orm import Session
from sqlalchemy.types import NullType

from tailcast.data.calendars import last_day, parse_period
from tailcast.forecasting.series import Series
from tailcast.forecasting.tracks import FORECAST_KEY
from tailcast_store import issues
from tailcast_store.issues import View
from tailcast_store.schema import Forecast, Issue, Job, SavedModel

_INSTANT = pa.timestamp("us", "UTC")
_OF_THE_ROW = {
    **dict.fromkeys(["series", "method", "origin", "period", "date", "measure"], pa.string()),
    **dict.fromkeys(["job_id", "kind"], pa.string()),
    **dict.fromkeys(["level", "value", "raw_value"], pa.float64()),
    **dict.fromkeys(["horizon", "members", "version", "revision"], pa.int64()),
    "issued_at": _INSTANT,
    "late": pa.bool_(),
}
_TYPES = _OF_THE_ROW | {"unit": pa.string(), "withdrawn_at": _INSTANT}
# Another processor may round differently; that is no restatement.
_SAME_VALUE = 1e-9
_key = attrgetter(*FORECAST_KEY)


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """Which of a model's rows to read."""

    view: View = "standing"
    versions: Collection[int] | None = None
    """Read as if the model had no others."""
    among: Mapping[str, Collection[Any]] = field(default_factory=dict)
    """By column, the values that it may have. They must not tell a row from its restatement."""
    without_levels: Collection[float] = ()
    highest_level: float | None = None
    from_origin: str | None = None
    """The last day of the first origin."""
    from_day: str | None = None
    to_day: str | None = None


def _conditions(wanted: Wanted) -> Iterator[ColumnElement[bool]]:
    for column, values in wanted.among.items():
        yield getattr(Forecast, column).in_(values)
    if wanted.without_levels:
        yield Forecast.level.not_in(wanted.without_levels)
    if wanted.highest_level:
        yield Forecast.level <= wanted.highest_level
    if wanted.from_day:
        yield Forecast.date >= wanted.from_day
    if wanted.to_day:
        yield Forecast.date <= wanted.to_day
    if wanted.view == "first":
        yield Forecast.revision == 0


def _belongs_to(issue: Any) -> ColumnElement[bool]:
    """In the order of the record's index."""
    shared = ("model_id", "origin", "version", "series", "job_id")
    return and_(*(getattr(Forecast, name) == getattr(issue, name) for name in shared))


def as_frame(model: SavedModel, issued: Sequence[Sequence[Any]]) -> pd.DataFrame:
    """Rows of the record as a table."""
    cells = list(zip(*issued, strict=True)) or [()] * len(_TYPES)
    arrays = dict(zip(_TYPES, map(pa.array, cells), strict=True))
    for name in ("issued_at", "withdrawn_at"):
        arrays[name] = arrays[name].cast(pa.timestamp("us"))
    frame: pd.DataFrame = pa.table(arrays).cast(pa.schema(_TYPES)).to_pandas()
    frame = frame.rename(columns={"job_id": "job"})
    return frame.assign(
        level=frame["level"].where(frame["level"] > 0),
        model=pd.Series(model.name, frame.index, "str"),
    )


def _issues_wanted(model: SavedModel, wanted: Wanted, as_of: dt.datetime | None) -> Subquery:
    given = {"version": wanted.versions} | {c: wanted.among.get(c) for c in ("series", "origin")}
    narrowed = [getattr(Issue, c).in_(values) for c, values in given.items() if values is not None]
    if wanted.from_origin:
        narrowed.append(Issue.origin_date >= wanted.from_origin)
    return issues.in_view(model, wanted.view, as_of, *narrowed)


def rows(
    session: Session, model: SavedModel, wanted: Wanted, as_of: dt.datetime | None = None
) -> pd.DataFrame:
    """The model's rows by origin, and within one in the order in which they were first written."""
    issue = _issues_wanted(model, wanted, as_of)
    columns = [*(getattr(Forecast, name) for name in _OF_THE_ROW), issue.c.unit]
    # Untyped, because converting whole columns is many times quicker than converting each cell.
    query = select(*(type_coerce(c, NullType()) for c in [*columns, issue.c.withdrawn_at]))
    query = query.join_from(issue, Forecast, _belongs_to(issue.c)).where(*_conditions(wanted))
    found = as_frame(model, session.connection().execute(query.order_by(Forecast.id)).all())
    if wanted.view == "standing" and found["revision"].any():
        place = found.groupby(FORECAST_KEY, sort=False, dropna=False).ngroup()
        found = found.loc[place.drop_duplicates(keep="last").sort_values().index]
    return found.sort_values("origin", kind="stable", ignore_index=True)


def rows_of(session: Session, issued: Iterable[Issue]) -> list[Row[Any]]:
    """The rows of a few issues, each as last restated. It avoids pandas, as lists call it often."""
    columns = [*(getattr(Forecast, name) for name in _OF_THE_ROW), Issue.unit, null()]
    query = select(*columns).join_from(Issue, Forecast, _belongs_to(Issue))
    query = query.where(Issue.id.in_([issue.id for issue in issued])).order_by(Forecast.id)
    return list({_key(row): row for row in session.execute(query)}.values())


def _unforecast(session: Session, job: Job, forecasts: pd.DataFrame) -> pd.Series:
    """Which rows are of a method and origin that the job's version has nothing standing for."""
    by_method = ["origin", "series", "method"]
    assert job.model_id is not None
    query = issues.valid(job.model_id).filter_by(version=job.model_version)
    query = query.where(Issue.origin >= forecasts["origin"].min()).join(
        Forecast, _belongs_to(Issue)
    )
    covered = query.with_only_columns(*(getattr(Forecast, name) for name in by_method)).distinct()
    keys = [tuple(row) for row in session.execute(covered)]
    return pd.Series(~pd.MultiIndex.from_frame(forecasts[by_method]).isin(keys), forecasts.index)


def _last_revisions(session: Session, job: Job, since: str) -> dict[tuple[Any, ...], int]:
    key = [getattr(Forecast, name) for name in FORECAST_KEY]
    query = select(*key, func.max(Forecast.revision)).where(Forecast.origin >= since)
    query = query.where(Forecast.model_id == job.model_id, Forecast.version == job.model_version)
    return {tuple(row[:-1]): row[-1] for row in session.execute(query.group_by(*key))}


def _issue_for(row: Mapping[str, Any], series: Series) -> dict[str, Any]:
    shared = ("model_id", "version", "job_id", "series", "origin", "issued_at")
    return {name: row[name] for name in shared} | {
        "origin_date": last_day(parse_period(row["origin"], series.frequency, "end")),
        "frequency": series.frequency,
        "unit": series.unit,
        "served": row["kind"] != "backfill",
    }


def append(
    session: Session,
    job: Job,
    forecasts: pd.DataFrame,
    series: Mapping[str, Series],
    *,
    standing: Sequence[Row[Any]],
    closed: Collection[str],
    issued_at: dt.datetime,
) -> list[dict[str, Any]]:
    """Write what a run adds, and return those rows. The caller holds the model's lock.

    The rows that `forecasts` marks as `current` are live, or restate a `standing` row whose value
    they change, unless their series is `closed`. The others are backfill, which is written once.
    """
    candidates = forecasts[forecasts["current"] | _unforecast(session, job, forecasts)]
    revisions = _last_revisions(session, job, candidates["origin"].min())
    served = {_key(row): row for row in standing}
    today, added = issued_at.date().isoformat(), []
    columns = [name for name in candidates if name not in ("realized", "unit")]
    for values in zip(*(candidates[name].tolist() for name in columns), strict=True):
        row: dict[str, Any] = dict(zip(map(str, columns), values, strict=True))
        row["level"] = None if math.isnan(row["level"]) else row["level"]
        key, is_current = tuple(row[column] for column in FORECAST_KEY), row.pop("current")
        if earlier := served.get(key):
            same = math.isclose(earlier.value, row["value"], rel_tol=_SAME_VALUE)
            if row["series"] in closed or (same and earlier.unit == series[row["series"]].unit):
                continue
        row |= {
            "model_id": job.model_id,
            "version": job.model_version,
            "job_id": job.id,
            "issued_at": issued_at,
            "late": today > row["date"],
            "kind": "restated" if earlier else "live" if is_current else "backfill",
            "revision": revisions.get(key, -1) + 1,
        }
        added.append(row)
    if added:
        firsts = {(row["series"], row["origin"]): row for row in added}.values()
        session.connection().execute(insert(Forecast), added)
        session.connection().execute(
            insert(Issue), [_issue_for(row, series[row["series"]]) for row in firsts]
        )
    return added
