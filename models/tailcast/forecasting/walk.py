"""The one driver behind live forecasts and backtests."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tailcast.core.results import State, StoredFit
from tailcast.data.calendars import from_ordinals, label, labels
from tailcast.errors import FitError
from tailcast.forecasting.courses import Course
from tailcast.forecasting.forecaster import Fit, Forecaster, Steps, Trouble, Walked, Window
from tailcast.forecasting.plan import Plan
from tailcast.forecasting.tracks import Track, track_at, with_combinations
from tailcast.numerics.execution import Execution


@dataclass(frozen=True, eq=False)
class Walk:
    """Every forecast that a plan asked for."""

    plan: Plan
    tracks: tuple[Track, ...]
    fits: Mapping[Forecaster, StoredFit]
    """Those behind the current forecasts."""
    courses: Mapping[Forecaster, Course]

    @cached_property
    def current(self) -> dict[tuple[str, str], Track]:
        """By series and method, the forecasts from each series' newest origin."""
        newest = {name: origin.ordinal for name, origin in self.plan.origins.items()}
        tracks = (track.where(track.origins == newest[track.series.name]) for track in self.tracks)
        return {(track.series.name, track.method): track for track in tracks if len(track.origins)}

    @cached_property
    def backtest(self) -> list[Track]:
        """The forecasts from `backtest.start` whose first period is in the sample."""
        kept = []
        for track in self.tracks:
            if start := self.plan.backtests.get(track.series.name):
                newest = self.plan.origins[track.series.name].ordinal
                kept.append(track.where(track.series.in_backtest(track.origins, start, newest)))
        return kept

    @cached_property
    def unfitted(self) -> dict[str, str]:
        """By series that only benchmarks forecast at its origin, the last cause."""
        forecast = {name for (name, _), track in self.current.items() if not track.is_benchmark}
        return {
            each.series.name: course.troubles[max(course.troubles)].detail
            for each, course in self.courses.items()
            if course.troubles and not each.is_benchmark and each.series.name not in forecast
        }

    @cached_property
    def by_series(self) -> dict[str, "Walk"]:
        """Each series' part, as a walk of its own."""
        tracks = defaultdict(list)
        for track in self.tracks:
            tracks[track.series.name].append(track)
        return {
            name: Walk(
                plan,
                tuple(tracks[name]),
                {each: self.fits[each] for each in plan.steps if each in self.fits},
                {each: self.courses[each] for each in plan.steps},
            )
            for name, plan in self.plan.by_series.items()
        }

    def newest(self, method: str) -> Track | None:
        """A method's current forecast, in the walk of a single series."""
        [name] = self.plan.origins
        return self.current.get((name, method))

    def whole_sample_fit(self, forecaster: Forecaster) -> Fit:
        """The fit to all of the design, reusing the current forecast's if that is the same."""
        periods, fit = forecaster.design.periods, self.fits.get(forecaster)
        if fit and (fit.first, fit.last) == (label(periods[0]), label(periods[-1])):
            return Fit(fit.state, fit.caveat)
        return forecaster.fit(Window(0, len(periods)))

    def previous_fits(self) -> Iterator[StoredFit]:
        """Those behind the last origin but one, made again, since the walk keeps only its last."""
        for forecaster in self.fits:
            if len(steps := self.plan.steps[forecaster][:-1]):
                with suppress(FitError, np.linalg.LinAlgError):
                    window = Window(int(steps.starts[-1]), int(steps.stops[-1]))
                    fit = forecaster.fit_for(window, int(steps.rows[-1]))
                    yield _last_fit(forecaster, steps, *fit)

    def along(self, courses: Mapping[Forecaster, Course]) -> "Walk":
        """With other forecasts from the past origins. The fits stay the plan's."""
        return replace(self, tracks=_tracks(self.plan, courses), courses=courses)

    def warnings(self) -> Iterator[str]:
        """Name each method that failed, was degraded or could not reach its series' origin."""
        for forecaster, course in self.courses.items():
            design, troubles, who = forecaster.design, course.troubles, forecaster.title
            for status in ("failed", "degraded"):
                if hit := [at for at, trouble in troubles.items() if trouble.status == status]:
                    [newest] = labels(from_ordinals(np.array([max(hit)]), design.frequency))
                    yield (
                        f"{who} has status {status} at {len(hit)} of {len(course.origins)} "
                        f"origins, last at {newest}: "
                        f"{troubles[max(hit)].detail.rstrip('.')}. See the origins table."
                    )
            if (last := design.origins[design.last_row]) < self.plan.origins[design.series.name]:
                yield f"{who} has no current forecast, because its inputs end in {label(last)}."


