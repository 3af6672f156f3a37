"""The pages of a book, a portfolio and a pack in Chromium, and every page without a mouse."""

import importlib
import pkgutil
import re
from pprint import pformat
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import tailcast_app.pages
from tailcast_app.pages import books
from tailcast_store import keys, saved_models
from tailcast_workers.operations.attention import attention
from testbed.reading import as_percent, visible
from testbed.service import Deployment, ok
from tests.pages.access import serious_findings, unreached_by_tab
from tests.pages.browser import PHONE, Visitor
from tests.pages.keys import change_keys

LONG = "birch_credit_opportunities_offshore_feeder_fund_class_b_usd"
A4_PIXELS = 703
HEADLINE = {"method": "outlook", "measure": "quantile", "level": 0.05, "horizon": 1}
SCROLLED = (
    "[...document.querySelectorAll('.scroll')].filter(e => e.scrollWidth > e.clientWidth + 1)"
)
LINES_OF_EACH = """(cells) => cells.map((cell) => {
  const text = new Range();
  text.selectNodeContents(cell);
  return text.getClientRects().length;
})"""


def simulated_funds():
    shocks = np.random.default_rng(3).standard_normal((120, 5))
    returns = (shocks[:, 1:] + 0.6 * shocks[:, :1]) * [0.04, 0.02, 0.01, 0.03]
    months = pd.period_range("2010-01", periods=120, freq="M")
    funds = pd.DataFrame(returns, months, ["alder", LONG, "cedar", "elm"]).round(5)
    funds.loc["2019-12"] = [0.01, 0.01, -0.04, 0.01]
    return funds.assign(spread=shocks[:, 0].round(3))


FUNDS = simulated_funds()
NAMED = {name: f"house.{name}" for name in FUNDS.columns[:4]}
QUICK = {"horizons": [1, 3], "benchmarks": [], "backtest": {"start": "2019-07"}}
MODELS = {
    "house_book": (
        "outlook",
        {"targets": NAMED, "predictors": {"spread": "house.spread"}, **QUICK},
    ),
    "house_quarter": ("outlook", {"target": "house.alder", "horizons": [3], "benchmarks": []}),
    "house_mix": (
        "portfolio",
        {
            "holdings": NAMED,
            "weights": dict(zip(NAMED, [0.4, 0.3, 0.2, 0.1], strict=True)),
            "groups": {"growth": ["alder", "elm"]},
            "stresses": {"crash": {"shocks": {"alder": -0.2}}},
            "limits": [
                {"measure": "stress", "of": "crash", "floor": -0.5},
                {"measure": "expected_shortfall", "level": 0.025, "floor": -0.01},
            ],
            **QUICK,
        },
    ),
}


@pytest.fixture(scope="module")
def house(browser, shared_deployment):
    """A book, a portfolio and a model of a quarter, after a month in which `cedar` breached."""
    site = shared_deployment(None)
    client = site.client
    client.upload("house", FUNDS.iloc[:-1])
    for name, (analysis, spec) in MODELS.items():
        client.save_model(name, spec, analysis, schedule=None)
    client.upload("house", FUNDS)
    site.runs = {name: client.settle(name) for name in MODELS}
    site.pack = ok(client.post("/v1/packs", json={"models": list(MODELS)}))["id"]
    return site


@pytest.fixture(scope="module")
def site(house):
    return house


def read(visitor, selector="main"):
    return " ".join(visitor.text(selector).replace("\N{MINUS SIGN}", "-").split())


def follow(visitor, name):
    with visitor.page.expect_navigation():
        visitor.page.get_by_role("link", name=name, exact=True).first.click()


