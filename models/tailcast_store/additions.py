"""What a run adds to the record. It is worked out first, so that the transaction only writes."""

import datetime as dt
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import insert
from sqlalchemy.orm import Session

from tailcast.data.calendars import from_ordinals, last_days, parse_labels
from tailcast.forecasting.series import Series
from tailcast.forecasting.tracks import FORECAST_KEY
from tailcast_store import backfills, record
from tailcast_store.database import insert_columns
from tailcast_store.record import Wanted
from tailcast_store.schema import Backfill, Forecast, Issue, Job, SavedModel

# Another processor may round differently; that is no restatement.
_SAME_VALUE = 1e-9
_MOST_ORIGINS_NAMED = 1_000
_ISSUE = ["series", "origin"]


@dataclass(frozen=True)
class Additions:
    """Rows for three tables, less what only the transaction knows."""

    served: pd.DataFrame
    """The live and restated rows."""
    blocks: list[dict[str, Any]]
    issues: list[dict[str, Any]]


def _among(rows: pd.DataFrame, others: pd.DataFrame, columns: list[str]) -> Any:
    return pd.MultiIndex.from_frame(rows[columns]).isin(pd.MultiIndex.from_frame(others[columns]))


def _on_record(session: Session, model: SavedModel, job: Job, pairs: pd.DataFrame) -> pd.DataFrame:
    """Every row that the job's version has for these series and origins."""
    assert job.model_version is not None
    origins = pairs["origin"].unique()
    among = {"origin": origins.tolist()} if len(origins) <= _MOST_ORIGINS_NAMED else {}
    wanted = Wanted(view="all", versions=[job.model_version], among=among)
    issued = record.issues_wanted(session, model, wanted)
    issued = issued.filter(_among(issued.select(_ISSUE).to_pandas(), pairs, _ISSUE))
    return record.read(session, model, issued, wanted).fillna({"level": 0.0})


def _news(
    rows: pd.DataFrame, earlier: pd.DataFrame, units: Mapping[str, str], closed: Collection[str]
) -> pd.DataFrame:
    """The rows that add something to the `earlier` ones, with their kind and revision."""
    valid = earlier[earlier["is_valid"]]
    rows = rows[rows["current"] | ~_among(rows, valid, [*_ISSUE, "method"])]

    def last(found: pd.DataFrame) -> pd.DataFrame:
        newest = found.sort_values("revision").drop_duplicates(FORECAST_KEY, keep="last")
        return rows[FORECAST_KEY].merge(newest, "left", FORECAST_KEY).set_axis(rows.index)

    standing = last(valid[valid["served"]])
    restates = standing["value"].notna()
    is_same = np.isclose(standing["value"], rows["value"], rtol=_SAME_VALUE, atol=0)
    is_same &= (standing["unit"] == rows["series"].map(units)).to_numpy()
    revisions = (last(earlier)["revision"].fillna(-1) + 1).astype(int)
    rows = rows.assign(restates=restates, revision=revisions)
    news: pd.DataFrame = rows[~restates | ~(is_same | rows["series"].isin(closed))]
    return news


def _issues(
    rows: pd.DataFrame, series: Mapping[str, Series], hindsight: Collection[str]
) -> list[dict[str, Any]]:
    firsts = rows[[*_ISSUE, "current"]].drop_duplicates(_ISSUE)
    frequency = next(iter(series.values())).frequency
    days = last_days(from_ordinals(parse_labels(firsts["origin"], frequency), frequency))
    return [
        {"series": name, "origin": origin, "origin_date": day, "served": is_current}
        | {"frequency": frequency, "unit": series[name].unit}
        | {"hindsight": is_current and name in hindsight}
        for (name, origin, is_current), day in zip(firsts.to_numpy().tolist(), days, strict=True)
    ]


def _served(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(kind=np.where(rows["restates"], "restated", "live"))
    return rows[[name for name in map(str, rows) if hasattr(Forecast, name)]]


def prepare(
    session: Session,
    model: SavedModel,
    job: Job,
    forecasts: Iterable[pd.DataFrame],
    series: Mapping[str, Series],
    *,
    withdrawn: Collection[Issue],
    reinstated: Collection[Issue],
    closed: Collection[str],
    hindsight: Collection[str],
) -> Additions:
    """For the record as it will be once those issues are withdrawn and reinstated.

    `forecasts` come in parts of whole origins. The rows marked `current` are live, or restate a
    standing row whose value they change, unless their series is `closed`. The others are backfill,
    which is written once. `hindsight` names the series whose current forecast has its outcome in
    the store.
    """
    served, blocks, issued = [], list[dict[str, Any]](), []
    units = {name: each.unit for name, each in series.items()}
    gone, back = ([issue.id for issue in some] for some in (withdrawn, reinstated))
    for part in forecasts:
        rows = part.drop(columns=["realized", "unit"], errors="ignore").fillna({"level": 0.0})
        rows = rows.assign(place=np.arange(len(rows)), revision=0, restates=False)
        earlier = _on_record(session, model, job, rows[_ISSUE].drop_duplicates())
        if len(earlier):
            stays = earlier["withdrawn_at"].isna() & ~earlier["id"].isin(gone)
            earlier = earlier.assign(is_valid=stays | earlier["id"].isin(back))
            rows = _news(rows, earlier, units, closed)
        served.append(_served(rows[rows["current"]]))
        blocks += backfills.pack(rows[~rows["current"]])
        issued += _issues(rows, series, hindsight)
    return Additions(pd.concat(served), blocks, issued)


def write(session: Session, job: Job, additions: Additions, issued_at: dt.datetime) -> None:
    """The caller holds the model's lock."""
    of_the_run = {"model_id": job.model_id, "job_id": job.id}
    issued = of_the_run | {"version": job.model_version, "issued_at": issued_at}
    if len(served := additions.served):
        served = served.assign(late=served["date"] < issued_at.date().isoformat())
        insert_columns(session, Forecast, {str(c): served[c].tolist() for c in served}, **issued)
    for table, rows in (
        (Backfill, [block | of_the_run for block in additions.blocks]),
        (Issue, [issue | issued for issue in additions.issues]),
    ):
        if rows:
            session.connection().execute(insert(table), rows)
