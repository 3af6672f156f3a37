"""Where compiled kernels are kept."""

import hashlib
import os
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path


@cache
def cache_directory() -> Path:
    """`NUMBA_CACHE_DIR`, or a directory in the user's cache named after the kernels' source.

    numba does not notice an edit to a kernel that is called from another file, so any edit moves
    the whole cache.
    """
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen)
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(bytes(package))
    for source in sorted(package.rglob("*kernels.py")):
        digest.update(source.read_bytes())
    return user_cache_path("tailcast") / f"kernels-{digest.hexdigest()[:16]}"
