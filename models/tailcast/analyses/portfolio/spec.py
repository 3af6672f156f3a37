"""What a portfolio is asked."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Final, Literal, Self

import pandas as pd
from pydantic import Discriminator, Field, Tag, model_validator

from tailcast.analyses.outlook.spec import HORIZONS, LEVELS
from tailcast.core.books import ManyExpressions, form_of
from tailcast.core.needs import Mix, Need, Role, Target, named_needs
from tailcast.core.specs import (
    Expression,
    Fields,
    ForecastSpec,
    Horizon,
    Horizons,
    Identifier,
    Level,
    Levels,
    PeriodText,
    WithPrevailing,
)
from tailcast.core.wildcards import MOST_SERIES, expand, for_column, has_wildcard
from tailcast.data.dataset import Dataset
from tailcast.data.expressions import columns_used
from tailcast.errors import InputError, remedy
from tailcast.presentation.wording import output_name

PORTFOLIO: Final = "portfolio"
UNGROUPED: Final = "other"
_TOTALS = (PORTFOLIO, "total", "sum")

Size = Annotated[float, Field(ge=-1e12, le=1e12)]
HoldingName = Annotated[str, Field(min_length=1, max_length=128)]


Weights = Annotated[
    Annotated[
        dict[Identifier, Annotated[Size, Tag("[names]")] | Annotated[Expression, Tag("[text]")]],
        Field(min_length=1, max_length=MOST_SERIES),
        Tag("[names]"),
    ]
    | Annotated[Expression, Tag("[text]")],
    Discriminator(form_of),
]


class Stress(Fields):
    """A replay of the periods from `start` to `end`, or some `shocks`."""

    start: PeriodText | None = None
    end: PeriodText | None = None
    shocks: dict[Expression, Size] = Field({}, max_length=50)
    """One period's return of a holding, by its name, or the value of any other expression."""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if [bool(self.start), bool(self.end)] != [not self.shocks] * 2:
            raise ValueError('give "start" and "end", or else "shocks"')
        return self


class Limit(Fields):
    """A bound on one of the portfolio's numbers, in the unit of the returns."""

    measure: Literal[
        "expected_shortfall",
        "quantile",
        "drawdown",
        "volatility",
        "mean",
        "p_loss",
        "contribution",
        "stress",
    ]
    level: Level | None = None
    horizon: Horizon = 1
    of: Identifier | None = None
    """The holding or group of a `contribution`, or the name of a `stress`."""
    floor: float | None = None
    """Breached by a value below it. Losses are negative."""
    ceiling: float | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.floor is None and self.ceiling is None:
            raise ValueError('give a "floor" or a "ceiling"')
        if (self.level is None) == (self.is_of_losses or self.measure == "quantile"):
            raise ValueError(f'{self.measure} takes {"no" if self.level else "a"} "level"')
        if (self.of is None) == (self.measure in ("contribution", "stress")):
            raise ValueError('"of" goes with the measures contribution and stress, and no other')
        if self.measure == "drawdown" and self.horizon == 1:
            raise ValueError('a drawdown needs a "horizon" of over one period')
        return self

    @model_validator(mode="after")
    def _can_hold_and_be_breached(self) -> Self:
        bounds = [bound for bound in (self.floor, self.ceiling) if bound is not None]
        if bounds != sorted(bounds):
            raise ValueError('the "floor" is above the "ceiling"')
        if self.measure == "p_loss" and not all(0 <= bound <= 1 for bound in bounds):
            raise ValueError("p_loss is a probability, from 0 to 1")
        if self.measure in ("expected_shortfall", "drawdown") and (self.floor or 0) > 0:
            fix = remedy(f"as -{self.floor:g}", on_screen="with a minus sign")
            raise ValueError(f'losses are negative, so write the "floor" {fix}')
        is_loss = self.is_of_losses or self.measure == "stress" or (self.level or 1) < 0.5
        if is_loss and self.floor is None and (self.ceiling or 0) > 0:
            fix = remedy(
                f"in the unit of the returns, such as -{self.ceiling:g}",
                on_screen="with a minus sign",
            )
            raise ValueError(
                f'losses are negative, so none would breach this "ceiling". Give a "floor" {fix}'
            )
        return self

    @property
    def subject(self) -> str:
        """What it bounds, in words."""
        if self.measure == "stress":
            return f"return in the stress {self.of}"
        span = f" over {self.horizon} periods" if self.horizon > 1 else ""
        if self.measure == "contribution":
            whole = output_name("expected_shortfall", self.level)
            return f"contribution of {self.of} to the {whole}{span}"
        return output_name(self.measure, self.level) + span

    @property
    def is_of_losses(self) -> bool:
        """Whether it exists only at the levels up to 0.5."""
        return self.measure in ("expected_shortfall", "drawdown", "contribution")


