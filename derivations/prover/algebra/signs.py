"""The signs that an expression may have, as far as its form and the facts show at a glance."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from bellproof.derivations.prover.algebra import domains
from bellproof.derivations.prover.algebra.facts import SIGNS, bindings, landmarks
from bellproof.derivations.prover.algebra.terms import (
    UNIT,
    UNKNOWN,
    Atom,
    Monomial,
    Number,
    Poly,
    by_key,
    over,
)

if TYPE_CHECKING:
    from bellproof.derivations.prover.algebra.context import Context

Signs = frozenset[int]
ANY, POSITIVE, NOT_NEGATIVE = frozenset({-1, 0, 1}), frozenset({1}), frozenset({0, 1})


def of_number(value: Number) -> Signs:
    return frozenset({(value > 0) - (value < 0)})


def of_product(a: Signs, b: Signs) -> Signs:
    return frozenset(x * y for x in a for y in b)


def of_sum(a: Signs, b: Signs) -> Signs:
    return frozenset(z for x in a for y in b for z in (ANY if x * y < 0 else {x or y}))


def instances(context: "Context", poly: Poly, length: int | None = None) -> Iterator[tuple[Poly, str]]:
    """The instances of facts that mention an entry of the Poly, and whose guards hold.

    With a `length`, only of facts that have so many terms, besides a constant.
    """
    targets = landmarks(poly) or sorted(poly.free, key=by_key)
    names = {atom.name for atom in targets}
    for fact in context.facts:
        if length is not None and len(fact.poly.terms) - (UNIT in fact.poly.terms) != length:
            continue
        if fact.indices and fact.families and names.isdisjoint(fact.families):
            continue
        for binding in bindings(fact, targets):
            if all(context.entails(guard.replace(binding)) for guard in fact.guards):
                yield fact.poly.replace(binding), fact.relation


def integer_bounds(context: "Context", poly: Poly) -> frozenset[Poly]:
    """What the facts say of the whole-number entries in a Poly, such as 1 <= arm[t] <= K."""
    found: set[Poly] = set()
    for atom in poly.atoms:
        if atom.kind == "whole":
            if ("bounds", atom) not in context.memory:
                context.memory["bounds", atom] = frozenset()
                context.memory["bounds", atom] = frozenset(
                    known - int(relation == ">")
                    for known, relation in instances(context, atom.poly)
                    if known.is_integer and relation in (">", ">=")
                )
            found |= context.memory["bounds", atom]
    for monomial in poly.terms:  # a product of positive integers is at least each of them
        several = sum(exponent for _, exponent in monomial) > 1
        if several and all(context.entails(atom.poly - 1) for atom, _ in monomial):
            found |= {Poly({monomial: 1}) - atom.poly for atom, _ in monomial}
    return frozenset(found)


def sign(context: "Context", poly: Poly) -> Signs:
    if poly.is_number:
        return of_number(poly.offset)
    if poly.atom is not None:
        possible = _of_atom(context, poly.atom)
    else:
        possible = of_number(0)
        for monomial, coefficient in poly.terms.items():
            possible = of_sum(possible, of_product(of_number(coefficient), _of_monomial(context, monomial)))
    if poly.is_integer and len(possible) > 1:
        for side in (1, -1):
            if context.entails(poly * side):
                possible &= {side} if context.entails(poly * side - 1) else {0, side}
    if len(possible) > 1:
        lead, slope = poly.ordered[-1]
        for known, relation in instances(context, poly, len(poly.terms.keys() - {UNIT})):
            if lead in known.terms:
                ratio = over(slope, known.terms[lead])
                if (rest := poly - known * ratio).is_number:
                    scaled = of_product(frozenset(SIGNS[relation]), of_number(ratio))
                    possible &= of_sum(scaled, of_number(rest.offset))
    return possible


def _of_monomial(context: "Context", monomial: Monomial) -> Signs:
    possible = POSITIVE
    for atom, exponent in monomial:
        possible = of_product(possible, _of_power(context.sign(atom.poly), exponent))
    return possible


def _of_power(base: Signs, exponent: Number) -> Signs:
    if not exponent:
        return POSITIVE
    base = base - {0} if exponent < 0 else base
    return base if exponent.denominator == 1 and exponent % 2 else frozenset(map(abs, base))


def _of_atom(context: "Context", atom: Atom) -> Signs:
    kind = atom.kind
    if kind in ("e", "prime"):
        return POSITIVE
    if kind in ("delta", "step"):
        return NOT_NEGATIVE
    if kind in ("sum", "max", "product"):
        indices, constraints, body = domains.opened(context, atom)
        each = context.inside(indices, constraints).sign(body)
        if kind == "product":
            return each | {1}
        empty = not domains.is_inhabited(context, indices, constraints)
        return (ANY if {-1, 1} <= each else each) | ({0} if empty else set())
    if kind == "if":
        return context.sign(atom.args[1]) | context.sign(atom.args[2])
    if kind in ("index", "call", "series", *UNKNOWN):
        return ANY
    first = context.sign(atom.args[0])
    if kind == "log":
        return context.sign(atom.args[0] - 1) if -1 not in first else ANY
    if kind == "pow" and atom.args[1].is_number:
        return _of_power(first, atom.args[1].offset)
    if kind in ("pow", "power"):
        return (first - {0} if kind == "power" else first) | {1}
    return first if kind == "group" else frozenset(map(abs, first))
