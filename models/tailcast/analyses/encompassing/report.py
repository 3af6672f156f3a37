"""Run every contest and gather the tables."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from tailcast.analyses.encompassing import findings
from tailcast.analyses.encompassing.confidence_set import (
    MOST_BOOTSTRAPPED,
    bootstrap_p_values,
    distinct_forecasts,
    set_block_length,
    sign_flip_p_values,
)
from tailcast.analyses.encompassing.contests import Lineup, Pair, line_up, output_at
from tailcast.analyses.encompassing.encompass import encompass
from tailcast.analyses.encompassing.fluctuation import Fluctuation, fluctuation_test, without_break
from tailcast.analyses.encompassing.hit_test import is_simulated
from tailcast.analyses.encompassing.rows import (
    ComparisonRow,
    ConfidenceRow,
    EncompassingRow,
    FluctuationRow,
    ScoreRow,
    SourceRow,
    WeightRow,
)
from tailcast.analyses.encompassing.shortfalls import shortfall_tables
from tailcast.analyses.encompassing.sources import Level
from tailcast.analyses.encompassing.spec import EncompassingSpec
from tailcast.core.inputs import Inputs
from tailcast.core.results import Report
from tailcast.core.specs import BENCHMARK
from tailcast.core.tables import from_columns, from_rows, from_runs
from tailcast.data.calendars import ordinals
from tailcast.evaluation.breaches import SIZE, has_few_breaches
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.loss_tests import memory_length
from tailcast.evaluation.losses import loss_of
from tailcast.evaluation.scores import coverage_of
from tailcast.evaluation.zones import quantile_zone
from tailcast.forecasting.design import DesignRow
from tailcast.numerics.execution import Execution


@dataclass
class _Judged:
    """One contest's rows."""

    scores: list[ScoreRow]
    confidence_set: list[ConfidenceRow]
    tests: list[EncompassingRow] = field(default_factory=list)
    weights: list[WeightRow] = field(default_factory=list)
    comparisons: list[ComparisonRow] = field(default_factory=list)
    paths: list[dict[str, Any]] = field(default_factory=list)
    """Each candidate's run of the `fluctuation` table."""


def compare_losses(
    name: str, pair: Pair, window_share: float, draws: Draws
) -> tuple[ComparisonRow, Fluctuation | None]:
    """Whose loss is lower, on average and over time. With no test, there is no path either."""
    _, level, horizon = pair.output
    row = ComparisonRow(name, level, len(pair), pair.losses.mean(), pair.benchmark_losses.mean())
    test = pair.diebold_mariano(draws)
    if np.isnan(test.p_value):
        return row, None
    if test.p_value <= SIZE:
        row = row._replace(better="candidate" if pair.gains.mean() > 0 else "benchmark")
    # A window holds only a share of the blocks, so they are kept shorter than for the mean.
    gap = without_break(pair.forecast - pair.benchmark)
    memory = memory_length(gap, pair.outcomes, horizon, brevity=0.75)
    rolling = fluctuation_test(pair.gains, window_share, memory, horizon, draws)
    row = row._replace(
        diebold_mariano=test.statistic,
        diebold_mariano_p=test.p_value,
        diebold_mariano_asymptotic_p=test.asymptotic_p,
        clark_west_p=pair.clark_west().p_value if level is None else None,
        fluctuation=np.abs(rolling.path).max(),
        fluctuation_p=rolling.p_value,
        window=rolling.window,
    )
    return row, rolling


def _scores(lineup: Lineup, level: Level, seed: int) -> list[ScoreRow]:
    pairs = {name: lineup.pair(level, name) for name in lineup.contests[level]}
    rows = [
        ScoreRow(name, pair.output.measure, level, len(pair), pair.losses.mean(), pair.skill)
        for name, pair in pairs.items()
    ]
    if level is None:
        return rows
    tests = coverage_of(list(pairs.values()), seed, Execution())
    return [
        row._replace(
            hits=pair.hits,
            breaches=pair.breached.sum(),
            few_breaches=pair.has_few_breaches,
            coverage=pair.hits / len(pair),
            zone=quantile_zone(pair),
            kupiec_p=test.kupiec_p,
            christoffersen_p=test.christoffersen_p,
            dq_p=test.dq_p,
        )
        for row, pair, test in zip(rows, pairs.values(), tests, strict=True)
    ]


