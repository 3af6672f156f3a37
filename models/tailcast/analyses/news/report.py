"""The `news` report."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from tailcast.analyses.news.forecasters import NewsForecaster
from tailcast.analyses.news.history_tables import Histories, estimated_parameters, history_tables
from tailcast.analyses.news.learning import FEWEST_EFFECTIVE_PARTICLES, History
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
from tailcast.core.needs import UNNAMED
from tailcast.core.results import Report, Tables
from tailcast.core.specs import Estimation
from tailcast.core.tables import from_columns, from_rows
from tailcast.data.calendars import label
from tailcast.forecasting.plan import Plan
from tailcast.forecasting.walk import Walk
from tailcast.numerics.execution import Execution
from tailcast.presentation.charts.units import Units
from tailcast.presentation.wording import chance, chance_text, fixed, percent

# Kass and Raftery's threshold for positive evidence: odds of about 3 to 1.
TELLING_LOG_ODDS = 1.1
LARGEST_PROBABILITY_ERROR = 0.05
# One quarter this improbable is enough to redefine a state.
OUTLIER_LOG_SCORE = -12.0
_LATEST_DATA = (
    "The probabilities, parameters and uncertainty by quarter, and any recession_scores, are from "
    "today's revised data. What could be said at the time is in the backtest table."
)


def report_seconds(spec: NewsSpec, inputs: Inputs, plan: Plan) -> float:
    """For a further pass, where the current forecast's did not cover the whole sample."""
    if spec.estimation == Estimation():
        return 0.05
    return sum(each.fit_seconds(len(each.design)) for each in plan.roster.of_kind(NewsForecaster))


def _log_odds_of_news(histories: Histories) -> tuple[float, float] | None:
    if not histories.keys() >= {"news", "no_news"}:
        return None
    news, no_news = histories["news"], histories["no_news"]
    odds = news.log_marginal_likelihood - no_news.log_marginal_likelihood
    errors = np.hypot(news.log_marginal_likelihood_error, no_news.log_marginal_likelihood_error)
    return float(odds[-1]), float(errors[-1])


def _model_findings(quarters: Quarters, histories: Histories, units: Units) -> Iterator[str]:
    (method, history), show = next(iter(histories.items())), units.show
    now, (_, median, _) = quarters.periods[-1], history.final_band
    # A state in which output grows is no recession, whatever the tables call it.
    state = "recession" if median.mu2 <= 0 else "slow or volatile"
    spells = "recessions" if median.mu2 <= 0 else f"{state} spells"
    yield (
        f"In {label(now)} the probability of the {state} state is "
        f"{chance(history.recession[-1])}, against {chance(history.recession.mean())} on average "
        f"over the sample. For {label(now + 1)} it is "
        f"{chance(history.recession_next[-1])}, with growth of {show(history.growth_next[-1])} "
        f"and a volatility of {show(history.variance[-1] ** 0.5)}."
    )
    yield (
        f"Expansions grow {show(median.mu1)} a quarter and last {fixed(1 / (1 - median.q11), 1)} "
        f"quarters on average; {spells} grow {show(median.mu2)} and last "
        f"{fixed(1 / (1 - median.q22), 1)}."
    )
    if method == "news":
        yield from _news_findings(histories, label(now))


def _news_findings(histories: Histories, now: str) -> Iterator[str]:
    """Whether there is news comes first, because the interval for its accuracy presumes it."""
    history = histories["news"]
    low, median, high = history.final_band
    band = f"90% interval {chance(low.chi)} to {chance(high.chi)}"
    news = (
        f"news names the next state rightly {chance(median.chi)} of the time "
        f"({band if high.chi > low.chi else 'as set'}; 50% is no news), and the probability of bad "
        f"news in {now} is {chance(history.bad_news[-1])}, against "
        f"{chance(history.bad_news.mean())} on average"
    )
    if (compared := _log_odds_of_news(histories)) is None:
        yield (
            "Whether the survey holds news was not tested, because compare is false. If it does, "
            f"{news}."
        )
        return
    odds, error = compared
    evidence = (
        f"the log Bayes factor for news is {fixed(odds, 1)}, with a Monte Carlo error of "
        f"{fixed(error)}"
    )
    if abs(odds) - 2 * error <= TELLING_LOG_ODDS:
        yield (
            f"The data cannot tell whether the survey holds news: {evidence}. The estimate of chi "
            "and the probability of bad news assume that it does, and are no evidence for it."
        )
    elif odds < 0:
        yield (
            f"The data favour the model without news: {evidence}. Prefer the method no_news, and "
            "disregard chi and the probability of bad news."
        )
    else:
        ratio = history.informed_q50 / histories["no_news"].informed_q50
        yield (
            f"The data favour the model with news: {evidence}. In that model {news}. Its "
            f"forecast variance is on average {fixed(ratio.mean())} times that without news."
        )


