"""From a dataset to a saved outlook of one column, or of them all, in one step."""

from typing import Any

from fastapi import Response

from tailcast_app.api.dependencies import PathName, Service
from tailcast_app.pages.forms.columns import returns_of
from tailcast_app.pages.forms.filled import Entries, redrawn
from tailcast_app.pages.forms.offer import ALL, Offer, Units, free_name
from tailcast_app.pages.rendering import page_router
from tailcast_store.database import database

router = page_router()


def usual_name(offer: Offer) -> str:
    """For the model of what is chosen."""
    column = offer.form.text("column")
    return free_name(column if column in offer.held and len(offer.held) > 1 else offer.name)


def _spec(offer: Offer, units: Units) -> dict[str, Any]:
    spec: dict[str, Any]
    monthly = offer.monthly
    if len(units) == 1:
        [(column, unit)] = units.items()
        spec = {"target": returns_of(f"{offer.name}.{column}", unit, monthly=monthly)}
        daily: str | None = returns_of(f"{offer.name}.{column}", unit)
    else:
        targets = offer.every(units, monthly=monthly) or offer.named(units, monthly=monthly)
        spec, daily = {"targets": targets}, offer.every(units, monthly=False)
    if offer.reads_days and daily:
        spec["daily"] = daily
    covered = offer.table.frame[list(units)].dropna(how="all").index
    return spec | offer.backtest(covered, len(units))


@router.post("/data/{name}/forecast")
def answer(name: PathName, entries: Entries, service: Service, action: str = "") -> Response:
    """`save` the model, or open it with `more` options."""
    with database().read() as session:
        offer = Offer.of(session, name, entries)
    form, column = offer.form, offer.form.text("column")
    if column not in offer.choices:
        form.refuse("column", "The dataset has changed. Choose again.")
    elif action:
        model = offer.model_name(usual_name(offer))
        with form.blaming("unit"):
            units = offer.units(list(offer.held) if column == ALL else [column])
            if not form.errors:
                offer.state(units)
        if not form.errors:
            with form.blaming():
                return offer.finish(action, "outlook", _spec(offer, units), model, service)
    return redrawn("quick_forecast.html", form, offer=offer, usual_name=usual_name(offer))
