"""A number that records what is done to it.

A raw SymPy symbol won't do: `x == 0` would quietly answer False. Here every comparison asks the current
`Path` which way to go, and the other way is explored in a later run.
"""

import math
import operator
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import sympy as sp

MOST_BRANCHES = 24
MOST_OPERATIONS = 1500
LARGEST_EXPRESSION = 3000


class Untraceable(BaseException):
    """The function does something that a trace can't follow. The message completes "it ..."."""


@dataclass
class Path:
    """One run through a function: the branches taken, and what must hold for its arithmetic to be defined."""

    possible: Callable[[list[Any]], bool]
    """False only if no valid input meets all of some statements."""
    planned: list[bool]
    taken: list[bool] = field(default_factory=list)
    conditions: list[Any] = field(default_factory=list)
    obligations: list[Any] = field(default_factory=list)
    alternatives: list[list[bool]] = field(default_factory=list)
    weights: dict[sp.Basic, int] = field(default_factory=dict)
    """The size of each expression built so far, written out as a tree."""
    operations: int = 0

    def branch(self, statement: Any) -> bool:
        """Whether the statement holds on this path."""
        if statement in (sp.true, sp.false):
            return bool(statement)
        if len(self.taken) >= MOST_BRANCHES:
            raise Untraceable("loops or branches too often on its input")
        if len(self.taken) < len(self.planned):
            holds = self.planned[len(self.taken)]
        else:
            holds = self.possible([*self.conditions, statement])
            if holds and self.possible([*self.conditions, sp.Not(statement)]):
                self.alternatives.append([*self.taken, False])
        self.taken.append(holds)
        self.conditions.append(statement if holds else sp.Not(statement))
        return holds

    def built(self, expression: sp.Basic, *operands: sp.Basic) -> "Scalar":
        """The result of one operation."""
        self.operations += 1
        weight = 1 if expression.is_Atom else 1 + sum(self.weights.get(x, 1) for x in operands)
        if self.operations > MOST_OPERATIONS or weight > LARGEST_EXPRESSION:
            raise Untraceable("builds too long a formula")
        self.weights[expression] = weight
        return Scalar(expression)


current_path: ContextVar[Path] = ContextVar("path")


def expression_of(value: Any) -> sp.Basic:
    """A traced or ordinary number as an exact one. The float 0.1 is not 1/10."""
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim == 0):
        value = value.item()
    if isinstance(value, Scalar):
        return value.expression
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return sp.Rational(*value.as_integer_ratio())
    raise Untraceable(f"computes with {value if isinstance(value, float) else type(value).__name__}")


def _divide(top: sp.Basic, bottom: sp.Basic) -> sp.Basic:
    return top * _power(bottom, sp.S.NegativeOne)


def _power(base: sp.Basic, exponent: sp.Basic) -> sp.Basic:
    if not (exponent.is_Rational and exponent.q <= 2 and abs(exponent) <= 64):
        raise Untraceable(f"raises a number to the power {exponent}")
    if exponent.q == 2:
        _require(base >= 0)
    if exponent < 0:
        _require(sp.Ne(base, 0))
    return base**exponent


def _require(statement: Any) -> None:
    if statement is sp.false:
        raise Untraceable("divides by zero, or takes a root or logarithm that isn't defined")
    current_path.get().obligations.append(statement)


def _arithmetic(operation: Callable[[Any, Any], Any], reflected: bool = False) -> Any:
    def method(self: "Scalar", other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        operands = (self.expression, expression_of(other))[:: -1 if reflected else 1]
        return current_path.get().built(operation(*operands), *operands)

    return method


def _comparison(relation: str, operation: Callable[[Any, Any], bool]) -> Any:
    def method(self: "Scalar", other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        if isinstance(other, float) and not math.isfinite(other):
            return operation(0.0, other)
        return current_path.get().branch(sp.Rel(self.expression - expression_of(other), 0, relation))

    return method


def refusal(what: str) -> Any:
    """A method that ends the trace."""

    def method(*_: Any, **__: Any) -> NoReturn:
        raise Untraceable(what)

    return method


class Scalar:
    """A real number whose value is a SymPy expression. NumPy calls `exp`, `log` and `sqrt` by name."""

    __slots__ = ("expression",)

    def __init__(self, expression: sp.Basic) -> None:
        self.expression = expression

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, reflected=True)
    __truediv__, __rtruediv__ = _arithmetic(_divide), _arithmetic(_divide, reflected=True)
    __pow__, __rpow__ = _arithmetic(_power), _arithmetic(_power, reflected=True)
    __lt__, __le__ = _comparison("<", operator.lt), _comparison("<=", operator.le)
    __gt__, __ge__ = _comparison(">", operator.gt), _comparison(">=", operator.ge)
    __eq__, __ne__ = _comparison("==", operator.eq), _comparison("!=", operator.ne)
    __float__ = __complex__ = refusal("hands a number to compiled code")
    __int__ = __index__ = __round__ = __floor__ = __ceil__ = __trunc__ = refusal("rounds a number")
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = refusal("rounds a number")
    __hash__ = __str__ = __repr__ = __format__ = refusal("uses a number as a key or as text")

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __neg__(self) -> "Scalar":
        return self * -1

    def __pos__(self) -> "Scalar":
        return self

    def __abs__(self) -> "Scalar":
        return self if self >= 0 else -self

    def exp(self) -> "Scalar":
        return current_path.get().built(sp.exp(self.expression), self.expression)

    def log(self) -> "Scalar":
        _require(self.expression > 0)
        return current_path.get().built(sp.log(self.expression), self.expression)

    def sqrt(self) -> "Scalar":
        return self**0.5
