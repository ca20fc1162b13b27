"""Robbins-Monro root finding, and gradient descent in its exact, batch and stochastic forms.

`start` is a number or an array, and the user's function returns the same shape. `step` is a constant, a
`Schedule`, or by default a rule that finds the function's scale. A run that diverges raises `Diverged`.
"""

from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import streams, validate
from bellproof.solvers.common.schedules import Schedule
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.estimation.iteration import Approximation, follow_exact, follow_noisy

SampleGradient = Callable[[Any, Any], ArrayLike]


def robbins_monro(
    observe: Callable[[Any, np.random.Generator], ArrayLike],
    start: ArrayLike,
    *,
    steps: int = 10_000,
    step: float | Schedule | None = None,
    rng: streams.Rng = None,
) -> Approximation:
    """A root of the increasing function g(w) = E observe(w, generator), by w <- w - step observe(w, ...)."""
    _check_function("observe", observe)
    generator = streams.generator(rng)
    return follow_noisy("observe", lambda w: observe(w, generator), start, steps, step)


def gradient_descent(
    gradient: Callable[[Any], ArrayLike],
    start: ArrayLike,
    *,
    steps: int = 10_000,
    step: float | Schedule | None = None,
    tol: float | None = None,
) -> Approximation:
    """w <- w - step gradient(w), until |gradient| <= tol (by default 1e-8 of its first length)."""
    _check_function("gradient", gradient)
    return follow_exact(gradient, start, steps, step, tol)


def batch_gradient_descent(
    gradient: SampleGradient,
    start: ArrayLike,
    samples: Sequence[Any],
    *,
    steps: int = 10_000,
    step: float | Schedule | None = None,
    tol: float | None = None,
) -> Approximation:
    """w <- w - step mean_i gradient(w, samples[i]): exact descent on the average over all the samples."""
    _check_function("gradient", gradient)
    data = _listed(samples)
    return follow_exact(lambda w: _mean_gradient(gradient, w, data), start, steps, step, tol)


def stochastic_gradient_descent(
    gradient: SampleGradient,
    start: ArrayLike,
    samples: Sequence[Any] | Callable[[np.random.Generator], Any],
    *,
    batch: int = 1,
    steps: int = 10_000,
    step: float | Schedule | None = None,
    rng: streams.Rng = None,
) -> Approximation:
    """w <- w - step gradient(w, x), averaged over `batch` fresh samples x.

    `samples` is a sequence, drawn from with replacement, or a function that draws one from a Generator.
    """
    _check_function("gradient", gradient)
    generator, size = streams.generator(rng), validate.count("batch", batch, 1, 10**7)
    data = [] if callable(samples) else _listed(samples)

    def draw() -> Any:
        return samples(generator) if callable(samples) else data[generator.integers(len(data))]

    def observe(w: Any) -> Floats:
        return _mean_gradient(gradient, w, (draw() for _ in range(size)))

    return follow_noisy("gradient", observe, start, steps, step)


def _check_function(name: str, value: object) -> None:
    if not callable(value):
        raise ValueError(f"{name} is a {type(value).__name__}; expected a function.")


def _listed(samples: Any) -> Any:
    """The samples as something that can be indexed, copied only if need be."""
    size = len(samples) if np.iterable(samples) and isinstance(samples, Sized) else 0
    if not size or isinstance(samples, str):
        raise ValueError("samples must be a sequence that holds at least one sample.")
    validate.count("The number of samples", size, 1, 10**9)
    return samples if isinstance(samples, Sequence | np.ndarray) else list(samples)


def _mean_gradient(gradient: SampleGradient, w: Any, samples: Iterable[Any]) -> Any:
    """Summed as it goes, so that memory doesn't grow with the samples."""
    shape = np.shape(w)
    total, count = np.zeros(shape), 0
    for x in samples:
        total += validate.floats(
            "The value of gradient", gradient(w.copy() if shape else w, x), shape, finite=False
        )
        count += 1
    return total / count
