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
    """Ours, the historical, the oracle's and the true ones, by markets by holdings."""
    found = []
    for seed in SEEDS:
        market = simulated(process, months, seed)
        spec, data = study.request(market.weights, market.returns, market.daily, horizons=[1])
        shared = market.returns.dropna()
        profits = (shared * market.weights).to_numpy()
        estimated = market._replace(
            means=shared.mean().values, covariances=shared.cov().values[None]
        )
        found.append([
            study.walked(spec, data, LEVEL).contributions[-1],
            study.historical_contributions(profits, LEVEL),
            estimated.contributions(LEVEL)[-1],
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
            historical, oracle = (np.linalg.norm(relative[at] - relative[-1]) for at in (1, 2))
            yield [
                name,
                str(months),
                f"{(totals[0] / totals[-1]).mean():.2f}",
                _beside(totals[:2] / totals[-1] - 1, judged=False),
                _beside(relative[:2] - relative[-1], judged=True),
                _beside(shares[:2] - shares[-1], judged=True),
                "" if process.changes else f"{oracle / historical:.2f}",
            ]


def section() -> str:
    header = ["Market", "Months", "Total over the truth", "Total", "Contributions", "Shares"]
    header.append("Oracle")
    return f"""### Simulated markets

Each row is {len(SEEDS)} markets of ten holdings on two factors, two of the holdings short, with
a known 2.5% expected shortfall one month ahead. Total, contributions and shares are root mean
square errors, as a share of the true total: Tailcast's, over that of the historical estimate
that portfolio libraries report, which averages the worst months that all holdings cover. A ratio
for contributions or shares is bold above a half. The oracle is that for contributions from the same
months' sample means and covariances, given that they never change and given the true tails.

{table(header, _rows())}

Where risk never changes, the total and the contributions converge, but even the oracle has about
half of the historical error. Five years cannot show that it never changes, so the total is then
mostly the outlook's, which follows recent volatility and expects fat tails. Where risk does
change, the truth rests on volatilities that no forecast sees, and is normal given them, so the
total stays too cautious. Each contribution has that error."""
