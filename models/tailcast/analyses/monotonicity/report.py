"""Do the mean returns of sorted portfolios rise from each to the next?"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from tailcast.analyses.monotonicity.spec import MonotonicitySpec
from tailcast.core.inputs import Inputs
from tailcast.core.panels import common_rows
from tailcast.core.results import Report
from tailcast.core.tables import from_columns, from_rows
from tailcast.data.calendars import label
from tailcast.data.checks import require_independent
from tailcast.data.returns import require_returns
from tailcast.errors import InputError
from tailcast.numerics.arrays import Floats
from tailcast.numerics.execution import Execution, random_stream
from tailcast.numerics.monotonicity import VERDICT_WORDS, compare_means, comparison_seconds, judge
from tailcast.numerics.regression import Regression, regress
from tailcast.presentation.charts.units import Units
from tailcast.presentation.wording import level_name, p_text

_EVIDENCE = {
    "mr": "MR {} for a steady rise",
    "mr_decreasing": "MR {} for a steady fall",
    "wolak": "Wolak {} for a fall at any step",
    "wolak_decreasing": "Wolak {} for a rise at any step",
}
_QUOTED = {
    "decreasing": ("mr_decreasing", "wolak_decreasing"),
    "non_monotonic": ("wolak_decreasing", "wolak"),
    "not_decreasing": ("wolak_decreasing", "mr"),
}
"""The tests behind a verdict, where they are not the usual two."""


class TestRow(NamedTuple):
    """One test of monotonicity. The verdict rests on the adjusted p-value."""

    test: str
    statistic: float
    p_value: float
    adjusted_p_value: float


class MeanRow(NamedTuple):
    """One portfolio's mean return, and its step from the portfolio before."""

    position: int
    portfolio: str
    mean: float
    std_error: float
    difference: float | None
    difference_std_error: float | None


class Panel(NamedTuple):
    """The portfolios' returns, and their unit."""

    frame: pd.DataFrame
    unit: str


def check(spec: MonotonicitySpec, inputs: Inputs) -> tuple[Panel, float]:
    """The portfolios' shared rows, unless they are too few, differ in unit or repeat each other."""
    panel = common_rows(inputs.series, spec.sample)
    rows, count = panel.shape
    if rows < (needed := max(36, 6 * count)):
        raise InputError(
            f"The portfolios share {rows} rows, and {count} portfolios need at least {needed}. "
            "Widen the sample or merge neighbouring portfolios."
        )
    if 3 * spec.block_length > rows:
        raise InputError(f"block_length is over a third of the {rows} rows. Shorten it.")
    units = {
        require_returns(name, inputs.series[name].loc[panel.index], spec.unit): name
        for name in panel.columns
    }
    if len(units) > 1:
        found = " and ".join(f'{name} reads as "{unit}"' for unit, name in units.items())
        raise InputError(
            f"The portfolios' means cannot be compared, since their units differ: {found}. "
            'Rescale them, as in x / 100 or, if they do share a unit, state it in "unit".'
        )
    names = list(panel.columns)
    steps = [f"{later} less {earlier}" for earlier, later in pairwise(names)]
    require_independent(steps, np.diff(panel.to_numpy(), axis=1))
    return Panel(panel, next(iter(units))), comparison_seconds(rows, count, spec.bootstraps)


def _mean_of(returns: Floats) -> Regression:
    return regress(returns, np.empty((len(returns), 0)))


def _steps_finding(means: pd.DataFrame, level: float) -> str:
    """MR can pass a pattern with flat or falling steps, so its verdict does not stand alone."""
    ratios = (means["difference"] / means["difference_std_error"]).dropna()
    clear = ratios.abs() > -ndtri(level)
    rises, falls = ratios > 0, ratios < 0
    return (
        f"Steps between neighbours: {rises.sum()} up and {falls.sum()} down. Taken one at a time, "
        f"{(rises & clear).sum()} up and {(falls & clear).sum()} down are significant at the "
        f"{level_name(level)} level."
    )


def report(spec: MonotonicitySpec, work: Panel, execution: Execution) -> Report:
    """The tests in both directions, beside the plain test of last less first."""
    frame, show = work.frame, Units.named(work.unit).show
    panel, stream = frame.to_numpy(), random_stream(spec.seed, "monotonicity")
    compared = compare_means(panel, spec.block_length, spec.bootstraps, stream)
    plain, adjusted = compared.plain, compared.adjusted
    verdict = judge(adjusted, spec.significance)
    evidence = ", ".join(
        _EVIDENCE[test].format(p_text(adjusted[test].p_value))
        for test in _QUOTED.get(verdict, ("mr", "wolak"))
    )

    def tests(names: dict[str, str]) -> pd.DataFrame:
        rows = (TestRow(name, *plain[key], adjusted[key].p_value) for name, key in names.items())
        return from_rows(TestRow, rows)

    spread = _mean_of(panel[:, -1] - panel[:, 0])
    spread_p = float(spread.p_values("newey_west")[0])
    means = from_columns(
        MeanRow,
        position=np.arange(1, len(spec.portfolios) + 1),
        portfolio=list(spec.portfolios),
        mean=panel.mean(axis=0),
        std_error=[_mean_of(column).std_errors("newey_west")[0] for column in panel.T],
        difference=np.append(np.nan, compared.differences),
        difference_std_error=np.append(np.nan, np.sqrt(np.diag(compared.covariance))),
    )
    return Report(
        summary={
            "verdict": verdict,
            "unit": work.unit,
            "n": len(panel),
            "start": label(frame.index[0]),
            "end": label(frame.index[-1]),
            "spread": float(spread.coefficients[0]),
            "spread_p_value": spread_p,
        },
        findings=[
            f"From the first portfolio to the last, the mean return {VERDICT_WORDS[verdict]} "
            f"({evidence}).",
            f"The last portfolio less the first averages {show(spread.coefficients[0])} a period "
            f"({p_text(spread_p)}), which says nothing of the portfolios in between.",
            _steps_finding(means, spec.significance),
        ],
        tables={
            "tests": tests({name: name for name in ("wolak", "mr", "up", "down")}),
            "decreasing_tests": tests({"wolak": "wolak_decreasing", "mr": "mr_decreasing"}),
            "means": means,
        },
    )
