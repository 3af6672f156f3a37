"""Run an analysis on DataFrames, and show its result, with no service."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from tailcast.analyses import get_analysis
from tailcast.core.inputs import datasets_used
from tailcast.core.results import Result
from tailcast.core.specs import Spec
from tailcast.data.calendars import label
from tailcast.data.dataset import Dataset
from tailcast.data.expressions import evaluate
from tailcast.data.frames import as_dataset
from tailcast.data.moments import parse_moment
from tailcast.data.samples import SAMPLE_CREDITS, sample_datasets
from tailcast.data.vintage_tables import published_by, revisions_table
from tailcast.engine.books import charts_of
from tailcast.engine.running import execute, prepare
from tailcast.errors import InputError
from tailcast.numerics.execution import Execution
from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.revisions import revisions_chart
from tailcast.presentation.charts.view import View
from tailcast.presentation.reports.contents import DataSource, contents_of
from tailcast.presentation.wording import subject

Data = Mapping[str, pd.DataFrame | Dataset]


def _datasets(data: Data | None) -> dict[str, Dataset]:
    if data is None:
        return {}
    if not isinstance(data, Mapping) or not all(
        isinstance(table, pd.DataFrame | Dataset) for table in data.values()
    ):
        raise InputError(
            'data must map names to tables, as in {"fund": frame}, '
            '{"fund": series.to_frame("ret")} or {"fund": tailcast.read("returns.xlsx")}.'
        )
    return {name: as_dataset(table) for name, table in data.items()}


def run(
    analysis: str,
    spec: Mapping[str, Any] | Spec,
    data: Data | None = None,
    *,
    results: Mapping[str, Result] | None = None,
    threads: int = 1,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Result:
    """Run `analysis` with the spec that its HTTP route takes.

    `data` maps the dataset names in the spec's expressions to dated DataFrames. `results` maps the
    names in its `job` or `model` fields to earlier results.
    """
    chosen = get_analysis(analysis)
    parsed = chosen.spec.model_validate(spec)
    given = results or {}
    referenced = {ref: given[ref.name] for ref in parsed.references() if ref.name in given}
    prepared = prepare(chosen, parsed, _datasets(data), referenced)
    result = execute(prepared, Execution(threads, progress))[0]
    return replace(result, tables=dict(result.tables))


def series(
    expression: str,
    data: Data,
    *,
    use_release_lags: bool = False,
    as_of: str | dt.date | None = None,
) -> pd.Series:
    """Evaluate an expression such as `log(gw.d12 / gw.price)`, now or as it was published."""
    datasets = _datasets(data)
    if as_of is not None:
        datasets = published_by(expression, datasets, parse_moment("as_of", str(as_of), "end"))
    return evaluate(expression, datasets, use_release_lags=use_release_lags)


def revisions(expression: str, data: Data) -> pd.DataFrame:
    """Each value that the expression has had: `period, date, release, published, value, change`."""
    return revisions_table(expression, _datasets(data))


def plot_revisions(expression: str, data: Data) -> Chart:
    """The expression's first releases beside its latest values."""
    return revisions_chart(Rows("revisions", revisions(expression, data)), expression)


def plot(result: Result) -> list[Chart]:
    """The result's charts, most important first. Each one's `figure` is a plotly figure."""
    return list(charts_of(get_analysis(result.analysis), View(result)))


def _source(name: str) -> DataSource:
    if name not in SAMPLE_CREDITS:
        return DataSource(name)
    return DataSource(name, None, label(sample_datasets()[name].frame.index[-1]), is_sample=True)


def report(
    result: Result, *, title: str | None = None, sources: Sequence[DataSource] | None = None
) -> str:
    """One printable HTML page that needs no network: findings, charts, tables and provenance."""
    from tailcast.presentation.reports.rendering import templates

    analysis, view = get_analysis(result.analysis), View(result)
    spec = analysis.spec.model_validate(view.spec)
    if sources is None:
        sources = [_source(name) for name in sorted(datasets_used(spec))]
    contents = contents_of(
        view, analysis.question, charts_of(analysis, view), sources, analysis.returns, subject(spec)
    )
    return templates().get_template("report.html").render(contents=contents, title=title)
