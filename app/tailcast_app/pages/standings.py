"""How pages show where a model stands: its leading series, its freshness and its alerts."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tailcast.presentation.wording import count
from tailcast_store import clock, datasets, events, issues, saved_models
from tailcast_store.database import Session
from tailcast_store.schema import SavedModel
from tailcast_workers.operations import outdated
from tailcast_workers.operations.monitors import Monitor
from tailcast_workers.operations.standings import ALERT_LABELS, Standing, standing

_SERIOUS = {"forecast.breached", "fit.failed", "refresh.failed"}


class Badge(NamedTuple):
    """A word or two, in a colour."""

    text: str
    tone: str


def alerts_by_model(session: Session, monitors: Iterable[Monitor]) -> dict[str, list[Badge]]:
    """A model on sample data is stale and waits for good, which needs nobody's attention."""
    samples = {dataset.name for dataset in datasets.list_all(session) if dataset.is_sample}
    models = saved_models.list_all(session)
    on_samples = {model.name for model, version in models if samples.intersection(version.datasets)}
    timely = {"stale": "Stale", "waiting": ALERT_LABELS["data.late"]}
    alerts = defaultdict(list)
    for model, monitor, _, alert, _ in monitors:
        if model and alert and monitor in timely and model not in on_samples:
            alerts[model].append(Badge(timely[monitor], "warn"))
    for saved, _ in models:
        # One that follows its data has a run under way or an alert that it failed.
        if not saved.refit_on_data and outdated.corrected_datasets(session, saved):
            alerts[saved.name].append(Badge(outdated.LABEL, "warn"))
    for event in events.lasting(session):
        if event.model and event.type != "data.late":
            tone = "bad" if event.type in _SERIOUS else "warn"
            alerts[event.model].append(Badge(ALERT_LABELS[event.type], tone))
    return {model: list(dict.fromkeys(badges)) for model, badges in alerts.items()}


def freshness(now: Standing, at: dt.datetime | None = None) -> Badge:
    """Whether the period forecast had ended by then."""
    if now.run.uses_samples:
        return Badge("Sample data", "info")
    if days := now.days_stale(at or clock.now()):
        return Badge(f"Stale by {count(days, 'day')}", "warn")
    return Badge("Current", "good")


def leading(
    session: Session, model: SavedModel, series: str | None = None, as_of: dt.datetime | None = None
) -> Standing | None:
    """That series, or else the first at the newest origin. None until there is a forecast."""
    if not (served := issues.served(session, model, as_of)):
        return None
    newest = max(served.values(), key=lambda own: own[-1].origin_date)
    return standing(session, served.get(series or "", newest), as_of)
