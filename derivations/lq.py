"""Linear-quadratic control: x' = A x + B u + w, stage cost x'Qx + u'Ru, and u = -K x."""

from sympy import Derivative, Eq, Expr, Identity, MatrixSymbol, Trace, ZeroMatrix, symbols

from bellproof.derivations import (
    Claim,
    Expectation,
    NearMiss,
    Needs,
    Noise,
    PositiveDefinite,
    PositiveSemidefinite,
    at_least,
    equals,
    present,
)

n, m = symbols("n m", integer=True, positive=True)  # states, inputs
A, B, K = MatrixSymbol("A", n, n), MatrixSymbol("B", n, m), MatrixSymbol("K", m, n)
P, Q, R = MatrixSymbol("P", n, n), MatrixSymbol("Q", n, n), MatrixSymbol("R", m, m)
W, Sigma = MatrixSymbol("W", n, n), MatrixSymbol("Sigma", n, n)  # the noise's covariance, and the state's
x, u, w = MatrixSymbol("x", n, 1), MatrixSymbol("u", m, 1), MatrixSymbol("w", n, 1)
symmetric = [Eq(P.T, P), Eq(Q.T, Q), Eq(R.T, R)]


def form(vector: Expr, matrix: Expr) -> Expr:
    """The number v' M v."""
    return Trace(vector.T * matrix * vector)


def cost_of(K: Expr) -> Expr:
    """The cost matrix of one step under u = -K x, followed by P."""
    return Q + K.T * R * K + (A - B * K).T * P * (A - B * K)


S = R + B.T * P * B
gain = S.inv() * B.T * P * A
riccati = Q + A.T * P * A - A.T * P * B * S.inv() * B.T * P * A
lookahead = form(x, Q) + form(u, R) + form(A * x + B * u, P)
notation = {MatrixSymbol("K^*", m, n): gain, MatrixSymbol("S", m, m): S}

# One step of dynamic programming, from the cost-to-go x'Px

lq_gradient = Claim(
    "lq-gradient",
    "The cost's gradient in the input vanishes at u = -K x",
    Derivative(lookahead, u),
    equals(2 * R * u + 2 * B.T * P * (A * x + B * u), "the gradient of a quadratic form"),
    equals(2 * S * (u + gain * x), "collect the input"),
    given=symmetric,
    notation=notation,
    needs=[Needs("a symmetric P", without=Eq(P.T, P))],
)

lq_optimal_input = Claim(
    "lq-optimal-input",
    "No input costs less than the Riccati step says",
    lookahead,
    equals(form(x, riccati) + form(u + gain * x, S), "complete the square in u"),
    at_least(form(x, riccati), "R + B'PB is positive definite"),
    given=[*symmetric, PositiveSemidefinite(P), PositiveDefinite(R)],
    notation=notation,
    needs=[
        Needs(
            "a positive definite R",
            without=PositiveDefinite(R),
            given=[Eq(R, -Identity(m)), Eq(P, ZeroMatrix(n, n))],
        )
    ],
)

riccati_step = Claim(
    "riccati-step",
    "The Riccati step is the cost of the best gain",
    cost_of(gain),
    equals(Q + A.T * P * A - A.T * P * B * gain - gain.T * B.T * P * A + gain.T * S * gain, "multiply out"),
    equals(riccati, "the last three terms are equal in size"),
    given=symmetric,
    notation=notation,
    near_misses=[
        NearMiss("R alone is inverted", equals(Q + A.T * P * A - A.T * P * B * R.inv() * B.T * P * A)),
        NearMiss("A P A' in place of A' P A", equals(Q + A * P * A.T - A.T * P * B * gain)),
    ],
)

lqr_gain = Claim(
    "lqr-gain",
    "The best gain balances the input's cost against the next state's",
    R.inv() * B.T * P * (A - B * gain),
    equals(gain, "B'PB = (R + B'PB) - R"),
    notation=notation,
    near_misses=[NearMiss("The continuous-time gain serves", gain, equals(R.inv() * B.T * P))],
)

riccati_inverse_form = Claim(
    "riccati-inverse-form",
    "The Riccati step in the form that doubling uses",
    riccati,
    equals(Q + A.T * P * (Identity(n) + B * R.inv() * B.T * P).inv() * A, "Woodbury's identity"),
    notation=notation,
)

gain_excess_cost = Claim(
    "gain-excess-cost",
    "Any other gain costs more, by a square in its error",
    cost_of(K) - riccati,
    equals((K - gain).T * S * (K - gain), "complete the square in K"),
    given=symmetric,
    notation=notation,
)

closed_loop_cost_positive = Claim(
    "closed-loop-cost-positive",
    "A step keeps the cost matrix positive semidefinite",
    PositiveSemidefinite(cost_of(K)),
    given=[*symmetric, PositiveSemidefinite(P), PositiveSemidefinite(Q), PositiveSemidefinite(R)],
)

# Noise

noise = Noise(w, ZeroMatrix(n, 1), W)

noise_adds_trace = Claim(
    "noise-adds-trace",
    "Noise adds a constant to the cost-to-go, so the best input is unchanged",
    Expectation(form(A * x + B * u + w, P), noise),
    equals(form(A * x + B * u, P) + Trace(P * W), "the cross terms have mean zero"),
    given=[Eq(P.T, P), Eq(W.T, W)],
)

L = A - B * K

average_cost_bellman = Claim(
    "average-cost-bellman",
    "tr(P W) and x'Px solve the average-cost Bellman equation",
    form(x, Q) + form(K * x, R) + Expectation(form(L * x + w, P), noise),
    equals(form(x, cost_of(K)) + Trace(P * W), "noise-adds-trace"),
    equals(form(x, P) + Trace(P * W), "P is the gain's cost matrix"),
    given=[*symmetric, Eq(W.T, W), Eq(Q, P - K.T * R * K - L.T * P * L)],
)

average_cost = Claim(
    "average-cost",
    "In the steady state, the mean cost of a step is tr(P W)",
    Trace((Q + K.T * R * K) * Sigma),
    equals(Trace((P - L.T * P * L) * Sigma), "P is the gain's cost matrix"),
    equals(Trace(P * (Sigma - L * Sigma * L.T)), "rotate the trace"),
    equals(Trace(P * W), "the state's covariance is stationary"),
    given=[Eq(Q, P - K.T * R * K - L.T * P * L), Eq(W, Sigma - L * Sigma * L.T)],
    near_misses=[
        NearMiss(
            "It is tr(P Sigma)",
            equals(Trace(P * Sigma)),
            given=[
                Eq(A, Identity(n) / 2),
                Eq(K, ZeroMatrix(m, n)),
                Eq(P, Identity(n)),
                Eq(Sigma, Identity(n)),
            ],
        )
    ],
)


if __name__ == "__main__":
    present(__file__)
