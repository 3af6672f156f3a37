"""A pack's sections: the charts and tables of some of its series."""

import datetime as dt
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from tailcast.analyses.portfolio.spec import PORTFOLIO
from tailcast_app.pages.model_details import Focus, details
from tailcast_app.pages.rendering import fragment
from tailcast_store import issues, results
from tailcast_store.database import Session
from tailcast_store.schema import SavedModel
from tailcast_workers.operations import explanations
from tailcast_workers.operations.attention import attention, flags_in, urgency
from tailcast_workers.operations.finished_runs import finished_run
from tailcast_workers.operations.standings import Standing, standings

SECTIONS = 25


def _with_sections(summary: pd.DataFrame, portfolios: Sequence[str], most: int) -> pd.DataFrame:
    """Each model's first series and those that need attention; with room, all but holdings."""
    rows = summary.dropna(subset="value")
    rows = rows.assign(urgency=[urgency(flags_in(text)) for text in rows["attention"]])
    is_holding = rows["model"].isin(portfolios) & (rows["series"] != PORTFOLIO)
    if len(rows := rows[~is_holding | (rows["urgency"] > 0)]) <= most:
        return rows
    is_first = ~rows["model"].duplicated()
    # One book's troubles must not crowd out another's, or the other models.
    rows = rows[is_first | (rows["urgency"] > 0)].sort_values(
        "urgency", ascending=False, kind="stable"
    )
    rows = rows.assign(turn=rows.groupby("model").cumcount())
    return rows.sort_values("turn", kind="stable").head(most).sort_index()


def _remarks(session: Session, model: SavedModel, now: Standing, at: dt.datetime) -> dict[str, Any]:
    """The findings and warnings of the run behind the forecast, less those on other series."""
    [run] = explanations.answering_runs(session, model, [now.issue], at)
    result, name = results.get(session, run.id), now.issue.series
    others = result.provenance.get("units", {}).keys() - {name}

    def is_own(text: str) -> bool:
        words = set(re.findall(r"\w+", text))
        return name in words or not words & others

    findings, warnings = (
        list(filter(is_own, texts)) for texts in (result.findings, result.warnings)
    )
    if now.run.analysis != PORTFOLIO:
        return {"findings": findings, "warnings": warnings}
    # A portfolio's findings name its holdings, and are about none of them.
    if name == PORTFOLIO:
        return {"findings": result.findings, "warnings": result.warnings}
    return {"findings": [], "warnings": warnings}


def chapters(
    session: Session,
    models: Sequence[SavedModel],
    tables: Mapping[str, pd.DataFrame],
    at: dt.datetime,
    sections: int = SECTIONS,
) -> str:
    """In the order of the first page."""
    watched, made = attention(session, models, at), []
    runs = tables["summary"].dropna(subset="job").drop_duplicates("model")[["model", "job"]]
    portfolios = [
        m for m, job in runs.to_numpy() if finished_run(session, job).analysis == PORTFOLIO
    ]
    chosen = _with_sections(tables["summary"], portfolios, sections)
    for name, rows in chosen.groupby("model", sort=False):
        watch, names = watched[str(name)], rows["series"].tolist()
        model, served = watch.model, issues.served(session, watch.model, at, names)
        found = standings(session, [served[series] for series in names], at)
        for now, shown in zip(found, details(session, model, found, Focus(), at), strict=True):
            remarks = _remarks(session, model, now, at)
            made.append((model, now, watch.freshness(now.issue), shown, remarks))
    left_out = tables["summary"]["value"].count() - len(made)
    return fragment("pack_chapters.html", chapters=made, left_out=int(left_out))
