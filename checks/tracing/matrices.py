"""A whole matrix, of symbolic size, that records what is done to it."""

from collections.abc import Callable, Mapping
from functools import reduce
from operator import matmul
from typing import Any

import numpy as np
import sympy as sp

from bellproof.checks.tracing.scalars import Scalar, Untraceable, expression_of, refusal

Signs = Mapping[sp.MatrixSymbol, bool]
"""The symmetric arguments: True if positive definite, False if only semidefinite."""

_looks_inside = refusal("works on entries, not on whole matrices")


class Length:
    """The length of an axis. It can size an identity, and nothing else can depend on it."""

    __slots__ = ("symbol",)

    def __init__(self, symbol: sp.Basic) -> None:
        self.symbol = symbol

    def __eq__(self, other: object) -> bool:
        return (isinstance(other, Length) and other.symbol == self.symbol) or _looks_inside()

    __index__ = __bool__ = __hash__ = __repr__ = __format__ = _looks_inside
    __lt__ = __le__ = __gt__ = __ge__ = refusal("branches on a size")


class Matrix:
    """A 2-D array or, if `ndim` is 1, a vector held as a column. A `shared` one may not be written to."""

    __slots__ = ("expression", "ndim", "shared", "signs")
    __array_ufunc__ = None

    def __init__(self, expression: sp.MatrixExpr, ndim: int, signs: Signs) -> None:
        self.expression, self.ndim, self.signs = expression, ndim, signs
        self.shared = False

    def _new(self, expression: sp.MatrixExpr, ndim: int, other: "Matrix") -> "Matrix":
        return Matrix(expression, ndim, {**self.signs, **other.signs})

    @property
    def shape(self) -> tuple[Length, ...]:
        return tuple(map(Length, self.expression.shape[: self.ndim]))

    @property
    def size(self) -> Length:
        return self.shape[0] if self.ndim == 1 else _looks_inside()

    @property
    def T(self) -> "Matrix":
        if self.ndim == 1:
            return self
        view = self._new(transposed(self.expression, self.signs), 2, self)
        self.shared = view.shared = True
        return view

    def transpose(self) -> "Matrix":
        return self.T

    def copy(self) -> "Matrix":
        return self._new(self.expression, self.ndim, self)

    def astype(self, dtype: Any) -> "Matrix":
        return self.copy() if dtype is real else _looks_inside()

    def __matmul__(self, other: Any) -> "Matrix":
        if not isinstance(other, Matrix) or self.ndim == other.ndim == 1:
            return _looks_inside()
        if self.ndim == 1:
            return other.T @ self
        return self._new(self.expression * other.expression, other.ndim, other)

    dot = __matmul__

    def __add__(self, other: Any) -> "Matrix":
        if not isinstance(other, Matrix) or (self.ndim, self.expression.shape) != (
            other.ndim,
            other.expression.shape,
        ):
            raise Untraceable("adds arrays of different shapes")
        return self._new(self.expression + other.expression, self.ndim, other)

    def __mul__(self, factor: Any) -> "Matrix":
        return self._new(self.expression * _constant(factor), self.ndim, self)

    def __truediv__(self, divisor: Any) -> "Matrix":
        return self._new(self.expression / (_constant(divisor) or _looks_inside()), self.ndim, self)

    def __neg__(self) -> "Matrix":
        return self * -1

    def __sub__(self, other: Any) -> "Matrix":
        return self + -other

    def _becomes(self, result: "Matrix") -> "Matrix":
        if self.shared or result.expression.shape != self.expression.shape:
            raise Untraceable("writes into an argument, or into an array that has a view")
        self.expression, self.signs = result.expression, result.signs
        return self

    def __iadd__(self, other: Any) -> "Matrix":
        return self._becomes(self + other)

    def __isub__(self, other: Any) -> "Matrix":
        return self._becomes(self - other)

    def __imul__(self, other: Any) -> "Matrix":
        return self._becomes(self * other)

    def __itruediv__(self, other: Any) -> "Matrix":
        return self._becomes(self / other)

    def __imatmul__(self, other: Any) -> "Matrix":
        return self._becomes(self @ other)

    __rmul__ = __mul__
    __eq__ = __ne__ = __bool__ = __hash__ = __repr__ = __format__ = _looks_inside
    __array__ = __getitem__ = __setitem__ = __iter__ = __len__ = _looks_inside


def real(value: Any = 0.0) -> Any:
    """Stands in for `float` and `np.float64`, as a conversion and as a dtype."""
    if isinstance(value, np.ndarray) and value.ndim == 0:  # what an array's sum or maximum comes as
        value = value.item()
    return value if isinstance(value, Scalar) else float(value)


