"""Least-squares identification of x' = A x + B u + w, with error radii that hold in closed loop.

Write z = (x, u), G = sum z z' and S = sum z w'. The error E of the estimate of [A B] is S'G^-1. For a fixed
positive definite D and a fixed unit vector v, the self-normalised bound of Abbasi-Yadkori, Pal and
Szepesvari (2011) says that, except with probability d,

    |(G + D)^-1/2 S v|^2 <= sigma^2 (L + 2 log(1 / d)),    L = log det(I + D^-1 G).

Its proof gives n L in place of L for the Frobenius norm of (G + D)^-1/2 S, and a 1/4-net of at most 9^n
vectors v gives the spectral norm. With G + D <= kappa G, either bounds |E G^1/2|. The estimate itself isn't
regularised, so no bound on [A B] is needed. D is chosen after seeing the data, from a grid that shares d.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import lanes, matrices
from bellproof.solvers.lq.dense import EPS
from bellproof.solvers.lq.roots import copy, triangularise

COLLINEAR = 1e-12
LARGEST = 1e150


@dataclass(frozen=True)
class Identification:
    """With probability 1 - delta, the true system is within `eps_a` of A and `eps_b` of B in spectral norm.

    A radius is infinite where the data can't bound it. `noise_std` bounds the noise's standard deviation in
    every direction, and `assumptions` says what the guarantee rests on.
    """

    A: Floats
    B: Floats
    eps_a: float
    eps_b: float
    delta: float
    noise_std: float
    samples: int
    assumptions: str


@kernel
def _absorb(rows: Floats, triangle: Floats, stacked: Floats, batch: int) -> None:
    """triangle' triangle += rows' rows, in batches that stay in the processor's cache."""
    size = len(triangle)
    pivots, scratch = np.empty(size, np.bool_), np.empty(len(stacked))
    for start in range(0, len(rows), batch):
        count = min(batch, len(rows) - start)
        copy(rows[start:], stacked[:count, :size])
        copy(triangle, stacked[count : count + size, :size])
        triangularise(stacked, size, count, pivots, scratch, 0.0)
        copy(stacked, triangle)


