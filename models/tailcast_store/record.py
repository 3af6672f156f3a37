"""Read the append-only record of forecasts, whole or a page at a time."""

import datetime as dt
from collections import namedtuple
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import groupby
from operator import attrgetter, ge, le
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import ColumnElement, Row, Select, and_, null, select, true, type_coerce
from sqlalchemy.orm import Session
from sqlalchemy.types import NullType

from tailcast.forecasting.tracks import FORECAST_KEY
from tailcast_store import backfills, issues
from tailcast_store.issues import View
from tailcast_store.schema import Forecast, Issue, SavedModel

_TEXT, _INSTANT = pa.large_string(), pa.timestamp("us", "UTC")
_OF_THE_ROW = {
    **dict.fromkeys(["method", "period", "date", "measure", "kind"], _TEXT),
    **dict.fromkeys(["level", "value", "raw_value"], pa.float64()),
    **dict.fromkeys(["horizon", "members", "revision"], pa.int64()),
}
_OF_THE_ISSUE = {
    **dict.fromkeys(["series", "origin", "job_id", "unit"], _TEXT),
    "version": pa.int64(),
    **dict.fromkeys(["issued_at", "withdrawn_at"], _INSTANT),
}
_TYPES = _OF_THE_ROW | _OF_THE_ISSUE | {"late": pa.bool_()}
_ISSUES = _OF_THE_ISSUE | {"id": pa.int64(), "served": pa.bool_()}
_CELLS = _OF_THE_ROW | {"place": pa.int64(), "issue": pa.int64()}
_PAGE_ROWS = 120_000
_IDS_AT_A_TIME = 10_000
_Backfilled = namedtuple("_Backfilled", list(_TYPES))  # type: ignore[misc]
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
    with_restated: bool = False
    """Whether the issues' restated rows come too, whatever is asked of a row."""


class _Test(NamedTuple):
    """Of a column against a value."""

    in_sql: Callable[[Any, Any], ColumnElement[bool]]
    in_arrow: Callable[[pa.ChunkedArray, Any], pa.ChunkedArray]


_IN = _Test(lambda c, v: c.in_(v), lambda c, v: pc.is_in(c, pa.array(v, c.type)))
_NOT_IN = _Test(lambda c, v: c.not_in(v), lambda c, v: pc.invert(_IN.in_arrow(c, v)))
_AT_MOST, _AT_LEAST = _Test(le, pc.less_equal), _Test(ge, pc.greater_equal)


def _conditions(wanted: Wanted) -> Iterator[tuple[str, _Test, Any]]:
    """On what differs within an issue."""
    for name, values in wanted.among.items():
        if name in _OF_THE_ROW:
            yield name, _IN, list(values)
    if wanted.without_levels:
        yield "level", _NOT_IN, list(wanted.without_levels)
    if wanted.highest_level:
        yield "level", _AT_MOST, wanted.highest_level
    if wanted.from_day:
        yield "date", _AT_LEAST, wanted.from_day
    if wanted.to_day:
        yield "date", _AT_MOST, wanted.to_day
    if wanted.view == "first":
        yield "revision", _IN, [0]


def _in_sql(wanted: Wanted) -> ColumnElement[bool]:
    tests = (test.in_sql(getattr(Forecast, c), value) for c, test, value in _conditions(wanted))
    matches = and_(true(), *tests)
    return matches | (Forecast.kind == "restated") if wanted.with_restated else matches


def _narrowed(cells: pa.Table, wanted: Wanted) -> pa.Table:
    tests = [test.in_arrow(cells[c], value) for c, test, value in _conditions(wanted)]
    return cells.filter(reduce(pc.and_, tests)) if tests else cells


def _with_issues(*columns: Any) -> Select[Any]:
    """Joined in the order of the record's index."""
    shared = ("model_id", "origin", "version", "series", "job_id")
    same = and_(*(getattr(Forecast, name) == getattr(Issue, name) for name in shared))
    return select(*columns).join_from(Issue, Forecast, same)


def _untyped(columns: Iterable[Any]) -> list[ColumnElement[Any]]:
    """Converting whole columns is many times quicker than converting each cell."""
    return [type_coerce(column, NullType()) for column in columns]


def _table(found: Sequence[Sequence[Any]], types: Mapping[str, pa.DataType]) -> pa.Table:
    cells = list(zip(*found, strict=True)) or [()] * len(types)
    arrays = dict(zip(types, map(pa.array, cells), strict=True))
    for name in arrays.keys() & {"issued_at", "withdrawn_at"}:
        arrays[name] = arrays[name].cast(pa.timestamp("us"))
    return pa.table(arrays).cast(pa.schema(types))


