import numpy as np
import pytest
from scipy import stats

import tailcast
from tailcast.analyses.asset_pricing.economy import Economy
from tailcast.analyses.asset_pricing.finite_region import FiniteRegion
from tailcast.analyses.asset_pricing.known import solve_known
from tailcast.analyses.asset_pricing.spec import AssetPricingSpec
from testbed.peers.asset_pricing import Taste, known_prices, lattice_prices

US = {"mu1": 0.85, "mu2": -0.3, "sigma1": 0.65, "sigma2": 0.9, "q11": 0.93, "q22": 0.7, "chi": 0.8}
COMPARED = ["risk_free", "equity_premium", "log_price_dividend"]


def run(parameters=US, **fields):
    quick = {"parameters": parameters, "draws": 50, "quarters": 80, "sensitivity": False}
    return tailcast.run("asset_pricing", quick | fields)


def states(result, economy):
    table = result["states"]
    return table[(table["case"] == result.summary["case"]) & (table["economy"] == economy)]


@pytest.mark.parametrize("psi", [0.5, 1, 3])
def test_independent_growth_has_the_lognormal_closed_form(psi):
    beta, gamma, leverage, noise, mu, sigma = 0.99, 10, 2.5, 0.0549, 0.005, 0.01
    same = US | {"mu1": 0.5, "mu2": 0.5, "sigma1": 1, "sigma2": 1}
    rate = -np.log(beta) + mu / psi - (gamma + (gamma - 1) / psi) * sigma**2 / 2
    premium, variance = gamma * leverage * sigma**2, (leverage * sigma) ** 2 + noise**2
    discount = np.exp(mu + variance / 2 - rate - premium)
    volatility = np.exp(rate + premium) * np.sqrt(np.expm1(variance))
    expected = {
        "risk_free": 400 * rate,
        "equity_premium": 400 * premium,
        "log_price_dividend": np.log(discount / (1 - discount) / 4),
        "return_volatility": 200 * volatility,
        "sharpe_ratio": 2 * np.exp(rate) * np.expm1(premium) / volatility,
    }
    # When the states are alike there is nothing to learn, so both economies must agree.
    table = run(same, beta=beta, psi=psi, grid=16, cycles=10)["states"]
    for measure, value in expected.items():
        np.testing.assert_allclose(table[measure], value, rtol=1e-7)


def test_power_utility_has_a_closed_form_rate_and_linear_prices():
    gamma, beta, mu, sigma = 2, 0.99, np.array([0.0085, -0.003]), np.array([0.0065, 0.009])
    moves = np.array([[0.93, 0.07], [0.3, 0.7]])
    result = run(
        US | {"chi": 0.5},
        beta=beta,
        gamma=gamma,
        psi=1 / gamma,
        leverage=1,
        dividend_volatility=0,
        learning=False,
    )
    bond = beta * moves @ np.exp(-gamma * mu + (gamma * sigma) ** 2 / 2)
    claims = beta * moves * np.exp((1 - gamma) * mu + ((1 - gamma) * sigma) ** 2 / 2)
    ratio = np.linalg.solve(np.eye(2) - claims, claims.sum(axis=1))
    table = states(result, "known")[::2]
    np.testing.assert_allclose(table["risk_free"], -400 * np.log(bond), rtol=1e-10)
    np.testing.assert_allclose(table["log_price_dividend"], np.log(ratio / 4), rtol=1e-10)


@pytest.mark.parametrize("taste", [Taste(), Taste(0.98, 4, 0.6, 3, 2), Taste(0.98, 0.5, 1.5, 1, 0)])
def test_known_prices_solve_the_papers_four_state_recursion(taste):
    result = run(learning=False, **taste._asdict())
    # Plain iteration stops with steps of 1e-13, and converges at a rate of up to 0.999.
    np.testing.assert_allclose(states(result, "known")[COMPARED].T, known_prices(US, taste), 1e-8)
    assert result["accuracy"]["max_euler_error"].max() < 1e-12


def test_learning_matches_a_lattice_of_every_count():
    taste, deep = Taste(beta=0.9), US | {"mu2": -1.5}
    result = run(deep, prior_quarters=20, cycles=60, **taste._asdict())
    prior = result["cases"].iloc[0, -4:].to_numpy(float).reshape(2, 2)
    exact = lattice_prices(deep, taste, prior, horizon=150)
    assert result["accuracy"]["prior_mass_cut"].max() == 0
    # The horizon leaves 0.9^150 = 1e-7; the default grid's cubic error is about 1e-4.
    np.testing.assert_allclose(states(result, "learning")[COMPARED][:2].T, exact, rtol=5e-4)
    known = states(result, "known")["equity_premium"][:2]
    assert (np.abs(exact[1] / known - 1) > 0.05).all()


def test_learning_tends_to_known_parameters():
    gaps = []
    for quarters in (1e3, 1e5, 1e7):
        result = run(prior_quarters=quarters, grid=40, cycles=100)
        learning, known = (states(result, e)[COMPARED].to_numpy() for e in ("learning", "known"))
        gaps.append(np.abs(learning / known - 1).max())
    assert gaps[0] > 10 * gaps[1] > 10 * gaps[2]
    assert gaps[2] < 1e-3


def test_a_finer_grid_and_a_later_end_move_the_moments_by_under_one_percent():
    plain = US | {"chi": 0.5}
    default, refined = run(plain)["moments"], run(plain, grid=100, cycles=400)["moments"]
    bands = ["q05", "q50", "q95"]
    # Without news, the known economy's deviations within a state are rounding noise.
    np.testing.assert_allclose(default[bands], refined[bands], rtol=0.01, atol=1e-12)


def test_the_cut_keeps_inner_beliefs_and_puts_outer_ones_on_the_edge():
    spec = AssetPricingSpec(parameters=US)
    economy = Economy.of(spec, spec.parameters)
    region = FiniteRegion(economy, np.array([0.93, 0.7]), 0.9998)
    stays, exits = np.array([32, 4.5]), np.array([2, 1.5])
    drawn = stats.beta(stays, exits).rvs((20_000, 2), random_state=0).T
    outside = solve_known(economy, *drawn).radius > 0.9998
    acted_on = region.staying(np.log(drawn / (1 - drawn)))
    # Three standard errors of the simulated share.
    assert region.mass_outside(stays, exits) == pytest.approx(outside.mean(), abs=0.006)
    assert np.isclose(acted_on, drawn).all(axis=0)[~outside].mean() > 0.999
    np.testing.assert_allclose(
        solve_known(economy, *acted_on[:, outside]).radius, 0.9998, atol=2e-5
    )


def test_a_region_with_sharp_corners_still_solves():
    odd = {"mu1": 0.8, "mu2": -2.3, "sigma1": 0, "sigma2": 4, "q11": 0.02, "q22": 0.02}
    result = run(odd, gamma=2, psi=1.5, leverage=0, grid=24, cycles=30)
    assert result.summary["economy"] == "learning"
