"""Packs: frozen, approved by a second person, and superseded by corrections."""

import datetime as dt
import io

import openpyxl
import pytest
from sqlalchemy.exc import DBAPIError

from tailcast.core.tables import from_rows
from tailcast.presentation.reports import pack_workbook
from tailcast_store import keys
from tailcast_workers.operations.pack_tables import SummaryRow
from testbed.markets import simulated_market, small_spec
from testbed.reading import as_percent, visible
from testbed.service import Deployment, ok, refusal
from tests.pages.keys import change_keys

MARKET = simulated_market(400, "1986-09")
FORMULA = "=1+1 <b>bold</b>"


def make(client, **definition):
    return ok(client.post("/v1/packs", json=definition))["id"]


def approve(client, pack, **body):
    return client.post(f"/v1/packs/{pack}/approval", json=body)


def sheets_of(client, pack):
    reply = client.get(f"/v1/packs/{pack}/report?format=xlsx")
    book = openpyxl.load_workbook(io.BytesIO(reply.content))
    return {
        sheet.title: [
            dict(zip((c.value for c in sheet[1]), row, strict=True)) for row in sheet.iter_rows(2)
        ]
        for sheet in book
    }


def test_a_pack_is_frozen_and_its_correction_shows_what_differs(service, client, name):
    slip = MARKET.copy()
    slip.loc["2019-12", "r"] = -0.3
    client.upload(name, slip)
    client.save_model(name, small_spec(name))
    pack = make(client, models=[name], title="December")
    assert client.read(f"/v1/packs/{pack}")["status"] == "draft"
    assert ok(approve(client, pack, note="Checked"))["approved_by"] == "(local)"
    assert "already" in refusal(approve(client, pack), 409)
    sent, numbers = client.get(f"/v1/packs/{pack}/report"), client.read("/v1/forecasts", pack=pack)
    served = client.read("/v1/forecasts", model=name)
    assert numbers == [row | {"pack": pack} for row in served]
    assert served == client.read(f"/v1/models/{name}/forecast")

    client.upload(name, MARKET)
    client.settle(name)
    wrong_draft = make(client, supersedes=pack)
    correction = make(client, supersedes=wrong_draft, note="December was mistyped")
    assert correction in refusal(approve(client, wrong_draft), 409)
    assert correction in refusal(client.post("/v1/packs", json={"supersedes": pack}), 409)
    assert client.get(f"/v1/packs/{pack}/report").content == sent.content
    assert client.read("/v1/forecasts", pack="approved") == numbers

    ok(approve(client, correction))
    statuses = [
        client.read(f"/v1/packs/{each}")["status"] for each in (pack, wrong_draft, correction)
    ]
    assert statuses == ["superseded", "superseded", "approved"]
    assert f"Superseded by {correction}" in visible(client.get(f"/v1/packs/{pack}/report"))
    assert client.read("/v1/forecasts", pack=pack) == numbers
    headline = {"method": "x", "level": 0.05}
    [was], [now] = (client.read("/v1/forecasts", pack=p, **headline) for p in (pack, "approved"))
    [differs] = client.read(f"/v1/packs/{correction}/tables/differences", **headline)
    assert (differs["was"], differs["value"]) == (was["value"], now["value"])
    text = visible(client.get(f"/v1/packs/{correction}/report"))
    assert f"5% quantile {as_percent(was['value'])} {as_percent(now['value'])}" in text
    for table, column in (("packs", "title"), ("pack_tables", "name"), ("approvals", "note")):
        for statement in (f"UPDATE {table} SET {column} = 'other'", f"DELETE FROM {table}"):
            with pytest.raises(DBAPIError, match="append-only"):
                service.sql(statement)


