"""Random portfolios of real series, out of sample."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.tools.markdown import table
from tailcast.evaluation.pairing import Forecasts, pair_tracks
from tailcast.forecasting.measures import Output
from tailcast.numerics.quantiles.regression import tick_loss
from testbed.cases import portfolio_study as study
from testbed.cases.outlook_peers import simulated_days
from testbed.cases.portfolio_markets import FIRST_SCORED, Case, cases

LEVELS, SHARED_LEVEL, EACH = (0.01, 0.025, 0.05, 0.1), 0.05, 6
RIVALS = ("Tailcast", "RiskMetrics", "Daily GJR")
STALE, TRADED = ("Hedge funds", "Smoothed and traded"), "All with traded prices alone"


class Scored(NamedTuple):
    case: Case
    saved: dict[str, float]
    share_errors: list[float]
    """Ours, the historical contributions', and the sample covariances'."""
    forecasts: dict[Output, Forecasts]


def _scored(case: Case) -> Scored:
    backtest = {"start": str(case.returns.index[FIRST_SCORED])}
    spec, data = study.request(
        case.weights, case.returns, case.daily, backtest=backtest, levels=LEVELS
    )
    tracks, contributions = study.walked(spec, data, SHARED_LEVEL)
    profits = (case.returns * case.weights).to_numpy()
    outcomes, columns = profits[FIRST_SCORED:].sum(axis=1), slice(len(LEVELS))
    quantiles = {
        name: tracks[method].values[:-1, columns]
        for name, method in zip(
            (*RIVALS[:2], "base"), ("outlook", "riskmetrics", "prevailing"), strict=True
        )
    }
    if case.daily is not None:
        days = case.daily[case.daily.notna().cummax().all(axis=1)].fillna(0) @ case.weights
        quantiles["Daily GJR"] = simulated_days(days, tracks["outlook"].origins[:-1], LEVELS)
    losses = {
        name: sum(tick_loss(outcomes - own[:, at], level).sum() for at, level in enumerate(LEVELS))
        for name, own in quantiles.items()
    }
    pasts = [profits[:stop] for stop in range(FIRST_SCORED, len(profits))]
    shares = (
        contributions[:-1],
        np.array([study.historical_contributions(past, SHARED_LEVEL) for past in pasts]),
        np.array([study.covariance_shares(past) for past in pasts]),
    )
    return Scored(
        case,
        {name: 1 - loss / losses["base"] for name, loss in losses.items()},
        [study.share_error(each, profits[FIRST_SCORED:]) for each in shares],
        {each.output: each.known() for each in pair_tracks([tracks["outlook"]])},
    )


def _sets(scored: Sequence[Scored]) -> dict[str, list[Scored]]:
    sets = defaultdict(list)
    for each in scored:
        sets[each.case.market].append(each)
    for name, is_long_only in (("All long-only", True), ("All long and short", False)):
        sets[name] = [each for each in scored if each.case.is_long_only == is_long_only]
    sets["All with daily returns"] = [each for each in scored if each.case.daily is not None]
    sets[TRADED] = [each for each in scored if each.case.market not in STALE]
    return {**sets, "All": list(scored)}


def _skill_rows(sets: dict[str, list[Scored]]) -> Iterator[list[str]]:
    for name, members in sets.items():
        saved = (np.mean([each.saved.get(rival, np.nan) for each in members]) for rival in RIVALS)
        errors = np.mean([each.share_errors for each in members], axis=0)
        cells = ["" if np.isnan(value) else f"{value:.1%}" for value in saved]
        yield [name, str(len(members)), *cells, *(f"{error:.3f}" for error in errors)]


def _calibration_rows(scored: Sequence[Scored]) -> Iterator[list[str]]:
    def pooled(measure: str, level: float, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        own = [each.forecasts[Output(measure, level, horizon)] for each in scored]
        return np.concatenate([f.forecast for f in own]), np.concatenate([f.outcomes for f in own])

    for horizon in (1, 3, 12):
        for measure in ("quantile", "drawdown")[: 1 + (horizon > 1)]:
            rates = (np.greater(*pooled(measure, level, horizon)).mean() for level in LEVELS)
            yield [f"Breaches of the {measure}", str(horizon), *(f"{rate:.1%}" for rate in rates)]
        ratios = []
        for level in LEVELS:
            quantiles, outcomes = pooled("quantile", level, horizon)
            realised = quantiles - np.maximum(quantiles - outcomes, 0) / level
            ratios.append(realised.sum() / pooled("expected_shortfall", level, horizon)[0].sum())
        yield ["Realised over forecast shortfall", str(horizon), *(f"{r:.2f}" for r in ratios)]


def section(*, set_aside: bool = True, each: int = EACH) -> str:
    scored = [_scored(case) for case in cases(set_aside=set_aside, each=each)]
    sets = _sets(scored)
    ours, riskmetrics = (np.mean([one.saved[rival] for one in scored]) for rival in RIVALS[:2])
    daily = [
        np.mean([one.saved[rival] for one in sets["All with daily returns"]]) for rival in RIVALS
    ]
    header = [
        "Market",
        "Portfolios",
        *RIVALS,
        "Shares: Tailcast",
        "Historical",
        "Sample covariance",
    ]
    levels = [f"{100 * level:g}%" for level in LEVELS]
    return f"""### Real portfolios

{each} random portfolios of up to 12 holdings from each market, a third of them long and short, are
forecast every month after their first five years. None of these series had a part in choosing the
method. The US shares are the twenty that skfolio ships, 1990 to 2022, which all survived; the rest
are the [outlook's](outlook.md) series that were set aside. Shares, currencies, bonds and factors
have daily returns.

The first three scores are the tick loss saved against the prevailing quantile, one month ahead, at
1, 2.5, 5 and 10%. Daily GJR is refit yearly to the portfolio's days and run to the month's end by
filtered historical simulation. The last three are the squared error of each holding's profit, given
the portfolio's and its share of the 5% shortfall, over its sum of squares; less is better. That
test counts a smoothed holding's predictable echo as risk, which a forecast does not.

{table(header, _skill_rows(sets))}

It saves {ours / riskmetrics:.1f} times what RiskMetrics does, but only {daily[0] / daily[1]:.1f}
times with daily returns, which give RiskMetrics most of what can be foreseen. On the portfolios
that the method was chosen on, not even a mix of all these forecasts, fitted with hindsight, saved
twice as much.

Calibration is pooled over all of them. They share their crises and longer horizons overlap, so the
far levels at a year rest on a handful of episodes.

{table(["", "Horizon", *levels], _calibration_rows(scored))}"""