class Regression:
    """Rows (x, u, x'), kept as the triangle of their QR factorisation, which squares no condition number."""

    def __init__(self, n: int, m: int) -> None:
        self.n, self.d, self.samples = n, n + m, 0
        size = 2 * n + m
        self._batch = max(2**12 // size, size)
        self._stacked = lanes.padded(self._batch + size, size)
        self.triangle = np.zeros((size, size))
        self.block = max(1, min(2**16 // size, 2**28 // size**2) // self._batch) * self._batch
        """How many rows to add between looks at Ctrl-C."""

    def add(self, rows: Floats) -> None:
        """Take in more transitions."""
        _absorb(rows, self.triangle, self._stacked, self._batch)
        self.samples += len(rows)

    def fit(self, noise_std: float | None, delta: float) -> Identification:
        """The estimate and its radii, from all the rows so far."""
        n, d = self.n, self.d
        scale = np.abs(self.triangle[:, :d]).max(axis=0)
        used = np.flatnonzero(scale)  # a signal that is always zero tells nothing, and hides nothing
        regressors, targets = self.triangle[:, used] / scale[used], self.triangle[:, d:]
        left, singular, right = np.linalg.svd(regressors, full_matrices=False)
        kept = singular > COLLINEAR * singular.max(initial=0)
        inverse = right[kept].T / singular[kept]
        scaled = inverse @ (left[:, kept].T @ targets)
        estimate, inverse = np.zeros((n, d)), inverse / scale[used, None]
        estimate[:, used] = scaled.T / scale[used]
        residual = _norm(targets - regressors @ scaled)
        rounding = _norm(targets) + _norm(np.abs(regressors) @ np.abs(scaled))
        rounding *= 8 * (d + math.sqrt(self.samples)) * EPS
        if noise_std is not None:
            self._refuse_if_contradicted(noise_std, residual - rounding)

        sigma, eps_a, eps_b = math.inf if noise_std is None else noise_std, math.inf, math.inf
        if kept.all() and used.size:
            of_state = used < n
            spreads = _norm(inverse[of_state]), _norm(inverse[~of_state])
            share = delta / (4 if noise_std is None else 2)
            one_direction, every_direction = _widths(regressors * scale[used], inverse, of_state, n, share)
            # Along W's top eigenvector the noise's sum of squares is sigma^2 chi^2(samples), whose lower
            # tail Laurent and Massart (2000) bound. The fit absorbs at most sigma^2 one_direction of it.
            freedom = self.samples - 2 * math.sqrt(-self.samples * math.log(share)) - one_direction
            if noise_std is None and freedom > 0:
                sigma = (residual + rounding) / math.sqrt(freedom)
            radius = sigma * math.sqrt(every_direction) + rounding
            eps_a = radius * spreads[0] if scale[:n].all() else math.inf
            eps_b = radius * spreads[1] if scale[n:].all() else math.inf
        A, B, stated = estimate[:, :n].copy(), estimate[:, n:].copy(), _assumptions(noise_std, sigma)
        return Identification(A, B, eps_a, eps_b, delta, sigma, self.samples, stated)

    def _refuse_if_contradicted(self, noise_std: float, residual: float) -> None:
        if residual > noise_std * (1.05 * math.sqrt(self.samples) + 2 * math.sqrt(self.n) + 8):
            raise ValueError(
                f"noise_std is {noise_std:g}, but the residuals have standard deviation "
                f"{residual / math.sqrt(self.samples):.3g}. Leave it out to have it bounded from the data."
            )


def _norm(M: Floats) -> float:
    return float(np.linalg.svd(M, compute_uv=False).max(initial=0))


def _widths(root: Floats, inverse: Floats, of_state: Any, n: int, share: float) -> tuple[float, float]:
    """Bounds on |v'E G^1/2|^2 for one v, and on |E G^1/2|^2, over sigma^2; they fail w.p. share and 2 share.

    G = root' root, and G^-1 = inverse inverse'. D is 16^j on the states and 16^k on the inputs, and the
    integer j has the weight 1 / (1.5 (|j| + 1) (|j| + 2)), which sums to 1.
    """
    tops = [-round(math.log(_norm(inverse[group]) or 1.0, 4)) for group in (of_state, ~of_state)]
    powers = np.array([(tops[0] - j, tops[1] - k) for j in range(3) for k in range(3)])
    surprise = 2 * (np.log(1.5 * (abs(powers) + 1) * (abs(powers) + 2)).sum(axis=1) - math.log(share))
    root_D = 4.0 ** np.where(of_state, powers[:, :1], powers[:, 1:])
    L = 2 * np.log(np.hypot(1, np.linalg.svd(root / root_D[:, None], compute_uv=False))).sum(axis=1)
    kappa = 1 + np.linalg.svd(root_D[..., None] * inverse, compute_uv=False)[:, 0] ** 2
    frobenius, net = n * L + surprise, (L + surprise + 2 * n * math.log(9)) * (4 / 3) ** 2
    return float((kappa * (L + surprise)).min()), float((kappa * np.minimum(frobenius, net)).min())


def _assumptions(noise_std: float | None, sigma: float) -> str:
    model = "x' = A x + B u + w, with x and u logged exactly, and no input depending on noise yet to come. "
    if noise_std is not None:
        return model + f"Given the past, w has mean zero and is sub-Gaussian at the given level, {sigma:.4g}."
    found = f"bound its level by {sigma:.4g}" if sigma < math.inf else "can't bound its level"
    return model + (
        "The noise is Gaussian with mean zero, independent over time, with one unknown covariance, and the "
        f"number of samples didn't depend on it. The residuals {found}."
    )


def _series(name: str, value: object, width: int | str) -> Floats:
    array = validate.floats(name, value)
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or len(array):
        validate.check_shape(name, array.shape, ("T", width))
    validate.refuse_where(name, array, abs(array) > LARGEST, f"at most {LARGEST:g} in size")
    if array.shape[1] > matrices.MAX_SIZE:
        raise ValueError(f"{name} has shape {array.shape}; expected time along the first axis.")
    return array


def _is_many(states: Any) -> bool:
    if isinstance(states, list | tuple):
        return len(states) > 0 and validate.floats("states[0]", states[0]).ndim == 2
    return np.ndim(states) == 3 and len(states) > 0


def _trajectories(states: Any, inputs: Any) -> Iterator[tuple[Floats, Floats]]:
    if not (many := _is_many(states)):
        states, inputs = [states], [inputs]
    elif not hasattr(inputs, "__len__") or len(inputs) != len(states):
        raise ValueError(f"states holds {len(states)} trajectories; expected as many in inputs.")
    widths: list[int | str] = ["n", "m"]
    for i, pair in enumerate(zip(states, inputs, strict=True)):
        names = (f"states[{i}]", f"inputs[{i}]") if many else ("states", "inputs")
        x, u = map(_series, names, pair, widths)
        if len(x) < 2:
            raise ValueError(f"{names[0]} has shape {x.shape}; expected at least two steps, with time first.")
        if len(u) not in (len(x) - 1, len(x)):
            raise ValueError(
                f"{names[1]} has {len(u)} steps; expected {len(x) - 1} or {len(x)}, for {len(x)} states."
            )
        widths = [x.shape[1], u.shape[1]]
        yield x, u[: len(x) - 1]


def identify(
    states: ArrayLike, inputs: ArrayLike, *, noise_std: float | None = None, delta: float = 0.05
) -> Identification:
    """The (A, B) that minimise sum |x[t+1] - A x[t] - B u[t]|^2, and radii that hold w.p. 1 - delta.

    `states` is (T + 1, n) and `inputs` is (T, m), or (T + 1, m) with the last unused. Several trajectories
    are lists of such arrays, of any lengths. The inputs may come from feedback. `noise_std` bounds the
    noise's standard deviation in every direction; if left out, it is bounded from the residuals.
    """
    delta = validate.number("delta", delta, 1e-300, 1, strict=True)
    noise_std = None if noise_std is None else validate.number("noise_std", noise_std, 0)
    logs = list(_trajectories(states, inputs))
    regression = Regression(logs[0][0].shape[1], logs[0][1].shape[1])
    with Progress("Identifying", sum(len(u) for _, u in logs)) as progress:
        for x, u in logs:
            for start in range(0, len(u), regression.block):
                part = slice(start, start + regression.block)
                regression.add(np.hstack([x[:-1][part], u[part], x[1:][part]]))
                progress.advance(len(u[part]))
    return regression.fit(noise_std, delta)
