"""The units that returns come in."""

import math
from typing import Literal

Unit = Literal["decimal", "percent", "amount"]
"""`amount` is profit and loss in a currency."""
UNIT_SCALES: dict[Unit, float] = {"decimal": 1.0, "percent": 100.0, "amount": math.inf}
"""A return of 100% in each unit. No amount is one, so amounts add up where returns compound."""
