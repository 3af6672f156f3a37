"""Made-up numbers in each publisher's layout. These run without the publishers' files."""

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.core.books import BookSpec
from tailcast.core.inputs import Inputs
from tailcast.data.calendars import labels
from tailcast.engine.cautions import data_warnings
from tailcast.errors import InputError
from tests.support.files import read, workbook, zipped

FRENCH = """\
This file was made up from the 202003 database, for tests.
Missing data are indicated by -99.99 or -999.


  Average Value Weighted Returns -- Monthly
,Lo 10,Hi 10  
201911,   1.25, -99.99
201912,  -0.50,   2.00
202001,   0.75,  -3.10


  Average Equal Weighted Returns -- Monthly
,Lo 10,Hi 10
201911,   9.25,   8.00
201912,   7.50,   6.00

  Average Value Weighted Returns -- Annual
,Lo 10,Hi 10
  2018,  11.00,  12.00
  2019,  13.00,  14.00

  Average Firm Size
,Lo 10,Hi 10
201911,   -999, 5000.00
201912,  40.00, 5100.00

Copyright 2020 Nobody
""".replace("\n", "\r\n")  # noqa: W291


def lags(dataset):
    return {column: lag for column in dataset.frame if (lag := dataset.release_lag(column))}


@pytest.mark.parametrize(
    "content", [FRENCH, zipped({"Portfolios.CSV": FRENCH})], ids=["csv", "zip"]
)
def test_french_blocks(content):
    reading = read(content)
    assert labels(reading.dataset.frame.index) == ["2019-11", "2019-12", "2020-01"]
    np.testing.assert_array_equal(reading.dataset.frame["hi_10"], [np.nan, 2, -3.1])
    assert reading.tables == [
        "Average Value Weighted Returns -- Monthly",
        "Average Equal Weighted Returns -- Monthly",
        "Average Firm Size",
    ]
    for wanted in ("equal", "Equal Weight Returns -- Monthly", reading.tables[1]):
        assert read(content, table=wanted).dataset.frame["lo_10"].tolist() == [9.25, 7.5]
    np.testing.assert_array_equal(read(content, table="size").dataset.frame["lo_10"], [np.nan, 40])


@pytest.mark.parametrize(
    ("table", "words"),
    [("annual", "is annual"), ("returns", "Several tables"), ("bonds", "no table.*Firm Size")],
)
def test_a_table_that_cannot_be_chosen(table, words):
    with pytest.raises(InputError, match=words):
        read(FRENCH, table=table)


CLASSIC = """\
yyyymm,Index,D12,E12,b/m,tbl,AAA,BAA,lty,Rfree,infl,ltr,corpr,CRSP_SPvw,CRSP_SPvwx
201911,"1,000.00",20,50,NaN,0.01,0.03,0.04,0.02,0.001,0.002,0.01,0.02,0.03,0.02
201912,"1,250.00",25,40,0.3,0.02,0.03,0.05,0.05,0.002,0.001,0.02,0.01,0.26,0.25
"""
NEW = [
    "yyyymm price d12 e12 b/m tbl AAA BAA lty Rfree infl ltr corpr ret retx tms ogap".split(),  # noqa: SIM905
    [201911, 1000, 20, 50, None, 0.01, 0.03, 0.04, 0.02, 0.001, 0.002, 0.01, 0.02, 0.03, 0.02],
    [201912, 1250, 25, 40, 0.3, 0.02, 0.03, 0.05, 0.05, 0.002, 0.001, 0.02, 0.01, 0.26, 0.25],
]
NEW[1] += [0.01, 0.1]
NEW[2] += [0.03, 0.2]


@pytest.mark.parametrize("content", [CLASSIC, workbook(ReadMe=[["Name"]], Monthly=NEW)], ids=[0, 1])
def test_both_goyal_welch_layouts_give_the_same_series(content):
    dataset = read(content).dataset
    expected = {"price": 1250, "ret": 0.26, "retx": 0.25, "excess_return": 0.258, "bm": 0.3}
    expected |= {"tms": 0.03, "dfy": 0.02, "dfr": -0.01}
    expected |= {
        k: np.log(v) for k, v in {"dp": 0.02, "dy": 0.025, "ep": 0.032, "de": 0.625}.items()
    }
    assert dataset.frame.loc["2019-12", list(expected)].to_dict() == pytest.approx(expected)
    assert dataset.note("dy").formula == "log(d12 / lag(price))"
    assert dataset.note("tms").formula == "lty - tbl"
    assert dataset.note("e10p").formula == "log(ma(e12, 120) / price)"
    assert (dataset.release_lag("infl"), dataset.release_lag("tbl")) == (1, 0)


def test_a_full_sample_estimate_warns_in_a_backtest():
    data = {"gw": read(workbook(Monthly=NEW)).dataset}
    spec = {"target": "gw.ret", "predictors": {"gap": "gw.ogap"}}
    assert not list(data_warnings(BookSpec(**spec), Inputs({}), data))
    (warning,) = data_warnings(BookSpec(**spec, backtest={"start": "2019-12"}), Inputs({}), data)
    assert "gw.ogap" in warning and "looks ahead" in warning


