"""A backtest, or a model's record, ready to be scored."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from tailcast.core.specs import Sample
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.pairing import Forecasts
from tailcast.forecasting.measures import Output
from tailcast.numerics.execution import Execution


@dataclass(frozen=True, eq=False)
class Scorebook:
    """Every method's past forecasts, with the random draws that their tests share."""

    forecasts: Sequence[Forecasts]
    draws: Draws
    execution: Execution = field(default_factory=Execution)

    @cached_property
    def _by_key(self) -> dict[tuple[str, str, Output], Forecasts]:
        return {(each.series, each.method, each.output): each for each in self.forecasts}

    def find(self, series: str, method: str, output: Output) -> Forecasts | None:
        """Those forecasts, with or without outcomes."""
        return self._by_key.get((series, method, output))

    def scored(self, *measures: str) -> list[Forecasts]:
        """The forecasts of those measures that have outcomes."""
        wanted = (each.known() for each in self.forecasts if each.output.measure in measures)
        return [each for each in wanted if len(each)]

    def with_quantile(self, shortfall: Forecasts) -> tuple[Forecasts, Forecasts]:
        """A shortfall and the quantile at its level, wherever both have an outcome."""
        output = shortfall.output._replace(measure="quantile")
        quantile = self.find(shortfall.series, shortfall.method, output)
        if quantile is None:
            return shortfall.where(slice(0)), shortfall.where(slice(0))
        both = shortfall.against(quantile).known().shared()
        return both, replace(both, output=output, forecast=both.benchmark)

    def within(self, span: Sample) -> "Scorebook":
        """The forecasts whose last period is in the span."""
        kept = [each.where(span.holds(each.periods, each.frequency)) for each in self.forecasts]
        return replace(self, forecasts=kept)
