"""Evaluate a parsed expression on datasets, and say where it goes wrong."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tailcast.data.calendars import LAST_YEAR, PANDAS_CODES, Frequency, from_ordinals, labels
from tailcast.data.dataset import Dataset, no_such_dataset
from tailcast.data.expressions.arithmetic import apply
from tailcast.data.expressions.conversion import HOWS
from tailcast.data.expressions.functions import FUNCTIONS, Argument, operand
from tailcast.data.expressions.history import lag
from tailcast.data.expressions.syntax import (
    Call,
    Chain,
    Column,
    Constant,
    LocatedError,
    Node,
    Word,
    parse,
    walk,
)
from tailcast.data.expressions.values import Dated, Operand, PeriodError, from_column
from tailcast.data.names import listing, suggestion
from tailcast.data.padding import padding
from tailcast.errors import InputError

_LAST_ORDINALS = {
    frequency: pd.Period(f"{LAST_YEAR + 1}-12-31", code).ordinal
    for frequency, code in PANDAS_CODES.items()
}


@contextmanager
def _at(position: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise LocatedError(position, str(error)) from None


@contextmanager
def _quoting(expression: str) -> Iterator[None]:
    try:
        yield
    except LocatedError as error:
        at = error.position
        place = f"{expression[max(at - 30, 0) : at]}>>>{expression[at : at + 30]}"
        raise InputError(f"At character {at + 1} of the expression, {place!r}: {error}") from None


Bounds = Callable[[Frequency], tuple[int, int]]


def _holds_series(node: Node) -> bool:
    return any(isinstance(part, Column) for part in walk(node))


def _multiplies_series(tree: Node) -> bool:
    """In a weight or a signal times a return, a zero is a position and never padding."""
    return any(
        isinstance(node, Chain)
        and _holds_series(node.first)
        + sum(operator.text == "*" and _holds_series(right) for operator, right in node.steps)
        > 1
        for node in walk(tree)
    )


@dataclass(eq=False)
class _Evaluator:
    datasets: Mapping[str, Dataset]
    use_release_lags: bool
    finished_only: bool
    drop_padding: bool
    sample: Bounds | None
    left_out: list[str] = field(default_factory=list)

    def compute(self, operation: Callable[..., Operand], *arguments: Any) -> Operand:
        """A fault in periods that the sample does not reach only leaves them missing."""
        try:
            return operation(*arguments)
        except PeriodError as error:
            if self.sample is None:
                raise
            first, last = self.sample(error.frequency)
            if ((error.periods >= first - 1) & (error.periods <= last)).any():
                raise
            frequency, faulty = error.frequency, error.periods
        sound = [
            x.without(np.isin(x.periods, faulty))
            if isinstance(x, Dated) and x.frequency == frequency
            else x
            for x in arguments
        ]
        return operation(*sound)

    def unpadded(self, name: str, x: Dated) -> Dated:
        if not self.drop_padding or not (padded := padding(x.values)).any():
            return x
        x = x.without(padded)
        first, last = labels(from_ordinals(x.trimmed().periods[[0, -1]], x.frequency))
        self.left_out.append(
            f"{name} is taken to run from {first} to {last}: the {padded.sum():,} zeros outside "
            "that span are padding, not returns."
        )
        return x

    def finished(self, node: Column, x: Dated) -> Dated:
        start = self.datasets[node.dataset].unfinished_from(node.name)
        if not self.finished_only or x.periods[-1] < start:
            return x
        kept = x.periods < start
        if len(held := x.periods[~kept & ~np.isnan(x.values)]):
            self.left_out.append(
                f"The row of {node.dataset} for {labels(from_ordinals(held[:1], x.frequency))[0]} "
                f"is not modelled{', nor any after it' if len(held) > 1 else ''}, because it dates "
                "from before that period ended. Upload it again when it is final or, if it "
                "already is, with the day that it is complete through."
            )
        through = min(x.known_through, start - 1)
        return replace(x, periods=x.periods[kept], values=x.values[kept], known_through=through)

    def value(self, node: Node) -> Argument:
        match node:
            case Constant():
                return node.value
            case Word():
                raise LocatedError(node.position, self.explain(node.name))
            case Column():
                with _at(node.position):
                    return self.column(node)
            case Call():
                return self.call(node)
            case Chain():
                result = self.value(node.first)
                for operator, right in node.steps:
                    other = self.value(right)
                    with _at(operator.position):
                        operation = partial(apply, operator.text)
                        result = self.compute(operation, operand(result), operand(other))
                return result

    def explain(self, word: str) -> str:
        if word in HOWS:
            return f'Put it in quotes: "{word}".'
        if word in FUNCTIONS:
            return f"{word} is a function: {FUNCTIONS[word].usage}."
        columns = [f"{name}.{c}" for name, data in self.datasets.items() for c in data.frame]
        exact = [column for column in columns if word.lower() in column.split(".")]
        return f"A series is written dataset.column. {suggestion(word, exact or columns)}".strip()

    def column(self, node: Column) -> Dated:
        if node.dataset not in self.datasets:
            raise InputError(no_such_dataset(node.dataset, self.datasets))
        dataset = self.datasets[node.dataset]
        if node.name == "*":
            raise InputError(
                '* stands for each column only in a spec that has "targets". Name one.'
            )
        if node.name not in dataset.frame.columns:
            advice = suggestion(node.name, dataset.frame.columns, prefix=f"{node.dataset}.")
            raise InputError(f"{node.dataset} has no column {node.name!r}. {advice}")
        series = from_column(dataset, node.name)
        series = self.finished(node, self.unpadded(f"{node.dataset}.{node.name}", series))
        if self.use_release_lags and (periods := dataset.release_lag(node.name)):
            return replace(lag(series, periods), transform_code=series.transform_code)
        return series

    def call(self, node: Call) -> Argument:
        if node.function not in FUNCTIONS:
            advice = suggestion(node.function, FUNCTIONS)
            raise LocatedError(node.position, f"There is no function {node.function!r}. {advice}")
        usage, compute, required, optional = FUNCTIONS[node.function]
        if not len(required) <= len(node.arguments) <= len(required) + len(optional):
            raise LocatedError(node.position, f"The wrong number of arguments. Write {usage}.")
        arguments = []
        for check, argument in zip([*required, *optional], node.arguments, strict=False):
            value = self.value(argument)
            with _at(argument.position):
                arguments.append(check(value))
        with _at(node.position):
            result = self.compute(compute, *arguments)
        if node.function in ("returns", "logdiff") and isinstance(result, Dated):
            # Less a rate, a carried price's zeros could no longer be seen.
            prices = (f"{n.dataset}.{n.name}" for n in walk(node) if isinstance(n, Column))
            return self.unpadded(f"{node.function}({listing(dict.fromkeys(prices))})", result)
        return result


def evaluate(
    expression: str,
    datasets: Mapping[str, Dataset],
    *,
    use_release_lags: bool = False,
    finished_only: bool = False,
    drop_padding: bool = False,
    sample: Bounds | None = None,
) -> pd.Series:
    """The expression's values on a `PeriodIndex`, from its first value to its last.

    Daily series keep only their own rows. Others have a complete calendar, with NaN in any gap.
    `attrs` holds the `unit`, if it is known, and in `left_out` a sentence on whatever
    `finished_only` and `drop_padding` dropped.
    """
    with _quoting(expression), np.errstate(all="ignore"):
        tree = parse(expression)
        drop_padding = drop_padding and not _multiplies_series(tree)
        evaluator = _Evaluator(datasets, use_release_lags, finished_only, drop_padding, sample)
        result = evaluator.value(tree)
        if not isinstance(result, Dated):
            raise LocatedError(0, "The expression holds no series. Name one as dataset.column.")
    if len(result.periods) and result.periods[-1] > _LAST_ORDINALS[result.frequency]:
        raise InputError(f"The expression's lags reach past the year {LAST_YEAR}.")
    # A price that is carried forward after its feed died has returns of zero.
    series = evaluator.unpadded(expression, result).to_series()
    if evaluator.left_out:
        series.attrs["left_out"] = tuple(evaluator.left_out)
    return series


def columns_used(expression: str) -> set[tuple[str, str]]:
    """Each (dataset, column) that the expression reads."""
    with _quoting(expression):
        return {(n.dataset, n.name) for n in walk(parse(expression)) if isinstance(n, Column)}
