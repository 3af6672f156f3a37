"""Charts of a `spurious` result."""

from collections.abc import Iterator

import pandas as pd

from tailcast.numerics.regression import normal_cutoff
from tailcast.presentation.charts.chart import Chart
from tailcast.presentation.charts.drawing import BLUE, RED, Axis, Plot, names_axis, percent_axis
from tailcast.presentation.charts.view import View, left_out
from tailcast.presentation.wording import level_name, words

_MOST_CASES, _MOST_CURVES = 24, 8
_SETTINGS = {
    "observations": "n = {}",
    "persistence": "persistence {:g}",
    "predictor_persistence": "predictor {:g}",
    "r2": "R² {:g}",
    "searched": "best of {}",
    "remedy": "remedy {}",
    "standard_errors": "{}",
    "lags": "{} lags",
}


def _names(cases: pd.DataFrame) -> pd.Series:
    """Each case by the settings in which the cases differ."""
    varied = [column for column in _SETTINGS if cases[column].nunique(dropna=False) > 1]
    if cases["persistence"].equals(cases["predictor_persistence"]):
        varied = [column for column in varied if column != "predictor_persistence"]
    names = [
        words(
            ", ".join(_SETTINGS[name].format(case[name]) for name in varied if pd.notna(case[name]))
        )
        or f"Case {case['case']}"
        for case in cases.to_dict("records")
    ]
    return pd.Series(names, cases.index)


def charts(view: View) -> Iterator[Chart]:
    """Each case's critical t-ratio, its rate of false discoveries, and its distribution."""
    rows = view["critical_values"]
    # A case has a row for each observed t-ratio.
    every_case = rows.frame.drop_duplicates("case")
    cases = every_case.assign(name=_names(every_case)).head(_MOST_CASES)
    more = left_out(len(cases), len(every_case), "cases")
    size = view.spec["significance"]
    usual = normal_cutoff(size)
    plot = Plot(Axis(f"Critical t-ratio at {level_name(size)}"), names_axis())
    critical, margin = cases["critical_t"], 1.96 * cases["critical_t_error"]
    plot.bars(critical, cases["name"], colour=BLUE, interval=(critical - margin, critical + margin))
    plot.rule(x=usual, label=f"Usual cutoff, {usual:.2f}")
    for observed in rows["observed_t"].dropna().unique():
        plot.rule(x=abs(observed), label="Observed", colour=RED)
    note = f"What a t-ratio must exceed, with 95% Monte Carlo intervals.{more}"
    yield plot.chart(rows, "Critical t-ratios", note)

    plot = Plot(percent_axis(f"Samples in which it passes {usual:.2f}", (0, 100)), names_axis())
    plot.bars(cases["false_positive_rate"], cases["name"], colour=BLUE)
    plot.rule(x=size, label=f"Its stated size, {level_name(size)}")
    note = f"How often the usual test endorses a regressor that predicts nothing.{more}"
    yield plot.chart(rows, "False discoveries", note)

    plot = Plot(Axis("Absolute t-ratio"), percent_axis("Samples at or below it", (0, 100)))
    for case, name in zip(cases["case"][:_MOST_CURVES], cases["name"], strict=False):
        own = view["distribution"].where(case=case)
        plot.line(own["t"], own["level"], name)
    more = left_out(min(_MOST_CURVES, len(cases)), len(every_case), "cases")
    title = "Distribution of a useless regressor's t-ratio"
    yield plot.chart(view["distribution"], title, f"From the simulation.{more}", wide=True)
