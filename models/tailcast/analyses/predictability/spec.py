"""The request for predictability diagnostics and equity-premium forecasts."""

from typing import Literal, Self

from pydantic import Field, model_validator

from tailcast.core.books import BookSpec
from tailcast.core.specs import (
    Fields,
    Horizons,
    Name,
    NamedExpressions,
    PeriodText,
    Sample,
)


class Assumption(Fields):
    """The null of the attribution test: an unobserved AR(1) expected return."""

    r2: float = Field(0.1, ge=0, le=1)
    """Its share of the return's variance."""
    persistence: float | None = Field(None, ge=-0.9999, le=0.9999)
    """Its autocorrelation. Null takes each predictor's own."""


class Restrictions(Fields):
    """Campbell and Thompson's restrictions. Declare them before looking at the data."""

    signs: dict[Name, Literal[-1, 1]] = Field({}, max_length=200)
    """The sign that theory gives a predictor's slope. A slope against it is set to zero."""
    nonnegative: bool = True
    """Replace a negative forecast with zero."""


class Investor(Fields):
    """A mean-variance investor who holds cash and the asset whose excess return is the target."""

    risk_aversion: float = Field(3.0, ge=0.1, le=100)
    """Relative risk aversion."""
    min_weight: float = Field(0.0, ge=-10, le=10)
    """The least share of wealth in the asset."""
    max_weight: float = Field(1.5, ge=-10, le=10)
    """The greatest share."""
    cost: float = Field(0.001, ge=0, le=0.1)
    """The cost of a trade as a fraction of its value, whatever `unit` is."""
    variance_window: int | None = Field(None, ge=12, le=100_000)
    """Periods in the trailing variance. Null takes five years."""

    @model_validator(mode="after")
    def _weights_are_ordered(self) -> Self:
        if self.min_weight >= self.max_weight:
            raise ValueError("min_weight must be below max_weight")
        return self


class PredictabilitySpec(BookSpec):
    """A return, the predictors to test, and how many were tried to find them."""

    predictors: NamedExpressions = Field(min_length=1)
    """Given unlagged: the target at t+1 is paired with what was public at t."""
    diagnostics: bool = True
    """False gives the forecasts and their backtest alone, with no tests or verdicts."""
    horizons: Horizons = (1,)
    """Periods over which the tests sum the return. Forecasts are always for the next period."""
    searched: int | None = Field(None, ge=1, le=10_000)
    """How many predictors were tried in all, discarded ones included. Null counts those given."""
    assume: Assumption = Assumption()
    """The null under which `attributable` is judged."""
    significance: float = Field(0.05, ge=0.001, le=0.5)
    """The chance of endorsing any useless predictor, in each of the two verdicts."""
    trials: int = Field(10_000, ge=0, le=10_000_000)
    """Simulated samples for a close verdict; a clear one gets a tenth. 0 omits `attributable`."""
    search_limit: int = Field(1000, ge=1, le=10_000)
    """The most searches tried in explaining a result away."""
    bootstraps: int = Field(999, ge=0, le=20_000)
    """Draws for the Romano-Wolf adjustment, and more for a close call. 0 uses Holm-Sidak."""
    detrend_window: int = Field(12, ge=1, le=1000)
    """Periods in the trailing mean that the detrended regression subtracts."""
    components: int = Field(1, ge=0, le=20)
    """Components in the method `principal_components`, which needs two predictors; 0 omits it."""
    restrictions: Restrictions | None = None
    """Adds the methods `<predictor>_restricted` and `equal_weight_restricted`."""
    investor: Investor | None = Investor()
    """Whose utility gain the backtest reports; null omits it."""
    benchmark_start: PeriodText | None = None
    """The first period in the prevailing mean, if it is to start before the regressions do."""

    @property
    def values_trades(self) -> bool:
        """The investor trades only in a backtest."""
        return bool(self.backtest and self.investor)

    @property
    def history(self) -> Sample:
        """The span of the prevailing mean, and of the investor's variance."""
        return Sample(start=self.benchmark_start or self.sample.start, end=self.sample.end)

    @property
    def tried(self) -> int:
        """The size of the search that the verdicts allow for."""
        return self.searched or len(self.predictors)
