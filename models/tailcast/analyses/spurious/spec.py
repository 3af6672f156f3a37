"""The request for a simulation of spurious regression and data mining."""

from typing import Annotated, TypeVar

from pydantic import Field

from tailcast.core.specs import Spec
from tailcast.numerics.mining.search import Remedy
from tailcast.numerics.regression import StandardErrors

Value = TypeVar("Value")
Several = Annotated[tuple[Value, ...], Field(min_length=1, max_length=100)]

Observations = Annotated[int, Field(ge=20, le=100_000)]
Autocorrelation = Annotated[float, Field(ge=-0.9999, le=0.9999)]
Share = Annotated[float, Field(ge=0, le=1)]
Searched = Annotated[int, Field(ge=1, le=10_000)]
Ratio = Annotated[float, Field(ge=-1000, le=1000)]
Lags = Annotated[int, Field(ge=0, le=1000)]


class SpuriousSpec(Spec):
    """A field that takes a list gives one row for each of its values, in every combination."""

    observations: Observations | Several[Observations]
    """Rows in the regression."""
    persistence: Autocorrelation | Several[Autocorrelation]
    """The autocorrelation of the true expected return."""
    predictor_persistence: Autocorrelation | Several[Autocorrelation] | None = None
    """That of the useless regressors; by default the same. With `pool`, of the first only."""
    r2: Share | Several[Share] = 0.1
    """The share of the return's variance that the expected return holds."""
    searched: Searched | Several[Searched] = 1
    """How many regressors are tried. The best is kept."""
    pool: Annotated[tuple[Autocorrelation, ...], Field(min_length=1, max_length=20_000)] | None = (
        None
    )
    """Autocorrelations to search among. Each regressor draws one at random."""
    observed_t: Ratio | Several[Ratio] | None = None
    """A t-ratio to judge: it gets a p-value and the number of searches that explain it away."""
    search_limit: int = Field(1000, ge=1, le=10_000)
    """The most searches tried in explaining it away."""
    standard_errors: StandardErrors | Several[StandardErrors] = "newey_west"
    """The standard error in the t-ratio."""
    lags: Lags | Several[Lags | None] | None = None
    """Newey-West lags. Null takes the last of 12 residual autocorrelations that is significant."""
    remedy: Remedy | Several[Remedy] = "none"
    """Subtract the regressor's trailing mean, or add the lagged return to the regression."""
    detrend_window: int = Field(12, ge=1, le=1000)
    """Periods in that trailing mean."""
    significance: float = Field(0.05, ge=0.001, le=0.5)
    """The size of the two-sided test."""
    trials: int = Field(10_000, ge=100, le=100_000_000)
    """Simulated samples for each row."""
