"""The score tables of a backtest or of a saved model's record, made the same way for both."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from tailcast.core.inputs import Inputs
from tailcast.core.specs import Backtest, ForecastSpec
from tailcast.data.calendars import label
from tailcast.data.names import listing
from tailcast.engine.analysis import Forecasting
from tailcast.engine.books import goes_by_series, scores_by_series
from tailcast.engine.hindsight import hindsight_table
from tailcast.evaluation.pairing import Forecasts
from tailcast.evaluation.scorebook import Scorebook
from tailcast.evaluation.scores import (
    POINT_MEASURES,
    coverage_seconds,
    cumulative_loss,
    point_scores,
    quantile_scores,
    shortfall_scores,
)
from tailcast.forecasting.methods import Roster
from tailcast.forecasting.plan import Plan
from tailcast.numerics.execution import Execution
from tailcast.presentation.wording import few_breaches_text

Scorer = Callable[[Scorebook], pd.DataFrame]


def _squared_errors(book: Scorebook) -> pd.DataFrame:
    return point_scores(book.scored(*POINT_MEASURES))


def _by_subperiod(score: Scorer, backtest: Backtest, book: Scorebook) -> pd.DataFrame:
    """An open end is that of the backtest."""
    ends = [each.dates()[-1] for each in map(Forecasts.known, book.forecasts) if len(each)]
    parts = []
    for span in backtest.subperiods:
        part = score(book.within(span))
        if "start" not in part:
            part.insert(0, "end", span.end or (label(max(ends)) if ends else backtest.start))
            part.insert(0, "start", span.start or backtest.start)
        parts.append(part)
    return pd.concat(parts, ignore_index=True)


def scorers(
    analysis: Forecasting[Any], spec: ForecastSpec, inputs: Inputs, roster: Roster
) -> dict[str, Scorer]:
    """How to make each score table, by name. A spec with no backtest has none."""
    if spec.backtest is None:
        return {}
    measures = {output.measure for each in roster.forecasters for output in each.outputs}
    has_quantiles = "quantile" in measures
    made: dict[str, Scorer] = {"scores": quantile_scores if has_quantiles else _squared_errors}
    if "expected_shortfall" in measures:
        made["shortfall_scores"] = shortfall_scores
    for name, score in analysis.scores.items():
        own = partial(scores_by_series, score) if goes_by_series(analysis, spec) else score
        made[name] = partial(own, spec, inputs)
    if spec.backtest.subperiods:
        made |= {
            f"subperiod_{name}": partial(_by_subperiod, score, spec.backtest)
            for name, score in made.items()
        }
    if has_quantiles:
        made["cumulative_loss"] = cumulative_loss
    return made


def is_of_first_run(table: str) -> bool:
    """Whether only a whole backtest makes it, so that a saved model's later runs cannot."""
    return table == "hindsight" or table.startswith("latest_")


def score_tables(
    wanted: Mapping[str, Scorer], book: Scorebook, latest: Scorebook | None, execution: Execution
) -> dict[str, pd.DataFrame]:
    """With `latest`, the main tables come again as a backtest on today's data would give them."""
    work = {name: (score, book) for name, score in wanted.items()}
    if latest:
        main = (name for name in wanted if not name.startswith(("subperiod_", "cumulative_")))
        work |= {f"latest_{name}": (wanted[name], latest) for name in main}
    stages = execution.stages([1] * len(work))
    scores = {
        name: score(replace(own, execution=stage))
        for (name, (score, own)), stage in zip(work.items(), stages, strict=True)
    }
    return scores | ({"hindsight": hindsight_table(book, latest)} if latest else {})


def scoring_seconds(spec: ForecastSpec, plan: Plan) -> float:
    """About how long the tables take, most of it for the coverage tests."""
    if spec.backtest is None or not plan.backtests:
        return 0.0
    outputs = {output for forecaster in plan.steps for output in forecaster.outputs}
    levels = sum(output.measure == "quantile" for output in outputs)
    origins, methods = max(map(len, plan.steps.values())), len(plan.steps)
    once = levels * coverage_seconds(origins, methods) + 2e-4 * methods * len(outputs)
    return (1 + len(spec.backtest.subperiods)) * once + 1e-6 * origins * methods * len(outputs)


def scoring_warnings(backtest: Backtest, book: Scorebook) -> Iterator[str]:
    """The subperiods that could not be scored."""
    for position, span in enumerate(backtest.subperiods):
        if not any(len(each.known()) for each in book.within(span).forecasts):
            yield (
                f"backtest.subperiods.{position} holds no forecast with an outcome, so it has no "
                "scores. Move it inside the backtest."
            )


def scoring_findings(book: Scorebook) -> Iterator[str]:
    """What the backtest cannot judge for any series, and which series it can judge less."""
    scored = list(book.scored("quantile"))
    judged = {(each.series, each.output) for each in scored if not each.has_few_breaches}
    for_some = {output for _, output in judged}
    if thin := [each.output for each in scored if each.output not in for_some]:
        yield few_breaches_text(thin, for_some)
    lacking = (e for e in scored if e.output in for_some and (e.series, e.output) not in judged)
    if short := dict.fromkeys(each.series for each in lacking):
        yield (
            f"The backtest of {listing(short)} is too short to judge some levels that are judged "
            "for other series. See few_breaches in the scores."
        )
