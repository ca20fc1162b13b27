"""The one call that solves a POMDP, with or without a horizon."""

from typing import overload

from bellproof.solvers.common import validate
from bellproof.solvers.pomdp.anytime import BoundedSolution, solve_within_bounds
from bellproof.solvers.pomdp.exact import EXACT_SECONDS, LONGEST_HORIZON, ExactSolution, solve_exactly
from bellproof.solvers.pomdp.model import POMDP, require_model

ANYTIME_SECONDS = 10.0
MAX_VECTORS = 100_000


@overload
def solve(
    model: POMDP,
    horizon: int,
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    max_vectors: int | None = None,
) -> ExactSolution: ...


@overload
def solve(
    model: POMDP, horizon: None = None, *, gap: float | None = None, time_limit: float | None = None
) -> BoundedSolution: ...


def solve(
    model: POMDP,
    horizon: int | None = None,
    *,
    tol: float | None = None,
    gap: float | None = None,
    time_limit: float | None = None,
    max_vectors: int | None = None,
) -> ExactSolution | BoundedSolution:
    """Solve V(b) = best over a of b . payoffs[:, a] + discount sum_z P(z | b, a) V(b').

    With a `horizon`, exactly and at every belief: that many decisions, then nothing. `error_bound` is at most
    `tol`, which is absolute, and by default 1e-8 of the largest value; one that floats can't reach is
    refused. Past `time_limit` seconds (120) or `max_vectors` in a set (100,000), it raises `BudgetExceeded`.

    Without one, from the start belief: a policy, and bounds on the optimum. The search stops when they are
    `gap` apart or after `time_limit` seconds (10). The default gap is 1e-4, times the size of the payoffs if
    that is below 1, or 1e-8 of the value if that is more. No limit counts the time spent compiling.
    """
    require_model(model)
    tol, gap, time_limit = (
        None if value is None else validate.number(name, value, 0, strict=True)
        for name, value in (("tol", tol), ("gap", gap), ("time_limit", time_limit))
    )
    if horizon is None:
        if tol is not None or max_vectors is not None:
            raise ValueError("tol and max_vectors need a horizon. Without one, give gap or time_limit.")
        return solve_within_bounds(model, gap, time_limit or ANYTIME_SECONDS)
    if gap is not None:
        raise ValueError("gap is for the infinite horizon. With a horizon, give tol.")
    horizon = validate.count("horizon", horizon, 0, LONGEST_HORIZON)
    most = MAX_VECTORS if max_vectors is None else validate.count("max_vectors", max_vectors)
    return solve_exactly(model, horizon, tol, time_limit or EXACT_SECONDS, most)
