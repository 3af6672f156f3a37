"""Fetching, against a server on loopback that the tests start."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from tailcast.data.limits import limits
from tailcast_workers.sources.downloads import FetchError
from tailcast_workers.sources.publishers import fetch
from tailcast_workers.sources.settings import Source, source_settings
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
