"""Name a table's columns and attach what its publisher says about them."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from tailcast.data.calendars import Frequency, frequency_of
from tailcast.data.dataset import ColumnNote, Dataset
from tailcast.data.names import column_names, listing
from tailcast.data.publishers import fred, goyal_welch
from tailcast.data.reading.tables import Table
from tailcast.errors import InputError

_MISSING_CODES = (-99.99, -999.0, -9999.0)
_FRED_ID = re.compile(r"[A-Z][A-Z0-9_]+")
_FRENCH_FACTORS = {"mkt_rf", "mom", "st_rev", "lt_rev", "wml"}


def _shiller_note(name: str) -> ColumnNote:
    if "10_year" in name:  # The return over the ten years that follow.
        return ColumnNote(release_lag=120)
    deflated = name.startswith("real_") or "cape" in name
    return ColumnNote(
        release_lag=3
        if name == "e" or name.endswith("earnings")
        else int(deflated or name == "cpi" or "bond_returns" in name),
        averaged_price=name == "p" or name.endswith("price"),
    )


def _is_french_returns(table: Table, names: list[str]) -> bool:
    """His dates have no heading, and a copy turned into decimals has more digits than his."""
    is_titled = re.search(r"(?i)weight(ed)? (average of prior )?returns", table.preamble)
    if table.date_heading or not (is_titled or _FRENCH_FACTORS & set(names)):
        return False
    thousandths = 1000 * table.values[0]
    has_more_digits = (np.abs(thousandths - thousandths.round()) > 1e-6).any()
    return not has_more_digits and bool((np.abs(table.values) > 0.5).any())


def _notes(table: Table, names: list[str], frequency: Frequency) -> list[ColumnNote]:
    if table.transform_codes or table.date_heading.lower() == "sasdate":
        codes = (table.transform_codes.get(heading, "") for heading in table.headings)
        return [fred.panel_note(n, code, frequency) for n, code in zip(names, codes, strict=True)]
    if goyal_welch.is_layout(names):
        return [goyal_welch.note(name, frequency) for name in names]
    if names[:4] == ["p", "d", "e", "cpi"]:
        return [_shiller_note(name) for name in names]
    if _is_french_returns(table, names):
        return [ColumnNote(unit="percent")] * len(names)
    has_ids = table.habits.dated_at != "end" and all(map(_FRED_ID.fullmatch, table.headings))
    is_fred_file = table.date_heading == "observation_date" or (
        table.date_heading == "DATE" and has_ids
    )
    # Each release re-estimates the whole ADS history, and ends about a week back.
    ads = ColumnNote(release_lag=7 if frequency == "daily" else 1, full_sample_estimate=True)
    known = {"ads_index": ads, "recbars": fred.series_note("usrec", frequency, is_fred_file=True)}
    return [
        known.get(name) or fred.series_note(name, frequency, is_fred_file=is_fred_file)
        for name in names
    ]


def _blank_missing_codes(table: Table, names: list[str]) -> list[str]:
    """French's codes, also in a table copied from his where no real value comes near them."""
    is_french = not table.date_heading or "-99.99" in table.preamble
    blanked: dict[str, int] = {}
    for column in np.flatnonzero(np.fmin.reduce(table.values, axis=1) <= _MISSING_CODES[0]):
        values = table.values[column]
        coded = np.isin(values, _MISSING_CODES)
        others = values[~coded & ~np.isnan(values)]
        reach = -others.min(initial=0) if is_french else np.abs(others).max(initial=0)
        coded &= values < -1.05 * reach
        if coded.any():
            values[coded] = np.nan
            blanked[names[column]] = int(coded.sum())
    if not blanked:
        return []
    return [
        f"{sum(blanked.values()):,} cells that hold a code such as -99.99 or -999 were read as "
        f"missing, in {listing(blanked)}."
    ]


def _add_derived(frame: pd.DataFrame, notes: dict[str, ColumnNote]) -> pd.DataFrame:
    """Add the standard series. One that the file has already keeps the file's values."""
    added, frequency = {}, frequency_of(frame.index)
    for name, formula in goyal_welch.formulas(notes, frequency).items():
        derived = goyal_welch.derive(name, formula, frame)
        if name not in frame:
            added[name] = derived
            notes[name] = replace(goyal_welch.note(name, frequency), formula=formula)
        elif not ((frame[name] - derived).abs() > 1e-3).any():
            notes[name] = replace(notes[name], formula=formula)
    return pd.concat([frame, pd.DataFrame(added, frame.index)], axis="columns")


def to_dataset(table: Table) -> tuple[Dataset, list[str]]:
    """The dataset, and everything the user should know about how it was read."""
    names = column_names(table.headings)
    is_goyal_welch = goyal_welch.is_layout(names)
    if is_goyal_welch:
        renamed = {old: new for old, new in goyal_welch.CLASSIC_NAMES.items() if new not in names}
        names = [renamed.get(name, name) for name in names]
    warnings = table.warnings + _blank_missing_codes(table, names)
    known = _notes(table, names, frequency_of(table.periods))
    notes = {
        name: replace(
            note,
            source_name="".join(filter(str.isprintable, heading[:200])),
            unit=unit or note.unit,
        )
        for name, heading, unit, note in zip(names, table.headings, table.units, known, strict=True)
    }
    present = ~np.isnan(table.values)
    if not (rows := np.flatnonzero(present.any(axis=0))).size:
        raise InputError("The table has dates but no values.")
    if empty := [names[column] for column in np.flatnonzero(~present.any(axis=1))]:
        warnings.append(f"These columns are empty: {listing(empty)}.")
    span = slice(rows[0], rows[-1] + 1)
    frame = pd.DataFrame(table.values[:, span].T, table.periods[span], names, copy=False)
    if is_goyal_welch:
        frame = _add_derived(frame, notes)
    if "anxious_index" in names and "recess" in names:
        frame = frame.drop(columns="recess").dropna()
        del notes["recess"]
        notes["anxious_index"] = replace(notes["anxious_index"], dated_ahead=True)
        warnings.append(
            "The anxious index is dated by the quarter forecast, one after its survey. RECESS "
            "only shades the publisher's chart and was left out."
        )
    if table.unfinished:
        notes = {name: replace(note, unfinished=table.unfinished) for name, note in notes.items()}
    return Dataset(frame, notes), warnings
