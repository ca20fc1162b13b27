"""Write an expression out at fixed sizes, and evaluate it exactly.

This is the second route to every verdict: it shares no rule with the normal form, adds sums term by
term, and leaves derivatives to SymPy, once no Sum is left for it to get wrong.
"""

import contextlib
import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef, UndefinedFunction
from sympy.core.relational import Relational
from sympy.matrices.expressions.matexpr import MatrixElement

from bellproof.derivations.prover import branches, moments, series
from bellproof.derivations.prover.arithmetic import (
    LONGEST_SUM,
    Matrix,
    Undefined,
    compare,
    determinant,
    extreme,
    is_constant,
    is_matrix,
    is_semidefinite,
    known_sign,
    power,
    total,
)
from bellproof.derivations.prover.notation import (
    BINDERS,
    VARIABLES,
    Expectation,
    ForAll,
    Maximum,
    Minimum,
    PositiveSemidefinite,
    family,
    free,
    nodes,
    unnest,
)

Values = Mapping[Any, Any]
ONWARD = sp.Dummy("t", integer=True, nonnegative=True)
"""An index that runs for ever."""


def evaluate(expr: Any, values: Values) -> Any:
    """The exact value of a scalar, matrix or statement. Raises `Undefined` where it has none.

    `values` maps symbols (every size and free index among them), entries such as `p[1]` and matrix symbols
    to SymPy values or integers. An `IndexedBase` or an undefined function may map to a callable. What has
    no value stays symbolic, so `evaluate(expr, {K: 3})` is the formula for three arms.
    """
    if not isinstance(values, Mapping):
        raise ValueError(f"values is {values!r}; write {{K: 3, p[1]: Rational(1, 2)}}.")
    for name, value in values.items():
        if isinstance(name, sp.IndexedBase | UndefinedFunction):
            if not callable(value):
                raise ValueError(f"{name} has entries, so give it a function: {{{name}: lambda k: ...}}.")
        elif not isinstance(name, sp.Basic) or isinstance(value, str | None):
            raise ValueError(f"values has {name!r}: {value!r}; it maps SymPy symbols to numbers.")
    if isinstance(expr, bool) or not isinstance(expr, sp.Basic | sp.MatrixBase | int):
        raise ValueError(f"{expr!r} is not a SymPy expression. Build it from symbols; text isn't read.")
    return Evaluator()(sp.sympify(expr), values)


