"""A regime analysis in sentences."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from tailcast.analyses.regime.coefficients import CoefficientRow
from tailcast.analyses.regime.cycle import CycleRow
from tailcast.analyses.regime.description import RegimeRow
from tailcast.analyses.regime.fitted import Fitted
from tailcast.analyses.regime.hypotheses import HypothesisRow, Test
from tailcast.analyses.regime.selection import SelectionRow
from tailcast.analyses.regime.spec import ALL_TERMS
from tailcast.core.specs import BENCHMARK
from tailcast.data.names import listing
from tailcast.evaluation.breaches import SIZE
from tailcast.forecasting.measures import Output
from tailcast.forecasting.series import Series
from tailcast.forecasting.tracks import Track
from tailcast.presentation.charts.units import Units
from tailcast.presentation.wording import chance, fixed, p_text, percent

_CLAIMS: dict[Test, str] = {
    "equal_slopes": "the predictors' slopes differ across regimes",
    "asymmetry": "the two legs' slopes change differently across regimes",
    "constant_transitions": "the drivers move the transition probabilities",
}


def regimes_finding(series: Series, rows: Sequence[RegimeRow]) -> str:
    """Each regime's volatility, mean, share and duration, for one series."""
    show = Units.named(series.unit).show
    parts = [
        f"{row.regime} has a volatility of {show(row.volatility)} and a mean of {show(row.mean)}, "
        f"holds {percent(row.share)} of the sample and lasts {fixed(row.duration, 1)} periods on "
        "average"
        for row in rows
    ]
    return f"For {series.title}, {'; '.join(parts)}."


def outlook_finding(track: Track | None, regime: RegimeRow) -> Iterator[str]:
    """The current forecast at the shortest horizon, if there is one, beside the regime's share."""
    if track is None or not track.outputs:
        return
    horizon, show = min(track.periods), Units.named(track.series.unit).show
    probability, mean, volatility = (
        track.newest(Output(measure, None, horizon))
        for measure in (f"p_{regime.regime}", "mean", "volatility")
    )
    yield (
        f"The probability that {track.series.title} is in {regime.regime} in "
        f"{track.newest_period(horizon)} is {chance(probability)}, against {chance(regime.share)} "
        f"over the whole sample{', in which it is the usual state' * (regime.share > 0.5)}. Its "
        f"return until then has a mean of {show(mean)} and a volatility of {show(volatility)}."
    )


def hypothesis_findings(series: Series, rows: Sequence[HypothesisRow]) -> Iterator[str]:
    """The joint tests only, each with all of its p-values."""
    for row in rows:
        if row.term != ALL_TERMS or np.isnan(row.p_value):
            continue
        evidence = f"likelihood ratio {p_text(row.p_value)}, score test {p_text(row.score_p)}"
        if not np.isnan(row.bootstrap_p):
            evidence += f", bootstrap {p_text(row.bootstrap_p)}"
        verdict = "" if row.verdict == "rejected" else "the data cannot tell whether "
        yield f"For {series.title}, {verdict}{_CLAIMS[row.test]} ({evidence})."


def selection_findings(series: Series, rows: Sequence[SelectionRow]) -> Iterator[str]:
    """Says so when BIC prefers fewer regimes than the last row's, which were asked for."""
    best, asked = min(rows, key=lambda row: row.bic), rows[-1]
    if best is not asked:
        fewer = "a single regime" if best.regimes == 1 else f"{best.regimes} regimes"
        margin = fixed(asked.bic - best.bic, 1)
        yield f"For {series.title}, BIC prefers {fewer} to {asked.regimes}, by {margin}."


