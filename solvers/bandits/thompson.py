"""Thompson sampling: play each arm with the posterior probability that it is the best."""

import math
from dataclasses import dataclass

import numpy as np

from bellproof.solvers.bandits.arms import LARGEST
from bellproof.solvers.bandits.choice import sample_greedy
from bellproof.solvers.bandits.policy import Memory, Policy
from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.streams import Stream, uniform
from bellproof.solvers.common.variates import beta, exponential, normal

_MANY = 24
_ENVELOPE = 1 / 64


@kernel(forceinline=True)
def _draw(memory: Memory, k: int, stream: Stream) -> float:
    successes = memory.notes[k]
    return beta(stream, 1 + successes, 1 + memory.counts[k] - successes)


@kernel(forceinline=True)
def _best_of_few(memory: Memory, stream: Stream) -> int:
    best, top = 0, 0.0
    for k in range(len(memory.counts)):
        draw = _draw(memory, k, stream)
        best, top = k if draw > top else best, max(top, draw)
    return best


@kernel(forceinline=True)
def _log_density(memory: Memory, k: int, log_x: float, log_rest: float) -> float:
    """ln of arm k's posterior density at x, from ln x and ln(1 - x)."""
    successes, log_beta = memory.notes[k], memory.notes[np.uint64(len(memory.counts) + k)]
    return successes * log_x + (memory.counts[k] - successes) * log_rest - log_beta


@kernel(forceinline=True)
def _is_outsider(memory: Memory, k: int, top: float, log_top: float, log_rest: float) -> bool:
    """Whether arm k's density on (top, 1) lies under a rectangle of area _ENVELOPE."""
    plays = memory.counts[k]
    falling = memory.notes[k] <= top * plays
    low = _log_density(memory, k, log_top, log_rest) < math.log(_ENVELOPE) - log_rest
    return (falling & low) | ((plays + 1) * (1 - top) < _ENVELOPE)  # no density exceeds plays + 1


@kernel(forceinline=True)
def _passes(stream: Stream) -> int:
    """The number of failures before a success of probability _ENVELOPE."""
    return int(exponential(stream) / -math.log1p(-_ENVELOPE))


@kernel
def _best_of_many(memory: Memory, first: int, stream: Stream) -> int:
    """The same distribution as `_best_of_few`, with no random number spent on most arms.

    Only a draw above the best so far matters. For an outsider, a point is thrown at its rectangle with
    probability _ENVELOPE, and is the draw if it lands under the density.
    """
    best, top, passes = first, _draw(memory, first, stream), _passes(stream)
    log_top, log_rest = math.log(top), math.log(1 - top)
    for k in range(len(memory.counts)):
        if k == first:
            continue
        if not _is_outsider(memory, k, top, log_top, log_rest):
            draw = _draw(memory, k, stream)
        elif passes:
            passes -= 1
            continue
        else:
            draw, passes = top + uniform(stream) * (1 - top), _passes(stream)
            density = math.exp(_log_density(memory, k, math.log(draw), math.log(1 - draw)))
            draw *= uniform(stream) * _ENVELOPE < density * (1 - top)
        if draw > top:
            best, top, log_top, log_rest = k, draw, math.log(draw), math.log(1 - draw)
    return best


@dataclass(frozen=True)
class Thompson(Policy):
    """Play the arm whose draw from Beta(1 + successes, 1 + failures) is largest. Rewards lie in [0, 1].

    A reward r counts as a success with probability r (Agrawal and Goyal), so the posterior is exact
    whatever the arms' distributions.
    """

    support = (0.0, 1.0)

    def notes_size(self, arms: int) -> int:
        """Each arm's successes, each posterior's ln B(a, b), and the last arm that succeeded."""
        return 2 * arms + 1

    def choose(self, memory: Memory, stream: Stream) -> int:
        if len(memory.counts) < _MANY:
            return _best_of_few(memory, stream)
        return _best_of_many(memory, int(memory.notes[-1]), stream)

    def learn(self, memory: Memory, arm: int, reward: float, stream: Stream) -> None:
        arms, notes, success = len(memory.counts), memory.notes, uniform(stream) < reward
        notes[arm] += success
        if arms >= _MANY:
            a, b = 1 + notes[arm], 1 + memory.counts[arm] - notes[arm]
            notes[arms + arm] = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
            notes[-1] = arm if success else notes[-1]


@dataclass(frozen=True)
class GaussianThompson(Policy):
    """Play each arm once, then the arm whose draw from N(its average, std^2 / its plays) is largest.

    That is the posterior under a flat prior, for normal rewards of known standard deviation `std`.
    """

    std: float = 1.0

    def __post_init__(self) -> None:
        self._set(std=validate.number("std", self.std, 0, LARGEST, strict=True))

    def choose(self, memory: Memory, stream: Stream) -> int:
        draws = memory.notes
        for k in range(len(draws)):
            n = memory.counts[k]
            draws[k] = (memory.sums[k] + self.std * math.sqrt(n) * normal(stream)) / n if n else math.inf
        return sample_greedy(draws, stream)
