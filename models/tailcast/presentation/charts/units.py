"""How to show a return: as a percentage where its unit is certain, and otherwise as it is."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from tailcast.core.needs import UNNAMED
from tailcast.presentation.charts.drawing import Axis
from tailcast.presentation.wording import chance, fixed, number

# Where no unit was settled, values larger than this are not decimals.
_LARGEST_DECIMAL_SIZE = 0.3
_TO_PERCENT = {"decimal": 100, "percent": 1}


def noun_of(spec: Mapping[str, Any]) -> str:
    """What an axis calls the values of a stored spec's series."""
    return "Growth" if "growth" in spec else "Return"


@dataclass(frozen=True)
class Units:
    """How one kind of value is written on axes and in tables."""

    to_percent: float | None
    """What turns a value into percent; None if the values may not be percentages at all."""
    noun: str = "Return"

    @classmethod
    def named(cls, unit: str, noun: str = "Return") -> Self:
        """Those of a series whose unit is settled."""
        if to_percent := _TO_PERCENT.get(unit):
            return cls(to_percent, noun)
        return cls(None, "Amount" if unit == "amount" else "Value")

    @classmethod
    def of(cls, provenance: Mapping[str, Any], outcomes: pd.Series) -> Self:
        """Those of a result, by its provenance. Without settled units, its outcomes decide."""
        spec, settled = provenance.get("spec", {}), provenance.get("units", {})
        units = {settled[UNNAMED]} if UNNAMED in settled else set(settled.values())
        if not units and spec.get("unit") == "percent":
            units = {"percent"}
        elif not units and math.sqrt((outcomes**2).mean()) < _LARGEST_DECIMAL_SIZE:
            units = {"decimal"}
        return cls.named(units.pop() if len(units) == 1 else "", noun_of(spec))

    def for_measure(self, measure: str) -> "Units":
        """Those of one of the series' forecasts."""
        if measure.startswith("p_"):
            return PROBABILITY
        return Units(self.to_percent, "Volatility") if measure == "volatility" else self

    @property
    def _decimals(self) -> int:
        return 1 if self is PROBABILITY else 2

    def axis(self, title: str | None = None) -> Axis:
        """An axis of such values."""
        title = title or self.noun
        if self.to_percent is None:
            return Axis(f"{title}, in the data's units")
        limits = (0, 100) if self is PROBABILITY else None
        return Axis(
            title, scale=self.to_percent, suffix="%", limits=limits, hover=f".{self._decimals}f"
        )

    def change_axis(self, title: str) -> Axis:
        """An axis of differences between such values."""
        if self.to_percent is None:
            return self.axis(title)
        return Axis(f"{title}, % points", scale=self.to_percent, hover=f".{self._decimals}f")

    def _rounded(self, value: float) -> str:
        if self.to_percent is None:
            return number(value)
        return fixed(value * self.to_percent, self._decimals)

    def show(self, value: Any) -> str:
        """Rounded, with a percent sign where that is true."""
        if pd.isna(value):
            return number(value)
        if self is PROBABILITY:
            return chance(value)
        return self._rounded(value) + ("%" if self.to_percent else "")

    def show_change(self, change: float) -> str:
        """Signed, and in percentage points where that is true."""
        text = self._rounded(change)
        sign = "+" if change > 0 and text.strip("0.") else ""
        return sign + text + ("\N{NO-BREAK SPACE}pp" if self.to_percent else "")


PROBABILITY = Units(100, "Probability")
