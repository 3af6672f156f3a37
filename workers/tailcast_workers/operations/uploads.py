"""From a file to the next vintage: what would change, whether to hold it back, and storing it."""

import datetime as dt
import hashlib
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from sqlalchemy.orm import Session

from tailcast.data import continuity, revisions, slips
from tailcast.data.calendars import label
from tailcast.data.dataset import Dataset, Release
from tailcast.data.gaps import gaps
from tailcast.data.names import listing
from tailcast.data.reading.files import Reading, read_file
from tailcast.data.reading.grid import quoted
from tailcast.data.reading.options import DecimalMark, Habits, ReadOptions
from tailcast.data.scale_checks import rescaled_columns
from tailcast.data.units import ColumnUnit
from tailcast.errors import InputError, remedy
from tailcast_store import audit, clock, datasets, histories
from tailcast_store.database import database
from tailcast_store.errors import ConflictError
from tailcast_store.schema import StoredDataset, Vintage
from tailcast_workers.operations import real_time_uploads
from tailcast_workers.operations.refits import queue_refits_for
from tailcast_workers.sources.settings import Source

Mode = Literal["replace", "append"]

_CLOCK_SKEW = dt.timedelta(minutes=5)


@dataclass(frozen=True)
class UploadOptions:
    """As the route's query describes them."""

    mode: Mode = "replace"
    table: str | None = None
    date_format: str | None = None
    decimal: DecimalMark | None = None
    published_at: dt.datetime | None = None
    complete_through: dt.date | None = None
    dry_run: bool = False
    confirm: bool = False
    unit: ColumnUnit | None = None
    filename: str | None = None


@dataclass(frozen=True, eq=False)
class Upload:
    """A file that has been read, on its way to a dataset."""

    name: str
    original: bytes
    reading: Reading
    options: UploadOptions
    source: Source | None = None
    """Set when the file was fetched."""


@dataclass(eq=False)
class Proposal:
    """What an upload means for the dataset as it stands."""

    upload: Upload
    vintages_seen: int
    previous: Vintage | None
    """The vintage in force when the file was published."""
    is_backdated: bool
    table: Dataset
    changes: revisions.Changes = field(default_factory=revisions.Changes)
    warnings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Why it is held back until confirmed."""
    is_new: bool = True
    vintage: Vintage | None = None
    """The vintage that holds `table`: `previous` if nothing changed, and none in a dry run."""
    gaps: dict[str, list[str]] = field(default_factory=dict)
    outdated_units: set[str] = field(default_factory=set)
    """Columns whose unit, as the user once stated it, this file overturns."""
    releases: list[Release] = field(default_factory=list)
    """Those of a real-time file's vintages that the dataset lacks."""

    @property
    def objection(self) -> str | None:
        """Why it cannot be stored without `confirm`."""
        if not self.doubts or self.upload.options.confirm:
            return None
        more = f"; and {len(self.doubts) - 3} more like these" if len(self.doubts) > 3 else ""
        confirm = remedy("repeat the request with confirm=true", on_screen="tick “Store it anyway”")
        fix = f"Correct the file or, if it is right as it is, {confirm}."
        if self.upload.source:
            fix = "If they are right, confirm the fetch."
        return (
            f"The new data for {self.upload.name} are held back, and nothing was stored: "
            f"{'; '.join(self.doubts[:3])}{more}. {fix}"
        )


def _publication(upload: Upload, current: Vintage | None) -> dt.datetime:
    now, options = clock.now(), upload.options
    if upload.reading.dataset.history:
        if options.published_at or options.mode == "append":
            raise InputError(
                "A real-time file dates its own vintages, which are added to those stored. Leave "
                + remedy(
                    "published_at and mode out.",
                    on_screen="“Published on” empty, and choose “Replace them”.",
                )
            )
        return real_time_uploads.publication_time(upload.reading.dataset, current)
    floor = current.published_at if current else None
    if (at := options.published_at) is None:
        return max(now, floor or now)
    if at > now + _CLOCK_SKEW:
        option = remedy("published_at", on_screen="“Published on”")
        raise InputError(f"{option} is in the future; the time is {now:%Y-%m-%dT%H:%M}Z.")
    # A bare date cannot be ordered within its day, so it follows what that day already has.
    return floor if floor and at.time() == dt.time.min and at.date() == floor.date() else at


def _complete_through(options: UploadOptions, old: Dataset | None, new: Dataset) -> dt.date | None:
    if options.complete_through:
        if options.complete_through > clock.now().date() + dt.timedelta(days=7):
            option = remedy("complete_through", on_screen="“Complete through”")
            raise InputError(f"{option} is more than a week in the future.")
        return options.complete_through
    if old and old.frequency == new.frequency and new.frame.index[-1] >= old.frame.index[-1]:
        return old.complete_through
    return None


