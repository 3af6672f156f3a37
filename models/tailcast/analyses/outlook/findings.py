"""The outlook in plain sentences."""

from collections.abc import Iterator, Mapping

import pandas as pd

from tailcast.analyses.outlook.forecaster import Outlook
from tailcast.analyses.outlook.spec import OutlookSpec
from tailcast.evaluation.breaches import SIZE
from tailcast.forecasting.measures import Output
from tailcast.forecasting.walk import Walk
from tailcast.presentation.wording import chance_text, coverage_verdict, level_name

# Expected outcomes beyond a level, among those that do not overlap.
_FEW_OUTCOMES = 0.25


def forecast_findings(spec: OutlookSpec, walk: Walk) -> Iterator[str]:
    if (track := walk.newest("outlook")) is None:
        return
    values = {output: track.newest(output) for output in track.outputs}
    level = min(spec.levels, key=lambda level: abs(level - 0.05))
    for horizon in dict.fromkeys((spec.horizons[0], spec.horizons[-1])):
        mean, volatility, p_loss = (
            values[Output(measure, None, horizon)] for measure in ("mean", "volatility", "p_loss")
        )
        period = track.newest_period(horizon)
        shortfall = values.get(Output("expected_shortfall", level, horizon))
        yield (
            f"{'For' if horizon == 1 else f'Over the {horizon} periods to'} {period}, the outlook "
            f"is a mean of {mean:.2g} with a volatility of {volatility:.3g} and a {p_loss:.0%} "
            f"chance of a loss. The {level_name(level)} quantile is "
            f"{values[Output('quantile', level, horizon)]:.3g}"
            + ("." if shortfall is None else f", and the mean below it {shortfall:.3g}.")
        )


def driver_findings(tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    drivers, weights = tables["drivers"], tables["weights"]
    if drivers.empty:
        return
    newest = weights[weights["origin"] == weights["origin"].iloc[-1]]
    shares = ", ".join(
        f"{row['component']} {row['weight']:.0%}" for row in newest.to_dict("records")
    )
    ratio = drivers["effect"][drivers["measure"] == "volatility"].to_numpy()[1:].prod()
    yield f"Volatility is {ratio:.2f} times its long-run level, from the weights {shares}."
    predictors = drivers[drivers["source"] == "predictor"]
    likely = predictors[predictors["probability"] > 0.75]
    for term, measure in zip(likely["term"], likely["measure"], strict=True):
        yield f"The predictor {term} has probably helped to forecast the {measure}."
    if len(predictors) and likely.empty:
        yield "No single predictor has clearly helped so far."


def backtest_findings(spec: OutlookSpec, tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    compared, scores = (
        table[table["horizon"] == spec.horizons[0]]
        for table in (tables["comparisons"], tables["scores"])
    )
    tails = compared["score"] == "tail_tick"
    what = "tick loss at 5, 10, 90 and 95%" if tails.any() else "tick loss"
    for row in compared[tails if tails.any() else compared["score"] == "mean_tick"].to_dict(
        "records"
    ):
        yield (
            f"The outlook's {what} is {abs(row['saved']):.1%} "
            f"{'below' if row['saved'] > 0 else 'above'} that of {row['benchmark']} over "
            f"{row['n']} forecasts, {chance_text(row['p_value'])}."
        )
    if len(own := scores[scores["method"] == "outlook"]):
        # Bonferroni's size, since any of the levels could fail by chance.
        yield coverage_verdict(own, SIZE / len(spec.levels))


def outlook_warnings(spec: OutlookSpec, outlook: Outlook) -> Iterator[str]:
    """Name the horizons whose far tails the data say little about."""
    rows = min(len(outlook.design), spec.estimation.size or len(outlook.design))
    tail = min(spec.levels[0], 1 - spec.levels[-1])
    if thin := [str(h) for h in spec.horizons if rows / h * tail < _FEW_OUTCOMES]:
        yield (
            f"With {rows} rows, the outermost levels at horizon{'s' * (len(thin) > 1)} "
            f"{', '.join(thin)} rest mostly on the assumed skewed t shape."
        )
