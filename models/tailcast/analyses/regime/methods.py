"""From a spec to its forecasters, refusing what cannot work, and the work that they will be."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tailcast.analyses.regime.forecaster import ObservedStates, RegimeMixture, RegimeModel
from tailcast.analyses.regime.model import UNKNOWN, regime_names
from tailcast.analyses.regime.soundness import least_occupancy
from tailcast.analyses.regime.spec import PUBLISHED_STATES, SPREAD, RegimeSpec
from tailcast.core.inputs import Inputs
from tailcast.data.alignment import aligned, require_no_gap, require_one_frequency
from tailcast.data.calendars import frequency_of, label, ordinals
from tailcast.data.checks import require_independent
from tailcast.errors import InputError
from tailcast.forecasting.design import build_design
from tailcast.forecasting.measures import Output, at_horizons, at_levels
from tailcast.forecasting.methods import Methods
from tailcast.forecasting.plan import Plan
from tailcast.forecasting.series import Series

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
    values = series.to_numpy()
    if len(wrong := np.flatnonzero(~np.isin(values, range(count)) & ~np.isnan(values))):
        raise InputError(
            f"{name} is {values[wrong[0]]:g} in {label(series.index[wrong[0]])}, but must be a "
            f"whole number from 0 to {count - 1}. A comparison such as x > 0 gives 0 or 1."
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
    values = aligned(series, periods)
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
    outputs = (
        *map(Output, (*chances, "mean", "volatility", "p_loss")),
        *at_levels("quantile", spec.levels),
        *at_levels("expected_shortfall", spec.levels),
    )
    return at_horizons(outputs, spec.horizons)


def _forecaster(spec: RegimeSpec, inputs: Inputs, series: Series) -> RegimeMixture:
    field, short_leg = series.source, spec.target_of(series.name).less
    model = RegimeModel(
        predictors=tuple(spec.predictors),
        drivers=tuple(spec.transition),
        regimes=spec.regimes,
        probit=spec.link == "probit",
        student=spec.errors == "t",
        shared_intercept=spec.shared_intercept,
        equations=1 if short_leg is None else 2,
        has_prior=spec.prior == "weak",
        starts=spec.starts,
    )
    first_state = inputs.series["observed_states"].index[0] if spec.observed_states else None
    stated = replace(series, returns=series.returns.loc[first_state:])
    design = replace(build_design(stated, _regressors(inputs), spec.sample), series=series)
    design.require_rows(model.minimum_rows, f"The {spec.regimes}-regime model of {field}")
    columns = dict(zip(design.names, design.regressors[:-1].T, strict=True))
    for names in filter(None, (model.predictors, model.drivers)):
        require_independent(names, np.column_stack([columns[column] for column in names]))
    modelled, sold = {field: design.target}, None
    if short_leg is not None:
        modelled["spread.short"] = sold = aligned(inputs.series[short_leg], design.periods)
    together = {**modelled, **{column: columns[column] for column in model.predictors}}
    require_independent(list(together), np.column_stack(list(together.values())))
    return RegimeMixture(
        design=design,
        outputs=_outputs(spec),
        minimum_rows=model.minimum_rows,
        model=model,
        seed=spec.seed,
        future_predictors=spec.future_predictors,
        short_leg=sold,
        observed=_observed_states(inputs, design.periods, model) if spec.observed_states else None,
    )


def methods(spec: RegimeSpec, inputs: Inputs, series: Series) -> Methods:
    """The series' own model. States that are known only in hindsight leave it no outputs."""
    require_one_frequency(inputs.series)
    for field, count in (("observed_states", spec.regimes), ("recessions", 2)):
        if field in inputs.series:
            if inputs.series[field].empty:
                raise InputError(f"{field} has no values. Check its expression.")
            _require_codes(field, inputs.series[field], count)
    mixture = _forecaster(spec, inputs, series)
    if mixture.observed and not mixture.observed.release_lag:
        if spec.backtest:
            raise InputError(NO_FORECAST)
        mixture = replace(mixture, outputs=())
    return Methods((mixture,), mixture.design)


def report_seconds(spec: RegimeSpec, inputs: Inputs, plan: Plan) -> float:
    """For the whole-sample fits, those with fewer regimes, and those under each hypothesis."""
    seconds = 0.0
    for mixture in plan.roster.of_kind(RegimeMixture):
        restricted = 2 + len(spec.predictors) * (mixture.series.name == SPREAD)
        fits = bool(spec.estimation.size) + (spec.regimes - 1) / 2 + restricted / 3
        fits += 1.3 * restricted * spec.bootstraps
        seconds += 0.015 + fits * mixture.fit_seconds(len(mixture.design))
    return seconds
