"""A form as it was filled in, and the two replies that forms.js understands."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from fastapi import Response
from fastapi.responses import JSONResponse

from tailcast.errors import InputError
from tailcast.presentation.wording import sentence
from tailcast_app.pages.rendering import fragment
from tailcast_store.errors import ConflictError

Entries = dict[str, str]
WHOLE_FORM = ""


@dataclass
class Filled:
    """Entries and errors, by the names of their controls."""

    entries: Entries = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    focus: str = ""
    """The control to move to, or the start of its name."""

    def text(self, name: str) -> str:
        """Empty for a control that sent nothing."""
        return self.entries.get(name, "").strip()

    def refuse(self, name: str, message: str) -> None:
        """A control shows only its first error."""
        self.errors.setdefault(
            name, message if message.endswith((".", "?")) else f"{sentence(message)}."
        )

    @property
    def whole_error(self) -> str:
        """The one that is about no control."""
        return self.errors.get(WHOLE_FORM, "")

    @property
    def row_names(self) -> list[str]:
        """What its rows have been called, for the controls that refer to one."""
        names = (self.text(name) for name in self.entries if re.search(r"\d\.name$", name))
        return list(dict.fromkeys(filter(None, names)))

    def has_error_in(self, name: str) -> bool:
        """Whether the control, or any within it, has one."""
        return any(f"{each}.".startswith(f"{name}.") for each in self.errors)

    @contextmanager
    def blaming(self, name: str = WHOLE_FORM) -> Iterator[None]:
        """Turn a refusal into that control's error."""
        try:
            yield
        except (InputError, ConflictError) as error:
            self.refuse(name, str(error))


def redrawn(template: str, form: Filled, /, **context: Any) -> Response:
    """Have the form show this in place of its controls."""
    return JSONResponse({"html": fragment(template, form=form, **context), "focus": form.focus})


def go_to(address: str, draft: Entries | None = None) -> Response:
    """Have the browser leave the form. The form at `address` then opens with any `draft`."""
    return JSONResponse({"go": address, "draft": draft})
