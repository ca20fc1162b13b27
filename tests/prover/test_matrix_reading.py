"""SymPy's matrix expressions as sums of words, before any hypothesis is used."""

import itertools

import pytest
from sympy import (
    Derivative,
    Dummy,
    Eq,
    HadamardProduct,
    Identity,
    Inverse,
    MatAdd,
    MatMul,
    MatPow,
    MatrixSymbol,
    OneMatrix,
    Rational,
    S,
    Transpose,
    ZeroMatrix,
    exp,
    sqrt,
)
from sympy import Determinant as det
from sympy import Trace as tr
from sympy.matrices.expressions.matexpr import MatrixElement

from bellproof.derivations.prover import Expectation, Gaussian, Noise, calculus
from bellproof.derivations.prover.matrices.reading import shown
from bellproof.derivations.prover.matrices.words import minus
from bellproof.derivations.prover.work import Stuck
from tests.prover.matrix_symbols import I, J, P, Q, W, ones, reader, single, z, zero
from tests.prover.situations import read, split_of, when
from tests.prover.symbols import A, B, C, G, K, M, N, R, X, a, b, e, i, m, n, u, v

GIVEN = (a > 0, K >= 2)
first, second = Dummy("a"), Dummy("a")
ve, ee, ze = tr(v.T * e), tr(e.T * e), tr(z.T * e)


def mean(f, kind=Gaussian):
    return Expectation(f, kind(e, 0, W))


SAME = [
    (MatAdd(A, A, ZeroMatrix(n, n)), 2 * A),
    (MatMul(A + C, I, M), A * M + C * M),
    (Transpose(A * P), P * A.T),
    (MatMul(a - a, A), ZeroMatrix(n, n)),
    (OneMatrix(n, m), MatMul(ones, OneMatrix(1, m))),
    (OneMatrix(1, n), Transpose(ones)),
    (OneMatrix(1, 1), S.One),
    (MatrixElement(v.T * e, 0, 0), ve),
    (exp(tr(single)), exp(MatrixElement(single, 0, 0))),
    (tr(v.T * v - MatMul(v.T, I, v)), S.Zero),
    (tr(I), n),
    (tr(MatMul(a, J)), a * m),
    (MatPow(A, 0), I),
    (MatPow(A, 3), MatMul(A, A, A)),
    (MatPow(A, 50), MatMul(A**25, A**25)),
    (MatPow(A, -2), MatMul(A.I, A.I)),
    (MatPow(A, N + 1), MatMul(A**N, A)),
    (MatPow(A, N), MatMul(MatPow(A, N - 1), A)),
    (MatPow(A, K), MatMul(MatPow(A, K - 2), A, A)),
    (MatPow(A, N**2 + 2), MatMul(A ** (N**2), A, A)),
    (MatPow(a * Identity(1), N), a**N),
    (Inverse(single), 1 / tr(single)),
    (Inverse(MatMul(a, A, C)), C.I * A.I / a),
    (Inverse(MatMul(a, I)), I / a),
    (Inverse(Inverse(A + C)), A + C),
    (Inverse(Transpose(Inverse(A))), A.T),
    (Inverse(A.T + C.T), Transpose(Inverse(A + C))),
    (Inverse(P + Q), Transpose(Inverse(P + Q))),
    (Inverse(2 * A + 2 * C), Inverse(A + C) / 2),
    (det(single), tr(single)),
    (tr(MatMul(ones, ones.T, v, v.T)), tr(MatMul(ones.T, v)) ** 2),
    (tr(Inverse(B * G)) * det(I + B * G), tr(Inverse(B * G)) * det(J + G * B)),
    (det(ZeroMatrix(n, n)), S.Zero),
    (det(MatMul(a, I)), a**n),
    (det(MatMul(a, A)), a**n * det(A)),
    (det(A * C), det(C) * det(A.T)),
    (det(Inverse(A + C)), 1 / det(A + C)),
    (det(I + 2 * v * e.T), 1 + 2 * ve),
    (det(I + 2 * B * G), det(J + 2 * G * B)),
    (tr(A.I) * det(A + C), tr(A.I) * det(A) * det(I + A.I * C)),
    (Derivative(tr(A * X), X), A.T),
    (Derivative(tr(A * X.T) ** 2 + tr(X), X), 2 * tr(A * X.T) * A + I),
    (Derivative(v.T * A * v, v), (A + A.T) * v),
    (Derivative(tr(G * B), B), G.T),
    (Derivative(tr(A), v), zero),
    (Derivative(single * single, single), 2 * single),
    (Derivative(tr(A * P), P), A.T),
    (Expectation(A * e + z, Noise(e, v, W)), A * v + z),
    (mean(A * e * e.T * C, Noise), A * W * C),
    (mean(e.T), zero.T),
    (mean(3 * a * e.T * A * e, Noise), 3 * a * tr(A * W)),
    (mean(ve * ze * tr(A) ** 2, Noise), tr(v.T * W * z) * tr(A) ** 2),
    (mean(ve**2, Noise), tr(v.T * W * v)),
    (mean(A * e * ve), A * W * v),
    (mean(ve * e.T * A), v.T * W * A),
    (mean(ve * A), ZeroMatrix(n, n)),
    (mean(ve**3), S.Zero),
    (mean(ve**8), 105 * tr(v.T * W * v) ** 4),
    (mean(ve**2 * ze**2), tr(v.T * W * v) * tr(z.T * W * z) + 2 * tr(v.T * W * z) ** 2),
    (mean(tr(e.T * A * e) * tr(e.T * C * e)), tr(A * W) * tr(C * W) + tr(A * W * (C + C.T) * W)),
    (mean(ee**3), tr(W) ** 3 + 6 * tr(W) * tr(W**2) + 8 * tr(W**3)),
    (mean(e * e.T * A * e * e.T), W * (A + A.T) * W + tr(A * W) * W),
    (Expectation(tr(e.T * B * u) ** 2, Gaussian(e, 0, W), Gaussian(u, 0, J)), tr(B.T * W * B)),
    (Expectation(e * z.T, Noise(e, v, W), Noise(z, ones, W)), v * ones.T),
    (mean(Expectation(z * e.T, Noise(z, A * e, Q))), A * W),
    (MatAdd(mean(e), e), e),
    (mean(ee * tr(A.I)), tr(W) * tr(A.I)),
]

