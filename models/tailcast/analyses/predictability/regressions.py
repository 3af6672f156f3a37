"""One row of evidence for each predictor and horizon."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tailcast.analyses.predictability.attribution import Attribution, attribute, searches
from tailcast.analyses.predictability.bias import Corrected, amihud_hurvich
from tailcast.analyses.predictability.ivx import ivx
from tailcast.analyses.predictability.least_squares import conventional, detrended
from tailcast.analyses.predictability.multiple_testing import adjusted_p_values
from tailcast.analyses.predictability.spec import PredictabilitySpec
from tailcast.core.inputs import Inputs
from tailcast.data.calendars import label
from tailcast.forecasting.design import Design
from tailcast.numerics.execution import Execution


class RegressionRow(NamedTuple):
    """All the evidence on one predictor at one horizon. The last part needs `trials`."""

    predictor: str
    horizon: int
    start: str
    end: str
    n: int
    autocorrelation: float
    std_dev: float
    slope: float
    t_ols: float
    t_newey_west: float
    lags: int
    r2: float
    corrected_slope: float
    corrected_t: float
    innovation_correlation: float
    detrended_slope: float
    detrended_t: float
    detrended_r2: float
    detrended_autocorrelation: float
    ivx_slope: float
    ivx_wald: float
    ivx_p: float
    adjusted_p: float
    predictable: bool
    assumed_persistence: float | None = None
    critical_t: float | None = None
    critical_t_error: float | None = None
    critical_r2: float | None = None
    critical_searches: int | None = None
    beyond_limit: bool | None = None
    beyond_critical_t: bool | None = None
    attributable: bool | None = None


def _predictability_rows(
    spec: PredictabilitySpec, inputs: Inputs, designs: Mapping[str, Design], execution: Execution
) -> Iterator[RegressionRow]:
    fits = [ivx(design.target, design.regressors, spec.horizons) for design in designs.values()]
    adjusted = adjusted_p_values(spec, list(designs.values()), fits, execution)
    for (name, design), own_fits, own_p in zip(designs.items(), fits, adjusted, strict=True):
        levels, series = design.regressors[:, 0], inputs.series[f"predictors.{name}"]
        for horizon, fit, adjusted_p in zip(spec.horizons, own_fits, own_p, strict=True):
            corrected = amihud_hurvich(design.target, levels) if horizon == 1 else Corrected()
            gap = detrended(design, series, spec.detrend_window, horizon)
            yield RegressionRow(
                predictor=name,
                horizon=horizon,
                start=label(design.periods[0]),
                end=label(design.periods[-1]),
                std_dev=float(np.std(levels[:-1], ddof=1)),
                **conventional(design.target, levels[:-1], horizon)._asdict(),
                corrected_slope=corrected.slope,
                corrected_t=corrected.t,
                innovation_correlation=corrected.innovation_correlation,
                detrended_slope=gap.slope,
                detrended_t=gap.t_newey_west,
                detrended_r2=gap.r2,
                detrended_autocorrelation=gap.autocorrelation,
                ivx_slope=fit.slopes[0],
                ivx_wald=fit.wald,
                ivx_p=fit.p_value,
                adjusted_p=adjusted_p,
                predictable=bool(adjusted_p <= spec.significance),
            )


def diagnose(
    spec: PredictabilitySpec, inputs: Inputs, designs: Mapping[str, Design], execution: Execution
) -> tuple[list[RegressionRow], list[Attribution]]:
    """The rows of the `regressions` and `sensitivity` tables."""
    share = 0.3 if spec.trials else 1.0
    rows = {
        (row.predictor, row.horizon): row
        for row in _predictability_rows(spec, inputs, designs, execution.part(0, share))
    }
    t_ratios = {key: row.t_newey_west for key, row in rows.items()}
    predictable = {key for key, row in rows.items() if row.predictable}
    order = {key: position for position, key in enumerate(rows)}
    sensitivity = sorted(
        attribute(searches(spec, designs), t_ratios, predictable, execution.part(share, 1)),
        key=lambda case: (order[case.predictor, case.horizon], case.r2),
    )
    for case in sensitivity:
        if case.r2 == spec.assume.r2:
            rows[case.predictor, case.horizon] = rows[case.predictor, case.horizon]._replace(
                assumed_persistence=case.persistence,
                critical_t=case.critical_t,
                critical_t_error=case.critical_t_error,
                critical_r2=case.critical_r2,
                critical_searches=case.critical_searches,
                beyond_limit=case.beyond_limit,
                beyond_critical_t=case.beyond_critical_t,
                attributable=case.attributable,
            )
    return list(rows.values()), sensitivity
