"""Adaptive LQR: least squares, the robust certificate, and the rates of regret."""

from sympy import Derivative, Eq, Expr, Identity, MatrixSymbol, Max, Rational, Sum, Trace, sqrt, symbols

from bellproof.derivations import Cited, Claim, NearMiss, at_least, at_most, equals, instances, present

n, m, d, N = symbols("n m d N", integer=True, positive=True)  # states, inputs, their sum, samples


def form(vector: Expr, matrix: Expr) -> Expr:
    """The number v' M v."""
    return Trace(vector.T * matrix * vector)


def square(matrix: Expr) -> Expr:
    """The sum of the squared entries."""
    return Trace(matrix.T * matrix)


# Least squares. Column t of Z is (x_t, u_t), of Y the next state, and of E the noise; Theta is [A B].

Z, Y, E = MatrixSymbol("Z", d, N), MatrixSymbol("Y", n, N), MatrixSymbol("E", n, N)
Theta = MatrixSymbol("Theta", n, d)
estimate = Y * Z.T * (Z * Z.T).inv()
notation = {MatrixSymbol("Thetahat", n, d): estimate}

least_squares_gradient = Claim(
    "least-squares-gradient",
    "The squared error's gradient vanishes at the least-squares estimate",
    Derivative(square(Y - Theta * Z) / 2, Theta),
    equals((Theta * Z - Y) * Z.T, "the gradient of a quadratic form"),
    equals((Theta - estimate) * Z * Z.T, "take out Z Z'"),
    notation=notation,
)

least_squares_optimal = Claim(
    "least-squares-optimal",
    "No model fits the data better than least squares",
    square(Y - Theta * Z),
    equals(square(Y - estimate * Z) + square((Theta - estimate) * Z), "the residual is orthogonal to Z"),
    at_least(square(Y - estimate * Z), "a square isn't negative"),
    notation=notation,
)

least_squares_error = Claim(
    "least-squares-error",
    "The estimate's error is the noise, regressed on the data",
    estimate - Theta,
    equals(E * Z.T * (Z * Z.T).inv(), "substitute the dynamics"),
    given=[Eq(Y, Theta * Z + E)],
    notation=notation,
)

G, z = MatrixSymbol("G", d, d), MatrixSymbol("z", d, 1)  # Z Z' so far, and one more column

recursive_least_squares = Claim(
    "recursive-least-squares",
    "One more sample changes the inverse by rank one",
    (G + z * z.T).inv(),
    equals(
        G.inv() - G.inv() * z * (Identity(1) + z.T * G.inv() * z).inv() * z.T * G.inv(),
        "the Sherman-Morrison formula",
    ),
)

# The robust certificate. The true system is within eps_a of A and eps_b of B, so that under u = -K x the
# next state is L x + w, where w = w_a + w_b, |w_a| <= eps_a |x| and |w_b| <= eps_b |K x|.

A, B, K = MatrixSymbol("A", n, n), MatrixSymbol("B", n, m), MatrixSymbol("K", m, n)
P, Q, R = MatrixSymbol("P", n, n), MatrixSymbol("Q", n, n), MatrixSymbol("R", m, m)
x, w, w_a, w_b = (MatrixSymbol(name, n, 1) for name in ("x", "w", "w_a", "w_b"))
a, b = symbols("a b", positive=True)  # the multipliers
eps_a, eps_b = symbols("epsilon_a epsilon_b", nonnegative=True)
L = A - B * K

# The certificate is that [[M11, M12], [M12', M22]] and P are positive definite.
M11 = P - Q - eps_a**2 / a * Identity(n) - K.T * (R + eps_b**2 / b * Identity(m)) * K - L.T * P * L
M12 = -L.T * P
M22 = Identity(n) / (a + b) - P

certificate = form(x, M11) + 2 * Trace(x.T * M12 * w) + form(w, M22)
allowance = eps_a**2 / a * square(x) + eps_b**2 / b * square(K * x)
decrease = form(x, P) - form(L * x + w, P) - form(x, Q + K.T * R * K)
notation = {MatrixSymbol("M_11", n, n): M11, MatrixSymbol("M_22", n, n): M22, MatrixSymbol("L", n, n): L}

robust_disturbance = Claim(
    "robust-disturbance",
    "The multipliers bound what any system in the set can add",
    square(w_a + w_b) / (a + b),
    equals(
        square(w_a) / a + square(w_b) / b - square(b * w_a - a * w_b) / (a * b * (a + b)),
        "complete the square",
    ),
    at_most(square(w_a) / a + square(w_b) / b, "a square isn't negative"),
    at_most(allowance, "the two radii"),
    given=[square(w_a) <= eps_a**2 * square(x), square(w_b) <= eps_b**2 * square(K * x)],
)

