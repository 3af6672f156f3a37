"""Prometheus metrics: requests from this process, everything else from the store."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import Scope

from tailcast_store import jobs
from tailcast_store.database import database
from tailcast_workers.operations.monitors import Monitor

_PROCESS = CollectorRegistry()
ProcessCollector(registry=_PROCESS)
_REQUESTS = Histogram(
    "tailcast_request_seconds",
    "Time to answer a request",
    ["method", "route", "status"],
    buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10),
    registry=_PROCESS,
)


def observe_request(scope: Scope, status: int, seconds: float) -> None:
    """Adds a request's time to the histogram, under its route's pattern."""
    # Labels come from a closed set, or any caller could grow this without bound.
    route = getattr(scope.get("route"), "path", "unmatched")
    method = scope["method"] if scope["method"] in ("GET", "POST", "PUT", "DELETE") else "other"
    _REQUESTS.labels(method, route, status).observe(seconds)


class _Stored(Collector):
    def __init__(self, monitors: list[Monitor]) -> None:
        self._monitors = monitors

    def collect(self) -> Iterator[Metric]:
        gauge = GaugeMetricFamily(
            "tailcast_jobs", "Jobs in the store", labels=["analysis", "status"]
        )
        with database().read() as session:
            for analysis, status, count in jobs.counts(session):
                gauge.add_metric([analysis, status], count)
        yield gauge
        families: dict[str, GaugeMetricFamily] = {}
        for row in self._monitors:
            name = f"tailcast_model_{row.monitor}" if row.model else f"tailcast_{row.monitor}"
            if name not in families:
                families[name] = GaugeMetricFamily(name, row.meaning, labels=["model"])
            families[name].add_metric([row.model] if row.model else [], row.value)
        yield from families.values()


def exposition(monitors: list[Monitor]) -> bytes:
    """Every metric, in Prometheus's text format."""
    return generate_latest(_PROCESS) + generate_latest(_Stored(monitors))
