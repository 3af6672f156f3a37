"""Which of a model's issues stand, which are withdrawn, and which it serves."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from sqlalchemy import ColumnElement, Select, Subquery, func, or_, select, update
from sqlalchemy.orm import Session, aliased

from tailcast_store import saved_models
from tailcast_store.schema import Issue, Job, SavedModel, Withdrawal

View = Literal["standing", "first", "all"]

# Neither a backfill nor a new version on older data displaces what was served in time.
_PRECEDENCE = Issue.served.desc(), Issue.hindsight, Issue.version.desc()


def _own(model_id: int, as_of: dt.datetime | None) -> ColumnElement[bool]:
    own = Issue.model_id == model_id
    return own & (Issue.issued_at <= as_of) if as_of else own


def _withdrawal(as_of: dt.datetime | None) -> Select[dt.datetime]:
    query = select(Withdrawal.withdrawn_at).where(Withdrawal.issue_id == Issue.id)
    if as_of is None:
        return query.where(Withdrawal.lifted_at.is_(None))
    unlifted = or_(Withdrawal.lifted_at.is_(None), Withdrawal.lifted_at > as_of)
    return query.where(Withdrawal.withdrawn_at <= as_of, unlifted)


def valid(model_id: int, as_of: dt.datetime | None = None) -> Select[Issue]:
    """The model's issues that are not withdrawn."""
    return select(Issue).where(_own(model_id, as_of), ~_withdrawal(as_of).exists())


def in_view(
    model: SavedModel, view: View, as_of: dt.datetime | None, *narrowed: ColumnElement[bool]
) -> Subquery:
    """The issues of a view, with `withdrawn_at`, as if there were only the `narrowed` ones."""
    withdrawn_at = _withdrawal(as_of).scalar_subquery().label("withdrawn_at")
    query = select(Issue, withdrawn_at).where(_own(model.id, as_of), *narrowed)
    if view == "all":
        return query.subquery()
    if view == "standing":
        query = query.where(~_withdrawal(as_of).exists())
    order = _PRECEDENCE if view == "standing" else Issue.version
    rank = func.rank().over(partition_by=(Issue.series, Issue.origin), order_by=order).label("rank")
    ranked = query.add_columns(rank).subquery()
    return select(ranked).where(ranked.c.rank == 1).subquery()


def served(
    session: Session,
    model: SavedModel,
    as_of: dt.datetime | None = None,
    series: Collection[str] | None = None,
) -> dict[str, list[Issue]]:
    """For those series or else all, the current forecast's first issue and its restatements."""
    version = saved_models.version_at(session, model, as_of)
    query = valid(model.id, as_of).filter_by(served=True, version=version)
    query = query if series is None else query.where(Issue.series.in_(series))
    # By the bare column, SQLite would go through an index that also holds all the backfill.
    rank = func.rank().over(partition_by=Issue.series + "", order_by=Issue.origin_date.desc())
    ranked = query.with_only_columns(Issue.id, rank.label("rank")).subquery()
    query = select(Issue).where(Issue.id.in_(select(ranked.c.id).where(ranked.c.rank == 1)))
    found = defaultdict(list)
    for issue in session.scalars(query.order_by(Issue.id)):
        found[issue.series].append(issue)
    return dict(found)


def before(
    session: Session, alike: Sequence[Issue], versions: Collection[int], as_of: dt.datetime | None
) -> dict[str, list[Issue]]:
    """By series, those that stand among the versions at the origin before, if in the same unit.

    `alike` are of one model and frequency, and each of another series.
    """
    now, units = aliased(Issue), {issue.series: issue.unit for issue in alike}
    query = valid(alike[0].model_id, as_of).filter_by(frequency=alike[0].frequency)
    query = query.where(Issue.version.in_(versions))
    earlier = query.where(Issue.series == now.series, Issue.origin_date < now.origin_date)
    day = earlier.with_only_columns(Issue.origin_date).order_by(Issue.origin_date.desc()).limit(1)
    days = select(now.series, day.correlate(now).scalar_subquery())
    by_day, found = defaultdict(list), defaultdict[str, list[Issue]](list)
    for name, last in session.execute(days.where(now.id.in_([issue.id for issue in alike]))):
        by_day[last].append(name)
    by_day.pop(None, None)
    for last, names in by_day.items():
        there = query.where(Issue.series.in_(names), Issue.origin_date == last)
        # Ordered at once, SQLite would go through all of the model's issues.
        few = select(Issue).where(Issue.id.in_(there.with_only_columns(Issue.id).correlate(None)))
        for issue in session.scalars(few.order_by(*_PRECEDENCE, Issue.id.desc())):
            top = (found[issue.series] or [issue])[0]
            if (issue.served, issue.version) == (top.served, top.version):
                found[issue.series].append(issue)
    return {
        name: sorted(own, key=lambda issue: issue.id)
        for name, own in found.items()
        if own[0].unit == units[name]
    }


def versions_like(session: Session, issue: Issue) -> Sequence[int]:
    """Those up to its own that have issued its series in its unit and frequency, ascending."""
    shared = {name: getattr(issue, name) for name in ("model_id", "series", "unit", "frequency")}
    query = select(Issue.version).filter_by(**shared).where(Issue.version <= issue.version)
    return session.scalars(query.distinct().order_by(Issue.version)).all()


def newest_days(session: Session, model: SavedModel) -> dict[str, str]:
    """By series, the last day of the latest origin that was ever issued."""
    query = select(Issue.series, func.max(Issue.origin_date)).filter_by(model_id=model.id)
    return dict(session.execute(query.group_by(Issue.series)).all())


def first_served(session: Session, model: SavedModel) -> str | None:
    """The last day of the oldest origin whose served forecast stands."""
    query = valid(model.id).filter_by(served=True)
    return session.scalar(query.with_only_columns(func.min(Issue.origin_date)))


def last_issuer(
    session: Session, model: SavedModel, as_of: dt.datetime | None, **equal: object
) -> Job:
    """The run behind the newest of some issues, or of those among them that are not withdrawn."""
    query = select(Issue.job_id).filter_by(**equal).where(_own(model.id, as_of))
    newest = query.order_by(_withdrawal(as_of).exists(), Issue.id.desc()).limit(1)
    return session.scalars(select(Job).where(Job.id == newest.scalar_subquery())).one()


def withdrawn(session: Session, model: SavedModel) -> Sequence[tuple[Issue, Withdrawal]]:
    """Those that are withdrawn now, by origin and then in the order of issue."""
    query = select(Issue, Withdrawal).join(Withdrawal).where(Withdrawal.lifted_at.is_(None))
    query = query.where(Issue.model_id == model.id).order_by(Issue.origin_date, Issue.id)
    return session.execute(query).all()


def withdraw(session: Session, issues: Iterable[Issue], job: Job, at: dt.datetime) -> None:
    """Take them out of the standing record. Their rows stay."""
    session.add_all(Withdrawal(issue_id=i.id, job_id=job.id, withdrawn_at=at) for i in issues)


def reinstate(session: Session, issues: Iterable[Issue], at: dt.datetime) -> None:
    """Lift their withdrawals."""
    for issue in issues:
        lifted = update(Withdrawal).filter_by(issue_id=issue.id, lifted_at=None)
        session.execute(lifted.values(lifted_at=at))
