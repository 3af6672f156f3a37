"""From a spec to its forecasters, refusing what cannot work, and the work that they will be."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tailcast.analyses.regime.forecaster import ObservedStates, RegimeMixture, RegimeModel
from tailcast.analyses.regime.model import UNKNOWN, regime_names
from tailcast.analyses.regime.soundness import least_occupancy
from tailcast.analyses.regime.spec import PUBLISHED_STATES, SPREAD, RegimeSpec
from tailcast.data.calendars import frequency_of, label, ordinals
from tailcast.errors import InputError
from tailcast.inputs import Inputs
from tailcast.numerics.checks import (
    require_independent,
    require_returns,
    require_rows,
    require_unit,
)
from tailcast.numerics.design import build_design, require_no_gap, require_one_frequency
from tailcast.numerics.forecaster import Methods, Output
from tailcast.numerics.prevailing import PrevailingQuantile
from tailcast.numerics.quantile_scores import scoring_seconds
from tailcast.numerics.windows import Plan

NO_FORECAST = (
    "observed_states has no release lag, so its states are hindsight and cannot be used to "
    "forecast. Give its column a release lag, and leave use_release_lags on."
)


def _regressors(inputs: Inputs) -> dict[str, pd.Series]:
    predictors, drivers = inputs.group("predictors"), inputs.group("transition")
    for name in predictors.keys() & drivers.keys():
        if not predictors[name].equals(drivers[name]):
            raise InputError(
                f"predictors.{name} and transition.{name} are different series. Rename one."
            )
    return predictors | drivers


def _require_codes(name: str, series: pd.Series, count: int) -> None:
    if len(wrong := series[~series.isin(range(count)) & series.notna()]):
        raise InputError(
            f"{name} is {wrong.iloc[0]:g} in {label(wrong.index[0])}, but must be a whole number "
            f"from 0 to {count - 1}. A comparison such as x > 0 gives 0 or 1."
        )


def _release_lag(inputs: Inputs) -> int:
    """The rows by which the published states trail their own dates; 0 if by no one number."""
    dated, published = inputs.series["observed_states"], inputs.series[PUBLISHED_STATES]
    if published.empty or dated.empty:
        return 0
    if frequency_of(dated.index) == "daily":
        lag = int(dated.index.searchsorted(published.index[0]))
    else:
        lag = int(ordinals(published.index)[0] - ordinals(dated.index)[0])
    shared = min(len(dated), len(published))
    is_shift = np.array_equal(dated.iloc[:shared], published.iloc[:shared], equal_nan=True)
    return lag if is_shift else 0


def _observed_states(inputs: Inputs, periods: pd.PeriodIndex, model: RegimeModel) -> ObservedStates:
    series = inputs.series["observed_states"]
    values = series.reindex(periods).to_numpy(np.float64)
    covered = int(np.searchsorted(ordinals(periods), ordinals(series.index)[-1], side="right"))
    require_no_gap("observed_states", values[:covered], periods[:covered])
    codes = np.where(np.isnan(values), UNKNOWN, values).astype(np.int64)
    counts = np.bincount(codes[:covered], minlength=model.regimes)
    if counts.min() < (least := least_occupancy(model.layout, len(periods))):
        raise InputError(
            f"observed_states is {counts.argmin()} in {counts.min()} of the sample's periods, and "
            f"each state needs at least {np.ceil(least):.0f}. Widen the sample or fit less."
        )
    return ObservedStates(codes, _release_lag(inputs))


def _outputs(spec: RegimeSpec) -> tuple[Output, ...]:
    chances = [f"p_{name}" for name in regime_names(spec.regimes)]
    measures: list[tuple[str, float | None]] = [
        *((measure, None) for measure in (*chances, "mean", "volatility", "p_loss")),
        *((name, level) for name in ("quantile", "expected_shortfall") for level in spec.levels),
    ]
    return tuple(Output(*measure, horizon) for horizon in spec.horizons for measure in measures)


def _forecaster(
    spec: RegimeSpec,
    inputs: Inputs,
    name: str,
    field: str,
    target: pd.Series,
    short_leg: pd.Series | None = None,
) -> RegimeMixture:
    model = RegimeModel(
        predictors=tuple(spec.predictors),
        drivers=tuple(spec.transition),
        regimes=spec.regimes,
        probit=spec.link == "probit",
        student=spec.errors == "t",
        shared_intercept=spec.shared_intercept,
        equations=1 if short_leg is None else 2,
        starts=spec.starts,
    )
    if spec.observed_states:
        target = target.loc[inputs.series["observed_states"].index[0] :]
    design = build_design(target, _regressors(inputs), spec.sample, target_name=field)
    require_rows(design, model.minimum_rows, f"The {spec.regimes}-regime model of {field}")
    require_returns(field, design.target)
    if spec.relies_on_unit:
        require_unit(field, design.target, spec.unit, design.frequency)
    columns = dict(zip(design.names, design.regressors[:-1].T, strict=True))
    for names in filter(None, (model.predictors, model.drivers)):
        require_independent(names, np.column_stack([columns[column] for column in names]))
    modelled, sold = {field: design.target}, None
    if short_leg is not None:
        modelled["spread.short"] = sold = short_leg.reindex(design.periods).to_numpy(np.float64)
    together = {**modelled, **{column: columns[column] for column in model.predictors}}
    require_independent(list(together), np.column_stack(list(together.values())))
    return RegimeMixture(
        series=name,
        design=design,
        outputs=_outputs(spec),
        minimum_rows=model.minimum_rows,
        unit=spec.unit,
        model=model,
        seed=spec.seed,
        future_predictors=spec.future_predictors,
        short_leg=sold,
        observed=_observed_states(inputs, design.periods, model) if spec.observed_states else None,
    )


def _benchmark(forecaster: RegimeMixture) -> PrevailingQuantile:
    chances = {f"p_{name}" for name in regime_names(forecaster.model.regimes)}
    return PrevailingQuantile(
        series=forecaster.series,
        design=forecaster.design,
        outputs=tuple(output for output in forecaster.outputs if output.measure not in chances),
        minimum_rows=max(forecaster.minimum_rows, forecaster.outputs[-1].horizon + 1),
        unit=forecaster.unit,
    )


def methods(spec: RegimeSpec, inputs: Inputs) -> Methods:
    require_one_frequency(inputs.series)
    for field, count in (("observed_states", spec.regimes), ("recessions", 2)):
        if field in inputs.series:
            if inputs.series[field].empty:
                raise InputError(f"{field} has no values. Check its expression.")
            _require_codes(field, inputs.series[field], count)
    returns = {name: inputs.series[need.field] for name, need in spec.portfolios.items()}
    models = [
        _forecaster(spec, inputs, name, need.field, returns[name])
        for name, need in spec.portfolios.items()
    ]
    if spec.legs:
        long, short = (returns[leg] for leg in spec.legs)
        models.append(_forecaster(spec, inputs, SPREAD, SPREAD, long - short, short))
    if spec.observed_states and not _release_lag(inputs):
        if spec.backtest:
            raise InputError(NO_FORECAST)
        return Methods(tuple(replace(model, outputs=()) for model in models))
    return Methods((*models, *map(_benchmark, models)))


def mixtures(plan: Plan) -> list[RegimeMixture]:
    return [each for each in plan.methods.forecasters if isinstance(each, RegimeMixture)]


def work(spec: RegimeSpec, inputs: Inputs, plan: Plan) -> tuple[float, float]:
    periods_compounded = sum(horizon for horizon in spec.horizons if horizon > 1)
    per_period = spec.regimes * (5e-4 if spec.errors == "t" else 1e-4)
    per_forecast = 8e-4 + 2e-6 * len(_outputs(spec)) + per_period * periods_compounded
    walking = reporting = 0.0
    for forecaster, steps in zip(plan.methods.forecasters, plan.steps, strict=True):
        if isinstance(forecaster, RegimeMixture) and len(steps):
            fit = forecaster.model.fit_seconds(float((steps.stops - steps.starts).mean()))
            walking += plan.windows(forecaster) * fit + len(steps) * per_forecast
            restricted = 2 + len(spec.predictors) * (forecaster.series == SPREAD)
            fits = bool(spec.estimation.size) + (spec.regimes - 1) / 2 + restricted / 3
            fits += 1.3 * restricted * spec.bootstraps
            reporting += 0.015 + fits * forecaster.model.fit_seconds(len(forecaster.design))
    origins, quantiles = max(map(len, plan.steps)), len(spec.levels) * len(spec.horizons)
    return walking, reporting + scoring_seconds(spec.backtest, origins, len(plan.steps), quantiles)
