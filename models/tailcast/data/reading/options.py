"""What a user says about a file, and what a dataset's earlier files have shown."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from tailcast.data.calendars import Frequency
from tailcast.data.units import ColumnUnit

DecimalMark = Literal["point", "comma"]
Edge = Literal["start", "end"]


@dataclass(frozen=True)
class Habits:
    """How a dataset's files have been read. Each yields to a file that shows otherwise."""

    table: str | None = None
    date_format: str | None = None
    decimal: DecimalMark | None = None
    unit: ColumnUnit | None = None
    """These four are as the user last stated them, and the rest as last seen."""
    date_order: str | None = None
    mark_seen: DecimalMark | None = None
    dated_at: Edge | None = None
    tables: list[str] | None = None
    """In the order in which they first came, so that reordering them changes nothing."""

    def updated(self, **news: Any) -> Self:
        """With those of the fields that are not None."""
        return replace(self, **{name: value for name, value in news.items() if value})


@dataclass(frozen=True)
class ReadOptions:
    """What settles a file that could be read in several ways."""

    table: str | None = None
    date_format: str | None = None
    decimal: DecimalMark | None = None
    frequency: Frequency | None = None
    """The frequency to assume where the rows are too few to show their own."""
    unit: ColumnUnit | None = None
    habits: Habits = field(default_factory=Habits)
