"""Turn headings into column names, and suggest the nearest name for a slip."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from tailcast.errors import InputError

MAX_NAME_LENGTH = 128


def identifier(heading: str) -> str:
    """`Mkt-RF` is `mkt_rf` and `10Y` is `x10y`. Empty if it has no Latin letter or digit."""
    letters = unicodedata.normalize("NFKD", heading[: 4 * MAX_NAME_LENGTH].casefold())
    unaccented = re.sub("[\u0300-\u036f]", "", letters)
    name = "_".join(re.findall(r"[a-z0-9]+", unaccented))
    return (f"x{name}" if name[:1].isdigit() else name)[:MAX_NAME_LENGTH]


def column_names(headings: Sequence[str]) -> list[str]:
    seen: dict[str, str] = {}
    for heading in headings:
        name = identifier(heading)
        if not name:
            raise InputError(
                f"The column headed {heading[:60]!r} needs a name with a Latin letter or a digit."
            )
        if name in seen:
            raise InputError(
                f"The columns {seen[name][:60]!r} and {heading[:60]!r} would both be named "
                f"{name}. Rename one."
            )
        seen[name] = heading
    return list(seen)


def listing(names: Iterable[str], most: int = 12) -> str:
    shown = list(names)
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def suggestion(name: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence that offers the nearest of `known`, or lists them."""
    choices = list(known)
    if nearest := get_close_matches(identifier(name), choices, n=1, cutoff=0.5):
        return f"Did you mean {prefix}{nearest[0]}?"
    return f"Choose from {listing(choices)}." if choices else ""
