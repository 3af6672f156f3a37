"""Returns as a fund's analyst keeps them: statistics under the rows, or years by months."""

import calendar
import io

import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

import tailcast
from tailcast.data.reading.files import read_file
from tailcast.data.reading.options import ReadOptions
from tailcast.errors import InputError
from tailcast_app.cli import app

COLUMN = "Month end,Fund\n2024-01-31,1.5%\n2024-02-29,-2%\n2024-03-31,0.25%\n"
HEADER = ["Year", *calendar.month_abbr[1:], "YTD"]
YEARS = [
    [2025, 0.15, 0.16, *[None] * 10, 0.334],
    [2024, *(month / 100 for month in range(3, 15)), 1.6],
    [2023, *[None] * 10, 0.01, 0.02, 0.0302],
]


def as_text(rows):
    lines = (",".join("" if cell is None else str(cell) for cell in row) for row in rows)
    return "\n".join(lines).encode()


def as_workbook(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    "label",
    [
        *("Annualised vol", "Ann. return", "YTD", "Since inception", "Cumulative", "Volatility"),
        *("Std. dev.", "Sharpe ratio", "Worst month", "1 year", "3Y p.a.", "2024 total"),
    ],
)
def test_a_statistic_under_the_returns_is_left_out_by_name(label):
    reading = read_file(f"{COLUMN}{label},13%\n".encode(), ReadOptions())
    assert reading.dataset.frame["fund"].tolist() == [0.015, -0.02, 0.0025]
    assert label in reading.warnings[0]


@pytest.mark.parametrize("label", ["30 Apr", "3 May", "April", "Latest"])
def test_a_row_that_may_be_a_return_is_still_refused(label):
    with pytest.raises(InputError, match="row 5"):
        read_file(f"{COLUMN}{label},1%\n".encode(), ReadOptions())


@pytest.mark.parametrize("save", [as_text, as_workbook])
def test_years_by_months_become_one_monthly_series(save):
    rows = [["Monthly performance"], [], HEADER, *YEARS, ["Average", *[0.5] * 13]]
    reading = read_file(save(rows), ReadOptions())
    frame = reading.dataset.frame
    assert frame.index.equals(pd.period_range("2023-11", "2025-02", freq="M"))
    assert frame.to_dict("list") == {"value": [month / 100 for month in range(1, 17)]}
    assert "row 7 ('Average" in reading.warnings[0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([2022, *[0.01] * 11, "tbc", 0.1], "'tbc' in row 5"),
        ([2024, *[0.5] * 13], "2024-01 appears twice.*row 3.*row 5"),
        ([2022, 0.01, 0.02, 0.0302], "4 fields in row 5 but 14"),
        ([2022, *[0.5] * 14], "15 fields in row 5 but 14"),
        ([None, *[0.5] * 13], "no date in row 5"),
    ],
)
def test_a_fault_among_years_by_months_names_the_files_own_row(row, message):
    with pytest.raises(InputError, match=message):
        read_file(as_text([HEADER, *YEARS, row]), ReadOptions())


def test_monthly_dummies_stay_columns():
    rows = [[f"2024-{row:02}", *(int(row == month) for month in range(1, 13))] for row in (1, 2, 3)]
    frame = read_file(as_text([["Date", *HEADER[1:13]], *rows]), ReadOptions()).dataset.frame
    assert frame.shape == (3, 12)


@pytest.mark.parametrize(
    "data", [pd.DataFrame({"ret": [0.1]}), {"fund": "returns.xlsx"}, {"fund": pd.Series([0.1])}]
)
def test_the_library_says_what_data_it_takes(data):
    with pytest.raises(InputError, match="must map names to tables"):
        tailcast.series("fund.ret", data)


def test_the_command_line_words_a_files_warnings_plainly(tmp_path):
    spec, returns = tmp_path / "spec.toml", tmp_path / "returns.csv"
    spec.write_text('analysis = "quantile"\nspec.target = "fund.fund"')
    returns.write_text(f"{COLUMN}YTD,1%\n")
    reply = CliRunner().invoke(app, ["run", str(spec), "--data", f"fund={returns}"])
    expected = "Warning in fund: Rows without a date were left out: row 5 ('YTD 1%').\n"
    assert reply.stderr.startswith(expected)
