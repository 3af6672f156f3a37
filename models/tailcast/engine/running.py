"""Check a spec against its data, then run it."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from importlib.metadata import version
from typing import Any

from threadpoolctl import ThreadpoolController

from tailcast.core.books import is_book
from tailcast.core.inputs import Inputs, evaluate_inputs, require_sound_expressions
from tailcast.core.needs import Reference
from tailcast.core.results import Report, Result, TablesInParts
from tailcast.core.specs import ForecastSpec, Spec
from tailcast.core.tables import from_rows
from tailcast.data.calendars import label
from tailcast.data.dataset import Dataset
from tailcast.engine.analysis import Analysis, Forecasting, Study
from tailcast.engine.books import (
    book_report,
    book_report_seconds,
    goes_by_series,
    lacking_warnings,
    methods_of,
)
from tailcast.engine.cautions import data_warnings, persistence_warnings, unit_warnings
from tailcast.engine.digest import book_findings, condensed
from tailcast.engine.scoring import scorers, scoring_findings, scoring_seconds, scoring_warnings
from tailcast.engine.statuses import SeriesRow, series_rows
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.pairing import pair_tracks
from tailcast.evaluation.scorebook import Scorebook
from tailcast.forecasting.methods import Roster, build_roster
from tailcast.forecasting.plan import Issuing, Plan, plan_walk
from tailcast.forecasting.tracks import forecast_row_parts, forecast_rows
from tailcast.forecasting.walk import Walk, walk_forward
from tailcast.numerics.execution import Execution

# Measured, with the copies that are made to score and to store them.
_BYTES_A_FORECAST, _BYTES_A_REPORT_ROW = 300, 250


@dataclass(frozen=True, eq=False)
class Prepared:
    """A spec that has passed every check that needs no fitting."""

    analysis: Analysis
    spec: Spec
    inputs: Inputs
    plan: Plan | None
    stage_seconds: tuple[float, ...]
    """Estimates for a study's report, or for the walk, the scores and the report."""
    warnings: tuple[str, ...]
    work: Any = None
    """What a study's check made for its report."""
    asked: Spec | None = None
    """The spec before its wildcards were expanded."""

    @property
    def estimated_seconds(self) -> float:
        """For the whole run, on one core."""
        return sum(self.stage_seconds)

    @property
    def estimated_bytes(self) -> int:
        """The memory that its tables take at the peak. A study's are bounded by its spec."""
        if self.plan is None:
            return 0
        assert isinstance(self.analysis, Forecasting)
        forecasts = sum(len(steps) * len(each.outputs) for each, steps in self.plan.steps.items())
        reported = self.analysis.report_rows(self.plan)
        return forecasts * _BYTES_A_FORECAST + reported * _BYTES_A_REPORT_ROW


@cache
def library_versions() -> dict[str, str]:
    """Of the packages whose arithmetic a result depends on."""
    packages = ("tailcast", "numpy", "scipy", "pandas", "numba", "arch", "statsmodels")
    return {package: version(package) for package in packages}


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding them scans every loaded library, so it is repeated only after an import."""
    return ThreadpoolController()


def roster_of(analysis: Forecasting[Any], spec: ForecastSpec, inputs: Inputs) -> Roster:
    """The analysis's methods and the benchmark, for each series."""
    return build_roster(spec, inputs, partial(methods_of, analysis, spec, inputs))


def prepare_inputs(
    analysis: Analysis,
    spec: Spec,
    inputs: Inputs,
    issuing: Issuing | None = None,
    warnings: tuple[str, ...] = (),
) -> Prepared:
    """`prepare` for series that are already evaluated."""
    if analysis.warns_of_persistence:
        warnings += tuple(persistence_warnings(spec, inputs))
    if isinstance(analysis, Study):
        work, estimate = analysis.check(spec, inputs)
        return Prepared(analysis, spec, inputs, None, (estimate,), warnings, work)
    assert isinstance(spec, ForecastSpec)
    plan = plan_walk(roster_of(analysis, spec, inputs), spec, issuing)
    warnings += tuple(unit_warnings(spec, plan.roster.series.values()))
    warnings += tuple(lacking_warnings(spec, inputs))
    by_series = goes_by_series(analysis, spec)
    estimate_report = (
        partial(book_report_seconds, analysis) if by_series else analysis.report_seconds
    )
    seconds = plan.seconds, scoring_seconds(spec, plan), estimate_report(spec, inputs, plan)
    return Prepared(analysis, spec, inputs, plan, seconds, warnings)


