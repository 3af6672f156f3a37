"""One quarter of Epstein-Zin valuation (Song and Tang, 2017, equations 12 and 13).

With v the log of utility over consumption, alpha = 1 - gamma and rho = 1 - 1 / psi:

    certain = log E[exp(alpha (v' + dc'))] / alpha
    v = log(1 - beta + beta exp(rho certain)) / rho
    M' = beta exp(-gamma dc' + (alpha - rho) (v' - certain))
    PD = E[M' exp(dd') (PD' + 1)],   dd' = m + leverage (dc' - m) + dividend shock

This is the paper's recursion for the wealth-consumption ratio, as PC + 1 = exp(rho v) / (1 - beta).
Next quarter's news can be summed out, which leaves two numbers for each next state: its `worth`,
log E[exp(alpha v')] / alpha, and its `payoff`, E[exp((alpha - rho) (v' - worth)) (PD' + 1)].
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tailcast.analyses.asset_pricing.spec import AssetPricingSpec, Parameters
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.news_model import news_chain, recession_share


@dataclass(frozen=True, eq=False)
class Economy:
    """Everything that investors know for sure, in quarterly decimals. Arrays are by state."""

    beta: float
    gamma: float
    rho: float
    leverage: float
    dividend_sigma: float
    mu: Floats
    sigma: Floats
    chi: float

    @classmethod
    def of(cls, spec: AssetPricingSpec, parameters: Parameters) -> Self:
        """Converts the percentages to decimals."""
        return cls(
            spec.beta,
            spec.gamma,
            # Written with log1p and expm1, the recursion reaches its limit at psi = 1 smoothly.
            1 - 1 / spec.psi or 1e-12,
            spec.leverage,
            spec.dividend_volatility / 100,
            np.array([parameters.mu1, parameters.mu2]) / 100,
            np.array([parameters.sigma1, parameters.sigma2]) / 100,
            parameters.chi,
        )

    @property
    def alpha(self) -> float:
        """The power by which risky utility is averaged."""
        return 1 - self.gamma

    def log_moment(self, power: float) -> Floats:
        """log E[exp(power dc)], as a column by state."""
        return (power * self.mu + 0.5 * (power * self.sigma) ** 2)[:, None]

    def mean_growth(self, q11: Floats, q22: Floats) -> Floats:
        """Of consumption in the long run, at these staying probabilities."""
        return np.asarray(self.mu[0] + recession_share(q11, q22) * (self.mu[1] - self.mu[0]))

    def dividend_drift(self, q11: Floats, q22: Floats) -> Floats:
        """log E[exp(dd - leverage dc)]."""
        return (1 - self.leverage) * self.mean_growth(q11, q22) + 0.5 * self.dividend_sigma**2


class Outlook(NamedTuple):
    """What investors in a batch of situations expect. The batch is the last axis."""

    news: Floats
    """By today's news."""
    ahead: Floats
    """By today's news and the next state."""
    dividend_drift: Floats

    @classmethod
    def of(cls, economy: Economy, state: Ints, q11: Floats, q22: Floats) -> Self:
        """For investors who are in `state` and act on these staying probabilities."""
        news, ahead = news_chain(q11, q22, economy.chi)
        return cls(
            np.where(state, news[1], news[0]),
            np.where(state, ahead[1], ahead[0]),
            economy.dividend_drift(q11, q22),
        )


class Valuation(NamedTuple):
    """One quarter's values, with prices left linear in next quarter's payoffs."""

    certain: Floats
    """By news."""
    utility: Floats
    """v, by news."""
    worth: Floats
    worth_slopes: Floats
    """The derivative of `worth` in each next state's worth."""
    claims: Floats
    """By news and next state: the price-dividend ratio is the sum of these times the payoffs."""
    news_prices: Floats
    """By news: today's payoff is the sum of these times the ratio plus 1."""

    def price_dividend(self, next_payoff: Floats) -> Floats:
        """Over a quarter's dividend, by today's news."""
        return np.asarray((self.claims * next_payoff).sum(axis=1))

    def payoff(self, next_payoff: Floats) -> Floats:
        """Today's, with the news summed out, for the quarter before to use."""
        return np.asarray((self.news_prices * (self.price_dividend(next_payoff) + 1)).sum(axis=0))


def _log_expected(chances: Floats, logs: Floats) -> tuple[Floats, Floats]:
    """log E[exp(logs)] over the last axis but one, and each outcome's share of it."""
    top = logs.max(axis=-2, keepdims=True)
    terms = chances * np.exp(logs - top)
    total = terms.sum(axis=-2, keepdims=True)
    return (top + np.log(total))[..., 0, :], terms / total


def value_quarter(economy: Economy, outlook: Outlook, next_worth: Floats) -> Valuation:
    """One step of the recursion, back from each next state's worth."""
    alpha, rho, beta = economy.alpha, economy.rho, economy.beta
    certain, tilted = _log_expected(outlook.ahead, alpha * next_worth + economy.log_moment(alpha))
    certain = certain / alpha
    utility = np.log1p(beta * np.expm1(rho * certain)) / rho
    worth, tilted_news = _log_expected(outlook.news, alpha * utility)
    worth = worth / alpha
    patience = tilted_news * beta * np.exp(rho * (certain - utility))
    surprise = (alpha - rho) * (next_worth - certain[:, None])
    dividends = economy.log_moment(economy.leverage - economy.gamma) + outlook.dividend_drift
    return Valuation(
        certain,
        utility,
        worth,
        (patience[:, None] * tilted).sum(axis=0),
        outlook.ahead * beta * np.exp(dividends + surprise),
        outlook.news * np.exp((alpha - rho) * (utility - worth)),
    )
