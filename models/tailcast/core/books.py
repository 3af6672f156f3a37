"""The spec of an analysis that can forecast a whole book of series at once."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self, TypeGuard

from pydantic import Discriminator, Field, Tag, model_validator

from tailcast.core.needs import Need, Role, Target, named_needs
from tailcast.core.specs import Expression, ForecastSpec, Name, NamedExpressions, Spec
from tailcast.core.wildcards import MOST_SERIES, expand, for_column, has_wildcard
from tailcast.data.dataset import Dataset


def form_of(given: Any) -> str:
    """The tag of a field that is one expression or has names. Errors leave it out of paths."""
    return "[text]" if isinstance(given, str) else "[names]"


ManyExpressions = Annotated[
    Annotated[dict[Name, Expression], Field(max_length=MOST_SERIES), Tag("[names]")]
    | Annotated[Expression, Tag("[text]")],
    Discriminator(form_of),
]
"""Expressions by name, or one in which `dataset.*` stands for each column."""


class BookSpec(ForecastSpec):
    """One return or many, each forecast on its own."""

    target: Expression | None = None
    """The return to forecast. Give this or `targets`."""
    targets: ManyExpressions = Field({})
    """Returns by name, or one expression in which `dataset.*` stands for each column in turn. In
    other fields, `dataset.*` is then the column that has the series' name."""
    predictors: NamedExpressions = Field({})
    """Given unlagged: the target at t+1 is paired with what was public at t."""

    @model_validator(mode="after")
    def _has_one_kind_of_target(self) -> Self:
        if self.target and self.targets:
            raise ValueError('give "target" or "targets", not both')
        if not (self.target or self.targets or self.has_other_series):
            raise ValueError('give "target", or "targets" for several series')
        if isinstance(self.targets, str) and not has_wildcard(self.targets):
            raise ValueError('"targets" takes names with expressions, or * as in "funds.*"')
        return self

    @property
    def has_other_series(self) -> bool:
        """Whether a field of the analysis's own names something to forecast."""
        return False

    @property
    def named(self) -> Mapping[str, str]:
        """The expression of each series. A wildcard has none until it is expanded."""
        if self.target:
            return {"target": self.target}
        return {} if isinstance(self.targets, str) else self.targets

    def expanded(self, datasets: Mapping[str, Dataset]) -> Self:
        if not isinstance(self.targets, str):
            return self
        return self.model_copy(update={"targets": expand("targets", self.targets, datasets)})

    def expanded_for(self, name: str) -> Self:
        if not isinstance(self.targets, str):
            return self
        return self.model_copy(update={"targets": {name: for_column(self.targets, name)}})

    def other_needs(self) -> Iterator[Need]:
        """What a series is forecast from, beside its own past."""
        yield from named_needs("predictors", self.predictors, Role.PREDICTOR)

    def _own_need(self, name: str) -> Need:
        return Need("target" if self.target else f"targets.{name}", self.named[name])

    def _for_series(self, need: Need, name: str) -> Need:
        if self.target or need.role is Role.COMPANION or not has_wildcard(need.expression):
            return need
        return Need(f"{need.field}[{name}]", for_column(need.expression, name), need.role)

    def needs(self) -> Iterator[Need]:
        if isinstance(self.targets, str):
            yield Need("targets", self.targets)
        yield from map(self._own_need, self.named)
        for need in self.other_needs():
            yield from dict.fromkeys(self._for_series(need, n) for n in self.named) or [need]

    def needs_of(self, name: str) -> Iterator[Need]:
        if name not in self.named:
            yield from super().needs_of(name)
            return
        yield self._own_need(name)
        yield from (self._for_series(need, name) for need in self.other_needs())

    def series(self) -> dict[str, Target]:
        return {name: self.target_of(name) for name in self.named}

    def target_of(self, name: str) -> Target:
        return Target(self._own_need(name).field) if name in self.named else self.series()[name]


def is_book(spec: Spec) -> TypeGuard[BookSpec]:
    """Whether it names its series, however few."""
    return isinstance(spec, BookSpec) and not spec.target
