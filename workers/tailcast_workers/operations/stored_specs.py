"""Read a stored spec, and what it asks for on a job's pinned data.

A field that a later release adds takes its default. Any other change to a spec needs a migration
that rewrites the stored ones, with `tailcast_migrations.rewriting`.
"""

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

from cachetools import LRUCache, cached

from tailcast.analyses import get_analysis
from tailcast.core.inputs import Inputs, evaluate_inputs
from tailcast.core.specs import ForecastSpec, Spec
from tailcast.engine.analysis import Analysis, Forecasting
from tailcast.engine.running import roster_of
from tailcast.forecasting.methods import Roster
from tailcast_store.database import Session
from tailcast_store.pins import Pin, load_pinned
from tailcast_store.schema import Job, ModelVersion


def is_same_request(stored: Job | ModelVersion, analysis: Analysis, spec: Spec) -> bool:
    """Whether it asks for the same thing, though an earlier release wrote fewer fields."""
    return stored.analysis == analysis.name and analysis.spec.model_validate(stored.spec) == spec


def model_spec(stored: Job | ModelVersion) -> tuple[Forecasting[Any], ForecastSpec]:
    """The analysis and spec of a model's version or run."""
    analysis = get_analysis(stored.analysis)
    assert isinstance(analysis, Forecasting)
    return analysis, analysis.spec.model_validate(stored.spec)


@cached(
    LRUCache(256),
    key=lambda version: (version.model_id, version.version, version.created_at),
    lock=threading.Lock(),
)
def version_spec(version: ModelVersion) -> ForecastSpec:
    """Kept, since a book asks for it once for each series."""
    return model_spec(version)[1]


class Evaluated(NamedTuple):
    """A model's run as it was before any fitting."""

    analysis: Forecasting[Any]
    spec: ForecastSpec
    inputs: Inputs
    roster: Roster


def inputs_on(session: Session, run: Job, pins: Mapping[str, Pin]) -> tuple[ForecastSpec, Inputs]:
    """A run's spec, expanded for these data, and the series that it reads from them."""
    datasets = load_pinned(session, pins)
    spec = model_spec(run)[1].expanded(datasets)
    return spec, evaluate_inputs(spec, datasets, {})


def evaluated_on(session: Session, run: Job, pins: Mapping[str, Pin]) -> Evaluated:
    """The run's inputs and methods, built on these data."""
    analysis, (spec, inputs) = model_spec(run)[0], inputs_on(session, run, pins)
    return Evaluated(analysis, spec, inputs, roster_of(analysis, spec, inputs))


@cached(LRUCache(64), key=lambda session, run: run.id, lock=threading.Lock())
def evaluated(session: Session, run: Job) -> Evaluated:
    """As they were when it ran."""
    return evaluated_on(session, run, run.pins)
