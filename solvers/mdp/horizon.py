"""Finite horizons, by backward induction."""

import contextlib
from collections.abc import Iterator

import numpy as np

from bellproof.solvers.common.compiled import in_place
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.threads import ENTRIES_PER_THREAD, split
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.mdp import tolerance
from bellproof.solvers.mdp.bellman import TINY, Answer, Problem, greedy_backup, largest
from bellproof.solvers.mdp.linear import SLICE
from bellproof.solvers.mdp.rows import Rows

MAX_VALUES = 250_000_000


@contextlib.contextmanager
def room_for(horizon: int, width: int, what: str) -> Iterator[None]:
    """Refuse `width` numbers a step if they are over the limit, or if the block finds no memory for them."""
    if horizon * width > MAX_VALUES:
        raise ValueError(
            f"horizon is {horizon:,}; with {width:,} {what} it can be {MAX_VALUES // width:,} at most."
        )
    try:
        yield
    except MemoryError:
        raise ValueError(
            f"There isn't enough memory for horizon {horizon:,} with {width:,} {what}."
        ) from None


def solve(problem: Problem, tol: float | None, horizon: int, final: Floats | float) -> Answer:
    """values[H] = final and values[t] = T values[t + 1]. Each step discounts the error and adds its own."""
    rows, rewards, discount, rounding = problem
    n, entries = len(rewards), problem.entries
    values, policy = np.empty((horizon + 1, n)), np.empty((horizon, n), np.int64)
    values[horizon] = final
    steps = 1 if entries >= 2 * ENTRIES_PER_THREAD else SLICE // (entries + 10)
    with Progress("Solving the MDP", horizon) as progress:
        for end in range(horizon, 0, -steps):
            begin = max(end - steps, 0)
            split(_induct, n, entries, rows, rewards, discount, values[begin : end + 1], policy[begin:end])
            progress.advance(end - begin)
    tolerance.check_range(size := largest(values.ravel()))
    lasting = horizon if discount == 1 else min(horizon, 1 / (1 - discount))
    bound = lasting * rounding * max(size, TINY) * (1 + rounding) ** horizon if size else 0.0
    tolerance.check_reached(tol, size, bound)
    return values, policy, bound


@in_place
def _induct(
    rows: Rows, rewards: Floats, discount: float, values: Floats, policy: Ints, first: int, last: int
) -> None:
    for t in range(len(policy) - 1, -1, -1):
        greedy_backup(rows, rewards, discount, values[t + 1], values[t], policy[t], first, last)
