"""Least-squares identification of x' = A x + B u + w, with error radii that hold in closed loop.

Write z = (x, u), G = sum z z' and S = sum z w'. The error E of the estimate of [A B] is S'G^-1. For a fixed
positive definite D and a fixed unit vector v, the self-normalised bound of Abbasi-Yadkori, Pal and
Szepesvari (2011) says that, except with probability d,

    |(G + D)^-1/2 S v|^2 <= sigma^2 (L + 2 log(1 / d)),    L = log det(I + D^-1 G).

Its proof gives n L in place of L for the Frobenius norm of (G + D)^-1/2 S, and a 1/4-net of at most 9^n
vectors v gives the spectral norm. With G + D <= kappa G, either bounds |E G^1/2|. The estimate itself isn't
regularised, so no bound on [A B] is needed. D is chosen after seeing the data, from a grid that shares d.
The grid is measured in the first state, and the first input, that aren't zero. Each is known before D first
matters to its part of z, so the bound still holds, and the radii don't depend on the units.
"""

import itertools
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Bools, Floats
from bellproof.solvers.lq import matrices
from bellproof.solvers.lq.dense import EPS

COLLINEAR = 1e-12
LARGEST = 1e150
WIDE = 500
"""A log with more signals than this, and fewer steps than signals, is taken to be transposed."""


@dataclass(frozen=True, eq=False)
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


