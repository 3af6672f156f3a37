import numpy as np
import pandas as pd
import pytest

from tailcast.core.specs import Sample
from tailcast.evaluation.coverage import coverage_tests
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.pairing import pair_tracks
from tailcast.evaluation.scorebook import Scorebook
from tailcast.evaluation.scores import quantile_scores
from tailcast.forecasting.design import build_design
from tailcast.forecasting.forecaster import Steps, Window
from tailcast.forecasting.measures import Output
from tailcast.forecasting.prevailing import Prevailing
from tailcast.forecasting.series import Series
from tailcast.forecasting.tracks import make_track

RETURNS = pd.Series(
    0.04 * np.random.default_rng(0).standard_normal(200),
    pd.period_range("2000-01", periods=200, freq="M"),
)


def constant_track(method, value, rows, horizon=1):
    outputs = (Output("mean"), Output("quantile", 0.1, horizon))
    design = build_design(Series(RETURNS), {}, Sample())
    forecaster = Prevailing(method=method, design=design, outputs=outputs, minimum_rows=1)
    steps = Steps.within(Window(0, rows[0]), np.array(rows))
    return make_track(forecaster, steps, np.full((len(rows), 2), value))


def scored(*tracks, **span):
    return quantile_scores(Scorebook(pair_tracks(tracks), Draws(0)).within(Sample(**span)))


def test_skill_uses_only_the_origins_in_common():
    tracks = (
        constant_track("ours", -1, range(150)),
        constant_track("prevailing", -2, range(50, 200)),
    )
    ours = scored(*tracks).iloc[0]
    common = RETURNS.iloc[50:150].mean()
    assert (ours["n"], ours["hits"]) == (150, 0)
    assert ours["skill"] == pytest.approx(1 - (common + 1) / (common + 2))


def test_overlapping_horizons_are_scored_whole_and_tested_apart():
    track = constant_track("ours", -0.08, range(200), horizon=3)
    (score,) = scored(track).itertuples()
    apart = track.realized[:198:3, 1:]
    assert (score.n, score.horizon) == (198, 3)
    assert score.kupiec_p == coverage_tests(apart, np.full_like(apart, -0.08), 0.1, 0)[0].kupiec_p
    assert np.isnan(score.skill)


def test_a_subperiod_without_forecasts_has_no_rows():
    track = constant_track("ours", 0, range(100))
    assert scored(track, start="2015-01").empty
    assert list(scored(track, start="2015-01")) == list(scored(track))
    assert scored(track, start="2007Q1", end="2007Q4")["n"].item() == 12
