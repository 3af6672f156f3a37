"""The append-only record of forecasts, and its views."""

import datetime as dt
import math
from typing import Any

import pandas as pd
import pyarrow as pa
from sqlalchemy import ColumnElement, func, insert, select, type_coerce
from sqlalchemy.orm import Session, aliased
from sqlalchemy.types import NullType

from tailcast.numerics.tracks import FORECAST_KEY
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


def rows(
    session: Session,
    model: SavedModel,
    *conditions: ColumnElement[bool],
    as_of: dt.datetime | None = None,
) -> pd.DataFrame:
    """The model's rows in the order in which they were written."""
    # Untyped, because converting whole columns is many times quicker than converting each cell.
    query = select(*(type_coerce(getattr(Forecast, column), NullType()) for column in _TYPES))
    query = query.where(Forecast.model_id == model.id, *conditions).order_by(Forecast.id)
    if as_of:
        query = query.where(Forecast.issued_at <= as_of)
    cells = list(zip(*session.connection().execute(query).all(), strict=True)) or [()] * len(_TYPES)
    table = pa.table({name: pa.array(values) for name, values in zip(_TYPES, cells, strict=True)})
    instants = table["issued_at"].cast(pa.timestamp("us"))
    table = table.set_column(list(_TYPES).index("issued_at"), "issued_at", instants)
    frame: pd.DataFrame = (
        table.cast(pa.schema(_TYPES)).to_pandas().rename(columns={"job_id": "job"})
    )
    return frame.assign(level=frame["level"].where(frame["level"] > 0), model=model.name)


def is_first_issue() -> ColumnElement[bool]:
    """From the first version to issue an origin, so that a later one does not rewrite history."""
    other = aliased(Forecast)
    in_force = select(func.min(other.version)).where(
        other.model_id == Forecast.model_id, other.origin == Forecast.origin
    )
    return (Forecast.revision == 0) & (Forecast.version == in_force.scalar_subquery())


def newest_issues(written: pd.DataFrame) -> pd.DataFrame:
    """One origin's rows from the newest version that issued it, with restatements applied."""
    issued = written[written["kind"] != "backfill"]
    issued = issued[issued["version"] == issued["version"].max()]
    position = issued.groupby(FORECAST_KEY, sort=False, dropna=False).ngroup()
    newest = position.drop_duplicates(keep="last").sort_values()
    standing: pd.DataFrame = issued.loc[newest.index]
    return standing


def newest_origin(session: Session, model: SavedModel, as_of: dt.datetime | None) -> str | None:
    if as_of is None:
        return model.origin
    return session.scalar(
        select(Forecast.origin)
        .where(Forecast.model_id == model.id, Forecast.kind == "live", Forecast.issued_at <= as_of)
        .order_by(Forecast.id.desc())
        .limit(1)
    )


def issue(
    session: Session,
    model: SavedModel,
    job: Job,
    forecasts: pd.DataFrame,
    live_origin: str | None,
    issued_at: dt.datetime,
) -> list[dict[str, Any]]:
    """Append what a run adds, and return those rows. The caller holds the model's lock.

    Rows for `live_origin` are live, or restated if they change a value. All others are backfill,
    written only where this version has nothing for that method and origin.
    """
    mine = (Forecast.model_id == model.id, Forecast.version == job.model_version)
    by_method = ["origin", "series", "method"]
    covered = session.execute(
        select(Forecast.origin, Forecast.series, Forecast.method)
        .where(*mine, Forecast.origin >= forecasts["origin"].min())
        .distinct()
    ).all()
    is_new = ~pd.MultiIndex.from_frame(forecasts[by_method]).isin([tuple(row) for row in covered])
    candidates = forecasts[is_new | (forecasts["origin"] == live_origin)].drop(columns="realized")
    standing = {
        tuple(getattr(row, column) for column in FORECAST_KEY): row
        for row in session.scalars(
            select(Forecast).where(*mine, Forecast.origin == live_origin).order_by(Forecast.id)
        )
    }
    today, added = issued_at.date().isoformat(), []
    for values in zip(*(candidates[name].tolist() for name in candidates), strict=True):
        row = dict(zip(candidates.columns, values, strict=True))
        row["level"] = None if math.isnan(row["level"]) else row["level"]
        earlier = standing.get(tuple(row[column] for column in FORECAST_KEY))
        if earlier and math.isclose(earlier.value, row["value"], rel_tol=_SAME_VALUE):
            continue
        first_kind = "live" if row["origin"] == live_origin else "backfill"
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
