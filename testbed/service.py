"""The real service in real processes, and a client for it."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pandas as pd
import psutil
from sqlalchemy import text

from tailcast_store.database import Database
from tailcast_store.settings import Settings
from tailcast_workers.sources.settings import SourceSettings
from testbed.servers import Redis, eventually, free_port

COMMAND = str(Path(sys.executable).with_name("tailcast"))


def ok(reply):
    assert reply.is_success, f"{reply.status_code}: {reply.text}"
    return reply.json() if reply.content else None


def refusal(reply, status=422):
    """The `detail` of a problem document with this status."""
    assert reply.status_code == status, f"{reply.status_code}: {reply.text}"
    assert reply.headers["content-type"] == "application/problem+json"
    return reply.json()["detail"]


def kill_group(process, how=signal.SIGKILL):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, how)
    process.wait()


class Client(httpx.Client):
    def __init__(self, base_url):
        super().__init__(base_url=base_url, timeout=330, trust_env=False)

    def read(self, path, **query):
        return ok(self.get(path, params=query or None))

    def frame(self, path, **query):
        return pd.DataFrame(self.read(path, **query))

    def upload(self, name, table, **query):
        """`table` is a DataFrame on a PeriodIndex, or a file's content."""
        content = table.to_csv(index_label="date") if isinstance(table, pd.DataFrame) else table
        return ok(self.post(f"/v1/datasets/{name}/vintages", content=content, params=query))

    def submit(self, analysis, spec):
        return ok(self.post(f"/v1/analyses/{analysis}", json=spec))["id"]

    def wait(self, job_id, status="succeeded"):
        job = self.read(f"/v1/jobs/{job_id}", wait=300)
        assert job["status"] == status, job
        return job_id

    def run(self, analysis, spec):
        return self.wait(self.submit(analysis, spec))

    def save_model(self, name, spec, analysis="quantile", **fields):
        body = {"analysis": analysis, "spec": spec, **fields}
        model = ok(self.put(f"/v1/models/{name}", json=body))
        self.wait(model["job"]["id"])
        return model

    def settle(self, model, status="succeeded"):
        """Wait for the model's newest run."""
        return self.wait(self.read(f"/v1/models/{model}/runs", limit=1)[0]["id"], status)

    def is_up(self, probe="/healthz"):
        try:
            return self.get(probe).is_success
        except httpx.TransportError:
            return False


class Deployment:
    """`tailcast serve` on SQLite, or with `postgres` also Redis and `tailcast worker`.

    Keyword arguments are settings: `lease_seconds=3` sets TAILCAST_LEASE_SECONDS. Unless a
    `command` is named, its processes come from the `nursery`, if there is one.
    """

    nursery = None

    def __init__(self, folder, postgres=None, *, command=None, **settings):
        self.folder, self.command, self.postgres = Path(folder), command, postgres
        self.folder.mkdir(parents=True, exist_ok=True)
        self.redis = Redis() if postgres else None
        self.settings = {"home": self.folder / "home", "compile_at_start": False}
        if postgres:
            self.settings |= {"database_url": postgres.new_database(), "broker_url": self.redis.url}
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        # No test may reach a real publisher through a default address.
        publishers = [name for name in SourceSettings.model_fields if name.endswith("_url")]
        self.settings |= dict.fromkeys(publishers, f"{self.url}/no-publisher") | settings
        self.client = Client(self.url)
        self.api, self.workers, self._processes = None, [], []

    @property
    def environment(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("TAILCAST_")}
        return inherited | {f"TAILCAST_{k.upper()}": str(v) for k, v in self.settings.items()}

    def spawn(self, *arguments, **options):
        command = [self.command or COMMAND, *map(str, arguments)]
        with (self.folder / "log").open("a") as log:
            options = {"stdout": log, "stderr": log, "env": self.environment, **options}
            if self.nursery and not self.command:
                process = self.nursery().command(command, cwd=self.folder, **options)
            else:
                process = subprocess.Popen(
                    command, cwd=self.folder, start_new_session=True, **options
                )
        self._processes.append(process)
        return process

    def cli(self, *arguments, succeeds=True):
        output, errors = self.folder / "output", self.folder / "errors"
        with output.open("w") as stdout, errors.open("w") as stderr:
            status = self.spawn(*arguments, stdout=stdout, stderr=stderr).wait()
        assert (status == 0) == succeeds, errors.read_text()
        return (output if succeeds else errors).read_text().strip()

    def start_api(self):
        self.api = self.spawn("serve", "--port", self.port)

    def run_demo(self, until="Serving until", **options):
        """Start `tailcast demo`, and return what it prints up to the line that holds `until`."""
        self.command = self.command or COMMAND
        pipe = {"stdout": subprocess.PIPE, "text": True}
        self.api, output = self.spawn("demo", "--port", self.port, **pipe, **options), ""
        while until not in output and (line := self.api.stdout.readline()):
            output += line
        assert until in output, output + self.log()
        return output

    def start_worker(self, *options):
        self.workers.append(self.spawn("worker", *options))

    def stop_workers(self):
        """Leave the API up with nobody to run jobs."""
        for process in [*self.workers, self.api]:
            kill_group(process)
        self.api = self.spawn("serve", "--port", self.port, "--workers", 0)
        eventually(self.client.is_up)

    def wait_until_ready(self):
        eventually(lambda: self.api.poll() is not None or self.client.is_up("/readyz"))
        assert self.api.poll() is None, self.log()

    def log(self):
        return (self.folder / "log").read_text()

    def own_process(self, job):
        """The process that runs a job, if it is one of this deployment's."""
        wanted = int(job["worker"].rsplit(":", 1)[1])
        for parent in self._processes:
            if parent.poll() is None:
                for child in psutil.Process(parent.pid).children(recursive=True):
                    if child.pid == wanted:
                        return child
        return None

    def database(self):
        known = {k: v for k, v in self.settings.items() if k in ("home", "database_url")}
        return Database(Settings(**known).store_url)

    def sql(self, statement, **parameters):
        database = self.database()
        try:
            with database.engine.begin() as connection:
                result = connection.execute(text(statement), parameters)
                return [tuple(row) for row in result] if result.returns_rows else None
        finally:
            database.engine.dispose()

    def start(self):
        self.start_api()
        if self.postgres:
            self.start_worker()
        self.wait_until_ready()
        return self

    def close(self):
        self.client.close()
        for process in self._processes:
            if process.returncode is None:
                kill_group(process)
        if self.redis:
            self.redis.close()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()


class Rehearsal(Deployment):
    """A deployment on a clock that the test sets."""

    SWEEP_SECONDS = 0.05

    def __init__(self, folder, postgres, start, **settings):
        clock = folder / "clock"
        super().__init__(
            folder, postgres, clock_file=clock, sweep_seconds=self.SWEEP_SECONDS, **settings
        )
        self.set_clock(start)

    def set_clock(self, instant):
        (self.folder / "next").write_text(f"{instant}+00:00")
        (self.folder / "next").replace(self.folder / "clock")

    def runs(self, model):
        return self.client.read(f"/v1/models/{model}/runs", limit=1000)
