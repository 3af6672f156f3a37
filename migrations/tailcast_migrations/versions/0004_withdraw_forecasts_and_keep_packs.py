"""Let forecasts be withdrawn, alerts end and packs be kept, and name each version's author."""

import calendar
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import sqlalchemy as sa
from alembic import op

from tailcast_migrations.rewriting import update

revision = "0004"
down_revision = "0003"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
INSTANT = sa.DateTime(timezone=True)
LARGEST_DECIMAL_SIZE = 0.3
APPEND_ONLY = {
    "issues": "id = NEW.id OR (job_id, series, origin) = (NEW.job_id, NEW.series, NEW.origin)",
    "packs": "number = NEW.number OR id = NEW.id OR supersedes = NEW.supersedes",
    "pack_tables": "pack_id = NEW.pack_id AND name = NEW.name",
    "approvals": "pack_id = NEW.pack_id",
}
"""By table, what marks a row that a new one would replace."""


def _rows(query: str) -> list[Any]:
    return list(op.get_bind().execute(sa.text(query)))


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _create_tables() -> None:
    text = sa.Text()
    op.create_table(
        "issues",
        *_required(id=SERIAL, model_id=SERIAL, version=sa.Integer(), job_id=text, series=text),
        *_required(origin=text, origin_date=text, frequency=text, unit=text),
        *_required(served=sa.Boolean(), hindsight=sa.Boolean(), issued_at=INSTANT),
        sa.PrimaryKeyConstraint("id"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"]),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"]),
        sa.UniqueConstraint("job_id", "series", "origin"),
        sa.Index("ix_issues_model_id_series_origin_date", "model_id", "series", "origin_date"),
        sa.Index("ix_issues_model_id_served_version", "model_id", "served", "version"),
    )
    op.create_table(
        "withdrawals",
        *_required(id=SERIAL, issue_id=SERIAL, job_id=text, withdrawn_at=INSTANT),
        sa.Column("lifted_at", INSTANT),
        sa.PrimaryKeyConstraint("id"),
        sa.ForeignKeyConstraint(["issue_id"], ["issues.id"]),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"]),
        sa.Index("ix_withdrawals_issue_id", "issue_id"),
    )
    op.create_table(
        "packs",
        *_required(number=SERIAL, id=text, title=text, note=text, models=text, author=text),
        *_required(created_at=INSTANT, chapters=sa.LargeBinary()),
        sa.Column("supersedes", text),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("id"),
        sa.UniqueConstraint("supersedes"),
        sa.ForeignKeyConstraint(["supersedes"], ["packs.id"]),
    )
    op.create_table(
        "pack_tables",
        *_required(pack_id=text, name=text, content=sa.LargeBinary()),
        sa.PrimaryKeyConstraint("pack_id", "name"),
        sa.ForeignKeyConstraint(["pack_id"], ["packs.id"]),
    )
    op.create_table(
        "approvals",
        *_required(pack_id=text, approved_by=text, approved_at=INSTANT, note=text),
        sa.PrimaryKeyConstraint("pack_id"),
        sa.ForeignKeyConstraint(["pack_id"], ["packs.id"]),
    )


def _protect(table: str, taken: str) -> None:
    if op.get_bind().dialect.name != "sqlite":
        op.execute(
            f"CREATE TRIGGER {table}_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
            "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
        )
        return
    replacing = f"INSERT ON {table} WHEN EXISTS (SELECT 1 FROM {table} WHERE {taken})"
    changes = {"update": f"UPDATE ON {table}", "delete": f"DELETE ON {table}", "replace": replacing}
    for name, change in changes.items():
        op.execute(
            f"CREATE TRIGGER {table}_no_{name} BEFORE {change} "
            f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
        )


def _dated(origin: str, health: str) -> dict[str, str]:
    """The origin's frequency and last day. A week's label is a day's."""
    if len(origin) == len("2020-01-31"):
        is_weekly = orjson.loads(health).get("frequency") == "weekly"
        return {"frequency": "weekly" if is_weekly else "daily", "origin_date": origin}
    year, is_quarter = int(origin[:4]), "Q" in origin
    month = int(origin[5:]) * (3 if is_quarter else 1)
    last_day = f"{year}-{month:02}-{calendar.monthrange(year, month)[1]}"
    return {"frequency": "quarterly" if is_quarter else "monthly", "origin_date": last_day}


def _units_by_job() -> dict[str, str]:
    """`decimal` was the default, also for returns that are plainly in percent."""
    designs = sa.text(
        "SELECT id, spec, content FROM jobs LEFT JOIN result_tables "
        "ON job_id = id AND name = 'design' WHERE kind = 'refit' AND status = 'succeeded'"
    )
    units = {}
    for job_id, spec, content in op.get_bind().execute(designs):
        target = pa.ipc.open_file(content).read_all()["target"].to_numpy() if content else 0.0
        is_large = np.sqrt(np.nanmean(np.square(target))) > LARGEST_DECIMAL_SIZE
        is_percent = is_large or orjson.loads(spec).get("unit") == "percent"
        units[job_id] = "percent" if is_percent else "decimal"
    return units


