"""The Kalman filter and smoother, and the separation principle: x' = A x + B u + w and y = C x + v."""

from sympy import Eq, Expr, Identity, MatrixSymbol, Trace, ZeroMatrix, symbols

from bellproof.derivations import (
    Claim,
    Expectation,
    NearMiss,
    Noise,
    PositiveDefinite,
    PositiveSemidefinite,
    at_least,
    equals,
    present,
)

n, p, k = symbols("n p k", integer=True, positive=True)  # states, outputs, inputs
A, C, I = MatrixSymbol("A", n, n), MatrixSymbol("C", p, n), Identity(n)
W, V = MatrixSymbol("W", n, n), MatrixSymbol("V", p, p)
m, P = MatrixSymbol("m", n, 1), MatrixSymbol("P", n, n)  # the state's mean and covariance
x, w, y, v = (
    MatrixSymbol("x", n, 1),
    MatrixSymbol("w", n, 1),
    MatrixSymbol("y", p, 1),
    MatrixSymbol("v", p, 1),
)
state, motion, sensor = Noise(x, m, P), Noise(w, ZeroMatrix(n, 1), W), Noise(v, ZeroMatrix(p, 1), V)


def symmetric(*matrices: Expr) -> list[Eq]:
    """Each of these equals its transpose."""
    return [Eq(matrix.T, matrix) for matrix in matrices]


def outer(vector: Expr) -> Expr:
    """The matrix v v'."""
    return vector * vector.T


def form(vector: Expr, matrix: Expr) -> Expr:
    """The number v' M v."""
    return Trace(vector.T * matrix * vector)


# Prediction

predicted = A * P * A.T + W

kalman_predict_mean = Claim(
    "kalman-predict-mean",
    "The predicted mean",
    Expectation(A * x + w, state, motion),
    equals(A * m, "the noise has mean zero"),
    given=symmetric(P, W),
)

kalman_predict_cov = Claim(
    "kalman-predict-cov",
    "The predicted covariance",
    Expectation(outer(A * x + w - A * m), state, motion),
    equals(predicted, "the state and the noise are independent"),
    given=symmetric(P, W),
    near_misses=[NearMiss("A' P A, as in control", equals(A.T * P * A + W))],
)

# The update m + G (y - C m), first with any gain G

G = MatrixSymbol("G", n, p)
innovation = C * x + v - C * m
S = C * P * C.T + V
gain = P * C.T * S.inv()
updated = P - gain * C * P
information = P.inv() + C.T * V.inv() * C
notation = {MatrixSymbol("L", n, p): gain, MatrixSymbol("S", p, p): S}


def joseph(G: Expr) -> Expr:
    """The error's covariance after an update with this gain."""
    return (I - G * C) * P * (I - G * C).T + G * V * G.T


innovation_cov = Claim(
    "kalman-innovation",
    "The innovation's covariance",
    Expectation(outer(innovation), state, sensor),
    equals(S, "the state and the noise are independent"),
    given=symmetric(P, V),
)

joseph_form = Claim(
    "kalman-joseph",
    "Joseph's form gives the error's covariance for any gain",
    Expectation(outer(x - m - G * innovation), state, sensor),
    equals(joseph(G), "the error is (I - G C)(x - m) - G v"),
    given=symmetric(P, V),
    near_misses=[NearMiss("So does the short form", equals((I - G * C) * P))],
)

kalman_gain_optimal = Claim(
    "kalman-gain-optimal",
    "The Kalman gain minimises the mean squared error",
    Trace(joseph(G)),
    equals(Trace(updated) + Trace((G - gain) * S * (G - gain).T), "complete the square in G"),
    at_least(Trace(updated), "the innovation's covariance is positive definite"),
    given=[*symmetric(P, V), PositiveSemidefinite(P), PositiveDefinite(V)],
    notation=notation,
)

kalman_orthogonality = Claim(
    "kalman-orthogonality",
    "The Kalman error is uncorrelated with the innovation",
    Expectation((x - m - gain * innovation) * innovation.T, state, sensor),
    equals(P * C.T - gain * S, "kalman-innovation"),
    equals(ZeroMatrix(n, p), "the gain's definition"),
    given=symmetric(P, V),
    notation=notation,
)

kalman_update_cov = Claim(
    "kalman-update-cov",
    "At the Kalman gain, Joseph's form is the short one",
    joseph(gain),
    equals(updated, "multiply out"),
    given=symmetric(P, V),
    notation=notation,
)

kalman_information = Claim(
    "kalman-information",
    "An observation adds to the inverse covariance",
    information.inv(),
    equals(updated, "Woodbury's identity"),
    notation=notation,
)

