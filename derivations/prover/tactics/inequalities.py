"""Showing that a Poly is positive, or not negative, for all sizes.

Absolute values and maxima are taken apart. Sums are then written as one sum whose every term is shown to
have the right sign. What is left is scalar, and goes to real arithmetic.
"""

import contextlib
from collections.abc import Iterator

from bellproof.derivations.prover.algebra import domains, functions, signs
from bellproof.derivations.prover.algebra.context import Context
from bellproof.derivations.prover.algebra.facts import SIGNS, Fact
from bellproof.derivations.prover.algebra.terms import (
    BINDING,
    ZERO,
    Atom,
    Poly,
    add,
    by_key,
    clear_denominators,
    over,
    term,
    union,
)
from bellproof.derivations.prover.tactics import smt
from bellproof.derivations.prover.tactics.situation import Situation, by_cases
from bellproof.derivations.prover.tactics.termwise import Subgoal, termwise
from bellproof.derivations.prover.work import Stuck

NEGATIVE = frozenset({-1})
DEEPEST = 10
MOST_NAMED = 3
"""No bound is put in for an entry once the proof has named so many indices."""


Line = tuple[Atom, Poly, Poly]
"""An atom, a and b, where the goal is a * atom + b."""


def proves_sign(
    situation: Situation, goal: Poly, relation: str, steps: int = DEEPEST, compared: tuple[Atom, ...] = ()
) -> bool:
    """Whether `goal relation 0`, for the relations >=, > and !=.

    Sums that have been `compared` term by term, on the way to this goal, are constants now.
    """
    return steps > 0 and by_cases(situation, lambda case: _attempt(case, goal, relation, steps - 1, compared))


def _has_sum(atom: Atom) -> bool:
    return any(inner.kind == "sum" for inner in atom.poly.walk())


def _attempt(situation: Situation, goal: Poly, relation: str, steps: int, compared: tuple[Atom, ...]) -> bool:
    if situation.context().sign(goal) <= SIGNS[relation]:
        return True
    context, goal = situation.settled(goal)
    goal = _cleared(context, goal)
    if context.sign(goal) <= SIGNS[relation]:
        return True
    functions.settle_deltas(context, goal)
    if relation == "!=":
        sides = (proves_sign(situation, side, ">", steps) for side in (goal, -goal))
        return smt.follows(situation, context, goal, relation) or any(sides)
    hidden = any(atom.kind in ("abs", "max") and _has_sum(atom) for atom in goal.atoms)
    if not hidden and smt.follows(situation, context, goal, relation):
        return True
    for subgoals in _reductions(situation, context, goal, relation, compared):
        if all(proves_sign(case, p, r, steps, done) for case, p, r, done in subgoals):
            return True
    return hidden and smt.follows(situation, context, goal, relation)


def _cleared(context: Context, goal: Poly) -> Poly:
    """A Poly of the same sign with no denominator, if the sign of that is known.

    exp(-x) stays: real arithmetic knows it as a point on a curve, and not as a quotient.
    """
    top, below = clear_denominators(goal)
    possible = context.sign(term(below.items()))
    if {-1, 1} <= possible:
        return goal
    kept = term((atom, -e) for atom, e in below.items() if smt.exponent_of(atom) is not None)
    return -top * kept if -1 in possible else top * kept


def _reductions(
    situation: Situation, context: Context, goal: Poly, relation: str, compared: tuple[Atom, ...]
) -> Iterator[list[Subgoal]]:
    """Lists of subgoals, each list enough for the goal."""
    lines = [(atom, *line) for atom in sorted(goal.atoms, key=by_key) if (line := goal.linear_in(atom))]
    for atom, slope, rest in lines:
        if atom.kind == "abs" and any(inner.kind in BINDING for inner in atom.poly.walk()):
            sides = (atom.args[0], -atom.args[0])
            yield [(situation.assuming(Fact(p, ">=")), slope * p + rest, relation, ()) for p in sides]
            return
    if maxima := [line for line in lines if line[0].kind == "max" and _has_sum(line[0])]:
        for case, p in _without_maximum(situation, context, maxima):
            yield [(case, p, relation, ())]
        return
    if any(atom.kind == "sum" and atom not in compared for atom in goal.atoms):
        situation.methods.append("comparing the sums term by term")
        with contextlib.suppress(Stuck):
            yield from termwise(situation, context, goal, relation)
        for atom, slope, _ in lines if situation.introduced < MOST_NAMED else ():
            for surplus in _surpluses(context, atom, slope):
                yield [(situation.new_indices(1)[0], goal - surplus, relation, ())]
    for mirrored in _through_exp_or_log(context, goal, lines):
        situation.methods.append("the monotonicity of exp")
        yield [(situation, mirrored, relation, compared)]