class Evaluator:
    """`unknown` gives the value of a symbol or entry that has none; `tick` is called as work is done."""

    def __init__(
        self,
        unknown: Callable[[sp.Basic], Any] = lambda entry: entry,
        tick: Callable[[int], None] = lambda _: None,
    ) -> None:
        self.unknown, self.tick = unknown, tick
        self.last: Mapping[Any, tuple[int, int]] = {}
        """Arrays that `unknown` holds constant along an axis from some subscript on: (axis, subscript)."""
        self.moving: list[Any] = []
        """The derivatives and expectations that we are inside of, by their variables."""
        self.memory: dict[Any, Any] = {}
        """To be cleared if what `unknown` returns changes."""

    def __call__(self, node: Any, values: Values) -> Any:
        if node.is_Number or node.is_NumberSymbol:
            return node
        self.tick(1)
        if isinstance(node, sp.Symbol):
            return self.look_up(node, values)
        if isinstance(node, sp.Indexed | AppliedUndef):
            return self.entry(node, values)
        key = (node, *map(values.get, free(node)), *self.moving)
        if key not in self.memory:
            self.memory[key] = value = self.compound(node, values)
            self.tick(20 * len(value) if is_matrix(value) else 1)
        return self.memory[key]

    def compound(self, node: Any, values: Values) -> Any:
        if node.is_Add:
            return total([self(x, values) for x in node.args])
        if node.is_Mul:
            parts = [self(x, values) for x in node.args]
            scalar = sp.Mul(*(x for x in parts if not is_matrix(x)))
            matrices = [x for x in parts if is_matrix(x)]
            return functools.reduce(
                operator.mul, matrices if matrices and scalar == 1 else [*matrices, scalar]
            )
        if isinstance(node, sp.Pow | sp.MatPow):
            return power(self(node.args[0], values), self(node.args[1], values))
        if isinstance(node, BINDERS):
            return self.fold(node, values)
        if isinstance(node, sp.Derivative):
            return self.derivative(node.expr, self.variables(node, values), values)
        if isinstance(node, Expectation):
            return self.expectation(node, values)
        if isinstance(node, sp.Piecewise):
            return self.piecewise(node, values)
        if isinstance(node, sp.MatrixExpr | sp.MatrixBase | sp.Trace | sp.Determinant | MatrixElement):
            return self.matrix(node, values)
        return self.apply(node, [self(x, values) for x in node.args])

    def integer(self, node: sp.Basic, values: Values) -> int:
        value = self(sp.S(node), values)
        if not value.is_Integer:
            raise Undefined(f"{node} is {value}, where a whole number is needed.")
        return int(value)

    def look_up(self, key: sp.Basic, values: Values) -> Any:
        return sp.sympify(values[key]) if key in values else self.unknown(key)

    def key(self, node: sp.Basic, values: Values) -> sp.Basic:
        """A symbol or entry, with its indices evaluated."""
        if isinstance(node, sp.Indexed):
            return _indexed(node.base, tuple(self.integer(i, values) for i in node.indices))
        return node.func(*(self(x, values) for x in node.args)) if isinstance(node, AppliedUndef) else node

    def entry(self, node: sp.Basic, values: Values) -> Any:
        key = self.key(node, values)
        if family(key) in values and key not in values:
            return sp.sympify(values[family(key)](*subscripts(key)))
        return self.look_up(key, values)

    def fold(self, node: sp.Basic, values: Values) -> Any:
        function, index, low, high = unnest(node)
        first = self.integer(low, values)
        if high is sp.oo and isinstance(node, sp.Sum):
            return self.series(function, index, first, values)
        span = range(first, self.integer(high, values) + 1)
        if span.stop - span.start > LONGEST_SUM:
            raise Undefined(f"{node} has too many terms to write out.")
        parts = [self(function, {**values, index: sp.Integer(i)}) for i in span]
        if isinstance(node, Maximum | Minimum):
            return extreme(sp.Max if isinstance(node, Maximum) else sp.Min, parts)
        return total(parts) if isinstance(node, sp.Sum) else sp.Mul(*parts)

    def series(self, function: sp.Basic, index: sp.Symbol, first: int, values: Values) -> sp.Basic:
        start, rest = self.split(function, index, first, values)
        head = [self(function, {**values, index: sp.Integer(i)}) for i in range(first, start)]
        return total([*head, series.from_zero(self(rest, {**values, index: ONWARD + start}), ONWARD)])

    def split(self, node: sp.Basic, index: sp.Symbol, first: int, values: Values) -> tuple[int, sp.Basic]:
        """The index from which the node's sequences stand still, and the node as it is from there on."""
        inner = {each[:2] for n in nodes(node) if isinstance(n, (*BINDERS, ForAll)) for each in n.args[1:]}
        least = dict([*inner, (index, sp.Integer(first))])
        start, settled = first, {}
        for entry in (n for n in nodes(node) if family(n) in self.last):
            axis, last = self.last[family(entry)]
            if index not in free(subscript := subscripts(entry)[axis]):
                continue
            slopes = [subscript.diff(i) for i in free(subscript) & least.keys()]
            lowest = subscript.xreplace(least)
            rising = subscript.is_polynomial(*least) and all(
                slope.is_Integer and slope > 0 for slope in slopes
            )
            if not rising or free(lowest) & least.keys() or len(least) <= len(inner) or self.moving:
                raise Undefined(f"{node} can't be followed for ever.")
            start = max(start, first + last - self.integer(lowest, values))
            settled[entry] = with_subscript(entry, axis, last)
        return start, node.xreplace(settled)

    def variables(self, node: sp.Derivative, values: Values) -> list[sp.Basic]:
        if not all(isinstance(variable, VARIABLES) for variable, _ in node.variable_count):
            raise Undefined(f"{node} is not by a symbol or an entry of an array.")
        return [
            self.key(v, values)
            for v, times in node.variable_count
            for _ in range(self.integer(times, values))
        ]

    @contextlib.contextmanager
    def varying(self, variables: Values) -> Iterator[None]:
        self.moving.append(tuple(variables.items()))
        try:
            yield
        finally:
            self.moving.pop()

    def derivative(self, function: sp.Basic, variables: list[sp.Basic], values: Values) -> Any:
        if not variables:
            return self(function, values)
        *earlier, variable = variables
        point = self(variable, values)
        moving = _dummies(point, len(self.moving))
        with self.varying({variable: moving}):
            value = self.derivative(function, earlier, {**values, variable: moving})
        if value.has(AppliedUndef):
            raise Undefined(f"{function} may have no derivative.")
        resting = dict(zip(moving, point, strict=True)) if is_matrix(point) else {moving: point}
        if value.has(*branches.BRANCHING):
            value = branches.near(value, resting)
        if not is_matrix(point):
            return substitute(value.diff(moving), resting, value)
        if is_matrix(value) and value.shape != (1, 1):
            raise ValueError("Only a scalar or a 1 x 1 matrix can be differentiated by a matrix.")
        scalar = value[0, 0] if is_matrix(value) else value
        return substitute(moving.applyfunc(scalar.diff), resting, value)

    def expectation(self, node: Expectation, values: Values) -> Any:
        noises = [(n, self(n.args[1], values), self(n.args[2], values)) for n in node.args[1:]]
        errors = [_dummies(mean, noise, len(self.moving)) for noise, mean, _ in noises]
        shifted = {
            noise.args[0]: mean + error for (noise, mean, _), error in zip(noises, errors, strict=True)
        }
        with self.varying(shifted):
            value = self(node.args[0], {**values, **shifted})
        try:
            for (noise, _, cov), error in zip(noises, errors, strict=True):
                value = moments.average(value, error, cov, noise)
        except sp.PolynomialError as error:
            raise Undefined(str(error)) from None
        return value

    def piecewise(self, node: sp.Piecewise, values: Values) -> Any:
        branches = []
        for value, condition in node.args:
            if (holds := self(condition, values)) is not sp.false:
                branches.append((self(value, values), holds))
            if holds is sp.true:
                return branches[0][0] if len(branches) == 1 else sp.Piecewise(*branches)
        raise Undefined(f"No branch of {node} is sure to apply.")

    def matrix(self, node: sp.Basic, values: Values) -> Any:
        if isinstance(node, sp.MatrixBase):
            return Matrix(*node.shape, [self(x, values) for x in node])
        if isinstance(node, sp.BlockMatrix):
            rows = [Matrix.hstack(*(self(x, values) for x in row)) for row in node.blocks.tolist()]
            return Matrix.vstack(*rows)
        if isinstance(node, sp.MatrixSymbol | sp.Identity | sp.ZeroMatrix | sp.OneMatrix):
            if node in values:
                return Matrix(values[node])
            shape = [self.integer(length, values) for length in node.shape]
            if min(shape) < 1 or shape[0] * shape[1] > LONGEST_SUM:
                raise Undefined(f"{node} can't be written out with shape {shape}.")
            if not isinstance(node, sp.MatrixSymbol):
                return node.func(*shape[: len(node.args)]).as_explicit()
            return Matrix(*shape, list(map(self.unknown, _elements(node.name, *shape))))
        inner = self(node.args[0], values)
        if isinstance(node, MatrixElement):
            i, j = (self.integer(x, values) for x in node.args[1:])
            if not (0 <= i < inner.rows and 0 <= j < inner.cols):
                raise Undefined(f"{node} is outside the matrix, whose indices begin at 0.")
            return inner[i, j]
        if isinstance(node, sp.Transpose | sp.Trace | sp.Determinant):
            return (
                inner.T
                if node.is_Matrix
                else inner.trace()
                if isinstance(node, sp.Trace)
                else determinant(inner)
            )
        if isinstance(node, sp.HadamardProduct):
            return functools.reduce(Matrix.multiply_elementwise, (self(x, values) for x in node.args))
        raise Undefined(f"{type(node).__name__} can't be evaluated.")

    def apply(self, node: sp.Basic, parts: list[Any]) -> Any:
        if isinstance(node, Relational):
            return compare(node.rel_op, *parts)
        if isinstance(node, PositiveSemidefinite):
            constant = all(map(is_constant, parts[0]))
            return sp.S(is_semidefinite(parts[0], node.strict)) if constant else node.func(parts[0])
        if isinstance(node, sp.Max | sp.Min):
            return extreme(node.func, parts)
        if isinstance(node, sp.KroneckerDelta):
            equal = compare("==", *parts[:2])
            return sp.Piecewise((1, equal), (0, True))
        if isinstance(node, sp.log | sp.Abs) and is_constant(parts[0]):
            side = known_sign(parts[0])
            if isinstance(node, sp.Abs):
                return side * parts[0]
            if side <= 0:
                raise Undefined(f"log({parts[0]}) is not a real number.")
        if isinstance(node, sp.factorial | sp.binomial | sp.harmonic) and any(
            is_constant(x) and abs(x) > LONGEST_SUM for x in parts
        ):
            raise Undefined(f"{node} is too large to write out.")
        value = node.func(*parts) if parts else node
        if value.has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.I):
            raise Undefined(f"{node} is not a real number at {parts}.")
        return value


