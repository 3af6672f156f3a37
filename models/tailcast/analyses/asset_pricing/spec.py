"""The `asset_pricing` spec."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, model_validator

from tailcast.core.needs import Reference
from tailcast.core.specs import Fields, Spec

Staying = Annotated[float, Field(ge=0.02, le=0.999)]
Growth = Annotated[float, Field(ge=-10, le=10)]
Volatility = Annotated[float, Field(ge=0, le=10)]


class Parameters(Fields):
    """Consumption growth in percent a quarter, named as in the `news` analysis."""

    mu1: Growth
    mu2: Growth
    sigma1: Volatility
    sigma2: Volatility
    q11: Staying
    q22: Staying
    chi: float = Field(0.5, ge=0.5, le=0.999)
    """The accuracy of news. 0.5 means that there is none."""

    @model_validator(mode="after")
    def _expansion_grows_faster(self) -> Self:
        if self.mu1 < self.mu2:
            raise ValueError("state 1 is the expansion, so mu1 must be at least mu2")
        return self


class AssetPricingSpec(Spec):
    """An economy, from a `news` job or given outright, and investors' preferences."""

    job: str | None = Field(None, min_length=1, max_length=200)
    """A `news` job, whose posterior medians and filtered history are priced."""
    parameters: Parameters | None = None
    """In place of a job. Histories are then simulated."""
    beta: float = Field(0.994, ge=0.9, lt=1)
    """The quarterly discount factor."""
    gamma: float = Field(10, ge=0.1, le=30)
    """Relative risk aversion."""
    psi: float = Field(3, ge=0.05, le=20)
    """The elasticity of intertemporal substitution."""
    leverage: float = Field(2.5, ge=0, le=10)
    """How far dividend growth moves with consumption growth."""
    dividend_volatility: float = Field(5.49, ge=0, le=30)
    """The dividend's own shock, in percent a quarter."""
    learning: bool = True
    """Also solve the economy whose investors learn q11 and q22."""
    prior_quarters: float | None = Field(None, ge=4, le=1e9)
    """Centre investors' priors on the parameters, with the weight of so many quarters.

    By default they hold the job's priors, or 40 quarters when there is no job.
    """
    quarters: int | None = Field(None, ge=20, le=1000)
    """The length of simulated histories: by default the job's, or 191."""
    draws: int = Field(500, ge=20, le=5000)
    """Histories drawn for the bands."""
    grid: int = Field(72, ge=16, le=256)
    """Points on each of the two axes of beliefs."""
    cycles: int = Field(300, ge=10, le=5000)
    """Business cycles of further learning, after the longest history, before beliefs freeze."""
    margin: float = Field(2e-4, ge=1e-5, le=0.01)
    """Beliefs are cut to where prices' spectral radius is at least this far below 1."""
    sensitivity: bool = True
    """Solve again with twice the margin, to show how much the cut matters."""

    @model_validator(mode="after")
    def _is_solvable(self) -> Self:
        if (self.job is None) == (self.parameters is None):
            raise ValueError('give either "job", a news result, or "parameters"')
        if abs(self.gamma - 1) < 0.000999:
            raise ValueError("the recursion divides by 1 - gamma; for log utility use 1.001")
        return self

    def references(self) -> Iterator[Reference]:
        if self.job is not None:
            yield Reference("job", self.job)
