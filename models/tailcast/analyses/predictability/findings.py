"""The verdicts in plain words."""

from collections.abc import Iterable, Iterator, Sequence
from math import isnan

import pandas as pd

from tailcast.analyses.predictability.attribution import Attribution
from tailcast.analyses.predictability.joint import Joint
from tailcast.analyses.predictability.methods import COMPONENTS, restricted
from tailcast.analyses.predictability.regressions import RegressionRow
from tailcast.analyses.predictability.spec import PredictabilitySpec
from tailcast.core.specs import BENCHMARK
from tailcast.evaluation.breaches import SIZE
from tailcast.forecasting.walk import Walk
from tailcast.numerics.regression import normal_cutoff
from tailcast.presentation.charts.units import Units
from tailcast.presentation.wording import fixed, p_text, percent

_COMBINATIONS = ("equal_weight", restricted("equal_weight"), COMPONENTS)
_MOST_DESCRIBED = 5


def _names(rows: Iterable[RegressionRow | Attribution]) -> str:
    return ", ".join(row.predictor for row in rows)


def _tried(spec: PredictabilitySpec) -> str:
    return f"the {spec.tried} predictors tried" if spec.tried > 1 else "one predictor tried"


def _is_predictable(spec: PredictabilitySpec, rows: Sequence[RegressionRow]) -> str:
    best = min(rows, key=lambda row: (row.adjusted_p, row.ivx_p))
    ahead = "" if best.horizon == 1 else f" over {best.horizon} periods"
    if not best.predictable:
        return (
            f"Is the return predictable{ahead}? Cannot tell. Allowing for {_tried(spec)}, the IVX "
            f"test does not reject a constant expected return (best: {best.predictor}, adjusted "
            f"{p_text(best.adjusted_p)}). That does not show that it is constant."
        )
    return (
        f"Is the return predictable{ahead}? Yes. Allowing for {_tried(spec)}, the IVX test "
        f"rejects a constant expected return with {_names(r for r in rows if r.predictable)} "
        f"(best adjusted {p_text(best.adjusted_p)}). That alone does not show which variable is "
        "the reason: an unrelated persistent series can track a slow expected return by chance."
    )


def _is_on_the_line(row: RegressionRow) -> bool:
    assert row.critical_t is not None and row.critical_t_error is not None
    return abs(abs(row.t_newey_west) - row.critical_t) < 2 * row.critical_t_error


def _is_attributable(rows: Sequence[RegressionRow], cases: Sequence[Attribution]) -> str:
    ahead = "" if rows[0].horizon == 1 else f" over {rows[0].horizon} periods"
    question = f"Is a particular variable the reason{ahead}?"
    if passed := [row for row in rows if row.attributable]:
        answer = f"Yes, {_names(passed)}: beyond what spurious regression and the search explain."
    elif lone := [row for row in rows if row.beyond_critical_t]:
        answer = (
            f"Cannot tell. The t-ratio of {_names(lone)} is beyond what spurious regression and "
            "the search explain, but IVX, which also allows for shocks shared with the return, "
            "does not confirm it."
        )
    else:
        answer = (
            "Cannot tell. No t-ratio is beyond what spurious regression and the search could "
            "give. That is no evidence against any predictor: this test has little power for a "
            "persistent one, and almost none after a long search."
        )
    if close := [row for row in rows if row.predictable and _is_on_the_line(row)]:
        answer += (
            f" The t-ratio of {_names(close)} is within the simulation's error of its critical "
            "value, so another seed could change this answer."
        )
    verdicts = {row.predictor: row.attributable for row in rows}
    for share in sorted({case.r2 for case in cases}):
        own = [case for case in cases if case.r2 == share]
        if any(case.attributable != verdicts[case.predictor] for case in own):
            passing = _names(case for case in own if case.attributable) or "none"
            answer += f" With an assumed R2 of {share * 100:g}%, {passing} would pass."
    return f"{question} {answer}"


def _assumption(spec: PredictabilitySpec) -> str:
    persistence = spec.assume.persistence
    how = "the predictor's own" if persistence is None else f"{persistence:g}"
    return (
        "The second verdict assumes normal shocks and an unobserved expected return that holds "
        f"{spec.assume.r2 * 100:g}% of the return's variance and whose autocorrelation is "
        f"{how}. If it holds more or moves more slowly, useless predictors pass too often."
    )


