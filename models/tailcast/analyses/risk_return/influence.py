"""Relative influence, and permutation tests of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.risk_return.boosting import Binned, Stumps, bin_columns
from tailcast.analyses.risk_return.spec import RiskReturnSpec
from tailcast.analyses.risk_return.system import RELATIONS, Equation, Model
from tailcast.core.tables import from_rows
from tailcast.numerics.execution import Execution, random_stream

TOP_COUNTS = (3, 5)
# Besag and Clifford's (1991) sequential test stops once this many shuffles have done as well.
ENOUGH = 10


@dataclass(frozen=True, eq=False)
class Test:
    """Of the terms in `columns`, which are shuffled together against everything else."""

    model: Model
    binned: Binned
    columns: tuple[int, ...]
    by_gain: bool
    """Shuffle all terms instead, and compare the gain of whichever then come top. Shuffling only
    terms that were picked for their influence would flatter them, and a lone term's share is 1."""

    def statistic(self, stumps: Stumps) -> float:
        """The tested terms' share of the gain, or with `by_gain` the top terms' gain a tree."""
        if self.by_gain:
            top = np.sort(stumps.influence)[-len(self.columns) :]
            return float(top.sum() * stumps.gains.mean())
        return float(stumps.influence[list(self.columns)].sum())

    def shuffle_does_as_well(self, spec: RiskReturnSpec, draw: int) -> bool:
        """Refits on one shuffle, and compares its statistic with the real one."""
        data, codes = self.model.data, self.binned.codes.copy()
        stream = random_stream(spec.seed, "permutation", data.model, *self.columns, draw)
        rows = len(data.outcome)
        if spec.shuffle == "circular":
            order = np.roll(np.arange(rows), stream.integers(rows))
        else:
            order = stream.permutation(rows)
        moved = slice(None) if self.by_gain else list(self.columns)
        codes[moved] = codes[moved][:, order]
        shuffled = self.binned._replace(codes=codes)
        stumps = Stumps.fit(shuffled, data.outcome, spec.boosting.for_draws, stream)
        return self.statistic(stumps) >= self.statistic(self.model.stumps)


def _top_counts(equation: Equation) -> list[int]:
    is_moment = equation.model not in RELATIONS
    return [count for count in TOP_COUNTS if is_moment and count < len(equation.terms)]


def tests_of(spec: RiskReturnSpec, model: Model) -> Iterator[Test]:
    """One for each term, then those of the leading terms together."""
    binned = bin_columns(model.data.regressors)
    ranking = np.argsort(-model.stumps.influence, kind="stable").tolist()
    for column in range(len(ranking)):
        yield Test(model, binned, (column,), len(ranking) == 1)
    for count in _top_counts(model.data):
        yield Test(model, binned, tuple(ranking[:count]), spec.shuffle == "circular")


def _expected_shuffles(most: int) -> float:
    """Taking a third of the terms to matter, and the rest to stop as under the null."""
    by_chance = ENOUGH * (1 + np.log(most / ENOUGH)) if most > ENOUGH else most
    return float(most + 2 * by_chance) / 3


def permutation_seconds(spec: RiskReturnSpec, equations: Sequence[Equation]) -> float:
    """About how long the shuffles take on one core, given that most stop early."""
    boosting = spec.boosting.for_draws
    each = sum((len(e.terms) + len(_top_counts(e))) * e.seconds(boosting) for e in equations)
    return _expected_shuffles(spec.permutations) * each


class Significance(NamedTuple):
    """A sequential test's p-value, and the shuffles that it took."""

    p_value: float | None
    permutations: int


def _significance(as_good: Sequence[bool]) -> Significance:
    hits = np.flatnonzero(as_good)
    if len(hits) >= ENOUGH:
        drawn = int(hits[ENOUGH - 1]) + 1
        return Significance(ENOUGH / drawn, drawn)
    return Significance((len(hits) + 1) / (len(as_good) + 1) if as_good else None, len(as_good))


def run_tests(
    spec: RiskReturnSpec, tests: Sequence[Test], execution: Execution
) -> list[Significance]:
    """Shuffle in rounds. Progress takes the tests still open to stay open, but never goes back."""

    def shuffle(task: tuple[Test, int]) -> bool:
        test, draw = task
        return test.shuffle_does_as_well(spec, draw)

    outcomes: dict[Test, list[bool]] = {test: [] for test in tests}
    done = 0.0
    for first in range(0, spec.permutations, ENOUGH):
        draws = range(first, min(first + ENOUGH, spec.permutations))
        work = [(test, draw) for test in tests if sum(outcomes[test]) < ENOUGH for draw in draws]
        reached = done + (1 - done) * len(draws) / (spec.permutations - first)
        found = execution.part(done, reached).map(shuffle, work)
        for (test, _), as_good in zip(work, found, strict=True):
            outcomes[test].append(as_good)
        done = reached
    return [_significance(outcomes[test]) for test in tests]


class InfluenceRow(NamedTuple):
    """One term's share of a model's split gain."""

    model: str
    term: str
    influence: float
    p_value: float | None
    permutations: int
    error_reduction: float


class JointRow(NamedTuple):
    """The share of a model's `top` terms together."""

    model: str
    top: int
    terms: str
    influence: float
    p_value: float | None
    permutations: int


def influence_tables(
    spec: RiskReturnSpec, models: Mapping[str, Model], execution: Execution
) -> dict[str, pd.DataFrame]:
    """`influence` for single terms and `joint_influence` for the leading ones."""
    tests = [test for model in models.values() for test in tests_of(spec, model)]
    singles, joint = [], []
    for test, significance in zip(tests, run_tests(spec, tests, execution), strict=True):
        data, stumps, columns = test.model.data, test.model.stumps, list(test.columns)
        terms = ", ".join(data.terms[column] for column in columns)
        share = float(stumps.influence[columns].sum())
        if len(columns) == 1:
            reduction = stumps.error_reduction[columns[0]]
            singles.append(InfluenceRow(data.model, terms, share, *significance, reduction))
        else:
            joint.append(JointRow(data.model, len(columns), terms, share, *significance))
    return {
        "influence": from_rows(InfluenceRow, singles),
        "joint_influence": from_rows(JointRow, joint),
    }
