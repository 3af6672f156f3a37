"""Numbers as people type them."""

import re
from decimal import Decimal

from tailcast.errors import InputError

_NUMBER = re.compile(r"([-+]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:e[-+]?\d{1,2})?) ?(%?)", re.A)
_PERCENT_IN: dict[str | None, int] = {"decimal": 100, "percent": 1}
MAY_BE_A_SHARE = 3
"""Up to here, a number without a percent sign may well be meant as a share of 1."""


def as_number(text: str) -> tuple[Decimal, bool] | None:
    """The number and whether a percent sign follows it, or None if it is no number."""
    match = _NUMBER.fullmatch(text.lower().replace("\N{MINUS SIGN}", "-"))
    return (Decimal(match[1]), bool(match[2])) if match else None


def require_number(text: str) -> tuple[Decimal, bool]:
    """`as_number`, or an `InputError`."""
    if (number := as_number(text)) is None:
        marks = ", with a point for decimals and no thousands marks" if "," in text else ""
        raise InputError(f"“{text[:40]}” is not a number. Write it in digits{marks}.")
    return number


def in_percent(value: float, unit: str | None = "decimal") -> str:
    """`2.5%` for a decimal 0.025, with every digit, so that it reads back as the same number.

    A value in a unit that has no percent is left as it is.
    """
    scale, sign = (_PERCENT_IN[unit], "%") if unit in _PERCENT_IN else (1, "")
    return f"{(Decimal(repr(value)) * scale).normalize():f}{sign}"


def from_percent(text: str, unit: str | None = "decimal") -> float:
    """The value in that unit. Where the unit has percent, `-6%` and `-6` mean the same."""
    number, has_sign = require_number(text)
    if unit not in _PERCENT_IN:
        if has_sign:
            raise InputError("Leave out the % sign: this is in the data's own unit.")
        return float(number)
    if not has_sign and 0 < abs(number) <= MAY_BE_A_SHARE:
        meanings = f"{number:f}% or {in_percent(float(number))}"
        raise InputError(f"Does {number:f} mean {meanings}? Write it with the % sign.")
    return float(number / _PERCENT_IN[unit])
