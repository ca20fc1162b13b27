"""Upper confidence bounds."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Floats

UCB1_C = math.sqrt(2)


@kernel(forceinline=True)
def width_of(count: float, c: float) -> float:
    """c / sqrt(count): the part of the bonus that changes only when the arm is played."""
    return c / math.sqrt(count)


@kernel(forceinline=True)
def level_of(total: float) -> float:
    """sqrt(ln total): the part of the bonus that all arms share."""
    return math.sqrt(math.log(max(total, 1.0)))


@kernel(forceinline=True)
def upper_bound(mean: float, width: float, level: float) -> float:
    """mean + c sqrt(ln(total) / count), from the two parts of the bonus."""
    return mean + width * level


@kernel
def _indices(means: Floats, counts: Floats, total: float) -> Floats:
    indices, level = np.full(len(means), np.inf), level_of(total)
    for k in range(len(means)):
        if counts[k]:
            indices[k] = upper_bound(means[k], width_of(counts[k], UCB1_C), level)
    return indices


def ucb1_index(means: ArrayLike, counts: ArrayLike, total: float) -> Floats:
    """means[k] + sqrt(2 ln(total) / counts[k]), and +inf where counts[k] is 0. Shapes: (K,), (K,) -> (K,)."""
    averages = validate.floats("means", means, ("K",))
    plays = validate.floats("counts", counts, averages.shape)
    validate.refuse_where("counts", plays, plays < 0, "a number of plays")
    return _indices(averages, plays, validate.number("total", total, 1 if plays.any() else 0))
