"""What the kernels assume of numba, and the name of their cache."""

import numba
import numpy as np
import pytest

from tailcast.numerics.kernel_cache import kernels_digest


def test_numbas_private_switch_still_turns_off_its_runtime():
    def allocating(size):
        return np.zeros(size).sum()

    assert numba.njit(allocating, _nrt=True)(3) == 0
    with pytest.raises(numba.NumbaError):
        numba.njit(allocating, _nrt=False)(3)


def test_the_cache_moves_with_a_constant_that_a_kernel_imports(tmp_path, monkeypatch):
    (tmp_path / "kernels.py").write_text("from tailcast.model import LIMIT\n")
    (tmp_path / "model.py").write_text("from tailcast.bounds import LIMIT\n")
    (tmp_path / "bounds.py").write_text("LIMIT = 1\n")
    first = kernels_digest(tmp_path)
    (tmp_path / "report.py").write_text("TITLE = 'Other'\n")
    assert kernels_digest(tmp_path) == first
    (tmp_path / "bounds.py").write_text("LIMIT = 2\n")
    second = kernels_digest(tmp_path)
    monkeypatch.setattr("sys.version", "another Python")
    assert len({first, second, kernels_digest(tmp_path)}) == 3
