"""Uploads through the running service, on SQLite and on Postgres."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from testbed.service import ok, refusal
from tests.support.files import workbook

FIRST = "date,x,y\n2024-01,1.5,10\n2024-02,2.5,20\n2024-03,3.5,30\n"
SECOND = "date,x,y\n2024-02,2.25,20\n2024-03,3.5,30\n2024-04,4.5,40\n2024-05,5.5,\n"


def send(client, name, content, **query):
    return client.post(f"/v1/datasets/{name}/vintages", content=content, params=query)


def values(client, expression, **query):
    rows = client.read("/v1/series", expr=expression, **query)
    return {row["period"]: row["value"] for row in rows}


def counts(reply):
    return [reply["changes"][kind] for kind in ("added", "revised", "removed")]


def test_a_new_vintage_says_what_changed_and_the_same_data_change_nothing(client, name):
    first = send(client, name, FIRST)
    described = [first.json()[field] for field in ("frequency", "start", "end", "columns")]
    assert (first.status_code, described) == (201, ["monthly", "2024-01", "2024-03", ["x", "y"]])
    for same in (FIRST, FIRST.replace(",", ";").upper()):
        again = send(client, name, same)
        assert (again.status_code, counts(again.json())) == (200, [0, 0, 0])
        assert again.json()["vintage"] == first.json()["vintage"]

    second = client.upload(name, SECOND, confirm=True)
    assert counts(second) == [2, 1, 1]
    revision = {"column": "x", "period": "2024-02", "was": 2.5, "now": 2.25}
    assert second["changes"]["latest_revisions"] == [revision]
    assert second["preview"][-1] == {"period": "2024-05", "x": 5.5, "y": None}
    listed = client.read(f"/v1/datasets/{name}/vintages")
    assert [v["vintage"] for v in listed] == [second["vintage"], first.json()["vintage"]]
    assert client.get(f"/v1/datasets/{name}/vintages/{listed[1]['vintage']}/original").text == FIRST
    assert name in [dataset["name"] for dataset in client.read("/v1/datasets")]


def test_a_dry_run_or_a_bad_file_stores_nothing(client, name):
    assert client.upload(name, FIRST, dry_run=True)["vintage"] is None
    assert "dryrun" in refusal(send(client, name, FIRST, dryrun=True))
    refusal(client.get(f"/v1/datasets/{name}"), 404)
    client.upload(name, FIRST)
    assert "row 3" in refusal(send(client, name, FIRST.replace("2.5", "two"), mode="append"))
    assert counts(client.upload(name, SECOND, dry_run=True)) == [2, 1, 1]
    assert len(client.read(f"/v1/datasets/{name}/vintages")) == 1
    ok(client.delete(f"/v1/datasets/{name}"))
    assert "no dataset" in refusal(client.get("/v1/series", params={"expr": f"{name}.x"}))


def test_a_form_upload_lists_and_chooses_sheets(client, name):
    sheets = {"Now": [["date", "x"], ["2024-01", 1]], "Then": [["date", "x"], ["1999-01", 2]]}
    path, files = f"/v1/datasets/{name}/vintages", {"file": ("book.xlsx", workbook(**sheets))}
    reply = ok(client.post(path, files=files, params={"table": "then"}))
    assert (reply["table"], reply["tables"], reply["end"]) == ("Then", ["Now", "Then"], "1999-01")
    assert "query" in refusal(client.post(path, files=files, data={"mode": "append"}))


def test_append_adds_and_revises_but_never_erases(client, name):
    client.upload(name, FIRST)
    rows = "date,y,x\n2024-03-31,,3.75\n2024-05-31,50,5.5\n"
    assert counts(client.upload(name, rows, mode="append")) == [1, 1, 0]
    expected = {
        "2024-01": 11.5,
        "2024-02": 22.5,
        "2024-03": 33.75,
        "2024-04": None,
        "2024-05": 55.5,
    }
    assert values(client, f"{name}.x + {name}.y") == expected
    assert send(client, name, rows, mode="append").status_code == 200
    assert client.upload(name, "date,x\n2024-06-28,6.5\n", mode="append")["end"] == "2024-06"
    days = "date,x\n2024-07-01,1\n2024-07-02,2\n"
    assert "are daily, but the dataset is monthly" in refusal(
        send(client, name, days, mode="append")
    )
    assert "daily where they were monthly" in refusal(send(client, name, days), 409)


def test_concurrent_appends_all_survive(client, name):
    months = [str(month) for month in pd.period_range("2020-01", periods=16, freq="M")]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda m: client.upload(name, f"date,x\n{m},1.5\n", mode="append"), months))
    assert values(client, f"{name}.x") == dict.fromkeys(months, 1.5)
    listed = client.read(f"/v1/datasets/{name}/vintages")
    assert [(v["number"], v["rows"]) for v in listed] == [(n, n) for n in range(16, 0, -1)]


def test_as_of_reads_what_had_been_published(client, name):
    client.upload(name, SECOND, published_at="2024-06-10T12:00:00Z")
    older = client.upload(name, FIRST, published_at="2024-04-10")
    assert "only backtests" in older["warnings"][0]
    assert send(client, name, FIRST, published_at="2024-04-10").status_code == 200
    for as_of, february in [("2024-04-10", 2.5), ("2024-06-10T11:59Z", 2.5), ("2024-06", 2.25)]:
        assert values(client, f"{name}.x", as_of=as_of)["2024-02"] == february
    assert values(client, f"{name}.x")["2024-02"] == 2.25
    too_early = client.get("/v1/series", params={"expr": f"{name}.x", "as_of": "2024-04-09"})
    assert "No vintage" in refusal(too_early)
    assert "future" in refusal(send(client, name, FIRST, published_at="2999-01-01"))
    refusal(send(client, name, FIRST, mode="append", published_at="2024-05-01"), 409)


@pytest.mark.parametrize("mode", ["replace", "append"])
def test_a_change_of_units_waits_for_confirmation(client, name, mode):
    months = pd.period_range("2015-01", periods=61, freq="M")
    returns = pd.DataFrame({"r": np.random.default_rng(0).normal(0, 0.04, 61)}, months)
    returns.iloc[-1] = 0.023
    client.upload(name, returns[:-1])
    percent = (100 * returns if mode == "replace" else 100 * returns[-1:]).to_csv()
    explanation = refusal(send(client, name, percent, mode=mode), 409)
    assert ("100 times larger" if mode == "replace" else "2.3 in 2020-01") in explanation
    assert "confirm=true" in explanation
    assert client.upload(name, percent, mode=mode, dry_run=True)["needs_confirmation"]
    assert client.read(f"/v1/datasets/{name}")["end"] == "2019-12"
    assert client.upload(name, percent, mode=mode, confirm=True)["end"] == "2020-01"


def test_complete_through_finishes_a_month_that_ends_on_a_holiday(client, name):
    days = pd.DataFrame({"r": 1.0}, pd.bdate_range("2021-04-01", "2021-05-28").to_period("D"))
    monthly = f'monthly({name}.r, "sum")'
    client.upload(name, days)
    assert values(client, monthly) == {"2021-04": 22}
    assert client.upload(name, days, complete_through="2021-05-31")["stored"]
    assert values(client, monthly) == {"2021-04": 22, "2021-05": 20}
    assert not client.upload(name, days)["stored"]


def test_release_lags_are_the_publishers_until_the_user_sets_them(client, name):
    path, cpi = f"/v1/datasets/{name}", f"{name}.cpiaucsl"
    client.upload(name, "observation_date,CPIAUCSL\n2024-01-01,300\n2024-02-01,301\n")
    assert ok(client.put(path, json={"description": "Prices"}))["release_lags"] == {"cpiaucsl": 1}
    assert values(client, cpi) == {"2024-01": 300, "2024-02": 301}
    assert values(client, cpi, use_release_lags=True) == {"2024-02": 300, "2024-03": 301}
    assert ok(client.put(path, json={"release_lags": {"cpiaucsl": 2}}))["description"] == "Prices"
    assert values(client, cpi, use_release_lags=True) == {"2024-03": 300, "2024-04": 301}
    assert "Did you mean cpiaucsl" in refusal(
        client.put(path, json={"release_lags": {"cpiauc": 1}})
    )
    refusal(client.put(path, json={"release_lags": {"cpiaucsl": -1}}))


def test_series_are_tables(client, name):
    client.upload(name, FIRST)
    query = {"expr": f"diff({name}.y)", "from": "2024-03", "format": "csv"}
    assert client.get("/v1/series", params=query).text.split() == [
        "period,date,value",
        "2024-03,2024-03-31,10.0",
    ]
    assert values(client, f"ma({name}.x, 12)") == {}
    assert f"{name}.x?" in refusal(client.get("/v1/series", params={"expr": f"1 + {name}.xx"}))
