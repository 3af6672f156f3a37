"""The dynamic quantile model, fitted by profiling its persistence.

With q(t) = b'x(t) + p q(t-1) and the persistence p fixed, q(t) - q(0) is linear in the regressors
filtered by p, so b is an exact linear quantile regression. What is left is a search over p alone.

It runs in u = atanh(p), where the correlation of two filtered white noises depends only on the
distance between them. The profile has many local minima, but it bends downward only so fast. A
tangent less that bend therefore bounds it from below, and the search splits whichever interval has
the lowest bound until none can beat the best point (Breiman and Cutler 1993).

Its first splits are halvings, so every level and window visits the same few values of u. The levels
share the filtered columns there, and each solve starts where the last window's ended.
"""

from typing import NamedTuple

import numpy as np

from tailcast.analyses.quantile.path_kernels import filter_design, next_quantile, profile_slope
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.quantiles.kernels import (
    UNFINISHED,
    minimise_from_guess,
    restore_units,
    standard_window,
    standardise,
)
from tailcast.numerics.quantiles.vertex_kernels import (
    FREE,
    Workspace,
    aligned_rows,
    inlined_kernel,
    inner_kernel,
    minimise,
    outer_kernel,
    pose,
    workspace,
)

_FIRST_POINTS, _MOST_POINTS = 9, 400
_TOLERANCE = 1e-9
# The assumed bend: a part for sampling noise, in mean losses, and a part for real dynamics, in
# ranges of the profile. On factor, index and simulated returns, half of each still missed 1 optimum
# in 5,500, and these missed none.
_BEND_PER_LOSS, _BEND_PER_RANGE = 20.0, 2.0
# The search measures u in nodes, which divide its range evenly.
_NODES = 256
# The levels share the filtered columns at so many of them, as far as the cells allow.
_KEPT_NODES, _MOST_KEPT_CELLS = 64, 2**22
# With fewer nodes times rows in an interval, the vertex at its end is as good a start as a guess.
_WORTH_GUESSING = 1200


class _Filters(NamedTuple):
    """A window's columns, and the same filtered at some persistences. The last slot is scratch."""

    columns: Floats
    slots: Floats
    persistences: Floats


class _Trail(NamedTuple):
    """The points that a search has visited, and for each the interval to its right."""

    points: Floats
    """Node, loss and slope."""
    bounds: Floats
    """The least loss possible in the interval, and where."""
    bases: Ints
    following: Ints


@inner_kernel
def _pose_from(
    target: Floats, initial: float, level: float, scaled: Floats, work: Workspace
) -> float:
    """Pose the problem for the target less the initial quantile, and return its scale."""
    for t in range(len(scaled)):
        scaled[t] = target[t] - initial
    _, scale = standardise(scaled, np.bool_(False), scaled)
    pose(scaled, level, work)
    return scale


@inlined_kernel
def _filter(node: float, persistence: float, filters: _Filters) -> int:
    """The slot that holds the columns filtered at this node, filling it if need be."""
    place, last = node * (_KEPT_NODES / _NODES), len(filters.slots) - 1
    slot = min(int(place), last) if place == int(place) else last
    if filters.persistences[slot] != persistence:
        filter_design(filters.columns, persistence, filters.slots[slot])
        filters.persistences[slot] = persistence
    return slot


@inlined_kernel
def _lowest_bound(left: Floats, right: Floats, bend: float) -> tuple[float, float]:
    """The least loss possible between two points (node, loss, slope), and where it would be."""
    width, rise = right[0] - left[0], right[1] - left[1]
    # How far each end lies above the other's tangent; negative where the profile is concave.
    over_left, over_right = rise - left[2] * width, right[2] * width - rise
    sag = max(bend * width**2, -2 * min(over_left, over_right))
    share = (over_right + sag) / (over_left + over_right + 2 * sag)
    bound = left[1] + left[2] * width * share - sag * share**2
    return bound if width > 1e-7 else np.inf, left[0] + width * min(max(share, 1e-3), 1 - 1e-3)


