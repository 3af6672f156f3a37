"""Parse an expression into a tree. Nothing here is ever run as Python."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from tailcast.data.limits import limits
from tailcast.errors import InputError, LimitError

COMPARISONS = ("<=", ">=", "==", "!=", "<", ">")

_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<column>[A-Za-z_][A-Za-z0-9_]*\.(?:[A-Za-z0-9_]+|\*))
    |(?P<word>[A-Za-z_][A-Za-z0-9_]*)
    |(?P<text>"[A-Za-z_ ]*"|'[A-Za-z_ ]*')
    |(?P<symbol>\*\*|[<>=!]=|[-+*/<>(),])
    |(?P<other>\S)""",
    re.VERBOSE,
)
_HINTS = {
    "^": "Write a power as **.",
    "=": "Compare with ==; arguments have no names.",
    "%": "Write 5% as 0.05.",
    ".": "A series is written dataset.column.",
    "[": "Use lag(x, n) for an earlier value.",
    **dict.fromkeys("\"'\u201c\u201d", 'Quotes come in straight pairs, as in "last".'),
}


class LocatedError(InputError):
    """A fault at one character of an expression."""

    def __init__(self, position: int, message: str) -> None:
        super().__init__(message)
        self.position = position


class Token(NamedTuple):
    kind: str
    text: str
    position: int


@dataclass(frozen=True)
class Constant:
    position: int
    value: float | str


@dataclass(frozen=True)
class Word:
    """A bare name, kept so that its error can suggest a column."""

    position: int
    name: str


@dataclass(frozen=True)
class Column:
    position: int
    dataset: str
    name: str


@dataclass(frozen=True)
class Call:
    position: int
    function: str
    arguments: tuple["Node", ...]


@dataclass(frozen=True)
class Chain:
    """Operators applied left to right, so that a long sum is not a deep tree."""

    position: int
    first: "Node"
    steps: tuple[tuple[Token, "Node"], ...]


Node = Constant | Word | Column | Call | Chain


class _Parser:
    def __init__(self, expression: str, max_depth: int) -> None:
        self.tokens = [
            Token(match.lastgroup or "other", match[0], match.start())
            for match in _TOKEN.finditer(expression)
        ]
        self.tokens.append(Token("end", "", len(expression)))
        self.tokens.reverse()
        self.max_depth = max_depth
        self.depth = 0

    def take(self, *symbols: str) -> Token | None:
        return self.tokens.pop() if self.tokens[-1].text in symbols else None

    def unexpected(self, wanted: str) -> LocatedError:
        token = self.tokens[-1]
        found = "the end" if token.kind == "end" else repr(token.text)
        hint = _HINTS.get(token.text, "")
        return LocatedError(token.position, f"Expected {wanted} but found {found}. {hint}".strip())

    def nested(self, rule: Callable[[], Node]) -> Node:
        self.depth += 1
        if self.depth > self.max_depth:
            raise LimitError(
                f"The expression is nested more than {self.max_depth} deep "
                "(TAILCAST_MAX_EXPRESSION_DEPTH)."
            )
        node = rule()
        self.depth -= 1
        return node

    def chain(self, operand: Callable[[], Node], *symbols: str) -> Node:
        first = operand()
        steps: list[tuple[Token, Node]] = []
        while operator := self.take(*symbols):
            if steps and operator.text in COMPARISONS:
                raise LocatedError(
                    operator.position, "Comparisons do not chain. Write (a < x) * (x < b)."
                )
            steps.append((operator, operand()))
        return Chain(first.position, first, tuple(steps)) if steps else first

    def comparison(self) -> Node:
        return self.chain(self.terms, *COMPARISONS)

    def terms(self) -> Node:
        return self.chain(self.factors, "+", "-")

    def factors(self) -> Node:
        return self.chain(self.signed, "*", "/")

    def signed(self) -> Node:
        if sign := self.take("+", "-"):
            zero = Constant(sign.position, 0.0)
            return Chain(sign.position, zero, ((sign, self.nested(self.signed)),))
        base = self.atom()
        if power := self.take("**"):
            return Chain(base.position, base, ((power, self.nested(self.signed)),))
        return base

    def atom(self) -> Node:
        if self.take("("):
            inner = self.nested(self.comparison)
            if not self.take(")"):
                raise self.unexpected("an operator or ')'")
            return inner
        if self.tokens[-1].kind not in ("number", "text", "column", "word"):
            raise self.unexpected("a number, dataset.column or a function")
        kind, text, position = self.tokens.pop()
        if kind == "number":
            if float(text) == float("inf"):
                raise LocatedError(position, "This number is too large.")
            return Constant(position, float(text))
        if kind == "text":
            return Constant(position, text[1:-1])
        if kind == "column":
            return Column(position, *text.split("."))
        return Call(position, text, self.arguments()) if self.take("(") else Word(position, text)

    def arguments(self) -> tuple[Node, ...]:
        found: list[Node] = []
        while not self.take(")"):
            if found and not self.take(","):
                raise self.unexpected("an operator, ',' or ')'")
            found.append(self.nested(self.comparison))
        return tuple(found)


@lru_cache(maxsize=1024)
def _parse(expression: str, max_depth: int) -> Node:
    parser = _Parser(expression, max_depth)
    tree = parser.comparison()
    if parser.tokens[-1].kind != "end":
        raise parser.unexpected("an operator")
    return tree


def parse(expression: str) -> Node:
    if len(expression) > limits().max_expression_length:
        raise LimitError(
            f"The expression has {len(expression):,} characters; the limit is "
            f"{limits().max_expression_length:,} (TAILCAST_MAX_EXPRESSION_LENGTH)."
        )
    return _parse(expression, limits().max_expression_depth)


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Call):
        for argument in node.arguments:
            yield from walk(argument)
    elif isinstance(node, Chain):
        yield from walk(node.first)
        for _, operand in node.steps:
            yield from walk(operand)
