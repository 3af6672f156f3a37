"""Bring the store in line with a set-up, and wait for the jobs that this takes."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from rich.progress import Progress

from tailcast.analyses import get_analysis
from tailcast.core.specs import explain_invalid
from tailcast.errors import InputError
from tailcast_app.cli.documents import JobEntry, read_document
from tailcast_app.cli.setups import DatasetEntry, Setup
from tailcast_store import datasets, jobs
from tailcast_store.database import database
from tailcast_store.errors import ConflictError
from tailcast_store.schema import Job
from tailcast_workers.operations.dataset_admin import define_dataset
from tailcast_workers.operations.model_admin import save_model
from tailcast_workers.operations.refresh import submit_refresh
from tailcast_workers.operations.submission import submit_once
from tailcast_workers.operations.uploads import UploadOptions, store_upload


def _upload(name: str, entry: DatasetEntry, content: bytes) -> None:
    """Store the file, unless that would undo what was uploaded or appended after it."""
    with database().read() as session:
        latest = datasets.latest_vintage(session, name)
        stored_as = datasets.read_from(session, name, content)
    if latest is None or not stored_as or latest.id in stored_as:
        stated = entry.model_dump(include={"table", "date_format", "decimal", "unit", "confirm"})
        options = UploadOptions(**stated, filename=entry.file.name if entry.file else None)
        store_upload(name, content, options)


def _with_job_ids(value: Any, find: Callable[[str], str]) -> Any:
    if not isinstance(value, dict):
        return value
    return {
        key: find(item) if key == "job" and isinstance(item, str) else _with_job_ids(item, find)
        for key, item in value.items()
    }


class Applier:
    """One entry's fault is noted in `faults` and holds up no other."""

    def __init__(self, progress: Progress, dispatch: Callable[[], None] = lambda: None) -> None:
        self._progress, self._dispatch = progress, dispatch
        self.started: dict[str, Job] = {}
        self.faults: dict[str, str] = {}
        self._unfinished: dict[str, Any] = {}

    @contextmanager
    def _entry(self, label: str) -> Iterator[None]:
        try:
            yield
        except ValidationError as invalid:
            self.faults[label] = explain_invalid(invalid.errors())
        except (InputError, ConflictError, OSError) as error:
            self.faults[label] = str(error)

    def _follow(self, label: str, job: Job) -> None:
        self.started[label] = job
        self._unfinished[label] = self._progress.add_task(label, total=1)
        self._dispatch()

    def wait(self, only: str | None = None) -> None:
        """Until every started job has ended, or `only` the one with that label."""
        while only in self._unfinished if only else self._unfinished:
            time.sleep(0.1)
            self._dispatch()
            with database().read() as session:
                for label, task in list(self._unfinished.items()):
                    job = self.started[label] = jobs.get(session, self.started[label].id)
                    self._progress.update(task, completed=job.progress)
                    if job.status not in jobs.UNFINISHED:
                        del self._unfinished[label]
                        if job.status != "succeeded":
                            self.faults[label] = job.error or "It was cancelled."

    def _finished_job(self, name: str) -> str:
        if (label := f"job {name}") not in self.started:
            return name
        self.wait(label)
        return self.started[label].id

    def _datasets(self, entries: Mapping[str, DatasetEntry], folder: Path) -> None:
        for name, entry in entries.items():
            with self._entry(label := f"dataset {name}"):
                if entry.file:
                    _upload(name, entry, (folder / entry.file.expanduser()).read_bytes())
                    self._progress.add_task(label, total=1, completed=1)
                define_dataset(name, entry.definition())
                if entry.source:
                    self._follow(label, submit_refresh([name]))
        self.wait()

    def apply(self, setup: Setup, folder: Path) -> None:
        """Datasets, then models and jobs, and waits for all. Paths are relative to `folder`."""
        self._datasets(setup.datasets, folder)
        for name, definition in setup.models.items():
            with self._entry(label := f"model {name}"):
                self._follow(label, save_model(name, definition)[1])
        for name, given in setup.jobs.items():
            with self._entry(label := f"job {name}"):
                content = read_document(folder / given) if isinstance(given, Path) else given
                entry = JobEntry.model_validate(content)
                analysis = get_analysis(entry.analysis)
                spec = analysis.spec.model_validate(_with_job_ids(entry.spec, self._finished_job))
                self._follow(label, submit_once(analysis, spec))
        self.wait()
