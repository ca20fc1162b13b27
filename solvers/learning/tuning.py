"""The default step sizes and exploration rates."""

import math

import numpy as np

from bellproof.solvers.common.schedules import Schedule
from bellproof.solvers.common.validate import Floats, Ints

Rate = float | Schedule | None
"""A constant, a schedule, or None for the default."""

STAGE_GROWTH = 1.25
SHORTEST_DELAY, FIRST_DELAY = 2.0, 8.0


def stage_ends(budget: int, shortest: float) -> set[int]:
    """When a run is reviewed. Counted back from the end, so that the last stage is a whole one."""
    stages = math.floor(math.log(budget / max(shortest, 16), STAGE_GROWTH))
    return {int(budget / STAGE_GROWTH**k) for k in range(1, stages + 1)}


class Tuner:
    """Steps delay / (delay + n - 1), with a delay that follows the problem.

    A short delay averages noise best, but forgets the first guess only like n ** -(delay / horizon), and the
    horizon is unknown. So, as in Kesten's rule, the delay grows while the table keeps moving the same way
    from one stage to the next, and shrinks when it only jitters.

    forgets: n loses a quarter at each stage. On-policy values move with the policy, and an action that is
        now seldom taken needs large steps to keep up.
    drains: discount a little, ever less, in the first quarter of the run. At discount 1 a maximum over
        actions would otherwise keep an early overestimate for ever, passing it round a cycle of free moves.
    """

    def __init__(self, discount: float, table: Floats, *, forgets: bool, drains: bool) -> None:
        self._discount, self._forgets, self._drains = discount, forgets, drains and discount == 1
        self._longest = 4 / (1 - discount) if discount < 1 else math.inf
        self._table, self._visits, self._move = table.copy(), np.zeros(table.shape), np.zeros(table.shape)
        self.rates = Schedule(delay=min(FIRST_DELAY, self._longest)), discount

    def review(self, table: Floats, visits: Ints, forgotten: Floats, share: float) -> tuple[Schedule, float]:
        """The steps and the discount for the next stage, when that share of the run is done."""
        fresh = visits - self._visits
        move = np.subtract(table, self._table, out=np.zeros(table.shape), where=fresh > 0)
        move = move / (np.abs(move).max() or 1.0) * np.sqrt(fresh)
        agreement = (move * self._move).sum()
        self._table, self._visits, self._move = table.copy(), self._visits + fresh, move
        delay = self.rates[0].delay * (2 if agreement > 0 else 0.7 if agreement < 0 else 1)
        delay = max(SHORTEST_DELAY, min(delay, self._longest, max(FIRST_DELAY, visits.max())))
        if self._forgets:
            forgotten += (visits - forgotten) / 4
        leak = 3 / math.sqrt(100 + visits.sum()) if self._drains and share < 0.25 else 0.0
        self.rates = Schedule(delay=float(delay)), self._discount - leak
        return self.rates


def exploration(budget: int, on_policy: bool) -> Schedule:
    """Epsilon over a run. An on-policy learner's must vanish, and ends near budget ** (-1/3)."""
    if on_policy:
        return Schedule(0.5, 2.0, math.sqrt(2) * budget ** (5 / 6))
    return Schedule(delay=budget / 10, floor=0.2)
