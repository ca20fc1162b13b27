"""The compiled steps of the square-root Kalman filter, and the loops of the filter and the smoother.

With P = S S', each step triangularises one array by an orthogonal map of its columns:

    update   [ C S   V^1/2 ]  ->  [ E   0 ]     E E' = C P C' + V,  gain = G E^-1,
             [ S     0     ]      [ G   F ]     F F' = the covariance after the observation

    predict  [ A F   W^1/2 ]  ->  [ S'  0 ]     the next predicted root

The smoother writes the state as mean + S z with z standard normal, and appends the rows [I 0] to each
array. They come out as the map from the later z to the earlier one. It is part of an orthogonal matrix,
so the backward pass inverts nothing and amplifies no error.
"""

import math
from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Bools, Floats, Ints
from bellproof.solvers.lq.roots import copy, dot, in_place, is_close, multiply, square, triangularise

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
SETTLED = 2.0**-47
LOOK_AHEAD = 256
"""A root is reused for k steps only after k / LOOK_AHEAD steps in which it moved by less than SETTLED.

However slow the convergence, reuse thus costs about LOOK_AHEAD * SETTLED = 2e-12 at most.
"""
AGREEMENT = 1e-7
"""How closely a reading must match the model where the model leaves it no freedom."""


class Model(NamedTuple):
    """Stacks of matrices, time first; a stack of one is constant. `drive` holds B u."""

    A: Floats
    C: Floats
    W_root: Floats
    V_root: Floats
    drive: Floats
    noise: float


class Work(NamedTuple):
    """The arrays of the two steps, and their scratch."""

    update: Floats
    predict: Floats
    informative: Bools
    pivots: Bools
    sensors: Floats
    scratch: Floats
    peak: Floats


def workspace(n: int, p: int, *, smoothing: bool = False) -> Work:
    """Room for n states and p outputs."""
    rows = 2 * n if smoothing else n
    return Work(
        np.zeros((p + rows, n + p)),
        np.zeros((rows, 2 * n)),
        np.zeros(p, np.bool_),
        np.zeros(max(n, p), np.bool_),
        np.zeros((p, p)),
        np.zeros(2 * n + p),
        np.zeros(1),
    )


@kernel(inline="always")
def _at(stack: Floats, t: int) -> Floats:
    return stack[min(t, len(stack) - 1)]


@kernel(_nrt=False, forceinline=True)
def _reset(M: Floats, first: int) -> None:
    """Zeros, but for [I 0] from row `first` on."""
    for i in range(M.shape[0]):
        for j in range(M.shape[1]):
            M[i, j] = 0.0
    for i in range(len(M) - first):
        M[first + i, i] = 1.0


@in_place
def update_root(
    S: Floats, y: Floats, C: Floats, V_root: Floats, F: Floats, work: Work, noise: float
) -> tuple[int, float]:
    """Fill F and `work.update` for the sensors that y has. Returns E's rank and log |(2 pi)^1/2 E|."""
    M, (p, n) = work.update, C.shape
    _reset(M, p + n)
    multiply(C, S, M, 0, work.scratch, noise)
    copy(S, M[p : p + n][:, :n])
    copy(V_root, work.sensors)
    complete = True
    for i in range(p):
        if math.isnan(y[i]):
            complete = False
            _reset(M[i : i + 1], 1)
            _reset(work.sensors[i : i + 1], 1)
    if not complete:
        triangularise(work.sensors, p, work.pivots, work.scratch, noise)
    copy(work.sensors, M[:p, n:])
    triangularise(M, p, work.informative, work.scratch, noise)
    rank, log_scale = 0, 0.0
    for i in range(p):
        if work.informative[i]:
            log_scale += LOG_ROOT_2PI + math.log(M[i, rank])
            rank += 1
    copy(M[p:, rank:], F)
    return rank, log_scale


@kernel(_nrt=False, forceinline=True, fastmath={"contract"})
def update_mean(mean: Floats, y: Floats, C: Floats, surprise: Floats, work: Work) -> float:
    """mean += G e, where E e = y - C mean; e goes to `surprise`. Returns e'e, or -1 if y is impossible."""
    M, (p, n) = work.update, C.shape
    rank, total = 0, 0.0
    for i in range(n):
        work.peak[0] = max(work.peak[0], abs(mean[i]))
    for i in range(p):
        if not math.isnan(y[i]):
            innovation = y[i] - dot(C[i], mean) - dot(surprise[:rank], M[i])
            if work.informative[i]:
                surprise[rank] = innovation / M[i, rank]
                total += surprise[rank] ** 2
                rank += 1
            else:
                size = abs(y[i])
                for j in range(n):
                    size += abs(C[i, j]) * work.peak[0]
                for j in range(rank):
                    size += abs(M[i, j] * surprise[j])
                if abs(innovation) > AGREEMENT * size:
                    return -1.0
    for i in range(n):
        mean[i] += dot(surprise[:rank], M[p + i])
    return total


@in_place
def predict_root(F: Floats, A: Floats, W_root: Floats, S: Floats, work: Work, noise: float) -> None:
    """S S' = A F F' A' + W, with S lower triangular."""
    M, n = work.predict, len(A)
    _reset(M, n)
    multiply(A, F, M, 0, work.scratch, noise)
    copy(W_root, M[:n, n:])
    triangularise(M, n, work.pivots, work.scratch, noise)
    copy(M, S)


