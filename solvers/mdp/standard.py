"""Standard models, all with rewards. "The book" is Sutton and Barto's Reinforcement Learning, 2nd edition.

In a grid, cell (row, column) is state row * columns + column, with row 0 at the top.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bellproof.solvers.common import streams, validate
from bellproof.solvers.common.compiled import in_place
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.mdp.intake import check_size
from bellproof.solvers.mdp.model import MDP

MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
"""The steps (row, column) of actions 0 to 3 in a grid: up, right, down, left."""
MAX_OUTCOMES = 50_000_000
MAX_GARNET = 200_000_000


def _neighbours(rows: int, columns: int) -> Ints:
    """Where each move leads, [s, a]. A move off the edge stays put."""
    row, column = np.divmod(np.arange(rows * columns)[:, None], columns)
    down, right = np.transpose(MOVES)
    return np.clip(row + down, 0, rows - 1) * columns + np.clip(column + right, 0, columns - 1)


def _model(after: Ints, chances: Floats | float, rewards: Floats, discount: float, start: Any) -> MDP:
    """From arrays that broadcast to [s, a, outcome]."""
    s, a = np.arange(len(after))[:, None, None], np.arange(after.shape[1])[:, None]
    *table, rewards = (column.flatten() for column in np.broadcast_arrays(s, a, after, chances, rewards))
    return MDP.from_outcomes(*table, rewards=rewards, discount=discount, start=start)


def grid_world(
    rows: int = 4,
    columns: int = 4,
    *,
    goals: Sequence[tuple[int, int]] | None = None,
    slip: float = 0.0,
    step_reward: float = -1.0,
    goal_reward: float = 0.0,
    discount: float = 1.0,
) -> MDP:
    """A grid whose `goals` end the episode. The defaults give the book's Example 4.1.

    Each move earns `step_reward`, plus `goal_reward` if it reaches a goal. With chance `slip` it veers to
    one side or the other. The goals are the top left and bottom right cells by default.
    """
    rows, columns = validate.count("rows", rows), validate.count("columns", columns)
    slip = validate.number("slip", slip, 0, 1)
    check_size("The grid", (12 if slip else 4) * rows * columns, MAX_OUTCOMES)
    is_goal = np.zeros(rows * columns, bool)
    if goals is None:
        is_goal[[0, -1]] = True
    elif np.size(goals):
        row, column = validate.floats("goals", goals, ("N", 2)).T
        row, column = (
            validate.indices("goal rows", row, rows),
            validate.indices("goal columns", column, columns),
        )
        is_goal[row * columns + column] = True
    turns, chances = ([0, 1, 3], [1 - slip, slip / 2, slip / 2]) if slip else ([0], [1.0])
    after = _neighbours(rows, columns)[:, (np.arange(4)[:, None] + turns) % 4]
    rewards = validate.number("step_reward", step_reward) + is_goal[after] * validate.number(
        "goal_reward", goal_reward
    )
    after[is_goal], rewards[is_goal] = np.flatnonzero(is_goal)[:, None, None], 0
    start = None if is_goal.all() else ~is_goal / np.sum(~is_goal)
    return _model(after, np.array(chances), rewards, discount, start)


def jump_grid(*, discount: float = 0.9) -> MDP:
    """The book's Example 3.5: a 5 x 5 grid where two cells pay 10 and 5 for a jump, and the edge costs 1."""
    after = _neighbours(5, 5)
    rewards = np.where(after == np.arange(25)[:, None], -1.0, 0.0)
    after[1], rewards[1] = 21, 10
    after[3], rewards[3] = 13, 5
    return _model(after[..., None], 1.0, rewards[..., None], discount, None)


def cliff(rows: int = 4, columns: int = 12, *, discount: float = 1.0) -> MDP:
    """The book's Example 6.6: walk from the bottom left cell to the bottom right one, at -1 a step.

    The cells between them are a cliff: stepping there earns -100 and leads back to the start.
    """
    rows, columns = validate.count("rows", rows, 2), validate.count("columns", columns, 2)
    check_size("The grid", 4 * rows * columns, MAX_OUTCOMES)
    start, goal = (rows - 1) * columns, rows * columns - 1
    after = _neighbours(rows, columns)
    falls = (start < after) & (after < goal)
    after, rewards = np.where(falls, start, after), np.where(falls, -100.0, -1.0)
    after[goal], rewards[goal] = goal, 0
    return _model(after[..., None], 1.0, rewards[..., None], discount, start)


def random_walk(n: int = 5, *, left_reward: float = 0.0, discount: float = 1.0) -> MDP:
    """The book's Example 6.2: a fair walk on states 1 to n, from the middle, with one action.

    It ends in state 0, earning `left_reward`, or in state n + 1, earning 1.
    """
    n = validate.count("n", n)
    check_size("The walk", 2 * n, MAX_OUTCOMES)
    after = np.arange(n + 2)[:, None, None] + np.array([-1, 1])
    rewards = (after == n + 1) + (after == 0) * validate.number("left_reward", left_reward)
    after[0], after[-1], rewards[0], rewards[-1] = 0, n + 1, 0, 0
    return _model(after, 0.5, rewards, discount, (n + 1) // 2)


def garnet(states: int, actions: int, successors: int, *, discount: float, rng: streams.Rng = None) -> MDP:
    """A random model: each pair (s, a) has `successors` distinct next states and a reward in [0, 1).

    The next states are drawn uniformly, and so is their distribution.
    """
    from scipy import sparse

    states, actions = validate.count("states", states), validate.count("actions", actions)
    successors = validate.count("successors", successors, 1, states)
    check_size("The model", states * actions * successors, MAX_GARNET)
    random, pairs = streams.generator(rng), states * actions
    after = np.empty((pairs, successors), np.int32)
    for k in range(successors):
        after[:, k] = random.integers(states - successors + k + 1, size=pairs)
    _make_distinct(after, np.full(states, -1))
    chances = random.dirichlet(np.ones(successors), pairs)
    parts = chances.ravel(), after.ravel(), np.arange(pairs + 1, dtype=np.int32) * successors
    transitions = sparse.csr_array(parts, shape=(pairs, states))
    return MDP(transitions, rewards=random.random((states, actions)), discount=discount)


@in_place
def _make_distinct(drawn: Any, last_row: Ints) -> None:
    """Floyd's sampling without replacement: a repeat becomes the greatest state that it could have been."""
    pairs, successors = drawn.shape
    for row in range(pairs):
        for k in range(successors):
            if last_row[drawn[row, k]] == row:
                drawn[row, k] = last_row.size - successors + k
            last_row[drawn[row, k]] = row
