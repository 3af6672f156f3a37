"""From a dataset of holdings to a saved portfolio, with weights that are typed or dated."""

from decimal import Decimal
from typing import Any

from fastapi import Request, Response

from tailcast.data.dataset import Dataset
from tailcast_app.api.dependencies import PathName, Service
from tailcast_app.pages.forms.filled import WHOLE_FORM, Entries, redrawn
from tailcast_app.pages.forms.offer import ALL, Offer, Units, free_name, series_name
from tailcast_app.pages.forms.typed import MAY_BE_A_SHARE, require_number
from tailcast_app.pages.rendering import page, page_router
from tailcast_store import datasets
from tailcast_store.database import database

router = page_router()


def _typed_weights(offer: Offer) -> tuple[dict[str, Decimal], bool]:
    """In percent, and whether any has the sign."""
    weights, has_sign = {}, False
    for column in offer.held:
        if text := offer.form.text(f"weight.{column}"):
            with offer.form.blaming(f"weight.{column}"):
                weights[column], has_percent = require_number(text)
                has_sign |= has_percent
    return {column: weight for column, weight in weights.items() if weight}, has_sign


def _fixed_weights(offer: Offer) -> dict[str, Decimal]:
    weights, has_sign = _typed_weights(offer)
    if not weights and not offer.form.errors:
        offer.form.refuse(WHOLE_FORM, "Give at least one holding a weight.")
    if weights and not has_sign and (gross := sum(map(abs, weights.values()))) <= MAY_BE_A_SHARE:
        advice = "Write 40 or 40% for a share of 0.4."
        offer.form.refuse(WHOLE_FORM, f"The weights come to only {gross}%. {advice}")
    return weights


def _holdings(offer: Offer, units: Units, *, may_grow: bool) -> dict[str, Any]:
    def returns(*, monthly: bool) -> str | dict[str, str]:
        every = offer.every(units, monthly=monthly) if may_grow else None
        return every or offer.named(units, monthly=monthly, in_one_unit=True)

    daily = {"daily": returns(monthly=False)} if offer.reads_days else {}
    return {"holdings": returns(monthly=offer.monthly), **daily}


def _fixed_spec(offer: Offer, units: Units, weights: dict[str, Decimal]) -> dict[str, Any]:
    shares = {series_name(column): float(weight / 100) for column, weight in weights.items()}
    covered = offer.table.frame[list(units)].dropna().index
    return _holdings(offer, units, may_grow=False) | {"weights": shares} | offer.backtest(covered)


def _dated_spec(offer: Offer, units: Units, name: str, weights: Dataset) -> dict[str, Any]:
    covered = offer.table.frame.dropna(how="all").index
    since = weights.frame.index[0].asfreq(offer.table.frame.index[0].freq, "end")
    backtest = offer.backtest(covered[covered > since])
    return _holdings(offer, units, may_grow=True) | {"weights": f"{name}.{ALL}"} | backtest


def _spec(offer: Offer) -> dict[str, Any] | None:
    form, dated = offer.form, offer.form.text("dated")
    fixed = {} if dated else _fixed_weights(offer)
    with form.blaming("unit"):
        units = offer.units(list(offer.held if dated else fixed))
        if not form.errors:
            offer.state(units)
    if form.errors:
        return None
    if not dated:
        return _fixed_spec(offer, units, fixed)
    with database().read() as session:
        return _dated_spec(offer, units, dated, Offer.of(session, dated, {}).table)


def _usual_name(offer: Offer) -> str:
    return free_name(f"{offer.name[:48]}_portfolio")


def _context(offer: Offer) -> dict[str, Any]:
    with database().read() as session:
        others = (datasets.latest_vintage(session, d.name) for d in datasets.list_all(session))
        alike = [v.dataset for v in others if v and offer.held.keys() & set(v.column_names)]
    return {
        "offer": offer,
        "weight_datasets": [name for name in alike if name != offer.name],
        "total": f"{sum(_typed_weights(offer)[0].values(), Decimal()).normalize():f}",
        "usual_name": _usual_name(offer),
    }


@router.get("/data/{name}/portfolio")
def portfolio_form(name: PathName, request: Request) -> Response:
    """A weight to type beside each column."""
    with database().read() as session:
        offer = Offer.of(session, name, {})
    return page(request, "new_portfolio.html", form=offer.form, **_context(offer))


@router.post("/data/{name}/portfolio")
def answer(name: PathName, entries: Entries, service: Service, action: str = "") -> Response:
    """`save` the model, open it with `more` options, or make the weights `equal`."""
    with database().read() as session:
        offer = Offer.of(session, name, entries)
    form = offer.form
    if action == "equal":
        form.entries |= {f"weight.{c}": f"{100 / len(offer.held):.6g}" for c in offer.held}
    elif action:
        model = offer.model_name(_usual_name(offer))
        with form.blaming():
            if spec := _spec(offer):
                return offer.finish(action, "portfolio", spec, model, service)
    return redrawn("quick_portfolio.html", form, **_context(offer))
