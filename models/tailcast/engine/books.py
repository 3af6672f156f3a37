"""Hand an analysis one series of a book at a time, and join what it makes of each."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tailcast.core.books import BookSpec, is_book
from tailcast.core.inputs import Inputs
from tailcast.core.needs import series_of, written_as
from tailcast.core.results import Report, Tables
from tailcast.core.specs import ForecastSpec
from tailcast.core.tables import stack
from tailcast.engine.analysis import Analysis, Forecasting
from tailcast.errors import FitError
from tailcast.evaluation.scorebook import Scorebook
from tailcast.forecasting.methods import Methods
from tailcast.forecasting.plan import Plan
from tailcast.forecasting.series import Series
from tailcast.forecasting.walk import Walk
from tailcast.numerics.execution import Execution
from tailcast.presentation.charts.books import book_charts
from tailcast.presentation.charts.chart import Chart
from tailcast.presentation.charts.forecasts import forecast_charts
from tailcast.presentation.charts.view import View

MOST_REPORTED_MONTHLY = 50
"""A saved model with more series skips the analysis's own tables, which a job still makes."""
_MOST_NARRATED = 3

OwnScore = Callable[[Any, Inputs, Scorebook], pd.DataFrame]


def goes_by_series(analysis: Forecasting[Any], spec: ForecastSpec) -> bool:
    """Whether the analysis's report and scores are made for one series at a time."""
    return is_book(spec) and not analysis.sees_whole_book


def _is_optional(spec: BookSpec, field: str) -> bool:
    return (known := type(spec).model_fields.get(field)) is not None and known.default is None


def one_series(spec: ForecastSpec, inputs: Inputs, name: str) -> tuple[ForecastSpec, Inputs]:
    """The spec and inputs as if there were no other series. An optional input that it lacks is
    left out, and any other raises its fault."""
    if not is_book(spec):
        return spec, inputs
    series, lacking = {}, []
    for need in spec.needs_of(name):
        field = written_as(need.field)
        if field != need.field and series_of(need.field) != name:
            continue
        if need.field not in inputs.faults:
            series[field] = inputs.series[need.field]
        elif _is_optional(spec, field):
            lacking.append(field)
        else:
            raise inputs.faults[need.field]
    own = spec.model_copy(update=dict.fromkeys(lacking))
    return own, replace(inputs, series=series, faults={})


def lacking_warnings(spec: ForecastSpec, inputs: Inputs) -> Iterator[str]:
    """The series that go without an optional input."""
    for field, fault in inputs.faults.items():
        lacking, name = written_as(field), series_of(field)
        if is_book(spec) and name and _is_optional(spec, lacking):
            cause = str(fault).rpartition("': ")[2].partition(". ")[0]
            yield f"{name} is forecast without {lacking}: {cause}."


def methods_of(
    analysis: Forecasting[Any], spec: ForecastSpec, inputs: Inputs, series: Series
) -> Methods:
    """The analysis's methods for one series."""
    return analysis.methods(*one_series(spec, inputs, series.name), series)


def _joined(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """By series. A table that is empty for all keeps its columns."""
    filled = {name: table for name, table in tables.items() if len(table)} or tables
    whole = pd.concat(filled.values(), ignore_index=True)
    if "series" not in whole:
        names = np.repeat(list(filled), [len(table) for table in filled.values()])
        whole.insert(0, "series", pd.Series(names, dtype="str"))
    return stack([whole])


def scores_by_series(
    score: OwnScore, spec: ForecastSpec, inputs: Inputs, book: Scorebook
) -> pd.DataFrame:
    """One of an analysis's own score tables, for all of a book."""
    forecasts = defaultdict(list)
    for each in book.forecasts:
        forecasts[each.series].append(each)
    if not forecasts:
        return _joined({"": score(spec, inputs, book)})

    def own_table(name: str) -> pd.DataFrame:
        own = Scorebook(forecasts[name], book.draws)
        return score(*one_series(spec, inputs, name), own)

    names = list(forecasts)
    return _joined(dict(zip(names, book.execution.map(own_table, names), strict=True)))


def _reported(plan: Plan) -> Sequence[str]:
    """At least one, whose summary names the headline method."""
    names = list(plan.origins)
    return names[:1] if plan.is_issuing and len(names) > MOST_REPORTED_MONTHLY else names


def book_report_seconds(
    analysis: Forecasting[Any], spec: ForecastSpec, inputs: Inputs, plan: Plan
) -> float:
    """From a few of the series, since an estimate must be quick."""
    names = _reported(plan)
    tried = names[:: -(-len(names) // 5)]
    seconds = (
        analysis.report_seconds(*one_series(spec, inputs, name), plan.by_series[name])
        for name in tried
    )
    return sum(seconds) * len(names) / len(tried)


def _shared(summaries: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    first, *others = summaries or [{}]
    return {key: value for key, value in first.items() if all(o.get(key) == value for o in others)}


def book_report(
    analysis: Forecasting[Any],
    spec: ForecastSpec,
    inputs: Inputs,
    walk: Walk,
    scores: Tables,
    execution: Execution,
) -> Report:
    """Each series' tables under its name. Only a small book has each one's findings too."""
    rows = {name: table.groupby("series").indices for name, table in scores.items()}

    def own_report(name: str) -> Report:
        own = {table: scores[table].iloc[at.get(name, [])] for table, at in rows.items()}
        scored = own if own and len(own["scores"]) else {}
        try:
            return analysis.report(
                *one_series(spec, inputs, name), walk.by_series[name], scored, Execution()
            )
        except (FitError, np.linalg.LinAlgError) as error:
            return Report(summary={}, findings=[], tables={}, warnings=[f"No tables. {error}"])

    forecast = [name for name in walk.plan.origins if name not in walk.unfitted]
    wanted = len(_reported(walk.plan))
    reports = dict(zip(forecast, execution.map(own_report, forecast[:wanted]), strict=False))
    summary = _shared([report.summary for report in reports.values() if report.summary])
    if wanted < len(walk.plan.origins):
        left_out = (
            f"With over {MOST_REPORTED_MONTHLY} series, a saved model stores only forecasts and "
            "scores. Run its spec as a job for the analysis's other tables."
        )
        return Report(
            summary={k: summary[k] for k in summary.keys() & {"method"}},
            findings=[left_out],
            tables={},
        )
    tables: dict[str, dict[str, pd.DataFrame]] = defaultdict(dict)
    for name, report in reports.items():
        for title, table in report.tables.items():
            tables[title][name] = table
    narrated = reports if len(reports) <= _MOST_NARRATED else {}
    return Report(
        summary=summary,
        findings=[f"{name}: {text}" for name, own in narrated.items() for text in own.findings],
        warnings=[f"{name}: {text}" for name, own in reports.items() for text in own.warnings],
        tables={title: _joined(parts) for title, parts in tables.items()},
    )


def charts_of(analysis: Analysis, view: View) -> Iterator[Chart]:
    """A result's charts, most important first."""
    if not (isinstance(analysis, Forecasting) and view.spec.get("targets")):
        yield from analysis.charts(view)
    elif analysis.sees_whole_book:
        yield from book_charts(view, None)
        yield from analysis.charts(view)
    else:
        has_own_tables = "design" in view.result.tables
        yield from book_charts(view, analysis.charts if has_own_tables else forecast_charts)
