"""The notation that claims need and SymPy lacks, and the two things that every reader of a claim asks:
which symbols are free in it, and what shape it has."""

import functools
from typing import Any

from sympy import (
    Add,
    Basic,
    Derivative,
    Expr,
    Identity,
    Indexed,
    MatrixBase,
    MatrixExpr,
    MatrixSymbol,
    Mul,
    OneMatrix,
    Pow,
    Product,
    S,
    Sum,
    Symbol,
    Tuple,
    ZeroMatrix,
    sympify,
)
from sympy.core.function import AppliedUndef
from sympy.logic.boolalg import Boolean


class Extremum(Expr):
    """The largest or smallest value of an expression over a range of an index, which must not be empty."""

    is_commutative = True
    word: str

    def __new__(cls, function: Any, limits: Any, *more: Any) -> "Extremum":
        if not isinstance(limits, tuple | Tuple) or len(limits) != 3 or not isinstance(limits[0], Symbol):
            raise ValueError(f"Write {cls.__name__}(expression, (index, first, last)); got {limits}.")
        node = Expr.__new__(cls, sympify(function, strict=True), Tuple(*limits))
        return cls(node, *more) if more else node

    @property
    def free_symbols(self) -> set[Basic]:
        function, (index, low, high) = self.args
        return (function.free_symbols - {index}) | low.free_symbols | high.free_symbols

    def _eval_subs(self, old: Basic, new: Basic) -> Basic | None:
        function, (index, low, high) = self.args
        if index in old.free_symbols:
            return self.func(function, (index, low.subs(old, new), high.subs(old, new)))
        if index in new.free_symbols and function.has(old):
            raise ValueError(f"Substituting {new} into {self} would capture its index {index}; rename that.")
        return None

    def _latex(self, printer: Any) -> str:
        function, (index, low, high) = printer._print(self.args[0]), map(printer._print, self.args[1])
        return rf"\{self.word}_{{{low} \le {index} \le {high}}} \left({function}\right)"


class Maximum(Extremum):
    """`Maximum(q[a], (a, 1, m))` is the largest of q[1], ..., q[m]."""

    word = "max"


class Minimum(Extremum):
    """`Minimum(q[a], (a, 1, m))` is the smallest of q[1], ..., q[m]."""

    word = "min"


BINDERS = (Sum, Product, Extremum)
SIZED = (MatrixSymbol, Identity, ZeroMatrix, OneMatrix)
VARIABLES = (Symbol, Indexed, AppliedUndef, MatrixSymbol)
"""What a derivative can be by."""


class Noise(Basic):
    """A random symbol or column vector with a given mean and (co)variance, and any distribution."""

    def __new__(cls, variable: Any, mean: Any, cov: Any) -> "Noise":
        mean, cov = sympify(mean, strict=True), sympify(cov, strict=True)
        expected: tuple[Any, Any] = (None, None)
        if isinstance(variable, MatrixSymbol) and variable.cols == 1:
            mean = ZeroMatrix(*variable.shape) if mean == 0 else mean
            expected = (variable.shape, (variable.rows, variable.rows))
        elif not isinstance(variable, Symbol):
            raise ValueError(f"Noise is a Symbol or a MatrixSymbol with one column; got {variable}.")
        if (shape_of(mean), shape_of(cov)) != expected:
            raise ValueError(f"The mean and covariance of {variable} have the wrong shapes.")
        return Basic.__new__(cls, variable, mean, cov)


class Gaussian(Noise):
    """Normally distributed noise, whose higher moments are known too."""


class Expectation(Expr):
    """`Expectation(f, Noise(w, mean, cov), ...)`: the mean of a polynomial f in independent noises."""

    is_commutative = True

    def __new__(cls, function: Any, *noises: Noise) -> Any:
        if not noises or not all(isinstance(noise, Noise) for noise in noises):
            raise ValueError("Write Expectation(expression, Noise(w, mean, cov), ...).")
        variables = [noise.args[0] for noise in noises]
        if len(set(variables)) < len(variables) or any(p.has(*variables) for n in noises for p in n.args[1:]):
            raise ValueError("Noises in one Expectation are independent; nest two for a conditional one.")
        function = sympify(function, strict=True)
        return Basic.__new__(MatrixExpectation if shape_of(function) else Expectation, function, *noises)

    @property
    def free_symbols(self) -> set[Basic]:
        return set().union(*(a.free_symbols for a in self.args)) - {n.args[0] for n in self.args[1:]}

    def _latex(self, printer: Any) -> str:
        over = ", ".join(printer._print(noise.args[0]) for noise in self.args[1:])
        return rf"\mathbb{{E}}_{{{over}}}\left[{printer._print(self.args[0])}\right]"


