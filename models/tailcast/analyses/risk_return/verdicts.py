"""The monotonicity tests of one horizon, as tables."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal, NamedTuple

import pandas as pd

from tailcast.analyses.risk_return.bands import band, flattening
from tailcast.analyses.risk_return.refits import Refits, block_length
from tailcast.analyses.risk_return.shape import (
    Grouping,
    bootstrap_tests,
    bootstrap_verdict,
    paper_tests,
    sort_into_groups,
)
from tailcast.analyses.risk_return.spec import RiskReturnSpec
from tailcast.analyses.risk_return.system import Model, Observations
from tailcast.core.tables import from_rows
from tailcast.numerics.execution import Execution, random_stream
from tailcast.numerics.monotonicity import Verdict


class TestRow(NamedTuple):
    """One monotonicity test of one grouping."""

    model: str
    term: str
    group_size: int
    horizon: int
    inference: Literal["bootstrap", "paper"]
    """`bootstrap` refits the trees; `paper` takes the fitted curve for data."""
    test: str
    statistic: float
    p_value: float


class VerdictRow(NamedTuple):
    """What the tests of one grouping add up to."""

    model: str
    term: str
    group_size: int
    horizon: int
    groups: int
    n: int
    verdict: Verdict
    headline: bool
    """The one that the finding states, fixed in advance: one period, the largest groups."""
    falls_p: float | None
    rises_p: float | None
    paper_falls_p: float


class GroupRow(NamedTuple):
    """One group's average risk and fitted mean, with its band."""

    model: str
    term: str
    group_size: int
    horizon: int
    group: int
    n: int
    risk: float
    mean: float
    lower: float | None
    upper: float | None


def verdict_tables(
    spec: RiskReturnSpec,
    observations: Observations,
    models: Mapping[str, Model],
    tested: Sequence[Grouping],
    refits: Refits,
    execution: Execution,
) -> dict[str, pd.DataFrame]:
    """`monotonicity`, `verdicts` and `groups`. Without refits there is no verdict."""
    horizon, length = observations.horizon, block_length(spec, observations)
    streams = partial(random_stream, spec.seed, "paper_tests", horizon)
    sorts = {grouping: sort_into_groups(models, grouping) for grouping in tested}
    papers = execution.map(lambda key: paper_tests(sorts[key], length, streams(*key)), tested)
    headlines = {(each.model, each.term): each for each in tested if horizon == 1}.values()

    test_rows: list[TestRow] = []
    verdict_rows: list[VerdictRow] = []
    group_rows: list[tuple[object, ...]] = []
    for (grouping, groups), paper in zip(sorts.items(), papers, strict=True):
        key, means, draws = (*grouping, horizon), groups.means, refits.means.get(grouping)
        refitted = {} if draws is None else bootstrap_tests(means, draws - means)
        verdict: Verdict = "cannot_tell"
        falls = rises = None
        if refitted:
            verdict = bootstrap_verdict(means, refitted, spec.significance)
            falls, rises = refitted["wolak"].p_value, refitted["wolak_decreasing"].p_value
        test_rows += [TestRow(*key, "bootstrap", name, *found) for name, found in refitted.items()]
        test_rows += [TestRow(*key, "paper", name, *found) for name, found in paper.items()]
        verdict_rows.append(
            VerdictRow(
                *key,
                groups=len(means),
                n=len(groups.group),
                verdict=verdict,
                headline=grouping in headlines,
                falls_p=falls,
                rises_p=rises,
                paper_falls_p=paper["wolak"].p_value,
            )
        )
        risks = groups.average(groups.risk)
        bias = flattening(observations, models[grouping.model], grouping.term, risks, spec)
        columns = groups.sizes, risks, means, *band(means, draws, bias)
        group_rows += [(*key, at, *row) for at, row in enumerate(zip(*columns, strict=True), 1)]
    return {
        "monotonicity": from_rows(TestRow, test_rows),
        "verdicts": from_rows(VerdictRow, verdict_rows),
        "groups": from_rows(GroupRow, group_rows),
    }
