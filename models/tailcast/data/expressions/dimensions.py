"""How a unit follows a column through arithmetic. Whatever is not certain is unknown."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tailcast.data.units import RATE_SCALES, ColumnUnit

_PERIODS_IN_A_YEAR = (1, 4, 12, 52, 250, 252, 260, 360, 365)
_LARGEST_LEVERAGE, _LARGEST_FEE = 25, 0.05
_RATE_NAMES = {scale: name for name, scale in RATE_SCALES.items()}
_SIDE_BY_SIDE = {"+", "-", "min", "max", "splice"}


class Dimension(NamedTuple):
    """What is known about a series' unit."""

    kind: str | None = None
    """`rate`, `level`, `amount`, or `mixed` where rates in different units have met."""
    scale: float = 1.0
    """For a rate, what 100% is."""
    may_be_weighted: bool = False
    """It was multiplied by 0.01, which is a weight if it is then added to its former unit."""

    @classmethod
    def of(cls, unit: ColumnUnit | None) -> "Dimension":
        """That of a column."""
        return cls("rate", RATE_SCALES[unit]) if unit in RATE_SCALES else cls(unit)

    @property
    def unit(self) -> str | None:
        """A column's unit, `mixed`, or `too_small` or `too_large` for a rate rescaled twice."""
        if self.kind != "rate":
            return self.kind
        return _RATE_NAMES.get(self.scale) or ("too_small" if self.scale < 1 else "too_large")


UNKNOWN, MIXED = Dimension(), Dimension("mixed")
DECIMAL, PERCENT = Dimension.of("decimal"), Dimension.of("percent")


def _times(x: Dimension, factor: float) -> Dimension:
    size = abs(factor)
    if x.kind == "level" and factor > 0:
        return x
    if x.kind == "rate" and size:
        # Dividing by 1200 takes percent a year to decimals a month.
        for shift in (100.0, 10_000.0):
            for periods in _PERIODS_IN_A_YEAR:
                if math.isclose(size, shift * periods):
                    return Dimension("rate", x.scale * shift)
                if math.isclose(1 / size, shift * periods):
                    return Dimension("rate", x.scale / shift, periods == 1)
        is_spread = any(math.isclose(max(size, 1 / size), n) for n in _PERIODS_IN_A_YEAR)
        return x if is_spread or 1 / 99 < size < _LARGEST_LEVERAGE else UNKNOWN
    # An amount over a constant may be a return on that much capital.
    return x if x.kind == "amount" and size >= 1 else UNKNOWN


def _side_by_side(operation: str, terms: Sequence[Dimension]) -> Dimension:
    kinds = {term.kind for term in terms}
    if len(kinds) > 1:
        # A quiet sum in percent would be guessed to be decimals.
        return PERCENT if set(terms) == {PERCENT, UNKNOWN} else UNKNOWN
    if kinds != {"rate"}:
        return Dimension("amount") if (kinds, operation) == ({"level"}, "-") else terms[0]
    scale = max(term.scale for term in terms)
    if any(scale not in (t.scale, t.scale * (100 if t.may_be_weighted else 1)) for t in terms):
        return MIXED
    return Dimension("rate", scale, all(term.may_be_weighted for term in terms))


def after(operation: str, operands: Sequence[Dimension | float]) -> Dimension:
    """The dimension of an operation's result."""
    series = [one for one in operands if isinstance(one, Dimension)]
    constants = [one for one in operands if not isinstance(one, Dimension)]
    first = operands[0]
    if MIXED in series:
        return MIXED
    if operation in ("abs", "on"):
        return first if isinstance(first, Dimension) else UNKNOWN
    if operation in _SIDE_BY_SIDE:
        # Less a fee, x is still a return; 1 + x is not.
        largest_fee = _LARGEST_FEE * series[0].scale if series[0].kind == "rate" else 0
        is_shifted = operation in ("+", "-") and any(abs(c) > largest_fee for c in constants)
        return UNKNOWN if is_shifted else _side_by_side(operation, series)
    if operation == "*" and constants:
        return _times(series[0], constants[0])
    if operation == "/" and constants and isinstance(first, Dimension):
        return _times(first, 1 / constants[0]) if constants[0] else UNKNOWN
    return UNKNOWN
