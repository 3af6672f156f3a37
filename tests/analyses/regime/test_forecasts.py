"""Forecast distributions against integration and simulation, and what they may depend on."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from tailcast.analyses.regime.compounding import Path
from tailcast.analyses.regime.mixture import Errors, Mixture
from tailcast.data.dataset import Dataset
from tailcast.errors import InputError
from testbed.cases.regime_specs import by_term, run

LEVELS = np.array([0.01, 0.05, 0.5, 0.95])


def values(result, table="forecast", horizon=1):
    rows = result[table].query("method == 'regime' and horizon == @horizon and level != level")
    return rows.pivot(index="period", columns="measure", values="value")


@pytest.mark.parametrize("degrees", [np.inf, 4.0])
@pytest.mark.parametrize("means", [(0.01, -0.02), (0.5, -0.5)])
def test_mixture_quantiles_and_shortfalls_match_integration(degrees, means):
    weights, scales = np.array([0.8, 0.2]), np.array([0.03, 0.09])
    mixture = Mixture(weights, np.array(means), scales, Errors(degrees))
    regimes = stats.t(degrees, means, scales)
    quantiles = mixture.quantiles(LEVELS)
    np.testing.assert_allclose(regimes.cdf(quantiles[:, None]) @ weights, LEVELS, atol=1e-12)
    partial, _ = integrate.quad(lambda r: r * regimes.pdf(r) @ weights, -np.inf, quantiles[1])
    assert mixture.partial_means(quantiles)[1] == pytest.approx(partial, rel=1e-7)
    mean = regimes.mean() @ weights
    second = (regimes.var() + regimes.mean() ** 2) @ weights
    assert mixture.moments() == pytest.approx((mean, np.sqrt(second - mean**2)))


@pytest.mark.parametrize(
    ("degrees", "horizon", "size"), [(np.inf, 2, 1), (np.inf, 12, 1), (5.0, 6, 1), (5.0, 20, 0.15)]
)
def test_compounded_returns_match_a_simulation(degrees, horizon, size):
    random, paths = np.random.default_rng(0), 300_000
    stay = random.uniform(0.6, 0.98, (horizon, 2))
    transitions = np.array([[[low, 1 - low], [1 - high, high]] for low, high in stay])
    means, scales = size * random.normal(0, 0.02, (horizon, 2)), size * np.array([0.03, 0.1])
    states, growth = (random.random(paths) < 0.3).astype(int), np.ones(paths)
    for step in range(horizon):
        states ^= random.random(paths) > stay[step, states]
        growth *= (
            1 + means[step, states] + scales[states] * random.standard_t(min(degrees, 1e9), paths)
        )
    returns = 100 * (growth - 1)

    path = Path(np.array([0.7, 0.3]), transitions, 100 * means, 100 * scales, Errors(degrees))
    compounded = path.distribution(horizon, 100.0)
    quantiles = compounded.quantiles(LEVELS)
    # Each tolerance is four standard errors of the simulation.
    tails = returns[:, None] < quantiles
    for ours, draws in [
        (LEVELS, tails),
        (compounded.partial_means(quantiles), tails * returns[:, None]),
        (compounded.below(np.zeros(1)), returns < 0),
        (compounded.moments()[0], returns),
        (compounded.moments()[1] ** 2, (returns - returns.mean()) ** 2),
        (path.probabilities(horizon)[1], states),
    ]:
        assert (np.abs(ours - draws.mean(axis=0)) < 4 * draws.std(axis=0) / paths**0.5).all()


@pytest.mark.parametrize("future", ["hold", "revert"])
def test_forecast_follows_from_the_reported_tables(frame, future):
    result = run(frame, horizons=[1, 2], future_predictors=future)
    b, design = by_term(result["coefficients"]), result["design"][["x1", "x2", "z"]]
    centred = design - design.mean()
    persistence = (centred * centred.shift()).sum() / (centred**2).sum()
    now = frame.iloc[-1][design.columns]
    later = now if future == "hold" else design.mean() + persistence * (now - design.mean())

    def model_at(known):
        def linear(regime, equation):
            return b[regime, equation] @ known.reindex(b[regime, equation].index, fill_value=1)

        low, high = (stats.norm.cdf(linear(name, "transition")) for name in ("low_vol", "high_vol"))
        means = np.array([linear("low_vol", "mean"), linear("high_vol", "mean")])
        return np.array([[low, 1 - low], [1 - high, high]]), means

    (first, means), (second, later_means) = model_at(now), model_at(later)
    chances = result["probabilities"].filtered.to_numpy()[-2:] @ first
    one, two = (values(result, horizon=horizon).iloc[0] for horizon in (1, 2))
    assert (one.p_low_vol, one.p_high_vol) == pytest.approx(chances)
    assert one["mean"] == pytest.approx(chances @ means)
    assert two.p_high_vol == pytest.approx((chances @ second)[1])
    assert two["mean"] == pytest.approx(chances * (1 + means) @ second @ (1 + later_means) - 1)


def test_a_backtest_uses_the_parameters_of_its_own_date(frame):
    result = run(frame, backtest={"start": "2019-07"})
    backtest = values(result, "backtest")
    then = values(run(frame.loc[: pd.Period("2019-08")]))
    pd.testing.assert_frame_equal(backtest.loc[["2019-09"]], then, check_exact=True)
    hindsight = result["probabilities"].query("regime == 'high_vol'").set_index("period").predicted
    assert 1e-6 < abs(hindsight["2019-09"] - backtest.p_high_vol["2019-09"]) < 0.05


def test_held_parameters_still_filter_new_returns(frame):
    fields = {"backtest": {"start": "2019-03"}, "estimation": {"refit_every": 12}}
    frame.loc[pd.Period("2019-06"), "r"] = 0.0
    calm = values(run(frame, **fields), "backtest").p_high_vol
    frame.loc[pd.Period("2019-06"), "r"] = -0.3
    shaken = values(run(frame, **fields), "backtest").p_high_vol
    assert shaken[:"2019-06"].equals(calm[:"2019-06"])
    assert shaken["2019-07"] > calm["2019-07"] + 0.05


def test_hindsight_states_give_no_forecast(frame):
    result = run(frame, observed_states="sim.state")
    assert result["forecast"].empty
    assert any("no release lag" in warning for warning in result.warnings)
    with pytest.raises(InputError, match="no release lag"):
        run(frame, observed_states="sim.state", backtest={"start": "2019-01"})


def test_published_states_forecast_from_what_was_public(frame):
    def forecast():
        return values(run(Dataset(frame, release_lags={"state": 3}), observed_states="sim.state"))

    before = forecast()
    frame.loc[frame.index[-3:], "state"] = 1 - frame.state.iloc[-3:]
    assert forecast().equals(before)
    frame.loc[frame.index[-4], "state"] = 1 - frame.state.iloc[-4]
    assert abs(forecast().p_high_vol.item() - before.p_high_vol.item()) > 1e-3


def test_state_codes_do_not_decide_the_regimes_names(frame):
    dataset = Dataset(frame, release_lags={"state": 2})
    one, other = (values(run(dataset, observed_states=s)) for s in ("sim.state", "1 - sim.state"))
    np.testing.assert_allclose(one, other, rtol=1e-6)


def test_more_regimes_are_named_upward_and_sum_to_one(frame):
    chances = values(run(frame, regimes=3, horizons=[6]), horizon=6).filter(like="p_vol")
    assert chances.columns.tolist() == ["p_vol_1", "p_vol_2", "p_vol_3"]
    assert chances.to_numpy().sum() == pytest.approx(1)


def test_compounding_refuses_the_wrong_unit(frame):
    with pytest.raises(InputError, match="more than everything"):
        run(frame, target="100 * sim.r", unit="decimal", horizons=[3])
