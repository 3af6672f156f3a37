"""The exact data that a job runs on, fixed when it is submitted."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import NotRequired, TypedDict

from sqlalchemy import select
from sqlalchemy.orm import Session

from tailcast.data.dataset import Dataset
from tailcast.data.units import ColumnUnit
from tailcast.errors import InputError, remedy
from tailcast_store import datasets, histories
from tailcast_store.schema import StoredDataset, Vintage


class Pin(TypedDict):
    """A vintage, with what the user had said about its columns."""

    vintage: str
    release_lags: dict[str, int]
    units: NotRequired[dict[str, ColumnUnit]]
    history: NotRequired[str]
    """The vintage stored last, if the dataset has a publication history."""


def pin_available(
    session: Session, names: Iterable[str], *, stored_by: dt.datetime | None = None
) -> dict[str, Pin]:
    """The newest vintage of each named dataset that has one."""
    pins = {}
    for name in sorted(names):
        if vintage := datasets.latest_vintage(session, name, stored_by=stored_by):
            dataset = session.get_one(StoredDataset, name)
            pins[name] = Pin(vintage=vintage.id, release_lags=dataset.release_lags)
            if dataset.units:
                pins[name]["units"] = dataset.units
            if last := histories.last_stored(session, name, dated_only=True, stored_by=stored_by):
                pins[name]["history"] = last
    return pins


def pin_all(session: Session, names: Iterable[str]) -> dict[str, Pin]:
    """The newest vintage of each named dataset, or an `InputError` for one that has none."""
    wanted = set(names)
    pins = pin_available(session, wanted)
    for name in sorted(wanted - pins.keys()):
        known = session.scalars(select(StoredDataset.name)).all()
        if name in known:
            raise InputError(f"The dataset {name!r} has no data yet. Upload or refresh it first.")
        hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(name, known, 1))
        where = remedy(f"to /v1/datasets/{name}/vintages", on_screen="on the page “Data”")
        raise InputError(f"There is no dataset {name!r}.{hint} Upload one {where}.")
    return pins


def load_pinned(session: Session, pins: Mapping[str, Pin]) -> dict[str, Dataset]:
    """Each pin's table, with its history and the lags and units that were in force."""
    return {
        name: replace(
            datasets.load(session, pin["vintage"]),
            release_lags=pin["release_lags"],
            units=pin.get("units", {}),
            history=histories.load(session, pin["history"]) if "history" in pin else (),
        )
        for name, pin in pins.items()
    }


def load_with_vintages(session: Session, names: Iterable[str]) -> dict[str, Dataset]:
    """The datasets with all their vintages as their history, whether or not those are dated."""
    pins = pin_all(session, names)
    for name, pin in pins.items():
        pin["history"] = histories.last_stored(session, name, dated_only=False) or pin["vintage"]
    return load_pinned(session, pins)


def described(session: Session, pins: Mapping[str, Pin]) -> Sequence[tuple[str, str, str, bool]]:
    """Each pin's dataset, vintage and last period, and whether it is sample data."""
    query = (
        select(Vintage.dataset, Vintage.id, Vintage.last_period, StoredDataset.is_sample)
        .join(StoredDataset)
        .where(Vintage.id.in_([pin["vintage"] for pin in pins.values()]))
    )
    return session.execute(query.order_by(Vintage.dataset)).all()
