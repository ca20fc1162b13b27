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
from bellproof.solvers.common.validate import Bools, Floats, Ints
from bellproof.solvers.estimation.mean import Diverged
from bellproof.solvers.estimation.steps import DistanceOverGradients, LocalCurvature, length

MAX_STEPS = 10**12
PATH_POINTS, PATH_ENTRIES = 1000, 2**22
STANDARD_ERRORS = 4.0
NOISELESS_TOL, ENTRY_TOL, ROUNDING = 1e-8, 1e-6, 1e-15


class NotConverged(RuntimeWarning):
    """An iteration used all its steps without settling."""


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
    """The step counts at which `path` was recorded: 0, the last, and evenly spaced ones between."""
    path: Floats
    """The iterates after those steps."""


class _Record:
    """Evenly spaced items of a sequence of unknown length. When there are too many, every second goes."""

    def __init__(self, most: int) -> None:
        self.items: list[Any] = []
        self.stride, self._most = 1, most

    def offer(self, position: int, item: Any) -> None:
        if position % self.stride == 0:
            self.items.append(item)
            if len(self.items) > self._most:
                self.items, self.stride = self.items[::2], 2 * self.stride


class _Run:
    """An iterate, with its path and the lengths of the directions taken along it."""

    def __init__(
        self, name: str, function: Callable[[Any], ArrayLike], start: ArrayLike, steps: int, step: object
    ) -> None:
        self.w = validate.floats("start", start, copy=True)
        if self.w.size == 0:
            raise ValueError("start is empty; expected a number or an array of numbers.")
        self.budget, self.done = validate.count("steps", steps, 1, MAX_STEPS), 0
        self.rule = None if step is None else _scheduled(step)
        self._name, self._function, self._start_length = name, function, length(self.w)
        self._path = _Record(max(2, min(PATH_POINTS, PATH_ENTRIES // self.w.size)))
        self._lengths = _Record(PATH_POINTS)

    def direction(self) -> tuple[Floats, float]:
        """g at the iterate, and its length. The user's function gets a copy, and its value is copied too."""
        try:
            value = self._function(self.w.copy() if self.w.ndim else float(self.w))
        except OverflowError:
            value = np.full(self.w.shape, np.inf)
        g = validate.floats(
            f"The value of {self._name}", value, self.w.shape, finite=self.done == 0, copy=True
        )
        if not math.isfinite(size := length(g)):
            raise self._diverged(f"{self._name} is no longer finite")
        return g, size

    def move(self, g: Floats, size: float, step: float) -> None:
        """w <- w - step g, where g has that size."""
        self._path.offer(self.done, self.w)
        self._lengths.offer(self.done, size)
        self.w, self.done = self.w - step * g, self.done + 1
        if not math.isfinite(length(self.w)):
            raise self._diverged("the iterate is no longer finite")

    def rests_at(self, point: Floats) -> bool:
        """Whether the iterate is that point, to 1e-8 of its length. Near 0, the start sets the scale."""
        scale = length(self.w) + NOISELESS_TOL * self._start_length
        return length(self.w - point) <= NOISELESS_TOL * scale

    def refuse_growth(self) -> None:
        """Raise if the directions kept growing, or grew vastly, since the run's first fiftieth."""
        lengths = [each for each in self._lengths.items if each]
        if len(lengths) >= 4:
            first = max(lengths[: 1 + len(lengths) // 50])
            *_, second, third, last = (float(np.median(part)) for part in np.array_split(lengths, 4))
            if (last > 1.2 * third > 1.44 * second and last > 10 * first) or last > 1e6 * first:
                raise self._diverged(f"|{self._name}| grew from {lengths[0]:.3g} to {lengths[-1]:.3g}")

    def result(self, point: Floats, residual: float, converged: bool) -> Approximation:
        """The result of a run that didn't run away."""
        if not converged:
            message = f"Not converged after {self.done:,} steps: the residual is still {residual:.3g}."
            warnings.warn(message, NotConverged, stacklevel=4)
        counts = np.append(np.arange(len(self._path.items)) * self._path.stride, self.done)
        path = np.array([*self._path.items, self.w])
        return Approximation(point if point.ndim else float(point), residual, converged, counts, path)

    def _diverged(self, sign: str) -> Diverged:
        return Diverged(
            f"The run diverged: after {self.done:,} steps {sign}. Use smaller steps, and check the sign: "
            f"each step moves against {self._name}."
        )


def _vanished(g: Floats, peaks: Floats) -> Bools:
    """Which entries are slight beside their own peak sizes. One steep direction mustn't hide the others."""
    return np.abs(g) <= np.maximum(ENTRY_TOL * peaks, ROUNDING * peaks.max())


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
    """Iterate until |g| <= tol; by default, until g has all but vanished and the iterate is at rest."""
    run = _Run("gradient", gradient, start, steps, step)
    rule, bound = run.rule or LocalCurvature(), 0.0 if tol is None else validate.number("tol", tol, 0)
    with Progress("Gradient descent", run.budget) as progress, np.errstate(over="ignore", invalid="ignore"):
        g, size = run.direction()
        peaks, first, converged = np.abs(g), size, size <= bound
        while not converged and run.done < run.budget:
            before = run.w
            run.move(g, size, rule(run.w, g))
            g, size = run.direction()
            peaks = np.maximum(peaks, np.abs(g))
            if run.done == 1:  # a start at the minimum has a gradient of rounding errors, which sets no scale
                first = max(first, size)
            slight = tol is None and size <= NOISELESS_TOL * first
            converged = size <= bound or (slight and run.rests_at(before) and bool(_vanished(g, peaks).all()))
            progress.advance()
    if not converged:
        run.refuse_growth()
    return run.result(run.w, size, converged)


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
    point, mean, spread, peaks = (np.zeros_like(run.w) for _ in range(4))
    with (
        Progress("Stochastic approximation", run.budget) as progress,
        np.errstate(over="ignore", invalid="ignore"),
    ):
        for t in range(run.budget):
            g, size = run.direction()
            run.move(g, size, rule(run.w, g))
            if (n := t + 1 - run.budget // 2) > 0:
                deviation = g - mean
                point, mean = point + (run.w - point) / n, mean + deviation / n
                spread = np.hypot(spread, deviation * math.sqrt(1 - 1 / n))
            else:
                peaks = np.maximum(peaks, np.abs(g))
            progress.advance()
        run.refuse_growth()
        errors = STANDARD_ERRORS + math.sqrt(2 * math.log(mean.size))
        within_noise = np.abs(mean) <= errors * spread / n
        noiseless = _vanished(mean, peaks) & run.rests_at(point)
    return run.result(point, length(mean), bool((within_noise | noiseless).all()))
