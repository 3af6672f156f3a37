"""The study's two stages: models of the moments, then of the fitted mean on fitted risks.

The second stage is Rossi and Timmermann's equation 13: mean(t) = f(risk(t), risk(t-1), mean(t-1)).
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from tailcast.analyses.risk_return.boosting import StepFunctions, Stumps, bin_columns, fit_seconds
from tailcast.analyses.risk_return.designs import Designs
from tailcast.analyses.risk_return.spec import Boosting, RiskReturnSpec
from tailcast.core.specs import Sample
from tailcast.data.alignment import aligned, values_at
from tailcast.data.calendars import frequency_of, ordinals
from tailcast.data.units import UNIT_SCALES, Unit
from tailcast.numerics.arrays import Bools, Floats, Ints
from tailcast.numerics.components import principal_components
from tailcast.numerics.compounding import compound

RELATIONS = {
    "mean_on_volatility": ("volatility",),
    "mean_on_implied_volatility": ("implied_volatility",),
    "mean_on_covariance": ("covariance",),
    "mean_on_both": ("volatility", "covariance"),
}


@dataclass(frozen=True, eq=False)
class Equation:
    """An outcome and its regressors on the study's rows, NaN where a series has not begun."""

    model: str
    terms: tuple[str, ...]
    regressors: Floats
    outcome: Floats

    @cached_property
    def usable(self) -> Bools:
        """The rows in which nothing is missing."""
        usable: Bools = ~np.isnan(self.outcome + self.regressors.sum(axis=1))
        return usable

    @property
    def size(self) -> int:
        """How many rows are usable."""
        return int(self.usable.sum())

    def take(self, rows: Ints | Bools | slice) -> Self:
        """The same equation on some of its rows, which may repeat."""
        return replace(self, regressors=self.regressors[rows], outcome=self.outcome[rows])

    def seconds(self, boosting: Boosting) -> float:
        """About how long one fit takes."""
        return fit_seconds(self.size, len(self.terms), boosting)


def _lagged(values: Floats) -> Floats:
    return np.concatenate([[np.nan], values[:-1]])


@dataclass(frozen=True, eq=False)
class Observations:
    """The raw, already lagged rows from which everything else is estimated."""

    periods: pd.PeriodIndex
    moments: Mapping[str, Equation]
    implied: Floats | None = None
    horizon: int = 1
    unit: Unit = "decimal"

    def within(self, span: Sample) -> Self:
        """The rows inside a subsample."""
        kept = span.holds(ordinals(self.periods), frequency_of(self.periods))
        moments = {name: equation.take(kept) for name, equation in self.moments.items()}
        implied = None if self.implied is None else self.implied[kept]
        return replace(self, periods=self.periods[kept], moments=moments, implied=implied)

    def over(self, horizon: int) -> "Observations":
        """Blocks of `horizon` periods that end with the sample. Implied volatility spans one."""
        skipped, scale = len(self.periods) % horizon, UNIT_SCALES[self.unit]
        combine: dict[str, Callable[[Floats], Floats]] = {
            "mean": lambda blocks: compound(blocks, scale),
            "volatility": lambda blocks: np.linalg.norm(blocks, axis=1),
            "covariance": lambda blocks: blocks.sum(axis=1),
        }
        moments = {
            name: replace(
                equation,
                regressors=equation.regressors[skipped::horizon],
                outcome=combine[name](equation.outcome[skipped:].reshape(-1, horizon)),
            )
            for name, equation in self.moments.items()
        }
        return Observations(self.periods[skipped + horizon - 1 :: horizon], moments, None, horizon)

    def first_stage(self, boosting: Boosting) -> list[Equation]:
        """The moments with rows enough for both stages."""
        return [e for e in self.moments.values() if e.size > boosting.minimum_rows]

    def second_stage(self, fitted: Mapping[str, Floats], boosting: Boosting) -> Iterator[Equation]:
        """The relations that these fitted moments allow."""
        known = dict(fitted)
        if self.implied is not None:
            known["implied_volatility"] = self.implied
        for model, risks in RELATIONS.items():
            if known.keys() >= {"mean", *risks}:
                columns = {risk: known[risk] for risk in risks}
                columns |= {f"lag_{name}": _lagged(known[name]) for name in (*risks, "mean")}
                regressors = np.column_stack(list(columns.values()))
                equation = Equation(model, tuple(columns), regressors, known["mean"])
                if equation.size >= boosting.minimum_rows:
                    yield equation

    def outline(self, boosting: Boosting) -> list[Equation]:
        """Both stages' terms and usable rows, without fitting."""
        first = self.first_stage(boosting)
        stand_ins = {e.model: np.where(e.usable, 0.0, np.nan) for e in first}
        return [*first, *self.second_stage(stand_ins, boosting)]


def observe(spec: RiskReturnSpec, designs: Designs) -> Observations:
    """The study's rows. Its factors, unlike a forecast's, come from the whole sample."""
    periods, rows = designs.main.periods, slice(-1)
    factors = pd.DataFrame(index=periods)
    if spec.factors:
        panel = designs.moments["mean"].panel(rows)
        scores = principal_components(panel, spec.factors.count).scores(panel)
        factors = pd.DataFrame(scores, periods, spec.factors.names)
    moments = {}
    for name, moment in designs.moments.items():
        own = moment.design.periods
        frame = factors.join(pd.DataFrame(moment.columns(rows), own, moment.terms))
        terms = (*moment.terms, *factors.columns)
        outcome = values_at(ordinals(own), moment.outcome, ordinals(periods))
        moments[name] = Equation(name, terms, frame[list(terms)].to_numpy(np.float64), outcome)
    implied = None if designs.implied is None else aligned(designs.implied, periods)
    return Observations(periods, moments, implied, unit=designs.main.series.unit)


class Model(NamedTuple):
    """One equation with its fitted trees."""

    rows: Ints
    """Of the observations, in time order or as resampled."""
    data: Equation
    """Those rows alone."""
    stumps: Stumps
    dependence: StepFunctions
    fitted: Floats
    """On every row of the observations."""


Streams = Callable[[str], np.random.Generator]


def _fit(equation: Equation, rows: Ints, boosting: Boosting, streams: Streams) -> Model:
    rows = rows[equation.usable[rows]]
    data = equation.take(rows)
    binned = bin_columns(data.regressors)
    stumps = Stumps.fit(binned, data.outcome, boosting, streams(equation.model))
    functions, fitted = stumps.functions(), np.full(len(equation.outcome), np.nan)
    fitted[equation.usable] = functions.predict(equation.regressors[equation.usable])
    return Model(rows, data, stumps, functions.partial_dependence(data.regressors), fitted)


def fit_system(
    observations: Observations, boosting: Boosting, streams: Streams, rows: Ints | None = None
) -> dict[str, Model]:
    """Fit both stages to `rows`, by default all.

    A resampled row's lagged mean and risk are the refitted models' values for the period that
    really preceded it, so the seams between blocks leave no mark.
    """
    rows = np.arange(len(observations.periods)) if rows is None else rows
    fit = partial(_fit, rows=rows, boosting=boosting, streams=streams)
    models = {equation.model: fit(equation) for equation in observations.first_stage(boosting)}
    fitted = {name: model.fitted for name, model in models.items()}
    return models | {e.model: fit(e) for e in observations.second_stage(fitted, boosting)}
