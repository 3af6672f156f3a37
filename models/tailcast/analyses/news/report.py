"""The `news` report."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from tailcast.analyses.news.forecasters import FEWEST_EFFECTIVE_PARTICLES, NewsForecaster
from tailcast.analyses.news.history_tables import estimated_parameters, history_tables
from tailcast.analyses.news.learning import History
from tailcast.analyses.news.quarters import Quarters, companion, data_findings, data_warnings
from tailcast.analyses.news.scores import (
    CompanionRow,
    CorrelationRow,
    RecessionScoreRow,
    correlations,
    recession_score,
)
from tailcast.analyses.news.spec import NewsSpec
from tailcast.core.inputs import Inputs
from tailcast.core.results import Report, Tables
from tailcast.core.specs import Estimation
from tailcast.core.tables import from_columns, from_rows
from tailcast.data.calendars import label
from tailcast.forecasting.plan import Plan
from tailcast.forecasting.walk import Walk
from tailcast.numerics.execution import Execution
from tailcast.presentation.wording import chance_text

# Kass and Raftery's threshold for positive evidence: odds of about 3 to 1.
TELLING_LOG_ODDS = 1.1
LARGEST_PROBABILITY_ERROR = 0.05
# One quarter this improbable is enough to redefine a state.
OUTLIER_LOG_SCORE = -12.0


def report_seconds(spec: NewsSpec, inputs: Inputs, plan: Plan) -> float:
    """For a further pass, where the current forecast's did not cover the whole sample."""
    if spec.estimation == Estimation():
        return 0.05
    return sum(each.fit_seconds(len(each.design)) for each in plan.roster.of_kind(NewsForecaster))


def _log_odds_of_news(histories: Mapping[str, History]) -> tuple[float, float] | None:
    if not histories.keys() >= {"news", "no_news"}:
        return None
    news, no_news = histories["news"].evidence[-1], histories["no_news"].evidence[-1]
    return float(news[0] - no_news[0]), float(np.hypot(news[1], no_news[1]))


def _model_findings(quarters: Quarters, histories: Mapping[str, History]) -> Iterator[str]:
    method, history = next(iter(histories.items()))
    now, states = quarters.periods[-1], history.states[-1]
    mu1, mu2, _, _, q11, q22, *_ = history.quantiles[-1, :, 1]
    news = f" and that of bad news {states[1] + states[3]:.0%}" if method == "news" else ""
    yield (
        f"In {label(now)} the probability of the recession state is {states[2:].sum():.0%}{news}. "
        f"For {label(now + 1)} it is {history.outlook[-1, 0]:.0%}, with growth of "
        f"{history.outlook[-1, 1]:.2f}% give or take {history.variance_parts[-1].sum() ** 0.5:.2f}."
    )
    yield (
        f"Expansions grow {mu1:.2f}% a quarter and last {1 / (1 - q11):.0f} quarters on average; "
        f"recessions grow {mu2:.2f}% and last {1 / (1 - q22):.1f}."
    )
    if method == "news":
        low, median, high = history.quantiles[-1, 6]
        band = f" (90% interval {low:.0%} to {high:.0%})" if high > low else ", as set"
        yield f"News names the next state rightly {median:.0%} of the time{band}; 50% is no news."
    if odds := _log_odds_of_news(histories):
        verdict = "cannot tell whether the survey holds news"
        if abs(odds[0]) - 2 * odds[1] > TELLING_LOG_ODDS:
            verdict = f"favour the model {'with' if odds[0] > 0 else 'without'} news"
        ratio = history.informed_variance[:, 1] / histories["no_news"].informed_variance[:, 1]
        yield (
            f"The data {verdict}: the log Bayes factor for news is {odds[0]:.1f}, with a Monte "
            f"Carlo error of {odds[1]:.2f}. With news, forecast variance is on average "
            f"{ratio.mean():.2f} times that without."
        )


