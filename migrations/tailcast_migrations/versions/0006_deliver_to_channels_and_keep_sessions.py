"""Give each channel its own deliveries, keep browsers' sessions, and let a tick come again."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _move_the_outbox() -> None:
    op.create_table(
        "channels",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("seen", sa.Double(), nullable=False),
    )
    op.create_table(
        "deliveries",
        sa.Column("event", _SERIAL, sa.ForeignKey("events.number"), primary_key=True),
        sa.Column("channel", sa.Text(), primary_key=True),
        sa.Column("send_after", sa.Double(), index=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("delivered_at", sa.DateTime(timezone=True)),
        sa.Column("error", sa.Text()),
    )
    op.execute(
        "INSERT INTO deliveries (event, channel, send_after, attempts, delivered_at, error) "
        "SELECT number, 'webhook', send_after, attempts, delivered_at, delivery_error FROM events "
        "WHERE attempts > 0 OR send_after IS NOT NULL"
    )
    # A worker may make events before any API process has announced its webhook.
    op.execute(
        f"INSERT INTO channels (name, seen) SELECT 'webhook', {time.time():.0f} "
        "WHERE EXISTS (SELECT 1 FROM events WHERE attempts > 0)"
    )
    with op.batch_alter_table("events") as events:
        events.drop_index("ix_events_send_after")
        for column in ("send_after", "attempts", "delivered_at", "delivery_error"):
            events.drop_column(column)


def upgrade() -> None:
    """What the webhook took, and what it is still owed, is kept."""
    _move_the_outbox()
    op.create_table(
        "logins",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("key_digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    )
    with op.batch_alter_table("jobs") as jobs:
        jobs.drop_constraint("uq_jobs_model_id", type_="unique")
