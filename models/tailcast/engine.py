"""Check a spec against its data, then run it."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import version

from threadpoolctl import ThreadpoolController

from tailcast.analysis import Analysis, Study
from tailcast.data.calendars import label
from tailcast.data.dataset import Dataset
from tailcast.inputs import Inputs, data_warnings, evaluate_inputs, persistence_warnings
from tailcast.numerics.execution import Execution
from tailcast.numerics.tracks import forecast_rows
from tailcast.numerics.walk_forward import Walk, walk_forward
from tailcast.numerics.windows import Issuing, Plan, plan_walk
from tailcast.results import Report, Result
from tailcast.specs import ForecastSpec, Reference, Spec

REVISED_DATA = (
    "The backtest runs on the data as they stand today, revisions included, which is not always "
    "what was known at each origin."
)


@dataclass(frozen=True, eq=False)
class Prepared:
    """A spec that has passed every check that needs no fitting."""

    analysis: Analysis
    spec: Spec
    inputs: Inputs
    plan: Plan | None
    walk_seconds: float
    report_seconds: float
    warnings: tuple[str, ...]

    @property
    def estimated_seconds(self) -> float:
        return self.walk_seconds + self.report_seconds


@cache
def library_versions() -> dict[str, str]:
    packages = ("tailcast", "numpy", "scipy", "pandas", "numba", "arch", "statsmodels")
    return {package: version(package) for package in packages}


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding them scans every loaded library, so it is repeated only after an import."""
    return ThreadpoolController()


def prepare_inputs(
    analysis: Analysis,
    spec: Spec,
    inputs: Inputs,
    issuing: Issuing | None = None,
    warnings: tuple[str, ...] = (),
) -> Prepared:
    if isinstance(analysis, Study):
        plan, seconds = None, (0.0, analysis.check(spec, inputs))
    else:
        assert isinstance(spec, ForecastSpec)
        plan = plan_walk(analysis.methods(spec, inputs), spec, issuing)
        seconds = analysis.work(spec, inputs, plan)
    if analysis.warns_of_persistence:
        warnings += tuple(persistence_warnings(spec, inputs))
    return Prepared(analysis, spec, inputs, plan, *seconds, warnings)


def prepare(
    analysis: Analysis,
    spec: Spec,
    datasets: Mapping[str, Dataset],
    results: Mapping[Reference, Result] | None = None,
    issuing: Issuing | None = None,
) -> Prepared:
    inputs = evaluate_inputs(spec, datasets, results or {})
    warnings = tuple(dict.fromkeys(data_warnings(spec, datasets)))
    return prepare_inputs(analysis, spec, inputs, issuing, warnings)


def _with_forecasts(report: Report, walk: Walk) -> Report:
    tables = {"forecast": forecast_rows(walk.current), **report.tables}
    findings = list(report.findings)
    if walk.backtest:
        tables["backtest"] = forecast_rows(walk.backtest)
        findings.append(REVISED_DATA)
    return Report(
        summary={"origin": label(walk.plan.origin), **report.summary},
        findings=findings,
        warnings=[*report.warnings, *walk.warnings()],
        tables=tables | {"origins": walk.origins_table()},
    )


def execute(prepared: Prepared, execution: Execution) -> tuple[Result, Walk | None]:
    analysis, spec, inputs = prepared.analysis, prepared.spec, prepared.inputs
    provenance = {
        "spec": spec.model_dump(mode="json"),
        "seed": spec.seed,
        "versions": library_versions(),
    }
    walk = None
    # A threaded BLAS sums in an order that depends on the machine, which would break replay.
    with _thread_pools(len(sys.modules)).limit(limits=1):
        if isinstance(analysis, Study):
            report = analysis.report(spec, inputs, execution)
        else:
            assert prepared.plan is not None
            share = prepared.walk_seconds / max(prepared.estimated_seconds, 1e-9)
            walk = walk_forward(prepared.plan, execution.part(0, share))
            report = analysis.report(spec, inputs, walk, execution.part(share, 1))
            report = _with_forecasts(report, walk)
            provenance["state_version"] = analysis.state_version
    execution.progress(1.0)
    result = Result(
        analysis=analysis.name,
        summary=report.summary,
        findings=list(report.findings),
        warnings=[*prepared.warnings, *report.warnings],
        tables=report.tables,
        provenance=provenance,
        fits=walk.fits if walk else (),
    )
    return result, walk
