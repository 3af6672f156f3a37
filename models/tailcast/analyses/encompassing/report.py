"""Run every contest and gather the tables."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.encompassing import findings
from tailcast.analyses.encompassing.confidence_set import (
    MOST_BOOTSTRAPPED,
    bootstrap_p_values,
    distinct_forecasts,
    set_block_length,
    sign_flip_p_values,
)
from tailcast.analyses.encompassing.contests import Lineup, Pair, line_up, losses, minimum_periods
from tailcast.analyses.encompassing.draws import Draws
from tailcast.analyses.encompassing.encompass import encompass
from tailcast.analyses.encompassing.hit_test import is_simulated
from tailcast.analyses.encompassing.loss_tests import (
    Fluctuation,
    equal_loss_p,
    fluctuation_test,
    memory_length,
    without_break,
)
from tailcast.analyses.encompassing.rows import (
    SIZE,
    ComparisonRow,
    ConfidenceRow,
    EncompassingRow,
    FluctuationRow,
    ScoreRow,
    SourceRow,
    WeightRow,
    has_few_breaches,
)
from tailcast.analyses.encompassing.sources import MEAN
from tailcast.analyses.encompassing.spec import EncompassingSpec
from tailcast.arrays import Floats, Ints
from tailcast.data.calendars import ordinals
from tailcast.inputs import Inputs
from tailcast.numerics.coverage import coverage_tests, is_hit
from tailcast.numerics.design import DesignRow
from tailcast.numerics.execution import Execution
from tailcast.numerics.mean_scores import clark_west, diebold_mariano
from tailcast.results import Report
from tailcast.tables import from_columns, from_rows, texts


class _Path(NamedTuple):
    candidate: str
    level: float | None
    rows: Ints
    """Each window's last row in the lineup."""
    test: Fluctuation
    loss_saved: Floats


@dataclass
class _Judged:
    """One contest's rows."""

    scores: list[ScoreRow]
    confidence_set: list[ConfidenceRow]
    tests: list[EncompassingRow] = field(default_factory=list)
    weights: list[WeightRow] = field(default_factory=list)
    comparisons: list[ComparisonRow] = field(default_factory=list)
    paths: list[_Path] = field(default_factory=list)


def compare_losses(
    name: str, pair: Pair, window_share: float, draws: Draws
) -> tuple[ComparisonRow, Fluctuation | None]:
    own, theirs = pair.losses()
    row = ComparisonRow(name, pair.quantile_level, len(pair), own.mean(), theirs.mean())
    gains = theirs - own
    if pair.is_identical or np.abs(gains).max() <= 1e-12 * theirs.mean():
        return row, None
    gap = pair.candidate - pair.benchmark
    p_value = equal_loss_p(gains, memory_length(gap, pair.outcomes, pair.horizon), draws)
    if p_value <= SIZE and not has_few_breaches(pair.quantile_level, len(pair), pair.horizon):
        row = row._replace(better="candidate" if gains.mean() > 0 else "benchmark")
    if np.ptp(gains) > 1e-9 * theirs.mean():
        statistic, asymptotic_p = diebold_mariano(gains, pair.horizon)
        row = row._replace(diebold_mariano=statistic, diebold_mariano_asymptotic_p=asymptotic_p)
    if pair.level == MEAN:
        nested = clark_west(pair.outcomes, pair.candidate, pair.benchmark, pair.horizon)
        row = row._replace(clark_west_p=nested.p_value)
    # A window holds only a share of the blocks, so they are kept shorter than for the mean.
    memory = memory_length(without_break(gap), pair.outcomes, pair.horizon, brevity=0.75)
    rolling = fluctuation_test(gains, window_share, memory, pair.horizon, draws)
    row = row._replace(
        diebold_mariano_p=p_value,
        fluctuation=np.abs(rolling.path).max(),
        fluctuation_p=rolling.p_value,
        window=rolling.window,
    )
    return row, rolling


def _scores(lineup: Lineup, level: float, seed: int) -> list[ScoreRow]:
    pairs = {name: lineup.pair(level, name) for name in lineup.contests[level]}
    rows, by_length = {}, defaultdict(list)
    for name, pair in pairs.items():
        own, theirs = (values.mean() for values in pair.losses())
        measure, skill = (
            "mean" if level == MEAN else "quantile",
            1 - own / theirs if theirs else None,
        )
        rows[name] = ScoreRow(name, measure, pair.quantile_level, len(pair), own, skill)
        if level != MEAN:
            by_length[len(pair)].append(name)
    for n, names in by_length.items():
        outcomes = np.column_stack([pairs[name].outcomes for name in names])
        forecasts = np.column_stack([pairs[name].candidate for name in names])
        apart = slice(None, None, lineup.horizon)
        tests = coverage_tests(outcomes[apart], forecasts[apart], level, seed)
        counts = is_hit(outcomes, forecasts).sum(axis=0)
        for name, hits, test in zip(names, counts, tests, strict=True):
            rows[name] = rows[name]._replace(
                hits=hits,
                coverage=hits / n,
                kupiec_p=test.kupiec_p,
                christoffersen_p=test.christoffersen_p,
                dq_p=test.dq_p,
            )
    return list(rows.values())


