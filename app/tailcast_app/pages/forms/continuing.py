"""Which stored dataset a file continues, if any, and what to call a new one."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from tailcast.data import revisions
from tailcast.data.dataset import Dataset
from tailcast.data.names import identifier
from tailcast.data.reading.files import read_file
from tailcast.data.reading.options import ReadOptions
from tailcast.errors import InputError
from tailcast.numerics.arrays import Floats
from tailcast_store import datasets
from tailcast_store.database import Session
from tailcast_store.schema import Vintage

_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?"
)
_YEAR = r"(19|20)\d\d"
_DATE = (
    rf"(\d\d?_)?({_MONTH})(_?\d\d(\d\d)?)?|(\d\d?_){{0,2}}{_YEAR}(_?[qm]?\d\d?){{0,2}}"
    rf"|q[1-4](_?{_YEAR})?"
)
_EDITION = re.compile(rf"(?<![a-z0-9])({_DATE}|v\d+|final|copy|corrected|revised)(?![a-z0-9])")
# Two funds' files may well share a heading or two, such as `return` and `nav`.
_TELLING_COLUMNS = 6


def stem_of(filename: str) -> str:
    """`alder_fund` for `Alder Fund 2026-11 (2).xlsx`: what the next month's file will share."""
    bare = re.sub(r"( \(\d+\))?(\.[A-Za-z]\w{1,6})*$", "", filename[:255])
    return identifier(_EDITION.sub("", "_".join(re.findall(r"[^\W_]+", bare.lower()))))[:59]


def new_name(filename: str, taken: Sequence[str]) -> str:
    """For a dataset of its own."""
    stem = stem_of(filename).rstrip("_") or "data"
    names = (stem if number == 1 else f"{stem}_{number}" for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


def _ratios(stored: Dataset, file: Dataset) -> Floats:
    """Of the file's values to the stored ones, in the cells that both fill."""
    _, _, before, after = revisions.align(stored, file)
    in_both = (np.abs(before) > 0) & (np.abs(after) > 0)
    ratios: Floats = after[in_both] / before[in_both]
    return ratios


def _continues(session: Session, vintage: Vintage, file: Dataset, *, is_namesake: bool) -> bool:
    shared = len(set(vintage.column_names) & set(file.frame.columns))
    if 2 * shared <= len(file.frame.columns):
        return False
    if vintage.frequency != file.frequency:
        return is_namesake and len(file.frame) == 1
    if not len(ratios := _ratios(datasets.load(session, vintage.id), file)):
        return is_namesake or shared >= _TELLING_COLUMNS
    if is_namesake:
        # Two funds' files may both be `export.csv`, but one fund's may come in another unit.
        middle = np.quantile(ratios, 0.5, method="lower")
        return bool(np.isclose(ratios, middle, rtol=0.01).mean() > 0.25)
    return bool(np.isclose(ratios, 1).mean() > 0.8)


def continued_by(session: Session, filename: str, content: bytes) -> str | None:
    """One that has its columns, and either its name or its numbers. Of several, none."""
    own = (dataset for dataset in datasets.list_all(session) if not dataset.is_sample)
    current = [vintage for d in own if (vintage := datasets.latest_vintage(session, d.name))]
    stem = stem_of(filename)
    namesakes = [
        vintage
        for vintage in current
        if stem and stem in map(stem_of, (vintage.dataset, vintage.upload.get("filename") or ""))
    ]
    found = namesakes
    # A file that only its dataset's habits can read goes by its name.
    with suppress(InputError):
        if current:
            file = read_file(content, ReadOptions(frequency="monthly")).dataset
            found = [v for v in namesakes if _continues(session, v, file, is_namesake=True)] or [
                v for v in current if _continues(session, v, file, is_namesake=False)
            ]
    return found[0].dataset if len(found) == 1 else None
