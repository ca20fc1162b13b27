"""The Kalman filter and smoother on covariances themselves: quick, and used only where it is accurate.

    update    E'E = C P C' + V,   E'G = C P,   F = P - G'G
    predict   P = A F A' + W

Rounding moves each entry of these matrices by about EPS times its terms. That is a small relative change of
the noise if V and W exceed NOISE_SHARE of the terms in every direction. Where V doesn't, C P C' + V must
exceed SENSOR_SHARE of them, and F's rounding counts among the prediction's terms. Where W doesn't, the new P
must exceed STATE_SHARE of them. A step that fails these tests is left to the square roots.

The smoother is Bryson and Frazier's. With H = E'^-1 C and L = I - G'H, from r = 0 and N = 0 at the end,

    mean += F A'r,    covariance = F - F A'N A F,    r <- H'e + L'A'r,    N <- H'H + L'A'N A L.
"""

import math
from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.validate import Bools, Floats
from bellproof.solvers.lq.kalman.mean_steps import (
    LOG_ROOT_2PI,
    SETTLED,
    Anchor,
    Model,
    Run,
    Update,
    at,
    follow,
    has_settled,
)
from bellproof.solvers.lq.kalman.products import (
    BAND,
    accumulate,
    add_symmetric,
    cholesky,
    copy,
    dot,
    exceeds,
    fill,
    fused,
    fused_entry,
    pasted,
    place,
    product,
    span,
    summing,
    take_transposed,
)

NOISE_SHARE = 1e-5
STATE_SHARE = 1e-4
"""Larger than NOISE_SHARE, since changes of P add up over the steps that the filter remembers."""
SENSOR_SHARE = 1e-2
"""Larger still, since its inverse multiplies the terms of F."""
UNDERFLOW = 1e-290
"""Counts among the terms of every variance, as sums near it lose digits."""


class Room(NamedTuple):
    """The predicted P, and scratch. W and V exceed diag(floor) at every step."""

    P: Floats
    W_floor: Floats
    V_floor: Floats
    next_P: Floats
    F: Floats
    square: Floats
    CP: Floats
    G_transposed: Floats
    S: Floats
    spare: Floats
    deviations: Floats
    sizes: Floats
    scratch: Floats


class Adjoint(NamedTuple):
    """r and N for the step after the current one, and scratch. `worst` is the largest N[i, i] P[i, i] yet."""

    r: Floats
    N: Floats
    worst: Floats
    settled: Bools
    pulled: Floats
    middle: Floats
    A_transposed: Floats
    H_transposed: Floats
    L_transposed: Floats
    zeros: Floats


def new_room(model: Model) -> Room:
    """Room for this model, with the floors of the noise covariances that are constant."""
    p, n = model.C.shape[1:]
    (P, next_P, F, square), (S, spare) = np.empty((4, n, n)), np.empty((2, p, p))
    CP, G, deviations, sizes, scratch = map(np.empty, ((p, n), (n, p), n, max(n, p), BAND * max(n, p)))
    W_floor, V_floor = np.zeros(n), np.zeros(p)
    if len(model.W) == 1:
        _raise_floor(model.W[0], W_floor, square, scratch)
    if len(model.V) == 1:
        _raise_floor(model.V[0], V_floor, spare, scratch)
    return Room(P, W_floor, V_floor, next_P, F, square, CP, G, S, spare, deviations, sizes, scratch)


def last_adjoint(n: int, p: int) -> Adjoint:
    """Nothing is observed after the last step."""
    (r, pulled), (N, middle, A, L, zeros) = np.zeros((2, n)), np.zeros((5, n, n))
    return Adjoint(r, N, np.ones(1), np.zeros(1, np.bool_), pulled, middle, A, np.empty((n, p)), L, zeros)


@fused_entry
def _raise_floor(M: Floats, floor: Floats, square: Floats, scratch: Floats) -> None:
    """Set `floor` to a share of M's diagonal that M exceeds, or else to zero."""
    for i in range(len(M)):
        floor[i] = M[i, i]
    share = 0.9
    while share and not exceeds(M, share, floor, square, scratch):
        share = share / 3 if share > NOISE_SHARE else 0.0
    for i in range(len(M)):
        floor[i] *= share


