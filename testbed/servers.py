"""Throwaway Postgres, PgBouncer and Redis servers on loopback."""

import contextlib
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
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


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _program(name):
    # Debian keeps Postgres's server programs off the PATH.
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    if found := shutil.which(
        name, path=os.pathsep.join([os.environ["PATH"], *debian, "/usr/sbin"])
    ):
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

    @contextlib.contextmanager
    def frozen(self):
        """Its machine goes on accepting connections and acknowledging packets."""
        master = psutil.Process(int((self.folder / "data/postmaster.pid").read_text().split()[0]))
        master.suspend()
        processes = [master, *master.children()]
        try:
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.resume()

    def execute(self, *statements):
        address = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        with psycopg.connect(address, autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name}")
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"


@contextlib.contextmanager
def pgbouncer(postgres):
    """The port of a pooler that hands each transaction to the next of its connections."""
    port, user = free_port(), "nobody" if os.geteuid() == 0 else None
    (configuration := postgres.folder / f"pgbouncer-{port}.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=postgres\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
    )
    command = [_program("pgbouncer"), configuration]
    with subprocess.Popen(command, user=user, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: _listens(port))
            yield port
        finally:
            process.kill()


def certificate(folder, address):
    """A self-signed certificate for an IP address, and its key."""
    files = folder / f"{address}.crt", folder / f"{address}.key"
    command = [_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    command += ["-subj", "/CN=test", "-addext", f"subjectAltName=IP:{address}"]
    subprocess.run(
        [*command, "-out", files[0], "-keyout", files[1]], check=True, capture_output=True
    )
    return files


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
