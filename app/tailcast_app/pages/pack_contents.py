"""What a pack's first pages show, in its report and on its page for review."""

from collections.abc import Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple, Self

import pandas as pd

from tailcast.presentation.reports.pack_sheets import (
    ZONE_TONES,
    Line,
    differing_lines,
    summary_lines,
)
from tailcast_store import packs
from tailcast_store.database import Session
from tailcast_store.schema import Pack
from tailcast_workers.operations.attention import flags_in, urgency

_EASILY_SCANNED, _MOST_REVIEWED = 25, 60


class Comparison(NamedTuple):
    """Where a pack's first page differs from an earlier one's."""

    of: Pack
    lines: list[Line]
    forecasts: int = 0
    """In a correction, how many differ over all methods, levels and horizons."""


@dataclass(frozen=True)
class FirstPages:
    """A pack's tables as its templates take them."""

    lines: list[Line]
    """One for each series."""
    alerts: list[Line]
    changes: list[Line]
    sources: list[Line]

    @classmethod
    def of(cls, tables: Mapping[str, pd.DataFrame]) -> Self:
        """With the summary's numbers as text, and its flags and zones in their colours."""
        lines = summary_lines(tables["summary"])
        for line in lines:
            line["flags"] = flags_in(line["attention"])
            line["urgency"] = urgency(line["flags"])
            line["zone_tone"] = ZONE_TONES.get(line["zone"], "")
        lists: Any = (tables[name].to_dict("records") for name in ("alerts", "changes", "sources"))
        return cls(lines, *lists)

    @property
    def models(self) -> int:
        """How many it covers."""
        return len({line["model"] for line in self.lines})

    @property
    def on_samples(self) -> list[str]:
        """The models that rest on sample data."""
        return list(dict.fromkeys(row["model"] for row in self.sources if row["is_sample"]))

    @property
    def exceptions(self) -> list[Line]:
        """The lines that need attention."""
        return [line for line in self.lines if line["urgency"]]

    @property
    def failing_zones(self) -> int:
        """How many series are amber or red."""
        return sum(line["zone_tone"] in ("warn", "bad") for line in self.lines)

    @property
    def opens_with_exceptions(self) -> bool:
        """Whether they would be lost among the report's other lines."""
        return len(self.lines) > _EASILY_SCANNED and 0 < len(self.exceptions) < len(self.lines)

    @property
    def to_review(self) -> list[Line]:
        """All of a short pack's lines. Of a long one's, the most urgent, or else the first."""
        if len(self.lines) <= _MOST_REVIEWED or not self.exceptions:
            return self.lines[:_MOST_REVIEWED]
        urgent = sorted(self.exceptions, key=itemgetter("urgency"), reverse=True)[:_MOST_REVIEWED]
        return sorted(urgent, key=itemgetter("model"))

    @staticmethod
    def apart(lines: list[Line]) -> tuple[list[Line], list[Line]]:
        """Those for the table of risks, and those whose models have another leading figure."""
        return (
            [line for line in lines if line["is_risk"]],
            [line for line in lines if not line["is_risk"]],
        )


def correction_of(
    session: Session, pack: Pack, tables: Mapping[str, pd.DataFrame]
) -> Comparison | None:
    """With the pack that it replaces, if it is a correction."""
    if (original := packs.original(session, pack)) is None:
        return None
    lines = differing_lines(packs.tables(session, original)["summary"], tables["summary"])
    return Comparison(original, list(lines), len(tables["differences"]))


def since_approved(
    session: Session, pack: Pack, tables: Mapping[str, pd.DataFrame]
) -> Comparison | None:
    """With the last official pack of any of its models. Numbers move monthly, so are left out."""
    for earlier in packs.approved(session):
        if earlier.number < pack.number and set(earlier.models) & set(pack.models):
            before = packs.tables(session, earlier)["summary"]
            lines = differing_lines(before, tables["summary"], ("zone", "attention"))
            return Comparison(earlier, list(lines))
    return None
