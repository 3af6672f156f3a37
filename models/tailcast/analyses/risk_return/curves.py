"""The fitted relations as tables: partial dependence with bands, and the straight-line version."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.risk_return.bands import band, flattening
from tailcast.analyses.risk_return.boosting import bin_columns
from tailcast.analyses.risk_return.refits import Grids, Refits
from tailcast.analyses.risk_return.spec import RiskReturnSpec
from tailcast.analyses.risk_return.system import RELATIONS, Model, Observations
from tailcast.core.tables import from_columns, from_rows, stack
from tailcast.errors import FitError
from tailcast.numerics.arrays import Floats
from tailcast.numerics.regression import regress

_GRID_POINTS = 51


def _grid(values: Floats) -> Floats:
    """The largest value in the bin of every second percentile, so that points follow the data."""
    codes = np.sort(bin_columns(values[:, None]).codes[0])
    chosen = np.unique(codes[np.linspace(0, len(codes) - 1, _GRID_POINTS).astype(int)])
    return np.sort(values)[np.searchsorted(codes, chosen, side="right") - 1]


def dependence_grids(models: Mapping[str, Model]) -> Grids:
    """Where each term's curve is reported: up to 51 points that follow the data."""
    return {
        (name, term): _grid(values)
        for name, model in models.items()
        for term, values in zip(model.data.terms, model.data.regressors.T, strict=True)
    }


class DependenceRow(NamedTuple):
    """One point on one term's curve, the other terms averaged out."""

    model: str
    term: str
    x: float
    value: float
    lower: float | None
    upper: float | None
    n: int
    """Rows above the previous x, up to this one."""
    share_below: float
    """Of the rows, at or below x."""


def dependence_table(
    spec: RiskReturnSpec,
    observations: Observations,
    models: Mapping[str, Model],
    grids: Grids,
    refits: Refits,
) -> pd.DataFrame:
    """Every curve on its grid, with a band if there are refits."""
    parts = []
    for (name, term), grid in grids.items():
        model = models[name]
        column = model.data.terms.index(term)
        below = np.searchsorted(np.sort(model.data.regressors[:, column]), grid, side="right")
        value = model.dependence.effect(column, grid)
        bias = flattening(observations, model, term, grid, spec)
        lower, upper = band(value, refits.curves.get((name, term)), bias)
        parts.append(
            from_columns(
                DependenceRow,
                model=name,
                term=term,
                x=grid,
                value=value,
                lower=lower,
                upper=upper,
                n=np.diff(below, prepend=0),
                share_below=below / len(model.rows),
            )
        )
    return stack(parts)


class LinearRow(NamedTuple):
    """One term of a relation's straight-line version."""

    model: str
    term: str
    estimate: float
    std_error: float
    t_statistic: float
    p_value: float
    bootstrap_std_error: float | None
    n: int
    r2: float


def _linear_rows(name: str, model: Model, draws: Floats | None) -> Iterator[LinearRow]:
    try:
        fit = regress(model.data.outcome, model.data.regressors)
    except FitError:
        return
    refitted = np.full(len(fit.coefficients), np.nan)
    if draws is not None and len(sound := draws[~np.isnan(draws[:, 0])]) > 1:
        refitted = sound.std(axis=0, ddof=1)
    for term, *numbers in zip(
        ("const", *model.data.terms),
        fit.coefficients,
        fit.std_errors("newey_west"),
        fit.t_statistics("newey_west"),
        fit.p_values("newey_west"),
        refitted,
        strict=True,
    ):
        yield LinearRow._make((name, term, *numbers, len(model.rows), fit.r2))


def linear_table(models: Mapping[str, Model], refits: Refits) -> pd.DataFrame:
    """Equations 11 and 12. A relation whose fitted series are collinear is left out."""
    rows = (
        row
        for name, model in models.items()
        if name in RELATIONS
        for row in _linear_rows(name, model, refits.coefficients.get(name))
    )
    return from_rows(LinearRow, rows)
