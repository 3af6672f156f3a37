"""Run the particles through the quarters, and record what was believed after each."""

from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from tailcast.analyses.news.evidence import log_mean_exp
from tailcast.analyses.news.filtering import Observations, Parameters
from tailcast.analyses.news.particles import GROUPS, MOST_STAGES, Particles, systematic_sample
from tailcast.analyses.news.priors import Prior
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.execution import random_stream
from tailcast.numerics.news_model import STATE_NAMES

BAND = np.array([0.05, 0.5, 0.95])
STORED_DRAWS = 2000
FEWEST_EFFECTIVE_PARTICLES = 30
MOST_UNMOVED = 0.5
_EVENTS = ("recession", "bad_news")
_STATES_IN_EVENTS = np.array([[event in name for name in STATE_NAMES] for event in _EVENTS], float)


class History(NamedTuple):
    """Each array has one row a quarter, from data through that quarter only."""

    parameter_bands: Floats
    """`BAND` by parameters."""
    parameter_means: Floats
    parameter_sds: Floats
    parameter_mc_errors: Floats
    states: Floats
    """The probabilities of `STATE_NAMES`."""
    recession: Floats
    bad_news: Floats
    recession_mc_error: Floats
    bad_news_mc_error: Floats
    recession_next: Floats
    growth_next: Floats
    shock_variance: Floats
    regime_variance: Floats
    state_variance: Floats
    parameter_variance: Floats
    informed_q05: Floats
    informed_q50: Floats
    informed_q95: Floats
    """Quantiles of equation 6's variance over parameters and states."""
    log_marginal_likelihood: Floats
    log_marginal_likelihood_error: Floats
    growth_log_score: Floats
    effective_sample_size: Floats
    moves: Floats

    @property
    def variance(self) -> Floats:
        """Of next quarter's growth, from all four sources."""
        known_parameters = self.shock_variance + self.regime_variance + self.state_variance
        return known_parameters + self.parameter_variance

    @property
    def final_band(self) -> tuple[Parameters, ...]:
        """The last quarter's posterior quantiles, one set for each level of `BAND`."""
        return tuple(map(Parameters._make, self.parameter_bands[-1]))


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
        self._quarters: list[dict[str, Any]] = []
        self._rank()

    def branch(self, data: Observations) -> Self:
        """A copy that goes on with other data, which must agree on the quarters so far."""
        other = copy(self)
        other.particles, other._quarters = self.particles.branch(data), list(self._quarters)
        return other

    def _rank(self) -> None:
        draws, ahead = self.particles.draws, self.particles.filters.recession_next
        self._ranked = [_Ranked(row) for row in draws]
        self._centred_squares = (draws - draws[:, :1]) ** 2
        self._variance = Parameters(*draws).variance(ahead)
        self._ranked_variance = _Ranked((self._variance.shock + self._variance.regime).ravel())

    def _growth_log_score(self) -> float:
        cloud = self.particles
        growth = cloud.data.growth[cloud.quarters : cloud.quarters + 1]
        if np.isnan(growth[0]):
            return np.nan
        fit = cloud.filters.run(Observations(growth, np.array([np.nan])), cloud.recession_next)
        logs = cloud.log_weights
        return log_mean_exp(logs + fit.log_likelihood) - log_mean_exp(logs)

    def _outlook(self, weights: Floats, joint: Floats) -> dict[str, Any]:
        """Next quarter. The variance conditions on the parameters, and then on the state."""
        draws, recession = Parameters(*self.particles.draws), self.particles.recession_next
        means, regime = draws.mean(recession), np.vdot(joint, self._variance.regime)
        low, median, high = self._ranked_variance.band(joint.ravel())
        return {
            "recession_next": weights @ recession,
            "growth_next": weights @ means,
            "shock_variance": np.vdot(joint, self._variance.shock),
            "regime_variance": regime,
            "state_variance": max(weights @ draws.variance(recession).regime - regime, 0.0),
            "parameter_variance": weights @ (means - weights @ means) ** 2,
            "informed_q05": low,
            "informed_q50": median,
            "informed_q95": high,
        }

    def _posterior(self, weights: Floats) -> dict[str, Any]:
        draws = self.particles.draws
        means, errors = _means_and_errors(draws, weights)
        variances = self._centred_squares @ weights - (means - draws[:, 0]) ** 2
        return {
            "parameter_bands": np.column_stack([ranked.band(weights) for ranked in self._ranked]),
            "parameter_means": means,
            "parameter_sds": np.sqrt(np.maximum(variances, 0)),
            "parameter_mc_errors": errors,
        }

    def step(self) -> None:
        """Learn from the next quarter, and add its row to the history."""
        cloud = self.particles
        growth_score, earlier_moves = self._growth_log_score(), cloud.moves
        random = random_stream(*self._stream, self._first_ordinal + cloud.quarters)
        states = cloud.absorb(random).states
        if moves := cloud.moves - earlier_moves:
            self._rank()
        weights = softmax(cloud.log_weights)
        joint = states * weights
        row = self._posterior(weights) | self._outlook(weights, joint)
        row["states"] = joint.sum(axis=1) / joint.sum()
        chances, errors = _means_and_errors(_STATES_IN_EVENTS @ states, weights)
        for name, mean, error in zip(_EVENTS, chances, errors, strict=True):
            row[name], row[f"{name}_mc_error"] = min(mean, 1), error
        evidence, error = cloud.evidence.log_evidence()
        row |= {"log_marginal_likelihood": evidence, "log_marginal_likelihood_error": error}
        row |= {"growth_log_score": growth_score, "moves": moves}
        row["effective_sample_size"] = 1 / (weights @ weights)
        self._quarters.append(row)

    def history(self) -> History:
        """Of every quarter so far."""
        columns = ([row[name] for row in self._quarters] for name in History._fields)
        return History(*(np.array(column, np.float64) for column in columns))

    def caveat(self) -> str | None:
        """Why the newest quarter's posterior is unreliable, if it is."""
        latest, unmoved = self._quarters[-1], self.particles.unmoved
        if latest["moves"] >= MOST_STAGES:
            return "The quarter is too far from the model to be absorbed. List it in exclude."
        if (effective := latest["effective_sample_size"]) < FEWEST_EFFECTIVE_PARTICLES:
            return f"Only {effective:.0f} particles are effective. Raise particles."
        if unmoved > MOST_UNMOVED:
            return f"The last move left {unmoved:.0%} of the particles in place. Raise particles."
        return None

    def representative_draws(self) -> Floats:
        """At most `STORED_DRAWS` equally weighted draws.

        Thinning in the order of next quarter's recession probability leaves its mean intact.
        """
        cloud = self.particles
        order = cloud.recession_next.argsort(kind="stable")
        weights = softmax(cloud.log_weights)[order]
        chosen = systematic_sample(weights, min(STORED_DRAWS, cloud.count), 0.5)
        return cloud.draws.take(order[chosen], axis=1)
