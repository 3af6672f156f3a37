"""Line up growth and the survey, and refuse series that are not what the model expects."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailcast.analyses.news.spec import LogNormal, NewsSpec, centre_and_spread
from tailcast.core.inputs import Inputs
from tailcast.data.alignment import aligned, coverage_text, require_no_gap
from tailcast.data.calendars import frequency_of, from_ordinals, label, labels, ordinals
from tailcast.data.checks import require_variation
from tailcast.data.names import listing
from tailcast.errors import InputError
from tailcast.forecasting.design import Design
from tailcast.forecasting.series import Series
from tailcast.numerics.arrays import Bools, Floats

FEWEST_QUARTERS = 8
# How many prior standard deviations typical growth may lie above the prior mean of mu1.
DOUBTFUL, IMPLAUSIBLE = 3.0, 5.0
GROWTH_FIX = (
    "Give growth in percent a quarter, not annualised, such as 100 * logdiff(gdp), or set priors "
    "in the series' own unit."
)


@dataclass(frozen=True, eq=False)
class Quarters(Design):
    """`target` is growth, NaN where it is excluded or not yet out.

    With a survey there is one regressor: `regressors[t + 1]` is the survey taken in `periods[t]`.
    """

    excluded: Bools
    awaits_growth: bool
    """Whether the last quarter has only its survey."""

    @property
    def last_row(self) -> int:
        # A quarter without a survey is filtered on growth alone, so it never blocks a forecast.
        return len(self)

    @property
    def survey(self) -> Floats:
        """By `periods`; NaN where there is none."""
        return self.regressors[1:, 0] if self.names else np.full(len(self), np.nan)


def _quarterly(inputs: Inputs, field: str) -> pd.Series:
    series = inputs.series[field]
    if (frequency := frequency_of(series.index)) != "quarterly":
        fix = '100 * logdiff(quarterly(x, "mean"))' if field == "growth" else 'quarterly(x, "mean")'
        raise InputError(f"{field} is {frequency}, but the model is quarterly. Use {fix}.")
    if series.isna().all():
        raise InputError(f"{field} has no values.")
    return series.dropna()


def _prior_distance(spec: NewsSpec, growth: Floats) -> float:
    """How far typical growth lies outside the two states' prior means."""
    typical = float(np.nanmedian(growth))
    (high, high_sd), (low, low_sd) = map(centre_and_spread, (spec.priors.mu1, spec.priors.mu2))
    # A tight or fixed prior must not make ordinary sampling noise look like another unit.
    least = _prior_sigma(spec) / 3
    return max((typical - high) / max(high_sd, least), (low - typical) / max(low_sd, least))


def _prior_sigma(spec: NewsSpec) -> float:
    sigma = spec.priors.sigma1
    return sigma.median if isinstance(sigma, LogNormal) else sigma


def _check_growth(spec: NewsSpec, growth: Floats, periods: pd.PeriodIndex) -> None:
    seen = growth[~np.isnan(growth)]
    if len(seen) < FEWEST_QUARTERS:
        raise InputError(
            f"growth has {len(seen)} usable quarters and needs at least {FEWEST_QUARTERS}. Widen "
            "the sample or exclude fewer quarters."
        )
    require_variation("growth", seen)
    sigma = _prior_sigma(spec)
    if _prior_distance(spec, seen) > IMPLAUSIBLE or seen.std() < sigma / 10:
        raise InputError(
            f"growth has a median of {np.median(seen):.3g} and a standard deviation of "
            f"{seen.std():.3g}, far from the priors' {centre_and_spread(spec.priors.mu1)[0]:.3g} "
            f"and {sigma:.3g}. {GROWTH_FIX}"
        )
    worst = int(np.nanargmax(np.abs(growth - np.median(seen))))
    if abs(growth[worst] - np.median(seen)) > 100 * max(sigma, np.median(np.abs(seen))):
        raise InputError(
            f"growth is {growth[worst]:.4g} in {label(periods[worst])}, which looks like a break "
            "in the series, such as a new base year. Correct it, or list the quarter in exclude."
        )


def _check_survey(survey: Floats, periods: pd.PeriodIndex) -> None:
    if np.isnan(survey).all():
        raise InputError(
            f"survey has no value from {label(periods[0])} to {label(periods[-1])}. Move the "
            "sample, or leave the survey out."
        )
    if len(outside := np.flatnonzero((survey < 0) | (survey > 1))):
        in_percent = np.nanmin(survey) >= 0 and np.nanmax(survey) <= 100
        fix = " It looks like percent: divide it by 100, as in spf.recess2 / 100."
        raise InputError(
            f"survey is {survey[outside[0]]:.4g} in {label(periods[outside[0]])}, but must be a "
            f"probability from 0 to 1.{fix if in_percent else ''}"
        )
    if np.count_nonzero(~np.isnan(survey)) >= FEWEST_QUARTERS:
        require_variation("survey", survey[~np.isnan(survey)])


def companion(inputs: Inputs, field: str, periods: pd.PeriodIndex) -> Floats:
    """`sentiment` or `recessions` at the periods; NaN where it is missing or was not given."""
    if field not in inputs.series:
        return np.full(len(periods), np.nan)
    return aligned(_quarterly(inputs, field), periods)


