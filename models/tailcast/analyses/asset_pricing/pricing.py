"""Solve and price one case, and tabulate it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.asset_pricing.cases import Case
from tailcast.analyses.asset_pricing.finite_region import FiniteRegion
from tailcast.analyses.asset_pricing.histories import joined, nothing_seen
from tailcast.analyses.asset_pricing.moments import BAND, Band, Draws, Moment, price_moments
from tailcast.analyses.asset_pricing.prices import Prices, prices_at
from tailcast.analyses.asset_pricing.solutions import Counts, LearningSolution, Solution
from tailcast.core.tables import from_columns, texts
from tailcast.numerics.news_model import STATE_NAMES, expected_staying

EconomyName = Literal["known", "learning"]


class MomentRow(NamedTuple):
    """A cell of the paper's Table 3, with its band across histories."""

    case: str
    economy: EconomyName
    measure: str
    statistic: str
    state: str
    q05: float | None
    q50: float | None
    q95: float | None
    draws: int
    q50_tighter_cut: float | None


class PathRow(NamedTuple):
    """One measure in one quarter, across histories."""

    case: str
    economy: EconomyName
    period: pd.Period | None
    quarter: int
    """The place in the history, from 1. Simulated histories have no period."""
    measure: str
    mean: float
    q05: float
    q50: float
    q95: float


class StateRow(NamedTuple):
    """Prices in one of the four states, at investors' prior."""

    case: str
    economy: EconomyName
    state: str
    expected_staying: float
    risk_free: float
    equity_premium: float
    return_volatility: float
    sharpe_ratio: float
    log_price_dividend: float


class AccuracyRow(NamedTuple):
    """How far a solution can be trusted. The last columns are for learning only."""

    case: str
    economy: EconomyName
    spectral_radius: float
    mean_euler_error: float
    max_euler_error: float
    margin: float | None = None
    prior_mass_cut: float | None = None
    final_mass_cut: float | None = None
    cut_sensitivity: float | None = None
    """The largest move in a median moment of the two rates at twice the margin, in points."""


def solve_learning(case: Case, draws: Draws, tightening: float = 1.0) -> LearningSolution:
    """With beliefs cut at `tightening` times the margin."""
    # The case's own parameters stay well inside the region, even under the tighter cut.
    margin = tightening * min(case.spec.margin, (1 - case.known.radius) / 4)
    economy = case.known.economy
    return LearningSolution(
        economy,
        case.prior,
        FiniteRegion(economy, case.staying, 1 - margin),
        most_switches=max(draws.most_switches, 1),
        cycles=case.spec.cycles,
        points=case.spec.grid,
    )


@dataclass(frozen=True, eq=False)
class Priced:
    """One case in one economy."""

    case: Case
    draws: Draws
    solution: Solution
    prices: Prices
    moments: dict[Moment, Band]
    tighter: dict[Moment, Band] | None = None

    @property
    def economy(self) -> EconomyName:
        """Whether investors know the transition probabilities or learn them."""
        return "learning" if isinstance(self.solution, LearningSolution) else "known"

    def moment_rows(self) -> Iterator[MomentRow]:
        """Each beside its median under the tighter cut, if that was solved."""
        for moment, band in self.moments.items():
            tighter = self.tighter[moment].q50 if self.tighter else None
            cells = moment._asdict() | band._asdict()
            yield MomentRow(self.case.name, self.economy, **cells, q50_tighter_cut=tighter)

    def path_table(self) -> pd.DataFrame:
        """Prices and believed staying probabilities, dated if the history is real."""
        history, quarters = self.case.history, len(self.draws.priced.news)
        q11, q22 = self.solution.staying(self.draws.priced.seen).reshape(2, quarters, -1)
        measures = self.prices.measures | {"q11": q11, "q22": q22}
        names, values = list(measures), np.stack(list(measures.values()), axis=1)
        low, median, high = np.quantile(values, BAND, axis=2).reshape(len(BAND), -1)
        table = from_columns(
            PathRow,
            case=self.case.name,
            economy=self.economy,
            period=history.periods.repeat(len(names)) if history else None,
            quarter=np.arange(1, quarters + 1).repeat(len(names)),
            measure=texts(names, np.tile(np.arange(len(names)), quarters)),
            mean=values.mean(axis=2).ravel(),
            q05=low,
            q50=median,
            q95=high,
        )
        return table if history else table.drop(columns=["period", "date"])

    def state_rows(self) -> Iterator[StateRow]:
        """Prices at the start of a history, in an expansion or the first quarter of a recession."""
        start = nothing_seen(1)
        seen = joined([start, start.then(1)])
        prices, beliefs = prices_at(self.solution, seen), self.case.prior.after(seen)
        for position, name in enumerate(STATE_NAMES):
            state, news = divmod(position, 2)
            staying = self.case.staying[state]
            if self.economy == "learning":
                stays, exits = beliefs.stays[state, state], beliefs.exits[state, state]
                chi = self.case.parameters.chi
                staying = expected_staying(stays, exits, chi, news_agrees=news == state)
            values = {measure: each[news, state] for measure, each in prices.measures.items()}
            yield StateRow(self.case.name, self.economy, name, float(staying), **values)

    def accuracy(self) -> AccuracyRow:
        """Euler errors and, with learning, how much of the beliefs the cut removes."""
        case, errors = self.case, self.prices.euler_error
        row = AccuracyRow(case.name, self.economy, case.known.radius, errors.mean(), errors.max())
        if not isinstance(self.solution, LearningSolution):
            return row
        region = self.solution.region
        last = self.draws.priced.seen.take(np.arange(-case.spec.draws, 0))
        final = Counts(*(counts.mean(axis=1) for counts in case.prior.after(last)))
        changes = [
            abs(band.q50 - self.moments[moment].q50)
            for moment, band in (self.tighter or {}).items()
            if moment.measure in ("risk_free", "equity_premium") and band.draws
        ]
        return row._replace(
            margin=1 - region.largest_radius,
            prior_mass_cut=region.mass_outside(*case.prior),
            final_mass_cut=region.mass_outside(*final),
            cut_sensitivity=max(changes, default=None),
        )


def price(case: Case, draws: Draws, *, learning: bool) -> Priced:
    """Solves one economy, twice if the cut's effect is wanted. May raise `FitError`."""
    solution = solve_learning(case, draws) if learning else case.known
    tighter = None
    if learning and case.spec.sensitivity:
        _, tighter = price_moments(solve_learning(case, draws, tightening=2), draws)
    return Priced(case, draws, solution, *price_moments(solution, draws), tighter)
