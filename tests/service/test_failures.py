"""Nothing accepted is lost, whichever process or server dies."""

import os
import random
import resource
import signal
import time

import httpx
import pandas as pd
import psutil
import pytest

import tailcast
from testbed.markets import simulated_market, small_spec
from testbed.servers import Postgres, eventually
from testbed.service import Deployment, kill_group, ok, refusal

MARKET = simulated_market(600, "1960-01")
QUICK = {"lease_seconds": 4, "heartbeat_seconds": 0.2, "sweep_seconds": 0.2}


def slow_spec(levels):
    spread = [(n + 0.5) / levels for n in range(levels)]
    return small_spec("market", levels=spread, backtest={"start": "2000-01"})


ENDLESS = slow_spec(99) | {"predictors": {f"x{n}": f"lag(market.x, {n})" for n in range(30)}}


def under_way(service, job_id, attempt=1):
    def look():
        job = service.client.read(f"/v1/jobs/{job_id}")
        assert job["status"] in ("queued", "running"), job
        return job if (job["status"], job["attempt"]) == ("running", attempt) else None

    return eventually(look, pause=0.02)


@pytest.fixture(scope="module")
def fragile(backend, tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("fragile"), backend, **QUICK) as service:
        service.client.upload("market", MARKET)
        yield service


def test_a_killed_worker_loses_nothing_and_stores_nothing_twice(fragile):
    client, spec = fragile.client, slow_spec(40)
    job = ok(client.put("/v1/models/killed", json={"analysis": "quantile", "spec": spec}))["job"]
    fragile.own_process(under_way(fragile, job["id"])).kill()
    client.wait(job["id"])
    assert client.read(f"/v1/jobs/{job['id']}")["attempt"] == 2
    expected = tailcast.run("quantile", spec, {"market": MARKET})
    record = client.frame("/v1/models/killed/forecasts", kind="all")
    assert record["value"].tolist() == [
        *expected["backtest"]["value"],
        *expected["forecast"]["value"],
    ]


def test_a_frozen_workers_job_is_handed_on(fragile):
    job_id = fragile.client.submit("quantile", slow_spec(40))
    frozen = fragile.own_process(under_way(fragile, job_id))
    frozen.suspend()
    fragile.client.wait(job_id)
    finished = fragile.client.read(f"/v1/jobs/{job_id}")
    assert finished["attempt"] == 2
    eventually(lambda: not frozen.is_running())
    assert fragile.client.read(f"/v1/jobs/{job_id}") == finished


def test_three_lost_workers_fail_a_job(fragile):
    job_id = fragile.client.submit("quantile", ENDLESS)
    for attempt in (1, 2, 3):
        fragile.own_process(under_way(fragile, job_id, attempt)).kill()
    fragile.client.wait(job_id, "failed")
    assert "3 workers died" in fragile.client.read(f"/v1/jobs/{job_id}")["error"]


def test_a_job_shows_progress_and_cancelling_stops_its_process(fragile):
    client = fragile.client
    job_id = client.submit("quantile", ENDLESS)
    process = fragile.own_process(under_way(fragile, job_id))
    eventually(lambda: 0 < client.read(f"/v1/jobs/{job_id}")["progress"] < 1)
    assert "running" in refusal(client.get(f"/v1/jobs/{job_id}/result"), 409)
    assert ok(client.post(f"/v1/jobs/{job_id}/cancel"))["status"] == "cancelled"
    eventually(lambda: not process.is_running(), timeout=20)
    done = client.run("quantile", small_spec("market"))
    assert "succeeded" in refusal(client.post(f"/v1/jobs/{done}/cancel"), 409)
    assert "cancelled" in refusal(client.get(f"/v1/jobs/{job_id}/result"), 409)


