"""Greedy and epsilon-greedy choice. Kernels maximise, and minus infinity marks an unavailable action."""

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import inlined
from bellproof.solvers.common.streams import Stream, below, uniform
from bellproof.solvers.common.validate import Floats

_LOWEST = float(np.finfo(np.float64).min)


@inlined
def first_best(values: Floats) -> int:
    """The first action of largest value."""
    best, top = 0, values[0]
    for k in range(1, len(values)):
        best = k if values[k] > top else best
        top = max(top, values[k])
    return best


@inlined
def _count_from(values: Floats, least: float) -> int:
    count = 0
    for k in range(len(values)):
        count += values[k] >= least
    return count


@inlined
def _draw_from(values: Floats, least: float, count: int, stream: Stream) -> int:
    """One of the `count` actions whose value is at least `least`, uniformly."""
    skip, action = below(stream, count), 0
    for k in range(len(values) - 1):
        skip -= values[k] >= least
        action += skip >= 0
    return action


@inlined
def sample_greedy(values: Floats, stream: Stream) -> int:
    """An action of largest value, uniformly among ties."""
    best = first_best(values)
    ties = _count_from(values, values[best])
    return _draw_from(values, values[best], ties, stream) if ties > 1 else best


@inlined
def sample_available(values: Floats, stream: Stream) -> int:
    """An available action, uniformly."""
    action = below(stream, len(values))
    if values[action] >= _LOWEST:
        return action
    return _draw_from(values, _LOWEST, _count_from(values, _LOWEST), stream)


@inlined
def explores(eps: float, stream: Stream) -> bool:
    """True with probability eps."""
    return eps > 0 and uniform(stream) < eps


@inlined
def sample_epsilon_greedy(values: Floats, eps: float, stream: Stream) -> int:
    """A draw from `fill_epsilon_greedy`."""
    return sample_available(values, stream) if explores(eps, stream) else sample_greedy(values, stream)


@inlined
def fill_epsilon_greedy(values: Floats, eps: float, probabilities: Floats) -> None:
    """Share eps among the available actions, and 1 - eps among the best."""
    top = values[first_best(values)]
    explore, exploit = eps / _count_from(values, _LOWEST), (1 - eps) / _count_from(values, top)
    for k in range(len(values)):
        probabilities[k] = explore * (values[k] >= _LOWEST) + exploit * (values[k] >= top)


def action_values(name: str, value: ArrayLike, sign: float = 1.0) -> Floats:
    """`sign * value`, shape (K,), checked: each entry is finite or unavailable, and one is available."""
    given = validate.floats(name, value, ("K",), finite=False)
    values = sign * given
    expected = f"a finite number, or {-sign * np.inf} for an unavailable action"
    validate.refuse_where(name, given, ~(values < np.inf), expected)
    if values.max() == -np.inf:
        raise ValueError(f"Every entry of {name} is {given[0]}; expected at least one available action.")
    return values


def epsilon_greedy(q: ArrayLike, eps: float, *, sense: str) -> Floats:
    """p(k) = eps / K + (1 - eps) [k is best] / (number of best actions). Shapes: (K,) -> (K,).

    `sense` is "max" for rewards and "min" for costs. An unavailable action (reward -inf or cost +inf)
    gets probability 0 and isn't counted in K.
    """
    values = action_values("q", q, validate.sign_of(sense))
    probabilities = np.empty_like(values)
    fill_epsilon_greedy(values, validate.number("eps", eps, 0, 1), probabilities)
    return probabilities
