"""The publishers' own files, unedited, against known values and a plain pandas read."""

import io
import zipfile
from functools import cache

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.data.calendars import labels
from tailcast.data.scale_checks import suspicions
from tailcast.errors import InputError
from testbed.reference_data import reference_file
from tests.support.files import read

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # From pandas.


@cache
def reading(name, table=None):
    return read(reference_file(name).read_bytes(), table=table)


KNOWN = """\
goyal_welch_Data2024.xlsx 1871-01 2024-12 ret 1987-10 -0.2158
goyal_welch_PredictorData2005.xls 1871-01 2005-12 ret 1987-10 -0.2158
goyal_welch_PredictorData2021_monthly.csv 1871-01 2021-12 price 2021-12 4766.18
goyal_welch_Data2023_monthly.csv 1871-01 2023-12 ret 1987-10 -0.2158
french_10_Portfolios_Prior_12_2_CSV.zip 1927-01 2025-12 @
french_10_Portfolios_Prior_12_2_CSV_2021.zip 1927-01 2021-07 @
french_49_Industry_Portfolios_CSV.zip 1926-07 2025-12 @
french_F-F_Research_Data_Factors_CSV.zip 1926-07 2025-12 mkt_rf 1987-10 -23.19
french_F-F_Research_Data_Factors_daily_CSV.zip 1926-07-01 2026-04-30 mkt_rf 1987-10-19 -17.44
philfed_ADS_2026-04.xlsx 1960-03-01 2026-04-25 ads_index 2020-04-07 -26.55
philfed_spf_anxious_index_chart_2022Q1.xlsx 1969Q1 2022Q2 anxious_index 1969Q1 17.69
philfed_spf_Mean_RECESS_Level_2022Q2.xlsx 1968Q4 2022Q2 recess2 1968Q4 17.69
fred_GDPC1.csv 1947Q1 2026Q1 @
fred_GDPC1_old_header.csv 1947Q1 2023Q1 @
fred_USREC.csv 1854-12 2025-12 usrec 2008-10 1
fred_UMCSENT.csv 1952-11 2025-02 @
fred_TB3MS.csv 1934-01 2026-05 @
fred_GS10.csv 1953-04 2026-05 gs10 1981-09 15.32
fred_BAA.csv 1990-01 2026-03 @
fred_BOGMBASE.csv 1959-01 2025-05 bogmbase 1959-01 50.5
fred_BOGMBASE_old_header.csv 1959-01 2022-04 bogmbase 1959-01 50500
fred_INDPRO_old_header.csv 1919-01 2018-12 @
fred_VIXCLS.csv 1990-01-02 2026-01-28 vixcls 2020-03-16 82.69
fred_VIXCLS_old_header.csv 2000-02-02 2023-11-16 vixcls 2020-03-16 82.69
fred_PCEC96.csv 2007-01 2025-08 @
fred_DNDGRA3M086SBEA_resaved.csv 1959-01 2023-10 @
fred_DDURRA3M086SBEA_resaved.csv 1959-01 2023-10 @
fred_USSLIND_old_header.csv 1982-01 2020-02 @
fred_USALOLITONOSTSAM.csv 2000-01 2024-01 @
fredmd_2026-01.csv 1959-01 2025-12 gs10 1981-09 15.32
fredmd_2019-01.csv 1959-01 2018-12 gs10 1981-09 15.32
cboe_VIX_History.csv 1990-01-02 2022-09-27 close 2020-03-16 82.69
shiller_ie_data.xls 1871-01 2026-01 p 1987-10 280.2
yahoo_GSPC_web_download.csv 2000-01-03 2020-04-03 adj_close 2020-03-23 2237.40
yahoo_VIX_yfinance_multiheader.csv 2006-01-03 2025-12-31 close 2020-03-16 82.69
rapach_zhou_2013.xls 1871-01 2010-12 s_p_500_index 2010-12 1257.64
kostakis_2015_monthly.csv 1926-12 2012-12 @
"""
FILES = {line.split()[0]: line.split()[1:] for line in KNOWN.replace(" @", "").splitlines()}
SHEETS = {"goyal": ("Monthly", 0), "rapach": ("Monthly", 0), "shiller": ("Data", 7)}


