"""The Kalman filter one step at a time, on square roots."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import matrices
from bellproof.solvers.lq.kalman import filtering, root_form, roots
from bellproof.solvers.lq.kalman.both_forms import IMPOSSIBLE, OVERFLOW
from bellproof.solvers.lq.kalman.mean_steps import Update, new_update, predict_mean, update_mean
from bellproof.solvers.lq.kalman.products import fused_entry
from bellproof.solvers.lq.kalman.root_form import Room, new_room, predict_root, update_root


@fused_entry
def _predict(
    before: tuple[Floats, Floats],
    A: Floats,
    drive: Floats,
    W_root: Floats,
    after: tuple[Floats, Floats],
    room: Room,
    noise: float,
    doubt: float,
) -> None:
    predict_mean(before[0], A, drive, after[0])
    predict_root(before[1], A, W_root, after[1], room, noise, doubt)


@fused_entry
def _update(
    mean: Floats,
    U: Floats,
    y: Floats,
    C: Floats,
    V_root: Floats,
    peak: Floats,
    update: Update,
    room: Room,
    noise: float,
    doubt: float,
) -> float:
    """Condition mean and U on y, in place. Returns the log density of y, or NaN if y is impossible."""
    update_root(U, y, C, V_root, U, update, room, noise, doubt)
    return update_mean(mean, y, C, update, room.rows[0], peak)


@fused_entry
def _is_finite(mean: Floats, U: Floats) -> bool:
    """Whether the mean and U'U are."""
    finite = True
    for j in range(len(U)):
        variance = 0.0
        for i in range(len(U)):
            variance += U[i, j] * U[i, j]
        finite &= abs(mean[j]) < math.inf and variance < math.inf
    return finite


def _root(name: str, value: object, size: int | str) -> Floats:
    return roots.root(filtering.covariances(name, value, size)[0])


def _default(name: str, value: Floats | None) -> Floats:
    if value is None:
        raise ValueError(f"{name} is missing; expected a matrix.")
    return value


class KalmanFilter:
    """The filter one step at a time: call `update` on each observation, and `predict` between them.

    A matrix given here is the default for every step; one given to a step holds for that step alone.
    A step that is refused leaves the filter as it was.
    """

    def __init__(
        self,
        *,
        mean: ArrayLike,
        cov: ArrayLike,
        A: ArrayLike | None = None,
        C: ArrayLike | None = None,
        W: ArrayLike | None = None,
        V: ArrayLike | None = None,
        B: ArrayLike | None = None,
    ) -> None:
        self._root = _root("cov", cov, "n")
        n = len(self._root)
        self._mean = matrices.vector("mean", mean, n).copy()
        self._A = None if A is None else matrices.matrix("A", A, n, n).copy()
        self._B = None if B is None else matrices.matrix("B", B, n, "m").copy()
        self._C = None if C is None else filtering.sensors(C, n)[0].copy()
        self._W_root = None if W is None else _root("W", W, n)
        self._V_root = None if V is None else _root("V", V, "p" if self._C is None else len(self._C))
        self._noise, self._doubt, self._peak, self._log_likelihood = roots.NOISE, 0.0, np.zeros(2), 0.0
        p = 1 if self._C is None else len(self._C)
        self._latest = new_update(0, p + n, p)
        self._latest.informative[:] = False

    @property
    def mean(self) -> Floats:
        """The state's mean, of shape (n,)."""
        return self._mean.copy()

    @property
    def cov(self) -> Floats:
        """The state's covariance, of shape (n, n)."""
        return root_form.without_doubt(self._root.T @ self._root, self._doubt)

    @property
    def log_likelihood(self) -> float:
        """The log density of the readings so far."""
        return self._log_likelihood

    @property
    def gain(self) -> Floats:
        """The latest update's K = P C' (C P C' + V)^-1, of shape (n, p). A missing sensor has zeros."""
        used = self._latest.informative
        K, top = np.zeros((len(self._mean), len(used))), self._latest.array[: np.count_nonzero(used)]
        K[:, used] = np.linalg.solve(top[:, : len(used)][:, used], top[:, len(used) :]).T
        return K

    def predict(
        self,
        u: ArrayLike | None = None,
        *,
        A: ArrayLike | None = None,
        W: ArrayLike | None = None,
        B: ArrayLike | None = None,
    ) -> None:
        """mean <- A mean + B u, and cov <- A cov A' + W. No `u` means no input."""
        n = len(self._mean)
        A = _default("A", self._A) if A is None else matrices.matrix("A", A, n, n)
        W_root = _default("W", self._W_root) if W is None else _root("W", W, n)
        drive, after = np.zeros(n), (np.empty(n), np.empty((n, n)))
        if u is not None:
            B = _default("B", self._B) if B is None else matrices.matrix("B", B, n, "m")
            drive = np.einsum("ij,j", B, matrices.vector("u", u, B.shape[1]))
        doubt = self._doubt and min(self._doubt, root_form.doubt_level(W_root))
        _predict((self._mean, self._root), A, drive, W_root, after, new_room(n, 0), self._noise, doubt)
        if not _is_finite(*after):
            raise ValueError(OVERFLOW.format(""))
        (self._mean, self._root), self._doubt = after, doubt

    def update(self, y: ArrayLike, *, C: ArrayLike | None = None, V: ArrayLike | None = None) -> None:
        """mean <- mean + K (y - C mean), and cov <- cov - K C cov, for y of shape (p,). NaN is missing."""
        C = _default("C", self._C) if C is None else filtering.sensors(C, len(self._mean))[0]
        p, n = C.shape
        V_root = _default("V", self._V_root) if V is None else _root("V", V, p)
        if len(V_root) != p:
            validate.check_shape("V", V_root.shape, (p, p))
        y = filtering.readings("y", y)
        if y.shape != (p,):
            y = y.reshape(matrices.vector("y", np.zeros(y.shape), p).shape)
        mean, U, peak, update = (
            self._mean.copy(),
            self._root.copy(),
            self._peak.copy(),
            new_update(n + p, p + n, p),
        )
        noise = max(self._noise, root_form.noise_level(V_root))
        density = _update(mean, U, y, C, V_root, peak, update, new_room(n, p), noise, self._doubt)
        if not (_is_finite(mean, U) and update.log_scale[0] < math.inf):
            raise ValueError(OVERFLOW.format(""))
        if math.isnan(density):
            raise ValueError(IMPOSSIBLE.format("y"))
        self._mean, self._root, self._peak, self._noise, self._latest = mean, U, peak, noise, update
        if not self._doubt and update.redundant.any():
            self._doubt = root_form.doubt_level(U, V_root)
        self._log_likelihood += density


def kalman_predict(mean: ArrayLike, cov: ArrayLike, A: ArrayLike, W: ArrayLike) -> tuple[Floats, Floats]:
    """The mean A m, of shape (n,), and the covariance A P A' + W, of shape (n, n), one step later."""
    belief = KalmanFilter(mean=mean, cov=cov)
    belief.predict(A=A, W=W)
    return belief.mean, belief.cov


def kalman_update(
    mean: ArrayLike, cov: ArrayLike, y: ArrayLike, C: ArrayLike, V: ArrayLike
) -> tuple[Floats, Floats]:
    """The mean m + K (y - C m) and covariance P - K C P given y, where K = P C' (C P C' + V)^-1.

    y has shape (p,), and NaN marks a missing reading.
    """
    belief = KalmanFilter(mean=mean, cov=cov)
    belief.update(y, C=C, V=V)
    return belief.mean, belief.cov
