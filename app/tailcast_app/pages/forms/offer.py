"""What the one-step forms share: a dataset's columns, their units, and the model made of them."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd
from fastapi import Response

from tailcast.analyses import get_analysis
from tailcast.core.specs import NAME_PATTERN, RESERVED_NAMES
from tailcast.data.calendars import PERIODS_PER_YEAR, labels
from tailcast.data.dataset import Dataset
from tailcast.data.names import listing
from tailcast.data.units import ColumnUnit
from tailcast.errors import InputError
from tailcast.presentation.wording import count
from tailcast_app.pages.forms.columns import (
    Held,
    current_table,
    held_in,
    returns_of,
    state_units,
    unit_named,
)
from tailcast_app.pages.forms.filled import Entries, Filled, go_to
from tailcast_app.pages.forms.spec_form import entries_for, version_in_use
from tailcast_app.pages.rendering import link
from tailcast_store.database import Session
from tailcast_store.errors import ConflictError
from tailcast_workers.operations.model_admin import ModelDefinition, save_model
from tailcast_workers.runtime.background import Background

ALL = "*"
Units = Mapping[str, ColumnUnit]
_FIRST_WINDOW, _LONGEST_BACKTEST, _SHORTEST_BACKTEST = 36, 120, 12
# Over all of a book's series. Many more would pass the default limit on a job's memory.
_MOST_TESTED = 60_000
_LONGEST_NAME = 63
_IN_PERCENT = frozenset({"percent", "basis_points"})


def free_name(wanted: str) -> str:
    """One that no model has."""
    stem = wanted[: _LONGEST_NAME - 4]
    names = (stem if number == 1 else f"{stem}_{number}" for number in range(1, 1_000))
    return next((name for name in names if version_in_use(name) is None), "")


def require_name(name: str) -> None:
    """For a model or a dataset."""
    if len(name) > _LONGEST_NAME or not re.fullmatch(NAME_PATTERN, name):
        raise InputError("Use up to 63 lower-case letters, digits and underscores, a letter first.")


def series_name(column: str) -> str:
    """The column's own, unless a spec cannot take that. Share classes differ at the end."""
    if len(column) > _LONGEST_NAME:
        return f"{column[:32]}_{column[-30:]}"
    return f"{column}_" if column in RESERVED_NAMES | {"portfolio"} else column


@dataclass
class Offer:
    """A dataset, and what a form about it has chosen."""

    name: str
    table: Dataset
    form: Filled

    @classmethod
    def of(cls, session: Session, name: str, entries: Entries) -> Self:
        """A dataset without data is refused."""
        if (table := current_table(session, name)) is None:
            raise ConflictError(f"The dataset {name} has no data yet.")
        return cls(name, table, Filled(entries))

    @cached_property
    def held(self) -> dict[str, Held]:
        """By column, of those that have values."""
        filled = self.table.frame.columns[self.table.frame.notna().any()]
        return {column: held_in(self.table, column) for column in filled}

    @property
    def choices(self) -> dict[str, str]:
        """What can be forecast, each with its unit."""
        kinds = Counter(map(str, self.held.values()))
        summary = [kind if len(kinds) == 1 else f"{kind}: {n:,}" for kind, n in kinds.most_common()]
        every = {ALL: f"All {count(len(self.held), 'column')} ({'; '.join(summary)})"}
        each = {column: f"{column} ({held})" for column, held in self.held.items()}
        return every | each if len(each) > 1 else each

    @property
    def can_be_monthly(self) -> bool:
        """Whether its periods are shorter than months."""
        return PERIODS_PER_YEAR[self.table.frequency] > PERIODS_PER_YEAR["monthly"]

    @property
    def monthly(self) -> bool:
        """Whether its periods are to be made into months."""
        return self.can_be_monthly and self.form.text("step") != "own"

    @property
    def reads_days(self) -> bool:
        """Whether a monthly forecast can also be given the daily returns."""
        return self.monthly and self.table.frequency == "daily"

    def units(self, columns: list[str]) -> Units:
        """A chosen unit is for a single column, or else for those of several that have none."""
        chosen = unit_named(self.form.text("unit"))
        held = {column: self.held[column] for column in columns}
        open_to_it = [c for c, each in held.items() if len(held) == 1 or not each.is_known]
        if chosen and not open_to_it and {each.unit for each in held.values()} != {chosen}:
            raise InputError("These columns' units are known. Correct them under “Columns”.")
        if chosen:
            held |= dict.fromkeys(open_to_it, Held(chosen, is_known=True))
        if unclear := [column for column, each in held.items() if each.unit is None]:
            raise InputError(
                f"The numbers do not show the unit of {listing(unclear, 5)}. Choose it here"
                + (", or column by column under “Columns”." if len(held) > 1 else ".")
            )
        return {column: each.unit for column, each in held.items() if each.unit}

    def state(self, units: Units) -> None:
        """Expressions compound and convert by the units that their dataset states."""
        if news := {c: unit for c, unit in units.items() if unit != self.table.unit(c)}:
            state_units(self.name, news)

    def named(self, units: Units, *, monthly: bool, in_one_unit: bool = False) -> dict[str, str]:
        """Each column's returns."""
        times = Counter(map(series_name, units))
        if alike := [column for column in units if times[series_name(column)] > 1]:
            raise InputError(f"{listing(alike, 2)} are too long and alike. Shorten their headings.")
        to_divide = _IN_PERCENT if in_one_unit and set(units.values()) - _IN_PERCENT else ()
        return {
            series_name(column): returns_of(f"{self.name}.{column}", unit, monthly=monthly)
            + (" / 100" if unit in to_divide else "")
            for column, unit in units.items()
        }

    def every(self, units: Units, *, monthly: bool) -> str | None:
        """One expression for all the columns if they are alike, so that one added later joins."""
        first, *others = set(units.values())
        return None if others else returns_of(f"{self.name}.{ALL}", first, monthly=monthly)

    def backtest(self, covered: pd.Index, series: int = 1) -> dict[str, Any]:
        """The spec's field, if the periods with data are enough for one."""
        periods = pd.PeriodIndex(covered)
        periods = periods.asfreq("M").unique() if self.monthly else periods
        longest = min(_LONGEST_BACKTEST, _MOST_TESTED // series)
        tested = labels(periods[_FIRST_WINDOW:][-longest:])
        return {"backtest": {"start": tested[0]}} if len(tested) >= _SHORTEST_BACKTEST else {}

    def model_name(self, usual: str) -> str:
        """As typed, or else the usual one."""
        name = self.form.text("model") or usual
        with self.form.blaming("model"):
            require_name(name)
            if version_in_use(name):
                raise InputError(f"There is a model {name} already. Choose another name.")
        return name

    def finish(
        self, action: str, analysis: str, spec: dict[str, Any], name: str, service: Background
    ) -> Response:
        """Save the model, or open the analysis's whole form on it."""
        if action == "more":
            entries = entries_for(get_analysis(analysis), spec, {"name": name})
            return go_to(link("/jobs/new", {"analysis": analysis, "data": self.name}), entries)
        save_model(name, ModelDefinition(analysis=analysis, spec=spec))
        service.work_arrived()
        return go_to(f"/models/{name}")
