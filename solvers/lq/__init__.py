"""Linear-quadratic control and filtering: x' = A x + B u + w, y = C x + v, and u = -K x."""

from bellproof.solvers.lq.regulator import Regulator, lqr, lqr_gain, riccati_step

__all__ = [
    "Regulator",
    "lqr",
    "lqr_gain",
    "riccati_step",
]
