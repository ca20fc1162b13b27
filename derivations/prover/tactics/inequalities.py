"""Showing that a Poly is positive, or not negative, for all sizes.

Absolute values and maxima are taken apart. Sums are then written as one sum whose every term is shown to
have the right sign. What is left is scalar, and goes to real arithmetic.
"""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction

from bellproof.derivations.prover.algebra import domains, functions, signs
from bellproof.derivations.prover.algebra.context import Context
from bellproof.derivations.prover.algebra.facts import SIGNS, Fact, Split
from bellproof.derivations.prover.algebra.terms import (
    BINDING,
    ONE,
    ZERO,
    Atom,
    Poly,
    add,
    by_key,
    clear_denominators,
    multiply,
    over,
    term,
    union,
)
from bellproof.derivations.prover.tactics import smt
from bellproof.derivations.prover.tactics.situation import Situation, by_cases
from bellproof.derivations.prover.work import Stuck

DEEPEST = 10


def proves_sign(situation: Situation, goal: Poly, relation: str, depth: int = 0) -> bool:
    """Whether `goal relation 0`, for the relations >=, > and !=."""
    return depth < DEEPEST and by_cases(situation, lambda case: _attempt(case, goal, relation, depth + 1))


def _has_sum(atom: Atom) -> bool:
    return any(inner.kind == "sum" for inner in atom.poly.walk())


def _attempt(situation: Situation, goal: Poly, relation: str, depth: int) -> bool:
    if situation.context().sign(goal) <= SIGNS[relation]:
        return True
    context, goal = situation.settled(goal)
    top, below = clear_denominators(goal)
    if context.sign(term(below.items())) in ({1}, {0, 1}, {-1}, {-1, 0}):
        goal = top * (-1 if -1 in context.sign(term(below.items())) else 1)
    if context.sign(goal) <= SIGNS[relation]:
        return True
    functions.settle_deltas(context, goal)
    if relation == "!=":
        sides = (proves_sign(situation, side, ">", depth) for side in (goal, -goal))
        return smt.follows(situation, context, goal, relation) or any(sides)
    hidden = any(atom.kind in ("abs", "max") and _has_sum(atom) for atom in goal.atoms)
    if not hidden and smt.follows(situation, context, goal, relation):
        return True
    for subgoals in _reductions(situation, context, goal, relation):
        if all(proves_sign(*subgoal, depth) for subgoal in subgoals):
            return True
    return hidden and smt.follows(situation, context, goal, relation)


Subgoal = tuple[Situation, Poly, str]


def _reductions(situation: Situation, context: Context, goal: Poly, relation: str) -> Iterator[list[Subgoal]]:
    """Lists of subgoals, each list enough for the goal."""
    atoms = sorted(goal.atoms, key=by_key)
    for atom in atoms:
        if (
            atom.kind == "abs"
            and any(inner.kind in BINDING for inner in atom.poly.walk())
            and goal.linear_in(atom)
        ):
            slope, rest = goal.linear_in(atom) or (ZERO, ZERO)
            sides = (atom.args[0], -atom.args[0])
            yield [(situation.assuming(Fact(p, ">=")), slope * p + rest, relation) for p in sides]
            return
    maxima = [(a, *line) for a in atoms if a.kind == "max" and _has_sum(a) and (line := goal.linear_in(a))]
    for atom, slope, rest in maxima:
        if 1 not in context.sign(slope):
            case, best = situation.new_indices(1)
            limits, attained = domains.opened_as(atom, best)
            yield [(case.assuming(constraints=limits), slope * attained + rest, relation)]
            return
    for atom, slope, rest in maxima:
        for i in sorted({i for p in context.constraints for i in p.free}, key=by_key, reverse=True):
            limits, reached = domains.opened_as(atom, [i])
            if -1 not in context.sign(slope) and all(map(context.entails, limits)):
                yield [(situation, slope * reached + rest, relation)]
    if not maxima and any(atom.kind == "sum" for atom in atoms):
        situation.methods.append("comparing the sums term by term")
        with contextlib.suppress(Stuck):
            yield from _termwise(situation, context, goal, relation)
        yield from _through_facts(situation, context, goal, relation)


def _through_facts(
    situation: Situation, context: Context, goal: Poly, relation: str
) -> Iterator[list[Subgoal]]:
    """Replace an entry by a bound on it: under a sum, or where the bound itself holds sums."""
    for outer in sorted(goal.atoms, key=by_key) if situation.introduced < 3 else ():
        scale, _ = goal.linear_in(outer) or (ZERO, ZERO)
        indices, limits, body = domains.flattened(context, (), outer.poly, everything=True)
        inside = context.inside(indices, limits)
        for atom in (atom for atom in sorted(body.atoms, key=by_key) if scale and atom.kind == "entry"):
            factor, _ = body.linear_in(atom) or (ZERO, ZERO)
            for known, kind in signs.instances(inside, atom.poly) if factor else ():
                slope = known.coefficient(atom)
                useful = any(map(_has_sum, known.atoms)) or (kind != "=" and bool(indices))
                if slope and useful and kind != "!=" and len(known.terms) > 1:
                    weight = factor * over(1, slope)
                    if kind == "=" or -1 not in signs.of_product(context.sign(scale), inside.sign(weight)):
                        surplus = scale * context.summed(indices, limits, weight * known)
                        yield [(situation.new_indices(1)[0], goal - surplus, relation)]


