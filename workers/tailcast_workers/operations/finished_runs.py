"""What is needed to present the numbers of a model's run."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import pyarrow.compute as pc
from cachetools import LRUCache, cached

from tailcast.analyses import get_analysis
from tailcast.core.needs import UNNAMED
from tailcast.presentation.charts.units import Units
from tailcast.presentation.charts.view import View, leading_method
from tailcast.presentation.headlines import Key
from tailcast.presentation.reports.contents import DataSource
from tailcast.presentation.wording import series_title
from tailcast_store import jobs, pins, results, saved_models
from tailcast_store.database import Session
from tailcast_store.errors import NotFoundError
from tailcast_store.schema import Job

_OUTPUT = ["method", "horizon", "measure", "level"]


class Run(NamedTuple):
    """A finished run, which never changes."""

    id: str
    analysis: str
    method: str
    """The headline."""
    units: Mapping[str, Units]
    """By series."""
    sources: list[DataSource]
    horizon: int
    """The shortest."""
    outputs: Sequence[Key]
    """The headline method's, at that horizon."""
    only_title: str
    """What a reader calls its series, if it names none."""
    shares: Mapping[tuple[str, str], float]
    """By series and a regime's measure, such as `p_high_vol`: its share of the sample."""

    @property
    def uses_samples(self) -> bool:
        """Whether any of its data came with Tailcast."""
        return any(source.is_sample for source in self.sources)

    def headline_among(self, methods: Sequence[str]) -> str:
        """For a series that may lack the run's."""
        return leading_method({"method": self.method}, methods)


def built_on(session: Session, job: Job) -> list[Job]:
    """The jobs whose results a finished one read. A model stands as its newest run at the time."""
    if job.kind not in ("analysis", "replay"):
        return []
    if job.replay_of:
        # The original may have been deleted since.
        with suppress(NotFoundError):
            return built_on(session, jobs.get(session, job.replay_of))
    found = [
        jobs.get(session, name)
        if kind == "job"
        else saved_models.last_success(session, saved_models.get(session, name), job.created_at)
        for kind, name in get_analysis(job.analysis).spec.model_validate(job.spec).references()
    ]
    return list(dict.fromkeys(filter(None, found)))


def sources_of(session: Session, job: Job) -> list[DataSource]:
    """The data that it ran on, and those behind the results that it read."""
    found = [DataSource(*row) for row in pins.described(session, job.pins)]
    for earlier in built_on(session, job):
        found += sources_of(session, earlier)
    return list(dict.fromkeys(found))


@cached(LRUCache(5_000), key=lambda session, job_id: job_id, lock=threading.Lock())
def finished_run(session: Session, job_id: str) -> Run:
    """It must have succeeded."""
    job, result = jobs.get(session, job_id), results.load(session, job_id, "design", "regimes")
    # A large book's forecasts take longer to unpack than the rest of its page does to make.
    settled, view = result.provenance.get("units"), View(result)
    forecast = results.table(session, job_id, "forecast", _OUTPUT if settled else ())
    names = settled or forecast["series"].unique().to_pylist()
    method = leading_method(result.summary, forecast["method"].unique().to_pylist() or [""])
    own = forecast.filter(pc.equal(forecast["method"], method))
    horizon = pc.min(own["horizon"]).as_py() or 1
    nearest = own.filter(pc.equal(own["horizon"], horizon))
    outputs = nearest.group_by(["measure", "level"], use_threads=False).aggregate([]).to_pylist()
    return Run(
        id=job_id,
        analysis=job.analysis,
        method=method,
        units={name: view.units_of(name) for name in names},
        sources=sources_of(session, job),
        horizon=horizon,
        outputs=[(row["measure"], row["level"]) for row in outputs],
        only_title=series_title(job.spec, UNNAMED),
        shares={
            (row["series"], f"p_{row['regime']}"): row["share"]
            for row in view["regimes"].frame.to_dict("records")
        },
    )