def plain_values(name, rows):
    """The file's numbers as pandas reads them when told where they are."""
    path, options = reference_file(name), {"index_col": 0, "na_values": [".", "-99.99"]}
    if "xls" in path.suffix:
        sheet, skipped = SHEETS.get(name.split("_")[0], (0, 0))
        options["index_col"] = [0, 1] if "spf" in name else 0
        skipped = 3 if "anxious" in name else skipped
        frame = pd.read_excel(path, sheet, skiprows=skipped, engine="calamine", **options)
        frame = frame.iloc[:, :1].dropna() if "anxious" in name else frame[:rows]
        return frame.drop(columns=frame.filter(like="Unnamed").columns)
    content = path.read_bytes()
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            content = archive.read(archive.namelist()[0])
        content = content[content.index(b"\n,") + 1 :]
    options["skiprows"] = [1] if "fredmd" in name else [1, 2] if "yfinance" in name else None
    return pd.read_csv(io.BytesIO(content), nrows=rows, thousands=",", **options)


@pytest.mark.parametrize("name", FILES)
def test_span_known_value_and_every_cell(name):
    first, last, *known = FILES[name]
    frame = reading(name).dataset.frame
    assert labels(frame.index[[0, -1]]) == [first, last]
    if known:
        column, period, value = known
        decimals = len(value.partition(".")[2])
        assert round(frame.loc[period, column], decimals) == float(value)
    expected = plain_values(name, len(frame)).astype(float)
    # pandas' quick parser can be off in the last digits.
    np.testing.assert_allclose(frame.iloc[:, : expected.shape[1]], expected, rtol=1e-12)


@pytest.mark.parametrize(
    "name", ["engle_manganelli_dataCAViaR.txt", "patton_timmermann_2010_beta_deciles.csv"]
)
def test_undated_files_are_refused(name):
    with pytest.raises(InputError, match="column of dates"):
        reading(name)


def test_derived_series_match_those_of_kostakis_and_others():
    ours = reading("goyal_welch_PredictorData2021_monthly.csv").dataset.frame["1927":"2000"]
    theirs = reading("kostakis_2015_monthly.csv").dataset.frame["1927":"2000"]
    for column in ("dp", "dy", "ep", "de", "dfy", "tms"):
        # Theirs come from an earlier vintage, so only rows unrevised since can agree exactly.
        assert ((ours[column] - theirs[column]).abs() < 1e-12).sum() > 100


def test_other_sheets_and_blocks():
    quarterly = reading("goyal_welch_PredictorData2005.xls", "Quarterly")
    assert quarterly.tables == ["Monthly", "Quarterly"]
    assert quarterly.dataset.frame.loc["2005Q4", "price"] == 1248.29
    assert quarterly.dataset.note("cay").full_sample_estimate
    for year in ("", "_2021"):
        name = f"french_10_Portfolios_Prior_12_2_CSV{year}.zip"
        chosen = reading(name, "Average Value Weighted Returns -- Monthly")
        assert chosen.dataset.frame.equals(reading(name).dataset.frame)


def test_the_anxious_index_is_the_survey_a_quarter_on():
    data = {
        "survey": reading("philfed_spf_Mean_RECESS_Level_2022Q2.xlsx").dataset,
        "chart": reading("philfed_spf_anxious_index_chart_2022Q1.xlsx").dataset,
    }
    gaps = tailcast.series("abs(lag(survey.recess2) - chart.anxious_index)", data)
    assert len(gaps) == 214
    assert gaps.max() < 0.0051  # The chart has two decimals.


def test_fred_md_codes_lags_and_the_month_without_a_cpi():
    panel = reading("fredmd_2026-01.csv").dataset
    assert all(panel.note(column).transform_code for column in panel.frame)
    lags = {"indpro": 1, "cpiaucsl": 1, "unrate": 1, "businvx": 2, "gs10": 0, "vixclsx": 0}
    assert {column: panel.release_lag(column) for column in lags} == lags
    cpi = tailcast.series("md.cpiaucsl", {"md": panel})
    assert labels(cpi.index[cpi.isna()]) == ["2025-10"]


def test_real_revisions_pass_and_the_monetary_bases_new_unit_does_not():
    def between(old, new):
        return suspicions(reading(old).dataset, reading(new).dataset)

    (reason,) = between("fred_BOGMBASE_old_header.csv", "fred_BOGMBASE.csv")
    assert "1,000 times smaller" in reason
    momentum = "french_10_Portfolios_Prior_12_2_CSV"
    assert not between("fred_GDPC1_old_header.csv", "fred_GDPC1.csv")
    assert not between("fred_VIXCLS_old_header.csv", "fred_VIXCLS.csv")
    assert not between(f"{momentum}_2021.zip", f"{momentum}.zip")
    assert not between("goyal_welch_PredictorData2021_monthly.csv", "goyal_welch_Data2024.xlsx")
