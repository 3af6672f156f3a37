"""Fetching, against a server on loopback that the tests start."""

import datetime as dt
import json
import re

import numpy as np
import pandas as pd
import pytest

from tailcast.data.limits import limits
from tailcast_store import clock
from tailcast_workers.sources import fred_api
from tailcast_workers.sources.downloads import FetchError, new_client
from tailcast_workers.sources.publishers import fetch
from tailcast_workers.sources.settings import Source, source_settings
from testbed.cases.vintages import fred_md_zip, real_time_periods, revised_vintages
from testbed.service import Deployment, ok, refusal
from tests.support.publishers import FRED_API, FRED_KEY, Publishers, Reply

MONTHS = pd.period_range("2020-01", periods=24, freq="M")
YIELD = pd.Series(3 + np.arange(24) / 8, MONTHS)
BAA = Source(publisher="fred", id="BAA")


@pytest.fixture
def publishers():
    with Publishers() as server:
        yield server


@pytest.fixture(autouse=True)
def configure(publishers, monkeypatch):
    def apply(**settings):
        for setting, value in settings.items():
            monkeypatch.setenv(f"TAILCAST_{setting.upper()}", str(value))
        source_settings.cache_clear()
        limits.cache_clear()

    apply(**publishers.settings, fred_api_key="")
    yield apply
    source_settings.cache_clear()
    limits.cache_clear()


def fetched(publisher, **fields):
    return fetch(Source(publisher=publisher, **fields)).reading.dataset.frame


def test_each_publishers_file_is_found_and_read(publishers):
    expected = YIELD.tolist()
    publishers.fred("BAA", YIELD)
    assert fetched("fred", id="baa")["baa"].tolist() == expected
    publishers.french(
        "Some_Factors", {"Value": YIELD.to_frame("A") * 0, "Equal": YIELD.to_frame("A")}
    )
    np.testing.assert_allclose(
        fetched("french", id="Some_Factors", table="equal")["a"], YIELD, atol=0.0051
    )
    publishers.fred_md(YIELD.to_frame("BAA"), [2])
    assert fetched("fred_md")["baa"].tolist() == expected
    publishers.goyal_welch(YIELD.to_frame("BAA"))
    assert fetched("goyal_welch")["baa"].tolist() == expected
    publishers.ads(YIELD.set_axis(pd.period_range("2020-01-01", periods=24)))
    assert fetched("ads")["ads_index"].tolist() == expected
    publishers.spf(
        YIELD.set_axis(pd.period_range("2010Q1", periods=24, freq="Q")).to_frame("RECESS2")
    )
    assert fetched("spf", id="Mean_RECESS_Level")["recess2"].tolist() == expected
    (agent,) = {request.headers["User-Agent"] for request in publishers.requests}
    assert re.fullmatch(r"python-httpx/\S+ Tailcast/\S+", agent)


def test_the_real_files_arrive_whole(publishers):
    publishers.serve_reference_files()
    assert len(fetched("french", id="F-F_Research_Data_Factors_daily")) == 26_233
    assert len(fetched("spf", id="anxious_index")) == 214
    assert fetched("fred", id="BOGMBASE").iloc[0, 0] == 50.5


def test_fred_md_prefers_the_newest_dated_file(publishers):
    last_month = pd.Period.now("M") - 1
    publishers.fred_md(YIELD[:-3].to_frame("BAA"), [2])
    publishers.fred_md(YIELD.to_frame("BAA"), [2], f"{last_month}-md")
    publishers.fred_md(YIELD[:5].to_frame("BAA"), [2], "2020-06")
    assert (len(fetched("fred_md")), len(fetched("fred_md", id="2020-06"))) == (24, 5)


def test_fred_md_prefers_a_months_revised_file(publishers):
    publishers.fred_md(YIELD[:5].to_frame("BAA"), [2], "2020-06-md")
    publishers.fred_md(YIELD[:6].to_frame("BAA"), [2], "2020-rev-06-md")
    revised = fetch(Source(publisher="fred_md", id="2020-06"))
    assert (revised.filename, len(revised.reading.dataset.frame)) == ("2020-rev-06-md.csv", 6)


def test_a_refusal_by_fred_names_the_key(publishers, configure):
    with pytest.raises(FetchError, match="TAILCAST_FRED_API_KEY"):
        fetch(BAA)
    configure(fred_api_key=FRED_KEY)
    body = json.dumps({"error_message": "The value for variable api_key is not registered."})
    publishers.next_replies(FRED_API, Reply(body.encode(), 400))
    with pytest.raises(FetchError, match="TAILCAST_FRED_API_KEY"):
        fetch(BAA)


