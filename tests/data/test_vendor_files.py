"""Kinds of file that vendors, central banks and other programs write."""

import datetime as dt
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import tailcast
from tailcast.data.calendars import labels
from tailcast.data.names import column_names
from tailcast.data.reading.options import Habits
from tailcast.errors import InputError
from tests.support.files import read, workbook


def by_period(content, **options):
    frame = read(content, **options).dataset.frame
    return frame.set_axis(labels(frame.index))


def dated(dates, values=None):
    values = values or range(100, 100 + len(dates))
    return "date,close\n" + "".join(f"{d},{v}\n" for d, v in zip(dates, values, strict=True))


ZONES = [
    "Europe/London",
    "Europe/Zurich",
    "Asia/Tokyo",
    "Asia/Kolkata",
    "Australia/Sydney",
    "Pacific/Auckland",
    "Europe/Moscow",
    "America/Chicago",
]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize(("code", "period"), [("B", "D"), ("MS", "M"), ("ME", "M"), ("BME", "M")])
def test_local_midnights_in_utc_land_on_their_own_day(zone, code, period):
    local = pd.date_range("2021-03-01", periods=40, freq=code)
    utc = local.tz_localize(zone).tz_convert("UTC")
    expected = labels(local.to_period(period))
    assert by_period(dated(utc)).index.tolist() == expected
    assert by_period(dated(utc.as_unit("s").asi8)).index.tolist() == expected
    frame = pd.DataFrame({"x": np.ones(40)}, utc)
    assert labels(tailcast.read(frame).frame.index) == expected


@pytest.mark.parametrize("days", [3, 40])
@pytest.mark.parametrize(
    ("zone", "hour"), [("America/New_York", 16), ("America/New_York", 9.5), ("UTC", 12)]
)
def test_a_markets_opening_or_closing_time_stays_on_its_day(zone, hour, days):
    local = pd.bdate_range("2021-03-01", periods=days)
    utc = (local + pd.Timedelta(hours=hour)).tz_localize(zone).tz_convert("UTC")
    assert by_period(dated(utc)).index.tolist() == labels(local.to_period("D"))


MONTH_ENDS = pd.date_range("2021-01-01", periods=14, freq="BME").strftime("%F").tolist()
MONTH_STARTS = pd.date_range("2021-01-01", periods=15, freq="MS").strftime("%F").tolist()


@pytest.mark.parametrize(
    ("dates", "unfinished"),
    [
        ([*MONTH_ENDS, "2022-03-08"], "2022-03"),
        ([*MONTH_ENDS, "2022-03-01"], "2022-03"),
        ([*MONTH_STARTS, "2022-03-17"], "2022-03"),
        ([*MONTH_STARTS[:-1], "2022-03-17"], "2022-03"),
        (["2021-03-31", "2021-06-30", "2021-09-30", "2021-12-31", "2022-02-28"], "2022Q1"),
        (["2021-01-08", "2021-01-15", "2021-01-22", "2021-01-29", "2021-02-02"], "2021-02-07"),
        (MONTH_ENDS, None),
        (MONTH_STARTS, None),
        ([*MONTH_ENDS[:4], "2021-05-28"], None),  # The 31st was Memorial Day.
        (["2021-01-15", "2021-02-15", "2021-03-15", "2021-04-15"], None),
    ],
)
def test_a_last_row_from_the_middle_of_its_period_is_unfinished(dates, unfinished):
    assert read(dated(dates)).dataset.note("close").unfinished == unfinished


def test_one_row_is_judged_by_how_the_dataset_is_dated():
    habits = read(dated(MONTH_ENDS)).habits
    notes = [
        read(dated([day]), frequency="monthly", habits=habits).dataset.note("close")
        for day in ("2022-03-08", "2022-03-31", "2022-03-01")
    ]
    assert [note.unfinished for note in notes] == ["2022-03", None, None]


