"""Real-time files, read as one dataset with a publication history."""

import datetime as dt
import itertools
import pickle
import re

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.data.archives import Archive
from tailcast.data.limits import limits
from tailcast.data.reading.files import read_file
from tailcast.data.reading.options import ReadOptions
from tailcast.errors import InputError, LimitError
from tailcast_store import histories
from testbed.cases.vintages import (
    alfred_long,
    alfred_wide,
    fred_md_csv,
    fred_md_zip,
    revised_vintages,
)
from testbed.reference_data import reference_file
from tests.support.files import workbook, zipped
from tests.support.publishers import philadelphia_xlsx

QUARTERS = pd.period_range("1995Q1", periods=24, freq="Q")
DAYS = ["1999-08-15", "1999-11-15", "2000-02-15", "2000-05-15"]
LEVELS = pd.DataFrame({"gdp": 100 + np.arange(24.0)}, QUARTERS)
GDP = {day: own["gdp"].round(2) for day, own in revised_vintages(LEVELS, DAYS).items()}
GDP[DAYS[1]] = GDP[DAYS[1]].iloc[4:]
README = 'Series ID: GDP\nUnits: "Billions\n\nVintage Dates Specified:\n1999-08-15\n'


def dataset(content, **options):
    return read_file(content, ReadOptions(**options)).dataset


def on(data, expression, day):
    return tailcast.series(expression, {"d": data}, as_of=day)


def in_sheets(content):
    """ALFRED's workbook goes on in another sheet."""
    rows = [line.split(",") for line in content.decode().splitlines()]
    return workbook(
        README=[["Series ID:", "GDP"]], A=[r[:3] for r in rows], B=[r[:1] + r[3:] for r in rows]
    )


@pytest.mark.parametrize(
    "content",
    [
        alfred_wide("GDP", dict(reversed(GDP.items()))),
        in_sheets(alfred_wide("GDP", GDP)),
        alfred_long("GDP", GDP),
        zipped({"README.txt": README, "obs._by_real-time_period.csv": alfred_long("GDP", GDP)}),
        philadelphia_xlsx("GDP", GDP),
    ],
    ids=["wide", "sheets", "long", "zip", "philadelphia"],
)
def test_each_layout_gives_every_vintage_from_its_day_on(content):
    data = pickle.loads(pickle.dumps(dataset(content, unit="level")))
    assert list(data.frame) == ["gdp"] and data.release_lag("gdp") == 1
    assert [str(release.at.date()) for release in data.history] == DAYS
    for before, day in itertools.pairwise(DAYS):
        assert on(data, "d.gdp", day).to_dict() == GDP[day].to_dict()
        assert on(data, "d.gdp", np.datetime64(day) - 1).to_dict() == GDP[before].to_dict()
    with pytest.raises(InputError, match="No vintage of d had been published by 1999-08-14"):
        on(data, "d.gdp", "1999-08-14")


def test_series_side_by_side_each_hold_until_their_next_vintage():
    data = dataset(b"DATE,A_20200305,B_20200310,A_20200405\n2020-01-01,1,5,2\n2020-02-01,3,6,4\n")
    assert on(data, "d.a + d.b", "2020-04-04").tolist() == [6, 9]
    with pytest.raises(InputError, match="no column 'b'"):
        on(data, "d.b", "2020-03-09")


def test_headings_that_only_look_like_vintages_stay_columns():
    targets = dataset(b"date,Sales19Q1,Sales19Q2\n2020-01-31,1,2\n2020-02-29,3,4\n")
    assert list(targets.frame) == ["sales19q1", "sales19q2"] and not targets.history
    months = {f"2020-0{m}.csv": f"date,x\n2020-0{m}-03,1\n2020-0{m}-04,2\n" for m in (2, 3)}
    assert not dataset(zipped(months)).history


def test_two_values_at_once_are_refused():
    rows = "2020-01-01,1,2020-02-05,\n2020-01-01,2,2020-03-05,\n2020-02-01,3,2020-03-05,\n"
    header = "period_start_date,X,realtime_start_date,realtime_end_date\n"
    with pytest.raises(InputError, match="2020-01 has two values at once, in row 2 and row 3"):
        dataset((header + rows).encode())


