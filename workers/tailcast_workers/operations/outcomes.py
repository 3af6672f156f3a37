"""What came about after a model's forecasts, read from the data and never stored."""

import datetime as dt
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import numpy as np
import orjson
import pandas as pd
from cachetools import LRUCache, cached

from tailcast.core.inputs import evaluate_need
from tailcast.core.tables import texts
from tailcast.data.alignment import unit_factor
from tailcast.data.calendars import Frequency, from_ordinals, labels, ordinals, parse_labels
from tailcast.data.units import Unit
from tailcast.errors import InputError
from tailcast.forecasting.first_releases import first_released
from tailcast.forecasting.series import Series, read_series
from tailcast.forecasting.tracks import frequency_of_rows
from tailcast.numerics.arrays import Bools, Ints
from tailcast_store import issues, record
from tailcast_store.database import Session
from tailcast_store.pins import Pin, load_pinned, pin_available
from tailcast_store.schema import Job, ModelVersion, SavedModel
from tailcast_workers.operations.stored_specs import version_spec

_COLUMNS = [
    *("series", "method", "origin", "period", "date", "horizon", "measure", "level", "value"),
    *("realized", "raw_value", "members", "unit", "model", "version", "job", "issued_at", "late"),
    *("kind", "withdrawn_at", "outcome_error"),
]


class _Key(NamedTuple):
    """What rows share if their outcomes come from one series."""

    version: int
    series: str
    unit: str


@cached(
    LRUCache(20_000),
    key=lambda session, version, name, pins, first=False: orjson.dumps(
        [version.model_id, version.version, version.created_at, name, pins, first]
    ),
    lock=threading.Lock(),
)
def series_on(
    session: Session, version: ModelVersion, name: str, pins: Mapping[str, Pin], first: bool = False
) -> Series:
    """A version's series in those data, from its own fields alone and past the sample's end.

    With `first`, each period has the value that it was first published with.
    """
    spec = version_spec(version).expanded_for(name)
    target, datasets = spec.target_of(name), load_pinned(session, pins)
    if target.mix:
        spec = spec.expanded(datasets)
    wanted, fields, faults = spec.target_of(name).fields, {}, {}
    for need in (need for need in spec.needs_of(name) if need.field in wanted):
        try:
            fields[need.field] = evaluate_need(spec, need, datasets)
        except InputError as error:
            if not need.is_optional:
                raise
            faults[need.field] = error
        else:
            if first:
                fields[need.field] = first_released(spec, need, datasets, fields[need.field])
    return read_series(spec, name, fields, faults, past_sample=True)


def _in_the_unit_of(then: Series, now: Series) -> Series:
    if now is then or (factor := unit_factor(then.returns, now.returns)) == 1:
        return now
    measured = {m: v if m.startswith("p_") else v * factor for m, v in now.measured.items()}
    holdings = now.holdings and now.holdings.scaled(factor)
    returns = now.returns * factor
    return replace(now, returns=returns, measured=measured, unit=then.unit, holdings=holdings)


def _as_issued(
    session: Session, model: SavedModel, key: _Key, as_of: dt.datetime | None
) -> tuple[Job, Series]:
    """The last run to issue such rows, and the series as it knew it."""
    run = issues.last_issuer(session, model, as_of, **key._asdict())
    version = session.get_one(ModelVersion, (model.id, key.version))
    return run, series_on(session, version, key.series, run.pins)


def in_present_units(
    session: Session,
    model: SavedModel,
    rows: pd.DataFrame,
    series: Mapping[str, Series],
    as_of: dt.datetime | None,
) -> pd.DataFrame:
    """Rows of these series, rescaled where a series' data have changed their unit since."""
    groups: Mapping[Any, Any] = rows.groupby(list(_Key._fields)).indices
    keys = {_Key(int(version), name, unit): at for (version, name, unit), at in groups.items()}
    if not (changed := [key for key in keys if key.unit != series[key.series].unit]):
        return rows
    factors = np.ones(len(rows))
    for key in changed:
        then = _as_issued(session, model, key, as_of)[1]
        factors[keys[key]] = unit_factor(then.returns, series[key.series].returns)
    factors[rows["measure"].str.startswith("p_").to_numpy()] = 1
    scaled = {column: rows[column] / factors for column in ("value", "realized", "raw_value")}
    return rows.assign(**scaled, unit=rows["series"].map(lambda name: series[name].unit))


