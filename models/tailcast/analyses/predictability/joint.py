"""The IVX test of all the predictors in one regression."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from tailcast.analyses.predictability.ivx import ivx
from tailcast.analyses.predictability.methods import TEST_ROWS
from tailcast.analyses.predictability.spec import PredictabilitySpec
from tailcast.data.calendars import ordinals
from tailcast.forecasting.design import Design
from tailcast.numerics.arrays import Floats
from tailcast.numerics.regression import normal_p_values

_ROWS_PER_PREDICTOR = 5


class JointRow(NamedTuple):
    """The test that every slope is zero, at one horizon."""

    horizon: int
    n: int
    df: int
    ivx_wald: float
    ivx_p: float


class JointSlopeRow(NamedTuple):
    """One predictor's slope with the others held fixed."""

    predictor: str
    horizon: int
    ivx_slope: float
    std_error: float
    p_value: float


class Joint(NamedTuple):
    """The rows of both joint tables, and a note if predictors or the test were left out."""

    tests: list[JointRow]
    slopes: list[JointSlopeRow]
    note: str | None = None


def _independent(columns: Floats) -> list[int]:
    """The columns that are not a linear function of those before them."""
    basis, kept = np.full((1, len(columns)), len(columns) ** -0.5), []
    for index, column in enumerate(columns.T):
        shifted = column - column[0]
        remainder = shifted - basis @ shifted @ basis
        length = np.linalg.norm(remainder)
        if length > 1e-5 * np.linalg.norm(shifted):
            basis = np.vstack([basis, remainder / length])
            kept.append(index)
    return kept


def joint_test(spec: PredictabilitySpec, designs: Mapping[str, Design]) -> Joint:
    """On the rows that all predictors cover."""
    names, spans = list(designs), [ordinals(design.periods) for design in designs.values()]
    shared = reduce(lambda a, b: np.intersect1d(a, b, assume_unique=True), spans)
    too_few = Joint([], [], "The predictors share too few rows for a joint test.")
    if len(shared) < max(TEST_ROWS, _ROWS_PER_PREDICTOR * max(len(names), spec.horizons[-1])):
        return too_few
    positions = [np.searchsorted(span, shared) for span in spans]
    target = designs[names[0]].target[positions[0]]
    regressors = np.hstack(
        [
            design.regressors[np.append(rows, rows[-1] + 1)]
            for design, rows in zip(designs.values(), positions, strict=True)
        ]
    )
    kept = _independent(regressors[:-1])
    if not kept or not np.ptp(target):
        return too_few
    tests, slopes = [], []
    fits = ivx(target, regressors[:, kept], spec.horizons)
    for horizon, fit in zip(spec.horizons, fits, strict=True):
        tests.append(JointRow(horizon, len(target) - horizon + 1, len(kept), fit.wald, fit.p_value))
        p_values = normal_p_values(fit.slopes, fit.std_errors)
        found = zip(kept, fit.slopes, fit.std_errors, p_values, strict=True)
        slopes += [JointSlopeRow(names[column], horizon, *rest) for column, *rest in found]
    if redundant := [name for column, name in enumerate(names) if column not in kept]:
        note = f"The joint test leaves out {', '.join(redundant)}, which the others determine."
        return Joint(tests, slopes, note)
    return Joint(tests, slopes)
