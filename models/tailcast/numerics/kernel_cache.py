"""Where compiled kernels are kept."""

import hashlib
import os
import re
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from llvmlite.binding import get_host_cpu_features, get_host_cpu_name
from platformdirs import user_cache_dir


def kernel_sources(package: Path) -> list[Path]:
    """The kernels' files and all that they import, since numba compiles their constants in."""
    sources = sorted(package.rglob("*kernels.py"))
    for source in sources:
        for module in re.findall(r"^from tailcast\.(\S+)", source.read_text("utf-8"), re.MULTILINE):
            imported = package.joinpath(*module.split(".")).with_suffix(".py")
            if imported.exists() and imported not in sources:
                sources.append(imported)
    return sources


def kernels_digest(package: Path) -> str:
    """A name that changes with anything that the machine code depends on."""
    processor = get_host_cpu_name(), get_host_cpu_features().flatten()
    digest = hashlib.sha256(f"{package} {version('numba')} {sys.version} {processor}".encode())
    for source in kernel_sources(package):
        digest.update(source.read_bytes())
    return f"kernels-{digest.hexdigest()[:16]}"


@cache
def cache_directory() -> Path:
    """A folder named by `kernels_digest`, in the first place that can be written to.

    numba does not notice an edit to a kernel that is called from another file, so any edit moves
    the whole cache.
    """
    name = kernels_digest(Path(__file__).parents[1])
    # A service account may have no home, and numba refuses to start with nowhere to write.
    bases = os.getenv("NUMBA_CACHE_DIR"), user_cache_dir("tailcast"), os.getenv("TAILCAST_HOME")
    for base in filter(None, bases):
        folder = Path(base).expanduser() / name
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return Path(tempfile.mkdtemp(prefix="tailcast-"))
