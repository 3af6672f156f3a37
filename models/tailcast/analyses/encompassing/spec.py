"""The request: whose forecasts to compare, and against which of them."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator, model_validator

from tailcast.core.needs import Need, Reference, Role
from tailcast.core.specs import (
    BENCHMARK,
    DataSpec,
    Expression,
    Fields,
    Horizon,
    Identifier,
    Level,
    Levels,
)
from tailcast.evaluation.draws import DRAWS

ResultName = Annotated[str, Field(min_length=1, max_length=100)]


def _references(job: str | None, model: str | None) -> Iterator[Reference]:
    if job is not None:
        yield Reference("job", job)
    if model is not None:
        yield Reference("model", model)


class Source(Fields):
    """One method of a job or a saved model, or outside forecasts given as expressions."""

    job: ResultName | None = None
    """A finished job that has a backtest."""
    model: ResultName | None = None
    """A saved model, read as its forecasts were first issued."""
    method: Identifier | None = None
    """Which of the job's or model's methods. Optional if it has only one."""
    series: Identifier | None = None
    """Which of the job's or model's series, if not the request's `series`."""
    levels: dict[Level, Expression] = Field({}, max_length=99)
    """Outside quantile forecasts by level, dated by the period forecast. Losses are negative."""
    shortfalls: dict[Level, Expression] = Field({}, max_length=99)
    """Outside expected shortfalls, in the same form, each at one of the `levels`."""
    mean: Expression | None = None
    """An outside forecast of the mean, dated by the period forecast."""
    predictor: Expression | None = None
    """The unlagged variable behind the forecasts: one more instrument for the GMM columns."""
    scale: float = Field(1.0, ge=1e-6, le=1e6)
    """Multiplies the source's forecasts and outcomes: 0.01 turns percent into decimals."""

    @field_validator("levels", "shortfalls", mode="wrap")
    @classmethod
    def _each_level_once(cls, given: Any, parse: ValidatorFunctionWrapHandler) -> Any:
        levels = parse(given)
        if len(levels) < len(given):
            raise ValueError("a level is listed twice")
        return levels

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        for level in sorted(self.shortfalls.keys() - self.levels.keys()):
            raise ValueError(f'the shortfall at {level} needs its quantile in "levels"')
        is_outside = bool(self.levels) or self.mean is not None
        if (self.job is not None) + (self.model is not None) + is_outside != 1:
            raise ValueError(
                'give one of "job", "model", or outside forecasts as "levels" and/or "mean"'
            )
        if is_outside and (self.method or self.series):
            raise ValueError('"method" and "series" go with "job" or "model"')
        return self

    @property
    def reference(self) -> Reference | None:
        """The job or model to read; None for outside forecasts."""
        return next(_references(self.job, self.model), None)

    def expressions(self, name: str) -> dict[float | None, Need]:
        """The outside forecasts by level; the mean's level is None."""
        needs: dict[float | None, Need] = {
            level: Need(f"forecasts.{name}.levels.{level}", expression)
            for level, expression in self.levels.items()
        }
        if self.mean is not None:
            needs[None] = Need(f"forecasts.{name}.mean", self.mean)
        return needs

    def shortfall_expressions(self, name: str) -> dict[float, Need]:
        """The outside shortfalls by level."""
        return {
            level: Need(f"forecasts.{name}.shortfalls.{level}", expression)
            for level, expression in self.shortfalls.items()
        }


class EncompassingSpec(DataSpec):
    """Forecasts from jobs, saved models or expressions, and the benchmark among them."""

    forecasts: dict[Identifier, Source] = Field({}, max_length=200)
    """The forecasts to compare, by the names that the tables will use."""
    job: ResultName | None = None
    """Adds every method in this job's backtest, under its own name."""
    model: ResultName | None = None
    """Adds every method in this saved model's record, under its own name."""
    benchmark: Identifier = BENCHMARK
    """The forecast that each of the others is tested against."""
    target: Expression | None = None
    """The one-period return. Needed only when no job or model supplies the outcomes."""
    series: Identifier | None = None
    """Which series to read from a job or model that forecasts several."""
    horizon: Horizon = 1
    """How many periods each forecast's cumulative return covers."""
    levels: Levels | None = None
    """Compare these quantiles only. Default: every level, and the mean, that the benchmark has."""
    nested: bool | None = None
    """Mean forecasts: whether the benchmark is a restricted form of each candidate, which calls
    for the Clark-West test. Default: only a job's or model's `prevailing` method is."""
    keep_constant: bool = False
    """Keep the combination's constant beside a nearly constant forecast, as the paper does. The
    tests then reject too often."""
    smoothing: float = Field(0.25, ge=0.01, le=0.5)
    """The GMM columns' smoothing scale, in standard deviations of the outcomes."""
    window_share: float = Field(0.3, ge=0.1, le=0.9)
    """The fluctuation test's rolling window, as a share of the periods compared."""
    draws: int = Field(DRAWS, ge=199, le=19_999)
    """Simulations behind each p-value."""

    @model_validator(mode="after")
    def _has_forecasts_and_outcomes(self) -> Self:
        if self.job is not None and self.model is not None:
            raise ValueError('give "job" or "model", and name the other\'s methods in "forecasts"')
        if self.job is None and self.model is None and len(self.forecasts) < 2:
            raise ValueError('give a "job", a "model", or at least two "forecasts" to compare')
        if self.target is None and not any(self.references()):
            raise ValueError('outside forecasts need a "target": the return that they forecast')
        return self

    @property
    def whole_reference(self) -> Reference | None:
        """The job or model all of whose methods are entered."""
        return next(_references(self.job, self.model), None)

    def needs(self) -> Iterator[Need]:
        if self.target is not None:
            yield Need("target", self.target)
        for name, source in self.forecasts.items():
            yield from source.expressions(name).values()
            yield from source.shortfall_expressions(name).values()
            if source.predictor is not None:
                yield Need(f"forecasts.{name}.predictor", source.predictor, Role.PREDICTOR)

    def references(self) -> Iterator[Reference]:
        named = [self.whole_reference, *(source.reference for source in self.forecasts.values())]
        yield from dict.fromkeys(reference for reference in named if reference is not None)
