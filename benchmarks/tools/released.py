"""The last release, taken from git's history and run in a process of its own."""

import io
import os
import pickle
import subprocess
import sys
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

import tailcast
from testbed.reference_data import ROOT

RELEASED = "release 0.1.0"
COMMIT = "521436d"

_TIMED_RUN = """
import pickle, sys, time, tailcast
analysis, spec, warm_up, data, repeats = pickle.load(sys.stdin.buffer)
tailcast.run(analysis, spec | warm_up, data)
for _ in range(repeats):
    started = time.perf_counter()
    tailcast.run(analysis, spec, data)
    print(time.perf_counter() - started)
"""


def released_tree() -> Path:
    """Its files, at a fixed path so that its kernels are compiled only once."""
    tree = user_cache_path("tailcast-benchmarks") / COMMIT
    if not (tree / "pyproject.toml").exists():
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(tree, filter="data")
    return tree


def released_environment() -> dict[str, str]:
    """In which `sys.executable` imports the release in place of this tree."""
    folders = (released_tree() / name for name in ("app", "workers", "models", "migrations"))
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}


def released_seconds(
    analysis: str,
    spec: Mapping[str, Any],
    data: Mapping[str, tailcast.Dataset],
    warm_up: Mapping[str, Any],
    repeats: int = 1,
) -> float:
    """Its best time for `tailcast.run`, after a run with the changes `warm_up` loads its kernels.

    It gets the datasets' values alone, without their release lags.
    """
    frames = {name: dataset.frame for name, dataset in data.items()}
    printed = subprocess.check_output(
        [sys.executable, "-c", _TIMED_RUN],
        input=pickle.dumps((analysis, dict(spec), dict(warm_up), frames, repeats)),
        env=released_environment(),
        cwd=released_tree(),
    )
    return min(map(float, printed.split()))
