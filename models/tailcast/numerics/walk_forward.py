"""The one driver behind live forecasts and backtests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.data.calendars import from_ordinals, label, ordinals
from tailcast.errors import FitError
from tailcast.numerics.execution import Execution
from tailcast.numerics.forecaster import (
    Fit,
    Forecaster,
    Methods,
    State,
    Steps,
    Trouble,
    Walked,
    Window,
)
from tailcast.numerics.tracks import Track, combine, make_track
from tailcast.numerics.windows import Plan
from tailcast.tables import from_columns, texts


class StoredFit(NamedTuple):
    """The fit behind a current forecast, with the first and last period that it was fitted to."""

    series: str
    method: str
    first: str
    last: str
    state: State
    caveat: str | None = None


class OriginRow(NamedTuple):
    series: str
    method: str
    origin: pd.Period
    fitted_from: pd.Period
    fitted_through: pd.Period
    n: int
    status: str
    detail: str | None


@dataclass(frozen=True, eq=False)
class Walk:
    plan: Plan
    tracks: tuple[Track, ...]
    """Every forecast made: the methods, then their combinations, then the benchmarks."""
    fits: tuple[StoredFit, ...]
    troubles: tuple[Mapping[int, Trouble], ...]
    """Per forecaster, by step."""

    @cached_property
    def current(self) -> tuple[Track, ...]:
        origin = self.plan.origin.ordinal
        return tuple(track.where(ordinals(track.origins) == origin) for track in self.tracks)

    @cached_property
    def backtest(self) -> tuple[Track, ...]:
        """The forecasts from `backtest.start` whose first period is in the sample."""
        if (start := self.plan.backtest_start) is None:
            return ()
        return tuple(
            track.where(
                (ordinals(track.periods()) >= start.ordinal)
                & (ordinals(track.origins) < ordinals(track.calendar)[-1])
            )
            for track in self.tracks
        )

    def whole_sample_fit(self, forecaster: Forecaster) -> Fit:
        """The fit to all of the design, reusing the current forecast's if that is the same."""
        periods = forecaster.design.periods
        wanted = (forecaster.series, forecaster.method, label(periods[0]), label(periods[-1]))
        for fit in self.fits:
            if fit[:4] == wanted:
                return Fit(fit.state, fit.caveat)
        return forecaster.fit(Window(0, len(periods)))

    def origins_table(self) -> pd.DataFrame:
        """The window and status of every method at every origin."""
        forecasters, steps = self.plan.methods.forecasters, self.plan.steps
        owner = np.repeat(np.arange(len(steps)), [len(part) for part in steps])
        troubled = [trouble for troubles in self.troubles for trouble in troubles.values()]
        cause, count = np.full(len(owner), -1), 0
        for position, troubles in enumerate(self.troubles):
            offset = np.searchsorted(owner, position)
            cause[[offset + step for step in troubles]] = range(count, count + len(troubles))
            count += len(troubles)
        pairs = [(f.design, part) for f, part in zip(forecasters, steps, strict=True)]
        origins = np.concatenate([ordinals(design.origins)[part.rows] for design, part in pairs])
        firsts = np.concatenate([ordinals(design.periods)[part.starts] for design, part in pairs])
        lasts = np.concatenate([ordinals(design.periods)[part.stops - 1] for design, part in pairs])
        order, frequency = np.argsort(origins, kind="stable"), pairs[0][0].frequency
        return from_columns(
            OriginRow,
            series=texts([forecaster.series for forecaster in forecasters], owner[order]),
            method=texts([forecaster.method for forecaster in forecasters], owner[order]),
            origin=from_ordinals(origins[order], frequency),
            fitted_from=from_ordinals(firsts[order], frequency),
            fitted_through=from_ordinals(lasts[order], frequency),
            n=np.concatenate([part.stops - part.starts for part in steps])[order],
            status=texts(["ok", *(trouble.status for trouble in troubled)], cause[order] + 1),
            detail=texts([trouble.detail for trouble in troubled], cause[order]),
        )

    def warnings(self) -> Iterator[str]:
        plan = self.plan
        for forecaster, steps, troubles in zip(
            plan.methods.forecasters, plan.steps, self.troubles, strict=True
        ):
            design = forecaster.design
            who = f"The method {forecaster.method} for {forecaster.series}"
            for status in ("failed", "degraded"):
                if hit := [step for step, trouble in troubles.items() if trouble.status == status]:
                    yield (
                        f"{who} has status {status} at {len(hit)} of {len(steps)} origins, last "
                        f"at {label(design.origins[steps.rows[max(hit)]])}: "
                        f"{troubles[max(hit)].detail.rstrip('.')}. See the origins table."
                    )
            if (last := design.origins[design.last_row]) < plan.origin:
                yield f"{who} has no current forecast, because its inputs end in {label(last)}."


