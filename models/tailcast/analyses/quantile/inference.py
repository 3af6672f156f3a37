"""Standard errors and tests for one level's coefficients.

Where the true quantile hardly moves, its persistence is not identified. The fit then picks the
persistence at which a predictor looks best, and the usual t-test rejects far too often. The default
p-values are rank-score tests (Gutenbrunner, Jureckova, Koenker and Portnoy 1993) that allow for it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, owens_t, stdtrit

from tailcast.analyses.quantile.feedback import feedback_bias, feedback_p_value, shifted_p_value
from tailcast.analyses.quantile.model import MOST_PERSISTENCE, QuantileModel
from tailcast.core.results import State
from tailcast.numerics.arrays import Floats
from tailcast.numerics.quantiles.regression import free_densities, sandwich_covariance
from tailcast.numerics.regression import normal_cutoff

_Z95 = normal_cutoff(0.05)
_GRID = np.linspace(0, np.arctanh(MOST_PERSISTENCE), 25)
_STATIC = np.zeros(1)
# The memory that the test for any persistence at all is most alert to.
_TRIAL_PERSISTENCE = 0.8


class CoefficientRow(NamedTuple):
    """One term at one level, with a rank-score p-value and a 95% interval."""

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
        """Whether the persistence is at an end of its range, where it has no error."""
        return self.persistence in (0, MOST_PERSISTENCE)

    def residuals(self) -> Floats:
        """Exactly 0 on the rows that the fit was drawn through."""
        residuals = self.target - self.fitted
        residuals[np.abs(residuals) < 1e-7 * self.target.std()] = 0
        return residuals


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


def row_densities(fit: LevelFit) -> Floats:
    """At the fitted quantile. A persistence is one more term that is drawn through a row."""
    terms = len(fit.columns) + (fit.persistence is not None)
    return free_densities(fit.residuals(), fit.level, terms)


def _grid_through(*persistences: float) -> Floats:
    # An optimum is often a kink, and rounding noise would decide which side's duals it gets.
    return np.unique(np.round(np.append(_GRID, np.arctanh(persistences)), 4))


def _excess_loss(losses: Floats, level: float, density: float) -> Floats:
    """Summed losses over the least, on the scale of a likelihood-ratio statistic."""
    excess: Floats = 2 * density * (losses - losses.min()) / (level * (1 - level))
    return excess


def gradient(fit: LevelFit) -> Floats:
    """The fitted quantile's derivatives, rows by coefficients; a free persistence comes last."""
    from tailcast.analyses.quantile.path_kernels import filter_columns

    drivers = fit.columns
    if fit.persistence is not None and not fit.at_bound:
        drivers = np.vstack([drivers, np.append(fit.initial, fit.fitted[:-1])])
    return filter_columns(drivers, fit.persistence or 0.0).T


def standard_errors(fit: LevelFit, densities: Floats) -> Floats:
    """One per column, then the persistence's, which is NaN when absent or held at a bound.

    The sandwich sees only the loss's curvature at the optimum. If the persistences that the loss
    cannot reject span more than its interval, that interval is widened to their span, and the other
    coefficients take their share of the added variance.
    """
    from tailcast.analyses.quantile.kernels import profile_at

    covariance = sandwich_covariance(gradient(fit), densities, fit.level)
    if fit.persistence is None or fit.at_bound:
        return np.append(np.sqrt(np.diag(covariance)), np.nan)
    grid = _grid_through(fit.persistence)
    losses, _ = profile_at(fit.columns, fit.target, fit.level, fit.initial, grid)
    rejected = _excess_loss(losses, fit.level, densities.mean()) > _Z95**2
    added = max((np.ptp(np.tanh(grid[~rejected])) / (2 * _Z95)) ** 2 - covariance[-1, -1], 0)
    errors: Floats = np.sqrt(
        np.diag(covariance) + added * (covariance[-1] / covariance[-1, -1]) ** 2
    )
    return errors


def chance_of_exceeding(thresholds: Floats, correlations: Floats) -> float:
    """Hunter's (1976) bound on any Z passing its threshold, in a chain of standard normals."""
    thresholds = np.maximum(thresholds, 1e-6)
    here, there = thresholds[:-1], thresholds[1:]
    apart = np.sqrt(np.maximum(1 - correlations**2, 1e-12))
    crossings = owens_t(here, (there - correlations * here) / (here * apart)) + owens_t(
        there, (here - correlations * there) / (there * apart)
    )
    chance = (ndtr(-thresholds[0]) + ndtr(-thresholds[-1])) / 2 + crossings.sum()
    return float(np.maximum(chance, ndtr(-thresholds.min())))


