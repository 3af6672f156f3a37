"""The quantile analysis in plain sentences."""

from collections.abc import Iterator, Mapping

import pandas as pd

from tailcast.analyses.quantile.spec import QuantileSpec
from tailcast.data.calendars import label
from tailcast.numerics.coverage import SIZE
from tailcast.numerics.tracks import Track
from tailcast.numerics.walk_forward import Walk

_FEW_HITS = 5


def _percent(level: float) -> str:
    return f"{100 * level:g}%"


def _shown(spec: QuantileSpec) -> list[int]:
    """The positions of the outermost levels, and of the median."""
    last = len(spec.levels) - 1
    return [a for a, level in enumerate(spec.levels) if a in (0, last) or level == 0.5]


def _forecast(spec: QuantileSpec, track: Track) -> str:
    return ", ".join(
        f"{track.values[0, a]:.3g} at {_percent(spec.levels[a])}" for a in _shown(spec)
    )


def forecast_findings(spec: QuantileSpec, walk: Walk, method: str) -> Iterator[str]:
    current = {track.method: track for track in walk.current if len(track.origins)}
    if method in current:
        period, quantiles = label(current[method].periods()[0]), _forecast(spec, current[method])
        yield f"For {period}, the method {method} forecasts the quantiles {quantiles}."
        if "prevailing" in current:
            yield f"The window's own quantiles are {_forecast(spec, current['prevailing'])}."


def predictor_findings(spec: QuantileSpec, tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    tested, ols = (
        t[t["term"].isin(spec.predictors)] for t in (tables["significance"], tables["ols"])
    )
    if tested.empty:
        return
    found = tested[tested["bonferroni_p"] <= SIZE].sort_values("bonferroni_p", kind="stable")
    named = ", ".join(
        f"{term} (most clearly at {_percent(level)})"
        for term, level in zip(found["term"], found["strongest_level"], strict=True)
    )
    yield (
        f"In sample, {len(found)} of {len(tested)} predictors move some quantile at the 5% level, "
        f"allowing for the number of levels but not of predictors{': ' + named if named else ''}. "
        f"For the mean, by least squares, it is {(ols['p_value'] <= SIZE).sum()} of {len(ols)}."
    )


def backtest_findings(spec: QuantileSpec, scores: pd.DataFrame, method: str) -> Iterator[str]:
    own = scores[scores["method"] == method]
    if own.empty:
        return
    shown = own[own["level"].isin([spec.levels[a] for a in _shown(spec)])].dropna(subset="skill")
    if len(shown):
        saved = zip(shown["skill"], shown["level"], strict=True)
        yield (
            f"Over {own['n'].max()} backtest forecasts, {method} saved "
            f"{', '.join(f'{skill:.1%} at {_percent(level)}' for skill, level in saved)} of the "
            "prevailing quantile's tick loss. The encompassing analysis tests whether that is luck."
        )
    missed = own[own["kupiec_p"] <= SIZE]
    if len(missed):
        rates = ", ".join(
            f"the {_percent(level)} quantile {rate:.1%} of the time"
            for rate, level in zip(missed["coverage"], missed["level"], strict=True)
        )
        yield (
            f"Kupiec's test rejects the coverage of {method} at {len(missed)} of {len(own)} "
            f"levels: returns fell below {rates}."
        )
    else:
        power = own["kupiec_power"].min()
        caution = f" It would catch a doubled breach rate only {power:.0%} of the time." * bool(
            power < 0.8
        )
        yield f"Kupiec's test rejects the coverage of {method} at no level.{caution}"


def thin_tail_warnings(spec: QuantileSpec, walk: Walk) -> Iterator[str]:
    shortest = min(
        int((steps.stops - steps.starts).min()) for steps in walk.plan.steps if len(steps)
    )
    level = min(spec.levels, key=lambda level: min(level, 1 - level))
    if (expected := shortest * min(level, 1 - level)) < _FEW_HITS:
        yield (
            f"The shortest window has {shortest} rows, so only about {expected:.1f} lie beyond the "
            f"{_percent(level)} quantile, and its fit is unreliable. Lengthen the window or use "
            "a less extreme level."
        )
