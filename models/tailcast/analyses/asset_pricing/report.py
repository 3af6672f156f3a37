"""The `asset_pricing` report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tailcast.analyses.asset_pricing.cases import Case
from tailcast.analyses.asset_pricing.moments import Draws, Moment, Statistic, draw_histories
from tailcast.analyses.asset_pricing.pricing import (
    AccuracyRow,
    EconomyName,
    MomentRow,
    Priced,
    StateRow,
    price,
)
from tailcast.analyses.asset_pricing.spec import AssetPricingSpec
from tailcast.core.results import Report
from tailcast.core.tables import from_rows, stack
from tailcast.errors import FitError
from tailcast.numerics.execution import Execution
from tailcast.presentation.charts.units import Units
from tailcast.presentation.wording import percent

LARGEST_MEAN_EULER_ERROR = 1e-3
# In percentage points a year.
LARGEST_CUT_SENSITIVITY = 0.5
STATES = ("expansion", "recession")


class CaseRow(NamedTuple):
    """The parameters priced, and investors' beta priors."""

    case: str
    mu1: float
    mu2: float
    sigma1: float
    sigma2: float
    q11: float
    q22: float
    chi: float
    prior_q11_a: float
    prior_q11_b: float
    prior_q22_a: float
    prior_q22_b: float


def _case_row(case: Case) -> CaseRow:
    counts = np.column_stack(case.prior).ravel()
    return CaseRow(case.name, *case.parameters.model_dump().values(), *counts)


def _median(priced: Priced, measure: str, statistic: Statistic, state: str) -> float:
    return float(priced.moments[Moment(measure, statistic, state)].q50)


def _level_finding(priced: Priced) -> str:
    def rates(measure: str) -> str:
        means = {state: _median(priced, measure, "mean", state) for state in STATES}
        show = Units.named("percent").show
        return " and ".join(f"{show(v)} in {s}s" for s, v in means.items() if np.isfinite(v))

    who = "learn" if priced.economy == "learning" else "know"
    return (
        f"When investors {who} the transition probabilities, the risk-free rate averages "
        f"{rates('risk_free')}, and the equity premium {rates('equity_premium')}."
    )


def _news_findings(with_news: Priced, without: Priced) -> Iterator[str]:
    for state in STATES:
        rate, silent_rate, premium, silent_premium = (
            _median(priced, measure, "sd", state)
            for measure in ("risk_free", "equity_premium")
            for priced in (with_news, without)
        )
        if np.isfinite(rate):
            yield (
                f"Within {state}s, news takes the standard deviation of the risk-free rate from "
                f"{silent_rate:.2f} to {rate:.2f} points, and that of the equity premium from "
                f"{silent_premium:.2f} to {premium:.2f}."
            )


def _findings(results: Mapping[tuple[str, EconomyName], Priced], lead: Priced) -> Iterator[str]:
    yield from (_level_finding(p) for (name, _), p in results.items() if name == lead.case.name)
    if lead.case.name == "news" and ("no_news", lead.economy) in results:
        yield from _news_findings(lead, results["no_news", lead.economy])
    if lead.case.name == "news" and lead.case.history:
        yield (
            "The case news takes the job's accuracy of news as given, so it is no evidence that "
            "there is any. The job's own findings say whether the data favour news."
        )
    if lead.economy == "learning":
        yield (
            "With learning, the premium rests on how likely investors' prior makes very long "
            "recessions, which the data say little about. Try other values of prior_quarters."
        )
        accuracy = lead.accuracy()
        effect = ""
        if accuracy.cut_sensitivity is not None:
            moved = max(accuracy.cut_sensitivity, 0.001)
            effect = f" A tighter cut moves the rates by at most {moved:.3f} points."
        yield (
            f"{percent(accuracy.prior_mass_cut)} of investors' prior lies where prices are "
            f"infinite or nearly so, and is cut.{effect}"
        )
    if lead.case.history:
        yield (
            "States and beliefs at each date use data through that date, but the other parameters "
            "are the job's final estimates, so the paths describe history and are not forecasts."
        )
    else:
        yield "The histories are simulated, so the paths have no dates; a news job gives them."


def _warnings(accuracy: Sequence[AccuracyRow]) -> Iterator[str]:
    for row in accuracy:
        if row.mean_euler_error > LARGEST_MEAN_EULER_ERROR:
            yield (
                f"The case {row.case} has a mean Euler error of {row.mean_euler_error:.1e} with "
                "learning. Raise grid."
            )
        if (row.cut_sensitivity or 0) > LARGEST_CUT_SENSITIVITY:
            yield (
                f"The case {row.case} depends on where beliefs are cut: twice the margin moves a "
                f"rate by {row.cut_sensitivity:.1f} points. Lower beta to move away from the edge."
            )


def report(spec: AssetPricingSpec, every_case: list[Case], execution: Execution) -> Report:
    """Prices every finite case. One that fails with learning leaves a warning."""
    cases = [case for case in every_case if case.is_finite]
    drawn = [(case, draw_histories(case)) for case in cases]

    def attempt(task: tuple[Case, Draws, bool]) -> Priced | str:
        case, draws, learning = task
        try:
            return price(case, draws, learning=learning)
        except FitError as error:
            return f"The case {case.name} has no solution with learning. {error}"

    economies = (False, True) if spec.learning else (False,)
    outcomes = execution.map(attempt, [(*pair, kind) for pair in drawn for kind in economies])
    priced = [outcome for outcome in outcomes if isinstance(outcome, Priced)]
    results = {(each.case.name, each.economy): each for each in priced}
    known = results[cases[0].name, "known"]
    lead = results.get((known.case.name, "learning"), known)
    accuracy = [each.accuracy() for each in priced]
    paths = stack([each.path_table() for each in priced])
    headline = {
        measure: _median(lead, measure, "mean", "all")
        for measure in ("risk_free", "equity_premium", "sharpe_ratio")
    }
    return Report(
        summary={
            "case": lead.case.name,
            "economy": lead.economy,
            **headline,
            "spectral_radius": lead.case.known.radius,
            "known_euler_error": float(known.accuracy().max_euler_error),
        },
        findings=list(_findings(results, lead)),
        warnings=[
            *(case.divergence() for case in every_case if not case.is_finite),
            *(outcome for outcome in outcomes if isinstance(outcome, str)),
            *_warnings(accuracy),
        ],
        tables={
            "moments": from_rows(MomentRow, (row for p in priced for row in p.moment_rows())),
            "paths": paths.sort_values("quarter", kind="stable", ignore_index=True),
            "states": from_rows(StateRow, (row for p in priced for row in p.state_rows())),
            "cases": from_rows(CaseRow, map(_case_row, cases)),
            "accuracy": from_rows(AccuracyRow, accuracy),
        },
    )
