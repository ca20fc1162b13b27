"""The Kalman filter and smoother for x' = A x + B u + w and y = C x + v, with w ~ N(0, W), v ~ N(0, V)."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import kalman_passes, kalman_steps, lanes, matrices, roots

NOISE = 2.0**-46
NOISE_WITH_EXACT_SENSORS = 2.0**-36
"""A sum this far below its terms is zero. A noise-free sensor would take any residue for information."""
MAX_ENTRIES = 2**31
IMPOSSIBLE = (
    "{} is impossible under the model: C P C' + V is singular, and the reading lies outside its range. "
    "Give the sensors some noise in V."
)
OVERFLOW = "The estimate overflows floating point{}. Rescale the problem, or observe its unstable modes."


@dataclass(frozen=True)
class Estimates:
    """x[t] is N(means[t], covariances[t]), of shapes (T, n) and (T, n, n).

    `log_likelihood` is the log density of all the readings that aren't missing.
    """

    means: Floats
    covariances: Floats
    log_likelihood: float


def _stack(name: str, value: object, rows: int | str, columns: int | str, lengths: tuple[int, ...]) -> Floats:
    """A constant matrix as a stack of one, or a time-varying one as it is."""
    array = value if value is None else validate.floats(name, value)
    if array is None or array.ndim < 3 or not lengths:
        return matrices.matrix(name, array, rows, columns)[None]
    if len(array) not in lengths:
        expected = " or ".join(map(str, lengths))
        raise ValueError(f"{name} holds {len(array)} matrices; expected {expected}, or one constant matrix.")
    validate.check_shape(name, array.shape, (len(array), rows, columns))
    return array if len(array) else np.zeros((1, *array.shape[1:]))


def _sensors(C: Any, n: int, lengths: tuple[int, ...]) -> Floats:
    flat = n == 1 and C is not None and validate.floats("C", C).ndim == 1
    return _stack("C", np.reshape(C, (-1, 1)) if flat else C, "p", n, lengths)


def covariance_roots(name: str, value: object, size: int, lengths: tuple[int, ...] = ()) -> Floats:
    """A stack of triangular roots, of one checked covariance or of as many as `lengths` allows."""
    stack = _stack(name, value, size, size, lengths)
    factors, faithful = np.empty(stack.shape), np.empty(len(stack), np.bool_)
    roots.factor(stack, factors, faithful, lanes.padded(2 * size + 2, size), np.empty(size, np.bool_), NOISE)
    if not faithful.all():
        given = np.asarray(value)
        for t in np.flatnonzero(~faithful):
            label, one = (f"{name}[{t}]", given[t]) if given.ndim == 3 else (name, given)
            matrices.semidefinite(label, one, size)
    return factors


def padded_root(name: str, value: object, size: int) -> Floats:
    """The root of one checked covariance, laid out for the compiled steps."""
    U = lanes.padded(size, size)
    U[:, :size] = covariance_roots(name, value, size)[0]
    return U


def noise_level(V_root: Floats) -> float:
    """The relative size below which a sum counts as zero, for sensors with this noise."""
    return NOISE if V_root[..., -1, -1].min() > 0 else NOISE_WITH_EXACT_SENSORS


def _doubt_level(*factors: Floats) -> float:
    """A standard deviation far below any in these roots."""
    sizes = np.concatenate([np.abs(each).max(axis=-1).ravel() for each in factors])
    return kalman_steps.DOUBT * float(sizes.min(initial=1.0, where=sizes > 0))


def _without_doubt(covariances: Floats, doubt: float) -> Floats:
    """Set to zero, in place, the entries that only the doubt made."""
    if doubt:
        covariances[abs(covariances) < (kalman_steps.DOUBT_MARGIN * doubt) ** 2] = 0.0
    return covariances


def readings(name: str, value: object) -> Floats:
    """Floats in which NaN, None or a masked entry means missing."""
    if isinstance(value, np.ma.MaskedArray):
        value = np.where(np.ma.getmaskarray(value), np.nan, validate.floats(name, value.data, finite=False))
    array = validate.floats(name, value, finite=False)
    validate.refuse_where(name, array, np.isinf(array), "a finite number, or NaN for a missing one")
    return array


def _drive(B: object, inputs: object, n: int, lengths: tuple[int, int]) -> Floats:
    """B[t] u[t] for each step, or one row of zeros."""
    if (B is None) != (inputs is None):
        raise ValueError("Give both B and inputs, or neither.")
    if B is None:
        return np.zeros((1, n))
    stack, u, steps = _stack("B", B, n, "m", lengths), validate.floats("inputs", inputs), lengths[0]
    m = stack.shape[2]
    if u.ndim == 1 and (m == 1 or not u.size):
        u = u.reshape(-1, m)
    validate.check_shape("inputs", u.shape, (steps + 1 if u.shape[:1] == (steps + 1,) else steps, m))
    return np.einsum("...ij,...j->...i", stack[:steps], u[:steps]) if steps else np.zeros((1, n))


def _estimate(smooth: bool, observations: object, *given: Any) -> Estimates:
    A, C, W, V, mean, cov, B, inputs = given
    y = readings("observations", observations)
    y = y[:, None] if y.ndim == 1 else y
    validate.check_shape("observations", y.shape, ("T", "p"))
    T = len(y)
    A = _stack("A", A, "n", "n", (T - 1, T))
    n = A.shape[1]
    C = _sensors(C, n, (T,))
    p = C.shape[1]
    if y.shape[1] != p:
        raise ValueError(f"observations has shape {y.shape}, but C has {p} rows; expected (T, {p}).")
    if T * n * n > MAX_ENTRIES:
        raise ValueError(
            f"{T:,} covariances of {n} states need over {8 * MAX_ENTRIES >> 30} GiB. "
            "Use KalmanFilter, which keeps only the latest."
        )
    W_root, V_root = covariance_roots("W", W, n, (T - 1, T)), covariance_roots("V", V, p, (T,))
    U, noise = padded_root("cov", cov, n), noise_level(V_root)
    doubt = 0.0 if noise == NOISE else _doubt_level(U, W_root, V_root)
    model = kalman_passes.Model(A, C, W_root, V_root, _drive(B, inputs, n, (T - 1, T)), noise, doubt)
    constant = len(A) == len(C) == len(W_root) == len(V_root) == 1
    run = kalman_passes.Run(
        observations=y,
        ahead=kalman_passes.steps_alike(y) if constant else np.zeros(T, np.int64),
        reused=np.zeros(T, np.int64),
        means=np.empty((T, n)),
        covariances=np.empty((T, n, n)),
        surprises=np.empty((T if smooth else 1, p)),
    )
    run.means[0] = matrices.vector("mean", mean, n)
    length = max(1, 10**8 // (n + p + 4) ** 3)
    slices = [(start, min(start + length, T)) for start in range(0, T, length)]
    log_likelihood, state = 0.0, kalman_passes.new_state(U, p)
    update, predict = kalman_steps.update_room(n, p), kalman_steps.predict_room(n)
    with Progress("Smoothing" if smooth else "Filtering", 3 * T if smooth else T) as progress:
        for start, stop in slices:
            reached, part = kalman_passes.forward(model, run, state, update, predict, start, stop, smooth)
            if reached < stop and np.isfinite(run.means[reached]).all():
                raise ValueError(IMPOSSIBLE.format(f"observations[{reached}]"))
            if reached < stop or math.isnan(part):
                raise ValueError(OVERFLOW.format(f" at step {reached}"))
            log_likelihood += part
            progress.advance(stop - start)
        if smooth:
            update, predict = (
                kalman_steps.update_room(n, p, record=True),
                kalman_steps.predict_room(n, record=True),
            )
            posterior = kalman_passes.last_posterior(n)
            for start, stop in reversed(slices):
                kalman_passes.backward(model, run, state, update, predict, posterior, start, stop)
                progress.advance(2 * (stop - start))
    _without_doubt(run.covariances[state.doubted_from[0] :], doubt)
    return Estimates(run.means, run.covariances, log_likelihood)


def kalman_filter(
    observations: ArrayLike,
    *,
    A: ArrayLike,
    C: ArrayLike,
    W: ArrayLike,
    V: ArrayLike,
    mean: ArrayLike,
    cov: ArrayLike,
    B: ArrayLike | None = None,
    inputs: ArrayLike | None = None,
) -> Estimates:
    """The distribution of each x[t] given y[0], ..., y[t], where x[0] ~ N(mean, cov) and

        x[t+1] = A[t] x[t] + B[t] inputs[t] + w[t],    y[t] = C[t] x[t] + v[t].

    `observations` is (T, p), or (T,) for one output; NaN marks a missing reading. A matrix is constant, or
    a stack with time first. C and V then hold T matrices; A, B, W and `inputs` hold T - 1, or T with the
    last unused. Any covariance may be singular.
    """
    return _estimate(False, observations, A, C, W, V, mean, cov, B, inputs)


def kalman_smoother(
    observations: ArrayLike,
    *,
    A: ArrayLike,
    C: ArrayLike,
    W: ArrayLike,
    V: ArrayLike,
    mean: ArrayLike,
    cov: ArrayLike,
    B: ArrayLike | None = None,
    inputs: ArrayLike | None = None,
) -> Estimates:
    """The distribution of each x[t] given all of y[0], ..., y[T-1]. Arguments as for `kalman_filter`."""
    return _estimate(True, observations, A, C, W, V, mean, cov, B, inputs)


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
        n = self._n = matrices.matrix("cov", cov, "n", "n").shape[0]
        self._mean, self._root = matrices.vector("mean", mean, n).copy(), padded_root("cov", cov, n)
        self._A = None if A is None else matrices.matrix("A", A, n, n).copy()
        self._B = None if B is None else matrices.matrix("B", B, n, "m").copy()
        self._C = None if C is None else sensor_matrix(C, n).copy()
        self._W_root = None if W is None else covariance_roots("W", W, n)[0]
        self._V_root = None
        if V is not None:
            p = len(matrices.matrix("V", V, "p", "p") if self._C is None else self._C)
            self._V_root = covariance_roots("V", V, p)[0]
        self._noise, self._doubt = NOISE, 0.0
        self._predict, p = kalman_steps.predict_room(n), 1 if self._C is None else len(self._C)
        self._update, self._spare_update = kalman_steps.update_room(n, p), kalman_steps.update_room(n, p)
        self._scratch, self._spare, self._cov = lanes.padded(n, n), lanes.padded(n, n), np.empty((n, n))
        roots.square(self._root, self._cov, self._scratch)
        self._log_likelihood = 0.0

    def __copy__(self) -> "KalmanFilter":
        """A filter that shares no working array with this one."""
        return copy.deepcopy(self)

    @property
    def mean(self) -> Floats:
        """The state's mean, of shape (n,)."""
        return self._mean.copy()

    @property
    def cov(self) -> Floats:
        """The state's covariance, of shape (n, n)."""
        return _without_doubt(self._cov.copy(), self._doubt)

    @property
    def log_likelihood(self) -> float:
        """The log density of the readings so far."""
        return self._log_likelihood

    @property
    def gain(self) -> Floats:
        """The latest update's K, of shape (n, p). A missing sensor has a column of zeros."""
        return kalman_steps.gain(self._update, self._n)

    def predict(
        self,
        u: ArrayLike | None = None,
        *,
        A: ArrayLike | None = None,
        W: ArrayLike | None = None,
        B: ArrayLike | None = None,
    ) -> None:
        """mean <- A mean + B u, and cov <- A cov A' + W. No `u` means no input."""
        n = self._n
        A = _default("A", self._A) if A is None else matrices.matrix("A", A, n, n)
        W_root = _default("W", self._W_root) if W is None else covariance_roots("W", W, n)[0]
        drive, mean, room = np.zeros(n), np.empty(n), self._predict
        if u is not None:
            B = _default("B", self._B) if B is None else matrices.matrix("B", B, n, "m")
            drive = np.einsum("ij,j", B, matrices.vector("u", u, B.shape[1]))
        kalman_steps.set_matrices(A, W_root, room.A_transposed, room.W_root)
        kalman_steps.predict_mean(self._mean, drive, mean, self._scratch[:1], room)
        doubt = self._doubt and min(self._doubt, _doubt_level(W_root))
        kalman_steps.predict_root(self._root, self._spare, room, self._noise, doubt)
        self._accept(mean)
        self._doubt = doubt

    def update(self, y: ArrayLike, *, C: ArrayLike | None = None, V: ArrayLike | None = None) -> None:
        """Condition on y = C x + v. NaN marks a missing reading."""
        C = _default("C", self._C) if C is None else sensor_matrix(C, self._n)
        p, n = C.shape
        V_root = _default("V", self._V_root) if V is None else covariance_roots("V", V, p)[0]
        validate.check_shape("V", V_root.shape, (p, p))
        y = readings("y", y)
        matrices.vector("y", np.zeros(y.shape), p)
        y = y.reshape(p)
        room = self._spare_update if len(self._spare_update.V_root) == p else kalman_steps.update_room(n, p)
        room.peak[:] = self._update.peak
        mean, noise = self._mean.copy(), max(self._noise, noise_level(V_root))
        kalman_steps.set_matrices(C, V_root, room.C_transposed, room.V_root)
        log_scale = kalman_steps.update_root(self._root, y, self._spare, room, noise, self._doubt)[1]
        surprise = kalman_steps.update_mean(mean, y, np.empty(p), room)
        if surprise < 0:
            raise ValueError(IMPOSSIBLE.format("y"))
        self._accept(mean)
        self._noise, self._update, self._spare_update = noise, room, self._update
        if not self._doubt and room.redundant.any():
            self._doubt = _doubt_level(self._root, V_root)
        self._log_likelihood -= log_scale + 0.5 * surprise

    def _accept(self, mean: Floats) -> None:
        """Move to this mean and the spare root."""
        cov = np.empty(self._cov.shape)
        roots.square(self._spare, cov, self._scratch)
        if not (np.isfinite(mean).all() and np.isfinite(cov).all()):
            raise ValueError(OVERFLOW.format(""))
        self._mean, self._cov, self._root, self._spare = mean, cov, self._spare, self._root


def sensor_matrix(C: object, n: int) -> Floats:
    """C, of shape (p, n). A flat list is one sensor's row, or for one state a column of sensors."""
    return _sensors(C, n, ())[0]


def _default(name: str, value: Floats | None) -> Floats:
    if value is None:
        raise ValueError(f"{name} is missing; expected a matrix.")
    return value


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
