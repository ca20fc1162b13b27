import pytest
from sympy import (
    BlockMatrix,
    Derivative,
    Determinant,
    Eq,
    Identity,
    ImmutableMatrix,
    Inverse,
    Le,
    MatrixSymbol,
    Ne,
    OneMatrix,
    Piecewise,
    Sum,
    Trace,
    ZeroMatrix,
    log,
)

from bellproof.derivations.prover import (
    Expectation,
    Gaussian,
    Noise,
    PositiveDefinite,
    PositiveSemidefinite,
    prove,
)
from tests.prover.symbols import A, B, C, G, K, M, R, X, a, beta, e, i, j, m, n, u, v

I, J = Identity(n), Identity(m)
P, Q, W = (MatrixSymbol(name, n, n) for name in "PQW")
F = MatrixSymbol("F", m, n)
ones = OneMatrix(n, 1)
SYMMETRIC = [Eq(P.T, P), Eq(R.T, R)]
POSITIVE = [PositiveSemidefinite(P), PositiveSemidefinite(Q), PositiveDefinite(R)]
H = R + B.T * P * B
gain = H.I * B.T * P * A
riccati = Q + A.T * P * A - A.T * P * B * H.I * B.T * P * A
L = P * G.T * (G * P * G.T + R).I
cost = u.T * R * u + (A * v + B * u).T * P * (A * v + B * u) + v.T * Q * v

IDENTITIES = {
    "rotation": (Trace(A * B * G), Trace(B.T * A.T * G.T), []),
    "Woodbury": ((A + B * R * G).I, A.I - A.I * B * (R.I + G * A.I * B).I * G * A.I, []),
    "Sherman-Morrison": ((A + v * e.T).I, A.I - A.I * v * e.T * A.I / (1 + Trace(e.T * A.I * v)), []),
    "Sherman-Morrison, 1 x 1": (
        (A + v * e.T).I,
        A.I - A.I * v * (Identity(1) + e.T * A.I * v).I * e.T * A.I,
        [],
    ),
    "push-through": ((I + B * G).I * B, B * (J + G * B).I, []),
    "resolvents": (A.I - C.I, A.I * (C - A) * C.I, []),
    "parallel sum": ((A.I + C.I).I, A * (A + C).I * C, []),
    "Hua": ((A + A * C.I * A).I + (A + C).I, A.I, []),
    "Neumann": ((I - beta * A).I, I + beta * A * (I - beta * A).I, []),
    "evaluation": (v, (I - beta * A).I * e, [Eq(v, e + beta * A * v)]),
    "stochastic": ((I - beta * A).I * ones, ones / (1 - beta), [Eq(A * ones, ones)]),
    "Joseph": ((I - L * G) * P * (I - L * G).T + L * R * L.T, (I - L * G) * P, SYMMETRIC),
    "information": ((P.I + G.T * R.I * G).I, P - L * G * P, SYMMETRIC),
    "information gain": ((P.I + G.T * R.I * G).I * G.T * R.I, L, SYMMETRIC),
    "closed loop": (Q + F.T * R * F + (A - B * F).T * P * (A - B * F), riccati, [*SYMMETRIC, Eq(F, gain)]),
    "Riccati, doubling form": (Q + A.T * P * (I + B * R.I * B.T * P).I * A, riccati, SYMMETRIC),
    "completing the square": (cost, v.T * riccati * v + (u + gain * v).T * H * (u + gain * v), SYMMETRIC),
    "Lyapunov duality": (Trace(P * W), Trace(Q * X), [Eq(P, Q + A.T * P * A), Eq(X, W + A * X * A.T)]),
    "orthogonal": (Trace(A * M * A.T), Trace(M), [Eq(A.T * A, I)]),
    "projection": ((B * (B.T * B).I * B.T) ** 2, B * (B.T * B).I * B.T, []),
    "hat trace": (Trace(B * (B.T * B).I * B.T), m, []),
    "quadratic form": (Derivative(v.T * A * v, v), (A + A.T) * v, []),
    "least squares": (Derivative(Trace((X * B - G.T).T * (X * B - G.T)), X), 2 * (X * B - G.T) * B.T, []),
    "stationary input": (Derivative(cost, u), ZeroMatrix(m, 1), [*SYMMETRIC, Eq(u, -gain * v)]),
    "log-determinant": (Derivative(log(Determinant(X)), X), X.I.T, []),
    "along a line": (Derivative(Trace((A + a * C).I), a), -Trace((A + a * C).I * C * (A + a * C).I), []),
    "Sylvester": (Determinant(I + B * G), Determinant(J + G * B), []),
    "power": (A * A**K * M - A**K * M, A**K * (A - I) * M, []),
    "blocks": (
        BlockMatrix([[v.T, u.T]]) * BlockMatrix([[A, B], [G, R]]) * BlockMatrix([[v], [u]]),
        v.T * A * v + v.T * B * u + u.T * G * v + u.T * R * u,
        [],
    ),
    "determinant lemma": (Determinant(A + v * e.T), Determinant(A) * (1 + Trace(e.T * A.I * v)), []),
    "a scalar by its entry": ((v.T * A.I * e)[0, 0], Trace(A.I * e * v.T), []),
    "entries": (Sum(A[i, j] * C[i, j], (i, 0, n - 1), (j, 0, n - 1)), Trace(A.T * C), []),
    "explicit": (
        Inverse(ImmutableMatrix([[a, 1], [0, a]])),
        ImmutableMatrix([[1 / a, -1 / a**2], [0, 1 / a]]),
        [],
    ),
    "noise": (
        Expectation(Trace((v + e).T * P * (v + e)), Noise(e, 0, W)),
        Trace(v.T * P * v) + Trace(P * W),
        [],
    ),
    "covariance": (
        Expectation((A * e + B * u) * (A * e + B * u).T, Noise(e, v, W), Noise(u, 0, R)),
        A * (W + v * v.T) * A.T + B * R * B.T,
        [],
    ),
    "Gaussian quadratic": (
        Expectation(Trace(e.T * P * e) ** 2, Gaussian(e, 0, W)),
        Trace(P * W) ** 2 + 2 * Trace(P * W * P * W),
        SYMMETRIC[:1],
    ),
}