def _termwise(situation: Situation, context: Context, goal: Poly, relation: str) -> Iterator[list[Subgoal]]:
    """Write the goal as one sum over the indices of its longest term.

    A term with fewer indices is multiplied by weights that add up to 1 over the others. It is averaged over
    every way to place its indices, which turns a variance or Cauchy-Schwarz into a sum of squares.
    """
    parts = [domains.flattened(context, (), Poly({m: c}), everything=True) for m, c in goal.ordered]
    longest, domain, _ = max(parts, key=lambda part: len(part[0]))
    if not 0 < len(longest) <= 3:
        return
    case, slots = situation.new_indices(len(longest))
    domain = [p.replace(_renaming(longest, slots)) for p in domain]
    placed = [list(_placements(part, slots, domain)) for part in parts]
    constant = add(body for (indices, _, body) in parts if not indices)
    strays = add(Poly({m: c}) for (m, c), ways in zip(goal.ordered, placed, strict=True) if not ways)
    if not domains.is_inhabited(context, slots, domain):
        return
    case = case.assuming(constraints=domain)
    pool = [
        a for ways in placed for _, body in ways for a in smt.visible(body) if a.kind in ("entry", "power")
    ]
    pool = [a for a in dict.fromkeys(pool) if not a.free.isdisjoint(slots)]
    missing = {rest for ways in placed for rest, _ in ways} | {tuple(slots)}
    weights = {rest: list(_weights(context, rest, domain, pool, goal)) for rest in missing}
    aside = [(situation, strays, ">=")] if strays else []
    for choice in range(min(4, max(map(len, weights.values())))):
        chosen = {
            rest: options[min(choice, len(options) - 1)] for rest, options in weights.items() if options
        }
        if len(chosen) < len(weights):
            break
        summand = add(body * chosen[rest] * Fraction(1, len(ways)) for ways in placed for rest, body in ways)
        spread = chosen[tuple(slots)]
        for correction in (*_corrections(goal, slots, domain, spread, weights[tuple(slots)]), ZERO):
            yield [*aside, (case, summand + correction, relation)]
        if constant and choice == 0:
            yield [(situation, constant + strays, relation), (case, summand - constant * spread, ">=")]


def _renaming(old: Sequence[Atom], new: Sequence[Atom]) -> dict[Atom, Poly]:
    return {i: j.poly for i, j in zip(old, new, strict=True)}


def _placements(
    part: tuple[list[Atom], list[Poly], Poly], slots: list[Atom], domain: list[Poly]
) -> Iterator[tuple[tuple[Atom, ...], Poly]]:
    """The slots left over and the body, for each way that a term's domain is a factor of the whole."""
    indices, limits, body = part
    for chosen in itertools.permutations(slots, len(indices)):
        names = _renaming(indices, chosen)
        rest = tuple(i for i in slots if i not in chosen)
        own = {p for p in domain if not p.free.isdisjoint(chosen)}
        if {p.replace(names) for p in limits} == own and union(own).isdisjoint(rest):
            yield rest, body.replace(names)


def _weights(
    context: Context, rest: tuple[Atom, ...], domain: list[Poly], pool: list[Atom], goal: Poly
) -> Iterator[Poly]:
    """Expressions whose sum over these indices is 1. Distributions come first."""
    if not rest:
        yield ONE
        return
    limits = [p for p in domain if not p.free.isdisjoint(rest)]
    inside = context.but(constraints=context.constraints.union(p for p in domain if p not in limits))
    pool = [atom for atom in pool if not atom.free.isdisjoint(rest)][:8]
    products = [multiply(atom.poly for atom in each) for each in itertools.combinations(pool, len(rest))]
    subscripts = union(atom for atom in smt.visible(goal) if atom.kind == "entry")
    deltas = [Atom("delta", None, rest[0].poly - i.poly).poly for i in sorted(subscripts, key=by_key)]
    later = []
    for weight in [*products, ONE, *(deltas if len(rest) == 1 else [])]:
        with contextlib.suppress(Split, Stuck):
            total = inside.summed(rest, limits, weight)
            if total == ONE and weight in products:
                yield weight
            elif inside.sign(total) == {1}:
                later.append(weight * functions.rational_power(inside, total, -1))
    yield from sorted(
        later, key=lambda weight: sum(atom in goal.atoms for atom in weight.atoms), reverse=True
    )


def _corrections(
    goal: Poly, slots: list[Atom], domain: list[Poly], weight: Poly, weights: list[Poly]
) -> Iterator[Poly]:
    """Terms that add up to 0, and supply the tangent in Gibbs's and Jensen's inequalities."""
    if len(slots) > 1 or not any(atom.kind in ("log", "power") for atom in goal.walk()):
        return
    for atom in sorted(goal.atoms, key=by_key):
        inner = atom.args[-1].atom if atom.kind in ("log", "power") else None
        line = goal.linear_in(atom)
        if inner and line and inner.kind == "sum" and len(inner.name) == 1:
            limits, body = domains.opened_as(inner, slots)
            if set(limits) == set(domain):
                slope = atom.poly if atom.kind == "power" else term([(inner, -1)])
                yield (body - weight * inner.poly) * slope * line[0]
    for other in weights[:3]:
        if other != weight and weight.atom and not any(atom.kind == "delta" for atom in other.atoms):
            yield other - weight