def selection_warning(selections: Mapping[str, Sequence[SelectionRow]]) -> Iterator[str]:
    """By series' title. AIC is lenient, so regimes that it does not want were not told apart."""
    blurred = [
        title for title, rows in selections.items() if min(row.aic for row in rows) < rows[-1].aic
    ]
    if blurred:
        yield (
            f"The data do not show as many regimes as were fitted to {listing(blurred)}: even AIC "
            "prefers fewer. Their probabilities may follow noise, and their standard errors are "
            "too small. Use a longer sample or a smaller model."
        )


def cycle_findings(series: Series, rows: Sequence[CycleRow]) -> Iterator[str]:
    """Expected returns in and out of recessions, where both were seen."""
    show = Units.named(series.unit).show
    expected = {(row.model, row.phase): show(row.expected) for row in rows}
    models = dict.fromkeys(row.model for row in rows)
    for model in models:
        if (model, "recession") in expected and (model, "expansion") in expected:
            source = "separate models" if "joint" in models else "the whole-sample fit"
            source = "the joint model" if model == "joint" else source
            yield (
                f"From {source}, the expected return of {series.title} averages "
                f"{expected[model, 'recession']} in recessions and "
                f"{expected[model, 'expansion']} outside them."
            )


def trading_finding(series: Series, trading: pd.DataFrame) -> Iterator[str]:
    """The rule against buy-and-hold over all periods, at the lowest cost."""
    rows = trading[(trading["series"] == series.name) & (trading["state"] == "all")]
    overall = {row["strategy"]: row for row in reversed(rows.to_dict("records"))}
    rule, hold = overall.get("switching"), overall.get("buy_and_hold")
    if rule and hold and np.isfinite(rule["sharpe"] + hold["sharpe"]):
        verdict = "not clearly different"
        if rule["gain_p"] <= SIZE:
            verdict = "higher" if rule["gain"] > 0 else "lower"
        yield (
            f"Holding {series.title} only when its forecast is positive had a Sharpe ratio of "
            f"{fixed(rule['sharpe'])} against {fixed(hold['sharpe'])} for buy-and-hold, at "
            f"{rule['cost_bp']:g} basis points a trade; its mean return is {verdict}."
        )


def skill_finding(scores: pd.DataFrame) -> Iterator[str]:
    """The tick loss saved, averaged over the whole backtest."""
    skill = scores["skill"][scores["method"] != BENCHMARK].dropna()
    if len(skill):
        yield (
            f"Out of sample, the regime quantiles had {percent(abs(skill.mean()))} "
            f"{'less' if skill.mean() > 0 else 'more'} tick loss than the prevailing ones, "
            f"averaged over levels, horizons and series, at up to {scores['n'].max()} origins."
        )


def fit_warnings(fitted: Fitted, coefficients: Sequence[CoefficientRow]) -> Iterator[str]:
    """Reasons to doubt the whole-sample estimates or their errors."""
    series, size = fitted.forecaster.series.title, fitted.forecaster.model.layout.size
    if fitted.fit.caveat:
        yield f"The whole-sample fit of {series}: {fitted.fit.caveat}"
    if any(row.at_bound and row.equation.startswith("transition") for row in coefficients):
        yield (
            f"For {series}, a move between regimes never happens, or a driver decides it outright. "
            "Its coefficients are at_bound, and probabilities near 0 or 1 are overconfident. "
            'Use "prior": "weak".'
        )
    if fitted.slopes_shrunk:
        yield (
            f"For {series}, the prior shrinks a slope by more than its standard error, so the true "
            'one may be steeper. Compare the fit with "prior": "none".'
        )
    if fitted.is_short:
        yield (
            f"{series} has {len(fitted.periods)} rows for {size} parameters. With so few, standard "
            "errors can be too small and p_value can reject too often, so a verdict also needs the "
            'score test. Set "bootstraps" for a sharper one.'
        )
    if fitted.agreeing_climbs == 1 and fitted.forecaster.model.starts > 1 and not fitted.held:
        yield (
            f"Only one climb reached the best fit of {series}, so another seed may find a "
            'different one. Raise "starts", or fit a smaller model.'
        )
