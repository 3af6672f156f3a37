"""Read forecasts from jobs, saved models and expressions into one form."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.encompassing.spec import EncompassingSpec, Source
from tailcast.core.inputs import Inputs
from tailcast.core.needs import Need, Reference
from tailcast.core.results import Result
from tailcast.core.specs import Sample
from tailcast.data.alignment import require_no_gap, require_one_frequency, values_at
from tailcast.data.calendars import (
    Frequency,
    frequency_of,
    from_ordinals,
    ordinals,
    parse_labels,
)
from tailcast.data.names import listing
from tailcast.errors import InputError
from tailcast.evaluation.pairing import Forecasts, pair_rows
from tailcast.numerics.arrays import Floats, Ints

Level = float | None
"""A quantile's level, or None for the mean, as in an `Output`."""


class Dated(NamedTuple):
    """Finite values on ascending period ordinals."""

    periods: Ints
    values: Floats

    @classmethod
    def of(cls, periods: Ints, values: Floats) -> "Dated":
        """Keeps the first finite value of each period."""
        known = np.isfinite(values)
        distinct, firsts = np.unique(periods[known], return_index=True)
        return cls(distinct, values[known][firsts])

    def at(self, periods: Ints) -> Floats:
        """NaN where there is no value."""
        return values_at(self.periods, self.values, periods)


@dataclass(frozen=True, eq=False, kw_only=True)
class Entrant:
    """One named set of forecasts, dated by the last period forecast."""

    name: str
    reference: Reference | None
    method: str | None
    frequency: Frequency
    forecasts: Mapping[Level, Dated]
    shortfalls: Mapping[Level, Dated]
    outcomes: Dated | None = None
    predictor: Dated | None = None
    """Dated by the first period that each value can forecast."""
    live: Ints | None = None
    """The periods that a saved model forecast in real time."""

    @property
    def source(self) -> str:
        """Where the forecasts came from, in words."""
        if self.reference is None:
            return "outside forecasts"
        return f"{self.method} in {self.reference.kind} {self.reference.name}"


def level_key(level: Level) -> Level:
    """Makes 1 - 0.95 and 0.05 the same level."""
    return None if level is None else float(f"{level:.12g}")


def in_order(levels: Iterable[Level]) -> list[Level]:
    """Ascending, with the mean last."""
    return sorted(levels, key=lambda level: level or 1)


def level_text(level: Level) -> str:
    """A level as messages name it, such as "level 0.05" or "the mean"."""
    return "the mean" if level is None else f"level {level:g}"


def dated_series(field: str, series: pd.Series, sample: Sample) -> Dated:
    """An expression's values. A gap inside the sample is refused, unless the data are daily."""
    frequency = frequency_of(series.index)
    dated = Dated.of(ordinals(series.index), series.to_numpy(np.float64))
    if frequency != "daily" and len(dated.periods):
        first, last = sample.bounds(frequency)
        span = np.arange(max(first, dated.periods[0]), min(last, dated.periods[-1]) + 1)
        require_no_gap(field, dated.at(span), from_ordinals(span, frequency))
    return dated


