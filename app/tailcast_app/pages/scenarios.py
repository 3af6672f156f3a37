"""The scenario form of a model's page, and its answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from tailcast.core.needs import Role
from tailcast.core.specs import explain_invalid
from tailcast.data.calendars import frequency_of, parse_period
from tailcast.errors import InputError
from tailcast.presentation.charts.chart import Chart, Rows
from tailcast.presentation.charts.drawing import AMBER, BLUE, LEVELS, Plot
from tailcast.presentation.charts.units import Units
from tailcast.presentation.reports.sheets import Sheet
from tailcast.presentation.wording import percent, sentence
from tailcast_app.pages.model_details import Details, output_sheet
from tailcast_store.database import Session
from tailcast_store.errors import ConflictError
from tailcast_store.schema import Issue, SavedModel
from tailcast_workers.operations import explanations
from tailcast_workers.operations.stored_specs import evaluated

_IN_THE_API = {"set": "set.", "hold": "weight.", "move": "shock.", "shift": "shock."}
FIELDS = tuple(f"{kind}." for kind in _IN_THE_API)
"""How the form's fields start: a predictor, a weight, a holding's return, another series'."""
_VALUES = TypeAdapter(dict[str, FiniteFloat])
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


def _positions(given: Mapping[str, float], units: Units) -> dict[str, float]:
    """The form takes percentages, where the API takes shares and the data's unit."""
    in_percent = {"hold": 100 if units.to_percent else 1, "move": units.to_percent or 1}
    found = {}
    for key, value in given.items():
        kind, _, name = key.partition(".")
        found[_IN_THE_API[kind] + name] = value / in_percent.get(kind, 1)
    return found


def answer(
    session: Session, model: SavedModel, given: Mapping[str, str], details: Details, units: Units
) -> Answer:
    """For the form's fields as they were typed."""
    focus = details.focus
    try:
        query = _positions(_VALUES.validate_python(given), units)
        values = {k.removeprefix("set."): v for k, v in query.items() if k.startswith("set.")}
        positions = {key: value for key, value in query.items() if not key.startswith("set.")}
        table = explanations.scenario(session, model, values, [str(focus.series)], positions)
    except ValidationError as invalid:
        return Answer(explain_invalid(invalid.errors()))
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
        charts=[_chart(quantiles, units, details.span)] if quantiles else [],
        extrapolated=bool(rows["extrapolated"].any()),
    )
