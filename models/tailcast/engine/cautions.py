"""Warnings about a spec's inputs, which need no fitting."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from tailcast.core.inputs import Inputs
from tailcast.core.needs import LAGGED, UNNAMED, Role
from tailcast.core.specs import DataSpec, ForecastSpec, Spec
from tailcast.data.calendars import frequency_of, ordinals
from tailcast.data.dataset import Dataset
from tailcast.data.expressions import columns_used
from tailcast.data.names import listing
from tailcast.forecasting.series import Series
from tailcast.numerics.regression import autocorrelation
from tailcast.presentation.wording import fixed

PERSISTENT = 0.95


def data_warnings(spec: Spec, inputs: Inputs, datasets: Mapping[str, Dataset]) -> Iterator[str]:
    """What was left out of the inputs, and what the publishers' notes mean for this spec."""
    for series in inputs.series.values():
        yield from series.attrs.get("left_out", ())
    backtest = spec.backtest if isinstance(spec, ForecastSpec) else None
    for need in spec.needs():
        if need.role is Role.COMPANION or need.field in inputs.faults:
            continue
        user = "The series to forecast" if need.field == UNNAMED else need.field
        for dataset, column in sorted(columns_used(need.expression)):
            note = datasets[dataset].note(column)
            is_dated = backtest and backtest.data == "as_published" and datasets[dataset].history
            if note.full_sample_estimate and backtest and not is_dated:
                yield (
                    f"{user} uses {dataset}.{column}, which its publisher estimates from "
                    "the full sample, so this backtest looks ahead."
                )
            if note.averaged_price and need.role not in LAGGED:
                yield (
                    f"{user} uses {dataset}.{column}, a monthly average of prices. Returns "
                    "from averages are smoothed and look predictable; use month-end prices."
                )


def unit_warnings(spec: ForecastSpec, forecast: Iterable[Series]) -> Iterator[str]:
    """Units that were guessed or are in doubt, and what an amount cannot give."""
    for series in forecast:
        if text := series.verdict.doubt or series.verdict.remark:
            yield f"{series.title} {text}"
        if series.unit == "amount" and spec.values_trades:
            yield (
                f"{series.title} is an amount, so trading costs and an investor's gains, which "
                "need a return on capital, are left out. Divide it by the capital to have them."
            )


def persistence_warnings(spec: Spec, inputs: Inputs) -> Iterator[str]:
    """Name the predictors that move slowly enough for a spurious regression."""
    if not isinstance(spec, DataSpec):
        return
    persistent = []
    for name, series in inputs.group("predictors").items():
        used = spec.sample.holds(ordinals(series.index) + 1, frequency_of(series.index))
        values = series.to_numpy()[used]
        values = values[~np.isnan(values)]
        if len(values) > 2 and (rho := autocorrelation(values)) >= PERSISTENT:
            persistent.append(f"{name} ({fixed(rho, 3)})")
    if persistent:
        yield (
            f"Highly autocorrelated predictors can look significant by chance: "
            f"{listing(persistent)}. Try detrend(x, 12), or run the predictability analysis."
        )
