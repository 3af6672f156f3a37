"""The evaluated series and other results that a spec asks for."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import itemgetter

import numpy as np
import pandas as pd

from tailcast.core.books import is_book
from tailcast.core.needs import KNOWN_AHEAD, LAGGED, Need, Reference, Role, written_as
from tailcast.core.results import Result
from tailcast.core.specs import DataSpec, Spec
from tailcast.data.calendars import periods_of
from tailcast.data.dataset import Dataset
from tailcast.data.expressions import columns_used, evaluate
from tailcast.errors import InputError


@dataclass(frozen=True, eq=False)
class Inputs:
    """What an analysis computes with."""

    series: Mapping[str, pd.Series]
    """By field, such as `target` or `predictors.dfy`; unlagged, on a `PeriodIndex`."""
    results: Mapping[Reference, Result] = field(default_factory=dict)
    """A saved model's record is a result whose `backtest` table holds its forecast rows."""
    redated: frozenset[str] = frozenset()
    """The fields whose values were moved back to the period in which they were made."""
    faults: Mapping[str, InputError] = field(default_factory=dict)
    """By field, why some of a book's series lack it. Each stands alone, so the others go on."""

    def group(self, field: str) -> dict[str, pd.Series]:
        """The series under one field, such as `predictors`, by the user's names."""
        prefix = f"{field}."
        return {k.removeprefix(prefix): s for k, s in self.series.items() if k.startswith(prefix)}


@contextmanager
def _blaming(need: Need) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{need.field}: {error}") from None


def datasets_used(spec: Spec) -> set[str]:
    """The names of the datasets in the spec's expressions."""
    names: set[str] = set()
    for need in spec.needs():
        with _blaming(need):
            names |= {dataset for dataset, _ in columns_used(need.expression)}
    return names


def _dated_when_made(data: Dataset) -> Dataset:
    ahead = [column for column, note in data.notes.items() if note.dated_ahead]
    if not ahead:
        return data
    moved = data.frame[ahead].set_axis(pd.PeriodIndex(data.frame.index).shift(-1))
    return replace(data, frame=data.frame.drop(columns=ahead).join(moved, how="outer"))


def _is_redated(need: Need, datasets: Mapping[str, Dataset]) -> bool:
    notes = (datasets[name].note(column) for name, column in columns_used(need.expression))
    return need.role is Role.SURVEY_DATED_AHEAD or (
        need.role is Role.SURVEY and any(note.dated_ahead for note in notes)
    )


def evaluate_need(spec: Spec, need: Need, datasets: Mapping[str, Dataset]) -> pd.Series:
    """The need's series, read as its role says."""
    if need.role is Role.SURVEY:
        datasets = {name: _dated_when_made(data) for name, data in datasets.items()}
    data_spec = spec if isinstance(spec, DataSpec) else DataSpec(use_release_lags=False)
    with _blaming(need):
        series = evaluate(
            need.expression,
            datasets,
            use_release_lags=data_spec.use_release_lags and need.role in LAGGED,
            finished_only=need.role not in KNOWN_AHEAD,
            drop_padding=need.role is Role.MODELLED,
            sample=data_spec.sample.bounds,
        )
        if need.is_optional and series.empty:
            raise InputError("It has no value yet.")
        if series.attrs.get("unit") == "mixed":
            raise InputError(
                "This combines series in different units, such as percent and decimals. Divide "
                "the percent by 100; each column's unit is in its dataset's notes."
            )
    if need.role is Role.SURVEY_DATED_AHEAD:
        return series.set_axis(periods_of(series).shift(-1))
    return series


def _unshared_fields(spec: Spec) -> set[str]:
    """Those of a book that only one series reads, so that a fault in them is its own."""
    if not is_book(spec):
        return set()
    shared = {need.field for need in spec.other_needs()}
    return {need.field for need in spec.needs()} - shared


def evaluate_inputs(
    spec: Spec,
    datasets: Mapping[str, Dataset],
    results: Mapping[Reference, Result],
    known: Mapping[Need, pd.Series] = {},
) -> Inputs:
    """All that the spec asks for and is not `known`, or an `InputError` that names the field."""
    series, faults, unshared = {}, {}, _unshared_fields(spec)
    for need in spec.needs():
        if need in known:
            series[need.field] = known[need]
            continue
        try:
            series[need.field] = evaluate_need(spec, need, datasets)
        except InputError as error:
            if need.field not in unshared and not need.is_optional:
                raise
            faults[need.field] = error
    for reference in spec.references():
        if reference not in results:
            raise InputError(f"There is no {reference.kind} {reference.name!r} to read from.")
    redated = frozenset(need.field for need in spec.needs() if _is_redated(need, datasets))
    return Inputs(series, results, redated, faults)


def require_sound_expressions(spec: Spec, inputs: Inputs, datasets: Mapping[str, Dataset]) -> None:
    """A target that would fail on any data is a slip in the request, not a fault of its data."""
    faulty = [
        n for n in spec.needs() if n.field in inputs.faults and n.field == written_as(n.field)
    ]
    for need in (need for need in faulty if not need.is_optional):
        harmless = {}
        for name, columns in groupby(sorted(columns_used(need.expression)), itemgetter(0)):
            if name in datasets:
                frame = datasets[name].frame.filter([column for _, column in columns])
                prices = 1 + np.random.default_rng(0).random(frame.shape)
                harmless[name] = Dataset(pd.DataFrame(prices, frame.index, frame.columns))
        try:
            evaluate(need.expression, harmless)
        except InputError:
            raise inputs.faults[need.field] from None
