"""The beliefs at which prices are finite.

A beta prior gives some weight to expansions so long that the discounted dividends diverge, so the
uncut economy has no price at all. Investors therefore act on the nearest belief inside the finite
region, on the line in log odds from their own to the case's parameters.
"""

import numpy as np
from scipy.special import betaincinv, expit, logit

from tailcast.analyses.asset_pricing.economy import Economy
from tailcast.analyses.asset_pricing.known import solve_known
from tailcast.numerics.arrays import Bools, Floats

LOWEST_LOG_ODDS, HIGHEST_LOG_ODDS = -4.0, 12.0
ANGLES = np.linspace(-np.pi, np.pi, 257)
DISTANCES = np.geomspace(0.1, 23, 32)
BISECTIONS = 12
QUADRATURE_POINTS = 200
TRIM, MOST_TRIMS = 1.02, 400


def in_range(log_odds: Floats) -> Floats:
    """Clips beliefs to the span of the grid."""
    return np.clip(log_odds, LOWEST_LOG_ODDS, HIGHEST_LOG_ODDS)


class FiniteRegion:
    """Where the known-parameter spectral radius is at most `largest_radius`, seen from `centre`.

    Beliefs are arrays whose first axis holds the log odds of q11 and of q22.
    """

    def __init__(self, economy: Economy, centre: Floats, largest_radius: float) -> None:
        self._economy, self.largest_radius = economy, largest_radius
        self._centre = logit(centre)[:, None]
        directions = np.array([np.cos(ANGLES), np.sin(ANGLES)])
        scanned = self._diverges((directions[:, :, None] * DISTANCES).reshape(2, -1))
        scanned = scanned.reshape(len(ANGLES), -1)
        ends, first = scanned.any(axis=1), scanned.argmax(axis=1)
        inside, outside = np.append(0.0, DISTANCES)[first[ends]], DISTANCES[first[ends]]
        for _ in range(BISECTIONS):
            middle = (inside + outside) / 2
            diverges = self._diverges(directions[:, ends] * middle)
            inside, outside = np.where(diverges, (inside, middle), (middle, outside))
        # The reciprocal of the distance to a straight edge is smooth in the angle.
        self._nearness = np.zeros(len(ANGLES))
        self._nearness[ends] = 1 / np.maximum(inside, 1e-9)

    def _diverges(self, offsets: Floats) -> Bools:
        staying = expit(in_range(self._centre + offsets))
        return solve_known(self._economy, *staying).radius > self.largest_radius

    def _reach(self, offsets: Floats) -> Floats:
        """Distance from the centre, the edge being 1."""
        nearness = np.interp(np.arctan2(offsets[1], offsets[0]), ANGLES, self._nearness)
        return np.asarray(np.hypot(*offsets) * nearness)

    def staying(self, beliefs: Floats) -> Floats:
        """The q11 and q22 that investors with these beliefs act on."""
        offsets = in_range(beliefs) - self._centre
        return np.asarray(expit(self._centre + offsets / np.maximum(self._reach(offsets), 1)))

    def trim(self, beliefs: Floats) -> None:
        """Draw the edge in wherever a sharp corner still leaves one of `beliefs` diverging."""
        for _ in range(MOST_TRIMS):
            staying = self.staying(beliefs)
            stray = solve_known(self._economy, *staying).radius > (1 + self.largest_radius) / 2
            if not stray.any():
                return
            beliefs, offsets = beliefs[:, stray], logit(staying[:, stray]) - self._centre
            beyond = np.searchsorted(ANGLES, np.arctan2(offsets[1], offsets[0])).clip(min=1)
            for ray in (beyond - 1, beyond):
                np.maximum.at(self._nearness, ray, TRIM / np.hypot(*offsets))

    def mass_outside(self, stays: Floats, exits: Floats) -> float:
        """The probability that two independent beta beliefs give to the region's outside."""
        levels = (np.arange(QUADRATURE_POINTS) + 0.5) / QUADRATURE_POINTS
        staying = np.asarray(betaincinv(stays[:, None], exits[:, None], levels), dtype=np.float64)
        axes = in_range(logit(staying))
        beliefs = np.reshape(np.meshgrid(*axes), (2, -1))
        return float(np.mean(self._reach(beliefs - self._centre) > 1))
