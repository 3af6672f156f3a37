"""Refusals that depend on what is stored."""


class NotFoundError(LookupError):
    """Nothing is stored under that name or id."""


class ConflictError(RuntimeError):
    """The request is sound, but not in the present state."""


class QueueFullError(RuntimeError):
    """As many jobs are waiting as the settings allow."""


class ForbiddenError(RuntimeError):
    """The caller may write, but is not the one to do this."""
