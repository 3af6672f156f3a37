"""Signs that a new version of a dataset is in other units than the last."""

from collections.abc import Iterator
from statistics import median

import numpy as np
import pandas as pd

from tailcast.data.calendars import label
from tailcast.data.dataset import Dataset
from tailcast.data.revisions import align
from tailcast.numerics.arrays import Bools, Floats

# New base years move an index by less; an annualised monthly rate moves by more.
_RESCALED = 5
# No index has moved this many standard deviations in a month; one day in 1987 came close.
_DEVIATIONS = {"daily": 25}
_USUAL_DEVIATIONS = 15
# Returns are nearer to normal than other data are, so a lone one this far out is seldom real.
_RETURN_DEVIATIONS, _RETURN_MULTIPLE = 8, 3.5
_TINY = 1 / 25
_ENOUGH = 12


def _rescaled(old: Floats, new: Floats) -> str | None:
    """The same periods, all off by about one factor."""
    both = np.abs(old * new) > 0
    if not (both & (old != new)).any():
        return None
    powers = np.log10(np.abs(new[both] / old[both]))
    power = float(np.median(powers))
    if len(powers) >= 6:
        is_rescaled = abs(power) >= np.log10(_RESCALED)
    else:  # A correction to one value can be large, but is seldom just 100 or 1,000 times.
        is_rescaled = abs(power) > 1.5 and bool((np.abs(powers - round(power)) < 0.01).all())
    if not is_rescaled:
        return None
    factor = float(f"{10 ** abs(power):.3g}")
    return (
        f"is about {factor:,g} times {'larger' if power > 0 else 'smaller'} than before in the "
        f"{len(powers):,} periods that both versions hold"
    )


def _far_out(history: Floats, values: Floats, deviations: int) -> Bools:
    """Values far beyond all earlier ones, reached in one jump."""
    largest = np.abs(history).max()
    if len(history) < _ENOUGH:
        bound = 50 * largest
    else:
        spread = history.std()
        bound = max(2.5 * largest, deviations * spread)
        if len(history) >= 2 * _ENOUGH and 0.1 < (history < 0).mean() < 0.9:
            bound = min(bound, max(_RETURN_MULTIPLE * largest, _RETURN_DEVIATIONS * spread))
    before = np.concatenate([history[:1], values[:-1]])
    far: Bools = (np.abs(values) > np.maximum(bound, 2 * np.abs(before))) & (largest > 0)
    return far


def _level_breaks(history: Floats, values: Floats) -> Bools:
    """In a smooth level that has always had one sign, a step by a factor it has never shown."""
    recent = history[-5 * _ENOUGH :]
    if len(recent) < _ENOUGH or not ((history > 0).all() or (history < 0).all()):
        return np.zeros(len(values), np.bool_)
    known = np.abs(np.diff(np.log(np.abs(recent))))
    allowed = np.clip(3 * np.exp(known.max()), 8, 50) if np.median(known) < 0.25 else np.inf
    steps = np.abs(np.diff(np.log(np.abs(values)), prepend=np.log(np.abs(values[0]))))
    # A rate that has halved before can reach zero; a price of zero is a placeholder.
    breaks: Bools = (steps > np.log(allowed)) & (np.isfinite(steps) | (known.max() < np.log(2)))
    return breaks


def _out_of_scale(old: Floats, new: Floats, periods: pd.Index, deviations: int) -> str | None:
    history, present = old[~np.isnan(old)], np.flatnonzero(~np.isnan(new))
    values = new[present]
    is_new = values != old[present]
    odd = is_new & (_far_out(history, values, deviations) | _level_breaks(history, values))
    if not odd.any():
        return None
    first = int(odd.argmax())
    recent = history[-5 * _ENOUGH :]
    return (
        f"is {values[first]:.6g} in {label(periods[present[first]])}, far out of scale: its "
        f"latest values run from {recent.min():.6g} to {recent.max():.6g}"
    )


def _sizes(old: Floats, new: Floats) -> Floats:
    """The added values against the usual size of the latest ones."""
    recent = np.abs(old[np.abs(old) > 0][-_ENOUGH:])
    added = np.abs(new[np.isnan(old) & (np.abs(new) > 0)])
    return added / median(recent.tolist()) if len(recent) == _ENOUGH else added[:0]


def _suspicions(old: Dataset, new: Dataset) -> Iterator[str]:
    periods, columns, before, after = align(old, new)
    deviations = _DEVIATIONS.get(new.frequency, _USUAL_DEVIATIONS)
    sizes = [np.empty(0)]
    for position in np.flatnonzero(((before != after) & ~np.isnan(after)).any(axis=0)):
        name, was, now = columns[position], before[:, position], after[:, position]
        if new.note(name).formula or np.isnan(was).all():
            continue
        if reason := _rescaled(was, now) or _out_of_scale(was, now, periods, deviations):
            yield f"{name} {reason}"
        elif len(added := _sizes(was, now)) >= 4 and added.max() < _TINY:
            yield f"{name} is about {1 / np.median(added):,.0f} times smaller in the new rows"
        else:
            sizes.append(added)
    # One small return is ordinary, but a whole row of them is decimals among percentages.
    if len(pooled := np.concatenate(sizes)) >= 4 and np.quantile(pooled, 0.9) < _TINY:
        yield f"the new values are about {1 / np.median(pooled):,.0f} times smaller than the latest"


def rescaled_columns(old: Dataset, new: Dataset) -> set[str]:
    """Those that differ from their former selves by about one large factor."""
    if old.frequency != new.frequency:
        return set()
    _, columns, before, after = align(old, new)
    changed = np.flatnonzero((np.abs(before - after) > 0).any(axis=0))
    with np.errstate(all="ignore"):
        return {columns[c] for c in changed if _rescaled(before[:, c], after[:, c])}


def suspicions(old: Dataset, new: Dataset) -> list[str]:
    """Reasons to think that `new` cannot be read the way `old` was, each a clause."""
    if old.frequency != new.frequency:
        return [f"the data are {new.frequency} where they were {old.frequency}"]
    with np.errstate(all="ignore"):
        return list(_suspicions(old, new))
