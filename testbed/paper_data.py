"""The datasets that the paper presets name, read from the publishers' files."""

import warnings
from functools import cache

import tailcast
from tailcast.data.frames import DataWarning
from testbed.reference_data import reference_file

PAPER_FILES: dict[str, tuple[str, str | None]] = {
    "gw": ("goyal_welch_Data2024.xlsx", "Monthly"),
    "gw_quarterly": ("goyal_welch_Data2024.xlsx", "Quarterly"),
    "gw2005": ("goyal_welch_PredictorData2005.xls", "Monthly"),
    "factors": ("french_F-F_Research_Data_Factors_CSV.zip", None),
    "daily": ("french_F-F_Research_Data_Factors_daily_CSV.zip", None),
    "momentum": ("french_10_Portfolios_Prior_12_2_CSV.zip", "Equal Weighted Returns"),
    "industries": ("french_49_Industry_Portfolios_CSV.zip", "Value Weighted Returns"),
    "ads": ("philfed_ADS_2026-04.xlsx", None),
    "spf": ("philfed_spf_Mean_RECESS_Level_2022Q2.xlsx", None),
    "fredmd": ("fredmd_2026-01.csv", None),
    "routput": ("philfed_ROUTPUTQvQd.xlsx", None),
    "shiller": ("shiller_ie_data.xls", None),
    "kostakis": ("kostakis_2015_monthly.csv", None),
    "rapach_zhou": ("rapach_zhou_2013.xls", "Monthly"),
    **{
        series.partition("_")[0].lower(): (f"fred_{series}.csv", None)
        for series in (
            *("BAA", "BOGMBASE", "GDPC1", "GS10", "PCEC96", "TB3MS", "UMCSENT", "USREC", "VIXCLS"),
            *("USALOLITONOSTSAM", "INDPRO_old_header", "USSLIND_old_header"),
            *("DDURRA3M086SBEA_resaved", "DNDGRA3M086SBEA_resaved"),
        )
    },
}
"""Each dataset's file and, where the file holds several, its table."""


@cache
def _paper_dataset(name: str) -> tailcast.Dataset:
    file, table = PAPER_FILES[name]
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return tailcast.read(reference_file(file), table=table)


def paper_datasets(*names: str) -> dict[str, tailcast.Dataset]:
    return {name: _paper_dataset(name) for name in names}
