from collections.abc import Iterator
from functools import partial

import numpy as np
from arch.bootstrap import StationaryBootstrap

import tailcast
from benchmarks.tools.released import RELEASED, released_seconds
from benchmarks.tools.timing import Comparison, best_time
from benchmarks.validation.risk_return.claims import preset
from tailcast.analyses.risk_return.boosting import StepFunctions, Stumps, bin_columns
from tailcast.analyses.risk_return.spec import Boosting
from tailcast.numerics.arrays import Floats
from tailcast.numerics.monotonicity import compare_means
from testbed.peers.boosting import fit_lightgbm, fit_scikit_learn

TITLE = "Risk and return"
METHOD = """
Boosted stumps on one thread: learning rate 0.001, half of the rows for each tree, at least 10 rows
a leaf, up to 256 bins (LightGBM: 255). Times include binning. Inputs are simulated, with fat-tailed
noise and two predictors that matter. The note gives our training loss over the peer's. The study
is the paper's, at every default: three risks, three horizons, 199 permutations and 199 bootstraps.
Its draws refit with [fewer, longer steps](analyses/risk_return.md#the-model) than the release's.
"""


def _problem(rows: int, predictors: int) -> tuple[Floats, Floats]:
    generator = np.random.default_rng(rows)
    columns = generator.standard_normal((rows, predictors))
    signal = 0.3 * np.tanh(2 * columns[:, 0]) - 0.1 * columns[:, 1] ** 2
    return columns, signal + generator.standard_t(5, rows)


def _fit(columns: Floats, target: Floats, boosting: Boosting) -> StepFunctions:
    return Stumps.fit(bin_columns(columns), target, boosting, np.random.default_rng(0)).functions()


def _compare(
    rows: int, predictors: int, loss: str, peer: str, at_least: float | None = None
) -> Comparison:
    (columns, target), boosting = _problem(rows, predictors), Boosting(loss=loss)
    fit = {"LightGBM": fit_lightgbm, "scikit-learn": fit_scikit_learn}[peer]
    ours, theirs = _fit(columns, target, boosting), []
    repeats = 3 if peer == "LightGBM" and rows < 5000 else 1
    their_time = best_time(lambda: theirs.append(fit(columns, target, boosting)), repeats)
    power = 1 if loss == "absolute" else 2
    own, other = (np.mean(np.abs(target - m.predict(columns)) ** power) for m in (ours, theirs[0]))
    return Comparison(
        f"10,000 stumps, {rows:,} x {predictors}, {loss} loss",
        peer,
        best_time(partial(_fit, columns, target, boosting), 3 * repeats),
        their_time,
        at_least,
        f"loss ratio {own / other:.4f}",
    )


def _study() -> Comparison:
    spec, data = preset("risk_return")
    warm_up = {"permutations": 0, "bootstraps": 0, "boosting": {"trees": 10}}
    tailcast.run("risk_return", spec | warm_up, data)
    return Comparison(
        "The default study, 984 months x 12",
        RELEASED,
        best_time(partial(tailcast.run, "risk_return", spec, data), 1),
        released_seconds("risk_return", spec, data, warm_up),
        4,
    )


def _portfolios(rows: int) -> Comparison:
    panel, draws = np.random.default_rng(0).standard_normal((rows, 10)), 4999
    ours = partial(compare_means, panel, 10, draws, np.random.default_rng(0))
    resampler = StationaryBootstrap(10, np.diff(panel), seed=0)
    return Comparison(
        f"All monotonicity tests, 10 portfolios, {rows:,} rows, 4,999 draws",
        "arch, the resampled means alone",
        best_time(ours, 2),
        best_time(lambda: resampler.apply(lambda steps: steps.mean(axis=0), draws), 2),
    )


def measure() -> Iterator[Comparison]:
    yield _compare(1000, 12, "absolute", "LightGBM", 15)
    yield _compare(1000, 12, "squared", "LightGBM")
    yield _compare(1000, 12, "absolute", "scikit-learn")
    yield _compare(200, 4, "absolute", "LightGBM", 1)
    yield _compare(10_000, 12, "absolute", "LightGBM", 1)
    yield _compare(10_000, 50, "absolute", "LightGBM", 15)
    yield _study()
    yield _portfolios(462)
    yield _portfolios(4620)