def panel():
    months = pd.period_range("2018-01", periods=30, freq="M")
    frame = pd.DataFrame(np.random.default_rng(0).uniform(90, 110, (30, 3)), months, list("ABC"))
    own = revised_vintages(frame, [f"2020-0{month}-28" for month in range(1, 6)])
    own["2020-01-28"], own["2020-05-28"] = (
        own["2020-01-28"][["A", "C"]],
        own["2020-05-28"][["A", "B"]][3:],
    )
    return own


def test_a_zip_of_fred_md_keeps_each_vintages_columns_rows_and_codes_through_the_store():
    own = panel()
    files = {
        f"FRED-MD_2020m0{n}.csv": fred_md_csv(f, [n] * f.shape[1])
        for n, f in enumerate(own.values(), 1)
    }
    data = dataset(zipped(files | {"changes.pdf": "x"}))
    archive = Archive.of(data, ((each.at, each.read(None)) for each in data.history[::-1]))
    stored = histories.unpack(
        histories.pack(archive), data, [each.at for each in data.history[::-1]]
    )
    for code, (release, (day, frame)) in enumerate(
        zip(stored.releases(), own.items(), strict=True), 1
    ):
        table = release.read(None)
        assert release.at.date() == pd.Period(day, "M").end_time.date()
        pd.testing.assert_frame_equal(
            table.frame, frame.rename(columns=str.lower), check_exact=True, check_names=False
        )
        assert table.note("a").transform_code == code
    assert on(data, "transform(d.a)", "2020-02").equals(on(data, "diff(d.a)", "2020-02"))


@pytest.mark.parametrize(
    ("setting", "limit"),
    [
        ("MAX_VINTAGES", 4),
        ("MAX_UNPACKED_BYTES", 1700),
        ("MAX_UNPACKED_BYTES", 900),
        ("MAX_CELLS", 110),
    ],
)
def test_a_zip_past_a_limit_is_refused_by_its_name(monkeypatch, request, setting, limit):
    request.addfinalizer(limits.cache_clear)
    monkeypatch.setenv(f"TAILCAST_{setting}", str(limit))
    limits.cache_clear()
    with pytest.raises(LimitError, match=f"TAILCAST_{setting}"):
        dataset(fred_md_zip(panel().items()))


def test_a_member_that_runs_past_the_month_in_its_name_is_refused():
    frame = panel()["2020-02-28"]
    with pytest.raises(InputError, match="cannot be the vintage of 2019-06"):
        dataset(fred_md_zip([("2019-06", frame), ("2020-02", frame)]))


@pytest.mark.parametrize("saved", ["titled", "without_ends", "day_first"])
def test_the_long_layout_as_people_save_it(saved):
    months = pd.period_range("2018-01", "2020-02", freq="M")
    frame = pd.DataFrame({"x": np.arange(26.0)}, months)
    own = revised_vintages(frame, ["2020-01-03", "2020-02-07", "2020-03-06"])
    content = alfred_long("X", {day: each["x"] for day, each in own.items()}).decode()
    content = {
        "titled": f"Payrolls,,,\n\n{content}",
        "without_ends": re.sub(r",[^,\n]*\n", "\n", content),
        "day_first": re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", content),
    }[saved]
    history = dataset(content.encode()).history
    found = {str(each.at.date()): each.read(None).frame["x"].tolist() for each in history}
    assert found == {day: each["x"].tolist() for day, each in own.items()}


def test_a_bad_member_is_named():
    files = {
        "2020-01.csv": "sasdate,A\n",
        "2020-02.csv": fred_md_csv(panel()["2020-02-28"], [1] * 3),
    }
    with pytest.raises(InputError, match=r"In '2020-01\.csv'"):
        dataset(zipped(files))


