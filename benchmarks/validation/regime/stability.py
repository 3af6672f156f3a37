"""Whether a fit to a short window depends on the seed, and what the prior does for forecasts."""

from dataclasses import replace

import numpy as np

from benchmarks.tools.markdown import table
from tailcast.analyses.regime.forecaster import parameters_of
from tailcast.analyses.regime.probabilities import probabilities_at
from tailcast.errors import FitError
from tailcast.forecasting.forecaster import Window
from tailcast.numerics.execution import random_stream
from testbed.cases.regime_specs import forecasters, paper_data

LATER_ROWS = 24
SAME = 0.01
TERM, INFLATION = {"term": "gw.tms"}, {"inflation": "ma(gw.infl, 12)"}
PREDICTORS = {"earnings": "gw.e12 / gw.price", "issues": "gw.ntis"}
FOUR = PREDICTORS | TERM | INFLATION
# The rows in a window, how many windows, and the spec's fields.
CASES = {
    "One driver, 120 rows": (120, 400, {"transition": TERM}),
    "One driver, 240 rows": (240, 400, {"transition": INFLATION}),
    "Two drivers, two predictors, 120 rows": (
        120,
        400,
        {"transition": TERM | INFLATION, "predictors": PREDICTORS},
    ),
    "One driver, four predictors, 120 rows": (120, 400, {"transition": TERM, "predictors": FOUR}),
    "One driver, four predictors, 240 rows": (240, 400, {"transition": TERM, "predictors": FOUR}),
    "No driver, 60 rows": (60, 400, {}),
    "Three regimes, one driver, 360 rows": (360, 100, {"transition": TERM, "regimes": 3}),
}


def fit_and_score(forecaster, window):
    """The log-likelihood of the window, and that of the rows after it at the same parameters."""
    try:
        theta = parameters_of(forecaster.fit(window).state).vector()
    except FitError:
        return np.nan, np.nan
    within, onward = (
        probabilities_at(forecaster.problem(Window(window.start, stop)), theta).log_likelihood
        for stop in (window.stop, window.stop + LATER_ROWS)
    )
    return within, onward - within


def stability_row(name, everyone, rows, windows):
    random, found = random_stream(1, name), np.empty((windows, 2, 2, 2))
    for draw in found:
        forecaster = everyone[random.integers(len(everyone))]
        start = int(random.integers(len(forecaster.design) - rows - LATER_ROWS))
        for without, seed in np.ndindex(2, 2):
            model = replace(forecaster.model, has_prior=not without)
            variant = replace(forecaster, model=model, seed=seed)
            draw[without, seed] = fit_and_score(variant, Window(start, start + rows))
    within, later = found[..., 0], found[:, :, 0, 1]
    agree = np.isclose(within[..., 0], within[..., 1], rtol=0, atol=SAME, equal_nan=True)
    gains = (later[:, 0] - later[:, 1])[np.isfinite(later).all(axis=1)]
    differing = (f"{share:.1%}" for share in 1 - agree.mean(axis=0))
    failed = " and ".join(map(str, np.isnan(later).sum(axis=0)))
    return [
        name,
        windows,
        *differing,
        failed,
        f"{np.mean(gains > 0):.0%}",
        f"{np.median(gains):.1f}",
    ]


def stability_section():
    data = paper_data("industries", "factors")
    industries = list(data["industries"].frame)[1::2]
    targets = {name: f"industries.{name} / 100 - gw.rfree" for name in industries}
    targets |= {name: f"factors.{name} / 100" for name in ("mkt_rf", "smb", "hml")}
    spec = {"targets": targets, "sample": {"start": "1950-01", "end": "2023-12"}}
    rows = [
        stability_row(name, forecasters(spec | fields, data), length, windows)
        for name, (length, windows, fields) in CASES.items()
    ]
    header = ["Case", "Windows", "Seeds differ", "With no prior", "Failed, with and without"]
    header += ["The prior forecasts better", "Median gain"]
    return (
        f"### Seeds and the prior\n\nRandom monthly windows since 1950 of {len(industries)} "
        "industries and three factors, with the term spread, inflation, earnings yield and net "
        "issues. The prior and the search were tuned on the other industries and other inputs. "
        f"Seeds differ when two log-likelihoods are more than {SAME} apart. The last two columns "
        f"compare the log scores of the next {LATER_ROWS} months, summed, with the prior and "
        "without.\n\n" + table(header, rows)
    )
