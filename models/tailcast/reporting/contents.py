"""What there is to show of a result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tailcast.charts import Chart, charts_of
from tailcast.charts.view import View
from tailcast.data.calendars import label
from tailcast.data.samples import SAMPLE_CREDITS, sample_datasets
from tailcast.inputs import datasets_used
from tailcast.registry import analysis_names, get_analysis
from tailcast.reporting.tables import Sheet, forecast_sheet, sheet
from tailcast.results import Result


class DataSource(NamedTuple):
    name: str
    vintage: str | None = None
    end: str | None = None
    is_sample: bool = False


@dataclass(frozen=True)
class Contents:
    result: Result
    question: str
    sources: Sequence[DataSource]
    forecast: Sheet | None
    charts: Sequence[Chart]
    sheets: Mapping[str, Sheet]


def _named_in_spec(view: View) -> Iterator[DataSource]:
    spec = get_analysis(view.result.analysis).spec.model_validate(view.spec)
    for name in sorted(datasets_used(spec)):
        if name in SAMPLE_CREDITS:
            yield DataSource(name, None, label(sample_datasets()[name].frame.index[-1]), True)
        else:
            yield DataSource(name)


def contents_of(result: Result, sources: Sequence[DataSource] | None = None) -> Contents:
    view = View(result)
    is_analysis = result.analysis in analysis_names()
    forecast = view["forecast"]
    return Contents(
        result,
        question=get_analysis(result.analysis).question if is_analysis else "",
        sources=list(_named_in_spec(view)) if sources is None else sources,
        forecast=forecast_sheet(forecast, view.units, view.method) if forecast else None,
        charts=charts_of(view),
        sheets={name: sheet(view[name].frame, is_data=name == "design") for name in result.tables},
    )
