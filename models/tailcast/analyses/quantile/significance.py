"""Whether a predictor moves the mean, and whether it moves any quantile."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tailcast.analyses.quantile.inference import CoefficientRow
from tailcast.numerics.design import Design
from tailcast.numerics.regression import regress


class OlsRow(NamedTuple):
    method: str
    term: str
    n: int
    estimate: float
    std_error: float
    """Newey and West's."""
    p_value: float
    r2: float


class SignificanceRow(NamedTuple):
    method: str
    term: str
    levels: int
    strongest_level: float
    smallest_p: float
    bonferroni_p: float
    wald_bonferroni_p: float | None


def ols_rows(method: str, design: Design, predictors: Sequence[str]) -> Iterator[OlsRow]:
    """The usual predictive regression on a method's own predictors and rows."""
    own = [name for name in design.names if name in predictors]
    if not own:
        return
    fit = regress(design.target, design.regressors[:-1, : len(own)])
    tested = fit.coefficients, fit.std_errors("newey_west"), fit.p_values("newey_west")
    for term, estimate, error, p_value in zip(["const", *own], *tested, strict=True):
        yield OlsRow(method, term, len(design), estimate, error, p_value, fit.r2)


def significance_rows(coefficients: Iterable[CoefficientRow]) -> Iterator[SignificanceRow]:
    """Bonferroni's test that a slope is 0 at every level."""
    by_term = defaultdict(list)
    for row in coefficients:
        if row.term not in ("const", "lag_quantile"):
            by_term[row.method, row.term].append(row)
    for (method, term), rows in by_term.items():
        p_values = np.array([(row.p_value, row.wald_p) for row in rows], dtype=np.float64)
        if np.isnan(p_values[:, 0]).all():
            continue
        smallest = np.fmin.reduce(p_values)
        bonferroni, wald = np.minimum(len(rows) * smallest, 1)
        strongest = rows[np.nanargmin(p_values[:, 0])].level
        yield SignificanceRow(method, term, len(rows), strongest, smallest[0], bonferroni, wald)
