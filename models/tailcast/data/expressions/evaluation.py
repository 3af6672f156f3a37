"""Evaluate a parsed expression on datasets, and say where it goes wrong."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from tailcast.data.calendars import LAST_YEAR, PANDAS_CODES
from tailcast.data.dataset import Dataset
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
from tailcast.data.expressions.values import Dated, from_column
from tailcast.data.names import suggestion
from tailcast.errors import InputError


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


class _Evaluator:
    def __init__(self, datasets: Mapping[str, Dataset], use_release_lags: bool) -> None:
        self.datasets = datasets
        self.use_release_lags = use_release_lags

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
                        result = apply(operator.text, operand(result), operand(other))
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
            advice = suggestion(node.dataset, self.datasets) or "Upload it first."
            raise InputError(f"There is no dataset {node.dataset!r}. {advice}")
        dataset = self.datasets[node.dataset]
        if node.name not in dataset.frame.columns:
            advice = suggestion(node.name, dataset.frame.columns, prefix=f"{node.dataset}.")
            raise InputError(f"{node.dataset} has no column {node.name!r}. {advice}")
        series = from_column(dataset, node.name)
        if self.use_release_lags:
            series = lag(series, dataset.release_lag(node.name))
        return replace(series, transform_code=dataset.note(node.name).transform_code)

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
            return compute(*arguments)


def evaluate(
    expression: str, datasets: Mapping[str, Dataset], *, use_release_lags: bool = False
) -> pd.Series:
    """The expression's values on a `PeriodIndex`, from its first value to its last.

    Daily series keep only their own rows. Others have a complete calendar, with NaN in any gap.
    """
    with _quoting(expression), np.errstate(all="ignore"):
        result = _Evaluator(datasets, use_release_lags).value(parse(expression))
        if not isinstance(result, Dated):
            raise LocatedError(0, "The expression holds no series. Name one as dataset.column.")
    end = pd.Period(f"{LAST_YEAR + 1}-12-31", PANDAS_CODES[result.frequency]).ordinal
    if (result.periods[-1:] > end).any():
        raise InputError(f"The expression's lags reach past the year {LAST_YEAR}.")
    return result.to_series()


def columns_used(expression: str) -> set[tuple[str, str]]:
    """Each (dataset, column) that the expression reads."""
    with _quoting(expression):
        return {(n.dataset, n.name) for n in walk(parse(expression)) if isinstance(n, Column)}
