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
CACHED_SLOTS = 1024
LOW_HALF = 2**32 - 1
FAR = 2**61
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
def _packed_sign(residual: int) -> int:
    return ((1 if residual >= 0 else -1) << 32) + 1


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
def _near_median(near: Ints, spare: Ints, count: np.uint64, leaf: int) -> float:
    """A leaf's median from its `count` residuals nearest zero, or a value near `FAR` if those do
    not hold it. The rest cancel in pairs, and the leaf's packed signs say what is left."""
    surplus = leaf >> 32
    for k in range(count):
        surplus -= 1 if near[k] >= 0 else -1
    for k in range(abs(surplus)):
        near[count + U(k)] = FAR if surplus > 0 else -FAR
    return _median(near, spare, count + U(abs(surplus))) if count else float(FAR)


@kernel
def _reach(leaf: int, typical: float) -> int:
    """About twice as far from zero as a leaf's excess of one sign puts its median."""
    return int(3 * typical * (abs(leaf >> 32) + 8) / (leaf & LOW_HALF))


@kernel
def _leaf_medians(
    residuals: Ints,
    bag: Rows,
    codes: Codes,
    last_bin: int,
    leaves: tuple[int, int],
    typical: float,
    scratch: Ints,
) -> tuple[float, float]:
    """`leaves` are their packed signs, and `typical` is the mean absolute residual."""
    lefts, rights, spare = scratch[0], scratch[1], scratch[2]
    left_reach, right_reach = _reach(leaves[0], typical), _reach(leaves[1], typical)
    while True:
        kept, on_left, on_right = U(0), U(0), U(0)
        for k in range(len(bag)):
            spare[kept] = row = bag[k]
            reach = left_reach if codes[row] <= last_bin else right_reach
            kept += U(abs(residuals[row]) <= reach)
        for k in range(kept):
            lefts[on_left] = rights[on_right] = residuals[U(spare[k])]
            goes_left = U(codes[U(spare[k])] <= last_bin)
            on_left += goes_left
            on_right += U(1) - goes_left
        left = _near_median(lefts, spare, on_left, leaves[0])
        right = _near_median(rights, spare, on_right, leaves[1])
        if abs(left) <= left_reach and abs(right) <= right_reach:
            return left, right
        left_reach = right_reach = FAR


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
def _deal(order: Rows, block_of: Codes, tallies: Ints, slots: Slots, packed: Ints) -> None:
    """Cut `order` into blocks, and tally all but the last, which `_take_half` never takes."""
    rows, blocks = len(order), len(tallies)
    for block in range(blocks):
        members = order[block * rows // blocks : (block + 1) * rows // blocks]
        for k in range(len(members)):
            block_of[members[k]] = block
        if block < blocks - 1:
            _tally(tallies[block], slots, members, packed)


@kernel
def _is_taken(block: int, pattern: int) -> bool:
    """Entry [pattern, block + 1] of Sylvester's Hadamard matrix: their shared bits' parity."""
    return bool(0x6996 >> (pattern & (block + 1)) & 1)


@kernel
def _take_half(histogram: Ints, halves: Rows, tallies: Ints, order: Rows, pattern: int) -> int:
    """Sum a pattern's blocks, and put their rows first in `halves`. Returns how many they are."""
    rows, blocks = len(order), len(tallies)
    for start in range(0, len(histogram), CACHED_SLOTS):
        part = histogram[start : start + CACHED_SLOTS]
        part[:] = 0
        for block in range(blocks):
            tally = tallies[block, start:]
            for slot in range(len(part) if _is_taken(block, pattern) else 0):
                part[slot] += tally[slot]
    front, back = 0, rows
    for block in range(blocks):
        members = order[block * rows // blocks : (block + 1) * rows // blocks]
        if _is_taken(block, pattern):
            place, front = halves[front:], front + len(members)
        else:
            place, back = halves[back - len(members) :], back - len(members)
        for k in range(len(members)):
            place[k] = members[k]
    return front


@kernel
def _recount(histogram: Ints, slots: Slots, row: int, change: int) -> None:
    for four in range(len(slots)):
        for place in range(4):
            histogram[slots[four, U(4 * row + place)]] += change


@kernel
def grow(
    codes: Codes,
    residuals: Ints,
    trees: int,
    rate: float,
    size: int,
    leaf: int,
    absolute: bool,
    blocks: int,
    state: np.uint64,
) -> tuple[Ints, Floats]:
    """Boost `residuals` in place on `codes` (predictors by rows), with `size` rows for each tree.

    Returns each tree's cell, which is the last bin on its left, and by trees the left step, the
    right step, the split's gain and the fall in summed absolute error.

    Under absolute loss the gradient is a sign, and a step changes few of them, so a histogram can
    serve many trees. With `blocks` of 4, 8 or 16, the rows are dealt at random into that many.
    Each row of a Hadamard matrix then gives half of the blocks to one tree and the rest to the
    next. Every half is a random one, and those of two pairs share a quarter of the rows, as
    independent halves do on average. With `blocks` of 0 every tree draws and tallies its own rows.
    """
    rows, lanes, slots = len(residuals), len(codes) * LANES_PER_PREDICTOR, _slots(codes)
    histogram = np.empty(DEPTH * lanes + BINS, np.int64)
    whole = np.empty(len(histogram), np.int64)
    tallies, block_of = np.empty((blocks, len(histogram)), np.int64), np.empty(rows, np.uint8)
    by_lane = histogram[: DEPTH * lanes].reshape(DEPTH, lanes)
    before, tops = np.empty(lanes, np.int64), np.empty(lanes, np.int32)
    order, halves = np.empty(rows, np.uint32), np.empty(rows, np.uint32)
    packed, scratch = np.empty(rows, np.int64), np.empty((3, rows), np.int64)
    cells, records = np.zeros(trees, np.int64), np.zeros((4, trees))
    error = pattern = 0
    for row in range(rows):
        order[row] = row
        packed[row] = _packed_sign(residuals[row])
        error += abs(residuals[row])
    _tally(whole, slots, order, packed)

    for tree in range(trees):
        # No sum of scaled residuals can leave its half of a cell.
        scale = 1.0 if absolute else 2.0**30 / max(error, 1)
        if not blocks:
            state = U(_shuffle_front(order, size, state))
            bag = order[:size]
            for row in range(rows):
                rounded = (int(np.rint(residuals[row] * scale)) << 32) + 1
                packed[row] = _packed_sign(residuals[row]) if absolute else rounded
            _tally(histogram, slots, bag, packed)
        elif tree % 2 == 0:
            pattern = pattern % (blocks - 1) + 1
            if pattern == 1:
                state = U(_shuffle_front(order, (blocks - 1) * rows // blocks, state))
                _deal(order, block_of, tallies, slots, packed)
            size = _take_half(histogram, halves, tallies, order, pattern)
            bag = halves[:size]
        else:
            for slot in range(len(whole)):
                histogram[slot] = whole[slot] - histogram[slot]
            bag = halves[size:]

        cell, gain, on_left, on_right = _best_split(by_lane, before, tops, leaf)
        if cell < 0:
            continue
        column, last_bin = codes[cell // BINS], cell % BINS
        if absolute:
            leaves, typical = (on_left, on_right), error / rows
            left, right = _leaf_medians(residuals, bag, column, last_bin, leaves, typical, scratch)
        else:
            left = (on_left >> 32) / (on_left & LOW_HALF) / scale
            right = (on_right >> 32) / (on_right & LOW_HALF) / scale
        left_step, right_step = round(rate * left), round(rate * right)
        previous = error
        error, signs_changed = _step(residuals, column, last_bin, left_step, right_step)
        cells[tree], records[0, tree], records[1, tree] = cell, left_step, right_step
        records[2, tree], records[3, tree] = gain / scale**2, previous - error

        for row in range(rows if blocks and signs_changed else 0):
            if residuals[row] ^ packed[row] < 0:
                change = _packed_sign(residuals[row]) - packed[row]
                packed[row] += change
                _recount(whole, slots, row, change)
                _recount(tallies[block_of[row]], slots, row, change)
                if _is_taken(block_of[row], pattern):
                    _recount(histogram, slots, row, change)
    return cells, records
