"""The scenario form of a model's page, and its answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from tailcast.analyses.portfolio.spec import PORTFOLIO, PortfolioSpec
from tailcast.analyses.portfolio.what_if import supposed_limits
from tailcast.core.inputs import Inputs
from tailcast.core.needs import Role
from tailcast.data.calendars import frequency_of, parse_period
from tailcast.errors import InputError
from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.drawing import AMBER, BLUE, LEVELS, Plot
from tailcast.presentation.charts.units import Units
from tailcast.presentation.reports.sheets import Sheet
from tailcast.presentation.wording import percent, sentence
from tailcast_app.pages.forms.typed import from_percent
from tailcast_app.pages.holdings import limits_sheet
from tailcast_app.pages.model_details import Details, output_sheet
from tailcast_store import jobs, results
from tailcast_store.database import Session
from tailcast_store.errors import ConflictError
from tailcast_store.schema import Issue, Job, SavedModel
from tailcast_workers.operations import explanations
from tailcast_workers.operations.standings import Standing
from tailcast_workers.operations.stored_specs import evaluated

_IN_THE_API = {"set": "set.", "hold": "weight.", "move": "shock."}
FIELDS = tuple(f"{kind}." for kind in _IN_THE_API)
"""How the form's fields start: a predictor, a weight or a shock."""
_COLUMNS = {"baseline": "As it stands", "value": "In the scenario", "change": "Change"}


class Lever(NamedTuple):
    """A predictor that can be set, and the values that it has had."""

    name: str
    expression: str
    actual: float
    lowest: float
    highest: float


@dataclass(frozen=True)
class Answer:
    """A scenario's forecasts, or why there are none."""

    error: str = ""
    rows: Rows | None = None
    sheet: Sheet | None = None
    limits: Sheet | None = None
    charts: Sequence[Chart] = ()
    extrapolated: bool = False


def levers(session: Session, model: SavedModel, issue: Issue) -> tuple[list[Lever], list[str]]:
    """The predictors at the issue's origin, and what can be shocked but is not held."""
    [job], origin = explanations.answering_runs(session, model, [issue]), issue.origin
    _, spec, inputs, _ = evaluated(session, job)
    found = {}
    for need in spec.needs_of(issue.series):
        if need.role is Role.PREDICTOR and need.field in inputs.series:
            series = inputs.series[need.field]
            known = series[series.index <= parse_period(origin, frequency_of(series.index), "end")]
            found[need.name] = Lever(
                need.name, need.expression, known.iloc[-1], known.min(), known.max()
            )
    return list(found.values()), list(inputs.group("shocks"))


def _chart(rows: Rows, units: Units, span: str) -> Chart:
    plot = Plot(LEVELS, units.axis())
    plot.line(rows["level"], rows["baseline"], _COLUMNS["baseline"], BLUE, markers=True)
    plot.line(rows["level"], rows["value"], _COLUMNS["value"], AMBER, markers=True)
    title = f"Quantiles {span} in the scenario"
    return plot.chart(rows, title, "The parameters are held.", wide=True)


def _query(given: Mapping[str, str], unit: str, inputs: Inputs) -> dict[str, float]:
    """The form takes percentages, where the API takes shares and the data's unit."""
    outside = {name: each.attrs.get("unit") for name, each in inputs.group("shocks").items()}
    units = {"hold": unit if unit == "amount" else "decimal", "move": unit}
    found = {}
    for key, text in given.items():
        kind, _, name = key.partition(".")
        own = outside.get(name, units.get(kind)) if kind == "move" else units.get(kind)
        try:
            found[_IN_THE_API[kind] + name] = from_percent(text, own)
        except InputError as error:
            raise InputError(f"{name[:63]}: {error}") from None
    return found


def _limits(
    session: Session, job: Job, now: Standing, query: Mapping[str, float], table: pd.DataFrame
) -> Sheet | None:
    _, spec, inputs, roster = evaluated(session, job)
    if not (isinstance(spec, PortfolioSpec) and spec.limits and now.issue.series == PORTFOLIO):
        return None
    fits = results.fits(session, job.id, {PORTFOLIO: now.issue.origin})
    limits = Rows("limits", supposed_limits(spec, inputs, roster, fits, query, table))
    sheet = limits_sheet(limits, now, "In the scenario")
    is_shocked = any(key.startswith("shock.") for key in query)
    if is_shocked and any(limit.of for limit in spec.limits):
        return replace(sheet, note="Contributions and stresses follow the weights, not the shocks.")
    return sheet


def answer(
    session: Session, model: SavedModel, given: Mapping[str, str], details: Details, now: Standing
) -> Answer:
    """For the form's fields as they were typed."""
    focus, units, job = details.focus, now.units, jobs.get(session, details.run)
    try:
        query = _query(given, now.issue.unit, evaluated(session, job).inputs)
        table = explanations.scenario(session, model, query, [str(focus.series)])
        limits = _limits(session, job, now, query, table)
    except (InputError, ConflictError) as error:
        return Answer(str(error))
    rows = Rows("scenario", table, query).where(**focus._asdict())
    quantiles = rows.where(measure="quantile")
    note = sentence(f"{details.span}.")
    if details.holdings and units.to_percent:
        weights = details.holdings.weights
        net = sum(query.get(f"weight.{name}", weight.value) for name, weight in weights.items())
        note += f" The weights add up to {percent(net)}, and the rest is cash."
    return Answer(
        rows=rows,
        sheet=replace(output_sheet(rows.frame, units, _COLUMNS), note=note),
        limits=limits,
        charts=[_chart(quantiles, units, details.span)] if quantiles else [],
        extrapolated=bool(rows["extrapolated"].any()),
    )