def _without_maximum(
    situation: Situation, context: Context, maxima: list[Line]
) -> Iterator[tuple[Situation, Poly]]:
    """A maximum is attained at some index, and it is at least its value at each index in its range."""
    for atom, slope, rest in maxima:
        if 1 not in context.sign(slope):
            case, best = situation.new_indices(1)
            limits, attained = domains.opened_as(atom, best)
            yield case.assuming(constraints=limits), slope * attained + rest
            return
    for atom, slope, rest in maxima:
        for i in sorted(union(context.constraints), key=by_key, reverse=True):
            limits, reached = domains.opened_as(atom, [i])
            if -1 not in context.sign(slope) and all(map(context.entails, limits)):
                yield situation, slope * reached + rest


def _through_exp_or_log(context: Context, goal: Poly, lines: list[Line]) -> Iterator[Poly]:
    """Polys with the goal's sign: with a sum freed from its logarithm, or two powers from their exponents."""
    for atom, slope, rest in lines:
        if atom.kind == "log" and _has_sum(atom) and (side := context.sign(slope)) in ({1}, {-1}):
            level = -rest * functions.rational_power(context, slope, -1)
            gap = Atom("abs", None, atom.args[0]).poly - Atom("power", None, functions.E.poly, level).poly
            yield gap if 1 in side else -gap
    kinds = {atom.kind for atom in goal.walk()}
    if len(goal.terms) == 2 and "power" in kinds and "sum" not in kinds:
        parts = {context.sign(part := Poly({m: c})): part for m, c in goal.ordered}
        if parts.keys() == {signs.POSITIVE, NEGATIVE}:
            yield functions.log(context, parts[signs.POSITIVE]) - functions.log(context, parts[NEGATIVE])


def _surpluses(context: Context, outer: Atom, scale: Poly) -> Iterator[Poly]:
    """What scale * outer loses, which isn't negative, when a factor of its terms gives way to a bound."""
    indices, limits, body = domains.flattened(context, (), outer.poly, everything=True)
    inside = context.inside(indices, limits)
    for atom in sorted(body.atoms, key=by_key):
        factor, _ = body.linear_in(atom) or (ZERO, ZERO)
        for known, kind in _bounds(inside, atom) if factor else ():
            slope = known.coefficient(atom)
            useful = any(map(_has_sum, known.atoms)) or (kind != "=" and bool(indices))
            if slope and useful and kind != "!=" and len(known.terms) > 1:
                weight = factor * over(1, slope)
                if kind == "=" or -1 not in signs.of_product(context.sign(scale), inside.sign(weight)):
                    yield scale * context.summed(indices, limits, weight * known)


def _bounds(context: Context, atom: Atom) -> Iterator[tuple[Poly, str]]:
    """The facts about an entry, or the triangle inequality for an absolute value."""
    if atom.kind == "entry":
        yield from signs.instances(context, atom.poly)
    elif atom.kind == "abs":
        bodies: dict[tuple[tuple[Atom, ...], tuple[Poly, ...]], list[Poly]] = {}
        for monomial, coefficient in atom.args[0].ordered:
            indices, limits, body = domains.flattened(context, (), term(monomial), everything=True)
            bodies.setdefault((tuple(indices), tuple(limits)), []).append(body * coefficient)
        sizes = (
            context.summed(*domain, Atom("abs", None, add(each)).poly) for domain, each in bodies.items()
        )
        yield add(sizes) - atom.poly, ">="
