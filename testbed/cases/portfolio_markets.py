"""Random portfolios of real series, and which markets were set aside to test the portfolio.

The method was developed on the series that `outlook_assets` does not set aside. The others, and all
of the US shares, are only reported on.
"""

import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailcast.numerics.execution import random_stream
from testbed.cases.outlook_assets import Asset, assets
from testbed.reference_data import ReferenceDataMissingError

FIRST_SCORED = 60
_MOST_HOLDINGS, _MOST_MONTHS = 12, 420
_MARKETS = {
    "Currencies": ("Currencies",),
    "Currencies, bonds and US factors": ("Currencies", "Bonds", "US factors"),
    "Countries": ("Countries",),
    "US industries": ("US industries",),
    "Hedge funds": ("Hedge funds",),
    "Smoothed and traded": ("Smoothed", "Countries"),
}


class Case(NamedTuple):
    market: str
    is_long_only: bool
    weights: pd.Series
    returns: pd.DataFrame
    daily: pd.DataFrame | None


def _us_shares() -> list[Asset]:
    """Twenty large companies' daily prices, 1990 to 2022, as shipped in skfolio."""
    if (package := importlib.util.find_spec("skfolio")) is None:
        raise ReferenceDataMissingError("skfolio is not installed")
    file = Path(package.origin).parent / "datasets" / "data" / "sp500_dataset.csv.gz"
    daily = pd.read_csv(file, index_col=0, parse_dates=True).to_period("D").pct_change().iloc[1:]
    monthly = ((1 + daily).groupby(daily.index.asfreq("M")).prod() - 1).iloc[1:-1]
    return [Asset("US shares", name, monthly[name], daily[name], True) for name in daily]


def _lasting(members: list[Asset]) -> list[Asset]:
    """Those of each kind that cover nearly all of its span, and are not pegged."""
    members = [one for one in members if (one.returns == 0).mean() < 0.1]
    kinds = {one.kind for one in members}
    usual = {k: np.median([len(one.returns) for one in members if one.kind == k]) for k in kinds}
    return [one for one in members if len(one.returns) >= 0.95 * usual[one.kind]]


def _case(market: str, members: list[Asset], number: int) -> Case:
    rng, is_long_only = random_stream(0, market, number), number % 3 != 2
    count = min(_MOST_HOLDINGS, max(len(members) * 3 // 4, 4))
    chosen = {f"h{at}": members[at] for at in rng.choice(len(members), count, replace=False)}
    returns = (
        pd.DataFrame({name: one.returns for name, one in chosen.items()}).sort_index().dropna()
    )
    weights = rng.dirichlet(np.full(count, 2.0))
    if not is_long_only:
        weights = 2 * weights * rng.permutation(np.resize([1, -1], count))
    daily = None
    if all(one.daily is not None for one in chosen.values()):
        daily = pd.DataFrame({name: one.daily for name, one in chosen.items()}).sort_index()
    return Case(
        market, is_long_only, pd.Series(weights, list(chosen)), returns[-_MOST_MONTHS:], daily
    )


def cases(*, set_aside: bool, each: int) -> Iterator[Case]:
    """So many portfolios of each market. Every third is long and short."""
    markets = {"US shares": _us_shares()} if set_aside else {}
    for market, kinds in _MARKETS.items():
        members = [one for one in assets() if one.kind in kinds and one.set_aside == set_aside]
        markets[market] = _lasting(members)
    for market, members in markets.items():
        yield from (_case(market, members, number) for number in range(each))