def is_outside(shocked: str) -> bool:
    """Whether a shock's key is an expression, and not a holding's name."""
    return "." in shocked


def _for_each(expression: str, names: Mapping[str, Any]) -> dict[str, str]:
    return {name: for_column(expression, name) for name in names}


class PortfolioSpec(ForecastSpec):
    holdings: ManyExpressions
    """Returns by name, or one expression in which `dataset.*` stands for each column in turn."""
    weights: Weights
    """A number for each holding, or a dated dataset as in `weights.*`, whose row is held from the
    end of its period until the next row. What they leave of 1 earns nothing."""
    daily: ManyExpressions = Field({})
    """The holdings' daily returns, in the same form. Some may have none."""
    proxies: dict[Identifier, Expression] = Field({}, max_length=MOST_SERIES)
    """By holding, returns that stand in for it before its launch."""
    groups: dict[Identifier, tuple[HoldingName, ...]] = Field({}, max_length=200)
    """The holdings in each. Those in none are `other`."""
    stresses: dict[Identifier, Stress] = Field({}, max_length=100)
    """Beside the well-known crises, which are replayed wherever the data reach them."""
    limits: tuple[Limit, ...] = Field((), max_length=200)
    levels: Levels = LEVELS
    """The probabilities whose quantiles are forecast. Those up to 0.5 also get expected shortfall,
    contributions and drawdowns."""
    horizons: Horizons = HORIZONS
    """The numbers of periods over which the return is compounded."""
    benchmarks: Annotated[
        tuple[Literal["prevailing", "riskmetrics"], ...], Field(max_length=2), WithPrevailing
    ] = ("prevailing", "riskmetrics")

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        for field in ("holdings", "weights", "daily"):
            given = getattr(self, field)
            if isinstance(given, str) and not has_wildcard(given):
                raise ValueError(f'"{field}" takes a value for each name, or * as in "{field}.*"')
            if not isinstance(given, str) and PORTFOLIO in given:
                raise ValueError(f"{field}.{PORTFOLIO} has the name of the whole; choose another")
        if not self.holdings:
            raise ValueError('"holdings" is empty')
        if len({isinstance(weight, str) for weight in self._named("weights").values()}) > 1:
            raise ValueError('"weights" must be all numbers, or all dated series')
        grouped = Counter(name for names in self.groups.values() for name in set(names))
        for name in (name for name, times in grouped.items() if times > 1):
            raise ValueError(f"{name} is in two groups, so their contributions would not add up")
        for at, limit in enumerate(self.limits):
            if limit.measure != "stress" and limit.horizon not in self.horizons:
                raise ValueError(f'limits.{at}: its horizon is not among the "horizons"')
            levels = self.loss_levels if limit.is_of_losses else self.levels
            if limit.level not in (None, *levels):
                raise ValueError(f"limits.{at}: no {limit.measure} is forecast at that level")
        return self

    @property
    def loss_levels(self) -> list[float]:
        """Those that have an expected shortfall."""
        return [level for level in self.levels if level <= 0.5]

    def _named(self, field: str) -> Mapping[str, Any]:
        """A wildcard has no names until it is expanded."""
        return {} if isinstance(given := getattr(self, field), str) else given

    def _with(self, **fields: Any) -> Self:
        changed = self.model_copy(update=fields)
        vars(changed).pop("mix", None)
        return changed

    def expanded(self, datasets: Mapping[str, Dataset]) -> Self:
        holdings, weights, daily = self.holdings, self.weights, self.daily
        if isinstance(holdings, str):
            holdings = expand("holdings", holdings, datasets)
            # A spreadsheet of funds often has their total beside them.
            holdings.pop(PORTFOLIO, None)
        if isinstance(weights, str):
            weights = {**_dated_weights(weights, datasets)}
        daily = _for_each(daily, holdings) if isinstance(daily, str) else daily
        return self._with(holdings=holdings, weights=weights, daily=daily)

    def expanded_for(self, name: str) -> Self:
        if name == PORTFOLIO or not isinstance(self.holdings, str):
            return self
        return self._with(holdings=_for_each(self.holdings, {name: None}))

    @cached_property
    def mix(self) -> Mix:
        """What the portfolio is made of."""
        holdings, weights = self._named("holdings"), self._named("weights")
        return Mix(
            names=tuple({**holdings, **weights}),
            fields={name: f"holdings.{name}" for name in holdings},
            proxy_fields={name: f"proxies.{name}" for name in self.proxies},
            weights={name: w for name, w in weights.items() if not isinstance(w, str)},
            weight_fields={n: f"weights.{n}" for n, w in weights.items() if isinstance(w, str)},
        )

    def _holding(self, name: str) -> Need:
        return Need(f"holdings.{name}", self._named("holdings")[name], is_optional=True)

    def needs(self) -> Iterator[Need]:
        for field in ("holdings", "weights", "daily"):
            if isinstance(given := getattr(self, field), str):
                yield Need(field, given)
        yield from map(self._holding, self._named("holdings"))
        for name, expression in self._named("daily").items():
            yield Need(f"daily.{name}", expression, is_optional=True)
        dated = {name: self._named("weights")[name] for name in self.mix.weight_fields}
        yield from named_needs("weights", dated, Role.POSITION)
        yield from named_needs("proxies", self.proxies, Role.COMPANION)
        outside = (key for each in self.stresses.values() for key in each.shocks if is_outside(key))
        yield from named_needs("shocks", {key: key for key in outside}, Role.COMPANION)

    def needs_of(self, name: str) -> Iterator[Need]:
        return self.needs() if name == PORTFOLIO else iter([self._holding(name)])

    def series(self) -> dict[str, Target]:
        return {name: self.target_of(name) for name in (PORTFOLIO, *self._named("holdings"))}

    def target_of(self, name: str) -> Target:
        if name == PORTFOLIO:
            return Target(PORTFOLIO, mix=self.mix)
        return Target(self._holding(name).field, is_part=True)


