"""The `scores` tables of any analysis that forecasts quantiles."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.arrays import Floats, Ints
from tailcast.data.calendars import frequency_of, from_ordinals, ordinals
from tailcast.numerics.coverage import NULL_DRAWS, POWER_DRAWS, Coverage, coverage_tests, is_hit
from tailcast.numerics.design import sample_bounds
from tailcast.numerics.execution import Execution
from tailcast.numerics.quantile_regression import tick_loss
from tailcast.numerics.subperiods import by_subperiod
from tailcast.numerics.tracks import Track
from tailcast.specs import Backtest, Sample
from tailcast.tables import from_columns, from_rows, texts


class ScoreRow(NamedTuple):
    series: str
    method: str
    horizon: int
    level: float
    n: int
    loss: float
    skill: float | None
    """The share of the naive forecast's tick loss saved, on the origins in common."""
    hits: int
    coverage: float
    kupiec_p: float
    christoffersen_p: float | None
    dq_p: float | None
    kupiec_asymptotic_p: float
    christoffersen_asymptotic_p: float | None
    dq_asymptotic_p: float | None
    kupiec_power: float | None
    christoffersen_power: float | None
    dq_power: float | None


class CumulativeLossRow(NamedTuple):
    series: str
    method: str
    horizon: int
    level: float
    period: pd.Period
    loss_saved: float
    """The naive forecast's tick loss less this method's, summed through the period."""


class _Record(NamedTuple):
    """One method's forecasts of one quantile whose outcomes are known."""

    key: tuple[str, str, int, float]
    periods: Ints
    forecasts: Floats
    outcomes: Floats
    losses: Floats
    naive_losses: Floats
    """NaN where the naive method has no forecast."""


def _records(tracks: Sequence[Track], naive: Sequence[Track], span: Sample) -> Iterator[_Record]:
    rivals = {track.series: track for track in naive}
    for track in tracks:
        first, last = sample_bounds(span, frequency_of(track.origins))
        ahead = {h: ordinals(track.periods(h)) for h in {o.horizon for o in track.outputs}}
        rival = rivals.get(track.series, track.where(np.zeros(len(track.origins), dtype=bool)))
        _, ours, theirs = np.intersect1d(
            ordinals(track.origins), ordinals(rival.origins), return_indices=True
        )
        for column, output in enumerate(track.outputs):
            if output.measure != "quantile" or output.level is None:
                continue
            periods, outcomes = ahead[output.horizon], track.realized[:, column]
            kept = ~np.isnan(outcomes) & (periods >= first) & (periods <= last)
            if not kept.any():
                continue
            forecasts, naive_losses = track.values[:, column], np.full(len(kept), np.nan)
            if output in rival.outputs:
                errors = outcomes[ours] - rival.values[theirs, rival.outputs.index(output)]
                naive_losses[ours] = tick_loss(errors, output.level)
            yield _Record(
                (track.series, track.method, output.horizon, output.level),
                periods[kept],
                forecasts[kept],
                outcomes[kept],
                tick_loss(outcomes - forecasts, output.level)[kept],
                naive_losses[kept],
            )


def _coverage(records: Sequence[_Record], seed: int, execution: Execution) -> dict[int, Coverage]:
    """By position. Beyond one period ahead, only forecasts that do not overlap are tested."""
    groups = defaultdict(list)
    for position, record in enumerate(records):
        *_, horizon, level = record.key
        groups[horizon, level, len(record.periods)].append(position)

    def test(group: tuple[int, float, int]) -> list[Coverage]:
        horizon, level, _ = group
        outcomes = np.column_stack([records[at].outcomes[::horizon] for at in groups[group]])
        forecasts = np.column_stack([records[at].forecasts[::horizon] for at in groups[group]])
        return coverage_tests(outcomes, forecasts, level, seed)

    tested = zip(groups.values(), execution.map(test, list(groups)), strict=True)
    return {at: one for members, tests in tested for at, one in zip(members, tests, strict=True)}


def _scores(records: Sequence[_Record], seed: int, execution: Execution) -> pd.DataFrame:
    rows, tests = [], _coverage(records, seed, execution)
    for position, record in enumerate(records):
        common = ~np.isnan(record.naive_losses)
        naive_loss = record.naive_losses[common].sum()
        skill = 1 - record.losses[common].sum() / naive_loss if naive_loss > 0 else None
        n, hits = len(record.losses), int(is_hit(record.outcomes, record.forecasts).sum())
        loss = float(record.losses.mean())
        rows.append(ScoreRow(*record.key, n, loss, skill, hits, hits / n, *tests[position]))
    return from_rows(ScoreRow, rows)


def _cumulative_loss(records: Sequence[_Record], calendar: pd.PeriodIndex) -> pd.DataFrame:
    if not records:
        return from_rows(CumulativeLossRow, [])
    periods = np.concatenate([record.periods for record in records])
    order = np.argsort(periods, kind="stable")
    owner = np.repeat(np.arange(len(records)), [len(record.periods) for record in records])[order]
    series, methods, horizons, levels = zip(*(record.key for record in records), strict=True)
    saved = [np.nancumsum(record.naive_losses - record.losses) for record in records]
    return from_columns(
        CumulativeLossRow,
        series=texts(series, owner),
        method=texts(methods, owner),
        horizon=np.array(horizons)[owner],
        level=np.array(levels)[owner],
        period=from_ordinals(periods[order], frequency_of(calendar)),
        loss_saved=np.concatenate(saved)[order],
    )


def score_tables(
    tracks: Sequence[Track],
    backtest: Backtest | None,
    seed: int,
    execution: Execution,
    naive: Sequence[Track] | None = None,
) -> dict[str, pd.DataFrame]:
    """`scores`, `cumulative_loss` and `subperiod_scores` of the tracks' quantiles.

    `naive` holds each series' yardstick; by default it is the method `prevailing`.
    """
    if backtest is None:
        return {}
    if naive is None:
        naive = [track for track in tracks if track.method == "prevailing"]
    calendar, share = tracks[0].calendar, 1 / (1 + len(backtest.subperiods))
    records = list(_records(tracks, naive, Sample()))
    yardsticks = {(track.series, track.method) for track in naive}
    compared = [
        record
        for record in records
        if record.key[:2] not in yardsticks and not np.isnan(record.naive_losses).all()
    ]
    tables = {
        "scores": _scores(records, seed, execution.part(0, share)),
        "cumulative_loss": _cumulative_loss(compared, calendar),
    }
    stages = (execution.part(done * share, (done + 1) * share) for done in itertools.count(1))

    def scores_within(span: Sample) -> pd.DataFrame:
        return _scores(list(_records(tracks, naive, span)), seed, next(stages))

    return tables | by_subperiod("scores", backtest, tracks[0], scores_within)


def scoring_seconds(backtest: Backtest | None, origins: int, methods: int, quantiles: int) -> float:
    """About how long `score_tables` takes for so many quantile outputs of each method."""
    if backtest is None:
        return 0.0
    per_draw = 2e-6 + 1e-8 * origins + methods * (3e-7 + 3e-10 * origins)
    return (1 + len(backtest.subperiods)) * quantiles * (NULL_DRAWS + POWER_DRAWS) * per_draw
