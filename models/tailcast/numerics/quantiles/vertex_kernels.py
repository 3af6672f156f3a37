"""Exact linear quantile regression by vertex exchange.

A vertex fits as many rows exactly as there are columns; those rows are its basis. Each step frees
the row whose release lowers the tick loss fastest, and follows that edge to its lowest point
(Barrodale and Roberts 1973; Koenker 2005, chapter 6). Arrays of columns are columns by rows,
and may be padded past the workspace's rows.

Ties are broken by a fixed rule: each row's target and level are nudged by about 1e-9, by an amount
that depends only on its position. That leaves one best vertex, with no stalling on the way to it,
and its coefficients are then solved from the exact targets.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compiled import kernel_with

# A basis slot holds a row, or pins its column's coefficient to zero: for now, or because the
# column is a linear function of the earlier ones.
FREE, DEPENDENT = -1, -2

_NUDGE = 1e-9
_STEPS_PER_INVERSION = 40

# Reordered sums let the loops vectorise. Inner kernels allocate nothing, so they skip reference
# counting, which would otherwise cost more than their arithmetic.
_VECTORISED = {"reassoc", "contract", "nsz"}
inner_kernel = kernel_with(fastmath=_VECTORISED, _nrt=False, forceinline=False)
# A call copies the whole workspace to the stack, so the steps of one exchange are inlined.
inlined_kernel = kernel_with(fastmath=_VECTORISED, _nrt=False, forceinline=True)
outer_kernel = kernel_with(fastmath=False, _nrt=True, forceinline=False)


class Workspace(NamedTuple):
    """One problem's targets and levels, the current vertex, and scratch space."""

    response: Floats
    row_levels: Floats
    residuals: Floats
    duals: Floats
    """The level less 1 for a negative residual; in between on the basis."""
    edge: Floats
    distances: Floats
    candidates: Ints
    flags: NDArray[np.uint8]
    flag_words: NDArray[np.uint64]
    """The same memory as `flags`, to skip eight at a time."""
    weights: Floats
    gradient: Floats
    """Each column's product with the duals of the rows outside the basis."""
    loss: Floats
    """One number: the targets' product with the duals, which at the best vertex is its loss."""
    matrix: Floats
    inverse: Floats
    prices: Floats
    trial: Ints
    """A spare basis."""


