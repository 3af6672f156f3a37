"""Bringing data, forecasting them and correcting mistakes, in headless Chromium."""

import io
import os
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tailcast_store import keys
from testbed.markets import simulated_market, small_spec
from testbed.service import Deployment, ok, refusal
from tests.pages.access import serious_findings
from tests.pages.browser import PHONE, Visitor
from tests.pages.keys import change_keys
from tests.support.publishers import Publishers

MONTHS = pd.period_range("2015-01", periods=60, freq="M")
BROWSER = {"Accept": "text/html"}
FOR_PROGRAMS = re.compile(r"\w=\w|/v1/|date_format|complete_through|published_at")


def funds(seed, *names, periods=MONTHS):
    """Returns in percent."""
    values = np.random.default_rng(seed).normal(0.6, 3, (len(periods), len(names)))
    return pd.DataFrame(values.round(2), periods, names)


def prices(returns):
    return (100 * (1 + returns / 100).cumprod()).round(2)


@pytest.fixture(scope="module")
def site(shared_deployment):
    return shared_deployment(None)


@pytest.fixture
def client(site):
    return site.client


def choose(visitor, filename, table):
    content = table if isinstance(table, bytes) else table.to_csv(index_label="date").encode()
    file = {"name": filename, "mimeType": "application/octet-stream", "buffer": content}
    visitor.page.get_by_label("File", exact=True).set_input_files(file)


def field(visitor, label):
    return visitor.page.get_by_label(label, exact=True)


def go(visitor, button):
    with visitor.page.expect_navigation():
        visitor.press(button)


def revised(visitor):
    return [row.split() for row in visitor.page.locator(".revised tbody tr").all_inner_texts()]


def post(client, path, action, **entries):
    return ok(client.post(path, params={"action": action}, json=entries))


def test_from_a_file_to_next_months_forecast_on_celery_with_keys(browser, postgres, tmp_path):
    nav = prices(funds(1, "NAV"))
    with Deployment(tmp_path, postgres) as site:
        client, visitor = site.client, Visitor(browser, site.url)
        page, key = visitor.page, change_keys(site, keys.create, "ana", "write")
        client.headers["Authorization"] = f"Bearer {key}"
        page.goto("/data")
        visitor.excuse_refusal(401)
        field(visitor, "API key").fill(key)
        go(visitor, "Sign in")
        choose(visitor, "Alder Fund 2019-11.csv", nav.iloc[:-1])
        go(visitor, "Store as a new dataset")
        assert page.url.endswith("/data/alder_fund") and "nav (prices)" in visitor.text("#forecast")
        go(visitor, "Forecast")
        expect(page.locator("main")).to_contain_text("2019-12")
        client.settle("alder_fund")
        model = client.read("/v1/models/alder_fund")
        assert (model["spec"]["target"], model["author"]) == ("returns(alder_fund.nav)", "ana")

        page.goto("/login")
        assert page.url == f"{site.url}/"
        page.goto("/data")
        choose(visitor, "Alder Fund 2019-12.csv", nav.iloc[-1:])
        go(visitor, "Store it in alder_fund")
        client.settle("alder_fund")
        assert client.read("/v1/models/alder_fund")["origin"] == "2019-12"
        visitor.context.close()
        assert visitor.faults == []


def test_a_revision_is_seen_before_and_after_storing_and_can_be_undone(visitor, client):
    page, table = visitor.page, funds(2, "birch", "Period")
    client.upload("birches", table.iloc[:-1])
    corrected = table.copy()
    corrected.loc["2019-10", "birch"] = 1.2345
    cell = [
        "2019-10",
        "birch",
        f"{table.loc['2019-10', 'birch']:g}".replace("-", "\N{MINUS SIGN}"),
        "1.2345",
    ]
    visitor.open("/data")
    choose(visitor, "export.csv", corrected.iloc[-6:])
    expect(field(visitor, "Dataset")).to_have_value("birches")
    assert [row[:4] for row in revised(visitor)] == [cell]
    assert (
        visitor.text("#preview tbody td") == "2019-07" and "1 row added: 2019-12" in visitor.text()
    )

    field(visitor, "The stored rows").select_option("replace")
    expect(page.locator("#preview")).to_contain_text("“Keep and update them” would keep")
    assert not FOR_PROGRAMS.search(visitor.text())
    visitor.press("Store it in birches")
    expect(field(visitor, "Store it anyway")).to_be_focused()
    assert serious_findings(page) == []
    page.keyboard.press("Space")
    go(visitor, "Store it in birches")
    assert [row[:4] for row in revised(visitor)] == [cell]
    assert client.read("/v1/datasets/birches")["rows"] == 6

    page.get_by_role("link", name="Vintage 1").click()
    page.get_by_role("link", name="Compare with the one in use").click()
    expect(page.locator("#changes")).to_contain_text("vintage 2")
    assert revised(visitor)[0][2:4] == [cell[3], cell[2]]
    page.evaluate("void (window.confirm = () => true)")
    go(visitor, "Restore this vintage")
    assert "Restored" in visitor.text() and client.read("/v1/datasets/birches")["rows"] == 59

    field(visitor, "Unit of birch").select_option("percent")
    go(visitor, "Save units")
    assert client.read("/v1/datasets/birches")["units"] == {"birch": "percent"}


