"""Metropolis proposals fitted to the current particles."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from tailcast.numerics.arrays import Floats

# Tails heavier than the posterior's keep an independence sampler from sticking in them.
DEGREES_OF_FREEDOM = 5
COMPONENTS = 4
POINTS_PER_COMPONENT = 250
POINTS_FITTED = 2000
FITTING_STEPS = 8


def _covariance_root(centred: Floats, weights: Floats, floor: Floats) -> Floats:
    """The Cholesky factor of a weighted covariance, with `floor` on its diagonal."""
    covariance = (centred * weights) @ centred.T / weights.sum() + np.diag(floor)
    return np.asarray(np.linalg.cholesky(covariance), dtype=np.float64)


@dataclass(frozen=True, eq=False)
class StudentMixture:
    """A few Student-t components, since the posterior is skewed and at times has two modes."""

    shares: Floats
    centres: Floats
    roots: Floats

    @classmethod
    def fit(cls, points: Floats) -> Self:
        """A few EM steps from slices along the main axis. It need only be roughly right."""
        points = points[:, :: max(points.shape[1] // POINTS_FITTED, 1)]
        count = points.shape[1]
        components = int(np.clip(count // POINTS_PER_COMPONENT, 1, COMPONENTS))
        floor = 1e-3 * points.var(axis=1) + 1e-12
        standard = (points - points.mean(axis=1, keepdims=True)) / np.sqrt(floor)[:, None]
        ranks = (np.linalg.eigh(standard @ standard.T)[1][:, -1] @ standard).argsort().argsort()
        memberships = np.equal.outer(np.arange(components), ranks * components // count) * 1.0
        for _ in range(FITTING_STEPS if components > 1 else 1):
            # Every component keeps a little of every point, so that none can collapse.
            memberships += 5 / count
            totals = memberships.sum(axis=1)
            centres = memberships @ points.T / totals[:, None]
            roots = [
                _covariance_root(points - centre[:, None], weights, floor)
                for centre, weights in zip(centres, memberships, strict=True)
            ]
            mixture = cls(totals / totals.sum(), centres, np.array(roots))
            memberships, _ = mixture._densities(points)
            memberships /= memberships.sum(axis=0)
        return mixture

    def _densities(self, points: Floats) -> tuple[Floats, float]:
        """Each component's share of the density, and the log of a factor left out of them all."""
        whiteners = np.linalg.inv(self.roots)
        heights = np.log(self.shares) + np.log(np.einsum("kii->ki", whiteners)).sum(axis=1)
        distances = np.empty((len(self.shares), points.shape[1]))
        for row, (whitener, centre) in enumerate(zip(whiteners, self.centres, strict=True)):
            white = whitener @ (points - centre[:, None])
            distances[row] = np.einsum("ij,ij->j", white, white)
        power = (DEGREES_OF_FREEDOM + len(points)) / 2
        logs = (heights - heights.max())[:, None] - power * np.log1p(distances / DEGREES_OF_FREEDOM)
        gammas = math.lgamma(power) - math.lgamma(DEGREES_OF_FREEDOM / 2)
        volume = len(points) / 2 * math.log(DEGREES_OF_FREEDOM * math.pi)
        return np.asarray(np.exp(logs)), float(heights.max()) + gammas - volume

    def log_density(self, points: Floats) -> Floats:
        """With every constant, since the evidence depends on it."""
        densities, log_factor = self._densities(points)
        return np.asarray(np.log(densities.sum(axis=0)) + log_factor)

    def sample(self, count: int, random: np.random.Generator) -> Floats:
        """Points as columns, shuffled so that no group gets a component of its own."""
        sizes = random.multinomial(count, self.shares)
        parts = []
        for size, centre, root in zip(sizes, self.centres, self.roots, strict=True):
            stretch = np.sqrt(DEGREES_OF_FREEDOM / random.chisquare(DEGREES_OF_FREEDOM, size))
            shocks = random.standard_normal((len(centre), size))
            parts.append(centre[:, None] + root @ shocks * stretch)
        return np.hstack(parts).take(random.permutation(count), axis=1)
