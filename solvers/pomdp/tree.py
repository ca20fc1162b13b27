"""The exact value of one belief, at horizons where the whole value function is out of reach.

Alpha vectors solve the last decisions for as long as they are few. A tree of beliefs covers the first ones.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.pomdp.belief import EVERY, Branches, as_belief, branch_from, scatter
from bellproof.solvers.pomdp.exact import EXACT_SECONDS, LONGEST_HORIZON, BudgetExceeded, Iteration
from bellproof.solvers.pomdp.model import EPS, MOST_CELLS, POMDP, Tables
from bellproof.solvers.pomdp.rounding import backup_rounding, size_of_values, underflow

FEW_VECTORS = 1000
CHUNK = 2**20
IGNORED_BITS = 10
"""Beliefs whose entries differ only in so many last bits are merged."""


@dataclass(frozen=True, eq=False)
class LookAhead:
    """The optimal `value` of a belief, an optimal first `action`, and the value `q[a]` of starting with a.

    `error_bound` is that of `value`.
    """

    value: float
    action: int
    q: Floats
    error_bound: float


class _Level(NamedTuple):
    """Edge i leads from `source[i]` (belief*A + action) with `chance[i]` to the next level's `target[i]`."""

    rewards: Floats
    source: Ints
    chance: Floats
    target: Ints


def look_ahead(
    model: POMDP, horizon: int, belief: ArrayLike | None = None, *, time_limit: float = EXACT_SECONDS
) -> LookAhead:
    """Solve `horizon` decisions from one belief b[s], by default the start. May raise `BudgetExceeded`.

    q[a] = b . payoffs[:, a] + discount sum_z P(z | b, a) V(b'), where V is optimal for the other decisions.
    """
    beliefs = as_belief(model, belief)[None]
    horizon = validate.count("horizon", horizon, 1, LONGEST_HORIZON)
    time_limit = validate.number("time_limit", time_limit, 0, strict=True)
    tail, _ = Iteration(model, horizon - 1, None, FEW_VECTORS).solve(time_limit / 4)
    depth, levels = horizon - tail.horizon, []
    with Progress("Looking ahead", depth) as progress:
        tree = _Tree(model, time_limit * 3 / 4, progress)
        try:
            for _ in range(depth - 1):
                level, beliefs = tree.merged(beliefs)
                levels.append(level)
                progress.advance()
            level, values = tree.valued(beliefs, model.sign * tail.stages[0].vectors)
        except _Outgrown as limit:
            raise BudgetExceeded(
                f"Horizon {horizon} outgrew {limit}; horizon {len(levels) + tail.horizon} is in reach. "
                "With a discount below 1, leave out the horizon to get a policy and bounds on its value.",
                tail,
            ) from None
    for rewards, source, chance, target in reversed([*levels, level]):
        future = np.bincount(source, chance * values[target], rewards.size).reshape(rewards.shape)
        q = rewards + model.discount * future
        values = q.max(axis=1)
    size = size_of_values(model, np.sum(model.discount ** np.arange(horizon)))
    noise = size * (2.0**IGNORED_BITS * EPS + backup_rounding(model)) + underflow(model)
    error_bound = tail.error_bound + depth * noise
    action, q = int(q[0].argmax()), model.sign * q[0] + 0.0
    return LookAhead(float(q[action]), action, q, float(error_bound))


class _Outgrown(Exception):
    pass


class _Tree:
    def __init__(self, model: POMDP, seconds: float, progress: Progress) -> None:
        self.model, self.seconds, self.progress = model, seconds, progress
        self.room = MOST_CELLS
        _children(model.tables, np.empty((0, len(model.states))), Branches.empty(model))  # compile first
        self.deadline = time.monotonic() + seconds

    def merged(self, beliefs: Floats) -> tuple[_Level, Floats]:
        """A level's edges, and the different beliefs that they lead to."""
        edges, distinct, numbers = [], [], dict[bytes, int]()
        for source, chance, children in self._expand(beliefs):
            known = len(numbers)
            keys = (children.view(np.uint64) >> np.uint64(IGNORED_BITS)).view(f"V{children[0].nbytes}")
            target = np.array([numbers.setdefault(key, len(numbers)) for key in keys.ravel().tolist()])
            found, first = np.unique(target, return_index=True)
            distinct.append(children[first[found >= known]])
            edges.append((source, chance, target))
            self._spend(2 * distinct[-1].size + 16 * len(distinct[-1]))
        rewards = beliefs @ self.model.tables.rewards
        return _Level(rewards, *map(np.concatenate, zip(*edges, strict=True))), np.concatenate(distinct)

    def valued(self, beliefs: Floats, vectors: Floats) -> tuple[_Level, Floats]:
        """The last level's edges, and the value of the belief that each leads to."""
        parts = [(*edges, (children @ vectors.T).max(axis=1)) for *edges, children in self._expand(beliefs)]
        source, chance, values = map(np.concatenate, zip(*parts, strict=True))
        return _Level(beliefs @ self.model.tables.rewards, source, chance, np.arange(len(values))), values

    def _expand(self, beliefs: Floats) -> Iterator[tuple[Ints, Floats, Floats]]:
        S, A, Z = self.model.shape
        step, branches = max(1, CHUNK // (A * Z * max(S, 128))), Branches.empty(self.model)
        for first in range(0, len(beliefs), step):
            if time.monotonic() > self.deadline:
                raise _Outgrown("the time limit")
            source, chance, children = _children(self.model.tables, beliefs[first : first + step], branches)
            self._spend(3 * len(source))
            self.progress.advance(0)
            yield source + first * A, chance.copy(), children

    def _spend(self, cells: int) -> None:
        self.room -= cells
        if self.room < 0:
            raise _Outgrown("the limit of 1 GB")


@kernel
def _children(tables: Tables, beliefs: Floats, branches: Branches) -> tuple[Ints, Floats, Floats]:
    S, A = tables.rewards.shape
    most, count = len(beliefs) * A * tables.n_observations, 0
    source, chance, children = np.empty(most, np.int64), np.empty(most), np.empty((most, S))
    for parent in range(len(beliefs)):
        for action in range(A):
            branch_from(tables, beliefs[parent], action, EVERY, branches)
            for z in range(tables.n_observations):
                if branches.chance[z] > 0:
                    source[count], chance[count] = parent * A + action, branches.chance[z]
                    scatter(branches, z, children[count])
                    count += 1
    return source[:count], chance[:count], children[:count]
