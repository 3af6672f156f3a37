"""Catch the usual slips in outside forecasts: units, signs, levels and dates."""

from collections.abc import Iterator, Mapping

import numpy as np

from tailcast.analyses.encompassing.sources import Level, level_text
from tailcast.errors import InputError
from tailcast.evaluation.breaches import is_hit
from tailcast.numerics.arrays import Floats
from tailcast.numerics.regression import regress


def _size(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _correlation(values: Floats, *others: Floats) -> float:
    """The multiple correlation."""
    return float(np.sqrt(max(regress(values, np.column_stack(others), allow_collinear=True).r2, 0)))


def _require_same_unit(what: str, level: Level, forecast: Floats, outcomes: Floats) -> None:
    usual = 0.0 if level is None else abs(float(np.quantile(outcomes, level)))
    size, spread = _size(forecast), _size(outcomes)
    if size > 5 * max(usual, spread):
        fix = 'If it is in percent and the outcomes are decimals, give its source "scale": 0.01'
    elif usual > 0.5 * spread and size < 0.04 * usual:
        fix = 'If it is in decimals and the outcomes are percent, give its source "scale": 100'
    else:
        return
    raise InputError(
        f"{what} is not in the outcomes' unit: its typical size is {size:.3g} and theirs is "
        f"{spread:.3g}. {fix}."
    )


def _require_right_tail(what: str, level: float, forecast: Floats, outcomes: Floats) -> None:
    below = float(is_hit(outcomes, forecast).mean())
    if (level <= 0.25 and below > 0.65) or (level >= 0.75 and below < 0.35):
        raise InputError(
            f"{what} is in the wrong tail: {below:.0%} of the outcomes fall below it, not "
            f"{level * 100:g}%. A quantile is a return, so a 95% value at risk is level 0.05 and "
            "negative. Put a minus before the expression if it is a positive loss, or else give "
            f"it as level {1 - level:.10g}."
        )


def _check_dating(what: str, forecast: Floats, outcomes: Floats) -> Iterator[str]:
    """A forecast moves with the outcome before its own. One dated by its origin moves with its own.

    A forecast with real skill also moves with its own outcome, but no more than with the last.
    """
    changes = np.diff(forecast)
    if changes.std() <= 1e-9 * _size(forecast):
        return
    own, last = (
        _correlation(changes, news, np.abs(news)) for news in (outcomes[1:], outcomes[:-1])
    )
    is_early = own > max(5 / np.sqrt(len(changes)), 2 * last)
    fix = (
        "Outside forecasts are dated by the period forecast; if these are dated by when they were "
        "made, write lag(x)."
    )
    if (is_early and own > 0.5) or _correlation(changes, np.diff(outcomes)) > 0.99:
        raise InputError(f"{what} reacts to the return that it forecasts, so it looks ahead. {fix}")
    if is_early:
        yield f"{what} seems to react to the return that it forecasts. {fix}"


def check_outside(name: str, forecasts: Mapping[Level, Floats], outcomes: Floats) -> Iterator[str]:
    """Refuses what must be a slip, and yields warnings for what may be one."""
    for level, values in forecasts.items():
        known = np.isfinite(values)
        what = f"The forecast {name} for {level_text(level)}"
        forecast, realized = values[known], outcomes[known]
        _require_same_unit(what, level, forecast, realized)
        if level is not None:
            _require_right_tail(what, level, forecast, realized)
        yield from _check_dating(what, forecast, realized)
        if 0 < _size(forecast) < 0.004 * _size(realized):
            yield (
                f"{what} is under 0.4% of the outcomes' size. If it is in decimals and they are "
                'percent, give its source "scale": 100.'
            )
    quantiles = [forecasts[level] for level in sorted(filter(None, forecasts))]
    if len(quantiles) > 1 and (crossed := (np.diff(quantiles, axis=0) < 0).any(axis=0).sum()):
        yield f"The quantiles of {name} cross in {crossed} periods. They are scored as given."
