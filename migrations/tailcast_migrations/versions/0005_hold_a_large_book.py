"""Give jobs lanes, and make room for backfill in bulk, patched vintages and pruned results."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _create_backfills() -> None:
    texts = ("job_id", "series", "first_origin", "last_origin")
    op.create_table(
        "backfills",
        *(sa.Column(name, SERIAL, nullable=False) for name in ("id", "model_id")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"]),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"]),
        sa.Index("ix_backfills_job_id", "job_id"),
        sa.Index("ix_backfills_model_id_series_last_origin", "model_id", "series", "last_origin"),
    )
    if op.get_bind().dialect.name != "sqlite":
        op.execute(
            "CREATE TRIGGER backfills_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON backfills "
            "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
        )
        return
    for name, change in {
        "update": "UPDATE ON backfills",
        "delete": "DELETE ON backfills",
        "replace": "INSERT ON backfills WHEN EXISTS (SELECT 1 FROM backfills WHERE id = NEW.id)",
    }.items():
        op.execute(
            f"CREATE TRIGGER backfills_no_{name} BEFORE {change} "
            "BEGIN SELECT RAISE(ABORT, 'backfills is append-only'); END"
        )


def _add_lanes() -> None:
    op.add_column("jobs", sa.Column("lane", sa.Text(), nullable=False, server_default="short"))
    op.execute(
        "UPDATE jobs SET lane = CASE WHEN model_id IS NULL THEN 'long' "
        "WHEN kind = 'refresh' THEN 'due_fetches' "
        "WHEN jobs.trigger = 'request' THEN 'requested_runs' ELSE 'automatic_runs' END "
        "WHERE model_id IS NOT NULL OR estimated_seconds > 10"
    )
    op.create_index("ix_jobs_lane_status_number", "jobs", ["lane", "status", "number"])


def upgrade() -> None:
    """The rows of the record and the vintages stay as they were written."""
    _create_backfills()
    _add_lanes()
    op.add_column("datasets", sa.Column("last_fetch", sa.Text()))
    op.add_column("vintages", sa.Column("original_base", sa.Text()))
    op.add_column("vintages", sa.Column("content_base", sa.Text()))
    op.add_column(
        "results", sa.Column("pruned_tables", sa.Text(), nullable=False, server_default="[]")
    )
