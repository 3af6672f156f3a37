"""Read a file or a DataFrame: find its tables, choose one, and make it a dataset."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from tailcast.data.calendars import frequency_of
from tailcast.data.dataset import Dataset, Release
from tailcast.data.limits import limits
from tailcast.data.names import identifier, listing
from tailcast.data.publishers import to_dataset
from tailcast.data.reading.blocks import Block, find_blocks
from tailcast.data.reading.containers import maybe_mangled, open_grids
from tailcast.data.reading.dates import is_annual
from tailcast.data.reading.factsheets import unfold_months
from tailcast.data.reading.grid import Grid, quoted
from tailcast.data.reading.options import Habits, ReadOptions
from tailcast.data.reading.real_time import RealTimePeriods, from_vintage_columns, vintage_columns
from tailcast.data.reading.records import frame_grid
from tailcast.data.reading.tables import Table, read_block
from tailcast.data.reading.vintage_zips import (
    Files,
    from_vintage_files,
    unread_warnings,
    vintage_files,
)
from tailcast.data.units import ColumnUnit
from tailcast.errors import InputError, LimitError, remedy


@dataclass(frozen=True, eq=False)
class Reading:
    """A file as a dataset, with what its sender should know and the next file needs."""

    dataset: Dataset
    table: str
    """The sheet or block that was read."""
    tables: list[str]
    """Every sheet or block that could have been."""
    warnings: list[str]
    habits: Habits
    unreadable: dict[str, str]
    """By name, why a column of numbers was left out."""
    newest_file: tuple[str, bytes] | None = None
    """The name and content of the newest vintage's, where each came in a file of its own."""


def read_file(content: bytes, options: ReadOptions) -> Reading:
    """One table from a file in any of the formats."""
    if len(content) > limits().max_upload_bytes:
        raise LimitError(
            f"The file has {len(content):,} bytes; the limit is {limits().max_upload_bytes:,} "
            "(TAILCAST_MAX_UPLOAD_BYTES)."
        )
    if not options.table and len(files := vintage_files(content)) > 1:
        reading = read_vintage_files(files, options)
        return replace(reading, warnings=[*reading.warnings, *unread_warnings(content, files)])
    return _read(open_grids(content), options)


def read_vintage_files(files: Files, options: ReadOptions) -> Reading:
    """A history from one file for each vintage. What is said of it is said of the newest."""
    name, content = files[max(files)]
    readings: list[Reading] = []

    def read(file: bytes) -> Dataset:
        reading = _read(open_grids(file, packed=True), options)
        readings[:] = readings or [reading]
        return reading.dataset

    dataset = from_vintage_files(files, read)
    return replace(readings[0], dataset=dataset, newest_file=(name, content()))


def read_frame(frame: pd.DataFrame, options: ReadOptions) -> Reading:
    """A DataFrame, by the rules for a file."""
    return _read([frame_grid("", frame)], options)


def _named_blocks(grids: list[Grid], date_format: str | None) -> dict[str, Block]:
    named: dict[str, Block] = {}
    seen: Counter[str] = Counter()
    for grid in grids:
        blocks = [unfold_months(block) for block in find_blocks(grid, date_format)]
        for number, block in enumerate(blocks, 1):
            part = (block.title or f"Table {number}") if len(blocks) > 1 or not grid.name else ""
            name = "".join(filter(str.isprintable, f"{grid.name} {part}".strip()))[:200]
            seen[name] += 1
            named[name if seen[name] == 1 else f"{name} ({seen[name]})"] = block
    return named


def _words(name: str) -> set[str]:
    """French has titled one table both `Value Weight` and `Average Value Weighted`."""
    return {word.removesuffix("ed") for word in identifier(name).split("_")} - {"average"}


def _choose(wanted: str, usable: list[str], annual: list[str]) -> str:
    for fits in (
        lambda name: name == wanted,
        lambda name: _words(name) == _words(wanted),
        lambda name: _words(name) >= _words(wanted),
    ):
        if len(found := [name for name in usable if fits(name)]) == 1:
            return found[0]
        if not found and any(map(fits, annual)):
            raise InputError(
                f"The table {quoted(wanted)} is annual; a dataset is daily, weekly, monthly or "
                f"quarterly. Choose from {listing(map(quoted, usable))}."
            )
    raise InputError(
        f"{'Several tables match' if found else 'The file has no table'} {quoted(wanted)}. "
        f"Choose from {listing(map(quoted, found or usable))}."
    )


