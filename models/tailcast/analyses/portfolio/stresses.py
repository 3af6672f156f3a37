"""What today's weights would lose in a past episode, or if some series were shocked."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.portfolio.joint import fading
from tailcast.analyses.portfolio.model import Model
from tailcast.analyses.portfolio.smoothing import echoes_of, unsmoothed
from tailcast.analyses.portfolio.spec import PORTFOLIO, PortfolioSpec, Stress, is_outside
from tailcast.core.inputs import Inputs
from tailcast.core.specs import Sample
from tailcast.core.tables import from_rows
from tailcast.data.alignment import aligned
from tailcast.data.calendars import frequency_of, label, ordinals
from tailcast.data.names import listing, suggestion
from tailcast.errors import InputError
from tailcast.numerics.arrays import Bools, Floats, Ints
from tailcast.numerics.compounding import compound

CRISES = {
    "oil_crisis_1973": Stress(start="1973-01", end="1974-09"),
    "crash_1987": Stress(start="1987-09", end="1987-11"),
    "bond_rout_1994": Stress(start="1994-02", end="1994-06"),
    "russia_1998": Stress(start="1998-07", end="1998-08"),
    "dotcom_2000": Stress(start="2000-09", end="2002-09"),
    "financial_crisis_2008": Stress(start="2007-11", end="2009-02"),
    "euro_crisis_2011": Stress(start="2011-05", end="2011-09"),
    "covid_2020": Stress(start="2020-02", end="2020-03"),
    "inflation_2022": Stress(start="2022-01", end="2022-09"),
}
_FEWEST_ROWS = 12
_HALF_LIFE_MONTHS = 120
_RECENT_MONTHS, _LEAST_EXPLAINED = 60, 0.5


class StressRow(NamedTuple):
    """`move` is served as `return`."""

    stress: str
    holding: str
    move: float
    contribution: float
    filled: bool
    start: pd.Period | None
    end: pd.Period | None


def _slopes(drivers: Floats, deviations: Floats, unseen: Ints, weights: Floats) -> Floats:
    """Each holding's, without its first `unseen` rows if enough are left. Those are filled from
    the other holdings, and would hide how it follows anything else.
    """
    unseen = np.where(len(drivers) - unseen < _FEWEST_ROWS + drivers.shape[1], 0, unseen)
    terms = np.column_stack([np.sqrt(weights), drivers])
    slopes = np.empty((drivers.shape[1], len(unseen)))
    for first in np.unique(unseen):
        own = deviations[first:, unseen == first]
        slopes[:, unseen == first] = np.linalg.lstsq(terms[first:], own, rcond=1e-6)[0][1:]
    return slopes


class Stressed:
    """Some holdings' whole history up to an origin, with the young ones filled."""

    def __init__(self, model: Model, inputs: Inputs, weights: Floats, origin: int) -> None:
        self._model, self._inputs, self._origin = model, inputs, origin
        self.columns = model.histories.held(weights, origin)
        self._layout = model.histories.layout(weights, origin, whole=True)
        self.periods = model.holdings.periods[self._layout.first : origin + 1]
        self._is_own = ~np.isnan(model.holdings.own[self._layout.first : origin + 1, self.columns])
        self._weights = weights[self.columns]
        self._returns = model.holdings.spliced[self._layout.first : origin + 1, self.columns]
        self._histories: dict[bool, Floats] = {}

    def _history(self, *, expected: bool) -> Floats:
        if expected not in self._histories:
            history = self._model.histories.returns(self._layout, self._origin, expected=expected)
            self._histories[expected] = history
        return self._histories[expected]

    def _tells_the_whole(self, span: slice) -> bool:
        """Whether the holdings with returns in most of those rows explain enough of the portfolio's
        recent variance. Filled from a little cash, any fund would sail through any crisis.
        """
        if (were_there := np.isnan(self._returns[span]).mean(axis=0) < 0.5).all():
            return True
        recent = self._returns[-round(_RECENT_MONTHS * self._model.rows_per_month) :]
        counts = (~np.isnan(recent)).sum(axis=0)
        # Scaled so that a holding with few returns keeps its variance.
        gains = np.nan_to_num(recent) * np.sqrt(len(recent) / counts) * self._weights
        (part, shared), (_, whole) = np.cov(gains[:, were_there].sum(axis=1), gains.sum(axis=1))
        return bool(shared**2 > _LEAST_EXPLAINED * part * whole)

    def span(self, stress: Stress) -> slice | None:
        """The rows of a replay, if the history has them all, for enough of the portfolio."""
        first, last = Sample(start=stress.start, end=stress.end).bounds(frequency_of(self.periods))
        rows = ordinals(self.periods)
        start, stop = np.searchsorted(rows, [first, last + 1])
        # A span of days may begin or end on one when markets were closed.
        slack = 4 * (frequency_of(self.periods) == "daily")
        is_reached = rows[0] - slack <= first and last <= rows[-1] + slack and start < stop
        span = slice(start, stop)
        return span if is_reached and self._tells_the_whole(span) else None

    def replayed(self, span: slice) -> tuple[Floats, Bools]:
        """Each holding's return over those rows, and whether any of it is filled."""
        is_filled = (~self._is_own[span]).sum(axis=0) > 0
        return compound(self._history(expected=True)[span].T, self._model.scale), is_filled

    def driver(self, key: str) -> Floats:
        """The history of what a shock falls on, with NaN where it has none."""
        holdings, field = self._model.holdings, f"shocks.{key}"
        if key in holdings.names:
            return holdings.spliced[
                self._layout.first : self._origin + 1, holdings.names.index(key)
            ]
        if field not in self._inputs.series:
            choices = [*holdings.names, *self._inputs.group("shocks")]
            advice = (
                "Name it in one of the spec's stresses."
                if is_outside(key)
                else suggestion(key, choices)
            )
            raise InputError(f"{key!r} is not a holding, and cannot be shocked. {advice}")
        if (own := frequency_of(self._inputs.series[field].index)) != frequency_of(self.periods):
            raise InputError(f"{key} is {own}, but the holdings are {frequency_of(self.periods)}.")
        return aligned(self._inputs.series[field], self.periods)

    def _is_faint(self, shock: tuple[str, float]) -> bool:
        column = self._model.holdings.names.index(shock[0])
        return bool(shock[1] < min(self._model.histories.volatilities[self._origin, column], 1))

    def require_shockable(self, shocks: Mapping[str, float]) -> None:
        """Refuse shocks whose effect the data cannot tell."""
        held = {self._model.holdings.names[at] for at in self.columns}
        drivers = [self.driver(key) for key in shocks if key not in held]
        for key, size in shocks.items():
            if not is_outside(key) and size < -self._model.scale:
                raise InputError(
                    f"A shock of {size:g} to {key} is a loss of more than everything in the unit "
                    f'"{self._model.unit}".'
                )
        sizes = {key: abs(size) for key, size in shocks.items() if size and not is_outside(key)}
        if self._model.unit == "percent" and sizes and all(map(self._is_faint, sizes.items())):
            largest = max(sizes.values())
            raise InputError(
                f"The returns are in percent, so a shock of {largest:g} is {largest:g}%, which is "
                f"less than a usual period's move. For {100 * largest:g}%, write {100 * largest:g}."
            )
        if drivers and np.isfinite(drivers).all(axis=0).sum() < _FEWEST_ROWS + len(shocks):
            raise InputError(
                f"{listing(shocks)} has too few periods in common with the holdings to tell what "
                f"a shock would do. It needs {_FEWEST_ROWS + len(shocks)}."
            )

    def responses(self, shocks: Mapping[str, float]) -> tuple[Floats, Floats, Floats]:
        """Each holding's true return given the shocks, by regression on what they fall on; and the
        weighted deviations from the mean, before and after that regression.
        """
        history, holdings = self._history(expected=False), self._model.holdings
        true = unsmoothed(history, echoes_of(history, self._is_own))
        held = {holdings.names[column]: at for at, column in enumerate(self.columns)}
        drivers = np.column_stack(
            [true[:, held[k]] if k in held else self.driver(k) for k in shocks]
        )
        known = ~np.isnan(drivers).any(axis=1)
        weights = fading(known.sum(), _HALF_LIFE_MONTHS * self._model.rows_per_month)
        before, drivers = (
            (each[known] - weights @ each[known]) * np.sqrt(weights)[:, None]
            for each in (true, drivers)
        )
        sizes = np.linalg.norm(drivers, axis=0)
        sizes = np.where(sizes > 1e-12, sizes, np.inf)
        unseen = np.isnan(self._returns[known]).sum(axis=0)
        slopes = _slopes(drivers / sizes, before, unseen, weights)
        moves = np.maximum(np.array(list(shocks.values())) / sizes @ slopes, -self._model.scale)
        after = before - drivers / sizes @ np.linalg.lstsq(drivers / sizes, before, rcond=1e-6)[0]
        before = after + drivers / sizes @ slopes
        for key in shocks.keys() & held.keys():
            moves[held[key]], after[:, held[key]] = shocks[key], 0
        return moves, before, after

    def is_young(self) -> Bools:
        """Which holdings have a history that is partly filled."""
        is_young: Bools = (~self._is_own).sum(axis=0) > 0
        return is_young


