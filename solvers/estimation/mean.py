"""The incremental mean: new estimate = old estimate + step * (sample - old estimate)."""

import math

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel


@kernel(forceinline=True)
def move_toward(estimate: float, target: float, step: float) -> float:
    """estimate + step (target - estimate). A full step lands on the target, however large the estimate."""
    return target if step == 1 else estimate + step * (target - estimate)


@kernel(forceinline=True)
def next_mean(mean: float, x: float, n: float) -> float:
    """mean + (x - mean) / n, which never forms the sum and so keeps small changes to a large mean."""
    return move_toward(mean, x, 1 / n)


def incremental_mean(mean: float, x: float, n: int) -> float:
    """The mean after x, the n-th sample: mean + (x - mean) / n, where `mean` is that of the first n - 1."""
    mean, x, count = validate.number("mean", mean), validate.number("x", x), float(validate.count("n", n))
    if math.isinf(x - mean):
        return 2 * float(next_mean(mean / 2, x / 2, count))
    return float(next_mean(mean, x, count))
