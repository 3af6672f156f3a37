"""Keep each dataset's units, how its files are read and its columns' spans."""

from typing import Any

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from alembic import op

from tailcast_migrations.rewriting import rewrite_specs, update

revision = "0003"
down_revision = "0002"

_WITH_A_UNIT = (
    "encompassing", "monotonicity", "outlook", "predictability", "quantile", "regime",
    "risk_return",
)  # fmt: skip
_CALENDARS = {"daily": "D", "weekly": "W-SUN", "monthly": "M", "quarterly": "Q-DEC"}


def _rows(query: str, **values: Any) -> list[Any]:
    return list(op.get_bind().execute(sa.text(query), values))


def _marking_the_default(spec: dict[str, Any]) -> dict[str, Any]:
    """Every spec was stored with a unit. It goes on showing it, but follows the data."""
    return spec | {"unit_is_default": True} if spec.get("unit") == "decimal" else spec


def _label(ordinal: int, frequency: str) -> str:
    period = pd.Period(ordinal=ordinal, freq=_CALENDARS[frequency])
    return str(period.asfreq("D", how="end") if frequency == "weekly" else period)


def _note_spans() -> None:
    for (vintage,) in _rows("SELECT id FROM vintages"):
        query = "SELECT frequency, notes, content FROM vintages WHERE id = :id"
        ((frequency, text, content),) = _rows(query, id=vintage)
        table, notes = pa.ipc.open_file(content).read_all(), orjson.loads(text)
        ordinals = table["_ordinal"].to_numpy()
        for column, note in notes.items():
            if len(held := ordinals[~np.isnan(table[column].to_numpy())]):
                note["first"], note["last"] = (_label(int(o), frequency) for o in held[[0, -1]])
        update("vintages", {"id": vintage}, notes=notes)


def _remember_how_files_were_read() -> None:
    habits: dict[str, dict[str, str]] = {}
    for name, text, warnings in _rows(
        "SELECT dataset, upload, warnings FROM vintages ORDER BY number"
    ):
        upload = orjson.loads(text)
        stated = {option: upload.get(option) for option in ("date_format", "decimal")}
        # The table is recorded whether or not it was chosen, but only an unchosen one warned.
        if upload.get("table") != "Table 1" and " tables, and " not in warnings:
            stated["table"] = upload.get("table")
        habits.setdefault(name, {}).update({k: v for k, v in stated.items() if v})
    for name, remembered in habits.items():
        update("datasets", {"name": name}, habits=remembered)


def upgrade() -> None:
    """Stored columns stay of unknown unit, so that every job replays as it ran."""
    for column in ("units", "habits"):
        op.add_column("datasets", sa.Column(column, sa.Text(), nullable=False, server_default="{}"))
    _note_spans()
    _remember_how_files_were_read()
    for analysis in _WITH_A_UNIT:
        rewrite_specs(analysis, _marking_the_default)
