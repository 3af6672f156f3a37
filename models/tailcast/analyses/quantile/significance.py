"""Whether a predictor moves the mean, and whether it moves any quantile."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tailcast.analyses.quantile.feedback import feedback_p_value
from tailcast.analyses.quantile.inference import CoefficientRow
from tailcast.forecasting.design import Design
from tailcast.numerics.regression import Regression, autocorrelation, regress


class OlsRow(NamedTuple):
    """One term of the least-squares regression for the mean."""

    method: str
    term: str
    n: int
    estimate: float
    std_error: float
    """Newey and West's."""
    r2: float
    p_value: float
    newey_west_p: float
    ols_p: float
    """The plain t-test."""


class SignificanceRow(NamedTuple):
    """Whether one term matters at any level, allowing for their number."""

    method: str
    term: str
    levels: int
    strongest_level: float
    smallest_p: float
    bonferroni_p: float
    wald_bonferroni_p: float | None


def score_p_values(fit: Regression) -> Iterator[float]:
    """Test each coefficient with White's variance from the model without it, and for feedback.

    Newey and West's is too noisy beside a persistent predictor, so autocorrelated residuals, where
    they are clear, widen the variance as they would for two AR(1) series.
    """
    serial = autocorrelation(fit.residuals)
    serial *= abs(serial) > 2 / np.sqrt(len(fit.residuals))
    for estimate, weights in zip(fit.coefficients, fit.influence.T, strict=True):
        size = weights @ weights
        scores = weights * (fit.residuals + estimate * weights / size)
        both = max(serial * (weights[1:] @ weights[:-1]) / size, 0)
        error = np.sqrt(scores @ scores * (1 + both) / (1 - both))
        yield feedback_p_value(estimate / error if error else 0.0, weights, fit.residuals)


def ols_rows(method: str, design: Design, predictors: Sequence[str]) -> Iterator[OlsRow]:
    """The usual predictive regression on a method's own predictors and rows."""
    own = [name for name in design.names if name in predictors]
    if not own:
        return
    fit = regress(design.target, design.regressors[:-1, : len(own)])
    tested = zip(
        ["const", *own],
        fit.coefficients,
        fit.std_errors("newey_west"),
        score_p_values(fit),
        fit.p_values("newey_west"),
        fit.p_values("ols"),
        strict=True,
    )
    for term, estimate, error, *p_values in tested:
        yield OlsRow(method, term, len(design), estimate, error, fit.r2, *p_values)


def significance_rows(coefficients: Iterable[CoefficientRow]) -> Iterator[SignificanceRow]:
    """Bonferroni's test that a slope is 0 at every level."""
    by_term = defaultdict(list)
    for row in coefficients:
        if row.term not in ("const", "lag_quantile"):
            by_term[row.method, row.term].append(row)
    for (method, term), rows in by_term.items():
        scores, walds = np.array([(row.p_value, row.wald_p) for row in rows], dtype=np.float64).T
        if np.isnan(scores).all():
            continue
        strongest, smallest = rows[np.nanargmin(scores)].level, np.nanmin(scores)
        bonferroni, wald = np.minimum(len(rows) * np.fmin.reduce([scores, walds], axis=1), 1)
        yield SignificanceRow(method, term, len(rows), strongest, smallest, bonferroni, wald)
