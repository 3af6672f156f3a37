"""The units that columns and returns come in."""

import math
from typing import Literal

Unit = Literal["decimal", "percent", "amount"]
"""What can be forecast. `amount` is profit and loss in a currency."""
ColumnUnit = Literal["decimal", "percent", "basis_points", "level", "amount"]
"""`level` is a price, an index or anything else that returns are taken of."""

UNIT_SCALES: dict[Unit, float] = {"decimal": 1.0, "percent": 100.0, "amount": math.inf}
"""A return of 100% in each unit. No amount is one, so amounts add up where returns compound."""
RATE_SCALES: dict[str, float] = {"decimal": 1.0, "percent": 100.0, "basis_points": 10_000.0}
"""The same for every unit that a rate can have."""
