"""Thompson sampling: play each arm with the posterior probability that it is the best."""

import math
from dataclasses import dataclass

from bellproof.solvers.bandits.arms import LARGEST
from bellproof.solvers.bandits.choice import sample_greedy
from bellproof.solvers.bandits.policy import Memory, Policy
from bellproof.solvers.common import validate
from bellproof.solvers.common.streams import Stream, uniform
from bellproof.solvers.common.variates import beta, normal


@dataclass(frozen=True)
class Thompson(Policy):
    """Play the arm whose draw from Beta(1 + successes, 1 + failures) is largest. Rewards lie in [0, 1].

    A reward r counts as a success with probability r (Agrawal and Goyal), so the posterior is exact
    whatever the arms' distributions. The notes hold the successes.
    """

    support = (0.0, 1.0)

    def choose(self, memory: Memory, stream: Stream) -> int:
        best, top = 0, -1.0
        for k in range(len(memory.counts)):
            successes = memory.notes[k]
            draw = beta(stream, 1 + successes, 1 + memory.counts[k] - successes)
            best = k if draw > top else best
            top = max(top, draw)
        return best

    def learn(self, memory: Memory, arm: int, reward: float, stream: Stream) -> None:
        memory.notes[arm] += uniform(stream) < reward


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