class MatrixExpectation(Expectation, MatrixExpr):
    """What `Expectation` returns for a matrix."""

    is_commutative = False

    @property
    def shape(self) -> Any:
        return shape_of(self.args[0])


class PositiveSemidefinite(Boolean):
    """The statement that a square matrix is symmetric and x' M x >= 0 for every x."""

    strict = False

    def __new__(cls, matrix: Any) -> "PositiveSemidefinite":
        matrix = sympify(matrix, strict=True)
        shape = shape_of(matrix)
        if shape is None or shape[0] != shape[1]:
            raise ValueError(f"{cls.__name__} takes a square matrix; got {matrix}.")
        return Basic.__new__(cls, matrix)

    def _latex(self, printer: Any) -> str:
        return printer._print(self.args[0]) + (r" \succ 0" if self.strict else r" \succeq 0")


class PositiveDefinite(PositiveSemidefinite):
    """The statement that a square matrix is symmetric and x' M x > 0 for every x other than 0."""

    strict = True


class ForAll(Boolean):
    """`ForAll(statement, (index, first, last), ...)`, with the innermost index first, as in a Sum."""

    def __new__(cls, statement: Any, *limits: Any) -> Any:
        return Basic.__new__(cls, statement, *(Tuple(*each) for each in limits)) if limits else statement

    @property
    def free_symbols(self) -> set[Basic]:
        return set(free(self))

    def _sympystr(self, printer: Any) -> str:
        ranges = ", ".join("{} = {}..{}".format(*map(printer._print, each)) for each in self.args[:0:-1])
        return f"{printer._print(self.args[0])} for {ranges}"

    def _latex(self, printer: Any) -> str:
        ranges = (r"{} = {}, \dots, {}".format(*map(printer._print, each)) for each in self.args[:0:-1])
        return printer._print(self.args[0]) + r" \text{ for } " + r";\ ".join(ranges)


def unnest(node: Basic) -> tuple[Basic, Symbol, Basic, Basic]:
    """A binder's body and outermost index, with that index's limits."""
    function, *inner, outer = node.args
    if len(outer) != 3:
        raise ValueError(f"{node} has no range for {outer[0]}; write (index, first, last).")
    return (bind(type(node), function, *inner) if inner else function), *outer


def bind(kind: type, function: Basic, *limits: Any) -> Basic:
    """Build a Sum or the like as it stands. SymPy's constructors would rearrange a Piecewise inside it."""
    node = Basic.__new__(kind, function, *(Tuple(*each) for each in limits))
    if kind in (Sum, Product):
        node.is_commutative = function.is_commutative
    return node


@functools.lru_cache(maxsize=2**14)
def free(node: Basic) -> frozenset[Symbol]:
    """The scalar symbols that are free in a node. The name of an array or a matrix isn't one."""
    if isinstance(node, Symbol):
        return frozenset([node])
    if isinstance(node, (*BINDERS, ForAll)):
        function, index, low, high = unnest(node)
        return free(function) - {index} | free(low) | free(high)
    arguments = node.args[1:] if isinstance(node, Indexed | MatrixSymbol) else node.args
    found = frozenset().union(*map(free, arguments))
    return found - {noise.args[0] for noise in node.args[1:]} if isinstance(node, Expectation) else found


def shape_of(node: Basic) -> tuple[Basic, Basic] | None:
    """A matrix's rows and columns, or None for a scalar. SymPy doesn't know that a Sum can be a matrix."""
    if isinstance(node, Sum | Pow):
        return shape_of(node.args[0])
    if isinstance(node, Derivative):
        return shape_of(node.variables[0]) or shape_of(node.expr)
    if isinstance(node, Add | Mul):
        shapes = [shape for shape in map(shape_of, node.args) if shape]
        return (shapes[0][0], shapes[-1][1]) if shapes else None
    return (S(node.shape[0]), S(node.shape[1])) if isinstance(node, MatrixExpr | MatrixBase) else None


def family(node: Basic) -> Any:
    """The array of an entry, the function of a value, or the symbol itself."""
    return node.base if isinstance(node, Indexed) else node.func if isinstance(node, AppliedUndef) else node


@functools.lru_cache(maxsize=2**14)
def nodes(node: Basic) -> tuple[Basic, ...]:
    """The node and everything in it, but for the names of arrays and matrices."""
    arguments = node.args[1:] if isinstance(node, Indexed | MatrixSymbol) else node.args
    return (node, *(inner for argument in arguments for inner in nodes(argument)))
