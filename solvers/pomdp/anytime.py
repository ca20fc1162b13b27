"""The infinite horizon: a policy, and bounds on the optimal value that narrow as the search runs."""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common.streams import new_stream
from bellproof.solvers.common.threads import watched
from bellproof.solvers.pomdp.belief import Branches
from bellproof.solvers.pomdp.controller import controller
from bellproof.solvers.pomdp.exact import RELATIVE_TOLERANCE
from bellproof.solvers.pomdp.first_bounds import first_bound
from bellproof.solvers.pomdp.graph import Graph
from bellproof.solvers.pomdp.lower_bound import SHELVED, Plans, tidy_plans
from bellproof.solvers.pomdp.model import POMDP
from bellproof.solvers.pomdp.rounding import gain_and_forfeit, search_rounding
from bellproof.solvers.pomdp.search import Search, plant, trials
from bellproof.solvers.pomdp.upper_bound import LISTED, Points, tidy_points
from bellproof.solvers.pomdp.vectors import AlphaVectors

DEFAULT_GAP = 1e-4
MEMORY = 2**22, 2**26, 2**31
"""The bytes of room that the search has, one after another."""
LARGEST_STEP = 2**32
"""The most terms that expanding one belief may take, since no clock interrupts that."""
DEEPEST = 2000
STEPS_A_TURN = 100
TURNS = ((0.8, False), (0.1, True))
"""The share of the gap that trials aim for, and whether they sample: shallow ones lower the upper bound
fastest, and deep ones raise the lower."""


@dataclass(frozen=True, eq=False, repr=False)
class BoundedSolution:
    """The optimal value at the start belief lies between `lower` and `upper`, rounding included.

    `policy` earns at least `lower` if the payoffs are rewards, and pays at most `upper` if they are costs,
    whether it picks the best plan at each belief or follows its graph.
    `stopped_by` is "gap", "time", "memory" or "rounding".
    """

    model: POMDP
    policy: AlphaVectors
    lower: float
    upper: float
    stopped_by: str

    @property
    def gap(self) -> float:
        """upper - lower: the most by which the policy can miss the optimum from the start belief."""
        return self.upper - self.lower

    @property
    def converged(self) -> bool:
        """Whether the gap is as small as was asked."""
        return self.stopped_by == "gap"

    def value(self, belief: ArrayLike | None = None) -> float:
        """What the policy is sure of from a belief. Only at the start is it within `gap` of the optimum."""
        return self.policy.value(belief)

    def action(self, belief: ArrayLike | None = None) -> int:
        """The number of the policy's action."""
        return self.policy.action(belief)

    def __repr__(self) -> str:
        return f"BoundedSolution(lower={self.lower}, upper={self.upper}, stopped_by={self.stopped_by!r})"


def solve_within_bounds(model: POMDP, gap: float | None, time_limit: float) -> BoundedSolution:
    """Search from the start belief until the bounds are `gap` apart, or the time or the memory runs out."""
    if model.discount == 1:
        raise ValueError("The discount is 1, so the total payoff may be infinite. Give a horizon.")
    if len(model.actions) * len(model.tables.signals.value) > LARGEST_STEP:
        raise ValueError(
            "The model is too large to search: the number of actions times that of nonzero emissions "
            f"is over {LARGEST_STEP:,}."
        )
    work = _Work(model, gap)
    if gap and gap < work.finest:
        raise ValueError(
            f"gap={gap:g} is beyond floating point for this model; {1.1 * work.finest:.2g} is in reach."
        )
    _compile()
    stopped_by = watched(lambda: work.run(time_limit), work.stop, time_limit, work.status)
    return BoundedSolution(model, controller(model, work.search.plans), work.lower, work.upper, stopped_by)


@functools.cache
def _compile() -> None:
    """Call each kernel before any clock starts."""
    work = _Work(POMDP([[[1]]], [[[1]]], rewards=[[0]], discount=0), None)
    work.run(0.0)
    trials(work.search, 0, 0.0, False)
    tidy_plans(work.search.plans, work.search.graph, work.stop)
    tidy_points(work.search.points, work.search.graph, work.stop)


