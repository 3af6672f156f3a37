"""How often real data would have been held back, had they arrived one period at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from benchmarks.tools.markdown import table
from tailcast.data.calendars import label, ordinals, periods_of
from tailcast.data.dataset import Dataset
from tailcast.data.reading.files import read_file
from tailcast.data.reading.options import ReadOptions
from tailcast.data.slips import doubts
from testbed.reference_data import reference_file

_ARRIVALS, _FIRST_UPLOAD = 300, 36
_FILES = {
    "Funds and hedge-fund indices": "edhec_hedge_fund_indices_2009.csv managed_futures_2014.csv",
    "Factors and portfolios": "french_F-F_Research_Data_Factors_CSV.zip "
    "french_49_Industry_Portfolios_CSV.zip french_10_Portfolios_Prior_12_2_CSV.zip "
    "aqr_quality_minus_junk_monthly.xlsx french_F-F_Research_Data_Factors_daily_CSV.zip",
    "Prices, yields and exchange rates": "yahoo_GSPC_web_download.csv cboe_VIX_History.csv "
    "ecb_eurofxref_hist.csv frb_h15_daily.csv fred_TB3MS.csv fred_GS10.csv shiller_ie_data.xls",
    "Macroeconomic series and panels": "fredmd_2026-01.csv goyal_welch_Data2024.xlsx "
    "fred_GDPC1.csv fred_BOGMBASE.csv fred_UMCSENT.csv philfed_ADS_2026-04.xlsx",
}


def held_arrivals(whole: Dataset) -> Iterator[tuple[str, bool]]:
    """Each of the last arrivals' periods, and whether it would be held back."""
    periods = periods_of(whole.frame)
    months = ordinals(periods.asfreq("M"))
    ends = [*(np.flatnonzero(np.diff(months)) + 1).tolist(), len(periods)][_FIRST_UPLOAD - 1 :]
    for before, after in list(pairwise(ends))[-_ARRIVALS:]:
        old, new = (replace(whole, frame=whole.frame.iloc[:rows]) for rows in (before, after))
        yield label(periods[after - 1])[:7], bool(doubts(old, new))


def report() -> str:
    """The section's text."""
    rows = []
    for kind, names in _FILES.items():
        files = (reference_file(name).read_bytes() for name in names.split())
        arrivals = [a for f in files for a in held_arrivals(read_file(f, ReadOptions()).dataset)]
        held = [period for period, is_held in arrivals if is_held]
        when = ", ".join(sorted(set(held)))
        rows.append(
            [kind, f"{len(arrivals):,}", f"{len(held)} ({len(held) / len(arrivals):.2%})", when]
        )
    return (
        f"Twenty real files are replayed by month or quarter, over their last {_ARRIVALS} "
        f"arrivals and after a first upload of at least {_FIRST_UPLOAD}. Every hold-back counts as "
        "false, and one column is enough to hold a file back.\n\n"
        + table(["Files", "Arrivals", "Held back", "When"], rows)
    )