def is_sound(room: Room) -> bool:
    """Whether P is far enough from singular for a pass to start from it."""
    return bool(exceeds(room.P, STATE_SHARE, room.P.diagonal() + UNDERFLOW, room.square, room.scratch))


@summing
def _sum_of_squares(x: Floats, y: Floats) -> float:
    total = 0.0
    for k in range(len(x)):
        total += (x[k] * y[k]) ** 2
    return total


@fused
def _weigh(X: Floats, deviations: Floats, M: Floats, floor: Floats, sizes: Floats) -> bool:
    """Set `sizes` to the terms of X diag(deviations)^2 X' + M. Returns whether the floor is high enough."""
    above = True
    for i in range(len(X)):
        sizes[i] = _sum_of_squares(X[i], deviations) + M[i, i] + UNDERFLOW
        above &= floor[i] > NOISE_SHARE * sizes[i]
    return above


@pasted
def _add_congruent(base: Floats, sign: float, X: Floats, M: Floats, out: Floats, room: Room) -> None:
    """out = base + sign X M X', for a symmetric M."""
    product(X, M, room.square)
    add_symmetric(base, sign, room.square, X, out, room.scratch)


@fused
def update_covariance(
    P: Floats, y: Floats, C: Floats, V: Floats, F: Floats, update: Update, room: Room
) -> bool:
    """Fill F, and the array with [E G], or [E G H] if it is that wide. False if that would be inaccurate.

    A missing reading gets a row of the identity, which leaves the others alone. `room.deviations` gets
    the scale of the rounding that F passes on.
    """
    M, (p, n), deviations, sizes = update.array, C.shape, room.deviations, room.sizes
    product(C, P, room.CP)
    add_symmetric(V, 1.0, room.CP, C, room.S, room.scratch)
    for k in range(n):
        deviations[k] = math.sqrt(P[k, k])
    noisy = _weigh(C, deviations, V, room.V_floor, sizes) or exceeds(
        V, NOISE_SHARE, sizes, room.spare, room.scratch
    )
    if not (noisy or exceeds(room.S, SENSOR_SHARE, sizes, room.spare, room.scratch)):
        return False
    for i in range(p):
        for j in span(i, p):
            M[i, j] = 0.0 if math.isnan(y[j]) else room.S[i, j]
    place(room.CP, M, 0, p)
    if M.shape[1] > p + n:
        place(C, M, 0, p + n)
    for i in range(p):
        if math.isnan(y[i]):
            fill(M[i], 0.0)
            M[i, i] = 1.0
    if not cholesky(M, room.scratch):
        return False
    log_scale = 0.0
    for i in range(p):
        log_scale += 0.0 if math.isnan(y[i]) else LOG_ROOT_2PI + math.log(M[i, i])
    update.log_scale[0] = log_scale
    take_transposed(M, 0, p, room.G_transposed)
    add_symmetric(P, -1.0, room.G_transposed, room.G_transposed, F, room.scratch)
    for k in range(n):
        terms = P[k, k] if noisy else P[k, k] / SENSOR_SHARE
        if not F[k, k] > NOISE_SHARE * terms:
            return False
        deviations[k] = math.sqrt(F[k, k] if noisy else terms)
    return True


@pasted
def predict_covariance(F: Floats, A: Floats, W: Floats, P: Floats, room: Room) -> bool:
    """P = A F A' + W. False if that is inaccurate."""
    _add_congruent(W, 1.0, A, F, P, room)
    noisy = _weigh(A, room.deviations, P, room.W_floor, room.sizes)
    return noisy or exceeds(P, STATE_SHARE, room.sizes, room.square, room.scratch)


@fused
def _is_close(P: Floats, anchor: Floats, deviations: Floats) -> bool:
    """Whether each entry is within SETTLED of the anchor's, relative to its two diagonal entries."""
    for i in range(len(P)):
        deviations[i] = math.sqrt(abs(P[i, i]))
        for j in range(i + 1):
            if not abs(P[i, j] - anchor[i, j]) <= SETTLED * deviations[i] * deviations[j]:
                return False
    return True


