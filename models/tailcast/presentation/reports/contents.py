"""What there is to show of a result."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tailcast.core.results import Result
from tailcast.presentation.charts.chart import Chart
from tailcast.presentation.charts.forecasts import MOST_SERIES
from tailcast.presentation.charts.view import View
from tailcast.presentation.reports.sheets import Sheet, forecast_sheet, sheet
from tailcast.presentation.wording import sentence, words


class DataSource(NamedTuple):
    """A dataset that a result used, as the report credits it."""

    name: str
    vintage: str | None = None
    end: str | None = None
    is_sample: bool = False


@dataclass(frozen=True)
class Contents:
    """All that a result's page or report shows, ready for the template."""

    result: Result
    question: str
    sources: Sequence[DataSource]
    forecast: Sheet | None
    charts: Sequence[Chart]
    sheets: Mapping[str, Sheet]
    about: str

    @property
    def title(self) -> str:
        """The analysis, and the series that it is about."""
        return (
            f"{sentence(words(self.result.analysis))} analysis{self.about and f' of {self.about}'}"
        )


def contents_of(
    view: View,
    question: str,
    charts: Iterable[Chart],
    sources: Sequence[DataSource],
    returns: Mapping[str, Collection[str]] = {},
    about: str = "",
) -> Contents:
    """A result with its tables rounded for reading. `returns` is as an analysis has it."""
    forecast, tables = view["forecast"], view.result.tables
    if len(forecast.distinct("series")) > MOST_SERIES:
        forecast = forecast.where(method=view.method, horizon=int(forecast["horizon"].min()))
    return Contents(
        view.result,
        question,
        sources,
        forecast=forecast_sheet(forecast, view.units_of, view.method) if forecast else None,
        charts=list(charts),
        about=about,
        sheets={
            name: sheet(view[name].frame, view, returns.get(name, ()), is_data=name == "design")
            for name in tables
        },
    )
