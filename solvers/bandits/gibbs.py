"""The Gibbs (softmax) policy, its score, and the gradient bandit's update."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.bandits.choice import action_values
from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import inlined
from bellproof.solvers.common.streams import Stream, uniform
from bellproof.solvers.common.validate import Floats

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # n * _LN2_HIGH is exact
_ROUND = 1.5 * 2.0**52  # adding this rounds to a whole number, which is left in the low bits
_C = tuple(1 / math.factorial(n) for n in range(14))


@inlined(fastmath={"contract"})
def _exp(x: float) -> float:
    """exp(x) = 2^n exp(r) for x <= 0, to rounding. Unlike the C library's, a loop over it uses SIMD."""
    x = -750.0 if x < -750.0 else x
    shifted = x * (1 / math.log(2)) + _ROUND
    n = shifted - _ROUND
    r = (x - n * _LN2_HIGH) - n * _LN2_LOW
    r2 = r * r
    r4 = r2 * r2
    low = (_C[2] + r * _C[3]) + r2 * (_C[4] + r * _C[5])
    middle = (_C[6] + r * _C[7]) + r2 * (_C[8] + r * _C[9])
    high = (_C[10] + r * _C[11]) + r2 * (_C[12] + r * _C[13])
    series = 1 + (r + r2 * (low + r4 * (middle + r4 * high)))
    raised = np.int64((np.float64(shifted).view(np.int64) + 1023 + 64) << 52).view(np.float64)
    return float(series * raised * 2.0**-64)  # in two factors, since 2^n may be subnormal


@inlined(fastmath={"reassoc"})
def _sum_without(values: Floats, skipped: int) -> float:
    total = 0.0
    for k in range(len(values)):
        total += 0.0 if k == skipped else values[k]
    return total


@inlined
def fill_softmax(theta: Floats, probabilities: Floats) -> None:
    """p(k) = exp(theta[k] - max theta) / sum_l exp(theta[l] - max theta)."""
    top = theta[0]
    for k in range(1, len(theta)):
        top = max(top, theta[k])
    for k in range(len(theta)):
        probabilities[k] = theta[k] - top
    for k in range(len(theta)):
        probabilities[k] = _exp(probabilities[k])
    scale = 1 / _sum_without(probabilities, -1)
    for k in range(len(theta)):
        probabilities[k] *= scale


@inlined
def sample_from(probabilities: Floats, stream: Stream) -> int:
    """Action k with probability p(k); never one of probability 0."""
    left, action = uniform(stream), 0
    for k in range(len(probabilities) - 1):
        left -= probabilities[k]
        action += left >= 0
    while action > 0 and probabilities[action] == 0:  # the sum may round to just under 1
        action -= 1
    return action


@inlined
def add_score(theta: Floats, probabilities: Floats, k: int, scale: float) -> None:
    """theta[l] += scale * (delta(k, l) - p(l)). 1 - p(k) is summed from the rest, so it doesn't cancel."""
    chosen = theta[k] + scale * _sum_without(probabilities, k)
    for l in range(len(theta)):
        theta[l] -= scale * probabilities[l]
    theta[k] = chosen


@inlined
def ascend(
    theta: Floats, probabilities: Floats, arm: int, reward: float, baseline: float, step: float
) -> None:
    """theta += step * (reward - baseline) * grad log p(arm), given p = softmax(theta)."""
    add_score(theta, probabilities, arm, step * (reward - baseline))


def softmax(theta: ArrayLike) -> Floats:
    """p(k) = exp(theta[k]) / sum_l exp(theta[l]). Shapes: (K,) -> (K,). A preference of -inf gives 0."""
    preferences = action_values("theta", theta)
    probabilities = np.empty_like(preferences)
    fill_softmax(preferences, probabilities)
    return probabilities


def softmax_log_gradient(theta: ArrayLike, k: int) -> Floats:
    """d log p(k) / d theta[l] = delta(k, l) - p(l). Shapes: (K,) -> (K,); k counts from 0."""
    probabilities = softmax(theta)
    gradient = np.zeros_like(probabilities)
    add_score(gradient, probabilities, validate.count("k", k, 0, len(gradient) - 1), 1.0)
    return gradient


def gradient_bandit_update(theta: ArrayLike, arm: int, reward: float, baseline: float, step: float) -> Floats:
    """theta[l] + step * (reward - baseline) * (delta(arm, l) - p(l)), as a new array of shape (K,)."""
    updated = validate.floats("theta", theta, ("K",), copy=True)
    ascend(
        updated,
        softmax(updated),
        validate.count("arm", arm, 0, len(updated) - 1),
        validate.number("reward", reward),
        validate.number("baseline", baseline),
        validate.number("step", step, 0),
    )
    if not np.isfinite(updated).all():
        raise ValueError("step * (reward - baseline) takes theta beyond the range of floats.")
    return updated
