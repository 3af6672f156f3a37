import numpy as np
import pandas as pd
import pytest

from tailcast.numerics.coverage import coverage_tests
from tailcast.numerics.design import build_design
from tailcast.numerics.execution import Execution
from tailcast.numerics.forecaster import Output
from tailcast.numerics.prevailing import PrevailingQuantile
from tailcast.numerics.quantile_scores import score_tables
from tailcast.numerics.tracks import make_track
from tailcast.specs import Backtest, Sample

RETURNS = pd.Series(
    0.04 * np.random.default_rng(0).standard_normal(200),
    pd.period_range("2000-01", periods=200, freq="M"),
)


def constant_track(method, value, rows, horizon=1):
    outputs = (Output("mean"), Output("quantile", 0.1, horizon))
    design = build_design(RETURNS, {}, Sample())
    forecaster = PrevailingQuantile(method=method, design=design, outputs=outputs, minimum_rows=1)
    return make_track(forecaster, np.array(rows), np.full((len(rows), 2), value))


def scored(*tracks, **backtest):
    return score_tables(tracks, Backtest(start="2000-01", **backtest), 0, Execution())


def test_skill_uses_only_the_origins_in_common():
    tracks = (
        constant_track("ours", -1, range(150)),
        constant_track("prevailing", -2, range(50, 200)),
    )
    ours = scored(*tracks)["scores"].iloc[0]
    common = RETURNS.iloc[50:150].mean()
    assert (ours["n"], ours["hits"]) == (150, 0)
    assert ours["skill"] == pytest.approx(1 - (common + 1) / (common + 2))


def test_overlapping_horizons_are_scored_whole_and_tested_apart():
    track = constant_track("ours", -0.08, range(200), horizon=3)
    (score,) = scored(track)["scores"].itertuples()
    apart = track.realized[:198:3, 1:]
    assert (score.n, score.horizon) == (198, 3)
    assert score.kupiec_p == coverage_tests(apart, np.full_like(apart, -0.08), 0.1, 0)[0].kupiec_p
    assert np.isnan(score.skill)


def test_a_subperiod_without_forecasts_has_no_rows():
    tables = scored(constant_track("ours", 0, range(100)), subperiods=[{"start": "2015-01"}])
    assert tables["subperiod_scores"].empty
    assert set(tables["scores"]) < set(tables["subperiod_scores"])
