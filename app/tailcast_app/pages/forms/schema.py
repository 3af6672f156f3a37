"""Make a form's controls from a spec's JSON Schema, so that no analysis needs one written."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic import BaseModel

from tailcast.data.calendars import PERIOD_PATTERN
from tailcast_app.pages.forms import percentages, words
from tailcast_app.pages.forms.controls import (
    BLANK,
    Choice,
    Control,
    Either,
    Group,
    Rows,
    Text,
    Ticks,
)

Schema = Mapping[str, Any]


def _options(schema: Schema) -> Sequence[Any]:
    if schema["type"] == "boolean":
        return True, False
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))


def _is_expression(schema: Schema) -> bool:
    """Any other text has a pattern, a greatest length or a list of values."""
    return schema["type"] == "string" and not schema.keys() & {
        "pattern",
        "maxLength",
        "enum",
        "const",
    }


def _text(key: str, forms: Sequence[Schema]) -> Text:
    """`forms` are those of one value."""
    if key in percentages.FIELDS:
        return Text()
    free = [form for form in forms if not _options(form)]
    numbers = [form for form in free if form["type"] == "number"]
    picker = {"job": "jobs", "model": "models", "of": "names"}.get(key, "")
    is_share = any(form.get("maximum", form.get("exclusiveMaximum", 2)) <= 1 for form in numbers)
    return Text(
        types=frozenset(form["type"] for form in free),
        words=[option for form in forms for option in _options(form)],
        takes_percent=is_share,
        shows_percent=key in ("level", "levels"),
        picker="columns" if any(map(_is_expression, free)) and not numbers else picker,
        is_prose=key in ("description", "reason"),
        example="YYYY-MM" if any(form.get("pattern") == PERIOD_PATTERN for form in free) else "",
    )


class _Maker:
    def __init__(self, definitions: Mapping[str, Schema]) -> None:
        self._definitions = definitions

    def _forms(self, schema: Schema) -> Iterator[Schema]:
        """Each shape that a value may have."""
        if "$ref" in schema:
            yield self._definitions[schema["$ref"].rpartition("/")[2]]
        elif alternatives := schema.get("anyOf") or schema.get("oneOf"):
            yield from (form for each in alternatives for form in self._forms(each))
        else:
            yield schema

    def group(self, schema: Schema) -> Group:
        required = schema.get("required", ())
        members = {
            key: replace(
                self._control(key, field),
                label=words.label_of(key),
                hint=self._hint(key, field),
                default=field.get("default", BLANK),
                is_required=key in required,
            )
            for key, field in schema["properties"].items()
        }
        return Group(members=members)

    def _hint(self, key: str, field: Schema) -> str:
        described = (form.get("description") for form in (field, *self._forms(field)))
        return words.HINTS.get(key) or next(filter(None, described), "")

    def _rows(self, key: str, schema: Schema, item: Schema) -> Rows:
        value = self._control(key, item)
        is_column = isinstance(value, Text) and value.picker == "columns"
        label = words.KEYS.get(key, "Name")
        name = Text(label=label, picker="names" if label.startswith("Holding") else "")
        return Rows(
            key=name if schema["type"] == "object" else None,
            value=replace(value, label="Column" if is_column else words.VALUES.get(key, "")),
            fewest=schema.get("minItems", schema.get("minProperties", 0)),
            noun=words.ROWS.get(key, key.removesuffix("s")),
        )

    def _object(self, key: str, schema: Schema, *, is_optional: bool) -> Control:
        if "properties" in schema:
            has_switch = is_optional and "required" not in schema
            return replace(self.group(schema), has_switch=has_switch, folds=key == "backtest")
        [item] = schema.get("patternProperties", {}).values() or [schema["additionalProperties"]]
        return self._rows(key, schema, item)

    def _list(self, key: str, schema: Schema, *, takes_one: bool) -> Control:
        items = list(self._forms(schema["items"]))
        if items[0]["type"] == "object" or _is_expression(items[0]):
            return self._rows(key, schema, schema["items"])
        if (options := _options(items[0])) and not takes_one:
            return Ticks(options={option: words.label_of(option) for option in options})
        may_be_empty = not schema.get("minItems")
        return replace(
            _text(key, items), takes_one=takes_one, takes_many=True, may_be_empty=may_be_empty
        )

    def _control(self, key: str, schema: Schema) -> Control:
        forms = list(self._forms(schema))
        by_type = {form["type"]: form for form in forms}
        singles = [form for form in forms if form["type"] not in ("object", "array", "null")]
        if "array" in by_type:
            return self._list(key, by_type["array"], takes_one=bool(singles))
        if "object" not in by_type:
            if not all(map(_options, singles)):
                return _text(key, singles)
            return Choice(
                options={o: words.label_of(o) for form in singles for o in _options(form)}
            )
        several = self._object(key, by_type["object"], is_optional="null" in by_type)
        if not singles:
            return several
        single = replace(_text(key, singles), label="Fixed at")
        if isinstance(several, Rows):
            single = replace(
                single,
                label=words.WHOLE_DATASET.get(key, "Every column of a dataset"),
                picker="books",
            )
            several = replace(several, fewest=0)
        return Either(single=single, several=several)


_schema_of: Callable[[type[BaseModel]], Schema] = cache(lambda fields: fields.model_json_schema())


def controls_for(fields: type[BaseModel], *left_out: str) -> Group:
    """A control for each field."""
    schema = _schema_of(fields)
    kept = {key: field for key, field in schema["properties"].items() if key not in left_out}
    return _Maker(schema.get("$defs", {})).group({**schema, "properties": kept})


def usual_and_other(controls: Group) -> tuple[dict[str, Control], dict[str, Control]]:
    """A spec's controls in the order of its form: those in view, and those folded away."""
    members = controls.members
    required = [key for key, member in members.items() if member.is_required]
    usual = {key: members[key] for key in (*words.USUAL, *required) if key in members}
    other = sorted(
        members.keys() - usual.keys(),
        key=lambda key: (words.LAST.index(key) if key in words.LAST else -1, [*members].index(key)),
    )
    return usual, {key: members[key] for key in other}