def test_the_deadline_and_the_queue_limit_hold(backend, tmp_path):
    limits = {"job_deadline_seconds": 2, "max_queued_jobs": 2, "workers": 1}
    with Deployment(tmp_path, backend, **QUICK, **limits) as service:
        client = service.client
        client.upload("market", MARKET)
        first = client.submit("quantile", ENDLESS)
        under_way(service, first)
        for _ in range(2):
            client.submit("quantile", ENDLESS)
        full = client.post("/v1/analyses/quantile", json=small_spec("market"))
        assert "MAX_QUEUED_JOBS" in refusal(full, 429) and "retry-after" in full.headers
        client.wait(first, "failed")
        assert "deadline" in client.read(f"/v1/jobs/{first}")["error"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_stopping_the_server_hands_its_job_back_and_leaves_no_orphan(tmp_path, how):
    with Deployment(tmp_path, workers=1) as service:
        service.client.upload("market", MARKET)
        job_id = service.client.submit("quantile", ENDLESS)
        worker = service.own_process(under_way(service, job_id))
        service.api.send_signal(how)
        service.api.wait()
        eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
        assert service.sql("SELECT status, lost_workers FROM jobs") == [("queued", 0)]


def test_a_full_disk_leaves_the_store_whole(tmp_path):
    """A cap on file size stands in for the disk: either way, a write fails part-way through."""
    with Deployment(tmp_path, workers=1, log_level="error", **QUICK) as service:
        client = service.client
        client.upload("market", MARKET)
        client.save_model("kept", small_spec("market"))
        record = client.read("/v1/models/kept/forecasts")
        server = psutil.Process(service.api.pid)
        full = (tmp_path / "home" / "tailcast.db").stat().st_size + 40_000

        def cap_files(size):
            for process in [server, *server.children()]:
                process.rlimit(psutil.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        cap_files(full)
        large = pd.concat([simulated_market(3000, "1700-01", seed) for seed in range(8)], axis=1)
        content = large.set_axis([f"c{n}" for n in range(24)], axis=1).to_csv(index_label="date")
        assert "space" in refusal(client.post("/v1/datasets/large/vintages", content=content), 503)
        job_id = client.submit("quantile", slow_spec(3))
        eventually(lambda: client.read(f"/v1/jobs/{job_id}")["attempt"] > 1)
        assert client.read("/v1/models/kept/forecasts") == record

        cap_files(resource.RLIM_INFINITY)
        client.wait(job_id)
        assert service.sql("PRAGMA integrity_check") == [("ok",)]
        assert service.sql("SELECT name FROM datasets") == [("market",)]
        client.upload("large", content)


@pytest.fixture
def own_postgres():
    server = Postgres()
    yield server
    server.close()


def insist(request):
    """Repeat a request, as a client would, until the service has answered it."""

    def attempt():
        try:
            reply = request()
        except httpx.TransportError:
            return None
        return None if reply.status_code == 503 else [ok(reply)]

    return eventually(attempt)[0]


def test_jobs_end_exactly_once_through_every_kind_of_outage(own_postgres, tmp_path):
    rng, history = random.Random(0), MARKET.iloc[-200:]
    with Deployment(tmp_path, own_postgres, workers=1, **QUICK) as service:
        client = service.client
        service.start_worker()
        client.upload("long", MARKET)
        client.upload("market", history.iloc[:100])
        client.save_model("sturdy", small_spec("market"))
        disturbed = set()

        def busy_process():
            """A worker in mid-job. No job is hit twice, since three lost workers do fail it."""
            running = insist(lambda: client.get("/v1/jobs", params={"status": "running"}))
            for job in running:
                if job["id"] not in disturbed and (process := service.own_process(job)):
                    disturbed.add(job["id"])
                    return process
            return None

        def hit_a_worker(how):
            spec = slow_spec(20) | {"target": "long.r", "predictors": {"x": "long.x"}}
            extra.append(insist(lambda: client.post("/v1/analyses/quantile", json=spec))["id"])
            victim = eventually(busy_process, pause=0.01)
            if how == "whole worker":
                os.killpg(os.getpgid(victim.pid), signal.SIGKILL)
                service.start_worker()
            elif how == "child":
                victim.kill()
            else:
                # With its supervisor, which would otherwise kill it before its late write.
                frozen.append(os.getpgid(victim.pid))
                os.killpg(frozen[-1], signal.SIGSTOP)

        def restart_api():
            kill_group(service.api)
            service.start_api()

        def restart_redis():
            service.redis.stop()
            assert "broker" in refusal(client.get("/readyz"), 503)
            extra.append(client.submit("quantile", small_spec("market")))
            service.redis.start()

        def restart_postgres():
            own_postgres.stop()
            for path in ("/v1/models/sturdy/forecast", "/v1/jobs", "/readyz"):
                reply = client.get(path, timeout=5)
                assert "database" in refusal(reply, 503)
            assert client.get("/healthz").is_success
            own_postgres.start()

        outages = {
            10: lambda: hit_a_worker("child"),
            20: restart_api,
            30: lambda: hit_a_worker("whole worker"),
            40: restart_redis,
            50: lambda: hit_a_worker("freeze"),
            60: restart_postgres,
            70: lambda: (time.sleep(QUICK["lease_seconds"]), os.killpg(frozen[0], signal.SIGCONT)),
            80: lambda: hit_a_worker("whole worker"),
            90: restart_api,
            95: restart_redis,
        }
        accepted, extra, frozen = [], [], []
        for step in range(100):
            row = history.iloc[[100 + step]].to_csv(index_label="date")
            insist(lambda r=row: client.post("/v1/datasets/market/vintages?mode=append", content=r))
            request = {
                "json": small_spec("market", seed=rng.randrange(1000)),
                "headers": {"Idempotency-Key": f"step-{step}"},
            }
            accepted.append(
                insist(lambda r=request: client.post("/v1/analyses/quantile", **r))["id"]
            )
            outages.get(step, lambda: None)()

        unfinished = "SELECT 1 FROM jobs WHERE status IN ('queued', 'running')"
        eventually(lambda: not service.sql(unfinished), timeout=300, pause=0.5)
        jobs = client.frame("/v1/jobs", limit=1000)
        assert set(jobs["status"]) == {"succeeded"}
        runs = jobs[jobs["kind"] == "refit"]
        assert sorted(jobs.drop(runs.index)["id"]) == sorted(accepted + extra)
        assert (jobs["attempt"] > 1).any()
        assert service.sql("SELECT count(*) FROM results") == [(len(jobs),)]

        record = client.frame("/v1/models/sturdy/forecasts", kind="all")
        spec = small_spec("market", backtest={"start": str(history.index[100])})
        expected = tailcast.run("quantile", spec, {"market": history})
        assert record["value"].tolist() == [
            *expected["backtest"]["value"],
            *expected["forecast"]["value"],
        ]
        # Months that came while a run waited were merged into it, and it backfilled them.
        live = record[record["kind"] != "backfill"].drop_duplicates(["job", "origin", "kind"])
        assert set(live["kind"]) == {"live"} and sorted(live["job"]) == sorted(runs["id"])
        assert len(client.read("/v1/events", type="forecast.issued", limit=1000)) == len(runs)