def _table_findings(method: str, tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    if "sentiment" in tables and np.isfinite((row := tables["sentiment"].iloc[0])["correlation"]):
        yield (
            f"The {row['probability'].replace('_', '-')} probability has a correlation of "
            f"{fixed(row['correlation'])} with sentiment over {row['n']} quarters."
        )
    if "recession_scores" in tables:
        row = tables["recession_scores"].iloc[0]
        if np.isfinite(row["auc"]):
            yield (
                f"The filtered probability is above one half in {percent(row['hit_rate'])} of the "
                f"{row['recessions']} dated recession quarters, and in "
                f"{percent(row['false_alarm_rate'])} of the others."
            )
    if "point_scores" in tables:
        scores = tables["point_scores"]
        own = scores[(scores["method"] == method) & (scores["measure"] == "mean")]
        for _, row in own.dropna(subset="skill").iterrows():
            yield (
                f"Over {row['n']} quarters the growth forecast has {percent(abs(row['skill']))} "
                f"{'less' if row['skill'] > 0 else 'more'} squared error than the prevailing mean, "
                f"{chance_text(row['diebold_mariano_p'])}."
            )


def _warnings(quarters: Quarters, histories: Histories, units: Units) -> Iterator[str]:
    periods, history = quarters.periods, next(iter(histories.values()))
    (_, median, _), show = history.final_band, units.show
    if (mu2 := median.mu2) > 0:
        yield (
            f"The second state has positive mean growth ({show(mu2)}), so `recession` measures "
            "slow or volatile growth rather than falling output. Read p_decline beside it."
        )
    scores = history.growth_log_score
    if np.nanmin(scores) < OUTLIER_LOG_SCORE:
        worst = int(np.nanargmin(scores))
        yield (
            f"Growth of {show(quarters.target[worst])} in {label(periods[worst])} is far outside "
            "both states and may have redefined one of them. Consider listing it in exclude."
        )
    for method, variant in histories.items():
        errors = np.maximum(variant.recession_mc_error, variant.bad_news_mc_error)
        effective = variant.effective_sample_size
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
    spec: NewsSpec, inputs: Inputs, quarters: Quarters, histories: Histories
) -> dict[str, pd.DataFrame]:
    periods, tables = quarters.periods, {}
    sentiment, dates = (companion(inputs, field, periods) for field in ("sentiment", "recessions"))
    if spec.sentiment:
        tables["sentiment"] = from_rows(CorrelationRow, correlations(histories, sentiment))
    if spec.recessions:
        rows = [recession_score(name, each.recession, dates) for name, each in histories.items()]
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
    _, median, _ = history.final_band
    odds, _ = _log_odds_of_news(histories) or (None, None)
    units = Units.named(walk.plan.roster.series[UNNAMED].unit)
    return Report(
        summary={
            "method": method,
            "quarters": len(quarters),
            "awaits_growth": quarters.awaits_growth,
            "recession": float(history.recession[-1]),
            "bad_news": float(history.bad_news[-1]),
            "recession_next": float(history.recession_next[-1]),
            **{name: float(getattr(median, name)) for name in estimated_parameters(method)},
            "log_marginal_likelihood": float(history.log_marginal_likelihood[-1]),
            "log_bayes_factor_for_news": odds,
            "least_effective_sample_size": float(history.effective_sample_size.min()),
        },
        findings=[
            *_model_findings(quarters, histories, units),
            *_table_findings(method, {**tables, **scores}),
            *data_findings(spec, inputs, quarters),
            *[_LATEST_DATA] * ("hindsight" in scores),
        ],
        warnings=[*data_warnings(spec, inputs, quarters), *_warnings(quarters, histories, units)],
        tables=tables,
    )
