"""Using equations: definitions are unfolded, and an equation is multiplied and summed to fit a term."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bellproof.derivations.prover.algebra import domains, ranges
from bellproof.derivations.prover.algebra.facts import Binding, Fact, bindings, landmarks, match
from bellproof.derivations.prover.algebra.terms import (
    UNKNOWN,
    Atom,
    Monomial,
    Poly,
    factors,
    index,
    over,
    product_of,
    term,
)
from bellproof.derivations.prover.work import tick

if TYPE_CHECKING:
    from bellproof.derivations.prover.algebra.context import Context


@dataclass(frozen=True)
class Rule:
    """An equation that is always used to remove one atom: an entry that it defines, or a sum."""

    fact: Fact
    atom: Atom


def _guards_hold(context: "Context", fact: Fact, binding: Binding) -> bool:
    """Where a guard fails only at an end of a range, that end becomes a case of its own."""
    guards = [guard.replace(binding) for guard in fact.guards]
    near = all(context.entails(p) or (context.entails(p + 2) and context.can_split(p)) for p in guards)
    return near and all(map(context.decide, guards))


def unfold(context: "Context", entry: Atom) -> Poly:
    """The normal form of the entry's definition, if it has one here."""
    value = definition(context, entry)
    return value if value.atom is entry else context.normal(value)


def definition(context: "Context", entry: Atom) -> Poly:
    """The entry's definition as it was stated, or the entry itself."""
    for rule in context.rules:
        binding = match(rule.atom, entry, rule.fact.indices, {})
        if binding is not None:
            value = rule.atom.poly - rule.fact.poly * over(1, rule.fact.poly.coefficient(rule.atom))
            if rule.atom.replace(binding) == entry.poly and _guards_hold(context, rule.fact, binding):
                return value.replace(binding)
    return entry.poly


def simplified(context: "Context", total: Atom) -> Poly:
    """A sum, after any rule that removes a sum inside it, such as that a row adds up to 1."""
    (monomial,) = total.poly.terms
    rules = [rule for rule in context.rules if rule.atom.kind == "sum"]
    others = (
        context.but(rules=tuple(rule for rule in context.rules if rule not in rules)) if rules else context
    )
    for rule in rules:
        (lead,) = rule.atom.poly.terms
        for zero in consequences(others, monomial, rule.fact, lead):
            if monomial in zero.terms:
                return context.normal(total.poly - zero * over(1, zero.terms[monomial]))
    return total.poly


def consequences(context: "Context", target: Monomial, fact: Fact, lead: Monomial) -> Iterator[Poly]:
    """Polys that are zero by an equation, and in which its term `lead` is likely to become the target.

    Each is a sum, over a part of the target's domain where the guards hold, of a factor of the target
    times the equation. So it is zero however the match turns out.
    """
    indices, constraints, body = domains.flattened(context, (), term(target), everything=True)
    own, _, pattern = domains.flattened(context, indices, term(lead), everything=True)
    if len(own) > len(indices):
        return
    wanted = [index(f"w{n}") for n in range(len(own))]
    pattern = pattern.replace({i: new.poly for i, new in zip(own, wanted, strict=True)})
    marks = [atom for atom in landmarks(pattern) if atom.kind in UNKNOWN]
    seen = []
    for partial in _alignments(marks, landmarks(body), [*fact.indices, *wanted], {}) if marks else ():
        inner = [partial[i].atom if i in partial else None for i in wanted]
        if len(set(inner) & set(indices)) < len(wanted):
            continue
        known = {i: value for i, value in partial.items() if i not in wanted}
        for binding in bindings(fact, landmarks(term(target)), known):
            if (binding, inner) in seen or any(
                not value.free.isdisjoint(inner) for value in binding.values()
            ):
                continue
            seen.append((binding, inner))
            factor = _quotient(context.inside(indices, constraints), body, pattern.replace(partial | binding))
            outer = ranges.projection(constraints, [i for i in indices if i in inner])
            if factor is not None and outer is not None and factor.free.isdisjoint(inner):
                guards = [guard.replace(binding) for guard in fact.guards]
                rest = [i for i in indices if i not in inner]
                if all(not p.free.isdisjoint(rest) or context.entails(p + 2) for p in guards):
                    yield context.summed(rest, outer + guards, factor * fact.poly.replace(binding))


def _alignments(
    marks: list[Atom], targets: list[Atom], unknowns: list[Atom], known: Binding
) -> Iterator[Binding]:
    if not marks:
        yield known
        return
    for target in targets:
        if (extended := match(marks[0], target, unknowns, known)) is not None:
            tick(5)
            yield from _alignments(marks[1:], targets, unknowns, extended)


def _quotient(context: "Context", body: Poly, pattern: Poly) -> Poly | None:
    """The body divided by the pattern, if that divides by nothing that may be zero."""
    if len(pattern.terms) != 1:
        return None
    exponents = dict(next(iter(body.terms)))
    for atom, exponent in factors(next(iter(pattern.terms))):
        left = exponents[atom] = exponents.get(atom, 0) - exponent
        if left < 0 and (atom.kind in UNKNOWN or 0 in context.sign(atom.poly)) and exponent > 0:
            return None
        if exponent < 0 and atom not in body.atoms and atom.kind != "index":
            return None
    return product_of(exponents)