DIFFERENT = [
    (A * C, C * A),
    (A.T, A),
    (tr(MatrixSymbol("A*C", n, n)), tr(A * C)),
    (det(A + first * C), det(A + second * C)),
    ((A + first * C) ** N, (A + second * C) ** N),
    (A**K, A**N),
    (Inverse(A), Transpose(Inverse(A))),
    (Inverse(A + 2 * C), Inverse(A + C)),
    (Inverse(MatMul(A.I, B, G)), A),
    (det(B * G), det(G * B)),
    (det(2 * I + B * G), det(2 * J + G * B)),
    (det(I + A * C + M), det(I + A * C)),
    (det(I + A * C), 1 + tr(A * C)),
    (det(A + C), det(A)),
    (det(A + C), det(C)),
    (det(I + A), det(A)),
    (tr(OneMatrix(n, n)), tr(OneMatrix(m, m))),
]

REFUSED = [
    HadamardProduct(A, C),
    MatPow(A, Rational(1, 2)),
    MatPow(A, N + Rational(1, 2)),
    MatPow(A, 51),
    MatPow(A, -51),
    MatPow(A, -N),
    MatPow(A, N - 2),
    MatPow(A, i),
    Inverse(MatAdd(A, -A)),
    MatrixElement(A, 0, 0),
    MatrixElement(single, i, 0),
    exp(A),
    Derivative(tr(X * X), X, X),
    Derivative(tr(a * A), a),
    Derivative(A * v, v),
    Expectation(a * A, Noise(a, 0, 1)),
    Expectation(single * single, Noise(single, 0, Identity(1))),
    mean(ve**3, Noise),
    mean(e * ve**2, Noise),
    mean(ve**9),
    mean(1 / ve),
    mean(sqrt(ee)),
    mean(exp(ve)),
    mean(Inverse(I + e * e.T)),
    mean(Inverse(I + ve * A)),
    mean((I + e * v.T) ** N),
    mean(det(A + v * e.T)),
    mean(when(ve > 0, ve)),
]


