"""The likelihood of growth and the survey, exact for each parameter draw."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from tailcast.numerics.arrays import Floats
from tailcast.numerics.execution import Execution
from tailcast.numerics.news_model import (
    ForecastVariance,
    forecast_variance,
    news_chain,
    recession_share,
)

# A whole number of the kernel's blocks, so that threads do not change which lane a draw is in.
DRAWS_PER_TASK = 2048
# Below this many draw-quarters, starting threads costs more than it saves.
THREADED_WORK = 400_000


class Parameters(NamedTuple):
    """The rows of an array of draws."""

    mu1: Floats
    mu2: Floats
    sigma1: Floats
    sigma2: Floats
    q11: Floats
    q22: Floats
    chi: Floats
    bias: Floats
    sigma_z: Floats

    def mean(self, p_recession: Floats) -> Floats:
        """Of growth in a quarter that has this chance of being a recession."""
        return self.mu1 + p_recession * (self.mu2 - self.mu1)

    def variance(self, p_recession: Floats) -> ForecastVariance:
        """Of growth in such a quarter."""
        return forecast_variance(p_recession, self.mu1, self.mu2, self.sigma1, self.sigma2)


PARAMETERS = Parameters._fields


class Observations(NamedTuple):
    """One row a quarter; NaN where a value is missing."""

    growth: Floats
    probits: Floats
    """The probit of the surveyed probability that next quarter is an expansion."""

    @classmethod
    def of(cls, growth: Floats, survey: Floats, clip: float) -> Self:
        """From the surveyed probability of a fall, kept `clip` away from 0 and 1."""
        return cls(np.array(growth, dtype=np.float64), -ndtri(np.clip(survey, clip, 1 - clip)))

    def part(self, start: int, stop: int) -> "Observations":
        """The quarters from `start` up to, but not including, `stop`."""
        return Observations(self.growth[start:stop], self.probits[start:stop])


class Filtered(NamedTuple):
    """Where each draw's filter stands after some quarters."""

    recession_next: Floats
    log_likelihood: Floats
    states: Floats
    """The last quarter's four state probabilities, by draws."""


class Filters:
    """One filter for each column of `draws`.

    Equation 10 makes the survey's probit normal around bias + probit(equation 4).
    """

    def __init__(self, draws: Floats) -> None:
        mu1, mu2, sigma1, sigma2, q11, q22, chi, bias, sigma_z = draws
        chain, sigmas = news_chain(q11, q22, chi), np.array([sigma1, sigma2, sigma_z])
        moves = chain.ahead.reshape(4, 2, -1)
        self.recession_next = moves[:, 1]
        self.stationary = recession_share(q11, q22)
        self._inputs = (
            np.array([mu1, mu2]),
            np.sqrt(0.5) / sigmas,
            np.log(sigmas),
            bias - ndtri(self.recession_next),
            chain.news.reshape(4, -1),
            moves,
        )

    def run(self, data: Observations, after: Floats | None = None, threads: int = 1) -> Filtered:
        """Filter from the stationary distribution, or on from an earlier `recession_next`."""
        from tailcast.analyses.news.kernels import filter_draws

        ahead = self.stationary if after is None else after
        count = len(ahead)
        out = np.empty((6, count))

        def work(first: int, size: int = DRAWS_PER_TASK) -> None:
            filter_draws(*self._inputs, ahead, *data, first, min(first + size, count), out)

        if threads > 1 and count * len(data.growth) > THREADED_WORK:
            Execution(threads).map(work, range(0, count, DRAWS_PER_TASK))
        else:
            work(0, count)
        return Filtered(out[0], out[1], out[2:])
