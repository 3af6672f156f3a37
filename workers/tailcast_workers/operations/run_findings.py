"""What a model's run should tell its owner."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Row

from tailcast.core.needs import series_of
from tailcast.core.results import Result
from tailcast.core.specs import BENCHMARK
from tailcast.data.calendars import label
from tailcast.data.names import listing
from tailcast.engine.running import Prepared
from tailcast.forecasting.walk import Walk
from tailcast.presentation.charts.units import Units
from tailcast.presentation.headlines import leading_key
from tailcast.presentation.wording import count, fixed, plainly, series_title, span
from tailcast_store import record
from tailcast_store.database import Session
from tailcast_store.events import News
from tailcast_store.schema import Issue, Job, SavedModel
from tailcast_workers.operations.alerts import Alert
from tailcast_workers.operations.record_views import previous_by_series
from tailcast_workers.operations.standings import standings
from tailcast_workers.operations.stored_specs import inputs_on, model_spec

_MOST_TOLD = 12

Served = Mapping[str, Sequence[Issue]]


def left_out(model: SavedModel) -> Iterator[Alert]:
    """The series that could not be forecast."""
    for series, state in model.series.items():
        if state["status"] == "refused":
            details = {"series": series}
            yield Alert("fit.failed", f"{model.origin} {series}", state["detail"] or "", details)


def degraded(model: SavedModel, walk: Walk) -> Iterator[Alert]:
    """The methods without a sound fit at the origin of a series that is still running."""
    for forecaster in walk.plan.steps:
        series, method, fit = forecaster.series.name, forecaster.method, walk.fits.get(forecaster)
        caveat = fit.caveat if fit else "no sound fit was found"
        if caveat and model.is_running(series):
            origin = label(walk.plan.origins[series])
            yield Alert(
                "fit.degraded",
                f"{origin} {series} {method}",
                f"{forecaster.title} is degraded at {origin}: {caveat}",
                {"origin": origin, "series": series, "method": method},
            )


def limits_breached(job: Job, result: Result) -> Iterator[Alert]:
    """A changed value is reported anew."""
    for row in model_spec(job)[0].breached_limits(result.tables).to_dict("records"):
        details = {str(name): None if pd.isna(value) else value for name, value in row.items()}
        message = plainly(f"A limit is breached at {row['origin']}. {details.pop('detail')}")
        occasion = hashlib.sha256(message.encode()).hexdigest()[:32]
        yield Alert("limit.breached", occasion, message, details)


def _described(prepared: Prepared) -> dict[str, tuple[str, Units]]:
    """The title and unit of each field that is forecast."""
    assert prepared.plan
    forecast = prepared.plan.roster.series.values()
    return {series.source: (series.title, Units.named(series.unit)) for series in forecast}


def revisions(session: Session, earlier: Job, prepared: Prepared) -> Iterator[tuple[float, Alert]]:
    """Each input's largest revision since that run, in its own standard deviations."""
    described = _described(prepared)
    for field, old in inputs_on(session, earlier, earlier.pins)[1].series.items():
        new = prepared.inputs.series.get(field, old)
        is_appended = new.index[: len(old)].equals(old.index) and np.array_equal(
            new.to_numpy()[: len(old)], old.to_numpy(), equal_nan=True
        )
        if is_appended or old.index.dtype != new.index.dtype or not old.std() > 0:
            continue
        moves = ((new - old).abs() / old.std()).dropna()
        if len(moves) and (size := float(moves.max())) > 0:
            period = moves.index[moves.argmax()]
            was, now = float(old[period]), float(new[period])
            title, units = described.get(field, (field, Units(None)))
            message = plainly(
                f"{title} for {label(period)} was revised from {units.show(was)} to "
                f"{units.show(now)}, which is {fixed(size)} standard deviations."
            )
            details: dict[str, Any] = {
                "field": field,
                "period": label(period),
                "was": was,
                "now": now,
            }
            details["series"] = series_of(field)
            yield size, Alert("data.revised", f"{earlier.id} {field}", message, details)