def _confidence_set(lineup: Lineup, level: float, draws: Draws) -> list[ConfidenceRow]:
    contest = lineup.contests[level]
    forecasts = np.stack(list(contest.values()))
    common = np.isfinite(forecasts).all(axis=0)
    forecasts, outcomes = forecasts[:, common], lineup.outcomes[common]
    if len(outcomes) < minimum_periods(lineup.horizon):
        return []
    lost = losses(outcomes, forecasts, level)
    distinct, places = distinct_forecasts(forecasts, outcomes)
    length = set_block_length(forecasts[distinct], outcomes, lineup.horizon)
    p_values = sign_flip_p_values(lost[distinct], length, draws)[places]
    bootstrapped = bootstrap_p_values(lost[distinct], lineup.horizon, draws.seed)[places]
    shown = None if level == MEAN else level
    included = (p_values > SIZE) | has_few_breaches(shown, len(outcomes), lineup.horizon)
    return [
        ConfidenceRow(name, shown, len(outcomes), *rest)
        for name, *rest in zip(
            contest, lost.mean(axis=1), p_values, included, bootstrapped, strict=True
        )
    ]


def _judge(lineup: Lineup, spec: EncompassingSpec, level: float) -> _Judged:
    draws = Draws(spec.seed, spec.draws)
    is_nested = lineup.benchmark.method == "prevailing" if spec.nested is None else spec.nested
    judged = _Judged(_scores(lineup, level, spec.seed), _confidence_set(lineup, level, draws))
    for name in list(lineup.contests[level])[:-1]:
        pair = lineup.pair(level, name)
        test, weights = encompass(name, pair, spec, draws, is_nested)
        comparison, rolling = compare_losses(name, pair, spec.window_share, draws)
        judged.tests.append(test)
        judged.weights += weights
        judged.comparisons.append(comparison)
        if rolling is not None:
            own, theirs = pair.losses()
            ends = slice(rolling.window - 1, None)
            rows, saved = lineup.rows(level, name)[ends], np.cumsum(theirs - own)[ends]
            judged.paths.append(_Path(name, pair.quantile_level, rows, rolling, saved))
    return judged


def _fluctuation_table(paths: list[_Path], periods: pd.PeriodIndex) -> pd.DataFrame:
    if not paths:
        return from_rows(FluctuationRow, [])
    rows = np.concatenate([path.rows for path in paths])
    order = np.argsort(rows, kind="stable")
    owner = np.repeat(np.arange(len(paths)), [len(path.rows) for path in paths])[order]
    tests = [path.test for path in paths]
    return from_columns(
        FluctuationRow,
        candidate=texts([path.candidate for path in paths], owner),
        level=np.array([path.level for path in paths], dtype=np.float64)[owner],
        period=periods[rows[order]],
        statistic=np.concatenate([test.path for test in tests])[order],
        critical_value=np.array([test.critical_value for test in tests])[owner],
        published_critical_value=tests[0].published_critical_value,
        loss_saved=np.concatenate([path.loss_saved for path in paths])[order],
    )


def _sources(lineup: Lineup) -> list[SourceRow]:
    rows = []
    for name, entrant in lineup.entrants.items():
        periods = lineup.periods[lineup.compared(name)]
        live = None if entrant.live is None else int(np.isin(ordinals(periods), entrant.live).sum())
        is_benchmark = entrant is lineup.benchmark
        span = periods[0], periods[-1], len(periods)
        rows.append(SourceRow(name, entrant.source, is_benchmark, *span, live))
    return rows


def check(spec: EncompassingSpec, inputs: Inputs) -> float:
    lineup = line_up(spec, inputs)
    seconds = 0.0
    for level, contest in lineup.contests.items():
        lengths = [len(lineup.rows(level, name)) for name in contest]
        methods, n = len(lengths), max(lengths)
        seconds += sum(1.2e-3 + length * (2e-6 + 3e-10 * spec.draws) for length in lengths)
        seconds += methods**2 * (6e-6 + 3e-9 * (n + spec.draws))
        if methods <= MOST_BOOTSTRAPPED:
            seconds += 0.015 + 1.5e-5 * n + 2e-6 * methods**3
        if level != MEAN:
            per_draw = 5e-9 * min(spec.horizon, 3) * is_simulated(min(lengths), level, spec.horizon)
            seconds += sum(0.008 + size * (1.5e-5 + per_draw * spec.draws) for size in set(lengths))
    return seconds


def report(spec: EncompassingSpec, inputs: Inputs, execution: Execution) -> Report:
    lineup = line_up(spec, inputs)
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
            *findings.sentences(tests, comparisons, sets, sources, spec.horizon),
            *findings.off_level(tests, weights, scores),
        ],
        warnings=[*lineup.warnings, *findings.warnings(spec, tests, sets)],
        tables={
            "tests": from_rows(EncompassingRow, tests),
            "weights": from_rows(WeightRow, weights),
            "scores": from_rows(ScoreRow, scores),
            "comparisons": from_rows(ComparisonRow, comparisons),
            "confidence_set": from_rows(ConfidenceRow, [row for rows in sets for row in rows]),
            "fluctuation": _fluctuation_table(paths, lineup.periods),
            "sources": from_rows(SourceRow, sources),
            "design": from_columns(
                DesignRow, period=lineup.periods[compared], target=lineup.outcomes[compared]
            ),
        },
    )
