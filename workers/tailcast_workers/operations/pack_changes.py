"""What was done to a pack's models and data since the last approved pack."""

import datetime as dt
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import select

from tailcast.data.names import listing
from tailcast_store import events, saved_models
from tailcast_store.database import Session
from tailcast_store.schema import AuditEntry, ModelVersion, SavedModel, Vintage
from tailcast_workers.operations.stored_specs import model_spec

Since = Mapping[str, dt.datetime | None]
"""By model, when the last approved pack that has it was made."""

_OF_THE_RECORD = {
    "forecast.restated": "restatement",
    "forecast.withdrawn": "withdrawal",
    "forecast.reinstated": "reinstatement",
}


class ChangeRow(NamedTuple):
    """Something that approving a pack signs off."""

    at: dt.datetime
    kind: str
    subject: str
    author: str | None
    description: str


def _fields(spec: Mapping[str, Any], within: str = "") -> Iterator[tuple[str, str]]:
    for name, value in spec.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{within}{name}.")
        elif value is not None:
            yield within + name, json.dumps(value, ensure_ascii=False)


def _what_changed(before: ModelVersion, after: ModelVersion) -> str:
    if before.analysis != after.analysis:
        return f"The analysis was {before.analysis} and is {after.analysis}."
    old, new = (dict(_fields(model_spec(v)[1].model_dump(mode="json"))) for v in (before, after))
    moved = [
        f"{name} from {old.get(name, 'nothing')} to {new.get(name, 'nothing')}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]
    return f"It changes {listing(moved, 40)}." if moved else ""


def _versions(model: SavedModel, versions: Sequence[ModelVersion]) -> Iterator[ChangeRow]:
    for before, version in zip([None, *versions], versions, strict=False):
        what = _what_changed(before, version) if before else f"A new {version.analysis} model."
        why = (
            f"Reason: {version.reason}" if version.reason else "No reason was given." * bool(before)
        )
        description = " ".join(filter(None, [f"Version {version.version}.", what, why]))
        yield ChangeRow(version.created_at, "version", model.name, version.author, description)


def _of_dataset(session: Session, entry: AuditEntry) -> tuple[str, str] | None:
    details = entry.details
    if entry.action == "dataset.restore":
        return "restore", f"Vintage {details['restored']} was restored as {details['vintage']}."
    if entry.action == "dataset.define":
        settings = {name: details[name] for name in ("release_lags", "units") if name in details}
        described = "; ".join(f"{name} set to {json.dumps(v)}" for name, v in settings.items())
        return ("setting", f"{described}.") if settings else None
    if details.get("confirmed") and (vintage := session.get(Vintage, details["vintage"])):
        doubts = " ".join(text for text in vintage.warnings if text.startswith("Confirmed"))
        return "confirmation", f"Vintage {vintage.id} was held back. {doubts}"
    return None


def _audited(session: Session, kind: str, subject: str) -> Sequence[AuditEntry]:
    query = select(AuditEntry).where(AuditEntry.action.startswith(kind))
    return session.scalars(query.filter_by(subject=subject)).all()


def changes_since(session: Session, since: Since, at: dt.datetime) -> list[ChangeRow]:
    """Oldest first."""
    found: set[ChangeRow] = set()
    for name, start in since.items():
        model = saved_models.get(session, name)
        versions = saved_models.versions(session, model)[::-1]
        rows = list(_versions(model, versions))
        for event in events.between(session, name, _OF_THE_RECORD, start, at):
            kind = _OF_THE_RECORD[event.type]
            rows.append(ChangeRow(event.created_at, kind, name, None, event.message))
        for entry in _audited(session, "model.archive", name):
            rows.append(ChangeRow(entry.created_at, "archiving", name, entry.actor, "Archived."))
        for dataset in {dataset for version in versions for dataset in version.datasets}:
            for entry in _audited(session, "dataset.", dataset):
                if change := _of_dataset(session, entry):
                    kind, description = change
                    rows.append(
                        ChangeRow(entry.created_at, kind, dataset, entry.actor, description)
                    )
        found |= {row for row in rows if (start is None or row.at > start) and row.at <= at}
    return sorted(found, key=lambda row: (row.at, row.subject, row.kind, row.description))