class Regression:
    """Rows (x, u, x'), kept as the triangle of their QR factorisation, which squares no condition number."""

    def __init__(self, n: int, m: int) -> None:
        self.n, self.d, self.samples = n, n + m, 0
        size = 2 * n + m
        self.triangle = np.zeros((size, size), order="F")
        self.units = [0.0, 0.0]
        """The largest entry of the first state, and of the first input, that isn't zero."""
        self.block = max(2**15 // size, 256)
        """How many rows to add at once: they stay in the processor's cache."""
        self._panel = min(size, 8 + size // 20)

    def add(self, rows: Floats) -> None:
        """Take in more transitions."""
        from scipy.linalg.lapack import dtpqrt

        for i, part in enumerate((rows[:, : self.n], rows[:, self.n : self.d])):
            self.units[i] = self.units[i] or float(np.abs(part[part.any(axis=1).argmax()]).max())
        self.triangle = dtpqrt(0, self._panel, self.triangle, rows, overwrite_a=True)[0]
        self.samples += len(rows)

    def fit(self, noise_std: float | None, delta: float) -> Identification:
        """The estimate and its radii, from all the rows so far."""
        n, d = self.n, self.d
        scale = np.abs(self.triangle[:, :d]).max(axis=0)
        used = np.flatnonzero(scale)  # a signal that is always zero tells nothing, and hides nothing
        if (scale[used] < 1 / LARGEST).any():
            raise ValueError(
                f"A state or input never exceeds {1 / LARGEST:g}, yet isn't zero. Change the units."
            )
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
            one_direction, every_direction = _widths(
                self.triangle[:, used], inverse, of_state, self.units, n, share
            )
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


def _widths(
    root: Floats, inverse: Floats, of_state: Bools, units: list[float], n: int, share: float
) -> tuple[float, float]:
    """Bounds on |v'E G^1/2|^2 for one v, and on |E G^1/2|^2, over sigma^2; they fail w.p. share and 2 share.

    G = root' root, and G^-1 = inverse inverse'. D is 16^j on the states and 16^k on the inputs, in
    their `units`, and the integer j has the weight 1 / (1.5 (|j| + 1) (|j| + 2)), which sums to 1.
    """
    origins = np.log2([unit or 1.0 for unit in units]) / 2
    tops = -np.round(np.log2([_norm(inverse[group]) or 1.0 for group in (of_state, ~of_state)]) / 2 + origins)
    powers = tops - np.array(list(itertools.product(range(3), repeat=2)))
    surprise = 2 * (np.log(1.5 * (abs(powers) + 1) * (abs(powers) + 2)).sum(axis=1) - math.log(share))
    root_D = 4.0 ** (origins + powers)[:, np.where(of_state, 0, 1)]
    L = 2 * np.log(np.hypot(1, np.linalg.svd(root / root_D[:, None], compute_uv=False))).sum(axis=1)
    kappa = 1 + np.linalg.svd(root_D[..., None] * inverse, compute_uv=False)[:, 0] ** 2
    frobenius, net = n * L + surprise, (L + surprise + 2 * n * math.log(9)) * (4 / 3) ** 2
    return float((kappa * (L + surprise)).min()), float((kappa * np.minimum(frobenius, net)).min())


def _assumptions(noise_std: float | None, sigma: float) -> str:
    model = (
        "x' = A x + B u + w, with x and u logged exactly, and no input depending on noise later in the log. "
    )
    if noise_std is not None:
        return model + f"Given the past, w has mean zero and is sub-Gaussian at the given level, {sigma:.4g}."
    found = f"bound its level by {sigma:.4g}" if sigma < math.inf else "can't bound its level"
    return model + (
        "The noise is Gaussian with mean zero, independent over time, with one unknown covariance, and the "
        f"number of samples didn't depend on it. The residuals {found}."
    )


def _series(name: str, value: object, shape: validate.Shape) -> Floats:
    """An array (runs, T, width); without the first axis in `shape`, one run."""
    array = validate.floats(name, value)
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != len(shape) or array.shape[-2]:
        validate.check_shape(name, array.shape, shape)
    if max(array.max(initial=0), -array.min(initial=0)) > LARGEST:
        validate.refuse_where(name, array, abs(array) > LARGEST, f"at most {LARGEST:g} in size")
    return array if array.ndim == 3 else array[None]


def _trajectories(states: Any, inputs: Any) -> Iterator[tuple[Floats, Floats]]:
    """States (runs, T + 1, n) and inputs (runs, T, m), for each group of runs that were given together."""
    stacked = getattr(states, "ndim", 0) == 3
    listed = isinstance(states, list | tuple) and states and validate.floats("states[0]", states[0]).ndim == 2
    if (stacked or listed) and not (np.iterable(inputs) and operator.length_hint(inputs) == len(states) > 0):
        raise ValueError(f"states holds {len(states)} trajectories; expected some, and as many in inputs.")
    together = stacked and getattr(inputs, "ndim", 0) == 3
    many = (stacked or listed) and not together
    time: validate.Shape = ("runs", "T") if together else ("T",)
    shapes = [(*time, "n"), (*time, "m")]
    for i, pair in enumerate(zip(states, inputs, strict=True) if many else [(states, inputs)]):
        names = (f"states[{i}]", f"inputs[{i}]") if many else ("states", "inputs")
        x, u = map(_series, names, pair, shapes)
        if (steps := x.shape[1] - 1) < 1:
            raise ValueError(f"{names[0]} has shape {np.shape(pair[0])}; expected at least two steps.")
        if u.shape[1] not in (steps, steps + 1):
            raise ValueError(
                f"{names[1]} has {u.shape[1]} steps; expected {steps} or {steps + 1}, for {steps + 1} "
                "states, with time along the first axis."
            )
        shapes = [("T", x.shape[2]), ("T", u.shape[2])]
        yield x, u[:, :steps]


def _transitions(logs: list[tuple[Floats, Floats]], block: int) -> Iterator[Floats]:
    """The rows (x, u, x') of runs of one length, at most `block` at a time."""
    x, u = logs[0] if len(logs) == 1 else map(np.concatenate, zip(*logs, strict=True))
    runs = max(block // u.shape[1], 1)
    for first, start in itertools.product(range(0, len(u), runs), range(0, u.shape[1], block)):
        part = slice(first, first + runs), slice(start, start + block)
        rows = np.concatenate([x[:, :-1][part], u[part], x[:, 1:][part]], axis=2)
        yield rows.reshape(-1, rows.shape[2])


def identify(
    states: ArrayLike, inputs: ArrayLike, *, noise_std: float | None = None, delta: float = 0.05
) -> Identification:
    """The (A, B) that minimise sum |x[t+1] - A x[t] - B u[t]|^2, and radii that hold w.p. 1 - delta.

    `states` is (T + 1, n) and `inputs` is (T, m), or (T + 1, m) with the last unused. Several trajectories
    are lists of such arrays, of any lengths, or 3-D arrays. The inputs may come from feedback. `noise_std`
    bounds the noise's standard deviation in every direction; if left out, it is bounded from the residuals.
    """
    delta = validate.number("delta", delta, 1e-300, 1, strict=True)
    noise_std = None if noise_std is None else validate.number("noise_std", noise_std, 0)
    logs = list(_trajectories(states, inputs))
    (n, m), samples = (each.shape[2] for each in logs[0]), sum(len(u) * u.shape[1] for _, u in logs)
    if n + m > min(max(samples, WIDE), matrices.MAX_SIZE):
        raise ValueError(
            f"The log has {samples} steps of {n} states and {m} inputs; expected time along the first "
            f"axis, more steps than signals, and at most {matrices.MAX_SIZE} signals."
        )
    regression = Regression(n, m)
    with Progress("Identifying", samples) as progress:
        for _, alike in itertools.groupby(logs, lambda log: log[1].shape):
            for rows in _transitions(list(alike), regression.block):
                regression.add(rows)
                progress.advance(len(rows))
    return regression.fit(noise_std, delta)
