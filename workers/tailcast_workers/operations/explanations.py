"""Answers from a saved model's stored fits: scenarios, and why its forecast moved."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain

import numpy as np
import pandas as pd
from sqlalchemy.orm import Session

from tailcast.core.results import StoredFit
from tailcast.engine.agreement import changed_methods
from tailcast.engine.running import roster_of
from tailcast.errors import FitError, InputError
from tailcast.forecasting.held_fits import (
    changes_table,
    forecast_from,
    origins_of,
    refitted,
    scenario_table,
    with_values,
)
from tailcast.forecasting.methods import Roster
from tailcast.forecasting.tracks import FORECAST_KEY
from tailcast_store import issues, jobs, record, results, saved_models
from tailcast_store.schema import Issue, Job, SavedModel
from tailcast_workers.operations.record_views import previous_by_series
from tailcast_workers.operations.stored_specs import evaluated, evaluated_on, model_spec


def _outdated(session: Session, job: Job, roster: Roster) -> Collection[str]:
    """The methods whose numbers a release has changed since the run."""
    return changed_methods(results.get(session, job.id).provenance, roster.versions)


def _held_fits(
    session: Session, job: Job, origins: Mapping[str, str], outdated: Collection[str]
) -> list[StoredFit]:
    """The run's fits. An outdated method's is never read: it is made again on the run's data."""
    fits = results.fits(session, job.id, origins)
    return refitted(evaluated(session, job).roster, fits, outdated) if outdated else fits


def _served(
    session: Session, model: SavedModel, names: Collection[str], as_of: dt.datetime | None
) -> list[list[Issue]]:
    saved_models.require_success(session, model, as_of)
    if names and (named := issues.served(session, model, as_of, names)):
        return list(named.values())
    # If the names match none, one series gives the columns of a table that is left empty.
    return list(issues.served(session, model, as_of).values())[: 1 if names else None]


def answering_runs(
    session: Session, model: SavedModel, served: Sequence[Issue], as_of: dt.datetime | None = None
) -> list[Job]:
    """Each issue's run, or the latest if that gave the same forecast, since its fit is newer."""
    latest = saved_models.require_success(session, model, as_of)
    if not (earlier := [issue for issue in served if issue.job_id != latest.id]):
        return [latest] * len(served)
    both = record.as_frame(model.name, record.rows_of(session, earlier)).merge(
        results.table(session, latest.id, "forecast").to_pandas(), "left", FORECAST_KEY
    )
    differing = set(both["series"][~np.isclose(both["value_x"], both["value_y"], 1e-9, 0)])
    return [jobs.get(session, i.job_id) if i.series in differing else latest for i in served]


def scenario(
    session: Session, model: SavedModel, given: Mapping[str, float], names: Collection[str]
) -> pd.DataFrame:
    """The current forecasts, with predictors set at each series' origin and no refit.

    `given` has the keys `set.NAME`, `weight.NAME` and `shock.NAME`.
    """
    values = {key.removeprefix("set."): v for key, v in given.items() if key.startswith("set.")}
    positions = {key: value for key, value in given.items() if not key.startswith("set.")}
    by_run, tables = defaultdict(list), []
    served = [own[-1] for own in _served(session, model, names, None)]
    for issue, job in zip(served, answering_runs(session, model, served), strict=True):
        by_run[job, issue.origin].append(issue.series)
    for (job, origin), series in by_run.items():
        analysis, spec, inputs, actual = evaluated(session, job)
        supposed = actual
        if values:
            supposed = roster_of(analysis, spec, with_values(spec, inputs, origin, values))
        origins, outdated = dict.fromkeys(series, origin), _outdated(session, job, actual)
        fits = _held_fits(session, job, origins, outdated)
        supposed_fits = None
        if positions:
            if analysis.suppose is None:
                raise InputError(f"{model.name} has no holdings to weigh or shock. Use set.NAME.")
            supposed_fits = analysis.suppose(inputs, actual, fits, positions)
        table = scenario_table(actual, supposed, fits, origins, supposed_fits)
        tables.append(table.assign(refitted=table["method"].isin(outdated)))
    return pd.concat(tables, ignore_index=True)


