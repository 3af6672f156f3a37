"""Make a walk's past forecasts again, each on the data as they had been published."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tailcast.core.specs import ForecastSpec
from tailcast.data.alignment import unit_factor
from tailcast.data.calendars import ordinals
from tailcast.engine.publication import Issued, Publication
from tailcast.forecasting.courses import Course
from tailcast.forecasting.forecaster import Forecaster, Steps
from tailcast.forecasting.plan import steps_for
from tailcast.forecasting.walk import Walk, join_pieces, pieces_of
from tailcast.numerics.execution import Execution

# Methods are given many vintages at once, to share work between them. This bounds the memory.
_FORECASTERS_HELD = 1_000
_METHODS_A_THREAD = 4


class _Leg(NamedTuple):
    """Some steps of one method, on one vintage."""

    forecaster: Forecaster
    steps: Steps
    issued: Issued


def _is_unrevised(spec: ForecastSpec, latest: Forecaster, leg: _Leg) -> bool:
    then, revised = leg.forecaster, leg.issued.revised
    if then.series.unit != latest.series.unit or then.minimum_rows != latest.minimum_rows:
        return False
    is_own_revised = not spec.target_of(then.series.name).fields.isdisjoint(revised)
    if is_own_revised or (revised and not latest.reads_only_its_design):
        return False
    return latest.design.begins_with(then.design, int(leg.steps.rows[-1]))


def _dated(course: Course, issued: Issued) -> Course:
    at = np.searchsorted(issued.origins, course.origins)
    return replace(course, bases=issued.bases[at], days=issued.days[at])


def _in_the_form_of(latest: Forecaster, then: Forecaster, course: Course) -> Course:
    """With the latest method's outputs, in its unit."""
    factor = unit_factor(then.series.returns, latest.series.returns)
    if factor == 1 and then.outputs == latest.outputs:
        return course
    columns = [then.outputs.index(output) for output in latest.outputs]
    factors = [1 if output.measure.startswith("p_") else factor for output in latest.outputs]
    values, served = (each[:, columns] / factors for each in (course.values, course.served))
    return replace(course, values=values, served=served)


def _legs(publication: Publication, issues: Iterable[Issued]) -> Iterator[tuple[Forecaster, _Leg]]:
    """Each with the same method on the latest data. A young series may lack its long horizons."""
    for issued in issues:
        plan = publication.plan.by_series[issued.forecasters[0].series.name]
        methods = {forecaster.method: forecaster for forecaster in plan.steps}
        for then in issued.forecasters:
            latest, design = methods.get(then.method), then.design
            if latest and set(latest.outputs) <= set(then.outputs):
                covered = ordinals(design.origins)[: design.last_row + 1]
                rows = np.flatnonzero(np.isin(covered, issued.origins))
                if len(steps := steps_for(then, publication.spec.estimation, rows)):
                    yield latest, _Leg(then, steps, issued)


def _walk_method(latest: Forecaster, legs: list[_Leg], execution: Execution) -> list[Course]:
    walks = latest.walk_revised([(leg.forecaster, leg.steps) for leg in legs], execution)
    courses = []
    for (then, steps, issued), walked in zip(legs, walks, strict=True):
        course = Course.of(then, steps, join_pieces(then, [walked]))
        courses.append(_dated(_in_the_form_of(latest, then, course), issued))
    return courses


def _walk_legs(legs: Mapping[Forecaster, list[_Leg]], execution: Execution) -> list[list[Course]]:
    if len(legs) > _METHODS_A_THREAD * execution.threads:
        return execution.map(lambda each: _walk_method(each, legs[each], Execution()), list(legs))
    stages = execution.stages([1] * len(legs))
    return list(map(_walk_method, legs, legs.values(), stages))


def _batches(publication: Publication) -> Iterator[tuple[list[Issued], float]]:
    """Each with the share of the vintages that is done after it."""
    batch: list[Issued] = []
    spells, held = len(publication.timeline.spells()), 0
    for done, issues in enumerate(publication.issues(), 1):
        batch += issues
        held += len(publication.plan.steps) if issues else 0
        if held >= _FORECASTERS_HELD or done == spells:
            yield batch, done / spells
            batch, held = [], 0


def walk_as_published(publication: Publication, walk: Walk, execution: Execution) -> Walk:
    """A forecast is taken from `walk` wherever all that its method reads is as it is today."""
    parts: dict[Forecaster, list[Course]] = defaultdict(list)
    reissued: dict[str, list[int]] = defaultdict(list)
    done = 0.0
    for issues, share in _batches(publication):
        legs: dict[Forecaster, list[_Leg]] = defaultdict(list)
        for issued in issues:
            reissued[issued.forecasters[0].series.name] += issued.origins.tolist()
        for latest, leg in _legs(publication, issues):
            if _is_unrevised(publication.spec, latest, leg):
                course = walk.courses[latest]
                origins = ordinals(leg.forecaster.design.origins)[leg.steps.rows]
                parts[latest].append(
                    _dated(course.where(np.isin(course.origins, origins)), leg.issued)
                )
            else:
                legs[latest] += [leg._replace(steps=s) for s in pieces_of(*leg[:2])]
        walked = _walk_legs(legs, execution.part(done, share))
        for latest, courses in zip(legs, walked, strict=True):
            parts[latest] += courses
        execution.progress(done := share)
    joined = {}
    for latest, course in walk.courses.items():
        current = course.where(~np.isin(course.origins, reissued[latest.series.name]))
        joined[latest] = Course.joined([*parts[latest], current])
    return walk.along(joined)