@pytest.mark.parametrize("extra", [",", "null,null", ",0.25"])
def test_dividend_rows_do_not_change_the_frequency(extra):
    rows = [f"{day},{50 + n}," for n, day in enumerate(MONTH_STARTS)]
    rows += [f"2021-{month:02}-12,{extra}" for month in (2, 5, 8, 11)]
    frame = by_period("Date,Close,Dividend\n" + "\n".join(sorted(rows)))
    assert frame["close"].tolist() == list(range(50, 65))
    assert frame.index[-1] == "2022-03"


@pytest.mark.parametrize("heading", ["Issuer", "share_class", "Gesellschaft"])
@pytest.mark.parametrize("keys", [("C", "KO"), ("1004", "1013"), ("Fund 12", "Fund 13")])
@pytest.mark.parametrize("shift", [0, 1])
def test_a_panel_is_known_by_its_structure(heading, keys, shift):
    quarters = pd.period_range("2020Q1", periods=8, freq="Q")
    rows = [
        f"{key},{quarters[2 * year + shift * firm].end_time:%F},{firm + year / 10 + 0.01}"
        for firm, key in enumerate(keys)
        for year in range(4)
    ]
    options = {"frequency": "quarterly"}
    frame = by_period(f"{heading},when,ret\n" + "\n".join(rows), **options)
    assert frame.iloc[:, 1].dropna().tolist() == pytest.approx([1.01, 1.11, 1.21, 1.31])


def test_the_key_is_the_column_under_which_dates_are_unique():
    rows = [f"2024-0{m},{s},{t},{m / 10}" for m in (1, 2) for s, t in ("UA", "UD", "VE")]
    assert list(by_period("date,sector,firm,ret\n" + "\n".join(rows))) == ["a", "d", "e"]


@pytest.mark.parametrize(
    "words", [["Q1", "Q2", "Q3", "Q4"] * 3, ["calm"] * 6 + ["wild"] * 6, list("uuduuddduudu")]
)
def test_one_series_is_not_split_by_its_labels(words):
    quarters = pd.period_range("2020Q1", periods=12, freq="Q")
    rows = [f"{quarter},{word},0.5" for quarter, word in zip(quarters, words, strict=True)]
    assert list(by_period("date,state,ret\n" + "\n".join(rows))) == ["ret"]


def test_suffixes_and_vendors_codes_are_understood():
    cells = ["1.5K", "2 M", "3.25bn", "#N/A Field Not Applicable", ":", "7.5 p", "C", "950"]
    frame = by_period(dated(MONTH_STARTS[:8], cells))
    np.testing.assert_array_equal(
        frame["close"], [1500, 2e6, 3.25e9, *[np.nan] * 2, 7.5, np.nan, 950]
    )


@pytest.mark.parametrize(
    "header",
    [
        "Дата,Цена,Объём",
        "날짜,종가,시가",
        "日期,收盘(元),开盘(元)",
        "日付,終値(USD),始値(USD)",
        "d,€,%",
    ],
)
def test_headings_in_any_script_give_usable_names(header):
    frame = by_period(f"{header}\n2024-01,1.5,2.5\n2024-02,3.5,4.5")
    assert frame.loc["2024-02"].tolist() == [3.5, 4.5]
    assert all(name.isascii() and name.isidentifier() for name in frame)


@pytest.mark.parametrize(
    "dates",
    [
        "31 août 2023|29 sept. 2023|31 oct. 2023|30 nov. 2023|29 déc. 2023",
        "ago-2023|sep-2023|oct-2023|nov-2023|dic-2023",
        "Aug 23|Sep 23|Okt 23|Nov 23|Dez 23",
        "elokuu 2023|syyskuu 2023|lokakuu 2023|marraskuu 2023|joulukuu 2023",
        "31 sierpnia 2023|29 września 2023|31 października 2023|30 listopada 2023|29 grudnia 2023",
        "agosto de 2023|setembro de 2023|outubro de 2023|novembro de 2023|dezembro de 2023",
        "Август 2023|Сентябрь 2023|Октябрь 2023|Ноябрь 2023|Декабрь 2023",
    ],
)
def test_months_are_read_in_their_language(dates):
    expected = ["2023-08", "2023-09", "2023-10", "2023-11", "2023-12"]
    assert by_period(dated(dates.split("|"))).index.tolist() == expected


