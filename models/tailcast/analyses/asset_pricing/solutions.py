"""The solved economies: with known transition probabilities, and with learning about them."""

from typing import NamedTuple, Protocol

import numpy as np

from tailcast.analyses.asset_pricing.economy import Economy
from tailcast.analyses.asset_pricing.finite_region import (
    HIGHEST_LOG_ODDS,
    LOWEST_LOG_ODDS,
    FiniteRegion,
)
from tailcast.analyses.asset_pricing.histories import Seen
from tailcast.analyses.asset_pricing.known import solve_known
from tailcast.errors import FitError
from tailcast.numerics.arrays import Floats

# The grid is densest around these log odds, where values bend most and the cut falls.
GRID_CENTRE, GRID_WIDTH = 2.5, 0.8


class Solution(Protocol):
    """What pricing needs of a solved economy."""

    economy: Economy

    def staying(self, seen: Seen) -> Floats:
        """The q11 and q22 that investors act on."""

    def continuation(self, seen: Seen) -> tuple[Floats, Floats]:
        """Worth and payoff once the state is seen and before the news is."""


class KnownSolution:
    """Investors know q11 and q22, so only today's state matters."""

    def __init__(self, economy: Economy, staying: Floats) -> None:
        self.economy, self._staying = economy, staying[:, None]
        self._known = solve_known(economy, *self._staying)
        self.radius = float(self._known.radius[0])

    def staying(self, seen: Seen) -> Floats:
        return self._staying.repeat(len(seen.switches), axis=1)

    def continuation(self, seen: Seen) -> tuple[Floats, Floats]:
        return self._known.worth[seen.state, 0], self._known.payoff[seen.state, 0]


class Counts(NamedTuple):
    """Beta beliefs about q11 and q22, by state first."""

    stays: Floats
    exits: Floats

    def after(self, seen: Seen) -> "Counts":
        """The posterior for each history in the batch."""
        return Counts(self.stays[:, None] + seen.stays, self.exits[:, None] + seen.exits)

    @property
    def log_odds(self) -> Floats:
        """Of staying, at the beliefs' means."""
        return np.asarray(np.log(self.stays / self.exits))


def belief_grid(points: int) -> Floats:
    """Log odds from the lowest to the highest, densest around `GRID_CENTRE`."""
    ends = np.arcsinh((np.array([LOWEST_LOG_ODDS, HIGHEST_LOG_ODDS]) - GRID_CENTRE) / GRID_WIDTH)
    return np.asarray(GRID_CENTRE + GRID_WIDTH * np.sinh(np.linspace(ends[0], ends[1], points)))


def _terminal_values(economy: Economy, staying: Floats) -> Floats:
    """Known-parameter worth and log payoff, by state first."""
    known = solve_known(economy, *staying)
    if not (known.radius < 1).all():
        raise FitError("The finite region is too ragged to cut. Raise margin or lower beta.")
    return np.stack([known.worth, np.log(known.payoff)], axis=1)


class LearningSolution:
    """Investors see states and news, and update beta beliefs about q11 and q22.

    The four counts move in three dimensions, because exits from the two states alternate. Within
    a spell only that state's stays change, so each spell is a one-dimensional recursion given the
    next. Spells are solved backwards from one in which beliefs are taken as the truth.
    """

    def __init__(
        self,
        economy: Economy,
        prior: Counts,
        region: FiniteRegion,
        *,
        most_switches: int,
        cycles: int,
        points: int,
    ) -> None:
        from tailcast.analyses.asset_pricing.kernels import settle_spell

        self.economy, self.prior, self.region = economy, prior, region
        self._grid = belief_grid(points)
        nodes = np.reshape(np.meshgrid(self._grid, self._grid, indexing="ij"), (2, -1))
        region.trim(nodes)
        staying = region.staying(nodes)

        def own_axis_first(values: Floats, state: int) -> Floats:
            square = values.reshape(*values.shape[:-1], points, points)
            return np.array(square.swapaxes(-1, -2) if state else square, order="C")

        terminal = _terminal_values(economy, staying)
        values = [own_axis_first(terminal[state], state) for state in (0, 1)]
        drift = economy.dividend_drift(*staying)
        fixed = [
            (self._constants(s), own_axis_first(staying[s], s), own_axis_first(drift, s))
            for s in (0, 1)
        ]
        # Prices look two quarters past the last one seen.
        self._spells = np.empty((most_switches + 3, 2, points, points))
        for spell in reversed(range(len(self._spells) + 2 * cycles)):
            state = spell % 2
            after = np.ascontiguousarray(values[1 - state].swapaxes(1, 2))
            exits = float(prior.exits[state] + spell // 2)
            settle_spell(self._grid, exits, *fixed[state], after, values[state])
            if not np.isfinite(values[state]).all():
                raise FitError("Prices diverge as investors learn. Raise margin or lower beta.")
            if spell < len(self._spells):
                self._spells[spell] = values[state].swapaxes(1, 2) if state else values[state]

    def _constants(self, state: int) -> Floats:
        economy, order = self.economy, [state, 1 - state]
        return np.array([
            economy.beta, economy.alpha, economy.rho, economy.chi,
            *economy.log_moment(economy.alpha)[order, 0],
            *economy.log_moment(economy.leverage - economy.gamma)[order, 0],
        ])  # fmt: skip

    def staying(self, seen: Seen) -> Floats:
        return self.region.staying(self.prior.after(seen).log_odds)

    def continuation(self, seen: Seen) -> tuple[Floats, Floats]:
        from tailcast.analyses.asset_pricing.kernels import interpolate

        beliefs = np.ascontiguousarray(self.prior.after(seen).log_odds)
        worth, log_payoff = interpolate(self._grid, self._spells, seen.switches, beliefs)
        return worth, np.exp(log_payoff)
