"""Line the forecasts up by calendar: one contest for each level, and one for the mean."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from tailcast.analyses.encompassing.outcomes import settle_outcomes
from tailcast.analyses.encompassing.plausibility import check_outside
from tailcast.analyses.encompassing.sources import (
    Dated,
    Entrant,
    Level,
    in_order,
    level_key,
    level_text,
    read_entrants,
)
from tailcast.analyses.encompassing.spec import EncompassingSpec
from tailcast.core.inputs import Inputs
from tailcast.data.calendars import Frequency, frequency_of, from_ordinals, labels, ordinals
from tailcast.data.checks import require_variation
from tailcast.data.names import listing
from tailcast.errors import InputError
from tailcast.evaluation.breaches import has_few_breaches
from tailcast.evaluation.loss_tests import are_identical
from tailcast.evaluation.pairing import Paired
from tailcast.forecasting.measures import Output
from tailcast.numerics.arrays import Bools, Floats, Ints
from tailcast.numerics.regression import autocorrelation


@dataclass(frozen=True, eq=False, kw_only=True)
class Pair(Paired):
    """A candidate and the benchmark over the periods that both forecast."""

    instruments: tuple[Floats, ...] = ()
    """Other variables known at each origin; NaN where they are missing."""

    @property
    def level(self) -> float:
        """That of a quantile."""
        assert self.output.level is not None
        return self.output.level

    @property
    def is_identical(self) -> bool:
        """Whether the two are one forecast."""
        return are_identical(self.forecast - self.benchmark, self.outcomes)


def output_at(level: Level, horizon: int) -> Output:
    """What a contest is about."""
    return Output("mean" if level is None else "quantile", level, horizon)


@dataclass(frozen=True, eq=False, kw_only=True)
class Lineup:
    """Everything on the outcomes' calendar. A forecast is NaN where the benchmark has none."""

    periods: pd.PeriodIndex
    outcomes: Floats
    horizon: int
    benchmark: Entrant
    entrants: Mapping[str, Entrant]
    contests: Mapping[Level, Mapping[str, Floats]]
    """By level, then name. The benchmark comes last."""
    warnings: Sequence[str]

    def rows(self, level: Level, name: str) -> Ints:
        """The positions in `periods` at which both this forecast and the benchmark exist."""
        return np.flatnonzero(np.isfinite(self.contests[level][name]))

    def candidates(self, level: Level) -> list[str]:
        """Those that meet the benchmark at this level."""
        return [name for name in self.contests[level] if name != self.benchmark.name]

    def overlapping(self, level: Level) -> tuple[list[str], Bools]:
        """Forecasts that share enough periods, taking the longest first, and those periods.

        None may leave too few breaches for a test that two others could have had.
        """
        contest, common = self.contests[level], np.ones(len(self.outcomes), dtype=bool)
        is_thin = partial(has_few_breaches, level, horizon=self.horizon)
        chosen: set[str] = set()
        for name in sorted(contest, key=lambda name: -len(self.rows(level, name))):
            shared = common & np.isfinite(contest[name])
            spoils = len(chosen) > 1 and is_thin(shared.sum()) and not is_thin(common.sum())
            if shared.sum() >= minimum_periods(self.horizon) and not spoils:
                chosen.add(name)
                common = shared
        return [name for name in contest if name in chosen], common

    def compared(self, name: str) -> Bools:
        """The periods in which this forecast meets the other side at any level."""
        met = np.zeros(len(self.outcomes), dtype=bool)
        for level, contest in self.contests.items():
            for candidate in self.candidates(level):
                if name in (candidate, self.benchmark.name):
                    met |= np.isfinite(contest[candidate])
        return met

    def pair(self, level: Level, name: str) -> Pair:
        """This forecast beside the benchmark, with the instruments known at each origin."""
        rows = self.rows(level, name)
        last_known = np.concatenate([np.full(self.horizon, np.nan), self.outcomes])
        instruments = [last_known[rows]]
        if (predictor := self.entrants[name].predictor) is not None:
            instruments.append(self._at_origins(predictor)[rows])
        return Pair(
            output=output_at(level, self.horizon),
            outcomes=self.outcomes[rows],
            forecast=self.contests[level][name][rows],
            benchmark=self.contests[level][self.benchmark.name][rows],
            instruments=tuple(instruments),
        )

    def _at_origins(self, predictor: Dated) -> Floats:
        """The newest value that could be used for each forecast's first period."""
        firsts = ordinals(self.periods)[: len(self.periods) - self.horizon + 1]
        usable = np.searchsorted(predictor.periods, firsts, side="right")
        values = np.concatenate([[np.nan], predictor.values])[usable]
        return np.concatenate([np.full(self.horizon - 1, np.nan), values])


def minimum_periods(horizon: int) -> int:
    """The shortest overlap on which two forecasts are compared."""
    return max(30, 10 * horizon)


def _one_frequency(entrants: Sequence[Entrant], inputs: Inputs) -> Frequency:
    named = {field: frequency_of(series.index) for field, series in inputs.series.items()}
    named |= {entrant.name: entrant.frequency for entrant in entrants if entrant.reference}
    (lead, frequency), *others = named.items()
    for name, other in others:
        if other != frequency:
            raise InputError(
                f"{name} is {other} but {lead} is {frequency}. Forecasts can be compared only "
                "with forecasts and outcomes of the same frequency."
            )
    return frequency


def _offers(entrant: Entrant) -> str:
    return listing(map(level_text, in_order(entrant.forecasts)))


