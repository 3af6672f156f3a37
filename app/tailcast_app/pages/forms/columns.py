"""Columns as forms offer them: what each holds, and the expression for its returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import pandas as pd

from tailcast.data.calendars import PERIODS_PER_YEAR, frequency_of
from tailcast.data.dataset import Dataset
from tailcast.data.returns import judge
from tailcast.data.units import ColumnUnit
from tailcast_store import datasets
from tailcast_store.database import Session, database
from tailcast_store.schema import Vintage
from tailcast_workers.operations.dataset_admin import DatasetDefinition, define_dataset

_UNIT_WORDS: dict[ColumnUnit | None, str] = {
    "percent": "percent",
    "decimal": "decimals",
    "level": "prices",
    "basis_points": "basis points",
    "amount": "profit and loss",
    None: "unit unknown",
}
_MOST_OFFERED, _FEWEST_VALUES = 5_000, 12
# Below it, a smooth series may as well be a yield or the return on bills.
_SURELY_A_PRICE = 25
# A yearly volatility. Above it, they may as well be a quiet fund's returns in percent.
_SURELY_DECIMALS = 0.6


class Held(NamedTuple):
    """What a column holds."""

    unit: ColumnUnit | None
    is_known: bool
    """If not, the unit is only what the numbers look like."""

    def __str__(self) -> str:
        return f"{'' if self.is_known or not self.unit else 'looks like '}{_UNIT_WORDS[self.unit]}"


def unit_named(text: str) -> ColumnUnit | None:
    """None for a blank."""
    return next((unit for unit in _UNIT_WORDS if unit == text), None)


def _guess(values: pd.Series) -> ColumnUnit | None:
    if len(values) < _FEWEST_VALUES:
        return None
    verdict = judge(values, None, None)
    if verdict.fault:
        return "level" if values.min() > 0 and values.max() > _SURELY_A_PRICE else None
    volatility = values.std() * PERIODS_PER_YEAR[frequency_of(values.index)] ** 0.5
    may_be_percent = verdict.unit == "decimal" and volatility > _SURELY_DECIMALS
    return None if verdict.doubt or may_be_percent else verdict.unit


def held_in(table: Dataset, column: str) -> Held:
    """As it is known, or else as it looks."""
    unit = table.unit(column)
    return Held(unit, True) if unit else Held(_guess(table.frame[column].dropna()), False)


def current_table(session: Session, name: str) -> Dataset | None:
    """With the units that were stated for it."""
    stated, vintage = datasets.get(session, name).units, datasets.latest_vintage(session, name)
    return replace(datasets.load(session, vintage.id), units=stated) if vintage else None


def state_units(name: str, units: Mapping[str, ColumnUnit | None]) -> None:
    """Beside those stated before. None takes a statement back."""
    with database().read() as session:
        vintage = datasets.latest_vintage(session, name)
        stated = datasets.get(session, name).units | dict(units)
    columns = set(vintage.column_names if vintage else ())
    kept = {column: unit for column, unit in stated.items() if unit and column in columns}
    define_dataset(name, DatasetDefinition(units=kept))


def returns_of(series: str, unit: ColumnUnit | None, *, monthly: bool = False) -> str:
    """The expression for the returns of `dataset.column` or `dataset.*`."""
    if unit == "basis_points":
        series = f"{series} / 100"
    if monthly:
        series = f'monthly({series}, "{"last" if unit == "level" else "compound"}")'
    return f"returns({series})" if unit == "level" else series


def _offers(series: str, unit: ColumnUnit | None, about: str) -> Iterator[tuple[str, str]]:
    if unit == "level":
        yield returns_of(series, unit), f"{about}, returns from prices"
    yield series, f"{about}, {_UNIT_WORDS[unit]}"


def _column_offers(vintage: Vintage, stated: Mapping[str, ColumnUnit]) -> Iterator[tuple[str, str]]:
    for column in vintage.column_names:
        note = vintage.notes.get(column, {})
        about = f"{note.get('source_name') or column}: {vintage.frequency}"
        yield from _offers(
            f"{vintage.dataset}.{column}", stated.get(column, note.get("unit")), about
        )


def pickers(session: Session) -> dict[str, Sequence[tuple[str, str]]]:
    """Expressions for each column and for each whole dataset, with a word on each."""
    stored = sorted(datasets.list_all(session), key=lambda dataset: dataset.is_sample)
    current = [(v, d.units) for d in stored if (v := datasets.latest_vintage(session, d.name))]
    books: list[tuple[str, str]] = []
    for vintage, stated in current:
        units = {stated.get(column, note.get("unit")) for column, note in vintage.notes.items()}
        about = f"{len(vintage.column_names):,} {vintage.frequency} series"
        books += _offers(f"{vintage.dataset}.*", units.pop() if len(units) == 1 else None, about)
    # Each dataset gets its share, so that a wide one does not crowd out the rest.
    share = max(_MOST_OFFERED // max(len(current), 1), 1_000)
    columns = [offer for each in current for offer in islice(_column_offers(*each), share)]
    return {"columns": columns, "books": books}
