"""Replay must not depend on which process compiled the kernels."""

import os
import subprocess
import sys

FITS = """
import numpy as np
from tailcast.numerics.garch.search_kernels import fit_windows
returns, stops = 0.04 * np.random.default_rng(0).standard_t(5, 400), np.arange(30, 400)
print(fit_windows(returns, np.zeros_like(stops), stops, True)[0].tobytes().hex())
"""


def test_a_process_that_compiles_gives_the_bits_of_one_that_reads_the_cache(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    compiling, reading = (
        subprocess.check_output([sys.executable, "-c", FITS], env=environment) for _ in range(2)
    )
    assert list(tmp_path.rglob("*.nbc")) and compiling == reading
