"""Refusals that depend on what is stored."""


class NotFoundError(LookupError):
    pass


class ConflictError(RuntimeError):
    """The request is sound, but not in the present state."""


class QueueFullError(RuntimeError):
    pass
