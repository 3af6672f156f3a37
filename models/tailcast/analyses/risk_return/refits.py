"""The block bootstrap that refits every model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tailcast.analyses.risk_return.shape import Grouping, sort_into_groups
from tailcast.analyses.risk_return.spec import RiskReturnSpec
from tailcast.analyses.risk_return.system import RELATIONS, Model, Observations, fit_system
from tailcast.errors import FitError
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.bootstrap import default_block_length, stationary_indices
from tailcast.numerics.execution import Execution, random_stream
from tailcast.numerics.regression import regress

# More curves would cost memory and hardly move a band.
_MOST_CURVES = 999

Grids = Mapping[tuple[str, str], Floats]
"""By model and term, the values at which partial dependence is reported."""


def block_length(spec: RiskReturnSpec, observations: Observations) -> int:
    """The mean number of rows in a block, which is fewer at longer horizons."""
    if spec.block_length is None:
        return default_block_length(len(observations.periods))
    return max(1, round(spec.block_length / observations.horizon))


def strata(models: Mapping[str, Model], rows: int) -> list[Ints]:
    """Rows that the same models use. Resampling within them keeps every model's sample size."""
    pattern = np.zeros(rows, dtype=np.int64)
    for bit, model in enumerate(models.values()):
        pattern[model.rows] += 1 << bit
    return [np.flatnonzero(pattern == value) for value in np.unique(pattern)]


def refit(
    spec: RiskReturnSpec, observations: Observations, parts: Sequence[Ints], draw: int
) -> dict[str, Model]:
    """Both stages on one resample, drawn within each of `parts`."""
    streams = partial(random_stream, spec.seed, "bootstrap", observations.horizon, draw)
    stream, length = streams("rows"), block_length(spec, observations)
    rows = [part[stationary_indices(stream, len(part), length, 1)[0]] for part in parts]
    return fit_system(observations, spec.boosting.for_draws, streams, np.concatenate(rows))


def _linear_coefficients(model: Model) -> Floats:
    try:
        return regress(model.data.outcome, model.data.regressors).coefficients
    except FitError:
        return np.full(len(model.data.terms) + 1, np.nan)


@dataclass(frozen=True, eq=False)
class Refits:
    """One row a draw. All are empty without a bootstrap."""

    means: Mapping[Grouping, Floats]
    curves: Mapping[tuple[str, str], Floats]
    coefficients: Mapping[str, Floats]


def bootstrap(
    spec: RiskReturnSpec,
    observations: Observations,
    models: Mapping[str, Model],
    tested: Sequence[Grouping],
    grids: Grids,
    execution: Execution,
) -> Refits:
    """Keeps only the group means, curves and linear coefficients of each refit."""
    if not spec.bootstraps or not (tested or grids):
        return Refits({}, {}, {})
    parts = strata(models, len(observations.periods))
    relations = [name for name in models if name in RELATIONS and grids]

    def one_draw(draw: int) -> Refits:
        again = refit(spec, observations, parts, draw)
        curves = {
            (name, term): again[name].dependence.effect(again[name].data.terms.index(term), grid)
            for (name, term), grid in grids.items()
            if draw < _MOST_CURVES
        }
        means = {grouping: sort_into_groups(again, grouping).means for grouping in tested}
        slopes = {name: _linear_coefficients(again[name]) for name in relations}
        return Refits(means, curves, slopes)

    draws = execution.map(one_draw, range(spec.bootstraps))
    return Refits(
        {key: np.array([draw.means[key] for draw in draws]) for key in tested},
        {key: np.array([draw.curves[key] for draw in draws[:_MOST_CURVES]]) for key in grids},
        {key: np.array([draw.coefficients[key] for draw in draws]) for key in relations},
    )
