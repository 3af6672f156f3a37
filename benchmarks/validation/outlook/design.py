"""What each part of the outlook adds, and how it and its tests do on simulations."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.tools.markdown import table
from tailcast.analyses.outlook.comparisons import TAIL_LEVELS
from tailcast.analyses.outlook.recipe import Echo, Recipe, Tails
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.pairing import Paired, pair_tracks
from tailcast.forecasting.measures import Output
from tailcast.forecasting.tracks import Track
from testbed.cases import outlook_processes as processes
from testbed.cases.outlook_assets import assets
from testbed.cases.outlook_peers import plan_for
from testbed.cases.outlook_study import TAILS_ONLY, as_data, planned, scored, track_of
from testbed.cases.shortfall_trials import failure_rate
from testbed.cases.shortfall_trials import trials as shortfall_trials

WITHOUT = {
    "Echoes": Recipe(echoes=(Echo(0, 1),)),
    "Drifts": Recipe(drifts=Recipe().drifts[:1]),
    "Seasons": Recipe(season_deviation=1e-9),
    "`gjr`": Recipe(components=("smoothed", "realized")),
    "`smoothed`": Recipe(components=("gjr", "realized")),
    "`realized`": Recipe(components=("gjr", "smoothed")),
    "A choice of tails": Recipe(tails=(Tails(6, 1.05, 1),)),
    "Hidden losses": Recipe(hidden_losses=0),
}
SIMULATED = {"target": "target.x", "unit": "decimal", "backtest": {"start": "1910-01"}}
MONTHS, SERIES = 600, 40


def _tail_losses(track: Track) -> np.ndarray:
    """At each horizon."""
    pairs = [each.known() for each in pair_tracks([track]) if each.output.measure == "quantile"]
    return np.array([sum(p.losses.mean() for p in pairs if p.output.horizon == h) for h in (1, 12)])


def ablations() -> str:
    costs = defaultdict(lambda: defaultdict(list))
    for asset in (asset for asset in assets() if not asset.set_aside):
        plan = plan_for(asset, levels=TAIL_LEVELS, horizons=[1, 12])
        whole = _tail_losses(track_of(plan))
        for name, recipe in WITHOUT.items():
            costs[name][asset.kind].append(_tail_losses(track_of(plan, recipe=recipe)) / whole - 1)
    rows = []
    for name, by_kind in costs.items():
        means = {kind: np.mean(each, axis=0) for kind, each in by_kind.items()}
        most = max(means, key=lambda kind: means[kind].sum())
        figures = (*np.median(list(means.values()), axis=0), *means[most])
        rows.append(
            (name, *(f"{x:+.1%}" for x in figures[:2]), most, *(f"{x:+.1%}" for x in figures[2:]))
        )
    return table(["Without", "Median class, 1", "12", "Class that needs it most", "1", "12"], rows)


def _with_error(values: np.ndarray) -> str:
    return f"{100 * values.mean():.1f} ± {196 * values.std(ddof=1) / np.sqrt(len(values)):.1f}"


def calibration() -> str:
    rng, levels, rows = np.random.default_rng(101), (0.01, 0.05, 0.5, 0.95, 0.99), []
    cases: dict[str, Callable[[], pd.Series]] = {
        "Independent normal": lambda: processes.monthly(rng.normal(0.005, 0.04, MONTHS)),
        "Stochastic volatility": lambda: processes.stochastic_volatility(rng, MONTHS).returns,
        "Smoothed": lambda: processes.smoothed(rng, MONTHS),
        "Sold options": lambda: processes.sold_options(rng, MONTHS),
        "A fading edge": lambda: processes.fading_edge(rng, MONTHS),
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


def shortfall_rates() -> str:
    rows = []
    for periods in (120, 432):
        for level in (0.01, 0.025, 0.05):
            sizes = [shortfall_trials(periods, level, degrees) for degrees in (1000, 5, 3)]
            narrow = shortfall_trials(periods, level, 5, narrowing=0.75)
            rates = (*map(failure_rate, sizes), failure_rate(narrow), sizes[1][0].power)
            rows.append((periods, f"{100 * level:g}%", *(f"{rate:.1%}" for rate in rates)))
    header = [
        "Periods",
        "Level",
        "Size, normal",
        "t(5)",
        "t(3)",
        "Power, 25% too narrow",
        "`power`",
    ]
    return table(header, rows)