def test_a_book_lists_its_exceptions_first_sorts_and_leads_to_each_series(visitor, house):
    values = house.client.frame("/v1/models/house_book/forecast", **HEADLINE)
    values = values.set_index("series")["value"].sort_values()
    names = visitor.page.locator(".book td.name")
    visitor.open("/models/house_book")
    assert names.all_inner_texts() == ["cedar", *values.index.drop("cedar")]
    assert "Quantile breached" in read(visitor, ".book tbody tr")
    assert f"{as_percent(values.min())} {values.idxmin()}" in read(visitor, ".tiles")
    assert as_percent(values.median()) in read(visitor, ".tiles")
    for order in (values.index, values.index[::-1]):
        follow(visitor, "5% quantile")
        assert names.all_inner_texts() == list(order)
    visitor.open("/models/house_book?search=BREACHED")
    assert names.all_inner_texts() == ["cedar"]
    follow(visitor, "cedar")
    assert f"5% quantile for 2020-01 {as_percent(values['cedar'])}" in read(visitor, ".tiles")
    follow(visitor, "elm")
    assert "Quantile breached" not in read(visitor, "h1")
    assert "Did you mean cedar?" in house.client.get("/models/house_book?series=ceder").text


def test_a_typed_scenario_survives_another_horizon_and_back_shows_the_first(visitor, house):
    page, chosen = visitor.page, visitor.page.locator("[aria-label=Horizon] [aria-current]")
    visitor.open("/models/house_book?series=elm")
    page.locator("[name='set.spread']").fill("1.5")
    follow(visitor, "3 months")
    query = HEADLINE | {"series": "elm", "horizon": 3, "set.spread": 1.5}
    [row] = house.client.read("/v1/models/house_book/scenario", **query)
    expect(page.locator("[name='set.spread']")).to_have_value("1.5")
    both = f"5% quantile {as_percent(row['baseline'])} {as_percent(row['value'])}"
    assert both in read(visitor, "[data-scenario]")
    page.go_back()
    expect(chosen).to_have_text("1 month")
    visitor.open("/?search=house_quarter")
    assert "5% quantile over the 3 months to 2020-03" in read(visitor, "tbody")


def test_a_portfolio_shows_limits_contributions_and_stresses_and_answers_what_if(visitor, house):
    page, client, api = visitor.page, house.client, "/v1/models/house_mix"
    visitor.open("/models/house_mix")
    stress, limit = client.read(f"{api}/tables/limits")
    text = read(visitor)
    assert (
        f"Status Now Floor Room 2.5% expected shortfall Breached {as_percent(limit['value'])}"
        in text
    )
    assert f"crash Shock {as_percent(stress['value'])} alder" in text
    for row in client.read(f"{api}/tables/contributions", horizon=1, level=0.025):
        assert f"{row['holding']} {row['weight']:.1%} {as_percent(row['contribution'])}" in text
    assert f"Total 100.0% {as_percent(limit['value'])} 100.0%" in text

    page.get_by_label("New weight of alder, %").fill("10")
    page.get_by_label("Shock to elm, %").fill("-15%")
    with page.expect_navigation():
        visitor.press("Show scenario")
    query = HEADLINE | {"series": "portfolio", "weight.alder": 0.1, "shock.elm": -0.15}
    [row] = client.read(f"{api}/scenario", **query)
    answer = read(visitor, "[data-scenario]")
    assert f"5% quantile {as_percent(row['baseline'])} {as_percent(row['value'])}" in answer
    shortfall = query | {"measure": "expected_shortfall", "level": 0.025}
    [row] = client.read(f"{api}/scenario", **shortfall)
    assert f"expected shortfall Breached {as_percent(row['value'])} -1.00%" in answer
    assert "add up to 70.0%" in answer and "cedar" not in page.url
    for link in page.locator(".downloads a:not([download])").all():
        assert ok(client.get(link.get_attribute("href")))
    visitor.open("/models/house_mix?hold.alder=4000")
    assert "0.4" not in read(visitor, "[data-scenario] .error")
    assert "-0.2% or -20%" in client.get("/models/house_mix?move.alder=-0.2").text