def prepare(
    analysis: Analysis,
    spec: Spec,
    datasets: Mapping[str, Dataset],
    results: Mapping[Reference, Result] | None = None,
    issuing: Issuing | None = None,
) -> Prepared:
    """Evaluate the spec's inputs and plan the work, or raise `InputError`. It loads no compiler."""
    asked, spec = spec, spec.expanded(datasets)
    inputs = evaluate_inputs(spec, datasets, results or {})
    # Once a model runs, a column that drops out of its data is that series' fault alone.
    if not (issuing and issuing.backfilled):
        require_sound_expressions(spec, inputs, datasets)
    warnings = tuple(dict.fromkeys(data_warnings(spec, inputs, datasets)))
    return replace(prepare_inputs(analysis, spec, inputs, issuing, warnings), asked=asked)


def _forecast(
    analysis: Forecasting[Any], prepared: Prepared, execution: Execution
) -> tuple[Report, Walk]:
    spec, inputs, plan = prepared.spec, prepared.inputs, prepared.plan
    assert isinstance(spec, ForecastSpec) and plan is not None
    walking, scoring, reporting = execution.stages(prepared.stage_seconds)
    walk = walk_forward(plan, walking)
    series = list(series_rows(spec, inputs, walk))
    warnings = [row.detail for row in series if row.detail]
    warnings += walk.warnings()

    scores, past, findings = {}, {}, []
    if spec.backtest and walk.backtest:
        book = Scorebook(pair_tracks(walk.backtest), Draws(spec.seed))
        wanted = scorers(analysis, spec, inputs, plan.roster)
        stages = scoring.stages([1] * len(wanted))
        for (name, score), stage in zip(wanted.items(), stages, strict=True):
            scores[name] = score(replace(book, execution=stage))
        past = {"backtest": partial(forecast_row_parts, walk.backtest)}
        findings = list(scoring_findings(book))
        warnings += scoring_warnings(spec.backtest, book)
        del book

    make = partial(book_report, analysis) if goes_by_series(analysis, spec) else analysis.report
    own = make(spec, inputs, walk, scores, reporting)
    summary, findings = {"origin": label(plan.origin), **own.summary}, [*own.findings, *findings]
    warnings = [*prepared.warnings, *own.warnings, *warnings]
    forecast = forecast_rows(list(walk.current.values()))
    if is_book(spec):
        summary.setdefault("series", len(plan.origins))
        findings[:0] = book_findings(walk, forecast, series, scores, summary.get("method", ""))
        warnings = condensed(warnings, spec.series())
    report = Report(
        summary=summary,
        findings=findings,
        warnings=warnings,
        tables=TablesInParts(
            {
                "forecast": forecast,
                **TablesInParts.of(own.tables).sources,
                **scores,
                **past,
                "origins": walk.origins_table(),
                "series": from_rows(SeriesRow, series),
            }
        ),
    )
    return report, walk


def execute(prepared: Prepared, execution: Execution) -> tuple[Result, Walk | None]:
    """Run what was prepared. A study has no walk."""
    analysis, spec = prepared.analysis, prepared.spec
    provenance = {
        "spec": (prepared.asked or spec).model_dump(mode="json"),
        "seed": spec.seed,
        "versions": library_versions(),
    }
    # A threaded BLAS sums in an order that depends on the machine, which would break replay.
    with _thread_pools(len(sys.modules)).limit(limits=1):
        if isinstance(analysis, Study):
            report, walk = analysis.report(spec, prepared.work, execution), None
            report = replace(report, warnings=[*prepared.warnings, *report.warnings])
        else:
            report, walk = _forecast(analysis, prepared, execution)
            provenance["method_versions"] = walk.plan.roster.versions
            provenance["units"] = {name: s.unit for name, s in walk.plan.roster.series.items()}
    execution.progress(1.0)
    result = Result(
        analysis=analysis.name,
        summary=report.summary,
        findings=list(report.findings),
        warnings=list(report.warnings),
        tables=report.tables,
        provenance=provenance,
        fits=list(walk.fits.values()) if walk else (),
    )
    return result, walk
