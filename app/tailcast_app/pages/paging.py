"""One page of a long list."""

from typing import NamedTuple


class Span(NamedTuple):
    """Which page it is, of what size, and how long the list is."""

    number: int
    size: int
    total: int

    @classmethod
    def of(cls, wanted: int, size: int, total: int) -> "Span":
        """The nearest page that there is."""
        return cls(max(min(wanted, -(-total // size)), 1), size, total)

    @property
    def items(self) -> slice:
        """Its part of the list."""
        return slice((self.number - 1) * self.size, min(self.number * self.size, self.total))
