"""How datasets, vintages and uploads are described."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from tailcast.data.calendars import labels, periods_of
from tailcast.data.dataset import ColumnNote, Release
from tailcast.data.revisions import Changes
from tailcast.data.units import ColumnUnit
from tailcast_store import datasets, histories
from tailcast_store.database import Session
from tailcast_store.schema import StoredDataset, Vintage
from tailcast_workers.operations.uploads import Proposal
from tailcast_workers.sources.settings import Source

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 5, 100


class _Contents(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    vintage: str | None = None
    frequency: str | None = None
    start: str | None = None
    end: str | None = None
    rows: int = 0
    columns: list[str] = []
    published_at: dt.datetime | None = None
    complete_through: dt.date | None = None


def _contents(vintage: Vintage | None) -> dict[str, Any]:
    if vintage is None:
        return {}
    return {
        "vintage": vintage.id,
        "frequency": vintage.frequency,
        "start": vintage.first_period,
        "end": vintage.last_period,
        "rows": vintage.row_count,
        "columns": vintage.column_names,
        "published_at": vintage.published_at,
        "complete_through": vintage.complete_through,
    }


def _overridden(
    notes: Mapping[str, ColumnNote], field: str, stated: Mapping[str, Any]
) -> dict[str, ColumnNote]:
    return {c: replace(n, **{field: stated[c]}) if c in stated else n for c, n in notes.items()}


class HistoryReply(BaseModel):
    """How many vintages, and when the first and the last were published."""

    vintages: int
    first: dt.date
    last: dt.date

    @classmethod
    def of(cls, history: Sequence[Release]) -> Self | None:
        """None where there are none."""
        days = [at.date() for at in sorted({release.at for release in history})]
        return cls(vintages=len(days), first=days[0], last=days[-1]) if days else None


class DatasetReply(_Contents):
    """A dataset's settings and its current vintage."""

    name: str
    description: str
    is_sample: bool
    source: Source | None
    release_lags: dict[str, int]
    """The lags in force: your own, and otherwise the publisher's usual ones."""
    units: dict[str, ColumnUnit]
    """Your own. `notes` has those in force."""
    notes: dict[str, ColumnNote]
    created_at: dt.datetime
    refreshed_at: dt.datetime | None
    history: HistoryReply | None
    """Its publication history, which backtests follow."""

    @classmethod
    def of(cls, session: Session, dataset: StoredDataset) -> Self:
        """With the user's lags and units written over the file's."""
        vintage = datasets.latest_vintage(session, dataset.name)
        notes = {c: ColumnNote(**note) for c, note in vintage.notes.items()} if vintage else {}
        notes = _overridden(notes, "unit", dataset.units)
        usual = {column: note.release_lag for column, note in notes.items() if note.release_lag}
        last = histories.last_stored(session, dataset.name, dated_only=True)
        return cls(
            **_contents(vintage),
            history=HistoryReply.of(histories.load(session, last) if last else ()),
            name=dataset.name,
            description=dataset.description,
            is_sample=dataset.is_sample,
            source=Source(**dataset.source) if dataset.source else None,
            release_lags=usual | dataset.release_lags,
            units=dataset.units,
            notes=_overridden(notes, "release_lag", dataset.release_lags),
            created_at=dataset.created_at,
            refreshed_at=dataset.refreshed_at,
        )


class VintageReply(_Contents):
    """One version of a dataset."""

    number: int
    created_at: dt.datetime
    changes: Changes
    warnings: list[str]
    upload: dict[str, Any]
    """How the original arrived and was read, with its SHA-256."""

    @classmethod
    def of(cls, vintage: Vintage) -> Self:
        """Without loading its table."""
        own = ("number", "created_at", "changes", "warnings", "upload")
        return cls(**_contents(vintage), **{field: getattr(vintage, field) for field in own})


class UploadReply(_Contents):
    """How a file was read, and the dataset that it makes."""

    dataset: str
    stored: bool
    """False in a dry run, and when nothing changed."""
    changes: Changes
    warnings: list[str]
    needs_confirmation: bool
    """In a dry run: the real upload would be held back."""
    table: str
    tables: list[str]
    """The sheets or blocks that `table` can choose."""
    notes: dict[str, ColumnNote]
    history: HistoryReply | None
    """The vintages of a real-time file that the dataset did not have."""
    gaps: dict[str, list[str]]
    """By column, the latest spans without a value between its first and its last."""
    preview: list[dict[str, str | float | None]]
    """The first and last rows of the file, as read. A column named `period` is `period_` here."""

    @classmethod
    def of(cls, proposal: Proposal) -> Self:
        """For an upload that was stored, changed nothing, or was a dry run."""
        upload, table = proposal.upload, proposal.table
        start, end = labels(periods_of(table.frame)[[0, -1]])
        read = upload.reading.dataset.frame.iloc[:, :_PREVIEW_COLUMNS]
        shown = read.drop(read.index[_PREVIEW_ROWS:-_PREVIEW_ROWS])
        shown = shown.rename(columns={"period": "period_"})
        rows = zip(labels(periods_of(shown)), shown.to_numpy().tolist(), strict=True)
        return cls(
            dataset=upload.name,
            vintage=proposal.vintage.id if proposal.vintage else None,
            stored=proposal.is_new and not upload.options.dry_run,
            frequency=table.frequency,
            start=start,
            end=end,
            rows=len(table.frame),
            columns=list(table.frame.columns),
            published_at=proposal.vintage.published_at if proposal.vintage else None,
            complete_through=table.complete_through,
            changes=proposal.changes,
            warnings=[*proposal.warnings, *filter(None, [proposal.objection])],
            needs_confirmation=proposal.objection is not None,
            table=upload.reading.table,
            tables=upload.reading.tables,
            notes=_overridden(table.notes, "unit", table.units),
            gaps=proposal.gaps,
            history=HistoryReply.of(proposal.releases),
            preview=[
                {"period": p, **dict(zip(shown.columns, row, strict=True))} for p, row in rows
            ],
        )
