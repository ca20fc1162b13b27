"""What is known at one place in a proof, and the normal form of a Poly there."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bellproof.derivations.prover.algebra import functions, integers, ranges, rewriting, signs, sums
from bellproof.derivations.prover.algebra.facts import Fact, Split
from bellproof.derivations.prover.algebra.integers import Constraints
from bellproof.derivations.prover.algebra.terms import UNKNOWN, Atom, Number, Poly, index
from bellproof.derivations.prover.work import Stuck, tick


@dataclass(frozen=True, eq=False)
class Context:
    """Everything in here is true wherever the claim has to be."""

    constraints: Constraints = frozenset()
    bound: tuple[Atom, ...] = ()
    """The indices of the sums that we are inside of."""
    facts: tuple[Fact, ...] = ()
    values: Mapping[Atom, Poly] = field(default_factory=dict)
    """Atoms that equations have eliminated."""
    rules: tuple[rewriting.Rule, ...] = ()
    cuts: ranges.Cuts = ranges.NO_CUTS
    memory: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def but(self, **changes: Any) -> "Context":
        return replace(self, **changes)

    def inside(self, indices: Iterable[Atom], constraints: Iterable[Poly]) -> "Context":
        """The context within a sum over more indices."""
        bound, known = (*self.bound, *indices), self.constraints.union(constraints)
        if (bound, known) not in self.memory:
            self.memory[bound, known] = self.but(bound=bound, constraints=known)
        return self.memory[bound, known]

    def fresh(self, count: int, taken: Iterable[Atom] = ()) -> list[Atom]:
        """Indices that aren't in use here."""
        used = {*self.bound, *taken}
        return [i for n in range(len(used) + count) if (i := index(f"i{n}")) not in used][:count]

    @property
    def is_impossible(self) -> bool:
        return integers.impossible(self.constraints)

    def entails(self, constraint: Poly) -> bool:
        """Whether an integer is known to be at least 0."""
        if constraint.is_number:
            return constraint.offset >= 0
        if not constraint.is_integer:
            return False
        return integers.entails(self.constraints | signs.integer_bounds(self, constraint), constraint)

    def decide(self, constraint: Poly) -> bool:
        """Whether an integer is at least 0. Where it can go either way, the caller must consider both."""
        if self.entails(constraint):
            return True
        if self.entails(-constraint - 1):
            return False
        if not constraint.is_integer:
            raise Stuck("a limit or a subscript is not plainly an integer")
        raise Split(constraint, "integer")

    def can_split(self, constraint: Poly) -> bool:
        """Whether each side of the constraint is a range, for the sums that we are inside of."""
        slopes = (constraint.slope(i) for i in self.bound if i in constraint.free)
        return constraint.is_integer and all(slope in (1, -1) for slope in slopes)

    def sign(self, poly: Poly) -> signs.Signs:
        """The signs that a Poly may have."""
        if ("sign", poly) not in self.memory:
            self.memory["sign", poly] = signs.sign(self, poly)
        return self.memory["sign", poly]

    def normal(self, poly: Poly) -> Poly:
        """An equal Poly, in normal form."""
        return poly.map(self._normal_power)

    def summed(self, indices: Sequence[Atom], constraints: Sequence[Poly], body: Poly) -> Poly:
        """The normal form of a sum over the values of the indices that meet the constraints."""
        return sums.summed(self, indices, constraints, body).map(self._eliminated)

    def _normal_power(self, atom: Atom, exponent: Number) -> Poly | None:
        tick()
        if atom not in self.memory:
            value = self._normal_atom(atom)
            if not self.values.keys().isdisjoint(value.atoms):
                value = value.map(self._eliminated)
            self.memory[atom] = value
        value = self.memory[atom]
        return None if value == atom.poly else functions.rational_power(self, value, exponent)

    def _eliminated(self, atom: Atom, exponent: Number) -> Poly | None:
        if atom not in self.values:
            return None
        return functions.rational_power(self, self.normal(self.values[atom]), exponent)

    def _normal_atom(self, atom: Atom) -> Poly:
        if atom.kind in ("sum", "series"):
            return sums.normal(self, atom)
        if atom.kind in ("product", "max"):
            return ranges.normal(self, atom)
        if atom.kind == "if":
            return functions.branch(self, *atom.args)
        arguments = [self.normal(argument) for argument in atom.args]
        for argument in arguments:
            functions.settle_deltas(self, argument)
        if atom.kind in UNKNOWN:
            return rewriting.unfold(self, Atom(atom.kind, atom.name, *arguments))
        return functions.apply(self, atom, arguments)