def test_a_german_factsheet_is_unfolded():
    months = "Jan;Feb;Mrz;Apr;Mai;Jun;Jul;Aug;Sep;Okt;Nov;Dez"
    values = ";".join(f"{month},5" for month in range(1, 13))
    reading = read(f"Rendite in %\nJahr;{months}\n2022;{values}\n2023;{values}")
    assert reading.dataset.frame.loc["2023-10", "value"] == 10.5
    assert reading.dataset.unit("value") == "percent"


def test_a_central_banks_rows_of_details_are_passed_over():
    details = "key;A.B.C;D.E.F\nDecimals;2;2\nUnit;% p.a.;EUR\nMultiplier;1;1000\n"
    dataset = read(f"{details}2024-01;3,25;10,5\n2024-02;3,50;11,5").dataset
    assert dataset.frame["a_b_c"].tolist() == [3.25, 3.5]
    assert (dataset.unit("a_b_c"), dataset.unit("d_e_f")) == ("percent", None)


@pytest.mark.parametrize("separator", [";", "\t", "|"])
def test_commas_in_dates_and_numbers_are_not_the_separator(separator):
    days = pd.date_range("2001-01-31", periods=300, freq="ME")
    rows = [f"{day:%b %d, %Y}{separator}{100 + n},25" for n, day in enumerate(days)]
    assert by_period(f"Date{separator}Index\n" + "\n".join(rows)).loc["2001-02", "index"] == 101.25


def test_a_block_is_found_by_any_line_of_its_title():
    block = "\n,Lo,Hi\n202401,{0},1\n202402,{0},2\n\n"
    content = (
        f"Size of firms\nin millions{block.format(5)}Age of firms\nin millions{block.format(7)}"
    )
    assert by_period(content, table="age")["lo"].tolist() == [7, 7]


def test_a_workbook_whose_zip_headers_disagree_is_read():
    content = bytearray(workbook(Data=[["date", "x"], ["2024-01", 1.5]]))
    for member in zipfile.ZipFile(io.BytesIO(content)).infolist():
        content[member.header_offset + 10] ^= 1  # The local header's time.
    assert by_period(bytes(content))["x"].tolist() == [1.5]


def test_a_workbook_that_fails_is_not_called_damaged():
    with pytest.raises(InputError, match="could not be opened") as refusal:
        read(b"\xd0\xcf\x11\xe0" + bytes(600))
    assert "damaged" not in str(refusal.value)


def test_cells_formatted_as_percentages_are_decimals_under_any_heading():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet["B2"], sheet["C2"], sheet["D2"], sheet["E2"] = "date", "A (%)", "B (%)", "C (%)"
    for row in (3, 4, 5):
        sheet.cell(row, 2, dt.date(2024, row, 1))
        for column, shown in ((3, "0.0%"), (4, "0.00"), (5, '0.0"%"')):
            sheet.cell(row, column, 0.25).number_format = shown
    book.save(saved := io.BytesIO())
    dataset = read(saved.getvalue()).dataset
    assert [dataset.unit(column) for column in "abc"] == ["decimal", "percent", "percent"]


def test_habits_settle_a_doubtful_file_and_yield_to_a_clear_one():
    habits = read("date;x\n13/01/2024;0,5\n14/01/2024;1,5").habits
    assert by_period("date;x\n02/03/2024;1,234", habits=habits).loc["2024-03-02", "x"] == 1.234
    habits = Habits(date_format="%d/%m/%Y", decimal="comma", table="gone")
    assert by_period("date,x\n03/15/2024,0.5", habits=habits).loc["2024-03-15", "x"] == 0.5


