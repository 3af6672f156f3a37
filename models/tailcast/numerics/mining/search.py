"""What the best of many useless, persistent regressors achieves against a return.

The model is Ferson, Sarkissian and Simin's (2003): r(t+1) = Z*(t) + u(t+1), regressed on
independent series Z(t). Z* and Z are stationary Gaussian AR(1), and u is white noise.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from tailcast.numerics.arrays import Bools, Floats, Ints
from tailcast.numerics.execution import Execution, random_stream
from tailcast.numerics.mining.histogram import Histogram
from tailcast.numerics.regression import StandardErrors

if TYPE_CHECKING:
    from tailcast.numerics.mining.kernels import Singles

Remedy = Literal["none", "detrend", "lagged_return"]

_BATCHES = 16
_BANKS_HELD = 8
_SCREENING_MARGIN = 1.1


class Null(NamedTuple):
    """The true process, and the first regressor tried."""

    persistence: float
    r2: float
    """The share of the return's variance that Z* holds."""
    first_persistence: float | None = None
    """None draws it from the pool, like the rest."""


@dataclass(frozen=True, kw_only=True)
class Search:
    """What the analyst does, and how closely it is simulated."""

    observations: int
    pool: tuple[float, ...]
    """The autocorrelations that regressors are drawn from, with replacement."""
    searched: int = 1
    search_limit: int = 1000
    """How far `critical_searches` is sought, unless more were searched."""
    errors: StandardErrors = "newey_west"
    lags: int | None = None
    """None takes the last of 12 residual autocorrelations beyond 2 / sqrt(observations)."""
    remedy: Remedy = "none"
    detrend_window: int = 12
    horizon: int = 1
    """The return is summed over this many periods, which overlap."""
    significance: float = 0.05
    trials: int = 10_000
    seed: int = 0

    @property
    def block(self) -> int:
        """Trials made at once. They share regressors, and are few enough to stay in cache."""
        return min(max(2**17 // self.observations, 32), 256)

    @property
    def limit(self) -> int:
        """The most searches that are simulated."""
        return max(self.searched, self.search_limit)

    def seconds(self, nulls: int, *, deep: float = 0) -> float:
        """On one core, if `deep` of the nulls are followed to the limit."""
        lag_cost = 1 + (self.lags or 0) / 20
        per_row = 12 + nulls * (3 + lag_cost * math.sqrt(self.searched)) + deep * 0.05 * self.limit
        per_row += self.searched * (0.04 * nulls + 6 / self.block)
        per_trial = (self.observations + 60) * per_row + 30 * nulls * self.searched
        return 1e-9 * self.trials * per_trial + 0.003 * nulls


@dataclass(frozen=True, eq=False)
class Mined:
    """The simulated law of the best regressor, and how it bears on the observed t-ratios."""

    best_t: Histogram
    critical_t: float
    critical_t_error: float
    critical_r2: float
    critical_r2_error: float
    winner_persistence: float
    """The mean autocorrelation of the regressor with the largest |t|."""
    p_values: Floats
    critical_searches: Ints
    """The fewest searches that make each observed value insignificant, or `limit` + 1."""
    beyond_limit: Bools


@dataclass(eq=False)
class _Tally:
    first_hits: Ints
    """Searches by observed values."""
    best_t: Histogram = field(default_factory=Histogram)
    best_r2: Histogram = field(default_factory=Histogram)
    """Of sqrt(observations R2 / (1 - R2)), which is of the size of a t-ratio."""
    winner_persistence: float = 0.0
    largest_ratio: float = 0.0


class _Bank(NamedTuple):
    """Regressors that the trials of a block share, for some of their searches."""

    searches: slice
    persistences: Floats
    paths: "Singles"


def normal_shocks(random: np.random.Generator, paths: int, length: int) -> "Singles":
    """By Box and Muller's method, which vectorises and so takes a third of the ziggurat's time."""
    radii, angles = shocks = random.random((2, (paths * length + 1) // 2), np.float32)
    # In place, since fresh arrays of this size cost as much as the arithmetic.
    np.log(np.subtract(1, radii, out=radii), out=radii)
    lengths = np.sqrt(np.multiply(radii, -2, out=radii))
    angles *= np.float32(2 * np.pi)
    np.cos(angles, out=radii)
    np.sin(angles, out=angles)
    shocks *= lengths
    return shocks.ravel()[: paths * length].reshape(paths, length)


def _return_paths(search: Search, null: Null, shocks: "Singles") -> tuple["Singles", "Singles"]:
    from tailcast.numerics.mining import kernels

    paths = kernels.noisy_autoregressions(shocks, null.persistence, null.r2)
    if search.horizon > 1:
        paths = kernels.moving_sums(paths, search.horizon)
    if search.remedy != "lagged_return":
        return kernels.standardise(paths), paths[:0]
    returns = kernels.standardise(paths[:, 1:].copy())
    lagged = kernels.standardise(paths[:, :-1].copy())
    return returns - np.vecdot(returns, lagged)[:, None] * lagged, lagged


def _regressor_paths(search: Search, persistences: Floats, shocks: "Singles") -> "Singles":
    from tailcast.numerics.mining import kernels

    paths = kernels.autoregressions(shocks, persistences)
    if search.remedy == "detrend":
        window = search.detrend_window
        paths = paths[:, window:] - kernels.moving_sums(paths, window)[:, :-1] / np.float32(window)
    return kernels.standardise(paths)


def _run_block(
    search: Search,
    block: int,
    observed: Mapping[Null, Floats],
    tallies: Mapping[Null, _Tally],
    tails_only: bool,
) -> None:
    from tailcast.numerics.mining import kernels

    automatic_or_fixed = kernels.AUTOMATIC if search.lags is None else search.lags
    lags = {"ols": kernels.NO_CORRECTION, "white": 0}.get(search.errors, automatic_or_fixed)
    size = min(search.block, search.trials - block * search.block)
    random = random_stream(search.seed, "mining", search.observations, block)
    pool = np.sort(search.pool)
    length = search.observations + search.horizon - 1 + (search.remedy == "lagged_return")
    return_shocks = normal_shocks(random, size, length)

    def draw(count: int) -> tuple[Floats, "Singles"]:
        length = search.observations + (search.remedy == "detrend") * search.detrend_window
        drawn = pool[(random.random(count) * len(pool)).astype(np.int64)]
        return drawn, normal_shocks(random, count, length)

    first_drawn, first_shocks = draw(size)

    @lru_cache(maxsize=1)
    def first_bank(persistence: float | None) -> _Bank:
        persistences = first_drawn if persistence is None else np.full(size, persistence)
        return _Bank(
            slice(0, 1), persistences, _regressor_paths(search, persistences, first_shocks)
        )

    def later_bank(tried: int) -> _Bank:
        drawn, shocks = draw(search.block)
        return _Bank(
            slice(tried, tried + search.block), drawn, _regressor_paths(search, drawn, shocks)
        )

    best = {null: np.zeros((3, size)) for null in observed}
    starts = range(1, search.searched, search.block)
    # One null's returns at a time, and a few banks, stay in cache however many there are of either.
    for group in range(0, max(len(starts), 1), _BANKS_HELD):
        later = [later_bank(tried) for tried in starts[group : group + _BANKS_HELD]]
        for null, tally in tallies.items():
            paths, controls = _return_paths(search, null, return_shocks)
            for bank in later if group else [first_bank(null.first_persistence), *later]:
                # The first is never skipped: it shows how far robust and plain t can differ.
                floor = observed[null].min() if tails_only and bank.searches.start else 0.0
                tally.largest_ratio = kernels.search_bank(
                    paths,
                    controls,
                    bank.paths,
                    bank.persistences,
                    lags,
                    floor,
                    _SCREENING_MARGIN,
                    tally.largest_ratio,
                    best[null],
                    observed[null],
                    tally.first_hits[bank.searches],
                )
    for null, (t_ratios, r2, winners) in best.items():
        tallies[null].best_t.add(t_ratios)
        tallies[null].best_r2.add(np.sqrt(search.observations * r2 / (1 - r2)))
        tallies[null].winner_persistence += winners.sum() / search.trials


def _run(
    search: Search, observed: Mapping[Null, Floats], execution: Execution, tails_only: bool = False
) -> dict[Null, list[_Tally]]:
    """Each null's tallies from a fixed number of independent batches of trials."""
    blocks = -(-search.trials // search.block)

    def run_batch(batch: int) -> dict[Null, _Tally]:
        tallies = {
            null: _Tally(np.zeros((search.searched, len(values)), np.int64))
            for null, values in observed.items()
        }
        for block in range(batch, blocks, _BATCHES):
            _run_block(search, block, observed, tallies, tails_only)
        return tallies

    batches = execution.map(run_batch, range(min(blocks, _BATCHES)))
    return {null: [batch[null] for batch in batches] for null in observed}


def _hit_shares(search: Search, tallies: Sequence[_Tally]) -> Floats:
    """The share of trials that reach each observed value, by the number of searches."""
    shares: Floats = np.sum([t.first_hits for t in tallies], axis=0).cumsum(axis=0) / search.trials
    return shares


def _summarise(search: Search, observed: Floats, tallies: Sequence[_Tally]) -> Mined:
    level = 1 - search.significance
    t, t_error = Histogram.pooled_quantile([tally.best_t for tally in tallies], level)
    root, root_error = Histogram.pooled_quantile([tally.best_r2 for tally in tallies], level)
    total = search.observations + root**2
    shares = _hit_shares(search, tallies)
    needed = np.minimum(1 + (shares <= search.significance).sum(axis=0), search.searched)
    survives = observed > t
    return Mined(
        best_t=Histogram.pooled([tally.best_t for tally in tallies]),
        critical_t=t,
        critical_t_error=t_error,
        critical_r2=root**2 / total,
        critical_r2_error=2 * root * search.observations / total**2 * root_error,
        winner_persistence=sum(tally.winner_persistence for tally in tallies),
        p_values=(shares[-1] * search.trials + 1) / (search.trials + 1),
        critical_searches=np.where(survives, search.searched + 1, needed),
        beyond_limit=survives,
    )


def mine(
    search: Search, observed_t: Mapping[Null, Sequence[float]], execution: Execution
) -> dict[Null, Mined]:
    """Simulate the search under each null. The nulls share shocks, and memory is fixed."""
    observed = {null: np.maximum(np.abs(values), 1e-12) for null, values in observed_t.items()}
    tallies = _run(search, observed, execution.part(0, 0.7))
    mined = {null: _summarise(search, observed[null], tallies[null]) for null in observed}

    # Values that survive the search are followed through longer ones, on the same random numbers.
    done = 0
    for depth in sorted({min(depth, search.limit) for depth in (20, 150, 1000, search.limit)}):
        surviving = {n: observed[n][m.beyond_limit] for n, m in mined.items()}
        surviving = {null: values for null, values in surviving.items() if len(values)}
        if depth <= search.searched or not surviving:
            continue
        deeper = replace(search, searched=depth)
        stage = execution.part(*(0.7 + 0.3 * searches / search.limit for searches in (done, depth)))
        done = depth
        for null, batches in _run(deeper, surviving, stage, tails_only=True).items():
            needed = 1 + (_hit_shares(deeper, batches) <= search.significance).sum(axis=0)
            searches, open_ended = mined[null].critical_searches, mined[null].beyond_limit
            searches[open_ended] = np.maximum(needed, searches[open_ended])
            open_ended &= searches > depth
    execution.progress(1.0)
    return mined