def _levels(spec: EncompassingSpec, benchmark: Entrant) -> list[Level]:
    if spec.levels is None:
        return in_order(benchmark.forecasts)
    wanted = [level_key(level) for level in spec.levels]
    if missing := [level for level in wanted if level not in benchmark.forecasts]:
        raise InputError(
            f"The benchmark {benchmark.name} has no {level_text(missing[0])}. "
            f"It has {_offers(benchmark)}."
        )
    return wanted


def _span(periods: Ints, frequency: Frequency) -> str:
    if not len(periods):
        return "no period"
    return " to ".join(labels(from_ordinals(periods[[0, -1]], frequency)))


def _why_left_out(
    entrant: Entrant, benchmark: Entrant, levels: Sequence[Level], outcomes: Dated, minimum: int
) -> str:
    shared = [level for level in levels if level in entrant.forecasts]
    if not shared:
        return (
            f"{entrant.name} has {_offers(entrant)}, but {benchmark.name} is compared at "
            f"{listing(map(level_text, levels))}. Forecast one of those."
        )
    own, theirs, known = (
        _span(dated.periods, entrant.frequency)
        for dated in (entrant.forecasts[shared[0]], benchmark.forecasts[shared[0]], outcomes)
    )
    return (
        f"{entrant.name} and {benchmark.name} have fewer than {minimum} periods in common with "
        f"known outcomes: {entrant.name} covers {own}, {benchmark.name} covers {theirs}, and the "
        f"sample's outcomes cover {known}. Start the backtest earlier or widen the sample."
    )


def _cautions(lineup: Lineup) -> Iterator[str]:
    holed = set()
    for contest in lineup.contests.values():
        for name, values in contest.items():
            rows = np.flatnonzero(np.isfinite(values))
            if rows[-1] - rows[0] >= len(rows):
                holed.add(name)
    if holed:
        yield (
            f"Some periods inside the span are left out for {listing(sorted(holed))}, because "
            "that forecast or the benchmark is missing there. See n in the tables."
        )
    persistence = autocorrelation(lineup.outcomes)
    if lineup.horizon == 1 and persistence > max(0.45, 4 / np.sqrt(len(lineup.outcomes))):
        yield (
            f"The outcomes have an autocorrelation of {persistence:.2f}. If they are overlapping "
            'returns, give the one-period return and set "horizon", or the p-values are too small.'
        )


def _require_deeper_shortfalls(entrant: Entrant) -> None:
    for level, shortfall in entrant.shortfalls.items():
        above = shortfall.values > entrant.forecasts[level].at(shortfall.periods)
        if above.any():
            [first] = labels(from_ordinals(shortfall.periods[above][:1], entrant.frequency))
            raise InputError(
                f"{entrant.name}'s shortfall at {level_text(level)} is above its quantile in "
                f"{first}. It is the mean return below the quantile, so losses are negative."
            )


def line_up(spec: EncompassingSpec, inputs: Inputs) -> Lineup:
    """Raises `InputError` for whatever cannot be compared."""
    entrants = {entrant.name: entrant for entrant in read_entrants(spec, inputs)}
    if spec.benchmark not in entrants:
        raise InputError(
            f"No forecast is named {spec.benchmark}. "
            f'Set "benchmark" to one of {listing(entrants, 30)}.'
        )
    frequency = _one_frequency(list(entrants.values()), inputs)
    settled, warnings = settle_outcomes(
        spec, inputs.series.get("target"), list(entrants.values()), frequency
    )
    benchmark = entrants.pop(spec.benchmark)
    levels, minimum = _levels(spec, benchmark), minimum_periods(spec.horizon)
    yardsticks = {level: benchmark.forecasts[level].at(settled.periods) for level in levels}

    entered: dict[str, dict[Level, Floats]] = {}
    left_out = []
    for name, entrant in entrants.items():
        aligned = {
            level: np.where(np.isnan(yardstick), np.nan, forecast.at(settled.periods))
            for level, yardstick in yardsticks.items()
            if (forecast := entrant.forecasts.get(level)) is not None
        }
        usable = {level: v for level, v in aligned.items() if np.isfinite(v).sum() >= minimum}
        if not usable:
            left_out.append(_why_left_out(entrant, benchmark, levels, settled, minimum))
            if name in spec.forecasts:
                raise InputError(left_out[-1])
            continue
        entered[name] = usable
        unmatched = [level for level in spec.levels or entrant.forecasts if level not in usable]
        if unmatched and name in spec.forecasts:
            warnings.append(
                f"{name} is not compared at {listing(map(level_text, unmatched))}, where it and "
                f"{benchmark.name} have fewer than {minimum} forecasts in common."
            )
    if not entered:
        raise InputError(left_out[0] if left_out else f"There is only {benchmark.name} to compare.")
    warnings += [f"Left out: {reason}" for reason in left_out]

    contested = [level for level in levels if any(level in own for own in entered.values())]
    entered[benchmark.name] = {level: yardsticks[level] for level in contested}
    entrants[benchmark.name] = benchmark
    for name, forecasts in entered.items():
        for values in forecasts.values():
            require_variation("The target", settled.values[np.isfinite(values)])
        if entrants[name].reference is None:
            warnings += check_outside(name, forecasts, settled.values)
            _require_deeper_shortfalls(entrants[name])
    lineup = Lineup(
        periods=from_ordinals(settled.periods, frequency),
        outcomes=settled.values,
        horizon=spec.horizon,
        benchmark=benchmark,
        entrants={name: entrants[name] for name in entered},
        contests={
            level: {name: own[level] for name, own in entered.items() if level in own}
            for level in in_order(contested)
        },
        warnings=warnings,
    )
    warnings += _cautions(lineup)
    return lineup
