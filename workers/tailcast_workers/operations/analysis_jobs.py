"""Compute an analysis or a replay, and say what to store."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import NamedTuple

from sqlalchemy.orm import Session

from tailcast.analyses import get_analysis
from tailcast.core.results import Result
from tailcast.engine.agreement import REPLAY_TOLERANCE, changed_methods, differences
from tailcast.engine.running import Prepared, execute, prepare
from tailcast.forecasting.plan import Issuing
from tailcast.forecasting.walk import Walk
from tailcast.numerics.execution import Execution
from tailcast_store import leases, results
from tailcast_store.database import database
from tailcast_store.pins import load_pinned
from tailcast_store.schema import Job
from tailcast_workers.operations.submission import pinned_records, referenced_results

Commit = Callable[[Session], None]
"""Ends the job and stores its output. It may be called again after a failed transaction."""


class Computed(NamedTuple):
    prepared: Prepared
    result: Result
    walk: Walk | None


def compute(job: Job, execution: Execution, issuing: Issuing | None = None) -> Computed:
    """Run the job's spec on its pinned data, with no transaction open."""
    analysis = get_analysis(job.analysis)
    spec = analysis.spec.model_validate(job.spec)
    with database().read() as session:
        datasets = load_pinned(session, job.pins)
        referenced = referenced_results(session, spec, pinned_records(session, job.id))
    prepared = prepare(analysis, spec, datasets, referenced, issuing)
    result, walk = execute(prepared, execution)
    provenance = {
        **result.provenance,
        "vintages": {name: pin["vintage"] for name, pin in job.pins.items()},
        "histories": {name: pin["history"] for name, pin in job.pins.items() if "history" in pin},
        "stated_units": {name: pin["units"] for name, pin in job.pins.items() if "units" in pin},
        "release_lags": {
            name: {column: lag for column in data.frame if (lag := data.release_lag(str(column)))}
            for name, data in datasets.items()
        },
    }
    if issuing:
        provenance["model_run"] = {"version": job.model_version, "issuing": asdict(issuing)}
    return Computed(prepared, replace(result, provenance=provenance), walk)


def storing(job: Job, result: Result) -> Commit:
    """Pack the result now, and store it when the returned function is called."""
    packed = results.pack(job.id, result)

    def commit(session: Session) -> None:
        leases.succeed(session, job)
        results.save(session, packed)

    return commit


def run_analysis(job: Job, execution: Execution) -> Commit:
    """A one-off job."""
    return storing(job, compute(job, execution).result)


def run_replay(job: Job, execution: Execution) -> Commit:
    """Run a finished job again on the same data, and say whether its tables match."""
    assert job.replay_of is not None
    with database().read() as session:
        stored = results.load(session, job.replay_of)
        is_pruned = bool(results.get(session, job.replay_of).pruned_tables)
    run = stored.provenance.get("model_run")
    fresh = compute(job, execution, Issuing(**run["issuing"]) if run else None).result
    by_table = dict(differences(stored.tables, fresh.tables))
    differing = [name for name, gap in by_table.items() if gap > REPLAY_TOLERANCE]
    compared = "the tables that were not pruned" if is_pruned else "every table"
    verdict = f"differs from it in {', '.join(differing)}" if differing else f"matches {compared}"
    versions = fresh.provenance.get("method_versions", {})
    changed = changed_methods(stored.provenance, versions)
    summary = {
        **fresh.summary,
        "changed_methods": list(changed),
        "replay_of": job.replay_of,
        "replay_matches": not differing,
        "max_difference": max(by_table.values()),
    }
    reasons = (
        f"The job ran version {version} of the method {method}, and this release has version "
        f"{versions[method]}, whose numbers differ. The changelog says how."
        for method, version in changed.items()
        if differing
    )
    findings = [f"This replay of {job.replay_of} {verdict}.", *reasons, *fresh.findings]
    return storing(job, replace(fresh, summary=summary, findings=findings))
