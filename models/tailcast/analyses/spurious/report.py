"""Critical values for each case, and what they mean."""

from collections.abc import Iterator
from typing import NamedTuple

from tailcast.analyses.spurious.cases import Case, listed, seconds
from tailcast.analyses.spurious.spec import SpuriousSpec
from tailcast.core.results import Report
from tailcast.core.tables import from_rows
from tailcast.numerics.execution import Execution
from tailcast.numerics.mining.search import Mined, Null, Remedy, Search, mine
from tailcast.numerics.regression import StandardErrors, normal_cutoff
from tailcast.presentation.wording import fixed, level_name, percent

_LEVELS = (*(step / 20 for step in range(1, 20)), 0.975, 0.99)


class CriticalRow(NamedTuple):
    """One case's critical values, and the fate of one observed t-ratio in it."""

    case: int
    observations: int
    persistence: float
    predictor_persistence: float | None
    r2: float
    searched: int
    remedy: Remedy
    standard_errors: StandardErrors
    lags: int | None
    trials: int
    critical_t: float
    critical_t_error: float
    critical_r2: float
    critical_r2_error: float
    false_positive_rate: float
    winner_persistence: float
    observed_t: float | None = None
    p_value: float | None = None
    critical_searches: int | None = None
    beyond_limit: bool | None = None


class DistributionRow(NamedTuple):
    """One quantile of a case's best absolute t-ratio."""

    case: int
    level: float
    t: float


def _rows(
    case: int, search: Search, null: Null, observed: tuple[float, ...], mined: Mined
) -> list[CriticalRow]:
    row = CriticalRow(
        case=case,
        observations=search.observations,
        persistence=null.persistence,
        predictor_persistence=null.first_persistence,
        r2=null.r2,
        searched=search.searched,
        remedy=search.remedy,
        standard_errors=search.errors,
        lags=search.lags,
        trials=search.trials,
        critical_t=mined.critical_t,
        critical_t_error=mined.critical_t_error,
        critical_r2=mined.critical_r2,
        critical_r2_error=mined.critical_r2_error,
        false_positive_rate=mined.best_t.share_above(normal_cutoff(search.significance)),
        winner_persistence=mined.winner_persistence,
    )
    judged = zip(observed, mined.p_values, mined.critical_searches, mined.beyond_limit, strict=True)
    return [
        row._replace(
            observed_t=t, p_value=p, critical_searches=int(searches), beyond_limit=bool(beyond)
        )
        for t, p, searches, beyond in judged
    ] or [row]


def _describe(row: CriticalRow) -> str:
    tried = "one regressor" if row.searched == 1 else f"the best of {row.searched} regressors"
    return f"{row.observations} observations, persistence {row.persistence:g} and {tried}"


def _findings(spec: SpuriousSpec, rows: list[CriticalRow]) -> Iterator[str]:
    worst = max(rows, key=lambda row: row.critical_t)
    if rows[-1].case > 1:
        yield (
            f"Over {rows[-1].case} cases the critical t-ratio runs from "
            f"{min(row.critical_t for row in rows):.2f} to {worst.critical_t:.2f}."
        )
    yield (
        f"With {_describe(worst)}, a t-ratio must exceed {fixed(worst.critical_t)} (Monte Carlo "
        f"error {fixed(worst.critical_t_error)}), or an R2 {percent(worst.critical_r2, 2)}, to be "
        f"significant at {level_name(spec.significance)}. The usual cutoff of "
        f"{fixed(normal_cutoff(spec.significance))} endorses a useless regressor in "
        f"{percent(worst.false_positive_rate)} of samples."
    )
    for row in [row for row in rows if row.case == worst.case and row.critical_searches][:5]:
        assert row.critical_searches is not None
        if row.beyond_limit:
            fate = f"stays significant after {row.critical_searches - 1} searches, the most tried"
        elif row.critical_searches == 1:
            fate = "is not significant even with no search"
        else:
            fate = f"stops being significant after about {row.critical_searches} searches"
        yield f"In that case a t-ratio of {row.observed_t:g} {fate}."
    yield (
        "These values test whether one variable is the reason for predictability. They assume "
        f"that an unobserved AR(1) expected return holds {worst.r2 * 100:g}% of the return's "
        "variance, and that all shocks are normal and independent."
    )


def report(spec: SpuriousSpec, wanted: list[Case], execution: Execution) -> Report:
    """Simulates the cases in turn. The summary is that of the highest hurdle."""
    observed = () if spec.observed_t is None else listed(spec.observed_t)
    stages = execution.stages([seconds(spec, search) for search, _ in wanted])
    rows, distribution = [], []
    for case, ((search, null), stage) in enumerate(zip(wanted, stages, strict=True), start=1):
        mined = mine(search, {null: observed}, stage)[null]
        rows += _rows(case, search, null, observed, mined)
        quantiles = zip(_LEVELS, mined.best_t.quantiles(*_LEVELS), strict=True)
        distribution += [DistributionRow(case, *quantile) for quantile in quantiles]
    worst = max(rows, key=lambda row: row.critical_t)
    return Report(
        summary={
            "cases": len(wanted),
            "trials": spec.trials,
            "critical_t": worst.critical_t,
            "critical_r2": worst.critical_r2,
        },
        findings=list(_findings(spec, rows)),
        tables={
            "critical_values": from_rows(CriticalRow, rows),
            "distribution": from_rows(DistributionRow, distribution),
        },
    )
