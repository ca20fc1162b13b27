"""The Riccati recursion and its stabilising fixed point."""

import numpy as np

from bellproof.checks.formula import Side, exact, numeric
from bellproof.checks.kinds import Array, Case, Coefficients, Symmetric
from bellproof.checks.specification import Specification, Variant
from bellproof.checks.specs.common import fixing, transposing

RICCATI = Side("lq", "riccati-step")
GAIN = Side("lq", "lqr-gain")

PROBLEM = {
    "A": Coefficients("n", "n"),
    "B": Coefficients("n", "m"),
    "Q": Symmetric("n", "n", definite=False),
    "R": Symmetric("m", "m"),
}
SIZES = {"n": (3, 6), "m": (3, 4)}
SLOWEST_MODE = 0.95
LARGEST_COST = 500
"""Problems nearer than these to having no solution are left out: rounding would decide them."""


def _estimate(A: Array, B: Array, Q: Array, R: Array) -> Array:
    """A first guess at the stabilising solution. `stabilising` holds it against the claim."""
    from scipy.linalg import solve_discrete_are

    scale = np.abs(R).max()
    return scale * solve_discrete_are(1.0 * A, 1.0 * B, Q / scale, R / scale)


def well_posed(A: Array, B: Array, Q: Array, R: Array) -> bool:
    """Whether a stabilising solution exists, with room to spare."""
    try:
        P = _estimate(A, B, Q, R)
        closed_loop = A - B @ np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A)
        settles = np.abs(np.linalg.eigvals(closed_loop)).max() < SLOWEST_MODE
    except (np.linalg.LinAlgError, ValueError):
        return False
    residual = np.abs(Q + A.T @ P @ closed_loop - P).max()
    return bool(settles and max(np.abs(P).max(), 1e10 * residual) < LARGEST_COST * np.abs(R).max())


def stabilising(A: Array, B: Array, Q: Array, R: Array) -> Array:
    """The fixed point P of the proved Riccati step whose closed loop is stable, to the last bits of a float.

    Newton's method, with each residual taken exactly from the claim's expression.
    """
    from scipy.linalg import solve_discrete_lyapunov

    P = _estimate(*map(numeric, (A, B, Q, R)))
    for _ in range(8):
        point = exact((P + P.T) / 2)
        residual = numeric(RICCATI(P=point, A=A, B=B, Q=Q, R=R) - point)
        closed_loop = numeric(A - B @ GAIN(P=point, A=A, B=B, R=R))
        if np.abs(np.linalg.eigvals(closed_loop)).max() >= 1:
            break
        correction = solve_discrete_lyapunov(closed_loop.T, residual)
        P = numeric(point) + correction
        if np.abs(correction).max() <= 1e-10 * max(np.abs(P).max(), np.abs(numeric(R)).max()):
            return exact((P + P.T) / 2)
    raise ValueError("The Riccati step has no stabilising fixed point here.")


def _lqr_gain(c: Case) -> Array:
    return GAIN(P=stabilising(**c), A=c["A"], B=c["B"], R=c["R"])


riccati_step = Specification(
    "riccati_step",
    RICCATI.id,
    {"P": Symmetric("n", "n"), **PROBLEM},
    lambda c: RICCATI(**c),
    returns=("P",),
    sizes=SIZES,
    traced_sizes=({"n": 1, "m": 1},),
    matrices=lambda: ({name: RICCATI.symbols[name] for name in "PABQR"}, (RICCATI.expression,)),
    faults=(
        transposing("uses A P A' where A' P A belongs", "A"),
        fixing("leaves out Q", Q=0),
        fixing("leaves out the input's term, which makes it a Lyapunov step", B=0),
        Variant(
            "adds the input's term, where it should be subtracted",
            outputs=lambda P, c: 2 * RICCATI(**c | {"B": 0 * c["B"]}) - P,
        ),
    ),
)

lqr_gain = Specification(
    "lqr_gain",
    GAIN.id,
    PROBLEM,
    _lqr_gain,
    returns=("K",),
    sizes={"n": (3, 5), "m": (2, 4)},
    iterative=True,
    admits=lambda c: well_posed(**c),
    conventions={
        "positive_feedback": Variant("the control is u = K x, not u = -K x", outputs=lambda K, _: -K)
    },
    faults=(
        transposing("solves the Riccati equation of A', the filter's", "A"),
        Variant(
            "stops after one Riccati step",
            changes={"formula": lambda c: GAIN(P=c["Q"], A=c["A"], B=c["B"], R=c["R"])},
        ),
        Variant(
            "is right when Q is positive definite, but not otherwise: where Q doesn't charge an unstable "
            "mode, iterating from P = 0 or P = Q finds a root that doesn't stabilise",
            changes={"arguments": {**PROBLEM, "Q": Symmetric("n", "n")}},
        ),
    ),
)

ALL = (riccati_step, lqr_gain)
