"""A portfolio's weights, limits and shocks: percentages on screen, and numbers in its spec."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import ValidationError

from tailcast.analyses.portfolio.spec import PORTFOLIO, PortfolioSpec, is_outside
from tailcast.core.inputs import datasets_used, evaluate_inputs
from tailcast.data.dataset import Dataset
from tailcast.data.expressions import columns_used, evaluate
from tailcast.data.samples import SAMPLE_CREDITS, sample_datasets
from tailcast.errors import InputError
from tailcast.forecasting.series import read_series
from tailcast_app.pages.forms.typed import as_number, from_percent, in_percent
from tailcast_store import pins
from tailcast_store.database import database

FIELDS = ("weights", "floor", "ceiling", "shocks")
"""Their controls leave the text as it was typed."""
_SETTLE_THE_UNIT = {"holdings", "weights", "proxies", "sample", "unit"}


def _data(names: set[str]) -> dict[str, Dataset]:
    """A form may name the samples before they are stored."""
    samples = names & SAMPLE_CREDITS.keys()
    with database().read() as session:
        stored = pins.load_pinned(session, pins.pin_all(session, names - samples))
    return stored | {name: sample_datasets()[name] for name in samples}


class _Place(NamedTuple):
    """Where a spec has such a number."""

    path: str
    within: dict[str, Any]
    key: str
    kind: str
    """`weight`, `probability`, `return`, or the expression that is shocked."""


class _Portfolio:
    """A spec as a form has it, which may be unfinished."""

    def __init__(self, spec: Mapping[str, Any]) -> None:
        self.spec = deepcopy(dict(spec))
        weights = self.spec.get("weights")
        named = weights if isinstance(weights, dict) else {}
        typed = {name: as_number(str(weight)) for name, weight in named.items()}
        # The unit is settled among those that are held, whatever their weights.
        self._held = {name: float(bool(number[0])) for name, number in typed.items() if number}

    def places(self) -> Iterator[_Place]:
        for name in self._held:
            yield _Place(f"weights.{name}", self.spec["weights"], name, "weight")
        for at, limit in enumerate(self.spec.get("limits", ())):
            kind = "probability" if limit.get("measure") == "p_loss" else "return"
            for key in ("floor", "ceiling"):
                if limit.get(key) is not None:
                    yield _Place(f"limits.{at}.{key}", limit, key, kind)
        for name, stress in self.spec.get("stresses", {}).items():
            for key in (shocks := stress.get("shocks", {})):
                kind = key if is_outside(key) else "return"
                yield _Place(f"stresses.{name}.shocks.{key}", shocks, key, kind)

    @cached_property
    def returns_unit(self) -> str | InputError:
        """As a run would settle it, or why it could not."""
        bare = {key: self.spec[key] for key in self.spec.keys() & _SETTLE_THE_UNIT}
        try:
            spec = PortfolioSpec.model_validate(
                bare | {"weights": self._held or bare.get("weights")}
            )
            data = _data(set(datasets_used(spec)))
            inputs = evaluate_inputs(spec := spec.expanded(data), data, {})
            return read_series(spec, PORTFOLIO, inputs.series, inputs.faults).unit
        except ValidationError:
            return InputError("Limits and shocks need the holdings and weights to be complete.")
        except InputError as error:
            return error

    def unit_of(self, place: _Place) -> str | None:
        if is_outside(place.kind):
            data = _data({name for name, _ in columns_used(place.kind)})
            return evaluate(place.kind, data).attrs.get("unit")
        if place.kind == "probability":
            return "decimal"
        if place.kind == "weight":
            return "amount" if self.returns_unit == "amount" else "decimal"
        if isinstance(self.returns_unit, InputError):
            raise self.returns_unit
        return self.returns_unit


def on_screen(spec: Mapping[str, Any]) -> dict[str, Any]:
    """The spec with those numbers as text. One whose unit cannot be found stays a number."""
    portfolio = _Portfolio(spec)
    for place in portfolio.places():
        with suppress(InputError):
            place.within[place.key] = in_percent(place.within[place.key], portfolio.unit_of(place))
    return portfolio.spec


def in_spec(typed: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The spec with numbers for that text, and by path why any could not be read."""
    portfolio, faults = _Portfolio(typed), {}
    for place in portfolio.places():
        try:
            place.within[place.key] = from_percent(
                place.within[place.key], portfolio.unit_of(place)
            )
        except InputError as error:
            path = "holdings" if error is portfolio.returns_unit else place.path
            place.within[place.key], faults[path] = 0, str(error)
    return portfolio.spec, faults
