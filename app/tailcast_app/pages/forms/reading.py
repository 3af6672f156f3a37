"""Read a form as a spec, and put each refusal beside the control that it is about."""

import re
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from tailcast.core.specs import explain_invalid
from tailcast.data.expressions import columns_used
from tailcast.data.names import suggestion
from tailcast_app.pages.forms import percentages
from tailcast_app.pages.forms.controls import BLANK, Group, Reader
from tailcast_app.pages.forms.filled import WHOLE_FORM, Filled
from tailcast_app.pages.forms.words import with_labels

Model = TypeVar("Model", bound=BaseModel)


class Section:
    """The part of a form that one group of controls makes up."""

    def __init__(self, form: Filled, controls: Group, name: str) -> None:
        self._form, self._reader = form, Reader(form)
        given = controls.read(self._reader, name, "")
        self.given, faults = percentages.in_spec({} if given is BLANK else given)
        had_errors = bool(form.errors)
        for path, fault in faults.items():
            if path != "holdings" or not had_errors:
                self.refuse(fault, path.split(".", 3))

    def _place(self, path: list[str]) -> str:
        """The nearest control to a path, which may run on past the last one."""
        nearest = (".".join(path[:length]) for length in range(len(path), 0, -1))
        return next(filter(None, map(self._reader.places.get, nearest)), WHOLE_FORM)

    def refuse(self, message: str, within: list[str] | None = None) -> None:
        """A message about a field opens with its path, or else quotes its name."""
        within = within or []
        opening = re.match(r"([\w.]*)(: )?", message)
        assert opening
        own = self._place(within)
        named = [opening[1], *([] if within else re.findall(r'"(\w+)"', message))]
        places = (self._place([*within, *each.split(".")]) for each in named)
        place = next((each for each in places if each != own), own)
        if opening[2] and self._reader.places.get(opening[1]) == place:
            message = message[opening.end() :]
        fields = {path.rpartition(".")[2] for path in self._reader.places}
        self._form.refuse(place, with_labels(message, fields))

    def _refuse_invalid(self, error: Mapping[str, Any]) -> None:
        path = [str(part) for part in error["loc"] if part == "[key]" or str(part)[:1] != "["]
        message = explain_invalid([{**error, "loc": ()}]).replace("Input should", "It should")
        self.refuse("Fill this in." if error["type"] == "missing" else message, path)

    def validated(self, fields: type[Model], **besides: Any) -> Model | None:
        """None if it is refused."""
        try:
            return fields.model_validate(self.given | besides)
        except ValidationError as invalid:
            had_errors = bool(self._form.errors)
            # Of a field's several forms, the one of the right type has the telling error.
            for error in sorted(
                invalid.errors(), key=lambda error: error["type"].endswith("_type")
            ):
                # An entry that could not be read is left out, which is no second mistake.
                if error["loc"] or not had_errors:
                    self._refuse_invalid(error)
        return None

    def require_datasets(self, known: Collection[str]) -> None:
        """Refuse each expression that cannot be read or names no stored dataset."""
        for name, expression in self._reader.expressions.items():
            with self._form.blaming(name):
                for dataset in {dataset for dataset, _ in columns_used(expression)} - set(known):
                    fix = suggestion(dataset, known) or "Upload it on the page “Data”."
                    self._form.refuse(name, f"There is no dataset {dataset!r}. {fix}")
