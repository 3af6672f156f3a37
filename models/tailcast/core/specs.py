"""The fields that analyses' specs share."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Final, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from tailcast.core.needs import UNNAMED, Need, Reference, Target, expression_title
from tailcast.data.calendars import PERIOD_PATTERN, Frequency, parse_period
from tailcast.data.dataset import Dataset
from tailcast.data.units import Unit
from tailcast.errors import InputError
from tailcast.numerics.arrays import Bools, Ints

BENCHMARK: Final = "prevailing"
"""The method that every forecast is scored against."""
NAME_PATTERN = r"^[a-z][a-z0-9_]*$"
RESERVED_NAMES = frozenset({
    "abs_return", "base", "const", "date", "equal_weight", "garch", "gjr_garch", "joint",
    "lag_quantile", "neg_return", "origin", "outlook", "period", "pos_return", "prevailing",
    "series", "target",
})  # fmt: skip

Number = TypeVar("Number", int, float)


def _not_reserved(name: str) -> str:
    if name in RESERVED_NAMES:
        raise ValueError(f"{name!r} is a built-in method, term or column; choose another name")
    return name


def ascending(values: tuple[Number, ...]) -> tuple[Number, ...]:
    """A validator that sorts the values and refuses a repeat."""
    if len(set(values)) < len(values):
        raise ValueError("a value is listed twice")
    return tuple(sorted(values))


def _with_prevailing(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise ValueError("a benchmark is listed twice")
    return names if BENCHMARK in names else (BENCHMARK, *names)


WithPrevailing = AfterValidator(_with_prevailing)
Identifier = Annotated[str, Field(pattern=NAME_PATTERN, max_length=63)]
Name = Annotated[Identifier, AfterValidator(_not_reserved)]
Expression = Annotated[str, Field(min_length=1)]
NamedExpressions = Annotated[dict[Name, Expression], Field(max_length=200)]
PeriodText = Annotated[str, Field(pattern=PERIOD_PATTERN)]
Level = Annotated[float, Field(gt=0, lt=1)]
Levels = Annotated[tuple[Level, ...], Field(min_length=1, max_length=99), AfterValidator(ascending)]
Horizon = Annotated[int, Field(ge=1, le=260)]
Horizons = Annotated[
    tuple[Horizon, ...], Field(min_length=1, max_length=24), AfterValidator(ascending)
]
# Postgres cannot store NUL.
Prose = Annotated[str, Field(max_length=2_000, pattern=r"^[^\x00]*$")]

_PATTERN_ADVICE = {
    NAME_PATTERN: "use lower-case letters, digits and underscores, starting with a letter",
    PERIOD_PATTERN: "write a period as 2008-10, 2008Q4 or 2008-10-15",
}
_SHAPES = {
    **dict.fromkeys(("dict_type", "model_type", "model_attributes_type"), "give an object, {...}"),
    **dict.fromkeys(("tuple_type", "list_type"), "give a list, [...], even for one value"),
    "string_type": "give one text, in quotes",
}
_EXAMPLES = {
    "target": '"dataset.column", with one expression',
    **dict.fromkeys(
        ("predictors", "transition"), '{"name": "dataset.column"}, with a name for each'
    ),
    **dict.fromkeys(("sample", "backtest"), '{"start": "2010-01"}'),
    "estimation": '{"window": "rolling", "size": 120}',
    "levels": "a list, such as [0.05, 0.5]",
    "horizons": "a list, such as [1, 12]",
    "schedule": '{"cron": "0 12 6 * *"}',
    "source": '{"publisher": "fred", "id": "BAA"}',
    "units": '{"column": "percent"}',
    "release_lags": '{"column": 1}',
}


def distinct_names(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object from its pairs. Parsers keep only the last of a repeated name, in silence."""
    named = dict(pairs)
    if len(named) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise InputError(
            f"The name {name[:63]!r} is given twice in one object. Rename or drop one."
        )
    return named


def explain_invalid(errors: Sequence[Mapping[str, Any]], within: str = "") -> str:
    """Pydantic's errors as one message that names each field and does not echo its value."""
    sentences = []
    # pydantic counts only the items that passed, so it also calls a list of bad items too short.
    with_bad_items = {error["loc"][:-1] for error in errors}
    for error in errors[:10]:
        if error["type"] == "too_short" and error["loc"] in with_bad_items:
            continue
        path = [within, *(str(part)[:63] for part in error["loc"] if str(part)[:1] != "[")]
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            message = "there is no such field"
        if error["type"] in _SHAPES and error["loc"] and error["loc"][-1] in _EXAMPLES:
            message = f"write it as {_EXAMPLES[error['loc'][-1]]}"
        elif error["type"] in _SHAPES:
            message = _SHAPES[error["type"]]
        message = _PATTERN_ADVICE.get(error.get("ctx", {}).get("pattern"), message)
        field = ".".join(filter(None, path))
        sentences.append(f"{field}: {message}" if field else message)
    return "; ".join(sentences)


