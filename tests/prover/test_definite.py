"""Sums of squares of matrices. P is definite, Q is semidefinite and W is only symmetric."""

import itertools

import pytest
from sympy import Inverse, MatMul, Trace

from bellproof.derivations.prover.algebra.facts import SIGNS
from bellproof.derivations.prover.algebra.terms import ONE
from bellproof.derivations.prover.matrices.definite import Squares
from bellproof.derivations.prover.matrices.words import order, rotations
from tests.prover.matrix_symbols import F, I, J, P, Q, W, reader, z
from tests.prover.situations import read
from tests.prover.symbols import A, B, C, G, M, a, b, c, e, m, v

H = P + Q
NONE, SEMIDEFINITE, DEFINITE = range(3)


def squares(matrices):
    known = {next(iter(matrices(matrix))): definite for matrix, definite in ((P, True), (Q, False))}
    sign = matrices.algebra.context.sign
    return Squares(matrices.algebra, known, lambda poly, relation: sign(poly) <= SIGNS[relation])


def shown_to_be(matrix, cyclic):
    matrices = reader(a > 0, b >= 0)
    terms = matrices(matrix)
    if cyclic:
        traces, value = matrices.algebra.traces, matrices.scalar(Trace(matrix))
        terms = {word: value.linear_in(atom)[0] for atom, word in traces.items() if atom in value.atoms}
    return sum(squares(matrices).shows(terms, strict, cyclic) for strict in (False, True))


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        (P, DEFINITE),
        (I, DEFINITE),
        (a * P + Q, DEFINITE),
        (Q, SEMIDEFINITE),
        (b * P, SEMIDEFINITE),
        (A.T * P * A, SEMIDEFINITE),
        (B * B.T, SEMIDEFINITE),
        (v * v.T, SEMIDEFINITE),
        (W, NONE),
        (A, NONE),
        (c * P, NONE),
        (P - Q, NONE),
        (P - A.T * A, NONE),
        (A.T * W * A, NONE),
        (A.T * P * C + C.T * P * A, NONE),
        (P * Q + Q * P, NONE),
        (A.T * A + A.T * C + C.T * C, NONE),
        (A.T * A + A.T * C + C.T * A, NONE),
        (A.T * A + 2 * (A.T * C + C.T * A) + 4 * C.T * C, SEMIDEFINITE),
        (5 * A.T * A + 11 * (A.T * C + C.T * A) + 24 * C.T * C, NONE),
        (A.T * A + A.T * C + C.T * A + b * C.T * C, NONE),
        (A.T * C + C.T * A - A.T * A - C.T * C, NONE),
        (2 * (A.T * C + C.T * A) - A.T * A - 4 * C.T * C, NONE),
        ((A + C + M).T * (A + C + M), SEMIDEFINITE),
        ((A + C).T * (A + C) + (A + M).T * (A + M) - (C + M).T * (C + M) / 2, NONE),
        ((A * C + M * W).T * (A * C + M * W) + W * M.T * A * A.T * M * W, SEMIDEFINITE),
        ((A * C + M * W).T * (A * C + M * W) + C.T * A.T * M * M.T * A * C, SEMIDEFINITE),
        ((A - I).T * P * (A - I), SEMIDEFINITE),
        ((A - I).T * P * (A - I) + P, DEFINITE),
        ((A - I).T * Q * (A - I) + Q, SEMIDEFINITE),
        (I + W + W * W, DEFINITE),
        (Inverse(H), DEFINITE),
        (Inverse(Q), DEFINITE),
        (Inverse(W), NONE),
        (Inverse(P + A), NONE),
        (MatMul(Inverse(P + A).T, Inverse(P + A)), SEMIDEFINITE),
        (P - P * H.I * P, SEMIDEFINITE),
        (I + P - P * H.I * P, DEFINITE),
        (2 * P - 2 * P * H.I * P, SEMIDEFINITE),
        (P - 2 * P * H.I * P, NONE),
        (P - P * (P + W).I * P, NONE),
        (I - B * (B.T * B).I * B.T, SEMIDEFINITE),
        (P.I - H.I, SEMIDEFINITE),
        (H.I - P.I, NONE),
        (P + P.I - 2 * I, SEMIDEFINITE),
        (P + P.I + 2 * I, DEFINITE),
        (P + P.I - 3 * I, NONE),
        (W + W.I - 2 * I, NONE),
        (2 * I - P - P.I, NONE),
        (P - (P.I + G.T * G).I, SEMIDEFINITE),
        (A.T * P.I * A + C.T * P * C + A.T * C + C.T * A, SEMIDEFINITE),
        (B.T * P.I * B + F * P * F.T - B.T * F.T - F * B, SEMIDEFINITE),
        ((A + 2 * C).T * (I - B * (B.T * B + J).I * B.T) * (A + 2 * C), SEMIDEFINITE),
        (A.T * P * A + C.T * P * C - A.T * P * H.I * P * A - 2 * C.T * P * H.I * P * C, NONE),
        (A.T * P * A - A.T * P * H.I * P * A + A.T * H.I * C + C.T * H.I * A, NONE),
    ],
)
def test_a_matrix(matrix, expected):
    assert shown_to_be(matrix, cyclic=False) == expected


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        (P, DEFINITE),
        (Q, SEMIDEFINITE),
        (A * A.T * P, SEMIDEFINITE),
        (P * Q, SEMIDEFINITE),
        (A.T * P * A * Q, SEMIDEFINITE),
        (c * P * Q, NONE),
        (P * W, NONE),
        (P * A, NONE),
        (A * A, NONE),
        (P * Q * A * A.T, NONE),
        (A.T * P * C * Q, NONE),
        (A.T * A + 2 * A.T * C + C.T * C, SEMIDEFINITE),
        (A.T * A + 3 * A.T * C + 2 * C.T * C, NONE),
        (v.T * P * v - 2 * v.T * P * e + e.T * P * e, SEMIDEFINITE),
        (P.I - H.I, SEMIDEFINITE),
        (H.I - P.I, NONE),
        (v.T * (P - P * H.I * P) * v, SEMIDEFINITE),
        ((v + 2 * e).T * (P - P * H.I * P) * (v + 2 * e), SEMIDEFINITE),
        (v.T * P.I * v + e.T * P * e - 2 * v.T * e, SEMIDEFINITE),
        (v.T * P.I * v + e.T * P * e - 3 * v.T * e, NONE),
        (A.T * P.I * A - z * z.T, NONE),
    ],
)
def test_a_trace(matrix, expected):
    assert shown_to_be(matrix, cyclic=True) == expected


