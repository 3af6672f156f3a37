"""The dynamic quantile model, fitted by profiling its persistence.

With q(t) = b'x(t) + p q(t-1) and the persistence p fixed, q(t) - q(0) is linear in the regressors
filtered by p, so b is an exact linear quantile regression. What is left is a search over p alone.

It runs in u = atanh(p), where the correlation of two filtered white noises depends only on the
distance between them. The profile has many local minima, but it bends downward only so fast. A
tangent less that bend therefore bounds it from below, and the search splits whichever interval has
the lowest bound until none can beat the best point (Breiman and Cutler 1993).
"""

import numpy as np

from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compiled import kernel_with
from tailcast.numerics.quantiles.kernels import (
    UNFINISHED,
    restore_units,
    standard_window,
    standardise,
)
from tailcast.numerics.quantiles.vertex_kernels import (
    FREE,
    Workspace,
    dot,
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


@kernel_with(fastmath={"contract"}, _nrt=False, forceinline=False)
def _accumulate(values: Floats, persistence: float, sums: Floats) -> None:
    """sums(t) = values(t) + persistence sums(t-1), four rows a step to shorten the chain."""
    n, p = len(values), persistence
    p2, total = p * p, 0.0
    p3, p4 = p2 * p, p2 * p2
    for block in range(n // 4):
        t = 4 * block
        first = values[t]
        second = values[t + 1] + p * first
        third = values[t + 2] + p * second
        fourth = values[t + 3] + p * third
        sums[t], sums[t + 1], sums[t + 2] = (
            first + p * total,
            second + p2 * total,
            third + p3 * total,
        )
        total = fourth + p4 * total
        sums[t + 3] = total
    for t in range(n - n % 4, n):
        total = values[t] + p * total
        sums[t] = total


@kernel_with(fastmath=False, _nrt=False)
def _step(source: Floats, row: int, coefficients: Floats, persistence: float, last: float) -> float:
    """The model's equation, in strict arithmetic so that every caller gets the same bits."""
    drive = 0.0
    for j in range(len(coefficients)):
        drive += coefficients[j] * source[j, row]
    return drive + persistence * last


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
def _solve_at(u: float, columns: Floats, filtered: Floats, basis: Ints, work: Workspace) -> bool:
    persistence = np.tanh(u)
    for j in range(len(columns)):
        _accumulate(columns[j], persistence, filtered[j])
    return minimise(filtered, basis, work)


@inlined_kernel
def _profile_slope(u: float, work: Workspace) -> float:
    """The minimised loss's derivative in u, by the envelope theorem."""
    fitted, response, residuals = work.edge, work.response, work.residuals
    for t in range(len(fitted)):
        fitted[t] = response[t] - residuals[t]
    persistence = np.tanh(u)
    _accumulate(fitted, persistence, work.distances)
    return float(-(1 - persistence**2) * dot(work.duals[1:], work.distances))


@inlined_kernel
def _lowest_bound(left: Floats, right: Floats, bend: float) -> tuple[float, float]:
    """The least loss possible between two points (u, loss, slope), and where it would be."""
    width, rise = right[0] - left[0], right[1] - left[1]
    # How far each end lies above the other's tangent; negative where the profile is concave.
    over_left, over_right = rise - left[2] * width, right[2] * width - rise
    sag = max(bend * width**2, -2 * min(over_left, over_right))
    share = (over_right + sag) / (over_left + over_right + 2 * sag)
    bound = left[1] + left[2] * width * share - sag * share**2
    return bound if width > 1e-9 else np.inf, left[0] + width * min(max(share, 1e-3), 1 - 1e-3)


@outer_kernel
def _search(columns: Floats, filtered: Floats, most: float, basis: Ints, work: Workspace) -> float:
    """The best u for the problem posed in `work`. Its basis is left in `basis`."""
    points, bounds = np.empty((_MOST_POINTS, 3)), np.empty((_MOST_POINTS, 2))
    bases, following = (
        np.empty((_MOST_POINTS, len(basis)), np.int64),
        np.empty(_MOST_POINTS, np.int64),
    )
    best, highest, bend = 0, 0.0, 0.0
    for k in range(len(basis)):
        basis[k] = FREE
    for new in range(_MOST_POINTS):
        left = new - 1
        u = np.arctanh(most) * (new / (_FIRST_POINTS - 1))
        if new == _FIRST_POINTS:
            bend = _BEND_PER_LOSS * points[best, 1] / len(work.edge)
            bend += _BEND_PER_RANGE * (highest - points[best, 1])
            for k in range(left):
                bounds[k, 0], bounds[k, 1] = _lowest_bound(points[k], points[k + 1], bend)
            bounds[left, 0] = np.inf
        if new >= _FIRST_POINTS:
            for k in range(new):
                if bounds[k, 0] < bounds[left, 0]:
                    left = k
            if not bounds[left, 0] < points[best, 1] - _TOLERANCE * (points[best, 1] + 1):
                break
            u, right = bounds[left, 1], following[left]
            nearer = left if u - points[left, 0] < points[right, 0] - u else right
            for k in range(len(basis)):
                basis[k] = bases[nearer, k]

        _solve_at(u, columns, filtered, basis, work)
        loss = dot(work.duals, work.residuals)
        points[new, 0], points[new, 1], points[new, 2] = u, loss, _profile_slope(u, work)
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
def _sample_quantile(ones: Floats, returns: Floats, level: float, scaled: Floats) -> float:
    work, basis = workspace(np.int64(1), len(returns)), np.full(1, FREE)
    _pose_from(returns, 0.0, level, scaled, work)
    minimise(ones, basis, work)
    return float(returns[basis[0]])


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

    The first column of `source` is all ones. A NaN in `initials` is replaced by the window's
    sample quantile, and each restart replaces that by the first fitted quantile. No fit takes
    anything from another.
    """
    p = len(source)
    coefficients = np.empty((len(starts), len(levels), p))
    persistences = np.empty((len(starts), len(levels)))
    statuses, basis = np.empty((len(starts), len(levels)), np.int64), np.empty(p, np.int64)
    for w in range(len(starts)):
        n = stops[w] - starts[w]
        columns, units = standard_window(source, np.bool_(True), starts[w], stops[w])
        filtered, scaled, work = np.empty((p, n)), np.empty(n), workspace(p, n)
        for a in range(len(levels)):
            fitted, returns = coefficients[w, a], target[starts[w] : stops[w]]
            if np.isnan(initials[w, a]):
                initials[w, a] = _sample_quantile(columns[:1], returns, levels[a], scaled)
            for restart in range(restarts + 1):
                if restart:
                    initials[w, a] = _step(
                        source, starts[w], fitted, persistences[w, a], initials[w, a]
                    )
                scale = _pose_from(returns, initials[w, a], levels[a], scaled, work)
                u = _search(columns, filtered, most, basis, work)
                done = _solve_at(u, columns, filtered, basis, work)
                left_out = restore_units(scaled, scale, units, basis, work.inverse, fitted)
                persistences[w, a] = most if u == np.arctanh(most) else np.tanh(u)
                fitted[0] += (1 - persistences[w, a]) * initials[w, a]
                statuses[w, a] = left_out if done else UNFINISHED
    return coefficients, persistences, statuses


@outer_kernel
def quantiles_at(
    source: Floats,
    coefficients: Floats,
    persistences: Floats,
    initials: Floats,
    starts: Ints,
    windows: Ints,
    rows: Ints,
) -> Floats:
    """Ascending `rows` by levels, each run from the start of its entry in `windows`."""
    values = np.empty((len(rows), persistences.shape[1]))
    for a in range(persistences.shape[1]):
        t, quantile = 0, 0.0
        for step in range(len(rows)):
            w = windows[step]
            fitted, persistence = coefficients[w, a], persistences[w, a]
            if persistence == 0:
                t, quantile = rows[step], 0.0
            elif step == 0 or w != windows[step - 1]:
                t, quantile = starts[w], initials[w, a]
            while t <= rows[step]:
                quantile = _step(source, t, fitted, persistence, quantile)
                t += 1
            values[step, a] = quantile
    return values


@outer_kernel
def filter_columns(columns: Floats, persistence: float) -> Floats:
    """Each column's sum of its own past, discounted by `persistence` a period."""
    filtered = np.empty_like(columns)
    for j in range(len(columns)):
        _accumulate(columns[j], persistence, filtered[j])
    return filtered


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
        _solve_at(grid[g], columns, filtered, basis, work)
        losses[g] = dot(work.duals, work.residuals) * scale
        for t in range(n):
            duals[g, t] = work.duals[t]
    return losses, duals
