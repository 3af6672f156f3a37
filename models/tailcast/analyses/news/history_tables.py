"""The tables of what was believed in each quarter."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.news.filtering import PARAMETERS
from tailcast.analyses.news.learning import History
from tailcast.analyses.news.quarters import Quarters
from tailcast.core.tables import from_columns, stack, texts
from tailcast.numerics.arrays import Floats
from tailcast.numerics.news_model import STATE_NAMES, forecast_variance, news_chain

SURVEY_PARAMETERS = 3


class DesignRow(NamedTuple):
    period: pd.Period
    target: float | None
    survey: float | None
    excluded: bool


class ParameterRow(NamedTuple):
    method: str
    period: pd.Period
    parameter: str
    q05: float
    q50: float
    q95: float
    mean: float
    sd: float
    mc_error: float


class ProbabilityRow(NamedTuple):
    method: str
    period: pd.Period
    recession: float
    bad_news: float
    expansion_good_news: float
    expansion_bad_news: float
    recession_good_news: float
    recession_bad_news: float
    recession_next: float
    recession_mc_error: float
    bad_news_mc_error: float


class UncertaintyRow(NamedTuple):
    method: str
    period: pd.Period
    mean: float
    variance: float
    shock_variance: float
    regime_variance: float
    state_variance: float
    parameter_variance: float
    q05: float
    q50: float
    q95: float
    ratio_to_no_news: float | None
    ratio_to_no_survey: float | None
    variance_ratio_to_no_news: float | None
    variance_ratio_to_no_survey: float | None


class DiagnosticRow(NamedTuple):
    method: str
    period: pd.Period
    log_marginal_likelihood: float
    mc_error: float
    growth_log_score: float | None
    effective_sample_size: float
    moves: int


class StateRow(NamedTuple):
    state: str
    probability: float
    recession_next: float
    mean: float
    variance: float
    shock_variance: float
    regime_variance: float


def estimated_parameters(method: str) -> tuple[str, ...]:
    return PARAMETERS[:-SURVEY_PARAMETERS] if method == "no_survey" else PARAMETERS


def _parameters(method: str, history: History, periods: pd.PeriodIndex) -> pd.DataFrame:
    names = estimated_parameters(method)
    values = np.concatenate([history.quantiles, history.moments], axis=2)[:, : len(names)]
    return from_columns(
        ParameterRow,
        method=method,
        period=periods.repeat(len(names)),
        parameter=texts(names, np.tile(np.arange(len(names)), len(periods))),
        **dict(zip(ParameterRow._fields[3:], values.reshape(-1, 6).T, strict=True)),
    )


def _probabilities(method: str, history: History, periods: pd.PeriodIndex) -> pd.DataFrame:
    states = history.states.T
    return from_columns(
        ProbabilityRow,
        method=method,
        period=periods,
        recession=np.minimum(states[2] + states[3], 1),
        bad_news=np.minimum(states[1] + states[3], 1),
        **dict(zip(STATE_NAMES, states, strict=True)),
        recession_next=history.outlook[:, 0],
        recession_mc_error=history.state_errors[:, 0],
        bad_news_mc_error=history.state_errors[:, 1],
    )


def _uncertainty(
    method: str, histories: Mapping[str, History], periods: pd.PeriodIndex
) -> pd.DataFrame:
    history = histories[method]
    variance = history.variance_parts.sum(axis=1)
    ratios: dict[str, Floats] = {}
    for name in ("no_news", "no_survey"):
        median = total = np.full(len(periods), np.nan)
        if name in histories and name != method:
            median = history.informed_variance[:, 1] / histories[name].informed_variance[:, 1]
            total = variance / histories[name].variance_parts.sum(axis=1)
        ratios |= {f"ratio_to_{name}": median, f"variance_ratio_to_{name}": total}
    return from_columns(
        UncertaintyRow,
        method=method,
        period=periods,
        mean=history.outlook[:, 1],
        variance=variance,
        **dict(zip(UncertaintyRow._fields[4:8], history.variance_parts.T, strict=True)),
        **dict(zip(("q05", "q50", "q95"), history.informed_variance.T, strict=True)),
        **ratios,
    )


def _diagnostics(method: str, history: History, periods: pd.PeriodIndex) -> pd.DataFrame:
    return from_columns(
        DiagnosticRow,
        method=method,
        period=periods,
        **dict(zip(DiagnosticRow._fields[2:5], history.evidence.T, strict=True)),
        effective_sample_size=history.sampler[:, 0],
        moves=history.sampler[:, 1],
    )


def _states(history: History) -> pd.DataFrame:
    """Equations 4 and 6 in each state, at the final posterior medians."""
    mu1, mu2, sigma1, sigma2, q11, q22, chi, *_ = history.quantiles[-1, :, 1]
    recession_next = news_chain(q11, q22, chi).ahead[:, :, 1].ravel()
    variance = forecast_variance(recession_next, mu1, mu2, sigma1, sigma2)
    return from_columns(
        StateRow,
        state=list(STATE_NAMES),
        probability=history.states[-1],
        recession_next=recession_next,
        mean=mu1 + recession_next * (mu2 - mu1),
        variance=variance.shock + variance.regime,
        shock_variance=variance.shock,
        regime_variance=variance.regime,
    )


def history_tables(quarters: Quarters, histories: Mapping[str, History]) -> dict[str, pd.DataFrame]:
    """The first history's tables under plain names, and every variant's under `variant_` names."""
    periods = quarters.periods
    parts = {
        "parameters": [_parameters(*pair, periods) for pair in histories.items()],
        "probabilities": [_probabilities(*pair, periods) for pair in histories.items()],
        "uncertainty": [_uncertainty(method, histories, periods) for method in histories],
    }
    return {
        **{name: tables[0] for name, tables in parts.items()},
        "states": _states(next(iter(histories.values()))),
        "diagnostics": stack([_diagnostics(*pair, periods) for pair in histories.items()]),
        **{f"variant_{name}": stack(tables) for name, tables in parts.items()},
        "design": from_columns(
            DesignRow,
            period=periods,
            target=quarters.target,
            survey=quarters.survey,
            excluded=quarters.excluded,
        ),
    }