def test_an_upload_gets_past_a_bad_sheet_and_a_file_that_changed(visitor, client, tmp_path):
    table, file = funds(3, "cedar").to_timestamp(), tmp_path / "cedars.xlsx"
    with pd.ExcelWriter(file) as book:
        pd.concat([table, table + 1]).to_excel(book, sheet_name="Draft", index_label="date")
        table.to_excel(book, sheet_name="Final", index_label="date")
    visitor.open("/data")
    field(visitor, "File").set_input_files(file)
    expect(visitor.page.locator("#preview .error")).to_contain_text("In 'Draft'")
    field(visitor, "Sheet or block").select_option("Final")
    expect(visitor.page.locator("#preview")).to_contain_text("looks like percent")
    os.utime(file, (0, 0))
    visitor.press("Store as a new dataset")
    expect(visitor.page.locator("[data-fault]")).to_contain_text("cedars.xlsx has been changed")
    field(visitor, "File").set_input_files(file)
    field(visitor, "Sheet or block").select_option("Final")
    go(visitor, "Store as a new dataset")
    assert client.read("/v1/datasets/cedars")["rows"] == 60


def test_only_what_was_shown_is_stored_and_only_in_its_own_dataset(client, name):
    def send(action, table, **entries):
        file = ("export.csv", io.BytesIO(table.to_csv(index_label="date").encode()))
        reply = client.post(f"/forms/vintages?action={action}", data=entries, files={"file": file})
        return ok(reply)["html"]

    table = funds(4, name)
    client.upload(name, table.iloc[:-2], filename="export.csv")
    assert f"Store it in {name}" in send("start", table.iloc[-1:])
    assert f"Store it in {name}" in send("start", table / 100)
    assert "Store as a new dataset" in send("start", funds(5, name))
    shown = re.search(r'name="shown" value="(\w+)"', send("start", table))[1]
    client.upload(name, table.iloc[:-1])
    assert "Something changed" in send("store", table, into=name, mode="replace", shown=shown)
    assert "To continue it" in send("store", table, new_name=name)
    assert client.read(f"/v1/datasets/{name}")["end"] == "2019-11"


def test_a_real_time_file_shows_its_history(client, name):
    file = b"observation_date,GDP_20200115,GDP_20200215\n2019-10-01,1,1.5\n2019-11-01,2,2\n"
    file += b"2019-12-01,3,3\n2020-01-01,,4\n"
    shown = ok(client.post("/forms/vintages?action=start", files={"file": (name, file)}))["html"]
    assert "adds 2 vintages" in shown
    client.upload(name, file)
    assert "2 vintages, from 2020-01-15 to 2020-02-15" in client.get(f"/data/{name}").text


def test_a_portfolio_from_pasted_weights_with_a_limit(visitor, client):
    page, table = visitor.page, funds(6, "elm", "fir", "oak")
    client.upload("trees", table.assign(fir=prices(table["fir"])))
    visitor.open("/data/trees")
    page.get_by_role("link", name="Make a portfolio").click()
    field(visitor, "Weight of elm").fill("0.6")
    visitor.press("Forecast the portfolio")
    expect(page.locator("[data-part] .error")).to_contain_text("come to only 0.6%")
    field(visitor, "Weight of elm").evaluate(
        """(box) => {
            const clipboardData = new DataTransfer();
            clipboardData.setData("text", "60\\r\\n30%\\r\\n");
            box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
        }"""
    )
    expect(page.get_by_role("status")).to_contain_text("come to 90%")
    go(visitor, "Limits, stresses and more")
    visitor.press("Add limit")
    expect(field(visitor, "Measure")).to_be_focused()
    for typed in ("Exp", "2.5%", "", "", "-8%"):
        page.keyboard.type(typed)
        page.keyboard.press("Tab")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    client.settle("trees_portfolio")
    spec = client.read("/v1/models/trees_portfolio")["spec"]
    assert spec["holdings"] == {"elm": "trees.elm / 100", "fir": "returns(trees.fir)"}
    assert spec["weights"] == {"elm": 0.6, "fir": 0.3} and spec["limits"][0]["floor"] == -0.08


