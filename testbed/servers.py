"""Throwaway Postgres and Redis servers on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg
import redis


class ProgramMissingError(Exception):
    pass


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, timeout=120, pause=0.05):
    """The first truthy value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still waiting after {timeout} s for {condition}"
        time.sleep(pause)
    return value


def _program(name):
    # Debian keeps Postgres's server programs off the PATH.
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    if found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *debian])):
        return found
    raise ProgramMissingError(f"{name} is not installed, so Postgres + Redis + Celery is untested")


class Postgres:
    def __init__(self):
        self._pg_ctl, initdb = _program("pg_ctl"), _program("initdb")
        self.folder = Path(tempfile.mkdtemp(prefix="tailcast-postgres-"))
        self.port = free_port()
        # Postgres refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run(initdb, "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def _run(self, *command, check=True):
        subprocess.run(command, cwd=self.folder, user=self._user, check=check, capture_output=True)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c max_connections=200"
        self._run(self._pg_ctl, "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        """As in a crash: no checkpoint, so the next start recovers from the log."""
        self._run(self._pg_ctl, "stop", "-w", "-D", "data", "-m", "immediate", check=False)

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def execute(self, *statements):
        address = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        with psycopg.connect(address, autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name}")
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"


class Redis:
    def __init__(self, *options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self._command = [_program("redis-server"), *options, "--port", str(self.port)]
        self._command += ["--bind", "127.0.0.1", "--save", "", "--dir", tempfile.gettempdir()]
        self.start()

    def _answers(self):
        try:
            return redis.Redis(port=self.port, retry=None).ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def stop(self):
        self.process.kill()
        self.process.wait()

    close = stop