def _on_newer_data(session: Session, earlier: Job, latest: Job) -> Roster:
    """The earlier run's methods on the latest run's data."""
    if earlier.model_version == latest.model_version:
        return evaluated(session, latest).roster
    return evaluated_on(session, earlier, earlier.pins | latest.pins).roster


def _moves(
    session: Session, earlier: Job, previous: pd.DataFrame, latest: Job, current: pd.DataFrame
) -> pd.DataFrame:
    restated = revised = moved = rebalanced = previous.iloc[:0]
    with suppress(FitError, InputError):
        # Without a fit that still answers, the change is known and its steps are not.
        roster, origins = _on_newer_data(session, earlier, latest), origins_of(previous)
        outdated = _outdated(session, earlier, roster)
        fits, restated = _held_fits(session, earlier, origins, outdated), previous
        if outdated:
            again = forecast_from(evaluated(session, earlier).roster, fits, origins)
            is_new = again["method"].isin(outdated)
            restated = pd.concat([previous[~previous["method"].isin(outdated)], again[is_new]])
        # With a history, even a forecast that this very run backfilled is from older data.
        is_same = earlier.pins == latest.pins and not any(
            "history" in p for p in latest.pins.values()
        )
        revised = restated if is_same else forecast_from(roster, fits, origins)
        moved = forecast_from(roster, fits, origins_of(current))
        # This release cannot split a move that an older one made.
        moved = moved[~moved["method"].isin(_outdated(session, latest, roster))]
        rebalanced = moved
        if rebalance := model_spec(latest)[0].rebalance:
            newer = rebalance(fits, results.fits(session, latest.id, origins_of(current)))
            anew = forecast_from(evaluated(session, latest).roster, newer, origins_of(current))
            rebalanced = pd.concat([moved, anew]).drop_duplicates(FORECAST_KEY, keep="last")
    table = changes_table(previous, restated, revised, moved, rebalanced, current)
    return table.assign(previous_job=earlier.id, previous_version=earlier.model_version)


def _require_earlier(session: Session, model: SavedModel, since: str, now: Issue) -> None:
    earlier, origin = jobs.get(session, since), results.get(session, since).origin
    if (earlier.model_id, earlier.model_version) != (model.id, now.version) or (
        origin or ""
    ) > now.origin:
        raise InputError(f"since must name an earlier run of version {now.version}.")


def changes(
    session: Session,
    model: SavedModel,
    names: Collection[str] = (),
    *,
    since: str | None = None,
    as_of: dt.datetime | None = None,
) -> pd.DataFrame:
    """Why each forecast moved from the one that stands before it, or from a named run's."""

    def rows(issued: Iterable[Sequence[Issue]]) -> pd.DataFrame:
        return record.as_frame(model.name, record.rows_of(session, chain(*issued)))

    served, tables = _served(session, model, names, as_of), []
    if since:
        newest = max((own[-1] for own in served), key=lambda issue: issue.origin_date)
        _require_earlier(session, model, since, newest)
    named = results.table(session, since, "forecast").to_pandas() if since else None
    by_runs = defaultdict(list)
    stood = previous_by_series(session, (own[-1] for own in served), as_of)
    for own in served:
        # At a model's first origin, a restatement is compared with the first issue.
        if earlier := own if since else stood.get(own[-1].series) or own[:-1][:1]:
            by_runs[since or earlier[-1].job_id, own[-1].job_id].append((earlier, own))
    for (earlier_id, latest_id), pairs in by_runs.items():
        before, now = zip(*pairs, strict=True)
        previous = rows(before) if named is None else named
        runs = jobs.get(session, earlier_id), jobs.get(session, latest_id)
        tables.append(_moves(session, runs[0], previous, runs[1], rows(now)))
    if not tables:
        nothing = rows([])
        return changes_table(*[nothing] * 6).assign(previous_job=None, previous_version=None)
    return pd.concat(tables, ignore_index=True)
