"""How to show a return: as a percentage where its unit is certain, and otherwise as it is."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from tailcast.presentation.charts.drawing import Axis
from tailcast.presentation.wording import number

# `unit` defaults to decimal and is rarely checked. Values larger than this are something else.
_LARGEST_DECIMAL_SIZE = 0.3


@dataclass(frozen=True)
class Units:
    to_percent: float | None
    """What turns a value into percent; None if the values may not be percentages at all."""
    noun: str = "Return"

    @classmethod
    def of(cls, spec: Mapping[str, Any], outcomes: pd.Series) -> Self:
        noun = "Growth" if "growth" in spec else "Return"
        if spec.get("unit") == "percent":
            return cls(1, noun)
        if math.sqrt((outcomes**2).mean()) < _LARGEST_DECIMAL_SIZE:
            return cls(100, noun)
        return cls(None, "Value")

    def for_measure(self, measure: str) -> "Units":
        if measure.startswith("p_"):
            return PROBABILITY
        return Units(self.to_percent, "Volatility") if measure == "volatility" else self

    def axis(self, title: str | None = None) -> Axis:
        title = title or self.noun
        if self.to_percent is None:
            return Axis(f"{title}, in the data's units")
        limits = (0, 100) if self is PROBABILITY else None
        return Axis(title, scale=self.to_percent, suffix="%", limits=limits)

    def change_axis(self, title: str) -> Axis:
        if self.to_percent is None:
            return self.axis(title)
        return Axis(f"{title}, % points", scale=self.to_percent)

    def _rounded(self, value: float) -> str:
        if self.to_percent is None:
            return number(value)
        decimals = 1 if self is PROBABILITY else 2
        return f"{value * self.to_percent:z,.{decimals}f}".replace("-", "\N{MINUS SIGN}")

    def show(self, value: float) -> str:
        if pd.isna(value):
            return number(value)
        return self._rounded(value) + ("%" if self.to_percent else "")

    def show_change(self, change: float) -> str:
        text = self._rounded(change)
        sign = "+" if change > 0 and text.strip("0.") else ""
        return sign + text + ("\N{NO-BREAK SPACE}pp" if self.to_percent else "")


PROBABILITY = Units(100, "Probability")
