"""The Kalman filter and smoother on square roots, P = U'U: accurate however ill-conditioned the model is.

Each step makes one array triangular by an orthogonal map of its rows:

    update   [ U C'    U ]  ->  [ E   G ]     E'E = C P C' + V, and the gain is (E^-1 G)'
             [ V^1/2   0 ]      [ 0   F ]     F'F is the covariance given the observation

    predict  [ F A'  ]  ->  [ U ]             U'U = A F'F A' + W
             [ W^1/2 ]      [ 0 ]

The smoother writes the state as mean + U'z, with z standard normal before smoothing. It repeats each step
with the further columns [I; 0], which record the map, and so give the earlier z in terms of the later one.
It inverts nothing and amplifies no error, whatever the rank of A and of the covariances.

Noise-free sensors can make a reading redundant. Ignoring it is exact, but may leave an unstable recursion
in which the mean's rounding errors grow. So from then on, the directions that W leaves out get a `doubt`:
noise too small to change any result, through which the redundant readings correct those errors.
"""

import math
from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.validate import Bools, Floats, Ints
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
    accumulate,
    copy,
    fill,
    fused,
    fused_entry,
    fused_inline,
    pasted,
    place,
    take,
    take_transposed,
)
from bellproof.solvers.lq.kalman.roots import NOISE, is_close, multiply, square, triangularise

NOISE_WITH_EXACT_SENSORS = 2.0**-36
"""A sum this far below its terms is zero. A noise-free sensor would take any residue for information."""
DOUBT = 1e-60
"""The doubt's standard deviation, relative to the model's smallest."""
DOUBT_MARGIN = 1e20
"""A reading whose standard deviation is within this factor of the doubt is redundant."""
NEVER = 2**62


class Room(NamedTuple):
    """The prediction's array, and scratch."""

    array: Floats
    pivots: Bools
    square: Floats
    UC: Floats
    present: Floats
    rows: Floats
    scratch: Floats


class State(NamedTuple):
    """The predicted root U and the filtered root F. The doubt applies from step `doubted_from` on."""

    U: Floats
    F: Floats
    noise: float
    doubt: float
    doubted_from: Ints


class Posterior(NamedTuple):
    """Given all the data, the next predicted z is N(mean, Z'Z). The rest is scratch."""

    mean: Floats
    Z: Floats
    settled: Bools
    filtered: Floats
    stacked: Floats
    link: Floats


def new_room(n: int, p: int, *, record: bool = False) -> Room:
    """For n states and p sensors."""
    scratch = (np.empty(shape) for shape in ((n, n), (n, p), (p, p), (3, 2 * n + p), (n * n,)))
    return Room(np.empty((2 * n, n + n * record)), np.empty(n, np.bool_), *scratch)


def new_posterior(mean: Floats, Z: Floats) -> Posterior:
    """z is N(mean, Z'Z)."""
    n = len(mean)
    return Posterior(mean, Z, np.zeros(1, np.bool_), np.empty(n), np.empty((2 * n, n)), np.empty((n, n)))


def noise_level(V_root: Floats) -> float:
    """The relative size below which a sum counts as zero, for sensors with this noise."""
    return NOISE if V_root[..., -1, -1].min() > 0 else NOISE_WITH_EXACT_SENSORS


def doubt_level(*factors: Floats) -> float:
    """A standard deviation far below any in these roots."""
    sizes = np.concatenate([np.abs(each).max(axis=-1).ravel() for each in factors])
    return DOUBT * float(sizes.min(initial=1.0, where=sizes > 0))


def without_doubt(covariances: Floats, doubt: float) -> Floats:
    """Set to zero, in place, the entries that only the doubt made."""
    if doubt:
        for start in range(0, len(covariances), 1024):
            part = covariances[start : start + 1024]
            part[abs(part) < (DOUBT_MARGIN * doubt) ** 2] = 0.0
    return covariances


@fused_inline
def _clear(M: Floats, n: int, record: int) -> None:
    """Zeros, but for an identity of size n if M has columns from `record` on."""
    fill(M, 0.0)
    if record < M.shape[1]:
        for i in range(n):
            M[i, record + i] = 1.0


@fused
def update_root(
    U: Floats,
    y: Floats,
    C: Floats,
    V_root: Floats,
    F: Floats,
    update: Update,
    room: Room,
    noise: float,
    doubt: float,
) -> None:
    """Fill F and `update` for the sensors that y has."""
    M, (p, n) = update.array, C.shape
    multiply(U, C, room.UC, noise, room.scratch)
    copy(V_root, room.present)
    complete = True
    for i in range(p):
        if math.isnan(y[i]):
            complete = False
            for k in range(n):
                room.UC[k, i] = 0.0
            for k in range(p):
                room.present[k, i] = 0.0
    if not complete:
        triangularise(room.present, 0, update.informative, noise, room.rows)
    _clear(M, n, p + n)
    place(room.UC, M, 0, 0)
    place(U, M, 0, p)
    place(room.present, M, n, 0)
    triangularise(M, n, update.informative, noise, room.rows)
    rank, log_scale = 0, 0.0
    for i in range(p):
        counts = update.informative[i] and not M[rank, i] < DOUBT_MARGIN * doubt
        update.redundant[i] = not (counts or math.isnan(y[i]))
        if counts:
            log_scale += LOG_ROOT_2PI + math.log(M[rank, i])
        rank += update.informative[i]
    update.log_scale[0] = log_scale
    take(M, rank, p, F)