def test_a_what_if_tests_limits_as_a_run_would_and_a_pack_names_a_loosened_one(house, name):
    client, spec = house.client, MODELS["house_mix"][1] | {"backtest": None, "horizons": [1]}
    part = {"measure": "contribution", "of": "growth", "level": 0.025, "floor": -0.02}
    client.save_model(name, spec | {"limits": [*spec["limits"], part]}, "portfolio", schedule=None)
    supposed = visible(client.get(f"/models/{name}?hold.alder=10%25")).partition("Show scenario")[2]
    weights, limits = spec["weights"] | {"alder": 0.1}, [*spec["limits"], part | {"floor": -0.03}]
    spec |= {"weights": weights, "limits": limits}
    client.save_model(name, spec, "portfolio", schedule=None)
    for row in client.read(f"/v1/models/{name}/tables/limits"):
        assert f"{as_percent(row['value'])} -" in supposed
    printed = visible(client.get(f"/v1/pack?model={name}&sections=0"))
    assert "growth to the 2.5% expected shortfall from -2.00% to -3.00%" in printed


def test_a_large_book_is_listed_as_a_small_one(house, monkeypatch):
    def listed(read_at_once):
        monkeypatch.setattr(books, "_READ_AT_ONCE", read_at_once)
        model = saved_models.get(session, "house_book")
        book = books.book_of(session, model, attention(session, [model])[model.name])
        pages = (book.listed(session, order, False) for order in get_args(books.Order))
        shown = [[(e.series, e.figure) for e in book.completed(session, page)] for page in pages]
        return shown, book.median, book.worst(session).title

    database = house.database()
    with database.read() as session:
        assert listed(1) == listed(40)
    database.engine.dispose()


def test_nothing_hides_sideways_on_a_desktop_or_runs_off_a4(visitor, house):
    page, reports = visitor.page, [f"/v1/jobs/{run}/report" for run in house.runs.values()]
    jobs = [f"/jobs/{run}" for run in house.runs.values()]
    for path in (*jobs, *(f"/models/{name}" for name in MODELS), f"/packs/{house.pack}"):
        page.goto(path, wait_until="domcontentloaded")
        page.evaluate("for (const each of document.querySelectorAll('details')) each.open = true")
        assert page.evaluate(f"{SCROLLED}.length") == 0, path
    page.goto("about:blank")
    page.set_viewport_size({"width": A4_PIXELS, "height": 1000})
    page.emulate_media(media="print")
    for path in (reports[-1], f"/v1/packs/{house.pack}/report"):
        visitor.open(path)
        assert visitor.overflow() <= 0 and page.evaluate(f"{SCROLLED}.length") == 0, path
    headings = page.locator("section h2").all_inner_texts()
    assert {f"house_book: {name}" for name in NAMED} < {*headings}
    assert "house_quarter: house.alder" in headings and "target" not in read(visitor).split()
    assert set(page.locator("td.n").evaluate_all(LINES_OF_EACH)) == {1}


def test_a_replay_links_to_its_original_only_while_that_exists(house):
    client = house.client
    original = client.run("outlook", MODELS["house_quarter"][1])
    replay = client.wait(ok(client.post(f"/v1/jobs/{original}/replay"))["id"])
    assert f'href="/jobs/{original}"' in client.get(f"/jobs/{replay}").text
    ok(client.delete(f"/v1/jobs/{original}"))
    page = client.get(f"/jobs/{replay}")
    assert "a job that has been deleted" in visible(page) and f"/jobs/{original}" not in page.text


def every_page(site):
    run = site.runs["house_quarter"]
    short = ok(site.client.post("/v1/packs", json={"models": ["house_quarter"]}))["id"]
    return [
        *("/", "/packs", f"/packs/{site.pack}", f"/v1/packs/{short}/report"),
        *("/models/house_book", "/models/house_book?series=cedar&set.spread=1"),
        *("/models/house_mix?hold.alder=10", "/v1/pack?model=house_book&sections=0"),
        *("/data", "/data/house", "/plot?expr=house.alder", "/docs"),
        *("/data/house/upload", "/data/house/vintages/2", "/data/house/portfolio"),
        "/plot/revisions?expr=house.alder",
        "/models/house_mix/change",
        *("/jobs", "/jobs/new", f"/jobs/{run}", f"/v1/jobs/{run}/report"),
    ]


