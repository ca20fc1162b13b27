"""Claims about matrices by the proof alone, so that no numerical audit hides an unsound rule."""

import pytest
from sympy import (
    BlockMatrix,
    Derivative,
    Ge,
    Gt,
    Identity,
    Inverse,
    Le,
    Lt,
    MatAdd,
    MatMul,
    MatPow,
    Ne,
    Product,
    Sum,
    Transpose,
    ZeroMatrix,
    exp,
)
from sympy import Determinant as det
from sympy import Eq as Evaluated
from sympy import Trace as tr

from bellproof.derivations.prover import PositiveDefinite as PD
from bellproof.derivations.prover import PositiveSemidefinite as PSD
from bellproof.derivations.prover.conditions import conditions
from bellproof.derivations.prover.matrices import claims
from bellproof.derivations.prover.matrices.claims import MatrixClaim
from bellproof.derivations.prover.tactics.situation import by_cases
from bellproof.derivations.prover.work import Stuck, allowance
from tests.prover.matrix_symbols import I, J, P, Q, W, ones, single, z, zero
from tests.prover.situations import read, situation, when
from tests.prover.symbols import A, B, C, G, K, M, N, R, X, a, e, i, m, n, u, v

O = ZeroMatrix(n, n)
blocks = BlockMatrix([[A, B], [G, R]])
row, column = BlockMatrix([[v.T, u.T]]), BlockMatrix([[v], [u]])


def Eq(lhs, rhs):
    return Evaluated(lhs, rhs, evaluate=False)


def attempt(case, claim, *given):
    known = [*given, *(c for each in (claim, *given) for c in conditions(each, read.integers))]
    if isinstance(claim, PSD):
        sides = claim.args[0], "≻" if claim.strict else "⪰", ZeroMatrix(*claim.args[0].shape)
    else:
        sides = claim.lhs, claim.rel_op.replace("==", "="), claim.rhs
    return MatrixClaim(case, read.integers, known).proves(*sides)


def argued(*statements):
    with allowance(400_000):
        return by_cases(situation(), lambda case: attempt(case, *statements))


