"""The infinite horizon: a policy, and bounds on the optimal value that narrow as the search runs."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common.compiled import in_place
from bellproof.solvers.common.streams import new_stream
from bellproof.solvers.common.threads import watched
from bellproof.solvers.common.validate import Bools, Floats, Ints
from bellproof.solvers.pomdp.backup import NOTHING, gain_and_forfeit, possible_observations, relative_rounding
from bellproof.solvers.pomdp.belief import Branches
from bellproof.solvers.pomdp.first_bounds import first_bound
from bellproof.solvers.pomdp.graph import Graph
from bellproof.solvers.pomdp.lower_bound import PLANS, SHELVED, Plans, tidy_plans
from bellproof.solvers.pomdp.model import POMDP
from bellproof.solvers.pomdp.search import Search, plant, trials
from bellproof.solvers.pomdp.upper_bound import LISTED, Points, tidy_points
from bellproof.solvers.pomdp.vectors import AlphaVectors

DEFAULT_GAP = 1e-4
MEMORY = 2**31
DEEPEST = 2000
MOST_COMPARED = 2000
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
    gain, forfeit = gain_and_forfeit(model)
    noise = relative_rounding(model) * (2 * gain + forfeit) / (1 - model.discount)
    slack = noise / (1 - model.discount)  # each backup adds noise, and discounts the earlier ones'
    if gap is not None and gap < 8 * slack:
        raise ValueError(f"gap is {gap:g}, which rounding may exceed; {9 * slack:.2g} is in reach.")
    wanted = gap or DEFAULT_GAP * min(1.0, np.abs(model.tables.rewards).max())
    work = _Work(model, max(wanted, 8 * slack), noise, slack)
    stopped_by = watched(lambda: work.run(time_limit), work.stop, time_limit, work.status)
    lower, upper = work.bounds()
    if stopped_by == "gap" and upper - lower > max(wanted, DEFAULT_GAP * abs(lower)):
        stopped_by = "rounding"
    return BoundedSolution(model, _policy(model, work.search.plans), lower, upper, stopped_by)


class _Work:
    def __init__(self, model: POMDP, gap: float, noise: float, slack: float) -> None:
        self.model, self.gap, self.noise, self.slack = model, gap, noise, slack
        self.stop = np.zeros(1, np.int64)
        self.search = self._begin(0.0, 0)  # compile here, before the clock starts
        trials(self.search, 0, 0.0, False)
        tidy_plans(self.search.plans, self.search.graph, self.stop)
        tidy_points(self.search.points, self.search.graph, self.stop)

    def bounds(self) -> tuple[float, float]:
        """The bounds at the start belief, in the model's sense."""
        root = self.search.graph.edges[0]
        lower, upper = float(root["lower"]) - self.slack, float(root["upper"]) + self.slack
        return (lower, upper) if self.model.sense == "max" else (-upper, -lower)

    def status(self) -> str:
        """The bounds, for the progress bar."""
        return "the value is between {:.6g} and {:.6g}".format(*self.bounds())

    def run(self, seconds: float) -> str:
        """Search, and return what stopped it."""
        search = self.search = self._begin(seconds / 8, MEMORY)
        plans, points, graph = search.plans, search.points, search.graph
        most_plans = most_points = 32
        turns = itertools.cycle(TURNS)
        while True:
            lower, upper = self.bounds()
            if upper - lower <= self.gap or self.stop[0]:
                return "gap" if upper - lower <= self.gap else "time"
            share, sampled = next(turns)
            aim = max(share * (upper - lower - 2 * self.slack), 0.9 * (self.gap - 2 * self.slack))
            if not trials(search, STEPS_A_TURN, aim, sampled):
                return "memory"
            if plans.used[SHELVED] > most_plans:
                tidy_plans(plans, graph, self.stop)
                most_plans = 32 + int(1.25 * plans.used[SHELVED])
            if points.used[LISTED] > most_points:
                tidy_points(points, graph, self.stop)
                most_points = 32 + int(1.25 * points.used[LISTED])

    def _begin(self, seconds: float, memory: int) -> Search:
        model, tables = self.model, self.model.tables
        _, A, Z = model.shape
        below, above = (
            first_bound(tables, blind, self.gap / 4, seconds, self.stop) for blind in (True, False)
        )
        graph, plans = Graph.empty(model.shape, memory // 2), Plans.blind(below, Z, memory // 2)
        points, support = Points.of_corners(above, memory // 16), np.flatnonzero(model.start)
        plant(graph, plans, points, support, model.start[support])
        scratch = Branches.empty(model), np.full(2, -1), np.empty(A, np.int64), np.empty(DEEPEST, np.int64)
        rewards = tables.rewards.T.copy()
        return Search(
            tables, rewards, graph, plans, points, *scratch, new_stream(0, 0), self.noise, self.stop
        )


def _policy(model: POMDP, plans: Plans) -> AlphaVectors:
    """The shelved plans and all that they continue with, each replaced by its last heir."""
    count, possible = plans.used[PLANS], possible_observations(model)
    heir, roots = plans.heir[:count], plans.shelved[: plans.used[SHELVED]]
    kept = _closure(plans, possible, roots)
    if len(kept) <= MOST_COMPARED:
        _find_heirs(plans.vectors, kept, heir)
        kept = _closure(plans, possible, roots)
    number = np.full(count, NOTHING)
    number[kept] = np.arange(len(kept))
    actions = plans.actions[kept]
    successors = np.where(possible[actions], number[heir[plans.successors[kept]]], NOTHING)
    vectors = plans.vectors[kept]
    vectors *= model.sign
    return AlphaVectors(model, vectors, actions, successors, closed=True)


def _closure(plans: Plans, possible: Bools, roots: Ints) -> Ints:
    heir = plans.heir[: plans.used[PLANS]]
    while (heir != heir[heir]).any():
        heir[:] = heir[heir]
    reached, new = np.zeros(len(heir), bool), np.unique(heir[roots])
    while len(new):
        reached[new] = True
        following = heir[plans.successors[new][possible[plans.actions[new]]]]
        new = np.unique(following[~reached[following]])
    return np.flatnonzero(reached)


@in_place
def _find_heirs(vectors: Floats, kept: Ints, heir: Ints) -> None:
    """Give each kept plan the newest other one that is at least as good in every state, if there is one."""
    for old in kept:
        for new in kept[::-1]:
            s = 0
            while s < vectors.shape[1] and vectors[new, s] >= vectors[old, s]:
                s += 1
            if s == vectors.shape[1] and new != old and heir[new] == new:
                heir[old] = new
                break
