"""Moments of prices over each history, and their bands across histories."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from tailcast.analyses.asset_pricing.cases import Case
from tailcast.analyses.asset_pricing.histories import (
    Histories,
    filtered_histories,
    observed_histories,
)
from tailcast.analyses.asset_pricing.prices import (
    Prices,
    prices_along,
    realized_excess_returns,
    sharpe_ratio,
)
from tailcast.analyses.asset_pricing.solutions import Solution
from tailcast.numerics.arrays import Bools, Floats, Ints
from tailcast.numerics.execution import random_stream
from tailcast.numerics.news_model import simulate_states

Statistic = Literal["mean", "sd"]
BAND = (0.05, 0.5, 0.95)
# Fewer quarters than this give a Sharpe ratio that is only noise.
FEWEST_RETURNS = 8


class Draws(NamedTuple):
    """The histories of one case. Cases that share parameters share their random numbers."""

    priced: Histories
    """Filtered if there is a job, else the same as `simulated`."""
    simulated: Histories
    shocks: Floats

    @property
    def most_switches(self) -> int:
        """In any history, which is how many spells the solution must keep."""
        return int(max(self.priced.seen.switches.max(), self.simulated.seen.switches.max()))


def draw_histories(case: Case) -> Draws:
    """Simulated ones always, and filtered ones if the case comes from a job."""
    spec, parameters = case.spec, case.parameters
    random = random_stream(spec.seed, "asset_pricing", "simulated")
    shape = (case.quarters, spec.draws)
    states = simulate_states(parameters.q11, parameters.q22, parameters.chi, shape, random)
    priced = simulated = observed_histories(*states)
    shocks = random.standard_normal((2, case.quarters - 1, spec.draws))
    if history := case.history:
        random = random_stream(spec.seed, "asset_pricing", history.method)
        priced = filtered_histories(history.probabilities, history.chain, spec.draws, random)
    return Draws(priced, simulated, shocks)


class Moment(NamedTuple):
    """Names one statistic of one measure, over a history's quarters in one state."""

    measure: str
    statistic: Statistic
    state: str


class Band(NamedTuple):
    """A moment's quantiles across histories."""

    q05: float
    q50: float
    q95: float
    draws: int
    """The histories that spend long enough in the state."""


def _band(values: Floats) -> Band:
    low, median, high = np.quantile(values, BAND) if len(values) else np.full(3, np.nan)
    return Band(low, median, high, len(values))


def _by_state(states: Ints) -> Iterator[tuple[str, Bools]]:
    yield from (("expansion", states == 0), ("recession", states == 1), ("all", states >= 0))


def _mean_and_sd(values: Floats, inside: Bools, fewest: int) -> tuple[Floats, Floats]:
    enough = inside.sum(axis=0) >= fewest
    values, inside = values[:, enough], inside[:, enough]
    if not enough.any():
        return np.empty(0), np.empty(0)
    return values.mean(axis=0, where=inside), values.std(axis=0, where=inside, ddof=1)


def price_moments(solution: Solution, draws: Draws) -> tuple[Prices, dict[Moment, Band]]:
    """Ex-ante moments use the priced histories. Realized returns need whole simulated paths."""
    prices, moments = prices_along(solution, draws.priced), {}
    for measure, values in prices.measures.items():
        for state, inside in _by_state(draws.priced.states):
            means, deviations = _mean_and_sd(values, inside, 2)
            moments[Moment(measure, "mean", state)] = _band(means)
            moments[Moment(measure, "sd", state)] = _band(deviations)
    paths = draws.simulated
    path_prices = prices if paths is draws.priced else prices_along(solution, paths)
    returns = realized_excess_returns(solution, paths, path_prices, draws.shocks)
    for state, inside in _by_state(paths.states[:-1]):
        ratios = sharpe_ratio(*_mean_and_sd(returns, inside, FEWEST_RETURNS))
        moments[Moment("realized_sharpe_ratio", "mean", state)] = _band(ratios)
    return prices, moments