TRUE = [
    (Eq(det(X), det(A) * det(C)), Eq(X, A * C)),
    (Eq(det(X), det(A) * det(C)), Eq(A * C, X)),
    (Eq(det(C), det(M)), Eq(A, C), Eq(A, M)),
    (Eq(det(P + A), det(P.T + A)), Eq(P, P.T)),
    (Eq(det(P + A), det(P.T + A)), Eq(P.T, P)),
    (Eq((A + v * e.T).I, A.I - A.I * v * e.T * A.I / (1 + tr(e.T * A.I * v))),),
    (Eq(MatMul(Sum(i, (i, 1, K)), A), K * (K + 1) / 2 * A),),
    (Eq(row * BlockMatrix([[A.I * v], [u]]), v.T * A.I * v + u.T * u),),
    (PSD(P * A), PSD(P * A), Eq(P.T, P)),
    (PSD(A), PSD(A.T)),
    (Ge((1 + tr(A) ** 2) * tr((v - e + z).T * (v - e + z)), 0),),
    (Gt(tr((A - C + M).T * (A - C + M)), -1),),
    (Eq(A.T, A), Eq(A, A.T)),
    (Eq(A.T, A), PSD(A)),
    (Eq(A.T + C.T, A + C), PSD(A + C)),
    (Eq(X * v, A * C * v), Eq(X, A * M), Eq(C, M)),
    (Eq(A * X, X + v * v.T), Eq(A * X - v * v.T, X)),
    (Eq(A, A * M * C), Eq(A, X * C), Eq(X, A * M)),
    (Eq(C, M), Eq(A, C), Eq(A, M)),
    (Eq(v, e), Eq(A * v, A * e), Ne(det(A), 0)),
    (Eq(v, e), Eq(A * v, A * e), Gt(det(A), 0)),
    (Eq(MatMul(Inverse(A.T), A.T), I), Ne(det(A), 0)),
    (Eq(A.I - C.I, A.I * (C - A) * C.I),),
    (Eq((I + B * G).I * B, B * (J + G * B).I),),
    (Eq((A.I + C.I).I, A * (A + C).I * C),),
    (Eq(v, (I - A).I * e), Eq(v, e + A * v)),
    (Eq(tr(B * (B.T * B).I * B.T), m),),
    (Eq(tr(P * W), tr(Q * X)), Eq(P, Q + A.T * P * A), Eq(X, W + A * X * A.T)),
    (Eq(tr(v.T * v) * A, A), Eq(v.T * v, Identity(1))),
    (Eq(tr(A) * C, 2 * C), Eq(tr(A * M), 2), Eq(A * M, A)),
    (Eq(A**N * ones, ones), Eq(A * ones, ones)),
    (Eq((X * A * X.I) ** N, X * A**N * X.I),),
    (Eq(det(A**N), det(A) ** N),),
    (Eq(row * column, tr(v.T * v) + tr(u.T * u)),),
    (Eq(blocks * column, BlockMatrix([[A * v + B * u], [G * v + R * u]])),),
    (Eq(MatPow(blocks, 2) * column, blocks * blocks * column),),
    (Eq(G * v, -R * u), Eq(blocks * column, 0)),
    (Ge(tr(row * column), 0, evaluate=False),),
    (PSD(BlockMatrix([[A.T * A]])),),
    (PSD(P), PD(P)),
    (PD(P), PD(P), PSD(P)),
    (PD(P), PSD(P), PD(P)),
    (PD(P), PSD(P - Q), PD(Q)),
    (PSD(Q.I - P.I), PD(Q), PSD(P - Q)),
    (PSD(C.T * (P - A.T * P * A) * C), PSD(P - A.T * P * A)),
    (PD(2 * I - 2 * A.T * A + W), PSD(I - A.T * A), PD(W)),
    (PSD(A * C + X * M), PSD(A * C), PSD(X * M)),
    (PSD(A), PSD(2 * A)),
    (PSD(A * C * X), Eq(A * C * X, M.T * M)),
    (PSD(tr(single) * I), PSD(single)),
    (PD(single), PD(single)),
    (Le(-tr(v.T * v), 0),),
    (Lt(-tr(v.T * v), 1),),
    (Gt(tr(P), 0), PD(P)),
    (Ne(tr(P), 0), PD(P)),
    (Gt(det(P), 0), PD(P)),
    (Ge(det(A.T * Q * A + Q), 0), PSD(Q)),
    (Ge(tr(P) * tr(Q), 0), PSD(P), PSD(Q)),
    (Ge(tr(A) ** 2 * tr((v - e).T * (v - e)), 0),),
    (Ge(exp(tr(P * Q)), 1), PSD(P), PSD(Q)),
    (Le(tr(v.T * e) ** 2, tr(v.T * v) * tr(e.T * e)),),
]

FALSE = [
    (Eq(A.T, A), Eq(A, Transpose(A * C))),
    (Eq(A.T, A), Ne(A, C)),
    (Eq(A.T - C.T, A - C), Ne(A - C, M)),
    (PSD(P), PSD(-P), Eq(P.T, P)),
    (Eq(A.T, A), Eq(A, C.T)),
    (Eq(A.T, A), Eq(A * C, C.T * A.T)),
    (Eq(B * G, I), Eq(G * B, J)),
    (Eq(A, C), Ne(A, C)),
    (Eq(A, C), Eq(A * v, C * v)),
    (Eq(v, zero), Eq(A * v, zero), Eq(det(A), 0)),
    (Eq(v, zero), Eq(A * v, zero), Ge(det(A), 0)),
    (Eq(v, zero), Eq(A * v, zero), Ne(det(A), 1)),
    (Eq(v, zero), Eq(A * v, zero), Ne(tr(A), 0)),
    (Eq(v * (1 + when(a > 0, tr(A.I))), zero), Eq(A * v, zero)),
    (Eq(A.I * v + e, zero),),
    (Eq(A.I * C, C * A.I),),
    (Eq(tr(A) * v + tr(C) * e, zero), Eq(tr(A), 0)),
    (Eq(blocks * column, BlockMatrix([[A * v + B * u], [G * v]])),),
    (Eq(tr(A), 0), PSD(A * C)),
    (Ne(A.T * A, O),),
    (Ne(tr(v.T * v), 0),),
    (Ne(tr(v.T * v) + a, 0), a >= 0),
    (Ne(tr(v.T * v) - 1, 0),),
    (Le(tr((A - C) * M), tr((A - C).T * M)), PSD(MatAdd(A, A, -C))),
    (PSD(P), PSD(P + Q), PSD(Q)),
    (PSD(P), PSD(-P)),
    (PSD(P), PSD(P * Q), PSD(Q)),
    (PSD(P * Q), PSD(P), PSD(Q)),
    (PSD(A), PSD(A * C)),
    (PD(P), PSD(P)),
    (PD(P - Q), PSD(P - Q)),
    (PD(single), PSD(single)),
    (Le(tr(v.T * v), 0),),
    (Lt(-tr(v.T * v), 0),),
    (Gt(tr(P), 0), PSD(P)),
    (Gt(det(P), 0), PSD(P)),
    (Ge(det(A.T * A + A.T * C + C.T * C), 0),),
    (Ge(tr(v.T * v), 1),),
    (Ge(tr(v.T * v) * tr(A), 0),),
    (Ge(tr(v.T * v), tr(z.T * z) ** 2),),
    (Ge(tr(v.T * e) ** 2, tr(v.T * v) * tr(e.T * e)),),
]


