"""Expand a spec's lists into the simulations to run."""

from itertools import product
from math import prod
from typing import Any

from tailcast.analyses.spurious.spec import SpuriousSpec
from tailcast.core.inputs import Inputs
from tailcast.errors import InputError
from tailcast.numerics.mining.search import Null, Search

Case = tuple[Search, Null]

MOST_ROWS = 2000
_LISTS = (
    "observations", "persistence", "predictor_persistence", "r2", "searched", "remedy",
    "standard_errors", "lags",
)  # fmt: skip


def listed(value: Any) -> tuple[Any, ...]:
    """A field's values, whether it was given one or several."""
    return value if isinstance(value, tuple) else (value,)


def cases(spec: SpuriousSpec) -> list[Case]:
    """Every distinct combination, with the later fields changing fastest."""
    found = []
    lists = [listed(getattr(spec, name)) for name in _LISTS]
    for observations, persistence, first, r2, searched, remedy, errors, lags in product(*lists):
        if first is None and spec.pool is None:
            first = persistence
        search = Search(
            observations=observations,
            pool=spec.pool or (first,),
            searched=searched,
            search_limit=spec.search_limit,
            errors=errors,
            lags=lags if errors == "newey_west" else None,
            remedy=remedy,
            detrend_window=spec.detrend_window,
            significance=spec.significance,
            trials=spec.trials,
            seed=spec.seed,
        )
        found.append((search, Null(persistence, r2, first)))
    return list(dict.fromkeys(found))


def seconds(spec: SpuriousSpec, search: Search) -> float:
    """About how long one case takes on one core."""
    # Only a large t-ratio can outlast a long search.
    return search.seconds(1, deep=max(map(abs, listed(spec.observed_t or 0))) > 3.5)


def check(spec: SpuriousSpec, inputs: Inputs) -> tuple[list[Case], float]:
    """The cases, unless they are too many, or the lags or trials do not suit them."""
    rows = prod(len(listed(getattr(spec, name))) for name in (*_LISTS, "observed_t"))
    if rows > MOST_ROWS:
        raise InputError(
            f"The lists give {rows:,} combinations, and the most is {MOST_ROWS:,}. Shorten them."
        )
    fixed = [lags for lags in listed(spec.lags) if lags is not None]
    if fixed and "newey_west" not in listed(spec.standard_errors):
        raise InputError('lags applies only to "standard_errors": "newey_west". Remove it.')
    if fixed and max(fixed) >= (fewest := min(listed(spec.observations))):
        raise InputError(f"lags is {max(fixed)}, but must be below the {fewest} observations.")
    if spec.trials * spec.significance < 5:
        raise InputError(
            f"{spec.trials} trials are too few to find a critical value at significance "
            f"{spec.significance:g}. Use at least {5 / spec.significance:.0f}."
        )
    wanted = cases(spec)
    return wanted, sum(seconds(spec, search) for search, _ in wanted)
