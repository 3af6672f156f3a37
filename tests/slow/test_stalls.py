"""Whatever freezes, somebody notices within two leases."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psutil
import psycopg
import pytest

from testbed.markets import simulated_market, small_spec
from testbed.servers import Postgres, eventually
from testbed.service import Deployment, ok, refusal
from tests.service.test_failures import ENDLESS, MARKET, under_way

LEASE = 6
QUICK = {"lease_seconds": LEASE, "heartbeat_seconds": 0.2, "sweep_seconds": 0.2}


@contextmanager
def within_two_leases(what):
    started = time.monotonic()
    yield
    leases = (time.monotonic() - started) / LEASE
    print(f"{what}: {leases:.2f} leases")
    assert leases < 2


@pytest.fixture
def own_postgres():
    server = Postgres()
    yield server
    server.close()


def is_dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def holds_a_write_lock(service, job_id):
    if service.postgres:
        free = "SELECT 1 FROM jobs WHERE id = :id FOR UPDATE SKIP LOCKED"
        time.sleep(0.02)
        return not service.sql(free, id=job_id)
    with closing(sqlite3.connect(service.settings["home"] / "tailcast.db", 0.5)) as store:
        try:
            store.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    return False


def test_a_worker_frozen_in_mid_write_is_replaced_and_holds_nobody_up(backend, tmp_path):
    with Deployment(tmp_path, backend, **QUICK | {"heartbeat_seconds": 0.002}) as service:
        client = service.client
        client.upload("market", MARKET)
        job_id = client.submit("quantile", ENDLESS)
        worker = service.own_process(under_way(service, job_id))

        def caught():
            worker.resume()
            time.sleep(0.003)
            worker.suspend()
            eventually(lambda: worker.status() == psutil.STATUS_STOPPED, pause=0.001)
            return holds_a_write_lock(service, job_id)

        eventually(caught, pause=0)
        with within_two_leases("a write behind a frozen worker"):
            ok(client.post(f"/v1/jobs/{job_id}/cancel"))
            eventually(lambda: is_dead(worker))
        client.run("quantile", small_spec("market"))


def test_a_frozen_idle_worker_is_replaced(backend, tmp_path):
    with Deployment(tmp_path, backend, workers=1, **QUICK) as service:
        client = service.client
        client.upload("market", MARKET)
        first = client.run("quantile", small_spec("market"))
        worker = service.own_process(client.read(f"/v1/jobs/{first}"))
        worker.suspend()
        with within_two_leases("a frozen idle worker"):
            second = client.submit("quantile", small_spec("market", seed=1))
            eventually(lambda: is_dead(worker))
        client.wait(second)


def test_a_lock_that_another_program_holds_shows_and_costs_no_job_its_run(tmp_path):
    with Deployment(tmp_path, workers=1, **QUICK) as service:
        client = service.client
        client.upload("market", MARKET)
        job_id = client.submit("quantile", ENDLESS)
        under_way(service, job_id)
        with closing(sqlite3.connect(tmp_path / "home" / "tailcast.db")) as store:
            store.execute("BEGIN IMMEDIATE")
            with within_two_leases("a foreign lock"):
                assert "busy" in refusal(client.post(f"/v1/jobs/{job_id}/cancel"), 503)
                assert "no writes" in refusal(client.get("/readyz"), 503)
        eventually(lambda: client.is_up("/readyz"), timeout=LEASE)
        time.sleep(2)
        job = client.read(f"/v1/jobs/{job_id}")
        assert (job["status"], job["attempt"]) == ("running", 1)


def test_frozen_postgres_gives_503_and_a_slow_statement_does_not(own_postgres, tmp_path):
    with Deployment(tmp_path, own_postgres, workers=1, **QUICK) as service:
        client = service.client
        client.upload("market", simulated_market())
        waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"

        def call(position):
            time.sleep(position / 30)
            with within_two_leases("frozen Postgres"):
                return client.get(("/v1/jobs", "/readyz", "/v1/forecasts")[position % 3])

        with ThreadPoolExecutor(61) as pool:
            with psycopg.connect(service.settings["database_url"]) as other:
                other.execute("LOCK TABLE datasets")
                slow = pool.submit(client.get, "/v1/datasets")
                time.sleep(LEASE)
            assert ok(slow.result())

            with psycopg.connect(service.settings["database_url"]) as other:
                other.execute("LOCK TABLE datasets")
                in_flight = pool.submit(client.get, "/v1/datasets")
                eventually(lambda: service.sql(waiting))
                with own_postgres.frozen():
                    replies = [*pool.map(call, range(60)), in_flight.result(timeout=0)]
                    assert all("database" in refusal(reply, 503) for reply in replies)
                    assert client.is_up()
        eventually(lambda: client.is_up("/readyz"))
        client.run("quantile", small_spec("market"))


def test_a_read_only_postgres_gives_503_and_the_heartbeat_outlives_it(own_postgres, tmp_path):
    with Deployment(tmp_path, own_postgres, workers=1, **QUICK) as service:
        client = service.client
        client.upload("market", MARKET)
        job_id = client.submit("quantile", ENDLESS)
        worker = service.own_process(under_way(service, job_id))
        name = service.settings["database_url"].rpartition("/")[2]
        # Connections keep what they were born with, as those to a demoted server do.
        own_postgres.execute(
            f"ALTER DATABASE {name} SET default_transaction_read_only = on",
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'",
        )
        with within_two_leases("read-only Postgres"):
            assert "read-only" in refusal(client.post(f"/v1/jobs/{job_id}/cancel"), 503)
            eventually(lambda: not client.is_up("/readyz"))
        assert client.read("/v1/datasets")
        own_postgres.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
        eventually(lambda: client.is_up("/readyz"), timeout=LEASE)
        time.sleep(2)
        assert client.read(f"/v1/jobs/{job_id}")["attempt"] == 1
        ok(client.post(f"/v1/jobs/{job_id}/cancel"))
        eventually(lambda: is_dead(worker), timeout=LEASE)
        assert "Traceback" not in service.log()


def test_a_lease_from_before_the_clock_was_put_back_expires(backend, tmp_path):
    with Deployment(tmp_path, backend, workers=1, **QUICK) as service:
        client = service.client
        client.upload("market", MARKET)
        client.submit("quantile", ENDLESS)
        job_id = client.submit("quantile", small_spec("market"))
        service.sql(
            "UPDATE jobs SET status = 'running', attempt = attempt + 1, worker = 'gone:1', "
            "lease_until = :year_ahead WHERE id = :id",
            id=job_id,
            year_ahead=time.time() + 365 * 86_400,
        )
        with within_two_leases("a lease a year ahead"):
            eventually(lambda: "lease expired" in service.log())
