"""The quantile analysis in plain sentences."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from tailcast.analyses.quantile.model import QuantileModel
from tailcast.analyses.quantile.spec import QuantileSpec
from tailcast.core.specs import BENCHMARK
from tailcast.data.names import listing
from tailcast.evaluation.breaches import FEW_BREACHES, SIZE, expected_breaches
from tailcast.forecasting.measures import Output
from tailcast.forecasting.tracks import Track
from tailcast.forecasting.walk import Walk
from tailcast.presentation.charts.units import Units
from tailcast.presentation.wording import coverage_verdict, fixed, level_name, percent

# As a share of the range of the quantiles served.
_NOTABLE_MOVE = 0.05


def _shown(spec: QuantileSpec) -> list[float]:
    """The outermost levels, and the median."""
    return [level for level in spec.levels if level in (spec.levels[0], 0.5, spec.levels[-1])]


def _forecast(spec: QuantileSpec, track: Track) -> str:
    show = Units.named(track.series.unit).show
    return ", ".join(
        f"{show(track.newest(Output('quantile', level)))} at {level_name(level)}"
        for level in _shown(spec)
    )


def forecast_findings(spec: QuantileSpec, walk: Walk, method: str) -> Iterator[str]:
    """The current forecast of `method`, and the benchmark's."""
    if track := walk.newest(method):
        period, quantiles = track.newest_period(), _forecast(spec, track)
        yield f"For {period}, the method {method} forecasts the quantiles {quantiles}."
        if benchmark := walk.newest(BENCHMARK):
            yield f"The window's own quantiles are {_forecast(spec, benchmark)}."


def predictor_findings(spec: QuantileSpec, tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    """How many predictors move some quantile, and how many the mean."""
    tested, ols = (
        t[t["term"].isin(spec.predictors)] for t in (tables["significance"], tables["ols"])
    )
    if tested.empty:
        return
    found = tested[tested["bonferroni_p"] <= SIZE].sort_values("bonferroni_p", kind="stable")
    named = ", ".join(
        f"{term} (most clearly at {level_name(level)})"
        for term, level in zip(found["term"], found["strongest_level"], strict=True)
    )
    yield (
        f"In sample, {len(found)} of {len(tested)} predictors move some quantile at the 5% level, "
        f"allowing for the number of levels{': ' + named if named else ''}. "
        f"For the mean, by least squares, it is {(ols['p_value'] <= SIZE).sum()} of {len(ols)}."
    )
    if len(found) and len(tested) > 1:
        clear = found["term"][found["bonferroni_p"] * len(tested) <= SIZE]
        yield (
            f"Allowing also for the {len(tested)} predictors tried, those that move some quantile "
            f"are: {', '.join(clear) or 'none'}."
        )


def backtest_findings(spec: QuantileSpec, scores: pd.DataFrame, method: str) -> Iterator[str]:
    """The tick loss that `method` saved, and whether its coverage held."""
    own = scores[scores["method"] == method]
    if own.empty:
        return
    shown = own[own["level"].isin(_shown(spec))].dropna(subset="skill")
    if len(shown):
        saved = ", ".join(
            f"{percent(skill)} at {level_name(level)}"
            for skill, level in zip(shown["skill"], shown["level"], strict=True)
        )
        yield (
            f"Over {own['n'].max()} backtest forecasts, {method} saved {saved} of the "
            "prevailing quantile's tick loss. The encompassing analysis tests whether that is luck."
        )
    yield coverage_verdict(own, SIZE)


def thin_tail_warnings(spec: QuantileSpec, walk: Walk) -> Iterator[str]:
    """Says so when the shortest window has few rows beyond the outermost level."""
    shortest = min(
        int((steps.stops - steps.starts).min()) for steps in walk.plan.steps.values() if len(steps)
    )
    level = min(spec.levels, key=lambda level: min(level, 1 - level))
    if (expected := expected_breaches(level, shortest)) < FEW_BREACHES:
        yield (
            f"The shortest window has {shortest} rows, so only about {fixed(expected, 1)} lie "
            f"beyond the {level_name(level)} quantile, and its fit is unreliable. Lengthen the "
            "window or use a less extreme level."
        )


def reshaping_warnings(walk: Walk) -> Iterator[str]:
    """Says so when a current forecast is far from the model's own quantiles, once sorted."""
    reshaped = []
    for model in walk.plan.roster.of_kind(QuantileModel):
        if not model.is_benchmark and (track := walk.newest(model.method)):
            served, ordered = track.values[-1], np.sort(track.raw_values[-1])
            if np.abs(served - ordered).max() > _NOTABLE_MOVE * np.ptp(served):
                reshaped.append(model.method)
    if reshaped:
        yield (
            f"The current quantiles of {listing(reshaped, 4)} crossed, bunched or drifted, as "
            "they can after an extreme return. They were respaced towards the window's own "
            "shape; raw_value has the model's."
        )
