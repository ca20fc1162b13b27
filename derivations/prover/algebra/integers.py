"""Linear reasoning about indices and sizes. A constraint is an integer-valued Poly that is at least 0."""

import functools
import math
from collections.abc import Iterable

from bellproof.derivations.prover.algebra.terms import UNIT, Atom, Monomial, Poly, by_key, spell
from bellproof.derivations.prover.work import tick

Constraints = frozenset[Poly]


def tighten(constraint: Poly) -> Poly:
    """The same constraint with coprime slopes: 2i - 1 >= 0 is i - 1 >= 0. Only integers are rounded."""
    divisor = math.gcd(*(int(c) for monomial, c in constraint.terms.items() if monomial))
    if divisor < 2 or not constraint.is_integer:
        return constraint
    return Poly({monomial: c // divisor for monomial, c in constraint.terms.items() if c // divisor})


def _eliminate(constraints: Iterable[Poly], unknown: Monomial) -> Constraints:
    """One step of Fourier-Motzkin elimination. What it returns follows from what it was given."""
    lower = [p for p in constraints if p.terms.get(unknown, 0) > 0]
    upper = [p for p in constraints if p.terms.get(unknown, 0) < 0]
    tick(1 + 4 * len(lower) * len(upper))
    combined = (tighten(a * -b.terms[unknown] + b * a.terms[unknown]) for a in lower for b in upper)
    return frozenset([*(p for p in constraints if unknown not in p.terms), *combined])


def impossible(constraints: Constraints) -> bool:
    """True only if no integers meet all the constraints. Each monomial counts as an unknown of its own."""
    while not any(p.is_number and p.offset < 0 for p in constraints):
        sides: dict[Monomial, list[int]] = {}
        for constraint in constraints:
            for monomial, slope in constraint.terms.items():
                sides.setdefault(monomial, [0, 0])[slope > 0] += 1
        sides.pop(UNIT, None)
        if not sides:
            return False
        if loose := {monomial for monomial, counts in sides.items() if 0 in counts}:
            constraints = frozenset(p for p in constraints if loose.isdisjoint(p.terms))
        else:
            constraints = _eliminate(constraints, min(sides, key=lambda m: (math.prod(sides[m]), spell(m))))
    return True


@functools.lru_cache(maxsize=2**14)
def entails(constraints: Constraints, goal: Poly) -> bool:
    """True only if the goal is at least 0 wherever the constraints hold."""
    return goal in constraints or impossible(constraints | {tighten(-goal - 1)})


def limits(constraints: Iterable[Poly], index: Atom) -> tuple[list[Poly], list[Poly], list[Poly]] | None:
    """The index's lower limits, its upper limits, and the constraints on the other indices.

    The last are exact: they hold just where some value of the index meets the rest. That needs every slope
    of the index to be 1 or -1, so otherwise the answer is None.
    """
    lows: list[Poly] = []
    highs: list[Poly] = []
    others: list[Poly] = []
    for constraint in sorted(constraints, key=by_key):
        if index not in constraint.free:
            others.append(constraint)
        elif (limit := constraint.solve(index)) is None:
            return None
        else:
            (lows if constraint.slope(index) == 1 else highs).append(limit)
    return lows, highs, others + [tighten(high - low) for low in lows for high in highs]
