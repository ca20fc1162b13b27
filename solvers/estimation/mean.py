"""The incremental mean: new estimate = old estimate + step * (sample - old estimate)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.schedules import Schedule, as_schedule, term
from bellproof.solvers.common.validate import Floats


class Diverged(ValueError):
    """An iteration ran away instead of settling."""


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


@kernel
def _run(samples: Floats, estimate: Floats, step: Schedule) -> Floats:
    estimates = np.empty_like(samples)
    for t in range(len(samples)):
        size = term(step, t + 1.0)
        for i in range(len(estimate)):
            estimates[t, i] = estimate[i] = move_toward(estimate[i], samples[t, i], size)
    return estimates


def running_mean(samples: ArrayLike, *, step: float | Schedule | None = None, initial: float = 0.0) -> Floats:
    """Every estimate x[n] = x[n - 1] + step(n) (samples[n] - x[n - 1]), from `initial`. Shapes: (T, ...).

    The default step, 1/n, gives the sample means. A constant gives an exponentially weighted mean.
    """
    data = validate.floats("samples", samples)
    if data.ndim == 0 or data.size == 0:
        raise ValueError(f"samples has shape {data.shape}; expected (T, ...), and not empty.")
    schedule = as_schedule("step", Schedule() if step is None else step)
    if (last := schedule(len(data))) >= 2:
        raise Diverged(
            f"The mean diverges: the step ends at {last:g}, and only one below 2 shrinks the error."
        )
    columns = data.reshape(len(data), -1)
    estimates = _run(columns, np.full(columns.shape[1], validate.number("initial", initial)), schedule)
    if not np.isfinite(estimates).all():
        raise Diverged("The mean overflowed; use smaller steps, or scale the samples down.")
    return estimates.reshape(data.shape)
