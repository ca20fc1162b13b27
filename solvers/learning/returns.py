"""Returns and advantages along a trajectory.

Time runs along the first axis; any further axes hold separate trajectories. Flags describe step t:
`terminated` stops bootstrapping, and `truncated` bootstraps and cuts the trace, as the last step does.
"""

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Bools, Floats
from bellproof.solvers.learning.updates import td_target


@kernel
def _sum_backward(terms: Floats, tails: Floats, terminated: Bools, truncated: Bools, factor: float) -> Floats:
    """x[t] = terms[t] + factor x[t + 1], where tails[t] stands for x[t + 1] if the trace is cut."""
    T, N = terms.shape
    x = np.empty((T, N))
    for t in range(T - 1, -1, -1):
        for i in range(N):
            rest = tails[t, i] if t == T - 1 or truncated[t, i] else x[t + 1, i]
            x[t, i] = td_target(terms[t, i], rest, terminated[t, i], factor)
    return x


def discounted_returns(rewards: ArrayLike, terminated: ArrayLike, discount: float) -> Floats:
    """G[t] = r[t] + discount G[t + 1], with nothing after a terminated step or the last. Shapes: (T, ...)."""
    r = _sequence(rewards)
    ended = validate.flags("terminated", terminated, r.shape)
    return _accumulated(r, np.zeros_like(r), ended, ended, validate.number("discount", discount, 0, 1))


def lambda_returns(
    rewards: ArrayLike,
    next_values: ArrayLike,
    terminated: ArrayLike,
    truncated: ArrayLike,
    discount: float,
    lam: float,
) -> Floats:
    """G[t] = r[t] + discount ((1 - lam) V'[t] + lam G[t + 1]), where step t reaches a state of value V'[t].

    G[t] is r[t] at a terminated step, and r[t] + discount V'[t] at a truncated one or the last.
    Shapes: (T, ...).
    """
    r, after, ended, cut = _trajectory(rewards, next_values, terminated, truncated)
    discount, lam = validate.number("discount", discount, 0, 1), validate.number("lam", lam, 0, 1)
    with np.errstate(over="ignore"):
        terms = r + discount * (1 - lam) * after
    return _accumulated(terms, after, ended, cut, discount * lam)


def gae(
    rewards: ArrayLike,
    values: ArrayLike,
    next_values: ArrayLike,
    terminated: ArrayLike,
    truncated: ArrayLike,
    discount: float,
    lam: float,
) -> Floats:
    """Generalised advantages A[t] = delta[t] + discount lam A[t + 1], delta = r + discount V' - V.

    Step t leaves a state of value V[t] and reaches one of value V'[t], which counts as 0 if terminated.
    A[t] is delta[t] at a terminated step, a truncated one or the last. Shapes: (T, ...).
    """
    r, after, ended, cut = _trajectory(rewards, next_values, terminated, truncated)
    before = validate.floats("values", values, r.shape)
    discount, lam = validate.number("discount", discount, 0, 1), validate.number("lam", lam, 0, 1)
    with np.errstate(over="ignore"):
        errors = r + discount * after - before
    return _accumulated(errors, np.zeros_like(r), ended, cut, discount * lam)


def _sequence(rewards: ArrayLike) -> Floats:
    r = validate.floats("rewards", rewards)
    if r.ndim == 0:
        raise ValueError("rewards has shape (); expected one entry a step, (T, ...).")
    return r


def _trajectory(
    rewards: ArrayLike, next_values: ArrayLike, terminated: ArrayLike, truncated: ArrayLike
) -> tuple[Floats, Floats, Bools, Bools]:
    """The checked arrays, with the value after a terminated step set to 0."""
    r = _sequence(rewards)
    ended = validate.flags("terminated", terminated, r.shape)
    after = np.where(ended, 0.0, validate.floats("next_values", next_values, r.shape))
    return r, after, ended, validate.flags("truncated", truncated, r.shape)


def _accumulated(terms: Floats, tails: Floats, terminated: Bools, truncated: Bools, factor: float) -> Floats:
    columns = (len(terms), int(np.prod(terms.shape[1:])))
    sums = _sum_backward(*(each.reshape(columns) for each in (terms, tails, terminated, truncated)), factor)
    if not np.isfinite(sums).all():
        raise ValueError("The returns overflow; scale the rewards down.")
    return sums.reshape(terms.shape)
