"""The append-only record of forecasts, and its views."""

import datetime as dt
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import pandas as pd
import pyarrow as pa
from sqlalchemy import ColumnElement, Row, func, insert, select, type_coerce
from sqlalchemy.orm import Session, aliased
from sqlalchemy.types import NullType

from tailcast.forecasting.tracks import FORECAST_KEY
from tailcast_store.schema import Forecast, Job, SavedModel

_TYPES = {
    **dict.fromkeys(["series", "method", "origin", "period", "date", "measure"], pa.string()),
    **dict.fromkeys(["job_id", "kind"], pa.string()),
    **dict.fromkeys(["level", "value", "raw_value"], pa.float64()),
    **dict.fromkeys(["horizon", "members", "version", "revision"], pa.int64()),
    "issued_at": pa.timestamp("us", "UTC"),
    "late": pa.bool_(),
}
# Another processor may round differently; that is no restatement.
_SAME_VALUE = 1e-9
_key = attrgetter(*FORECAST_KEY)


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """Which of a model's rows to read."""

    among: Mapping[str, Collection[Any]] = field(default_factory=dict)
    """By column, the values that it may have."""
    without_levels: Collection[float] = ()
    from_day: str | None = None
    to_day: str | None = None
    first_issues: bool = True
    """Only each origin's first rows, from the first version to issue it."""


def _conditions(wanted: Wanted) -> Iterator[ColumnElement[bool]]:
    for column, values in wanted.among.items():
        yield getattr(Forecast, column).in_(values)
    if wanted.without_levels:
        yield Forecast.level.not_in(wanted.without_levels)
    if wanted.from_day:
        yield Forecast.date >= wanted.from_day
    if wanted.to_day:
        yield Forecast.date <= wanted.to_day
    if wanted.first_issues:
        other = aliased(Forecast)
        in_force = select(func.min(other.version)).where(
            other.model_id == Forecast.model_id, other.origin == Forecast.origin
        )
        in_force = in_force.where(other.series == Forecast.series)
        yield (Forecast.revision == 0) & (Forecast.version == in_force.scalar_subquery())


def _of(model: SavedModel, as_of: dt.datetime | None) -> ColumnElement[bool]:
    own = Forecast.model_id == model.id
    return own & (Forecast.issued_at <= as_of) if as_of else own


def as_frame(model: SavedModel, issued: Sequence[Sequence[Any]]) -> pd.DataFrame:
    """Rows of the record as a table."""
    cells = list(zip(*issued, strict=True)) or [()] * len(_TYPES)
    table = pa.table({name: pa.array(values) for name, values in zip(_TYPES, cells, strict=True)})
    instants = table["issued_at"].cast(pa.timestamp("us"))
    table = table.set_column(list(_TYPES).index("issued_at"), "issued_at", instants)
    frame: pd.DataFrame = (
        table.cast(pa.schema(_TYPES)).to_pandas().rename(columns={"job_id": "job"})
    )
    return frame.assign(level=frame["level"].where(frame["level"] > 0), model=model.name)


def rows(
    session: Session, model: SavedModel, wanted: Wanted, as_of: dt.datetime | None = None
) -> pd.DataFrame:
    """The model's rows by origin, and within one in the order in which they were written."""
    # Untyped, because converting whole columns is many times quicker than converting each cell.
    query = select(*(type_coerce(getattr(Forecast, column), NullType()) for column in _TYPES))
    query = query.where(_of(model, as_of), *_conditions(wanted)).order_by(Forecast.id)
    found = as_frame(model, session.connection().execute(query).all())
    return found.sort_values("origin", kind="stable", ignore_index=True)


def _newest_origins(
    session: Session, model: SavedModel, as_of: dt.datetime | None
) -> dict[str, str]:
    if as_of is None:
        return {name: issued["origin"] for name, issued in model.issued.items()}
    live = select(func.max(Forecast.id)).where(_of(model, as_of), Forecast.kind == "live")
    newest = Forecast.id.in_(live.group_by(Forecast.series))
    return dict(session.execute(select(Forecast.series, Forecast.origin).where(newest)).all())


