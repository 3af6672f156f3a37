"""Forecast rows with one column per measure and level."""

import numpy as np
import pandas as pd

from tailcast.errors import InputError
from tailcast.forecasting.measures import RETURN_MEASURES

_PREFIXES = {"quantile": "q", "expected_shortfall": "es"}
_OF_THE_ISSUE = ["version", "job", "issued_at", "late", "kind", "withdrawn_at"]


def column_name(measure: str, level: float) -> str:
    """`q025`, `q05`, `q50`, `es05`, or the measure itself where it has no level."""
    if np.isnan(level):
        return measure
    digits = np.format_float_positional(level, min_digits=2).removeprefix("0.")
    return _PREFIXES.get(measure, f"{measure}_") + digits


def widen(rows: pd.DataFrame) -> pd.DataFrame:
    """One row per forecast. `realized` is the return; other outcomes are `realized_<measure>`."""
    if "level" not in rows or "value" not in rows:
        raise InputError("shape=wide needs a table with the columns level and value.")
    rows = rows if "measure" in rows else rows.assign(measure="quantile")
    per_level = {"measure", "members", *_OF_THE_ISSUE, *rows.select_dtypes("float")}
    keys = [column for column in rows if column not in per_level]
    if "job" in rows and rows.duplicated([*keys, "measure", "level"]).any():
        keys.append("job")
    groups = rows.groupby(keys, sort=False, dropna=False)
    position = groups.ngroup().to_numpy()
    kept = [column for column in rows if column in keys or column in _OF_THE_ISSUE]
    newest_last = rows.sort_values("issued_at", kind="stable") if "issued_at" in rows else rows
    wide = newest_last.drop_duplicates(keys, keep="last")[kept]
    wide = wide.iloc[np.argsort(position[rows.index.get_indexer(wide.index)])]
    columns: dict[str, np.ndarray] = {}

    def place(name: str, at: np.ndarray, source: str) -> None:
        column = columns.setdefault(name, np.full(len(wide), np.nan))
        column[position[at]] = rows[source].to_numpy()[at]

    outputs = rows.groupby(["measure", "level"], sort=False, dropna=False).ngroup().to_numpy()
    members = [np.flatnonzero(outputs == output) for output in np.unique(outputs)]
    for at in members:
        place(column_name(rows["measure"].iloc[at[0]], rows["level"].iloc[at[0]]), at, "value")
    for at in members if "realized" in rows else ():
        if (measure := rows["measure"].iloc[at[0]]) in RETURN_MEASURES:
            place("realized", at, "realized")
        elif rows["realized"].iloc[at].notna().any():
            place(f"realized_{measure}", at, "realized")
    return pd.concat([wide.reset_index(drop=True), pd.DataFrame(columns)], axis="columns")
