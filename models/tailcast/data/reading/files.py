"""Read a file or a DataFrame: find its tables, choose one, and make it a dataset."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from tailcast.data.dataset import Dataset
from tailcast.data.limits import limits
from tailcast.data.names import identifier, listing
from tailcast.data.publishers import to_dataset
from tailcast.data.reading.blocks import Block, find_blocks
from tailcast.data.reading.containers import open_grids
from tailcast.data.reading.dates import is_annual
from tailcast.data.reading.factsheets import unfold_months
from tailcast.data.reading.grid import Grid, quoted
from tailcast.data.reading.records import frame_grid
from tailcast.data.reading.tables import ReadOptions, read_block
from tailcast.errors import InputError, LimitError


@dataclass(frozen=True, eq=False)
class Reading:
    dataset: Dataset
    table: str
    """The sheet or block that was read."""
    tables: list[str]
    """Every sheet or block that could have been."""
    warnings: list[str]


def read_file(content: bytes, options: ReadOptions) -> Reading:
    if len(content) > limits().max_upload_bytes:
        raise LimitError(
            f"The file has {len(content):,} bytes; the limit is {limits().max_upload_bytes:,} "
            "(TAILCAST_MAX_UPLOAD_BYTES)."
        )
    return _read(open_grids(content), options)


def read_frame(frame: pd.DataFrame, options: ReadOptions) -> Reading:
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


def _read(grids: list[Grid], options: ReadOptions) -> Reading:
    blocks = _named_blocks(grids, options.date_format)
    annual = [n for n, b in blocks.items() if is_annual(b.grid.column(b.date_column, b.rows))]
    usable = [name for name in blocks if name not in annual]
    # A sheet of notes can hold a date too. It is read only to explain a file with nothing better.
    usable = [name for name in usable if blocks[name].holds_numbers()] or usable
    if annual and not usable:
        raise InputError(
            "The rows are dated by year alone. A dataset is daily, weekly, monthly or quarterly."
        )
    if not usable:
        raise InputError(
            "No dated rows of values were found. A table needs a header row, a column of dates "
            "such as 2024-01-31, 2024-01 or 2024Q1, and a column of numbers, separated by commas, "
            "semicolons or tabs. For other spellings of dates, set date_format."
        )
    name = _choose(options.table, usable, annual) if options.table else usable[0]
    try:
        dataset, warnings = to_dataset(read_block(blocks[name], options))
    except InputError as error:
        if len(usable) == 1:
            raise
        others = listing(quoted(other) for other in usable if other != name)
        raise type(error)(f"In {quoted(name)}: {error} Other tables: {others}.") from None
    if len(usable) > 1 and not options.table:
        warnings.append(f"The file holds {len(usable)} tables, and {quoted(name)} was read.")
    return Reading(dataset, name, usable, warnings)