def page_routes():
    for found in pkgutil.walk_packages(tailcast_app.pages.__path__, "tailcast_app.pages."):
        router = getattr(importlib.import_module(found.name), "router", None)
        yield from (route for route in getattr(router, "routes", ()) if "GET" in route.methods)


def test_every_page_works_by_keyboard_fits_a_phone_and_has_no_serious_axe_finding(visitor, house):
    paths, faults = every_page(house), {}
    plain = [path.partition("?")[0] for path in paths]
    unvisited = [r.path for r in page_routes() if not any(map(r.path_regex.match, plain))]
    assert unvisited == ["/static/{name}"]
    visitor.page.set_viewport_size(PHONE)
    for path in [*paths, "/nowhere"]:
        visitor.open(path)
        if path == "/docs":
            expect(visitor.page.locator(".opblock").first).to_be_visible()
        found = [f"{visitor.overflow()} px too wide"] * (visitor.overflow() > 0)
        if path != "/docs":
            found += re.findall(r"\d\.\d{9}|\bnan\b|\bNone\b(?! yet)", visitor.text())
        if found := [*found, *unreached_by_tab(visitor.page), *serious_findings(visitor.page)]:
            faults[path] = found
    visitor.excuse_refusal(404)
    assert not faults, pformat(faults)


def test_a_pack_is_drafted_approved_by_a_second_key_and_corrected(browser, postgres, tmp_path):
    with Deployment(tmp_path, postgres) as site:
        client, spec = site.client, {"targets": NAMED, "horizons": [1], "benchmarks": []}
        slipped = FUNDS.assign(elm=FUNDS["elm"].mask(FUNDS.index == "2019-12", -0.1))
        client.upload("house", slipped)
        client.save_model("book", spec, "outlook", schedule=None)
        client.save_model("other", MODELS["house_quarter"][1], "outlook", schedule=None)
        author, approver = Visitor(browser, site.url), Visitor(browser, site.url)
        for person, name in ((author, "author"), (approver, "approver")):
            key = change_keys(site, keys.create, name, "write")
            client.headers["Authorization"] = f"Bearer {key}"
            person.open("/packs")
            person.excuse_refusal(401)
            assert unreached_by_tab(person.page) == serious_findings(person.page) == []
            person.page.get_by_label("API key").fill(key)
            with person.page.expect_navigation():
                person.press("Sign in")

        def submit(person, button):
            with person.page.expect_navigation():
                person.press(button)
            return person.page.url.removeprefix(site.url)

        def held_while_progress_shows(route):
            expect(author.page.get_by_role("progressbar", name="Drafting")).to_be_visible()
            route.continue_()

        author.page.route("**/v1/packs", held_while_progress_shows)
        author.page.get_by_label("Title").fill("December")
        author.page.get_by_text("Only some of the 2 models").click()
        author.page.get_by_label("book").check()
        first = submit(author, "Make a draft")
        assert "another key must approve it" in read(author) and "1 model," in read(author)
        assert author.page.get_by_role("button", name="Approve").count() == 0
        approver.open(first)
        approver.page.get_by_label("Approver's note").fill("Checked")
        submit(approver, "Approve")
        assert re.search(r"Made by author. Approved by approver at .* Checked", read(approver))

        client.upload("house", FUNDS)
        client.settle("book")
        author.open(first)
        second = submit(author, "Draft a correction")
        was, now = (
            as_percent(client.read(f"/v1{pack}/tables/summary", series="elm")[0]["value"])
            for pack in (first, second)
        )
        approver.open(second)
        assert was != now and f"book elm 5% quantile {was} {now}" in read(approver)
        submit(approver, "Approve")
        statuses = [(pack["title"], pack["status"]) for pack in client.read("/v1/packs")]
        assert statuses == [("December", "approved"), ("December", "superseded")]
        for link, start in (("Download report", b"<!doctype"), ("Download workbook", b"PK")):
            with approver.page.expect_download() as download:
                approver.page.get_by_role("link", name=link).click()
            assert download.value.path().read_bytes().startswith(start)
        for person in (author, approver):
            person.context.close()
            assert person.faults == []
