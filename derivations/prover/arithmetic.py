"""Exact arithmetic on written-out scalars and matrices, which refuses what isn't defined."""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import sympy as sp
from sympy.polys.matrices import DomainMatrix

from bellproof.derivations.prover import constants
from bellproof.derivations.prover.work import tick

LONGEST_SUM = 20_000
LARGEST_SYMBOLIC = 8
MOST_BITS = 10**6
HOLDING_SIGNS = {"==": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}
Matrix: TypeAlias = sp.ImmutableDenseMatrix


class Undefined(ValueError):
    """The expression has no value at this point, or none that can be found exactly."""


def is_matrix(value: Any) -> bool:
    return isinstance(value, sp.MatrixBase)


def is_constant(value: sp.Basic) -> bool:
    return value.is_Rational or (not value.free_symbols and value.is_number)


def known_sign(value: sp.Basic) -> int:
    found = constants.sign(value)
    if found is None:
        raise Undefined(f"The sign of {value} can't be found exactly.")
    return found


def determinant(matrix: Matrix) -> sp.Basic:
    if all(x.is_Rational for x in matrix):
        return matrix.det(method="bareiss")
    return _minors(matrix)(*[tuple(range(matrix.rows))] * 2)


def _minors(matrix: Matrix) -> Callable[[tuple[int, ...], tuple[int, ...]], sp.Basic]:
    """By Laplace's expansion. SymPy's own methods simplify as they go, which can take minutes."""
    if matrix.rows > LARGEST_SYMBOLIC:
        raise Undefined("A determinant of unknowns is too large to write out.")

    @functools.cache
    def minor(rows: tuple[int, ...], columns: tuple[int, ...]) -> sp.Basic:
        terms = (
            (-1) ** at * matrix[rows[0], j] * minor(rows[1:], columns[:at] + columns[at + 1 :])
            for at, j in enumerate(columns)
        )
        tick(4 ** len(rows))
        return sp.Add(*terms) if rows else sp.S.One

    return minor


def inverse(matrix: Matrix) -> Matrix:
    if all(x.is_Rational for x in matrix):
        field = DomainMatrix.from_Matrix(matrix).to_field()
        if field.det():
            return Matrix(field.inv().to_Matrix())
    elif not is_constant(divisor := determinant(matrix)) or known_sign(divisor):
        minor, others = _minors(matrix), [(*range(i), *range(i + 1, matrix.rows)) for i in range(matrix.rows)]
        return Matrix(*matrix.shape, lambda i, j: (-1) ** (i + j) * minor(others[j], others[i]) / divisor)
    raise Undefined(f"{matrix.tolist()} has no inverse.")


def power(base: Any, exponent: sp.Basic) -> Any:
    if is_matrix(base):
        if not exponent.is_Integer or abs(exponent) > LONGEST_SUM:
            raise Undefined(f"A matrix has no power {exponent}.")
        return inverse(base) ** -exponent if exponent < 0 else base**exponent
    if (
        exponent.is_Rational
        and base.is_Rational
        and abs(exponent.p) * (base.p * base.q).bit_length() > MOST_BITS
    ):
        raise Undefined("A power is too large to write out.")
    if not (exponent.is_Integer and exponent >= 0) and is_constant(base) and is_constant(exponent):
        side = known_sign(base)
        if (side == 0 and known_sign(exponent) < 0) or (side < 0 and not exponent.is_Integer):
            raise Undefined(f"({base})**({exponent}) is not a real number.")
    return base**exponent


def total(parts: list[Any]) -> Any:
    matrices = [part for part in parts if is_matrix(part)]
    if not matrices:
        return sp.Add(*parts)
    if any(part != 0 for part in parts if not is_matrix(part)):
        raise ValueError("A scalar is added to a matrix; take the Trace of a 1 x 1 matrix to get a scalar.")
    return functools.reduce(operator.add, matrices)


def subtract(left: Any, right: Any) -> Any:
    """Of two sides, where a 1 x 1 matrix may face a scalar."""
    if is_matrix(left) != is_matrix(right):
        left, right = (x[0, 0] if is_matrix(x) and x.shape == (1, 1) else x for x in (left, right))
    return total([left, -right])


def extreme(kind: type, parts: list[sp.Basic]) -> sp.Basic:
    if not parts:
        raise Undefined("An empty set has no maximum or minimum.")
    if not all(map(is_constant, parts)):
        return kind(*dict.fromkeys(parts), evaluate=False)
    return functools.reduce(lambda a, b: a if (known_sign(a - b) > 0) == (kind is sp.Max) else b, parts)


def is_semidefinite(matrix: Matrix, strict: bool) -> bool:
    """By symmetric elimination."""
    if any(known_sign(x) for x in matrix - matrix.T):
        return False
    while matrix.rows:
        pivot, row = known_sign(matrix[0, 0]), matrix[0, 1:]
        if pivot < 0 or (pivot == 0 and (strict or any(known_sign(x) for x in row))):
            return False
        matrix = matrix[1:, 1:] - row.T * row / matrix[0, 0] if pivot and row.cols else matrix[1:, 1:]
    return True


def compare(relation: str, left: Any, right: Any) -> Any:
    if right is sp.oo and relation == "<":  # what has a value is finite
        return sp.true
    difference = subtract(left, right)
    if is_matrix(difference):
        if relation in ("==", "!="):
            return (sp.And if relation == "==" else sp.Or)(
                *(compare(relation, x, sp.S.Zero) for x in difference)
            )
        if difference.shape != (1, 1):
            raise ValueError("Matrices have no order; write PositiveSemidefinite(A - B).")
        difference = difference[0, 0]
    if is_constant(difference):
        return sp.S(known_sign(difference) in HOLDING_SIGNS[relation])
    return sp.Rel(difference, 0, relation, evaluate=False)
