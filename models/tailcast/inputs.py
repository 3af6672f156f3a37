"""The evaluated series and other results that a spec asks for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from tailcast.data.calendars import frequency_of, label, ordinals
from tailcast.data.dataset import Dataset
from tailcast.data.expressions import columns_used, evaluate
from tailcast.errors import InputError
from tailcast.numerics.checks import autocorrelation
from tailcast.numerics.design import sample_bounds
from tailcast.results import Result
from tailcast.specs import DataSpec, ForecastSpec, Need, Reference, Spec

PERSISTENT = 0.95


@dataclass(frozen=True, eq=False)
class Inputs:
    series: Mapping[str, pd.Series]
    """By field, such as `target` or `predictors.dfy`; unlagged, on a `PeriodIndex`."""
    results: Mapping[Reference, Result] = field(default_factory=dict)
    """A saved model's record is a result whose `backtest` table holds its forecast rows."""
    redated: frozenset[str] = frozenset()
    """The fields whose values were moved back to the period in which they were made."""

    def group(self, field: str) -> dict[str, pd.Series]:
        """The series under one field, such as `predictors`, by the user's names."""
        prefix = f"{field}."
        return {k.removeprefix(prefix): s for k, s in self.series.items() if k.startswith(prefix)}


def datasets_used(spec: Spec) -> set[str]:
    names: set[str] = set()
    for need in spec.needs():
        try:
            names |= {dataset for dataset, _ in columns_used(need.expression)}
        except InputError as error:
            raise type(error)(f"{need.field}: {error}") from None
    return names


def _dated_when_made(data: Dataset) -> Dataset:
    ahead = [column for column, note in data.notes.items() if note.dated_ahead]
    if not ahead:
        return data
    moved = data.frame[ahead].set_axis(pd.PeriodIndex(data.frame.index).shift(-1))
    return replace(data, frame=data.frame.drop(columns=ahead).join(moved, how="outer"))


def _is_redated(need: Need, datasets: Mapping[str, Dataset]) -> bool:
    notes = (datasets[name].note(column) for name, column in columns_used(need.expression))
    return need.is_dated_ahead or (need.is_early and any(note.dated_ahead for note in notes))


def evaluate_need(spec: Spec, need: Need, datasets: Mapping[str, Dataset]) -> pd.Series:
    if need.is_outcome:
        # A month-to-date return is not the month's return.
        datasets = {
            name: replace(data, frame=data.frame.iloc[:-1]) if data.ends_unfinished else data
            for name, data in datasets.items()
        }
    if need.is_early and not need.is_dated_ahead:
        datasets = {name: _dated_when_made(data) for name, data in datasets.items()}
    use_lags = isinstance(spec, DataSpec) and spec.use_release_lags and need.is_predictor
    try:
        series = evaluate(need.expression, datasets, use_release_lags=use_lags)
    except InputError as error:
        raise type(error)(f"{need.field}: {error}") from None
    if need.is_dated_ahead:
        return series.set_axis(pd.PeriodIndex(series.index).shift(-1))
    return series


def evaluate_inputs(
    spec: Spec, datasets: Mapping[str, Dataset], results: Mapping[Reference, Result]
) -> Inputs:
    series = {need.field: evaluate_need(spec, need, datasets) for need in spec.needs()}
    for reference in spec.references():
        if reference not in results:
            raise InputError(f"There is no {reference.kind} {reference.name!r} to read from.")
    redated = frozenset(need.field for need in spec.needs() if _is_redated(need, datasets))
    return Inputs(series, results, redated)


def data_warnings(spec: Spec, datasets: Mapping[str, Dataset]) -> Iterator[str]:
    """What the publishers' notes on the columns mean for this spec."""
    has_backtest = isinstance(spec, ForecastSpec) and spec.backtest is not None
    for need in filter(lambda need: need.is_fitted, spec.needs()):
        for dataset, column in sorted(columns_used(need.expression)):
            note = datasets[dataset].note(column)
            if need.is_outcome and datasets[dataset].ends_unfinished:
                yield (
                    f"The row of {dataset} for {label(datasets[dataset].frame.index[-1])} is not "
                    "modelled, because it was uploaded before that period ended. Upload it again "
                    "when it is final, or with complete_through if it already is."
                )
            if note.full_sample_estimate and has_backtest:
                yield (
                    f"{need.field} uses {dataset}.{column}, which its publisher estimates from "
                    "the full sample, so this backtest looks ahead."
                )
            if note.averaged_price and not need.is_predictor:
                yield (
                    f"{need.field} uses {dataset}.{column}, a monthly average of prices. Returns "
                    "from averages are smoothed and look predictable; use month-end prices."
                )


def persistence_warnings(spec: Spec, inputs: Inputs) -> Iterator[str]:
    if not isinstance(spec, DataSpec):
        return
    persistent = []
    for name, series in inputs.group("predictors").items():
        first, last = sample_bounds(spec.sample, frequency_of(series.index))
        rows = ordinals(series.index)
        values = series[(rows >= first - 1) & (rows < last)].dropna().to_numpy()
        if len(values) > 2 and (rho := autocorrelation(values)) >= PERSISTENT:
            persistent.append(f"{name} ({rho:.3f})")
    if persistent:
        yield (
            f"Highly autocorrelated predictors can look significant by chance: "
            f"{', '.join(persistent)}. Try detrend(x, 12), or run the predictability analysis."
        )