@fused_entry
def forward(
    model: Model, run: Run, update: Update, room: Room, anchor: Anchor, t: int, stop: int, smooth: bool
) -> int:
    """Filter from step t, given `room.P`. Returns `stop`, an inaccurate step, or a failure from `follow`.

    To prepare for smoothing, `run.covariances` gets each predicted covariance in place of the filtered one.
    """
    P, next_P = room.P, room.next_P
    while 0 <= t < stop:
        if not run.reused[t]:
            F = room.F if smooth else run.covariances[t]
            C, V = model.C[at(model.C, t)], model.V[at(model.V, t)]
            if not update_covariance(P, run.observations[t], C, V, F, update, room):
                return t
            if smooth:
                copy(P, run.covariances[t])
            if t + 1 < len(run.means):
                if not predict_covariance(F, model.A[at(model.A, t)], model.W[at(model.W, t)], next_P, room):
                    return t
                copy(next_P, P)
                close = _is_close(P, anchor.matrix, room.sizes)
                run.reused[t + 1] = has_settled(P, close, run.ahead[t], anchor)
        t = follow(model, run, update, t, stop)
    return t


@pasted
def _smooth_mean(mean: Floats, e: Floats, A: Floats, update: Update, room: Room, z: Adjoint) -> None:
    M, n, p = update.array, len(mean), len(e)
    fill(z.pulled, 0.0)
    accumulate(z.r, A, 0, 0, z.pulled)
    for i in range(p):
        room.sizes[i] = e[i] - dot(z.pulled, M[i, p:])
    for k in range(n):
        mean[k] += dot(room.F[k], z.pulled)
        z.r[k] = z.pulled[k]
    accumulate(room.sizes[:p], M, 0, p + n, z.r)


@pasted
def _smooth_covariance(P: Floats, A: Floats, update: Update, room: Room, z: Adjoint) -> bool:
    """Overwrite the predicted P with the smoothed one, and step N back. False if that is inaccurate."""
    (n, p), F, L = z.H_transposed.shape, room.F, z.L_transposed
    take_transposed(A, 0, 0, z.A_transposed)
    take_transposed(update.array, 0, p + n, z.H_transposed)
    _add_congruent(z.zeros, 1.0, z.A_transposed, z.N, z.middle, room)
    product(z.H_transposed, room.G_transposed, L)  # -L' from here on, as it comes in twice
    for k in range(n):
        L[k, k] -= 1.0
    add_symmetric(z.zeros, 1.0, z.H_transposed, z.H_transposed, z.N, room.scratch)
    _add_congruent(z.N, 1.0, L, z.middle, z.N, room)
    for k in range(n):
        z.worst[0] = max(z.worst[0], max(z.N[k, k], z.middle[k, k]) * P[k, k])
    _add_congruent(F, -1.0, F, z.middle, P, room)
    accurate = True
    for k in range(n):
        accurate &= P[k, k] > max(STATE_SHARE * z.worst[0] * F[k, k], NOISE_SHARE * room.deviations[k] ** 2)
    return accurate


@fused_entry
def backward(
    model: Model, run: Run, update: Update, room: Room, anchor: Anchor, z: Adjoint, start: int, stop: int
) -> bool:
    """Smooth steps stop-1 down to start, after a forward pass. False if one of them is inaccurate."""
    for t in range(stop - 1, start - 1, -1):
        P, A = run.covariances[t], model.A[at(model.A, t)]
        if t == len(run.means) - 1 or not run.reused[t + 1]:
            C, V = model.C[at(model.C, t)], model.V[at(model.V, t)]
            update_covariance(P, run.observations[t], C, V, room.F, update, room)
            z.settled[0] = False
        _smooth_mean(run.means[t], run.surprises[t], A, update, room, z)
        if z.settled[0]:
            copy(run.covariances[t + 1], P)
        elif _smooth_covariance(P, A, update, room, z):
            close = _is_close(z.N, anchor.matrix, room.sizes)
            z.settled[0] = has_settled(z.N, close, run.reused[t], anchor)
        else:
            return False
    return True


def whitened(U: Floats, z: Adjoint) -> tuple[Floats, Floats] | None:
    """The smoothed mean and root of U'^-1 (x - predicted), where U'U = P; None if they are inaccurate."""
    covariance = np.eye(len(U)) - U @ z.N @ U.T
    if np.linalg.eigvalsh(covariance)[0] < STATE_SHARE * z.worst[0]:
        return None
    return U @ z.r, np.linalg.cholesky(covariance).T.astype(np.float64, order="C")
