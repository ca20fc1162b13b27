"""The linear program: minimise sum(v) subject to v(s) >= q(s, a) for every available action."""

import numpy as np

from bellproof.solvers.common.validate import Floats
from bellproof.solvers.mdp.bellman import Problem, largest
from bellproof.solvers.mdp.rows import as_matrix

MAX_STATES = 10_000


def linear_program(problem: Problem) -> Floats:
    """HiGHS's solution, to its own tolerance; zero if it finds none, as happens very near discount 1."""
    from scipy import optimize, sparse

    rows, rewards, discount, _ = problem
    n, n_actions = rewards.shape
    if n > MAX_STATES:
        raise ValueError(f"method='linear_program' takes up to {MAX_STATES:,} states, not {n:,}; use 'auto'.")
    scale = largest(rewards.max(axis=1))
    useful = np.flatnonzero(rewards.ravel() >= -2 * scale / (1 - discount))  # no worse action is ever best
    own = sparse.eye_array(n, format="csr")[useful // n_actions]
    matrix = discount * as_matrix(rows, n)[useful] - own
    found = optimize.linprog(
        np.ones(n), matrix, -rewards.ravel()[useful] / scale, bounds=(None, None), method="highs-ipm"
    )
    return found.x * scale if found.success else np.zeros(n)
