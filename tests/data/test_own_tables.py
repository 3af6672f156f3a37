"""A table as users save it reads like a clean one, or is refused with the cause."""

import datetime as dt
import gzip
import io
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.data.calendars import labels
from tailcast.data.frames import DataWarning, as_dataset
from tailcast.errors import InputError
from tests.support.files import read, workbook, zipped

DAYS = [dt.date(2023, 11, 30), dt.date(2023, 12, 31), dt.date(2024, 1, 31), dt.date(2024, 2, 29)]
RETURNS, PRICES = [0.015, -0.0225, 0.007, 0.0], [4567.8, 4769.83, 14845.65, 996.0]
EXPECTED = pd.DataFrame(
    {"ret": RETURNS, "price": PRICES},
    pd.period_range("2023-11", periods=4, freq="M", name="period"),
)
HEADER = ["Date", "Ret", "Price"]
ROWS = [list(row) for row in zip(DAYS, RETURNS, PRICES, strict=True)]
FRAME = pd.DataFrame(ROWS, columns=HEADER)


def text(separator=",", date=str, ret=str, price=str, rows=ROWS):
    lines = [HEADER, *([date(d), ret(r), price(p)] for d, r, p in rows)]
    return "".join(separator.join(line) + "\n" for line in lines)


def comma(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


CLEAN = text()
LINES = CLEAN.splitlines(keepends=True)
LONG = FRAME.melt("Date", var_name="series")
TIMED = FRAME.assign(Date=pd.to_datetime(FRAME["Date"]))

SAME = {
    "clean": CLEAN,
    "tabs": text("\t"),
    "pipes": text("|"),
    "spaces after commas": text(", "),
    "semicolons and decimal commas": text(";", ret=comma, price=comma),
    "quoted decimal commas": text(ret=lambda v: f'"{comma(v)}"', price=lambda v: f'"{comma(v)}"'),
    "thousands commas": text(price=lambda v: f'"{v:,}"'),
    "thousands spaces": text(";", ret=comma, price=lambda v: comma(v).replace(".", "\u202f")),
    "thousands apostrophes": text(price=lambda v: f"{v:,}".replace(",", "'")),
    "currency": text(price=lambda v: f'"${v:,.2f}"'),
    "percent": text(ret=lambda v: f"{v:.2%}"),
    "brackets": text(ret=lambda v: f"({-v})" if v < 0 else str(v)),
    "typographic minus": CLEAN.replace(",-", ",\u2212"),
    "newest first": text(rows=ROWS[::-1]),
    "shuffled": text(rows=[ROWS[i] for i in (2, 0, 3, 1)]),
    "titles": f"Returns, monthly\nExported,2024-03-05\nMarch 2024\n\n{CLEAN}",
    "separator line": "sep=;\n" + text(";"),
    "units row": "".join([LINES[0], ",decimal,USD\n", *LINES[1:]]),
    "group row": f",Market,\n{CLEAN}",
    "empty rows": "\n" + "\n,,\n".join(LINES),
    "repeated header": "".join([*LINES[:3], LINES[0], *LINES[3:]]),
    "total and source": f"{CLEAN}Total,0.1,25179.28\n\nSource: a desk, 2024\n",
    "a row twice": CLEAN + LINES[2],
    "dates to come": f"{CLEAN}2024-03-31,,\n2024-04-30,,\n",
    "notes column": FRAME.assign(Note=["", "year end,\nrevised", "", "ok"]).to_csv(index=False),
    "row counter": FRAME.to_csv(),
    "dates last": FRAME[["Ret", "Price", "Date"]].to_csv(index=False),
    "year and month": "Year,Month,Ret,Price\n"
    + "".join(f"{d.year},{d.month},{r},{p}\n" for d, r, p in ROWS),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": text("\t").encode("utf-16"),
    "windows-1252": f"Rendite für März und die übrigen Monate\n{CLEAN}".encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "long": LONG.to_csv(index=False),
    "long, name first": LONG[["series", "Date", "value"]]
    .rename(columns={"series": "what"})
    .to_csv(index=False),
    "zip": zipped({"data.csv": CLEAN, "__MACOSX/._data.csv": b"\0\5"}),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "xlsx": workbook(Data=[HEADER, *ROWS]),
    "xlsx after notes, offset": workbook(
        Notes=[["Updated", DAYS[-1]]], Data=[[], *([None, *row] for row in [HEADER, *ROWS])]
    ),
    "xlsx of text": workbook(Data=[HEADER, *([str(d), comma(r), comma(p)] for d, r, p in ROWS)]),
    "parquet": FRAME.to_parquet(),
    "parquet by period": EXPECTED.to_parquet(),
    "parquet in Tokyo time": TIMED.set_index("Date").tz_localize("Asia/Tokyo").to_parquet(),
    "parquet of decimals": FRAME.assign(Price=[Decimal(str(p)) for p in PRICES]).to_parquet(),
    "json": TIMED.to_json(orient="records", date_format="iso"),
    "json lines": TIMED.to_json(orient="records", date_format="iso", lines=True),
    "json split": TIMED.set_index("Date").to_json(orient="split", date_format="iso"),
    "json by column": TIMED.to_json(date_format="iso"),
    "json by date": TIMED.set_index("Date").to_json(orient="index", date_format="iso"),
    "json wrapped": json.dumps({"count": 4, "data": FRAME.to_dict("records")}, default=str),
    "json columns": json.dumps(FRAME.to_dict("list"), default=str),
    "spreadsheet day numbers": text(date=lambda d: str((d - dt.date(1899, 12, 30)).days)),
    "epoch milliseconds": text(date=lambda d: str((d - dt.date(1970, 1, 1)).days * 86_400_000)),
    **{
        spelling: text(";", date=lambda d, spelling=spelling: d.strftime(spelling))
        for spelling in (
            *("%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y"),
            *("%d %B %Y", "%b %d, %Y", "%A, %B %d, %Y", "%d%b%Y", "%Y-%m-%d 23:30:00-05:00"),
            *("%m/%d/%Y 4:00 PM", "%Y-%m", "%Y%m", "%YM%m", "%Y.%m", "%m/%Y", "%b-%y", "%B %Y"),
            "%Y-%m-01",
        )
    },
}


@pytest.mark.parametrize("variant", SAME)
def test_variants_give_exactly_the_clean_result(variant):
    pd.testing.assert_frame_equal(read(SAME[variant]).dataset.frame, EXPECTED, check_exact=True)


def dated(*dates):
    return "date,x\n" + "".join(f"{date},{n}.5\n" for n, date in enumerate(dates))


@pytest.mark.parametrize(
    ("dates", "frequency", "last"),
    [
        (["2023Q4", "2024Q1"], "quarterly", "2024Q1"),
        (["Q4 2023", "Q1 2024"], "quarterly", "2024Q1"),
        (["4Q23", "1Q24"], "quarterly", "2024Q1"),
        (["20234", "20241"], "quarterly", "2024Q1"),
        (["2023-10-01", "2024-01-01", "2024-04-01"], "quarterly", "2024Q2"),
        (["2023-12", "2024-03", "2024-06"], "quarterly", "2024Q2"),
        (["2024-01-31", "2024-02-29", "2024-06-28"], "monthly", "2024-06"),
        (["2024-01-31", "2024-02-29", "2024-03-31", "2024-04-01"], "monthly", "2024-04"),
        (["1987.09", "1987.1"], "monthly", "1987-10"),
        (["2024-03-15", "2024-03-22", "2024-03-28"], "weekly", "2024-03-31"),
        (["2024-01-31", "2024-02-01"], "daily", "2024-02-01"),
        (["2024-03-28", "2024-04-01", "2024-04-02"], "daily", "2024-04-02"),
    ],
)
def test_frequency_follows_the_spacing(dates, frequency, last):
    dataset = read(dated(*dates)).dataset
    assert (dataset.frequency, labels(dataset.frame.index)[-1]) == (frequency, last)


def test_two_digit_years_run_through_more_than_a_century():
    months = pd.period_range("1871-01", "2020-12", freq="M")
    assert read(dated(*months.strftime("%b-%y"))).dataset.frame.index.equals(months)


def test_day_and_month_are_told_apart_only_by_evidence_or_by_the_user():
    doubtful = dated("01/02/2024", "01/03/2024", "01/04/2024")
    with pytest.raises(InputError, match=r"told apart in '01/02/2024' in row 2.*date_format"):
        read(doubtful)
    assert read(doubtful, date_format="%d/%m/%Y").dataset.frequency == "monthly"
    assert read(doubtful, date_format="%m/%d/%Y").dataset.frequency == "daily"
    months = pd.period_range("2020-01", periods=30, freq="M")
    for spelling in ("01/%m/%Y", "%m/01/%Y"):
        assert read(dated(*months.strftime(spelling))).dataset.frame.index.equals(months)
    odd = read(dated("2024 month 01", "2024 month 02"), date_format="%Y month %m")
    assert labels(odd.dataset.frame.index) == ["2024-01", "2024-02"]


def test_a_mark_before_three_digits_is_settled_by_the_table_or_by_the_user():
    doubtful = "date;x\n2024-01;1,234\n2024-02;2,500\n"
    with pytest.raises(InputError, match=r"'1,234' in row 2.*decimal=comma"):
        read(doubtful)
    assert read(doubtful, decimal="comma").dataset.frame["x"].tolist() == [1.234, 2.5]
    assert read(doubtful, decimal="point").dataset.frame["x"].tolist() == [1234, 2500]
    german = read("date;volume;x\n2024-01;1.234;0,5\n2024-02;2.500;1,5\n")
    assert german.dataset.frame["volume"].tolist() == [1234, 2500]
    english = read('date,volume,x\n2024-01,"1,234",0.5\n2024-02,"2,500",1.5\n')
    assert english.dataset.frame["volume"].tolist() == [1234, 2500]


REFUSED = {
    "": "is empty",
    LINES[0]: "a header and dated rows",
    "".join(LINES[1:]): "no header",
    "<!DOCTYPE html><html>Sign in</html>": "web page",
    "date,Ret\n2024-01,0.1\n2024-02,abc": "'abc' in row 3, column 'Ret' is not a number",
    CLEAN.replace("0.007", "1e999"): "row 4, column 'Ret' is infinite",
    CLEAN.replace("0.007", "0.7%"): "is a percentage, but the number in row 2",
    CLEAN.replace("0.007", '"0,007"'): "decimal comma",
    CLEAN.replace("0.007", "0,007"): "in row 4 is in column 4, which has no heading",
    CLEAN.replace("0.007,", ""): "2 fields in row 4",
    CLEAN.replace("0.007", '"0.007'): "left open",
    CLEAN.replace("2024-01-31", "2024-01-32"): "'2024-01-32' in row 4 is not a date",
    CLEAN.replace("2023-11-30", "soon"): "'soon' in row 2 is not a date",
    CLEAN.replace("2024-01-31", "soon"): "'soon' in row 4 is not a date",
    CLEAN.replace("2024-02-29", "soon"): "'soon' in row 5 is not a date",
    CLEAN.replace("2024-02-29", ""): "no date in row 5",
    CLEAN.replace("2024-01-31", "2024Q1"): "different kinds of period",
    f"{CLEAN}2024-03-": "'2024-03-' in row 6",
    f"{CLEAN}2023-12-31,0.5,4769.83": "2023-12 appears twice.*row 3.*row 6",
    f"{CLEAN}2024-02-15,0.5,1": "2024-02 appears twice.*row 5.*row 6",
    CLEAN.replace("Price", "RET"): "'Ret' and 'RET' would both be named ret",
    LONG.to_csv(index=False) + "2024-01-31,Ret,9": "2024-01 appears twice.*row 4.*row 10",
    dated("2022", "2023"): "by year alone",
    dated("2021-12-31", "2022-12-31", "2023-12-31"): "365 days apart",
    dated("2024-01-02 09:30", "2024-01-02 09:31", "2024-01-03 09:30"): "2024-01-02 appears twice",
    dated("2024-11-01", "2024-12-01", "13/01/2024", "14/01/2024"): "swapped day and month",
    dated("24/01/31", "24/02/29", "24/03/31"): "cannot be told apart.*%y-%m-%d",
    "date,a,date,b\n2024-01,1,2024-02,2\n2024-02,1,2024-03,2\n": "side by side",
    '[{"date": "2024-01", "x": 1}': "not valid",
    '[{"date": "2024-01", "x": 1}, 3]': "list of rows",
    '[{"date": "2024-01", "x": 1}, {"date": "2024-02", "x": [2]}]': "row 2, column 'x'",
}


@pytest.mark.parametrize(("content", "words"), REFUSED.items(), ids=REFUSED.values())
def test_refusals_name_the_place_and_the_cause(content, words):
    with pytest.raises(InputError, match=words):
        read(content)


@pytest.mark.parametrize("cell", ["abc", "#REF!", "inf", "0.007 USD"])
def test_a_column_that_cannot_be_read_is_left_out_by_name(cell):
    sheet = workbook(Data=[HEADER, *ROWS[:2], [DAYS[2], cell, 1], *ROWS[3:]])
    for reading in (read(CLEAN.replace("0.007", cell)), read(sheet)):
        assert list(reading.dataset.frame) == ["price"]
        assert f"'Ret' was left out: '{cell}' in row 4" in reading.warnings[0]


@pytest.mark.parametrize("mark", ["n/a", "NaN", "#N/A", ".", "-", "-999"])
def test_a_mark_for_a_missing_value_is_reported(mark):
    reading = read(CLEAN.replace("0.007", mark))
    assert reading.dataset.frame["ret"].isna().tolist() == [False, False, True, False]
    assert mark in reading.warnings[0]


def test_what_may_mislead_is_reported():
    assert (
        "no saved result"
        in read(workbook(Data=[HEADER, *ROWS, ["2024-03-31", "=B2", 1]])).warnings[0]
    )


def test_minus_999_among_values_of_its_size_is_a_value():
    assert read(CLEAN.replace("996.0", "-999")).dataset.frame["price"].iloc[-1] == -999


def test_headings_become_identifiers():
    header = "date,Mkt-RF,b/m,Lo PRIOR,10Y,Größe é,5\n"
    frame = read(f"{header}2024-01,1,2,3,4,5,6\n2024-02,1,2,3,4,5,6").dataset.frame
    assert list(frame) == ["mkt_rf", "b_m", "lo_prior", "x10y", "grosse_e", "x5"]
    grouped = read(",Stocks,,Bonds,\ndate,ret,vol,ret,vol\n2024-01,1,2,3,4\n2024-02,1,2,3,4")
    assert list(grouped.dataset.frame) == ["stocks_ret", "stocks_vol", "bonds_ret", "bonds_vol"]


def test_a_long_table_with_several_fields_names_each_pair():
    rows = "2024-01,AA,1,2\n2024-01,BB,3,4\n2024-02,BB,5,6\n"
    frame = read(f"date,ticker,close,volume\n{rows}").dataset.frame
    assert list(frame) == ["aa_close", "aa_volume", "bb_close", "bb_volume"]
    np.testing.assert_array_equal(frame, [[1, 2, 3, 4], [np.nan, np.nan, 5, 6]])


def test_dataframes_are_read_like_files():
    indexed = TIMED.set_index("Date")
    for frame in (FRAME, TIMED[::-1], indexed, indexed.to_period("M"), LONG, FRAME.astype(str)):
        pd.testing.assert_frame_equal(as_dataset(frame).frame, EXPECTED, check_exact=True)
    with pytest.raises(InputError, match="appears twice"):
        as_dataset(pd.concat([indexed, 2 * indexed]))
    with pytest.raises(InputError, match="infinite"):
        as_dataset(indexed / 0)
    with pytest.raises(InputError, match="No dated rows"):
        as_dataset(pd.read_csv(io.StringIO("a,b\n1.5,2\n3.5,4")))


@pytest.mark.parametrize("code", ["D", "W-SUN", "M", "Q-DEC"])
@pytest.mark.parametrize("rows", [1, 2, 40])
def test_a_period_index_keeps_its_calendar(code, rows):
    periods = pd.period_range("1600-01-03", periods=rows, freq=code, name="period")
    frame = pd.DataFrame({"ret": np.arange(rows) / 8}, periods)
    pd.testing.assert_frame_equal(as_dataset(frame).frame, frame)


def test_a_dated_index_gets_the_checks_that_a_file_does():
    mixed = EXPECTED.assign(ret=[" 1.5%", "-2.25%", "0.7%", 0], note="ok")
    with pytest.warns(DataWarning) as warned:
        pd.testing.assert_frame_equal(as_dataset(mixed).frame, EXPECTED)
    assert len(warned) == 2
    with pytest.raises(InputError, match="values but no date in row 3"):
        as_dataset(EXPECTED.set_axis(EXPECTED.index.where([True, True, False, True])))


def test_the_library_passes_warnings_on(tmp_path):
    (path := tmp_path / "returns.csv").write_text(SAME["percent"])
    with pytest.warns(DataWarning, match="1.5% is 0.015"):
        assert tailcast.read(path).frame.equals(EXPECTED)
