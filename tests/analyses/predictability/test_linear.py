import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from tailcast.analyses.predictability.linear import LinearMean
from tailcast.core.specs import Estimation, Sample
from tailcast.forecasting.design import build_design
from tailcast.forecasting.forecaster import Forecaster
from tailcast.forecasting.measures import Output
from tailcast.forecasting.plan import steps_for
from tailcast.forecasting.prevailing import Prevailing
from tailcast.forecasting.series import Series
from tailcast.numerics.execution import Execution

ESTIMATIONS = [Estimation(), Estimation(window="rolling", size=40, refit_every=5)]
ROWS = np.arange(50, 120)


def design_with(flat_until=0):
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        random.normal(size=(120, 3)), pd.period_range("2000-01", periods=120, freq="M")
    )
    frame.iloc[:flat_until, 2] = 0.1
    return build_design(
        Series(frame[0] / 20), {"a": frame[1].cumsum() + 1e3, "b": frame[2]}, Sample()
    )


@pytest.mark.parametrize("estimation", ESTIMATIONS)
@pytest.mark.parametrize(("kind", "used"), [(LinearMean, 3), (Prevailing, 1)])
def test_forecasts_agree_with_a_statsmodels_loop(kind, used, estimation):
    design = design_with()
    forecaster = kind(method="m", design=design, outputs=(Output("mean"),), minimum_rows=12)
    steps = steps_for(forecaster, estimation, ROWS)
    values = forecaster.walk(steps, Execution()).values
    columns = sm.add_constant(design.regressors)[:, :used]
    for step in range(0, len(steps), 7):
        known = range(steps.starts[step], steps.stops[step])
        fit = sm.OLS(design.target[known], columns[known]).fit()
        expected = fit.params @ columns[steps.rows[step]]
        assert values[step, 0] == pytest.approx(expected, abs=1e-11)  # rounding only


@pytest.mark.parametrize("estimation", ESTIMATIONS)
def test_the_batched_walk_has_the_bits_and_failures_of_single_fits(estimation):
    forecaster = LinearMean(method="m", design=design_with(70), minimum_rows=12)
    steps = steps_for(forecaster, estimation, ROWS)
    batched = forecaster.walk(steps, Execution())
    single = Forecaster.walk(forecaster, steps, Execution())
    np.testing.assert_array_equal(batched.values, single.values)
    np.testing.assert_array_equal(batched.state["coefficients"], single.state["coefficients"])
    assert batched.troubles == single.troubles
    assert 0 < len(batched.troubles) < len(steps)
