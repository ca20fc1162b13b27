"""Linear-quadratic control and filtering: x' = A x + B u + w, y = C x + v, and u = -K x."""

from bellproof.solvers.lq.kalman import (
    Estimates,
    KalmanFilter,
    kalman_filter,
    kalman_predict,
    kalman_smoother,
    kalman_update,
)
from bellproof.solvers.lq.regulator import Regulator, lqr, lqr_gain, riccati_step

__all__ = [
    "Estimates",
    "KalmanFilter",
    "Regulator",
    "kalman_filter",
    "kalman_predict",
    "kalman_smoother",
    "kalman_update",
    "lqr",
    "lqr_gain",
    "riccati_step",
]