def _table_findings(method: str, tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    if "sentiment" in tables and np.isfinite((row := tables["sentiment"].iloc[0])["correlation"]):
        yield (
            f"The {row['probability'].replace('_', '-')} probability has a correlation of "
            f"{row['correlation']:.2f} with sentiment over {row['n']} quarters."
        )
    if "recession_scores" in tables:
        row = tables["recession_scores"].iloc[0]
        if np.isfinite(row["auc"]):
            yield (
                f"The filtered probability is above one half in {row['hit_rate']:.0%} of the "
                f"{row['recessions']} dated recession quarters, and in "
                f"{row['false_alarm_rate']:.0%} of the others."
            )
    if "point_scores" in tables:
        scores = tables["point_scores"]
        own = scores[(scores["method"] == method) & (scores["measure"] == "mean")].dropna(
            subset="skill"
        )
        for _, row in own.iterrows():
            yield (
                f"Over {row['n']} quarters the growth forecast has {abs(row['skill']):.0%} "
                f"{'less' if row['skill'] > 0 else 'more'} squared error than the prevailing mean, "
                f"{chance_text(row['diebold_mariano_p'])}."
            )


def _warnings(quarters: Quarters, histories: Mapping[str, History]) -> Iterator[str]:
    periods, history = quarters.periods, next(iter(histories.values()))
    if (mu2 := history.quantiles[-1, 1, 1]) > 0:
        yield (
            f"The second state has positive mean growth ({mu2:.2f}%), so `recession` measures slow "
            "or volatile growth rather than falling output. Read p_decline beside it."
        )
    scores = history.evidence[:, 2]
    if np.nanmin(scores) < OUTLIER_LOG_SCORE:
        worst = int(np.nanargmin(scores))
        yield (
            f"Growth of {quarters.target[worst]:.1f}% in {label(periods[worst])} is far outside "
            "both states and may have redefined one of them. Consider listing it in exclude."
        )
    for method, variant in histories.items():
        errors, effective = variant.state_errors.max(axis=1), variant.sampler[:, 0]
        # When a few particles carry all the weight, the stated errors are no guide.
        if effective.min() < FEWEST_EFFECTIVE_PARTICLES:
            yield (
                f"The method {method} has an effective sample size of only {effective.min():.0f} "
                f"in {label(periods[int(effective.argmin())])}, so its figures there are "
                "unreliable. Raise particles, or loosen any prior that contradicts the data."
            )
        elif errors.max() > LARGEST_PROBABILITY_ERROR:
            yield (
                f"The state probabilities of the method {method} have a Monte Carlo error of "
                f"{errors.max():.2f} in {label(periods[int(errors.argmax())])}. Raise particles."
            )


def _outside_tables(
    spec: NewsSpec, inputs: Inputs, quarters: Quarters, histories: Mapping[str, History]
) -> dict[str, pd.DataFrame]:
    periods, tables = quarters.periods, {}
    sentiment, dates = (companion(inputs, field, periods) for field in ("sentiment", "recessions"))
    if spec.sentiment:
        tables["sentiment"] = from_rows(CorrelationRow, correlations(histories, sentiment))
    if spec.recessions:
        rows = [
            recession_score(m, h.states[:, 2:].sum(axis=1), dates) for m, h in histories.items()
        ]
        tables["recession_scores"] = from_rows(RecessionScoreRow, rows)
    if tables:
        tables["outside_series"] = from_columns(
            CompanionRow, period=periods, sentiment=sentiment, recessions=dates
        )
    return tables


def report(
    spec: NewsSpec, inputs: Inputs, walk: Walk, scores: Tables, execution: Execution
) -> Report:
    """What each variant believed in every quarter."""
    variants = walk.plan.roster.of_kind(NewsForecaster)
    quarters = variants[0].design
    fits = execution.map(walk.whole_sample_fit, variants)
    histories = {
        variant.method: History(*(fit.state[field] for field in History._fields))
        for variant, fit in zip(variants, fits, strict=True)
    }
    tables = {
        **history_tables(quarters, histories),
        **_outside_tables(spec, inputs, quarters, histories),
    }
    method, history = next(iter(histories.items()))
    latest, odds = tables["probabilities"].iloc[-1], _log_odds_of_news(histories)
    medians = history.quantiles[-1, :, 1].tolist()
    return Report(
        summary={
            "method": method,
            "quarters": len(quarters),
            "awaits_growth": quarters.awaits_growth,
            **{name: float(latest[name]) for name in ("recession", "bad_news", "recession_next")},
            **dict(zip(estimated_parameters(method), medians, strict=False)),
            "log_marginal_likelihood": float(history.evidence[-1, 0]),
            "log_bayes_factor_for_news": odds[0] if odds else None,
            "least_effective_sample_size": float(history.sampler[:, 0].min()),
        },
        findings=[
            *_model_findings(quarters, histories),
            *_table_findings(method, {**tables, **scores}),
            *data_findings(spec, inputs, quarters),
        ],
        warnings=[*data_warnings(spec, inputs, quarters), *_warnings(quarters, histories)],
        tables=tables,
    )
