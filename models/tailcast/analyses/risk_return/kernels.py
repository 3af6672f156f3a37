"""Stochastic gradient boosting of stumps on binned predictors.

Residuals are fixed-point integers, so every sum is exact and a tie is a true tie. A histogram cell
packs a sum of gradients (high 32 bits) and a count of rows (low 32 bits): one addition tallies
both. Cell c = predictor * BINS + bin is stored at [c % DEPTH, c // DEPTH], so that running sums
advance in many lanes at once, which the compiler vectorises. Hot indices are unsigned to spare
numba's check for negative ones.
"""

import numpy as np
from numpy.typing import NDArray

from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.compiled import kernel

BINS = 256
DEPTH = 16
LANES_PER_PREDICTOR = BINS // DEPTH
LOW_HALF = 2**32 - 1
U = np.uint64

Codes = NDArray[np.uint8]
Rows = NDArray[np.uint32]
Slots = NDArray[np.uint16]


@kernel
def _slots(codes: Codes) -> Slots:
    """Each row's places in the histogram, four predictors at a time. Padding goes past its end."""
    predictors, rows = codes.shape
    lanes = predictors * LANES_PER_PREDICTOR
    slots = np.empty(((predictors + 3) // 4, 4 * rows), np.uint16)
    for predictor in range(4 * len(slots)):
        for row in range(rows):
            slot = DEPTH * lanes + row % BINS
            if predictor < predictors:
                cell = predictor * BINS + codes[predictor, row]
                slot = cell % DEPTH * lanes + cell // DEPTH
            slots[predictor // 4, 4 * row + predictor % 4] = slot
    return slots


@kernel
def _shuffle_front(order: Rows, size: int, state: np.uint64) -> np.uint64:
    """Fisher-Yates on the first `size` places, from the high bits of Knuth's 64-bit generator."""
    rows = U(len(order))
    for k in range(size):
        state = state * U(6364136223846793005) + U(1442695040888963407)
        other = U(k) + (((state >> U(32)) * (rows - U(k))) >> U(32))
        order[k], order[other] = order[other], order[k]
    return state


@kernel
def _tally(histogram: Ints, slots: Slots, bag: Rows, packed: Ints) -> None:
    for slot in range(len(histogram)):
        histogram[slot] = 0
    for four in range(len(slots)):
        places = slots[four]
        for k in range(len(bag)):
            at, cell = U(4) * bag[k], packed[bag[k]]
            a, b, c, d = places[at], places[at + U(1)], places[at + U(2)], places[at + U(3)]
            histogram[a] += cell
            histogram[b] += cell
            histogram[c] += cell
            histogram[d] += cell


@kernel
def _gain(left: int, size: np.float32, mean: np.float32, least: np.float32) -> np.int32:
    """A split's saving in squared gradients, over `size`, as bits that sort like the number."""
    count = np.float32(np.int32(left))
    excess, balance = np.float32(np.int32(left >> 32)) - count * mean, count * (size - count)
    bits = np.float32(excess * excess / balance).view(np.int32)
    return bits if balance >= least else np.int32(0)


@kernel
def _best_split(
    histogram: NDArray[np.int64], before: Ints, tops: NDArray[np.int32], leaf: int
) -> tuple[int, float, int, int]:
    """The first best cell (-1 for none), its gain, and the packed totals left and right of it."""
    lanes = len(before)
    for lane in range(lanes):
        total = 0
        for depth in range(DEPTH):
            total += histogram[depth, lane]
        before[lane] = total
    total = 0
    for first in range(0, lanes, LANES_PER_PREDICTOR):
        total = 0
        for offset in range(LANES_PER_PREDICTOR):
            total, before[U(first + offset)] = total + before[U(first + offset)], total
    rows = total & LOW_HALF
    size, mean = np.float32(rows), np.float32((total >> 32) / rows)
    least = np.float32(leaf) * np.float32(rows - leaf)
    for lane in range(lanes):
        left, top = before[lane], np.int32(0)
        for depth in range(DEPTH):
            left += histogram[depth, lane]
            top = max(top, _gain(left, size, mean, least))
        tops[lane] = top
    key = 0
    for lane in range(lanes):
        key = max(key, (int(tops[lane]) << 32) - lane)
    lane = -key & LOW_HALF
    left = before[lane]
    for depth in range(DEPTH if key else 0):
        left += histogram[depth, lane]
        if _gain(left, size, mean, least) == tops[lane]:
            gain = float(np.int32(tops[lane]).view(np.float32)) * rows
            return lane * DEPTH + depth, gain, left, total - left
    return -1, 0.0, 0, 0


@kernel
def _median(values: Ints, spare: Ints, count: np.uint64) -> float:
    """Quickselect without branches on the data. It overwrites both arrays."""
    rank, n = count >> U(1), count
    # Residuals centre on zero, which makes it a good first pivot.
    pivot, below = 0, -(2**62)
    while True:
        low, high = U(0), U(0)
        for k in range(n):
            value = values[k]
            values[low] = spare[high] = value
            low += U(value < pivot)
            high += U(value > pivot)
        if rank < low:
            n = low
        else:
            if rank == low:
                for k in range(low):
                    below = max(below, values[k])
            if rank > low and n - high > low:
                below = pivot
            if rank < n - high:
                return pivot if count & U(1) else (below + pivot) / 2
            rank, n = rank - (n - high), high
            values, spare = spare, values
        pivot = values[n >> U(1)]


@kernel
def _leaf_medians(
    residuals: Ints, bag: Rows, codes: Codes, last_bin: int, scratch: Ints
) -> tuple[float, float]:
    lefts, rights, on_left, on_right = scratch[0], scratch[1], U(0), U(0)
    for k in range(len(bag)):
        lefts[on_left] = rights[on_right] = residuals[bag[k]]
        goes_left = U(codes[bag[k]] <= last_bin)
        on_left += goes_left
        on_right += U(1) - goes_left
    return _median(lefts, scratch[2], on_left), _median(rights, scratch[2], on_right)


@kernel
def _step(residuals: Ints, codes: Codes, last_bin: int, left: int, right: int) -> tuple[int, bool]:
    """Subtract a stump. Returns the summed absolute error, and whether any sign changed."""
    error, changes = 0, 0
    for row in range(len(residuals)):
        old = residuals[row]
        residuals[row] = new = old - (left if codes[row] <= last_bin else right)
        error += abs(new)
        changes |= old ^ new
    return error, changes < 0


@kernel
def grow(
    codes: Codes,
    residuals: Ints,
    trees: int,
    rate: float,
    size: int,
    leaf: int,
    absolute: bool,
    state: np.uint64,
) -> tuple[Ints, Floats]:
    """Boost `residuals` in place on `codes` (predictors by rows), with `size` rows for each tree.

    Returns each tree's cell, which is the last bin on its left, and by trees the left step, the
    right step, the split's gain and the fall in summed absolute error.

    Under absolute loss the gradient is a sign, and a step changes few of them. When trees take
    half of the rows, every second one takes the half that the one before left out, and its
    histogram is the whole sample's less that one's.
    """
    rows, lanes, slots = len(residuals), len(codes) * LANES_PER_PREDICTOR, _slots(codes)
    histogram = np.empty(DEPTH * lanes + BINS, np.int64)
    whole = np.empty(len(histogram), np.int64)
    by_lane = histogram[: DEPTH * lanes].reshape(DEPTH, lanes)
    before, tops = np.empty(lanes, np.int64), np.empty(lanes, np.int32)
    order, packed = np.empty(rows, np.uint32), np.empty(rows, np.int64)
    scratch = np.empty((3, rows), np.int64)
    cells, records = np.zeros(trees, np.int64), np.zeros((4, trees))
    error = 0
    for row in range(rows):
        order[row] = row
        packed[row] = ((1 if residuals[row] >= 0 else -1) << 32) + 1
        error += abs(residuals[row])
    _tally(whole, slots, order, packed)

    for tree in range(trees):
        # No sum of scaled residuals can leave its half of a cell.
        scale = 1.0 if absolute else 2.0**30 / max(error, 1)
        if absolute and size == rows // 2 and tree % 2:
            bag = order[size:]
            for slot in range(len(whole)):
                histogram[slot] = whole[slot] - histogram[slot]
        else:
            state = U(_shuffle_front(order, size, state))
            bag = order[:size]
            for row in range(0 if absolute else rows):
                packed[row] = (int(np.rint(residuals[row] * scale)) << 32) + 1
            _tally(histogram, slots, bag, packed)

        cell, gain, on_left, on_right = _best_split(by_lane, before, tops, leaf)
        if cell < 0:
            continue
        column, last_bin = codes[cell // BINS], cell % BINS
        if absolute:
            left, right = _leaf_medians(residuals, bag, column, last_bin, scratch)
        else:
            left = (on_left >> 32) / (on_left & LOW_HALF) / scale
            right = (on_right >> 32) / (on_right & LOW_HALF) / scale
        left_step, right_step = round(rate * left), round(rate * right)
        previous = error
        error, signs_changed = _step(residuals, column, last_bin, left_step, right_step)
        cells[tree], records[0, tree], records[1, tree] = cell, left_step, right_step
        records[2, tree], records[3, tree] = gain / scale**2, previous - error

        for k in range(rows if absolute and signs_changed else 0):
            changed = order[k]
            if residuals[changed] ^ packed[changed] < 0:
                change = (2 if residuals[changed] >= 0 else -2) << 32
                packed[changed] += change
                for place in range(4 * len(slots)):
                    at = slots[place // 4, 4 * changed + place % 4]
                    whole[at] += change
                    histogram[at] += change if k < size else 0
    return cells, records
