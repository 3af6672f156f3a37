"""Set the optional inputs beside the target. One that starts late does not shorten the sample."""

import numpy as np
import pandas as pd

from tailcast.analyses.outlook.spec import DAILY, IMPLIED, OutlookSpec
from tailcast.core.inputs import Inputs
from tailcast.data.alignment import aligned, coverage_text, no_common_row
from tailcast.data.calendars import Frequency, frequency_of, from_ordinals, label, ordinals
from tailcast.data.checks import require_variation
from tailcast.data.expressions.conversion import convert
from tailcast.data.expressions.values import Dated
from tailcast.data.returns import require_returns
from tailcast.errors import InputError
from tailcast.forecasting.design import Design, build_design


def daily_returns(inputs: Inputs, alone: Design) -> pd.Series | None:
    """The daily returns from the sample's first period on."""
    if (daily := inputs.series.get("daily")) is None:
        return None
    if alone.frequency == "daily":
        raise InputError("The target is already daily. Leave out the field daily.")
    if (frequency := frequency_of(daily.index)) != "daily":
        raise InputError(f"daily is {frequency}. Give it daily returns, or leave it out.")
    return daily[ordinals(daily.index) >= alone.periods[0].asfreq("D", how="start").ordinal]


def period_sums(daily: pd.Series, frequency: Frequency) -> pd.Series:
    """The sums of the periods that the daily returns cover whole."""
    days = ordinals(daily.index)
    through = daily.attrs.get("known_through", days[-1])
    dated = Dated("daily", days, daily.to_numpy(np.float64), through)
    sums = convert(frequency, dated, "sum")
    return pd.Series(sums.values, from_ordinals(sums.periods, frequency))


def _optional_series(spec: OutlookSpec, inputs: Inputs, alone: Design) -> dict[str, pd.Series]:
    """By the design's column, each checked over the part of the sample that it covers."""
    named = inputs.group("predictors")
    if spec.implied_volatility:
        named[IMPLIED] = inputs.series[IMPLIED]
    if (daily := daily_returns(inputs, alone)) is not None:
        used = daily[ordinals(daily.index) <= alone.periods[-1].asfreq("D", how="end").ordinal]
        if used.empty:
            raise InputError(
                f"{coverage_text({DAILY: inputs.series[DAILY]})}, which is outside the sample."
            )
        require_returns("daily", used)
        named[DAILY] = period_sums(inputs.series["daily"], alone.frequency)
    for field, series in named.items():
        own = build_design(alone.series, {field: series}, spec.sample)
        if len(own) > 1:
            require_variation(field, own.regressors[:-1, 0])
        if field == IMPLIED and (faulty := own.regressors[:, 0] <= 0).any():
            raise InputError(
                f"implied_volatility is not positive in {label(own.origins[faulty][0])}. Give its "
                "level, not its change or logarithm."
            )
    return named


def joint_design(spec: OutlookSpec, inputs: Inputs, alone: Design) -> Design:
    """`alone` with a regressor for each optional input, ending where the first of them ends."""
    named = _optional_series(spec, inputs, alone)
    regressors = np.empty((len(alone) + 1, len(named)))
    for column, series in enumerate(named.values()):
        regressors[:, column] = aligned(series, alone.origins)
    complete = np.flatnonzero(~np.isnan(regressors).any(axis=1))
    if not len(complete):
        raise no_common_row(named)
    rows = min(complete[-1] + 1, len(alone))
    return Design(
        alone.periods[:rows],
        alone.origins[: rows + 1],
        alone.target[:rows],
        regressors[: rows + 1],
        tuple(named),
        alone.series,
    )
