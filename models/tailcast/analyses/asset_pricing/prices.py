"""Interest rates and expected returns implied by a solved economy."""

from typing import NamedTuple

import numpy as np

from tailcast.analyses.asset_pricing.economy import Outlook, value_quarter
from tailcast.analyses.asset_pricing.histories import Histories, Seen, joined
from tailcast.analyses.asset_pricing.solutions import Solution
from tailcast.numerics.arrays import Floats

PERCENT_A_YEAR = 400
SITUATIONS_PER_BATCH = 8192


class Prices(NamedTuple):
    """Rates are logs in percent a year. Each array is by today's news, then by situation."""

    risk_free: Floats
    equity_premium: Floats
    """log E[R] - log Rf."""
    return_volatility: Floats
    sharpe_ratio: Floats
    """(E[R] - Rf) / sd(R), annualised."""
    log_price_dividend: Floats
    """Over a year's dividends."""
    euler_error: Floats
    """|E[M R] - 1| for the dividend claim, with both quarters' prices from the solution."""

    @property
    def measures(self) -> dict[str, Floats]:
        """What the tables report: all but the Euler error."""
        return {name: values for name, values in self._asdict().items() if name != "euler_error"}


def _next_quarter(seen: Seen) -> Seen:
    return joined([seen.then(0), seen.then(1)])


def _outlook(solution: Solution, seen: Seen) -> Outlook:
    return Outlook.of(solution.economy, seen.state, *solution.staying(seen))


def _by_next_state(values: Floats) -> Floats:
    """From a batch made by `_next_quarter`, with the next state as the first axis."""
    return np.moveaxis(values.reshape(*values.shape[:-1], 2, -1), -2, 0)


def prices_at(solution: Solution, seen: Seen) -> Prices:
    """Today's price is built from tomorrow's, so interpolation error stays out of returns."""
    economy, following = solution.economy, _next_quarter(seen)
    today, tomorrow = _outlook(solution, seen), _outlook(solution, following)
    later_worth, later_payoff = map(_by_next_state, solution.continuation(_next_quarter(following)))
    next_value = value_quarter(economy, tomorrow, later_worth)
    value = value_quarter(economy, today, _by_next_state(next_value.worth))
    ratio = value.price_dividend(_by_next_state(next_value.payoff(later_payoff)))
    next_worth, next_payoff = map(_by_next_state, solution.continuation(following))
    direct_ratio = value_quarter(economy, today, next_worth).price_dividend(next_payoff)

    # Axes from here on: today's news, the next state, the next news, the situation.
    chances = today.ahead[:, :, None] * _by_next_state(tomorrow.news)

    def expected(log_growth: Floats, factor: Floats) -> Floats:
        return np.asarray((chances * np.exp(log_growth)[:, None] * factor).sum(axis=(1, 2)))

    surprise = _by_next_state(next_value.utility) - value.certain[:, None, None]
    tilt = economy.beta * np.exp((economy.alpha - economy.rho) * surprise)
    riskless = 1 / expected(economy.log_moment(-economy.gamma), tilt)
    gain = (_by_next_state(next_value.price_dividend(later_payoff)) + 1) / ratio[:, None, None]
    mean = expected(economy.log_moment(economy.leverage) + today.dividend_drift, gain)
    log_square = economy.log_moment(2 * economy.leverage) + 2 * today.dividend_drift
    square = expected(log_square + economy.dividend_sigma**2, gain**2)
    volatility = np.sqrt(np.maximum(square - mean**2, 0))
    return Prices(
        risk_free=PERCENT_A_YEAR * np.log(riskless),
        equity_premium=PERCENT_A_YEAR * np.log(mean / riskless),
        return_volatility=200 * volatility,
        sharpe_ratio=sharpe_ratio(mean - riskless, volatility),
        log_price_dividend=np.log(ratio / 4),
        euler_error=np.abs(ratio / direct_ratio - 1),
    )


def sharpe_ratio(excess: Floats, volatility: Floats) -> Floats:
    """Annualised from quarters; 0 for a claim with no risk beyond rounding."""
    return np.asarray(2 * excess / np.where(volatility > 1e-7, volatility, np.inf))


def prices_along(solution: Solution, histories: Histories) -> Prices:
    """Quarters by draws. Many draws share a situation, which is priced once."""
    seen = histories.seen
    keys = np.ravel_multi_index((seen.switches, *seen.stays), (len(histories.news) + 1,) * 3)
    _, distinct, where = np.unique(keys, return_index=True, return_inverse=True)
    batches = np.array_split(distinct, len(distinct) // SITUATIONS_PER_BATCH + 1)
    priced = np.concatenate([prices_at(solution, seen.take(batch)) for batch in batches], axis=2)
    return Prices(*priced[:, histories.news, where.reshape(histories.news.shape)])


def realized_excess_returns(
    solution: Solution, histories: Histories, prices: Prices, shocks: Floats
) -> Floats:
    """Simple quarterly excess returns, from standard normal consumption and dividend `shocks`."""
    economy, states = solution.economy, histories.states[1:]
    mean = economy.mean_growth(*solution.staying(histories.seen)).reshape(histories.news.shape)[:-1]
    common, own = shocks
    consumption = economy.mu[states] + economy.sigma[states] * common
    dividends = mean + economy.leverage * (consumption - mean) + economy.dividend_sigma * own
    ratio = 4 * np.exp(prices.log_price_dividend)
    gross = np.exp(dividends) * (ratio[1:] + 1) / ratio[:-1]
    return np.asarray(gross - np.exp(prices.risk_free[:-1] / PERCENT_A_YEAR))
