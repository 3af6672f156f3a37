"""Numbers as people and spreadsheets write them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailcast.data.names import listing
from tailcast.data.reading.dates import WRITTEN_DATE
from tailcast.data.reading.grid import Grid, Texts, matches, quoted, texts_of
from tailcast.data.reading.options import DecimalMark, ReadOptions
from tailcast.errors import InputError, remedy
from tailcast.numerics.arrays import Bools, Floats, Ints

MISSING = (
    r"nan|n[./]? ?[acdmr]\.?|#n/?[av].*|<na>|null|none|nil|missing|k\. ?a\.|\$\$er.*|\.{1,4}"
    r"|[-\x{2013}\x{2014}]{1,4}|[:*xbc]"
)
"""Marks for a missing value: those of programs, Bloomberg, Datastream, Eurostat and CRSP."""
_MULTIPLES = {"k": 1e3, "m|mn|mm|mio": 1e6, "b|bn|mrd": 1e9, "t|tn": 1e12}
_PROVISIONAL = r"(?i)(\d)( [per]| ?\([per]\)|\*)$"


def _spelling(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '](?:\d\d,)*\d{{3}})+"
    return rf"[-+]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?"


_SPELLINGS: dict[DecimalMark, str] = {"point": _spelling(".", ","), "comma": _spelling(",", ".")}
_REWRITES = (
    (r"[\x{2212}\x{2013}]", "-"),
    (r"\x{2019}", "'"),
    (r" ?[$€£¥] ?", ""),
    (r"^\((.*)\)( ?%)?$", r"-\1\2"),
    (r"^([^-+].*)-$", r"-\1"),
    (r"^([-+]) ", r"\1"),
    (r"(?i)^true$", "1"),
    (r"(?i)^false$", "0"),
)


def _tidied(texts: Texts) -> tuple[Texts, Bools]:
    """Cells with plain signs and digits and no currency or percent sign; which were percentages."""
    if not matches(texts, r"-?[\d.,]+%?").all():
        texts = pc.utf8_normalize(texts, "NFKC")
        for pattern, replacement in _REWRITES:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return pc.utf8_rtrim(texts, "% "), np.asarray(pc.ends_with(texts, "%"))


def _without_suffixes(texts: Texts) -> tuple[Texts, Floats]:
    """Cells without a mark such as `(p)` or a multiple such as `M`, and what each multiple was."""
    multiples = np.ones(len(texts))
    if matches(texts, r".*[a-z*)].?").any():
        texts = pc.replace_substring_regex(texts, _PROVISIONAL, r"\1")
        for suffix, multiple in _MULTIPLES.items():
            multiples[matches(texts, rf".*\d ?({suffix})\.?")] = multiple
            texts = pc.replace_substring_regex(texts, rf"(?i)(\d) ?({suffix})\.?$", r"\1")
    return texts, multiples


def count_numbers(cells: Sequence[str]) -> int:
    """How many of the cells are numbers in any spelling."""
    tidy, _ = _tidied(texts_of(cells))
    return int(matches(tidy, "|".join(_SPELLINGS.values())).sum())


def _plain(texts: Texts) -> Floats | None:
    """The values, if every cell is a number as a program writes it."""
    try:
        if len(texts) > 2_000:  # A cast that fails is slow, so fail on a few cells.
            texts[:20].cast(pa.float64())
        values: Floats = texts.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    return values if np.isfinite(values).all() else None


@dataclass(eq=False)
class _Written:
    """The cells of one column that hold text other than a mark for a missing value."""

    column: int
    positions: Ints
    original: Texts
    tidy: Texts
    percent: Bools
    multiples: Floats
    fits: dict[DecimalMark, Bools]

    def may_have_decimal_comma(self) -> bool:
        return "point" not in self.marks() and bool(matches(self.tidy, ".*,.*").any())

    def marks(self) -> set[DecimalMark]:
        """The decimal marks that some cell proves."""
        point, comma = self.fits["point"], self.fits["comma"]
        proof: dict[DecimalMark, Bools] = {"point": point & ~comma, "comma": comma & ~point}
        return {mark for mark, cells in proof.items() if cells.any()}


@dataclass(eq=False)
class Numbers:
    """The values in some rows and columns of a grid."""

    grid: Grid
    rows: Ints
    headings: Sequence[str]
    options: ReadOptions
    values: dict[int, Floats] = field(default_factory=dict)
    text_columns: list[int] = field(default_factory=list)
    unreadable: dict[int, str] = field(default_factory=dict)
    """Columns of numbers that were left out, each with the cell that is none."""
    percentages: list[int] = field(default_factory=list)
    mark_seen: DecimalMark | None = None
    warnings: list[str] = field(default_factory=list)
    _marked_missing: Counter[str] = field(default_factory=Counter)
    _first_marked: str = ""

    def read(self, columns: Sequence[int]) -> "Numbers":
        """Sort the columns into values, text and those that cannot be read."""
        wanted = np.zeros(self.grid.height, np.bool_)
        wanted[self.rows] = True
        written = [one for c in columns if (one := self._read_plain(c, wanted)) is not None]
        for column in self.unreadable:
            del self.values[column]
        written = [one for one in written if one.column in self.values]
        stated = self.options.decimal or self.options.habits.decimal
        is_in_doubt = self.grid.has_semicolons and not self._shows_a_decimal_point()
        if is_in_doubt or stated == "comma" or any(w.may_have_decimal_comma() for w in written):
            # Plain columns then count too: 0.5 shows the table's mark, and 1.234 depends on it.
            plain = set(self.values) - {one.column for one in written}
            written += [self._examine(c, *self._unmarked(c, wanted)) for c in sorted(plain)]
        proven = {mark for one in written for mark in one.marks()}
        for one in written:
            self._convert(one, proven)
        for column, values in self.values.items():
            if (infinite := np.flatnonzero(np.isinf(values))).size:
                place = self._place(column, infinite[0])
                raise InputError(f"The number in {place} is infinite. Correct or clear it.")
        self.percentages = [one.column for one in written if one.percent.any()]
        self.mark_seen = next(iter(proven)) if len(proven) == 1 else None
        self._warn([self.headings[column] for column in self.percentages])
        return self

    def _shows_a_decimal_point(self) -> bool:
        """A quick look at the first rows, which spares most large files a close one."""
        tops = (self.grid.column(column, self.rows[:100]) for column in self.values)
        return any(matches(top, r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))").any() for top in tops)

    def _place(self, column: int, position: int) -> str:
        return f"{self.grid.place(self.rows[position])}, column {quoted(self.headings[column])}"

    def _cell(self, one: _Written, which: Bools) -> str:
        first = int(which.argmax())
        place = self._place(one.column, one.positions[first])
        return f"{quoted(one.original[first].as_py())} in {place}"

    def _texts(self, column: int, wanted: Bools) -> tuple[Ints, Texts]:
        span = slice(self.rows[0], self.rows[-1] + 1)
        has_text, wanted = self.grid.has_text[column, span], wanted[span]
        texts = self.grid.texts.slice(column * self.grid.height + span.start, len(wanted))
        if (kept := has_text & wanted).all():
            return np.arange(len(kept)), texts
        return np.flatnonzero(has_text[wanted]), texts.filter(pa.array(kept))

    def _unmarked(self, column: int, wanted: Bools) -> tuple[Ints, Texts]:
        positions, texts = self._texts(column, wanted)
        kept = ~matches(texts, MISSING)
        return positions[kept], texts.filter(pa.array(kept))

    def _read_plain(self, column: int, wanted: Bools) -> _Written | None:
        """Take the column's values if they are plain; return its cells if they need more work."""
        if self.grid.numbers is None:
            values = np.full(len(self.rows), np.nan)
        else:
            values = self.grid.numbers[column * self.grid.height + self.rows]
        if not (self.grid.has_text[column] & wanted).any():
            self.values[column] = values
            return None
        positions, texts = self._texts(column, wanted)
        if (plain := _plain(texts)) is None:
            if np.isnan(values).all() and self._is_text(texts):
                self.text_columns.append(column)
                return None
            missing = matches(texts, MISSING)
            if missing.any():
                self._note_marks(column, positions[missing], texts.filter(pa.array(missing)))
            positions, texts = positions[~missing], texts.filter(pa.array(~missing))
            plain = _plain(texts)
        self.values[column] = values
        if plain is None:
            return self._examine(column, positions, texts)
        values[positions] = plain
        return None

    def _note_marks(self, column: int, positions: Ints, marks: Texts) -> None:
        self._first_marked = self._first_marked or self._place(column, positions[0])
        counts = marks.value_counts().to_pylist()
        self._marked_missing.update({count["values"]: count["counts"] for count in counts})

    @staticmethod
    def _is_text(texts: Texts) -> bool:
        """Names, notes or dates, as opposed to numbers that are badly written."""
        if matches(texts[:5], r"[-+]?[\d.,]*\d%?").any():
            return False
        distinct = texts.unique()
        distinct = distinct.filter(pa.array(~matches(distinct, f"{MISSING}|#.*|[-+]?inf(inity)?")))
        if not matches(distinct, r".*[\d\x{ff10}-\x{ff19}].*|true|false").any():
            return len(distinct) > 0
        tidy, _ = _tidied(distinct)
        if matches(tidy, "|".join(_SPELLINGS.values())).any():
            return False
        has_unit = matches(tidy, r"[^a-z]*\d[.,]\d.*|.* [-+]?\d+[.,]\d+|[-+]?\d+ [a-z]{1,7}")
        return not (has_unit & ~matches(distinct, WRITTEN_DATE)).mean() > 0.5

    def _examine(self, column: int, positions: Ints, texts: Texts) -> _Written:
        bare, multiples = _without_suffixes(texts)
        tidy, percent = _tidied(bare)
        fits = {mark: matches(tidy, spelling) for mark, spelling in _SPELLINGS.items()}
        one = _Written(column, positions, texts, tidy, percent, multiples, fits)
        if (unfit := ~fits["point"] & ~fits["comma"]).any():
            self.unreadable[column] = (
                f"{self._cell(one, unfit)} is not a number. Correct it, or leave the cell empty "
                "if the value is missing."
            )
        return one

    def _mark(self, one: _Written, proven: set[DecimalMark]) -> DecimalMark:
        own = one.marks()
        if len(own) == 2:
            raise InputError(
                f"{self._cell(one, ~one.fits['comma'])} has a decimal point, but "
                f"{self._cell(one, ~one.fits['point'])} has a decimal comma. Use one of them."
            )
        habits = self.options.habits
        for marks in (own, {self.options.decimal} - {None}, proven, {habits.decimal} - {None}):
            if len(marks) == 1:
                return "comma" if "comma" in marks else "point"
        is_point_doubtful = proven or self.grid.has_semicolons
        if (doubtful := matches(one.tidy, ".*[.,].*" if is_point_doubtful else ".*,.*")).any():
            if habits.mark_seen and not proven:
                return habits.mark_seen
            raise InputError(
                f"{self._cell(one, doubtful)} could have a decimal mark or a thousands mark. "
                "Say which "
                + remedy("with decimal=comma or decimal=point.", on_screen="under “Decimal mark”.")
            )
        return "point"

    def _convert(self, one: _Written, proven: set[DecimalMark]) -> None:
        digits = one.tidy
        for thousands in " '" + ("," if self._mark(one, proven) == "point" else "."):
            digits = pc.replace_substring(digits, thousands, "")
        digits = pc.replace_substring(digits, ",", ".")
        values = self.values[one.column]
        values[one.positions] = np.asarray(digits.cast(pa.float64())) * one.multiples
        if not one.percent.any():
            return
        bare = np.nan_to_num(values) != 0
        bare[one.positions[one.percent]] = False
        if bare.any():
            raise InputError(
                f"{self._cell(one, one.percent)} is a percentage, but the number in "
                f"{self._place(one.column, int(bare.argmax()))} is not. Write them the same way."
            )
        # Moving the exponent gives the very number that 0.015 would; dividing by 100 need not.
        shifted = _plain(pc.binary_join_element_wise(digits, "e-2", ""))
        values[one.positions] = values[one.positions] / 100 if shifted is None else shifted

    def _warn(self, percentages: list[str]) -> None:
        if self._marked_missing:
            self.warnings.append(
                f"Cells that hold {listing(map(quoted, self._marked_missing))} were read as "
                f"missing: {self._marked_missing.total():,} in all, such as {self._first_marked}."
            )
        for column, fault in list(self.unreadable.items())[:10]:
            self.warnings.append(
                f"The column {quoted(self.headings[column])} was left out: {fault}"
            )
        if percentages:
            self.warnings.append(
                f"Percentages in {listing(map(quoted, percentages))} were read as decimals: "
                "1.5% is 0.015."
            )
