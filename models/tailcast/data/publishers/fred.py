"""When the series in FRED and FRED-MD become public.

A lag of 1 means that a period's value is out by the end of the next period. These are the usual
schedules; a government shutdown delays releases further.
"""

import re

from tailcast.data.calendars import Frequency
from tailcast.data.dataset import ColumnNote

_RATES = re.compile(
    r"fedfunds|dff|effr|sofr\w*|[dmw]prime|cp3m|cp[fn]\d\w|compapff|tb\d+(ms|yr)|[dw]tb\d\w*"
    r"|[dw]?gs\d+(mo?)?|[dw]?fii\d+|[dw]?(aaa|baa)(10ym?|ff)?|\w+ffm|t\d+y(iem?|ifrm?|\d+[my]m?)"
    r"|mortgage\d+us|tedrate|baml\w+ey|bamlh0a\d\w*\d|bamlc0a0cm"
)
# Prices, rates and the Michigan survey are known when their month ends.
_AT_ONCE = re.compile(
    rf"{_RATES.pattern}|s_p_500|s_p_indust|sp500|dj[ictu]a|nasdaq\w+|will\w+|nikkei225|baml\w+"
    r"|d?twex\w+|d?ex([a-z]{2}us|us[a-z]{2})|oilprice|[dmw]coil\w+|wtisplc|[dm]hhngsp|gold[ap]m\w+"
    r"|cb(btc|eth)usd|umcsent|(vix|vx[a-z]{1,4}|ovx|gvz)cls"
)
_PERCENT_CHANGES = ("pch", "pc1", "pca", "cch", "cca")
# Released five to seven weeks after their month.
_AFTER_TWO_MONTHS = re.compile(
    r"cmrmtspl|businv|isratio|acogno|nonrevsl|totalsl|conspi|dtcolnvhfnm|dtcthfnm|hwi|hwiuratio"
    r"|jts[a-z]{3}|bopgstb|csushpi\w+|usslind|usalolito\w+"
)
_NEXT_PERIOD = re.compile(
    r"gdp(c1|def|ctpi)?|gnpc?(96)?|gpdic?1?|pce(c|c96|cc96|pi|pilfe|dg|nd|s)?|dspic96|rpi|psavert"
    r"|[a-z]\d{3}r[a-z]\d\w*|d[a-z]{3}r[ag]3[mq]086sbea|cpi[a-z]{3}(sl|ns)|cu[su]r0000\w+"
    r"|ppi[a-z]{3}|wpsf?i?d\d+|indpro|ip(man|mat|final|congd|buseq)\w*|tcu|cumfns|unrate|u6rate"
    r"|civpart|payems|manemp|ce16ov|clf16ov|ces\d{10}|awhman|houst\w*|permit\w*|r?rsa?fs|sahm\w+|"
    r"rsxfs|dgorder"
    r"|m[12](sl|ns|real)|bogmbase|ambsl|totresns|busloans|cfnai\w*|[ic]csa|icsa|nfci|walcl"
)
_RECESSION_DATES = re.compile(r"usrec[dmpq]{0,2}")
_A_YEAR: dict[Frequency, int] = {"daily": 365, "weekly": 52, "monthly": 12, "quarterly": 4}
_EVERYDAY_WORDS = {"gdp", "gnp", "pce", "rpi", "permit", "hwi"}


def series_note(name: str, frequency: Frequency, *, is_fred_file: bool) -> ColumnNote:
    """The note for a column named by a FRED id, perhaps with a suffix such as `_pch`.

    In one of FRED's own files, a monthly or quarterly series that is not known comes a period late.
    """
    series, _, suffix = name.partition("_") if is_fred_file else (name, "", "")
    if series in _EVERYDAY_WORDS and not is_fred_file:
        return ColumnNote()
    if _RECESSION_DATES.fullmatch(series):
        return ColumnNote(release_lag=_A_YEAR[frequency], full_sample_estimate=True)
    if _AFTER_TWO_MONTHS.fullmatch(series):
        lag = 2 if frequency == "monthly" else 1
    elif is_fred_file and frequency in ("monthly", "quarterly"):
        lag = int(not _AT_ONCE.fullmatch(series))
    else:
        lag = int(bool(_NEXT_PERIOD.fullmatch(series)))
    is_percent = suffix in _PERCENT_CHANGES or (not suffix and _RATES.fullmatch(series))
    return ColumnNote(release_lag=lag, unit="percent" if is_fred_file and is_percent else None)


def panel_note(name: str, code: str, frequency: Frequency) -> ColumnNote:
    """The note for a column of FRED-MD or FRED-QD, where an x marks an adjusted series."""
    series = name if _AT_ONCE.fullmatch(name) else name.removesuffix("x")
    if _AT_ONCE.fullmatch(series):
        lag = 0
    elif frequency == "monthly" and series in ("s_p_pe_ratio", "s_p_div_yield"):
        lag = 3
    else:
        lag = 2 if frequency == "monthly" and _AFTER_TWO_MONTHS.fullmatch(series) else 1
    return ColumnNote(
        transform_code=int(code[0]) if re.fullmatch(r"[1-7](\.0+)?", code) else None,
        release_lag=lag,
        averaged_price=series in ("s_p_500", "s_p_indust"),
        unit="percent" if _RATES.fullmatch(series) else None,
    )
