"""Make an earlier vintage's data current again."""

from dataclasses import asdict

from tailcast.data import revisions
from tailcast_store import audit, clock, datasets
from tailcast_store.database import database
from tailcast_store.schema import Vintage
from tailcast_workers.operations.refits import queue_refits_for


def restore_vintage(name: str, vintage_id: str) -> tuple[Vintage, bool]:
    """The vintage that is now current, and whether it is new. Nothing is deleted."""
    with database().write() as session:
        original = datasets.original(session, name, vintage_id)
        datasets.lock(session, name)
        restored, current = (
            session.get_one(Vintage, vintage_id),
            datasets.latest_vintage(session, name),
        )
        assert current is not None
        if vintage_id in (current.id, current.upload.get("restored")):
            return current, False
        old, table = (datasets.load(session, each.id) for each in (current, restored))
        # Its notes keep a row that was month-to-date then from becoming final by being restored.
        vintage = datasets.new_vintage(session, name, table.described(), original)
        vintage.number = datasets.count_vintages(session, name) + 1
        vintage.published_at = max(clock.now(), current.published_at)
        vintage.changes, vintage.warnings = asdict(revisions.compare(old, table)), []
        vintage.upload = restored.upload | {"mode": "restore", "restored": vintage_id}
        session.add(vintage)
        session.flush()
        audit.record(session, "dataset.restore", name, vintage=vintage.id, restored=vintage_id)
        queue_refits_for(session, [name])
    return vintage, True