@kernel(_nrt=False, forceinline=True)
def predict_mean(mean: Floats, A: Floats, drive: Floats, predicted: Floats) -> None:
    """predicted = A mean + drive."""
    for i in range(len(A)):
        predicted[i] = dot(A[i], mean) + drive[i]


@kernel(_nrt=False, forceinline=True)
def is_finite(mean: Floats, S: Floats) -> bool:
    """Whether the mean and S S' are."""
    finite = True
    for i in range(len(S)):
        finite &= abs(mean[i]) + dot(S[i], S[i]) < math.inf
    return finite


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


class Run(NamedTuple):
    """What a pass over T steps reads and writes. It can stop after any step and resume."""

    observations: Floats
    ahead: Ints
    reused: Bools
    means: Floats
    covariances: Floats
    surprises: Floats
    S: Floats
    F: Floats
    anchor: Floats
    quiet: Ints
    log_scale: Floats


@kernel(_nrt=False, forceinline=True)
def _has_settled(S: Floats, ahead: int, run: Run, work: Work) -> bool:
    """Whether S has stood still for long enough to be reused for `ahead` more steps."""
    if ahead >= 8 and run.quiet[0] > 0 and is_close(S, run.anchor, work.scratch, SETTLED):
        run.quiet[0] += 1
        return run.quiet[0] > 4 + ahead // LOOK_AHEAD
    run.quiet[0] = ahead >= 8
    if run.quiet[0]:
        copy(S, run.anchor)
    return False


@in_place
def forward(model: Model, run: Run, work: Work, start: int, stop: int, keep_roots: bool) -> tuple[int, float]:
    """Filter steps start..stop-1. Returns the first step that failed, or `stop`, and the log-likelihood.

    `run.means[start]` holds the predicted mean. With `keep_roots`, `run.covariances` gets each predicted
    root in place of the filtered covariance.
    """
    log_likelihood = 0.0
    for t in range(start, stop):
        y, mean, P, C = run.observations[t], run.means[t], run.covariances[t], _at(model.C, t)
        if run.reused[t]:
            copy(run.covariances[t - 1], P)
        else:
            run.log_scale[0] = update_root(run.S, y, C, _at(model.V_root, t), run.F, work, model.noise)[1]
            if keep_roots:
                copy(run.S, P)
            else:
                square(run.F, P)
            if not is_finite(mean, run.F):
                mean[0] = math.nan
        surprise = update_mean(mean, y, C, _at(run.surprises, t), work)
        log_likelihood -= run.log_scale[0] + 0.5 * surprise
        for i in range(len(mean)):
            if surprise < 0 or not abs(mean[i]) < math.inf:
                return t, log_likelihood
        if t + 1 < len(run.means):
            A = _at(model.A, t)
            predict_mean(mean, A, _at(model.drive, t), run.means[t + 1])
            if run.reused[t]:
                run.reused[t + 1], run.quiet[0] = run.ahead[t] > 0, 0
            else:
                predict_root(run.F, A, _at(model.W_root, t), run.S, work, model.noise)
                run.reused[t + 1] = _has_settled(run.S, run.ahead[t], run, work)
    return stop, log_likelihood


class Posterior(NamedTuple):
    """The smoother's state: given all the data, the next predicted z is N(mean, Z Z')."""

    mean: Floats
    Z: Floats
    filtered_mean: Floats
    wide: Floats
    left: Floats
    right: Floats
    rank: Ints


def prior(n: int) -> Posterior:
    """Nothing is observed after the last step, so there z is standard normal."""
    squares = np.zeros((2, n, n))
    return Posterior(
        np.zeros(n), np.eye(n), np.zeros(n), np.zeros((n, 2 * n)), *squares, np.zeros(1, np.int64)
    )


@in_place
def backward(model: Model, run: Run, work: Work, z: Posterior, start: int, stop: int) -> None:
    """Smooth steps stop-1 down to start, after a forward pass that kept its roots."""
    (p, n), last = model.C[0].shape, len(run.means) - 1
    for t in range(stop - 1, start - 1, -1):
        P = run.covariances[t]
        if t >= last - 1 or not run.reused[t + 1]:
            y, C, V_root = run.observations[t], _at(model.C, t), _at(model.V_root, t)
            z.rank[0] = update_root(P, y, C, V_root, run.F, work, model.noise)[0]
            if t < last:
                predict_root(run.F, _at(model.A, t), _at(model.W_root, t), run.S, work, model.noise)
            else:
                _reset(work.predict, n)
        rank, across_predict, across_update = z.rank[0], work.predict[n:], work.update[p + n :]
        for i in range(n):
            z.filtered_mean[i] = dot(z.mean, across_predict[i])
        for i in range(n):
            run.means[t, i] += dot(z.filtered_mean, run.F[i])
            z.mean[i] = dot(run.surprises[t, :rank], across_update[i])
            z.mean[i] += dot(z.filtered_mean, across_update[i, rank:])
        copy(across_predict, z.wide)
        copy(across_predict, z.left)
        multiply(z.left, z.Z, z.wide, 0, work.scratch, model.noise)
        triangularise(z.wide, n, work.pivots, work.scratch, model.noise)
        copy(z.wide, z.right)
        multiply(run.F, z.right, z.left, 0, work.scratch, model.noise)
        square(z.left, P)
        copy(across_update[:, rank:], z.left)
        multiply(z.left, z.right, z.Z, 0, work.scratch, model.noise)
