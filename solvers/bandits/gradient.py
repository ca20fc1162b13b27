"""The gradient bandit: stochastic gradient ascent on the expected reward of a softmax policy."""

from dataclasses import KW_ONLY, dataclass

from bellproof.solvers.bandits.arms import LARGEST
from bellproof.solvers.bandits.gibbs import ascend, fill_softmax, sample_from
from bellproof.solvers.bandits.policy import Memory, Policy
from bellproof.solvers.bandits.views import window
from bellproof.solvers.common import validate
from bellproof.solvers.common.schedules import Schedule, as_schedule, term
from bellproof.solvers.common.streams import Stream
from bellproof.solvers.estimation.mean import next_mean


@dataclass(frozen=True)
class GradientBandit(Policy):
    """Play from p = softmax(theta), then theta[l] += step (reward - b) (delta(arm, l) - p(l)).

    With `baseline`, b is the mean of the earlier rewards, and 0 before the first; without, it is 0.
    `include_current` puts the new reward in that mean too, as Sutton and Barto do, which shrinks the
    expected update at play t by (t - 1) / t. The notes hold theta, then p, then the mean reward.
    """

    step: float | Schedule = 0.1
    _: KW_ONLY
    baseline: bool = True
    include_current: bool = False

    def __post_init__(self) -> None:
        self._set(
            step=as_schedule("step", self.step, LARGEST),
            baseline=bool(validate.flags("baseline", self.baseline, ())),
            include_current=bool(validate.flags("include_current", self.include_current, ())),
        )

    def notes_size(self, arms: int) -> int:
        return 2 * arms + 1

    def start(self, memory: Memory) -> None:
        arms = len(memory.counts)
        window(memory.notes, arms, arms).fill(1 / arms)

    def choose(self, memory: Memory, stream: Stream) -> int:
        arms = len(memory.counts)
        return sample_from(window(memory.notes, arms, arms), stream)

    def learn(self, memory: Memory, arm: int, reward: float, stream: Stream) -> None:
        arms, notes, t = len(memory.counts), memory.notes, float(memory.plays)
        theta, probabilities, earlier = window(notes, 0, arms), window(notes, arms, arms), notes[2 * arms]
        if self.baseline:
            notes[2 * arms] = next_mean(earlier, reward, t)
        baseline = notes[2 * arms] if self.include_current else earlier
        ascend(theta, probabilities, arm, reward, baseline, term(self.step, t))
        fill_softmax(theta, probabilities)
