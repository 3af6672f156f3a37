"""Real returns of every class of asset, and which of them were set aside to test the outlook.

Within each class, every second series in its file's order is set aside. The method was developed
on the others and on simulations.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from testbed.paper_data import paper_datasets
from testbed.reference_data import reference_file

FEWEST_MONTHS = 96
_MATURITIES = (1 / 12, 0.25, 0.5, 1, 2, 3, 5, 7, 10, 20, 30)


class Asset(NamedTuple):
    kind: str
    name: str
    returns: pd.Series
    daily: pd.Series | None
    set_aside: bool


def _last_run(returns: pd.Series) -> pd.Series:
    """The returns since the last missing one."""
    returns = returns[: returns.last_valid_index()]
    return returns[returns.isna()[::-1].cumsum()[::-1] == 0]


def _by_month(daily: pd.Series) -> pd.Series:
    """Whole months only."""
    return ((1 + daily).groupby(daily.index.asfreq("M")).prod() - 1).iloc[1:-1]


def _unbroken(prices: pd.Series) -> pd.Series:
    """The longest stretch of days with no pause of over a week."""
    prices = prices.dropna()
    stretch = np.cumsum(np.diff(prices.index.asi8, prepend=0) > 7)
    return prices[stretch == np.bincount(stretch).argmax()]


def _table(file: str, code: str, **options) -> pd.DataFrame:
    frame = pd.read_csv(reference_file(file), index_col=0, parse_dates=True, **options)
    return frame.sort_index().to_period(code)


def _aqr(sheet: str) -> pd.DataFrame:
    file = reference_file("aqr_quality_minus_junk_monthly.xlsx")
    frame = pd.read_excel(file, sheet, header=18, index_col=0, engine="calamine")
    return frame.set_axis(pd.to_datetime(frame.index).to_period("M"))["1960":]


def _zero_returns(yields: pd.Series, years: float) -> pd.Series:
    """Daily returns of a zero of constant maturity, rolled along a flat curve."""
    rates = _unbroken(yields) / 100
    held = np.diff(rates.index.asi8, prepend=0) / 365
    return np.expm1(years * rates.shift() - (years - held) * rates).iloc[1:]


def _sold_puts(strike: float) -> pd.Series:
    """Selling a month's put on the US market at this share of its price, priced at the VIX."""
    data = paper_datasets("gw", "vixcls")
    vix = data["vixcls"].frame["vixcls"].dropna()
    spread = vix.groupby(vix.index.asfreq("M")).last().shift().dropna() / 100 / np.sqrt(12)
    distance = np.log(strike) / spread + spread / 2
    premium = strike * ndtr(distance) - ndtr(distance - spread)
    market = data["gw"].frame
    return (market["rfree"] + premium - (strike - 1 - market["retx"]).clip(lower=0)).dropna()


def _class(kind: str, series: Mapping[str, pd.Series] | pd.DataFrame) -> Iterator[Asset]:
    for position, (name, values) in enumerate(series.items()):
        daily = values if values.index.freqstr == "D" else None
        returns = _last_run(values) if daily is None else _by_month(daily)
        if len(returns) >= FEWEST_MONTHS and returns.iloc[:24].std() > 1e-6:
            yield Asset(kind, str(name), returns, daily, position % 2 == 1)


@cache
def assets() -> tuple[Asset, ...]:
    """Monthly returns, with daily ones where the source has them."""
    french = paper_datasets("daily", "factors", "industries")
    countries, factors = _aqr("MKT"), french["daily"].frame["1960":] / 100
    rates = _table("ecb_eurofxref_hist.csv", "D", date_format="%m/%d/%Y")
    curve = _table("frb_h15_daily.csv", "D", skiprows=5, na_values="ND")
    zeros = {
        f"{years:.2g} years": _zero_returns(curve[column], years)
        for years, column in zip(_MATURITIES, curve, strict=True)
    }
    bills = {"Bills": french["factors"].frame["rf"]["1955":] / 100}
    classes = {
        "Countries": countries,
        "US industries": french["industries"].frame["1960":].iloc[:, ::3] / 100,
        "US factors": factors[["mkt_rf", "smb", "hml"]],
        "Long-short": _aqr("UMD").iloc[:, :24],
        "Currencies": {name: (1 / _unbroken(r)).pct_change().iloc[1:] for name, r in rates.items()},
        "Bonds": dict(list(zeros.items())[3:]),
        "Cash": bills | dict(list(zeros.items())[:3]),
        "Hedge funds": _table("edhec_hedge_fund_indices_2009.csv", "M"),
        "Managed futures": _table("managed_futures_2014.csv", "M"),
        "Smoothed": {
            name: (1.2 * _last_run(r)).ewm(alpha=0.25).mean() for name, r in countries.items()
        },
        "Sold options": {f"{k:.0%} puts": _sold_puts(k) for k in (1, 0.98, 0.96, 0.94)},
    }
    return tuple(asset for kind, series in classes.items() for asset in _class(kind, series))
