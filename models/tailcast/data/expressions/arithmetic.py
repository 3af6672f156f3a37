"""Operators and functions that work element by element."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from tailcast.data.expressions.values import Operand, elementwise

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "min": lambda *columns: reduce(np.minimum, columns),
    "max": lambda *columns: reduce(np.maximum, columns),
    "on": lambda values, _: values,
}
_FAULTS = {
    "/": "This divides by zero in {when}.",
    "**": "This power is not a finite real number in {when}.",
    "log": "log meets zero or a negative number in {when}. Bound it with max(x, floor).",
    "sqrt": "sqrt meets a negative number in {when}. Bound it with max(x, 0).",
}


def apply(operation: str, *operands: Operand) -> Operand:
    fault = _FAULTS.get(operation, "The result is too large to hold in {when}.")
    return elementwise(_OPERATIONS[operation], fault, *operands)
