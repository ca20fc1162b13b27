"""The two steps of the square-root Kalman filter, compiled.

With P = U'U, each step makes one array triangular by an orthogonal map of its rows:

    update   [ U C'    U ]  ->  [ E   G ]     E'E = C P C' + V, and the gain is (E^-1 G)'
             [ V^1/2   0 ]      [ 0   F ]     F'F is the covariance given the observation

    predict  [ F A'  ]  ->  [ U ]             U'U = A F'F A' + W
             [ W^1/2 ]      [ 0 ]

For the smoother each array has the further columns [I; 0], which record that map.

Noise-free sensors can make a reading redundant. Ignoring it is exact, but may leave an unstable recursion
in which the mean's rounding errors grow. So from then on, the directions that W leaves out get a `doubt`:
noise too small to change any result, through which the redundant readings correct those errors.
"""

import math
from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.validate import Bools, Floats
from bellproof.solvers.lq.lanes import WIDTH, add, load, padded, store, zeros
from bellproof.solvers.lq.roots import (
    copy,
    fused,
    fused_inline,
    multiply,
    place,
    take,
    transpose,
    triangularise,
)

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
AGREEMENT = 1e-7
"""How closely a reading must match the model where the model leaves it no freedom."""
DOUBT = 1e-60
"""The doubt's standard deviation, relative to the model's smallest."""
DOUBT_MARGIN = 1e20
"""A reading whose standard deviation is within this factor of the doubt is redundant."""


class Update(NamedTuple):
    """The current sensors, and room for the update. `peak` holds the largest |mean| and |y| so far."""

    C_transposed: Floats
    V_root: Floats
    array: Floats
    informative: Bools
    redundant: Bools
    present: Floats
    joint: Floats
    scratch: Floats
    peak: Floats


class Predict(NamedTuple):
    """The current dynamics, and room for the prediction."""

    A_transposed: Floats
    W_root: Floats
    array: Floats
    pivots: Bools
    scratch: Floats


def update_room(n: int, p: int, *, record: bool = False) -> Update:
    """For n states and p outputs."""
    array, flags = padded(n + p, p, n, n * record), np.zeros((2, p), np.bool_)
    present, joint, scratch = padded(p, p), padded(1, p, n), np.zeros(n + p)
    return Update(padded(n, p), padded(p, p), array, flags[0], flags[1], present, joint, scratch, np.zeros(2))


def predict_room(n: int, *, record: bool = False) -> Predict:
    """For n states."""
    array = padded(2 * n, n, n * record)
    return Predict(padded(n, n), padded(n, n), array, np.zeros(n, np.bool_), np.zeros(2 * n))


@fused
def set_matrices(M: Floats, root: Floats, transposed: Floats, padded_root: Floats) -> None:
    """Make (C, V^1/2) or (A, W^1/2) current."""
    transpose(M, transposed)
    copy(root, padded_root[:, : len(root)])


@fused_inline
def clear(M: Floats, n: int, record: int) -> None:
    """Zeros, but for an identity of size n if M has columns from `record` on."""
    for i in range(len(M)):
        for j in range(0, M.shape[1], WIDTH):
            store(M, i, j, zeros())
    if record < M.shape[1]:
        for i in range(n):
            M[i, record + i] = 1.0


@fused
def update_root(
    U: Floats, y: Floats, F: Floats, room: Update, noise: float, doubt: float
) -> tuple[int, float]:
    """Fill F and `room.array` for the sensors that y has. Returns E's rank and log det (2 pi)^1/2 E."""
    M, n, p, states = room.array, len(U), len(y), room.V_root.shape[1]
    clear(M, n, states + U.shape[1])
    multiply(U, room.C_transposed, M, noise)
    place(U, M, 0, states)
    place(room.V_root, room.present, 0, 0)
    complete = True
    for i in range(p):
        if math.isnan(y[i]):
            complete = False
            for k in range(n):
                M[k, i] = 0.0
            for k in range(p):
                room.present[k, i] = 0.0
    if not complete:
        triangularise(room.present, p, np.intp(0), room.informative, room.scratch, noise)
    place(room.present, M, n, 0)
    triangularise(M, p, n, room.informative, room.scratch, noise)
    rank, log_scale = 0, 0.0
    for i in range(p):
        counts = room.informative[i] and not M[rank, i] < DOUBT_MARGIN * doubt
        room.redundant[i] = not (counts or math.isnan(y[i]))
        if counts:
            log_scale += LOG_ROOT_2PI + math.log(M[rank, i])
        rank += room.informative[i]
    take(M, rank, states, F)
    return rank, log_scale


