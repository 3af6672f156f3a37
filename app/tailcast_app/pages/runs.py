"""What is needed to present a finished job's numbers."""

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

from cachetools import LRUCache, cached
from sqlalchemy import select
from sqlalchemy.orm import Session

from tailcast.charts.units import Units
from tailcast.reporting.contents import Contents, DataSource, contents_of
from tailcast_store import jobs, results
from tailcast_store.schema import Job, StoredDataset, Vintage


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
    query = (
        select(Vintage.dataset, Vintage.id, Vintage.last_period, StoredDataset.is_sample)
        .join(StoredDataset)
        .where(Vintage.id.in_([pin["vintage"] for pin in job.pins.values()]))
    )
    return [DataSource(*row) for row in session.execute(query.order_by(Vintage.dataset))]


@cached(LRUCache(5_000), key=lambda session, job_id: job_id, lock=threading.Lock())
def model_run(session: Session, job_id: str) -> Run:
    job, design = jobs.get(session, job_id), results.table(session, job_id, "design")
    units = Units.of(job.spec, design["target"].to_pandas())
    summary = results.get(session, job_id).summary
    return Run(job_id, job.analysis, summary, units, _sources(session, job))


def job_contents(session: Session, job: Job) -> Contents:
    return contents_of(results.load(session, job.id), _sources(session, job))
