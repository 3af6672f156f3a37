"""The `coefficients` table: the parameters as a reader knows them, with robust errors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tailcast.analyses.regime.fitted import Fitted
from tailcast.analyses.regime.model import Parameters, degrees_of_freedom
from tailcast.numerics.arrays import Floats
from tailcast.numerics.regression import normal_p_values


class CoefficientRow(NamedTuple):
    """One term of one regime's equation, in the data's units."""

    series: str
    regime: str
    equation: str
    term: str
    estimate: float
    std_error: float | None
    p_value: float | None
    classical_std_error: float | None
    """From the Hessian alone, where `std_error` rests on the sandwich."""
    at_bound: bool
    """The data set no limit on it, as for a move that never happens, so it has no error."""


class _Equation(NamedTuple):
    regime: str
    name: str
    terms: tuple[str, ...]
    values: Floats
    """Points by terms."""
    is_tested: bool = True


def _legs(regime: str, terms: tuple[str, ...], own: Parameters, size: Floats) -> list[_Equation]:
    """The long leg is the spread plus the short one. `size` holds the two errors' deviations."""
    spread, short = own.coefficients[:, 0], own.coefficients[:, 1]
    shared, separate = size[:, 1:] * own.loadings, size[:, 1:]
    short_size, long_size = np.hypot(shared, separate), np.hypot(size[:, :1] + shared, separate)
    correlation = (shared * size[:, :1] + short_size**2) / (short_size * long_size)
    return [
        _Equation(regime, "long_mean", terms, spread + short),
        _Equation(regime, "short_mean", terms, short),
        _Equation(regime, "long_volatility", ("sigma",), long_size, False),
        _Equation(regime, "short_volatility", ("sigma",), short_size, False),
        _Equation(regime, "legs", ("correlation",), correlation),
    ]


def _equations(fitted: Fitted, points: Parameters) -> Iterator[_Equation]:
    model = fitted.forecaster.model
    predictors, drivers = ("const", *model.predictors), ("const", *model.drivers)
    degrees = degrees_of_freedom(points.tail) if model.student else np.array(np.inf)
    for k, regime in enumerate(fitted.regimes):
        own = Parameters._make([*(block[:, k] for block in points[:-1]), points.tail])
        size = np.exp(own.log_scales) / np.sqrt(1 - 2 / degrees)
        yield _Equation(regime, "mean", predictors, own.coefficients[:, 0])
        yield _Equation(regime, "volatility", ("sigma",), size[:, :1], False)
        if model.equations == 2:
            yield from _legs(regime, predictors, own, size)
        if model.regimes == 2:
            yield _Equation(regime, "transition", drivers, -own.moves[:, 0])
        else:
            for move, other in enumerate(name for name in fitted.regimes if name != regime):
                yield _Equation(regime, f"transition_to_{other}", drivers, own.moves[:, move])
    if model.student:
        yield _Equation("all", "errors", ("degrees_of_freedom",), degrees, False)


def coefficient_rows(fitted: Fitted) -> list[CoefficientRow]:
    """With errors by the delta method, since volatilities and legs are transformed."""
    equations = list(_equations(fitted, fitted.curvature.nearby()))
    values = np.hstack([equation.values for equation in equations])
    errors, classical = fitted.curvature.standard_errors(values, fitted.probabilities.smoothed)
    estimates, p_values = values[0], normal_p_values(values[0], errors)
    cells = [(equation, term) for equation in equations for term in equation.terms]
    return [
        CoefficientRow(
            series=fitted.series,
            regime=equation.regime,
            equation=equation.name,
            term=term,
            estimate=estimates[at],
            std_error=errors[at],
            p_value=p_values[at] if equation.is_tested else None,
            classical_std_error=classical[at],
            at_bound=bool(np.isnan(errors[at])),
        )
        for at, (equation, term) in enumerate(cells)
    ]
