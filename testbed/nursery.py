"""Start `tailcast` commands and their workers as forks of a process that has loaded everything.

A deployment otherwise spends five to ten seconds importing. Each fork is a real process with its
own environment, and a child of the process that asked for it, which only Linux can arrange.
"""

import ctypes
import fcntl
import gc
import importlib
import os
import pickle
import pkgutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from testbed.reference_data import ROOT

_PR_SET_CHILD_SUBREAPER = 36
_PACKAGES = ("tailcast", "tailcast_store", "tailcast_workers", "tailcast_app")
_READ_SETTINGS_AT_IMPORT = (
    "tailcast_app.api.datasets",
    "tailcast_app.pages.forms.upload",
    "tailcast_app.server.application",
    "tailcast_workers.runtime.celery_app",
)
_LIBRARIES = (
    "celery.apps.worker",
    "celery.bin.celery",
    "celery.concurrency.prefork",
    "kombu.transport.redis",
    "psycopg",
    "uvicorn",
    "uvloop",
)


@dataclass
class Request:
    code: str
    argv: list[str]
    descriptors: dict[int, int]
    """The asking process's, by the number that each is to have."""
    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ))
    folder: str = field(default_factory=os.getcwd)
    new_session: bool = False
    parent: int = field(default_factory=os.getpid)


class Fork:
    """What a deployment uses of `subprocess.Popen`."""

    def __init__(self, pid):
        self.pid, self.returncode = pid, None

    def wait(self, options=0):
        if self.returncode is None:
            ended, status = os.waitpid(self.pid, options)
            self.returncode = os.waitstatus_to_exitcode(status) if ended else None
        return self.returncode

    def poll(self):
        return self.wait(os.WNOHANG)

    def send_signal(self, how):
        os.kill(self.pid, how)


class Nursery:
    """The line to a process that forks on request, and ends when the line is closed."""

    def __init__(self, line):
        self._line, self._busy = line, threading.Lock()

    def _fork(self, request):
        # The fork's own parent exits at once, and meanwhile this process adopts orphans.
        with self._busy:
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
            socket.send_fds(self._line, [pickle.dumps(request)], request.descriptors.values())
            pid = int(self._line.recv(32))
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 0)
        return pid

    def command(self, arguments, *, env, cwd, stdout, stderr):
        code = f"import {__name__}; {__name__}.run_command()"
        files = {1: stdout.fileno(), 2: stderr.fileno()}
        return Fork(self._fork(Request(code, arguments, files, env, str(cwd), new_session=True)))

    def worker(self, _, arguments, descriptors):
        """In place of `spawnv_passfds`, by which multiprocessing and billiard run `python -c`."""
        code, *rest = arguments[arguments.index("-c") + 1 :]
        return self._fork(Request(code, ["-c", *rest], {each: each for each in descriptors}))


@contextmanager
def open_nursery():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    command = [sys.executable, "-c", f"import {__name__}; {__name__}.load_and_serve()"]
    with subprocess.Popen(command, stdin=theirs, cwd=ROOT), ours:
        theirs.close()
        yield Nursery(ours)


def _become(request, received, line):
    if request.new_session:
        os.setsid()
    while os.getppid() != request.parent:
        time.sleep(0.001)
    with line:
        line.send(str(os.getpid()).encode())
    spare = max([*request.descriptors, *received]) + 1
    moved = [fcntl.fcntl(each, fcntl.F_DUPFD, spare) for each in received]
    for each in received:
        os.close(each)
    for number, each in zip(request.descriptors, moved, strict=True):
        os.dup2(each, number)
        os.close(each)
    os.chdir(request.folder)
    os.environ.clear()
    os.environ.update(request.environment)
    sys.argv = request.argv
    exec(request.code, {})
    sys.exit()


def _serve(line):
    while True:
        message, received, *_ = socket.recv_fds(line, 2**17, 64)
        if not message:
            os._exit(0)
        if (between := os.fork()) == 0:
            if os.fork():
                os._exit(0)
            _become(pickle.loads(message), received, line)
        os.waitpid(between, 0)
        for each in received:
            os.close(each)


def load_and_serve():
    import tailcast
    from tailcast.analyses import all_analyses
    from tailcast.data.limits import limits
    from tailcast_store.settings import settings

    line = socket.socket(fileno=os.dup(0))
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    for name in (*_PACKAGES, *_LIBRARIES):
        importlib.import_module(name)
    for name in _PACKAGES:
        for module in pkgutil.walk_packages(sys.modules[name].__path__, f"{name}."):
            if module.name not in _READ_SETTINGS_AT_IMPORT:
                importlib.import_module(module.name)
    assert not settings.cache_info().currsize, "Forks would use this environment's own store"
    for analysis in all_analyses():
        tailcast.run(analysis.name, analysis.example, tailcast.sample_datasets())
    limits.cache_clear()
    gc.freeze()
    _serve(line)


def run_command():
    """With a nursery for its workers, made before it has threads or connections."""
    import multiprocessing.util

    import billiard.popen_spawn_posix

    from tailcast_app.cli import main

    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    if os.fork() == 0:
        ours.close()
        _serve(theirs)
    theirs.close()
    multiprocessing.util.spawnv_passfds = Nursery(ours).worker
    billiard.popen_spawn_posix.spawnv_passfds = multiprocessing.util.spawnv_passfds
    main()
