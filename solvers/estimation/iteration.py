"""The iteration w <- w - step g(w) that root finding and every form of gradient descent share."""

import itertools
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.schedules import Schedule, as_schedule, term
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.estimation.mean import Diverged
from bellproof.solvers.estimation.steps import DistanceOverGradients, LocalCurvature, length

PATH_POINTS = 1000
STANDARD_ERRORS = 4.0
NOISELESS_TOL = 1e-8


@dataclass(frozen=True)
class Approximation:
    """Where an iteration ended. Points have the shape of `start`, and are floats if it is a number."""

    point: Any
    """The answer: the last iterate if g is exact, and the mean of the last half of them if it is noisy."""
    residual: float
    """|g| at the point if g is exact, and the length of its mean over the last half if it is noisy."""
    converged: bool
    """Whether the residual is within the tolerance, or within the noise. If not, the call warned."""
    steps: Ints
    """The step counts at which `path` was recorded: 0, the last, and at most 1,000 between."""
    path: Floats
    """The iterates after those steps."""


class _Run:
    """An iterate, with its path and the lengths of the directions taken along it."""

    def __init__(
        self, name: str, function: Callable[[Any], ArrayLike], start: ArrayLike, steps: int, step: object
    ) -> None:
        self.w = validate.floats("start", start, copy=True)
        if self.w.size == 0:
            raise ValueError("start is empty; expected a number or an array of numbers.")
        self.budget, self.done = validate.count("steps", steps), 0
        self.rule = None if step is None else _scheduled(step)
        self._name, self._function = name, function
        self._stride = -(-self.budget // PATH_POINTS)
        self._path = {0: self.w}
        self._lengths: list[float] = []

    def direction(self) -> Floats:
        """g at the iterate. The user's function gets a copy, and its value is copied too."""
        try:
            value = self._function(_plain(self.w.copy()))
        except OverflowError:
            value = np.full(self.w.shape, np.inf)
        name = f"The value of {self._name}"
        g = validate.floats(name, value, self.w.shape, finite=self.done == 0, copy=True)
        if not np.isfinite(g).all():
            raise self._diverged(f"{self._name} is no longer finite")
        return g

    def move(self, g: Floats, step: float) -> None:
        """w <- w - step g."""
        if self.done % self._stride == 0:
            self._path[self.done] = self.w
            self._lengths.append(length(g))
        self.w, self.done = np.asarray(self.w - step * g), self.done + 1
        if not np.isfinite(self.w).all():
            raise self._diverged("the iterate is no longer finite")

    def result(self, point: Floats, residual: float, converged: bool) -> Approximation:
        """The result of a run that didn't run away."""
        lengths = [each for each in self._lengths if each]
        if len(lengths) >= 4:
            *_, second, third, last = (float(np.median(part)) for part in np.array_split(lengths, 4))
            growing = last > 1.2 * third > 1.44 * second and last > 10 * lengths[0]
            if growing or last > 1e6 * lengths[0]:
                raise self._diverged(f"|{self._name}| grew from {lengths[0]:.3g} to {lengths[-1]:.3g}")
        if not converged:
            message = f"Not converged after {self.done:,} steps: the residual is still {residual:.3g}."
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        path = {**self._path, self.done: self.w}
        counts, iterates = np.array(list(path)), np.array(list(path.values()))
        return Approximation(_plain(point), residual, converged, counts, iterates)

    def _diverged(self, sign: str) -> Diverged:
        return Diverged(
            f"The run diverged: after {self.done:,} steps {sign}. Use smaller steps, and check the sign: "
            f"each step moves against {self._name}."
        )


def _plain(w: Floats) -> Any:
    return w if w.ndim else float(w)


def _scheduled(step: Any) -> Callable[[Floats, Floats], float]:
    schedule, counts = as_schedule("step", step), itertools.count(1.0)
    return lambda w, g: term(schedule, next(counts))


def follow_exact(
    gradient: Callable[[Any], ArrayLike],
    start: ArrayLike,
    steps: int,
    step: float | Schedule | None,
    tol: float | None,
) -> Approximation:
    """Iterate until |g| <= tol; by default, until g is 1e-8 of its first length and moves are as small."""
    run = _Run("gradient", gradient, start, steps, step)
    rule = run.rule or LocalCurvature()
    with Progress("Gradient descent", run.budget) as progress, np.errstate(over="ignore", invalid="ignore"):
        g = run.direction()
        bound = NOISELESS_TOL * length(g) if tol is None else validate.number("tol", tol, 0)
        converged = length(g) <= bound
        while not converged and run.done < run.budget:
            before = run.w
            run.move(g, rule(run.w, g))
            g = run.direction()
            moved = length(run.w - before)
            settled = tol is not None or moved <= NOISELESS_TOL * (length(run.w) or 1.0)
            converged = length(g) == 0 or (length(g) <= bound and settled)
            progress.advance()
    return run.result(run.w, length(g), converged)


def follow_noisy(
    name: str,
    observe: Callable[[Any], ArrayLike],
    start: ArrayLike,
    steps: int,
    step: float | Schedule | None,
) -> Approximation:
    """Take every step, and average the iterates and the directions over the last half (Polyak, Ruppert)."""
    run = _Run(name, observe, start, steps, step)
    rule = run.rule or DistanceOverGradients(run.w, run.budget)
    point, mean, spread = (np.zeros_like(run.w) for _ in range(3))
    first = 0.0
    with (
        Progress("Stochastic approximation", run.budget) as progress,
        np.errstate(over="ignore", invalid="ignore"),
    ):
        for t in range(run.budget):
            g = run.direction()
            first = first or length(g)
            run.move(g, rule(run.w, g))
            if (n := t + 1 - run.budget // 2) > 0:
                point += (run.w - point) / n
                spread = np.hypot(spread, (g - mean) * math.sqrt(1 - 1 / n))
                mean += (g - mean) / n
            progress.advance()
    errors = STANDARD_ERRORS + math.sqrt(2 * math.log(mean.size))
    within_noise = np.abs(mean) <= np.maximum(errors * spread / n, NOISELESS_TOL * first)
    return run.result(point, length(mean), bool(within_noise.all()))
