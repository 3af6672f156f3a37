"""What is held back, and what a dataset remembers, through the running service."""

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.data.dataset import Dataset
from tailcast.data.slips import doubts
from tailcast.errors import InputError
from testbed.service import ok, refusal
from tests.data.test_vintages import send, values
from tests.support.files import workbook

MONTHS = pd.period_range("2010-01", periods=144, freq="M")
BOOK = pd.DataFrame(
    np.random.default_rng(2).normal(0.005, 0.03, (144, 3)).clip(-0.07, 0.08).round(4),
    MONTHS,
    list("abc"),
)
PRICES = (500 * (1 + BOOK).cumprod()).round(2)


def csv(frame):
    return frame.to_csv(index_label="date")


def note(client, name, column):
    return client.read(f"/v1/datasets/{name}")["notes"][column]


@pytest.mark.parametrize(
    ("table", "mode", "words"),
    [
        (BOOK[-1:], "replace", "remove 143 of the 143"),
        (BOOK[["a", "b"]], "replace", "remove the columns c"),
        (BOOK.assign(c=np.nan), "replace", "remove the columns c"),
        (BOOK[-1:].assign(b=-0.42), "append", "b is -0.42 in 2021-12"),
        (BOOK[-13:-12].set_axis(MONTHS[-1:]), "append", "2021-12 repeats 2020-12"),
        (pd.concat([BOOK[:-1], BOOK[-2:-1].set_axis(MONTHS[-1:])]), "replace", "repeats 2021-11"),
    ],
)
def test_a_slip_is_held_back_until_confirmed(client, name, table, mode, words):
    client.upload(name, BOOK[:-1])
    assert words in refusal(send(client, name, csv(table), mode=mode), 409)
    assert len(client.read(f"/v1/datasets/{name}/vintages")) == 1
    assert client.upload(name, table, mode=mode, confirm=True)["stored"]


@pytest.mark.parametrize("heading", ["close", "fund"])
@pytest.mark.parametrize(("rows", "factor"), [(slice(100, None), 0.01), (100, 100), (100, 0)])
def test_a_bad_price_is_held_back_once_even_on_a_first_upload(client, name, heading, rows, factor):
    bad = PRICES["a"].to_frame(heading)
    bad.iloc[rows] *= factor
    assert "2018-05" in refusal(send(client, name, csv(bad[:-1])), 409)
    client.upload(name, bad[:-1], confirm=True)
    assert client.upload(name, bad)["stored"]
    with pytest.raises(tailcast.InputError, match="2018-05"):
        tailcast.series("d.a", {"d": bad})
    assert len(tailcast.read(bad, confirm=True).frame) == 144


@pytest.mark.parametrize(
    ("prices", "factor"),
    [
        ((1 + 6 * BOOK["a"]).cumprod(), 100),
        (PRICES["a"] * np.where(MONTHS < "2012-01", 1, 0.4), 0.01),
        (PRICES["a"].where(MONTHS.month % 3 == 1).ffill(), 0.01),
        (PRICES["a"], 1 / 7.5345),
    ],
    ids=["volatile", "once crashed", "marked quarterly", "kuna to euro"],
)
def test_a_change_of_currency_unit_is_found_in_any_price(prices, factor):
    assert doubts(None, Dataset(prices.to_frame())) == []
    (doubt,) = doubts(None, Dataset((prices * np.where(MONTHS < "2018-05", 1, factor)).to_frame()))
    assert "in 2018-05 but" in doubt


@pytest.mark.parametrize("factor", [1 / 2, 1 / 3, 4])
def test_an_unadjusted_split_is_held_back(factor):
    split = PRICES.assign(b=PRICES["b"] * np.where(MONTHS < "2018-05", 1, factor))
    (doubt,) = doubts(None, Dataset(split))
    assert doubt.startswith("b is") and "in 2018-05 but" in doubt and "split" in doubt
    assert doubts(Dataset(split[:-1]), Dataset(split)) == []


@pytest.mark.parametrize(
    ("rows", "columns", "words"),
    [
        (slice(100, 103), 1, "b is 0 from 2018-05 to 2018-07"),
        (100, slice(None), "every return is 0 in 2018-05"),
        (-1, slice(None), "every return is 0 in 2021-12"),
        (100, 1, None),
        (0, slice(None), None),
        (slice(130, None), 1, None),
        (MONTHS.month > 8, 1, None),
    ],
    ids=["a run", "a row", "the last row", "one", "the first row", "padding", "a strategy"],
)
def test_zeros_that_stand_for_missing_returns_are_held_back_once(rows, columns, words):
    book = BOOK.copy()
    book.iloc[rows, columns] = 0
    found = doubts(None, Dataset(book))
    assert [doubt.partition(",")[0] for doubt in found] == ([words] if words else [])
    assert doubts(Dataset(book), Dataset(book.assign(d=1.0))) == []


