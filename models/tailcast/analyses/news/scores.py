"""How the forecasts did, and how the filtered states compare with outside series."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.news.history_tables import Histories
from tailcast.analyses.news.spec import NewsSpec
from tailcast.core.inputs import Inputs
from tailcast.core.specs import BENCHMARK
from tailcast.core.tables import from_rows
from tailcast.data.alignment import aligned
from tailcast.data.calendars import labels
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.losses import share_saved
from tailcast.evaluation.pairing import Forecasts
from tailcast.evaluation.scorebook import Scorebook
from tailcast.numerics.arrays import Floats

SQUARED_LOSS_MEASURES = ("p_recession", "p_decline", "mean")


class PointScoreRow(NamedTuple):
    """One method's squared errors for one measure, against the benchmark's."""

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
    """How well one method's filtered probability matches the dated recessions."""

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
    """One filtered probability against sentiment."""

    method: str
    probability: str
    n: int
    correlation: float | None


class CompanionRow(NamedTuple):
    """The outside series in one quarter."""

    period: pd.Period
    sentiment: float | None
    recessions: float | None


def _point_score(pair: Forecasts, draws: Draws) -> PointScoreRow:
    start, end = labels(pair.dates()[[0, -1]])
    scores = len(pair), pair.losses.mean(), pair.skill, pair.diebold_mariano(draws).p_value
    return PointScoreRow(pair.method, pair.output.measure, start, end, *scores)


def squared_errors(spec: NewsSpec, inputs: Inputs, book: Scorebook) -> pd.DataFrame:
    """Of every method, and of the survey itself as a forecast of either probability."""
    pairs = []
    for measure in SQUARED_LOSS_MEASURES:
        for each in book.scored(measure):
            pairs.append(each)
            if spec.survey and measure != "mean" and each.method == BENCHMARK:
                survey = aligned(inputs.series["survey"], each.origins)
                pairs.append(
                    replace(each, method="survey", forecast=survey).where(~np.isnan(survey))
                )
    return from_rows(PointScoreRow, (_point_score(pair, book.draws) for pair in pairs if len(pair)))


def recession_score(method: str, probabilities: Floats, dates: Floats) -> RecessionScoreRow:
    """Over the quarters whose `dates`, 1 or 0, are known."""
    from sklearn.metrics import roc_auc_score

    known = ~np.isnan(dates)
    probabilities, dates = probabilities[known], dates[known]
    inside, outside = probabilities[dates == 1], probabilities[dates == 0]
    return RecessionScoreRow(
        method,
        len(dates),
        len(inside),
        float(np.mean((probabilities - dates) ** 2)),
        share_saved((dates - probabilities) ** 2, (dates - dates.mean()) ** 2),
        roc_auc_score(dates, probabilities) if len(inside) and len(outside) else None,
        float(np.mean(inside > 0.5)) if len(inside) else None,
        float(np.mean(outside > 0.5)) if len(outside) else None,
    )


def correlations(histories: Histories, sentiment: Floats) -> Iterator[CorrelationRow]:
    """Of recession with sentiment, and of bad news where the variant has news."""
    known = ~np.isnan(sentiment)
    for method, history in histories.items():
        probabilities = {"bad_news": history.bad_news[known]} if method == "news" else {}
        probabilities["recession"] = history.recession[known]
        for name, values in probabilities.items():
            varies = np.ptp(values) > 1e-12
            correlation = float(np.corrcoef(values, sentiment[known])[0, 1]) if varies else None
            yield CorrelationRow(method, name, len(values), correlation)
