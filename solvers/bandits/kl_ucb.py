"""KL-UCB (Garivier and Cappé): upper confidence bounds from the Bernoulli divergence.

Write s for the sum of an arm's rewards and f for its plays less s. Its index exceeds q just when its
average does, or when

    s ln q + f ln(1 - q) > s ln(s / n) + f ln(f / n) - level.

So no index is solved for. Bisection looks for a q that only the best arms exceed, starting from the q
that served last time, and usually still does.
"""

import math
from dataclasses import dataclass

from bellproof.solvers.bandits.choice import sample_greedy
from bellproof.solvers.bandits.policy import Memory, Policy
from bellproof.solvers.bandits.views import window
from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.streams import Stream
from bellproof.solvers.common.validate import Floats

_Q, _LOG_Q, _LOG_REST, _PERFECT, _HEADER = range(5)
_RESOLUTION = 1e-15


@kernel(forceinline=True)
def _rows(memory: Memory) -> tuple[Floats, Floats, Floats]:
    """For each arm: its peak log-likelihood; 2 if unplayed, 1 if its index is 1; whether it exceeds q."""
    arms, notes = len(memory.counts), memory.notes
    return (
        window(notes, _HEADER, arms),
        window(notes, _HEADER + arms, arms),
        window(notes, _HEADER + 2 * arms, arms),
    )


@kernel(forceinline=True)
def _set_threshold(notes: Floats, q: float) -> None:
    notes[_Q], notes[_LOG_Q], notes[_LOG_REST] = q, math.log(q), math.log(1 - q)


@kernel(forceinline=True)
def _mark_exceeding(memory: Memory, level: float) -> tuple[int, int]:
    """Mark the arms whose index exceeds q. Returns their number, and the last of them."""
    peaks, _, marks = _rows(memory)
    q, log_q, log_rest = memory.notes[_Q], memory.notes[_LOG_Q], memory.notes[_LOG_REST]
    count = last = 0
    for k in range(len(marks)):
        s, n = memory.sums[k], memory.counts[k]
        exceeds = (s > q * n) | (s * log_q + (n - s) * log_rest > peaks[k] - level)
        marks[k], count, last = exceeds, count + exceeds, max(last, k * exceeds)
    return count, last


@kernel(forceinline=True)
def _count_alike(memory: Memory, arm: int) -> int:
    count = 0
    for k in range(len(memory.counts)):
        count += (memory.sums[k] == memory.sums[arm]) & (memory.counts[k] == memory.counts[arm])
    return count


@dataclass(frozen=True)
class KLUCB(Policy):
    """Play each arm once, then the arm of largest max {q : n kl(average, q) <= ln t + c ln ln t}.

    n is the arm's plays and t all plays so far; ln ln t counts once it is positive. Rewards lie in [0, 1].
    """

    c: float = 0.0
    support = (0.0, 1.0)

    def __post_init__(self) -> None:
        self._set(c=validate.number("c", self.c, 0, 100))

    def notes_size(self, arms: int) -> int:
        return _HEADER + 3 * arms

    def start(self, memory: Memory) -> None:
        _rows(memory)[1].fill(2)
        memory.notes[_PERFECT] = len(memory.counts)
        _set_threshold(memory.notes, 0.75)

    def choose(self, memory: Memory, stream: Stream) -> int:
        notes, (_, ranks, marks) = memory.notes, _rows(memory)
        level = math.log(max(memory.plays, 2))
        if self.c > 0 and level > 1:
            level += self.c * math.log(level)
        low, high, reach = 0.0, 1.0, 0.0
        while notes[_PERFECT] == 0:
            q, (count, last) = notes[_Q], _mark_exceeding(memory, level)
            if count == 1:
                return last
            if count and (high - q < _RESOLUTION or count == _count_alike(memory, last)):
                break
            reach = 4 * reach if reach else math.sqrt(q * (1 - q) * len(marks)) / memory.plays
            if count:
                low, q = q, min(q + reach, (q + high) / 2)
            else:
                high, q = q, max(q - reach, (low + q) / 2) if q - low >= _RESOLUTION else low
            _set_threshold(notes, q)
        return sample_greedy(ranks if notes[_PERFECT] else marks, stream)

    def learn(self, memory: Memory, arm: int, reward: float, stream: Stream) -> None:
        (peaks, ranks, _), s, n = _rows(memory), memory.sums[arm], memory.counts[arm]
        mean, perfect = s / n, s >= n
        peaks[arm] = s * math.log(mean) + (n - s) * math.log(1 - mean) if 0 < mean < 1 else 0.0
        memory.notes[_PERFECT] += int(perfect) - int(ranks[arm] > 0)
        ranks[arm] = perfect