@pytest.mark.parametrize(("heading", "missing"), [("observation_date", ""), ("DATE", ".")])
def test_fred(heading, missing):
    rows = f"2025-09-01,300.5\n2025-10-01,{missing}\n2025-11-01,301.5\n"
    dataset = read(f"{heading},CPIAUCSL\n{rows}").dataset
    np.testing.assert_array_equal(dataset.frame["cpiaucsl"], [300.5, np.nan, 301.5])
    assert lags(dataset) == {"cpiaucsl": 1}
    gdp = read(f"{heading},GDP,GS10\n2025-01-01,1.5,4.5\n2025-04-01,2.5,4.5\n").dataset
    assert (labels(gdp.frame.index), lags(gdp)) == (["2025Q1", "2025Q2"], {"gdp": 1})


def test_a_users_own_column_called_gdp_is_not_taken_for_freds():
    assert not lags(read("month,gdp\n2025-01,1.5\n2025-02,2.5\n").dataset)


def test_fred_md():
    dataset = read(
        "sasdate,INDPRO,CMRMTSPLx,S&P 500,GS10,VIXCLSx\nTransform:,5,5,5,2,1\n"
        "1/1/2020,100,7,3000,1.5,14\n2/1/2020,110,8,3100,1.25,20\n3/1/2020,99,,2600,1,57\n,,,,,\n"
    ).dataset
    assert labels(dataset.frame.index) == ["2020-01", "2020-02", "2020-03"]
    assert lags(dataset) == {"indpro": 1, "cmrmtsplx": 2}
    growth = tailcast.series("transform(md.indpro)", {"md": dataset})
    np.testing.assert_allclose(growth, np.log([1.1, 0.9]))
    assert dataset.note("s_p_500").averaged_price


def test_ads():
    rows = [[None, "ADS_Index", "RECBARS"], ["2020:02:29", -0.5, 0], ["2020:03:01", -1.5, 1]]
    dataset = read(workbook(Sheet1=rows)).dataset
    assert labels(dataset.frame.index) == ["2020-02-29", "2020-03-01"]
    assert dataset.frame["ads_index"].tolist() == [-0.5, -1.5]
    assert dataset.note("ads_index").full_sample_estimate


def test_survey_files():
    level = [["YEAR", "QUARTER", "RECESS1", "RECESS2"], [2019, 4, 5.5, "#N/A"], [2020, 1, 9, 14.5]]
    chart = [[], ["Obs Year", "Obs Quarter", "Anxious Index", "RECESS"], [2019, 4]]
    chart += [[2020, 1, 12.5, 99999], [2020, 2, 14.5], [2020, 3]]
    survey, anxious = (read(workbook(Data=rows)).dataset.frame for rows in (level, chart))
    assert survey.loc["2020Q1"].to_dict() == {"recess1": 9, "recess2": 14.5}
    assert anxious.to_dict() == {
        "anxious_index": {pd.Period("2020Q1"): 12.5, pd.Period("2020Q2"): 14.5}
    }


def test_shiller():
    rows = [
        ["Made-up stock market data"],
        [None, "S&P", None, None, "Consumer", "Long", "Real", None, "10 Year"],
        [None, "Comp.", "Dividend", "Earnings", "Index", "Interest", "Total", None, "Stock"],
        ["Date", "P", "D", "E", "CPI", "Rate GS10", "Price", "CAPE", "Real Return"],
        *([month, price, 8, 16, 115, 9, 700, "NA", 0.1] for month, price in
          [(1987.09, 320), (1987.1, 280), (1987.11, 245), (1987.12, 240), (1988.01, 250)]),
        [None, "Jan price is the Jan 4th close"],
    ]  # fmt: skip
    dataset = read(workbook(Disclaimer=[["No advice."]], Data=rows)).dataset
    assert dataset.frame.loc["1987-10", "p"] == 280
    assert len(dataset.frame) == 5
    assert dataset.release_lag("x10_year_stock_real_return") == 120
    (warning,) = data_warnings(BookSpec(target="returns(s.p)"), Inputs({}), {"s": dataset})
    assert "monthly average of prices" in warning


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("DATE,OPEN,CLOSE\n01/12/1990,1.0,20.5\n01/15/1990,1.0,21.5\n", "close"),
        ("Date,Close,Adj Close\n1990-01-12,null,20.5\n1990-01-15,1,21.5\n", "adj_close"),
        ("Price,Close,Low\nTicker,^V,^V\nDate,,\n1990-01-12,20.5,1\n1990-01-15,21.5,1\n", "close"),
        (
            "Price,Close,Close\nTicker,A,B\nDate,,\n1990-01-12,1,20.5\n1990-01-15,1,21.5\n",
            "b_close",
        ),
    ],
    ids=["cboe", "yahoo", "yfinance", "yfinance with two tickers"],
)
def test_daily_prices(content, column):
    frame = read(content).dataset.frame
    assert labels(frame.index) == ["1990-01-12", "1990-01-15"]
    assert frame[column].tolist() == [20.5, 21.5]
