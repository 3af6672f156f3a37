"""Say which data a backtest's forecasts and outcomes are from."""

from collections.abc import Iterator, Mapping

import pandas as pd

from tailcast.core.inputs import datasets_used
from tailcast.core.specs import ForecastSpec
from tailcast.data.calendars import from_ordinals, labels, ordinals
from tailcast.data.dataset import Dataset
from tailcast.data.expressions import columns_used
from tailcast.data.names import listing
from tailcast.forecasting.courses import BASES, Course
from tailcast.forecasting.first_releases import outcome_needs
from tailcast.forecasting.forecaster import Forecaster
from tailcast.presentation.wording import count


def _origins(origins: pd.DataFrame, basis: str) -> list[str]:
    return list(origins.loc[origins["data"] == basis, "origin"].unique())


def _first_released(spec: ForecastSpec, datasets: Mapping[str, Dataset], *, known: bool) -> str:
    """The datasets whose first releases are asked for, and are known or are not."""
    needs = outcome_needs(spec, spec.series()) if spec.scores_first_releases else ()
    names = {name for need in needs for name, _ in columns_used(need.expression)} & datasets.keys()
    return listing(sorted(name for name in names if bool(datasets[name].history) == known))


def data_findings(
    spec: ForecastSpec, datasets: Mapping[str, Dataset], origins: pd.DataFrame
) -> Iterator[str]:
    """Which data the outcomes and the forecasts are from."""
    if dated := _first_released(spec, datasets, known=True):
        yield f"The outcomes in {dated} are the values that were first published."
    if not (past := origins.loc[origins["data"] != "latest", "origin"].nunique()):
        yield (
            "The backtest runs on the data as they stand today, revisions included, which is not "
            "always what was known at each origin."
        )
        return
    if not (true := _origins(origins, "as_published")):
        yield (
            "No origin of the backtest has a vintage of its own time, so it runs on later data, "
            "revisions included."
        )
        return
    undated = sorted(
        name for name in datasets_used(spec) & datasets.keys() if not datasets[name].history
    )
    yield (
        "The backtest runs on the data as they were published: true vintages stand behind "
        f"{len(true):,} of its {count(past, 'origin')}."
        + (
            f" With no publication history, today's values stand for {listing(undated)}."
            if undated
            else ""
        )
    )


def outcome_warnings(spec: ForecastSpec, datasets: Mapping[str, Dataset]) -> Iterator[str]:
    """First releases that were asked for and are not known."""
    if undated := _first_released(spec, datasets, known=False):
        yield (
            f"With no publication history, the outcomes in {undated} are the latest values, "
            "not the first releases."
        )


def _too_late(courses: Mapping[Forecaster, Course]) -> list[str]:
    """The origins whose own vintage came after the first period that they forecast."""
    late = set()
    for method, course in courses.items():
        series, own = method.series, course.bases == BASES.index("as_published")
        periods = from_ordinals(series.periods(course.origins[own]), series.frequency)
        is_late = course.days[own] > ordinals(periods.asfreq("D", how="E"))
        late.update(labels(from_ordinals(course.origins[own][is_late], series.frequency)))
    return sorted(late)


def origin_warnings(origins: pd.DataFrame, courses: Mapping[Forecaster, Course]) -> Iterator[str]:
    """The origins whose data came only later."""
    if missed := _too_late(courses):
        yield (
            f"The data for {count(len(missed), 'origin')} came out only after the period forecast "
            f"had ended, too late to act on: {listing(missed, 4)}. If a predictor is the cause, "
            "give it a longer release lag."
        )
    if early := _origins(origins, "first_vintage"):
        yield (
            f"Up to {early[-1]}, {count(len(early), 'origin')} came before a publication history "
            "starts, and used its first vintage, which holds later revisions."
        )
    if late := _origins(origins, "caught_up"):
        yield (
            f"No vintage covered {count(len(late), 'origin')} until one covered the next too, as "
            f"when it comes late or lacks a column: {listing(late, 4)}. Those forecasts use that "
            "later vintage; see data_as_of in the origins table."
        )