def test_the_keyed_api_is_paged_paced_and_heeds_its_rate_limit(publishers, configure):
    configure(fred_api_key=FRED_KEY)
    publishers.fred("BAA", holed := YIELD.mask(MONTHS == "2020-05"))
    publishers.page_size = 15
    publishers.next_replies(FRED_API, Reply(status=429, headers=[("Retry-After", "1")]))
    np.testing.assert_array_equal(fetched("fred", id="BAA")["baa"], holed)
    assert [request.query["offset"] for request in publishers.requests] == ["0", "0", "15"]
    assert publishers.requests[1].at - publishers.requests[0].at >= 1


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply(json.dumps({"error_message": f"{FRED_KEY} is wrong"}).encode(), 400), "is wrong"),
        (Reply(b'{"count": 24, "observations": []}'), "stopped"),
        (Reply(b'{"count": 24, "observations": [{"da'), "cut off"),
    ],
)
def test_api_faults_never_show_the_key(publishers, configure, reply, words):
    configure(fred_api_key=FRED_KEY)
    publishers.next_replies(FRED_API, reply)
    with pytest.raises(FetchError, match=words) as fault:
        fetch(BAA)
    assert FRED_KEY not in str(fault.value)


PART = b"observation_date,BAA\n2020-01-01,3.25\n2020-02-01,3."


@pytest.mark.parametrize(
    ("reply", "words", "tries"),
    [
        (Reply(b"\n<!DOCTYPE html><title>Wait</title>"), "HTML page", 1),
        (Reply(b""), "empty", 4),
        (Reply(PART, length=500), "cut off", 4),
        (Reply(PART, length=None), "cut off", 4),
        (Reply(b"PK\x03\x04 and no more"), "cut off", 1),
        (Reply(b"date,AAA\n2020-01,1\n"), "does not hold the series", 1),
        (Reply(b"x" * 5000), "MAX_UPLOAD_BYTES", 1),
        (Reply(status=404), "Check the source's id", 1),
        (Reply(status=403), "403 Forbidden", 1),
        (Reply(status=503), "503", 4),
        (Reply(status=302, headers=[("Location", "?id=BAA")]), "redirected more than", 6),
    ],
)
def test_bad_replies_fail_after_bounded_tries(publishers, configure, reply, words, tries):
    configure(max_upload_bytes=4000)
    publishers.next_replies(publishers.fred("BAA", YIELD), *[reply] * 20)
    with pytest.raises(FetchError, match=words):
        fetch(BAA)
    assert len(publishers.requests) == tries


def test_passing_faults_are_retried(publishers, configure):
    configure(fetch_timeout_seconds=1)
    faults = Reply(status=502), Reply(PART, length=500), Reply(PART, delay=2)
    publishers.next_replies(publishers.fred("BAA", YIELD), *faults)
    assert len(fetch(BAA).reading.dataset.frame) == 24


def test_a_redirect_stays_with_the_publisher(publishers):
    path = publishers.fred("BAA", YIELD)
    publishers.next_replies(path, Reply(status=301, headers=[("Location", path)]))
    assert len(fetch(BAA).reading.dataset.frame) == 24
    with Publishers() as elsewhere:
        publishers.next_replies(path, Reply(status=302, headers=[("Location", elsewhere.url)]))
        with pytest.raises(FetchError, match="not in the settings"):
            fetch(BAA)
        assert not elsewhere.requests


@pytest.mark.parametrize("id_", ["../other", "a/b", "a?b=c", "a.zip", "a\n", ""])
def test_an_id_cannot_be_a_path(id_):
    with pytest.raises(ValueError, match="the id for french"):
        Source(publisher="french", id=id_)


def test_refreshing_through_the_service(publishers, backend, tmp_path):
    with Deployment(tmp_path, backend, **publishers.settings, workers=1) as service:
        client = service.client

        def refresh(status="succeeded", **query):
            job = ok(client.post("/v1/datasets/baa/refresh", params=query))
            client.wait(job["id"], status)
            return client.read(f"/v1/jobs/{job['id']}" + "/result" * (status == "succeeded"))

        def stored():
            return client.frame("/v1/series", expr="baa.baa")["value"].tolist()

        ok(client.put("/v1/datasets/baa", json={}))
        assert "no source" in refusal(client.post("/v1/datasets/baa/refresh"), 409)
        ok(client.put("/v1/datasets/baa", json={"source": {"publisher": "fred", "id": "BAA"}}))
        path = publishers.fred("BAA", YIELD[:20])
        assert refresh()["summary"]["baa"]["changes"]["added"] == 20
        assert refresh()["findings"] == ["baa is unchanged, and ends in 2021-08."]

        publishers.next_replies(path, Reply(b"<html>Down for repairs</html>"))
        assert "HTML page" in refresh("failed")["error"]
        for series, words in [
            (YIELD[:10], "may be cut off"),
            (100 * YIELD, "100 times larger"),
            (1.1 * YIELD[5:], "earlier rows would be dropped"),
        ]:
            publishers.fred("BAA", series)
            assert words in refresh("failed")["error"]
        assert stored() == YIELD[:20].tolist()

        publishers.fred("BAA", YIELD[6:])  # FRED serves a moving window of some series.
        refresh()
        assert stored() == YIELD.tolist()
        publishers.fred("BAA", 100 * YIELD)
        refresh(confirm=True)
        assert stored() == (100 * YIELD).tolist()
        assert len(client.read("/v1/datasets/baa/vintages")) == 3