def _frame(model: str, table: pa.Table) -> pd.DataFrame:
    table = table.append_column("model", pa.repeat(pa.scalar(model, _TEXT), len(table)))
    frame: pd.DataFrame = table.rename_columns({"job_id": "job"}).to_pandas(use_threads=False)
    return frame.assign(level=frame["level"].where(frame["level"] > 0))


def as_frame(model: str, issued: Sequence[Sequence[Any]]) -> pd.DataFrame:
    """What `rows_of` gave for the model of that name, as a table."""
    return _frame(model, _table(issued, _TYPES))


def issues_wanted(
    session: Session, model: SavedModel, wanted: Wanted, as_of: dt.datetime | None = None
) -> pa.Table:
    """By origin and then in the order of issue. Their rows never change, so can be read later."""
    given = {"version": wanted.versions} | {c: wanted.among.get(c) for c in ("series", "origin")}
    narrowed = [getattr(Issue, c).in_(values) for c, values in given.items() if values is not None]
    if wanted.from_origin:
        narrowed.append(Issue.origin_date >= wanted.from_origin)
    if wanted.to_day:
        narrowed.append(Issue.origin_date <= wanted.to_day)
    issue = issues.in_view(model, wanted.view, as_of, *narrowed)
    found = session.connection().execute(select(*_untyped(issue.c[name] for name in _ISSUES)))
    return _table(found.all(), _ISSUES).sort_by([("origin", "ascending"), ("id", "ascending")])


def _in_blocks(
    session: Session, model_id: int, issued: pa.Table
) -> Iterator[tuple[list[int], pa.Table]]:
    """For each block, the positions in `issued` that it has, and their cells."""
    if not len(at := np.flatnonzero(~issued["served"].to_numpy())):
        return
    keys = [issued[name].take(at).to_pylist() for name in ("job_id", "series", "origin")]
    positions = dict(zip(zip(*keys, strict=True), at.tolist(), strict=True))
    for job, series, block in backfills.blocks(session, model_id, *map(set, keys)):
        runs = pc.run_end_encode(block["origin"].chunk(0))
        own = [positions.get((job, series, origin), -1) for origin in runs.values.to_pylist()]
        owner = np.repeat(own, np.diff(runs.run_ends.to_numpy(), prepend=0))
        cells = block.drop_columns("origin").append_column("issue", pa.array(owner))
        yield [p for p in own if p >= 0], cells if min(own) >= 0 else cells.filter(owner >= 0)


def _cells(session: Session, model_id: int, issued: pa.Table, wanted: Wanted) -> pa.Table:
    """With each one's position in `issued` as `issue`."""
    in_blocks, parts = [], []
    for positions, cells in _in_blocks(session, model_id, issued):
        in_blocks += positions
        # At once, so that only what is wanted of a large book is ever in memory.
        parts.append(_narrowed(cells, wanted))
    if parts:
        bulk = pa.concat_tables(parts)
        kinds = pa.repeat(pa.scalar("backfill", _TEXT), len(bulk))
        parts = [bulk.append_column("kind", kinds).select(list(_CELLS))]
    ids = np.delete(issued["id"].to_numpy(), in_blocks)
    columns = [*(getattr(Forecast, name) for name in _OF_THE_ROW), Forecast.id, Issue.id]
    query = _with_issues(*_untyped(columns)).where(_in_sql(wanted))
    for some in np.split(ids, range(_IDS_AT_A_TIME, len(ids), _IDS_AT_A_TIME)):
        found = session.connection().execute(query.where(Issue.id.in_(some.tolist())))
        single = _table(found.all(), _CELLS)
        positions = pc.index_in(single["issue"], issued["id"]).cast(pa.int64())
        parts.append(single.drop_columns("issue").append_column("issue", positions))
    return pa.concat_tables(parts)


def _rows(session: Session, model_id: int, issued: pa.Table, wanted: Wanted) -> pa.Table:
    """With each one's issue in `id`, and `served`."""
    cells = _cells(session, model_id, issued, wanted)
    origins, jobs = (issued[name].to_numpy() for name in ("origin", "job_id"))
    written = np.cumsum(np.append(0, (origins[1:] != origins[:-1]) | (jobs[1:] != jobs[:-1])))
    order = np.lexsort((cells["place"].to_numpy(), written[cells["issue"].to_numpy()]))
    if (np.diff(order) < 0).any():
        cells = cells.take(order)
    of_issues = issued.take(cells["issue"])
    issued_on = issued["issued_at"].cast(pa.date32()).cast(_TEXT).take(cells["issue"])
    return pa.table(
        {name: cells[name] for name in _OF_THE_ROW}
        | {name: of_issues[name] for name in _ISSUES}
        | {"late": pc.greater(issued_on, cells["date"])}
    )