@fused_inline
def accumulate(x: Floats, M: Floats, row: int, column: int, out: Floats) -> None:
    """out[0] += x' M[row:, column:], over the lengths of x and of `out`."""
    for j in range(0, out.shape[1], WIDTH):
        total = load(out, 0, j)
        for k in range(len(x)):
            total = add(total, load(M, row + k, column + j), x[k])
        store(out, 0, j, total)


@fused
def update_mean(mean: Floats, y: Floats, surprise: Floats, room: Update) -> float:
    """mean += G'e, where E'e = y - C mean; e goes to `surprise`. Returns e'e, or -1 if y is impossible."""
    M, joint, states = room.array, room.joint, room.V_root.shape[1]
    clear(joint, 0, 0)
    accumulate(mean, room.C_transposed, 0, 0, joint[:, :states])
    for i in range(len(y)):
        joint[0, i] -= y[i]
        if abs(y[i]) > room.peak[1]:
            room.peak[1] = abs(y[i])
    rank, total, peak = 0, 0.0, room.peak[0]
    for i in range(len(mean)):
        peak = max(peak, abs(mean[i]))
    room.peak[0] = peak
    for i in range(len(y)):
        if room.redundant[i]:
            size = room.peak[1]
            for k in range(len(mean)):
                size += abs(room.C_transposed[k, i]) * peak
            for k in range(rank):
                size += abs(M[k, i] * surprise[k])
            if abs(joint[0, i]) > AGREEMENT * size:
                return -1.0
        if room.informative[i]:
            surprise[rank] = -joint[0, i] / M[rank, i]
            total += 0.0 if room.redundant[i] else surprise[rank] ** 2
            for j in range(0, joint.shape[1], WIDTH):
                store(joint, 0, j, add(load(joint, 0, j), load(M, rank, j), surprise[rank]))
            rank += 1
    for i in range(len(mean)):
        mean[i] += joint[0, states + i]
    return total


def gain(room: Update, n: int) -> Floats:
    """(E^-1 G)' from the array that `update_root` left, with zeros for the sensors that it didn't use."""
    used, states = np.flatnonzero(room.informative), room.V_root.shape[1]
    K, top = np.zeros((n, len(room.informative))), room.array[: len(used)]
    K[:, used] = np.linalg.solve(top[:, used], top[:, states : states + n]).T
    return K


@fused
def predict_root(F: Floats, U: Floats, room: Predict, noise: float, doubt: float) -> None:
    """U'U = A F'F A' + W, with U upper triangular."""
    M, n = room.array, len(F)
    clear(M, n, F.shape[1])
    multiply(F, room.A_transposed, M, noise)
    row = 0
    for i in range(n):
        if room.W_root[row, i] == 0:
            M[n + i, i] = doubt
        else:
            place(room.W_root[row : row + 1], M, n + i, 0)
            row += 1
    triangularise(M, n, n, room.pivots, room.scratch, noise)
    take(M, 0, 0, U)


@fused
def predict_mean(mean: Floats, drive: Floats, predicted: Floats, row: Floats, room: Predict) -> None:
    """predicted = A mean + drive. `row` is scratch."""
    clear(row, 0, 0)
    accumulate(mean, room.A_transposed, 0, 0, row)
    for i in range(len(mean)):
        predicted[i] = row[0, i] + drive[i]