@fused
def predict_root(
    F: Floats, A: Floats, W_root: Floats, U: Floats, room: Room, noise: float, doubt: float
) -> None:
    """U'U = A F'F A' + W, with U upper triangular."""
    M, n, row = room.array, len(F), 0
    multiply(F, A, room.square, noise, room.scratch)
    _clear(M, n, n)
    place(room.square, M, 0, 0)
    for i in range(n):
        if W_root[row, i] == 0:
            M[n + i, i] = doubt
        else:
            place(W_root[row : row + 1], M, n + i, 0)
            row += 1
    triangularise(M, n, room.pivots, noise, room.rows)
    take(M, 0, 0, U)


@pasted
def _update(model: Model, y: Floats, t: int, state: State, update: Update, room: Room) -> None:
    C, V_root = model.C[at(model.C, t)], model.V[at(model.V, t)]
    doubt = state.doubt if t > state.doubted_from[0] else 0.0
    update_root(state.U, y, C, V_root, state.F, update, room, state.noise, doubt)


@pasted
def _predict(model: Model, t: int, state: State, room: Room) -> None:
    A, W_root = model.A[at(model.A, t)], model.W[at(model.W, t)]
    doubt = state.doubt if t >= state.doubted_from[0] else 0.0
    predict_root(state.F, A, W_root, state.U, room, state.noise, doubt)


@fused_entry
def forward(
    model: Model,
    run: Run,
    update: Update,
    room: Room,
    anchor: Anchor,
    state: State,
    t: int,
    stop: int,
    smooth: bool,
) -> int:
    """Filter from step t, given `state.U`. Returns `stop`, or a failure from `follow`. W and V are roots.

    To prepare for smoothing, `run.covariances` gets each predicted root in place of the filtered covariance.
    """
    while 0 <= t < stop:
        if not run.reused[t]:
            P = run.covariances[t]
            _update(model, run.observations[t], t, state, update, room)
            for redundant in update.redundant:
                if redundant:
                    state.doubted_from[0] = min(state.doubted_from[0], t)
            square(state.F, P, room.square, room.scratch)
            for i in range(len(P)):
                if not P[i, i] + update.log_scale[0] < math.inf:
                    run.means[t, i] = math.nan
            if smooth:
                copy(state.U, P)
            if t + 1 < len(run.means):
                _predict(model, t, state, room)
                close = run.ahead[t] > 0 and is_close(state.U, anchor.matrix, SETTLED, room.scratch)
                run.reused[t + 1] = has_settled(state.U, close, run.ahead[t], anchor)
        t = follow(model, run, update, t, stop)
    return t


@fused_entry
def backward(
    model: Model,
    run: Run,
    update: Update,
    room: Room,
    anchor: Anchor,
    state: State,
    z: Posterior,
    start: int,
    stop: int,
) -> None:
    """Smooth steps stop-1 down to start, after a forward pass. Both arrays have the recording columns."""
    n, p, last = len(z.Z), len(update.informative), len(run.means) - 1
    for t in range(stop - 1, start - 1, -1):
        P, rank = run.covariances[t], 0
        if t >= last - 1 or not run.reused[t + 1]:
            copy(P, state.U)
            _update(model, run.observations[t], t, state, update, room)
            if t < last:
                _predict(model, t, state, room)
            else:
                _clear(room.array, n, n)
            z.settled[0] = False
        for informative in update.informative:
            rank += informative

        fill(z.filtered, 0.0)
        accumulate(z.mean, room.array, 0, n, z.filtered)
        accumulate(z.filtered, state.F, 0, 0, run.means[t])
        fill(z.mean, 0.0)
        accumulate(run.surprises[t, :rank], update.array, 0, p + n, z.mean)
        accumulate(z.filtered, update.array, rank, p + n, z.mean)

        if z.settled[0]:
            copy(run.covariances[t + 1], P)
            continue
        root = z.stacked[:n]
        take(room.array, 0, n, z.stacked)
        take_transposed(room.array, 0, n, z.link)
        multiply(z.Z, z.link, root, state.noise, room.scratch)
        triangularise(z.stacked, 2 * n, room.pivots, state.noise, room.rows)
        take_transposed(state.F, 0, 0, z.link)
        multiply(root, z.link, z.Z, state.noise, room.scratch)
        square(z.Z, P, room.square, room.scratch)
        take_transposed(update.array, rank, p + n, z.link)
        multiply(root, z.link, z.Z, state.noise, room.scratch)
        close = run.reused[t] > 0 and is_close(root, anchor.matrix, SETTLED, room.scratch)
        z.settled[0] = has_settled(root, close, run.reused[t], anchor)
