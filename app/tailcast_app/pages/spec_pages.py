"""The pages that open the spec form: for a new job, or for a change to a model."""

from typing import Any

from fastapi import Request, Response

from tailcast.analyses import all_analyses, get_analysis
from tailcast.engine.analysis import Analysis
from tailcast_app.api.models import describe
from tailcast_app.pages.forms.columns import pickers
from tailcast_app.pages.forms.filled import Entries, Filled
from tailcast_app.pages.forms.spec_form import entries_for, layout
from tailcast_app.pages.job_contents import subject_of
from tailcast_app.pages.rendering import link, page, page_router
from tailcast_store import datasets, jobs, saved_models
from tailcast_store.database import database, newest_first
from tailcast_store.errors import NotFoundError
from tailcast_store.schema import Job

router = page_router()

_FIRST = ("outlook", "portfolio")
_JOBS_OFFERED = 100


def _form_page(
    request: Request, analysis: Analysis, entries: Entries, edition: str, **context: Any
) -> Response:
    with database().read() as session:
        finished = newest_first(session, Job, _JOBS_OFFERED, kind="analysis", status="succeeded")
        offered = pickers(session) | {
            "jobs": [(job.id, f"{job.analysis}: {subject_of(job)}") for job in finished],
            "models": [(model.name, v.analysis) for model, v in saved_models.list_all(session)],
        }
    context |= {"chosen": analysis, "form": Filled(entries), "pickers": offered}
    # A draft belongs to one starting point: not to the next version, nor an example to own data.
    start = {"analysis": analysis.name, **request.query_params}
    context["draft"] = link(request.scope["path"], start) + edition
    return page(request, "new_job.html", **layout(analysis), **context)


def _stored(analysis: Analysis, spec: dict[str, Any]) -> dict[str, Any]:
    """As this release would have written it."""
    dumped: dict[str, Any] = analysis.spec.model_validate(spec).model_dump(mode="json")
    return dumped


@router.get("/jobs/new")
def new_job(
    request: Request,
    analysis: str = _FIRST[0],
    like: str = "",
    save: bool = False,
    example: bool = False,
    data: str = "",
) -> Response:
    """It opens empty for those who have data: a sample series left in would date their forecast.

    `data` is the dataset whose one-step form has left a draft for this one.
    """
    with database().read() as session:
        earlier = jobs.get(session, like) if like else None
        has_data = any(not dataset.is_sample for dataset in datasets.list_all(session))
    if earlier and earlier.kind == "refresh":
        raise NotFoundError("That job fetched data, so it has no spec to start from.")
    chosen = get_analysis(earlier.analysis if earlier else analysis)
    is_example = not (earlier or data) and (example or not has_data)
    spec = _stored(chosen, earlier.spec) if earlier else chosen.example if is_example else {}
    others = [each.name for each in all_analyses() if each.name not in _FIRST]
    return _form_page(
        request,
        chosen,
        entries_for(chosen, spec, {} if save else None),
        " example" if is_example else "",
        analyses=[get_analysis(name) for name in (*_FIRST, *others)],
        like=earlier,
        is_example=is_example,
        has_data=has_data,
        model=None,
    )


@router.get("/models/{name}/change")
def change_model(name: str, request: Request) -> Response:
    """Its current version, to save as the next."""
    with database().read() as session:
        stored = saved_models.get(session, name)
        model = describe(stored, saved_models.current_version(session, stored))
    analysis = get_analysis(model.analysis)
    kept = model.model_dump(include={"name", "description", "schedule", "refit_on_data"})
    entries = entries_for(analysis, _stored(analysis, model.spec), kept)
    entries["version"] = str(model.version)
    return _form_page(request, analysis, entries, entries["version"], model=model)
