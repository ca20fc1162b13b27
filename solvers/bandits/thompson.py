"""Thompson sampling: play each arm with the posterior probability that it is the best."""

import math
from dataclasses import dataclass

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
def _log_density(a: float, b: float, log_beta: float, log_x: float, log_rest: float) -> float:
    return (a - 1) * log_x + (b - 1) * log_rest - log_beta


@kernel(forceinline=True)
def _best_draw(memory: Memory, first: int, stream: Stream) -> int:
    """The arm whose Beta draw is largest, beginning with `first`.

    Only a draw above the best so far matters. Where an arm's density on (top, 1) lies under a rectangle of
    area _ENVELOPE, one point is thrown at that rectangle with that probability, and is the draw if it lands
    under the density. The winner's distribution is unchanged, and most arms cost no random number.
    """
    arms, notes = len(memory.counts), memory.notes
    best, top, log_top, log_rest, passes = first, 0.0, 0.0, 0.0, -1
    for turn in range(arms):
        k = first if turn == 0 else turn - (turn <= first)
        a, b = 1 + notes[k], 1 + memory.counts[k] - notes[k]
        outsider = False
        if arms >= _MANY and turn > 0:
            falling = a - 1 <= top * (a + b - 2)
            low = _log_density(a, b, notes[arms + k], log_top, log_rest) + log_rest < math.log(_ENVELOPE)
            outsider = (falling & low) | ((a + b - 1) * (1 - top) < _ENVELOPE)  # no density exceeds a + b - 1
        if outsider:
            if passes < 0:  # the number of outsiders before the next throw is geometric
                passes = int(exponential(stream) / -math.log1p(-_ENVELOPE))
            passes -= 1
            if passes >= 0:
                continue
            draw = top + uniform(stream) * (1 - top)
            density = math.exp(_log_density(a, b, notes[arms + k], math.log(draw), math.log(1 - draw)))
            draw *= uniform(stream) * _ENVELOPE < density * (1 - top)
        else:
            draw = beta(stream, a, b)
        if draw > top:
            best, top = k, draw
            if arms >= _MANY:
                log_top, log_rest = math.log(top), math.log(1 - top)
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
        return _best_draw(memory, int(memory.notes[-1]), stream)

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
