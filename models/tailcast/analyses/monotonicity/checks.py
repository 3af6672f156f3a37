"""What can be refused before any test is run."""

from itertools import pairwise

import numpy as np

from tailcast.analyses.monotonicity.spec import MonotonicitySpec
from tailcast.core.inputs import Inputs
from tailcast.core.panels import common_rows
from tailcast.data.checks import require_independent, require_returns
from tailcast.errors import InputError
from tailcast.numerics.monotonicity import comparison_seconds


def check(spec: MonotonicitySpec, inputs: Inputs) -> float:
    panel = common_rows(inputs.series, spec.sample)
    rows, count = panel.shape
    if rows < (needed := max(36, 6 * count)):
        raise InputError(
            f"The portfolios share {rows} rows, and {count} portfolios need at least {needed}. "
            "Widen the sample or merge neighbouring portfolios."
        )
    if 3 * spec.block_length > rows:
        raise InputError(f"block_length is over a third of the {rows} rows. Shorten it.")
    for name, column in panel.items():
        require_returns(str(name), column.to_numpy())
    names = list(panel.columns)
    steps = [f"{later} less {earlier}" for earlier, later in pairwise(names)]
    require_independent(steps, np.diff(panel.to_numpy(), axis=1))
    return comparison_seconds(rows, count, spec.bootstraps)
