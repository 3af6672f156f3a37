"""Compare two results of one spec, cell by cell."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

REPLAY_TOLERANCE = 1e-8


def _column_difference(first: pd.Series, second: pd.Series) -> float:
    if not first.isna().equals(second.isna()):
        return np.inf
    first, second = first.dropna(), second.dropna()
    if not (pd.api.types.is_float_dtype(first) and pd.api.types.is_float_dtype(second)):
        return 0.0 if first.tolist() == second.tolist() else np.inf
    differing = first != second
    return float(np.max((first - second)[differing].abs().to_numpy(), initial=0.0))


def changed_methods(provenance: Mapping[str, Any], versions: Mapping[str, int]) -> dict[str, int]:
    """The methods that a result was made with in another version than these, with that version."""
    then = {method: provenance.get("method_versions", {}).get(method, 1) for method in versions}
    return {method: version for method, version in then.items() if version != versions[method]}


def differences(
    stored: Mapping[str, pd.DataFrame], fresh: Mapping[str, pd.DataFrame]
) -> Iterator[tuple[str, float]]:
    """Each stored table's largest absolute difference; infinite if its rows or text differ."""
    for name, table in stored.items():
        other = fresh.get(name)
        if other is None or len(other) != len(table) or not set(table) <= set(other):
            yield name, np.inf
        else:
            other = other.reset_index(drop=True)
            yield name, max((_column_difference(table[c], other[c]) for c in table), default=0.0)
