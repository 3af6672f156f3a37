"""What a test of sorted portfolios is asked."""

from collections.abc import Iterator

from pydantic import Field

from tailcast.core.needs import Need
from tailcast.core.specs import DataSpec, Expression


class MonotonicitySpec(DataSpec):
    """Sorted portfolios whose mean returns should rise in order."""

    portfolios: tuple[Expression, ...] = Field(min_length=2, max_length=100)
    """Returns, in the order in which their means are expected to rise."""
    bootstraps: int = Field(4_999, ge=99, le=99_999)
    """Resamples for MR, Up and Down, and draws for the weights of Wolak's distribution."""
    block_length: int = Field(10, ge=1, le=10_000)
    """The resamples' mean block length."""
    significance: float = Field(0.05, ge=0.001, le=0.25)
    """The level of each claim in the verdict."""

    def needs(self) -> Iterator[Need]:
        for position, expression in enumerate(self.portfolios):
            yield Need(f"portfolios.{position}", expression)
