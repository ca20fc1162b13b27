"""The forward pass of the Kalman filter, and the backward pass of the smoother, compiled.

The smoother writes the state as mean + U'z, with z standard normal before smoothing. It repeats each
step's triangularisation, recording the orthogonal map, which gives the earlier z in terms of the later
one. So it inverts nothing and amplifies no error, whatever the rank of A and of the covariances.
"""

import math
from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Bools, Floats, Ints
from bellproof.solvers.lq.kalman_steps import (
    Predict,
    Update,
    accumulate,
    clear,
    predict_mean,
    predict_root,
    set_matrices,
    update_mean,
    update_root,
)
from bellproof.solvers.lq.lanes import WIDTH, padded, store
from bellproof.solvers.lq.roots import (
    copy,
    fused,
    fused_inline,
    is_close,
    multiply,
    place,
    size_of,
    square,
    take,
    triangularise,
)

NEVER = 2**62
BENIGN = 1e-5
"""A step is benign if no standard deviation falls below this share of its terms, and otherwise hard."""
SETTLED = 2.0**-47
LOOK_AHEAD = 256
"""A root is reused for k steps only after k / LOOK_AHEAD steps in which it moved by less than SETTLED.

However slow the convergence, reuse thus costs about LOOK_AHEAD * SETTLED = 2e-12 at most.
"""


class Model(NamedTuple):
    """Stacks of matrices, time first; a stack of one is constant. `drive` holds B u."""

    A: Floats
    C: Floats
    W_root: Floats
    V_root: Floats
    drive: Floats
    noise: float
    doubt: float


class Run(NamedTuple):
    """What the passes read and write, by step. `reused` counts the steps since a root was computed."""

    observations: Floats
    ahead: Ints
    reused: Ints
    means: Floats
    covariances: Floats
    surprises: Floats


class State(NamedTuple):
    """What a pass carries from one step to the next, so that it can stop anywhere and resume."""

    U: Floats
    F: Floats
    next_U: Floats
    anchor: Floats
    scratch: Floats
    sizes: Floats
    last_hard: Ints
    doubted_from: Ints
    quiet: Ints
    rank: Ints
    log_scale: Floats


class Posterior(NamedTuple):
    """Given all the data, the next predicted z is N(mean, Z'Z). The rest is scratch."""

    mean: Floats
    Z: Floats
    filtered_mean: Floats
    stacked: Floats
    link: Floats
    product: Floats
    settled: Bools


def new_state(U: Floats, p: int) -> State:
    """The state before the first observation."""
    n = len(U)
    F, next_U, anchor, scratch = padded(4 * n, n).reshape(4, n, -1)
    sizes, (last_hard, doubted_from, quiet, rank) = padded(4, max(n, p)), np.array([[-1], [NEVER], [0], [0]])
    sizes[0] = 1.0
    return State(U, F, next_U, anchor, scratch, sizes, last_hard, doubted_from, quiet, rank, np.zeros(1))


def last_posterior(n: int) -> Posterior:
    """Nothing is observed after the last step, so there z is standard normal."""
    Z = padded(n, n)
    np.fill_diagonal(Z, 1.0)
    stacked, link, product = padded(2 * n, n), padded(n, n), padded(n, n)
    return Posterior(padded(1, n), Z, padded(1, n), stacked, link, product, np.zeros(1, np.bool_))


@kernel
def steps_alike(observations: Floats) -> Ints:
    """For each step, how many of those that follow it in a row have the same sensors missing."""
    ahead = np.zeros(len(observations), np.int64)
    for t in range(len(observations) - 2, -1, -1):
        ahead[t] = ahead[t + 1] + 1
        for i in range(observations.shape[1]):
            if math.isnan(observations[t, i]) != math.isnan(observations[t + 1, i]):
                ahead[t] = 0
    return ahead


@fused_inline
def _at(stack: Floats, t: int) -> int:
    return min(t, len(stack) - 1)


@fused_inline
def _doubt(model: Model, state: State, t: int) -> float:
    """The doubt that the prediction from step t adds."""
    return model.doubt if t >= state.doubted_from[0] else 0.0


@fused_inline
def _set_step(model: Model, t: int, update: Update, predict: Predict, first: bool) -> None:
    if first or len(model.C) + len(model.V_root) > 2:
        C, V_root = model.C[_at(model.C, t)], model.V_root[_at(model.V_root, t)]
        set_matrices(C, V_root, update.C_transposed, update.V_root)
    if first or len(model.A) + len(model.W_root) > 2:
        A, W_root = model.A[_at(model.A, t)], model.W_root[_at(model.W_root, t)]
        set_matrices(A, W_root, predict.A_transposed, predict.W_root)


@fused_inline
def _has_settled(U: Floats, ahead: int, state: State) -> bool:
    """Whether U has stood still for long enough to be reused for `ahead` more steps."""
    if ahead >= 8 and state.quiet[0] > 0 and is_close(U, state.anchor, state.scratch[0], SETTLED):
        state.quiet[0] += 1
        return state.quiet[0] > 4 + ahead // LOOK_AHEAD
    state.quiet[0] = ahead >= 8
    if state.quiet[0]:
        place(U, state.anchor, 0, 0)
    return False


