"""The upload form: show how a file would be read and what it would change, then store just that."""

import datetime as dt
import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from anyio import to_thread
from fastapi import Request, Response
from pydantic import ValidationError
from starlette.datastructures import UploadFile

from tailcast.core.specs import explain_invalid
from tailcast.data.calendars import labels, periods_of
from tailcast.data.reading.files import tables_in
from tailcast.errors import InputError
from tailcast_app.api.datasets import READERS, UploadQuery, base_name
from tailcast_app.api.dependencies import Service
from tailcast_app.pages.cells import cell_sheet, comparison
from tailcast_app.pages.forms.columns import held_in
from tailcast_app.pages.forms.continuing import continued_by, new_name
from tailcast_app.pages.forms.filled import Filled, go_to, redrawn
from tailcast_app.pages.forms.offer import require_name
from tailcast_app.pages.rendering import page_router
from tailcast_store import datasets
from tailcast_store.database import database
from tailcast_store.settings import settings
from tailcast_workers.operations.uploads import Proposal, store_upload

router = page_router()

_DAYS = ("published_at", "complete_through")
_OPTIONS = ("mode", "table", "date_format", "decimal", "unit", *_DAYS)
_ROWS_AT_EACH_END, _COLUMNS = 4, 30


@dataclass
class _Upload:
    form: Filled
    filename: str
    content: bytes
    names: list[str]
    """Of the stored datasets."""

    @property
    def dataset(self) -> str:
        return self.form.text("into") or self.form.text("new_name")

    def start(self) -> None:
        """What was said of the last file does not hold for this one."""
        into = self.form.text("only")
        with database().read() as session:
            guess = into or continued_by(session, self.filename, self.content) or ""
        fresh = {"only": into, "into": guess, "new_name": new_name(self.filename, self.names)}
        self.form.entries = fresh

    def check_name(self) -> None:
        if not self.form.text("into"):
            with self.form.blaming("new_name"):
                require_name(self.dataset)
                if self.dataset in self.names:
                    raise InputError(
                        f"There is a dataset {self.dataset} already. To continue it, choose it "
                        "under “Dataset”."
                    )

    def has_sound_days(self) -> bool:
        for option in filter(self.form.text, _DAYS):
            try:
                dt.date.fromisoformat(self.form.text(option))
            except ValueError:
                self.form.refuse(option, "Write the day as 2024-01-31.")
        return self.form.errors.keys().isdisjoint(_DAYS)

    def fingerprint(self) -> str:
        """Of all that a preview depends on."""
        with database().read() as session:
            stored = datasets.count_vintages(session, self.form.text("into"))
        said = [stored, *map(self.form.text, ("into", *_OPTIONS))]
        return hashlib.sha256(repr(said).encode() + self.content).hexdigest()

    def send(self, *, dry_run: bool) -> Proposal:
        stated = {option: text for option in _OPTIONS if (text := self.form.text(option))}
        try:
            options = UploadQuery.model_validate(stated).options()
        except ValidationError as invalid:
            raise InputError(explain_invalid(invalid.errors())) from None
        confirm = not dry_run and bool(self.form.text("confirm"))
        options = replace(options, filename=self.filename, dry_run=dry_run, confirm=confirm)
        is_named = "new_name" not in self.form.errors
        name = self.dataset if is_named else new_name(self.filename, self.names)
        return store_upload(name, self.content, options)

    def propose(self) -> Proposal:
        """Until the user chooses, a file that lacks some of the stored data is added to them."""
        entries, into = self.form.entries, self.form.text("into")
        if entries.get("mode_is_for") == into:
            return self.send(dry_run=True)
        entries |= {"mode_is_for": into, "mode": "replace" if into else ""}
        proposal = self.send(dry_run=True)
        lacks_some = proposal.changes.removed or proposal.changes.columns_removed
        if lacks_some and not proposal.upload.reading.dataset.history:
            entries["mode"] = "append"
            return self.send(dry_run=True)
        return proposal


def _shown(proposal: Proposal, page: int) -> dict[str, Any]:
    read = proposal.upload.reading.dataset
    frame = read.frame.iloc[:, :_COLUMNS]
    compared = None
    if proposal.previous:
        with database().read() as session:
            compared = comparison(
                datasets.load(session, proposal.previous.id), proposal.table, page
            )
    # Appended rows are in the file's own unit, which may not be the stored one.
    units = read if proposal.upload.options.mode == "append" else proposal.table
    return {
        "proposal": proposal,
        "read": read,
        "periods": labels(periods_of(frame)[[0, -1]]),
        "rows": cell_sheet(frame.drop(frame.index[_ROWS_AT_EACH_END:-_ROWS_AT_EACH_END]), 6),
        "held": {
            column: held_in(units if units.unit(column) else proposal.table, column)
            for column in frame.columns.intersection(proposal.table.frame.columns)
        },
        "compared": compared,
        "tables": proposal.upload.reading.tables,
    }


def _preview(upload: _Upload, page: int) -> dict[str, Any]:
    with upload.form.blaming():
        if upload.has_sound_days():
            return _shown(upload.propose(), page)
    with suppress(InputError):
        tables = tables_in(upload.content, upload.form.text("date_format") or None)
        return {"proposal": None, "tables": tables}
    return {"proposal": None, "tables": []}


def _store(upload: _Upload) -> bool:
    form = upload.form
    if form.text("shown") != upload.fingerprint():
        form.refuse("shown", "Something changed since this was shown. Check it, then store it.")
    elif form.text("is_held") and not form.text("confirm"):
        form.refuse("confirm", "Tick this if the file is right as it is.")
    if not form.errors:
        with form.blaming("shown"):
            upload.send(dry_run=False)
    return not form.errors


def _answer(form: Filled, file: UploadFile, action: str, service: Service) -> Response:
    with database().read() as session:
        names = [dataset.name for dataset in datasets.list_all(session)]
    upload = _Upload(form, base_name(file.filename) or "", file.file.read(), names)
    if action == "start":
        upload.start()
    upload.check_name()
    if action == "store" and _store(upload):
        service.work_arrived()
        return go_to(f"/data/{upload.dataset}")
    page = action.removeprefix("page ")[:9]
    shown = _preview(upload, int(page) if page.isdecimal() else 1)
    fingerprint = upload.fingerprint()
    if form.text("shown") != fingerprint:
        form.entries |= {"shown": fingerprint, "confirm": ""}
    return redrawn("upload_form.html", form, names=names, **shown)


@router.post("/forms/vintages", max_body_size=settings().max_upload_bytes)
async def answer(request: Request, service: Service, action: str = "") -> Response:
    """`start` on a file, `store` it, or show a `page` of the cells that it would revise."""
    async with request.form(max_files=1) as sent:
        if not isinstance(file := sent.get("file"), UploadFile):
            raise InputError("Choose a file.")
        form = Filled({name: text for name, text in sent.items() if isinstance(text, str)})
        return await to_thread.run_sync(_answer, form, file, action, service, limiter=READERS)