class _Record:
    """A job's or model's quantiles, shortfalls and means, of one series at one horizon."""

    def __init__(self, reference: Reference, result: Result, series: str | None, horizon: int):
        self.reference = reference
        self.title = f"The {reference.kind} {reference.name!r}"
        rows = self._select(result.tables.get("backtest"), series, horizon)
        paired = pair_rows(rows)
        self.frequency = paired[0].frequency
        self.methods: dict[str, list[Forecasts]] = {}
        for forecasts in paired:
            self.methods.setdefault(forecasts.method, []).append(forecasts)
        self.live = rows[rows["kind"] == "live"] if "kind" in rows else None
        self.design = result.tables.get("design")
        self.predictors = result.provenance.get("spec", {}).get("predictors", {})

    def _select(self, rows: pd.DataFrame | None, series: str | None, horizon: int) -> pd.DataFrame:
        if rows is None or rows.empty:
            raise InputError(
                f"{self.title} has no past forecasts to compare. Run a forecasting analysis with "
                'a backtest, such as "backtest": {"start": "1990-01"}, and refer to that. '
                'For a saved model, give its name as "model".'
            )
        comparable = rows["measure"].isin(["quantile", "mean"])
        if not comparable.any():
            raise InputError(
                f"{self.title} forecasts {listing(rows['measure'].unique())}. Only quantiles and "
                "means can be compared."
            )
        names = list(rows["series"][comparable].unique())
        series = series or (names[0] if len(names) == 1 else "target")
        if series not in names:
            raise InputError(
                f'{self.title} forecasts the series {listing(names)}. Set "series" to one of them.'
            )
        comparable &= rows["series"] == series
        is_shortfall = (rows["measure"] == "expected_shortfall") & (rows["series"] == series)
        horizons = sorted(rows["horizon"][comparable].unique())
        if horizon not in horizons:
            raise InputError(
                f"{self.title} has no forecasts at horizon {horizon}. "
                f'Set "horizon" to one that it has: {listing(map(str, horizons))}.'
            )
        return rows[(comparable | is_shortfall) & (rows["horizon"] == horizon)]

    def _predictor(self, method: str) -> Dated | None:
        if self.design is None or method not in self.predictors or method not in self.design:
            return None
        periods = parse_labels(self.design["period"], self.frequency)
        return Dated.of(periods, self.design[method].to_numpy(np.float64))

    def _live(self, method: str) -> Ints | None:
        if self.live is None:
            return None
        return parse_labels(self.live["period"][self.live["method"] == method], self.frequency)

    def entrant(
        self, name: str, method: str | None, scale: float = 1.0, predictor: Dated | None = None
    ) -> Entrant:
        if method is None:
            method = next(iter(self.methods)) if len(self.methods) == 1 else None
        if method is None or method not in self.methods:
            raise InputError(
                f"{self.title} has the methods {listing(self.methods, 30)}. "
                f"Set forecasts.{name}.method to one of them."
            )
        own = self.methods[method]

        def by_level(*measures: str) -> dict[Level, Dated]:
            return {
                level_key(each.output.level): Dated.of(each.periods, each.forecast * scale)
                for each in own
                if each.output.measure in measures
            }

        periods = np.concatenate([each.periods for each in own])
        return Entrant(
            name=name,
            reference=self.reference,
            method=method,
            frequency=self.frequency,
            forecasts=by_level("quantile", "mean"),
            shortfalls=by_level("expected_shortfall"),
            outcomes=Dated.of(periods, np.concatenate([each.outcomes for each in own]) * scale),
            predictor=predictor or self._predictor(method),
            live=self._live(method),
        )


def _given_predictor(name: str, inputs: Inputs) -> Dated | None:
    series = inputs.series.get(f"forecasts.{name}.predictor")
    if series is None:
        return None
    return Dated.of(ordinals(series.index) + 1, series.to_numpy(np.float64))


def _outside(name: str, source: Source, spec: EncompassingSpec, inputs: Inputs) -> Entrant:
    def read(needs: Iterable[tuple[Level, Need]]) -> dict[Level, Dated]:
        return {
            level_key(level): dated_series(
                need.field, inputs.series[need.field] * source.scale, spec.sample
            )
            for level, need in needs
        }

    return Entrant(
        name=name,
        reference=None,
        method=None,
        frequency=require_one_frequency(inputs.series),
        forecasts=read(source.expressions(name).items()),
        shortfalls=read(source.shortfall_expressions(name).items()),
        predictor=_given_predictor(name, inputs),
    )


def read_entrants(spec: EncompassingSpec, inputs: Inputs) -> list[Entrant]:
    """The named forecasts, then every method of the whole job or model."""
    records: dict[tuple[Reference, str | None], _Record] = {}

    def record(reference: Reference, series: str | None) -> _Record:
        if (reference, series) not in records:
            result = inputs.results[reference]
            records[reference, series] = _Record(reference, result, series, spec.horizon)
        return records[reference, series]

    entrants = []
    for name, source in spec.forecasts.items():
        if source.reference is None:
            entrants.append(_outside(name, source, spec, inputs))
        else:
            read = record(source.reference, source.series or spec.series)
            predictor = _given_predictor(name, inputs)
            entrants.append(read.entrant(name, source.method, source.scale, predictor))
    if spec.whole_reference is not None:
        whole = record(spec.whole_reference, spec.series)
        if clashes := [method for method in whole.methods if method in spec.forecasts]:
            raise InputError(
                f"{whole.title} already has a method named {clashes[0]}. "
                f"Give forecasts.{clashes[0]} another name."
            )
        entrants += [whole.entrant(method, method) for method in whole.methods]
    return entrants
