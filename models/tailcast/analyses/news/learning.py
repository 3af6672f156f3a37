"""Run the particles through the quarters, and record what was believed after each."""

from typing import NamedTuple

import numpy as np

from tailcast.analyses.news.filtering import Observations
from tailcast.analyses.news.particles import (
    GROUPS,
    Particles,
    log_mean_exp,
    normalised,
    systematic_sample,
)
from tailcast.analyses.news.priors import Prior
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.execution import random_stream
from tailcast.numerics.news_model import forecast_variance

BAND = np.array([0.05, 0.5, 0.95])
STORED_DRAWS = 2000


class History(NamedTuple):
    """Each array has one row a quarter, from data through that quarter only."""

    quantiles: Floats
    """Parameters by `BAND`."""
    moments: Floats
    """Parameters by mean, standard deviation and the mean's Monte Carlo error."""
    states: Floats
    """The four states' probabilities."""
    state_errors: Floats
    """The Monte Carlo errors of the recession and bad-news probabilities."""
    outlook: Floats
    """Next quarter's recession probability and mean growth."""
    variance_parts: Floats
    """Next quarter's growth variance from shocks, regime, today's state and the parameters."""
    informed_variance: Floats
    """The `BAND` of equation 6 over parameters and states."""
    evidence: Floats
    """The log marginal likelihood, its Monte Carlo error, and the quarter's growth log score."""
    sampler: Floats
    """The effective sample size, the moves made in the quarter, and the share they left unmoved."""


class _Ranked:
    """Values that change only when the particles move, sorted once for weighted quantiles."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.order: Ints | None = values.argsort() if np.ptp(values) > 0 else None

    def band(self, weights: Floats) -> Floats:
        if self.order is None:
            return np.full(len(BAND), self.values[0])
        return self.values[self.order[np.searchsorted(weights[self.order].cumsum(), BAND)]]


def _means_and_errors(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each row's weighted mean, and its standard error from the spread between groups."""
    grouped = weights.reshape(GROUPS, -1)
    sums = np.einsum("rgp,gp->rg", values.reshape(len(values), GROUPS, -1), grouped)
    means = sums.sum(axis=1)
    gaps = sums - means[:, None] * grouped.sum(axis=1)
    return means, np.sqrt((gaps**2).sum(axis=1) * GROUPS / (GROUPS - 1))


class Learner:
    """Beliefs about parameters and states, one quarter at a time.

    `stream` and `first_ordinal` key the random numbers, so a quarter's beliefs are the same
    however far the run goes on.
    """

    def __init__(
        self,
        prior: Prior,
        data: Observations,
        particles: int,
        stream: tuple[int, str],
        first_ordinal: int = 0,
        threads: int = 1,
    ) -> None:
        self._stream, self._first_ordinal = stream, first_ordinal
        random = random_stream(*stream, "prior", first_ordinal)
        self.particles = Particles(prior, data, particles, random, threads)
        self._quarters: list[History] = []
        self._rank()

    def _rank(self) -> None:
        draws, ahead = self.particles.draws, self.particles.filters.recession_next
        self._ranked = [_Ranked(row) for row in draws]
        self._centred_squares = (draws - draws[:, :1]) ** 2
        self._variance = forecast_variance(ahead, *draws[:4])
        self._ranked_variance = _Ranked((self._variance.shock + self._variance.regime).ravel())

    def _growth_log_score(self) -> float:
        cloud = self.particles
        growth = cloud.data.growth[cloud.quarters : cloud.quarters + 1]
        if np.isnan(growth[0]):
            return np.nan
        fit = cloud.filters.run(Observations(growth, np.array([np.nan])), cloud.recession_next)
        logs = cloud.log_weights
        return float(log_mean_exp(logs + fit.log_likelihood) - log_mean_exp(logs))

    def _variance_parts(self, weights: Floats, joint: Floats, means: Floats) -> Floats:
        """The law of total variance, conditioning on the parameters and then on the state."""
        cloud = self.particles
        shock, regime = (np.vdot(joint, part) for part in self._variance)
        given_parameters = forecast_variance(cloud.recession_next, *cloud.draws[:4]).regime
        state = max(weights @ given_parameters - regime, 0.0)
        return np.array([shock, regime, state, weights @ (means - weights @ means) ** 2])

    def step(self) -> None:
        cloud = self.particles
        growth_score, earlier_moves = self._growth_log_score(), cloud.moves
        random = random_stream(*self._stream, self._first_ordinal + cloud.quarters)
        states = cloud.absorb(random).states
        if moves := cloud.moves - earlier_moves:
            self._rank()
        weights = normalised(cloud.log_weights)
        joint = states * weights
        means, errors = _means_and_errors(cloud.draws, weights)
        variances = self._centred_squares @ weights - (means - cloud.draws[:, 0]) ** 2
        headline = np.array([states[2] + states[3], states[1] + states[3]])
        growth = cloud.draws[0] + cloud.recession_next * (cloud.draws[1] - cloud.draws[0])
        self._quarters.append(
            History(
                quantiles=np.array([ranked.band(weights) for ranked in self._ranked]),
                moments=np.column_stack([means, np.sqrt(np.maximum(variances, 0)), errors]),
                states=joint.sum(axis=1) / joint.sum(),
                state_errors=_means_and_errors(headline, weights)[1],
                outlook=np.array([weights @ cloud.recession_next, weights @ growth]),
                variance_parts=self._variance_parts(weights, joint, growth),
                informed_variance=self._ranked_variance.band(joint.ravel()),
                evidence=np.array([*cloud.evidence.log_evidence(), growth_score]),
                sampler=np.array([1 / (weights @ weights), moves, cloud.unmoved]),
            )
        )

    def history(self) -> History:
        return History(*map(np.array, zip(*self._quarters, strict=True)))

    def latest(self) -> History:
        """The newest quarter's rows."""
        return self._quarters[-1]

    def representative_draws(self) -> Floats:
        """At most `STORED_DRAWS` equally weighted draws.

        Thinning in the order of next quarter's recession probability leaves its mean intact.
        """
        cloud = self.particles
        order = cloud.recession_next.argsort(kind="stable")
        weights = normalised(cloud.log_weights)[order]
        chosen = systematic_sample(weights, min(STORED_DRAWS, cloud.count), 0.5)
        return cloud.draws.take(order[chosen], axis=1)
