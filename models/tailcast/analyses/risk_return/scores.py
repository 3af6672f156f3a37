"""The boosted forecasts' squared errors against each benchmark's."""

from itertools import product
from typing import NamedTuple

import pandas as pd

from tailcast.analyses.risk_return.spec import RiskReturnSpec
from tailcast.core.inputs import Inputs
from tailcast.core.specs import BENCHMARK
from tailcast.core.tables import from_rows
from tailcast.evaluation.scorebook import Scorebook
from tailcast.evaluation.scores import POINT_MEASURES

BENCHMARKS = {BENCHMARK: "the prevailing mean", "linear": "a linear model", "garch": "GARCH"}


class ComparisonRow(NamedTuple):
    """`diebold_mariano` is positive when the boosted forecast has the smaller squared errors."""

    measure: str
    benchmark: str
    n: int
    r2_oos: float
    diebold_mariano: float | None
    p_value: float | None
    asymptotic_p: float | None


def comparisons(spec: RiskReturnSpec, inputs: Inputs, book: Scorebook) -> pd.DataFrame:
    """On the origins in common."""
    rows = []
    for benchmark, own in product(BENCHMARKS, book.scored(*POINT_MEASURES)):
        rival = book.find(own.series, benchmark, own.output)
        if own.method == "boosted" and rival and (pair := own.against(rival).shared()):
            test = pair.diebold_mariano(book.draws)
            rows.append(ComparisonRow(own.output.measure, benchmark, len(pair), pair.skill, *test))
    return from_rows(ComparisonRow, rows)
