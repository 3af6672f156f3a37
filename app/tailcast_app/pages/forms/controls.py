"""The kinds of control that a spec's fields become. Each writes a value as entries, and reads it.

A control's name is its place in the form, such as `spec.predictors.2.value`, and its path is its
place in the spec, such as `predictors.credit`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar, Final

from tailcast.data.expressions import columns_used
from tailcast.data.names import identifier
from tailcast.errors import InputError
from tailcast_app.pages.forms.filled import Filled
from tailcast_app.pages.forms.typed import as_number, in_percent, require_number

BLANK: Final = object()
"""Nothing was entered, or there is no default."""
Written = Iterator[tuple[str, str]]


@dataclass
class Reader:
    """Reads a form, and notes which control each part of the spec came from."""

    form: Filled
    places: dict[str, str] = field(default_factory=dict)
    """Controls' names, by path."""
    expressions: dict[str, str] = field(default_factory=dict)
    """By control's name."""

    def read(self, control: "Control", name: str, path: str) -> Any:
        """Its value, or `BLANK`."""
        self.places[path] = name
        with self.form.blaming(name):
            return control.read(self, name, path)
        return BLANK


@dataclass(frozen=True, kw_only=True)
class Control:
    kind: ClassVar[str]
    """The macro that draws it."""
    label: str = ""
    hint: str = ""
    default: Any = BLANK
    is_required: bool = False

    def write(self, value: Any, name: str) -> Written:
        """The entries that show a value, which may be None or `BLANK`."""
        raise NotImplementedError

    def read(self, reader: Reader, name: str, path: str) -> Any:
        """The value that its entries stand for, or `BLANK`, or an `InputError`."""
        raise NotImplementedError

    def rows_at(self, name: str, wanted: str) -> "Rows | None":
        """The rows within it that have the name `wanted`."""
        return None

    def is_changed(self, form: Filled, name: str) -> bool:
        """Whether it holds anything but its default."""
        trial = Reader(Filled(form.entries))
        return trial.read(self, name, "") not in (BLANK, self.default) or bool(trial.form.errors)


def _is_nothing(value: Any) -> bool:
    return value is None or value is BLANK


@dataclass(frozen=True, kw_only=True)
class Text(Control):
    """One value, or several between commas."""

    kind = "text"
    types: frozenset[str] = frozenset({"string"})
    """As JSON Schema names them."""
    words: Sequence[str] = ()
    """What it takes besides."""
    takes_one: bool = True
    takes_many: bool = False
    may_be_empty: bool = False
    """Whether a blank means a list of none."""
    takes_percent: bool = False
    shows_percent: bool = False
    picker: str = ""
    """The list that it offers."""
    example: str = ""
    is_prose: bool = False

    @property
    def is_wide(self) -> bool:
        """Whether its text tends to be long."""
        return self.picker == "columns" or len(str(self.default)) > 30 or self.is_prose

    def _shown(self, value: Any) -> str:
        if isinstance(value, float):
            return in_percent(value) if self.shows_percent else repr(value).removesuffix(".0")
        return "none" if value is None else str(value)

    def write(self, value: Any, name: str) -> Written:
        values = [] if _is_nothing(value) else value if isinstance(value, list) else [value]
        yield name, ", ".join(map(self._shown, values))

    def _value(self, text: str) -> Any:
        if text == "none" and "null" in self.types and self.takes_many:
            return None
        is_numeric = not self.types.isdisjoint({"number", "integer"})
        if text in self.words or not is_numeric:
            return text
        if "string" in self.types and as_number(text) is None:
            return text
        number, has_percent = require_number(text)
        if has_percent and not self.takes_percent:
            raise InputError(
                f"Leave out the % sign. {text} is {number / 100} where the values are decimals, "
                f"and {number} where they are in percent."
            )
        number /= 100 if has_percent else 1
        return int(number) if "integer" in self.types and number == int(number) else float(number)

    def read(self, reader: Reader, name: str, path: str) -> Any:
        if not (text := reader.form.text(name)):
            return [] if self.may_be_empty else BLANK
        if not self.takes_many:
            if isinstance(value := self._value(text), str) and self.picker in ("columns", "books"):
                reader.expressions[name] = value
            return value
        if re.search(r"\d,\d{3}\b", text):
            raise InputError("Leave out thousands marks, and put a space after each comma.")
        values = [self._value(each) for each in re.findall(r"[^,;\s%]+(?: ?%)?", text)]
        return values[0] if self.takes_one and len(values) == 1 else values


@dataclass(frozen=True, kw_only=True)
class Choice(Control):
    """One of a few values."""

    kind = "choice"
    options: Mapping[Any, str]
    """Labels, by value."""

    @property
    def blank(self) -> str | None:
        """What no choice is called, if none need be made."""
        return {BLANK: "Choose one", None: "Work it out"}.get(self.default)

    def write(self, value: Any, name: str) -> Written:
        yield name, "" if _is_nothing(value) else str(value)

    def read(self, reader: Reader, name: str, path: str) -> Any:
        return next((each for each in self.options if str(each) == reader.form.text(name)), BLANK)


@dataclass(frozen=True, kw_only=True)
class Ticks(Control):
    """Any of a few values. A hidden entry keeps the order that they came in."""

    kind = "ticks"
    options: Mapping[str, str]

    def write(self, value: Any, name: str) -> Written:
        ticked = [] if _is_nothing(value) else value
        yield name, " ".join(ticked)
        yield from ((f"{name}.{each}", "on") for each in ticked)

    def read(self, reader: Reader, name: str, path: str) -> Any:
        in_order = dict.fromkeys([*reader.form.text(name).split(), *self.options])
        return [each for each in in_order if reader.form.text(f"{name}.{each}")]