def _split(forecaster: Forecaster, steps: Steps) -> list[Steps]:
    if not len(steps):
        return []
    firsts = steps.refits()[:: forecaster.windows_per_task or len(steps)].tolist()
    return [steps[a:b] for a, b in zip(firsts, [*firsts[1:], len(steps)], strict=True)]


def _join(forecaster: Forecaster, parts: Sequence[Walked]) -> Walked:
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


def _walk_all(plan: Plan, execution: Execution) -> list[Walked]:
    forecasters = plan.methods.forecasters
    # Spreading each method's pieces evenly lets one that holds the GIL overlap with the rest.
    splits = map(_split, forecasters, plan.steps)
    by_turn = [
        ((position + (turn + 0.5) / len(forecasters)) / len(split), forecasters[turn], part)
        for turn, split in enumerate(splits)
        for position, part in enumerate(split)
    ]
    pieces = [piece[1:] for piece in sorted(by_turn, key=lambda piece: piece[0])]
    # A sequential method spreads its own work over the threads and reports its own progress.
    sequential = [piece for piece in pieces if piece[0].windows_per_task is None]
    independent = [piece for piece in pieces if piece[0].windows_per_task is not None]
    share = 1 / max(len(sequential) + bool(independent), 1)
    walked = [
        forecaster.walk(steps, execution.part(done * share, (done + 1) * share))
        for done, (forecaster, steps) in enumerate(sequential)
    ]
    walked += execution.part(len(sequential) * share, 1).map(
        lambda piece: piece[0].walk(piece[1], Execution()), independent
    )
    parts: dict[Forecaster, list[Walked]] = {forecaster: [] for forecaster in forecasters}
    for (forecaster, _), part in zip(sequential + independent, walked, strict=True):
        parts[forecaster].append(part)
    return [_join(forecaster, parts[forecaster]) for forecaster in forecasters]


def with_combinations(methods: Methods, tracks: Sequence[Track]) -> tuple[Track, ...]:
    combined = [combine(combination, tracks) for combination in methods.combinations]
    return tuple(sorted([*tracks, *combined], key=lambda track: track.is_benchmark))


def walk_forward(plan: Plan, execution: Execution) -> Walk:
    """Make every planned forecast. A bad window is recorded; only all of them failing is fatal."""
    outcomes = _walk_all(plan, execution)
    tracks, fits, failures = [], [], []
    for forecaster, steps, walked in zip(
        plan.methods.forecasters, plan.steps, outcomes, strict=True
    ):
        failed = [step for step, trouble in walked.troubles.items() if trouble.status == "failed"]
        failures += [f"{forecaster.method}: {walked.troubles[step].detail}" for step in failed[-1:]]
        sound = np.ones(len(steps), dtype=bool)
        sound[failed] = False
        tracks.append(make_track(forecaster, steps.rows[sound], walked.values[sound]))
        design = forecaster.design
        if walked.state is not None and sound[-1] and design.origins[steps.rows[-1]] == plan.origin:
            first, last = design.periods[steps.starts[-1]], design.periods[steps.stops[-1] - 1]
            trouble = walked.troubles.get(len(steps) - 1)
            fits.append(
                StoredFit(
                    forecaster.series,
                    forecaster.method,
                    label(first),
                    label(last),
                    walked.state,
                    trouble.detail if trouble else None,
                )
            )
    if not any(len(track.origins) for track in tracks if not track.is_benchmark):
        raise FitError(" ".join(["No window could be fitted.", *failures[:3]]))
    troubles = tuple(walked.troubles for walked in outcomes)
    return Walk(plan, with_combinations(plan.methods, tracks), tuple(fits), troubles)
