"""The dashboard in headless Chromium, used as a person uses it."""

import csv
import io
import json
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import tailcast
from tailcast_store import keys
from testbed.markets import simulated_market, small_spec
from testbed.service import Deployment, ok
from tests.pages.keys import change_keys

SCRIPT = "<script>alert(1)</script><img src=x onerror=alert(2)><b>bold</b>"
MARKET = simulated_market()


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("site"), workers=1) as service:
        yield service


@pytest.fixture(scope="module")
def tracked(site):
    """A model with a backtest and two live origins, described in markup."""
    site.client.upload("tracked", MARKET.iloc[:-1])
    spec = small_spec("tracked", backtest={"start": "2016-01"})
    site.client.save_model("tracked", spec, description=f"=1+1 {SCRIPT}")
    site.client.upload("tracked", MARKET)
    return site.client.settle("tracked")


def choose_file(visitor, name, text):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    visitor.page.get_by_label("File", exact=True).set_input_files(file)


def shown_percent(value):
    return f"{value:.2%}".replace("-", "\N{MINUS SIGN}")


def test_a_newcomer_goes_from_an_empty_service_to_a_saved_model(visitor):
    visitor.open("/")
    visitor.page.get_by_role("link", name="Run the example forecast").click()
    visitor.page.get_by_text("Or save it as a model").click()
    visitor.page.get_by_label("Model name").fill("first")
    visitor.press("Save model")
    expect(visitor.page.locator(".tiles")).to_contain_text("5% quantile for 2018-12")
    assert "sample_factors ends 2018-11" in visitor.text()
    visitor.open("/")
    row = visitor.text("tr:has(a[href='/models/first'])")
    assert "Sample data" in row and "Stale" not in row


def test_upload_run_watch_and_read(visitor, site):
    page, client = visitor.page, site.client
    visitor.open("/data")
    choose_file(visitor, "My Market.csv", MARKET.to_csv(index_label="date"))
    expect(page.locator("#preview")).to_contain_text("Read as monthly data, 2000-01 to 2019-12")
    assert client.get("/v1/datasets/my_market").status_code == 404
    visitor.press("Store as a new dataset")
    page.wait_for_url("**/data/my_market")
    assert visitor.charts_drawn() == 1 and "240 rows and 3 columns" in visitor.text()

    # This holds the only worker, so the next job is watched from the queue onward.
    slow = client.submit("spurious", {"observations": 5000, "persistence": 0.9, "trials": 1000000})
    visitor.open("/jobs/new?analysis=quantile")
    spec = small_spec("my_market", backtest={"start": "2018-01"})
    visitor.press("Edit as JSON")
    page.get_by_label("Spec").fill(json.dumps(spec))
    visitor.press("Run")
    expect(page.locator(".progress .badge")).to_have_text("queued")
    job = page.url.rsplit("/", 1)[1]

    other = visitor.context.new_page()
    other.goto(f"/jobs/{slow}")
    first = other.locator("progress").get_attribute("value")
    expect(other.locator("progress")).not_to_have_attribute("value", first)
    other.get_by_role("button", name="Cancel job").click()
    expect(other.locator("h1")).to_contain_text("cancelled")

    expect(page.locator("h1")).to_contain_text("succeeded")
    assert visitor.charts_drawn() >= 5
    result = client.read(f"/v1/jobs/{job}/result")
    assert page.locator(".findings li").all_inner_texts() == result["findings"]
    for chart in page.locator(".chart").all():
        links = [link.get_attribute("href") for link in chart.locator(".downloads a").all()]
        rows, text = ok(client.get(links[0])), client.get(links[1]).text
        assert len(rows) == len(list(csv.DictReader(io.StringIO(text)))) > 0, links


def test_mistakes_are_explained_in_place(visitor):
    visitor.open("/plot?expr=nowhere.r")
    assert "no dataset 'nowhere'" in visitor.text()
    visitor.open("/models/nowhere")
    assert "no model 'nowhere'" in visitor.text()
    visitor.excuse_refusal(404)


def test_home_and_model_pages_show_the_numbers_of_the_api(visitor, site, tracked):
    api, query = "/v1/models/tracked", {"method": "x", "level": 0.05}
    [change] = site.client.read(f"{api}/changes", **query)
    visitor.open("/?search=TRACK")
    row = visitor.text("tbody")
    points = f"{100 * change['change']:+.2f}".replace("-", "\N{MINUS SIGN}")
    assert shown_percent(change["value"]) in row and points in row and "Stale by" in row

    assert visitor.open("/models/tracked?method=x") == 4
    record = site.client.frame(f"{api}/forecasts", **query).dropna(subset="realized")
    breaches = record[record["realized"] < record["value"]]
    drawn = visitor.page.evaluate("document.querySelector('.plot').data")
    [marks] = [trace for trace in drawn if trace["name"] == "Below 5%"]
    assert [day[:7] for day in marks["x"]] == breaches["period"].tolist() != []

    visitor.page.locator("[name='set.x']").fill("9")
    visitor.press("Show scenario")
    expect(visitor.page.locator("form[action='#scenario']")).to_contain_text("extrapolation")
    [supposed] = site.client.read(f"{api}/scenario", **query, **{"set.x": 9})
    assert shown_percent(supposed["value"]) in visitor.text("form[action='#scenario']")


