"""The form that runs an analysis, saves it as a model, or changes a model."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import Response
from pydantic import ValidationError

from tailcast.analyses import get_analysis
from tailcast.core.inputs import datasets_used
from tailcast.core.specs import Identifier, Spec, distinct_names, explain_invalid
from tailcast.data.samples import SAMPLE_CREDITS
from tailcast.engine.analysis import Analysis, Forecasting
from tailcast.errors import InputError
from tailcast.presentation.reports.rendering import pretty_json
from tailcast_app.api.dependencies import Service
from tailcast_app.pages.forms import percentages
from tailcast_app.pages.forms.filled import WHOLE_FORM, Entries, Filled, go_to, redrawn
from tailcast_app.pages.forms.reading import Section
from tailcast_app.pages.forms.schema import controls_for, usual_and_other
from tailcast_app.pages.rendering import page_router
from tailcast_store import datasets, saved_models
from tailcast_store.database import database
from tailcast_store.errors import ConflictError, NotFoundError
from tailcast_store.schema import ModelVersion
from tailcast_workers.operations.model_admin import ModelDefinition, save_model
from tailcast_workers.operations.samples import load_samples
from tailcast_workers.operations.stored_specs import is_same_request
from tailcast_workers.operations.submission import submit_analysis

router = page_router()

_JSON = "json"


class _NamedModel(ModelDefinition):
    name: Identifier


_MODEL = controls_for(_NamedModel, "analysis", "spec")


def _written(analysis: Analysis, spec: Mapping[str, Any]) -> Entries:
    return dict(controls_for(analysis.spec).write(percentages.on_screen(spec), "spec"))


def entries_for(
    analysis: Analysis, spec: Mapping[str, Any], model: Mapping[str, Any] | None = None
) -> Entries:
    """The form as it opens on a spec. With `model`, it opens on saving it."""
    return {
        "analysis": analysis.name,
        "saving": "" if model is None else "first",
        **_written(analysis, spec),
        **dict(_MODEL.write(model, "model")),
    }


def layout(analysis: Analysis) -> dict[str, Any]:
    """What spec_form.html draws."""
    usual, other = usual_and_other(controls_for(analysis.spec))
    model = _MODEL.members if isinstance(analysis, Forecasting) else None
    return {"usual": usual, "other": other, "model_controls": model}


def version_in_use(name: str) -> ModelVersion | None:
    """None if no model has the name, archived or not."""
    with database().read() as session:
        try:
            return saved_models.current_version(session, saved_models.get(session, name))
        except NotFoundError:
            return None


def _parsed(form: Filled) -> dict[str, Any]:
    try:
        given = json.loads(form.text(_JSON), object_pairs_hook=distinct_names)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"This is not valid JSON. {error}") from None
    if not isinstance(given, dict):
        raise InputError("A spec is one object, {...}.")
    return given


def _show_json(form: Filled, analysis: Analysis) -> None:
    given = Section(form, controls_for(analysis.spec), "spec").given
    if not form.errors:
        form.entries[_JSON], form.focus = pretty_json(given), _JSON


def _show_controls(form: Filled, analysis: Analysis) -> None:
    """A spec may be unfinished, but what no control could hold would be lost."""
    given = _parsed(form)
    try:
        given = analysis.spec.model_validate(given).model_dump(mode="json")
    except ValidationError as invalid:
        if unshowable := [e for e in invalid.errors() if e["type"] != "missing" and e["loc"]]:
            raise InputError(explain_invalid(unshowable)) from None
    form.entries.update(_written(analysis, given))
    del form.entries[_JSON]
    form.focus = "spec."


def _change_rows(form: Filled, analysis: Analysis, verb: str, name: str) -> None:
    rows_name, _, number = name.rpartition(".") if verb == "remove" else (name, "", "")
    if rows := controls_for(analysis.spec).rows_at("spec", rows_name):
        rows.remove(form, rows_name, number) if number else rows.add(form, rows_name)


def _read_spec(form: Filled, analysis: Analysis) -> tuple[Spec | None, Section | None]:
    if _JSON in form.entries:
        with form.blaming(_JSON):
            try:
                return analysis.spec.model_validate(_parsed(form)), None
            except ValidationError as invalid:
                raise InputError(explain_invalid(invalid.errors())) from None
        return None, None
    section = Section(form, controls_for(analysis.spec), "spec")
    with database().read() as session:
        section.require_datasets({*SAMPLE_CREDITS, *(d.name for d in datasets.list_all(session))})
    return section.validated(analysis.spec), section


def _read_model(form: Filled, analysis: Analysis, spec: Spec | None) -> _NamedModel | None:
    dumped = spec.model_dump(mode="json") if spec else {}
    section = Section(form, _MODEL, "model")
    model = section.validated(_NamedModel, analysis=analysis.name, spec=dumped)
    if model is None or (stored := version_in_use(model.name)) is None:
        return model
    if not form.text("version"):
        fix = "Choose another name, or use “Change” on its page."
        form.refuse("model.name", f"There is a model {model.name} already. {fix}")
    elif form.text("version") != str(stored.version):
        saved = f"{stored.author} has saved version {stored.version} since you opened this form"
        form.refuse(WHOLE_FORM, f"Nothing was saved: {saved}. Reload it to start from that one.")
    elif spec and not model.reason and not is_same_request(stored, analysis, spec):
        form.refuse("model.reason", "Say why the model changes.")
    return model


def _submit(form: Filled, analysis: Analysis, *, saves: bool) -> str | None:
    """The address of what it made, unless it was refused."""
    spec, section = _read_spec(form, analysis)
    model = _read_model(form, analysis, spec) if saves else None
    if spec is None or form.errors:
        return None
    try:
        if datasets_used(spec) & SAMPLE_CREDITS.keys():
            load_samples()
        if model is None:
            return f"/jobs/{submit_analysis(analysis, spec).id}"
        save_model(model.name, ModelDefinition(**model.model_dump(exclude={"name"})))
        return f"/models/{model.name}"
    except (InputError, ConflictError) as error:
        section.refuse(str(error)) if section else form.refuse(_JSON, str(error))
        return None


@router.post("/forms/spec")
def answer(entries: Entries, service: Service, action: str = "") -> Response:
    """Do what the pressed button says. With no `action`, only draw these entries."""
    form = Filled(entries)
    analysis = get_analysis(form.text("analysis"))
    match action.split():
        case ["run" | "save" as verb]:
            if address := _submit(form, analysis, saves=verb == "save"):
                service.work_arrived()
                return go_to(address)
        case ["add" | "remove" as verb, name]:
            _change_rows(form, analysis, verb, name)
        case ["json"]:
            _show_json(form, analysis)
        case ["controls"]:
            with form.blaming(_JSON):
                _show_controls(form, analysis)
    return redrawn("spec_form.html", form, **layout(analysis))
