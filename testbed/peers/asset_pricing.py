"""The pricing recursions as the paper writes them, by brute force, sharing no code with Tailcast.

`p` holds a spec's `parameters`, in percent, and `taste` its preferences.
"""

from typing import NamedTuple

import numpy as np

from testbed.peers.news import four_state_chain


class Taste(NamedTuple):
    beta: float = 0.994
    gamma: float = 10.0
    psi: float = 3.0
    leverage: float = 2.5
    dividend_volatility: float = 5.49

    @property
    def theta(self):
        return (1 - self.gamma) / (1 - 1 / self.psi)


class Quarter:
    """One quarter's expectations. `chances` is four states by the next four, by any batch."""

    def __init__(self, p, taste, chances, q11, q22):
        self.taste, self.chances = taste, chances
        self.mu = np.repeat([p["mu1"], p["mu2"]], 2)[:, None] / 100
        self.sigma = np.repeat([p["sigma1"], p["sigma2"]], 2)[:, None] / 100
        mean = ((1 - q22) * p["mu1"] + (1 - q11) * p["mu2"]) / (2 - q11 - q22) / 100
        noise = (taste.dividend_volatility / 100) ** 2 / 2
        self.drift = np.exp((1 - taste.leverage) * mean + noise)

    def expect(self, power, factor):
        """E[exp(power dc) factor]."""
        growth = np.exp(power * self.mu + (power * self.sigma) ** 2 / 2)
        return (self.chances * (growth * factor)).sum(axis=1)

    def discounted(self, power, pc, next_pc, factor):
        """E[M exp(power dc) factor]."""
        beta, gamma, theta = self.taste.beta, self.taste.gamma, self.taste.theta
        tilted = self.expect(power - gamma, (next_pc + 1) ** (theta - 1) * factor)
        return beta**theta * tilted / pc ** (theta - 1)

    def ratios(self, next_pc, next_pd):
        taste = self.taste
        pc = taste.beta * self.expect(1 - taste.gamma, (next_pc + 1) ** taste.theta) ** (
            1 / taste.theta
        )
        return pc, self.drift * self.discounted(taste.leverage, pc, next_pc, next_pd + 1)

    def prices(self, next_pc, next_pd):
        """The risk-free rate, equity premium and log price-dividend ratio, as Tailcast's are."""
        pc, pd = self.ratios(next_pc, next_pd)
        riskless = 1 / self.discounted(0, pc, next_pc, 1)
        mean = self.drift * self.expect(self.taste.leverage, next_pd + 1) / pd
        return np.array([400 * np.log(riskless), 400 * np.log(mean / riskless), np.log(pd / 4)])


def known_quarter(p, taste):
    chances = four_state_chain(p["q11"], p["q22"], p["chi"])[0][..., None]
    return Quarter(p, taste, chances, p["q11"], p["q22"])


def known_prices(p, taste):
    """Three measures by four states, by iterating on the ratios until they stop moving."""
    quarter, ratios = known_quarter(p, taste), np.full((2, 4, 1), 100.0)
    while np.abs((following := np.array(quarter.ratios(*ratios))) / ratios - 1).max() > 1e-13:
        ratios = following
    return quarter.prices(*following)[..., 0]


def lattice_prices(p, taste, prior, horizon):
    """Prices with learning in the first quarter of an expansion: three measures by news.

    It visits every set of counts that `horizon` quarters can reach, with no grid, interpolation
    or cut, so it needs a `beta` low enough for the horizon not to matter. `prior` is (a, b) for
    q11, then for q22.
    """
    chi = p["chi"]
    signal = np.array([[chi, 1 - chi], [1 - chi, chi]])
    later = None
    for t in range(horizon, -1, -1):
        # Each node is a number of switches and of stays in expansion; the rest of t is recession.
        switches, stays = np.triu_indices(t + 1)
        stays = stays - switches
        state = switches % 2
        counts = [(stays, (switches + 1) // 2), (t - switches - stays, switches // 2)]
        q11, q22 = (
            (a + kept) / (a + b + kept + left)
            for (a, b), (kept, left) in zip(prior, counts, strict=True)
        )
        moves = np.where(state, [1 - q22, q22], [q11, 1 - q11])
        joint = moves * signal[:, :, None]
        news = joint.sum(axis=1)
        if later is None:
            ratios = np.full((2, 2, len(state)), taste.beta / (1 - taste.beta))
        else:
            following = [
                later[:, :, switches + (state != j), stays + ((state == 0) & (j == 0))]
                for j in (0, 1)
            ]
            next_news, next_pc, next_pd = np.concatenate(following, axis=1)
            chances = np.repeat(joint / news[:, None], 2, axis=1) * next_news
            quarter = Quarter(p, taste, chances, q11, q22)
            ratios = quarter.ratios(next_pc, next_pd)
        later = np.empty((3, 2, t + 1, t + 1))
        later[:, :, switches, stays] = [news, *ratios]
    return quarter.prices(next_pc, next_pd)[..., 0]