def test_a_pack_lists_what_was_done_since_the_last_and_can_be_replayed(client, name):
    first = client.upload(name, MARKET.iloc[:-1])["vintage"]
    client.save_model(name, small_spec(name))
    ok(approve(client, make(client, models=[name])))
    client.upload(name, MARKET.assign(x=100 * MARKET["x"]).iloc[:-1], confirm="true")
    client.settle(name)
    ok(client.post(f"/v1/datasets/{name}/vintages/{first}/restore"))
    client.settle(name)
    client.save_model(name, small_spec(name, dynamics="none"), reason="Simpler")
    # Neither a draft nor another model's pack covers them.
    make(client, models=[name])
    client.save_model(f"{name}_other", small_spec(name), refit_on_data=False)
    ok(approve(client, make(client, models=[f"{name}_other"])))
    client.upload(name, MARKET.iloc[:-1].assign(r=MARKET["r"] - 0.001))
    client.settle(name)

    pack = make(client, models=[name])
    changes = client.frame(f"/v1/packs/{pack}/tables/changes")
    kinds = [kind for kind in changes["kind"] if kind != "restatement"]
    assert (
        kinds == ["confirmation", "restore", "version"]
        and changes["kind"].iloc[-1] == "restatement"
    )
    [version] = changes.loc[changes["kind"] == "version", "description"]
    assert "dynamics from" in version and version.endswith('to "none". Reason: Simpler')
    text = visible(client.get(f"/v1/packs/{pack}/report"))
    sources = client.read(f"/v1/packs/{pack}/tables/sources")
    assert {s["job"] for s in sources} == {
        r["job"] for r in client.read("/v1/forecasts", pack=pack)
    }
    for source in sources:
        assert source["job"] in text and source["vintage"] in text and version in text
        replay = client.wait(ok(client.post(f"/v1/jobs/{source['job']}/replay"))["id"])
        assert client.read(f"/v1/jobs/{replay}/result")["summary"]["replay_matches"]


def test_the_first_page_and_the_workbook_have_every_series(client, name):
    client.upload(name, MARKET.assign(a=100 * MARKET["r"], b=0.03 * MARKET["z"]))
    spec = {"target": f"{name}.a", "backtest": {"start": "2005-01"}, "horizons": [1]}
    client.save_model(name, spec | {"levels": [0.025, 0.05]}, "outlook")
    client.save_model(f"{name}_book", {"targets": {"a": f"{name}.a", "b": f"{name}.b"}}, "regime")
    pack = make(client, models=[name, f"{name}_book"], title=FORMULA, note=FORMULA)

    report = client.get(f"/v1/packs/{pack}/report")
    text, sheets = visible(report), sheets_of(client, pack)
    assert FORMULA in text and "<b>" not in report.text.partition("<script>")[0]
    [wide] = client.read("/v1/forecasts", model=name, shape="wide", method="outlook")
    [scores] = client.read(f"/v1/models/{name}/tables/scores", level=0.05, method="outlook")
    assert f"{name} 2020-01 {wide['q05']:.2f}% {wide['es025']:.2f}%" in text
    line, *book = sheets["Summary"]
    assert line["Backtest zone"].value == scores["zone"] == "green" and " Green " in text
    assert line["Value"].value == pytest.approx(wide["q05"] / 100)
    assert line["2.5% expected shortfall"].value == pytest.approx(wide["es025"] / 100)
    assert line["Value"].number_format == "0.00%"
    assert line["Date"].value.date() == dt.date(2020, 1, 31)
    assert [each["Series"].value for each in book] == ["a", "b"]
    assert f"{name}_book a 2020-01 -" in text and " b 2020-01 -" in text
    rows = client.read("/v1/forecasts", pack=pack)
    for row, cells in zip(rows, sheets["Forecasts"], strict=True):
        in_percent = row["unit"] == "percent" and not row["measure"].startswith("p_")
        assert cells["Value"].value == pytest.approx(row["value"] / (100 if in_percent else 1))
    assert {row["unit"] for row in rows if row["model"] != name} == {"percent", "decimal"}
    title = sheets["Pack"][0]["Detail"]
    assert (title.value, title.data_type) == (FORMULA, "s")


def test_a_table_too_long_for_a_sheet_goes_on_in_the_next(monkeypatch):
    monkeypatch.setattr(pack_workbook, "_ROWS_A_SHEET", 2)
    summary = from_rows(SummaryRow, [SummaryRow("book", series, "") for series in "abc"])
    about = {"Title": "Long", "Made": dt.datetime(2020, 1, 1, tzinfo=dt.UTC)}
    content = pack_workbook.pack_workbook(about, {"summary": summary})
    book = openpyxl.load_workbook(io.BytesIO(content))
    assert [[cell.value for cell in book[title]["B"]] for title in ("Summary", "Summary 2")] == [
        ["Series", "a", "b"],
        ["Series", "c"],
    ]