def test_a_small_ratio_that_triples_is_no_split():
    jumped = PRICES[["a"]] * np.where(np.arange(len(PRICES)) < 70, 1, 3)[:, None]
    assert "split" in doubts(None, Dataset(jumped))[0]
    assert doubts(None, Dataset(jumped / jumped.max() / 20)) == []


def test_the_library_refuses_zeros_for_missing_returns_until_confirmed():
    book = BOOK.copy()
    book.iloc[20] = 0
    with pytest.raises(InputError, match="looks like a missing row"):
        tailcast.read(book)
    assert not tailcast.read(book, confirm=True).frame.iloc[20].any()


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (BOOK, {"decimal": ","}, '"point" or "comma"'),
        (BOOK, {"table": 1}, "name of a sheet"),
        (BOOK["a"], {}, "to_frame"),
    ],
)
def test_the_library_names_an_argument_that_it_cannot_use(source, options, words):
    with pytest.raises(InputError, match=words):
        tailcast.read(source, **options)


def test_a_template_that_runs_for_years_is_no_simulation():
    months = pd.period_range(end=pd.Period.now("M") + 60, periods=144)
    simulation = PRICES.set_axis(months)
    assert tailcast.read(simulation).note("a").unfinished is None
    template = tailcast.read(simulation[:-60].reindex(months).ffill().assign(count=range(144)))
    assert template.note("a").unfinished in map(str, months[-61:-59])


@pytest.mark.parametrize(
    ("rows", "held"),
    [(slice(6), 0), (30, BOOK.iloc[29]), (-1, 0)],
    ids=["padded before launch", "an earlier slip", "a template"],
)
def test_a_repeated_row_is_found_whatever_came_before(rows, held):
    old = BOOK.copy()
    old.iloc[-1] = np.nan
    old.iloc[rows] = held
    new = old.copy()
    new.iloc[-1] = BOOK.iloc[-2]
    assert doubts(Dataset(old), Dataset(new)) == ["2021-12 repeats 2021-11 exactly, in a, b, c"]


def test_rounded_daily_returns_may_repeat_by_chance():
    days = pd.period_range("1990-01-01", periods=8_000, freq="D")
    values = np.random.default_rng(0).normal(0, 0.3, (len(days), 3)).round(2)
    returns = pd.DataFrame(values, days, list("abc"))
    assert returns.duplicated()[-100:].any()
    assert doubts(Dataset(returns[:-100]), Dataset(returns)) == []


def test_plain_percent_below_percent_cells_is_held_back(client, name):
    client.upload(name, csv(BOOK[["a"]][:-2].map("{:.2%}".format).add_suffix(" (%)")))
    client.upload(name, "date,a (%)\n2021-11,0.012", mode="append")
    typed = "date,a (%)\n2021-12,0.15"
    assert "unit=percent" in refusal(send(client, name, typed, mode="append"), 409)
    client.upload(name, typed, mode="append", unit="percent")
    stored = values(client, f"{name}.a")
    assert [stored["2021-11"], stored["2021-12"]] == pytest.approx([0.012, 0.0015])
    client.upload(name, "date,a\n2021-12,0.0035", mode="append", unit="decimal")
    client.upload(name, "date,a\n2021-12,0.35", mode="append", unit="percent")
    assert values(client, f"{name}.a")["2021-12"] == 0.0035


def test_ordinary_arrivals_are_not_held_back():
    holidays = PRICES.copy()
    holidays.iloc[[50, -1]] = holidays.iloc[[49, -2]].to_numpy()
    others = pd.DataFrame({"rate": 0.25, "dummy": 1.0, "count": np.arange(144.0)}, MONTHS)
    for frame in (BOOK, BOOK.mask(BOOK.iloc[-1] == BOOK, -0.2), PRICES, holidays, others):
        assert doubts(Dataset(frame[:-1]), Dataset(frame)) == doubts(None, Dataset(frame)) == []


