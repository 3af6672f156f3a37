"""Discounted sums of the past, and the regressions that are learned from them.

Given n rows of outcomes, each function returns n + 1 rows, of which row t uses only the outcomes
before t. Missing outcomes count for nothing. Rows are summed in order, so later data change no bit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tailcast.analyses.outlook.recipe import DEGREES, DEVIATIONS, Prior
from tailcast.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Memory:
    """How fast the past is forgotten."""

    half_life: float
    """In rows; infinite for no discount."""
    size: int | None = None
    """Rows older than this are forgotten altogether."""

    @property
    def _terms(self) -> tuple[float, int]:
        return 0.5 ** (1 / self.half_life), self.size or 0

    def total(self, outcomes: Floats, counting: bool = False) -> Floats:
        """The discounted sum of the outcomes, or their discounted number."""
        from tailcast.analyses.outlook.kernels import discounted_totals

        totals = discounted_totals(_as_table(outcomes), *self._terms, counting)
        return totals.reshape(len(totals), *outcomes.shape[1:])

    def mean(self, outcomes: Floats) -> Floats:
        """NaN where nothing is remembered."""
        from tailcast.analyses.outlook.kernels import discounted_means

        means = discounted_means(_as_table(outcomes), *self._terms)
        return means.reshape(len(means), *outcomes.shape[1:])

    def total_of_rows(self, table: Floats, positions: Floats, stops: Ints) -> Floats:
        """`total` at the ascending `stops`, for outcomes that lie between two rows of a table."""
        from tailcast.analyses.outlook.kernels import discounted_lookups

        return discounted_lookups(table, positions, *self._terms, np.array(stops))


def _as_table(outcomes: Floats) -> Floats:
    """One kind of array, so that a kernel is compiled once."""
    return np.array(outcomes, dtype=np.float64, order="C").reshape(len(outcomes), -1)


@dataclass(frozen=True)
class Clock:
    """Turns half-lives in months into rows of the target."""

    rows_per_month: float
    size: int | None

    def long(self, months: float) -> Memory:
        """For what is learned, which a rolling window limits."""
        return Memory(months * self.rows_per_month, self.size)

    def short(self, months: float) -> Memory:
        """A volatility filter's best length grows with the root of the sampling rate (Nelson and
        Foster 1994).
        """
        return Memory(months * self.rows_per_month**0.5)


def student_log_density(errors: Floats, logs: Floats) -> Floats:
    """Up to a constant, for errors whose standard deviations have these logs."""
    squares = (errors * np.exp(-logs)) ** 2
    return -logs - (DEGREES + 1) / 2 * np.log1p(squares / (DEGREES - 2))


def after_warm_up(values: Floats, rows: int) -> Floats:
    """Blank until `rows` values have been seen."""
    return np.where(np.cumsum(np.isfinite(values), axis=0) > rows, values, np.nan)


def or_zero(values: Floats) -> Floats:
    """0 where a value is missing, in a fraction of the time that `np.nan_to_num` takes."""
    return np.where(np.isfinite(values), values, 0)


def log_relative(recent: Floats, usual: Floats) -> Floats:
    """The floor keeps a run of stale prices from forecasting no risk at all."""
    return np.log(0.1 + 0.9 * recent / usual)


def typical_size(errors: Floats, returns: Floats, memory: Memory) -> Floats:
    """A robust standard deviation of the errors; NaN while the returns have not varied."""
    size = DEVIATIONS * memory.mean(np.abs(errors))
    return np.where(size > 1e-6 * Memory(np.inf).mean(np.abs(returns)), size, np.nan)


def group_effects(
    outcomes: Floats, groups: Ints, count: int, prior_rows: float, memory: Memory
) -> Floats:
    """Each group's mean outcome, shrunk toward zero by so many rows."""
    by_group = np.where(groups[:-1, None] == np.arange(count), outcomes[:, None], np.nan)
    return memory.total(by_group) / (memory.total(by_group, counting=True) + prior_rows)


def softmax(scores: Floats) -> Floats:
    """Each row of log odds as probabilities."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares


def combined(features: Floats, coefficients: Floats) -> Floats:
    """Each row's inner product. A matrix product's last bits would depend on the rows around it."""
    products: Floats = np.vecdot(np.ascontiguousarray(features), np.ascontiguousarray(coefficients))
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
    information += np.diag(deviations**-2.0)
    if len(priors) == 1:
        # LAPACK's cost for each row is many times that of a division.
        return np.asarray(means + evidence / information[:, 0])
    coefficients: Floats = means + np.linalg.solve(information, evidence[:, :, None])[:, :, 0]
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
    if not features.size:
        return features, features
    known = np.where(np.isfinite(outcomes)[:, None], features[:-1], np.nan)
    information = precision * memory.total(known**2) + deviation**-2.0
    evidence = precision * memory.total(known * outcomes[:, None])
    log_odds = (evidence**2 / information - np.log(information * deviation**2)) / 2
    log_odds -= np.log(features.shape[1])
    chances = softmax(np.column_stack([log_odds, np.zeros(len(features))]))[:, :-1]
    return chances * evidence / information, chances
