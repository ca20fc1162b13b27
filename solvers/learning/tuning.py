"""The default step sizes and exploration rates."""

import math

import numpy as np

from bellproof.solvers.common.compiled import in_place
from bellproof.solvers.common.schedules import Schedule
from bellproof.solvers.common.validate import Floats, Ints

Rate = float | Schedule | None
"""A constant, a schedule, or None for the default."""

STAGE_GROWTH = 1.25
SHORTEST_DELAY, FIRST_DELAY = 2.0, 8.0
LAST_ROUND = 0.85
"""Reviews after this share of the run only cool the steps."""
COOLING = 0.7


def stage_ends(budget: int, shortest: float) -> set[int]:
    """When a run is reviewed: at shares ..., 0.512, 0.64 and 0.8 of it, and then at 0.9, 0.95, ..."""
    pieces = budget / max(shortest, 16)
    growing = [STAGE_GROWTH**-k for k in range(1, 1 + math.floor(math.log(pieces, STAGE_GROWTH)))]
    closing = [1 - left for left in (0.1, 0.05, 0.025, 0.0125) if left * pieces >= 1]
    return {int(budget * share) for share in growing + closing}


class Tuner:
    """Steps delay / (delay + n - 1), with a delay that follows the problem.

    A short delay averages noise best, but forgets the first guess only like n ** -(delay / horizon), and
    episodes make the horizon unknown. So, as in Kesten's rule, the delay grows while the table keeps moving
    the same way from one stage to the next, and shrinks when it only jitters. Noise can hide a drift, so it
    stays above the lesser of 1 / (1 - discount) and the root of the most visits. Late in the run it is scaled
    down in proportion to the time left, which averages away the noise of long steps.

    longest: the limit on the delay, in horizons.
    forgets: n loses a quarter at each stage. On-policy values move with the policy, and an action that is
        now seldom taken needs large steps to keep up.
    drains: discount a little, ever less, in the first 60% of the run. At discount 1 a maximum over
        actions would otherwise keep an early overestimate for ever, passing it round a cycle of free moves.
    """

    def __init__(
        self, discount: float, table: Floats, longest: float, *, forgets: bool, drains: bool
    ) -> None:
        self._discount, self._forgets, self._drains = discount, forgets, drains and discount == 1
        self._horizon = 1 / (1 - discount) if discount < 1 else math.inf
        self._last = np.zeros((3, table.size))
        self._last[0] = table.ravel()
        self._delay, self._longest = FIRST_DELAY, longest

    def review(self, table: Floats, visits: Ints, forgotten: Floats, share: float) -> tuple[Schedule, float]:
        """The steps and the discount for the next stage, when that share of the run is done."""
        if share < LAST_ROUND:
            agreement, most = _compare(table.ravel(), visits.ravel(), self._last)
            self._delay *= 2 if agreement > 0 else 0.7 if agreement < 0 else 1
            longest, shortest = min(most, self._longest * self._horizon), min(math.sqrt(most), self._horizon)
            self._delay = max(min(self._delay, longest), shortest)
            if self._forgets:
                forgotten += (visits - forgotten) / 4
        delay = max(SHORTEST_DELAY, self._delay * min(1, (1 - share) / COOLING))
        leak = 5 * max(0, 1 - share / 0.6) / math.sqrt(100 + visits.sum()) if self._drains else 0
        return Schedule(delay=delay), self._discount - leak


@in_place
def _compare(table: Floats, visits: Ints, last: Floats) -> tuple[float, float]:
    """The inner product of the table's moves in the last two stages, weighted by visits, and the most visits.

    `last` holds the table, the visits and the weighted move at the last review, and is brought up to date.
    """
    largest, agreement, most = 0.0, 0.0, FIRST_DELAY
    for k in range(len(table)):
        if visits[k] > last[1, k]:
            largest = max(largest, abs(table[k] - last[0, k]))
    for k in range(len(table)):
        fresh = visits[k] - last[1, k]
        move = (table[k] - last[0, k]) / largest * math.sqrt(fresh) if fresh * largest > 0 else 0.0
        agreement += move * last[2, k]
        last[0, k], last[1, k], last[2, k], most = table[k], visits[k], move, max(most, visits[k])
    return agreement, most


def exploration(budget: int, on_policy: bool) -> Schedule:
    """Epsilon over a run, before it is capped at 1.

    An on-policy learner's must vanish, and ends near budget ** (-1/3). An off-policy learner's stays at 1
    for a fifth of the run, since greed for a small payoff nearby hides a large one far away.
    """
    if on_policy:
        return Schedule(0.5, 2.0, math.sqrt(2) * budget ** (5 / 6))
    return Schedule(budget / 5, floor=0.2)


def actor_rate(steps: int) -> float:
    """The actor's step. Its noise adds up like the root of the run's length, so a short run can take more."""
    return min(0.3, max(0.05, 80 / math.sqrt(steps)))
