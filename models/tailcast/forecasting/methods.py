"""Everything that forecasts a spec's series: an analysis's methods, and the benchmark."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from tailcast.core.books import is_book
from tailcast.core.inputs import Inputs
from tailcast.core.specs import Estimation, ForecastSpec, Sample
from tailcast.data.calendars import ordinals
from tailcast.data.checks import require_variation
from tailcast.errors import InputError
from tailcast.forecasting.design import Design
from tailcast.forecasting.forecaster import Forecaster
from tailcast.forecasting.prevailing import prevailing
from tailcast.forecasting.series import Series, read_series

Kind = TypeVar("Kind", bound=Forecaster)


class Combination(NamedTuple):
    """The mean of those members that have a forecast at an origin. They share their outputs."""

    method: str
    members: tuple[Forecaster, ...]


@dataclass(frozen=True)
class Methods:
    """What an analysis forecasts one series with. The first forecaster's outputs lead."""

    forecasters: tuple[Forecaster, ...]
    history: Design
    """The rows that the benchmark is taken from."""
    combinations: tuple[Combination, ...] = ()
    rivals: tuple[Forecaster, ...] = ()
    """Further benchmarks, such as GARCH."""
    needs_benchmarks: bool = True
    """Otherwise a short series goes without those, or those horizons, that it cannot have."""
    parts: tuple["Methods", ...] = ()
    """Those of the series that are forecast only beside this one, and get no backtest."""


@dataclass(frozen=True, eq=False)
class Roster:
    """The methods of every series that can be forecast, and why the others cannot."""

    forecasters: tuple[Forecaster, ...]
    combinations: tuple[Combination, ...] = ()
    refused: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def series(self) -> dict[str, Series]:
        """Those that are forecast, by name."""
        return {forecaster.series.name: forecaster.series for forecaster in self.forecasters}

    @property
    def versions(self) -> dict[str, int]:
        """Each method's, in this release."""
        return {forecaster.method: forecaster.version for forecaster in self.forecasters}

    def of_series(self, names: Collection[str]) -> "Roster":
        """Without the other series' methods."""
        forecasters = tuple(each for each in self.forecasters if each.series.name in names)
        combinations = tuple(c for c in self.combinations if c.members[0].series.name in names)
        return Roster(forecasters, combinations, self.refused)

    def of_kind(self, kind: type[Kind]) -> list[Kind]:
        """The forecasters of one class, in order."""
        return [forecaster for forecaster in self.forecasters if isinstance(forecaster, kind)]


def _with_benchmark(methods: Methods) -> list[Forecaster]:
    rows = np.inf if methods.needs_benchmarks else len(methods.history)
    benchmarks = prevailing(methods.history, methods.forecasters, rows), *methods.rivals
    possible = (each for each in benchmarks if each.outputs and each.minimum_rows <= rows)
    return [*methods.forecasters, *possible, *chain(*map(_with_benchmark, methods.parts))]


def _require_rows(forecaster: Forecaster, estimation: Estimation) -> None:
    design, needed = forecaster.design, forecaster.minimum_rows
    design.require_rows(needed + len(design) - design.last_row, forecaster.title)
    if estimation.size and estimation.size < needed:
        raise InputError(
            f"estimation.size is {estimation.size}, but the method {forecaster.method} "
            f"needs at least {needed} rows. Widen the window."
        )


def _require_returns(spec: ForecastSpec, series: Series) -> None:
    returns = series.returns.to_numpy()
    used = spec.sample.holds(ordinals(series.calendar), series.frequency) & ~np.isnan(returns)
    if used.any():
        require_variation(series.source, returns[used])
    series.verdict.require(series.source, relied_on=spec.compounds or spec.values_trades)


def _past_early_gaps(series: Series, sample: Sample) -> Series:
    """A book shares one sample, so nobody can move its start for one series' old gap."""
    used = sample.holds(ordinals(series.calendar), series.frequency)
    missing = np.flatnonzero(np.isnan(series.returns.to_numpy()[used]))
    if not len(missing) or missing[-1] >= used.sum() / 3:
        return series
    gap = series.calendar[used][missing[-1]]
    return replace(series, returns=series.returns.loc[gap + 1 :], resumed_after=gap)


def build_roster(
    spec: ForecastSpec,
    inputs: Inputs,
    methods_for: Callable[[Series], Methods],
    only: Collection[str] | None = None,
) -> Roster:
    """Of all series, or `only` some. One that cannot be forecast is set aside, unless all are."""
    forecasters: list[Forecaster] = []
    combinations: list[Combination] = []
    refusals: dict[str, InputError] = {}
    targets = spec.series()
    if only is None or any(name not in targets or targets[name].is_part for name in only):
        only = targets
    for name, target in targets.items():
        if target.is_part or name not in only:
            continue
        try:
            series = read_series(spec, name, inputs.series, inputs.faults)
            if is_book(spec):
                series = _past_early_gaps(series, spec.sample)
            if target.is_return:
                _require_returns(spec, series)
            methods = methods_for(series)
            own = _with_benchmark(methods)
            for forecaster in own:
                _require_rows(forecaster, spec.estimation)
        except InputError as error:
            refusals[name] = error
        else:
            forecasters += own
            combinations += methods.combinations
    if not forecasters:
        raise next(iter(refusals.values()))
    forecasters.sort(key=lambda forecaster: forecaster.is_benchmark)
    refused = {name: str(error) for name, error in refusals.items()}
    return Roster(tuple(forecasters), tuple(combinations), refused)
