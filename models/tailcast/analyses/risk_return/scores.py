"""The backtest's squared errors, against the prevailing mean and against each other benchmark."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from tailcast.numerics.forecaster import Output
from tailcast.numerics.mean_scores import diebold_mariano, out_of_sample_r2, pair_means
from tailcast.numerics.subperiods import by_subperiod
from tailcast.numerics.tracks import Track
from tailcast.specs import Backtest, Sample
from tailcast.tables import from_rows

BENCHMARKS = ("prevailing", "linear", "garch")


class ScoreRow(NamedTuple):
    measure: str
    method: str
    n: int
    mse: float
    r2_oos: float
    clark_west: float | None
    clark_west_p: float | None


class ComparisonRow(NamedTuple):
    measure: str
    benchmark: str
    n: int
    r2_oos: float
    diebold_mariano: float | None
    """Positive when the boosted forecast has the smaller squared errors."""
    p_value: float | None


def _as_means(tracks: Sequence[Track]) -> Iterator[Track]:
    """Each measure is the mean of its realised series, and is scored as one."""
    for track in tracks:
        for column, output in enumerate(track.outputs):
            values, realized = track.values[:, [column]], track.realized[:, [column]]
            yield replace(
                track,
                series=output.measure,
                outputs=(Output("mean"),),
                values=values,
                realized=realized,
            )


def _scores(tracks: Sequence[Track], span: Sample) -> pd.DataFrame:
    pairs = pair_means(tracks, span=span)
    return from_rows(ScoreRow, (ScoreRow(p.series, p.method, *p.score()) for p in pairs))


def _comparisons(tracks: Sequence[Track]) -> Iterator[ComparisonRow]:
    for benchmark in BENCHMARKS:
        for pair in pair_means(tracks, benchmark):
            if pair.method == "boosted":
                saved = (pair.realized - pair.benchmark) ** 2 - (pair.realized - pair.forecast) ** 2
                r2 = out_of_sample_r2(pair.realized, pair.forecast, pair.benchmark)
                yield ComparisonRow(pair.series, benchmark, len(saved), r2, *diebold_mariano(saved))


def score_tables(backtest: Backtest, walked: Sequence[Track]) -> dict[str, pd.DataFrame]:
    tracks = list(_as_means(walked))
    tables = {
        "scores": _scores(tracks, Sample()),
        "comparisons": from_rows(ComparisonRow, _comparisons(tracks)),
    }
    return tables | by_subperiod("scores", backtest, tracks[0], lambda span: _scores(tracks, span))
