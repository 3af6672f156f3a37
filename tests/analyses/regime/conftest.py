import numpy as np
import pytest

from testbed.cases.regime_processes import Truth, simulate


@pytest.fixture
def frame():
    """Six hundred months from the default two-regime model, ending in 2019-12."""
    return simulate(Truth(), 600, np.random.default_rng(1))
