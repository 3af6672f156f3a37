"""The errors that carry a message for the user."""

from contextvars import ContextVar

READ_ON_SCREEN: ContextVar[bool] = ContextVar("read_on_screen", default=False)
"""Whether the reader of this request's messages has the dashboard's controls before them."""


def remedy(for_programs: str, *, on_screen: str) -> str:
    """A fix as its reader can make it: with an option or a route, or with a control.

    Anyone may read a worker's message or a stored warning, so those name neither.
    """
    return on_screen if READ_ON_SCREEN.get() else for_programs


class InputError(ValueError):
    """The data or the spec cannot be used. The message names the cause and the fix."""


class LimitError(InputError):
    """The input is past a stated limit. The message names the setting."""


class FitError(RuntimeError):
    """No sound fit exists for this window of data."""
