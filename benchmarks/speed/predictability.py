"""The spurious-regression simulation and the equity-premium backtest, beside their peers."""

import tracemalloc

import numpy as np

import tailcast
from benchmarks.tools.timing import Comparison, best_time
from tailcast.data.frames import as_dataset
from testbed.cases.predictor_processes import Process
from testbed.peers.predictive_regressions import best_t_ratios, statsmodels_backtest

TITLE = "Spurious regression and predictability"
METHOD = """
Tailcast's times are whole `tailcast.run` calls on one thread, from the spec and a loaded dataset to
the finished tables. The NumPy simulation runs the same regressions in batches that fit the cache,
filtering with SciPy. The statsmodels loop fits `OLS` on plain arrays at each origin and makes
forecasts only, so the backtest rows set `diagnostics` to false and `components` to 0; they still
include the combination, the scores and the utility gain. The data are simulated.
"""


def _peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _spurious(observations, searched=1, trials=10_000):
    spec = {"observations": observations, "searched": searched, "trials": trials}
    return tailcast.run("spurious", spec | {"persistence": 0.99})["critical_values"].iloc[0]


def _simulation(observations, searched=1, trials=10_000, at_least=None):
    ours, theirs = _spurious(observations, searched, trials), []
    repeats = 3 if observations * searched < 1000 else 1
    peer_time = best_time(
        lambda: theirs.append(best_t_ratios(observations, 0.99, searched=searched, trials=trials)),
        repeats,
    )
    return Comparison(
        f"`spurious`, {trials:,} trials, T = {observations:,}, {searched} searched",
        "vectorised NumPy",
        best_time(lambda: _spurious(observations, searched, trials)),
        peer_time,
        at_least,
        f"critical t {ours['critical_t']:.2f} ± {ours['critical_t_error']:.2f} against "
        f"{np.quantile(theirs[0], 0.95):.2f}",
    )


def _backtests(rows, predictors, origins, at_least=None):
    process = Process(rows, predictors)
    frame = process.frame(0)
    if rows > 2000:
        frame.index = np.busday_offset("1980-01-01", np.arange(len(frame)))
    backtest = {"start": str(frame.index[-origins])[:10]}
    target, lagged, theirs = frame["r"].to_numpy()[1:], frame.to_numpy()[:-1, 1:], []

    loaded = as_dataset(frame)

    def run(data=loaded, **fields):
        spec = process.spec(backtest=backtest, **fields)
        return tailcast.run("predictability", spec, {"d": data})

    ours = run(diagnostics=False, components=0)["backtest"]["value"].to_numpy()
    peer_time = best_time(
        lambda: theirs.append(statsmodels_backtest(target, lagged, origins)), 3 if at_least else 1
    )
    difference = np.abs(ours.reshape(origins, -1)[:, :predictors] - theirs[0]).max()
    yield Comparison(
        f"Backtest, {predictors} predictors, {origins:,} origins",
        "statsmodels loop",
        best_time(lambda: run(diagnostics=False, components=0), 15),
        peer_time,
        at_least,
        f"forecasts agree to {difference:.0e}",
    )
    if at_least:
        for case, fields in (
            ("from a raw DataFrame", {"data": frame, "diagnostics": False, "components": 0}),
            ("with principal components and every test but the simulation", {"trials": 0}),
            ("with all defaults: 10,000 trials for each persistence and assumed R2", {}),
        ):
            seconds = best_time(lambda fields=fields: run(**fields), 3)
            note = "the loop does the backtest alone"
            yield Comparison(f"The same {case}", "statsmodels loop", seconds, peer_time, note=note)


def measure():
    yield _simulation(824, at_least=2)
    yield _simulation(60)
    yield _simulation(8240)
    yield _simulation(824, searched=50, trials=2000)
    yield Comparison(
        "`spurious`, peak memory at 200,000 trials, T = 824",
        "itself at 10,000 trials",
        _peak_megabytes(lambda: _spurious(824, trials=200_000)),
        _peak_megabytes(lambda: _spurious(824)),
        1 / 1.05,
        unit="MB",
    )
    yield from _backtests(1008, 14, 648, at_least=50)
    yield from _backtests(120, 2, 60)
    yield from _backtests(10_080, 14, 6480)
