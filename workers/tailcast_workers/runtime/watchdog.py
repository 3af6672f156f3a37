"""Find frozen worker processes and kill them. It needs no database, whose lock one may hold."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from tailcast_store.settings import settings
from tailcast_workers.logs import log
from tailcast_workers.runtime.periodic import Periodic

START_SECONDS = 60
"""What a new process may take to import its modules."""
_PULSE_SECONDS = 0.2
# Celery starts its own children, so the environment is the one way to tell them.
_PORT_VARIABLE = "TAILCAST_WATCHDOG_PORT"
_KILL = signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL


def report_to_parent(parent: int, orphaned: Callable[[], object]) -> None:
    """Send its watchdog a pulse for as long as it lives, then call `orphaned` and exit."""
    watchdog = ("127.0.0.1", int(os.environ[_PORT_VARIABLE]))

    def pulse() -> None:
        with socket.socket(type=socket.SOCK_DGRAM) as line:
            while os.getppid() == parent:
                with suppress(OSError):
                    line.sendto(os.getpid().to_bytes(8), watchdog)
                time.sleep(_PULSE_SECONDS)
        try:
            orphaned()
        finally:
            os._exit(1)

    threading.Thread(target=pulse, name="pulse", daemon=True).start()


class Watchdog(Periodic):
    """Kills any of `children`, given by id, that is silent for a lease. Make it before them."""

    def __init__(self, children: Callable[[], Iterable[int]]) -> None:
        super().__init__("watchdog", self._check, _PULSE_SECONDS)
        self._children, self._checked = children, time.monotonic()
        self._silent_seconds: dict[int, float] = {}
        self._started: set[int] = set()
        self._line = socket.socket(type=socket.SOCK_DGRAM)
        self._line.bind(("127.0.0.1", 0))
        self._line.setblocking(False)
        os.environ[_PORT_VARIABLE] = str(self._line.getsockname()[1])

    def live_processes(self) -> int:
        """Those heard from, or started, within a lease."""
        lease = settings().lease_seconds
        return sum(self._silent_seconds.get(child, 0) < lease for child in self._children())

    def _heard(self) -> set[int]:
        heard = set()
        with suppress(BlockingIOError):
            while True:
                heard.add(int.from_bytes(self._line.recv(8)))
        return heard

    def _check(self) -> None:
        # A long gap means that this process was stopped too, which is not the children's fault.
        elapsed = min(time.monotonic() - self._checked, 2 * _PULSE_SECONDS)
        self._checked, heard, children = time.monotonic(), self._heard(), set(self._children())
        self._started = (self._started | heard) & children
        self._silent_seconds = {
            child: 0 if child in heard else self._silent_seconds.get(child, 0) + elapsed
            for child in children
        }
        for child, seconds in self._silent_seconds.items():
            if seconds > (settings().lease_seconds if child in self._started else START_SECONDS):
                log.warning("worker frozen; killing it", process=child)
                with suppress(ProcessLookupError):
                    os.kill(child, _KILL)