def _dated_weights(wildcard: str, datasets: Mapping[str, Dataset]) -> dict[str, str]:
    """Without empty columns, and one that only adds up the others."""
    weights = expand("weights", wildcard, datasets)
    read = (pair for expression in weights.values() for pair in columns_used(expression))
    sources = {name for name, column in read if column in weights}
    for name in sorted(sources & datasets.keys()):
        frame = datasets[name].frame.filter(list(weights))
        totals = [column for column in _TOTALS if column in frame and _is_total(frame, column)]
        for column in (*frame.columns[frame.isna().all()], *totals):
            weights.pop(column, None)
    if PORTFOLIO in weights:
        raise InputError(
            f"The weights have a column {PORTFOLIO}, which is the name of the whole, and it is not "
            "the total of the others. Rename that holding in the returns and in the weights."
        )
    return weights


def _is_total(weights: pd.DataFrame, column: str) -> bool:
    own, others = weights[column].dropna(), weights.drop(columns=column)
    others = others.loc[own.index]
    adds_up = (own - others.sum(axis=1)).abs() <= 0.02 * others.abs().sum(axis=1)
    # A holding that is half of the capital equals the rest too.
    is_sum = adds_up.all() and not own.isin([0.5, 50]).all()
    # Beside weights that leave out cash, it is the capital.
    return bool(
        is_sum or (own.isin([1, 100]).all() and others.sum(axis=1).between(own / 2, own).all())
    )
