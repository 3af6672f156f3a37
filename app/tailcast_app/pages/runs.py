"""What is needed to present a finished job's numbers."""

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

from cachetools import LRUCache, cached

from tailcast.analyses import get_analysis
from tailcast.presentation.charts.units import Units
from tailcast.presentation.charts.view import View
from tailcast.presentation.reports.contents import Contents, DataSource, contents_of
from tailcast_store import jobs, pins, results
from tailcast_store.database import Session
from tailcast_store.schema import Job


class Run(NamedTuple):
    id: str
    analysis: str
    summary: Mapping[str, Any]
    units: Units
    sources: list[DataSource]

    @property
    def uses_samples(self) -> bool:
        return any(source.is_sample for source in self.sources)


def _sources(session: Session, job: Job) -> list[DataSource]:
    return [DataSource(*row) for row in pins.described(session, job.pins)]


@cached(LRUCache(5_000), key=lambda session, job_id: job_id, lock=threading.Lock())
def model_run(session: Session, job_id: str) -> Run:
    job, design = jobs.get(session, job_id), results.table(session, job_id, "design")
    result = results.get(session, job_id)
    units = Units.of(result.provenance, design["target"].to_pandas())
    return Run(job_id, job.analysis, result.summary, units, _sources(session, job))


def job_contents(session: Session, job: Job) -> Contents:
    """What a finished job's page and report show."""
    view, sources = View(results.load(session, job.id)), _sources(session, job)
    if job.kind == "refresh":
        return contents_of(view, "", (), sources)
    analysis = get_analysis(job.analysis)
    return contents_of(view, analysis.question, analysis.charts(view), sources)