def _confidence_set(lineup: Lineup, level: Level, draws: Draws) -> list[ConfidenceRow]:
    contest, common = lineup.overlapping(level)
    forecasts = np.stack([lineup.contests[level][name][common] for name in contest])
    outcomes = lineup.outcomes[common]
    lost = loss_of(output_at(level, lineup.horizon), outcomes, forecasts)
    p_values = bootstrapped = np.full(len(lost), np.nan)
    if not has_few_breaches(level, len(outcomes), lineup.horizon):
        distinct, places = distinct_forecasts(forecasts, outcomes)
        length = set_block_length(forecasts[distinct], outcomes, lineup.horizon)
        p_values = sign_flip_p_values(lost[distinct], length, draws)[places]
        bootstrapped = bootstrap_p_values(lost[distinct], lineup.horizon, draws.seed)[places]
    rows = zip(contest, lost.mean(axis=1), p_values, ~(p_values <= SIZE), bootstrapped, strict=True)
    return [ConfidenceRow(name, level, len(outcomes), *rest) for name, *rest in rows]


def _judge(lineup: Lineup, spec: EncompassingSpec, level: Level) -> _Judged:
    draws = Draws(spec.seed, spec.draws)
    is_nested = lineup.benchmark.method == BENCHMARK if spec.nested is None else spec.nested
    judged = _Judged(_scores(lineup, level, spec.seed), _confidence_set(lineup, level, draws))
    for name in lineup.candidates(level):
        pair = lineup.pair(level, name)
        test, weights = encompass(name, pair, spec, draws, is_nested)
        comparison, rolling = compare_losses(name, pair, spec.window_share, draws)
        judged.tests.append(test)
        judged.weights += weights
        judged.comparisons.append(comparison)
        if rolling is not None:
            ends = slice(rolling.window - 1, None)
            path = {
                "candidate": name,
                "level": level,
                "period": lineup.periods[lineup.rows(level, name)[ends]],
                "statistic": rolling.path,
                "critical_value": rolling.critical_value,
                "published_critical_value": rolling.published_critical_value,
                "loss_saved": np.cumsum(pair.gains)[ends],
            }
            judged.paths.append(path)
    return judged


def _sources(lineup: Lineup) -> list[SourceRow]:
    rows = []
    for name, entrant in lineup.entrants.items():
        periods = lineup.periods[lineup.compared(name)]
        live = None if entrant.live is None else int(np.isin(ordinals(periods), entrant.live).sum())
        is_benchmark = entrant is lineup.benchmark
        span = periods[0], periods[-1], len(periods)
        rows.append(SourceRow(name, entrant.source, is_benchmark, *span, live))
    return rows


def check(spec: EncompassingSpec, inputs: Inputs) -> tuple[Lineup, float]:
    """Refuses what cannot be lined up, and estimates the seconds for all the contests."""
    lineup = line_up(spec, inputs)
    seconds = 0.0
    for level, contest in lineup.contests.items():
        lengths = [len(lineup.rows(level, name)) for name in contest]
        methods, n = len(lengths), max(lengths)
        seconds += sum(1.2e-3 + length * (2e-6 + 3e-10 * spec.draws) for length in lengths)
        seconds += methods**2 * (6e-6 + 3e-9 * (n + spec.draws))
        if methods <= MOST_BOOTSTRAPPED:
            seconds += 0.015 + 1.5e-5 * n + 2e-6 * methods**3
        if level is not None:
            per_draw = 5e-9 * min(spec.horizon, 3) * is_simulated(min(lengths), level, spec.horizon)
            seconds += sum(0.008 + size * (1.5e-5 + per_draw * spec.draws) for size in set(lengths))
    return lineup, seconds


def report(spec: EncompassingSpec, lineup: Lineup, execution: Execution) -> Report:
    """Judges the contests in parallel, each from its own random draws."""
    judged = execution.map(partial(_judge, lineup, spec), list(lineup.contests))
    tests = [row for contest in judged for row in contest.tests]
    comparisons = [row for contest in judged for row in contest.comparisons]
    weights = [row for contest in judged for row in contest.weights]
    scores = [row for contest in judged for row in contest.scores]
    sets = [contest.confidence_set for contest in judged]
    sources = _sources(lineup)
    compared = lineup.compared(spec.benchmark)
    paths = [path for contest in judged for path in contest.paths]
    return Report(
        summary=findings.summary(spec, tests, sources),
        findings=[
            *findings.sentences(tests, comparisons, sets, sources),
            *findings.off_level(tests, weights, scores),
        ],
        warnings=[*lineup.warnings, *findings.warnings(spec, tests, sets)],
        tables={
            "tests": from_rows(EncompassingRow, tests),
            "weights": from_rows(WeightRow, weights),
            "scores": from_rows(ScoreRow, scores),
            **shortfall_tables(spec, lineup),
            "comparisons": from_rows(ComparisonRow, comparisons),
            "confidence_set": from_rows(ConfidenceRow, [row for rows in sets for row in rows]),
            "fluctuation": from_runs(FluctuationRow, paths),
            "sources": from_rows(SourceRow, sources),
            "design": from_columns(
                DesignRow, period=lineup.periods[compared], target=lineup.outcomes[compared]
            ),
        },
    )
