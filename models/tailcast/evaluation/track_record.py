"""Score a model's record, keeping what was issued live apart from what was backfilled."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tailcast.core.tables import from_rows
from tailcast.data.calendars import Frequency, from_ordinals, labels
from tailcast.evaluation.coverage import kupiec_p_values
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.pairing import Forecasts, pair_rows
from tailcast.evaluation.scorebook import Scorebook
from tailcast.evaluation.shortfall import shortfall_test
from tailcast.evaluation.zones import Zone, quantile_zone
from tailcast.forecasting.measures import DRAWDOWN

_APART = ["version", "kind", "late", "unit"]


class TrackRecordRow(NamedTuple):
    """One output's scores. `n` of its forecasts have an outcome, and the rest are `pending`."""

    version: int
    kind: str
    late: bool
    unit: str
    series: str
    method: str
    horizon: int
    measure: str
    level: float | None
    n: int
    pending: int
    first_origin: str
    last_origin: str
    loss: float | None = None
    benchmark_loss: float | None = None
    skill: float | None = None
    breaches: int | None = None
    coverage: float | None = None
    coverage_p: float | None = None
    few_breaches: bool | None = None
    zone: Zone | None = None


@lru_cache(maxsize=4096)
def _label(origin: int, frequency: Frequency) -> str:
    return labels(from_ordinals(np.array([origin]), frequency))[0]


# A book's rows share a few lengths and levels.
_kupiec_p_values = lru_cache(maxsize=256)(kupiec_p_values)


def _score(
    version: int, kind: str, late: bool, unit: str, issued: Forecasts, book: Scorebook
) -> TrackRecordRow:
    known, (measure, level, horizon) = issued.known(), issued.output
    first, last = (_label(int(issued.origins[end]), issued.frequency) for end in (0, -1))
    key = version, kind, late, unit, issued.series, issued.method, horizon, measure, level
    row = TrackRecordRow(*key, len(known), len(issued) - len(known), first, last)
    if len(known):
        row = row._replace(loss=known.losses.mean())
    if len(shared := known.shared()):
        row = row._replace(benchmark_loss=shared.benchmark_losses.mean(), skill=shared.skill)
    if len(known) and measure in ("quantile", DRAWDOWN) and level is not None:
        apart = known.apart()
        row = row._replace(
            breaches=known.breached.sum(),
            coverage=known.hits / len(known),
            coverage_p=_kupiec_p_values(len(apart), level)[apart.hits],
            few_breaches=known.has_few_breaches,
        )
    if measure in ("quantile", DRAWDOWN):
        return row._replace(zone=quantile_zone(known))
    if measure == "expected_shortfall":
        return row._replace(zone=shortfall_test(*book.with_quantile(issued)).zone)
    return row


def in_record_order(rows: pd.DataFrame) -> pd.DataFrame:
    """The newest version first, and within one the live rows."""
    return rows.sort_values(_APART, ascending=[False, False, True, True], kind="stable")


def track_record_table(record: pd.DataFrame) -> pd.DataFrame:
    """One row per version, kind, lateness, unit, method and output."""
    groups: Iterable[tuple[Any, pd.DataFrame]] = in_record_order(record).groupby(_APART, sort=False)
    books = ((key, Scorebook(pair_rows(group), Draws(0))) for key, group in groups)
    rows = (
        _score(version, kind, late, unit, issued, book)
        for (version, kind, late, unit), book in books
        for issued in book.forecasts
    )
    return from_rows(TrackRecordRow, rows)
