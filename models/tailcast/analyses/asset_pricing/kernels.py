"""The backward recursion of the learning economy. `economy.py` has the equations."""

import math

import numpy as np

from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compiled import kernel

POINTS = 4
NEWTON_STEPS = 50
TOLERANCE = 1e-10


@kernel
def _stencil(grid: Floats, x: float, lowest: int, weights: Floats) -> tuple[int, int]:
    """The first node and node count of a cubic through `x` that uses no node below `lowest`."""
    x = min(max(x, grid[0]), grid[-1])
    below, above = 0, len(grid) - 1
    while above - below > 1:
        middle = (below + above) // 2
        below, above = (middle, above) if grid[middle] <= x else (below, middle)
    first = max(min(below - 1, len(grid) - POINTS), lowest)
    count = min(POINTS, len(grid) - first)
    for i in range(count):
        weights[i] = 1.0
        for other in range(count):
            if other != i:
                weights[i] *= (x - grid[first + other]) / (grid[first + i] - grid[first + other])
    return first, count


@kernel
def _settle_node(
    constants: Floats,
    staying: float,
    drift: float,
    own_weight: float,
    stay: tuple[float, float],
    leave: tuple[float, float],
    guess: tuple[float, float],
) -> tuple[float, float]:
    """A node's worth and log payoff, where staying leads to `own_weight` x those + `stay`."""
    beta, alpha, rho, chi = constants[0], constants[1], constants[2], constants[3]
    agrees = staying * chi + (1 - staying) * (1 - chi)
    stay_a, stay_b = staying * chi / agrees, staying * (1 - chi) / (1 - agrees)
    leave_a, leave_b = (1 - staying) * (1 - chi) / agrees, (1 - staying) * chi / (1 - agrees)
    worth, log_payoff = guess
    for _ in range(NEWTON_STEPS):
        # Everything is relative to staying, which keeps the exponents small.
        next_worth = own_weight * worth + stay[0]
        odds = math.exp(min(alpha * (leave[0] - next_worth) + constants[5] - constants[4], 600.0))
        total_a, total_b = stay_a + leave_a * odds, stay_b + leave_b * odds
        certain_a = next_worth + (constants[4] + math.log(total_a)) / alpha
        certain_b = next_worth + (constants[4] + math.log(total_b)) / alpha
        rise_a, rise_b = beta * math.expm1(rho * certain_a), beta * math.expm1(rho * certain_b)
        utility_a, utility_b = math.log1p(rise_a) / rho, math.log1p(rise_b) / rho
        other = (1 - agrees) * math.exp(alpha * (utility_b - utility_a))
        implied = utility_a + math.log(agrees + other) / alpha
        share_a, share_b = agrees / (agrees + other), other / (agrees + other)
        patience_a, patience_b = (beta + rise_a) / (1 + rise_a), (beta + rise_b) / (1 + rise_b)
        slope_a, slope_b = share_a * patience_a / total_a, share_b * patience_b / total_b
        gap = implied - worth
        worth += gap / (1 - own_weight * (slope_a * stay_a + slope_b * stay_b))
        if abs(gap) < TOLERANCE:
            break
    else:
        return math.nan, math.nan

    # The stochastic discount factor collapses to these slopes times exp(-rho x change in worth).
    level = math.exp(rho * implied)
    certain_payoff = level * (share_a / (1 + rise_a) + share_b / (1 + rise_b))
    on_stay = (slope_a * stay_a + slope_b * stay_b) * math.exp(
        drift + constants[6] - constants[4] + rho * (implied - next_worth) + stay[1]
    )
    on_leaving = (
        (slope_a * leave_a + slope_b * leave_b)
        * odds
        * math.exp(drift + constants[7] - constants[5] + rho * (implied - leave[0]) + leave[1])
    )
    for _ in range(NEWTON_STEPS):
        kept = on_stay * math.exp(own_weight * log_payoff)
        payoff = certain_payoff + on_leaving + kept
        gap = math.log(payoff) - log_payoff
        log_payoff += gap / (1 - own_weight * kept / payoff)
        if abs(gap) < 1e-6:
            return worth, log_payoff
    return math.nan, math.nan


@kernel
def settle_spell(
    grid: Floats,
    exits: float,
    constants: Floats,
    staying: Floats,
    drift: Floats,
    after: Floats,
    values: Floats,
) -> None:
    """Solve one spell in a state, given the values `after` it ends.

    `values` and `after` are (worth, log payoff) by this state's log odds by the other state's;
    `values` comes in as a guess. `constants` are beta, alpha, rho, chi, then log E[exp(alpha dc)]
    and log E[exp((leverage - gamma) dc)], each on staying and on leaving. Staying raises the log
    odds, so a node needs only itself and higher ones.
    """
    up, down = np.empty(POINTS), np.empty(POINTS)
    for i in range(len(grid) - 1, -1, -1):
        raised = grid[i] + math.log1p(math.exp(-grid[i]) / exits)
        first_up, count_up = _stencil(grid, raised, i, up)
        first_down, count_down = _stencil(grid, grid[i] - math.log1p(1 / exits), 0, down)
        own = 1 if first_up == i else 0
        for k in range(len(grid)):
            stay_worth = stay_payoff = leave_worth = leave_payoff = 0.0
            for point in range(own, count_up):
                stay_worth += up[point] * values[0, first_up + point, k]
                stay_payoff += up[point] * values[1, first_up + point, k]
            for point in range(count_down):
                leave_worth += down[point] * after[0, first_down + point, k]
                leave_payoff += down[point] * after[1, first_down + point, k]
            values[0, i, k], values[1, i, k] = _settle_node(
                constants,
                staying[i, k],
                drift[i, k],
                own * up[0],
                (stay_worth, stay_payoff),
                (leave_worth, leave_payoff),
                (values[0, i, k], values[1, i, k]),
            )


@kernel
def interpolate(grid: Floats, spells: Floats, spell: Ints, beliefs: Floats) -> Floats:
    """Worth and log payoff in the given spells, bicubic in the two log odds."""
    out = np.zeros((2, len(spell)))
    across, along = np.empty(POINTS), np.empty(POINTS)
    for n in range(len(spell)):
        row, _ = _stencil(grid, beliefs[0, n], 0, across)
        column, _ = _stencil(grid, beliefs[1, n], 0, along)
        for i in range(POINTS):
            for k in range(POINTS):
                weight = across[i] * along[k]
                out[0, n] += weight * spells[spell[n], 0, row + i, column + k]
                out[1, n] += weight * spells[spell[n], 1, row + i, column + k]
    return out