@dataclass(frozen=True, kw_only=True)
class Group(Control):
    """An object's fields. It is read as those that differ from their defaults."""

    kind = "group"
    members: Mapping[str, Control]
    has_switch: bool = False
    """For one that can be left out, though it needs no entry to be there."""
    folds: bool = False
    """Whether only its required members are in view."""

    def those(self, *, required: bool) -> dict[str, Control]:
        """Its members that are required, or the others."""
        return {key: each for key, each in self.members.items() if each.is_required == required}

    def write(self, value: Any, name: str) -> Written:
        if self.has_switch and not _is_nothing(value):
            yield name, "on"
        given = {} if _is_nothing(value) else value
        for key, member in self.members.items():
            yield from member.write(given.get(key, member.default), f"{name}.{key}")

    def read(self, reader: Reader, name: str, path: str) -> Any:
        if self.has_switch and not reader.form.text(name):
            return None
        given = {}
        for key, member in self.members.items():
            value = reader.read(member, f"{name}.{key}", f"{path}.{key}".removeprefix("."))
            if value not in (BLANK, member.default):
                given[key] = value
        if self.has_switch and not given:
            return self.default or {}
        return given or BLANK

    def rows_at(self, name: str, wanted: str) -> "Rows | None":
        key = wanted.removeprefix(f"{name}.").partition(".")[0]
        return self.members[key].rows_at(f"{name}.{key}", wanted) if key in self.members else None


def _name_for(value: Any) -> str:
    """A row that picks one column needs no name typed."""
    with suppress(InputError, ValueError):
        [(_, column)] = columns_used(str(value))
        return identifier(column)
    return ""


@dataclass(frozen=True, kw_only=True)
class Rows(Control):
    """A list or, with `key`, named values. A hidden entry lists the rows' numbers."""

    kind = "rows"
    key: Text | None
    value: Control
    fewest: int = 0
    noun: str = "row"

    def numbers(self, form: Filled, name: str) -> list[str]:
        """Of its rows, in order."""
        return list(dict.fromkeys(re.findall(r"[0-9]{1,6}", form.text(name))))

    def _write_row(self, key: Any, value: Any, row: str) -> Written:
        if self.key:
            yield from self.key.write(key, f"{row}.name")
        yield from self.value.write(value, f"{row}.value")

    def write(self, value: Any, name: str) -> Written:
        given = () if _is_nothing(value) else value
        rows = list(dict(given).items() if self.key else enumerate(given))
        rows += [(BLANK, BLANK)] * (self.fewest - len(rows))
        yield name, " ".join(map(str, range(len(rows))))
        for number, (key, each) in enumerate(rows):
            yield from self._write_row(key, each, f"{name}.{number}")

    def add(self, form: Filled, name: str) -> None:
        """An empty row, at the end."""
        numbers = self.numbers(form, name)
        new = str(max(map(int, numbers), default=-1) + 1)
        form.entries[name] = " ".join([*numbers, new])
        form.entries.update(self._write_row(BLANK, BLANK, f"{name}.{new}"))
        form.focus = f"{name}.{new}."

    def remove(self, form: Filled, name: str, number: str) -> None:
        """The row with that number."""
        form.entries[name] = " ".join(each for each in self.numbers(form, name) if each != number)
        form.focus = f"{name}.add"

    def _read_named(self, reader: Reader, name: str, path: str) -> dict[str, Any]:
        form, named = reader.form, {}
        for row in (f"{name}.{number}" for number in self.numbers(form, name)):
            key = form.text(f"{row}.name") or _name_for(form.text(f"{row}.value"))
            value = reader.read(self.value, f"{row}.value", f"{path}.{key}")
            reader.places[f"{path}.{key}.[key]"] = f"{row}.name"
            if key in named:
                form.refuse(f"{row}.name", f"Another row is named {key[:63]} too.")
            elif key and value is not BLANK:
                named[key] = value
            elif key or value not in (BLANK, []):
                form.refuse(f"{row}.value" if key else f"{row}.name", "Fill this in.")
        return named

    def read(self, reader: Reader, name: str, path: str) -> Any:
        if self.key:
            return self._read_named(reader, name, path) or BLANK
        listed: list[Any] = []
        for number in self.numbers(reader.form, name):
            value = reader.read(self.value, f"{name}.{number}.value", f"{path}.{len(listed)}")
            listed += [] if value is BLANK else [value]
        return listed or BLANK

    def rows_at(self, name: str, wanted: str) -> "Rows | None":
        number = wanted.removeprefix(f"{name}.").partition(".")[0]
        return self if wanted == name else self.value.rows_at(f"{name}.{number}.value", wanted)


@dataclass(frozen=True, kw_only=True)
class Either(Control):
    """A single value, or else rows or a group."""

    kind = "either"
    single: Text
    several: Control

    def offers_single(self, form: Filled, name: str) -> bool:
        """Not beside rows, which rule it out."""
        has_rows = isinstance(self.several, Rows) and form.text(f"{name}.several")
        return not has_rows or bool(form.text(f"{name}.single"))

    def write(self, value: Any, name: str) -> Written:
        is_several = isinstance(value, dict)
        yield from self.single.write(BLANK if is_several else value, f"{name}.single")
        yield from self.several.write(value if is_several else self.default, f"{name}.several")

    def read(self, reader: Reader, name: str, path: str) -> Any:
        several = reader.read(self.several, f"{name}.several", path)
        single = reader.read(self.single, f"{name}.single", path)
        if single is BLANK:
            reader.places[path] = name
            return several
        if several not in (BLANK, self.default):
            raise InputError(f"Give “{self.single.label}” or the rest, not both.")
        return single

    def rows_at(self, name: str, wanted: str) -> "Rows | None":
        return self.several.rows_at(f"{name}.several", wanted)
