"""A background chore that outlives its own errors."""

import threading
from collections.abc import Callable

from tailcast_store.database import UNAVAILABLE
from tailcast_workers.logs import log


class Periodic:
    """Runs `chore` on a thread now, then every `seconds` and whenever woken."""

    def __init__(self, name: str, chore: Callable[[], object], seconds: float) -> None:
        self._chore, self._seconds = chore, seconds
        self._woken, self._stopped = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._loop, name=name, daemon=True)

    def start(self) -> None:
        """Call it once only."""
        self._thread.start()

    def wake(self) -> None:
        """Cuts the present pause short, or skips the next if the chore is running."""
        self._woken.set()

    def stop(self) -> None:
        """Waits up to five seconds for a running chore."""
        self._stopped.set()
        self._woken.set()
        if self._thread.is_alive():
            self._thread.join(timeout=5)

    def _loop(self) -> None:
        while not self._stopped.is_set():
            try:
                self._chore()
            except UNAVAILABLE as error:
                log.warning("database unavailable", chore=self._thread.name, error=str(error))
            except Exception:
                log.exception("chore failed", chore=self._thread.name)
            self._woken.wait(self._seconds)
            self._woken.clear()
