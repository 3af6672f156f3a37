"""Compile the kernels once per install, outside any request."""

import os
import subprocess
import sys
from collections.abc import Iterator

import tailcast
from tailcast.analyses import get_analysis
from tailcast.numerics.kernel_cache import cache_directory

_MARKER = "compiled"


def compile_kernels() -> Iterator[str]:
    """Run every analysis's example, yielding each name first."""
    for name in sorted(tailcast.analysis_names(), key=lambda name: name != "quantile"):
        yield name
        tailcast.run(name, get_analysis(name).example, tailcast.sample_datasets())
    (cache_directory() / _MARKER).touch()


def is_compiled() -> bool:
    """Whether `compile_kernels` has finished for the present kernels and processor."""
    return (cache_directory() / _MARKER).exists()


def compile_in_background() -> subprocess.Popen[bytes] | None:
    """Starts a low-priority process to compile, unless that is done."""
    if is_compiled():
        return None
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


if __name__ == "__main__":
    parent = os.getppid()
    if sys.platform != "win32":
        os.nice(19)
    for _ in compile_kernels():
        if os.getppid() != parent:
            break
