"""Sorted portfolios: Patton and Timmermann's, and simulated ones with known means."""

import numpy as np
import pandas as pd

import tailcast
from tailcast.core.results import Result
from tailcast.numerics.arrays import Floats
from tailcast.numerics.execution import random_stream
from tailcast.numerics.monotonicity import compare_means, judge
from testbed.reference_data import reference_file

LEVEL = 0.05


def beta_deciles() -> Result:
    frame = pd.read_csv(reference_file("patton_timmermann_2010_beta_deciles.csv"))
    frame.columns = [f"decile_{number}" for number in range(1, 11)]
    frame.index = pd.period_range("1963-07", periods=len(frame), freq="M")
    spec = {"portfolios": [f"beta.{column}" for column in frame]}
    return tailcast.run("monotonicity", spec, {"beta": frame})


def simulated_tests(months: int, means: Floats, samples: int) -> pd.DataFrame:
    """Each test's p-values, and the verdict, for fat-tailed portfolios with one factor."""
    generator, found = random_stream(0, "portfolios", months, str(means)), []
    for _ in range(samples):
        market = 4 * generator.standard_t(6, (months, 1)) * np.linspace(0.7, 1.3, len(means))
        panel = means + market + 1.5 * generator.standard_t(6, (months, len(means)))
        compared = compare_means(panel, 10, 99, generator)
        found.append(
            {name: outcome.p_value for name, outcome in compared.adjusted.items()}
            | {f"plain_{name}": outcome.p_value for name, outcome in compared.plain.items()}
            | {"verdict": judge(compared.adjusted, LEVEL)}
        )
    return pd.DataFrame(found)
