"""Exact dynamic programming by incremental pruning (Cassandra, Littman and Zhang, 1997)."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.threads import watched
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.pomdp.backup import NOTHING, backed_up, possible_observations
from bellproof.solvers.pomdp.model import MOST_CELLS, POMDP
from bellproof.solvers.pomdp.pruning import prune
from bellproof.solvers.pomdp.rounding import gain_and_forfeit, pruning_rounding, size_of_values, underflow
from bellproof.solvers.pomdp.shelves import WIDTH
from bellproof.solvers.pomdp.vectors import AlphaVectors

RELATIVE_TOLERANCE = 1e-8
LONGEST_HORIZON = 10**6
EXACT_SECONDS = 120.0


@dataclass(frozen=True, eq=False, repr=False)
class ExactSolution:
    """`stages[t]` is the optimal value function after t of the `horizon` decisions; the last one is zero.

    At every belief and every stage, `value` is within `error_bound` of the optimum, counting what pruning
    dropped and rounding.
    """

    model: POMDP
    stages: tuple[AlphaVectors, ...]
    error_bound: float

    @property
    def horizon(self) -> int:
        """The number of decisions."""
        return len(self.stages) - 1

    def value(self, belief: ArrayLike | None = None, stage: int = 0) -> float:
        """The optimal value of the decisions from `stage` on, at a belief [s] (by default the start)."""
        return self.stages[validate.count("stage", stage, 0, self.horizon)].value(belief)

    def action(self, belief: ArrayLike | None = None, stage: int = 0) -> int:
        """The number of an optimal action."""
        if self.horizon == 0:
            raise ValueError("With a horizon of 0 there is no action to take.")
        return self.stages[validate.count("stage", stage, 0, self.horizon - 1)].action(belief)

    def __repr__(self) -> str:
        return (
            f"ExactSolution(horizon={self.horizon}, value={self.value()}, error_bound={self.error_bound:.2g})"
        )


class BudgetExceeded(ValueError):
    """The time or the room ran out. `partial` solves the longest horizon that was finished."""

    def __init__(self, message: str, partial: ExactSolution) -> None:
        super().__init__(message, partial)
        self.partial = partial

    def __str__(self) -> str:
        return str(self.args[0])


class _Plans(NamedTuple):
    """What some of the observations add to an action's vectors, and the successors chosen for them."""

    vectors: Floats
    successors: Ints


class _Stopped(Exception):
    pass


def solve_exactly(
    model: POMDP, horizon: int, tol: float | None, time_limit: float, max_vectors: int
) -> ExactSolution:
    """Every stage's alpha vectors, within `tol`; or a refusal of `tol`, or `BudgetExceeded`."""
    work = Iteration(model, horizon, tol, max_vectors)
    solution, limit = work.solve(time_limit)
    if limit:
        raise BudgetExceeded(
            f"Horizon {horizon} outgrew {limit}; the last one finished "
            f"was {solution.horizon}, with {len(solution.stages[0]):,} vectors. Raise that limit or the "
            "tolerance, solve from one belief alone (pomdp.look_ahead, or --start-only), or, with a discount "
            "below 1, leave out the horizon to get a policy and bounds on its value.",
            solution,
        )
    wanted = tol or RELATIVE_TOLERANCE * work.largest
    if work.error_bound > wanted:
        weight = work.weights[-1]
        safe = 2.2 * weight * (pruning_rounding(model) * size_of_values(model, weight) + underflow(model))
        given = f"tol={tol:g}" if tol else f"The default tol, {wanted:.2g},"
        raise ValueError(f"{given} is beyond floating point for this model; {safe:.2g} is in reach.")
    return solution


