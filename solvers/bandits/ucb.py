"""Upper confidence bounds."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Floats


@kernel(forceinline=True)
def upper_bound(mean: float, count: float, level: float) -> float:
    """mean + sqrt(level / count), where UCB1's level is 2 ln(total). An arm never played goes first."""
    return mean + math.sqrt(level / count) if count > 0 else math.inf


def ucb1_index(means: ArrayLike, counts: ArrayLike, total: float) -> Floats:
    """means[k] + sqrt(2 ln(total) / counts[k]), and +inf where counts[k] is 0. Shapes: (K,), (K,) -> (K,)."""
    averages = validate.floats("means", means, ("K",))
    plays = validate.floats("counts", counts, averages.shape)
    validate.refuse_where("counts", plays, plays < 0, "a number of plays")
    level = 2 * math.log(max(1, validate.number("total", total, 1 if plays.any() else 0)))
    return np.array([upper_bound(mean, count, level) for mean, count in zip(averages, plays, strict=True)])
