"""Two-state growth with noisy news about the next state (Song and Tang, 2017, equations 1 to 8).

Growth is N(mu[S], sigma[S]^2), with S = 0 an expansion and S = 1 a recession. News n names the
next state rightly with probability `chi`. The four states (S, n) are numbered 2 S + n.

Arguments broadcast, and their common shape follows the leading state axes of each result.
"""

from typing import NamedTuple

import numpy as np

from tailcast.numerics.arrays import Floats, Ints

Numbers = Floats | float

STATE_NAMES = (
    "expansion_good_news",
    "expansion_bad_news",
    "recession_good_news",
    "recession_bad_news",
)


class Chain(NamedTuple):
    """The probabilities of news, and of the next state given it."""

    news: Floats
    """`news[i, n]` is P(news n | state i)."""
    ahead: Floats
    """`ahead[i, n, j]` is P(next state j | state i, news n): equation 4."""


def news_chain(q11: Numbers, q22: Numbers, chi: Numbers) -> Chain:
    """The chain with staying probabilities `q11` and `q22`, both strictly between 0 and 1."""
    q11, q22, chi = np.broadcast_arrays(q11, q22, chi)
    moves = np.array([[q11, 1 - q11], [1 - q22, q22]])
    signals = np.array([[chi, 1 - chi], [1 - chi, chi]])
    joint = moves[:, None] * signals
    news = joint[:, :, 0] + joint[:, :, 1]
    joint /= news[:, :, None]
    return Chain(news, joint)


def recession_share(q11: Numbers, q22: Numbers) -> Floats:
    """The long-run probability of a recession."""
    return np.asarray((1 - q11) / (2 - q11 - q22))


def expected_staying(stays: Numbers, exits: Numbers, chi: Numbers, *, news_agrees: bool) -> Floats:
    """Equation 5: the mean of the current state's staying probability once the news is in.

    Before the news it is Beta(`stays`, `exits`). The other state's belief does not move.
    """
    if_stay, if_exit = (chi, 1 - chi) if news_agrees else (1 - chi, chi)
    staying = if_stay * stays / (if_stay * stays + if_exit * exits)
    return np.asarray((stays + staying) / (stays + exits + 1))


class ForecastVariance(NamedTuple):
    """Equation 6's two parts."""

    shock: Floats
    """The expected variance within next quarter's state."""
    regime: Floats
    """What not knowing that state adds: p (1 - p) (mu1 - mu2)^2, equations 7 and 8."""


def forecast_variance(
    p_recession: Floats, mu1: Numbers, mu2: Numbers, sigma1: Numbers, sigma2: Numbers
) -> ForecastVariance:
    """Equation 6: the variance of next quarter's growth, given its chance of being a recession."""
    return ForecastVariance(
        (1 - p_recession) * sigma1**2 + p_recession * sigma2**2,
        p_recession * (1 - p_recession) * (mu1 - mu2) ** 2,
    )


def simulate_states(
    q11: float, q22: float, chi: float, shape: tuple[int, int], random: np.random.Generator
) -> tuple[Ints, Ints]:
    """States and news, quarters by paths, from a stationary start.

    One generator state gives the same states for every `chi`, so that cases can be paired.
    """
    quarters, paths = shape
    chances = random.random((quarters + 1, paths))
    states = np.empty((quarters + 1, paths), dtype=np.int64)
    states[0] = chances[0] < recession_share(q11, q22)
    for quarter in range(1, quarters + 1):
        states[quarter] = chances[quarter] < np.where(states[quarter - 1], q22, 1 - q11)
    return states[:-1], np.where(random.random(shape) < chi, states[1:], 1 - states[1:])
