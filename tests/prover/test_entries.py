"""Restating entries of matrices as sums or as traces, against exact values at small sizes."""

import pytest
from sympy import (
    And,
    Derivative,
    Dummy,
    Eq,
    HadamardProduct,
    Identity,
    ImmutableMatrix,
    IndexedBase,
    Inverse,
    MatMul,
    MatPow,
    MatrixExpr,
    MatrixSymbol,
    Ne,
    OneMatrix,
    Rational,
    S,
    Sum,
    Transpose,
    ZeroMatrix,
    exp,
    eye,
)
from sympy import Determinant as det
from sympy import Trace as tr
from sympy.matrices.expressions.matexpr import MatrixElement as at

from bellproof.derivations.prover import Expectation, Noise, PositiveSemidefinite, evaluate
from bellproof.derivations.prover.matrices.entries import (
    as_traces,
    by_entries,
    mentions_entries,
    side_by_side,
    written_out,
)
from bellproof.derivations.prover.notation import ForAll, bind
from bellproof.derivations.prover.work import Stuck
from tests.prover.matrix_symbols import I, single
from tests.prover.symbols import A, B, C, G, a, e, i, j, m, n, v

E = ImmutableMatrix([[1, 2], [3, 4]])
Y = MatrixSymbol("Y", 2, 2)
MATRICES = {
    A: E,
    C: ImmutableMatrix([[5, -7], [11, 13]]),
    B: ImmutableMatrix([[1, 0, 2], [-3, 5, 7]]),
    G: ImmutableMatrix([[2, 1], [0, 3], [4, -5]]),
    v: ImmutableMatrix([2, 3]),
    e: ImmutableMatrix([5, -1]),
    single: ImmutableMatrix([6]),
}
POINT = {n: 2, m: 3, a: 3, i: 0, j: 1}
ARRAYS = {IndexedBase(f"({M.name})"): lambda *place, x=x: x[place] for M, x in MATRICES.items()}
p, q, r = (Dummy(name, integer=True) for name in "pqr")


def summed(body, *indices):
    return bind(Sum, body, *((x, 0, n - 1) if isinstance(x, Dummy) else x for x in indices))


@pytest.mark.parametrize(
    ("node", "value"),
    [
        (at(A, i, j), 2),
        (at(Transpose(A), i, j), 3),
        (at(A + C, j, i), 14),
        (at(MatMul(a, A), i, j), 6),
        (at(MatMul(a, B, G, A), i, j), 3 * (10 * 2 - 9 * 4)),
        (at(I, i, j) + 2 * at(I, j, j), 2),
        (at(OneMatrix(n, m), i, j) + 2 * at(ZeroMatrix(n, m), i, j), 1),
        (at(A, at(I, i, i), i), 3),
        (tr(G * B) ** 2, (10 - 23) ** 2),
        (v.T * e, 7),
        (single, 6),
        (Eq(tr(A), 5), True),
    ],
)
def test_by_entries(node, value):
    restated = by_entries(node)
    assert not restated.has(MatrixExpr)
    assert evaluate(restated, POINT | ARRAYS) == value


def test_an_equation_between_matrices_holds_for_every_entry_and_no_more():
    statement = by_entries(Eq(B, G.T))
    assert isinstance(statement, ForAll)
    equation, (row, *rows), (column, *columns) = statement.args
    assert (rows, columns) == ([0, n - 1], [0, m - 1])
    assert equation.args == (IndexedBase("(B)")[row, column], IndexedBase("(G)")[column, row])
    assert isinstance(by_entries(Eq(A, A, evaluate=False)).args[0], Eq)
    assert row.is_integer and column.is_integer
    assert by_entries(Eq(single, 2 * a, evaluate=False)).args[0].rhs == 2 * a


@pytest.mark.parametrize(
    "node",
    [
        Ne(A, C),
        det(single),
        Derivative(tr(a * A), a),
        PositiveSemidefinite(single),
        Expectation(tr(single), Noise(a, 0, 1)),
        at(A.I, i, j),
        at(HadamardProduct(A, C), i, j),
    ],
)
def test_what_has_no_entries(node):
    with pytest.raises(Stuck):
        by_entries(node)


def test_the_entry_of_a_1_by_1_matrix_is_a_scalar():
    assert mentions_entries(a + at(v, i, 0))
    assert not mentions_entries(tr(A) + at(single, 0, 0))


