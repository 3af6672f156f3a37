"""The outcomes that fell below a model's headline loss quantiles since it went live."""

from collections.abc import Collection, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from tailcast.data.calendars import LONGEST_CLOSURE_DAYS, frequency_of, last_day, parse_period
from tailcast.evaluation.breaches import is_hit
from tailcast.forecasting.plan import Issuing
from tailcast.forecasting.walk import Walk
from tailcast.presentation.wording import level_name, plainly, series_title, span
from tailcast_store import issues, record, saved_models
from tailcast_store.database import Session
from tailcast_store.record import Wanted
from tailcast_store.schema import ModelVersion, SavedModel
from tailcast_workers.operations.alerts import Alert
from tailcast_workers.operations.finished_runs import finished_run
from tailcast_workers.operations.outcomes import with_outcomes

BREACH_LEVEL = 0.05


def _alert(session: Session, model: SavedModel, rows: list[dict[Any, Any]]) -> Alert:
    """`rows` are the breached levels of one forecast."""
    worst = min(rows, key=itemgetter("level"))
    series, period, horizon = worst["series"], worst["period"], worst["horizon"]
    units = finished_run(session, worst["job"]).units[series]
    spec = session.get_one(ModelVersion, (model.id, worst["version"])).spec
    when = span(horizon, period) if horizon > 1 else f"in {period}"
    made = "backfilled" if worst["kind"] == "backfill" else "issued"
    message = (
        f"{series_title(spec, series)} came in at {units.show(worst['realized'])} "
        f"{when}, below the {level_name(worst['level'])} quantile of "
        f"{units.show(worst['value'])} that {worst['method']} {made} at {worst['origin']}."
    )
    details = {name: worst[name] for name in ("series", "method", "date", "unit")}
    details |= {"horizon": horizon, "rows": rows}
    return Alert("forecast.breached", f"{series} {period} {horizon}", plainly(message), details)


class Since(NamedTuple):
    """Outcomes after a day, which only forecasts from some origin on can have."""

    day: str
    origin_date: str
    earliest_date: str | None
    """That such a forecast can have on record. A daily one's was a guess, which may be earlier."""


def new_outcomes(walk: Walk, issuing: Issuing, running: Collection[str]) -> Since | None:
    """Those that can have come since the running series' last origins."""
    if not (lasts := [issuing.after[name] for name in running if name in issuing.after]):
        return None
    last = parse_period(min(lasts), frequency_of(walk.plan.origin), "end")
    longest = max(
        (output.horizon for each in walk.plan.steps for output in each.outputs), default=1
    )
    # Daily horizons count rows, which holidays and weekends spread out.
    if frequency_of(last) == "daily":
        return Since(last_day(last), last_day(last - 2 * longest - LONGEST_CLOSURE_DAYS), None)
    return Since(last_day(last), last_day(last - longest), last_day(last + 1))


def breaches(session: Session, model: SavedModel, since: Since | None) -> Iterator[Alert]:
    """One for each series, period and horizon, from the standing forecasts."""
    if (first := issues.first_served(session, model)) is None:
        return
    headlines = {
        number: finished_run(session, job).method
        for number, job in saved_models.last_successes(session, model)
    }
    among = {"measure": ["quantile"], "method": set(headlines.values())}
    wanted = Wanted(
        among=among,
        highest_level=BREACH_LEVEL,
        from_origin=max(first, since.origin_date) if since else first,
        from_day=since and since.earliest_date,
    )
    rows = record.rows(session, model, wanted)
    rows = with_outcomes(session, model, rows[rows["method"] == rows["version"].map(headlines)])
    rows = rows[rows["realized"].notna() & (rows["date"] > (since.day if since else ""))]
    breached = rows[is_hit(rows["realized"].to_numpy(), rows["value"].to_numpy())]
    plain = breached.drop(columns=["issued_at", "withdrawn_at", "outcome_error"]).to_dict("records")
    forecast = itemgetter("series", "period", "horizon")
    for _, group in groupby(sorted(plain, key=forecast), forecast):
        yield _alert(session, model, list(group))
