"""Keep a column's unit from one version of its dataset to the next."""

from collections.abc import Collection
from dataclasses import replace

from tailcast.data.dataset import Dataset
from tailcast.data.returns import judge
from tailcast.data.units import RATE_SCALES, ColumnUnit
from tailcast.errors import remedy


def _with_units(dataset: Dataset, units: dict[str, ColumnUnit | None]) -> Dataset:
    changed = {column: replace(dataset.note(column), unit=unit) for column, unit in units.items()}
    return replace(dataset, notes={**dataset.notes, **changed})


def _says_nothing_new(old: Dataset, new: Dataset, column: str) -> bool:
    """A heading that the user has overruled once stays overruled. Percent cells cannot be."""
    was, now = old.note(column), new.note(column)
    return now.unit is None or (now.unit != "decimal" and now.source_name == was.source_name)


def _may_mean_its_heading(old: Dataset, rows: Dataset, column: str) -> bool:
    """Below cells that showed 1.5%, a plain 0.15 may be typed percent or an exported decimal."""
    if (rows.unit(column), old.unit(column)) != ("percent", "decimal") or column in old.units:
        return False
    return bool(rows.frame[column].abs().max() > old.frame[column].abs().max())


def with_usual_unit(old: Dataset | None, new: Dataset, usual: ColumnUnit | None) -> Dataset:
    """`new`, with the unit last stated for a whole file given to columns that join with none."""
    joining = [c for c, note in new.notes.items() if not (note.unit or (old and c in old.notes))]
    return _with_units(new, dict.fromkeys(joining if usual else (), usual))


def inheriting_units(old: Dataset, new: Dataset, rescaled: Collection[str]) -> Dataset:
    """A replacement whose columns keep their units, unless the file or their size says not."""
    kept: dict[str, ColumnUnit | None] = {
        column: unit
        for column in new.notes
        if (unit := old.note(column).unit) not in (None, new.note(column).unit)
        and column not in rescaled
        and _says_nothing_new(old, new, column)
    }
    return _with_units(new, kept)


def in_stored_units(old: Dataset, rows: Dataset, *, is_stated: bool) -> tuple[Dataset, list[str]]:
    """Rows to append, converted to the stored columns' units, and why some could not be."""
    converted, doubts = {}, []
    units: dict[str, ColumnUnit | None] = {}
    for column, note in rows.notes.items():
        if note.unit is None or column not in old.frame:
            continue
        said, held = note.unit, old.unit(column)
        is_news = is_stated or not _says_nothing_new(old, rows, column)
        if said in RATE_SCALES and held in RATE_SCALES:
            if is_news and said != held:
                scaled = rows.frame[column] * RATE_SCALES[held] / RATE_SCALES[said]
                stored = old.frame[column].reindex(scaled.index)
                # 0.35 / 100 is not quite 0.0035, and that is no revision.
                is_same = (scaled - stored).abs() <= 1e-14 * stored.abs()
                converted[column] = scaled.mask(is_same, stored)
            elif _may_mean_its_heading(old, rows, column):
                doubts.append(
                    f"the new {column} is headed as percent and is larger than any of the stored "
                    f"decimals; {remedy('unit=percent', on_screen='the “Unit” of percent')} would "
                    "convert it"
                )
        elif said in RATE_SCALES and held is None:
            guess = judge(old.frame[column], None, None).unit
            if guess != said and is_news:
                doubts.append(
                    f'the new {column} is in the unit "{said}", but the stored one looks like '
                    f'"{guess}"; once the dataset\'s units say which it is, new rows are converted'
                )
            units[column] = said if guess == said or is_stated else None
        elif not is_stated:
            units[column] = None
    return _with_units(replace(rows, frame=rows.frame.assign(**converted)), units), doubts
