"""The descriptive tables, the trading rule, and the refusals of a spec."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy import stats
from statsmodels.stats.diagnostic import acorr_ljungbox

import tailcast
from tailcast.analyses.regime.spec import RegimeSpec
from tailcast.data.samples import sample_datasets
from tailcast.errors import InputError
from testbed.cases.regime_processes import Truth, simulate
from testbed.cases.regime_specs import SIMULATED, by_term, run


def test_moments_match_scipy_and_statsmodels(frame):
    row, returns = run(frame)["moments"].iloc[0], frame.r.to_numpy()[1:]
    assert row.std_dev == pytest.approx(returns.std(ddof=1))
    assert row.skewness == pytest.approx(stats.skew(returns))
    assert row.excess_kurtosis == pytest.approx(stats.kurtosis(returns))
    assert row.autocorrelation_p == pytest.approx(acorr_ljungbox(returns, 1).lb_pvalue.item())
    squared = acorr_ljungbox(returns**2, 1).lb_pvalue.item()
    assert row.squared_autocorrelation_p == pytest.approx(squared)


def test_constant_transitions_give_geometric_durations(frame):
    result = run(frame, transition={})
    stay = stats.norm.cdf(by_term(result["coefficients"])[:, "transition", "const"])[::-1]
    np.testing.assert_allclose(result["regimes"].duration, 1 / (1 - stay))
    np.testing.assert_allclose(result["probabilities"].stay_probability[:2], stay)


def test_expected_returns_weight_the_regimes_by_predicted_probabilities(frame):
    result = run(frame)
    b, known = by_term(result["coefficients"]), result["design"].assign(const=1.0)
    chances = result["probabilities"].pivot(index="period", columns="regime", values="predicted")
    first = second = 0
    for regime, chance in chances.items():
        mean = (known[b[regime, "mean"].index] @ b[regime, "mean"]).to_numpy()
        first += chance * mean
        second += chance * (mean**2 + b[regime, "volatility", "sigma"] ** 2)
    np.testing.assert_allclose(result["expected"]["mean"], first)
    np.testing.assert_allclose(result["expected"].volatility, np.sqrt(second - first**2))


def test_portfolios_keep_their_own_spans_and_the_spread_their_overlap(frame):
    frame.loc[: pd.Period("1979-12"), "hedge"] = np.nan
    targets, spread = {"a": "sim.r", "b": "sim.hedge"}, {"long": "a", "short": "b"}
    result = run(frame, target=None, targets=targets, spread=spread, recessions="sim.state")
    assert result["fits"].set_index("series").n.to_dict() == {"a": 600, "b": 480, "spread": 480}
    assert result["probabilities"].date.is_monotonic_increasing
    means = result["expected"].pivot(index="period", columns="series", values="mean").dropna()
    table = result["spread"]
    np.testing.assert_allclose(table.separate, means.a - means.b)
    np.testing.assert_allclose(table.joint, means.spread)
    np.testing.assert_allclose(table.realized, (frame.r - frame.hedge).dropna())
    cycle = result["cycle"].set_index(["series", "model", "phase"]).expected
    assert cycle["spread", "joint", "recession"] == pytest.approx(
        table.query("recession == 1").joint.mean()
    )


def test_trading_rule_follows_the_backtest_and_pays_for_each_trade(frame):
    fields = {"backtest": {"start": "2005-01"}, "estimation": {"refit_every": 60}, "levels": [0.05]}
    result = run(frame, recessions="sim.state", trading_costs_bp=[25], **fields)
    means = result["backtest"].query("method == 'regime' and measure == 'mean'")
    held, before, earned = means.value.to_numpy() > 0, False, []
    for holding, realized in zip(held, means.realized, strict=True):
        earned.append(holding * realized - 0.0025 * (holding != before))
        before = holding
    earned, table = np.array(earned), result["trading"].set_index(["strategy", "state"])
    rule = table.loc["switching", "all"]
    assert rule.trades > 5
    assert rule["mean"] == pytest.approx(earned.mean())
    assert rule.sharpe == pytest.approx(12**0.5 * earned.mean() / earned.std(ddof=1))
    in_recession = frame.state.to_numpy()[-180:] == 1
    assert table["mean"]["switching", "recession"] == pytest.approx(earned[in_recession].mean())
    assert table["mean"]["buy_and_hold", "all"] == pytest.approx(
        means.realized.mean() - 0.0025 / 180
    )
    assert set(result["scores"].method) == {"regime", "prevailing"}


def test_costs_are_the_same_on_percent_as_on_decimals(frame):
    decimal, percent = (
        run(frame, target=target, backtest={"start": "2019-11"})["trading"]
        for target in ("sim.r", "100 * sim.r")
    )
    assert set(percent.cost_bp) == {0, 10, 50}
    assert percent["mean"].tolist() == pytest.approx((100 * decimal["mean"]).tolist())


def test_an_amount_is_charged_no_costs_and_says_so(frame):
    result = run(frame, target="1e6 * sim.r", unit="amount", backtest={"start": "2019-11"})
    assert set(result["trading"].cost_bp) == {0}
    assert any("trading costs" in warning for warning in result.warnings)


def test_a_predictor_cannot_take_the_joint_tests_name(frame):
    with pytest.raises(ValueError, match="names the joint tests"):
        run(frame, predictors={"all": "sim.x1"})


def test_a_driver_that_may_be_noise_does_not_lock_the_regime():
    spec = {
        "target": "sample_factors.mkt_rf / 100",
        "predictors": {"credit": "detrend(sample_yields.baa - sample_yields.aaa, 12)"},
        "transition": {"rate": "detrend(sample_factors.rf, 12)"},
        "sample": {"start": "1965-01"},
    }
    weak, plain = (
        tailcast.run("regime", spec | {"prior": prior}, sample_datasets())["probabilities"]
        for prior in ("weak", "none")
    )
    assert (plain.stay_probability > 0.9999).mean() > 0.02
    assert (weak.stay_probability > 0.9999).mean() < 0.005


def test_the_chance_of_the_volatile_regime_stands_beside_its_share():
    frame = simulate(Truth(stay=((1.1, 0.0), (1.6, 0.0))), 600, np.random.default_rng(0))
    result = run(frame)
    share = result["regimes"].share[1]
    assert (
        f"against {share:.1%} over the whole sample, in which it is the usual" in result.findings[0]
    )


def test_daily_returns_forecast_the_next_rows():
    spec = {"target": "returns(sample_sp500.close)", "sample": {"start": "2015-01"}}
    result = tailcast.run("regime", spec | {"horizons": [1, 5]}, sample_datasets())
    rows = result["forecast"].query("method == 'regime' and measure == 'volatility'")
    assert rows.period.tolist() == ["2019-01-01", "2019-01-07"]
    assert 1.8 < rows.value.iloc[1] / rows.value.iloc[0] < 2.4


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"target": None}, 'give "target"'),
        ({"targets": {"a": "sim.r"}}, "not both"),
        ({"regimes": 3, "link": "probit"}, "only two outcomes"),
        ({"regimes": 3, "shared_intercept": True}, "exactly two regimes"),
        ({"spread": {"long": "target", "short": "loser"}}, "not one of the targets"),
        ({"spread": {"long": "sim.r", "short": "sim.r"}}, "legs are the same"),
    ],
)
def test_contradictory_specs_are_refused(fields, message):
    with pytest.raises(ValidationError, match=message):
        RegimeSpec.model_validate(SIMULATED | fields)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"transition": {"x1": "sim.z"}}, "different series"),
        ({"transition": {"a": "sim.z", "b": "2 * sim.z"}}, "a, b are collinear"),
        ({"predictors": {"x1": "sim.x1 * 0 + 1"}}, "x1 is constant"),
        ({"observed_states": "sim.state * 2"}, "whole number from 0 to 1"),
        ({"observed_states": "sim.z > 2.5"}, "each state needs at least 30"),
        ({"recessions": "sim.z"}, "whole number from 0 to 1"),
    ],
)
def test_unusable_inputs_are_refused_before_fitting(frame, fields, message):
    with pytest.raises(InputError, match=message):
        run(frame, **fields)


def test_a_spread_that_cannot_be_fitted_is_left_out_by_name(frame):
    result = run(frame, spread={"long": "target", "short": "sim.r / 2"})
    assert result["series"]["status"].tolist() == ["ok", "ok", "refused"]
    assert any("spread is left out" in text and "collinear" in text for text in result.warnings)


def test_one_warning_names_the_series_that_have_no_regimes(frame):
    noise = np.random.default_rng(0).normal(0.005, 0.03, (2, len(frame)))
    targets = {"real": "sim.r", "a": "sim.a", "b": "sim.b"}
    result = run(frame.assign(a=noise[0], b=noise[1]), target=None, targets=targets)
    [warning] = [text for text in result.warnings if "even AIC prefers fewer" in text]
    assert "fitted to a, b:" in warning
