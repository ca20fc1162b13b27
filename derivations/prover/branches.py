"""What a written-out function with kinks or jumps equals near one point, so that it can be differentiated."""

from collections.abc import Mapping

import sympy as sp
from sympy.core.relational import Relational

from bellproof.derivations.prover.arithmetic import (
    HOLDING_SIGNS,
    Undefined,
    is_constant,
    known_sign,
)

BRANCHING = (sp.Abs, sp.Max, sp.Min, sp.Piecewise, sp.sign, sp.floor, sp.ceiling)


def near(value: sp.Basic, point: Mapping[sp.Basic, sp.Basic]) -> sp.Basic:
    """`value` with each branch taken as it is all around the point. On a border, raises Undefined."""

    def side(difference: sp.Basic) -> int:
        there = difference.xreplace(point)
        if not is_constant(there) or not (found := known_sign(there)):
            raise Undefined(f"{value} may have no derivative here.")
        return found

    if isinstance(value, Relational):
        return sp.S(side(near(value.lhs - value.rhs, point)) in HOLDING_SIGNS[value.rel_op])
    if not value.has(Relational, *BRANCHING):
        return value
    if isinstance(value, sp.Piecewise):
        for branch, condition in value.args:
            if near(condition, point) is sp.true:
                return near(branch, point)
        raise Undefined(f"No branch of {value} applies.")
    parts = [near(argument, point) for argument in value.args]
    if isinstance(value, sp.Abs | sp.sign):
        return side(parts[0]) * (parts[0] if isinstance(value, sp.Abs) else sp.S.One)
    if isinstance(value, sp.Max | sp.Min):
        best, *others = parts
        for other in others:
            best = other if (side(other - best) > 0) == isinstance(value, sp.Max) else best
        return best
    if isinstance(value, sp.floor | sp.ceiling):
        whole = value.func(parts[0].xreplace(point))
        side(parts[0] - whole)
        return whole
    return value.func(*parts)