def _constant(value: Any) -> sp.Basic:
    return _looks_inside() if isinstance(value, Matrix | Length) else expression_of(value)


def transposed(expression: sp.MatrixExpr, signs: Signs) -> sp.MatrixExpr:
    """The transpose, with the symmetric arguments left as they are."""
    if isinstance(expression, sp.MatMul | sp.MatAdd):
        parts = [transposed(x, signs) if x.is_Matrix else x for x in expression.args]
        return expression.func(*(parts[::-1] if expression.is_MatMul else parts)).doit(deep=False)
    if isinstance(expression, sp.MatPow):
        return expression.func(transposed(expression.base, signs), expression.exp)
    return expression if expression in signs else expression.T


def definiteness(expression: sp.MatrixExpr, signs: Signs) -> bool | None:
    """True if its form shows it positive definite, False if semidefinite, and None if neither."""
    if expression.is_Identity:
        return True
    if isinstance(expression, sp.MatPow):
        return definiteness(expression.base, signs)
    if isinstance(expression, sp.MatAdd):
        terms = [definiteness(term, signs) for term in expression.args]
        return None if None in terms else any(terms)
    if isinstance(expression, sp.MatMul):
        coefficient, factors = expression.as_coeff_matrices()
        return _product_definiteness(factors, signs) if coefficient.is_positive else None
    return signs.get(expression)


def _product_definiteness(factors: list[sp.MatrixExpr], signs: Signs) -> bool | None:
    """X M X' is semidefinite when M is."""
    if len(factors) <= 1:
        return definiteness(factors[0], signs) if factors else True
    mirrored = transposed(factors[0], signs) == factors[-1]
    return False if mirrored and _product_definiteness(factors[1:-1], signs) is not None else None


def invertible(expression: sp.MatrixExpr, signs: Signs) -> bool:
    """Whether its form shows it invertible: positive definite, or I + G P with G and P semidefinite."""
    if definiteness(expression, signs):
        return True
    rest = (expression - sp.Identity(expression.rows)).doit(deep=False)
    if not rest.is_MatMul:
        return False
    coefficient, factors = rest.as_coeff_matrices()
    return bool(coefficient.is_positive) and any(
        None not in (_product_definiteness(factors[:cut], signs), _product_definiteness(factors[cut:], signs))
        for cut in range(1, len(factors))
    )


def _inverse(matrix: Matrix, definite: bool = False) -> Matrix:
    """SymPy cancels M^-1 M on sight, so the inverse has to be shown to exist here."""
    test = definiteness if definite else invertible
    if not matrix.expression.is_square or not test(matrix.expression, matrix.signs):
        raise Untraceable("inverts a matrix that isn't plainly invertible on every valid input")
    return Matrix(sp.Inverse(matrix.expression), 2, matrix.signs)


def _solve(a: Matrix, b: Matrix, *, assume_a: str = "gen") -> Matrix:
    return _inverse(a, assume_a != "gen") @ b if assume_a in ("gen", "pos", "sym") else _looks_inside()


def _converted(value: Matrix, dtype: Any = None) -> Matrix:
    """`asarray` returns the array itself, or a copy if it held integers: no write may tell the two apart."""
    if not isinstance(value, Matrix) or dtype not in (None, real):
        return _looks_inside()
    value.shared = True
    return value


class _Factor:
    """What `cho_factor` returns, good for `cho_solve` alone."""

    def __init__(self, a: Matrix, lower: bool = False) -> None:
        self._inverse = _inverse(a, definite=True)

    __eq__ = __bool__ = __hash__ = __repr__ = _looks_inside


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "array": lambda value, dtype=real: value.astype(dtype),
    "asarray": _converted,
    "ascontiguousarray": _converted,
    "atleast_1d": _converted,
    "atleast_2d": lambda value: _converted(value) if value.ndim == 2 else _looks_inside(),
    "cho_factor": _Factor,
    "cho_solve": lambda factor, b: factor._inverse @ b,
    "copy": Matrix.copy,
    "dot": matmul,
    "eye": lambda n: Matrix(sp.Identity(n.symbol), 2, {}),
    "identity": lambda n: Matrix(sp.Identity(n.symbol), 2, {}),
    "inv": lambda a: _inverse(a),
    "len": lambda value: value.shape[0],
    "matmul": matmul,
    "multi_dot": lambda factors: reduce(matmul, factors),
    "shape": lambda value: value.shape,
    "solve": _solve,
    "transpose": Matrix.transpose,
}
"""What NumPy's and SciPy's functions of these names do to whole matrices."""