def _continue_fetched(proposal: Proposal, old: Dataset) -> None:
    """Publishers only add to the end, but FRED keeps just ten years of some series."""
    rows, new = old.frame.index, proposal.table
    if new.frame.columns.intersection(old.frame.columns).empty:
        proposal.doubts.append("the publisher's file has none of the stored columns")
    elif new.frame.index[-1] < rows[-1]:
        proposal.doubts.append(
            f"the publisher's file ends in {label(new.frame.index[-1])} but the stored data in "
            f"{label(rows[-1])}, so it may be cut off or out of date"
        )
    elif new.frame.index[0] > rows[0]:
        if joined := revisions.with_earlier_rows(old, new):
            proposal.table = joined
        else:
            proposal.doubts.append(
                f"the publisher's file starts only in {label(new.frame.index[0])} and differs "
                "throughout from the stored data, whose earlier rows would be dropped"
            )


def _append(proposal: Proposal, old: Dataset) -> None:
    is_stated = proposal.upload.options.unit is not None
    rows, doubts = continuity.in_stored_units(old, proposal.table, is_stated=is_stated)
    proposal.table = revisions.upsert(old, rows)
    proposal.doubts += doubts


def _replace(proposal: Proposal, old: Dataset) -> None:
    upload, new = proposal.upload, proposal.table
    proposal.outdated_units = rescaled_columns(old, new)
    if not upload.options.unit:
        proposal.table = continuity.inheriting_units(old, new, proposal.outdated_units)
    if old.frequency != new.frequency or proposal.is_backdated:
        return
    if new.history:
        # Columns come and go between vintages, and those stored stay in the history.
        if new.frame.columns.intersection(old.frame.columns).empty:
            proposal.doubts.append("the file has none of the stored columns")
        proposal.doubts += slips.removed_rows(old, new)
    elif upload.source:
        _continue_fetched(proposal, old)
    else:
        proposal.doubts += slips.removals(old, new)


def _overturned(upload: Upload, old: Dataset | None, stated: dict[str, Any]) -> set[str]:
    """A later word on a unit replaces an earlier one. Appended rows are converted instead."""
    read = upload.reading.dataset
    return {
        column
        for column in stated.keys() & read.notes.keys()
        if upload.options.mode == "replace" or old is None or column not in old.frame
        if upload.options.unit or (read.note(column).unit, stated[column]) == ("decimal", "percent")
    }


def _compare(proposal: Proposal, old: Dataset | None) -> None:
    new, unreadable = proposal.table, proposal.upload.reading.unreadable
    changes = proposal.changes = revisions.compare(old, new)
    proposal.is_new = (
        old is None
        or changes != revisions.Changes()
        or old.complete_through != new.complete_through
        or not revisions.same_notes(old.described(), new)
        or bool(proposal.outdated_units)
    )
    if proposal.upload.reading.dataset.history:
        proposal.is_new = bool(proposal.releases) or (proposal.is_new and not proposal.is_backdated)
    for column in unreadable.keys() & set(old.frame.columns) if old else ():
        raise InputError(unreadable[column])
    if not proposal.is_new:
        proposal.doubts.clear()
        return
    proposal.doubts[:0] = slips.doubts(old, new)
    if proposal.upload.source and changes.columns_removed:
        proposal.warnings.append(f"These columns are gone: {listing(changes.columns_removed)}.")


def _describe(proposal: Proposal) -> None:
    """Name what the table lacks: periods inside a column's span, and final values at its end."""
    proposal.gaps = gaps(proposal.table)
    if holed := [f"{column} ({listing(spans, 3)})" for column, spans in proposal.gaps.items()]:
        proposal.warnings.append(f"There are gaps in {listing(holed, 5)}.")
    if (kept := proposal.upload.reading.newest_file) and not proposal.upload.source:
        proposal.warnings.append(
            f"Every vintage's numbers are kept, but of the zip's files only {quoted(kept[0])}. "
            "Keep the zip if you need the others as they came."
        )
    if starts := {note.unfinished for note in proposal.table.notes.values() if note.unfinished}:
        proposal.warnings.append(
            f"Values from {min(starts)} on date from before their period ended. Surveys aside, "
            "they are not modelled until they are sent again, or said to be complete."
        )