def planned_stresses(
    spec: PortfolioSpec, inputs: Inputs, model: Model, weights: Floats
) -> dict[str, Stress]:
    """The spec's, then the crises that the data reach. A replay out of their reach is left out."""
    stressed = Stressed(model, inputs, weights, model.latest)
    for name, stress in spec.stresses.items():
        try:
            if stress.shocks:
                stressed.require_shockable(stress.shocks)
            else:
                stressed.span(stress)
        except InputError as error:
            raise InputError(f"stresses.{name}: {error}") from None
    wanted = spec.stresses | {
        name: each for name, each in CRISES.items() if name not in spec.stresses
    }
    return {name: each for name, each in wanted.items() if each.shocks or stressed.span(each)}


def stresses_table(
    stresses: Mapping[str, Stress], inputs: Inputs, model: Model, weights: Floats
) -> pd.DataFrame:
    """Positions are bought at those weights and held through the stress."""
    stressed, rows = Stressed(model, inputs, weights, model.latest), []
    names = [model.holdings.names[at] for at in stressed.columns]
    weights = weights[stressed.columns]
    for name, stress in stresses.items():
        start = end = None
        if stress.shocks:
            moves = stressed.responses(stress.shocks)[0]
            is_filled = stressed.is_young() & [holding not in stress.shocks for holding in names]
        else:
            span = stressed.span(stress)
            assert span is not None
            moves, is_filled = stressed.replayed(span)
            start, end = stressed.periods[span][[0, -1]]
        total = float((weights * moves).sum())
        rows.append(StressRow(name, PORTFOLIO, total, total, bool(is_filled.any()), start, end))
        for own in zip(names, moves, weights * moves, is_filled, strict=True):
            rows.append(StressRow(name, *own, start, end))
    return from_rows(StressRow, rows).rename(columns={"move": "return"})


def unreached(spec: PortfolioSpec, planned: Mapping[str, Stress], model: Model) -> list[str]:
    """Warnings of the spec's replays that are left out."""
    return [
        f"The stress {name} is left out: the holdings' returns to "
        f"{label(model.holdings.periods[model.latest])} do not cover {stress.start} to "
        f"{stress.end} for enough of the portfolio. A proxy can take them further back."
        for name, stress in spec.stresses.items()
        if name not in planned
    ]