@pytest.mark.parametrize(("lhs", "rhs"), SAME)
def test_the_same(lhs, rhs):
    matrices = reader(*GIVEN)
    assert not minus(matrices(rhs), matrices(lhs))


@pytest.mark.parametrize(("lhs", "rhs"), DIFFERENT)
def test_different(lhs, rhs):
    matrices = reader(*GIVEN)
    assert minus(matrices(lhs), matrices(rhs))


@pytest.mark.parametrize("node", REFUSED)
def test_refused(node):
    with pytest.raises(Stuck):
        reader(*GIVEN)(node)


def test_how_words_are_shown():
    assert shown(reader()(A * C.T + 2 * a * A + I)) == "I + (2*a)*A + A*C.T"
    assert shown({}) == "0"


def test_the_factors_of_an_invertible_product_are_inverted_only_if_square():
    matrices = reader()
    (((letter,), _),) = matrices(Inverse(B * G)).items()
    assert letter.inverts == matrices(B * G)


def test_only_what_is_known_to_be_invertible_is_inverted():
    matrices = reader()
    matrices.invertible = {A}
    assert matrices(A.I) and matrices(MatPow(C, 0))
    with pytest.raises(Stuck, match="invertible"):
        matrices(C.I)


def test_a_case_that_does_not_depend_on_the_noise_is_asked_for():
    assert split_of(reader(), mean(when(b > 0, ve))) == (read(b), "positive")


def test_a_definition_is_read_once_and_outside_any_expectation():
    matrices = reader()
    matrices.definitions[z] = A * e
    assert matrices(mean(z + e)) == matrices(A * e)
    assert matrices(z) is matrices(z)


def test_the_determinant_of_a_power():
    matrices = reader()
    case = split_of(matrices, det(A**N))[0]
    assert case == matrices.scalar(det(A))


@pytest.mark.parametrize(
    ("zeros", "lhs", "rhs", "equal"),
    [
        ([], MatMul(ones.T, ones), n, True),
        ([], MatMul(A + C, (A + C) ** N), MatMul((A + C) ** N, A + C), True),
        ([], Transpose((2 * P + 3 * Q) ** N), (2 * P + 3 * Q) ** N, True),
        ([], MatMul(A.I, A, C, C.I), I, True),
        ([], MatMul(A, A**N), MatMul(A**N, A), True),
        ([], MatMul((B * G) ** N, B), MatMul(B, (G * B) ** N), True),
        ([], Transpose(A**N), MatPow(A.T, N), True),
        ([], MatPow(a * A, N), MatMul(a**N, A**N), True),
        ([A * v - a * v], A**N * v, a**N * v, True),
        ([v.T * A - v.T], v.T * A**N, v.T, True),
        ([A * C - C * A], A**N * C, C * A**N, True),
        ([A * v - v - e], A**N * v, A * v, False),
        ([], A**N * C, C * A**N, False),
        ([], (A * C) ** N, (C * A) ** N, False),
        ([A - C], A**N, C**m, False),
        ([], MatMul(R**N, G, A**N), R * G * A, False),
    ],
)
def test_what_reading_makes_known(zeros, lhs, rhs, equal):
    matrices = reader(*GIVEN)
    algebra = matrices.algebra
    for each in zeros:
        algebra.relate(matrices(each))
    gap = minus(matrices(lhs), matrices(rhs))
    while algebra.learn(0):
        pass
    matrices.relate_powers()
    while algebra.learn(3):
        pass
    assert (not algebra.reduced(gap)) == equal
    assert all(x.cols == y.rows for word in algebra.rules for x, y in itertools.pairwise(word))


def test_a_size_that_is_1_makes_a_scalar():
    matrices = reader(Eq(m, 1))
    assert matrices(R * G * B) == matrices(tr(R) * tr(B * G))


def test_a_change_that_is_not_linear_in_the_direction_gives_no_gradient(monkeypatch):
    monkeypatch.setattr(calculus, "slope", lambda *_: exp(tr(calculus.Direction(n, n))))
    with pytest.raises(Stuck):
        reader()(Derivative(tr(X), X))
