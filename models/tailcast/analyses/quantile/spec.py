"""What a quantile analysis is asked."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tailcast.core.books import BookSpec
from tailcast.core.specs import BENCHMARK, Levels, WithPrevailing

Dynamics = Literal["symmetric", "asymmetric", "none"]
Initial = Literal["sample", "iterated"] | Annotated[float, Field(ge=-1e60, le=1e60)]
Benchmark = Literal["prevailing", "garch", "gjr_garch"]


class QuantileSpec(BookSpec):
    """A return, its predictors, and the levels and dynamics to model."""

    levels: Levels = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
    """The probabilities whose quantiles are forecast. Each is fitted on its own."""
    dynamics: Dynamics = "symmetric"
    """`symmetric` adds the last quantile and the last absolute return; `asymmetric` gives gains
    and losses their own slopes; `none` is a linear quantile regression."""
    joint: bool = False
    """Fit one model with all the predictors, in place of one model for each."""
    initial: Initial = "sample"
    """The quantile before the first fitted period: the window's `sample` quantile, that value
    `iterated` by refitting from the first fitted quantile, or a number in the target's units."""
    benchmarks: Annotated[tuple[Benchmark, ...], Field(max_length=3), WithPrevailing] = (
        BENCHMARK,
        "garch",
    )
    """The window's own quantile, which is always there, normal GARCH(1,1), and GJR-GARCH with
    skewed t errors."""

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        if self.joint and not self.predictors:
            raise ValueError('"joint" needs predictors; add some or leave it out')
        return self
