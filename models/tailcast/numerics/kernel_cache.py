"""Where compiled kernels are kept."""

import hashlib
import os
import tempfile
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_dir


@cache
def kernels_digest() -> str:
    """A name for this install's kernels, which changes with any of them."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(f"{package} {version('numba')}".encode())
    for source in sorted(package.rglob("*kernels.py")):
        digest.update(source.read_bytes())
    return f"kernels-{digest.hexdigest()[:16]}"


@cache
def cache_directory() -> Path:
    """`NUMBA_CACHE_DIR`, or a directory in the user's cache named after the kernels' source.

    numba does not notice an edit to a kernel that is called from another file, so any edit moves
    the whole cache.
    """
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen)
    # A service account may have no home, and numba refuses to start with nowhere to write.
    for base in filter(None, (user_cache_dir("tailcast"), os.environ.get("TAILCAST_HOME"))):
        with suppress(OSError):
            (folder := Path(base).expanduser() / kernels_digest()).mkdir(
                parents=True, exist_ok=True
            )
            if os.access(folder, os.W_OK):
                return folder
    return Path(tempfile.mkdtemp(prefix="tailcast-"))
