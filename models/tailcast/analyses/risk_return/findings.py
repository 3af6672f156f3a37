"""The study in sentences."""

from collections.abc import Iterator, Mapping

import pandas as pd

from tailcast.analyses.risk_return.scores import BENCHMARKS
from tailcast.analyses.risk_return.shape import FEWEST_GROUPS
from tailcast.analyses.risk_return.spec import STUDIED, RiskReturnSpec
from tailcast.analyses.risk_return.study import Round
from tailcast.analyses.risk_return.system import RELATIONS, Model
from tailcast.data.expressions import columns_used
from tailcast.forecasting.series import Series
from tailcast.numerics.monotonicity import VERDICT_WORDS
from tailcast.presentation.charts.units import Units
from tailcast.presentation.wording import fixed, level_name, number, p_text, percent

_RISKS = {
    "volatility": "conditional volatility",
    "implied_volatility": "implied volatility",
    "covariance": "covariance risk",
}


def shape_findings(spec: RiskReturnSpec, verdicts: pd.DataFrame) -> Iterator[str]:
    """One for each headline verdict, beside what the paper's test would say."""
    for row in verdicts[verdicts["headline"]].to_dict("records"):
        held = ", with the other risk held fixed" if row["model"] == "mean_on_both" else ""
        subject = f"As {_RISKS[row['term']]} rises{held}, the {STUDIED[spec.boosting.loss]}"
        paper = f"{p_text(row['paper_falls_p'])} for a fall"
        if spec.bootstraps:
            yield (
                f"{subject} {VERDICT_WORDS[row['verdict']]} ({p_text(row['falls_p'])} for a fall "
                f"and {p_text(row['rises_p'])} for a rise; the paper's test, which takes the "
                f"fitted curve for data, gives {paper})."
            )
        else:
            yield (
                f"{subject} has no tested shape, because bootstraps is 0. The paper's test gives "
                f"{paper}, but it also rejects most flat relations."
            )


def linear_findings(linear: pd.DataFrame) -> Iterator[str]:
    """Each slope on a single risk, with its t-ratio before and after refitting."""
    for row in linear[linear["bootstrap_std_error"] > 0].to_dict("records"):
        if RELATIONS[row["model"]] == (row["term"],):
            yield (
                f"In a straight line, the slope on {_RISKS[row['term']]} comes to "
                f"{number(row['estimate'], 3)}, with t = {fixed(row['t_statistic'])} if the fitted "
                f"series were data and t = {fixed(row['estimate'] / row['bootstrap_std_error'])} "
                "when they are refitted."
            )


def influence_findings(spec: RiskReturnSpec, influence: pd.DataFrame) -> Iterator[str]:
    """The three terms that each moment's model leans on most."""
    for model, rows in influence.groupby("model", sort=False):
        if model in RELATIONS:
            continue
        top = rows.nlargest(3, "influence")
        shares = ", ".join(
            f"{t} ({percent(s)})" for t, s in zip(top["term"], top["influence"], strict=True)
        )
        sentence = f"The {model} model leans most on {shares}"
        if spec.permutations:
            found = ", ".join(rows.loc[rows["p_value"] <= spec.significance, "term"]) or "none"
            sentence += (
                f"; significant at the {level_name(spec.significance)} level, where chance alone "
                f"would pass {fixed(spec.significance * len(rows))} of the {len(rows)}: {found}"
            )
        yield f"{sentence}."


def median_finding(series: Series, mean: Model) -> str:
    """Why the study's fitted return is not the target's average."""
    show = Units.named(series.unit).show
    return (
        f"Absolute loss fits medians, so the study's fitted return averages "
        f"{show(mean.fitted.mean())} where {series.title} averages "
        f"{show(mean.data.outcome.mean())}. The forecasts use squared loss, and are means."
    )


def backtest_findings(comparisons: pd.DataFrame) -> Iterator[str]:
    """The boosted forecasts' squared errors against each benchmark's."""
    for measure, rows in comparisons.dropna().groupby("measure", sort=False):
        parts = [
            f"{percent(abs(row['r2_oos']), 2)} {'below' if row['r2_oos'] >= 0 else 'above'} "
            f"that of {BENCHMARKS[row['benchmark']]} ({p_text(row['p_value'])})"
            for row in rows.to_dict("records")
        ]
        yield f"Out of sample, the boosted {measure} has a squared error {', '.join(parts)}."


def study_warnings(
    spec: RiskReturnSpec, main: Round, tables: Mapping[str, pd.DataFrame]
) -> Iterator[str]:
    """Hindsight in the inputs, horizons left untested, and too few draws."""
    columns = {column for need in spec.needs() for _, column in columns_used(need.expression)}
    if spec.covariance or "ads_index" in columns:
        yield (
            "An activity index such as ADS is revised history: each release re-estimates its past "
            "from later data. Results that use it rest on hindsight."
        )
    fitted = {(e.model, term) for e in main.equations for term in RELATIONS.get(e.model, ())}
    verdicts = tables["verdicts"]
    for horizon in sorted({1, *spec.horizons}):
        rows = verdicts[verdicts["horizon"] == horizon]
        tested = set(zip(rows["model"], rows["term"], strict=True))
        missing = {m for m, term in fitted - tested if horizon == 1 or term != "implied_volatility"}
        if missing:
            yield (
                f"Horizon {horizon} leaves too few rows to test {', '.join(sorted(missing))}: "
                f"a test needs {spec.boosting.minimum_rows} rows and {FEWEST_GROUPS} groups of "
                f"{spec.group_sizes[0]}."
            )
    for name in ("bootstraps", "permutations"):
        if 0 < (draws := getattr(spec, name)) < 1 / spec.significance - 1:
            yield f"With {draws} {name}, no p-value can be as low as {spec.significance:.3g}."
