"""The regime model's fit beside statsmodels' MarkovRegression."""

from dataclasses import replace

import numpy as np

import tailcast
from benchmarks.tools.timing import Comparison, best_time
from tailcast.forecasting.forecaster import Window
from testbed.cases.regime_processes import Truth, simulate
from testbed.cases.regime_specs import (
    LIKE_STATSMODELS,
    SIMULATED,
    forecasters,
    paper_data,
    paper_spec,
    whole_fit,
)
from testbed.peers.markov_regression import peer_fit

TITLE = "Regime"
METHOD = """
Default settings on one thread, with switching intercept, slopes and variance and a logit on one
driver. statsmodels runs five EM steps from each of twenty starts and climbs only from the best,
without standard errors. Tailcast climbs from all twenty, and from up to eighty more until enough
agree, then polishes by Newton's method. The notes compare the likelihoods of an untimed fit with
`"prior": "none"`, since statsmodels has no prior. The momentum portfolios have 634 months and four
predictors. A whole job adds the expressions, standard errors, tests, forecasts and tables, which
statsmodels' time leaves out. statsmodels gets standardised inputs, on which it is quickest and
climbs highest.
"""
PEER = "statsmodels `search_reps=20`"
ORIGINS = 12
AT_AN_ORIGIN, TWO_REGIMES, THREE_REGIMES = 25, 50, 90
LOGIT = LIKE_STATSMODELS | {"prior": "weak"}


def one_fit(case, forecaster, at_least=None, repeats=2):
    window = Window(0, len(forecaster.design))
    plain = whole_fit(replace(forecaster, model=replace(forecaster.model, has_prior=False)))
    problem, results = forecaster.problem(window), []
    theirs = best_time(lambda: results.append(peer_fit(problem)), repeats)
    note = "its fit is unsound"
    if results[0].is_sound:
        lead = plain.probabilities.log_likelihood - results[0].log_likelihood
        note = f"our log-likelihood less its: {lead:+.2f}"
    ours = best_time(lambda: forecaster.fit(window), 5)
    return Comparison(case, PEER, ours, theirs, at_least, note)


def portfolio(name):
    spec = paper_spec() | LOGIT
    return spec | {"target": spec["targets"][name], "targets": {}, "spread": None}


def backtest(spec, data):
    (forecaster,) = forecasters(spec, data)
    rows, ours, theirs = len(forecaster.design), [], []
    for stop in np.linspace(240, rows, ORIGINS).astype(int).tolist():
        window = Window(0, stop)

        def forecast(window=window):
            return forecaster.predict(forecaster.fit(window).state, window, window.stop)

        ours.append(best_time(forecast))
        theirs.append(best_time(lambda window=window: peer_fit(forecaster.problem(window)), 1))
    worst = int(np.argmin(np.divide(theirs, ours)))
    case = f"Fit and forecast at {ORIGINS} backtest origins, 240 to {rows} rows"
    yield Comparison(case, PEER, sum(ours), sum(theirs), AT_AN_ORIGIN)
    yield Comparison("The worst of those origins", PEER, ours[worst], theirs[worst], AT_AN_ORIGIN)


def measure():
    data = paper_data()
    loser = one_fit("One fit, losers", *forecasters(portfolio("loser"), data), TWO_REGIMES)
    yield loser
    yield one_fit("One fit, fourth decile", *forecasters(portfolio("p4"), data), TWO_REGIMES)
    yield from backtest(portfolio("winner"), data)
    whole_job = best_time(lambda: tailcast.run("regime", portfolio("loser"), data), 5)
    yield Comparison("A whole job, losers", PEER, whole_job, loser.theirs, TWO_REGIMES)
    for rows, regimes, at_least in ((120, 2, None), (6340, 2, None), (634, 3, THREE_REGIMES)):
        frame = simulate(Truth(), rows, np.random.default_rng(rows))
        spec = SIMULATED | LOGIT | {"regimes": regimes}
        case = f"One fit, {rows:,} simulated rows, {regimes} regimes"
        yield one_fit(case, *forecasters(spec, {"sim": frame}), at_least, repeats=1)
