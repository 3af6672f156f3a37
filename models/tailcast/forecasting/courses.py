"""A method's walk by the calendar, so that walks on different vintages can be joined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from tailcast.core.tables import from_columns, in_time_order, texts
from tailcast.data.calendars import from_ordinals, ordinals
from tailcast.forecasting.forecaster import Forecaster, Steps, Trouble, Walked
from tailcast.numerics.arrays import Bools, Floats, Ints

Basis = Literal["as_published", "caught_up", "first_vintage", "latest"]
BASES: tuple[Basis, ...] = ("as_published", "caught_up", "first_vintage", "latest")
LATEST = BASES.index("latest")


class OriginRow(NamedTuple):
    """The window and the data behind one method's forecast from one origin, and how it went."""

    series: str
    method: str
    origin: pd.Period
    fitted_from: pd.Period
    fitted_through: pd.Period
    n: int
    status: Literal["ok", "degraded", "failed"]
    detail: str | None
    data: Basis
    data_as_of: str | None


@dataclass(frozen=True, eq=False)
class Course:
    """Each array has a row for each origin. Periods and days are ordinals."""

    origins: Ints
    firsts: Ints
    lasts: Ints
    sizes: Ints
    """The first and last period of the window, and its number of rows."""
    values: Floats
    served: Floats
    bases: Ints
    """Positions in `BASES`."""
    days: Ints
    """On which the data were read, unless they are the latest."""
    troubles: Mapping[int, Trouble]
    """By origin."""

    @classmethod
    def of(cls, forecaster: Forecaster, steps: Steps, walked: Walked) -> Self:
        """As if on the latest data."""
        periods = ordinals(forecaster.design.periods)
        origins = ordinals(forecaster.design.origins)[steps.rows]
        window = periods[steps.starts], periods[steps.stops - 1], steps.stops - steps.starts
        dated = np.full(len(steps), LATEST), np.zeros_like(origins)
        troubles = {int(origins[step]): trouble for step, trouble in walked.troubles.items()}
        served = forecaster.served(walked.values, steps)
        return cls(origins, *window, walked.values, served, *dated, troubles)

    @property
    def _arrays(self) -> dict[str, Ints | Floats]:
        return {name: array for name, array in vars(self).items() if name != "troubles"}

    def where(self, kept: Bools) -> "Course":
        """At some of its origins."""
        origins = set(self.origins[kept].tolist()) if self.troubles else ()
        troubles = {origin: each for origin, each in self.troubles.items() if origin in origins}
        return replace(self, troubles=troubles, **{n: a[kept] for n, a in self._arrays.items()})  # type: ignore[arg-type]

    def forecast(self) -> "Course":
        """Without the origins that failed."""
        failed = [origin for origin, each in self.troubles.items() if each.status == "failed"]
        return self.where(~np.isin(self.origins, failed)) if failed else self

    @classmethod
    def joined(cls, parts: Sequence["Course"]) -> "Course":
        """One or more that share no origin, in time order."""
        order = np.concatenate([part.origins for part in parts]).argsort()
        arrays = {
            name: np.concatenate([getattr(part, name) for part in parts])[order]
            for name in parts[0]._arrays
        }
        return cls(**arrays, troubles={o: t for part in parts for o, t in part.troubles.items()})


def origins_table(courses: Mapping[Forecaster, Course]) -> pd.DataFrame:
    """The window, the data and the status of every method at every origin."""
    frequency = next(iter(courses)).series.frequency
    order, origins, owner = in_time_order([each.origins for each in courses.values()], frequency)
    troubles: list[Trouble] = []
    causes = []
    for course in courses.values():
        causes.append(np.full(len(course.origins), -1))
        for origin, trouble in course.troubles.items():
            causes[-1][np.searchsorted(course.origins, origin)] = len(troubles)
            troubles.append(trouble)
    cause = np.concatenate(causes)[order]
    firsts, lasts, sizes, bases, days = (
        np.concatenate([getattr(course, name) for course in courses.values()])[order]
        for name in ("firsts", "lasts", "sizes", "bases", "days")
    )
    day, distinct = pd.factorize(days)
    dates = np.datetime_as_string(distinct.astype("datetime64[D]")).tolist()
    return from_columns(
        OriginRow,
        series=texts([method.series.name for method in courses], owner),
        method=texts([method.method for method in courses], owner),
        origin=origins,
        fitted_from=from_ordinals(firsts, frequency),
        fitted_through=from_ordinals(lasts, frequency),
        n=sizes,
        status=texts(["ok", *(trouble.status for trouble in troubles)], cause + 1),
        detail=texts([trouble.detail for trouble in troubles], cause),
        data=texts(BASES, bases),
        data_as_of=texts(dates, np.where(bases == LATEST, -1, day)),
    )
