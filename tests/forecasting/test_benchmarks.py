"""The prevailing and GARCH forecasters."""

import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from arch.univariate import SkewStudent
from scipy import integrate

from tailcast.core.specs import Estimation, Sample
from tailcast.data.samples import sample_datasets
from tailcast.errors import FitError
from tailcast.forecasting.design import build_design
from tailcast.forecasting.forecaster import Forecaster, Window
from tailcast.forecasting.garch import Garch
from tailcast.forecasting.measures import Output
from tailcast.forecasting.plan import steps_for
from tailcast.forecasting.prevailing import Prevailing
from tailcast.forecasting.series import Series
from tailcast.library import series
from tailcast.numerics.execution import Execution

OUTPUTS = (
    Output("quantile", 0.05),
    Output("expected_shortfall", 0.05),
    Output("mean"),
    Output("volatility"),
    Output("p_loss"),
)
WINDOW = Window(300, 800)


@pytest.fixture(scope="module")
def percent():
    return series("sample_factors.mkt_rf", sample_datasets())


def garch(returns, outputs=OUTPUTS, unit="decimal", **fields):
    return Garch(
        method="garch",
        design=build_design(Series(returns, unit=unit), {}, Sample()),
        outputs=outputs,
        **fields,
    )


def forecast(forecaster, row=WINDOW.stop):
    return forecaster.predict(forecaster.fit(WINDOW).state, WINDOW, row)


def test_prevailing_measures_are_those_of_the_window(percent):
    outputs = (*OUTPUTS, Output("quantile", 0.1, 3))
    design = build_design(Series(percent, unit="percent"), {}, Sample())
    naive = Prevailing(design=design, outputs=outputs, minimum_rows=20)
    window = percent.iloc[300:800]
    quarters = 100 * ((1 + window / 100).rolling(3).apply(np.prod).dropna() - 1)
    assert forecast(naive) == pytest.approx([
        window.nsmallest(25).max(),
        window.nsmallest(25).mean(),
        window.mean(),
        window.std(),
        (window < 0).mean(),
        np.quantile(quarters, 0.1, method="inverted_cdf"),
    ])  # fmt: skip


@pytest.mark.parametrize("asymmetric", [False, True])
def test_garch_forecasts_what_arch_does_with_held_parameters(percent, asymmetric):
    options = {"o": 1, "dist": "skewt"} if asymmetric else {}
    fit = arch_model(percent.iloc[300:807].to_numpy(), **options).fit(last_obs=500, disp="off")
    mean, volatility = fit.params["mu"], np.sqrt(fit.forecast().variance.iloc[-1, 0])
    shape, distribution = fit.params.to_numpy()[5:], fit.model.distribution
    below, _ = integrate.quad(lambda level: distribution.ppf(level, shape), 0, 0.05)
    expected = [
        mean + volatility * distribution.ppf(0.05, shape),
        mean + volatility * below / 0.05,
        mean,
        volatility,
        distribution.cdf(np.array([-mean / volatility]), shape)[0],
    ]
    # arch's optimiser stops at slightly different points on percent and on standardised returns.
    assert forecast(garch(percent, asymmetric=asymmetric), 807) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("asymmetric", [False, True])
@pytest.mark.parametrize("unit", [1e-9, 0.01, 1e9])
def test_garch_is_the_same_in_any_units(percent, asymmetric, unit):
    plain, scaled = (forecast(garch(percent * u, asymmetric=asymmetric)) for u in (1, unit))
    assert scaled / [unit, unit, unit, unit, 1] == pytest.approx(plain, rel=1e-12)


@pytest.mark.parametrize("horizon", [2, 6, 60])
def test_simulated_amounts_have_the_variance_of_a_sum(percent, horizon):
    model = garch(percent, (Output("volatility", None, horizon),), unit="amount")
    fit = arch_model(percent.iloc[300:800].to_numpy()).fit(disp="off")
    expected = np.sqrt(fit.forecast(horizon=horizon).variance.iloc[-1].sum())
    assert forecast(model) == pytest.approx([expected], rel=0.02)


def test_simulated_returns_compound_as_those_of_arch_do(percent):
    outputs = tuple(Output("quantile", level, 12) for level in (0.01, 0.05, 0.5, 0.95))
    distribution = SkewStudent(seed=np.random.default_rng(0))
    model = arch_model(percent.iloc[300:800].to_numpy(), o=1)
    model.distribution = distribution
    paths = model.fit(disp="off").forecast(horizon=12, method="simulation", simulations=200_000)
    totals = 100 * ((1 + paths.simulations.values[-1] / 100).prod(axis=1) - 1)
    found = forecast(garch(percent, outputs, unit="percent", asymmetric=True))
    levels, shares = np.array([0.01, 0.05, 0.5, 0.95]), (totals[:, None] < found).mean(axis=0)
    # Three standard errors of 20,000 random paths.
    assert (np.abs(shares - levels) < 3 * np.sqrt(levels * (1 - levels) / 20_000)).all()


@pytest.mark.parametrize("asymmetric", [False, True])
def test_a_walk_gives_each_window_its_own_forecast(percent, asymmetric):
    outputs = (*OUTPUTS, Output("expected_shortfall", 0.1, 3))
    model = garch(percent, outputs, unit="percent", asymmetric=asymmetric)
    steps = steps_for(model, Estimation(refit_every=3), np.arange(790, 810))
    for each in (model, Prevailing(design=model.design, outputs=outputs, minimum_rows=20)):
        fast, plain = each.walk(steps, Execution()), Forecaster.walk(each, steps, Execution())
        assert np.array_equal(fast.values, plain.values)


def test_garch_has_no_fit_to_a_constant():
    zeros = pd.Series(0.0, pd.period_range("1900-01", periods=900, freq="M"))
    with pytest.raises(FitError, match="constant"):
        garch(zeros).fit(WINDOW)


@pytest.mark.parametrize(("unit", "total_loss"), [("decimal", -1), ("percent", -100)])
def test_garch_loses_no_more_than_everything(percent, unit, total_loss):
    returns = pd.Series(np.random.default_rng(0).uniform(-0.95, 0.95, 800), percent.index[:800])
    outputs = Output("quantile", 0.01), Output("expected_shortfall", 0.01)
    assert forecast(garch(-total_loss * returns, outputs, unit)).tolist() == [total_loss] * 2
    assert (forecast(garch(returns, outputs, "amount")) < -1.1).all()


def test_gjr_is_degraded_where_most_returns_are_the_same(percent):
    marked_quarterly = percent.where(
        (np.arange(len(percent)) % 3 == 0) | (percent.index < "1960"), 0
    )
    model = garch(marked_quarterly, unit="percent", asymmetric=True)
    assert model.fit(Window(100, 300)).caveat is None
    assert all(model.fit(Window(start, start + 200)).caveat for start in range(420, 900, 20))
