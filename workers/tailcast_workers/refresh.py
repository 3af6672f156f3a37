"""Fetch datasets from their sources."""

from sqlalchemy.orm import Session

from tailcast.numerics.execution import Execution
from tailcast_store import leases, saved_models
from tailcast_store.schema import Job
from tailcast_workers.analysis_jobs import Commit
from tailcast_workers.schedules import fit_when_due


def run_refresh(job: Job, execution: Execution) -> Commit:
    """Fetch `job.spec["datasets"]`. A scheduled run then goes on to fit, whatever arrived."""

    def commit(session: Session) -> None:
        leases.fail(session, job, "No publisher is known.")
        if job.model_id and job.due_at:
            model = saved_models.lock(session, job.model_id)
            if not model.archived_at:
                fit_when_due(session, model, job.trigger, job.due_at)

    return commit