def _is_state(measure: str) -> bool:
    return measure == "p_recession" or (measure.startswith("p_") and "vol" in measure)


def _likeliest_regimes(rows: Sequence[Row[Any]]) -> dict[str, str]:
    """By method."""
    horizon, regimes = min((row.horizon for row in rows), default=1), {}
    for row in sorted(rows, key=lambda row: row.value):
        if _is_state(row.measure) and row.horizon == horizon and row.method != BENCHMARK:
            calm = row.measure == "p_recession" and row.value < 0.5
            regimes[row.method] = "expansion" if calm else row.measure[2:]
    return regimes


def regime_changes(
    session: Session, model: SavedModel, walk: Walk, served: Served
) -> Iterator[Alert]:
    """From the standing forecast of the origin before, if the same version made it."""
    if not any(_is_state(output.measure) for output in walk.tracks[0].outputs):
        return
    for series, issued in served.items():
        regimes, origin = _likeliest_regimes(record.rows_of(session, issued)), issued[-1].origin
        if not regimes or not model.is_running(series):
            continue
        earlier = previous_by_series(session, issued[-1:], None).get(series, [])
        own = (issue for issue in earlier if issue.version == model.version)
        before = _likeliest_regimes(record.rows_of(session, own))
        title = walk.plan.roster.series[series].title
        for method, now in regimes.items():
            if (was := before.get(method, now)) != now:
                yield Alert(
                    "regime.changed",
                    f"{origin} {series} {method} {now}",
                    f"The likeliest regime for {title} after {origin} is {now}; it was {was}.",
                    {"origin": origin, "series": series, "method": method, "was": was, "now": now},
                )


def _moved(session: Session, job: Job, issued: Sequence[Issue]) -> str:
    now, was = (standings(session, [each], None)[0] for each in (issued, issued[:-1]))
    new = now.outputs[key := leading_key(now.outputs)]
    old, shown = (figure.shown["value"] for figure in (was.outputs.get(key, new), new))
    move = f"stays at {shown}" if old == shown else f"was {old} and is {shown}"
    return f"the {new.name.lower()} of {series_title(job.spec, issued[-1].series)} {move}"


def issues_made(
    session: Session, model: SavedModel, job: Job, added: pd.DataFrame, served: Served
) -> Iterator[Alert]:
    """The news of a run's live rows, and of its restatements."""
    news: dict[str, News] = {"live": "forecast.issued", "restated": "forecast.restated"}
    for kind, type in news.items():
        if (rows := added[added["kind"] == kind]).empty:
            continue
        origin, names = rows["origin"].max(), rows["series"].unique().tolist()
        nearest = rows[rows["origin"] == origin].sort_values(["horizon", "period"]).iloc[0]
        horizon, period = int(nearest["horizon"]), nearest["period"]
        verb = type.removeprefix("forecast.")
        message = f"{model.name} {verb} its forecast {span(horizon, period)}"
        if kind == "restated":
            moves = [_moved(session, job, served[name]) for name in names[:_MOST_TOLD]]
            message += f": {listing([*moves, *names[_MOST_TOLD:]], _MOST_TOLD)}"
        details = {"origin": origin, "period": period, "version": job.model_version}
        details |= {"rows": len(rows), "series": names}
        yield Alert(type, job.id, plainly(f"{message}."), details)


def issues_corrected(
    model: SavedModel, job: Job, type: News, corrected: Sequence[Issue]
) -> Iterator[Alert]:
    """The news that forecasts were withdrawn or reinstated."""
    if corrected:
        origins = sorted({issue.origin for issue in corrected})
        names = sorted({issue.series for issue in corrected})
        among = f"the {count(len(origins), 'origin')} {origins[0]} to " if len(origins) > 1 else ""
        verb = {"forecast.withdrawn": "withdrew"}.get(type, "reinstated")
        titles = listing(series_title(job.spec, name) for name in names)
        what = f"what it had forecast for {titles} from {among}{origins[-1]}"
        yield Alert(
            type, job.id, f"{model.name} {verb} {what}.", {"origins": origins, "series": names}
        )
