"""Comparing sums term by term."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction

from bellproof.derivations.prover.algebra import domains, functions
from bellproof.derivations.prover.algebra.context import Context
from bellproof.derivations.prover.algebra.facts import Split
from bellproof.derivations.prover.algebra.terms import (
    ONE,
    ZERO,
    Atom,
    Poly,
    add,
    by_key,
    multiply,
    term,
    union,
)
from bellproof.derivations.prover.tactics import smt
from bellproof.derivations.prover.tactics.situation import Situation
from bellproof.derivations.prover.work import Stuck

MOST_INDICES, MOST_WEIGHTS, MOST_FACTORS = 3, 4, 8

Subgoal = tuple[Situation, Poly, str, tuple[Atom, ...]]
"""`poly relation 0` in a situation, and the atoms that need not be compared term by term again."""


def termwise(situation: Situation, context: Context, goal: Poly, relation: str) -> Iterator[list[Subgoal]]:
    """Write the goal as one sum over the indices of its longest term.

    A term with fewer indices is multiplied by weights that add up to 1 over the others. It is averaged over
    every way to place its indices, which turns a variance or Cauchy-Schwarz into a sum of squares. Weights
    over all the indices must exist too, which shows that the sum has a term, as a strict inequality needs.
    """
    parts = [domains.flattened(context, (), Poly({m: c}), everything=True) for m, c in goal.ordered]
    longest, domain, _ = max(parts, key=lambda part: len(part[0]))
    if not 0 < len(longest) <= MOST_INDICES:
        return
    case, slots = situation.new_indices(len(longest))
    domain = [p.replace(_renaming(longest, slots)) for p in domain]
    placed = [list(_placements(part, slots, domain)) for part in parts]
    constant = add(body for (indices, _, body) in parts if not indices)
    strays = add(Poly({m: c}) for (m, c), ways in zip(goal.ordered, placed, strict=True) if not ways)
    case = case.assuming(constraints=domain)
    atoms = dict.fromkeys(atom for ways in placed for _, body in ways for atom in smt.visible(body))
    pool = [atom for atom in atoms if atom.kind in ("entry", "power")]
    missing = {rest for ways in placed for rest, _ in ways} | {tuple(slots)}
    weights = {rest: list(_weights(context, rest, domain, pool, goal))[:MOST_WEIGHTS] for rest in missing}
    compared = tuple(smt.visible(goal))
    aside = [(situation, strays, ">=", ())] if strays else []
    for choice in range(max(map(len, weights.values())) if all(weights.values()) else 0):
        chosen = {rest: options[min(choice, len(options) - 1)] for rest, options in weights.items()}
        summand = add(body * chosen[rest] * Fraction(1, len(ways)) for ways in placed for rest, body in ways)
        spread = chosen[tuple(slots)]
        for correction in (*_corrections(goal, slots, domain, spread, weights[tuple(slots)]), ZERO):
            yield [*aside, (case, summand + correction, relation, compared)]
        if constant and choice == 0:
            varying = summand - constant * spread
            yield [(situation, constant + strays, relation, ()), (case, varying, ">=", compared)]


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
        if {p.replace(names) for p in limits} == own:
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
    pool = [atom for atom in pool if not atom.free.isdisjoint(rest)][:MOST_FACTORS]
    products = [multiply(atom.poly for atom in each) for each in itertools.combinations(pool, len(rest))]
    subscripts = union(atom for atom in smt.visible(goal) if atom.kind == "entry")
    deltas = [
        Atom("delta", None, rest[0].poly - i.poly).poly
        for i in sorted(subscripts, key=by_key)
        if len(rest) == 1
    ]
    later = []
    for weight in dict.fromkeys([ONE, *products, *deltas]):
        with contextlib.suppress(Split, Stuck):
            total = inside.summed(rest, limits, weight)
            if total == ONE and weight not in deltas:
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
    if len(slots) > 1 or not any(atom.kind in ("log", "power", "abs") for atom in goal.walk()):
        return
    for atom in sorted(goal.atoms, key=by_key):
        if atom.kind not in ("log", "power") or len(atom.args[-1].terms) > 1:
            continue
        for inner in (a for a in atom.args[-1].atoms if a.kind == "sum" and len(a.name) == 1):
            limits, body = domains.opened_as(inner, slots)
            outside, inside = goal.linear_in(atom), atom.args[-1].linear_in(inner)
            if outside and inside and set(limits) == set(domain):
                slope = atom.poly * inside[0] if atom.kind == "power" else term([(inner, -1)])
                yield (body - weight * inner.poly) * slope * outside[0]
    for other in weights:
        if other != weight and weight.atom:
            yield other - weight
