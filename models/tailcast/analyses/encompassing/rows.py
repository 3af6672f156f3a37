"""The tables' columns. A mean forecast's `level` is null."""

from typing import Literal, NamedTuple

import pandas as pd

from tailcast.evaluation.zones import Zone

Verdict = Literal["candidate", "benchmark", "combine", "cannot_tell"]


class WeightRow(NamedTuple):
    """One term of the best combination of a candidate and the benchmark."""

    candidate: str
    level: float | None
    term: str
    """`const`, `candidate` or `benchmark`."""
    estimate: float
    std_error: float | None
    p_value: float | None
    """Against a weight of zero."""
    lower: float | None
    upper: float | None
    gmm_estimate: float | None = None
    gmm_std_error: float | None = None
    gmm_p_value: float | None = None


class EncompassingRow(NamedTuple):
    """Both directions of the test, for one candidate at one level."""

    candidate: str
    benchmark: str
    level: float | None
    n: int
    test: Literal["giacomini_komunjer", "harvey_leybourne_newbold", "clark_west"] | None = None
    candidate_statistic: float | None = None
    benchmark_statistic: float | None = None
    candidate_encompasses_p: float | None = None
    benchmark_encompasses_p: float | None = None
    df: int = 0
    verdict: Verdict = "cannot_tell"
    gmm_candidate_encompasses_p: float | None = None
    gmm_benchmark_encompasses_p: float | None = None
    gmm_converged: bool | None = None
    note: str | None = None


class ScoreRow(NamedTuple):
    """One forecast's loss and, for a quantile, its coverage."""

    method: str
    measure: str
    level: float | None
    n: int
    loss: float
    """Mean tick loss, or mean squared error."""
    skill: float | None
    """The share of the benchmark's loss saved over the same periods."""
    hits: int | None = None
    breaches: int | None = None
    few_breaches: bool | None = None
    coverage: float | None = None
    zone: Zone | None = None
    kupiec_p: float | None = None
    christoffersen_p: float | None = None
    dq_p: float | None = None


class ComparisonRow(NamedTuple):
    """Whether a candidate's loss differs from the benchmark's, overall or for a time."""

    candidate: str
    level: float | None
    n: int
    loss: float
    benchmark_loss: float
    better: Literal["candidate", "benchmark", "cannot_tell"] = "cannot_tell"
    diebold_mariano: float | None = None
    """Positive when the candidate's loss is lower."""
    diebold_mariano_p: float | None = None
    diebold_mariano_asymptotic_p: float | None = None
    clark_west_p: float | None = None
    fluctuation: float | None = None
    fluctuation_p: float | None = None
    window: int | None = None


class FluctuationRow(NamedTuple):
    """One rolling window of a candidate's lead over the benchmark."""

    candidate: str
    level: float | None
    period: pd.Period
    """The last in the window."""
    statistic: float
    critical_value: float
    published_critical_value: float
    loss_saved: float
    """The benchmark's loss less the candidate's, summed from the first period."""


class ConfidenceRow(NamedTuple):
    """Whether a method may be the best, over the periods that all of them share."""

    method: str
    level: float | None
    n: int
    loss: float
    p_value: float | None
    included: bool
    bootstrap_p_value: float | None


class SourceRow(NamedTuple):
    """Where a forecast came from, and the span over which it was compared."""

    method: str
    source: str
    is_benchmark: bool
    first: pd.Period
    last: pd.Period
    n: int
    live: int | None
    """How many of the periods a saved model forecast in real time."""
