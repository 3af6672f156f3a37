"""The outlook's test: its data, its specs, and forecasts without a report."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

import tailcast
from tailcast.analyses.outlook import ANALYSIS
from tailcast.analyses.outlook.comparisons import TAIL_LEVELS, ComparisonRow, compare
from tailcast.core.specs import Sample
from tailcast.engine.running import prepare
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.pairing import pair_tracks
from tailcast.evaluation.scorebook import Scorebook
from tailcast.forecasting.plan import Plan
from tailcast.forecasting.tracks import Track, make_track
from tailcast.numerics.execution import Execution

MOST_BREACHES = {
    1: {0.01: 0.014, 0.05: 0.062},
    3: {0.01: 0.018, 0.05: 0.068},
    12: {0.01: 0.025, 0.05: 0.08},
}
"""By horizon and level, the highest rate that is allowed over a class of assets."""
WINDOW = {"window": "rolling", "size": 515}
LATER = {"sample": {"end": "2024-12"}, "estimation": WINDOW, "backtest": {"start": "1970-01"}}
TAILS_ONLY = {"levels": TAIL_LEVELS, "horizons": [1]}
MARKET = {"target": "gw.ret - gw.rfree", **LATER}
DAILY = {"daily": "daily.mkt_rf / 100"}
IMPLIED = {"implied_volatility": 'monthly(vixcls.vixcls, "last")'}
PREDICTORS = {
    "predictors": {
        "dp": "log(gw.d12 / gw.price)",
        "ep": "log(gw.e12 / gw.price)",
        "bm": "gw.b_m",
        "ntis": "gw.ntis",
        "bill": "detrend(gw.tbl, 12)",
        "term_spread": "gw.lty - gw.tbl",
        "default_spread": "gw.baa - gw.aaa",
        "default_return": "gw.corpr - gw.ltr",
        "bond_return": "gw.ltr",
        "inflation": "gw.infl",
        "variance": "log(max(gw.svar, 1e-8))",
    }
}


def planned(spec: Mapping[str, Any], data: Mapping[str, tailcast.Dataset]) -> Plan:
    return prepare(ANALYSIS, ANALYSIS.spec.model_validate(spec), data).plan


def track_of(plan: Plan, method: str = "outlook", **changes: Any) -> Track:
    """One method's forecasts, with `changes` to its forecaster."""
    [(forecaster, steps)] = [pair for pair in plan.steps.items() if pair[0].method == method]
    forecaster = replace(forecaster, **changes)
    return make_track(forecaster, steps, forecaster.walk(steps, Execution()).values)


def scored(
    track: Track,
    rival: Track,
    span: Sample | None = None,
    key: tuple[int, str, float | None] = (1, "tail_tick", None),
) -> ComparisonRow:
    tracks = [replace(track, method="outlook"), replace(rival, method="rival")]
    book = Scorebook(pair_tracks(tracks), Draws(0)).within(span or Sample())
    return next(row for row in compare(book, "rival") if (row.horizon, row.score, row.level) == key)


def as_data(returns: pd.Series, **others: pd.Series) -> dict[str, tailcast.Dataset]:
    """Datasets for the expression `target.x`, and the like for the others."""
    named = {"target": returns, **others}
    return {name: tailcast.Dataset(series.to_frame("x")) for name, series in named.items()}
