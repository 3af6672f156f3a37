"""What each part of the outlook adds, on simulations and on returns before 1970."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.tools.markdown import table
from tailcast.analyses.outlook.comparisons import TAIL_LEVELS
from tailcast.analyses.outlook.recipe import Echo, Recipe
from tailcast.analyses.quantile.model import quantile_model
from tailcast.analyses.regime.forecaster import RegimeMixture, RegimeModel
from tailcast.core.specs import Estimation, Sample
from tailcast.data.calendars import ordinals
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.pairing import Paired
from tailcast.forecasting.forecaster import Forecaster
from tailcast.forecasting.measures import Output
from tailcast.forecasting.plan import steps_for
from tailcast.forecasting.series import Series
from tailcast.forecasting.tracks import Track
from tailcast.numerics.execution import Execution
from testbed.cases import outlook_processes as processes
from testbed.cases.outlook_study import TAILS_ONLY, as_data, planned, portfolios, scored, track_of

WITHOUT = {
    "Without `gjr`": Recipe(components=("smoothed",)),
    "Without `smoothed`": Recipe(components=("gjr",)),
    "Fixed equal weights": Recipe(weight_shrinkage=1),
    "Without the last return": Recipe(echoes=(Echo(0, 1),)),
    "Without seasons": Recipe(season_deviation=1e-9),
    "Without recalibration": Recipe(shape_prior_rows=1e9),
}
SIMULATED = {"target": "target.x", "backtest": {"start": "1910-01"}}
MONTHS, SERIES = 600, 40


def _mixed(outlook: Track, other: Forecaster) -> Track:
    """The outlook's quantiles, moved a quarter of the way to another method's."""
    rows = np.searchsorted(ordinals(other.design.origins), outlook.origins)
    theirs = other.walk(steps_for(other, Estimation(refit_every=12), rows), Execution()).values
    values, own = outlook.values.copy(), outlook.values[:, : len(TAIL_LEVELS)]
    values[:, : len(TAIL_LEVELS)] += np.nan_to_num(theirs - own) / 4
    return replace(outlook, values=values)


def _variants(returns: pd.Series) -> Iterator[tuple[str, Track]]:
    """The outlook itself comes first."""
    spec = {"target": "target.x", "backtest": {"start": "1935-01"}, **TAILS_ONLY}
    plan = planned(spec, as_data(returns))
    outlook, whole = plan.roster.forecasters[0], track_of(plan)
    yield "", whole
    for name, recipe in WITHOUT.items():
        yield name, track_of(plan, recipe=recipe)
    options = {"dynamics": "asymmetric", "initial": "sample", "is_benchmark": False}
    dynamic = quantile_model("dynamic", Series(returns), {}, Sample(), TAIL_LEVELS, **options)
    yield "With dynamic quantiles at 25%", _mixed(whole, dynamic)
    model = RegimeModel(starts=4)
    mixture = RegimeMixture(
        design=outlook.design, outputs=dynamic.outputs, minimum_rows=model.minimum_rows, model=model
    )
    yield "With the regime mixture at 25%", _mixed(whole, mixture)


def ablations() -> str:
    early = [r[:"1969-12"] for r in portfolios().values() if r.index[0].year <= 1927]
    spans, saved = (Sample(end="1949-12"), Sample(start="1950-01")), {}
    for returns in early:
        (_, whole), *variants = _variants(returns)
        for name, track in variants:
            saved.setdefault(name, []).append([scored(track, whole, span).saved for span in spans])
    rows = [(name, *(f"{x:+.2%}" for x in np.mean(both, axis=0))) for name, both in saved.items()]
    return table([f"Mean over {len(early)} portfolios", "1935-1949", "1950-1969"], rows)


def _with_error(values: np.ndarray) -> str:
    return f"{100 * values.mean():.1f} ± {196 * values.std(ddof=1) / np.sqrt(len(values)):.1f}"


def calibration() -> str:
    rng, levels, rows = np.random.default_rng(101), (0.01, 0.05, 0.5, 0.95, 0.99), []
    cases: dict[str, Callable[[], pd.Series]] = {
        "Independent normal": lambda: processes.monthly(rng.normal(0.005, 0.04, MONTHS)),
        "Stochastic volatility": lambda: processes.stochastic_volatility(rng, MONTHS).returns,
        "Smoothed (autocorrelation 0.4)": lambda: processes.monthly(
            0.006 + 0.015 * processes.autoregression(processes.student(rng, MONTHS), 0.4)
        ),
        "Rare crashes": lambda: processes.monthly(
            rng.normal(0.01, 0.015, MONTHS)
            - (rng.random(MONTHS) < 0.05) * rng.gamma(4, 0.02, MONTHS)
        ),
    }
    for name, draw in cases.items():
        spec = SIMULATED | {"levels": levels, "horizons": [1, 12]}
        tracks = [track_of(planned(spec, as_data(draw()))) for _ in range(SERIES)]
        hits = np.array([(t.realized < t.values)[:-12].mean(axis=0) for t in tracks])
        for horizon in (1, 12):
            outputs = enumerate(tracks[0].outputs)
            at = [c for c, o in outputs if o.measure == "quantile" and o.horizon == horizon]
            rows.append((name, horizon, *map(_with_error, hits[:, at].T)))
    return table(["Returns", "Horizon", *(f"{level:.0%}" for level in levels)], rows)


def _gain(returns: pd.Series, fields: dict, **others: pd.Series) -> float:
    data, spec = as_data(returns, **others), SIMULATED | TAILS_ONLY
    return scored(*(track_of(planned(s, data)) for s in (spec | fields, spec))).saved


def inputs() -> str:
    rng, gains = np.random.default_rng(102), {}
    daily, one = {"daily": "other.x"}, {"predictors": {"x": "other.x"}}
    for _ in range(SERIES):
        market, unrelated = (processes.stochastic_volatility(rng, MONTHS) for _ in range(2))
        cases = {
            "Daily returns": (market.returns, market.daily, daily),
            "Daily returns of an unrelated asset": (market.returns, unrelated.daily, daily),
            "Implied volatility": (
                market.returns,
                market.implied,
                {"implied_volatility": "other.x"},
            ),
            "A predictor of log volatility (slope 0.25)": (
                *processes.driven(rng, MONTHS, 0, 0.25),
                one,
            ),
            "A predictor of the mean (R² 6%)": (*processes.driven(rng, MONTHS, 0.25, 0), one),
            "A useless predictor": (*processes.driven(rng, MONTHS, 0, 0), one),
        }
        for name, (returns, other, fields) in cases.items():
            gains.setdefault(name, []).append(_gain(returns, fields, other=other))
    rows = [(name, _with_error(np.array(values))) for name, values in gains.items()]
    return table(["Input", "Tail tick loss saved against returns alone, %"], rows)


def rejection_rates(trials: int = 2000) -> str:
    """Two 5% quantile forecasts are equally far off, by errors that persist as real ones do."""
    rng, rows = np.random.default_rng(103), []
    for n, horizon in ((120, 1), (120, 3), (120, 12), (660, 1), (660, 3), (660, 12)):
        rejected, output = np.zeros((trials, 3)), Output("quantile", 0.05, horizon)
        for trial in range(trials):
            if trial % 100 == 0:
                draws = Draws(trial)
            shocks = rng.standard_normal(n + horizon - 1)
            outcomes = np.convolve(shocks, np.ones(horizon), "valid") / np.sqrt(horizon)
            errors = 0.2 * processes.autoregression(rng.standard_normal((2, n)), 0.8)
            first, second = errors - 1.645
            equal, worse = (
                Paired(
                    output=output, forecast=first, benchmark=rival, outcomes=outcomes
                ).diebold_mariano(draws)
                for rival in (second, second + 1.645 * 0.3)
            )
            verdict = np.sign(worse.statistic) * (worse.p_value < 0.05)
            rejected[trial] = equal.p_value < 0.05, verdict > 0, verdict < 0
        rows.append((n, horizon, *map(_with_error, rejected.T)))
    return table(["Origins", "Horizon", "Size, %", "Power, %", "Wrong winner, %"], rows)
