"""What a finished job's page and report show."""

from tailcast.analyses import get_analysis
from tailcast.core.needs import expression_title
from tailcast.data.names import listing
from tailcast.engine.books import charts_of
from tailcast.presentation.charts.view import View
from tailcast.presentation.reports.contents import Contents, contents_of
from tailcast_store import results
from tailcast_store.database import Session
from tailcast_store.schema import Job
from tailcast_workers.operations.finished_runs import sources_of

_NAMED = 3


def job_contents(session: Session, job: Job) -> Contents:
    """Its findings, charts, tables and sources."""
    view, sources = View(results.load(session, job.id)), sources_of(session, job)
    if job.kind == "refresh":
        return contents_of(view, "", (), sources)
    analysis = get_analysis(job.analysis)
    charts = () if results.get(session, job.id).pruned_tables else charts_of(analysis, view)
    return contents_of(view, analysis.question, charts, sources, analysis.returns)


def subject_of(job: Job) -> str:
    """The series that it is about, or else what it reads or fetches."""
    if job.kind == "refresh":
        return listing(job.spec["datasets"], _NAMED)
    spec = get_analysis(job.analysis).spec.model_validate(job.spec)
    if not (needs := list(spec.needs())) or any(spec.references()):
        return listing(dict.fromkeys(reference.name for reference in spec.references()), _NAMED)
    leading = needs[0].field.partition(".")[0]
    titles = (
        need.name
        if "." in need.field and need.name.isidentifier()
        else expression_title(need.expression)
        for need in needs
        if need.field.partition(".")[0] == leading
    )
    return listing(dict.fromkeys(titles), _NAMED)
