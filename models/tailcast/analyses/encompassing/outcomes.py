"""Settle on one series of outcomes, and refuse sources that forecast different things."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailcast.analyses.encompassing.sources import Dated, Entrant, dated_series
from tailcast.analyses.encompassing.spec import EncompassingSpec
from tailcast.data.calendars import Frequency, frequency_of, from_ordinals, labels, ordinals
from tailcast.data.returns import require_returns
from tailcast.data.units import UNIT_SCALES
from tailcast.errors import InputError
from tailcast.numerics.compounding import trailing_returns
from tailcast.numerics.regression import autocorrelation

# Mean absolute differences, in standard deviations of the outcomes. Rounding and revisions stay
# under the second; total for excess returns, or log for simple monthly returns, pass it.
SAME, REVISED = 1e-6, 0.01


def _target_outcomes(spec: EncompassingSpec, target: pd.Series) -> Dated:
    """The target compounded over the horizon, dated by the last period."""
    periods, values = dated_series("target", target, spec.sample)
    horizon, frequency = spec.horizon, frequency_of(target.index)
    if len(values) <= horizon:
        raise InputError(f"target has only {len(values)} values. Check its expression and data.")
    used = target[spec.sample.holds(ordinals(target.index), frequency)]
    unit = require_returns("target", used, spec.unit, relied_on=horizon > 1)
    if horizon == 1:
        return Dated(periods, values)
    if autocorrelation(values) > 0.75 * (horizon - 1) / horizon:
        raise InputError(
            f"target looks like overlapping {horizon}-period returns. Give the one-period "
            "return: it is compounded over the horizon."
        )
    returns = trailing_returns(values, horizon, UNIT_SCALES[unit])[horizon - 1 :]
    ends = periods[horizon - 1 :]
    if frequency != "daily":
        returns[ends - periods[: len(ends)] >= horizon] = np.nan
    return Dated.of(ends, returns)


def _disagreement(
    name: str, outcomes: Dated, lead: str, settled: Dated, frequency: Frequency
) -> str | None:
    """A warning for small differences. Large ones are refused."""
    ours = settled.at(outcomes.periods)
    shared = np.isfinite(ours)
    theirs, ours = outcomes.values[shared], ours[shared]
    if len(ours) < 2 or not ours.std():
        return None
    gaps = np.abs(theirs - ours) / ours.std()
    if gaps.max() <= SAME:
        return None
    worst = int(gaps.argmax())
    period = labels(from_ordinals(outcomes.periods[shared][[worst]], frequency))[0]
    example = f"{period} is {theirs[worst]:.6g} in {name} and {ours[worst]:.6g} in {lead}"
    if gaps.mean() <= REVISED:
        return (
            f"The outcomes in {name} differ slightly from those in {lead}, as after rounding or "
            f"a revision: {example}. All forecasts are scored on the latter."
        )
    ratio = theirs.std() / ours.std()
    if 50 < ratio < 200 or 50 < 1 / max(ratio, 1e-12) < 200:
        raise InputError(
            f"{name} and {lead} are in different units, percent and decimal: {example}. Rescale "
            'the expression, or give the source in percent "scale": 0.01 under "forecasts".'
        )
    raise InputError(
        f"{name} and {lead} are about different returns: {example}. Forecasts can be compared "
        "only on one target. Check for total against excess returns, log against simple "
        "returns, and dates shifted by a period."
    )


def settle_outcomes(
    spec: EncompassingSpec,
    target: pd.Series | None,
    entrants: Sequence[Entrant],
    frequency: Frequency,
) -> tuple[Dated, list[str]]:
    """The outcomes in the sample, and warnings. The target leads, then the benchmark's source."""
    claims = [] if target is None else [("target", _target_outcomes(spec, target))]
    for entrant in sorted(entrants, key=lambda entrant: entrant.name != spec.benchmark):
        if entrant.reference is not None and entrant.outcomes is not None:
            claims.append((" ".join(entrant.reference), entrant.outcomes))
    lead, settled = claims[0][0], Dated(np.empty(0, np.int64), np.empty(0))
    warnings: dict[str, str] = {}
    for name, (periods, values) in claims:
        kept = spec.sample.holds(periods, frequency)
        outcomes = Dated(periods[kept], values[kept])
        if warning := _disagreement(name, outcomes, lead, settled, frequency):
            warnings.setdefault(name, warning)
        settled = Dated.of(
            np.concatenate([settled.periods, outcomes.periods]),
            np.concatenate([settled.values, outcomes.values]),
        )
    return settled, list(warnings.values())
