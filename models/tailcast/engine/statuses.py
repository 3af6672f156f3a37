"""Where each series stands: its span, its origin, and what it waits for."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import pandas as pd

from tailcast.core.inputs import Inputs
from tailcast.core.needs import AWAITED, Need
from tailcast.core.specs import ForecastSpec
from tailcast.data.calendars import LONGEST_CLOSURE_DAYS, Frequency, label, last_day
from tailcast.data.names import listing
from tailcast.forecasting.series import Series
from tailcast.forecasting.walk import Walk

Status = Literal["ok", "waiting", "ended", "refused"]

# A series that is more periods than this behind the newest is taken to have ended.
_LATEST: dict[Frequency, int] = {
    "daily": LONGEST_CLOSURE_DAYS,
    "weekly": 13,
    "monthly": 3,
    "quarterly": 2,
}


class SeriesRow(NamedTuple):
    """One row of the `series` table."""

    series: str
    first: pd.Period | None
    last: pd.Period | None
    origin: pd.Period | None
    status: Status
    detail: str | None = None


def awaited_needs(spec: ForecastSpec, inputs: Inputs, series: Iterable[Series]) -> list[Need]:
    """The inputs that those series' next forecasts wait for: their own and the shared ones."""
    needs = dict.fromkeys(
        need for one in series for need in spec.needs_of(one.name) if need.field not in one.idle
    )
    return [need for need in needs if need.role in AWAITED and need.field in inputs.series]


def _held_back(spec: ForecastSpec, inputs: Inputs, series: Series, origin: pd.Period) -> str:
    last = series.calendar[-1]
    ends = {
        n.field: inputs.series[n.field].index[-1] for n in awaited_needs(spec, inputs, [series])
    }
    # Failing an input that stops at the origin, it is a daily one that stops in mid-period.
    short = {field: end for field, end in ends.items() if last_day(end) <= last_day(origin)} or {
        field: end for field, end in ends.items() if last_day(end) < last_day(last)
    }
    causes = listing(f"{field} ends in {label(end)}" for field, end in short.items())
    return (
        f"The forecast of {series.title} is from {label(origin)}, although its data run to "
        f"{label(last)}, because {causes or 'an input has no value since'}. Update that, or leave "
        "it out."
    )


def series_rows(spec: ForecastSpec, inputs: Inputs, walk: Walk) -> Iterator[SeriesRow]:
    """Every series of the spec, in its order."""
    plan, forecast = walk.plan, walk.plan.roster.series
    newest = max(series.calendar[-1] for series in forecast.values())
    for name, target in spec.series().items():
        if (series := forecast.get(name)) is None:
            if target.is_part:
                continue
            detail = f"{name} is left out. {plan.roster.refused[name]}"
            yield SeriesRow(name, None, None, None, "refused", detail)
            continue
        first, last, origin = series.calendar[0], series.calendar[-1], plan.origins[name]
        status: Status = "ok"
        cause = None
        if gap := series.resumed_after:
            cause = (
                f"{series.title} is modelled from {label(first)}, since it has no value for "
                f"{label(gap)}."
            )
        if name in walk.unfitted:
            status = "refused"
            cause = f"Only benchmarks forecast {series.title} from {label(origin)}. "
            cause += walk.unfitted[name]
        elif origin < last:
            status, cause = "waiting", _held_back(spec, inputs, series, origin)
        elif last < (plan.origin if target.is_part else newest):
            has_ended = newest.ordinal - last.ordinal > _LATEST[series.frequency]
            status = "ended" if has_ended or target.field in series.idle else "waiting"
            cause = (
                f"{name} stops in {label(last)} while other series run to {label(newest)}, so its "
                "forecast is an old one."
            )
        yield SeriesRow(name, first, last, origin, status, cause)