def test_one_step_makes_months_of_daily_percent_and_follows_dated_weights(client, name):
    days = pd.PeriodIndex(pd.bdate_range("2016-01-01", "2019-12-31"), freq="D")
    table = (funds(7, "a", "b", periods=days) - 0.5) / 3
    client.upload(name, table)
    assert post(client, f"/data/{name}/forecast", "save", column="*")["go"] == f"/models/{name}"
    client.settle(name)
    record = client.frame(f"/v1/models/{name}/forecasts", series="b", horizon=1, period="2019-12")
    december = 100 * ((1 + table.loc["2019-12", "b"] / 100).prod() - 1)
    assert record["realized"].dropna().iloc[0] == pytest.approx(december)
    again = post(client, f"/data/{name}/forecast", "save", column="a", model=name)
    assert f"There is a model {name} already" in again["html"]

    client.upload(f"{name}_w", pd.DataFrame({"a": 0.5, "b": 0.4}, MONTHS[12:]))
    assert post(client, f"/data/{name}/portfolio", "save", dated=f"{name}_w").get("go")
    client.settle(f"{name}_portfolio")


def test_long_names_of_two_share_classes_stay_two_holdings(client, name):
    a, b = (f"{'long_' * 14}class_{letter}" for letter in "ab")
    client.upload(name, funds(9, a, b))
    weights = {f"weight.{a}": "60", f"weight.{b}": "40"}
    draft = post(client, f"/data/{name}/portfolio", "more", **weights)["draft"]
    assert [draft[f"spec.weights.several.{row}.value"] for row in (0, 1)] == ["60%", "40%"]


def test_a_draft_becomes_a_job_then_a_model_which_is_changed(visitor, client, name):
    page = visitor.page
    client.upload(name, simulated_market(80))
    visitor.open("/jobs/new?analysis=quantile")
    assert (
        "sample_" not in visitor.text("#job") + field(visitor, "Return to forecast").input_value()
    )
    assert page.locator(f"#columns option[value='{name}.x']").count() == 1
    field(visitor, "Return to forecast").fill("nowhere.r")
    field(visitor, "Levels").fill("5%, 50%")
    visitor.press("Add predictor")
    field(visitor, "Column").fill(f"{name}.x")
    page.get_by_text("Or save it as a model").click()
    field(visitor, "Model name").fill("Not a name")
    page.get_by_role("link", name="Regime").click()
    page.get_by_role("link", name="Quantile").click()
    page.reload()
    expect(field(visitor, "Column")).to_have_value(f"{name}.x")

    visitor.press("Run")
    expect(field(visitor, "Return to forecast")).to_have_accessible_description(
        re.compile("no dataset")
    )
    assert serious_findings(page) == []
    field(visitor, "Return to forecast").fill(f"{name}.r")
    visitor.press("Edit as JSON")
    typed = field(visitor, "Spec").input_value()
    field(visitor, "Spec").fill(typed.replace('"levels"', '"level"'))
    visitor.press("Back to the form")
    expect(page.locator(".wrong")).to_contain_text("no such field")
    field(visitor, "Spec").fill(typed.replace('"levels"', '"benchmarks": [], "levels"'))
    visitor.press("Back to the form")
    expect(field(visitor, "Levels")).to_have_value("5%, 50%")
    go(visitor, "Run")
    expect(page.locator("h1")).to_have_text(f"Quantile: {name}.r succeeded")
    job = page.url.rsplit("/", 1)[1]
    with page.expect_download() as download:
        page.get_by_role("link", name="Download report").click()
    assert "Provenance" in download.value.path().read_text()

    page.get_by_role("button", name="Replay").dblclick(delay=60)
    expect(page.locator("h1")).to_have_text(f"Quantile replay: {name}.r succeeded")
    assert [each["replay_of"] for each in client.read("/v1/jobs")].count(job) == 1

    page.get_by_role("link", name="Save as model").click()
    field(visitor, "Model name").fill(name)
    go(visitor, "Save model")
    client.settle(name)
    page.goto(f"/models/{name}/change")
    field(visitor, "Levels").fill("10%")
    visitor.press("Save as the next version")
    expect(field(visitor, "Reason for the change")).to_be_focused()
    page.keyboard.type("One level is enough")
    go(visitor, "Save as the next version")
    new, old = client.read(f"/v1/models/{name}/versions")
    assert new["spec"] == old["spec"] | {"levels": [0.1]} and new["reason"] == "One level is enough"
    assert old["spec"]["predictors"] == {"x": f"{name}.x"}
    client.settle(name)


