"""Exact dynamic programming by incremental pruning (Cassandra, Littman and Zhang, 1997)."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.threads import watched
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.pomdp.backup import NOTHING, backed_up, gain_and_forfeit, possible_observations
from bellproof.solvers.pomdp.model import EPS, MOST_CELLS, POMDP
from bellproof.solvers.pomdp.pruning import prune
from bellproof.solvers.pomdp.vectors import AlphaVectors

RELATIVE_TOLERANCE = 1e-8
SMALLEST = 1e-290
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
        """The optimal value of the decisions from `stage` on, at a belief (by default the start)."""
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
    """Every stage's alpha vectors, or `BudgetExceeded`."""
    work = _Iteration(model, horizon, tol, max_vectors)
    limit = watched(work.run, work.stop, time_limit, work.status) or f"the time limit of {time_limit:g} s"
    solution = ExactSolution(model, tuple(reversed(work.stages)), work.error_bound)
    if solution.horizon < horizon:
        raise BudgetExceeded(
            f"Horizon {horizon} outgrew {limit}; the last one finished "
            f"was {solution.horizon}, with {len(solution.stages[0]):,} vectors. Raise that limit or the "
            "tolerance, solve from one belief alone (pomdp.look_ahead, or --start-only), or, with a discount "
            "below 1, leave out the horizon to get a policy and bounds on its value.",
            solution,
        )
    return solution


class _Iteration:
    """V_n = prune(H V_{n-1}). If that loses l_n, the error obeys e_n <= discount e_{n-1} + l_n."""

    def __init__(self, model: POMDP, horizon: int, tol: float | None, max_vectors: int) -> None:
        S, _, Z = model.shape
        self.model, self.horizon, self.tol, self.max_vectors = model, horizon, tol, max_vectors
        self.stop = np.zeros(1, np.int64)
        self.room = MOST_CELLS // (S + Z)
        self.possible = [np.flatnonzero(row).tolist() for row in possible_observations(model)]
        self.zero = _Plans(np.zeros((1, S)), np.full((1, Z), NOTHING))
        self.stages = [AlphaVectors(model, self.zero.vectors, np.full(1, NOTHING), self.zero.successors)]
        self.error_bound = 0.0
        self._prune([(self._project(self.zero.vectors, 0, 0), self.zero)], 1.0)  # compile before timing

    def status(self) -> str:
        """How far it has got, for the progress bar."""
        return f"horizon {len(self.stages)} of {self.horizon}, from {len(self.stages[-1]):,} vectors"

    def run(self) -> str:
        """Add stages until the horizon, and return the limit of size that prevented it, if any."""
        model, discount, rewards = self.model, self.model.discount, self.model.tables.rewards
        S, _, Z = model.shape
        rounding = 2 * (Z + 2) * (S + 5) * EPS  # 2Z prunings and a backup, with sums of at most S + Z terms
        gain, forfeit = gain_and_forfeit(model)
        weights = np.cumsum(discount ** np.arange(self.horizon))  # 1 + discount + ..., for n decisions
        vectors, error, largest = self.zero.vectors, 0.0, np.abs(rewards.max(axis=1)).max()
        for weight in weights:
            noise = rounding * (2 * gain * weight + forfeit + max(-vectors.min(axis=1).max(), 0))
            tol = self.tol or RELATIVE_TOLERANCE * largest
            allowance = 0.999 * tol * weight / weights[-1] - discount * error - noise
            if allowance < noise and self.tol is not None:
                safe = 2.2 * rounding * (2 * gain + forfeit) * weights[-1] * (1 + weights[-1])
                raise ValueError(f"tol is {tol:g}, which rounding may exceed; {safe:.2g} is in reach.")
            floor = min(noise, tol / weights[-1]) or noise
            try:
                vectors, stage, loss = self._back_up(vectors, max(allowance, floor, SMALLEST))
            except _Stopped as stopped:
                return str(stopped)
            error = discount * error + loss + noise
            self.error_bound = float(max(self.error_bound, error))
            self.stages.append(stage)
            self.room -= len(stage)
            largest = max(largest, np.abs(vectors.max(axis=0)).max() - error)
        return ""

    def _back_up(self, following: Floats, allowance: float) -> tuple[Floats, AlphaVectors, float]:
        """The next vectors as rewards, the same as a stage, and the loss, which is at most `allowance`."""
        model, sums, worst = self.model, [], 0.0
        for action in range(len(model.actions)):
            left, right, loss = self._factors(following, action, allowance / 2)
            sums.append((_Plans(left.vectors + model.tables.rewards[:, action], left.successors), right))
            worst = max(worst, loss)
        actions, plans, loss = self._prune(sums, allowance - worst)
        order = np.argsort(actions, kind="stable")
        actions, successors = actions[order], plans.successors[order]
        vectors = backed_up(model.tables, actions, following, successors, True)
        return vectors, AlphaVectors(model, model.sign * vectors, actions, successors), worst + loss

    def _factors(self, following: Floats, action: int, allowance: float) -> tuple[_Plans, _Plans, float]:
        """Two sets whose cross sum holds the action's vectors. It is pruned with the other actions'."""
        observations, lost = self.possible[action], 0.0
        share = allowance / (2 * len(observations))
        factors = []
        for z in observations:
            plans, loss = self._pruned_sum(self._project(following, action, z), self.zero, share)
            factors.append(plans)
            lost += loss
        *others, right = sorted(factors, key=lambda plans: len(plans.vectors))
        left = others[0] if others else self.zero
        for done, factor in enumerate(others[1:], 1):
            left, loss = self._pruned_sum(left, factor, (allowance - lost) / (len(others) - done))
            lost += loss
        return left, right, lost

    def _project(self, following: Floats, action: int, z: int) -> _Plans:
        successors = np.full((len(following), len(self.model.observations)), NOTHING)
        successors[:, z] = np.arange(len(following))
        actions = np.full(len(following), action)
        return _Plans(backed_up(self.model.tables, actions, following, successors, False), successors)

    def _pruned_sum(self, one: _Plans, other: _Plans, tolerance: float) -> tuple[_Plans, float]:
        if len(one.vectors) == len(other.vectors) == 1:
            return _Plans(one.vectors + other.vectors, np.maximum(one.successors, other.successors)), 0.0
        fewer_first = (one, other) if len(one.vectors) < len(other.vectors) else (other, one)
        return self._prune([fewer_first], tolerance)[1:]

    def _prune(self, sums: list[tuple[_Plans, _Plans]], tolerance: float) -> tuple[Ints, _Plans, float]:
        """Which sum each survivor comes from, the survivors, and the loss."""
        parts = [part for pair in sums for part in pair]
        vectors, successors = map(np.concatenate, zip(*parts, strict=True))
        edges = np.array([0, *itertools.accumulate(len(part.vectors) for part in parts)])
        most = min(self.max_vectors, self.room)
        (origin, i, j), loss = prune(vectors, edges, tolerance, most, self.stop)
        if not len(origin):
            size = f"the limit of {most:,} vectors" if most == self.max_vectors else "the limit of 1 GB"
            raise _Stopped("" if self.stop[0] else size)
        return origin, _Plans(vectors[i] + vectors[j], np.maximum(successors[i], successors[j])), loss
