"""What a spec asks the engine for: series in their roles, and other results."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple

from tailcast.data.expressions import columns_used
from tailcast.data.names import listing

UNNAMED = "target"
"""What tables call a spec's only series. Sentences and titles use `expression_title`."""
_LONGEST_TITLE = 48


class Role(Enum):
    """How an input is read, and what depends on it."""

    MODELLED = auto()
    """Read as it is dated, without zeros that only pad it."""
    PREDICTOR = auto()
    """Moved to the period in which it was published. A scenario can set it."""
    PUBLISHED = auto()
    """Moved like a predictor, but no forecast waits for it and no scenario can set it."""
    SURVEY = auto()
    """Final before its period ends. A scenario can set it."""
    SURVEY_DATED_AHEAD = auto()
    """A survey that the user says is dated by the period that it forecasts."""
    POSITION = auto()
    """A weight, which is final before its period ends and holds until the next. Zeros count."""
    COMPANION = auto()
    """Read as it is dated, and results are only set beside it."""


LAGGED = frozenset({Role.PREDICTOR, Role.PUBLISHED})
SURVEYS = frozenset({Role.SURVEY, Role.SURVEY_DATED_AHEAD})
KNOWN_AHEAD = SURVEYS | {Role.POSITION}
"""The only roles that read a period which has not ended."""
SETTABLE = SURVEYS | {Role.PREDICTOR}
AWAITED = SETTABLE | {Role.MODELLED}


def written_as(field: str) -> str:
    """`daily` for `daily[fund]`, which is one series' reading of a field with a wildcard."""
    return field.partition("[")[0]


def series_of(field: str) -> str | None:
    """The series of a book whose own field this is, or None if all share it."""
    if field.endswith("]"):
        return field[:-1].partition("[")[2]
    return field.removeprefix("targets.") if field.startswith("targets.") else None


class Need(NamedTuple):
    """A series that a spec asks for."""

    field: str
    expression: str
    role: Role = Role.MODELLED
    is_optional: bool = False
    """If the data lack it, the analysis decides whether that matters."""

    @property
    def name(self) -> str:
        """`dfy` for the field `predictors.dfy`."""
        return written_as(self.field).rpartition(".")[2]


def expression_title(expression: str) -> str:
    """As it was typed, less a change of unit. A long one goes by its columns."""
    typed = re.sub(r" ?[*/] ?100$", "", " ".join(expression.split()))
    if len(typed) <= _LONGEST_TITLE:
        return typed
    return listing(sorted(f"{data}.{column}" for data, column in columns_used(expression)), 2)


def named_needs(field: str, named: Mapping[str, str], role: Role) -> Iterator[Need]:
    """The needs of a field that maps the user's names to expressions."""
    for name, expression in named.items():
        yield Need(f"{field}.{name}", expression, role)


@dataclass(frozen=True, eq=False)
class Mix:
    """Holdings and their weights, which are either fixed or dated. Each mapping is by holding."""

    names: tuple[str, ...]
    fields: Mapping[str, str]
    proxy_fields: Mapping[str, str]
    weights: Mapping[str, float]
    weight_fields: Mapping[str, str]


@dataclass(frozen=True)
class Target:
    """The fields that a forecast series' outcomes are read from."""

    field: str
    less: str | None = None
    """For a spread, the field that is subtracted."""
    measured_by: tuple[tuple[str, str], ...] = ()
    """A measure and the field that holds its outcome, such as a realised volatility."""
    excluded: tuple[str, ...] = ()
    """Periods whose return is neither fitted nor scored."""
    is_return: bool = True
    """If not, as with growth or a covariance, it is not checked for being one."""
    mix: Mix | None = None
    """For a series that is a weighted sum of others, and has no field of its own."""
    is_part: bool = False
    """Whether it is forecast only beside another series, as one of its `Methods.parts`."""

    @property
    def fields(self) -> set[str]:
        """Every field that it names."""
        if mix := self.mix:
            return {*mix.fields.values(), *mix.proxy_fields.values(), *mix.weight_fields.values()}
        return {self.field, self.less or self.field, *(field for _, field in self.measured_by)}


class Reference(NamedTuple):
    """Another job's result, or a saved model's record, that a spec reads."""

    kind: Literal["job", "model"]
    name: str
