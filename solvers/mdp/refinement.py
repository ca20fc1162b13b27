"""Iterative refinement, for a discount so near 1, or a tolerance so small, that backups round too much.

For any v, the values less v are the values of the same model with rewards q(s, a) - v(s). Those are small
where it matters, and so is their rounding error. Solving once with that error taken off each reward, and
once with it added, brackets the truth.
"""

from collections.abc import Callable

import numpy as np

from bellproof.solvers.common.validate import Floats
from bellproof.solvers.mdp import advantage, sums, tolerance
from bellproof.solvers.mdp.bellman import Answer, Problem, largest
from bellproof.solvers.mdp.rows import UNIT


def refine(
    problem: Problem, tol: float | None, answer: Answer, solve: Callable[[Problem, float], Answer]
) -> Answer:
    """Refine `answer` until it meets `tol` or stops gaining. `solve` gets as near to a tol as it can."""
    while not tolerance.is_reached(tol, largest(values := answer[0]), before := answer[2]):
        gains, noise = residuals(problem, values)
        with np.errstate(over="ignore"):
            charged, credited = (
                problem._replace(rewards=gains - noise),
                problem._replace(rewards=gains + noise),
            )
        least, policy, below = solve(charged, UNIT * largest(values))
        most, _, above = solve(credited, UNIT * largest(values))
        refined = values + (least + most) / 2
        bound = tolerance.distance(refined, values + (least - 2 * below), values + (most + 2 * above))
        bound += tolerance.reachable(0.0, problem.discount, problem.rounding)  # for any underflow
        if bound < before:
            answer = refined, policy, bound
        if not bound < before / 2:
            break
    return answer


def residuals(problem: Problem, values: Floats) -> tuple[Floats, Floats]:
    """q(s, a) - v(s), and a bound on its error, both for the stored rows and for those that sum to 1."""
    rows, rewards, discount, rounding = problem
    owners, own = np.repeat(np.arange(values.size), rewards.shape[1]), values[:, None]
    parts, nothing = np.stack([values, np.zeros(values.size)]), np.zeros(rewards.size)
    rises, noise = advantage.advantages(rows, owners, nothing, parts, rounding, 0.0)
    excess = sums.excesses(rows, int(np.max(rows[1] - rows[0]))).reshape(rewards.shape)
    noise = noise.reshape(rewards.shape) + rounding * np.abs(np.where(rewards > -np.inf, rewards, 0.0))
    noise += (rounding * (1 - discount) + np.abs(excess)) * np.abs(own)
    return rewards + discount * rises.reshape(rewards.shape) - (1 - discount) * own, noise
