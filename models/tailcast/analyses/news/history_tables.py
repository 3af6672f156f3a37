"""The tables of what was believed in each quarter."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tailcast.analyses.news.filtering import PARAMETERS
from tailcast.analyses.news.learning import History
from tailcast.analyses.news.quarters import Quarters
from tailcast.analyses.news.spec import Variant, uses_survey
from tailcast.core.tables import from_columns, stack, texts
from tailcast.numerics.arrays import Floats
from tailcast.numerics.news_model import STATE_NAMES, news_chain

Histories = Mapping[Variant, History]
"""The variant that the spec asks for comes first."""


class DesignRow(NamedTuple):
    """One quarter's inputs, with the survey dated by when it was taken."""

    period: pd.Period
    target: float | None
    survey: float | None
    excluded: bool


class ParameterRow(NamedTuple):
    """One parameter's posterior after a quarter."""

    method: Variant
    period: pd.Period
    parameter: str
    q05: float
    q50: float
    q95: float
    mean: float
    sd: float
    mc_error: float


class ProbabilityRow(NamedTuple):
    """The states' probabilities, given the data through a quarter."""

    method: Variant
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
    """Next quarter's growth, and its variance split by what is not known."""

    method: Variant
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
    """The evidence so far, and how the particles fared in a quarter."""

    method: Variant
    period: pd.Period
    log_marginal_likelihood: float
    mc_error: float
    growth_log_score: float | None
    effective_sample_size: float
    moves: int


class StateRow(NamedTuple):
    """What next quarter looks like from one of the four states."""

    state: str
    probability: float
    recession_next: float
    mean: float
    variance: float
    shock_variance: float
    regime_variance: float


def estimated_parameters(method: Variant) -> tuple[str, ...]:
    """The leading ones of `PARAMETERS`, which this variant reports."""
    return PARAMETERS if uses_survey(method) else PARAMETERS[: PARAMETERS.index("chi")]


def _table(row_type: Any, history: History, **others: Any) -> pd.DataFrame:
    """Columns that are not given are the history's arrays of the same name."""
    own = {name: getattr(history, name) for name in row_type._fields if name not in others}
    return from_columns(row_type, **own, **others)


def _parameters(method: Variant, history: History, periods: pd.PeriodIndex) -> pd.DataFrame:
    names = estimated_parameters(method)
    low, median, high = history.parameter_bands.swapaxes(0, 1)
    columns = {"q05": low, "q50": median, "q95": high, "mean": history.parameter_means}
    columns |= {"sd": history.parameter_sds, "mc_error": history.parameter_mc_errors}
    return from_columns(
        ParameterRow,
        method=method,
        period=periods.repeat(len(names)),
        parameter=texts(names, np.tile(np.arange(len(names)), len(periods))),
        **{column: values[:, : len(names)].ravel() for column, values in columns.items()},
    )


def _probabilities(method: Variant, history: History, periods: pd.PeriodIndex) -> pd.DataFrame:
    states = dict(zip(STATE_NAMES, history.states.T, strict=True))
    return _table(ProbabilityRow, history, method=method, period=periods, **states)


def _uncertainty(method: Variant, histories: Histories, periods: pd.PeriodIndex) -> pd.DataFrame:
    history = histories[method]
    ratios: dict[str, Floats] = {}
    for name in ("no_news", "no_survey"):
        median = total = np.full(len(periods), np.nan)
        if name in histories and name != method:
            median = history.informed_q50 / histories[name].informed_q50
            total = history.variance / histories[name].variance
        ratios |= {f"ratio_to_{name}": median, f"variance_ratio_to_{name}": total}
    return _table(
        UncertaintyRow,
        history,
        method=method,
        period=periods,
        mean=history.growth_next,
        q05=history.informed_q05,
        q50=history.informed_q50,
        q95=history.informed_q95,
        **ratios,
    )


def _diagnostics(method: Variant, history: History, periods: pd.PeriodIndex) -> pd.DataFrame:
    error = history.log_marginal_likelihood_error
    return _table(DiagnosticRow, history, method=method, period=periods, mc_error=error)


def _states(history: History) -> pd.DataFrame:
    """Equations 4 and 6 in each state, at the final posterior medians."""
    _, median, _ = history.final_band
    recession_next = news_chain(median.q11, median.q22, median.chi).ahead[:, :, 1].ravel()
    variance = median.variance(recession_next)
    return from_columns(
        StateRow,
        state=list(STATE_NAMES),
        probability=history.states[-1],
        recession_next=recession_next,
        mean=median.mean(recession_next),
        variance=variance.shock + variance.regime,
        shock_variance=variance.shock,
        regime_variance=variance.regime,
    )


def history_tables(quarters: Quarters, histories: Histories) -> dict[str, pd.DataFrame]:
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
