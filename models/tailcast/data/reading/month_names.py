"""Months in other languages than English, from Babel's locale data."""

from collections.abc import Collection
from functools import cache

from anyascii import anyascii

ENGLISH = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip

# Loading all of Babel's languages takes seconds. These are those of markets that spell months out.
_LANGUAGES = (
    "en af bg ca cs da de de_AT el es et fi fr hr hu id is it lt lv ms nb nl pl pt ro ru sk sl sr "
    "sv tr uk"
)


@cache
def _names(language: str) -> dict[str, int]:
    from babel import Locale

    months = Locale.parse(language).months
    names = {
        anyascii(name).lower().removeprefix("de ").rstrip("."): number
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for number, name in months[context][width].items()
    }
    return names | {"mrz": 3} if language == "de" else names  # As Windows writes it.


def _month(word: str, names: dict[str, int]) -> int | None:
    plain = anyascii(word).lower()
    fitting = {number for name, number in names.items() if name.startswith(plain)}
    return names.get(plain) or (fitting.pop() if len(fitting) == 1 and len(plain) > 2 else None)


def month_numbers(words: Collection[str]) -> dict[str, int]:
    """The words' months in the language that knows most of them, if that leaves no doubt."""

    def reading(names: dict[str, int]) -> dict[str, int]:
        return {word: month for word in words if (month := _month(word, names))}

    english = reading({name: number for number, name in enumerate(ENGLISH, 1)})
    if len(english) == len(words):
        return english
    readings = [reading(_names(language)) for language in _LANGUAGES.split()]
    best = max(readings, key=len)
    rivals = (other for other in readings if len(other) == len(best))
    agree = all(best.get(word, month) == month for rival in rivals for word, month in rival.items())
    return best if agree and 2 * len(best) > len(words) else {}