def _check_companions(inputs: Inputs, periods: pd.PeriodIndex) -> None:
    for field in sorted(inputs.series.keys() & {"sentiment", "recessions"}):
        values = companion(inputs, field, periods)
        values = values[~np.isnan(values)]
        if len(values) < FEWEST_QUARTERS:
            raise InputError(
                f"{field} covers {len(values)} quarters of the sample and needs at least "
                f"{FEWEST_QUARTERS}. Widen the sample or leave it out."
            )
        if field == "sentiment":
            require_variation(field, values)
        elif not np.isin(values, (0, 1)).all():
            raise InputError(
                "recessions must be 0 or 1 in every quarter. From monthly dates, use "
                'quarterly(x, "mean") > 0.5.'
            )


def build_quarters(spec: NewsSpec, inputs: Inputs, series: Series) -> Quarters:
    """The quarters to fit, or an `InputError` for data that are not what the model expects."""
    growth = _quarterly(inputs, "growth")
    survey = _quarterly(inputs, "survey") if spec.survey else None
    first, last = spec.sample.bounds("quarterly")
    start, end = int(ordinals(growth.index)[0]), int(ordinals(growth.index)[-1])
    newest = end
    if survey is not None:
        if spec.sample.start is None:
            start = max(start, int(ordinals(survey.index)[0]))
        if not spec.wait_for_growth and end + 1 in ordinals(survey.index):
            newest += 1
    rows = np.arange(max(start, first), min(newest, last) + 1)
    if not len(rows):
        spans = coverage_text({"growth": growth} | ({} if survey is None else {"survey": survey}))
        raise InputError(f"The sample holds no quarter to fit: {spans}.")
    periods = from_ordinals(rows, "quarterly")
    origins = from_ordinals(np.append(rows[0] - 1, rows), "quarterly")
    target, published = aligned(series.returns, periods), ~np.isnan(aligned(growth, periods))
    excluded = np.isin(labels(periods), spec.exclude)
    needed = ~excluded & (rows <= end)
    require_no_gap("growth", target[needed], periods[needed])
    _check_growth(spec, target, periods)
    _check_companions(inputs, periods)
    regressors, names = np.empty((len(origins), 0)), ("survey",) if spec.survey else ()
    if survey is not None:
        regressors = aligned(survey, origins)[:, None]
        _check_survey(regressors[1:, 0], periods)
    return Quarters(
        periods, origins, target, regressors, names, series, excluded & published, not published[-1]
    )


def data_findings(spec: NewsSpec, inputs: Inputs, quarters: Quarters) -> Iterator[str]:
    """What was done with the quarters that are not ordinary."""
    periods, survey = quarters.periods, quarters.survey

    def named(chosen: Bools) -> str:
        return listing(labels(periods[chosen]), 4)

    if "survey" in inputs.redated:
        yield (
            "The survey came dated by the quarter forecast, and was moved back one quarter to "
            "when it was taken."
        )
    if quarters.excluded.any():
        yield (
            f"Growth in {named(quarters.excluded)} is treated as missing, so that it "
            "does not redefine the recession state, and is left out of the growth scores. That "
            'choice is hindsight; "exclude": [] undoes it.'
        )
    if quarters.awaits_growth:
        yield (
            f"{label(periods[-1])} has its survey but no growth yet. Its probabilities, and the "
            "forecast from it, rest on the survey and will change when growth is published."
        )
    if spec.survey and np.isnan(survey).any():
        yield f"There is no survey in {named(np.isnan(survey))}; growth alone is used."
    if (clipped := np.abs(survey - 0.5) > 0.5 - spec.survey_clip).any():
        yield (
            f"The survey in {named(clipped)} is moved to {spec.survey_clip:g} from 0 or "
            "1, since the model allows no certainty."
        )


def data_warnings(spec: NewsSpec, inputs: Inputs, quarters: Quarters) -> Iterator[str]:
    """Signs of a wrong unit, direction or dating that are too weak to refuse."""
    periods, survey = quarters.periods, quarters.survey
    if _prior_distance(spec, quarters.target) > DOUBTFUL:
        median = np.nanmedian(quarters.target)
        yield f"Median growth of {median:.3g} is far from the priors. {GROWTH_FIX}"
    if not spec.survey:
        return
    if "anxious_index" in spec.survey and "survey" not in inputs.redated:
        yield (
            "The anxious index is taken as dated by survey quarter. If it was copied out of the "
            'Philadelphia Fed\'s chart file, set "survey_dated_by": "forecast_quarter".'
        )
    if np.nanmedian(survey) > 0.5:
        yield (
            "The survey is above one half in most quarters. It must be the probability of a "
            "fall in output; if yours is that of a rise, use 1 - x."
        )
    if np.nanmax(survey) < 0.02:
        yield "The survey never reaches 0.02. Check that it was divided by 100 only once."
    if np.isnan(survey[-1]):
        yield (
            f"The survey ends in {label(periods[~np.isnan(survey)][-1])}, so the current "
            "forecast has no news in it. Update the survey."
        )
    surveyed = _quarterly(inputs, "survey").index[-1]
    if quarters.awaits_growth and spec.sample.end is None and surveyed > periods[-1]:
        yield (
            f"The survey runs to {label(surveyed)} but growth ends in {label(periods[-2])}, so "
            f"surveys after {label(periods[-1])} are not used. Update growth."
        )