def _group_the_record_into_issues() -> None:
    healths = dict(_rows("SELECT id, health FROM models"))
    units = _units_by_job()
    grouped = _rows(
        "SELECT model_id, version, job_id, series, origin, min(issued_at) AS issued_at, "
        "max(kind) <> 'backfill' AS served FROM forecasts "
        "GROUP BY model_id, version, job_id, series, origin ORDER BY min(id)"
    )
    issues = [
        {**row._mapping, **_dated(row.origin, healths[row.model_id])}
        | {"unit": units[row.job_id], "hindsight": False}
        for row in grouped
    ]
    if issues:
        op.get_bind().execute(sa.insert(sa.table("issues", *map(sa.column, issues[0]))), issues)


def _name_authors() -> None:
    for column, default in (("author", "(unknown)"), ("reason", "")):
        op.add_column(
            "model_versions", sa.Column(column, sa.Text(), nullable=False, server_default=default)
        )
    saves = _rows(
        "SELECT models.id, actor, details FROM audit JOIN models ON name = subject "
        "WHERE action = 'model.save' ORDER BY number DESC"
    )
    # The oldest save of a version is the one that made it.
    authors = {(model_id, orjson.loads(text)["version"]): actor for model_id, actor, text in saves}
    for (model_id, version), author in authors.items():
        update("model_versions", {"model_id": model_id, "version": version}, author=author)


def _end_old_alerts() -> None:
    """Those of a model's newest run last until its next."""
    op.add_column("events", sa.Column("ended_at", INSTANT))
    op.add_column("events", sa.Column("retracted_at", INSTANT))
    op.create_index("ix_events_ended_at", "events", ["ended_at"])
    op.execute(
        "UPDATE events SET ended_at = created_at WHERE job IS NULL "
        "OR type IN ('forecast.issued', 'forecast.restated', 'data.late') OR job NOT IN ("
        "SELECT id FROM jobs WHERE number IN ("
        "SELECT max(number) FROM jobs JOIN models ON models.id = model_id "
        "WHERE kind = 'refit' AND archived_at IS NULL GROUP BY model_id))"
    )
    op.execute(
        "UPDATE events SET occasion = id WHERE ended_at IS NOT NULL AND type <> 'forecast.breached'"
    )


def _await_columns() -> None:
    """Until a model's next run finds the columns, an input stands for them and is due at once."""
    for model_id, text in _rows("SELECT id, health FROM models"):
        health = orjson.loads(text)
        for entry in health.get("inputs", []):
            day = _dated(entry["through"], text)["origin_date"]
            expression, is_behind = entry.pop("expression"), entry.pop("behind")
            entry["expected_by"] = {expression: day} if is_behind else {}
        update("models", {"id": model_id}, health=health)


def _rerun_models_that_ran_backward() -> None:
    """They serve a forecast from rows that are gone, or none. A retry that is due mends that."""
    last_runs = _rows(
        "SELECT models.id, series, health, origin FROM models "
        "JOIN jobs ON model_id = models.id JOIN results ON job_id = jobs.id "
        "WHERE archived_at IS NULL AND number IN (SELECT max(number) FROM jobs "
        "WHERE kind = 'refit' AND status = 'succeeded' GROUP BY model_id)"
    )
    for model_id, series, health, origin in last_runs:
        if {state["origin"] for state in orjson.loads(series).values()} != {origin}:
            update("models", {"id": model_id}, health=orjson.loads(health) | {"owes_run": True})
            op.execute(f"UPDATE models SET retry_at = created_at WHERE id = {model_id}")


def _key_fits_by_origin() -> None:
    op.add_column("fitted_models", sa.Column("origin", sa.Text()))
    op.execute(
        "UPDATE fitted_models SET origin = coalesce("
        "(SELECT origin FROM results WHERE results.job_id = fitted_models.job_id), last_period)"
    )
    with op.batch_alter_table("fitted_models") as fits:
        fits.alter_column("origin", nullable=False)
        fits.drop_constraint("pk_fitted_models", type_="primary")
        fits.create_primary_key("pk_fitted_models", ["job_id", "series", "method", "origin"])


def upgrade() -> None:
    """No row of the record changes."""
    _create_tables()
    _group_the_record_into_issues()
    for table, taken in APPEND_ONLY.items():
        _protect(table, taken)
    _name_authors()
    _end_old_alerts()
    _await_columns()
    _rerun_models_that_ran_backward()
    _key_fits_by_origin()
