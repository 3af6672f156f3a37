"""The units that returns come in."""

from typing import Literal

Unit = Literal["decimal", "percent"]
UNIT_SCALES: dict[Unit, float] = {"decimal": 1.0, "percent": 100.0}