def propose(session: Session, upload: Upload) -> Proposal:
    """Work out the next vintage and any doubts about it, storing nothing."""
    name, options = upload.name, upload.options
    seen = datasets.count_vintages(session, name)
    current = datasets.latest_vintage(session, name)
    published_at = _publication(upload, current)
    previous = current
    if current and published_at < current.published_at:
        previous = datasets.latest_vintage(session, name, published_by=published_at)
    stated = dataset.units if (dataset := session.get(StoredDataset, name)) else {}
    old = replace(datasets.load(session, previous.id), units=stated) if previous else None
    table = continuity.with_usual_unit(old, upload.reading.dataset, upload.reading.habits.unit)
    proposal = Proposal(upload, seen, previous, previous is not current, table)
    proposal.warnings += upload.reading.warnings
    if current and proposal.is_backdated:
        later = f"the vintage of {current.published_at:%Y-%m-%dT%H:%M:%S}Z"
        if options.mode == "append":
            raise ConflictError(
                f"Rows published before {later} cannot be appended to it. "
                + remedy("Leave published_at out.", on_screen="Leave “Published on” empty.")
            )
        proposal.warnings.append(f"This serves only backtests and past views: {later} is newer.")
    if old:
        (_append if options.mode == "append" else _replace)(proposal, old)
    outdated = (proposal.outdated_units & stated.keys()) | _overturned(upload, old, stated)
    proposal.outdated_units = set() if proposal.is_backdated else outdated
    proposal.table = replace(
        proposal.table,
        complete_through=_complete_through(options, old, proposal.table),
        as_of=published_at.date(),
        units={c: unit for c, unit in stated.items() if c not in proposal.outdated_units},
    ).described()
    if upload.reading.dataset.history:
        last = histories.last_stored(session, name, dated_only=False)
        stored = histories.load(session, last) if last else ()
        proposal.releases = real_time_uploads.new_releases(upload.reading.dataset, stored)
    _compare(proposal, old)
    _describe(proposal)
    if options.confirm:
        # What follows a semicolon is a fix, worded for whoever sent the file.
        overruled = (doubt.partition("; ")[0] for doubt in proposal.doubts[:3])
        proposal.warnings += [f"Confirmed, although {doubt}." for doubt in overruled]
    if not proposal.is_new:
        proposal.vintage = previous or current
    elif not options.dry_run and not proposal.objection:
        proposal.vintage = _vintage(session, proposal, published_at)
    return proposal


def _vintage(session: Session, proposal: Proposal, published_at: dt.datetime) -> Vintage:
    upload = proposal.upload
    # A zip of vintages is many times the size of the numbers in it, all of which are kept.
    filename, original = upload.reading.newest_file or (upload.options.filename, upload.original)
    vintage = datasets.new_vintage(session, upload.name, proposal.table, original)
    if proposal.releases:
        histories.attach(vintage, proposal.table, proposal.releases)
    vintage.is_dated = bool(upload.options.published_at or proposal.releases)
    vintage.number, vintage.published_at = proposal.vintages_seen + 1, published_at
    vintage.changes, vintage.warnings = asdict(proposal.changes), proposal.warnings
    vintage.upload = {
        "mode": upload.options.mode,
        "table": upload.reading.table,
        "date_format": upload.options.date_format,
        "decimal": upload.options.decimal,
        "unit": upload.options.unit,
        "filename": filename,
        "source": upload.source.model_dump() if upload.source else None,
        "sha256": hashlib.sha256(upload.original).hexdigest(),
    }
    return vintage


def settle(session: Session, proposal: Proposal) -> Proposal:
    """Lock the dataset, and work the proposal out again if another writer came first."""
    name = proposal.upload.name
    datasets.lock(session, name)
    current = datasets.latest_vintage(session, name)
    is_fresh = datasets.count_vintages(session, name) == proposal.vintages_seen and (
        current is None or (proposal.previous is not None and proposal.previous.id == current.id)
    )
    # A vintage that a failed transaction has flushed is not reused.
    was_tried = proposal.is_new and proposal.vintage and proposal.vintage.id is not None
    return proposal if is_fresh and not was_tried else propose(session, proposal.upload)


def store(session: Session, proposal: Proposal) -> bool:
    """Store a settled proposal. True if it changes what models see."""
    if proposal.objection:
        raise ConflictError(proposal.objection)
    upload, dataset = proposal.upload, session.get_one(StoredDataset, proposal.upload.name)
    if not proposal.is_backdated and not upload.source:
        dataset.habits = asdict(upload.reading.habits)
    if not proposal.is_new or proposal.vintage is None:
        return False
    session.add(proposal.vintage)
    session.flush()
    dataset.units = {c: u for c, u in dataset.units.items() if c not in proposal.outdated_units}
    if dataset.is_sample and upload.options.mode == "replace" and not proposal.is_backdated:
        dataset.is_sample, dataset.description = False, ""
    audit.record(
        session,
        "dataset.fetch" if upload.source else "dataset.upload",
        upload.name,
        vintage=proposal.vintage.id,
        confirmed=bool(proposal.doubts),
    )
    return not proposal.is_backdated or bool(proposal.releases)


def store_upload(name: str, content: bytes, options: UploadOptions) -> Proposal:
    """Read a file and store it as the next vintage, with a run of each model that follows it."""
    with database().read() as session:
        current = datasets.latest_vintage(session, name)
        frequency = datasets.load(session, current.id).frequency if current else None
        habits = Habits(**dataset.habits if (dataset := session.get(StoredDataset, name)) else {})
    stated = options.table, options.date_format, options.decimal
    reading = read_file(content, ReadOptions(*stated, frequency, options.unit, habits))
    with database().read() as session:
        proposal = propose(session, Upload(name, content, reading, options))
    if options.dry_run or (not proposal.is_new and reading.habits == habits):
        return proposal
    with database().write() as session:
        proposal = settle(session, proposal)
        if store(session, proposal):
            queue_refits_for(session, [name])
    return proposal