def test_every_analysis_has_a_form_whose_controls_are_labelled(visitor, client):
    visitor.page.set_viewport_size(PHONE)
    for analysis in client.read("/v1/analyses"):
        visitor.page.goto(f"/jobs/new?analysis={analysis['name']}&example=true")
        unlabelled = visitor.page.evaluate(
            """() => {
                document.querySelectorAll("details").forEach((each) => (each.open = true));
                const all = [...document.querySelectorAll("input:not([type=hidden]), select")];
                return all.filter((each) => !each.labels[0]?.textContent.trim()).length;
            }"""
        )
        assert unlabelled == 0 and visitor.overflow() <= 0, analysis["name"]


def test_a_browser_gets_pages_and_controls_where_a_program_gets_json_and_options(client, name):
    for path in ("/nowhere", "/v1/pack?as_of=soon", "/v1/pack?model=nobody", "/v1/packs/x/report"):
        reply = client.get(path, headers=BROWSER)
        said = re.search(r'<p class="notice error">(.+)</p>', reply.text)[1]
        assert reply.status_code in (404, 422) and not FOR_PROGRAMS.search(said), said
        assert refusal(client.get(path), reply.status_code)
    assert "PUT /v1/models" in refusal(client.get("/v1/models/nobody", headers=BROWSER), 404)
    [first, *_] = client.upload(name, funds(8, "Period"))["preview"]
    assert first == {"period": "2015-01", "period_": funds(8, "Period").iloc[0, 0]}
    client.upload(name, funds(8, "Period").iloc[-6:], confirm="true")
    [stored] = re.findall("Confirmed, although.*?<", client.get(f"/data/{name}/vintages/2").text)
    assert "remove 54" in stored and not FOR_PROGRAMS.search(stored)


def test_a_job_that_reads_a_sample_job_keeps_its_notice_and_sources(client):
    ok(client.post("/samples"))
    spec = {"target": "sample_factors.mkt_rf", "levels": [0.1], "benchmarks": []}
    first = client.run("quantile", spec | {"backtest": {"start": "2013-01"}})
    second = client.run("encompassing", {"job": first, "draws": 199})
    vintage = client.read("/v1/datasets/sample_factors")["vintage"]
    for path in (f"/jobs/{second}", f"/v1/jobs/{second}/report"):
        text = client.get(path).text
        assert "Sample data, not today" in text and vintage in text and first in text


def test_a_held_back_fetch_is_confirmed_and_a_cancelled_fit_says_so(browser, tmp_path):
    rates = pd.Series(3 + np.arange(60) / 64, MONTHS)
    with Publishers() as publishers, Deployment(tmp_path, workers=1, **publishers.settings) as site:
        client, visitor = site.client, Visitor(browser, site.url)
        client.upload("baa", rates.to_frame("baa"))
        ok(client.put("/v1/datasets/baa", json={"source": {"publisher": "fred", "id": "BAA"}}))
        publishers.fred("BAA", 100 * rates)
        visitor.open("/data/baa")
        go(visitor, "Fetch now")
        expect(visitor.page.locator("h1")).to_contain_text("failed")
        assert not FOR_PROGRAMS.search(visitor.text())
        visitor.page.get_by_role("link", name="Review the fetch of baa").click()
        go(visitor, "Confirm the fetch")
        expect(visitor.page.locator("h1")).to_contain_text("succeeded")
        visitor.open("/data/baa")
        assert "held back" not in visitor.text() and "60 cells revised" in visitor.text()

        client.upload("market", simulated_market())
        client.submit("spurious", {"observations": 5000, "persistence": 0.9, "trials": 1000000})
        model = {"analysis": "quantile", "spec": small_spec("market")}
        job = ok(client.put("/v1/models/market", json=model))["job"]["id"]
        ok(client.post(f"/v1/jobs/{job}/cancel"))
        visitor.open("/models/market")
        assert "cancelled" in visitor.text(".empty") and "appears" not in visitor.text(".empty")
        visitor.context.close()
        assert visitor.faults == []
