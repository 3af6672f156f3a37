"""What an analysis reports, and the finished result of running one."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from tailcast.core.tables import joined
from tailcast.numerics.arrays import Floats

Tables = Mapping[str, pd.DataFrame]
State = Mapping[str, Floats]
"""A fitted model as named arrays of plain numbers."""


@dataclass(frozen=True, eq=False)
class TablesInParts(Mapping[str, pd.DataFrame]):
    """Tables of which the largest are made only when read, so that they can be stored by parts."""

    sources: Mapping[str, pd.DataFrame | Callable[[], Iterable[pd.DataFrame]]]

    @classmethod
    def of(cls, tables: Tables) -> "TablesInParts":
        """Any tables in this form, with none made by the call."""
        return tables if isinstance(tables, cls) else cls(tables)

    def parts(self, name: str) -> Iterable[pd.DataFrame]:
        """One or more, which make up the table."""
        source = self.sources[name]
        return [source] if isinstance(source, pd.DataFrame) else source()

    def __getitem__(self, name: str) -> pd.DataFrame:
        return joined(self.parts(name))

    def __contains__(self, name: object) -> bool:
        return name in self.sources

    def __iter__(self) -> Iterator[str]:
        return iter(self.sources)

    def __len__(self) -> int:
        return len(self.sources)


class StoredFit(NamedTuple):
    """The fit behind an origin's forecast, with the first and last period that it was fitted to."""

    series: str
    method: str
    origin: str
    first: str
    last: str
    state: State
    caveat: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Report:
    """What an analysis has to say."""

    summary: Mapping[str, Any]
    """A few headline values, as JSON types."""
    findings: Sequence[str]
    """Plain sentences for a reader."""
    tables: Tables
    warnings: Sequence[str] = ()


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Result(Report):
    """A finished run: the report, where it came from, and its fits. Index it by table name."""

    analysis: str
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """The full spec, the seed and library versions."""
    fits: Sequence[StoredFit] = ()
    """The fitted models behind the `forecast` table."""

    def __getitem__(self, table: str) -> pd.DataFrame:
        if table not in self.tables:
            raise KeyError(f"No table {table!r}. This result has {', '.join(self.tables)}.")
        return self.tables[table]

    def __repr__(self) -> str:
        warnings = [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join([*self.findings, *warnings, f"Tables: {', '.join(self.tables)}"])