def test_a_zips_files_that_are_not_read_are_named_and_so_is_a_column_that_came_later():
    frame = panel()["2020-02-28"].iloc[:-2]
    names = ("2020-02.csv", "qd/2020-02.csv", "2020-03 (1).csv", "__MACOSX/._2020-02.csv")
    files = {"2020-01.csv": fred_md_csv(frame.iloc[:, 1:], [1] * 2)}
    files |= dict.fromkeys(names, fred_md_csv(frame, [1] * 3))
    reading = read_file(zipped(files), ReadOptions())
    assert "not read: '2020-02.csv', '2020-03 (1).csv'. " in reading.warnings[-1]
    with pytest.raises(InputError, match="current on 2020-02-01 has no column 'a'"):
        on(reading.dataset, "d.a", "2020-02-01")


def test_revisions_list_each_value_that_a_period_has_had():
    data = {"d": dataset(alfred_wide("GDP", GDP))}
    table = tailcast.revisions("d.gdp", data).set_index("period")
    values = [GDP[day]["1999Q3"] for day in DAYS[1:]]
    assert table.loc["1999Q3", ["release", "published", "value"]].to_numpy().tolist() == [
        list(row) for row in zip((1, 2, 3), DAYS[1:], values, strict=True)
    ]
    np.testing.assert_allclose(table.loc["1999Q3", "change"], [np.nan, *np.diff(values)])
    assert table.loc["1995Q1", "release"] == 1
    first, latest = tailcast.plot_revisions("d.gdp", data).plotly["data"]
    assert first["y"] == pytest.approx([GDP[day].iloc[-1] for day in DAYS])
    assert latest["y"] == pytest.approx(GDP[DAYS[-1]].tolist())


def test_the_philadelphia_feds_gdp():
    data = tailcast.read(reference_file("philfed_ROUTPUTQvQd.xlsx"))
    growth = "100 * logdiff(d.routput)"
    assert (len(data.history), data.history[0].at.date()) == (235, dt.date(1965, 11, 15))
    assert str(on(data, growth, "2008-11-14").index[-1]) == "2008Q2"
    assert on(data, growth, "2008-11-15")["2008Q3"] == pytest.approx(-0.063, abs=5e-4)
    assert on(data, growth, None)["2008Q3"] == pytest.approx(-0.527, abs=5e-4)


def test_alfreds_payrolls():
    data = tailcast.read(reference_file("alfred_PAYEMS_chg_by_vintage.csv"))
    assert on(data, "d.payems_chg", "2022-01-06").tolist()[-1] == 210
    assert on(data, "d.payems_chg", "2022-01-07").tolist()[-2:] == [249, 199]


def test_alfreds_annual_gnp_is_refused_and_is_read_once_its_years_are_quarters():
    lines = reference_file("alfred_GNPCA_by_real_time_period.csv").read_text().splitlines()
    with pytest.raises(InputError, match="365 days apart, so they are annual"):
        dataset("\n".join(lines).encode())
    rows = (f"{pd.Period('1990Q1') + n}{line[10:]}" for n, line in enumerate(lines[1:]))
    data = dataset("\n".join([lines[0], *rows]).encode())
    assert on(data, "d.gnpca", "2025-10-19").iloc[0] == 1202.659
    with pytest.raises(InputError, match="No vintage"):
        on(data, "d.gnpca", "2025-10-18")


def test_fred_mds_own_files_in_a_zip():
    months = ("1999-08", "2019-01", "2026-01")
    files = {f"{m}.csv": reference_file(f"fredmd_{m}.csv").read_bytes() for m in months}
    data = dataset(zipped(files))
    assert on(data, "d.indpro", "2019-01-30").iloc[0] == 34.431
    for month in months:
        alone = tailcast.series("d.indpro", {"d": dataset(files[f"{month}.csv"])})
        assert on(data, "d.indpro", f"{month}-31").equals(alone)
    assert str(on(data, "d.ambsl", "2026-01-30").index[-1]) == "2018-12"
    with pytest.raises(InputError, match="no column 'ambsl'"):
        on(data, "d.ambsl", "2026-01-31")


def test_lower_case_headings_are_vintages_unless_values_follow_their_dates():
    rows = "\n2020-01-01,1,2\n2020-02-01,3,4\n"
    assert len(dataset(f"date,a_20200305,a_20200405{rows}".encode()).history) == 2
    assert not dataset(f"date,a_20190305,a_20190405{rows}".encode()).history
