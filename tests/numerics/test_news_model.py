import numpy as np
import pytest
from scipy import integrate, stats

from tailcast.numerics.news_model import (
    expected_staying,
    forecast_variance,
    news_chain,
    recession_share,
    simulate_states,
)
from testbed.peers.news import four_state_chain


def transition_matrix(q11, q22, chi):
    chain = news_chain(q11, q22, chi)
    joint = chain.ahead[:, :, :, None] * chain.news
    return joint.reshape(4, 4, *joint.shape[4:])


def test_transition_matrix_matches_a_row_worked_by_hand():
    row = transition_matrix(0.95, 0.75, 0.8)[0]
    assert row == pytest.approx([0.760000, 0.227013, 0.004545, 0.008442], abs=5e-7)


def test_a_batch_of_chains_matches_the_plain_formula():
    q11, q22, chi = np.random.default_rng(0).uniform(0.5, 1, (3, 20))
    expected, _ = four_state_chain(q11, q22, chi)
    np.testing.assert_allclose(transition_matrix(q11, q22, chi), expected, rtol=1e-13)


def test_next_state_probabilities_are_equation_4():
    q11, q22, chi = 0.93, 0.7, 0.8
    paper = [
        chi * q11 / (1 - chi + (2 * chi - 1) * q11),
        (1 - chi) * q11 / (chi - (2 * chi - 1) * q11),
        chi * (1 - q22) / (chi - (2 * chi - 1) * q22),
        (1 - chi) * (1 - q22) / (1 - chi + (2 * chi - 1) * q22),
    ]
    assert news_chain(q11, q22, chi).ahead[:, :, 0].ravel() == pytest.approx(paper)


def test_news_is_nothing_at_one_half_and_everything_at_one():
    assert news_chain(0.9, 0.6, 0.5).ahead[:, :, 0].ravel() == pytest.approx([0.9, 0.9, 0.4, 0.4])
    assert news_chain(0.9, 0.6, 1.0).ahead[:, :, 0].ravel() == pytest.approx([1, 0, 1, 0])


@pytest.mark.parametrize("chi", [0.5, 0.8, 1.0])
@pytest.mark.parametrize("agrees", [True, False])
def test_expected_staying_is_the_posterior_mean(chi, agrees):
    def weight(q):
        agreement = q * chi + (1 - q) * (1 - chi)
        return stats.beta.pdf(q, 9, 2) * (agreement if agrees else 1 - agreement)

    mean = integrate.quad(lambda q: q * weight(q), 0, 1)[0] / integrate.quad(weight, 0, 1)[0]
    assert expected_staying(9, 2, chi, news_agrees=agrees) == pytest.approx(mean)


def test_forecast_variance_is_the_mixture_variance():
    def density(y):
        return 0.7 * stats.norm.pdf(y, 0.9, 0.6) + 0.3 * stats.norm.pdf(y, -0.4, 1.1)

    first, second = (integrate.quad(lambda y, k=k: y**k * density(y), -15, 15)[0] for k in (1, 2))
    assert sum(forecast_variance(0.3, 0.9, -0.4, 0.6, 1.1)) == pytest.approx(second - first**2)


@pytest.mark.parametrize("q", [0.5, 0.85, 0.95])
def test_equal_persistence_gives_equation_8_and_its_shape(q):
    chi = np.linspace(0.5, 0.99, 50)
    weights = forecast_variance(news_chain(q, q, chi).ahead[:, :, 1], 1, 0, 1, 1).regime
    agreeing = chi * (1 - chi) * q * (1 - q) / (1 - chi + (2 * chi - 1) * q) ** 2
    contradicting = chi * (1 - chi) * q * (1 - q) / (chi - (2 * chi - 1) * q) ** 2
    expected = [agreeing, contradicting, contradicting, agreeing]
    np.testing.assert_allclose(weights.reshape(4, -1), expected, rtol=1e-12)
    assert (np.diff(weights[0, 0]) < 0).all()
    assert chi[weights[0, 1].argmax()] == pytest.approx(q)


def test_simulated_states_follow_the_chain():
    states, news = simulate_states(0.9, 0.6, 0.8, (500, 400), np.random.default_rng(1))
    four = 2 * states + news
    counts = np.bincount((4 * four[:-1] + four[1:]).ravel()).reshape(4, 4)
    # The rarest row has 17,000 visits, so a share's standard error is at most 0.004.
    observed = counts / counts.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(observed, transition_matrix(0.9, 0.6, 0.8), atol=0.015)
    assert states.mean() == pytest.approx(recession_share(0.9, 0.6), abs=0.006)
