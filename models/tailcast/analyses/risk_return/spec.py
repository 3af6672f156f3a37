"""What a risk-return study is asked."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tailcast.core.needs import Need, Role, Target, named_needs
from tailcast.core.specs import (
    Expression,
    Fields,
    ForecastSpec,
    Name,
    NamedExpressions,
    Sample,
    ascending,
)

BUILT_IN_TERMS = frozenset({
    "lag_covariance", "lag_implied_volatility", "lag_volatility", "realized_covariance",
    "realized_volatility",
})  # fmt: skip

STUDIED = {"absolute": "median return", "squared": "expected return"}
"""What the study's `mean` is under each loss."""

_FEWEST_TREES, _LONGEST_STEP = 1000, 0.005

TreeCount = Annotated[int, Field(ge=1, le=200_000)]


class Boosting(Fields):
    """How the trees are grown."""

    trees: TreeCount = 10_000
    """Stumps in each model. Forecasts may use fewer: see `forecast_trees`."""
    learning_rate: float = Field(0.001, ge=1e-5, le=1)
    """The share of each stump that is added."""
    subsample: float = Field(0.5, ge=0.05, le=1)
    """The share of the rows that each stump is fitted to."""
    loss: Literal["absolute", "squared"] = "absolute"
    """The study's loss; absolute loss fits medians. Forecasts always use squared loss."""
    min_leaf: int = Field(10, ge=1, le=10_000)
    """The fewest subsampled rows on either side of a split."""

    @property
    def minimum_rows(self) -> int:
        """Enough for a subsample to fill three leaves, so that there is a choice of splits."""
        return max(36, math.ceil(3 * self.min_leaf / self.subsample))

    @property
    def for_draws(self) -> Self:
        """For bootstraps and permutations: the same total shrinkage in fewer, longer steps. The
        noise that these add is small beside that between draws."""
        trees = max(_FEWEST_TREES, round(self.trees * self.learning_rate / _LONGEST_STEP))
        if trees >= self.trees:
            return self
        rate = self.learning_rate * self.trees / trees
        return self.model_copy(update={"trees": trees, "learning_rate": rate})


class Factors(Fields):
    """Principal components of a panel, used as further predictors."""

    series: Annotated[dict[Name, Expression], Field(min_length=2, max_length=500)]
    """A panel of stationary series, given unlagged."""
    count: int = Field(8, ge=1, le=30)
    """How many principal components join the predictors, as `factor_1` upward."""

    @model_validator(mode="after")
    def _enough_series(self) -> Self:
        if self.count > len(self.series):
            raise ValueError(f"count is {self.count}, but there are {len(self.series)} series")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        """The terms that the tables show."""
        return tuple(f"factor_{number}" for number in range(1, self.count + 1))


class Activity(Fields):
    """An activity index, and the consumption that it should track."""

    index: Expression
    """The activity index at each period's end, such as `monthly(ads.ads_index, "last")`."""
    consumption: Annotated[NamedExpressions, Field(min_length=1)]
    """Levels of real consumption."""
    horizons: Annotated[
        tuple[Annotated[int, Field(ge=1, le=60)], ...],
        Field(min_length=1, max_length=12),
        AfterValidator(ascending),
    ] = (1, 3, 6, 12)
    """Periods over which the index's change is correlated with consumption growth."""


class RiskReturnSpec(ForecastSpec):
    """A return, its realised risks, and the predictors of both."""

    target: Expression
    """The return to forecast."""
    predictors: NamedExpressions = Field({})
    """Given unlagged: the target at t+1 is paired with what was public at t."""
    volatility: Expression
    """Realised volatility of each period, in the target's unit and not annualised."""
    covariance: Expression | None = None
    """Realised covariance of each period's returns with changes in economic activity."""
    implied_volatility: Expression | None = None
    """An index such as the VIX at each period's end, given unlagged, in any unit."""
    factors: Factors | None = None
    """Macro factors to add to the predictors. Forecasts estimate them afresh at each refit."""
    activity: Activity | None = None
    """Check that the activity index behind `covariance` moves with consumption."""
    boosting: Boosting = Boosting()
    permutations: int = Field(199, ge=0, le=9_999)
    """The most shuffles behind each influence p-value; 0 skips them."""
    shuffle: Literal["circular", "plain"] = "circular"
    """`circular` shifts a predictor in time, keeping its persistence; `plain` is the paper's."""
    bootstraps: int = Field(199, ge=0, le=9_999)
    """Resamples that refit every model, for the verdicts and bands; 0 skips them."""
    block_length: int | None = Field(None, ge=1, le=10_000)
    """The resamples' mean block length. The default is the cube root of the number of rows."""
    significance: float = Field(0.05, ge=0.001, le=0.25)
    """The level of the verdicts."""
    group_sizes: Annotated[
        tuple[Annotated[int, Field(ge=10, le=100_000)], ...],
        Field(min_length=1, max_length=8),
        AfterValidator(ascending),
    ] = (40, 50, 65)
    """Rows in each group of the monotonicity tests."""
    horizons: Annotated[
        tuple[Annotated[int, Field(ge=1, le=12)], ...],
        Field(min_length=1, max_length=6),
        AfterValidator(ascending),
    ] = (1, 2, 3)
    """Periods over which the tests compound returns, without overlap; 1 is always run."""
    subsamples: tuple[Sample, ...] = Field((), max_length=12)
    """Spans on which the one-period study is repeated."""
    tree_counts: Annotated[
        tuple[TreeCount, ...], Field(max_length=12), AfterValidator(ascending)
    ] = ()
    """Other numbers of trees with which the one-period study is repeated, without permutations."""
    forecast_trees: Literal["validated", "fixed"] = "validated"
    """`validated` stops at the count that best predicts the last quarter of each window."""

    @model_validator(mode="after")
    def _predictors_are_usable(self) -> Self:
        if not self.predictors and not self.factors:
            raise ValueError("give at least one of predictors, or factors")
        built_in = BUILT_IN_TERMS.union(self.factors.names if self.factors else ())
        if taken := sorted(built_in & self.predictors.keys()):
            raise ValueError(f"predictors: {taken[0]!r} is a built-in term; choose another name")
        return self

    def series(self) -> dict[str, Target]:
        series = {"target": Target("target", measured_by=(("volatility", "volatility"),))}
        if self.covariance:
            itself = (("covariance", "covariance"),)
            series["covariance"] = Target("covariance", measured_by=itself, is_return=False)
        return series

    def needs(self) -> Iterator[Need]:
        yield Need("target", self.target)
        yield from named_needs("predictors", self.predictors, Role.PREDICTOR)
        yield Need("volatility", self.volatility)
        if self.covariance:
            yield Need("covariance", self.covariance)
        if self.implied_volatility:
            yield Need("implied_volatility", self.implied_volatility, Role.PUBLISHED)
        if self.factors:
            yield from named_needs("factors.series", self.factors.series, Role.PREDICTOR)
        if self.activity:
            yield Need("activity.index", self.activity.index, Role.COMPANION)
            consumption = self.activity.consumption
            yield from named_needs("activity.consumption", consumption, Role.COMPANION)
