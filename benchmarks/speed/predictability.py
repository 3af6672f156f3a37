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
include the combination, the scores and the utility gain. The data are simulated. With all defaults,
a critical value rests on 1,000 trials, or on 10,000 where a t-ratio is close to it, and
the bootstrap has 999 draws, or 9,999 where a p-value is close to 5%.
"""
FORECASTS_ONLY = {"diagnostics": False, "components": 0}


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


def _study(process, origins):
    """The data, and a function that runs the analysis on them."""
    frame = process.frame(0)
    if process.rows > 2000:
        frame.index = np.busday_offset("1980-01-01", np.arange(len(frame)))
    backtest, loaded = {"start": str(frame.index[-origins])[:10]}, as_dataset(frame)

    def run(data=loaded, **fields):
        spec = process.spec(backtest=backtest, **fields)
        return tailcast.run("predictability", spec, {"d": data})

    return frame, run


def _backtest(process, origins, at_least=None):
    frame, run = _study(process, origins)
    target, lagged, theirs = frame["r"].to_numpy()[1:], frame.to_numpy()[:-1, 1:], []
    ours = run(**FORECASTS_ONLY)["backtest"]["value"].to_numpy()
    peer_time = best_time(
        lambda: theirs.append(statsmodels_backtest(target, lagged, origins)), 3 if at_least else 1
    )
    difference = np.abs(ours.reshape(origins, -1)[:, : process.predictors] - theirs[0]).max()
    return Comparison(
        f"Backtest, {process.predictors} predictors, {origins:,} origins",
        "statsmodels loop",
        best_time(lambda: run(**FORECASTS_ONLY), 15),
        peer_time,
        at_least,
        f"forecasts agree to {difference:.0e}",
    )


def _whole_requests(process, origins, peer_time):
    frame, run = _study(process, origins)
    _, strong = _study(process._replace(planted_r2=0.3), origins)
    _, longer = _study(process._replace(rows=10 * process.rows), 10 * origins)
    usual, note = best_time(run, 5), "the loop does the backtest alone"
    for case, seconds, at_least in (
        ("from a raw DataFrame", best_time(lambda: run(frame, **FORECASTS_ONLY)), None),
        ("with every test but the simulation", best_time(lambda: run(trials=0)), None),
        ("with all defaults", usual, 5),
        ("with all defaults, and a predictor that outlasts the search", best_time(strong), None),
    ):
        yield Comparison(f"The same {case}", "statsmodels loop", seconds, peer_time, at_least, note)
    names = "All defaults, on ten times the rows and origins", f"itself on {process.rows:,} rows"
    yield Comparison(*names, best_time(longer), usual, 1 / 12)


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
    yield (backtest := _backtest(Process(1008, 14), 648, at_least=50))
    yield from _whole_requests(Process(1008, 14), 648, backtest.theirs)
    yield _backtest(Process(120, 2), 60)
    yield _backtest(Process(10_080, 14), 6480)