robust_certificate = Claim(
    "robust-certificate",
    "The certificate's quadratic form is the fall in x'Px, less the stage cost and the slack",
    certificate,
    equals(decrease - (allowance - square(w) / (a + b)), "multiply out, and collect (L x + w)' P (L x + w)"),
    given=[Eq(P.T, P)],
    notation=notation,
)

robust_cost_bound = Claim(
    "robust-cost-bound",
    "Under a certificate, the fall in x'Px pays for each step of every system in the set",
    decrease,
    equals(certificate + allowance - square(w) / (a + b), "robust-certificate"),
    at_least(certificate, "robust-disturbance"),
    at_least(0, "the certificate is positive"),
    given=[Eq(P.T, P), square(w) / (a + b) <= allowance, certificate >= 0],
    notation=notation,
)

worst = M22.inv() * P * L * x

robust_worst_disturbance = Claim(
    "robust-worst-disturbance",
    "Completing the square in w turns the certificate into a Riccati inequality",
    certificate,
    equals(form(x, M11 - M12 * M22.inv() * M12.T) + form(w - worst, M22), "the Schur complement"),
    given=[Eq(P.T, P)],
    notation=notation,
)

# Rates. An epoch of T steps explores with variance T^-e. That costs T^(1 - e), and leaves a parameter
# error of (T^(1 - e))^(-1/2). A robust gain loses the error each step, and a certainty-equivalent one its
# square (gain-excess-cost).

T = symbols("T", positive=True)
e = symbols("e", real=True)
half, third = Rational(1, 2), Rational(1, 3)
error = 1 / sqrt(T ** (1 - e))

robust_exponent = Claim(
    "robust-exponent",
    "With a robust gain, no exploration rate beats the exponent 2/3",
    Max(1 - e, (1 + e) / 2),
    at_least(third * (1 - e) + 2 * third * (1 + e) / 2, "a maximum is at least an average"),
    near_misses=[NearMiss("None beats 3/4", at_least(Rational(3, 4)))],
)

robust_rate = Claim(
    "robust-rate",
    "Exploration variance T^(-1/3) gives a robust gain regret T^(2/3)",
    T ** (1 - e) + T * error,
    equals(2 * T ** (2 * third), "both terms have that exponent"),
    given=[Eq(e, third)],
)

certainty_equivalence_exponent = Claim(
    "certainty-equivalence-exponent",
    "With certainty equivalence, no exploration rate beats the exponent 1/2",
    Max(1 - e, e),
    at_least(half, "a maximum is at least an average"),
)

certainty_equivalence_rate = Claim(
    "certainty-equivalence-rate",
    "Exploration variance T^(-1/2) gives certainty equivalence regret T^(1/2)",
    T ** (1 - e) + T * error**2,
    equals(2 * sqrt(T), "both terms have that exponent"),
    given=[Eq(e, half)],
)

certainty_equivalence_error = Claim(
    "certainty-equivalence-error",
    "Certainty equivalence's parameter error falls as T^(-1/4)",
    error,
    equals(T ** Rational(-1, 4), "the square root of the exploration's total variance"),
    given=[Eq(e, half)],
    near_misses=[NearMiss("The slides' overlay: as T^(-1/2)", equals(1 / sqrt(T)))],
)

i, rho = symbols("i", integer=True), symbols("rho", positive=True)  # rho is 2 to the exponent

doubling_epochs = Claim(
    "doubling-epochs",
    "With doubling epochs, the total regret is within a constant of the last epoch's",
    Sum(rho**i, (i, 0, N)),
    equals((rho ** (N + 1) - 1) / (rho - 1), "a geometric sum"),
    at_most(rho / (rho - 1) * rho**N, "drop the 1"),
    given=[rho > 1],
)

MATNI = "Matni and others (2019), From self-tuning regulators to reinforcement learning and back again"
SETTING = ["a stabilisable system with Gaussian noise", "a stabilising first gain", "doubling epochs"]

robust_regret = Cited(
    "robust-regret",
    "Robust adaptive LQR has regret of order T^(2/3)",
    "With high probability, and up to logarithms, the parameter error is of order T^(-1/3) and the regret "
    "of order T^(2/3).",
    hypotheses=[*SETTING, "exploration variance of order T^(-1/3)"],
    reference=f"{MATNI}, Section V.B",
    check=instances.robust_loss,
)

certainty_equivalence_regret = Cited(
    "certainty-equivalence-regret",
    "Certainty equivalence has regret of order T^(1/2)",
    "With high probability, and up to logarithms, the parameter error is of order T^(-1/4) and the regret "
    "of order T^(1/2).",
    hypotheses=[*SETTING, "a small enough first error", "exploration variance of order T^(-1/2)"],
    reference=f"{MATNI}, Section V.C",
    check=instances.certainty_equivalence_loss,
)


if __name__ == "__main__":
    present(__file__)
