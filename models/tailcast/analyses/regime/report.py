"""Assemble the regime analysis's tables, findings and warnings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import pandas as pd

from tailcast.analyses.regime import findings
from tailcast.analyses.regime.coefficients import CoefficientRow, coefficient_rows
from tailcast.analyses.regime.cycle import (
    CycleRow,
    SpreadModel,
    cycle_rows,
    separate_spread,
    spread_table,
)
from tailcast.analyses.regime.description import (
    MomentRow,
    RegimeRow,
    expected_table,
    moment_row,
    probabilities_table,
    regime_rows,
)
from tailcast.analyses.regime.fitted import Fitted
from tailcast.analyses.regime.forecaster import RegimeMixture
from tailcast.analyses.regime.hypotheses import HypothesisRow, hypotheses, hypothesis_row
from tailcast.analyses.regime.methods import NO_FORECAST
from tailcast.analyses.regime.selection import (
    FitRow,
    SelectionRow,
    failed_fit_row,
    fit_row,
    selection_rows,
)
from tailcast.analyses.regime.soundness import describe_oddities
from tailcast.analyses.regime.spec import SPREAD, RegimeSpec
from tailcast.core.inputs import Inputs
from tailcast.core.results import Report, Tables
from tailcast.core.tables import from_rows, stack
from tailcast.errors import FitError
from tailcast.forecasting.design import design_table
from tailcast.forecasting.walk import Walk
from tailcast.numerics.arrays import Floats
from tailcast.numerics.execution import Execution

_SERIES_NARRATED = 3


@dataclass(frozen=True, eq=False)
class _Studied:
    """One series' whole-sample fit and the rows that take further computing."""

    fitted: Fitted
    coefficients: list[CoefficientRow]
    regimes: list[RegimeRow]
    selection: list[SelectionRow]


def _study(forecaster: RegimeMixture, walk: Walk) -> _Studied | FitRow:
    try:
        fitted = Fitted.from_walk(forecaster, walk)
    except FitError as error:
        return failed_fit_row(forecaster, error)
    regimes, selection = list(regime_rows(fitted)), list(selection_rows(fitted))
    return _Studied(fitted, coefficient_rows(fitted), regimes, selection)


def _tests(fits: Sequence[Fitted], bootstraps: int, execution: Execution) -> list[HypothesisRow]:
    pairs = [(fitted, hypothesis) for fitted in fits for hypothesis in hypotheses(fitted)]
    if not bootstraps:
        return execution.map(lambda pair: hypothesis_row(*pair, 0, Execution()), pairs)
    stages = execution.stages([1] * len(pairs))
    return [hypothesis_row(*p, bootstraps, stage) for p, stage in zip(pairs, stages, strict=True)]


def _cycle(
    spec: RegimeSpec, fits: Mapping[str, Fitted], recessions: pd.Series | None
) -> tuple[dict[str, list[CycleRow]], dict[str, pd.DataFrame]]:
    rows, tables = {}, {}
    for name, fitted in fits.items():
        expected: dict[SpreadModel, Floats] = {"separate": fitted.expected.mean}
        if spec.legs and name == SPREAD:
            separate = separate_spread(fitted, [fits[leg] for leg in spec.legs if leg in fits])
            expected = {"joint": fitted.expected.mean, "separate": separate}
            tables["spread"] = spread_table(fitted, separate, recessions)
        rows[name] = list(cycle_rows(fitted, expected, recessions))
    return rows, tables | {"cycle": from_rows(CycleRow, chain(*rows.values()))}


def _design(forecasters: Sequence[RegimeMixture]) -> pd.DataFrame:
    parts = [design_table([each.design], each.design.names) for each in forecasters]
    for part, forecaster in zip(parts, forecasters, strict=True):
        part.insert(0, "series", forecaster.series.name)
    return stack(parts) if len(parts) > 1 else parts[0]


def _data_warnings(forecasters: Sequence[RegimeMixture]) -> Iterator[str]:
    for forecaster in forecasters:
        for oddity in describe_oddities(forecaster.design.target, forecaster.design.periods):
            yield f"{forecaster.series.title}: {oddity}"
    if not any(forecaster.outputs for forecaster in forecasters):
        yield NO_FORECAST


def report(
    spec: RegimeSpec, inputs: Inputs, walk: Walk, scores: Tables, execution: Execution
) -> Report:
    """The whole-sample fits, their tests, and what they say of the cycle."""
    forecasters = walk.plan.roster.of_kind(RegimeMixture)
    recessions = inputs.series.get("recessions")
    outcomes = execution.part(0, 0.2).map(lambda each: _study(each, walk), forecasters)
    studies = [each for each in outcomes if isinstance(each, _Studied)]
    fits = [study.fitted for study in studies]
    tests = _tests(fits, spec.bootstraps, execution.part(0.2, 1))
    cycle, cycle_tables = _cycle(spec, {fitted.series: fitted for fitted in fits}, recessions)
    fit_rows = [fit_row(each.fitted) if isinstance(each, _Studied) else each for each in outcomes]
    moments = [moment_row(each.series.name, each.design.target) for each in forecasters]
    tables = {
        "fits": from_rows(FitRow, fit_rows),
        "coefficients": from_rows(CoefficientRow, chain(*(s.coefficients for s in studies))),
        "regimes": from_rows(RegimeRow, chain(*(study.regimes for study in studies))),
        "probabilities": probabilities_table(fits),
        "expected": expected_table(fits),
        "tests": from_rows(HypothesisRow, tests),
        "selection": from_rows(SelectionRow, chain(*(study.selection for study in studies))),
        "moments": from_rows(MomentRow, moments),
        **cycle_tables,
        "design": _design(forecasters),
    }
    sentences = list(findings.skill_finding(scores["scores"])) if scores else []
    selections = {study.fitted.forecaster.series.title: study.selection for study in studies}
    warnings = list(findings.selection_warning(selections))
    narrated = {*spec.legs, SPREAD} if spec.legs else {f.series for f in fits[:_SERIES_NARRATED]}
    for study in studies:
        name, series = study.fitted.series, study.fitted.forecaster.series
        warnings += findings.fit_warnings(study.fitted, study.coefficients)
        if name in narrated:
            current = walk.current.get((name, study.fitted.forecaster.method))
            sentences += [
                *findings.outlook_finding(current, study.regimes[-1]),
                findings.regimes_finding(series, study.regimes),
                *findings.selection_findings(series, study.selection),
                *findings.hypothesis_findings(series, [row for row in tests if row.series == name]),
                *findings.cycle_findings(series, cycle[name]),
                *(findings.trading_finding(series, scores["trading"]) if scores else ()),
            ]
    if untold := sum(fitted.series not in narrated for fitted in fits):
        sentences.append(f"The tables cover {untold} more series.")
    failed = [row for row in fit_rows if row.log_likelihood is None]
    warnings += [
        f"{spec.title_of(row.series)} has no whole-sample fit. {row.detail}" for row in failed
    ]
    summary: dict[str, float | None] = {
        "series": len(forecasters),
        "regimes": spec.regimes,
        "converged": all(row.converged for row in fit_rows),
    }
    if len(fit_rows) == 1:
        summary |= {"n": fit_rows[0].n, "log_likelihood": fit_rows[0].log_likelihood}
    warnings += _data_warnings(forecasters)
    return Report(summary=summary, findings=sentences, tables=tables, warnings=warnings)
