"""The scenario form of a model's page, and its answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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
from tailcast_app.pages.model_details import Focus, output_sheet
from tailcast_store.database import Session
from tailcast_store.errors import ConflictError
from tailcast_store.schema import Issue, SavedModel
from tailcast_workers.operations import explanations
from tailcast_workers.operations.stored_specs import evaluated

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


def levers(session: Session, model: SavedModel, issue: Issue) -> list[Lever]:
    """The predictors, as they were at the issue's origin."""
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
    return list(found.values())


def _chart(rows: Rows, units: Units) -> Chart:
    plot = Plot(LEVELS, units.axis())
    plot.line(rows["level"], rows["baseline"], _COLUMNS["baseline"], BLUE, markers=True)
    plot.line(rows["level"], rows["value"], _COLUMNS["value"], AMBER, markers=True)
    title = f"Quantiles for {rows['period'].iloc[0]} in the scenario"
    return plot.chart(rows, title, "The parameters are held.", wide=True)


def answer(
    session: Session, model: SavedModel, given: Mapping[str, str], focus: Focus, units: Units
) -> Answer:
    """For the form's fields as they were typed."""
    try:
        table = explanations.scenario(
            session, model, _VALUES.validate_python(given), [str(focus.series)]
        )
    except ValidationError as invalid:
        return Answer(explain_invalid(invalid.errors()))
    except (InputError, ConflictError) as error:
        return Answer(str(error))
    query = {f"set.{name}": text for name, text in given.items()}
    rows = Rows("scenario", table, query).where(**focus._asdict())
    quantiles = rows.where(measure="quantile")
    return Answer(
        rows=rows,
        sheet=output_sheet(rows.frame, units, _COLUMNS),
        charts=[_chart(quantiles, units)] if quantiles else [],
        extrapolated=bool(rows["extrapolated"].any()),
    )
