"""Check a spec against its data, then run it."""

import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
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
from tailcast.engine.as_published import walk_as_published
from tailcast.engine.books import (
    book_report,
    book_report_seconds,
    goes_by_series,
    lacking_warnings,
    methods_of,
)
from tailcast.engine.cautions import data_warnings, persistence_warnings, unit_warnings
from tailcast.engine.data_basis import data_findings, origin_warnings, outcome_warnings
from tailcast.engine.digest import book_findings, condensed
from tailcast.engine.hindsight import hindsight_findings
from tailcast.engine.publication import Publication, timeline_of
from tailcast.engine.scoring import (
    score_tables,
    scorers,
    scoring_findings,
    scoring_seconds,
    scoring_warnings,
)
from tailcast.engine.statuses import SeriesRow, series_rows
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.pairing import pair_tracks
from tailcast.evaluation.scorebook import Scorebook
from tailcast.forecasting.courses import origins_table
from tailcast.forecasting.first_releases import first_released_series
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
    """Estimates for a study's report, or for the walk, its vintages, the scores and the report."""
    warnings: tuple[str, ...]
    work: Any = None
    """What a study's check made for its report."""
    asked: Spec | None = None
    """The spec before its wildcards were expanded."""
    datasets: Mapping[str, Dataset] = field(default_factory=dict)
    publication: Publication | None = None
    """Set where past origins are forecast from the vintages of their time."""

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


def roster_of(
    analysis: Forecasting[Any],
    spec: ForecastSpec,
    inputs: Inputs,
    only: Collection[str] | None = None,
) -> Roster:
    """The analysis's methods and the benchmark, for each series or `only` some."""
    return build_roster(spec, inputs, partial(methods_of, analysis, spec, inputs), only)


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
    seconds = plan.seconds, 0.0, scoring_seconds(spec, plan), estimate_report(spec, inputs, plan)
    return Prepared(analysis, spec, inputs, plan, seconds, warnings)


def _with_publication(prepared: Prepared) -> Prepared:
    """A saved model's run that is only catching up follows the vintages too."""
    analysis, asked, spec, plan = prepared.analysis, prepared.asked, prepared.spec, prepared.plan
    if plan is None or not any(data.history for data in prepared.datasets.values()):
        return prepared
    assert isinstance(asked, ForecastSpec) and isinstance(spec, ForecastSpec)
    assert isinstance(analysis, Forecasting)
    timeline = timeline_of(asked, prepared.datasets)
    publication = Publication(
        asked, spec, prepared.inputs, plan, timeline, partial(roster_of, analysis)
    )
    is_latest = spec.backtest and spec.backtest.data == "latest"
    if is_latest or not (timeline.columns and publication.origins):
        return prepared
    walking, _, scoring, reporting = prepared.stage_seconds
    seconds = walking, publication.seconds, 2 * scoring, reporting
    return replace(prepared, publication=publication, stage_seconds=seconds)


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
    prepared = prepare_inputs(analysis, spec, inputs, issuing, warnings)
    return _with_publication(replace(prepared, asked=asked, datasets=datasets))


def _with_outcomes(prepared: Prepared, walk: Walk) -> Walk:
    """With those that the backtest asks for."""
    spec, datasets = prepared.spec, prepared.datasets
    assert isinstance(spec, ForecastSpec)
    if not (spec.scores_first_releases and walk.backtest and timeline_of(spec, datasets).columns):
        return walk
    series = walk.plan.roster.series
    scored = {name: series[name] for name in walk.plan.backtests}
    series = series | first_released_series(spec, prepared.inputs, datasets, scored)
    tracks = (replace(track, series=series[track.series.name]) for track in walk.tracks)
    return replace(walk, tracks=tuple(tracks))


def _forecast(
    analysis: Forecasting[Any], prepared: Prepared, execution: Execution
) -> tuple[Report, Walk]:
    spec, inputs, plan = prepared.spec, prepared.inputs, prepared.plan
    assert isinstance(spec, ForecastSpec) and plan is not None
    walking, republishing, scoring, reporting = execution.stages(prepared.stage_seconds)
    walk = latest = walk_forward(plan, walking)
    if prepared.publication:
        walk = walk_as_published(prepared.publication, latest, republishing)
    walk, origins = _with_outcomes(prepared, walk), origins_table(walk.courses)
    series = list(series_rows(spec, inputs, walk))
    warnings = [row.detail for row in series if row.detail]
    warnings += walk.warnings()
    warnings += origin_warnings(origins, walk.courses) if prepared.publication else ()
    warnings += outcome_warnings(spec, prepared.datasets)

    scores, past, findings = {}, {}, []
    if spec.backtest and walk.backtest:
        book = Scorebook(pair_tracks(walk.backtest), Draws(spec.seed))
        today = None if walk is latest else replace(book, forecasts=pair_tracks(latest.backtest))
        scores = score_tables(scorers(analysis, spec, inputs, plan.roster), book, today, scoring)
        past = {"backtest": partial(forecast_row_parts, walk.backtest)}
        findings = list(scoring_findings(book))
        warnings += scoring_warnings(spec.backtest, book)
        del book, today

    make = partial(book_report, analysis) if goes_by_series(analysis, spec) else analysis.report
    own = make(spec, inputs, walk, scores, reporting)
    summary, findings = {"origin": label(plan.origin), **own.summary}, [*own.findings, *findings]
    if spec.backtest and scores:
        findings += data_findings(spec, prepared.datasets, origins)
    if "hindsight" in scores:
        findings += hindsight_findings(scores["hindsight"], summary.get("method", ""))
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
                "origins": origins,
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