def _usable_and_annual(blocks: dict[str, Block]) -> tuple[list[str], list[str]]:
    annual = [n for n, b in blocks.items() if is_annual(b.grid.column(b.date_column, b.rows))]
    usable = [name for name in blocks if name not in annual]
    # A sheet of notes can hold a date too. It is read only to explain a file with nothing better.
    return [name for name in usable if blocks[name].holds_numbers()] or usable, annual


def tables_in(content: bytes, date_format: str | None) -> list[str]:
    """The sheets or blocks to choose from, whether or not each can be read."""
    if len(vintage_files(content)) > 1:
        return []
    return _usable_and_annual(_named_blocks(open_grids(content), date_format))[0]


def _read(grids: list[Grid], options: ReadOptions) -> Reading:
    if grid := next(filter(RealTimePeriods.fits, grids), None):
        name = grid.name or "Table 1"
        history = RealTimePeriods(grid, options).read()
        reading = Reading(history, name, [name], [], options.habits, {})
    else:
        reading = _read_blocks(grids, options)
    stated = {
        field: getattr(options, field) for field in ("table", "date_format", "decimal", "unit")
    }
    dataset = _in_unit(reading.dataset, options.unit) if options.unit else reading.dataset
    return replace(reading, dataset=dataset, habits=reading.habits.updated(**stated))


def _history(table: Table, others: list[Block], options: ReadOptions) -> Dataset | None:
    """If the table's columns are vintages. ALFRED goes on in further sheets when one is full."""
    if not (columns := vintage_columns(table)):
        return None
    for fault in table.unreadable.values():
        raise InputError(fault)
    for other in (read_block(block, options) for block in others):
        columns += vintage_columns(other) if other.periods.freq == table.periods.freq else []
    return from_vintage_columns(columns, frequency_of(table.periods))


def _read_blocks(grids: list[Grid], options: ReadOptions) -> Reading:
    if all(grid.height == 1 and grid.numbers is None for grid in grids):
        raise maybe_mangled("The file is one line, and a table needs a header and dated rows.")
    blocks = _named_blocks(grids, options.date_format or options.habits.date_format)
    usable, annual = _usable_and_annual(blocks)
    if annual and not usable:
        raise InputError(
            "The rows are dated by year alone. A dataset is daily, weekly, monthly or quarterly."
        )
    if not usable:
        raise InputError(
            "No dated rows of values were found. A table needs a header row, a column of dates "
            "such as 2024-01-31, 2024-01 or 2024Q1, and a column of numbers, separated by commas, "
            "semicolons or tabs. For other spellings of dates, set "
            + remedy("date_format.", on_screen="“Date format”.")
        )
    if set(usable) == set(known := options.habits.tables or ()):
        usable = list(known)
    wanted = options.table or (options.habits.table if len(usable) > 1 else None)
    name = _choose(wanted, usable, annual) if wanted else usable[0]
    try:
        table = read_block(blocks[name], options)
        rest = [blocks[other] for other in usable if other != name and not wanted]
        if history := _history(table, rest, options):
            # Every vintage lacks the periods after it, so missing cells are no news.
            return Reading(history, name, usable, blocks[name].warnings(), table.habits, {})
        dataset, warnings = to_dataset(table)
    except InputError as error:
        if len(usable) == 1:
            raise
        others = listing(quoted(other) for other in usable if other != name)
        raise type(error)(f"In {quoted(name)}: {error} Other tables: {others}.") from None
    if len(usable) > 1 and not wanted:
        warnings.append(f"The file holds {len(usable)} tables, and {quoted(name)} was read.")
    unreadable = {identifier(heading): fault for heading, fault in table.unreadable.items()}
    return Reading(dataset, name, usable, warnings, table.habits.updated(tables=usable), unreadable)


def _in_unit(dataset: Dataset, unit: ColumnUnit) -> Dataset:
    """Cells that showed 1.5% are decimals by now, though their sender thinks of them as percent."""
    notes = {
        column: note if (note.unit, unit) == ("decimal", "percent") else replace(note, unit=unit)
        for column, note in dataset.notes.items()
    }
    history = (Release(each.at, partial(_read_in_unit, each, unit)) for each in dataset.history)
    return replace(dataset, notes=notes, history=tuple(history))


def _read_in_unit(release: Release, unit: ColumnUnit, columns: Collection[str] | None) -> Dataset:
    return _in_unit(release.read(columns), unit)
