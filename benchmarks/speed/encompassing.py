"""The encompassing analysis beside the paper's procedure in plain NumPy and SciPy."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri
from statsmodels.regression.quantile_regression import QuantReg

import tailcast
from benchmarks.tools.timing import Comparison, best_time
from tailcast.analyses.encompassing.combination import identified_terms
from tailcast.analyses.encompassing.contests import Pair, output_at
from tailcast.analyses.encompassing.encompass import quantile_weights
from tailcast.analyses.encompassing.gmm import fit_gmm
from testbed.cases.forecast_contests import autoregression
from testbed.peers.giacomini_komunjer import iterated_gmm, multi_start

TITLE = "Encompassing"
METHOD = """
Simulated returns with changing volatility, and forecasts that are the true quantile plus noise. The
paper's procedure iterates GMM from the best 500 of 5,000 random weights; ours iterates once, from
the exact quantile regression. Both peers use MINPACK with an exact Jacobian. A whole job also
simulates the default p-values and runs the coverage, loss and confidence-set tests, which the peer
leaves out.
"""

LEVELS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
SMOOTHING = 0.1
PAPER = "the paper's procedure"


def simulate(n: int, methods: int, levels: tuple[float, ...]) -> pd.DataFrame:
    rng = np.random.default_rng(n)
    volatility = 0.04 * np.exp(0.3 * autoregression(rng, 0.9, n))
    columns = {"r": volatility * rng.standard_normal(n)}
    for method in range(methods):
        noise = 0.01 * autoregression(rng, 0.7, n)
        for at, level in enumerate(levels):
            columns[f"m{method}_{at}"] = volatility * ndtri(level) + noise
    return pd.DataFrame(columns, pd.period_range("1990-01-01", periods=n, freq="D"))


def _pair(data: pd.DataFrame, at: int, level: float) -> Pair:
    outcomes, candidate, benchmark = data[["r", f"m1_{at}", f"m0_{at}"]].to_numpy().T
    return Pair(
        output=output_at(level, 1),
        outcomes=outcomes,
        forecast=candidate,
        benchmark=benchmark,
        instruments=(np.roll(outcomes, 1),),
    )


def _ours(pair: Pair) -> None:
    terms = identified_terms(pair)
    fit_gmm(pair, terms, quantile_weights(pair, terms).estimates, SMOOTHING)


def _problem(pair: Pair) -> tuple:
    terms = np.column_stack([np.ones(len(pair)), pair.forecast, pair.benchmark])
    instruments = np.column_stack([terms, *pair.instruments])
    return pair.outcomes, terms, instruments, pair.level, SMOOTHING * pair.outcomes.std()


def _one_start(pair: Pair) -> None:
    problem = _problem(pair)
    iterated_gmm(*problem, QuantReg(*problem[:2]).fit(pair.level).params)


def measure() -> Iterator[Comparison]:
    for n in (120, 432, 4320):
        pair = _pair(simulate(n, 2, (0.05,)), 0, 0.05)
        _ours(pair)
        case, ours = f"Weights and GMM tests, {n:,} periods", best_time(partial(_ours, pair), 20)
        if n == 432:
            yield Comparison(case, PAPER, ours, best_time(partial(multi_start, *_problem(pair)), 1))
        peer = "statsmodels QuantReg, then one GMM start"
        yield Comparison(case, peer, ours, best_time(partial(_one_start, pair), 5))

    data = simulate(432, 18, LEVELS)
    forecasts = {
        f"m{method}": {"levels": {level: f"d.m{method}_{at}" for at, level in enumerate(LEVELS)}}
        for method in range(18)
    }
    spec = {"target": "d.r", "forecasts": forecasts, "benchmark": "m0", "smoothing": SMOOTHING}
    job = partial(tailcast.run, "encompassing", spec, {"d": data})
    job()
    sampled = [_problem(_pair(data, at, LEVELS[at])) for at in (0, 3, 5, 9)]
    each = np.mean([best_time(partial(multi_start, *problem), 1) for problem in sampled])
    yield Comparison(
        "Whole job: 17 candidates, 11 levels, 432 periods",
        PAPER,
        best_time(job),
        187 * each,
        note="the peer's time is scaled up from 4 of the 187 pairs",
    )
