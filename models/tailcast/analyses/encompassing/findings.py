"""The verdicts in plain sentences."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from tailcast.analyses.encompassing.rows import (
    ComparisonRow,
    ConfidenceRow,
    EncompassingRow,
    ScoreRow,
    SourceRow,
    Verdict,
    WeightRow,
)
from tailcast.analyses.encompassing.sources import level_text
from tailcast.analyses.encompassing.spec import EncompassingSpec
from tailcast.data.calendars import label
from tailcast.data.names import listing
from tailcast.evaluation.breaches import SIZE, has_few_breaches
from tailcast.forecasting.measures import Output
from tailcast.presentation.wording import chance_text, few_breaches_text, fixed, percent

_VERDICTS = {
    "candidate": "{names} alone is enough: {benchmark} falls short and adds nothing detectable",
    "combine": "{names} and {benchmark} each fall short alone, so combine them",
    "benchmark": "{benchmark} alone is enough: {names} falls short and adds nothing detectable",
    "cannot_tell": "the tests cannot tell {names} from {benchmark}",
}
_VERDICTS_OF_MANY = {
    "candidate": "{benchmark} is encompassed by {names}",
    "combine": "it is best combined with {names}",
    "benchmark": "it encompasses {names}",
    "cannot_tell": "the tests cannot tell it from {names}",
}


def _where(level: float | None) -> str:
    return "for the mean" if level is None else f"at {level_text(level)}"


def summary(
    spec: EncompassingSpec, tests: Sequence[EncompassingRow], sources: Sequence[SourceRow]
) -> dict[str, Any]:
    """The span compared, and how often each verdict fell."""
    counts = Counter(row.verdict for row in tests)
    *candidates, benchmark = sources
    return {
        "benchmark": spec.benchmark,
        "candidates": len(candidates),
        "start": label(benchmark.first),
        "end": label(benchmark.last),
        "n": benchmark.n,
        "verdicts": {verdict: counts[verdict] for verdict in get_args(Verdict)},
    }


def _one_candidate(test: EncompassingRow, comparison: ComparisonRow) -> str:
    opening = _where(test.level).capitalize()
    if test.test is None:
        return f"{opening}, {test.candidate} and {test.benchmark} are the same forecast."
    text = _VERDICTS[test.verdict].format(names=test.candidate, benchmark=test.benchmark)
    if not comparison.benchmark_loss:
        return f"{opening}, {text}."
    change = comparison.loss / comparison.benchmark_loss - 1
    return (
        f"{opening}, {text}. The loss of {test.candidate} is {percent(abs(change))} "
        f"{'lower' if change < 0 else 'higher'}, {chance_text(comparison.diebold_mariano_p)}."
    )


def _many_candidates(tests: Sequence[EncompassingRow], members: Sequence[ConfidenceRow]) -> str:
    benchmark = tests[0].benchmark
    clauses: list[str] = []
    for verdict, wording in _VERDICTS_OF_MANY.items():
        if names := [row.candidate for row in tests if row.verdict == verdict]:
            if not clauses:
                wording = wording.replace("it ", "{benchmark} ", 1)
            clauses.append(wording.format(names=listing(names, 4), benchmark=benchmark))
    text = f"{_where(tests[0].level).capitalize()}, {'; '.join(clauses)}."
    best = min(members, key=lambda row: row.loss).method
    dropped = [row.method for row in members if not row.included]
    every = "every method" if len(members) > len(tests) else "every method that it judges"
    kept = f"leaves out {listing(dropped, 4)}" if dropped else f"keeps {every}"
    return f"{text} The lowest loss is that of {best}, and the 95% confidence set {kept}."


def off_level(
    tests: Sequence[EncompassingRow], weights: Sequence[WeightRow], scores: Sequence[ScoreRow]
) -> Iterator[str]:
    """The tests allow a free constant, so a forecast can encompass another and still be biased."""
    shifted = {(row.candidate, row.level) for row in weights if row.term == "const"}
    biased = {
        (row.method, row.level)
        for row in scores
        if row.kupiec_p is not None and row.kupiec_p <= SIZE
    }
    winners = [
        (row.candidate if row.verdict == "candidate" else row.benchmark, row.level)
        for row in tests
        if row.verdict in ("candidate", "benchmark") and (row.candidate, row.level) in shifted
    ]
    if named := [
        f"{n} {_where(level)}" for n, level in dict.fromkeys(winners) if (n, level) in biased
    ]:
        yield (
            "Some forecasts encompass another only once a constant is added, being breached at the "
            f"wrong rate as they stand: {listing(named, 4)}. See coverage in the scores table."
        )


def sentences(
    tests: Sequence[EncompassingRow],
    comparisons: Sequence[ComparisonRow],
    sets: Sequence[Sequence[ConfidenceRow]],
    sources: Sequence[SourceRow],
) -> Iterator[str]:
    """One for each contest, and what else bears on reading them."""
    *candidates, benchmark = sources
    yield (
        f"Compared {listing([row.method for row in candidates], 4)} with {benchmark.method} over "
        f"up to {benchmark.n} periods, {label(benchmark.first)} to {label(benchmark.last)}."
    )
    contests = defaultdict(list)
    for test, comparison in zip(tests, comparisons, strict=True):
        contests[test.level].append((test, comparison))
    for rows, members in zip(contests.values(), sets, strict=True):
        if len(rows) == 1:
            yield _one_candidate(*rows[0])
        else:
            yield _many_candidates([test for test, _ in rows], members)
    unsteady = [
        f"{row.candidate} {_where(row.level)}"
        for row in comparisons
        if row.better == "cannot_tell" and (row.fluctuation_p or 1) <= SIZE
    ]
    if unsteady:
        yield (
            f"The loss cannot be told from that of {benchmark.method} on average, but differed for "
            f"a time, for {listing(unsteady, 4)}. See the fluctuation table."
        )
    if len(tests) >= 10:
        rejected = sum(row.verdict in ("candidate", "combine") for row in tests)
        yield (
            f"{benchmark.method} falls short in {rejected} of {len(tests)} tests. If it "
            f"encompassed every candidate, about {fixed(SIZE * len(tests), 1)} would say so by "
            "chance."
        )
    for row in sources:
        if row.live is not None:
            yield f"Of the {row.n} forecasts of {row.method} compared, {row.live} were issued live."


def warnings(
    spec: EncompassingSpec,
    tests: Sequence[EncompassingRow],
    sets: Sequence[Sequence[ConfidenceRow]],
) -> Iterator[str]:
    """Where a test could not be made, or is not to be trusted."""
    if thin := [row for row in tests if has_few_breaches(row.level, row.n, spec.horizon)]:
        few = {Output("quantile", row.level, spec.horizon) for row in thin}
        every = {Output("quantile", row.level, spec.horizon) for row in tests}
        text = few_breaches_text(few, every - few)
        levels, names = {row.level for row in thin}, dict.fromkeys(row.candidate for row in thin)
        if sum(row.level in levels for row in tests) > len(thin):
            text += f" This concerns only {listing(names, 4)}."
        yield text
    members = {(row.method, row.level) for rows in sets for row in rows}
    if absent := {row.candidate for row in tests if (row.candidate, row.level) not in members}:
        yield (
            f"The confidence set does not judge {listing(sorted(absent), 4)}, for want of periods "
            "in common with the longer forecasts."
        )
    if spec.keep_constant:
        yield (
            "With keep_constant, the tests reject too often and the intervals are too narrow when "
            "a forecast is nearly constant, as a prevailing quantile is."
        )
