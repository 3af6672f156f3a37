"""What Tailcast assumes of Redis over TLS, PgBouncer and SQLite's journal."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import kombu.pools
import pytest
from sqlalchemy import URL, func, select

from tailcast_store import presence
from tailcast_store import sqlite as sqlite_engine
from tailcast_store.database import UNAVAILABLE, Database
from tailcast_store.migrate import migrate
from tailcast_store.schema import WorkerPresence
from tailcast_store.settings import Settings
from tailcast_workers.runtime import broker
from testbed.markets import simulated_market, small_spec
from testbed.servers import Redis, certificate, free_port, pgbouncer
from testbed.service import Deployment


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """By the address that its certificate names: a Redis on 127.0.0.1, and that certificate."""
    servers, found = [], {}
    for address in ("127.0.0.1", "127.0.0.2"):
        port, (public, key) = free_port(), certificate(tmp_path_factory.mktemp("tls"), address)
        options = ["--tls-port", str(port), "--tls-auth-clients", "no"]
        servers.append(Redis(*options, "--tls-cert-file", public, "--tls-key-file", key))
        found[address] = f"rediss://127.0.0.1:{port}/0", public
    yield found
    for server in servers:
        server.close()


@pytest.mark.parametrize(
    ("named", "options", "trusted"),
    [
        ("127.0.0.1", "", False),
        ("127.0.0.1", "?ssl_cert_reqs=CERT_REQUIRED", False),
        ("127.0.0.1", "?ssl_check_hostname=true", False),
        ("127.0.0.2", "?ssl_ca_certs={}", False),
        ("127.0.0.1", "?ssl_ca_certs={}", True),
        ("127.0.0.1", "?ssl_cert_reqs=required&ssl_ca_certs={}", True),
        ("127.0.0.1", "?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={}", True),
        ("127.0.0.2", "?ssl_cert_reqs=CERT_NONE", True),
    ],
)
def test_sending_and_readiness_check_the_certificate(secured, monkeypatch, named, options, trusted):
    # Its pools are shared by address, whatever the TLS options.
    kombu.pools.reset()
    url, public = secured[named]
    monkeypatch.setattr(broker, "_broker_url", lambda: url + options.format(public))
    monkeypatch.setattr(broker.CeleryWorkers, "live_processes", lambda _: 1)
    assert broker.CeleryWorkers().checks()["broker"] == trusted
    with broker.make_celery() as app:
        if trusted:
            app.send_task(broker.RUN_JOB, args=["none"])
        else:
            with pytest.raises(broker.OperationalError, match="CERTIFICATE_VERIFY_FAILED"):
                app.send_task(broker.RUN_JOB, args=["none"])


def test_celery_runs_jobs_through_tls_and_pgbouncer(postgres, secured, tmp_path):
    url, public = secured["127.0.0.1"]
    address = f"{url[:-1]}1?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={public}"
    with pgbouncer(postgres) as port:
        pooled = postgres.new_database().replace(f":{postgres.port}/", f":{port}/")
        settings = {"database_url": pooled, "broker_url": address, "workers": 1}
        with Deployment(tmp_path, postgres, **settings) as service:
            service.client.upload("market", simulated_market())
            service.client.save_model("pooled", small_spec("market", backtest={"start": "2019-01"}))
            with ThreadPoolExecutor(8) as pool:
                assert all(pool.map(service.client.read, ["/v1/models/pooled/forecasts"] * 80))
            assert "forecasts" in service.cli("export", tmp_path / "backup")
            assert "Traceback" not in service.log()


def test_a_transaction_that_postgres_ended_for_idling_counts_as_an_outage(postgres):
    database = Database(Settings(database_url=postgres.new_database()).store_url)
    migrate(database)
    with pytest.raises(UNAVAILABLE), database.write() as session:
        session.connection().exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 10")
        time.sleep(0.2)
        presence.announce(session, "late", 1)
    database.engine.dispose()


def test_a_write_ahead_log_is_folded_in_where_it_is_unsafe(tmp_path, monkeypatch):
    url = URL.create("sqlite", database=str(tmp_path / "made.db"))
    monkeypatch.setattr(sqlite_engine, "write_ahead_log_is_safe", lambda: True)
    migrate(made := Database(url))
    with made.write() as session:
        presence.announce(session, "only in the log", 1)
    for suffix in ("", "-wal"):
        content = (tmp_path / f"made.db{suffix}").read_bytes()
        (tmp_path / f"moved.db{suffix}").write_bytes(content)
    made.engine.dispose()

    def rows_seen(_):
        database = Database(url.set(database=str(tmp_path / "moved.db")))
        with database.read() as session:
            return session.scalar(select(func.count()).select_from(WorkerPresence))

    monkeypatch.setattr(sqlite_engine, "write_ahead_log_is_safe", lambda: False)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(rows_seen, range(4))) == [1] * 4
    with closing(sqlite3.connect(tmp_path / "moved.db")) as store:
        assert store.execute("PRAGMA journal_mode").fetchall() == [("delete",)]
