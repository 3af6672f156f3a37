"""The news filter against vectorised NumPy, its scaling, and the pricing solvers."""

import time
import tracemalloc

import numpy as np
import pandas as pd

import tailcast
from benchmarks.tools.timing import Comparison, best_time
from tailcast.analyses.asset_pricing import ANALYSIS as ASSET_PRICING
from tailcast.analyses.news.filtering import Filters, Observations
from testbed.peers.asset_pricing import Taste, known_prices, lattice_prices
from testbed.peers.news import PRIORS, numpy_log_likelihood, simulate

TITLE = "News and asset pricing"
METHOD = """
One thread, on simulated quarters. The likelihood rows give the time per particle and quarter, with
set-up. The NumPy peer is vectorised over particles and uses the same shortcut as our kernel,
one probability of memory; unlike ours it is not guarded against underflow or missing values. The
scaling rows divide the cost of a whole `tailcast.run` by its particles, and allow 30%. The pricing
peers only solve for one set of prices, while our times are whole runs with their tables.
"""

MEDIANS = np.array([prior.median() for prior in PRIORS])


def _economy(quarters):
    growth, survey, _ = simulate(MEDIANS, quarters, np.random.default_rng(0))
    periods = pd.period_range(end="2016Q3", periods=quarters, freq="Q")
    return pd.DataFrame({"growth": growth, "survey": survey}, periods)


def _likelihood(particles, quarters, at_least=None):
    random, frame = np.random.default_rng(0), _economy(quarters)
    draws = np.array([prior.rvs(particles, random_state=random) for prior in PRIORS])
    data = Observations.of(frame["growth"].to_numpy(), frame["survey"].to_numpy(), 0.005)
    ours, theirs = Filters(draws).run(data).log_likelihood, numpy_log_likelihood(draws, *data)
    return Comparison(
        f"Likelihood, {particles:,} particles, {quarters:,} quarters",
        "Vectorised NumPy",
        best_time(lambda: Filters(draws).run(data), 5) / (particles * quarters),
        best_time(lambda: numpy_log_likelihood(draws, *data)) / (particles * quarters),
        at_least,
        f"Agree to {np.abs(ours / theirs - 1).max():.0e}",
    )


def _run(particles, data):
    spec = {"growth": "us.growth", "survey": "us.survey", "compare": False}
    return tailcast.run("news", spec | {"particles": particles}, data)


def _peak_bytes(particles, data):
    tracemalloc.start()
    _run(particles, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _scaling():
    data = {"us": _economy(191)}
    _run(100, data)
    usual = best_time(lambda: _run(10_000, data), 2)
    large = best_time(lambda: _run(100_000, data), 1)
    note = f"{large:.2g} s and {usual:.2g} s for one variant"
    names = ("Time a particle, 100,000 particles", "10,000 particles")
    yield Comparison(*names, large / 100_000, usual / 10_000, 1 / 1.3, note)
    large, usual = (_peak_bytes(count, data) / count for count in (100_000, 10_000))
    names = ("Peak memory a particle, 100,000 particles", "10,000 particles")
    yield Comparison(*names, large, usual, 1 / 1.3, unit="bytes")


def _pricing():
    parameters, taste = ASSET_PRICING.example["parameters"], Taste(beta=0.97)
    spec = {"parameters": parameters, "sensitivity": False, "draws": 20}
    tailcast.run("asset_pricing", ASSET_PRICING.example)
    yield Comparison(
        "Prices at known parameters",
        "Iterating the recursion in NumPy",
        best_time(lambda: tailcast.run("asset_pricing", spec | {"learning": False})),
        best_time(lambda: known_prices(parameters, Taste()), 1),
    )
    started = time.perf_counter()
    result = tailcast.run("asset_pricing", spec | taste._asdict())
    ours = time.perf_counter() - started
    prior = result["cases"].iloc[0, -4:].to_numpy(float).reshape(2, 2)
    yield Comparison(
        "Prices with learning, beta 0.97",
        "Every count for 400 quarters, in NumPy",
        ours,
        best_time(lambda: lattice_prices(parameters, taste, prior, 400), 1),
        note="The peer's cost is cubic in its horizon; beta 0.994 needs thousands of quarters",
    )


def measure():
    yield _likelihood(10_000, 191, at_least=10)
    yield _likelihood(1_000, 40)
    yield _likelihood(100_000, 191, at_least=4)
    yield from _scaling()
    yield from _pricing()
