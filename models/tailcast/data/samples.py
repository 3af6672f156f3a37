"""Real market data that ship inside arch and statsmodels, for demos and examples."""

from functools import cache

from tailcast.data.calendars import from_ordinals
from tailcast.data.dataset import ColumnNote, Dataset
from tailcast.data.units import ColumnUnit

SAMPLE_CREDITS = {
    "sample_factors": "Kenneth French's monthly factors in percent, as shipped in arch",
    "sample_yields": "Moody's Aaa and Baa yields in percent a year, as shipped in arch",
    "sample_sp500": "Daily S&P 500 closes from Yahoo Finance, as shipped in arch",
    "sample_macro": "US real GDP and consumption from FRED, as shipped in statsmodels",
}
SAMPLE_UNITS: dict[str, ColumnUnit] = {
    "sample_factors": "percent",
    "sample_yields": "percent",
    "sample_sp500": "level",
    "sample_macro": "level",
}


@cache
def sample_datasets() -> dict[str, Dataset]:
    """By name, as `SAMPLE_CREDITS` describes them."""
    from arch.data import default, frenchdata, sp500
    from statsmodels.datasets import macrodata

    factors = frenchdata.load().set_axis(["mkt_rf", "smb", "hml", "rf"], axis="columns")
    macro = macrodata.load_pandas().data
    macro.index = from_ordinals(
        (4 * (macro["year"] - 1970) + macro["quarter"] - 1).to_numpy(), "quarterly"
    )
    frames = {
        "sample_factors": factors.to_period("M"),
        "sample_yields": default.load().rename(columns=str.lower).to_period("M"),
        "sample_sp500": sp500.load()[["Close"]].rename(columns=str.lower).to_period("D"),
        "sample_macro": macro[["realgdp", "realcons"]],
    }
    return {
        name: Dataset(
            frame.rename_axis("period"),
            dict.fromkeys(frame.columns, ColumnNote(unit=SAMPLE_UNITS[name])),
        )
        for name, frame in frames.items()
    }
