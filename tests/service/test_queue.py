"""Floods of work: runs merge, a source is fetched once, and no kind of job starves another."""

import datetime as dt

import pytest

from tailcast_store import jobs, leases
from tailcast_store.migrate import migrate
from tailcast_store.schema import Job, SavedModel
from testbed.markets import simulated_market, small_spec
from testbed.servers import eventually
from testbed.service import Deployment, Rehearsal, kill_group, ok, refusal
from tests.support.publishers import Publishers

MARKET = simulated_market()
MODELS = [f"m{n}" for n in range(6)]


def resume(service):
    kill_group(service.api)
    service.start()


def test_corrections_merge_into_one_run_on_the_newest_data(backend, tmp_path):
    with Deployment(tmp_path, backend, workers=1, max_queued_jobs=2) as service:
        client = service.client
        client.upload("market", MARKET)
        for model in MODELS:
            client.save_model(model, small_spec("market"))
        service.stop_workers()
        for slip in range(1, 4):
            corrected = MARKET.assign(r=MARKET["r"] - slip * (MARKET.index == "2019-11") / 50)
            client.upload("market", corrected)
        waiting = client.read("/v1/jobs", status="queued")
        assert len(waiting) == len(MODELS)
        assert ok(client.post("/v1/models/m0/refit"))["id"] == waiting[-1]["id"]
        changed = {"analysis": "quantile", "spec": small_spec("market", levels=[0.1])}
        job = ok(client.put("/v1/models/m1", json=changed))["job"]
        assert (job["id"], job["model_version"]) == (waiting[-2]["id"], 2)

        small = [client.submit("quantile", small_spec("market", seed=seed)) for seed in (0, 1)]
        assert "MAX_QUEUED" in refusal(
            client.post("/v1/analyses/quantile", json=small_spec("market")), 429
        )
        resume(service)
        runs = [client.settle(model) for model in MODELS]
        started = client.frame("/v1/jobs").set_index("id")["started_at"]
        assert started[small[0]] < started[runs].min()

        newest = client.read("/v1/datasets/market/vintages")[0]["vintage"]
        for run in runs:
            assert client.read(f"/v1/jobs/{run}/result")["provenance"]["vintages"] == {
                "market": newest
            }
            tied = service.sql("SELECT vintage_id FROM job_vintages WHERE job_id = :id", id=run)
            assert tied == [(newest,)]
        served = client.frame("/v1/models/m5/forecast")["value"]
        assert served.equals(client.frame(f"/v1/jobs/{small[0]}/tables/forecast")["value"])
        assert set(client.frame("/v1/models/m1/forecast")["level"]) == {0.1}


def test_a_dataset_deleted_after_a_cancelled_run_can_be_uploaded_again(tmp_path):
    with Deployment(tmp_path, workers=1) as service:
        service.stop_workers()
        client, body = service.client, {"analysis": "quantile", "spec": small_spec("market")}
        client.upload("market", MARKET)
        ok(client.put("/v1/datasets/market", json={"release_lags": {"x": 1}}))
        first = ok(client.put("/v1/models/m", json=body))["job"]["id"]
        assert ok(client.post("/v1/models/m/refit"))["id"] == first
        newest = client.read("/v1/audit")[0]
        assert (newest["subject"], newest["details"]["merged"]) == (first, True)
        ok(client.post(f"/v1/jobs/{first}/cancel"))
        ok(client.delete("/v1/datasets/market"))
        waiting = ok(client.post("/v1/models/m/refit"))["id"]
        vintage = client.upload("market", MARKET)["vintage"]
        assert service.sql("SELECT job_id, vintage_id FROM job_vintages") == [(waiting, vintage)]


def test_a_tick_fetches_a_source_once_and_fits_each_model_once(backend, tmp_path):
    with (
        Publishers() as publishers,
        Rehearsal(tmp_path, backend, "2019-11-02T00:00", **publishers.settings) as service,
    ):
        client = service.client
        publishers.fred("RET", MARKET["r"].loc[:"2019-10"])
        ok(client.put("/v1/datasets/fred", json={"source": {"publisher": "fred", "id": "RET"}}))
        client.wait(ok(client.post("/v1/datasets/fred/refresh"))["id"])
        for model in MODELS:
            client.save_model(model, {"target": "fred.ret", "benchmarks": ["prevailing"]})

        def tick(instant, runs):
            before = len(publishers.requests)
            service.set_clock(instant)
            eventually(lambda: all(len(service.runs(model)) >= runs for model in MODELS))
            unfinished = "SELECT 1 FROM jobs WHERE status IN ('queued', 'running')"
            eventually(lambda: not service.sql(unfinished))
            assert [len(service.runs(model)) for model in MODELS] == [runs] * len(MODELS)
            failures = client.read("/v1/events", type="refresh.failed")
            lasting = sorted(event["model"] for event in failures if not event["ended_at"])
            return len(publishers.requests) - before, lasting

        publishers.fred("RET", MARKET["r"].loc[:"2019-11"])
        assert tick("2019-12-01T06:00", 2) == (1, [])
        assert {model["origin"] for model in client.read("/v1/models")} == {"2019-11"}
        publishers.fred("RET", b"<html>Down for maintenance</html>")
        assert tick("2020-01-01T06:00", 3) == (1, MODELS)
        publishers.fred("RET", MARKET["r"])
        assert tick("2020-01-02T06:00", 4) == (1, [])


@pytest.fixture
def session(backend, tmp_path):
    deployment = Deployment(tmp_path, backend)
    migrate(database := deployment.database())
    with database.write() as session:
        yield session
    database.engine.dispose()
    deployment.close()


def study(session, seconds=600):
    return jobs.enqueue(session, Job(kind="analysis", analysis="a", estimated_seconds=seconds))


def refit(session, name):
    session.add(model := SavedModel(name=name, version=1, refit_on_data=True))
    session.flush()
    return jobs.enqueue(session, Job(kind="refit", analysis="a", trigger="data", model_id=model.id))


def claimed(session):
    session.expire_all()
    return leases.claim(session, "any", "worker")


def test_studies_and_refits_share_the_workers(session):
    studies = [study(session) for _ in range(4)]
    refits = [refit(session, model) for model in MODELS]
    assert [claimed(session) for _ in range(4)] == [studies[0], refits[0], studies[1], refits[1]]
    small = study(session, seconds=0.1)
    assert claimed(session) == small


def test_on_one_worker_they_share_its_time(session, monkeypatch):
    now = dt.datetime(2020, 1, 1, tzinfo=dt.UTC)
    monkeypatch.setattr("tailcast_store.clock.now", lambda: now)
    for number in range(30):
        study(session), refit(session, f"m{number}")
    spent = {"analysis": 0, "refit": 0}
    for _ in range(24):
        job = claimed(session)
        seconds = 600 if job.kind == "analysis" else 60
        now += dt.timedelta(seconds=seconds)
        spent[job.kind] += seconds
        leases.succeed(session, job)
    assert abs(spent["analysis"] - spent["refit"]) <= 600
