"""What the Kalman filter's two forms share: the recursion of the mean, and the reuse of a covariance.

Each form turns the predicted covariance P into the array [E G], where E is upper triangular, E'E = C P C' + V
and E'G = C P. The surprise e, with E'e = y - C mean, is then standard normal, and the mean moves by G'e.
"""

import math
from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.validate import Bools, Floats, Ints
from bellproof.solvers.lq.kalman.products import copy, dot, fused, fused_entry, fused_inline, span

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
AGREEMENT = 1e-7
"""How closely a reading must match the model where the model leaves it no freedom."""
SETTLED = 2.0**-47
LOOK_AHEAD = 256
"""A covariance is reused for k steps only after k / LOOK_AHEAD steps in which it moved by less than SETTLED.

However slow the convergence, reuse thus costs about LOOK_AHEAD * SETTLED = 2e-12 at most.
"""


class Model(NamedTuple):
    """Stacks of matrices, time first; a stack of one is constant. `drive` holds B u."""

    A: Floats
    C: Floats
    W: Floats
    V: Floats
    drive: Floats


class Run(NamedTuple):
    """What the passes read and write, by step.

    `ahead` counts the next steps that have the same matrices and the same readings missing, and `reused`
    the steps since a covariance was computed. `peak` holds the largest |mean| and |y| so far.
    """

    observations: Floats
    ahead: Ints
    reused: Ints
    means: Floats
    covariances: Floats
    surprises: Floats
    log_densities: Floats
    peak: Floats


class Update(NamedTuple):
    """[E G] at the top left of `array`, with one row for each `informative` sensor.

    A `redundant` reading is present, but the others determine it. `log_scale` holds log det (2 pi)^1/2 E.
    """

    array: Floats
    informative: Bools
    redundant: Bools
    log_scale: Floats
    scratch: Floats


class Anchor(NamedTuple):
    """A matrix, and for how many steps the recursion has stayed close to it."""

    matrix: Floats
    quiet: Ints


def new_update(rows: int, columns: int, p: int) -> Update:
    """Room for an array of this shape, and p sensors."""
    flags = np.ones(p, np.bool_), np.zeros(p, np.bool_)
    return Update(np.zeros((rows, columns)), *flags, np.zeros(1), np.empty(columns))


def new_anchor(n: int) -> Anchor:
    """For n states."""
    return Anchor(np.zeros((n, n)), np.zeros(1, np.int64))


@fused_entry
def count_alike(observations: Floats, ahead: Ints) -> None:
    """For each step but the last, count those that follow it in a row with the same readings missing."""
    for t in range(len(observations) - 2, -1, -1):
        ahead[t] = ahead[t + 1] + 1
        for i in range(observations.shape[1]):
            if math.isnan(observations[t, i]) != math.isnan(observations[t + 1, i]):
                ahead[t] = 0


@fused_inline
def at(stack: Floats, t: int) -> int:
    """Where a stack keeps step t."""
    return min(t, len(stack) - 1)


@fused_inline
def has_settled(M: Floats, close: bool, ahead: int, anchor: Anchor) -> bool:
    """Whether M, which is `close` to the anchor or not, may be reused for `ahead` more steps."""
    anchor.quiet[0] = anchor.quiet[0] + 1 if close and ahead else 0
    if ahead and not close:
        copy(M, anchor.matrix)
    settled = anchor.quiet[0] > 4 + ahead // LOOK_AHEAD
    if settled:
        anchor.quiet[0] = 0
    return settled


@fused
def _terms(i: int, C: Floats, surprise: Floats, array: Floats, peak: Floats) -> float:
    """The size of the terms whose rounding is left in reading i, after the earlier ones' surprises."""
    size = peak[1]
    for k in range(C.shape[1]):
        size += abs(C[i, k]) * peak[0]
    for k in range(len(surprise)):
        size += abs(array[k, i] * surprise[k])
    return size


@fused_inline
def update_mean(mean: Floats, y: Floats, C: Floats, update: Update, surprise: Floats, peak: Floats) -> float:
    """mean += G'e, and e goes to `surprise`. Returns the log density of y, or NaN if y is impossible."""
    M, joint, n, p = update.array, update.scratch, len(mean), len(y)
    state, reading, rank, total = peak[0], peak[1], 0, 0.0
    for i in range(p):
        joint[i] = dot(C[i], mean) - y[i]
        reading = abs(y[i]) if abs(y[i]) > reading else reading
    for k in span(0, n):
        joint[np.uintp(p) + k] = 0.0
        state = max(state, abs(mean[k]))
    peak[0], peak[1] = state, reading
    for i in range(p):
        if update.redundant[i] and abs(joint[i]) > AGREEMENT * _terms(i, C, surprise[:rank], M, peak):
            return math.nan
        if update.informative[i]:
            e = surprise[rank] = 0.0 if math.isnan(y[i]) else -joint[i] / M[rank, i]
            total += 0.0 if update.redundant[i] else e * e
            for j in span(i + 1, p + n):
                joint[j] += e * M[rank, j]
            rank += 1
    for k in span(0, n):
        mean[k] += joint[np.uintp(p) + k]
    return -update.log_scale[0] - 0.5 * total


@fused_inline
def predict_mean(mean: Floats, A: Floats, drive: Floats, predicted: Floats) -> None:
    """predicted = A mean + drive."""
    for i in range(len(mean)):
        predicted[i] = dot(A[i], mean) + drive[i]


@fused
def follow(model: Model, run: Run, update: Update, start: int, stop: int) -> int:
    """Update and predict the mean at step `start`, and at those before `stop` that reuse its covariance.

    Returns the next step, or -1 - t if step t has an impossible reading or a mean that isn't finite.
    """
    for t in range(start, stop):
        mean, surprise = run.means[t], run.surprises[at(run.surprises, t)]
        C, A = model.C[at(model.C, t)], model.A[at(model.A, t)]
        density = run.log_densities[t] = update_mean(mean, run.observations[t], C, update, surprise, run.peak)
        sound = not math.isnan(density)
        for i in range(len(mean)):
            sound &= abs(mean[i]) < math.inf
        if not sound:
            return -1 - t
        if run.reused[t]:
            copy(run.covariances[t - 1], run.covariances[t])
        if t + 1 < len(run.means):
            predict_mean(mean, A, model.drive[at(model.drive, t)], run.means[t + 1])
            if run.reused[t] and run.ahead[t]:
                run.reused[t + 1] = run.reused[t] + 1
            if not run.reused[t + 1]:
                return t + 1
    return stop
