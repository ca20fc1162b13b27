"""How far a floating-point answer may lie from the exact one.

    allowance = margin * (magnitude + sensitivity) * condition

`margin` is a multiple of the unit roundoff of the precision in use. `magnitude` is the largest number among
the data and the answer. `sensitivity` sums, over the arguments, how far the exact answer moves for a
relative change in each. `condition` is the largest condition number of a positive definite argument.
"""

from collections.abc import Callable, Iterator

import numpy as np

from bellproof.checks.kinds import Array, Case, Real, Symmetric
from bellproof.checks.specification import Specification

DOUBLE = 2.0**-33
SINGLE = 2.0**-16
CEILING = 0.01
"""No rounding excuses an error above this share of the magnitude."""
ITERATIVE = 1e-8
"""The accuracy asked of a fixed point when no `tol` is declared, relative to its size or to 1."""
NUDGE = 2.0**-30
"""A relative change that double precision sees and single precision doesn't."""

Outputs = tuple[Array, ...]


def largest(array: Array) -> float:
    """The largest absolute entry, missing ones aside."""
    return float(np.fmax.reduce(np.abs(array), axis=None, initial=0.0))


def distances(first: Outputs, second: Outputs) -> Array:
    """The largest difference in each output."""
    return np.array([np.abs(a - b).max() for a, b in zip(first, second, strict=True)])


def magnitudes(specification: Specification, case: Case, expected: Outputs) -> Array:
    """For each output, the size of the numbers that it is made from."""
    data = [name for name, kind in specification.arguments.items() if isinstance(kind, Real | Symmetric)]
    floor = max((largest(case[name]) for name in data), default=0.0) or 1.0
    return np.array([max(floor, largest(output)) for output in expected])


def nudged(specification: Specification, case: Case) -> Iterator[Case]:
    """The input with one argument at a time made very slightly smaller: all of it, then half its entries."""
    for name, kind in specification.arguments.items():
        value = case[name]
        if kind.continuous and value.any():
            positions = np.arange(value.size).reshape(value.shape)
            bits = range((value.size - 1).bit_length() if isinstance(kind, Real) else 0)
            for moved in (1, *(positions >> bit & 1 for bit in bits)):
                yield specification.consistent(case | {name: np.asarray(value * (1 - NUDGE * moved))})


def amplified(specification: Specification, case: Case, expected: Outputs) -> Array:
    """(magnitude + sensitivity) * condition, for each output."""
    moves = [distances(specification.answer(near), expected) for near in nudged(specification, case)]
    conditions = [
        np.max(np.linalg.cond(case[name]))
        for name, kind in specification.arguments.items()
        if isinstance(kind, Symmetric) and kind.definite
    ]
    return (magnitudes(specification, case, expected) + sum(moves) / NUDGE) * max(conditions, default=1.0)


def rounds_to_single(
    specification: Specification, case: Case, actual: Outputs, run: Callable[[Case], Outputs | None]
) -> bool:
    """Whether an error comes from single precision somewhere inside, though the answer has type float64.

    A wrong formula's error changes smoothly with the input. Rounding error doesn't: nudge the input by
    less than single precision can see, and the error takes up the whole change in the exact answer.
    """
    got, right = (
        np.concatenate([x.ravel() for x in outputs]) for outputs in (actual, specification.answer(case))
    )
    rounded = (right.astype(np.float32) != right) & (np.frexp(got)[0] * 2**14 % 1 != 0)
    if (got.astype(np.float32) == got).all() and rounded.any():
        return True

    def errors(at: Case, outputs: Outputs) -> Outputs:
        return tuple(a - e for a, e in zip(outputs, specification.answer(at), strict=True))

    before = errors(case, actual)
    for near in nudged(specification, case):
        if (outputs := run(near)) is not None:
            change = distances(errors(near, outputs), before).max()
            if 1e-4 < change / max(map(largest, before)) < 100:
                return True
    return False
