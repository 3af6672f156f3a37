"""Keep a real-time file's vintages in one row, and note which vintages have a known date."""

import datetime as dt

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

# No upload takes this long, so an earlier `published_at` was stated.
_LONGEST_UPLOAD = dt.timedelta(hours=1)


def upgrade() -> None:
    """Jobs keep their pins, so a replay runs on the latest data as the job did."""
    op.add_column(
        "vintages", sa.Column("is_dated", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("vintages", sa.Column("releases", sa.Text()))
    op.add_column("vintages", sa.Column("archive", sa.LargeBinary()))
    op.create_index("ix_vintages_dataset_is_dated", "vintages", ["dataset", "is_dated"])
    vintages = sa.table(
        "vintages",
        sa.column("id", sa.Text()),
        sa.column("created_at", sa.DateTime(timezone=True)),
        sa.column("published_at", sa.DateTime(timezone=True)),
        sa.column("is_dated", sa.Boolean()),
    )
    times = sa.select(vintages.c.id, vintages.c.created_at, vintages.c.published_at)
    for name, created_at, published_at in op.get_bind().execute(times).all():
        if created_at - published_at > _LONGEST_UPLOAD:
            op.execute(vintages.update().where(vintages.c.id == name).values(is_dated=True))
