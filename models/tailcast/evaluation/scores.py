"""The tables of scores that every analysis shares."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.core.specs import BENCHMARK
from tailcast.core.tables import from_columns, from_rows, in_time_order, texts
from tailcast.evaluation.coverage import NULL_DRAWS, POWER_DRAWS, Coverage, coverage_tests
from tailcast.evaluation.pairing import Forecasts, Paired
from tailcast.evaluation.scorebook import Scorebook
from tailcast.evaluation.shortfall import shortfall_test
from tailcast.evaluation.zones import Zone, quantile_zone
from tailcast.numerics.execution import Execution

POINT_MEASURES = ("mean", "volatility", "covariance")


class QuantileScoreRow(NamedTuple):
    """The fields from `kupiec_p` on are those of `Coverage`."""

    series: str
    method: str
    horizon: int
    level: float
    n: int
    loss: float
    skill: float | None
    hits: int
    breaches: int
    few_breaches: bool
    coverage: float
    zone: Zone
    kupiec_p: float
    christoffersen_p: float | None
    dq_p: float | None
    kupiec_asymptotic_p: float
    christoffersen_asymptotic_p: float | None
    dq_asymptotic_p: float | None
    kupiec_power: float | None
    christoffersen_power: float | None
    dq_power: float | None


class ShortfallScoreRow(NamedTuple):
    """The fields from `ratio` on are those of `ShortfallTest`."""

    series: str
    method: str
    horizon: int
    level: float
    n: int
    ratio: float | None
    p_value: float | None
    power: float | None
    zone: Zone


class PointScoreRow(NamedTuple):
    """`r2_oos` is the skill in squared error."""

    series: str
    method: str
    horizon: int
    measure: str
    n: int
    mse: float
    r2_oos: float
    clark_west: float | None
    clark_west_p: float | None


class CumulativeLossRow(NamedTuple):
    """`loss_saved` is the benchmark's tick loss less this method's, summed through the period."""

    series: str
    method: str
    horizon: int
    level: float
    period: pd.Period
    loss_saved: float


def coverage_of(quantiles: Sequence[Paired], seed: int, execution: Execution) -> list[Coverage]:
    """Each one's tests. Those of one level and length share their simulations."""
    apart = [each.apart() for each in quantiles]
    groups = defaultdict(list)
    for each in apart:
        groups[each.output.level, len(each)].append(each)

    def test(alike: list[Paired]) -> list[Coverage]:
        level = alike[0].output.level
        assert level is not None
        outcomes = np.column_stack([each.outcomes for each in alike])
        forecasts = np.column_stack([each.forecast for each in alike])
        return coverage_tests(outcomes, forecasts, level, seed)

    tests = chain(*execution.map(test, list(groups.values())))
    tested = dict(zip(chain(*groups.values()), tests, strict=True))
    return [tested[each] for each in apart]


def quantile_scores(book: Scorebook, measure: str = "quantile") -> pd.DataFrame:
    """Tick loss, skill and coverage of every quantile of the return, or of another outcome."""
    quantiles = book.scored(measure)
    tests = coverage_of(quantiles, book.draws.seed, book.execution)
    rows = (
        (
            *(each.series, each.method, each.output.horizon, each.output.level),
            *(len(each), each.losses.mean(), each.skill),
            *(each.hits, each.breached.sum(), each.has_few_breaches, each.hits / len(each)),
            quantile_zone(each),
            *test,
        )
        for each, test in zip(quantiles, tests, strict=True)
    )
    return from_rows(QuantileScoreRow, rows)


def shortfall_scores(book: Scorebook) -> pd.DataFrame:
    """Whether each expected shortfall was as large as the losses that came."""
    pairs = map(book.with_quantile, book.scored("expected_shortfall"))
    rows = (
        (
            *(each.series, each.method, each.output.horizon, each.output.level, len(each)),
            *shortfall_test(each, quantile),
        )
        for each, quantile in pairs
    )
    return from_rows(ShortfallScoreRow, rows)


def point_scores(forecasts: Sequence[Forecasts]) -> pd.DataFrame:
    """Squared error, out-of-sample R² and Clark and West's test, a row for each."""
    rows = (
        (
            *(each.series, each.method, each.output.horizon, each.output.measure),
            *(len(each), each.losses.mean(), each.skill, *each.clark_west()),
        )
        for each in forecasts
    )
    return from_rows(PointScoreRow, rows)


def cumulative_loss(book: Scorebook) -> pd.DataFrame:
    """The running tick loss that each method's quantiles save."""
    compared = [q for q in book.scored("quantile") if q.method != BENCHMARK and len(q.shared())]
    if not compared:
        return from_rows(CumulativeLossRow, [])
    runs = [each.periods for each in compared]
    order, periods, owner = in_time_order(runs, compared[0].frequency)
    return from_columns(
        CumulativeLossRow,
        series=texts([each.series for each in compared], owner),
        method=texts([each.method for each in compared], owner),
        horizon=np.array([each.output.horizon for each in compared])[owner],
        level=np.array([each.output.level for each in compared])[owner],
        period=periods,
        loss_saved=np.concatenate([np.nancumsum(each.gains) for each in compared])[order],
    )


def coverage_seconds(origins: int, methods: int) -> float:
    """About how long `coverage_of` takes for one level."""
    per_draw = 4e-7 + 6e-9 * origins + methods * (1e-7 + 6e-10 * origins)
    return (NULL_DRAWS + POWER_DRAWS) * per_draw