SEMIDEFINITE = {
    "Gram": ((A - C).T * (A - C), []),
    "congruence": (A.T * P * A + G.T * R.I * G, POSITIVE),
    "Riccati": (riccati, POSITIVE),
    "a measurement helps": (L * G * P, POSITIVE),
    "posterior": (P - L * G * P, POSITIVE),
    "monotone": (A.T * P * A - A.T * Q * A, [PositiveSemidefinite(P - Q)]),
    "any gain costs more": (Q + F.T * R * F + (A - B * F).T * P * (A - B * F) - riccati, POSITIVE),
}

ORDERED = {
    "cross term": (2 * Trace(v.T * e), a * Trace(v.T * v) + Trace(e.T * e) / a, [a > 0]),
    "Cauchy-Schwarz": (Trace(v.T * P * e) ** 2, Trace(v.T * P * v) * Trace(e.T * P * e), POSITIVE),
    "two semidefinite": (0, Trace(P * Q), POSITIVE),
    "the best input": (Trace(v.T * riccati * v), Trace(cost), POSITIVE),
    "Lyapunov": (Trace(v.T * A.T * P * A * v), Trace(v.T * P * v), [PositiveSemidefinite(P - A.T * P * A)]),
}


@pytest.mark.parametrize("name", IDENTITIES)
def test_identity(name):
    lhs, rhs, given = IDENTITIES[name]
    result = prove(lhs, rhs, given=given)
    assert result.verdict == "proved", result.reason or result.counterexample
    wrong = rhs + (OneMatrix(*rhs.shape) if rhs.is_Matrix else 1)
    assert prove(lhs, wrong, given=given).verdict == "refuted"


@pytest.mark.parametrize("name", SEMIDEFINITE)
def test_semidefinite(name):
    matrix, given = SEMIDEFINITE[name]
    result = prove(PositiveSemidefinite(matrix), given=given)
    assert result.verdict == "proved", result.reason or result.counterexample
    assert prove(PositiveSemidefinite(-matrix), given=given).verdict == "refuted"
    assert prove(PositiveDefinite(matrix), given=given).verdict == "refuted"


@pytest.mark.parametrize("name", ORDERED)
def test_inequality(name):
    smaller, larger, given = ORDERED[name]
    result = prove(Le(smaller, larger, evaluate=False), given=given)
    assert result.verdict == "proved", result.reason or result.counterexample
    assert prove(Le(larger, smaller, evaluate=False), given=given).verdict == "refuted"


@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [
        (A * C, C * A),
        ((A + C).I, A.I + C.I),
        (Trace(A * C * M), Trace(A * M * C)),
        (Derivative(v.T * A * v, v), 2 * A * v),
        (P - L * G * P, P - P * G.T * L.T),
        (Determinant(2 * A), 2 * Determinant(A)),
    ],
)
def test_what_holds_only_for_scalars_or_symmetric_matrices_is_refuted(lhs, rhs):
    assert prove(lhs, rhs).verdict == "refuted"


def test_counterexamples_meet_nonlinear_hypotheses():
    contraction = [PositiveDefinite(X), PositiveSemidefinite(I - A.T * A)]
    assert prove(PositiveSemidefinite(X - A.T * X * A), given=contraction).verdict == "refuted"
    assert prove(PositiveSemidefinite(P - 2 * Q), given=[*POSITIVE, Eq(P, riccati)]).verdict == "refuted"


def test_invertibility_is_reported():
    result = prove(Inverse(A + C) * A + Inverse(A + C) * C, I)
    assert result.verdict == "proved"
    assert result.conditions == (Ne(Determinant(A + C), 0),)


@pytest.mark.slow
def test_a_matrix_that_is_never_invertible_proves_nothing():
    assert (
        prove(A.I * v, e, given=[Eq(A * v, ZeroMatrix(n, 1)), Eq(Trace(v.T * v), 1)]).verdict == "undecided"
    )


def test_an_inverse_in_one_branch_says_nothing_about_the_other():
    scale = 1 + Piecewise((Trace(A.I), a > 0), (0, True))
    assert prove(v * scale, ZeroMatrix(n, 1), given=[Eq(A * v, ZeroMatrix(n, 1))]).verdict == "refuted"
