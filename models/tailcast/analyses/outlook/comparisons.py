"""Losses of the outlook beside each benchmark's, with Diebold-Mariano tests."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.outlook.spec import AsksOutlook
from tailcast.core.inputs import Inputs
from tailcast.core.tables import from_rows
from tailcast.evaluation.breaches import expected_breaches
from tailcast.evaluation.losses import fissler_ziegel_loss, share_saved
from tailcast.evaluation.pairing import Paired
from tailcast.evaluation.scorebook import Scorebook
from tailcast.forecasting.measures import DRAWDOWN
from tailcast.numerics.arrays import Floats

TAIL_LEVELS = (0.05, 0.1, 0.9, 0.95)
_POINT_SCORES = {"mean": "squared_error", "p_loss": "brier"}
_LARGEST_EXPONENT = np.log(np.finfo(float).max)


class ComparisonRow(NamedTuple):
    """The outlook against one benchmark, by one score."""

    benchmark: str
    horizon: int
    score: str
    level: float | None
    n: int
    loss: float
    benchmark_loss: float
    saved: float
    """The share of the benchmark's loss that the outlook saves."""
    statistic: float | None
    """Positive where the outlook is ahead."""
    p_value: float | None
    asymptotic_p: float | None


class _Contest(NamedTuple):
    """One score's losses on the origins in common."""

    score: str
    level: float | None
    own: Floats
    theirs: Floats
    pair: Paired
    """What the test takes its memory, horizon and number of breaches from."""


def _of_pair(score: str, pair: Paired) -> _Contest:
    return _Contest(score, pair.output.level, pair.losses, pair.benchmark_losses, pair)


def _averaged(score: str, quantiles: Sequence[Paired]) -> _Contest:
    """It has the breaches of its most central level, and the gaps between its outermost."""
    by_depth = sorted(quantiles, key=lambda each: expected_breaches(each.output.level or 0, 1))
    own = np.mean([each.losses for each in quantiles], axis=0)
    theirs = np.mean([each.benchmark_losses for each in quantiles], axis=0)
    return _Contest(score, None, own, theirs, replace(by_depth[0], output=by_depth[-1].output))


def _jointly(shortfall: Paired, quantile: Paired, level: float) -> _Contest:
    own = fissler_ziegel_loss(quantile.outcomes, quantile.forecast, shortfall.forecast, level)
    theirs = fissler_ziegel_loss(quantile.outcomes, quantile.benchmark, shortfall.benchmark, level)
    kept = np.isfinite(own + theirs)
    return _Contest("fissler_ziegel", level, own[kept], theirs[kept], shortfall.where(kept))


def _contests(pairs: Sequence[Paired]) -> Iterator[_Contest]:
    quantiles = {each.output.level: each for each in pairs if each.output.measure == "quantile"}
    if set(TAIL_LEVELS) <= quantiles.keys():
        yield _averaged("tail_tick", [quantiles[level] for level in TAIL_LEVELS])
    yield _averaged("mean_tick", list(quantiles.values()))
    for pair in pairs:
        measure, level, _ = pair.output
        if measure == "expected_shortfall" and level is not None:
            yield _jointly(pair, quantiles[level], level)
        else:
            yield _of_pair(_POINT_SCORES.get(measure, "tick"), pair)


def compare(book: Scorebook, benchmark: str) -> Iterator[ComparisonRow]:
    """The outlook against one benchmark, on the origins in common whose outcome is known."""
    by_horizon = defaultdict(list)
    for own in (each for each in book.forecasts if each.output.measure != DRAWDOWN):
        rival = book.find(own.series, benchmark, own.output)
        if own.method == "outlook" and rival and (both := own.against(rival).known().shared()):
            by_horizon[own.output.horizon].append(both)
    for horizon, pairs in by_horizon.items():
        for score, level, losses, theirs, pair in _contests(pairs):
            if not len(losses):
                continue
            saved = share_saved(losses, theirs)
            if score == "fissler_ziegel":
                # That loss is on a log scale: its exponential is in units of the shortfall.
                gap = losses.mean() - theirs.mean()
                saved = -np.expm1(gap) if gap < _LARGEST_EXPONENT else np.nan
            test = pair.diebold_mariano(book.draws, theirs - losses)
            means = losses.mean(), theirs.mean()
            yield ComparisonRow(benchmark, horizon, score, level, len(losses), *means, saved, *test)


def comparisons(spec: AsksOutlook, inputs: Inputs, book: Scorebook) -> pd.DataFrame:
    """Against every benchmark in the spec."""
    return from_rows(ComparisonRow, chain(*(compare(book, name) for name in spec.benchmarks)))
