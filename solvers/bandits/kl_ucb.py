"""KL-UCB (Garivier and Cappé): upper confidence bounds from the Bernoulli divergence.

With s = the sum of an arm's rewards and f = its plays less s, the index q solves

    s ln q + f ln(1 - q) = s ln(s / n) + f ln(f / n) - level,    q >= s / n.

Whether an arm's index exceeds some q takes no logarithm of its own, so few indices are ever solved for.
"""

import math
from dataclasses import dataclass

from bellproof.solvers.bandits.choice import sample_greedy
from bellproof.solvers.bandits.policy import Memory, Policy
from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.streams import Stream, below


@kernel(forceinline=True)
def peak_likelihood(s: float, f: float) -> float:
    """s ln(s / n) + f ln(f / n), where 0 ln 0 is 0."""
    return s * math.log(s / (s + f)) + f * math.log(f / (s + f)) if min(s, f) > 1e-200 else 0.0


@kernel
def solve_index(s: float, f: float, floor: float, level: float) -> tuple[float, float]:
    """ln q and ln(1 - q) where s ln q + f ln(1 - q) falls to `floor`, `level` below its peak; f > 0.

    The likelihood is concave in y = ln(1 - q), so Newton's method converges from any q above the mean.
    """
    n = s + f
    rise = math.sqrt(2 * level * s * f / n) + level * f / n
    y = math.log(f / (n + rise * n / f))
    for _ in range(60):
        rest = math.exp(y)
        log_q = math.log(1 - rest)
        odds = rest / (1 - rest)
        move = (floor - s * log_q - f * y) / (f - s * odds)
        y += move
        if abs(move * (1 + odds)) * n < 1e-6 * rise:
            break
    return log_q - odds * move, y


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
        """Each arm's peak likelihood; its rank if its index is 1; the number of such arms; the leader."""
        return 2 * arms + 2

    def start(self, memory: Memory) -> None:
        arms = len(memory.counts)
        memory.notes[arms : 2 * arms] = 2
        memory.notes[2 * arms] = arms

    def choose(self, memory: Memory, stream: Stream) -> int:
        counts, sums, notes = memory.counts, memory.sums, memory.notes
        arms = len(counts)
        if notes[2 * arms] > 0 or arms == 1:
            return sample_greedy(notes[arms : 2 * arms], stream)
        level = math.log(memory.plays)
        if self.c > 0 and level > 1:
            level += self.c * math.log(level)
        best, first = int(notes[2 * arms + 1]), 0
        while True:
            s, n = sums[best], counts[best]
            log_q, log_rest = solve_index(s, n - s, notes[best] - level, level)
            q, ties, rival, most = math.exp(log_q), 0, best, 0.0
            for k in range(arms):
                same = (sums[k] == s) & (counts[k] == n)
                ties += same
                slack = sums[k] * log_q + (counts[k] - sums[k]) * log_rest - (notes[k] - level)
                slack = 0.0 if same else level if sums[k] >= q * counts[k] else slack
                rival = k if slack > most else rival
                most = max(most, slack)
            first += 1
            if most < 1e-9 or first > arms:
                break
            best = rival
        if ties > 1:
            skip, best = below(stream, ties), 0
            for k in range(arms - 1):
                skip -= (sums[k] == s) & (counts[k] == n)
                best += skip >= 0
        notes[2 * arms + 1] = best
        return best

    def learn(self, memory: Memory, arm: int, reward: float, stream: Stream) -> None:
        arms, notes = len(memory.counts), memory.notes
        s = memory.sums[arm]
        f = memory.counts[arm] - s
        notes[arm] = peak_likelihood(s, f)
        perfect = f <= 0
        notes[2 * arms] += perfect - (notes[arms + arm] > 0)
        notes[arms + arm] = perfect
