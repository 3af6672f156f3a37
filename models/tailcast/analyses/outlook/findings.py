"""The outlook in plain sentences."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from tailcast.analyses.outlook.explanation import DriverRow
from tailcast.analyses.outlook.forecaster import Outlook
from tailcast.analyses.outlook.marks import UNMARKED
from tailcast.analyses.outlook.spec import AsksOutlook, OutlookSpec
from tailcast.data.names import listing
from tailcast.evaluation.breaches import SIZE
from tailcast.forecasting.measures import Output
from tailcast.forecasting.walk import Walk
from tailcast.presentation.charts.units import Units
from tailcast.presentation.wording import (
    chance,
    chance_text,
    coverage_verdict,
    fixed,
    level_name,
    percent,
    sentence,
    span,
)

# Expected outcomes beyond a level, among those that do not overlap.
_FEW_OUTCOMES = 0.25
_YOUNG = 24


def forecast_findings(spec: OutlookSpec, walk: Walk) -> Iterator[str]:
    """The current forecast at the first and last horizon."""
    if (track := walk.newest("outlook")) is None:
        return
    show = Units.named(track.series.unit).show
    values = {output: track.newest(output) for output in track.outputs}
    level = min(spec.levels, key=lambda level: abs(level - 0.05))
    for horizon in dict.fromkeys((spec.horizons[0], spec.horizons[-1])):
        mean, volatility, p_loss = (
            values[Output(measure, None, horizon)] for measure in ("mean", "volatility", "p_loss")
        )
        period = track.newest_period(horizon)
        shortfall = values.get(Output("expected_shortfall", level, horizon))
        yield (
            f"{sentence(span(horizon, period))}, the outlook is a mean of {show(mean)} with a "
            f"volatility of {show(volatility)}, and the chance of a loss is {chance(p_loss)}. The "
            f"{level_name(level)} quantile is {show(values[Output('quantile', level, horizon)])}"
            + ("." if shortfall is None else f", and the mean below it {show(shortfall)}.")
        )


def driver_findings(tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    """What moves the volatility, and which predictors have helped."""
    if tables["drivers"].empty:
        return
    drivers = [DriverRow(*row) for row in tables["drivers"].to_numpy(object)]
    pulls = [row.effect for row in drivers if row.measure == "volatility"][1:]
    components = [row.term for row in drivers if row.source == "component"]
    weights = tables["weights"]["weight"].to_numpy()[-len(components) :]
    shares = ", ".join(f"{name} {percent(w)}" for name, w in zip(components, weights, strict=True))
    ratio = math.prod(pulls)
    yield f"Volatility is {fixed(ratio)} times its long-run level, from the weights {shares}."
    predictors = [row for row in drivers if row.source == "predictor"]
    likely = [row for row in predictors if (row.probability or 0) > 0.75]
    for row in likely:
        yield f"The predictor {row.term} has probably helped to forecast the {row.measure}."
    if predictors and not likely:
        yield "No single predictor has clearly helped so far."


def _failing(scores: pd.DataFrame) -> pd.DataFrame:
    is_own_loss = (scores["method"] == "outlook") & (scores["level"] < 0.5)
    return scores[is_own_loss & scores["zone"].isin(["amber", "red"])]


def backtest_findings(spec: AsksOutlook, tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    """The loss against each benchmark at the first horizon, and the verdicts at every horizon."""
    compared = tables["comparisons"][tables["comparisons"]["horizon"] == spec.horizons[0]]
    tails = compared["score"] == "tail_tick"
    what = "tick loss at 5, 10, 90 and 95%" if tails.any() else "tick loss"
    shown = compared[tails if tails.any() else compared["score"] == "mean_tick"]
    for row in shown.to_dict("records"):
        yield (
            f"The outlook's {what} is {percent(abs(row['saved']))} "
            f"{'below' if row['saved'] > 0 else 'above'} that of {row['benchmark']} over "
            f"{row['n']} forecasts, {chance_text(row['p_value'])}."
        )
    scores = tables["scores"][tables["scores"]["method"] == "outlook"]
    for horizon, own in scores.groupby("horizon"):
        # Bonferroni's size, since any of the levels could fail by chance.
        verdict = coverage_verdict(own, SIZE / len(spec.levels))
        yield f"At horizon {horizon!s}: {verdict}"
    failed = [
        f"the {level_name(row['level'])} {name} at horizon {row['horizon']} ({row['zone']})"
        for table, name in (("scores", "quantile"), ("shortfall_scores", "shortfall"))
        if table in tables
        for row in _failing(tables[table]).to_dict("records")
    ]
    if failed:
        yield f"Taken one at a time, these showed too little risk: {listing(failed, len(failed))}."


def outlook_warnings(spec: OutlookSpec, outlook: Outlook) -> Iterator[str]:
    """Say if the series is young or stale, and name the horizons whose tails it hardly shows."""
    if outlook.marks is not None and outlook.marks[-1] != UNMARKED:
        yield (
            "The returns move in only one month of each quarter. That month is given the whole "
            "quarter's risk, and the others keep an average month's, though they may not move."
        )
    rows = min(len(outlook.design), spec.estimation.size or len(outlook.design))
    if rows < _YOUNG:
        yield (
            f"With only {rows} rows the forecast is mostly the prior, widened for what is unknown, "
            "and it has only those benchmarks that so few rows allow."
        )
    tail = min(spec.levels[0], 1 - spec.levels[-1])
    if thin := [str(h) for h in spec.horizons if rows / h * tail < _FEW_OUTCOMES]:
        yield (
            f"With {rows} rows, the outermost levels at horizon{'s' * (len(thin) > 1)} "
            f"{', '.join(thin)} rest mostly on the assumed skewed t shape."
        )