def test_a_dataset_remembers_how_it_was_read(client, name):
    def book(*months):
        rows = [[f"01/0{month}/2024", f"1,{month}00"] for month in months]
        return workbook(Value=[["date", "x"], ["2024-01", 9]], Equal=[["date", "x"], *rows])

    options = {"table": "equal", "date_format": "%d/%m/%Y", "decimal": "comma", "unit": "percent"}
    ok(send(client, name, book(1, 2), **options))
    assert client.upload(name, book(1, 2, 3))["table"] == "Equal"
    client.upload(name, 'date,x,y\n01/04/2024,"1,400",2', mode="append")
    assert list(values(client, f"{name}.x").values()) == [1.1, 1.2, 1.3, 1.4]
    assert [note(client, name, column)["unit"] for column in "xy"] == ["percent"] * 2


def test_reordered_sheets_do_not_swap_the_one_that_is_read(client, name):
    net, gross = ([["date", "x"], ["2024-01", x], ["2024-02", x]] for x in (0.01, 0.012))
    assert client.upload(name, workbook(Net=net, Gross=gross))["table"] == "Net"
    assert client.upload(name, workbook(Gross=gross, Net=net))["table"] == "Net"
    assert client.upload(name, workbook(March=gross, Gross=gross, Net=net))["table"] == "March"


def test_stated_units_reach_models_and_appended_rows_are_converted(client, name):
    client.upload(name, BOOK[:-1] * 5)
    assert "no column" in refusal(
        client.put(f"/v1/datasets/{name}", json={"units": {"z": "level"}})
    )
    ok(client.put(f"/v1/datasets/{name}", json={"units": {"a": "percent"}}))
    job = client.run("quantile", {"target": f"{name}.a"})
    assert client.read(f"/v1/jobs/{job}/result")["provenance"]["units"] == {"target": "percent"}
    client.upload(name, "date,a\n2021-12,0.2%", mode="append")
    assert values(client, f"{name}.a")["2021-12"] == pytest.approx(0.2)
    assert note(client, name, "a")["unit"] == "percent"


def test_a_confirmed_change_of_scale_ends_the_stated_unit(client, name):
    client.upload(name, BOOK * 100, unit="percent")
    ok(client.put(f"/v1/datasets/{name}", json={"units": {"a": "percent"}}))
    client.upload(name, BOOK, confirm=True)
    assert [note(client, name, column)["unit"] for column in "ab"] == [None, None]


def test_percent_cells_cannot_be_declared_percent(client, name):
    assert (
        client.upload(name, "date,a\n2024-01,1.5%", unit="percent")["notes"]["a"]["unit"]
        == "decimal"
    )
    assert "0.015" in refusal(client.put(f"/v1/datasets/{name}", json={"units": {"a": "percent"}}))


def test_a_month_to_date_value_stays_unfinished_until_it_is_sent_again(client, name):
    client.upload(name, BOOK[:-1], published_at="2021-11-09")
    client.upload(name, BOOK[-2:][["b"]], mode="append")
    assert [note(client, name, column)["unfinished"] for column in "ab"] == ["2021-11", None]
    job = client.run("quantile", {"target": f"{name}.a"})
    assert client.read(f"/v1/jobs/{job}/result")["summary"]["origin"] == "2021-10"
    assert client.upload(name, BOOK[-2:-1][["a"]], mode="append")["stored"]
    assert note(client, name, "a")["unfinished"] is None


def test_the_reply_names_gaps_and_spans(client, name):
    ragged = BOOK.drop(MONTHS[5:8]).assign(b=BOOK["b"]["2012-01":"2020-06"])
    reply = client.upload(name, ragged)
    assert reply["gaps"] == {column: ["2010-06 to 2010-08"] for column in "ac"}
    assert [reply["notes"]["b"][end] for end in ("first", "last")] == ["2012-01", "2020-06"]


def test_an_original_downloads_under_its_own_name(client, name):
    files = {"file": ("C:\\funds\\März 2024.csv", csv(BOOK))}
    vintage = ok(client.post(f"/v1/datasets/{name}/vintages", files=files))["vintage"]
    headers = client.get(f"/v1/datasets/{name}/vintages/{vintage}/original").headers
    expected = "attachment; filename=\"M_rz 2024.csv\"; filename*=UTF-8''M%C3%A4rz%202024.csv"
    assert headers["content-disposition"] == expected


def test_a_repeated_predictor_name_is_refused(client, name):
    spec = '{"target": "d.a", "predictors": {"x": "d.b", "x": "d.c"}}'
    headers = {"content-type": "application/json"}
    for method, path, body in (
        ("POST", "/v1/analyses/quantile", spec),
        ("PUT", f"/v1/models/{name}", f'{{"analysis": "quantile", "spec": {spec}}}'),
    ):
        reply = client.request(method, path, content=body, headers=headers)
        assert "'x' is given twice" in refusal(reply)
