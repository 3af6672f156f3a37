"""The total and the contributions beside the truth, on simulated markets."""

from collections.abc import Iterator

import numpy as np

from benchmarks.tools.markdown import table
from testbed.cases import portfolio_study as study
from testbed.cases.portfolio_processes import PROCESSES, Process, simulated

LEVEL, MONTHS = 0.025, (60, 240, 960)
SEEDS = range(1000, 1060)
"""The method was chosen on other seeds."""


def _contributions(process: Process, months: int) -> np.ndarray:
    """Ours, the historical and the true ones, by markets by holdings."""
    found = []
    for seed in SEEDS:
        market = simulated(process, months, seed)
        spec, data = study.request(market.weights, market.returns, market.daily, horizons=[1])
        profits = (market.returns * market.weights).dropna().to_numpy()
        found.append([
            study.walked(spec, data, LEVEL).contributions[-1],
            study.historical_contributions(profits, LEVEL),
            market.contributions(LEVEL)[-1],
        ])  # fmt: skip
    return np.array(found).transpose(1, 0, 2)


def _beside(errors: np.ndarray, *, judged: bool) -> str:
    ours, theirs = np.sqrt((errors**2).reshape(2, -1).mean(axis=1))
    ratio = f"{ours / theirs:.2f}"
    ratio = f"**{ratio}**" if judged and ours > theirs / 2 else ratio
    return f"{ours:.1%} / {theirs:.1%} = {ratio}"


def _rows() -> Iterator[list[str]]:
    for name, process in PROCESSES.items():
        for months in MONTHS:
            contributions = _contributions(process, months)
            totals = contributions.sum(axis=2, keepdims=True)
            relative, shares = contributions / totals[-1], contributions / totals
            yield [
                name,
                str(months),
                f"{(totals[0] / totals[-1]).mean():.2f}",
                _beside(totals[:2] / totals[-1] - 1, judged=False),
                _beside(relative[:2] - relative[-1], judged=True),
                _beside(shares[:2] - shares[-1], judged=True),
            ]


def section() -> str:
    header = ["Market", "Months", "Total over the truth", "Total", "Contributions", "Shares"]
    return f"""### Simulated markets

Each row is {len(SEEDS)} markets of ten holdings on two factors, two of the holdings short, with a
known 2.5% expected shortfall one month ahead. The last three columns are root mean square errors,
as a share of the true total: Tailcast's, over that of the historical estimate that portfolio
libraries report, which averages the worst months that all holdings cover. The aim is at most a
half, and bold misses it.

{table(header, _rows())}

The shares converge. The total does not do so fully: it is the outlook's, which keeps following
recent volatility and is slow to believe in normal tails, so it is too cautious for them. Where risk
never changes, a long plain history ends up nearer the truth. Each contribution has that error."""
