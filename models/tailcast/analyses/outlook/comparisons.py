"""Losses of the outlook beside each benchmark's, with Diebold-Mariano tests."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.arrays import Floats
from tailcast.data.calendars import frequency_of, ordinals
from tailcast.numerics.design import sample_bounds
from tailcast.numerics.forecaster import Output
from tailcast.numerics.mean_scores import diebold_mariano
from tailcast.numerics.quantile_regression import tick_loss
from tailcast.numerics.subperiods import by_subperiod
from tailcast.numerics.tracks import Track
from tailcast.specs import Backtest, Sample
from tailcast.tables import from_rows

TAIL_LEVELS = (0.05, 0.1, 0.9, 0.95)

_LossKey = tuple[str, float | None]


class ComparisonRow(NamedTuple):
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


def fissler_ziegel_loss(
    outcomes: Floats, quantiles: Floats, shortfalls: Floats, level: float
) -> Floats:
    """Patton, Ziegel and Chen's (2019) FZ0 loss. It is NaN unless the shortfall is a loss.

    Differences between two forecasts' losses do not depend on the units.
    """
    shortfalls = np.where(shortfalls < 0, shortfalls, np.nan)
    breach = np.maximum(quantiles - outcomes, 0)
    return (quantiles - breach / level) / shortfalls + np.log(-shortfalls) - 1


def _losses(track: Track, horizon: int) -> dict[_LossKey, Floats]:
    columns = {o[:2]: at for at, o in enumerate(track.outputs) if o.horizon == horizon}
    values = {key: track.values[:, at] for key, at in columns.items()}
    outcomes = track.realized[:, track.outputs.index(Output("mean", None, horizon))]
    ticks, shortfalls = {}, {}
    for measure, level in columns:
        if level is None:
            continue
        quantiles = values["quantile", level]
        if measure == "quantile":
            ticks[level] = tick_loss(outcomes - quantiles, level)
        else:
            shortfalls[level] = fissler_ziegel_loss(
                outcomes, quantiles, values[measure, level], level
            )
    losses: dict[_LossKey, Floats] = {}
    if set(TAIL_LEVELS) <= ticks.keys():
        losses["tail_tick", None] = np.mean([ticks[level] for level in TAIL_LEVELS], axis=0)
    losses["mean_tick", None] = np.mean(list(ticks.values()), axis=0)
    losses |= {("tick", level): loss for level, loss in ticks.items()}
    losses |= {("fissler_ziegel", level): loss for level, loss in shortfalls.items()}
    losses["squared_error", None] = (outcomes - values["mean", None]) ** 2
    losses["brier", None] = (np.heaviside(-outcomes, 0.0) - values["p_loss", None]) ** 2
    return losses


def compare(outlook: Track, benchmark: Track, span: Sample) -> Iterator[ComparisonRow]:
    """On the origins in common whose last period is in `span` and whose outcome is known."""
    first, last = sample_bounds(span, frequency_of(outlook.origins))
    _, ours, theirs = np.intersect1d(
        ordinals(outlook.origins), ordinals(benchmark.origins), return_indices=True
    )
    for horizon in sorted({output.horizon for output in outlook.outputs}):
        periods = ordinals(outlook.periods(horizon))[ours]
        rivals = _losses(benchmark, horizon)
        for (score, level), losses in _losses(outlook, horizon).items():
            own, rival = losses[ours], rivals[score, level][theirs]
            kept = np.isfinite(own + rival) & (periods >= first) & (periods <= last)
            if not kept.any():
                continue
            loss, rival_loss = own[kept].mean(), rival[kept].mean()
            if score == "fissler_ziegel":
                # That loss is on a log scale: its exponential is in units of the shortfall.
                saved = -np.expm1(loss - rival_loss)
            else:
                saved = 1 - loss / rival_loss if rival_loss > 0 else np.nan
            test = diebold_mariano((rival - own)[kept], horizon)
            key = benchmark.method, horizon, score, level
            yield ComparisonRow(*key, int(kept.sum()), loss, rival_loss, saved, *test)


def comparison_tables(
    tracks: Sequence[Track], backtest: Backtest | None
) -> dict[str, pd.DataFrame]:
    if backtest is None:
        return {}
    outlook, *benchmarks = tracks

    def table(span: Sample) -> pd.DataFrame:
        rows = (row for benchmark in benchmarks for row in compare(outlook, benchmark, span))
        return from_rows(ComparisonRow, rows)

    return {"comparisons": table(Sample()), **by_subperiod("comparisons", backtest, outlook, table)}