def test_two_rotations_of_one_word_add_up():
    matrices = reader()
    (word,) = matrices(A.T * P * A)
    least, *_, last = sorted(rotations(word), key=order)
    assert not squares(matrices).shows({least: -ONE * 2, last: ONE}, cyclic=True)


@pytest.mark.parametrize(("middle", "holds"), [(Q, True), (W, False)])
def test_cauchy_schwarz_needs_a_semidefinite_middle(middle, holds):
    matrices = reader()
    vv, ee, ve = (matrices.scalar(Trace(x.T * middle * y)) for x, y in ((v, v), (e, e), (v, e)))
    gaps = list(squares(matrices).cauchy_schwarz(matrices.algebra.traces[ve.atom]))
    assert (vv * ee - ve * ve in gaps) == holds
    assert matrices.scalar(Trace(v.T * v) * Trace(e.T * middle * middle * e)) - ve * ve in gaps
    assert all(gaps)


def test_cauchy_schwarz_is_not_taken_against_an_identity_of_unknown_size():
    matrices = reader()
    for matrix in (A, A.T * A):
        trace = matrices.scalar(Trace(matrix))
        assert not list(squares(matrices).cauchy_schwarz(matrices.algebra.traces[trace.atom]))


def test_each_inverse_takes_a_step():
    matrices = reader()
    one, two = matrices(P - P * H.I * P), matrices(P.I - H.I)
    shows = squares(matrices).shows
    assert [shows(one, depth=depth) for depth in range(2)] == [False, True]
    assert [shows(two, depth=depth) for depth in range(3)] == [False, False, True]


def test_only_what_fits_stands_for_the_product_with_an_inverse():
    matrices = reader()
    terms = matrices(B.T * P.I * B + F * A * F.T)
    lowers = list(squares(matrices)._without_inverse(terms, cyclic=False))
    assert len(lowers) == 2
    for word in (word for lower in lowers for word in lower):
        assert word[0].rows == word[-1].cols == read(m)
        assert all(x.cols == y.rows for x, y in itertools.pairwise(word))
