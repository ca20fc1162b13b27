"""Step sizes that need no knowledge of a function's scale. Each is called with the iterate and direction."""

import math
from dataclasses import dataclass

import numpy as np

from bellproof.solvers.common.validate import Floats

FIRST_MOVE = 1e-6
"""The length of the first move, relative to the start."""


def length(x: Floats) -> float:
    """The Euclidean norm, without overflow or underflow in the squares."""
    squares = float(np.vdot(x, x))
    return (
        math.sqrt(squares)
        if 1e-280 < squares < math.inf
        else float(np.hypot.reduce(x, axis=None, initial=0.0))
    )


def _first_move(w: Floats) -> float:
    return FIRST_MOVE * (length(w) or 1.0)


class LocalCurvature:
    """For exact gradients: half the inverse of the slope between the last two iterates, grown with care.

    step[k] = min(sqrt(1 + step[k-1] / step[k-2]) step[k-1], |w[k] - w[k-1]| / (2 |g[k] - g[k-1]|)),
    which converges on any smooth convex function (Malitsky and Mishchenko's adaptive gradient descent).
    """

    def __init__(self) -> None:
        self._last: tuple[Floats, Floats] | None = None
        self._step, self._growth = 0.0, 1.0

    def __call__(self, w: Floats, g: Floats) -> float:
        if self._last is None:
            self._step = max(_first_move(w) / length(g), math.ulp(0))
        else:
            moved, changed = length(w - self._last[0]), length(g - self._last[1])
            limit = moved / (2 * changed) if changed and moved else math.inf
            step = max(min(math.sqrt(1 + self._growth) * self._step, limit), math.ulp(0))
            self._step, self._growth = step, step / self._step
        self._last = w, g
        return self._step


@dataclass
class _Stretch:
    """How far the iterate has strayed from `anchor`, and the root of the sum of |g|^2 on the way."""

    anchor: Floats
    radius: float = 0.0
    gradients: float = 0.0


class DistanceOverGradients:
    """For noisy directions: the farthest distance travelled, over the root of the sum of |g|^2.

    This is the rule of Ivgi, Hinder and Carmon, with a memory that fades: after steps/2, steps/4, ... it
    keeps only the last quarter of the run so far, so a far start doesn't set the steps for ever.
    """

    def __init__(self, start: Floats, steps: int) -> None:
        self._forget = {steps >> k for k in range(1, steps.bit_length()) if steps >> k >= 16}
        self._marks = {3 * count // 4 for count in self._forget}
        self._long, self._recent, self._count = _Stretch(start, _first_move(start)), _Stretch(start), 0

    def __call__(self, w: Floats, g: Floats) -> float:
        if self._count in self._marks:
            self._recent = _Stretch(w)
        if self._count in self._forget:
            self._long = _Stretch(w, self._recent.radius or self._long.radius, self._recent.gradients)
        self._count += 1
        size = length(g)
        for stretch in (self._long, self._recent):
            stretch.radius = max(stretch.radius, length(w - stretch.anchor))
            stretch.gradients = math.hypot(stretch.gradients, size)
        return 1.5 * self._long.radius / self._long.gradients if size else 0.0