@fused_inline
def _is_benign(P: Floats, state: State, update: Update, predict: Predict) -> bool:
    """Whether the step just taken from U left every deviation far above the rounding of its terms."""
    sizes, n, rank, benign = state.sizes, len(P), 0, True
    for j in range(0, state.U.shape[1], WIDTH):
        store(sizes, 1, j, size_of(sizes[0], state.U, j))
    for j in range(0, state.U.shape[1], WIDTH):
        store(sizes, 2, j, size_of(sizes[1], predict.A_transposed, j))
    for j in range(0, update.V_root.shape[1], WIDTH):
        store(sizes, 3, j, size_of(sizes[1], update.C_transposed, j))
    for i in range(n):
        benign &= (P[i, i] >= (BENIGN * sizes[1, i]) ** 2) & (state.next_U[i, i] >= BENIGN * sizes[2, i])
    for i in range(len(update.V_root)):
        benign &= update.V_root[i, i] > 0
        if update.informative[i]:
            benign &= update.array[rank, i] >= BENIGN * sizes[3, i]
            rank += 1
    return benign


@fused
def forward(
    model: Model,
    run: Run,
    state: State,
    update: Update,
    predict: Predict,
    start: int,
    stop: int,
    smooth: bool,
) -> tuple[int, float]:
    """Filter steps start..stop-1. Returns the first step that failed, or `stop`, and the log-likelihood.

    `run.means[start]` holds the predicted mean. To prepare for smoothing, `run.covariances` gets each
    predicted root in place of the filtered covariance. An overflow leaves a mean that isn't finite.
    """
    log_likelihood = 0.0
    for t in range(start, stop):
        y, mean, P = run.observations[t], run.means[t], run.covariances[t]
        if run.reused[t]:
            copy(run.covariances[t - 1], P)
            state.last_hard[0] += state.last_hard[0] == t - 1
        else:
            _set_step(model, t, update, predict, t == 0)
            # Clearing noise takes time. After a benign step, try without; repeat if this one is hard.
            for noise in (0.0 if state.last_hard[0] < t - 1 else model.noise, model.noise):
                state.log_scale[0] = update_root(
                    state.U, y, state.F, update, noise, _doubt(model, state, t - 1)
                )[1]
                for i in range(len(y)):
                    if update.redundant[i]:
                        state.doubted_from[0] = min(state.doubted_from[0], t)
                square(state.F, P, state.scratch)
                predict_root(state.F, state.next_U, predict, noise, _doubt(model, state, t))
                if _is_benign(P, state, update, predict):
                    break
                state.last_hard[0] = t
                if noise:
                    break
            for i in range(len(P)):
                if not P[i, i] + state.log_scale[0] < math.inf:
                    mean[i] = math.nan
            if smooth:
                copy(state.U, P)
        surprise = update_mean(mean, y, run.surprises[_at(run.surprises, t)], update)
        log_likelihood -= state.log_scale[0] + 0.5 * surprise
        for i in range(len(mean)):
            if surprise < 0 or not abs(mean[i]) < math.inf:
                return t, log_likelihood
        if t + 1 < len(run.means):
            predict_mean(mean, model.drive[_at(model.drive, t)], run.means[t + 1], state.scratch[:1], predict)
            if run.reused[t]:
                run.reused[t + 1], state.quiet[0] = run.reused[t] + 1 if run.ahead[t] else 0, 0
            else:
                place(state.next_U, state.U, 0, 0)
                run.reused[t + 1] = _has_settled(state.U, run.ahead[t], state)
    return stop, log_likelihood


@fused
def backward(
    model: Model,
    run: Run,
    state: State,
    update: Update,
    predict: Predict,
    z: Posterior,
    start: int,
    stop: int,
) -> None:
    """Smooth steps stop-1 down to start, after a forward pass that kept its roots."""
    n, last, width = len(z.Z), len(run.means) - 1, z.Z.shape[1]
    record = update.array.shape[1] - width
    for t in range(stop - 1, start - 1, -1):
        P, noise = run.covariances[t], model.noise if t <= state.last_hard[0] else 0.0
        if t >= last - 1 or not run.reused[t + 1]:
            _set_step(model, t, update, predict, t == last)
            copy(P, state.U[:, :n])
            state.rank[0] = update_root(state.U, run.observations[t], state.F, update, noise, 0.0)[0]
            if t < last:
                predict_root(state.F, state.U, predict, noise, _doubt(model, state, t))
            else:
                clear(predict.array, n, width)
            z.settled[0], state.quiet[0] = False, 0
        rank, shift = state.rank[0], z.product[:1]

        clear(z.filtered_mean, 0, 0)
        accumulate(z.mean[0, :n], predict.array, 0, width, z.filtered_mean)
        clear(z.mean, 0, 0)
        accumulate(run.surprises[t, :rank], update.array, 0, record, z.mean)
        accumulate(z.filtered_mean[0, :n], update.array, rank, record, z.mean)
        clear(shift, 0, 0)
        accumulate(z.filtered_mean[0, :n], state.F, 0, 0, shift)
        for i in range(n):
            run.means[t, i] += shift[0, i]

        if z.settled[0]:
            copy(run.covariances[t + 1], P)
            continue
        take(predict.array, 0, width, z.stacked)
        take(predict.array, 0, width, z.link)
        multiply(z.Z, z.link, z.stacked, noise)
        triangularise(z.stacked, n, 2 * n, predict.pivots, predict.scratch, noise)
        multiply(z.stacked[:n], state.F, z.product, noise)
        square(z.product, P, state.scratch)
        take(update.array, rank, record, z.link)
        multiply(z.stacked[:n], z.link, z.Z, noise)
        z.settled[0] = _has_settled(z.stacked[:n], run.reused[t], state)
