"""Whether a series is a return, and in which unit: as known, else as stated, else as guessed."""

from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from tailcast.data.calendars import PERIODS_PER_YEAR, frequency_of, label
from tailcast.data.checks import require_variation
from tailcast.data.units import UNIT_SCALES, Unit
from tailcast.errors import InputError
from tailcast.numerics.arrays import Floats
from tailcast.numerics.regression import autocorrelation

_ENOUGH = 12
# Yearly volatilities of decimals. Between the first two, percent and decimals are both possible.
_WILD, _IMPOSSIBLE, _WILD_IF_PERCENT = 1.5, 2.5, 100
_NO_RETURNS = {
    "level": "looks like a price or other level, not a return: its column's unit is level. Use "
    "returns(x), or correct the dataset's units.",
    "basis_points": "is in basis points. Divide it by 100 for percent, or by 10000 for decimals.",
    "too_small": "divides by 100 what is in decimals already: a cell that shows 1.5% is read as "
    "0.015. Leave the division out, or correct the dataset's units.",
    "too_large": "is multiplied beyond percent. Leave that out, or correct the dataset's units.",
}
_SAY_WHICH = 'state the spec\'s "unit" as "decimal", "percent" or, for profit and loss, "amount".'


class Verdict(NamedTuple):
    """A series' unit, and what stands against it. Each text follows the series' name."""

    unit: Unit = "decimal"
    fault: str | None = None
    """Why it is no return at all."""
    doubt: str | None = None
    """Why it must not be compounded or valued."""
    remark: str | None = None

    def require(self, name: str, *, relied_on: bool) -> None:
        """Refuse a fault, and also a doubt if some result would depend on the unit."""
        if objection := self.fault or (relied_on and self.doubt):
            raise InputError(f"{name} {objection}")


def _quantiles(values: Floats, *levels: float) -> Floats:
    """Those of `np.quantile`, which takes ten times as long on a fund's history."""
    return np.interp(np.multiply(levels, len(values) - 1), np.arange(len(values)), np.sort(values))


def _yearly_spread(values: Floats, year: int) -> float:
    """The volatility of the bulk, which an outlier does not move."""
    low, high = _quantiles(values, 0.1, 0.9)
    return float((high - low) / 2.563 * np.sqrt(year))


def _extreme(returns: pd.Series, at: int) -> str:
    """`at` counts the values that are not missing."""
    present = returns.dropna()
    return f"is {present.iloc[at]:.6g} in {label(present.index[at])}"


def _guess(returns: pd.Series, values: Floats, year: int) -> Verdict:
    spread, volatility = _yearly_spread(values, year), values.std() * np.sqrt(year)
    span = f"runs from {values.min():.4g} to {values.max():.4g}"
    could_be_decimal = values.min() >= -1 and volatility <= _IMPOSSIBLE
    is_rich = len(values) >= 2 * _ENOUGH and _quantiles(values, 0.25)[0] * year > 0.6
    if could_be_decimal and spread <= _WILD and not is_rich:
        return Verdict("decimal")
    if could_be_decimal:
        doubt = f"{span}, which is large for decimals and small for percent. To go on, {_SAY_WHICH}"
        return Verdict("percent", doubt=doubt)
    if spread <= _WILD:
        worst = int(values.argmin() if values.min() < -1 else values.argmax())
        doubt = (
            f"{_extreme(returns, worst)}, which as a decimal is {values[worst]:.0%} and far from "
            f"its other returns. Correct that value or, if it is right, {_SAY_WHICH}"
        )
        return Verdict("decimal", doubt=doubt)
    if values.min() >= -100 and spread <= _WILD_IF_PERCENT:
        remark = f"{span}, so it was taken to be in percent. To be sure, {_SAY_WHICH}"
        return Verdict("percent", remark=remark)
    doubt = f"{span}, which is too large for decimals or percent. Rescale it, or {_SAY_WHICH}"
    return Verdict("amount", doubt=doubt)


def _level_fault(values: Floats, usual_return: float) -> str | None:
    """A slow series is a level unless it is no larger than a return can usually be."""
    if len(values) < _ENOUGH or abs(_quantiles(values, 0.5)[0]) < usual_return:
        return None
    smooth_and_positive = values.min() > 0 and np.diff(values).std() < 0.5 * values.mean()
    if not smooth_and_positive and not (np.ptp(values) and autocorrelation(values) > 0.97):
        return None
    return (
        f"looks like a price or other level, not a return: it runs from {values.min():.4g} to "
        f"{values.max():.4g} and changes little from one period to the next. Use returns(x) for "
        "a price, x - 1 for a gross return, and x / 12 for a yearly rate. If it is a steady "
        f"return, such as that on bills, {_SAY_WHICH}"
    )


def judge(returns: pd.Series, known: str | None, stated: Unit | None) -> Verdict:
    """Settle the unit from that of the expression, the spec's, and only then the numbers."""
    if known in _NO_RETURNS:
        return Verdict(stated or "decimal", _NO_RETURNS[known])
    unit = cast("Unit | None", known) or stated
    if known and stated and known != stated:
        fault = (
            f'is in the unit "{known}", by its dataset\'s units and its expression, but the spec '
            f'says "{stated}". Leave "unit" out, rescale the expression, or correct the units.'
        )
        return Verdict(stated, fault)
    values = returns.to_numpy(np.float64)
    values = values[~np.isnan(values)]
    if unit == "amount" or not len(values):
        return Verdict(unit or "decimal")
    year = PERIODS_PER_YEAR[frequency_of(returns.index)]
    with np.errstate(all="ignore"):
        if unit is None:
            return _guess(returns, values, year)._replace(fault=_level_fault(values, 0))
        scale = UNIT_SCALES[unit]
        verdict = Verdict(unit, _level_fault(values, scale * (0.5 if stated else 0.25 / year)))
        is_risky_percent = unit == "percent" and (values < 0).mean() > 0.25
        is_faint = is_risky_percent and _yearly_spread(values / scale, year) < 0.004
    if values.min() < -scale:
        return verdict._replace(
            doubt=f'{_extreme(returns, int(values.argmin()))}, which in the unit "{unit}" is a '
            "loss of more than everything. Correct that value, or the unit."
        )
    if is_faint:
        return verdict._replace(remark="is said to be in percent, but is as small as decimals are.")
    return verdict


def require_returns(
    name: str, returns: pd.Series, stated: Unit | None = None, *, relied_on: bool = False
) -> Unit:
    """The unit of an evaluated series that is not forecast, which must be a return that varies."""
    require_variation(name, returns.dropna().to_numpy(np.float64))
    verdict = judge(returns, returns.attrs.get("unit"), stated)
    verdict.require(name, relied_on=relied_on)
    return verdict.unit
