"""`dataset.*` in an expression stands for each of the dataset's columns in turn."""

import re
from collections.abc import Mapping

from tailcast.data.dataset import Dataset, no_such_dataset
from tailcast.errors import InputError, LimitError

MOST_SERIES = 5_000

_WILDCARD = re.compile(r"\b([A-Za-z_][A-Za-z0-9_]*)\.\*")


def has_wildcard(expression: str) -> bool:
    """Whether it stands for many."""
    return _WILDCARD.search(expression) is not None


def for_column(expression: str, column: str) -> str:
    """With that column in the place of every `*`."""
    return _WILDCARD.sub(lambda match: f"{match[1]}.{column}", expression)


def expand(field: str, expression: str, datasets: Mapping[str, Dataset]) -> dict[str, str]:
    """An expression for each column of the first dataset that has a `*`, by the column's name."""
    if (match := _WILDCARD.search(expression)) is None:
        raise InputError(f'{field} must name each series, or use *, as in "funds.*".')
    if match[1] not in datasets:
        raise InputError(f"{field}: {no_such_dataset(match[1], datasets)}")
    columns = datasets[match[1]].frame.columns.tolist()
    if len(columns) > MOST_SERIES:
        raise LimitError(
            f"{field} stands for {len(columns):,} series, and the limit is {MOST_SERIES:,}. "
            "Split the dataset."
        )
    return {column: for_column(expression, column) for column in columns}