def test_mistakes_in_asking_for_a_pack_are_named(client):
    assert "no model 'nothing'" in refusal(client.post("/v1/packs", json={"models": ["nothing"]}))
    assert "no pack" in refusal(client.post("/v1/packs", json={"supersedes": "pack_0"}))
    assert "models" in refusal(client.post("/v1/packs", json={"models": []}))
    assert "no pack" in refusal(client.get("/v1/forecasts?pack=last"), 404)
    assert "not both" in refusal(client.get("/v1/forecasts?pack=approved&as_of=2020-01"))
    assert client.read("/v1/forecasts", model="nothing", shape="wide") == []


def test_a_pack_waits_for_runs_and_needs_a_second_key(backend, tmp_path):
    with Deployment(tmp_path, backend, workers=1) as service:
        client = service.client
        assert "no model to put" in refusal(client.post("/v1/packs"))
        assert "No pack has been approved" in refusal(
            client.get("/v1/forecasts?pack=approved"), 404
        )
        maker, checker = (
            change_keys(service, keys.create, k, "write") for k in ("maker", "checker")
        )
        client.headers["Authorization"] = f"Bearer {maker}"
        client.upload("market", MARKET.iloc[:-1])
        for model in ("kept", "dropped"):
            assert client.save_model(model, small_spec("market"))["author"] == "maker"
        pack = make(client)
        assert "another key" in refusal(approve(client, pack), 403)
        client.headers["Authorization"] = f"Bearer {checker}"
        approved = ok(client.post(f"/v1/packs/{pack}/approval"))
        assert [approved[k] for k in ("status", "author", "approved_by")] == [
            "approved",
            "maker",
            "checker",
        ]
        assert client.read("/v1/packs") == [approved]

        ok(client.delete("/v1/models/dropped"))
        [left] = client.read(f"/v1/packs/{make(client)}/tables/changes")
        assert (left["kind"], left["subject"], left["author"]) == (
            "archiving",
            "dropped",
            "checker",
        )
        service.stop_workers()
        client.upload("market", MARKET)
        assert "kept may be about to change" in refusal(client.post("/v1/packs"), 409)


def test_no_pack_is_made_on_data_that_have_since_been_corrected(client, name):
    client.upload(name, MARKET.iloc[:-1])
    client.save_model(name, small_spec(name), refit_on_data=False)
    client.upload(name, MARKET)
    ok(approve(client, earlier := make(client, models=[name])))
    client.upload(name, MARKET.assign(r=MARKET["r"].mask(MARKET.index == "2019-11", 0.01)))
    assert "has been corrected since" in refusal(
        client.post("/v1/packs", json={"models": [name]}), 409
    )
    for path in (f"/models/{name}", f"/v1/pack?model={name}"):
        assert "Data corrected since" in visible(client.get(path))
    client.wait(ok(client.post(f"/v1/models/{name}/refit"))["id"])
    ok(approve(client, later := make(client, models=[name])))
    assert later in refusal(client.post("/v1/packs", json={"supersedes": earlier}), 409)


def test_one_funds_slip_marks_that_fund_alone_and_leaves_no_trace_in_the_text(client, name):
    funds = MARKET.assign(first=MARKET["r"], second=0.03 * MARKET["z"])[["first", "second"]]
    client.upload(name, funds.assign(second=funds["second"].mask(funds.index == "2019-12", -0.77)))
    spec = {"targets": f"{name}.*", "horizons": [3], "benchmarks": []}
    client.save_model(name, spec, "outlook")
    client.upload(name, funds)
    latest = client.settle(name)
    pack = make(client, models=[name])
    summary = client.frame(f"/v1/packs/{pack}/tables/summary")
    assert summary["attention"].tolist() == ["Stale", "Stale, Large data revision"]
    text = visible(client.get(f"/v1/packs/{pack}/report"))
    assert "first 3 months to 2020-03" in text
    findings = client.read(f"/v1/jobs/{latest}/result")["findings"]
    assert all(finding.replace("\N{MINUS SIGN}", "-") in text for finding in findings)
