"""What accuracy is asked for, and what floating point can give."""

from bellproof.solvers.common.validate import Floats
from bellproof.solvers.mdp.bellman import HUGE, TINY, largest
from bellproof.solvers.mdp.rows import UNIT

RELATIVE = 1e-8
"""The default tolerance, as a share of the largest value."""


def wanted(tol: float | None, size: float, bound: float) -> float:
    """The tolerance, given values whose largest is within `bound` of `size`."""
    return RELATIVE * max(size - bound, 0.0) if tol is None else tol


def is_reached(tol: float | None, size: float, bound: float) -> bool:
    """Whether such values meet the tolerance."""
    return bound <= wanted(tol, size, bound)


def distance(values: Floats, lower: Floats, upper: Floats) -> float:
    """The furthest that `values` is from either limit, each of which has been rounded once."""
    return max(largest(values - lower), largest(upper - values)) * (1 + 8 * UNIT) + 2 * UNIT * largest(values)


def reachable(size: float, discount: float, rounding: float) -> float:
    """The smallest bound that iterating is sure to reach: twice what rounding alone accounts for."""
    return 2 * rounding * max(size, TINY) / (1 - discount)


def check_range(size: float) -> None:
    """Refuse values that could overflow."""
    if not size <= HUGE:
        raise ValueError(f"The values may exceed {HUGE:g} in size; scale the payoffs down.")


def check_reached(tol: float | None, size: float, bound: float) -> None:
    """Refuse a result whose bound, the best that can be had, is over the tolerance."""
    if not is_reached(tol, size, bound):
        given = f"The default tol, {RELATIVE * size:.2g}," if tol is None else f"tol={tol:g}"
        raise ValueError(
            f"{given} is beyond floating point for this model; the smallest that can be reached is "
            f"{1.1 * bound:.2g}"
        )
