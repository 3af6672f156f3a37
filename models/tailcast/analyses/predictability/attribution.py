"""Could a useless predictor of this persistence, the best of those tried, do as well?"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tailcast.analyses.predictability.bias import corrected_root
from tailcast.analyses.predictability.least_squares import overlap_lags
from tailcast.analyses.predictability.spec import PredictabilitySpec
from tailcast.forecasting.design import Design
from tailcast.numerics.execution import Execution
from tailcast.numerics.mining.search import Mined, Null, Search, mine
from tailcast.numerics.regression import autocorrelation

SENSITIVITY_SHARES = (0.01, 0.05, 0.1)
_STEPS_PER_HALVING = 4
_FEWEST_IN_TAIL = 50
_CLOSE_CALL = 4
"""Within this many Monte Carlo errors of its critical value, a t-ratio gets all the trials."""

Regression = tuple[str, int]
"""A predictor and a horizon."""


class Attribution(NamedTuple):
    """One regression judged against one assumed R2: a row of `sensitivity`."""

    predictor: str
    horizon: int
    r2: float
    persistence: float
    predictor_persistence: float
    trials: int
    critical_t: float
    critical_t_error: float
    critical_r2: float
    p_value: float
    critical_searches: int
    beyond_limit: bool
    beyond_critical_t: bool
    attributable: bool


def simulated_persistence(design: Design) -> float:
    """The predictor's autocorrelation, freed of the downward bias that would lower the hurdle.

    It stops at 1 - 3 / rows, where a spurious fit is about at its strongest. Its distance from
    one is rounded by at most 9%, far less than its sampling error, so that similar predictors
    share a simulation.
    """
    rows = len(design)
    gap = max(1 - corrected_root(autocorrelation(design.regressors[:-1, 0]), rows), 3 / rows)
    rounded = 2 ** (round(np.log2(gap) * _STEPS_PER_HALVING) / _STEPS_PER_HALVING)
    return max(1 - float(f"{rounded:.2g}"), -0.9)


def searches(
    spec: PredictabilitySpec,
    designs: Mapping[str, Design],
    shares: tuple[float, ...] = SENSITIVITY_SHARES,
) -> dict[Search, dict[Null, list[Regression]]]:
    """The simulations to run, with the regressions that each one judges.

    A search tries a regressor like the predictor, then others drawn from the user's candidates.
    """
    if not spec.trials:
        return {}
    pool = {name: simulated_persistence(design) for name, design in designs.items()}
    planned: dict[Search, dict[Null, list[Regression]]] = {}
    for name, design in designs.items():
        persistence = pool[name] if spec.assume.persistence is None else spec.assume.persistence
        for horizon in spec.horizons:
            search = Search(
                observations=len(design) - horizon + 1,
                pool=tuple(pool.values()),
                searched=spec.tried,
                search_limit=spec.search_limit,
                lags=overlap_lags(horizon),
                horizon=horizon,
                significance=spec.significance,
                trials=spec.trials,
                seed=spec.seed,
            )
            for share in sorted({*shares, spec.assume.r2}):
                null = Null(persistence, share, pool[name])
                planned.setdefault(search, {}).setdefault(null, []).append((name, horizon))
    return planned


def first_round(search: Search) -> Search:
    """A tenth of the trials, unless that leaves too few beyond the critical value."""
    trials = max(search.trials // 10, round(_FEWEST_IN_TAIL / search.significance))
    return replace(search, trials=min(trials, search.trials))


def _simulate(
    search: Search, observed: Mapping[Null, Sequence[float]], execution: Execution
) -> dict[Null, tuple[int, Mined]]:
    """Each null's number of trials and result. Only close calls go beyond the first round."""
    first = first_round(search)
    found = mine(first, observed, execution.part(0, 0.6))
    close = {
        null: observed[null]
        for null, mined in found.items()
        if np.abs(np.abs(observed[null]) - mined.critical_t).min()
        < _CLOSE_CALL * mined.critical_t_error
    }
    results = {null: (first.trials, mined) for null, mined in found.items()}
    if close and first.trials < search.trials:
        refined = mine(search, close, execution.part(0.6, 1))
        results |= {null: (search.trials, mined) for null, mined in refined.items()}
    return results


def attribute(
    planned: Mapping[Search, Mapping[Null, list[Regression]]],
    t_ratios: Mapping[Regression, float],
    predictable: Collection[Regression],
    execution: Execution,
) -> Iterator[Attribution]:
    """Runs the planned searches, and judges each observed t-ratio by its own.

    The simulation has no shocks shared with the return, which alone can give a large t-ratio. So
    only a regression that is also `predictable` is attributable.
    """
    stages = execution.stages([search.seconds(len(nulls)) for search, nulls in planned.items()])
    for (search, nulls), stage in zip(planned.items(), stages, strict=True):
        observed = {null: [t_ratios[key] for key in keys] for null, keys in nulls.items()}
        for null, (trials, mined) in _simulate(search, observed, stage).items():
            assert null.first_persistence is not None
            for index, (name, horizon) in enumerate(nulls[null]):
                beyond = bool(mined.critical_searches[index] > search.searched)
                yield Attribution(
                    predictor=name,
                    horizon=horizon,
                    r2=null.r2,
                    persistence=null.persistence,
                    predictor_persistence=null.first_persistence,
                    trials=trials,
                    critical_t=mined.critical_t,
                    critical_t_error=mined.critical_t_error,
                    critical_r2=mined.critical_r2,
                    p_value=mined.p_values[index],
                    critical_searches=int(mined.critical_searches[index]),
                    beyond_limit=bool(mined.beyond_limit[index]),
                    beyond_critical_t=beyond,
                    attributable=beyond and (name, horizon) in predictable,
                )
