"""What floating point can add to the error of a value.

A rounding error is relative to the sizes of the numbers added up. If none of them is above `top` >= 0, then
|x| <= 2 top - x, so their mean size under a belief is at most 2 top less their mean. Only nearly optimal
plans decide a value, and their mean is not far below zero: a huge penalty that they avoid costs no accuracy.
"""

import numpy as np

from bellproof.solvers.pomdp.model import EPS, POMDP

TINY = float(np.finfo(np.float64).tiny)


def gain_and_forfeit(model: POMDP) -> tuple[float, float]:
    """The most that one step can gain, and the most that it need lose; neither is below zero."""
    rewards = model.tables.rewards
    return max(float(rewards.max()), 0.0), max(-float(rewards.min(axis=0).max()), 0.0)


def size_of_values(model: POMDP, weight: float) -> float:
    """2 top less the lowest optimal value, over decisions whose discounts add up to `weight`."""
    gain, forfeit = gain_and_forfeit(model)
    return (2 * gain + forfeit) * weight


def backup_rounding(model: POMDP) -> float:
    """The relative error of a belief update, a backup and a dot product together.

    No sum there is longer than S or Z, and a sum of n terms is off by at most n EPS / 2 of their sizes.
    """
    S, _, Z = model.shape
    return 4 * (S + Z + 4) * EPS


def search_rounding(model: POMDP) -> tuple[float, float]:
    """The error that one backup adds to an infinite-horizon bound, and that any number of them do.

    Each backup discounts the errors of the earlier ones, so they add up as a geometric series.
    """
    weight = 1 / (1 - model.discount)
    noise = backup_rounding(model) * size_of_values(model, weight) + underflow(model)
    return noise, noise * weight


def pruning_rounding(model: POMDP) -> float:
    """The relative error of a backup and its 2Z prunings, each of which mixes at most S + 1 vectors."""
    S, _, Z = model.shape
    return 2 * (Z + 2) * (S + 5) * EPS


def underflow(model: POMDP) -> float:
    """The absolute error of a step from numbers that underflow: values, or the chances that weigh them."""
    return TINY + 1e-200 * float(np.abs(model.tables.rewards).max())