def subscripts(entry: sp.Basic) -> tuple[sp.Basic, ...]:
    """Those of an array's entry, or a function's arguments."""
    return entry.indices if isinstance(entry, sp.Indexed) else entry.args


def with_subscript(entry: sp.Basic, axis: int, subscript: Any) -> sp.Basic:
    """The entry with one subscript changed."""
    at = [subscript if n == axis else old for n, old in enumerate(subscripts(entry))]
    return sp.Indexed(entry.base, *at) if isinstance(entry, sp.Indexed) else entry.func(*at)


@functools.lru_cache(maxsize=2**14)
def _indexed(base: sp.IndexedBase, indices: tuple[int, ...]) -> sp.Indexed:
    return sp.Indexed(base, *indices)


@functools.lru_cache(maxsize=2**10)
def _elements(name: str, rows: int, cols: int) -> list[MatrixElement]:
    sized = sp.MatrixSymbol(name, rows, cols)
    return [sized[at] for at in itertools.product(range(rows), range(cols))]


@functools.lru_cache(maxsize=2**12)
def _dummy(*_: object) -> sp.Dummy:
    """The same one for the same purpose, so that SymPy remembers its work."""
    return sp.Dummy(real=True)


def _dummies(like: Any, *purpose: object) -> Any:
    return Matrix(*like.shape, lambda *at: _dummy(at, *purpose)) if is_matrix(like) else _dummy(*purpose)


def substitute(slope: Any, point: Values, function: Any) -> Any:
    """A derivative at a point, where the function itself must be defined too."""
    value = slope.xreplace(point)
    if any(x.has(sp.zoo, sp.nan, sp.I) for x in (value, function.xreplace(point))):
        raise Undefined(f"{function} has no derivative here.")
    return value
