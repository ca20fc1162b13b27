"""What accuracy is asked for, and what floating point can give."""

from bellproof.solvers.mdp.bellman import HUGE, TINY

RELATIVE = 1e-8
"""The default tolerance, as a share of the largest value."""


def wanted(tol: float | None, size: float, bound: float) -> float:
    """The tolerance, given values whose largest is within `bound` of `size`."""
    return RELATIVE * max(size - bound, 0.0) if tol is None else tol


def reachable(size: float, discount: float, rounding: float) -> float:
    """The smallest bound that iterating is sure to reach: twice what rounding alone accounts for."""
    return 2 * rounding * max(size, TINY) / (1 - discount)


def check_range(size: float) -> None:
    """Refuse values that could overflow."""
    if not size <= HUGE:
        raise ValueError(f"The values may exceed {HUGE:g} in size; scale the payoffs down.")


def check_reached(tol: float | None, size: float, bound: float, smallest: float) -> None:
    """Refuse a result whose bound is over the tolerance."""
    if not bound <= (asked := wanted(tol, size, bound)):
        given = f"The default tol, {asked:.2g}," if tol is None else f"tol={tol:g}"
        raise ValueError(
            f"{given} is beyond floating point for this model; the smallest that can be reached is "
            f"{1.1 * max(smallest, bound):.2g}"
        )
