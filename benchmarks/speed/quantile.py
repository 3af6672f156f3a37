"""Quantile fits beside a compiled multi-start search and R's quantreg."""

from collections.abc import Iterator

import numpy as np

import tailcast
from benchmarks.tools.released import RELEASED, released_seconds
from benchmarks.tools.timing import Comparison, best_time
from tailcast.analyses.quantile.model import QuantileModel
from tailcast.data.samples import sample_datasets
from tailcast.forecasting.forecaster import Steps, Window
from tailcast.numerics.execution import Execution
from testbed.cases.quantile_study import planned_models, study_spec
from testbed.peers.quantile_multistart import multistart_loss
from testbed.peers.quantreg import has_quantreg, rolling_fit_seconds

TITLE = "Quantile"
METHOD = """
Time per fit of one level to one window, on one thread, in the library. The data are arch's monthly
factors and yields and, for the long window, its daily S&P 500. The multi-start search is Engle and
Manganelli's: 10,000 random starts on a compiled loss, the best ten polished by SciPy's Nelder-Mead.
R times `rq.fit.br` itself, on windows cut beforehand; those rows are left out where R or quantreg
is not installed. Tailcast's backtest times include its forecasts.
"""

MULTISTART = "compiled multi-start"
MONTHLY = {
    "target": "sample_factors.mkt_rf / 100",
    "predictors": {
        "spread": "sample_yields.baa - sample_yields.aaa",
        "bill": "sample_factors.rf",
        "value": "sample_factors.hml",
    },
}
DAILY = {
    "target": "returns(sample_sp500.close)",
    "predictors": {"trend": "logdiff(sample_sp500.close, 5)"},
}


def _backtest(
    data: dict, size: int, start: str, dynamics: str
) -> list[tuple[QuantileModel, Steps]]:
    window = {"window": "rolling", "size": size}
    spec = data | {"estimation": window, "backtest": {"start": start}, "dynamics": dynamics}
    return planned_models(spec, sample_datasets())


def _walk_seconds(planned: list[tuple[QuantileModel, Steps]]) -> float:
    seconds = best_time(lambda: [model.walk(steps, Execution()) for model, steps in planned])
    return seconds / sum(len(steps) * len(model.outputs) for model, steps in planned)


def _multistart_seconds(planned: list[tuple[QuantileModel, Steps]], every: int) -> float:
    """On each model's last window, at every so many levels."""
    problems = []
    for model, steps in planned:
        rows = slice(steps.starts[-1], steps.stops[-1])
        regressors, target = model.design.regressors[rows], model.design.target[rows]
        problems += [(regressors, target, a, np.quantile(target, a)) for a in model.levels[::every]]
    return best_time(lambda: [multistart_loss(*problem) for problem in problems], 2) / len(problems)


def _dynamic() -> Iterator[Comparison]:
    usual = _backtest(MONTHLY, 515, "1983-01", "symmetric")
    theirs = _multistart_seconds(usual, 2)
    last = [(model, Window(int(steps.starts[-1]), int(steps.stops[-1]))) for model, steps in usual]
    alone = best_time(lambda: [model.fit(window) for model, window in last], 20)
    alone /= sum(len(model.outputs) for model, _ in last)
    yield Comparison("Dynamic fit, 515 months", MULTISTART, alone, theirs, 300)
    yield Comparison("Dynamic backtest, 515 months", MULTISTART, _walk_seconds(usual), theirs, 1000)
    for case, planned in {
        "Dynamic backtest, 60 months": _backtest(MONTHLY, 60, "2000-01", "symmetric"),
        "Asymmetric backtest, 515 months": _backtest(MONTHLY, 515, "2010-01", "asymmetric"),
    }.items():
        yield Comparison(case, MULTISTART, _walk_seconds(planned), _multistart_seconds(planned, 5))
    daily = _backtest(DAILY, 4950, "2018-10", "symmetric")
    ours, theirs = _walk_seconds(daily), _multistart_seconds(daily, 5)
    yield Comparison("Dynamic backtest, 4,950 days", MULTISTART, ours, theirs, 500)


def _static() -> Iterator[Comparison]:
    for case, data, size, start, target in (
        ("Static backtest, 515 months", MONTHLY, 515, "1983-01", 5),
        ("Static backtest, 60 months", MONTHLY, 60, "1983-01", None),
        ("Static backtest, 4,950 days", DAILY, 4950, "2018-11", None),
    ):
        model, steps = _backtest(data, size, start, "none")[0]
        rows = slice(steps.starts[0], steps.stops[-1])
        windows = model.design.regressors[rows], model.design.target[rows], size
        theirs = rolling_fit_seconds(*windows, model.levels)
        yield Comparison(case, "R rq.fit.br", _walk_seconds([(model, steps)]), theirs, target)


def _study() -> Iterator[Comparison]:
    """The paper's study in size, with sixteen lags standing in for its predictors."""
    lags = {f"x{n}": f"lag({list(MONTHLY['predictors'].values())[n % 3]}, {n})" for n in range(16)}
    spec, data = study_spec(target=MONTHLY["target"], predictors=lags), sample_datasets()
    tailcast.run("quantile", spec | {"backtest": None}, data)
    one, two = (
        best_time(lambda n=threads: tailcast.run("quantile", spec, data, threads=n), 2)
        for threads in (1, 2)
    )
    note = "16 predictors, 11 levels, 432 origins, with GARCH and every table"
    released = released_seconds("quantile", spec, data, {"backtest": {"start": "2005-01"}}, 2)
    yield Comparison("Whole study", RELEASED, one, released, 3, note)
    yield Comparison("Whole study, two threads", "one thread", two, one, 1.5)


def measure() -> Iterator[Comparison]:
    yield from _dynamic()
    if has_quantreg():
        yield from _static()
    yield from _study()
