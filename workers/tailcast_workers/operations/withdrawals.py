"""Withdraw forecasts whose origins have left the data, and reinstate them if they come back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.data.calendars import label, last_day, parse_period
from tailcast.errors import InputError
from tailcast.forecasting.plan import Issuing
from tailcast.forecasting.series import Series
from tailcast_store import issues, jobs, saved_models
from tailcast_store.database import Session
from tailcast_store.pins import load_pinned, pin_available
from tailcast_store.schema import Issue, Job, ModelVersion, SavedModel, Withdrawal
from tailcast_workers.operations.outcomes import series_on
from tailcast_workers.operations.stored_specs import model_spec

# In standard deviations. Administrators revise a fund's return by far less, and typists by more.
_SAME_RETURN = 0.1


class Corrections(NamedTuple):
    """What a run's data mean for the issues on record."""

    withdrawn: list[Issue]
    reinstated: list[Issue]
    closed: set[str]
    """The series whose next outcome is known, so that their forecast cannot be restated."""
    overtaken: set[str]
    """Those that an earlier version has forecast from a later origin that still stands."""


def _period(issue: Issue) -> pd.Period:
    return parse_period(issue.origin, issue.frequency, "end")


@dataclass(frozen=True)
class RecordOnData:
    """A model's record beside the data of a run that has yet to add to it."""

    session: Session
    model: SavedModel
    job: Job

    @cached_property
    def _versions(self) -> dict[int, ModelVersion]:
        return {each.version: each for each in saved_models.versions(self.session, self.model)}

    @property
    def _version(self) -> int:
        assert self.job.model_version is not None
        return self.job.model_version

    def _series(self, number: int, name: str, run: Job) -> Series | None:
        version = self._versions[number]
        # An earlier version may have read other datasets than the run has.
        pins = pin_available(self.session, set(version.datasets) - run.pins.keys())
        try:
            return series_on(self.session, version, name, pins | run.pins)
        except InputError:
            return None

    def _is_gone(self, issue: Issue) -> bool:
        series = self._series(issue.version, issue.series, self.job)
        if series is None or series.frequency != issue.frequency:
            return False
        return _period(issue) not in series.calendar

    def _is_back(self, issue: Issue) -> bool:
        """Whether the data have much the same return at its origin as it was made from."""
        runs = self.job, jobs.get(self.session, issue.job_id)
        now, then = (self._series(issue.version, issue.series, run) for run in runs)
        if now is None or then is None or _period(issue) not in now.calendar:
            return False
        new, old = (each.returns.get(_period(issue), np.nan) for each in (now, then))
        return bool(
            np.isclose(new, old, rtol=0, atol=_SAME_RETURN * now.returns.std(), equal_nan=True)
        )

    def _last_reached(self, name: str, versions: Sequence[int]) -> Issue | None:
        query = issues.valid(self.model.id).filter_by(series=name)
        query = query.where(Issue.version.in_(versions)).order_by(Issue.origin_date.desc())
        with self.session.scalars(query.execution_options(yield_per=8)) as newest_first:
            return next((issue for issue in newest_first if not self._is_gone(issue)), None)

    def _before_inserted_days(self, last: Issue) -> str:
        """Its origin, or an earlier one if a day that was skipped has since been supplied."""
        if last.frequency != "daily":
            return last.origin
        runs = self.job, jobs.get(self.session, last.job_id)
        now, then = (self._series(last.version, last.series, run) for run in runs)
        if now is None or then is None or now.frequency != "daily":
            return last.origin
        inserted = now.calendar.difference(then.calendar)
        live_from = pd.Period(issues.first_served(self.session, self.model) or last.origin, "D")
        return label(min([_period(last), *(inserted[inserted > live_from] - 1)]))

    def issuing(self) -> Issuing:
        """Where the run takes each series up: after its version's last origin, or else any's."""
        version, after, backfilled = self._version, {}, []
        spec = model_spec(self.job)[1].expanded(load_pinned(self.session, self.job.pins))
        served = issues.served(self.session, self.model) if version == self.model.version else {}
        for name in spec.series():
            is_plain = name in served and not self._is_gone(served[name][-1])
            if own := served[name][-1] if is_plain else self._last_reached(name, [version]):
                backfilled.append(name)
            if last := own or self._last_reached(name, range(1, version)):
                after[name] = self._before_inserted_days(last) if own else last.origin
        return Issuing(after, [] if self.model.health.get("owes_run") else backfilled)

    def _later(self, name: str, day: str) -> Sequence[Issue]:
        query = issues.valid(self.model.id).filter_by(series=name)
        return self.session.scalars(query.where(Issue.origin_date > day)).all()

    def _is_unreached(self, issue: Issue, origin: pd.Period) -> bool:
        if issue.version == self._version and issue.origin_date > last_day(origin):
            return True
        return issue.origin != label(origin) and self._is_gone(issue)

    def _returned(self, withdrawn: Sequence[tuple[Issue, Withdrawal]]) -> list[Issue]:
        """Of one version's, those whose rows are back, or were removed with a later one that is."""
        returned: list[Issue] = []
        undone: set[str] = set()
        for _, group in groupby(reversed(withdrawn), lambda pair: pair[0].origin):
            newest_first = sorted(group, key=lambda pair: (pair[1].id, pair[0].id), reverse=True)
            for last, mark in newest_first:
                if (mark.job_id in undone and not self._is_gone(last)) or self._is_back(last):
                    undone.add(mark.job_id)
                    together = [issue for issue, own in newest_first if own.job_id == mark.job_id]
                    returned += [issue for issue in together if issue.id <= last.id]
                    break
        return sorted(returned, key=lambda issue: (issue.origin_date, issue.id))

    def _made_in_hindsight(self, returned: Issue) -> Iterator[Issue]:
        """Reissues of earlier origins since this one left the data: their outcomes were in."""
        earlier = issues.valid(self.model.id).filter_by(series=returned.series)
        earlier = earlier.where(Issue.origin_date < returned.origin_date)
        for issue in self.session.scalars(
            earlier.where(Issue.served, Issue.id > returned.id)
        ).all():
            same = earlier.filter_by(origin=issue.origin, version=issue.version)
            if self.session.scalar(same.where(Issue.id < issue.id).limit(1)):
                yield issue

    def corrections(self, issuing: Issuing, origins: Mapping[str, pd.Period]) -> Corrections:
        """For a run that has reached these origins."""
        found, withdrawn = (
            Corrections([], [], set(), set()),
            issues.withdrawn(self.session, self.model),
        )
        newest = issues.newest_days(self.session, self.model)
        for name, origin in origins.items():
            reached = parse_period(issuing.after.get(name, label(origin)), "daily", "end")
            since = min(last_day(origin), last_day(reached))
            for issue in self._later(name, since) if newest.get(name, since) > since else ():
                if self._is_unreached(issue, origin):
                    found.withdrawn.append(issue)
                elif issue.origin_date > last_day(origin):
                    found.overtaken.add(name)
            later = [
                (issue, mark)
                for issue, mark in withdrawn
                if issue.series == name and since < issue.origin_date <= last_day(origin)
            ]
            for number in {issue.version for issue, _ in later}:
                if back := self._returned([p for p in later if p[0].version == number]):
                    found.reinstated.extend(back)
                    found.withdrawn.extend(self._made_in_hindsight(back[0]))
            series = self._series(self._version, name, self.job)
            if series and series.calendar[-1] > origin:
                found.closed.add(name)
        return found._replace(withdrawn=list(dict.fromkeys(found.withdrawn)))
