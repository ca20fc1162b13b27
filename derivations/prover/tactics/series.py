"""Equations between sums without end, as limits of equations between their partial sums.

It relies on each series of the claim converging, which the claim's conditions say.
"""

from bellproof.derivations.prover.algebra.context import Context
from bellproof.derivations.prover.algebra.facts import Split
from bellproof.derivations.prover.algebra.terms import ONE, UNKNOWN, Atom, Monomial, Number, Poly, term
from bellproof.derivations.prover.tactics.equations import by_algebra
from bellproof.derivations.prover.tactics.situation import Situation, by_cases


def proves_limit(situation: Situation, goal: Poly) -> bool:
    """Whether the goal is zero because, with its series stopped at `end`, it tends to zero as that grows."""
    situation, (end,) = situation.new_indices(1)
    stopped = _stopped(goal, end)
    if stopped == goal:
        return False
    situation.methods.append("the limit of the partial sums")
    return _eventually(situation, stopped, end)


def _stopped(poly: Poly, end: Atom) -> Poly:
    """Partial sums for the series that are only added and multiplied, which commutes with the limit.

    Each stops where its first subscript reaches `end`, so that shifted series stop at the same entry.
    """

    def image(atom: Atom, exponent: Number) -> Poly | None:
        if atom.kind == "sum":
            return term([(Atom("sum", atom.name, _stopped(atom.args[0], end), *atom.args[1:]), exponent)])
        if atom.kind != "series":
            return None
        (i,), entries = atom.name, (entry for entry in atom.args[0].walk() if entry.kind in UNKNOWN)
        shifts = (p - i.poly for entry in entries for p in entry.args)
        shift = min((p for p in shifts if p.free <= atom.free), key=lambda p: p.offset, default=0)
        return term([(Atom("sum", atom.name, *atom.args, end.poly - shift), exponent)])

    return poly.map(image)


def _eventually(situation: Situation, goal: Poly, end: Atom) -> bool:
    """Of two cases, one of which holds whenever `end` is large enough, only that one matters."""

    def attempt(case: Situation) -> bool:
        try:
            context, normal = case.settled(goal)
            lasting = {m: c for m, c in normal.terms.items() if not _dies_away(context, m, end)}
            return by_algebra(case, Poly(lasting))
        except Split as split:
            slope = split.poly.slope(end)
            if split.kind != "integer" or not slope or not split.poly.free <= goal.free:
                raise
            large = split.poly if slope > 0 else -split.poly - 1
        return _eventually(case.assuming(constraints=[large]), goal, end)

    return by_cases(situation, attempt)


def _dies_away(context: Context, monomial: Monomial, end: Atom) -> bool:
    """Whether it is a constant times end ** degree * ratio ** end, with the ratio inside (-1, 1)."""
    moving = [(atom, exponent) for atom, exponent in monomial if end in atom.free and atom is not end]
    if not all(a.kind == "power" and a.args[1] == end.poly and end not in a.args[0].free for a, _ in moving):
        return False
    ratio = context.normal(term(moving).replace({end: ONE}))
    return context.sign(ONE - ratio) == context.sign(ONE + ratio) == {1}
