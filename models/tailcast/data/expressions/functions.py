"""The closed set of functions, and the arguments that each takes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from tailcast.data.expressions import conversion, history
from tailcast.data.expressions.arithmetic import apply
from tailcast.data.expressions.values import Dated, Operand
from tailcast.errors import InputError

MAX_PERIODS = 10_000

Argument = Dated | float | str
Check = Callable[[Argument], object]


def operand(argument: Argument) -> Operand:
    if isinstance(argument, str):
        raise InputError(f'"{argument}" is text; a number or a series is needed here.')
    return argument


def _series(argument: Argument) -> Dated:
    if not isinstance(argument, Dated):
        raise InputError("A series is needed here, written dataset.column.")
    return argument


def _count(least: int, argument: Argument) -> int:
    if isinstance(argument, float) and argument < 0:
        raise InputError("The number of periods cannot be negative: nothing may look forward.")
    if not (isinstance(argument, float) and argument in range(least, MAX_PERIODS + 1)):
        raise InputError(f"The number of periods is a whole number from {least} to {MAX_PERIODS}.")
    return int(argument)


def _how(argument: Argument) -> str:
    if not isinstance(argument, str) or argument not in conversion.HOWS:
        raise InputError('Say how: "last", "mean", "sum" or "compound".')
    return argument


class Function(NamedTuple):
    usage: str
    compute: Callable[..., Operand]
    required: Sequence[Check]
    optional: Sequence[Check] = ()


_from_zero, _from_one, _from_two = (partial(_count, least) for least in range(3))

FUNCTIONS = {
    function.usage.partition("(")[0]: function
    for function in (
        *(
            Function(f"{name}(x)", partial(apply, name), [operand])
            for name in ("log", "exp", "sqrt", "abs")
        ),
        *(
            Function(f"{name}(x, y, ...)", partial(apply, name), [operand] * 2, [operand] * 1000)
            for name in ("min", "max")
        ),
        Function("lag(x, n)", history.lag, [_series], [_from_zero]),
        Function("diff(x, n)", history.diff, [_series], [_from_zero]),
        Function("logdiff(x, n)", history.logdiff, [_series], [_from_zero]),
        Function("returns(price, n)", history.returns, [_series], [_from_zero]),
        Function("ma(x, n)", partial(history.rolling, "mean"), [_series, _from_one]),
        Function("sum(x, n)", partial(history.rolling, "sum"), [_series, _from_one]),
        Function("sd(x, n)", partial(history.rolling, "std"), [_series, _from_two]),
        Function("detrend(x, n)", history.detrend, [_series, _from_one]),
        Function("fill(x, n)", history.fill, [_series], [_from_zero]),
        Function("splice(a, b)", history.splice, [_series, _series]),
        Function("on(x, y)", partial(apply, "on"), [operand, _series]),
        Function("transform(x)", history.transform, [_series]),
        Function('monthly(x, "last")', partial(conversion.convert, "monthly"), [_series, _how]),
        Function('quarterly(x, "last")', partial(conversion.convert, "quarterly"), [_series, _how]),
        Function("realized_var(x)", conversion.realized_var, [_series]),
        Function("realized_cov(x, y)", conversion.realized_cov, [_series, _series]),
    )
}
