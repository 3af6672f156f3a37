"""The errors that carry a message for the user."""


class InputError(ValueError):
    """The data or the spec cannot be used. The message names the cause and the fix."""


class LimitError(InputError):
    """The input is past a stated limit. The message names the setting."""


class FitError(RuntimeError):
    """No sound fit exists for this window of data."""