@pytest.mark.parametrize(
    "node",
    [
        summed(at(A, p, p), p),
        exp(summed(a * at(B, p, q) * at(G, q, p), p, (q, 0, m - 1))),
        summed(at(A, p, q) * at(C, p, q), p, q),
        summed(at(A, p, q) * at(C, q, r) * at(A, p, r), p, q, r),
        summed(at(A, p, q) ** 2, p, q),
        summed((at(v, p, 0) + 2 * at(e, p, 0)) * summed(at(A, p, q) * at(e, q, 0), q), p),
        (v.T * A * C * e)[0, 0],
    ],
)
def test_a_closed_chain_of_entries_is_a_trace(node):
    restated = as_traces(node)
    assert not mentions_entries(restated)
    assert evaluate(restated, POINT | MATRICES) == evaluate(node, POINT | MATRICES)


@pytest.mark.parametrize(
    "node",
    [
        at(A, i, j),
        summed(at(A, p, p), (p, 1, n - 1)),
        summed(at(A, p, p), (p, 0, n - 2)),
        summed(at(A, i, i), (i, 0, n - 1)),
        summed(at(A, p, p), p, (i, 1, 2)),
        summed(at(A, p, p), p, q),
        summed(at(A, p, p), p, p),
        summed(at(A, p, p) + 1, p),
        summed(at(A, p, p) ** 2, p),
        summed(at(A, p, q) ** 3, p, q),
        summed(2 ** at(A, p, p), p),
        summed(p * at(A, p, p), p),
        summed(at(p * A, p, p), p),
        summed(at(A, p, 0) * at(C, 0, p), p),
        summed(at(A, p, p) * at(C, q, q), p, q),
        summed(at(v, p, 0), p),
        summed(summed(at(A, p, q), q) * at(C, q, p), p),
    ],
)
def test_any_other_sum_of_entries_is_left(node):
    assert as_traces(node) == node


@pytest.mark.parametrize(
    ("node", "value"),
    [
        (MatMul(2, E, E) + Identity(2), [[15, 20], [30, 45]]),
        (MatMul(OneMatrix(1, 2), Transpose(E)) + ZeroMatrix(1, 2), [[3, 7]]),
        (Inverse(E), [[-2, 1], [Rational(3, 2), -S.Half]]),
        (Transpose(E), [[1, 3], [2, 4]]),
        (MatPow(E, 2), [[7, 10], [15, 22]]),
        (MatPow(E, 0), [[1, 0], [0, 1]]),
        (MatPow(ImmutableMatrix([[0, 0], [1, 0]]), 0), [[1, 0], [0, 1]]),
        (MatPow(ImmutableMatrix([[2]]), -20), [[Rational(1, 2**20)]]),
        (ImmutableMatrix([[tr(E), det(E)]]), [[5, -2]]),
        (exp(at(Inverse(E), 0, 1)), exp(1)),
        (det(ImmutableMatrix(2 * eye(6))), 64),
        (at(Y, 0, 1), IndexedBase("(Y)")[0, 1]),
        (Ne(det(E), a), Ne(-2, a)),
        (Eq(tr(E), a), Eq(5, a, evaluate=False)),
    ],
)
def test_written_out(node, value):
    assert written_out(node) == (ImmutableMatrix(value) if isinstance(value, list) else value)


def test_an_equation_between_explicit_matrices():
    y = IndexedBase("(Y)")
    expected = And(Eq(y[0, 0], 1), Eq(y[0, 1], 2), Eq(y[1, 0], 3), Eq(y[1, 1], 4))
    assert written_out(Eq(Y, E, evaluate=False)) == expected
    assert isinstance(written_out(Eq(ImmutableMatrix([1]), Identity(1), evaluate=False)), Eq)
    assert side_by_side(E, 0) == [(1, 0), (2, 0), (3, 0), (4, 0)]
    assert side_by_side(a, 2) == [(a, 2)]


@pytest.mark.parametrize(
    "node",
    [
        tr(A),
        MatrixSymbol("Z", 2, n),
        MatPow(E, n),
        MatPow(E, S.Half),
        MatPow(E, 21),
        MatPow(E, -21),
        det(ImmutableMatrix(eye(7))),
        at(Y, i, 0),
        Ne(Y, E, evaluate=False),
        PositiveSemidefinite(E),
        HadamardProduct(Y, E),
    ],
)
def test_what_can_not_be_written_out(node):
    with pytest.raises(Stuck):
        written_out(node)
