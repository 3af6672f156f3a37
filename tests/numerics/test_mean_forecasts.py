import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from tailcast.numerics.design import build_design
from tailcast.numerics.execution import Execution
from tailcast.numerics.forecaster import Forecaster, Output
from tailcast.numerics.mean_forecasts import LinearMean, PrevailingMean
from tailcast.numerics.mean_scores import clark_west, diebold_mariano, pair_means
from tailcast.numerics.tracks import make_track
from tailcast.numerics.windows import steps_for
from tailcast.specs import Estimation, Sample

ESTIMATIONS = [Estimation(), Estimation(window="rolling", size=40, refit_every=5)]
OUTPUTS = (Output("mean"), Output("mean", horizon=3))
ROWS = np.arange(50, 120)


def design_with(flat_until=0):
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        random.normal(size=(120, 3)), pd.period_range("2000-01", periods=120, freq="M")
    )
    frame.iloc[:flat_until, 2] = 0.1
    return build_design(frame[0] / 20, {"a": frame[1].cumsum() + 1e3, "b": frame[2]}, Sample())


@pytest.mark.parametrize("estimation", ESTIMATIONS)
@pytest.mark.parametrize(("kind", "used"), [(LinearMean, 3), (PrevailingMean, 1)])
def test_forecasts_agree_with_a_statsmodels_loop(kind, used, estimation):
    design = design_with()
    forecaster = kind(method="m", design=design, outputs=OUTPUTS, minimum_rows=12)
    steps = steps_for(forecaster, estimation, ROWS)
    values = forecaster.walk(steps, Execution()).values
    columns = sm.add_constant(design.regressors)[:, :used]
    for step in range(0, len(steps), 7):
        for output, (_, _, horizon) in enumerate(OUTPUTS):
            known = range(steps.starts[step], steps.stops[step] - horizon + 1)
            target = [np.prod(1 + design.target[row : row + horizon]) - 1 for row in known]
            expected = sm.OLS(target, columns[known]).fit().params @ columns[steps.rows[step]]
            assert values[step, output] == pytest.approx(expected, abs=1e-11)  # rounding only


@pytest.mark.parametrize("estimation", ESTIMATIONS)
def test_the_batched_walk_has_the_bits_and_failures_of_single_fits(estimation):
    forecaster = LinearMean(method="m", design=design_with(70), outputs=OUTPUTS, minimum_rows=12)
    steps = steps_for(forecaster, estimation, ROWS)
    batched = forecaster.walk(steps, Execution())
    single = Forecaster.walk(forecaster, steps, Execution())
    np.testing.assert_array_equal(batched.values, single.values)
    np.testing.assert_array_equal(batched.state["coefficients"], single.state["coefficients"])
    assert batched.troubles == single.troubles
    assert 0 < len(batched.troubles) < len(steps)


def test_pairs_use_shared_origins_with_known_outcomes_inside_the_span():
    design = design_with()
    tracks = []
    for kind, method, rows in (LinearMean, "m", ROWS[10:]), (PrevailingMean, "prevailing", ROWS):
        forecaster = kind(method=method, design=design, minimum_rows=12)
        walked = forecaster.walk(steps_for(forecaster, Estimation(), rows), Execution())
        tracks.append(make_track(forecaster, rows, walked.values))
    model, benchmark = pair_means(tracks)
    np.testing.assert_array_equal(model.realized, design.target[60:])
    np.testing.assert_allclose(model.benchmark, [design.target[:n].mean() for n in range(60, 119)])
    assert benchmark.score().r2_oos == 0
    assert np.isnan(benchmark.score().clark_west_p)
    assert next(pair_means(tracks, span=Sample(start="2007Q1", end="2007Q4"))).score().n == 12


def test_clark_west_is_the_t_ratio_of_the_adjusted_loss_difference():
    realized, forecast, benchmark = np.random.default_rng(2).normal(size=(3, 90))
    adjusted = (realized - benchmark) ** 2 - (realized - forecast) ** 2
    adjusted += (benchmark - forecast) ** 2
    t = sm.OLS(adjusted, np.ones(90)).fit(cov_type="HC0").tvalues[0]
    assert clark_west(realized, forecast, benchmark) == pytest.approx((t, stats.norm.sf(t)))


def test_diebold_mariano_is_a_t_test_without_overlap_and_keeps_its_size_with_it():
    noise = np.random.default_rng(3).normal(size=(1000, 305))
    expected = stats.ttest_1samp(noise[0], 0)
    assert diebold_mariano(noise[0]) == pytest.approx((expected.statistic, expected.pvalue))
    overlapping = np.lib.stride_tricks.sliding_window_view(noise, 6, axis=1).sum(axis=2)
    size = np.mean([diebold_mariano(sample, 6).p_value < 0.05 for sample in overlapping])
    assert size == pytest.approx(0.05, abs=0.021)  # three Monte Carlo standard errors