@pytest.mark.parametrize(
    ("series", "lag"),
    {
        "RRSFS": 1,
        "HOUSTNE": 1,
        "UNHEARDOF": 1,
        "BUSINV": 2,
        "GS5": 0,
        "T10Y2YM": 0,
        "EXUSEU": 0,
    }.items(),
)
@pytest.mark.parametrize("heading", ["observation_date", "DATE"])
def test_a_monthly_fred_series_is_late_unless_it_is_a_markets(heading, series, lag):
    content = dated(MONTH_STARTS).replace("date,close", f"{heading},{series}")
    assert read(content).dataset.release_lag(series.lower()) == lag


def test_what_is_made_from_earnings_waits_for_them():
    dataset = read("yyyymm,Index,D12,E12\n202401,100,2,5\n202402,101,2,5").dataset
    lags = [dataset.release_lag(column) for column in ("e12", "ep", "de", "dp")]
    assert lags == [4, 4, 4, 0]


def test_a_point_among_semicolons_may_mark_thousands():
    levels = "Datum;DAX\n2003-01;998\n2003-02;4.846\n"
    with pytest.raises(InputError, match=r"'4\.846' in row 3.*thousands mark"):
        read(levels)
    for content, options, level in (
        (levels, {"decimal": "comma"}, 4846),
        (levels, {"habits": Habits(mark_seen="comma")}, 4846),
        (levels, {"habits": Habits(mark_seen="point")}, 4.846),
        (f"{levels}2003-03;4.85\n", {}, 4.846),
        (levels.replace(";", ","), {}, 4.846),
    ):
        assert read(content, **options).dataset.frame["dax"].iloc[1] == level


@pytest.mark.parametrize(
    "line", ["date,x2024-01,1.52024-02,1.6", "date,x,y2024-01,1.5,2024-02,1,2"]
)
def test_a_file_that_lost_its_line_breaks_is_explained(line):
    with pytest.raises(InputError, match="--data-binary @FILE"):
        read(line)


@pytest.mark.parametrize(
    ("sign", "encoding", "first"),
    [("\u2212", "utf-8", -1.25), *((s, e, 1.25) for s in "£€" for e in ("utf-8", "cp1252"))],
)
def test_a_sign_in_every_cell_is_not_taken_for_another_script(sign, encoding, first):
    months = pd.period_range("2010-01", periods=120, freq="M")
    rows = (f"{month}{f',{sign}{n}.25' * 3}" for n, month in enumerate(months, 1))
    content = "\n".join(["Date,Equity,Bonds,Credit", *rows]).encode(encoding)
    assert read(content).dataset.frame.iloc[0].tolist() == [first] * 3


def headed(headings, encoding):
    rows = (f"2024-{month:02},{month}.25,-0.5" for month in range(1, 13))
    return "\r\n".join([f"Date,{headings}", *rows]).encode(encoding)


@pytest.mark.parametrize(
    "headings", ["Marchés émergents,Crédit", "Ações,Inflación", "Børs,Småbolag", "Nestlé,S&P 500®"]
)
def test_western_headings_get_the_names_of_the_clean_file(headings):
    clean, saved = (read(headed(headings, encoding)) for encoding in ("utf-8", "cp1252"))
    pd.testing.assert_frame_equal(saved.dataset.frame, clean.dataset.frame)
    assert not clean.warnings


@pytest.mark.parametrize(
    ("headings", "encoding"),
    [
        ("Акции,Золото", "cp1251"),
        ("주식,채권", "cp949"),
        ("終値,株式", "cp932"),
        ("股票,债券", "gbk"),
        ("Małe,Duże", "cp1250"),
        ("Crédit,Or", "macroman"),
    ],
)
def test_any_alphabet_is_read_as_unicode_and_else_keeps_its_numbers(headings, encoding):
    names = column_names(headings.split(","))
    for unicode in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be"):
        assert list(read(headed(headings, unicode)).dataset.frame) == names
    clean, saved = (read(headed(headings, each)) for each in ("utf-8", encoding))
    assert saved.dataset.frame.to_numpy().tolist() == clean.dataset.frame.to_numpy().tolist()
    assert "CSV UTF-8" in saved.warnings[0]