@dataclass(frozen=True)
class _Newest:
    """A model's series on the newest data that were stored by `as_of`."""

    session: Session
    model: SavedModel
    as_of: dt.datetime | None
    pins: dict[int, tuple[ModelVersion, dict[str, Pin]]] = field(default_factory=dict)

    def _read(self, key: _Key) -> Series:
        if key.version not in self.pins:
            version = self.session.get_one(ModelVersion, (self.model.id, key.version))
            pins = pin_available(self.session, version.datasets, stored_by=self.as_of)
            self.pins[key.version] = version, pins
        version, pins = self.pins[key.version]
        first = version_spec(version).scores_first_releases
        return series_on(self.session, version, key.series, pins, first)

    def series(self, key: _Key, frequency: Frequency) -> tuple[Series, str | None]:
        """In the rows' unit, and why it is not from the newest data, if it is not."""
        try:
            now = self._read(key)
            if now.frequency != frequency:
                raise InputError(f"{now.source} is now {now.frequency}.")
        except InputError as error:
            run, then = _as_issued(self.session, self.model, key, self.as_of)
            fault = f"Outcomes are those known to {run.id}, since the newest data give none."
            return then, f"{fault} {error}"
        if (key.version, key.unit) == (self.model.version, now.unit):
            return now, None
        now = _in_the_unit_of(_as_issued(self.session, self.model, key, self.as_of)[1], now)
        # A portfolio's cash was forecast in the other holdings' unit, which it does not show.
        return replace(now, unit=cast("Unit", key.unit)), None


def _redated(rows: pd.DataFrame, dated: Bools, days: Ints) -> pd.DataFrame:
    """A daily forecast is for the next row, whose date only a holiday calendar could foretell."""
    positions, distinct = pd.factorize(days)
    named = texts(labels(from_ordinals(distinct, "daily")), positions)
    issued_on = rows["issued_at"].to_numpy("datetime64[us]").astype("datetime64[D]")
    return rows.assign(
        period=rows["period"].mask(dated, named),
        date=rows["date"].mask(dated, named),
        late=rows["late"].mask(dated, issued_on.astype(np.int64) > days),
    )


def _by_series(rows: pd.DataFrame) -> Iterator[tuple[_Key, Frequency, Ints, Ints]]:
    """Each key's frequency, and the positions and origins of its rows."""
    versions: Mapping[Any, Any] = rows.groupby("version").indices
    for positions in versions.values():
        issued = rows[[*_Key._fields, "origin", "period"]].iloc[positions]
        frequency = frequency_of_rows(issued)
        origins = parse_labels(issued["origin"], frequency)
        groups: Mapping[Any, Any] = issued.groupby(list(_Key._fields)).indices
        for (version, name, unit), within in groups.items():
            yield _Key(int(version), name, unit), frequency, positions[within], origins[within]


def no_rows() -> pd.DataFrame:
    """The columns that `with_outcomes` gives."""
    rows = record.as_frame("", [])
    return rows.assign(realized=np.empty(0), outcome_error=texts([], np.arange(0)))[_COLUMNS]


def with_outcomes(
    session: Session,
    model: SavedModel,
    rows: pd.DataFrame,
    as_of: dt.datetime | None = None,
    found: dict[Any, tuple[Series, str | None]] | None = None,
) -> pd.DataFrame:
    """Join `realized`, each row from the target of the version that issued it, and in its unit.

    The pages of one read share `found`, and so a series' data even if an upload comes meanwhile.
    """
    rows, found = rows.reset_index(drop=True), {} if found is None else found
    newest, horizons = _Newest(session, model, as_of), rows["horizon"].to_numpy()
    outputs = rows.groupby(["measure", "horizon"], sort=False).ngroup().to_numpy()
    kinds = rows[["measure", "horizon"]].drop_duplicates().to_numpy()
    realized, fault_of, faults = np.full(len(rows), np.nan), np.full(len(rows), -1), list[str]()
    dated, days = np.zeros(len(rows), bool), np.zeros(len(rows), np.int64)
    for key, frequency, at, origins in _by_series(rows):
        series, fault = found[key] = found.get(key) or newest.series(key, frequency)
        if fault:
            fault_of[at] = len(faults)
            faults.append(fault)
        for output in np.unique(own := outputs[at]):
            realized[at[own == output]] = series.outcomes(origins[own == output], *kinds[output])
        if series.frequency == "daily":
            periods, calendar = series.periods(origins, horizons[at]), ordinals(series.calendar)
            known = (periods <= calendar[-1]) & (origins >= calendar[0])
            dated[at[known]], days[at[known]] = True, periods[known]
    rows = _redated(rows, dated, days) if dated.any() else rows
    return rows.assign(realized=realized, outcome_error=texts(faults, fault_of))[_COLUMNS]