class _Work:
    search: Search

    def __init__(self, model: POMDP, gap: float | None) -> None:
        self.model, self.stop = model, np.zeros(1, np.int64)
        self.wanted = gap or DEFAULT_GAP * min(1.0, max(gain_and_forfeit(model)) or 1.0)
        self.relative = 0.0 if gap else RELATIVE_TOLERANCE
        self.noise, self.slack = search_rounding(model)
        self.finest = 8 * self.slack
        self.lower, self.upper = -math.inf, math.inf  # at the start belief, in the model's sense

    def status(self) -> str:
        """The bounds, for the progress bar."""
        return f"the value is between {self.lower:.6g} and {self.upper:.6g}"

    def run(self, seconds: float) -> str:
        """Search, and return what stopped it."""
        S, A, Z = self.model.shape
        first, *larger = [size for size in MEMORY[:-1] if size > 2**12 * (S + A * Z)] + [MEMORY[-1]]
        self._begin(seconds / 8, first)
        search, turns, fits = self.search, itertools.cycle(TURNS), True
        most_plans = most_points = 32
        while not (stopped_by := self._verdict()):
            if not fits:
                if not larger or not self._move(larger.pop(0)):
                    return "memory"
                search = self.search
            share, sampled = next(turns)
            enough = 0.9 * (max(self.wanted, self.finest) - 2 * self.slack)
            aim = max(share * (self.upper - self.lower - 2 * self.slack), enough)
            fits = trials(search, STEPS_A_TURN, aim, sampled)
            if search.plans.used[SHELVED] > most_plans:
                tidy_plans(search.plans, search.graph, self.stop)
                most_plans = 32 + int(1.25 * search.plans.used[SHELVED])
            if search.points.used[LISTED] > most_points:
                tidy_points(search.points, search.graph, self.stop)
                most_points = 32 + int(1.25 * search.points.used[LISTED])
        return stopped_by

    def _verdict(self) -> str:
        """Read off the bounds, and return the reason to stop, if there is one."""
        root = self.search.graph.edges[0]
        lower, upper = float(root.lower) - self.slack, float(root.upper) + self.slack
        self.lower, self.upper = (lower, upper) if self.model.sense == "max" else (-upper, -lower)
        self.wanted = max(self.wanted, self.relative * max(lower, -upper))
        if upper - lower <= max(self.wanted, self.finest):
            return "gap" if upper - lower <= self.wanted else "rounding"
        return "time" if self.stop[0] else ""

    def _begin(self, seconds: float, memory: int) -> None:
        model, tables = self.model, self.model.tables
        accuracy, support = max(self.wanted / 100, self.finest / 4), np.flatnonzero(model.start)
        self.first = [first_bound(tables, blind, accuracy, seconds, self.stop) for blind in (True, False)]
        graph, plans, points = self._room(memory)
        plant(graph, plans, points, support, model.start[support])
        fresh, path = np.empty(len(model.actions), np.int64), np.empty(DEEPEST, np.int64)
        scratch = Branches.empty(model), np.full(2, -1), fresh, path, new_stream(0, 0)
        self.search = Search(
            tables, tables.rewards.T.copy(), graph, plans, points, *scratch, self.noise, self.stop
        )

    def _room(self, memory: int) -> tuple[Graph, Plans, Points]:
        below, above = self.first
        graph, Z = Graph.empty(self.model.shape, memory // 2), len(self.model.observations)
        return graph, Plans.blind(below, Z, memory // 2), Points.of_corners(above, memory // 16)

    def _move(self, memory: int) -> bool:
        """Copy the search into more room, if the system has it."""
        try:
            graph, plans, points = self._room(memory)
        except MemoryError:
            return False
        search = self.search
        search.graph.nodes["on_path"] = 0
        for old, new in zip((search.graph, search.plans, search.points), (graph, plans, points), strict=True):
            for array, larger in zip(old, new, strict=True):
                larger[tuple(map(slice, array.shape))] = array
        self.search = search._replace(graph=graph, plans=plans, points=points)
        return True