def test_markup_and_formulas_stay_text(visitor, site, tracked):
    page = visitor.page
    visitor.open("/data")
    table = MARKET.set_axis([SCRIPT, "=1+1", "z"], axis="columns")
    choose_file(visitor, "marked.csv", table.to_csv(index_label="date"))
    expect(page.locator("#preview thead")).to_contain_text(SCRIPT)
    visitor.press("Store as a new dataset")
    page.wait_for_url("**/data/marked")
    ok(site.client.put("/v1/datasets/marked", json={"description": f"=1+1 {SCRIPT}"}))
    for path in ("/data", "/data/marked", "/", "/models/tracked", "/v1/pack?model=tracked"):
        visitor.open(path)
        assert SCRIPT in visitor.text() and "=1+1" in visitor.text(), path
        assert page.locator("main img, main b").count() == 0

    # An expression is the only free text that reaches a chart's labels and a table's cells.
    portfolios = ["-marked.z", "(marked.z<1)*(marked.z>-1)", "+marked.z"]
    spec = {"portfolios": portfolios, "bootstraps": 199, "unit": "percent"}
    job = site.client.run("monotonicity", spec)
    visitor.open(f"/jobs/{job}")
    assert "(marked.z<1)*" in " ".join(page.locator(".plot .ytick text").all_text_contents())
    text = site.client.get(page.locator(".chart a[download]").first.get_attribute("href")).text
    cells = [row["portfolio"] for row in csv.DictReader(io.StringIO(text))]
    assert cells == ["'-marked.z", portfolios[1], "'+marked.z"]


def test_a_saved_report_with_markup_in_its_charts_opens_from_disk(visitor, tmp_path):
    spec = {"portfolios": ["m.r", "m.z / 100"], "bootstraps": 199}
    result = tailcast.run("monotonicity", spec, {"m": MARKET})
    names = ["<a href='/x'>link</a>", "</script><b>=1+1</b>"]
    marked = replace(result, tables={"means": result["means"].assign(portfolio=names)})
    (tmp_path / "report.html").write_text(tailcast.report(marked, title=SCRIPT), encoding="utf-8")
    assert visitor.open((tmp_path / "report.html").as_uri()) == 2
    ticks = visitor.page.locator(".plot").first.locator(".ytick text").all_text_contents()
    assert sorted(ticks) == [f"{place}. {name}" for place, name in enumerate(names, 1)]
    assert visitor.text("h1") == SCRIPT and visitor.page.locator("main a, main b").count() == 0


def test_the_api_reference_works_offline(visitor):
    visitor.open("/docs#/operations/health")
    visitor.page.get_by_role("button", name="Try it out").click()
    visitor.page.get_by_role("button", name="Execute").click()
    expect(visitor.page.locator(".live-responses-table")).to_contain_text('"ok"')


def test_signing_in(visitor, site, tracked):
    """It comes last, since a service that has had a key stays locked."""
    page = visitor.page
    reader = change_keys(site, keys.create, "reader", "read")
    writer = change_keys(site, keys.create, "writer", "write")

    def sign_in(key):
        page.get_by_label("API key").fill(key)
        with page.expect_navigation():
            visitor.press("Sign in")

    assert page.goto("/models/tracked?method=x").status == 401
    visitor.excuse_refusal(401)
    sign_in("tck_wrong")
    assert "not valid" in visitor.text()
    visitor.excuse_refusal(401)
    sign_in(reader)
    assert page.url.endswith("/models/tracked?method=x") and visitor.charts_drawn()
    [cookie] = visitor.context.cookies()
    assert cookie["httpOnly"] and cookie["sameSite"] == "Strict"
    assert page.get_by_role("button", name="Refit now").count() == 0
    assert visitor.context.request.post("/v1/models/tracked/refit").status == 403

    with page.expect_navigation():
        visitor.press("Sign out")
    visitor.excuse_refusal(401)
    sign_in(writer)
    page.goto("/models/tracked", wait_until="domcontentloaded")
    visitor.press("Refit now")
    page.wait_for_url("**/jobs/job_*", wait_until="commit")
    assert visitor.context.request.get("/v1/audit?limit=1").json()[0]["actor"] == "writer"
    # The job's page polls, and would log the refusal that follows.
    page.goto("about:blank")
    change_keys(site, keys.revoke, "writer")
    assert visitor.context.request.get("/").status == 401