def _best_persistence(fit: LevelFit) -> float:
    from tailcast.analyses.quantile.kernels import fit_dynamic_windows

    window = np.array([0]), np.array([len(fit.target)])
    level, initial = np.array([fit.level]), np.array([[fit.initial]])
    _, persistences, _ = fit_dynamic_windows(
        fit.columns, fit.target, *window, level, initial, 0, MOST_PERSISTENCE
    )
    return float(persistences.item())


def column_p_value(fit: LevelFit, column: int, density: float) -> float:
    """Test that one regressor's coefficient is 0.

    At each persistence, the model without it gives a rank score Z and an excess loss D in
    chi-squared units. The statistic is the largest Z^2 - D, and its null distribution is taken
    given D (as in Andrews and Mikusheva 2016). If the data pin the persistence down, that is
    chi-squared; if not, it pays for the search.
    """
    from tailcast.analyses.quantile.kernels import profile_at
    from tailcast.analyses.quantile.score_kernels import normal_scores, rank_scores

    others, tested = np.delete(fit.columns, column, axis=0), fit.columns[column]
    grid = _STATIC
    if fit.persistence is not None:
        grid = _grid_through(fit.persistence, _best_persistence(fit._replace(columns=others)))
    losses, duals = profile_at(others, fit.target, fit.level, fit.initial, grid)
    scores, correlations, weights = rank_scores(np.vstack([others, tested]), duals, grid)
    scores = normal_scores(scores, weights, fit.level)
    bias = feedback_bias(tested, duals[losses.argmin()], np.tanh(grid))
    if fit.persistence is None:
        return shifted_p_value(scores[0], bias[0])
    excess = _excess_loss(losses, fit.level, density)
    reach = np.sqrt((scores**2 - excess).max() + excess)
    sides = [chance_of_exceeding(reach + shift, correlations[1:]) for shift in (-bias, bias)]
    return float(np.minimum(sum(sides), 1))


def persistence_p_value(fit: LevelFit) -> float:
    """Test for no persistence: would any regressor's smoothed past improve the static model?"""
    from tailcast.analyses.quantile.path_kernels import filter_columns

    regressors = fit.columns[1:] - fit.columns[1:].mean(axis=1, keepdims=True)
    p_values = [
        column_p_value(
            fit._replace(columns=np.vstack([fit.columns, past]), persistence=None), -1, np.nan
        )
        for past in filter_columns(regressors, _TRIAL_PERSISTENCE)
    ]
    return min(len(p_values) * min(p_values), 1.0)


def constant_p_value(fit: LevelFit, statistic: float) -> float:
    """The constant's t-test, allowing for the bias that it takes from the slopes."""
    others = np.linalg.qr(fit.columns[1:].T)[0]
    weights = 1 - others @ others.sum(axis=0)
    hits = np.where(fit.residuals() < 0, fit.level - 1, fit.level)
    return feedback_p_value(statistic, weights, hits, fit.persistence or 0.0)


def coefficient_rows(
    model: QuantileModel, estimates: Floats, fit: LevelFit
) -> Iterator[CoefficientRow]:
    """The constant, each regressor and any persistence, at one level."""
    densities = row_densities(fit)
    errors = standard_errors(fit, densities)
    # In a tail the density rests on few rows, so intervals take Satterthwaite's degrees of freedom.
    multiplier = stdtrit(densities.sum() ** 2 / (2 * densities @ densities), 0.975)

    def row(term: str, estimate: float, error: float, p_value: float) -> CoefficientRow:
        margin, wald_p = multiplier * error, 2 * ndtr(-abs(estimate / error))
        return CoefficientRow(
            model.method,
            fit.level,
            term,
            estimate,
            error,
            p_value,
            estimate - margin,
            estimate + margin,
            wald_p,
            term == "lag_quantile" and fit.at_bound,
        )

    as_normal = estimates[0] / errors[0] * _Z95 / multiplier
    yield row("const", estimates[0], errors[0], constant_p_value(fit, as_normal))
    for column, name in enumerate(model.design.names, 1):
        p_value = column_p_value(fit, column, float(densities.mean()))
        yield row(name, estimates[column], errors[column], p_value)
    if fit.persistence is not None:
        p_value = np.nan if fit.at_bound else persistence_p_value(fit)
        yield row("lag_quantile", fit.persistence, errors[-1], p_value)