def pieces_of(forecaster: Forecaster, steps: Steps) -> list[Steps]:
    """The steps, as one call of its `walk` takes them."""
    if not len(steps):
        return []
    firsts = steps.refits()[:: forecaster.windows_per_task or len(steps)].tolist()
    return [steps[a:b] for a, b in zip(firsts, [*firsts[1:], len(steps)], strict=True)]


def join_pieces(forecaster: Forecaster, parts: Sequence[Walked]) -> Walked:
    """End to end. A forecast that is not finite has failed."""
    values = np.concatenate([np.empty((0, len(forecaster.outputs))), *(p.values for p in parts)])
    troubles: dict[int, Trouble] = {}
    offset = 0
    for part in parts:
        troubles |= {offset + step: trouble for step, trouble in part.troubles.items()}
        offset += len(part.values)
    for step in np.flatnonzero(~np.isfinite(values).all(axis=1)).tolist():
        if step not in troubles or troubles[step].status != "failed":
            troubles[step] = Trouble("failed", "The forecast is not a finite number.")
    return Walked(values, parts[-1].state if parts else None, troubles)


def _interleaved(plan: Plan) -> list[tuple[Forecaster, Steps]]:
    """Each method's pieces, spread evenly so that one that holds the GIL overlaps with the rest."""
    places, pieces = [], []
    for turn, (forecaster, steps) in enumerate(plan.steps.items()):
        parts = pieces_of(forecaster, steps)
        for position, part in enumerate(parts):
            places.append((position + (turn + 0.5) / len(plan.steps)) / len(parts))
            pieces.append((forecaster, part))
    return [pieces[at] for at in np.argsort(places, kind="stable")]


def _walk_all(plan: Plan, execution: Execution) -> dict[Forecaster, Walked]:
    parts: dict[Forecaster, list[Walked]] = {forecaster: [] for forecaster in plan.steps}
    pieces = _interleaved(plan)
    # A sequential method spreads its own work over the threads and reports its own progress.
    sequential = [(method, steps) for method, steps in pieces if method.windows_per_task is None]
    if len(plan.origins) > execution.threads:
        # In a book there are series enough to keep every thread busy.
        sequential = []
    independent = [piece for piece in pieces if not sequential or piece[0].windows_per_task]
    *stages, last_stage = execution.stages([1] * (len(sequential) + 1))
    for (forecaster, steps), stage in zip(sequential, stages, strict=True):
        parts[forecaster].append(forecaster.walk(steps, stage))
    walked = last_stage.map(lambda piece: piece[0].walk(piece[1], Execution()), independent)
    for (forecaster, _), part in zip(independent, walked, strict=True):
        parts[forecaster].append(part)
    return {forecaster: join_pieces(forecaster, own) for forecaster, own in parts.items()}


def _last_fit(forecaster: Forecaster, steps: Steps, state: State, caveat: str | None) -> StoredFit:
    design = forecaster.design
    first, last = (label(design.periods[row]) for row in (steps.starts[-1], steps.stops[-1] - 1))
    origin = label(design.origins[steps.rows[-1]])
    return StoredFit(design.series.name, forecaster.method, origin, first, last, state, caveat)


def _tracks(plan: Plan, courses: Mapping[Forecaster, Course]) -> tuple[Track, ...]:
    made = {forecaster: course.forecast() for forecaster, course in courses.items()}
    tracks = {
        each: track_at(each, own.origins, own.served, own.values) for each, own in made.items()
    }
    return with_combinations(plan.roster, tracks)


def walk_forward(plan: Plan, execution: Execution) -> Walk:
    """Make every planned forecast. A bad window is recorded; only all of them failing is fatal."""
    courses, fits, failures = {}, {}, []
    for forecaster, walked in _walk_all(plan, execution).items():
        steps = plan.steps[forecaster]
        course = courses[forecaster] = Course.of(forecaster, steps, walked)
        failed = [step for step, trouble in walked.troubles.items() if trouble.status == "failed"]
        failures += [f"{forecaster.method}: {walked.troubles[step].detail}" for step in failed[-1:]]
        current = plan.origins[forecaster.series.name].ordinal
        if walked.state is not None and current in np.delete(course.origins, failed):
            trouble = walked.troubles.get(len(steps) - 1)
            caveat = trouble.detail if trouble else None
            fits[forecaster] = _last_fit(forecaster, steps, walked.state, caveat)
    tracks = _tracks(plan, courses)
    if not any(len(track.origins) for track in tracks if not track.is_benchmark):
        raise FitError(" ".join(["No window could be fitted.", *failures[:3]]))
    return Walk(plan, tracks, fits, courses)
