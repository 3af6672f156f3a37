"""The pack, reports and the sign-in form over HTTP, on both backends."""

import pytest

from tailcast_store import keys
from testbed.markets import simulated_market, small_spec
from testbed.reading import as_percent, as_points, visible
from testbed.service import Deployment, ok, refusal
from tests.pages.keys import change_keys

MARKET = simulated_market()
BROWSER = {"Accept": "text/html,*/*"}


@pytest.fixture(scope="module")
def rehearsal(backend, tmp_path_factory):
    """`early` issues in November and December, when `late` is saved and `gone` archived."""
    folder = tmp_path_factory.mktemp("pack")
    (clock := folder / "clock").write_text("2019-11-02T06:00:00Z")
    with Deployment(folder, backend, workers=1, clock_file=clock) as service:
        client, spec = service.client, small_spec("m", backtest={"start": "2018-01"})
        client.upload("m", MARKET[:"2019-10"])
        for name in ("early", "gone"):
            client.save_model(name, spec, schedule=None)
        service.november = visible(client.get("/v1/pack"))
        (folder / "next").write_text("2019-12-02T06:00:00Z")
        (folder / "next").replace(clock)
        ok(client.delete("/v1/models/gone"))
        crash = MARKET[:"2019-11"].copy()
        crash.loc["2019-11", "r"] = -0.2
        client.upload("m", crash)
        client.settle("early")
        client.save_model("late", small_spec("m"), schedule=None)
        yield service


def test_a_past_pack_is_the_pack_that_was_made_then(rehearsal):
    again = visible(rehearsal.client.get("/v1/pack?as_of=2019-11-02T06:00:00Z"))
    assert again.replace(" Made 2019-12-02 06:00 UTC.", "") == rehearsal.november
    assert "gone 2019-11 -" in again and "2019-12" not in rehearsal.november
    assert "There were no models" in visible(rehearsal.client.get("/v1/pack?as_of=2019-10"))


def test_the_pack_has_each_forecast_its_change_and_alerts(rehearsal):
    client = rehearsal.client
    pack = visible(client.get("/v1/pack"))
    method = client.read(f"/v1/jobs/{client.settle('early')}/result")["summary"]["method"]
    [row] = client.read("/v1/models/early/changes", method=method, level=0.05)
    assert (
        f"early 2019-12 {as_percent(row['value'])} \N{EN DASH} {as_points(row['change'])}" in pack
    )
    [breach, *_] = client.read("/v1/events", model="early", type="forecast.breached")
    assert breach["message"] in pack and "late 2019-12" in pack and "gone" not in pack
    assert visible(client.get("/v1/pack?as_of=2030-01")) == pack


def test_a_pack_lists_all_models_and_says_which_have_no_section(rehearsal):
    pack = visible(rehearsal.client.get("/v1/pack?sections=1"))
    assert "late 2019-12" in pack and "1 series has no section" in pack
    assert "no model 'nothing'" in refusal(rehearsal.client.get("/v1/pack?model=nothing"), 404)
    assert "as_of" in refusal(rehearsal.client.get("/v1/pack?as_of=yesterday"))


def test_a_later_backtest_does_not_rewrite_what_was_served(rehearsal):
    client, changed = (
        rehearsal.client,
        {"backtest": {"start": "2018-01"}, "predictors": {"z": "m.z"}},
    )
    client.save_model("early", small_spec("m", **changed), schedule=None)
    assert client.read("/v1/models/early/forecasts", origin="2019-10", method="z", kind="all")
    assert {r["version"] for r in client.read("/v1/models/early/forecasts", origin="2019-10")} == {
        1
    }
    assert "1 Live 5% quantile 1" in visible(client.get("/models/early?method=prevailing"))


def test_pages_and_reports_carry_a_policy_and_only_reports_are_documented(rehearsal):
    client = rehearsal.client
    job = client.settle("early")
    for path in ("/", "/docs", f"/jobs/{job}", f"/v1/jobs/{job}/report", "/jobs/nothing"):
        policy = dict(
            rule.split(" ", 1)
            for rule in client.get(path).headers["content-security-policy"].split("; ")
        )
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
        assert "unsafe" not in policy["script-src"]
    paths = client.read("/openapi.json")["paths"]
    assert {path for path in paths if "/v1/" not in path} == {"/healthz", "/readyz", "/metrics"}
    for path in ("/v1/pack", "/v1/jobs/{job_id}/report"):
        assert list(paths[path]["get"]["responses"]["200"]["content"]) == ["text/html"]
    assert "no file" in refusal(client.get("/static/assets.py"), 404)


def test_the_sign_in_form_needs_a_valid_key_and_stays_on_the_site(rehearsal):
    """It comes last, since a service that has had a key stays locked."""
    client, key = rehearsal.client, change_keys(rehearsal, keys.create, "reader", "read")
    form = client.get("/jobs?status=failed", headers=BROWSER)
    assert form.status_code == 401 and 'value="/jobs?status=failed"' in form.text
    assert "Basic" not in form.headers["www-authenticate"]
    assert "Basic" in client.get("/v1/jobs").headers["www-authenticate"]
    for fields in ({}, {"key": "tck_wrong"}):
        reply = client.post("/login", data=fields)
        assert reply.status_code == 401 and "set-cookie" not in reply.headers
    assert "bytes" in refusal(client.post("/login", data={"key": "x" * 20_000}))
    foreign = {"Origin": "https://other.example"}
    assert "Origin" in refusal(client.post("/login", data={"key": key}, headers=foreign), 403)
    for wanted in ("//other.example", "/\\other.example", "https://other.example", "/\t/x"):
        reply = client.post("/login", data={"key": key, "wanted": wanted})
        assert (reply.status_code, reply.headers["location"]) == (303, "/")
    assert client.get("/").is_success and key not in rehearsal.log()
    assert "only read" in refusal(client.post("/samples"), 403)
