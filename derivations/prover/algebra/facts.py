"""Hypotheses and conditions, and the instances of them that bear on an expression."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from bellproof.derivations.prover.algebra.terms import BINDING, UNKNOWN, Atom, Poly, by_key, index
from bellproof.derivations.prover.work import tick

Binding = dict[Atom, Poly]
SIGNS = {"=": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}


class Split(Exception):
    """The normal form depends on something that can go either way.

    The kind says what: "integer" (poly >= 0 or not), "zero" (poly = 0 or not) or "positive" (poly > 0 or
    not). A sum whose index is involved splits its range; otherwise the proof goes on by cases.
    """

    def __init__(self, poly: Poly, kind: str) -> None:
        self.poly, self.kind = poly, kind


@dataclass(frozen=True)
class Fact:
    """`poly relation 0`, for all values of the indices at which every guard is at least 0."""

    poly: Poly
    relation: str
    indices: tuple[Atom, ...] = ()
    guards: tuple[Poly, ...] = ()
    solved_for: Atom | None = None
    """The entry that stood alone on one side of an equation."""

    @property
    def is_ground(self) -> bool:
        return not self.indices and not self.guards

    @cached_property
    def families(self) -> frozenset[object]:
        """The symbols, arrays and functions that it speaks of."""
        return frozenset(atom.name for atom in self.poly.walk() if atom.kind in UNKNOWN)

    def at(self, binding: Mapping[Atom, Poly]) -> "Fact":
        """The fact with values put in for some indices."""
        guards = tuple(guard.replace(binding) for guard in self.guards)
        indices = tuple(i for i in self.indices if i not in binding)
        return Fact(self.poly.replace(binding), self.relation, indices, guards)

    @cached_property
    def patterns(self) -> list[Atom]:
        return [atom for atom in landmarks(self.poly) if not atom.free.isdisjoint(self.indices)]


def quantified(count: int) -> tuple[Atom, ...]:
    """The names of a fact's indices, which nothing else uses."""
    return tuple(index(f"q{n}") for n in range(count))


def landmarks(poly: Poly) -> list[Atom]:
    """The entries and sums in a Poly: what an instance of a fact is recognised by."""
    return list(dict.fromkeys(atom for atom in poly.walk() if atom.kind in UNKNOWN + BINDING))


def _places(atom: Atom) -> tuple[Poly, ...]:
    return atom.args[1:] if atom.kind in BINDING else atom.args


def match(
    pattern: Atom, target: Atom, unknowns: Iterable[Atom], known: Mapping[Atom, Poly]
) -> Binding | None:
    """Extend `known` so that the subscripts, or limits, of the two atoms agree.

    This only proposes an instance, at integers. A subscript with an index that is bound in either atom
    matches anything.
    """
    if (pattern.kind, len(pattern.args)) != (target.kind, len(target.args)):
        return None
    if pattern.kind not in BINDING and pattern.name != target.name:
        return None
    tick(2)
    found = dict(known)
    for ours, theirs in zip(_places(pattern), _places(target), strict=True):
        if any(is_closed(i) for i in ours.free | theirs.free):
            continue
        missing = [i for i in unknowns if i in ours.free and i not in found]
        if len(missing) == 1 and (slope := ours.slope(missing[0])) in (1, -1):
            value = (theirs - (ours - missing[0].poly * slope).replace(found)) * slope
            if value.is_integer:
                found[missing[0]] = value
        elif not missing and ours.replace(found) != theirs:
            return None
    return found


def closed(height: int) -> Atom:
    """The name of a bound index in normal form. It is never free in a whole expression."""
    return index(f"#{height}")


def is_closed(atom: Atom) -> bool:
    return isinstance(atom.name, str) and atom.name[0] == "#"


def bindings(fact: Fact, targets: list[Atom], known: Binding | None = None) -> Iterator[Binding]:
    """Values for all of a fact's indices that make some of its entries appear among the targets."""
    pending, seen = [known or {}], set()
    for binding in pending:
        missing = [i for i in fact.indices if i not in binding]
        if not missing:
            yield binding
            continue
        found = [
            extended
            for pattern in fact.patterns
            if missing[0] in pattern.free
            for target in targets
            if (extended := match(pattern, target, fact.indices, binding))
        ]
        if not any(missing[0] in pattern.free for pattern in fact.patterns):
            present = {i for target in targets for i in target.free if not is_closed(i)}
            found = [{**binding, missing[0]: i.poly} for i in sorted(present, key=by_key)]
        for extended in found:
            if (identity := frozenset(extended.items())) not in seen:
                seen.add(identity)
                pending.append(extended)
