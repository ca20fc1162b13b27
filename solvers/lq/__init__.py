"""Linear-quadratic control and filtering: x' = A x + B u + w, y = C x + v, and u = -K x."""

from bellproof.solvers.lq.adaptive.doubling import AdaptiveResult, AdaptiveRun, Epoch, adaptive_lqr
from bellproof.solvers.lq.adaptive.identification import Identification, identify
from bellproof.solvers.lq.kalman.filtering import Estimates, kalman_filter, kalman_smoother
from bellproof.solvers.lq.kalman.separation import LQG, SteadyKalman, lqg, steady_kalman
from bellproof.solvers.lq.kalman.stepwise import KalmanFilter, kalman_predict, kalman_update
from bellproof.solvers.lq.modes import NoStabilisingSolution
from bellproof.solvers.lq.regulator import Regulator, gain_cost, lqr, lqr_gain, riccati_step
from bellproof.solvers.lq.robust.bad_system import BadSystem
from bellproof.solvers.lq.robust.certificate import Certificate
from bellproof.solvers.lq.robust.infeasible import Infeasible
from bellproof.solvers.lq.robust.synthesis import RobustRegulator, certify, robust_lqr

__all__ = [
    "LQG",
    "AdaptiveResult",
    "AdaptiveRun",
    "BadSystem",
    "Certificate",
    "Epoch",
    "Estimates",
    "Identification",
    "Infeasible",
    "KalmanFilter",
    "NoStabilisingSolution",
    "Regulator",
    "RobustRegulator",
    "SteadyKalman",
    "adaptive_lqr",
    "certify",
    "gain_cost",
    "identify",
    "kalman_filter",
    "kalman_predict",
    "kalman_smoother",
    "kalman_update",
    "lqg",
    "lqr",
    "lqr_gain",
    "riccati_step",
    "robust_lqr",
    "steady_kalman",
]