kalman_gain_posterior = Claim(
    "kalman-gain-posterior",
    "The gain, from the updated covariance",
    updated * C.T * V.inv(),
    equals(gain, "C P C' is the innovation's covariance less V"),
    notation=notation,
    near_misses=[NearMiss("The prior covariance serves", P * C.T * V.inv(), equals(gain))],
)

kalman_update_mean = Claim(
    "kalman-update-mean",
    "The updated mean weights the prior and the observation by their precisions",
    information.inv() * (P.inv() * m + C.T * V.inv() * y),
    equals(updated * (P.inv() * m + C.T * V.inv() * y), "kalman-information"),
    equals(m + gain * (y - C * m), "kalman-gain-posterior"),
    notation=notation,
)

kalman_duality = Claim(
    "kalman-duality",
    "An update and a prediction are a Riccati step for the transposed system",
    A * joseph(gain) * A.T + W,
    equals(W + A * P * A.T - A * P * C.T * S.inv() * C * P * A.T, "kalman-update-cov"),
    given=symmetric(P, V),
    notation=notation,
)

# The smoother's backward step, from the next state's smoothed mean and covariance

m_s, P_s = MatrixSymbol("m_s", n, 1), MatrixSymbol("P_s", n, n)
J = P * A.T * predicted.inv()
notation = {MatrixSymbol("J", n, n): J}

kalman_smoother_mean = Claim(
    "kalman-smoother-mean",
    "Smoothing treats the next state as an observation of this one",
    (P.inv() + A.T * W.inv() * A).inv() * (P.inv() * m + A.T * W.inv() * m_s),
    equals(m + J * (m_s - A * m), "kalman-update-mean, with A for C and W for V"),
    notation=notation,
)

kalman_smoother_cov = Claim(
    "kalman-smoother-cov",
    "The smoothed covariance: what the next state leaves unknown, and its own uncertainty",
    (I - J * A) * P * (I - J * A).T + J * W * J.T + J * P_s * J.T,
    equals(P + J * (P_s - predicted) * J.T, "kalman-update-cov, with A for C and W for V"),
    given=symmetric(P, W),
    notation=notation,
)

# Separation. The next estimate is A m + B u + G e, where the innovation e has covariance E whatever the
# input. X is the cost matrix of the deterministic problem.

B, u, e = MatrixSymbol("B", n, k), MatrixSymbol("u", k, 1), MatrixSymbol("e", p, 1)
Q, R, X, E = (
    MatrixSymbol("Q", n, n),
    MatrixSymbol("R", k, k),
    MatrixSymbol("X", n, n),
    MatrixSymbol("E", p, p),
)
H = R + B.T * X * B
K = H.inv() * B.T * X * A
riccati = Q + A.T * X * A - A.T * X * B * K
traces = Trace(Q * P) + Trace(X * G * E * G.T)
notation = {MatrixSymbol("K", k, n): K, MatrixSymbol("H", k, k): H}

belief_cost = Claim(
    "belief-cost",
    "A quadratic cost under a belief is the mean's cost and a trace",
    Expectation(form(x, Q), state),
    equals(form(m, Q) + Trace(Q * P), "the cross terms have mean zero"),
    given=symmetric(P, Q),
)

separation = Claim(
    "separation",
    "The LQR gain acts on the estimate, and uncertainty adds traces that no input changes",
    Expectation(
        form(x, Q) + form(u, R) + form(A * m + B * u + G * e, X), state, Noise(e, ZeroMatrix(p, 1), E)
    ),
    equals(form(m, Q) + form(u, R) + form(A * m + B * u, X) + traces, "belief-cost, twice"),
    equals(form(m, riccati) + form(u + K * m, H) + traces, "complete the square in u"),
    given=symmetric(P, Q, R, X, E),
    notation=notation,
    near_misses=[
        NearMiss("The slides' value, with no traces", equals(form(m, riccati) + form(u + K * m, H)))
    ],
)

xhat, position, push = symbols("xhat x w", real=True)

separation_scalar = Claim(
    "separation-scalar",
    "With every constant 1, one step and a terminal cost come to 3 xhat^2 / 2 + 3",
    Expectation(
        position**2 + (xhat / 2) ** 2 + (position - xhat / 2 + push) ** 2,
        Noise(position, xhat, 1),
        Noise(push, 0, 1),
    ),
    equals(3 * xhat**2 / 2 + 3, "the input is -xhat / 2"),
    near_misses=[NearMiss("The slides' value", equals(3 * xhat**2 / 2))],
)


if __name__ == "__main__":
    present(__file__)