def _describe(row: RegressionRow) -> str:
    text = f"{row.predictor} has autocorrelation {fixed(row.autocorrelation, 3)} and a Newey-West "
    text += f"t-ratio of {fixed(row.t_newey_west)}"
    if row.critical_t is not None and row.critical_searches is not None:
        text += f" against a critical value of {fixed(row.critical_t)}; "
        if row.beyond_limit:
            text += f"{row.critical_searches - 1} searches would not explain it away"
        elif row.critical_searches == 1:
            text += "it is not significant even with no search"
        else:
            text += f"about {row.critical_searches} searches would explain it away"
    if not isnan(row.detrended_t):
        text += f". Detrended, its t-ratio is {fixed(row.detrended_t)}"
    return text + "."


def verdicts(
    spec: PredictabilitySpec,
    regressions: Sequence[RegressionRow],
    sensitivity: Sequence[Attribution],
    joint: Joint,
) -> Iterator[str]:
    """The answers to both questions at each horizon, and then the evidence."""
    for horizon in spec.horizons:
        rows = [row for row in regressions if row.horizon == horizon]
        yield _is_predictable(spec, rows)
        if sensitivity:
            yield _is_attributable(rows, [case for case in sensitivity if case.horizon == horizon])
    if sensitivity:
        yield _assumption(spec)
    else:
        yield "Whether a particular variable is the reason was not tested, because trials is 0."
    if len(spec.horizons) > 1:
        yield "Each horizon is judged alone, so choosing the best of them is a further search."
    shortest = [row for row in regressions if row.horizon == spec.horizons[0]]
    shortest.sort(key=lambda row: -abs(row.t_newey_west))
    for rank, row in enumerate(shortest[:_MOST_DESCRIBED]):
        if rank == 0 or abs(row.t_newey_west) > normal_cutoff(SIZE):
            yield _describe(row)
    # With more predictors the joint test can reject a true null in a fifth of samples.
    if joint.tests and (test := joint.tests[0]).df == 2:
        yield (
            f"The joint IVX test of two predictors gives a Wald statistic of "
            f"{fixed(test.ivx_wald)} ({p_text(test.ivx_p)}). It is no verdict: it makes no "
            "allowance for the search, or for changing volatility."
        )
    if joint.note:
        yield joint.note


def forecast_findings(walk: Walk) -> Iterator[str]:
    """The combined forecast beside the benchmark's."""
    combined, benchmark = map(walk.newest, ("equal_weight", BENCHMARK))
    if combined and benchmark:
        show = Units.named(combined.series.unit).show
        yield (
            f"For {combined.newest_period()}, the predictors' average forecast of the mean is "
            f"{show(combined.values.item())} and the prevailing mean "
            f"{show(benchmark.values.item())}."
        )


def backtest_findings(spec: PredictabilitySpec, scores: pd.DataFrame) -> Iterator[str]:
    """How many predictors beat the benchmark, and how their combinations did."""
    methods, counts, r2, p_values, gains = (
        scores[name].tolist() for name in ("method", "n", "r2_oos", "clark_west_p", "utility_gain")
    )
    if scored := [at for at, method in enumerate(methods) if method in spec.predictors]:
        fewest, most = min(counts[at] for at in scored), max(counts[at] for at in scored)
        span = f"{fewest} to {most}" if fewest < most else most
        yield (
            f"Over {span} period{'s' * (most > 1)} out of sample, "
            f"{sum(r2[at] > 0 for at in scored)} of {len(scored)} predictors had a smaller "
            "squared error than the prevailing mean."
        )
    for method, n, r2_oos, p, gain in zip(methods, counts, r2, p_values, gains, strict=True):
        if method in _COMBINATIONS and not isnan(p):
            utility = f" and a utility gain after costs of {percent(gain, 2)} a year"
            yield (
                f"Over {n} periods, {method} has an out-of-sample R2 of {percent(r2_oos, 2)} "
                f"(Clark-West {p_text(p)}){'' if isnan(gain) else utility}."
            )
