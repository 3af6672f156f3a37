"""Operators and functions that work element by element."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from tailcast.data.expressions import dimensions
from tailcast.data.expressions.values import Dated, Operand, elementwise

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
    """An operator or function by its name, on the periods in common, with the unit that follows."""
    fault = _FAULTS.get(operation, "The result is too large to hold in {when}.")
    result = elementwise(_OPERATIONS[operation], fault, *operands)
    if not isinstance(result, Dated):
        return result
    known = [one.dimension if isinstance(one, Dated) else one for one in operands]
    return replace(result, dimension=dimensions.after(operation, known))
