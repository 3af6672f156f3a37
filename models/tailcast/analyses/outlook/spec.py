"""What an outlook is asked."""

from collections.abc import Iterator
from typing import Annotated, Literal, Protocol, Self

from pydantic import Field, model_validator

from tailcast.core.books import BookSpec
from tailcast.core.needs import Need, Role
from tailcast.core.specs import Expression, Horizons, Levels, WithPrevailing

DAILY, IMPLIED = "daily", "implied_volatility"
"""Fields that are also columns of the design, beside the predictors."""

LEVELS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99)
HORIZONS = (1, 3, 12)

Benchmark = Literal["prevailing", "gjr_garch"]


class AsksOutlook(Protocol):
    """What the outlook's scores and findings read from a spec, which may be a portfolio's."""

    @property
    def levels(self) -> tuple[float, ...]: ...
    @property
    def horizons(self) -> tuple[int, ...]: ...
    @property
    def benchmarks(self) -> tuple[str, ...]: ...


class OutlookSpec(BookSpec):
    """A return series, and whatever else is known of its risk."""

    daily: Expression | None = None
    """Daily returns of the target or of a close proxy, in any units. They may start later."""
    implied_volatility: Expression | None = None
    """At each period's end, such as `monthly(vix.close, "last")`, in any units. It may start
    later than the target."""
    levels: Levels = LEVELS
    """The probabilities whose quantiles are forecast. Those up to 0.5 get expected shortfall."""
    horizons: Horizons = HORIZONS
    """The numbers of periods over which the return is compounded."""
    benchmarks: Annotated[tuple[Benchmark, ...], Field(max_length=2), WithPrevailing] = (
        "prevailing",
        "gjr_garch",
    )
    """The window's own distribution, and GJR-GARCH with skewed t errors. Leaving out
    `gjr_garch` does not change the outlook."""

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        for name in self.predictors.keys() & {DAILY, IMPLIED}:
            raise ValueError(f"{name} is a field of its own; use that, or rename the predictor")
        return self

    def other_needs(self) -> Iterator[Need]:
        yield from super().other_needs()
        if self.daily:
            yield Need(DAILY, self.daily)
        if self.implied_volatility:
            yield Need(IMPLIED, self.implied_volatility, Role.PREDICTOR)
