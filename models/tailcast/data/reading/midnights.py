"""Instants in UTC that stand for days elsewhere."""

import datetime as dt
import zoneinfo

import numpy as np

from tailcast.numerics.arrays import Ints

_DAY, _HOUR = 86_400, 3_600
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
# Noon, and New York's open and close, are also midnight somewhere.
_MARKET_HOURS = [12, 13.5, 14.5, 20, 21]


def _are_midnights(seconds: Ints) -> bool:
    """Whether one zone, with its own summer time, has them all at midnight."""
    some = [_EPOCH + dt.timedelta(seconds=s) for s in seconds[:: len(seconds) // 40 + 1].tolist()]
    zones = map(zoneinfo.ZoneInfo, zoneinfo.available_timezones())
    return any(all(at.astimezone(zone).time() == dt.time.min for at in some) for zone in zones)


def _oddity(days: Ints) -> float:
    """The share of days that are at weekends, unless all begin or end their months."""
    dates = days.astype("datetime64[D]")
    if len(days) > 2 and (dates.astype("datetime64[M]") == dates).all():
        return -2
    if len(days) > 2 and ((dates + 1).astype("datetime64[M]") == dates + 1).all():
        return -1
    return float(np.mean(~np.is_busday(dates)))


def local_days(seconds: Ints) -> Ints:
    """The day of each Unix time. Midnights east of Greenwich belong to the day that they begin."""
    days, times = np.divmod(seconds, _DAY)
    is_eve = times >= 10 * _HOUR
    if not is_eve.any() or len(np.unique(times)) > 8 or np.abs(days).max() > 200_000:
        return days
    before, after = _oddity(days), _oddity(days + is_eve)
    is_usual_hour = np.isin(times / _HOUR, _MARKET_HOURS).all()
    # Among a few month-ends, one weekend more or less says nothing.
    is_clearer = after < before and (after <= 0 or not is_usual_hour)
    is_worse = before <= 0 and after > before and len(days) > 2
    if is_clearer or not (is_worse or is_usual_hour):
        return days + is_eve if _are_midnights(seconds) else days
    return days
