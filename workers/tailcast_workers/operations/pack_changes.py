"""What was done to a pack's models and data since the last approved pack."""

import datetime as dt
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import select

from tailcast.analyses.portfolio.spec import PORTFOLIO, PortfolioSpec
from tailcast.data.names import listing
from tailcast.presentation.charts.units import Units
from tailcast_store import events, saved_models
from tailcast_store.database import Session
from tailcast_store.schema import AuditEntry, Issue, ModelVersion, SavedModel, Vintage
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


def _units(session: Session, version: ModelVersion) -> Units:
    """Of its portfolio. Until it has been forecast, numbers stay as they were given."""
    own = {"model_id": version.model_id, "version": version.version, "series": PORTFOLIO}
    return Units.named(session.scalar(select(Issue.unit).filter_by(**own).limit(1)) or "")


def _settings(version: ModelVersion, units: Units) -> dict[str, str]:
    """Each limit stands alone and in words, so that a loosened one cannot be overlooked."""
    spec = model_spec(version)[1]
    found = dict(_fields(spec.model_dump(mode="json", exclude={"limits"})))
    for limit in spec.limits if isinstance(spec, PortfolioSpec) else ():
        for side, bound in (("floor", limit.floor), ("ceiling", limit.ceiling)):
            if bound is not None:
                name, own = f"the {side} on the {limit.subject}", units.for_measure(limit.measure)
                found[name] = " and ".join(filter(None, [found.get(name), own.show(bound)]))
    return found


def _what_changed(session: Session, before: ModelVersion, after: ModelVersion) -> str:
    if before.analysis != after.analysis:
        return f"The analysis was {before.analysis} and is {after.analysis}."
    old, new = (_settings(version, _units(session, version)) for version in (before, after))
    moved = [
        f"{name} from {old.get(name, 'nothing')} to {new.get(name, 'nothing')}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]
    return f"It changes {listing(moved, 40)}." if moved else ""


def _versions(
    session: Session, model: SavedModel, versions: Sequence[ModelVersion]
) -> Iterator[ChangeRow]:
    for before, version in zip([None, *versions], versions, strict=False):
        what = (
            _what_changed(session, before, version)
            if before
            else f"A new {version.analysis} model."
        )
        why = (
            f"Reason: {version.reason}" if version.reason else "No reason was given." * bool(before)
        )
        description = " ".join(filter(None, [f"Version {version.version}.", what, why]))
        yield ChangeRow(version.created_at, "version", model.name, version.author, description)


def _named(session: Session, vintage_id: str) -> str:
    """By the number that its dataset's page shows, too."""
    vintage = session.get(Vintage, vintage_id)
    return f"{vintage.number} ({vintage_id})" if vintage else vintage_id


def _of_dataset(session: Session, entry: AuditEntry) -> tuple[str, str] | None:
    details = entry.details
    if entry.action == "dataset.restore":
        old, new = (_named(session, details[key]) for key in ("restored", "vintage"))
        return "restore", f"Vintage {old} was restored as vintage {new}."
    if entry.action == "dataset.define":
        settings = {name: details[name] for name in ("release_lags", "units") if name in details}
        described = "; ".join(f"{name} set to {json.dumps(v)}" for name, v in settings.items())
        return ("setting", f"{described}.") if settings else None
    if details.get("confirmed") and (vintage := session.get(Vintage, details["vintage"])):
        doubts = " ".join(text for text in vintage.warnings if text.startswith("Confirmed"))
        return "confirmation", f"Vintage {_named(session, vintage.id)} was held back. {doubts}"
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
        rows = list(_versions(session, model, versions))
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
