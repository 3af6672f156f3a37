"""The `news` spec and its priors."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tailcast.core.needs import Need, Role, Target
from tailcast.core.specs import Expression, Fields, ForecastSpec, Levels
from tailcast.data.units import Unit

Quarter = Annotated[str, Field(pattern=r"^[12][0-9]{3}Q[1-4]$")]
Location = Annotated[float, Field(ge=-100, le=100)]
Scale = Annotated[float, Field(ge=0.001, le=100)]
Staying = Annotated[float, Field(ge=0.001, le=0.999)]
Accuracy = Annotated[float, Field(ge=0.5, le=0.999)]
Variant = Literal["news", "no_news", "no_survey"]
"""The paper's three models, which are the methods' names."""


def uses_survey(variant: Variant) -> bool:
    """Whether it reads the survey, and so has a `chi`, `bias` and `sigma_z` to report."""
    return variant != "no_survey"


class Normal(Fields):
    """A prior for a mean or a bias."""

    mean: Location
    sd: Scale


class LogNormal(Fields):
    """A prior for a standard deviation."""

    median: Scale
    log_sd: float = Field(ge=0.001, le=3)
    """The standard deviation of the logarithm."""


class Beta(Fields):
    """A prior for a probability."""

    a: float = Field(ge=0.5, le=1e6)
    """For a staying probability, the quarters seen to stay."""
    b: float = Field(ge=0.5, le=1e6)
    """For a staying probability, the quarters seen to leave."""


def centre_and_spread(prior: Normal | float) -> tuple[float, float]:
    """The mean and standard deviation, which is zero for a fixed value."""
    return (prior.mean, prior.sd) if isinstance(prior, Normal) else (prior, 0.0)


class Priors(Fields):
    """Independent, but for mu1 > mu2. A number fixes its parameter.

    The defaults are worth about ten years of US quarterly growth in percent.
    """

    mu1: Normal | Location = Normal(mean=0.85, sd=0.25)
    """Mean growth in an expansion."""
    mu2: Normal | Location = Normal(mean=-0.3, sd=0.35)
    """Mean growth in a recession."""
    sigma1: LogNormal | Scale = LogNormal(median=0.65, log_sd=0.3)
    """The standard deviation of growth in an expansion."""
    sigma2: LogNormal | Scale = LogNormal(median=0.9, log_sd=0.3)
    """The standard deviation of growth in a recession."""
    q11: Beta | Staying = Beta(a=32, b=2)
    """The probability that an expansion goes on."""
    q22: Beta | Staying = Beta(a=4.5, b=1.5)
    """The probability that a recession goes on."""
    chi: Beta = Beta(a=3, b=2)
    """The prior of 2 chi - 1, chi being the accuracy of news. `news_accuracy` fixes it."""
    bias: Normal | Location = Normal(mean=0, sd=0.3)
    """The survey's optimism, on the probit scale."""
    sigma_z: LogNormal | Scale = LogNormal(median=0.35, log_sd=0.5)
    """The survey's noise, on the probit scale."""

    @model_validator(mode="after")
    def _expansion_grows_faster(self) -> Self:
        (high, high_sd), (low, low_sd) = centre_and_spread(self.mu1), centre_and_spread(self.mu2)
        if high - low <= -math.hypot(high_sd, low_sd):
            raise ValueError("state 1 is the expansion, so centre mu1 above mu2")
        return self


class NewsSpec(ForecastSpec):
    """Quarterly growth, an optional survey of recession risk, and the priors."""

    growth: Expression
    """Real growth in percent a quarter, not annualised: `100 * logdiff(gdp)`."""
    survey: Expression | None = None
    """The probability, 0 to 1, of a fall in output next quarter, dated by the survey's quarter."""
    survey_dated_by: Literal["survey_quarter", "forecast_quarter"] = "survey_quarter"
    """How your own file is dated. The Philadelphia Fed's files are recognised either way."""
    news_accuracy: Literal["learned"] | Accuracy = "learned"
    """How often news names the next state rightly. 0.5 means that there is no news."""
    exclude: tuple[Quarter, ...] = Field(("2020Q2", "2020Q3"), max_length=200)
    """Quarters whose growth is treated as missing. Their survey still counts."""
    particles: int = Field(10_000, ge=100, le=500_000)
    """Parameter draws carried through time, rounded up to a multiple of ten."""
    priors: Priors = Priors()
    compare: bool = True
    """With a survey, also run the variants without news and without the survey."""
    wait_for_growth: bool = False
    """Leave out a newest quarter that has its survey but no growth yet."""
    survey_clip: float = Field(0.005, ge=1e-9, le=0.1)
    """Survey values are kept this far from 0 and 1, where the probit is infinite."""
    levels: Levels = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
    """The quantiles of next quarter's growth to forecast."""
    sentiment: Expression | None = None
    """A quarterly series to correlate with the probability of bad news. It is never fitted."""
    recessions: Expression | None = None
    """1 in a recession quarter and 0 outside, such as NBER dates. Only used for scoring."""
    unit: Unit = "percent"
    """It only labels growth whose unit the data do not show: the priors fix the unit."""

    @model_validator(mode="after")
    def _news_needs_a_survey(self) -> Self:
        if self.survey is None and self.news_accuracy not in ("learned", 0.5):
            raise ValueError("news is seen only through a survey; add one or drop news_accuracy")
        return self

    def series(self) -> dict[str, Target]:
        dated = (("p_recession", "recessions"),) if self.recessions else ()
        growth = Target("growth", measured_by=dated, excluded=self.exclude, is_return=False)
        return {"target": growth}

    def needs(self) -> Iterator[Need]:
        yield Need("growth", self.growth)
        if self.survey:
            is_ahead = self.survey_dated_by == "forecast_quarter"
            yield Need("survey", self.survey, Role.SURVEY_DATED_AHEAD if is_ahead else Role.SURVEY)
        if self.sentiment:
            yield Need("sentiment", self.sentiment, Role.COMPANION)
        if self.recessions:
            yield Need("recessions", self.recessions, Role.COMPANION)
