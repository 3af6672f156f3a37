"""Sequential learning of the parameters by reweighting, resampling and moving particles.

Each particle is a parameter draw with its own exact filter. The survey equation depends on the
transition probabilities and on chi, so no conjugate update gives the posterior; Metropolis moves
on the exact likelihood do (Chopin, 2002). Particles are resampled only within fixed groups, and
the spread between groups measures the Monte Carlo error (Durham and Geweke, 2014).

The particles follow a flattened posterior, prior x likelihood^`FLATTENING`, and weights make up
the rest. A mode that later data favour is then populated before it matters. US growth alone has
one: in the 1990s the states stop meaning high and low growth and come to mean calm and volatile.
"""

from copy import copy
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from tailcast.analyses.news.evidence import ImportanceSample
from tailcast.analyses.news.filtering import Filtered, Filters, Observations
from tailcast.analyses.news.priors import Prior
from tailcast.analyses.news.proposals import StudentMixture
from tailcast.numerics.arrays import Floats, Ints

GROUPS = 10
FLATTENING = 0.65
LEAST_EFFECTIVE_SHARE = 0.7
# Sweeps go on until about this share of particles would have been left where they were.
UNMOVED_SHARE = 0.1
MOST_SWEEPS = 12
MOST_STAGES = 100


def effective_size(log_weights: Floats) -> float:
    """How many equally weighted particles would be as precise."""
    weights = softmax(log_weights)
    return float(1 / (weights @ weights))


def systematic_sample(weights: Floats, count: int, offset: float) -> Ints:
    """Evenly spaced draws from the weights, all shifted by one `offset` in [0, 1)."""
    positions = np.searchsorted(np.cumsum(weights), (np.arange(count) + offset) / count)
    return np.minimum(positions, len(weights) - 1)


class _Standing(NamedTuple):
    """What a Metropolis move carries for each point."""

    log_odds: Floats
    """Of the target over the proposal."""
    log_likelihood: Floats
    """Of the past quarters, as is the filter."""
    recession_next: Floats


class Particles:
    """The posterior after `quarters` quarters of `data`."""

    def __init__(
        self,
        prior: Prior,
        data: Observations,
        count: int,
        random: np.random.Generator,
        threads: int,
    ) -> None:
        self.prior, self.data, self.threads = prior, data, threads
        self.count = -(-count // GROUPS) * GROUPS
        self.quarters = 0
        self.moves = 0
        self.unmoved = 0.0
        """The share of particles that the latest move is expected to have left in place."""
        self._log_weights = np.zeros(self.count)
        self._place(prior.sample(self.count, random))
        self._log_likelihood = np.zeros(self.count)
        self.recession_next = self.filters.stationary
        self.evidence = ImportanceSample(self.filters, self.recession_next, np.zeros(self.count))

    def _place(self, points: Floats) -> None:
        self.points = points
        self.draws = self.prior.draws(points)
        self.filters = Filters(self.draws)

    def branch(self, data: Observations) -> Self:
        """A copy that goes on with other data, which must agree on the quarters so far."""
        other = copy(self)
        other.data, other.evidence = data, copy(self.evidence)
        other._log_weights = self._log_weights.copy()
        other._log_likelihood = self._log_likelihood.copy()
        return other

    @property
    def log_weights(self) -> Floats:
        """The weights that turn the particles into the posterior."""
        return self._log_weights + (1 - FLATTENING) * self._log_likelihood

    def absorb(self, random: np.random.Generator) -> Filtered:
        """Learn from the next quarter.

        A surprise that would leave too few effective particles is let in by stages, as a rising
        power of its likelihood, with a move after each.
        """
        quarter = self.data.part(self.quarters, self.quarters + 1)
        latest = self.filters.run(quarter, self.recession_next)
        power = 0.0
        for _ in range(MOST_STAGES):
            step = self._bearable_step(latest.log_likelihood, FLATTENING - power)
            if step is None:
                break
            power += step
            self._log_weights += step * latest.log_likelihood
            self._resample_and_move(latest.log_likelihood, power, random)
            latest = self.filters.run(quarter, self.recession_next)
        self._log_weights += (FLATTENING - power) * latest.log_likelihood
        self._log_likelihood += latest.log_likelihood
        self.recession_next = latest.recession_next
        self.evidence.absorb(quarter)
        self.quarters += 1
        return latest

    def _bearable_step(self, surprise: Floats, remaining: float) -> float | None:
        """The power that brings the effective size down to its floor; None if all of it fits."""
        floor = LEAST_EFFECTIVE_SHARE * self.count
        if effective_size(self._log_weights + remaining * surprise) >= floor:
            return None
        # Bisection on the log, since an outlier's first step can be a millionth.
        low, high = -20.0, 0.0
        for _ in range(10):
            middle = (low + high) / 2
            bearable = effective_size(self._log_weights + remaining * np.exp(middle) * surprise)
            low, high = (middle, high) if bearable >= floor else (low, middle)
        return float(remaining * np.exp(high))

    def _resample(self, random: np.random.Generator) -> Ints:
        weights = softmax(self._log_weights.reshape(GROUPS, -1), axis=1)
        size = weights.shape[1]
        self._log_weights = np.zeros(self.count)
        return np.concatenate([
            group * size + systematic_sample(weights[group], size, random.random())
            for group in range(GROUPS)
        ])  # fmt: skip

    def _offer(self, points: Floats, log_density: Floats, power: float) -> _Standing:
        """The points, being independent, also become the sample behind the evidence."""
        filters = Filters(self.prior.draws(points))
        past = filters.run(self.data.part(0, self.quarters), threads=self.threads)
        latest = filters.run(self.data.part(self.quarters, self.quarters + 1), past.recession_next)
        odds = self.prior.log_density(points) - log_density
        self.evidence = ImportanceSample(filters, past.recession_next, odds + past.log_likelihood)
        target = odds + FLATTENING * past.log_likelihood + power * latest.log_likelihood
        return _Standing(target, past.log_likelihood, past.recession_next)

    def _resample_and_move(
        self, surprise: Floats, power: float, random: np.random.Generator
    ) -> None:
        target = self.prior.log_density(self.points) + FLATTENING * self._log_likelihood
        target += power * surprise
        parents = self._resample(random)
        points = self.points.take(parents, axis=1)
        mixture = StudentMixture.fit(points)
        log_odds = target[parents] - mixture.log_density(points)
        held = _Standing(log_odds, self._log_likelihood[parents], self.recession_next[parents])
        self.unmoved = 1.0
        for _ in range(MOST_SWEEPS):
            proposed = mixture.sample(self.count, random)
            offered = self._offer(proposed, mixture.log_density(proposed), power)
            accepted = offered.log_odds - held.log_odds > -random.standard_exponential(self.count)
            points = np.where(accepted, proposed, points)
            held = _Standing(*np.where(accepted, offered, held))
            self.unmoved *= 1 - float(accepted.mean())
            if self.unmoved < UNMOVED_SHARE:
                break
        self._place(points)
        self._log_likelihood, self.recession_next = held.log_likelihood, held.recession_next
        self.moves += 1
