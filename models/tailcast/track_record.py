"""Score a model's record, keeping what was issued live apart from what was backfilled."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc

from tailcast.tables import from_rows

_GROUP = ["version", "kind", "late", "series", "method", "horizon", "measure", "level"]
_SAME_QUESTION = ["version", "series", "origin", "horizon", "measure", "level"]


class TrackRecordRow(NamedTuple):
    version: int
    kind: str
    late: bool
    series: str
    method: str
    horizon: int
    measure: str
    level: float | None
    n: int
    pending: int
    first_origin: str
    last_origin: str
    loss: float | None
    benchmark_loss: float | None
    skill: float | None
    breaches: int | None
    coverage: float | None
    coverage_p: float | None


def forecast_losses(rows: pd.DataFrame) -> pd.Series:
    """Tick loss for quantiles, squared error for the rest; expected shortfall has no loss alone."""
    error = rows["realized"] - rows["value"]
    tick = (rows["level"] - (error < 0)) * error
    losses = tick.where(rows["measure"] == "quantile", error**2)
    return losses.mask(rows["measure"] == "expected_shortfall")


def _score(rows: pd.DataFrame) -> TrackRecordRow:
    group: dict[str, Any] = {column: rows[column].iloc[0] for column in _GROUP}
    horizon, measure, level = group["horizon"], group["measure"], group["level"]
    known = rows[rows["realized"].notna()]
    paired = known[known["benchmark_loss"].notna()]
    n, benchmark_loss = len(known), paired["benchmark_loss"].mean()
    breaches = coverage = coverage_p = None
    if measure == "quantile" and n:
        below = int((known["realized"] < known["value"]).sum())
        breaches, coverage = below if level <= 0.5 else n - below, below / n
        # Longer horizons overlap, so their breaches are not binomial.
        if horizon == 1:
            smaller_tail = min(bdtr(below, n, level), bdtrc(below - 1, n, level))
            coverage_p = min(1.0, 2 * float(smaller_tail))
    return TrackRecordRow(
        **group,
        n=n,
        pending=len(rows) - n,
        first_origin=rows["origin"].min(),
        last_origin=rows["origin"].max(),
        loss=known["loss"].mean(),
        benchmark_loss=benchmark_loss,
        skill=1 - paired["loss"].mean() / benchmark_loss if benchmark_loss > 0 else np.nan,
        breaches=breaches,
        coverage=coverage,
        coverage_p=coverage_p,
    )


def track_record_table(record: pd.DataFrame) -> pd.DataFrame:
    """One row per version, kind, lateness, method and output, from first issues with outcomes."""
    scored = record.assign(loss=forecast_losses(record))
    benchmark = scored.loc[scored["method"] == "prevailing", [*_SAME_QUESTION, "loss"]]
    scored = scored.merge(
        benchmark.rename(columns={"loss": "benchmark_loss"}), "left", _SAME_QUESTION
    )
    scored = scored.sort_values(
        ["version", "kind", "late"], ascending=[False, False, True], kind="stable"
    )
    groups = scored.groupby(_GROUP, sort=False, dropna=False)
    return from_rows(TrackRecordRow, [_score(rows) for _, rows in groups])
