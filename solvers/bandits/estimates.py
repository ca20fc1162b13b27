"""Policies that rank arms by an estimate of the mean: greedy, epsilon-greedy and UCB1."""

import math
from dataclasses import KW_ONLY, dataclass

from bellproof.solvers.bandits import ranking
from bellproof.solvers.bandits.arms import LARGEST
from bellproof.solvers.bandits.choice import explores
from bellproof.solvers.bandits.policy import Memory, Policy
from bellproof.solvers.bandits.ucb import UCB1_C, level_of, width_of
from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.schedules import Schedule, as_schedule, term
from bellproof.solvers.common.streams import Stream, below
from bellproof.solvers.estimation.mean import move_toward

SAMPLE_AVERAGE = Schedule()


@kernel(forceinline=True)
def _estimate(memory: Memory, arm: int, reward: float, step: Schedule, baseline: float) -> float:
    """An arm's estimate after a reward. Averages come from sums, so that equal ones tie exactly."""
    count = memory.counts[arm]
    if step == SAMPLE_AVERAGE:
        return (baseline + memory.sums[arm]) / count
    old = ranking.mean_of(memory, arm)
    return reward if old == math.inf else move_toward(old, reward, term(step, count))


@dataclass(frozen=True, kw_only=True)
class Greedy(Policy):
    """Play the arm of largest estimate (baseline + sum of its rewards) / (its plays).

    `initial` is the estimate of an arm never played; by default such an arm goes first. A `step` other
    than 1/n replaces the average by estimate += step * (reward - estimate), where n counts the arm's plays.
    """

    baseline: float = 0.0
    initial: float = math.inf
    step: float | Schedule = SAMPLE_AVERAGE

    def __post_init__(self) -> None:
        first = isinstance(self.initial, float) and self.initial == math.inf
        self._set(
            baseline=validate.number("baseline", self.baseline, -LARGEST, LARGEST),
            initial=math.inf if first else validate.number("initial", self.initial, -LARGEST, LARGEST),
            step=as_schedule("step", self.step, 1),
        )
        if self.baseline and self.step != SAMPLE_AVERAGE:
            raise ValueError("baseline is defined for sample averages only. With a step, use initial=.")

    def notes_size(self, arms: int) -> int:
        return ranking.notes_size(arms)

    def start(self, memory: Memory) -> None:
        ranking.reset(memory, self.initial)

    def choose(self, memory: Memory, stream: Stream) -> int:
        return ranking.sample_best(memory, 0.0, False, stream)

    def learn(self, memory: Memory, arm: int, reward: float, stream: Stream) -> None:
        ranking.change(memory, arm, _estimate(memory, arm, reward, self.step, self.baseline), 0.0, False)


@dataclass(frozen=True)
class EpsilonGreedy(Greedy):
    """With probability `eps` play any arm, uniformly, and otherwise play as `Greedy` does.

    `eps` is a constant, or a `Schedule` in the number of the play, t = 1, 2, ...
    """

    eps: float | Schedule = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(eps=as_schedule("eps", self.eps, 1))

    def choose(self, memory: Memory, stream: Stream) -> int:
        if explores(term(self.eps, memory.plays + 1.0), stream):
            return below(stream, len(memory.counts))
        return ranking.sample_best(memory, 0.0, False, stream)


@dataclass(frozen=True)
class UCB1(Policy):
    """Play each arm once, then the arm of largest estimate + c sqrt(ln(plays so far) / (its plays)).

    The default, c = sqrt(2) with sample averages, is the policy that `auer_bound` covers.
    """

    c: float = UCB1_C
    _: KW_ONLY
    step: float | Schedule = SAMPLE_AVERAGE

    def __post_init__(self) -> None:
        self._set(c=validate.number("c", self.c, 0, LARGEST), step=as_schedule("step", self.step, 1))

    def notes_size(self, arms: int) -> int:
        return ranking.notes_size(arms)

    def start(self, memory: Memory) -> None:
        ranking.reset(memory, math.inf)

    def choose(self, memory: Memory, stream: Stream) -> int:
        return ranking.sample_best(memory, level_of(float(memory.plays)), True, stream)

    def learn(self, memory: Memory, arm: int, reward: float, stream: Stream) -> None:
        mean = _estimate(memory, arm, reward, self.step, 0.0)
        ranking.change(memory, arm, mean, width_of(memory.counts[arm], self.c), True)
