"""Standard errors and tests for one level's coefficients.

Where the true quantile hardly moves, its persistence is not identified. The fit then picks the
persistence at which a predictor looks best, and the usual t-test rejects far too often. The default
p-values are rank-score tests (Gutenbrunner, Jureckova, Koenker and Portnoy 1993) that allow for it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, owens_t

from tailcast.analyses.quantile.model import MOST_PERSISTENCE, QuantileModel
from tailcast.arrays import Floats
from tailcast.numerics.forecaster import State
from tailcast.numerics.quantile_regression import densities_at_quantile, sandwich_covariance

_GRID = np.linspace(0, np.arctanh(MOST_PERSISTENCE), 20)
_STATIC = np.zeros(1)
# The memory that the test for any persistence at all is most alert to.
_TRIAL_PERSISTENCE = 0.8


class CoefficientRow(NamedTuple):
    method: str
    level: float
    term: str
    estimate: float
    std_error: float | None
    p_value: float | None
    lower: float | None
    upper: float | None
    wald_p: float | None
    """From the estimate over its standard error, as the paper tests."""
    at_bound: bool


class LevelFit(NamedTuple):
    """One level's fit to a whole design."""

    level: float
    columns: Floats
    """The constant and the regressors, by rows."""
    target: Floats
    fitted: Floats
    initial: float
    persistence: float | None
    """None without dynamics."""

    @property
    def at_bound(self) -> bool:
        return self.persistence in (0, MOST_PERSISTENCE)


def level_fits(model: QuantileModel, state: State) -> list[LevelFit]:
    """Each level of a state that was fitted to all of the model's design."""
    columns, target = model.columns()[:, :-1].copy(), model.design.target.copy()
    paths = model.path(state, 0, np.arange(len(target)))
    return [
        LevelFit(
            level,
            columns,
            target,
            paths[:, a],
            float(state["initial"][a]),
            float(state["persistence"][a]) if model.dynamic else None,
        )
        for a, level in enumerate(model.levels.tolist())
    ]


def standard_errors(fit: LevelFit, densities: Floats) -> Floats:
    """One per column, then the persistence's, which is NaN when absent or held at a bound."""
    from tailcast.analyses.quantile.kernels import filter_columns

    is_free = fit.persistence is not None and not fit.at_bound
    drivers = (
        np.vstack([fit.columns, np.append(fit.initial, fit.fitted[:-1])])
        if is_free
        else fit.columns
    )
    gradient = filter_columns(drivers, fit.persistence or 0.0).T
    errors = np.sqrt(np.diag(sandwich_covariance(gradient, densities, fit.level)))
    return errors if is_free else np.append(errors, np.nan)


def chance_of_exceeding(thresholds: Floats, correlations: Floats) -> float:
    """Hunter's (1976) bound on any |Z| passing its threshold, in a chain of standard normals."""
    here, there = thresholds[:-1], thresholds[1:]
    apart = np.sqrt(np.maximum(1 - correlations**2, 1e-20))
    crossings = owens_t(here, (there - correlations * here) / (here * apart)) + owens_t(
        there, (here - correlations * there) / (there * apart)
    )
    chance = ndtr(-thresholds[0]) + ndtr(-thresholds[-1]) + 2 * crossings.sum()
    return float(np.clip(chance, 2 * ndtr(-thresholds.min()), 1))


def column_p_value(fit: LevelFit, column: int, density: float) -> float:
    """Test that one regressor's coefficient is 0.

    At each persistence, the model without it gives a rank score Z and an excess loss D in
    chi-squared units. The statistic is the largest Z^2 - D, and its null distribution is taken
    given D (as in Andrews and Mikusheva 2016). If the data pin the persistence down, that is
    chi-squared; if not, it pays for the search.
    """
    from tailcast.analyses.quantile.kernels import scores_of_last_column

    reordered = np.vstack([np.delete(fit.columns, column, axis=0), fit.columns[column]])
    if fit.persistence is None:
        _, scores, _ = scores_of_last_column(reordered, fit.target, fit.level, 0.0, _STATIC)
        return float(2 * ndtr(-abs(scores[0])))
    grid = np.sort(np.append(_GRID, np.arctanh(fit.persistence)))
    losses, scores, correlations = scores_of_last_column(
        reordered, fit.target, fit.level, fit.initial, grid
    )
    excess = 2 * density * (losses - losses.min()) / (fit.level * (1 - fit.level))
    statistic = np.maximum((scores**2 - excess).max(), 1e-12)
    return chance_of_exceeding(np.sqrt(statistic + excess), correlations[1:])


def persistence_p_value(fit: LevelFit) -> float:
    """Test for no persistence: would any regressor's smoothed past improve the static model?"""
    from tailcast.analyses.quantile.kernels import filter_columns

    regressors = fit.columns[1:] - fit.columns[1:].mean(axis=1, keepdims=True)
    p_values = [
        column_p_value(
            fit._replace(columns=np.vstack([fit.columns, past]), persistence=None), -1, np.nan
        )
        for past in filter_columns(regressors, _TRIAL_PERSISTENCE)
    ]
    return min(len(p_values) * min(p_values), 1.0)


def coefficient_rows(
    model: QuantileModel, estimates: Floats, fit: LevelFit
) -> Iterator[CoefficientRow]:
    densities = densities_at_quantile(fit.target - fit.fitted, fit.level)
    errors = standard_errors(fit, densities)

    def row(term: str, estimate: float, error: float, p_value: float | None) -> CoefficientRow:
        margin, wald_p = ndtri(0.975) * error, 2 * ndtr(-abs(estimate / error))
        return CoefficientRow(
            model.method,
            fit.level,
            term,
            estimate,
            error,
            wald_p if p_value is None else p_value,
            estimate - margin,
            estimate + margin,
            wald_p,
            term == "lag_quantile" and fit.at_bound,
        )

    yield row("const", estimates[0], errors[0], None)
    for column, name in enumerate(model.design.names, 1):
        p_value = column_p_value(fit, column, float(densities.mean()))
        yield row(name, estimates[column], errors[column], p_value)
    if fit.persistence is not None:
        p_value = np.nan if fit.at_bound else persistence_p_value(fit)
        yield row("lag_quantile", fit.persistence, errors[-1], p_value)