class Iteration:
    """V_n = prune(H V_{n-1}). If that loses l_n, the error obeys e_n <= discount e_{n-1} + l_n + rounding."""

    def __init__(self, model: POMDP, horizon: int, tol: float | None, max_vectors: int) -> None:
        S, _, Z = model.shape
        self.model, self.tol, self.max_vectors = model, tol, max_vectors
        self.weights = np.cumsum(model.discount ** np.arange(horizon))  # 1 + discount + ..., for n decisions
        self.stop = np.zeros(1, np.int64)
        self.room = MOST_CELLS - 3 * WIDTH * S  # in numbers; pruning needs three shelves
        self.possible = [np.flatnonzero(row).tolist() for row in possible_observations(model)]
        self.zero = _Plans(np.zeros((1, S)), np.full((1, Z), NOTHING))
        self.stages = [AlphaVectors(model, self.zero.vectors, np.full(1, NOTHING), self.zero.successors)]
        self.error_bound = 0.0
        self.largest = 0.0  # some optimal value is at least this large in size

    def solve(self, seconds: float) -> tuple[ExactSolution, str]:
        """The stages that were finished, and the limit that stopped the next, if any."""
        self._projected(self.zero.vectors, 0, 0, 1.0)  # compile before the clock starts
        prune(np.zeros((2, 1)), np.arange(3), 1.0, 1, self.stop)
        limit = ""
        try:
            watched(self._run, self.stop, seconds, self._status)
        except _Stopped as stopped:
            limit = str(stopped) or f"the time limit of {seconds:g} s"
        return ExactSolution(self.model, tuple(reversed(self.stages)), self.error_bound), limit

    def _status(self) -> str:
        return f"horizon {len(self.stages)} of {len(self.weights)}, from {len(self.stages[-1]):,} vectors"

    def _run(self) -> None:
        """Add stages until the horizon, or until the error is sure to exceed a given `tol`.

        Pruning aims at the default `tol` of the certain beliefs' values, which a penalty for doubt can dwarf.
        """
        model, rewards = self.model, self.model.tables.rewards
        rounding, tiny, (gain, forfeit) = pruning_rounding(model), underflow(model), gain_and_forfeit(model)
        worst_states = rewards.argmin(axis=0)  # a belief spread over these is among the least valuable
        vectors, error, certain = self.zero.vectors, 0.0, np.abs(rewards.max(axis=1)).max()
        for weight in self.weights:
            top, lowest = max(vectors.max(), 0), min(vectors.min(axis=1).max(), 0)
            loses = min(forfeit - model.discount * lowest, forfeit * weight)  # at most, at any belief
            size = 2 * (gain + model.discount * top) + loses
            error = model.discount * error + (noise := rounding * size + tiny)
            if self.tol and error > self.tol:
                self.error_bound = error
                return
            share = (self.tol or RELATIVE_TOLERANCE * certain) / self.weights[-1]
            allowance = max(0.999 * share * weight - error, min(noise, share) or noise, tiny)
            vectors, loss = self._back_up(vectors, allowance)
            error = (error + loss) * (1 + rounding) if gain or forfeit or vectors.any() else 0.0
            self.error_bound = float(max(self.error_bound, error))
            certain = max(certain, np.abs(vectors.max(axis=0)).max() - error)
            self.largest = max(self.largest, certain, -vectors[:, worst_states].mean(axis=1).max() - error)

    def _back_up(self, following: Floats, allowance: float) -> tuple[Floats, float]:
        """Add a stage. Returns its vectors as rewards, and the loss, which is at most `allowance`."""
        model, room, sums, worst = self.model, self.room, [], 0.0
        for action in range(len(model.actions)):
            left, right, loss = self._factors(following, action, allowance / 2)
            sums.append((_Plans(left.vectors + model.tables.rewards[:, action], left.successors), right))
            worst = max(worst, loss)
        actions, plans, loss = self._prune(sums, allowance - worst)
        order = np.argsort(actions, kind="stable")
        actions, successors = actions[order], plans.successors[order]
        vectors = backed_up(model.tables, actions, following, successors, True)
        self.stages.append(AlphaVectors(model, model.sign * vectors, actions, successors))
        self.room = room - vectors.size - successors.size
        return vectors, worst + loss

    def _factors(self, following: Floats, action: int, allowance: float) -> tuple[_Plans, _Plans, float]:
        """Two sets whose cross sum holds the action's vectors. It is pruned with the other actions'."""
        observations, room, lost, pruned = self.possible[action], self.room, 0.0, []
        for z in observations:
            vectors, chosen, loss = self._projected(following, action, z, allowance / (2 * len(observations)))
            pruned.append((vectors, z, chosen))
            lost += loss
            self.room -= vectors.size
        pruned.sort(key=lambda factor: len(factor[0]))
        right = self._after(*pruned.pop())
        left = self._after(*pruned[0]) if pruned else self.zero
        for done in range(1, len(pruned)):
            tolerance = (allowance - lost) / (len(pruned) - done)
            left, loss = self._pruned_sum(left, self._after(*pruned[done]), tolerance)
            lost += loss
        self.room = room - sum(array.size for array in (*left, *right))
        return left, right, lost

    def _after(self, vectors: Floats, z: int, chosen: Ints) -> _Plans:
        successors = np.full((len(chosen), len(self.model.observations)), NOTHING)
        successors[:, z] = chosen
        return _Plans(vectors, successors)

    def _projected(
        self, following: Floats, action: int, z: int, tolerance: float
    ) -> tuple[Floats, Ints, float]:
        """What the following vectors that are worth choosing after z add, their numbers, and the loss."""
        n = len(following)
        successors = self._after(following, z, np.arange(n)).successors
        vectors = backed_up(self.model.tables, np.full(n, action), following, successors, False)
        if n == 1 and not self.stop[0]:
            return vectors, np.arange(n), 0.0
        parts = np.concatenate([self.zero.vectors, vectors])
        (_, _, kept), loss = self._survivors(parts, np.array([0, 1, n + 1]), tolerance)
        return parts[kept], kept - 1, loss

    def _pruned_sum(self, one: _Plans, other: _Plans, tolerance: float) -> tuple[_Plans, float]:
        if len(one.vectors) == len(other.vectors) == 1 and not self.stop[0]:
            return _Plans(one.vectors + other.vectors, np.maximum(one.successors, other.successors)), 0.0
        fewer_first = (one, other) if len(one.vectors) < len(other.vectors) else (other, one)
        return self._prune([fewer_first], tolerance)[1:]

    def _prune(self, sums: list[tuple[_Plans, _Plans]], tolerance: float) -> tuple[Ints, _Plans, float]:
        """Which sum each survivor comes from, the survivors, and the loss."""
        parts = [part for pair in sums for part in pair]
        vectors, successors = map(np.concatenate, zip(*parts, strict=True))
        edges = np.array([0, *itertools.accumulate(len(part.vectors) for part in parts)])
        (origin, i, j), loss = self._survivors(vectors, edges, tolerance)
        return origin, _Plans(vectors[i] + vectors[j], np.maximum(successors[i], successors[j])), loss

    def _survivors(self, parts: Floats, edges: Ints, tolerance: float) -> tuple[Ints, float]:
        """`prune`, within the budget."""
        most = min(self.max_vectors, self.room // (parts.shape[1] + len(self.model.observations)))
        if most > 0:
            survivors, loss = prune(parts, edges, tolerance, most, self.stop)
            if survivors.size:
                return survivors, loss
        size = f"the limit of {most:,} vectors" if most == self.max_vectors else "the limit of 1 GB"
        raise _Stopped("" if self.stop[0] else size)