@pytest.mark.parametrize("statements", TRUE)
def test_true(statements):
    assert argued(*statements)


@pytest.mark.parametrize("statements", FALSE)
def test_false(statements):
    assert not argued(*statements)


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        (Eq(MatMul(Sum(1, (i, K, N)), blocks), (N - K + 1) * blocks), "beside a sum"),
        (Eq(MatMul(Product(2, (i, K, N)), blocks), blocks), "beside a sum"),
        (Eq(Derivative(row * column, v), v), "a derivative"),
        (Eq(Inverse(blocks), blocks), "inverse or determinant"),
        (Eq(det(blocks), det(A)), "inverse or determinant"),
        (PSD(BlockMatrix([[A.T * A, B], [B.T, J]])), "sign of a BlockMatrix"),
    ],
)
def test_what_has_no_rule_for_blocks(claim, words):
    with pytest.raises(Stuck, match=words):
        attempt(situation(), claim)


def test_the_proof_says_what_it_used_and_what_is_left():
    case = situation()
    assert attempt(case, PSD(A.T * A))
    assert case.methods == ["multiplying out the matrices", "completing squares"]
    claim = MatrixClaim(case, read.integers, [Eq(A * C, I)])
    assert not claim.proves(A * C + M, "=", I)
    assert claim.remainder == "M"


def prepared(*known):
    claim = MatrixClaim(situation(), read.integers, list(known))
    claim._read_hypotheses()
    return claim


def test_named_semidefinite_matrices_come_before_every_other_letter():
    claim = prepared(PSD(A * C), PSD(C * M), PSD(M * X))
    ranks = {letter.rank for (letter,) in claim.semidefinite}
    assert len(ranks) == 3 and max(ranks) < 0


def test_a_goal_is_reduced_again_only_after_a_new_rule(monkeypatch):
    claim, calls = prepared(Eq(A * C, I), Eq(C * M, I)), []
    claim.read.relate_powers = lambda: calls.append(len(claim.algebra.rules))
    A_, M_ = claim.read(A), claim.read(M)
    assert list(claim._forms(M_)) == [M_, M_, A_]
    assert calls == [4]
    monkeypatch.setattr(claims, "MOST_RULES", 3)
    claim = prepared(Eq(A * C, I), Eq(X * M, I))
    list(claim._forms({}))
    assert len(claim.algebra.rules) == 3


def test_scalars_are_not_argued_about_while_a_number_is_left_or_before_any_rule(monkeypatch):
    asked = []
    monkeypatch.setattr(claims, "proves_zero", lambda _, poly: asked.append(poly))
    claim = prepared()
    assert not claim._is_zero(claim.read(a * A + C))
    assert not claim._is_zero(claim.read(a * A))
    assert asked == [read(a)]


def test_multiplying_by_what_a_leading_letter_inverts(monkeypatch):
    claim = prepared(Ne(det(A), 0), Ne(det(C), 0))
    rules, read_matrix = claim.algebra.rules, claim.read
    rules[next(iter(read_matrix(C * A * v)))] = read_matrix(e)
    gap = read_matrix(A.I * C.I * e - v)
    assert [claim._vanishes_when_multiplied(gap, depth) for depth in range(3)] == [False, False, True]
    assert claim._vanishes_when_multiplied(read_matrix((A.I * C.I * e - v).T), 2)
    assert not claim._vanishes_when_multiplied(read_matrix(A.I * C.I * z - v), 2)
    assert not claim._vanishes_when_multiplied(read_matrix(M * C * A * v - M * e + z), 2)
    monkeypatch.setattr(claims, "MOST_MULTIPLIED", 2)
    assert not claim._vanishes_when_multiplied(gap, 2)
