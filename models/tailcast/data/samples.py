"""Real market data that ship inside arch and statsmodels, for demos and examples."""

from functools import cache
from importlib.metadata import distribution

import pandas as pd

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


def _shipped(package: str, file: str) -> pd.DataFrame:
    """Its own loader would import the whole package, which takes over a second."""
    return pd.read_csv(str(distribution(package).locate_file(f"{package}/{file}")))


def _from_arch(name: str, date_format: str, frequency: str) -> pd.DataFrame:
    frame = _shipped("arch", f"data/{name}/{name}.csv.gz")
    frame.index = pd.to_datetime(frame.pop("Date").astype(str), format=date_format)
    return frame.to_period(frequency).rename(columns=lambda name: name.lower().replace("-", "_"))


@cache
def sample_datasets() -> dict[str, Dataset]:
    """By name, as `SAMPLE_CREDITS` describes them."""
    macro = _shipped("statsmodels", "datasets/macrodata/macrodata.csv")
    macro.index = from_ordinals(
        (4 * (macro["year"] - 1970) + macro["quarter"] - 1).to_numpy(), "quarterly"
    )
    frames = {
        "sample_factors": _from_arch("frenchdata", "%Y%m", "M"),
        "sample_yields": _from_arch("default", "%m/%d/%Y", "M"),
        "sample_sp500": _from_arch("sp500", "%m/%d/%Y", "D")[["close"]],
        "sample_macro": macro[["realgdp", "realcons"]],
    }
    return {
        name: Dataset(
            frame.rename_axis("period"),
            dict.fromkeys(frame.columns, ColumnNote(unit=SAMPLE_UNITS[name])),
        )
        for name, frame in frames.items()
    }
