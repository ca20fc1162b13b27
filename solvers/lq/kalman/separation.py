"""The steady-state Kalman filter, and LQG: the regulator's gain applied to the filter's estimate."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import matrices, regulator
from bellproof.solvers.lq.kalman import filtering
from bellproof.solvers.lq.kalman.stepwise import KalmanFilter
from bellproof.solvers.lq.modes import NoStabilisingSolution


@dataclass(frozen=True)
class SteadyKalman:
    """The limit of the filter. With the innovation e = y - C predicted,

        filtered = predicted + filter_gain @ e,    next predicted = A predicted + B u + predictor_gain @ e.

    Both gains are (n, p). The covariances are those of the two estimates' errors, and `residual` is the
    Riccati equation's, relative to `predicted_cov`.
    """

    filter_gain: Floats
    predictor_gain: Floats
    predicted_cov: Floats
    filtered_cov: Floats
    residual: float


@dataclass(frozen=True)
class LQG:
    """u = -gain @ filtered, where filtered = predicted + filter_gain @ (y - C predicted).

    `cost` is the expected cost: `full_information_cost`, which a controller that saw the state would pay,
    plus `estimation_cost`. With a horizon, every array has time first.
    """

    gain: Floats
    filter_gain: Floats
    cost_matrix: Floats
    filtered_cov: Floats
    cost: float
    full_information_cost: float
    estimation_cost: float


_NO_STEADY_STATE = {
    "unreachable": "C doesn't observe the mode of A with eigenvalue {}, which doesn't decay.",
    "unobserved": "W doesn't excite the mode of A with eigenvalue {}, on the unit circle, so its gain tends "
    "to zero and old errors never decay.",
    "singular": "C P C' + V is singular, or the noise-free sensors leave an error that never decays.",
    "precision": "its Riccati equation is too ill-conditioned to solve in floating point.",
}


def steady_kalman(*, A: ArrayLike, C: ArrayLike, W: ArrayLike, V: ArrayLike) -> SteadyKalman:
    """The stabilising solution of P = A P A' + W - A P C' (C P C' + V)^-1 C P A', and both of its gains."""
    A = matrices.matrix("A", A, "n", "n")
    C = filtering.sensors(C, len(A))[0]
    W, V = matrices.semidefinite("W", W, len(A)), matrices.semidefinite("V", V, len(C))
    try:
        dual = regulator.stationary(A.T.copy(), C.T.copy(), W, V, np.zeros(C.T.shape))
    except NoStabilisingSolution as error:
        cause = _NO_STEADY_STATE[error.cause].format(f"{error.eigenvalue or 0:.6g}")
        raise ValueError(f"The filter has no stable steady state: {cause}") from None
    belief = KalmanFilter(mean=np.zeros(len(A)), cov=dual.cost_matrix)
    belief.update(np.zeros(len(C)), C=C, V=V)
    return SteadyKalman(belief.gain, A @ belief.gain, dual.cost_matrix, belief.cov, dual.residual)


@np.errstate(over="ignore", invalid="ignore")
def lqg(
    A: ArrayLike,
    B: ArrayLike,
    C: ArrayLike,
    Q: ArrayLike,
    R: ArrayLike,
    *,
    W: ArrayLike,
    V: ArrayLike,
    horizon: int | None = None,
    terminal: ArrayLike | None = None,
    mean: ArrayLike | None = None,
    cov: ArrayLike | None = None,
) -> LQG:
    """The optimal controller that chooses u[t] after seeing y[0], ..., y[t], and its expected cost.

    With P and K from `lqr`, and S the filtered covariance, the average cost per step is

        tr(P W) + tr(K' (R + B'PB) K S).

    With a horizon, x[0] ~ N(mean, cov) and the cost is the total, x' terminal x at the end included:

        mean' P[0] mean + tr(P[0] cov) + sum tr(P[t+1] W) + sum tr(K[t]' (R + B'P[t+1] B) K[t] S[t]).
    """
    A, B, Q, R = matrices.problem(A, B, Q, R)
    n, C = len(A), filtering.sensors(C, len(A))[0]
    W = matrices.semidefinite("W", W, n)
    if (horizon is None) != (mean is None) or (horizon is None) != (cov is None):
        raise ValueError("Give all of horizon, mean and cov for a total cost, or none for an average cost.")
    control = regulator.lqr(A, B, Q, R, horizon=horizon, terminal=terminal)
    K, P = control.gain, control.cost_matrix
    if mean is None or cov is None:
        steady = steady_kalman(A=A, C=C, W=W, V=V)
        filter_gain, S, later, from_start = steady.filter_gain, steady.filtered_cov, P, 0.0
    else:
        belief = KalmanFilter(mean=np.zeros(n), cov=cov, A=A, C=C, W=W, V=V)
        mean, later = matrices.vector("mean", mean, n), P[1:]
        from_start = mean @ P[0] @ mean + np.sum(P[0] * belief.cov)
        filter_gain, S = np.empty((len(K), n, len(C))), np.empty((len(K), n, n))
        with Progress("Filtering", len(K)) as progress:
            for t in range(len(K)):
                if t:
                    belief.predict()
                belief.update(np.zeros(len(C)))
                filter_gain[t], S[t] = belief.gain, belief.cov
                progress.advance()
    informed = float(from_start + np.sum(later * W))
    estimation = float(np.sum((R + B.T @ later @ B) * (K @ S @ K.mT)))
    if not np.isfinite(informed + estimation):
        raise ValueError("The expected cost overflows floating point. Rescale the problem.")
    return LQG(K, filter_gain, P, S, informed + estimation, informed, estimation)
