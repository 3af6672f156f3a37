"""Read a stored spec, and what it asks for on a job's pinned data.

A field that a later release adds takes its default. Any other change to a spec needs a migration
that rewrites the stored ones, with `tailcast_migrations.rewriting`.
"""

import threading
from typing import Any, NamedTuple

from cachetools import LRUCache, cached

from tailcast.analyses import get_analysis
from tailcast.core.inputs import Inputs, evaluate_inputs
from tailcast.core.specs import ForecastSpec, Spec
from tailcast.engine.analysis import Analysis, Forecasting
from tailcast.engine.running import roster_of
from tailcast.forecasting.methods import Roster
from tailcast_store.database import Session
from tailcast_store.pins import load_pinned
from tailcast_store.schema import Job, ModelVersion


def is_same_request(stored: Job | ModelVersion, analysis: Analysis, spec: Spec) -> bool:
    """Whether it asks for the same thing, though an earlier release wrote fewer fields."""
    return stored.analysis == analysis.name and analysis.spec.model_validate(stored.spec) == spec


def model_spec(stored: Job | ModelVersion) -> tuple[Forecasting[Any], ForecastSpec]:
    """The analysis and spec of a model's version or run."""
    analysis = get_analysis(stored.analysis)
    assert isinstance(analysis, Forecasting)
    return analysis, analysis.spec.model_validate(stored.spec)


class Evaluated(NamedTuple):
    """A model's run as it was before any fitting."""

    analysis: Forecasting[Any]
    spec: ForecastSpec
    inputs: Inputs
    roster: Roster


def inputs_of(session: Session, run: Job) -> Inputs:
    """The series that a model's run was given."""
    return evaluate_inputs(model_spec(run)[1], load_pinned(session, run.pins), {})


@cached(LRUCache(64), key=lambda session, run: run.id, lock=threading.Lock())
def evaluated(session: Session, run: Job) -> Evaluated:
    """The run's inputs and methods, built again."""
    (analysis, spec), inputs = model_spec(run), inputs_of(session, run)
    return Evaluated(analysis, spec, inputs, roster_of(analysis, spec, inputs))
