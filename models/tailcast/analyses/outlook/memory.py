"""Discounted sums of the past, and the regressions that are learned from them.

Given n rows of outcomes, each function returns n + 1 rows, of which row t uses only the outcomes
before t. Missing outcomes count for nothing. Rows are summed in order, so later data change no bit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tailcast.analyses.outlook.recipe import Prior
from tailcast.numerics.arrays import Floats


@dataclass(frozen=True)
class Memory:
    half_life: float
    """In rows; infinite for no discount."""
    size: int | None = None
    """Rows older than this are forgotten altogether."""

    def total(self, outcomes: Floats) -> Floats:
        from scipy.signal import lfilter

        decay = 0.5 ** (1 / self.half_life)
        known = np.zeros((len(outcomes) + 1, *outcomes.shape[1:]))
        np.copyto(known[1:], outcomes, where=np.isfinite(outcomes))
        totals: Floats = np.ascontiguousarray(lfilter([1.0], [1.0, -decay], known, axis=0))
        if self.size:
            totals[self.size :] -= decay**self.size * totals[: -self.size]
        return totals

    def mean(self, outcomes: Floats) -> Floats:
        """NaN where nothing is remembered."""
        weights = self.total(np.isfinite(outcomes).astype(np.float64))
        return self.total(outcomes) / np.where(weights > 1e-9, weights, np.nan)


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares


def combined(features: Floats, coefficients: Floats) -> Floats:
    """Each row's inner product. A matrix product's last bits would depend on the rows around it."""
    products: Floats = np.ascontiguousarray(features * coefficients).sum(axis=-1)
    return products


def shrunk_regression(
    features: Floats, outcomes: Floats, precision: float, priors: Sequence[Prior], memory: Memory
) -> Floats:
    """The posterior mean of the coefficients, for outcomes whose noise has this precision."""
    means, deviations = np.array(priors, dtype=np.float64).T
    surprises = outcomes - combined(features[:-1], means)
    known = np.where(np.isfinite(surprises)[:, None], features[:-1], np.nan)
    information = precision * memory.total(known[:, :, None] * known[:, None, :])
    evidence = precision * memory.total(known * surprises[:, None])
    shifts = np.linalg.solve(information + np.diag(deviations**-2.0), evidence[:, :, None])
    coefficients: Floats = means + shifts[:, :, 0]
    return coefficients


def shrunk_estimate(evidence: Floats, information: Floats, prior: Prior) -> tuple[Floats, Floats]:
    """The posterior mean of evidence / information, and about its variance.

    One time in twenty the prior is ten times as wide, so data that contradict it soon prevail.
    """
    variances = (prior.deviation * np.array([1, 10])) ** 2
    precisions = information[:, None] + 1 / variances
    surprise = (evidence - prior.mean * information)[:, None]
    log_odds = (surprise**2 / precisions - np.log(precisions * variances)) / 2
    variance = combined(softmax(log_odds + np.log([0.95, 0.05])), 1 / precisions)
    return prior.mean + surprise[:, 0] * variance, variance


def averaged_slopes(
    features: Floats, outcomes: Floats, precision: float, deviation: float, memory: Memory
) -> tuple[Floats, Floats]:
    """Each feature's slope, averaged over the models that have one feature or none, and the
    posterior probability of its model. Having none starts at even odds.
    """
    known = np.where(np.isfinite(outcomes)[:, None], features[:-1], np.nan)
    information = precision * memory.total(known**2) + deviation**-2.0
    evidence = precision * memory.total(known * outcomes[:, None])
    log_odds = (evidence**2 / information - np.log(information * deviation**2)) / 2
    log_odds -= np.log(max(features.shape[1], 1))
    chances = softmax(np.column_stack([log_odds, np.zeros(len(features))]))[:, :-1]
    return chances * evidence / information, chances