def read(session: Session, model: SavedModel, issued: pa.Table, wanted: Wanted) -> pd.DataFrame:
    """The rows of `issues_wanted`, or of one of their `pages`."""
    found = _frame(model.name, _rows(session, model.id, issued, wanted))
    if wanted.view == "standing" and found["revision"].any():
        place = found.groupby(FORECAST_KEY, sort=False, dropna=False).ngroup()
        found = found.loc[place.drop_duplicates(keep="last").sort_values().index]
    return found.reset_index(drop=True)


def rows(
    session: Session, model: SavedModel, wanted: Wanted, as_of: dt.datetime | None = None
) -> pd.DataFrame:
    """The model's rows by origin, and within one in the order in which they were first written."""
    return read(session, model, issues_wanted(session, model, wanted, as_of), wanted)


def _issues_a_page(session: Session, model: SavedModel, issued: pa.Table, wanted: Wanted) -> int:
    """Judged by what is wanted of each version's first issue, or else by all of it."""
    firsts = issued.take(np.unique(issued["version"].to_numpy(), return_index=True)[1])
    sample = _cells(session, model.id, firsts, replace(wanted, from_day=None, to_day=None))
    sample = sample if len(sample) else _cells(session, model.id, firsts, Wanted())
    return max(_PAGE_ROWS // int(np.bincount(sample["issue"].to_numpy()).max(initial=1)), 1)


def _cut(issued: pa.Table, column: str, size: int) -> list[pa.Table]:
    """One or more parts of about that size, which end only where the column changes."""
    starts = np.flatnonzero(np.diff(pd.factorize(issued[column].to_numpy())[0], prepend=-1))
    cuts = starts[np.flatnonzero(np.diff(starts // size)) + 1].tolist()
    return [issued[a:b] for a, b in zip([0, *cuts], [*cuts, len(issued)], strict=True)]


def pages(session: Session, model: SavedModel, issued: pa.Table, wanted: Wanted) -> list[pa.Table]:
    """`issues_wanted` cut between origins, into one or more parts whose rows fit in memory."""
    return _cut(issued, "origin", _issues_a_page(session, model, issued, wanted))


def pages_by_series(
    session: Session, model: SavedModel, issued: pa.Table, wanted: Wanted
) -> list[list[pa.Table]]:
    """Such parts for a few whole series at a time. Blocks are by series, so few are read twice."""
    size = _issues_a_page(session, model, issued, wanted)
    issued = issued.take(np.argsort(pd.factorize(issued["series"].to_numpy())[0], kind="stable"))
    return [_cut(some, "origin", 2 * size) for some in _cut(issued, "series", size)]


def rows_of(
    session: Session, issued: Iterable[Issue], among: Mapping[str, Collection[Any]] = {}
) -> list[Row[Any]]:
    """Some issues' rows, each as last restated. It avoids pandas, as lists call it often."""
    found: list[Any] = []
    wanted = Wanted(view="all", among=among)
    for is_served, group in groupby(sorted(issued, key=attrgetter("id")), attrgetter("served")):
        alike = list(group)
        if is_served:
            of_issue = {"unit": Issue.unit, "withdrawn_at": null()}
            columns = [of_issue[c] if c in of_issue else getattr(Forecast, c) for c in _TYPES]
            query = _with_issues(*columns).where(Issue.id.in_([issue.id for issue in alike]))
            found += session.execute(query.where(_in_sql(wanted)).order_by(Forecast.id))
            continue
        listed = _table([[getattr(i, c, None) for c in _ISSUES] for i in alike], _ISSUES)
        table = _rows(session, alike[0].model_id, listed, wanted)
        for row in table.select(list(_TYPES)).to_pylist():
            found.append(_Backfilled(**row | {"level": row["level"] or None}))
    return list({_key(row): row for row in found}.values())


def values_of(
    session: Session, served: Iterable[Issue], output: Mapping[str, Collection[Any]]
) -> dict[str, float]:
    """By series, one method's value of one output in some served issues, as last restated."""
    query = _with_issues(Forecast.series, Forecast.value).where(_in_sql(Wanted(among=output)))
    query = query.where(Issue.id.in_([issue.id for issue in served]))
    rows = session.connection().execute(query.order_by(Forecast.id))
    return {row.series: row.value for row in rows}
