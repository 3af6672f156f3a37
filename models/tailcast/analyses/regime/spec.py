"""The request for a regime analysis."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tailcast.core.books import BookSpec
from tailcast.core.needs import Need, Role, Target, named_needs
from tailcast.core.specs import (
    Expression,
    Fields,
    Horizons,
    Levels,
    Name,
    ascending,
)
from tailcast.core.wildcards import for_column
from tailcast.data.dataset import Dataset
from tailcast.errors import InputError

SPREAD = "spread"
ALL_TERMS = "all"
PUBLISHED_STATES = "observed_states.published"

Costs = Annotated[
    tuple[Annotated[float, Field(ge=0, le=1000)], ...],
    Field(min_length=1, max_length=10),
    AfterValidator(ascending),
]


class Spread(Fields):
    """Two legs, each the name of one of `targets` or an expression."""

    long: Expression
    short: Expression


class RegimeSpec(BookSpec):
    """Returns whose mean and volatility switch between regimes, and what drives the switch."""

    predictors: dict[Name, Expression] = Field({}, max_length=30)
    """They move the mean, with a slope per regime. Given unlagged."""
    transition: dict[Name, Expression] = Field({}, max_length=10)
    """They move the transition probabilities, which are otherwise constant. Given unlagged."""
    regimes: int = Field(2, ge=2, le=4)
    """They are named by volatility: `low_vol` and `high_vol`, or `vol_1` upward."""
    link: Literal["probit", "logit"] = "probit"
    """How drivers become probabilities. With more than two regimes it is always `logit`."""
    shared_intercept: bool = False
    """Give the two regimes' staying probabilities one intercept, as Kim and others (2014) do."""
    errors: Literal["normal", "t"] = "normal"
    """Student-t errors share one estimated number of degrees of freedom."""
    prior: Literal["weak", "none"] = "weak"
    """A weak prior steadies short samples. With `none` the fit is plain maximum likelihood."""
    observed_states: Expression | None = None
    """Fix each period's state (0, 1, ...) from outside. It forecasts only with a release lag."""
    spread: Spread | None = None
    """Also model long less short, jointly with its legs, as the series `spread`."""
    recessions: Expression | None = None
    """1 in recessions, else 0. It only splits the `cycle` and `trading` tables."""
    starts: int = Field(20, ge=1, le=1000)
    """Random starting points in each round of a fit's search, which has one to five rounds."""
    bootstraps: int = Field(0, ge=0, le=9999)
    """Simulated samples behind each likelihood ratio's `bootstrap_p`; 0 skips it."""
    levels: Levels = (0.01, 0.025, 0.05, 0.1, 0.5, 0.9, 0.95)
    """The levels of the quantiles and expected shortfalls."""
    horizons: Horizons = (1,)
    """Periods ahead. Returns are compounded over them."""
    future_predictors: Literal["revert", "hold"] = "revert"
    """Past the first period, predictors and drivers decay to their means, or stay as they are."""
    trading_costs_bp: Costs = (0.0, 10.0, 50.0)
    """What the trading rule pays for each purchase or sale, in basis points."""

    @model_validator(mode="before")
    @classmethod
    def _logit_above_two_regimes(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("regimes", 2) not in (2, "2"):
            return {"link": "logit", **given}
        return given

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        if self.regimes > 2 and self.link == "probit":
            raise ValueError('a probit has only two outcomes; use "link": "logit"')
        if self.regimes > 2 and self.shared_intercept:
            raise ValueError('"shared_intercept" needs exactly two regimes')
        if ALL_TERMS in self.predictors:
            raise ValueError(f"{ALL_TERMS!r} names the joint tests; rename that predictor")
        if self.spread and not isinstance(self.targets, str):
            self._check_legs(self.spread)
        return self

    def _check_legs(self, spread: Spread) -> None:
        if spread.long == spread.short:
            raise InputError("the spread's two legs are the same")
        for side, leg in spread:
            if leg.isidentifier() and leg not in self.named:
                raise InputError(f"spread.{side} is {leg!r}, which is not one of the targets")
            if leg not in self.named and side in self.named:
                raise InputError(f"the target {side!r} has the name that spread.{side} takes")
        if SPREAD in self.named:
            raise InputError(f"{SPREAD!r} names the spread; give that target another name")

    @property
    def has_other_series(self) -> bool:
        return self.spread is not None

    def expanded(self, datasets: Mapping[str, Dataset]) -> Self:
        spec = super().expanded(datasets)
        if spec.spread:
            spec._check_legs(spec.spread)
        return spec

    def expanded_for(self, name: str) -> Self:
        if not (self.spread and isinstance(self.targets, str)):
            return super().expanded_for(name)
        columns = [leg for _, leg in self.spread if leg.isidentifier()]
        columns += [name] * (name not in (SPREAD, *dict(self.spread)))
        return self.model_copy(
            update={"targets": {c: for_column(self.targets, c) for c in columns}}
        )

    @property
    def values_trades(self) -> bool:
        """Whether there is a `trading` table with a cost above zero."""
        return bool(self.backtest and self.horizons[0] == 1 and self.trading_costs_bp[-1])

    @property
    def legs(self) -> tuple[str, ...]:
        """The series that the spread is long and short, or nothing."""
        return tuple(leg if leg in self.named else side for side, leg in self.spread or ())

    @property
    def _unnamed_legs(self) -> dict[str, Need]:
        """Those that are expressions. They have models of their own, like the targets."""
        legs = ((side, leg) for side, leg in self.spread or () if not leg.isidentifier())
        return {side: Need(f"spread.{side}", leg) for side, leg in legs}

    def series(self) -> dict[str, Target]:
        targets = super().series() | {s: Target(n.field) for s, n in self._unnamed_legs.items()}
        if self.legs and not isinstance(self.targets, str):
            long, short = (targets[leg].field for leg in self.legs)
            targets[SPREAD] = Target(long, less=short)
        return targets

    def needs(self) -> Iterator[Need]:
        yield from self._unnamed_legs.values()
        yield from super().needs()

    def other_needs(self) -> Iterator[Need]:
        yield from super().other_needs()
        yield from named_needs("transition", self.transition, Role.PREDICTOR)
        if self.observed_states:
            yield Need("observed_states", self.observed_states)
            yield Need(PUBLISHED_STATES, self.observed_states, Role.PUBLISHED)
        if self.recessions:
            yield Need("recessions", self.recessions, Role.COMPANION)