class Fields(BaseModel):
    """A frozen group of fields that refuses unknown names, NaN and infinity."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class Sample(Fields):
    """A span of target periods, both ends included. An open end takes all that the inputs cover."""

    start: PeriodText | None = None
    end: PeriodText | None = None

    def bounds(self, frequency: Frequency) -> tuple[int, int]:
        """The ordinals of the first and last period; open ends are far away."""
        first = parse_period(self.start, frequency, "start").ordinal if self.start else -(2**40)
        last = parse_period(self.end, frequency, "end").ordinal if self.end else 2**40
        if first > last:
            raise InputError(f"The sample starts ({self.start}) after it ends ({self.end}).")
        return first, last

    def holds(self, periods: Ints, frequency: Frequency) -> Bools:
        """Which of the ordinals lie in the span."""
        first, last = self.bounds(frequency)
        return (periods >= first) & (periods <= last)


class Estimation(Fields):
    window: Literal["expanding", "rolling"] = "expanding"
    size: int | None = Field(None, ge=2, le=1_000_000)
    """Rows in a rolling window."""
    refit_every: int = Field(1, ge=1, le=10_000)
    """Refit when the calendar ordinal is a multiple of this; hold the parameters in between."""

    @model_validator(mode="after")
    def _size_goes_with_rolling(self) -> Self:
        if (self.window == "rolling") != (self.size is not None):
            raise ValueError('"window": "rolling" and "size" go together; give both or neither')
        return self


class Backtest(Fields):
    start: PeriodText
    """The first period forecast."""
    subperiods: tuple[Sample, ...] = Field((), max_length=50)
    """Spans that are also scored on their own."""
    data: Literal["as_published", "latest"] = "as_published"
    """For inputs that have a publication history: each origin's own vintages, or today's."""
    outcomes: Literal["latest", "first_release"] = "latest"
    """Which value of a period the forecasts are scored against."""


class Spec(Fields):
    seed: int = Field(0, ge=0, le=2**53)

    def needs(self) -> Iterator[Need]:
        """Every series to evaluate, the modelled one first."""
        yield from ()

    def expanded(self, datasets: Mapping[str, Dataset]) -> Self:
        """With each `dataset.*` written out for these data. Only such a spec is run."""
        return self

    def references(self) -> Iterator[Reference]:
        """The results and records that it reads."""
        yield from ()


class DataSpec(Spec):
    sample: Sample = Sample()
    use_release_lags: bool = True
    """Shift each predictor's columns to the period in which they became public."""
    unit: Unit | None = None
    """The unit of returns. Left out, it follows from the data."""

    @model_validator(mode="before")
    @classmethod
    def _drop_a_stored_default(cls, given: Any) -> Any:
        """Schema 0001 stored a unit that nobody stated, and its migration marks it so."""
        if isinstance(given, dict) and "unit_is_default" in given:
            return {k: v for k, v in given.items() if k not in ("unit", "unit_is_default")}
        return given

    @property
    def compounds(self) -> bool:
        """Whether returns are taken over several periods."""
        return max(getattr(self, "horizons", (1,))) > 1

    @property
    def values_trades(self) -> bool:
        """Whether returns meet trading costs or an investor's aversion to risk."""
        return False


class ForecastSpec(DataSpec):
    estimation: Estimation = Estimation()
    backtest: Backtest | None = None

    @property
    def scores_first_releases(self) -> bool:
        """Whether those are its outcomes, in a backtest and in a saved model's record."""
        return self.backtest is not None and self.backtest.outcomes == "first_release"

    def series(self) -> dict[str, Target]:
        """What is forecast, by the names that the tables use."""
        return {UNNAMED: Target("target")}

    def target_of(self, name: str) -> Target:
        """One of `series`. A book has it without listing them all."""
        return self.series()[name]

    def title_of(self, name: str) -> str:
        """What a reader calls one of `series`."""
        if name != UNNAMED:
            return name
        field = self.target_of(name).field
        return next(expression_title(n.expression) for n in self.needs() if n.field == field)

    def needs_of(self, name: str) -> Iterator[Need]:
        """A series' own needs, and those that all share."""
        of_any = {field for target in self.series().values() for field in target.fields}
        of_others = of_any - self.target_of(name).fields
        return (need for need in self.needs() if need.field not in of_others)

    def expanded_for(self, name: str) -> Self:
        """Expanded enough to read one series' outcomes, which takes no data."""
        return self
