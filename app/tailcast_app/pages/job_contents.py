"""What a finished job's page and report show."""

from tailcast.analyses import get_analysis
from tailcast.data.names import listing
from tailcast.engine.books import charts_of
from tailcast.presentation.charts.view import View
from tailcast.presentation.reports.contents import Contents, contents_of
from tailcast.presentation.wording import subject
from tailcast_store import results
from tailcast_store.database import Session
from tailcast_store.schema import Job
from tailcast_workers.operations.finished_runs import sources_of


def job_contents(session: Session, job: Job) -> Contents:
    """Its findings, charts, tables and sources."""
    view, sources = View(results.load(session, job.id)), sources_of(session, job)
    if job.kind == "refresh":
        return contents_of(view, "", (), sources)
    analysis = get_analysis(job.analysis)
    charts = () if results.get(session, job.id).pruned_tables else charts_of(analysis, view)
    return contents_of(view, analysis.question, charts, sources, analysis.returns, subject_of(job))


def subject_of(job: Job) -> str:
    """The series that it is about, or else what it reads or fetches."""
    if job.kind == "refresh":
        return listing(job.spec["datasets"], 3)
    return subject(get_analysis(job.analysis).spec.model_validate(job.spec))
