"""The sample data are read from other packages' files, and must be what their loaders give."""

import numpy as np
import pytest
from arch.data import default, frenchdata, sp500
from statsmodels.datasets import macrodata

import tailcast


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("sample_factors", frenchdata.load),
        ("sample_yields", default.load),
        ("sample_sp500", lambda: sp500.load()[["Close"]]),
    ],
)
def test_a_sample_is_what_arch_loads(name, load):
    ours, theirs = tailcast.sample_datasets()[name].frame, load()
    np.testing.assert_array_equal(ours, theirs)
    assert ours.index.equals(theirs.index.to_period(ours.index.freq))


def test_the_macro_sample_is_what_statsmodels_loads():
    ours = tailcast.sample_datasets()["sample_macro"].frame
    np.testing.assert_array_equal(ours, macrodata.load_pandas().data[["realgdp", "realcons"]])
    assert [str(ours.index[at]) for at in (0, -1)] == ["1959Q1", "2009Q3"]