def current(
    session: Session, model: SavedModel, as_of: dt.datetime | None = None
) -> list[Row[Any]]:
    """Each series' rows for its newest origin, from the newest version, as last restated."""
    origins = _newest_origins(session, model, as_of)
    query = select(*(getattr(Forecast, column) for column in _TYPES)).where(
        _of(model, as_of), Forecast.origin.in_(set(origins.values())), Forecast.kind != "backfill"
    )
    issued = session.execute(query.order_by(Forecast.id)).all()
    issued = [row for row in issued if row.origin == origins.get(row.series)]
    version = max((row.version for row in issued), default=0)
    return list({_key(row): row for row in issued if row.version == version}.values())


def previous_value(
    session: Session, model: SavedModel, row: Row[Any], as_of: dt.datetime
) -> float | None:
    """The same output at the origin before, as the row's version first issued it."""
    same = {
        name: getattr(row, name) for name in ("version", "series", "method", "horizon", "measure")
    }
    earlier = select(Forecast.value).filter_by(**same, level=row.level or 0.0)
    earlier = earlier.where(_of(model, as_of), Forecast.origin < row.origin)
    return session.scalar(earlier.order_by(Forecast.origin.desc(), Forecast.id).limit(1))


def last_issuer(
    session: Session, model: SavedModel, version: int, series: str, as_of: dt.datetime | None
) -> Job:
    """The version's last run that added to a series' record."""
    issuers = select(Job).join(Forecast).filter_by(version=version, series=series)
    return session.scalars(
        issuers.where(_of(model, as_of)).order_by(Job.number.desc()).limit(1)
    ).one()


def issue(
    session: Session,
    model: SavedModel,
    job: Job,
    forecasts: pd.DataFrame,
    live_origins: Mapping[str, str],
    issued_at: dt.datetime,
) -> list[dict[str, Any]]:
    """Append what a run adds, and return those rows. The caller holds the model's lock.

    Rows for a series' entry in `live_origins` are live, or restated if they change a value. All
    others are backfill, written only where this version has nothing for that method and origin.
    """
    mine = (Forecast.model_id == model.id, Forecast.version == job.model_version)
    by_method = ["origin", "series", "method"]
    covered = session.execute(
        select(Forecast.origin, Forecast.series, Forecast.method)
        .where(*mine, Forecast.origin >= forecasts["origin"].min())
        .distinct()
    ).all()
    is_new = ~pd.MultiIndex.from_frame(forecasts[by_method]).isin([tuple(row) for row in covered])
    is_live = forecasts["origin"] == forecasts["series"].map(live_origins)
    candidates = forecasts[is_new | is_live].drop(columns="realized")
    on_record = select(Forecast).where(*mine, Forecast.origin.in_(set(live_origins.values())))
    standing = {_key(row): row for row in session.scalars(on_record.order_by(Forecast.id))}
    today, added = issued_at.date().isoformat(), []
    for values in zip(*(candidates[name].tolist() for name in candidates), strict=True):
        row = dict(zip(candidates.columns, values, strict=True))
        row["level"] = None if math.isnan(row["level"]) else row["level"]
        earlier = standing.get(tuple(row[column] for column in FORECAST_KEY))
        if earlier and math.isclose(earlier.value, row["value"], rel_tol=_SAME_VALUE):
            continue
        first_kind = "live" if row["origin"] == live_origins.get(row["series"]) else "backfill"
        row |= {
            "model_id": model.id,
            "version": job.model_version,
            "job_id": job.id,
            "issued_at": issued_at,
            "late": today > row["date"],
            "kind": "restated" if earlier else first_kind,
            "revision": earlier.revision + 1 if earlier else 0,
        }
        added.append(row)
    if added:
        session.connection().execute(insert(Forecast), added)
    return added
