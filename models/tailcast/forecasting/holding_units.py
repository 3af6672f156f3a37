"""The one unit of a portfolio's holdings. Cash and new funds show none of their own."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tailcast.core.specs import ForecastSpec
from tailcast.data.calendars import PERIODS_PER_YEAR, frequency_of, ordinals
from tailcast.data.names import listing
from tailcast.data.returns import Verdict, judge
from tailcast.data.units import UNIT_SCALES, Unit
from tailcast.errors import InputError
from tailcast.numerics.arrays import Bools, Floats

_MOST_LOSSES, _MOST_INTEREST = 0.03, 0.25
_SHOWS_UNIT, _USUAL_SIZES = 12, (0.001, 0.3)
# A new fund in decimals seldom moves so much, and so many times as far as any other holding.
_LARGE_MOVE, _MOST_TIMES_OTHERS = 0.1, 3


def hardly_loses(returns: Floats) -> Bools:
    """By each row, whether losses are next to nothing among all the moves so far."""
    losses, moves = (np.nancumsum(each, axis=0) for each in (np.maximum(-returns, 0), abs(returns)))
    hardly: Bools = losses <= _MOST_LOSSES * moves
    return hardly


def is_interest(returns: pd.Series, unit: Unit) -> bool:
    """Whether it hardly ever loses, and earns what cash can in that unit."""
    values, year = returns.to_numpy(np.float64), PERIODS_PER_YEAR[frequency_of(returns.index)]
    if np.isnan(values).all() or not hardly_loses(values)[-1]:
        return False
    return bool(np.nanquantile(values, 0.95) * year < _MOST_INTEREST * UNIT_SCALES[unit])


def _unlikely_interest(returns: pd.Series, unit: Unit) -> str | None:
    """What it would earn, if it is cash whose rate fits the other unit as well as this."""
    if not is_interest(returns, unit):
        return None
    rate = returns.mean() * PERIODS_PER_YEAR[frequency_of(returns.index)] / UNIT_SCALES[unit]
    is_unlikely = 0 < rate < 0.001 if unit == "percent" else rate > 0.1
    return f"{rate:.2%} a year" if is_unlikely else None


def _can_take(returns: pd.Series, unit: Unit) -> bool:
    """Whether it fits that unit and shows none of its own."""
    sizes = np.abs(returns.to_numpy(np.float64)) / UNIT_SCALES[unit]
    if 0 < len(sizes := sizes[~np.isnan(sizes)]) < _SHOWS_UNIT:
        least, most = _USUAL_SIZES
        # Decimals that are taken for percent look like a fund that hardly moves.
        if sizes.max() < most and (len(sizes) < 3 or np.median(sizes) > least):
            return True
    return is_interest(returns, unit)


def _require_likely_decimals(parts: Mapping[str, pd.Series]) -> None:
    """A calm new fund in percent passes for a wild one in decimals, except beside the others."""
    is_new = {s: 0 < r.count() < _SHOWS_UNIT and not r.attrs.get("unit") for s, r in parts.items()}
    for source in filter(is_new.get, parts):
        own = parts[source].dropna().abs()
        if (size := own.median()) <= _LARGE_MOVE:
            continue
        others = (parts[other].abs() for other in parts if not is_new[other])
        # In the same periods too, which may have been a crash.
        usual = [np.fmax(each.mean(), each.reindex(own.index).mean()) for each in others]
        if usual and size > _MOST_TIMES_OTHERS * max(usual):
            raise InputError(
                f"{source} may be in percent: as a decimal, like the other holdings, its usual "
                f"move is {size:.0%}, where none of theirs is over {max(usual):.1%}. Divide it by "
                '100 or, if it is right, state the spec\'s "unit" as "decimal".'
            )


def shared_verdict(spec: ForecastSpec, parts: Mapping[str, pd.Series]) -> Verdict:
    """Returns can be added only in one unit, so a wrong guess at any one's must not pass."""
    by_unit: dict[Unit, list[str]] = {}
    remark, sampled = None, {}
    for source, returns in parts.items():
        used = spec.sample.holds(ordinals(returns.index), frequency_of(returns.index))
        sampled[source] = returns if used.all() else returns[used]
    # Those that show no unit come last, and take the others'. Cash would pass for a level.
    for source, returns in sorted(parts.items(), key=lambda part: _can_take(part[1], "percent")):
        unit: Unit = next(iter(by_unit)) if by_unit else "amount"
        if unit != "amount" and not returns.attrs.get("unit") and _can_take(returns, unit):
            if not spec.unit and (rate := _unlikely_interest(returns, unit)):
                remark = (
                    f"holds {source}, which earns {rate} in the other holdings' unit, {unit}. "
                    "Rescale it if it is in another, or else state the unit."
                )
            continue
        verdict = judge(sampled[source], returns.attrs.get("unit"), spec.unit)
        verdict.require(source, relied_on=True)
        by_unit.setdefault(verdict.unit, []).append(source)
        remark = remark or (verdict.remark and f"holds {source}, which {verdict.remark}")
    if len(by_unit) > 1:
        each = "; ".join(f"{listing(sources, 3)} in {unit}" for unit, sources in by_unit.items())
        raise InputError(
            f"The holdings seem to be in different units: {each}. If they share one, state the "
            'spec\'s "unit". Otherwise rescale some in their expressions.'
        )
    if "decimal" in by_unit and not spec.unit:
        _require_likely_decimals(sampled)
    return Verdict(next(iter(by_unit)), remark=remark)
