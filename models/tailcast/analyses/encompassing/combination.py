"""Which terms of  r = const + a x candidate + b x benchmark  the data can tell apart."""

from dataclasses import dataclass

import numpy as np

from tailcast.analyses.encompassing.contests import Pair
from tailcast.numerics.arrays import Floats

# A forecast is nearly constant when both its standard deviation and that of its changes are under
# these shares of the outcomes'. A prevailing quantile is. Beside a constant, its weight would rest
# on a slow drift that past breaches cause, which biases it as in a unit-root regression.
FLAT_SPREAD, FLAT_STEP = 0.25, 0.05

# The share of a column's length that the columns before it must leave unexplained.
PROPORTIONAL, SPANS_CONSTANT = 1e-5, 0.02


@dataclass(frozen=True, eq=False)
class Terms:
    """The regressors of a combination, with a note on any that were left out."""

    names: tuple[str, ...]
    columns: Floats
    """Periods by terms; the constant, if it is kept, comes first."""
    note: str | None

    @property
    def has_constant(self) -> bool:
        """False where the forecasts themselves stand in for one."""
        return self.names[0] == "const"

    @property
    def forecasts(self) -> Floats:
        """The columns without the constant."""
        return self.columns[:, int(self.has_constant) :]


def unexplained_share(column: Floats, others: Floats) -> float:
    """The length of a least-squares residual, relative to the column's."""
    basis = np.linalg.qr(others)[0]
    length = np.linalg.norm(column)
    return float(np.linalg.norm(column - basis @ (basis.T @ column)) / length) if length else 0.0


def _is_flat(forecast: Floats, spread: float) -> bool:
    return bool(
        forecast.std() < FLAT_SPREAD * spread and np.diff(forecast).std() < FLAT_STEP * spread
    )


def identified_terms(pair: Pair, keep_constant: bool = False) -> Terms:
    """Leaves out a zero forecast, a multiple of the other, and a constant that they span."""
    spread = float(pair.outcomes.std())
    both = {"candidate": pair.forecast, "benchmark": pair.benchmark}
    kept = {name: values for name, values in both.items() if np.abs(values).max() > 1e-9 * spread}
    notes = [f"The {name} is always zero, so it has no weight." for name in both.keys() - kept]
    if len(kept) == 2 and unexplained_share(pair.benchmark, pair.forecast[:, None]) < PROPORTIONAL:
        del kept["benchmark"]
        notes.append("The benchmark is a multiple of the candidate, so they share one weight.")

    ones = np.ones(len(pair))
    flat = [name for name, values in kept.items() if _is_flat(values, spread)]
    tolerance = PROPORTIONAL if keep_constant else SPANS_CONSTANT
    if flat and not keep_constant:
        notes.append(f"No constant: the {flat[-1]} is nearly constant and stands in for it.")
    elif unexplained_share(ones, np.column_stack(list(kept.values()))) < tolerance:
        notes.append("No constant: the forecasts can be combined into one.")
    else:
        kept = {"const": ones, **kept}
    return Terms(tuple(kept), np.column_stack(list(kept.values())), " ".join(notes) or None)
