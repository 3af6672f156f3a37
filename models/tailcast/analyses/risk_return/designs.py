"""Line up returns and risks with what was known a period earlier."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from tailcast.analyses.risk_return.boosting import bin_columns
from tailcast.analyses.risk_return.spec import RiskReturnSpec
from tailcast.core.inputs import Inputs
from tailcast.core.specs import Sample
from tailcast.data.alignment import aligned, require_no_gap, require_one_frequency
from tailcast.data.calendars import label
from tailcast.data.checks import require_variation
from tailcast.errors import InputError
from tailcast.forecasting.design import Design, build_design
from tailcast.forecasting.series import read_series
from tailcast.numerics.arrays import Floats

MomentName = Literal["mean", "volatility", "covariance"]
MOMENTS: tuple[MomentName, ...] = get_args(MomentName)
PANEL = "factors.series"


@dataclass(frozen=True, eq=False)
class Moment:
    """One realised moment, and the columns of a design that model it."""

    name: MomentName
    design: Design
    outcome: Floats
    terms: tuple[str, ...]
    """Besides any factors."""

    def columns(self, rows: slice) -> Floats:
        """The values of `terms` in these design rows."""
        return self.design.regressors[rows][:, [self.design.names.index(t) for t in self.terms]]

    def panel(self, rows: slice) -> Floats:
        """The series behind the factors."""
        return self.design.regressors[rows][:, [n.startswith(PANEL) for n in self.design.names]]


@dataclass(frozen=True, eq=False)
class Designs:
    """The study's aligned inputs."""

    moments: Mapping[str, Moment]
    """The mean and the volatility share one design; the covariance has its own span."""
    implied: pd.Series | None
    """Implied volatility, dated by the period that it looks ahead to."""

    @property
    def main(self) -> Design:
        """That of the mean and volatility, whose periods are the study's."""
        return self.moments["mean"].design


def _risk_moment(
    name: MomentName, design: Design, outcome: Floats, predictors: tuple[str, ...]
) -> Moment:
    """A risk gets its own lag unless a predictor is that lag or, which to a tree is the same,
    ranks the periods as it does."""
    require_variation(name, outcome)
    with_lag = Moment(name, design, outcome, (*predictors, f"lag_{name}"))
    codes = bin_columns(with_lag.columns(slice(-1))).codes
    given = (codes[:-1] == codes[-1]).all(axis=1).any()
    return replace(with_lag, terms=predictors) if given else with_lag


def _require_target_scale(volatility: Floats, design: Design) -> None:
    if volatility.min() < 0:
        period = label(design.periods[int(volatility.argmin())])
        raise InputError(f"volatility is negative in {period}. Give a standard deviation.")
    # The mean absolute value of a normal variable is 0.8 of its deviation.
    ratio = 0.8 * volatility.mean() / np.abs(design.target - design.target.mean()).mean()
    if not 0.4 < ratio < 2.2:
        raise InputError(
            f"volatility is {ratio:.3g} times the size of the target's own swings. Give each "
            "period's standard deviation in the target's unit, not a variance and not annualised: "
            "sqrt(realized_var(daily returns))."
        )


def build_designs(spec: RiskReturnSpec, inputs: Inputs) -> Designs:
    """Raises `InputError` for gaps, too few rows, or volatility in another unit."""
    series, needed = inputs.series, spec.boosting.minimum_rows + 1
    require_one_frequency({k: s for k, s in series.items() if not k.startswith("activity.")})
    names = tuple(spec.predictors)
    known = inputs.group("predictors") | {k: s for k, s in series.items() if k.startswith(PANEL)}

    volatility = series["volatility"]
    forecast = {name: read_series(spec, name, series) for name in spec.series()}
    target = forecast["target"]
    measured = replace(target, returns=target.returns.loc[: volatility.last_valid_index()])
    main = build_design(measured, known | {"lag_volatility": volatility}, spec.sample)
    main = replace(main, series=target)
    main.require_rows(needed, "The study")
    target.verdict.require("target", relied_on=spec.compounds)
    require_variation("target", main.target)
    for name, column in zip(main.names, main.regressors[:-1].T, strict=True):
        require_variation(name, column)
    realized = aligned(volatility, main.periods)
    require_no_gap("volatility", realized, main.periods)
    _require_target_scale(realized, main)
    moments = {
        "mean": Moment("mean", main, main.target, names),
        "volatility": _risk_moment("volatility", main, realized, names),
    }

    span = Sample(start=label(main.periods[0]), end=label(main.periods[-1]))
    if (covariance := series.get("covariance")) is not None:
        regressors = known | {"lag_covariance": covariance}
        design = build_design(forecast["covariance"], regressors, span)
        design.require_rows(needed, "covariance")
        moments["covariance"] = _risk_moment("covariance", design, design.target, names)
    if (implied := series.get("implied_volatility")) is not None:
        design = build_design(target, {"implied_volatility": implied}, span)
        design.require_rows(needed, "implied_volatility")
        require_variation("implied_volatility", design.regressors[:-1, 0])
        implied = pd.Series(design.regressors[:-1, 0], design.periods)
    return Designs(moments, implied)
