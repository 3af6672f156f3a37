"""Migrations and backups, on both databases."""

import datetime as dt
import subprocess
import sys

import pytest
from alembic import command

import tailcast
from tailcast_store import clock, datasets
from tailcast_store.migrate import alembic_config, migrate
from testbed.markets import simulated_market, small_spec
from testbed.service import Deployment, ok

MARKET = simulated_market()


@pytest.fixture
def unstarted(backend, tmp_path):
    deployment = Deployment(tmp_path, backend)
    yield deployment
    deployment.close()


def test_the_migrations_build_the_schema_that_the_code_declares(unstarted):
    database = unstarted.database()
    migrate(database)
    with database.engine.connect() as connection:
        command.check(alembic_config(connection))
    assert unstarted.sql("SELECT number FROM generation") == [(0,)]


def test_a_stored_vintage_that_was_backdated_counts_as_dated(unstarted):
    database = unstarted.database()
    migrate(database)
    now = clock.now()
    with database.write() as session:
        datasets.lock(session, "market")
        for number, days in enumerate((0, 30)):
            vintage = datasets.new_vintage(session, "market", tailcast.read(MARKET), b"file")
            vintage.number, vintage.published_at = number, now - dt.timedelta(days)
            session.add(vintage)
    unstarted.sql("DROP INDEX ix_vintages_dataset_is_dated")
    for column in ("is_dated", "releases", "archive"):
        unstarted.sql(f"ALTER TABLE vintages DROP COLUMN {column}")
    with database.engine.begin() as connection:
        command.stamp(alembic_config(connection), "0006")
        command.upgrade(alembic_config(connection), "0007")
    assert unstarted.sql("SELECT is_dated FROM vintages ORDER BY number") == [(False,), (True,)]


def test_processes_can_migrate_at_the_same_moment(unstarted):
    script = (
        "from tailcast_store import database, migrate; print(flush=True); input();"
        "migrate.migrate(database.database())"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": unstarted.environment}
    racers = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.write(b"\n")
        racer.stdin.flush()
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert unstarted.sql("SELECT count(*) FROM generation") == [(1,)]


def test_a_store_from_a_newer_release_is_left_alone(unstarted):
    migrate(unstarted.database())
    unstarted.sql("UPDATE alembic_version SET version_num = '9999'")
    assert "newer Tailcast" in unstarted.cli("keys", "list", succeeds=False)


def everything(client):
    paths = ["/v1/datasets", "/v1/datasets/market/vintages", "/v1/models", "/v1/jobs", "/v1/events"]
    paths += [
        f"/v1/models/kept/{part}" for part in ("forecasts?kind=all", "changes", "tables/fits")
    ]
    paths += ["/v1/models/kept/scenario?set.x=1", "/v1/series?expr=market.r"]
    return {path: client.read(path) for path in paths}


def test_a_backup_moves_sqlite_to_postgres_and_back(postgres, tmp_path):
    with Deployment(tmp_path / "laptop", workers=1) as laptop:
        laptop.client.upload("market", MARKET.iloc[:-2])
        laptop.client.save_model("kept", small_spec("market", backtest={"start": "2019-01"}))
        laptop.client.upload("market", MARKET.iloc[:-1])
        run = laptop.client.settle("kept")
        authorised = {
            "Authorization": f"Bearer {laptop.cli('keys', 'create', 'me', '--role', 'write')}"
        }
        laptop.client.headers.update(authorised)
        before = everything(laptop.client)
        laptop.cli("export", tmp_path / "first")
        assert "exists" in laptop.cli("export", tmp_path / "first", succeeds=False)
        assert "not empty" in laptop.cli("import", tmp_path / "first", succeeds=False)

    with Deployment(tmp_path / "server", postgres, workers=1) as server:
        whole = (tmp_path / "first").read_bytes()
        (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
        assert "not a complete" in server.cli("import", tmp_path / "cut", succeeds=False)
        server.cli("import", tmp_path / "first")
        assert server.client.get("/v1/jobs").status_code == 401
        server.client.headers.update(authorised)
        assert everything(server.client) == before
        replay = server.client.wait(ok(server.client.post(f"/v1/jobs/{run}/replay"))["id"])
        assert server.client.read(f"/v1/jobs/{replay}/result")["summary"]["replay_matches"]
        server.client.upload("market", MARKET)
        server.client.settle("kept")
        later = everything(server.client)
        server.cli("export", tmp_path / "second")

    with Deployment(tmp_path / "restored", workers=1) as restored:
        restored.cli("import", tmp_path / "second")
        restored.client.headers.update(authorised)
        assert everything(restored.client) == later
