"""Turn headings into column names, and suggest the nearest name for a slip."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from anyascii import anyascii

from tailcast.errors import InputError

MAX_NAME_LENGTH = 128


def identifier(heading: str) -> str:
    """`Mkt-RF` is `mkt_rf` and `10Y` is `x10y`. Another script alone is spelt in Latin letters."""
    letters = unicodedata.normalize("NFKD", heading[: 4 * MAX_NAME_LENGTH].casefold())
    words = re.findall(r"[a-z0-9]+", re.sub("[\u0300-\u036f]", "", letters))
    name = "_".join(words or re.findall(r"[a-z0-9]+", anyascii(letters).lower()))
    return (f"x{name}" if name[:1].isdigit() else name)[:MAX_NAME_LENGTH]


def column_names(headings: Sequence[str]) -> list[str]:
    """A distinct identifier for each heading, or an `InputError` that names two that collide."""
    names = [identifier(heading) or f"column_{n}" for n, heading in enumerate(headings, 1)]
    counts = Counter(names)
    seen: dict[str, str] = {}
    for plain, heading in zip(names, headings, strict=True):
        name = identifier(anyascii(heading)) or plain if counts[plain] > 1 else plain
        if seen.get(name, heading) != heading and not heading.isascii():
            name = f"{name}_{len(seen) + 1}"  # Words that only sound alike.
        if name in seen:
            raise InputError(
                f"The columns {seen[name][:60]!r} and {heading[:60]!r} would both be named "
                f"{name}. Rename one."
            )
        seen[name] = heading
    return list(seen)


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names between commas, with a count of any beyond `most`."""
    shown = list(names)
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def suggestion(name: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence that offers the nearest of `known`, or lists them."""
    choices = list(known)
    if nearest := get_close_matches(identifier(name), choices, n=1, cutoff=0.5):
        return f"Did you mean {prefix}{nearest[0]}?"
    return f"Choose from {listing(choices)}." if choices else ""