DAYS = [f"2021-{month:02}-05" for month in range(3, 13)]
VINTAGES = {day: own["x"] for day, own in revised_vintages(YIELD.to_frame("x"), DAYS).items()}


def history(source, since=None):
    releases = fetch(Source(**source, history=True), since).reading.dataset.history
    return {str(each.at.date()): each.read(None).frame.iloc[:, 0].tolist() for each in releases}


def test_alfreds_pages_and_spans_read_as_no_revisions(publishers, configure, monkeypatch):
    source = {"publisher": "fred", "id": "X"}
    with pytest.raises(FetchError, match="TAILCAST_FRED_API_KEY"):
        history(source)
    configure(fred_api_key=FRED_KEY)
    monkeypatch.setattr(fred_api, "_VINTAGES_A_REQUEST", 4)
    monkeypatch.setattr(fred_api, "_SECONDS_BETWEEN_REQUESTS", 0)
    with pytest.raises(FetchError, match="does not exist in ALFRED"):
        history(source)
    publishers.alfred("X", VINTAGES)
    publishers.page_size, publishers.most_vintages = 7, 4
    assert history(source) == {day: own.tolist() for day, own in VINTAGES.items()}
    assert history(source, dt.date(2021, 11, 5)) == {d: VINTAGES[d].tolist() for d in DAYS[-2:]}
    with new_client() as client:
        _, content = fred_api.vintages(client, "X", FRED_KEY, None)
    assert len(content.splitlines()) == 1 + len(real_time_periods(VINTAGES))


def test_fred_mds_history_comes_from_its_zips_and_then_from_monthly_files(publishers, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: dt.datetime(2022, 3, 9, tzinfo=dt.UTC))
    months = ["2014-11", "2014-12", "2020-11", "2020-12", "2021-01", "2022-02"]
    frames = {
        month: (YIELD + n).to_frame("X").set_axis(pd.period_range(end=month, periods=24, freq="M"))
        for n, month in enumerate(months)
    }
    old, newer = (fred_md_zip(list(frames.items())[at : at + 2]) for at in (0, 2))
    publishers.files["/fred-md/historical_fred-md.zip"] = old
    publishers.files["/fred-md/historical-vintages-of-fred-md-2015-01-to-2020-12.zip"] = newer
    publishers.fred_md(frames["2021-01"], [1], "2021-01")
    publishers.fred_md(frames["2022-02"], [1], "2022-02-md")
    found = history({"publisher": "fred_md"})
    assert {day[:7]: own for day, own in found.items()} == {
        m: f["X"].tolist() for m, f in frames.items()
    }

    publishers.requests.clear()
    assert list(history({"publisher": "fred_md"}, dt.date(2021, 12, 31))) == ["2022-02-28"]
    assert history({"publisher": "fred_md"}, dt.date(2022, 2, 28)) == {}
    assert not any(request.path.endswith(".zip") for request in publishers.requests)


def test_a_refresh_adds_only_the_vintages_that_are_new(tmp_path, publishers):
    quarters = YIELD.set_axis(pd.period_range("2015Q1", periods=24, freq="Q")).to_frame("x")
    days = ["2020-02-15", "2020-05-15", "2020-08-15"]
    gdp = {day: own["x"].round(3) for day, own in revised_vintages(quarters, days).items()}
    sources = {
        "x": {"publisher": "fred", "id": "X", "history": True},
        "gdp": {"publisher": "philadelphia_fed", "id": "routputQvQd", "history": True},
        "newest": {"publisher": "philadelphia_fed", "id": "routputQvQd"},
    }
    with Deployment(tmp_path, **publishers.settings, fred_api_key=FRED_KEY, workers=1) as service:
        client = service.client

        def refresh(name):
            job = client.wait(ok(client.post(f"/v1/datasets/{name}/refresh"))["id"])
            return client.read(f"/v1/jobs/{job}/result")["findings"][0]

        for name, source in sources.items():
            ok(client.put(f"/v1/datasets/{name}", json={"source": source}))
        publishers.alfred("X", {day: VINTAGES[day] for day in DAYS[:8]})
        publishers.real_time("ROUTPUT", {day: gdp[day] for day in days[:2]})
        assert "gained 8 vintages" in refresh("x") and "gained 2 vintages" in refresh("gdp")
        publishers.alfred("X", VINTAGES)
        publishers.real_time("ROUTPUT", gdp)
        assert "gained 2 vintages" in refresh("x")
        assert publishers.requests[-1].query["realtime_start"] == DAYS[7]
        assert "gained 1 vintage." in refresh("gdp") and "history" not in refresh("newest")
        assert "unchanged" in refresh("x") and "unchanged" in refresh("gdp")
        then = client.frame("/v1/series", expr="gdp.routput", as_of="2020-08-14")
        assert then["value"].tolist() == gdp[days[1]].tolist()
        assert client.read("/v1/datasets/newest")["history"] is None
        french = {"publisher": "french", "id": "X", "history": True}
        assert "have a history" in refusal(client.put("/v1/datasets/x", json={"source": french}))
