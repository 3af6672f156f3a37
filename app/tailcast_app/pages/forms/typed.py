"""Numbers as people type them."""

import re
from decimal import Decimal

from tailcast.errors import InputError

_NUMBER = re.compile(r"([-+]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:e[-+]?\d{1,2})?) ?(%?)", re.A)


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


def in_percent(share: float) -> str:
    """`2.5%` for 0.025, with every digit, so that it reads back as the same number."""
    return f"{(Decimal(repr(share)) * 100).normalize():f}%"
