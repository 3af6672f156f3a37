"""Excel and OpenDocument workbooks."""

import marshal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from tailcast.data.limits import limits
from tailcast.data.reading.grid import Grid, quoted, require_size, texts_of
from tailcast.errors import InputError, LimitError

_SCRIPT = Path(__file__).with_name("workbook_process.py")
_TIMEOUT_SECONDS = 120
_TOO_LARGE = (b"memory allocation", b"MemoryError", b"exceed", b"too large")
_UNWORKED = (
    "Some formulas in this workbook have no saved result, and were read as empty. Open it in a "
    "spreadsheet program and save it again."
)


def read_workbook(content: bytes) -> list[Grid]:
    """Each sheet that holds anything, visible ones first."""
    max_cells = limits().max_cells
    memory = 2**28 + 64 * max_cells + 3 * limits().max_unpacked_bytes
    too_large = LimitError(
        f"The workbook spans more than the limit of {max_cells:,} cells (TAILCAST_MAX_CELLS). "
        "Delete stray cells far from the table, or save the sheet as CSV."
    )
    try:
        process = subprocess.run(
            [sys.executable, "-P", _SCRIPT, str(max_cells), str(memory)],
            input=content,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise too_large from None
    if process.returncode:
        if any(sign in process.stderr for sign in _TOO_LARGE):
            raise too_large
        *_, last_words = ["", *process.stderr.decode(errors="replace").splitlines()]
        raise InputError(
            f"The workbook could not be opened ({quoted(last_words.partition(': ')[2])}). If it "
            "has a password, remove it. If a spreadsheet program opens it, save it again there as "
            "xlsx or CSV."
        )
    sheets, has_unworked_formula = marshal.loads(process.stdout)
    warnings = [_UNWORKED] if has_unworked_formula else []
    grids = []
    for name, _, first_row, height, width, (numbers, positions, texts), percent_columns in sheets:
        require_size(height, width)
        source = np.zeros(height * width, np.int32)
        source[np.frombuffer(positions, np.int64)] = np.arange(1, len(texts) + 1)
        by_column = texts_of(["", *texts]).take(source.reshape(height, width).T.ravel())
        values = np.frombuffer(numbers).reshape(height, width).T.ravel()
        grid = Grid(name, height, width, by_column, values, first_row=first_row, warnings=warnings)
        grids.append(replace(grid, percent_columns=percent_columns))
    return grids
