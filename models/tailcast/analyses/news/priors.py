"""The prior, on unbounded coordinates in which the posterior is close to normal."""

from collections.abc import Mapping

import numpy as np
from scipy.special import betaln, log_ndtr

from tailcast.analyses.news.filtering import PARAMETERS
from tailcast.analyses.news.spec import Beta, LogNormal, Normal, centre_and_spread
from tailcast.numerics.arrays import Bools, Floats

Marginal = Normal | LogNormal | Beta

# Keeps every transition probability above 1e-13, which the filter's scaling relies on.
LARGEST_LOGIT = 13.0
LARGEST_LOG_SCALE = 25.0


def _draw(prior: Marginal, count: int, random: np.random.Generator) -> Floats:
    match prior:
        case Normal():
            return random.normal(prior.mean, prior.sd, count)
        case LogNormal():
            return random.normal(np.log(prior.median), prior.log_sd, count)
        case Beta():
            return np.log(random.gamma(prior.a, size=count) / random.gamma(prior.b, size=count))


def _log_normal(x: Floats, mean: float, sd: float) -> Floats:
    return np.asarray(-0.5 * ((x - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi)))


def _log_density(prior: Marginal, x: Floats) -> Floats:
    match prior:
        case Normal():
            return _log_normal(x, prior.mean, prior.sd)
        case LogNormal():
            return _log_normal(x, np.log(prior.median), prior.log_sd)
        case Beta():
            softplus = np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))
            return np.asarray(
                prior.a * x - (prior.a + prior.b) * softplus - betaln(prior.a, prior.b)
            )


def _natural(prior: Marginal, x: Floats) -> Floats:
    match prior:
        case Normal():
            return x
        case LogNormal():
            return np.asarray(np.exp(np.clip(x, -LARGEST_LOG_SCALE, LARGEST_LOG_SCALE)))
        case Beta():
            return np.asarray(1 / (1 + np.exp(-np.clip(x, -LARGEST_LOGIT, LARGEST_LOGIT))))


def _log_chance_of_order(mu1: Marginal | float, mu2: Marginal | float) -> float:
    """log P(mu1 > mu2) before the prior is cut to that region."""
    assert isinstance(mu1, Normal | int | float) and isinstance(mu2, Normal | int | float)
    (high, high_sd), (low, low_sd) = centre_and_spread(mu1), centre_and_spread(mu2)
    spread = np.hypot(high_sd, low_sd)
    return float(log_ndtr((high - low) / spread)) if spread else 0.0


class Prior:
    """Points have one row per learned parameter: itself, its log or its logit."""

    def __init__(self, marginals: Mapping[str, Marginal | float]) -> None:
        self.fixed = {n: m for n, m in marginals.items() if isinstance(m, int | float)}
        self.learned = {n: m for n, m in marginals.items() if not isinstance(m, int | float)}
        self._log_kept = _log_chance_of_order(marginals["mu1"], marginals["mu2"])

    def draws(self, points: Floats) -> Floats:
        """All of `PARAMETERS`, in their own units."""
        draws = np.empty((len(PARAMETERS), points.shape[1]))
        for name, value in self.fixed.items():
            draws[PARAMETERS.index(name)] = value
        for (name, prior), x in zip(self.learned.items(), points, strict=True):
            values = _natural(prior, x)
            draws[PARAMETERS.index(name)] = (1 + values) / 2 if name == "chi" else values
        return draws

    def _is_ordered(self, points: Floats) -> Bools:
        values = {**self.fixed, **dict(zip(self.learned, points, strict=True))}
        return np.broadcast_to(values["mu1"] > values["mu2"], points.shape[1])

    def log_density(self, points: Floats) -> Floats:
        """On the unbounded coordinates; minus infinity unless mu1 > mu2."""
        total = np.where(self._is_ordered(points), -self._log_kept, -np.inf)
        for prior, x in zip(self.learned.values(), points, strict=True):
            total += _log_density(prior, x)
        return total

    def sample(self, count: int, random: np.random.Generator) -> Floats:
        """Points as columns, rejecting those with mu1 below mu2."""
        kept = np.empty((len(self.learned), 0))
        while kept.shape[1] < count:
            rows = [_draw(prior, count, random) for prior in self.learned.values()]
            points = np.reshape(rows, (len(self.learned), count))
            kept = np.hstack([kept, points.compress(self._is_ordered(points), axis=1)])
        return np.ascontiguousarray(kept[:, :count])