@outer_kernel
def aligned_rows(count: int | np.int64, length: int) -> Floats:
    """Empty rows of at least that length. Each starts a cache line, so no vector spans two."""
    padded = -(-length // 8) * 8
    room = np.empty(count * padded + 8)
    first = -np.int64(room.ctypes.data) % 64 // 8
    return room[first : first + count * padded].reshape(count, padded)


@outer_kernel
def workspace(width: int | np.int64, rows: int) -> Workspace:
    """Scratch arrays for solves with `width` columns and up to `rows` rows."""
    long, short = aligned_rows(np.int64(6), rows), np.empty((3, width))
    square, words = np.empty((2, width, width)), np.zeros(rows // 8 + 1, np.uint64)
    return Workspace(
        long[0][:rows], long[1][:rows], long[2][:rows], long[3][:rows], long[4][:rows], long[5],
        np.empty(rows + 8, np.int64), words.view(np.uint8), words, short[0], short[1], np.empty(1),
        square[0], square[1], short[2], np.empty(width, np.int64),
    )  # fmt: skip


@inner_kernel
def dot(left: Floats, right: Floats) -> float:
    """The inner product as a plain loop, with no call to BLAS."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@inner_kernel
def add_multiple(total: Floats, weight: float, values: Floats) -> None:
    """total += weight x values, with no temporary array."""
    for i in range(len(total)):
        total[i] += weight * values[i]


@inlined_kernel
def _first_three(columns: Floats, weights: Floats) -> tuple[Floats, Floats, Floats, float, float]:
    """The usual three columns take a single pass. Any that is missing has a weight of 0."""
    p = len(weights)
    second, third = weights[1] if p > 1 else 0.0, weights[2] if p > 2 else 0.0
    return columns[0], columns[min(1, p - 1)], columns[min(2, p - 1)], second, third


@inlined_kernel
def _combine(columns: Floats, weights: Floats, total: Floats) -> float:
    """Write the weighted sum of the columns, and return its sum of squares."""
    first, second, third, b, c = _first_three(columns, weights)
    a, squares = weights[0], 0.0
    for i in range(len(total)):
        value = a * first[i] + b * second[i] + c * third[i]
        total[i] = value
        squares += value * value
    for j in range(3, len(weights)):
        add_multiple(total, weights[j], columns[j])
    return squares if len(weights) <= 3 else dot(total, total)


@inner_kernel
def pose(target: Floats, level: float, work: Workspace) -> None:
    """Set the problem to solve. `target` is of order 1."""
    response, row_levels = work.response, work.row_levels
    for i in range(len(target)):
        bits = np.uint64(i + 1) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
        bits ^= bits >> np.uint64(32)
        response[i] = target[i] + np.int32(bits >> np.uint64(32)) * (_NUDGE / 2**31)
        lowering = np.int32(bits & np.uint64(0x7FFFFFFF)) * (_NUDGE / 2**31)
        row_levels[i] = level * (1 - (1 - level) * lowering)


@inlined_kernel
def _invert_basis(columns: Floats, basis: Ints, matrix: Floats, inverse: Floats) -> bool:
    """Gauss-Jordan with row swaps. False if the basis is as good as singular."""
    p = len(basis)
    for k in range(p):
        for j in range(p):
            inverse[k, j] = 1.0 if j == k else 0.0
            matrix[k, j] = columns[j, basis[k]] if basis[k] >= 0 else inverse[k, j]
    for k in range(p):
        largest = k
        for i in range(k + 1, p):
            if abs(matrix[i, k]) > abs(matrix[largest, k]):
                largest = i
        if abs(matrix[largest, k]) < 1e-11:
            return False
        factor = 1 / matrix[largest, k]
        for j in range(p):
            kept, kept_inverse = matrix[largest, j] * factor, inverse[largest, j] * factor
            matrix[largest, j], inverse[largest, j] = matrix[k, j], inverse[k, j]
            matrix[k, j], inverse[k, j] = kept, kept_inverse
        for i in range(p):
            if i != k:
                factor = matrix[i, k]
                for j in range(p):
                    matrix[i, j] -= factor * matrix[k, j]
                    inverse[i, j] -= factor * inverse[k, j]
    return True


@inlined_kernel
def vertex_coefficient(column: int, target: Floats, basis: Ints, inverse: Floats) -> float:
    """One coefficient of the fit that passes through the basis rows of `target`."""
    total = 0.0
    if basis[column] >= 0:
        for k in range(len(basis)):
            if basis[k] >= 0:
                total += inverse[column, k] * target[basis[k]]
    return total


@inlined_kernel
def _set_dual(columns: Floats, row: int | np.uint64, dual: float, work: Workspace) -> None:
    at = np.uint64(row)
    change, work.duals[at] = dual - work.duals[at], dual
    work.loss[0] += change * work.response[at]
    for j in range(len(columns)):
        work.gradient[j] += change * columns[j, at]


@inlined_kernel
def _price(p: int, work: Workspace) -> None:
    """Set each slot's price: the loss saved on other rows as its fit rises by 1."""
    for k in range(p):
        price = 0.0
        for j in range(p):
            price += work.gradient[j] * work.inverse[j, k]
        work.prices[k] = price


@inlined_kernel
def descent_rate(slot: int, basis: Ints, work: Workspace) -> float:
    """How fast the loss falls when a basis row is let go, in the better direction."""
    level, price = work.row_levels[basis[slot]], work.prices[slot]
    return float(max(price - (1 - level), -price - level))


@inlined_kernel
def _rows_within(reach: float, work: Workspace) -> int:
    """List as candidates the rows whose residual changes sign within `reach`, and count them."""
    residuals, edge, flags, count = work.residuals, work.edge, work.flags, 0
    for i in range(len(edge)):
        flags[i] = (residuals[i] < 0) != (residuals[i] - reach * edge[i] < 0)
    for word in range(len(work.flag_words)):
        if work.flag_words[word]:
            for i in range(8 * word, 8 * word + 8):
                work.candidates[np.uint64(count)] = i
                count += flags[np.uint64(i)] != 0
    return count


@inlined_kernel
def _lowest_on_edge(descent: float, edge_size: float, work: Workspace) -> tuple[int, int]:
    """The row at whose change of sign the loss stops falling, or -1, and the count of candidates.

    It is a weighted quantile of the distances to each change of sign. Most rows are far away, so
    a reach is widened until it holds enough weight, and only the rows within it are ordered.
    """
    residuals, edge, distances, rows = work.residuals, work.edge, work.distances, work.candidates
    reach, count = 4 * (descent + np.sqrt(edge_size / len(edge))) / edge_size, 0
    for _ in range(60):
        count, weight = _rows_within(reach, work), 0.0
        for k in range(count):
            weight += abs(edge[rows[k]])
        if weight > descent:
            break
        reach *= 3
    for k in range(count):
        distances[k] = residuals[rows[k]] / edge[rows[k]]

    low, high, row = 0, count, -1
    while low < high:
        high -= 1
        middle = (low + high) // 2
        row, distance = rows[middle], distances[middle]
        rows[middle], distances[middle], rows[high] = rows[high], distances[high], row
        nearer, weight = low, 0.0
        for k in range(low, high):
            other, other_distance = rows[k], distances[k]
            rows[k], distances[k] = rows[nearer], distances[nearer]
            rows[nearer], distances[nearer] = other, other_distance
            weight += abs(edge[other]) * (other_distance < distance)
            nearer += other_distance < distance
        if weight > descent:
            high = nearer
        else:
            descent -= weight + abs(edge[row])
            if descent < 0:
                break
            low = nearer
    return row, count


@inlined_kernel
def _exchange(columns: Floats, basis: Ints, slot: int, work: Workspace) -> bool:
    """Replace one slot's row by the best one along its edge. False if there is none."""
    edge, inverse, p = work.edge, work.inverse, len(basis)
    sign = 1.0 if work.prices[slot] > 0 else -1.0
    descent = descent_rate(slot, basis, work) if basis[slot] >= 0 else abs(work.prices[slot])
    for j in range(p):
        work.weights[j] = sign * inverse[j, slot]
    size = _combine(columns, work.weights, edge)
    if basis[slot] < 0 and size <= 1e-18 * dot(columns[slot][: len(edge)], columns[slot]):
        basis[slot] = DEPENDENT
        return True
    for k in range(p):
        if basis[k] >= 0:
            edge[basis[k]] = 0.0
    row, candidates = _lowest_on_edge(descent, size, work)
    if row < 0:
        return False
    pivot, distance = sign * edge[row], work.residuals[row] / edge[row]
    leaving, residuals = basis[slot], work.residuals
    add_multiple(residuals, -distance, edge)
    for k in range(candidates):
        other = np.uint64(work.candidates[k])
        if (residuals[other] < 0) != (work.duals[other] < 0):
            _set_dual(columns, other, work.row_levels[other] - (residuals[other] < 0), work)
    if leaving >= 0:
        residuals[leaving] = -distance * sign
        _set_dual(columns, leaving, work.row_levels[leaving] - (residuals[leaving] < 0), work)
    basis[slot], residuals[row] = row, 0.0
    _set_dual(columns, row, 0.0, work)
    for k in range(p):
        if k != slot:
            share = 0.0
            for j in range(p):
                share += columns[j, row] * inverse[j, k]
            for j in range(p):
                inverse[j, k] -= share / pivot * inverse[j, slot]
    for j in range(p):
        inverse[j, slot] /= pivot
    return True


@inlined_kernel
def _enter(columns: Floats, basis: Ints, work: Workspace) -> None:
    """Compute the vertex of `basis` afresh, or the origin's if that basis is singular."""
    p, weights, gradient = len(basis), work.weights, work.gradient
    while not _invert_basis(columns, basis, work.matrix, work.inverse):
        basis[:] = FREE
    for j in range(p):
        weights[j] = -vertex_coefficient(j, work.response, basis, work.inverse)
    rest, residuals, duals, row_levels = work.response, work.residuals, work.duals, work.row_levels
    if p > 3:
        for i in range(len(rest)):
            work.edge[i] = rest[i] + weights[3] * columns[3, i]
        rest = work.edge
        for j in range(4, p):
            add_multiple(rest, weights[j], columns[j])
    first, second, third, b, c = _first_three(columns, weights)
    a, response = weights[0], work.response
    on_first = on_second = on_third = on_response = 0.0
    for i in range(len(residuals)):
        x, y, z, target = first[i], second[i], third[i], response[i]
        residual = rest[i] + a * x + b * y + c * z
        dual = row_levels[i] - (1.0 if residual < 0 else 0.0)
        residuals[i], duals[i] = residual, dual
        on_first, on_second = on_first + dual * x, on_second + dual * y
        on_third, on_response = on_third + dual * z, on_response + dual * target
    work.loss[0] = on_response
    gradient[min(2, p - 1)], gradient[min(1, p - 1)], gradient[0] = on_third, on_second, on_first
    for j in range(3, p):
        gradient[j] = dot(duals, columns[j])
    for row in basis:
        if row >= 0:
            residuals[row] = 0.0
            _set_dual(columns, row, 0.0, work)


@inlined_kernel
def _descend(columns: Floats, basis: Ints, work: Workspace) -> bool:
    p = len(basis)
    for k in range(p):
        basis[k] = max(basis[k], FREE)
    for inversion in range(20 + 5 * p):
        _enter(columns, basis, work)
        # Rounding can make a level edge look downhill both ways, so patience runs out slowly.
        negligible = 1e-12 * (1 + inversion) ** 2
        for _ in range(_STEPS_PER_INVERSION):
            _price(p, work)
            slot, steepest = -1, negligible
            for k in range(p):
                if basis[k] == FREE:
                    slot = k
                    break
                if basis[k] >= 0 and descent_rate(k, basis, work) > steepest:
                    slot, steepest = k, descent_rate(k, basis, work)
            if slot < 0:
                for k in range(p):
                    if basis[k] >= 0:
                        _set_dual(columns, basis[k], -work.prices[k], work)
                return True
            if not _exchange(columns, basis, slot, work):
                return False
    return False


@inner_kernel
def minimise(columns: Floats, basis: Ints, work: Workspace) -> bool:
    """Move `basis` to the best vertex and leave that in `work`. False if it was not reached."""
    if len(basis) == 3 and len(columns) == 3:
        # The same code, but the compiler unrolls its short loops once it knows their length.
        return _descend(columns, basis, work)
    return _descend(columns, basis, work)
