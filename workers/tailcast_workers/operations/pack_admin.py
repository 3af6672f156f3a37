"""Make a pack, and approve it."""

import datetime as dt
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated

import pandas as pd
from pydantic import Field, StringConstraints
from sqlalchemy import select

from tailcast.core.specs import Fields, Identifier, Prose
from tailcast.data.names import listing
from tailcast.errors import InputError, remedy
from tailcast_store import audit, clock, jobs, keys, packs, saved_models
from tailcast_store.database import Session, database
from tailcast_store.errors import ConflictError, ForbiddenError, NotFoundError
from tailcast_store.schema import Approval, Job, Pack, SavedModel
from tailcast_workers.operations.outdated import corrected_datasets
from tailcast_workers.operations.pack_changes import Since
from tailcast_workers.operations.pack_tables import pack_tables

Chapters = Callable[[Session, Sequence[SavedModel], Mapping[str, pd.DataFrame], dt.datetime], str]
"""Renders the models' sections, given the pack's tables and its instant."""


class PackDefinition(Fields):
    """What a pack is to hold."""

    title: Annotated[Prose, StringConstraints(max_length=200)] = ""
    """By default that of the pack that it supersedes, or else the date."""
    note: Prose = ""
    models: Annotated[list[Identifier], Field(min_length=1, max_length=10_000)] | None = None
    """By default those of the pack that it supersedes, or else all that are active."""
    supersedes: Identifier | None = None
    """The id of the pack that this one corrects."""


def since_last_approved(
    session: Session,
    models: Sequence[SavedModel],
    at: dt.datetime,
    correcting: Sequence[Pack] = (),
) -> Since:
    """Each model's last approved pack. A correction starts where the packs that it replaces did."""
    before = correcting[-1].created_at if correcting else at
    replaced = {pack.id for pack in correcting}
    earlier = [
        p for p in packs.approved(session) if p.created_at <= before and p.id not in replaced
    ]
    last = {name: pack.created_at for pack in reversed(earlier) for name in pack.models}
    # A model that was in the last pack and has been archived since must not leave unnoticed.
    archived = {model.name for model, _ in saved_models.list_all(session, archived=True)}
    gone = archived.intersection(earlier[0].models if earlier else ())
    return {name: last.get(name) for name in [*(model.name for model in models), *sorted(gone)]}


def _chosen(session: Session, names: Sequence[str] | None) -> list[SavedModel]:
    if names is None:
        models = [model for model, _ in saved_models.list_all(session)]
    else:
        models = [saved_models.get(session, name) for name in dict.fromkeys(names)]
    if not models:
        how = remedy("with PUT /v1/models/{name}", on_screen="with “Forecast” on a dataset's page")
        raise InputError(f"There is no model to put in a pack. Save one {how}.")
    pending = select(Job).where(Job.kind == "refit", Job.status.in_(jobs.UNFINISHED))
    by_id = {model.id: model for model in models}
    for job in session.scalars(pending):
        if job.model_id in by_id:
            where = remedy(f"at /v1/jobs/{job.id}?wait=30", on_screen="on the page “Jobs”")
            raise ConflictError(
                f"The forecast of {by_id[job.model_id].name} may be about to change. Wait for its "
                f"run {where}, then make the pack."
            )
    for model in models:
        # No run would help an archived model, or one whose run fails. The pack flags those.
        last = session.scalar(saved_models.runs(model).limit(1))
        can_run = not (model.archived_at or (last and last.status == "failed"))
        if can_run and (corrected := corrected_datasets(session, model)):
            refit = remedy(f"POST /v1/models/{model.name}/refit", on_screen="Press its “Refit now”")
            raise ConflictError(
                f"{listing(corrected)} has been corrected since {model.name} last ran. {refit}, "
                "then make the pack."
            )
    return models


def _require_newest(session: Session, correcting: Sequence[Pack]) -> None:
    """A correction holds today's forecasts, which would be a later month's under an old title."""
    for pack in packs.approved(session):
        if pack.number > correcting[0].number and set(pack.models) & set(correcting[0].models):
            raise ConflictError(
                f"The later pack {pack.id} has been approved since. Supersede that one, or make a "
                "new pack."
            )


def _require_uncorrected(session: Session, pack: Pack, doing: str) -> None:
    if later := list(packs.corrections(session, pack)):
        raise ConflictError(
            f"The pack {pack.id} has been corrected. {doing} {later[-1].id} instead."
        )


def make_pack(definition: PackDefinition, render: Chapters) -> Pack:
    """Freeze the standing forecasts as a draft."""
    with database().read() as session:
        try:
            correcting = list(packs.corrected(session, definition.supersedes))
            inherited = correcting[0].models if correcting else None
            models, at = _chosen(session, definition.models or inherited), clock.now()
        except NotFoundError as error:
            raise InputError(str(error)) from None
        if correcting:
            _require_uncorrected(session, correcting[0], "Supersede")
            _require_newest(session, correcting)
        if not definition.models and correcting:
            models = [model for model in models if not model.archived_at] or models
        since = since_last_approved(session, models, at, correcting)
        tables = pack_tables(session, models, since, at)
        chapters = zlib.compress(render(session, models, tables, at).encode())
    pack = Pack(
        title=definition.title
        or (correcting[0].title if correcting else f"Risk pack, {at.date()}"),
        note=definition.note,
        models=[model.name for model in models],
        author=audit.actor(),
        created_at=at,
        supersedes=definition.supersedes,
        chapters=chapters,
    )
    contents = packs.frozen(tables)
    with database().write() as session:
        if pack.supersedes:
            _require_uncorrected(
                session, packs.get(session, pack.supersedes, locked=True), "Supersede"
            )
        packs.add(session, pack, contents)
        audit.record(session, "pack.create", pack.id, title=pack.title, supersedes=pack.supersedes)
    return pack


def needs_another_key(session: Session, pack: Pack) -> bool:
    """Whether the caller made it. Without keys, callers cannot be told apart."""
    return pack.author == audit.actor() and bool(keys.list_all(session))


def approve_pack(pack_id: str, note: str) -> Pack:
    """Make a draft official. Once callers can be told apart, it takes a second one."""
    with database().write() as session:
        pack = packs.get(session, pack_id, locked=True)
        if needs_another_key(session, pack):
            raise ForbiddenError(f"{pack.author} made this pack, so another key must approve it.")
        if approval := session.get(Approval, pack.id):
            raise ConflictError(f"{approval.approved_by} has approved the pack {pack.id} already.")
        _require_uncorrected(session, pack, "Approve")
        session.add(Approval(pack_id=pack.id, approved_by=audit.actor(), note=note))
        audit.record(session, "pack.approve", pack.id, note=note)
    return pack
