"""What theory says of the regret. Each function refuses a problem that its theorem doesn't cover."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.bandits.arms import (
    BERNOULLI,
    FAMILY,
    GAUSSIAN,
    SCALE,
    UNIFORM,
    Arms,
    Problem,
    Redrawn,
)
from bellproof.solvers.common import validate
from bellproof.solvers.common.validate import Floats


def _fixed(arms: Problem, who: str) -> Arms:
    if isinstance(arms, Redrawn):
        raise ValueError(f"{who} is for one fixed problem, but these arms are redrawn for each run.")
    return Arms(arms)


def auer_bound(arms: Problem, horizon: ArrayLike) -> float | Floats:
    """8 ln(n) sum_{gap > 0} 1 / gap + (1 + pi^2 / 3) sum gap: a bound on UCB1's regret after n plays.

    Theorem 1 of Auer, Cesa-Bianchi and Fischer (2002), for two or more arms with rewards in [0, 1].
    `horizon` is n, or an array of them.
    """
    problem = _fixed(arms, "Auer's bound")
    problem.require_rewards_in(0, 1, "Auer's bound")
    if len(problem) < 2:
        raise ValueError("Auer's bound needs at least two arms, but there is one.")
    n = validate.floats("horizon", horizon)
    validate.refuse_where("horizon", n, (n < 1) | (n != np.floor(n)), "a whole number of at least 1")
    gaps = problem.gaps[problem.gaps > 0]
    least = gaps.min(initial=1)
    with np.errstate(over="ignore"):
        bound = 8 * np.log(n) * np.sum(least / gaps) / least + (1 + math.pi**2 / 3) * gaps.sum()
    return bound if n.ndim else float(bound)


def _log_remainder(a: Floats, b: Floats | float, difference: Floats) -> Floats:
    """(x - ln(1 + x)) / x for 1 + x = b / a, given the difference b - a. A series replaces cancellation."""
    x = difference / a
    series = x * (1 / 2 - x * (1 / 3 - x * (1 / 4 - x * (1 / 5 - x / 6))))
    near = 1 - np.log1p(x) / x
    far = 1 - (np.log(b) - np.log(a)) / x
    return np.select([a == 0, abs(x) < 1e-3, abs(x) < 0.5], [1.0, series, near], far)


def lai_robbins_constant(arms: Problem) -> float:
    """C = sum_{gap > 0} gap / KL(arm, best arm). Every consistent policy has liminf regret / ln n >= C.

    The arms must be of one family with one parameter: Bernoulli, exponential, or Gaussian with a common
    standard deviation. The bound is a limit, and a good policy can lie below C ln n at any finite n.
    """
    problem = _fixed(arms, "The Lai-Robbins bound")
    family, scale = problem.table[0, [FAMILY, SCALE]]
    if family == UNIFORM or (problem.table[:, [FAMILY, SCALE]] != (family, scale)).any():
        raise ValueError(
            "The Lai-Robbins bound needs arms that are all Bernoulli, all exponential, "
            "or all Gaussian with one standard deviation."
        )
    worse = problem.gaps > 0
    gaps, means, best = problem.gaps[worse], problem.means[worse], np.full(worse.sum(), problem.means.max())
    with np.errstate(all="ignore"):
        if family == GAUSSIAN:
            terms = 2 * scale * (scale / gaps)
        elif family == BERNOULLI:
            terms = 1 / (_log_remainder(means, best, gaps) - _log_remainder(1 - means, 1 - best, -gaps))
        else:  # exponential
            terms = -best / _log_remainder(best, means, -gaps)
    return float(terms.sum())
