"""What a pack's first pages show, in its report and on its page for review."""

from collections.abc import Mapping
from typing import Any, NamedTuple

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


class Comparison(NamedTuple):
    """Where a pack's first page differs from an earlier one's."""

    of: Pack
    lines: list[Line]
    forecasts: int = 0
    """In a correction, how many differ over all methods, levels and horizons."""


def first_pages(tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    """The tables as the templates take them."""
    lines = summary_lines(tables["summary"])
    for line in lines:
        line["flags"] = flags_in(line["attention"])
        line["urgency"] = urgency(line["flags"])
        line["zone_tone"] = ZONE_TONES.get(line["zone"], "")
    lists = {name: tables[name].to_dict("records") for name in ("alerts", "changes", "sources")}
    return {"lines": lines, **lists}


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
