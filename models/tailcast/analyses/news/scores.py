"""How the forecasts did, and how the filtered states compare with outside series."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.news.learning import History
from tailcast.analyses.news.quarters import Quarters
from tailcast.analyses.news.spec import NewsSpec
from tailcast.arrays import Floats
from tailcast.data.calendars import label, ordinals
from tailcast.numerics.design import sample_bounds
from tailcast.numerics.execution import Execution
from tailcast.numerics.mean_scores import diebold_mariano, out_of_sample_r2
from tailcast.numerics.quantile_scores import score_tables
from tailcast.numerics.tracks import Track
from tailcast.specs import Sample
from tailcast.tables import from_rows

SQUARED_LOSS_MEASURES = ("p_recession", "p_decline", "mean")


class PointScoreRow(NamedTuple):
    method: str
    measure: str
    start: str
    end: str
    n: int
    loss: float
    """Mean squared error, which for a probability is the Brier score."""
    skill: float | None
    diebold_mariano_p: float | None


class RecessionScoreRow(NamedTuple):
    method: str
    n: int
    recessions: int
    brier: float
    skill: float | None
    """Against always giving the sample's share of recession quarters."""
    auc: float | None
    hit_rate: float | None
    false_alarm_rate: float | None


class CorrelationRow(NamedTuple):
    method: str
    probability: str
    n: int
    correlation: float | None


class CompanionRow(NamedTuple):
    period: pd.Period
    sentiment: float | None
    recessions: float | None


def _without_excluded(track: Track, quarters: Quarters) -> Track:
    realized = track.realized.copy()
    excluded = ordinals(quarters.periods[quarters.excluded])
    realized[np.isin(ordinals(track.periods()), excluded), 1:] = np.nan
    return replace(track, realized=realized)


def _point_scores(
    tracks: Sequence[Track], quarters: Quarters, span: Sample
) -> Iterator[PointScoreRow]:
    """Every method, and the survey itself, against `prevailing` on the origins they share."""
    naive = tracks[-1]
    first, last = sample_bounds(span, "quarterly")
    periods = naive.periods()
    inside = (ordinals(periods) >= first) & (ordinals(periods) <= last)
    for column, measure in enumerate(SQUARED_LOSS_MEASURES):
        made = {t.method: pd.Series(t.values[:, column], t.origins) for t in tracks}
        if measure != "mean":
            made["survey"] = pd.Series(quarters.survey, quarters.periods)
        for method, series in made.items():
            forecasts = np.asarray(series.reindex(naive.origins), dtype=np.float64)
            kept = inside & ~np.isnan(forecasts + naive.realized[:, column])
            if not kept.any():
                continue
            outcomes, benchmark = naive.realized[kept, column], naive.values[kept, column]
            losses = (outcomes - forecasts[kept]) ** 2
            yield PointScoreRow(
                method,
                measure,
                label(periods[kept][0]),
                label(periods[kept][-1]),
                len(losses),
                float(losses.mean()),
                out_of_sample_r2(outcomes, forecasts[kept], benchmark),
                diebold_mariano((outcomes - benchmark) ** 2 - losses).p_value,
            )


def backtest_tables(
    spec: NewsSpec, tracks: Sequence[Track], quarters: Quarters, execution: Execution
) -> dict[str, pd.DataFrame]:
    if spec.backtest is None:
        return {}
    tracks = [_without_excluded(track, quarters) for track in tracks]
    tables = score_tables(tracks, spec.backtest, spec.seed, execution)
    tables["point_scores"] = from_rows(PointScoreRow, _point_scores(tracks, quarters, Sample()))
    if spans := spec.backtest.subperiods:
        rows = [row for span in spans for row in _point_scores(tracks, quarters, span)]
        tables["subperiod_point_scores"] = from_rows(PointScoreRow, rows)
    return tables


def recession_score(method: str, probabilities: Floats, dates: Floats) -> RecessionScoreRow:
    known = ~np.isnan(dates)
    probabilities, dates = probabilities[known], dates[known]
    inside, outside = probabilities[dates == 1], probabilities[dates == 0]
    both = len(inside) > 0 and len(outside) > 0
    return RecessionScoreRow(
        method,
        len(dates),
        len(inside),
        float(np.mean((probabilities - dates) ** 2)),
        out_of_sample_r2(dates, probabilities, np.full(len(dates), dates.mean())),
        float(np.heaviside(inside[:, None] - outside, 0.5).mean()) if both else None,
        float(np.mean(inside > 0.5)) if len(inside) else None,
        float(np.mean(outside > 0.5)) if len(outside) else None,
    )


def correlations(histories: Mapping[str, History], sentiment: Floats) -> Iterator[CorrelationRow]:
    known = ~np.isnan(sentiment)
    for method, history in histories.items():
        states = history.states[known]
        probabilities = {"recession": states[:, 2] + states[:, 3]}
        if method == "news":
            probabilities = {"bad_news": states[:, 1] + states[:, 3], **probabilities}
        for name, values in probabilities.items():
            varies = np.ptp(values) > 1e-12
            correlation = float(np.corrcoef(values, sentiment[known])[0, 1]) if varies else None
            yield CorrelationRow(method, name, len(values), correlation)