@inner_kernel
def _search(
    filters: _Filters,
    node_size: float,
    guesses: Ints,
    start: int,
    basis: Ints,
    work: Workspace,
    trail: _Trail,
) -> float:
    """The best node for the problem posed in `work`. Its basis is left in `basis`."""
    points, bounds, bases, following = trail
    best, highest, bend = 0, 0.0, 0.0
    for k in range(len(basis)):
        basis[k] = FREE
    for new in range(_MOST_POINTS):
        left, node, is_halving = new - 1, new * (_NODES / (_FIRST_POINTS - 1)), True
        if new == _FIRST_POINTS:
            bend = _BEND_PER_LOSS * points[best, 1] / len(work.edge)
            bend = (bend + _BEND_PER_RANGE * (highest - points[best, 1])) * node_size**2
            for k in range(left):
                bounds[k, 0], bounds[k, 1] = _lowest_bound(points[k], points[k + 1], bend)
            bounds[left, 0] = np.inf
        if new >= _FIRST_POINTS:
            for k in range(new):
                if bounds[k, 0] < bounds[left, 0]:
                    left = k
            if not bounds[left, 0] < points[best, 1] - _TOLERANCE * (points[best, 1] + 1):
                break
            low, high = points[left, 0], points[following[left], 0]
            is_halving = high - low > max(1, _WORTH_GUESSING / len(work.edge))
            node = (low + high) / 2 if is_halving else bounds[left, 1]
            nearer = left if node - low < high - node else following[left]
            for k in range(len(basis)):
                basis[k] = bases[nearer, k]

        persistence = np.tanh(node * node_size)
        filtered = filters.slots[_filter(node, persistence, filters)]
        if is_halving:
            minimise_from_guess(filtered, guesses[int(node)], start, basis, work)
        else:
            minimise(filtered, basis, work)
        loss = work.loss[0]
        slope = profile_slope(work, persistence) * (1 - persistence**2) * node_size
        points[new, 0], points[new, 1], points[new, 2] = node, loss, slope
        for k in range(len(basis)):
            bases[new, k] = basis[k]
        highest = max(highest, loss)
        if loss < points[best, 1]:
            best = new
        if new >= _FIRST_POINTS:
            right = following[new] = following[left]
            bounds[left, 0], bounds[left, 1] = _lowest_bound(points[left], points[new], bend)
            bounds[new, 0], bounds[new, 1] = _lowest_bound(points[new], points[right], bend)
        if new > 0:
            following[left] = new

    # Where persistence changes nothing, as when the quantile sits on a run of zeros, report none.
    if points[0, 1] <= points[best, 1] + 10 * _TOLERANCE * (points[best, 1] + 1):
        best = 0
    for k in range(len(basis)):
        basis[k] = bases[best, k]
    return float(points[best, 0])


@outer_kernel
def fit_dynamic_windows(
    source: Floats,
    target: Floats,
    starts: Ints,
    stops: Ints,
    levels: Floats,
    initials: Floats,
    restarts: int,
    most: float,
) -> tuple[Floats, Floats, Ints]:
    """Coefficients, persistences (at most `most`) and statuses, by window and level.

    The first column of `source` is all ones. Each restart replaces an entry of `initials` by the
    first fitted quantile. No bit depends on the other windows or levels.
    """
    p, node_size = len(source), np.arctanh(most) / _NODES
    coefficients = np.empty((len(starts), len(levels), p))
    persistences = np.empty((len(starts), len(levels)))
    statuses, basis = np.empty((len(starts), len(levels)), np.int64), np.empty(p, np.int64)
    guesses = np.full((len(levels), _NODES + 1, p), FREE)
    trail = _Trail(
        np.empty((_MOST_POINTS, 3)),
        np.empty((_MOST_POINTS, 2)),
        np.empty((_MOST_POINTS, p), np.int64),
        np.empty(_MOST_POINTS, np.int64),
    )
    longest = int((stops - starts).max())
    slots = 1 + min(_KEPT_NODES + 1, _MOST_KEPT_CELLS // (p * longest)) if len(levels) > 1 else 1
    cells = aligned_rows(slots * p, longest).reshape(slots, p, -1)
    for w in range(len(starts)):
        start, n = starts[w], stops[w] - starts[w]
        columns, units = standard_window(source, np.bool_(True), start, stops[w])
        filters = _Filters(columns, cells, np.full(slots, -1.0))
        scaled, work = np.empty(n), workspace(p, n)
        for a in range(len(levels)):
            fitted, returns = coefficients[w, a], target[start : stops[w]]
            for restart in range(restarts + 1):
                if restart:
                    initials[w, a] = next_quantile(
                        source, start, fitted, persistences[w, a], initials[w, a]
                    )
                scale = _pose_from(returns, initials[w, a], levels[a], scaled, work)
                node = _search(filters, node_size, guesses[a], start, basis, work, trail)
                persistence = np.tanh(node * node_size)
                done = minimise(filters.slots[_filter(node, persistence, filters)], basis, work)
                left_out = restore_units(scaled, scale, units, basis, work.inverse, fitted)
                persistences[w, a] = most if node == _NODES else persistence
                fitted[0] += (1 - persistences[w, a]) * initials[w, a]
                statuses[w, a] = left_out if done else UNFINISHED
    return coefficients, persistences, statuses


@outer_kernel
def profile_at(
    source: Floats, target: Floats, level: float, initial: float, grid: Floats
) -> tuple[Floats, Floats]:
    """The least summed loss at each u of an ascending grid, and that fit's duals (u by rows)."""
    p, n = source.shape
    columns, _ = standard_window(source, np.bool_(True), np.int64(0), n)
    filtered, scaled, work = np.empty((p, n)), np.empty(n), workspace(p, n)
    scale, basis = _pose_from(target, initial, level, scaled, work), np.full(p, FREE)
    losses, duals = np.empty(len(grid)), np.empty((len(grid), n))
    for g in range(len(grid)):
        filter_design(columns, np.tanh(grid[g]), filtered)
        minimise(filtered, basis, work)
        losses[g] = work.loss[0] * scale
        for t in range(n):
            duals[g, t] = work.duals[t]
    return losses, duals
