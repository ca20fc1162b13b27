"""Claims about sums without end, as limits of claims about their partial sums.

It relies on each series in the claim and its hypotheses converging, which their conditions say.
"""

from bellproof.derivations.prover.algebra import rewriting
from bellproof.derivations.prover.algebra.context import Context
from bellproof.derivations.prover.algebra.facts import Split
from bellproof.derivations.prover.algebra.terms import (
    ONE,
    UNKNOWN,
    Atom,
    Monomial,
    Number,
    Poly,
    raised,
    term,
)
from bellproof.derivations.prover.tactics.equations import by_algebra
from bellproof.derivations.prover.tactics.inequalities import proves_sign
from bellproof.derivations.prover.tactics.situation import Situation, by_cases


def proves_limit(situation: Situation, goal: Poly, relation: str) -> bool:
    """Whether `goal relation 0`, because it is so in the limit of stopping the series later and later.

    Only = and >= survive a limit.
    """

    def attempt(case: Situation) -> bool:
        defined = goal.map(lambda atom, e: raised(rewriting.definition(case.context(), atom), e))
        case, (end,) = case.new_indices(1)
        ways = dict.fromkeys(_stopped(defined, end, aligned) for aligned in (True, False))
        return any(stopped != defined and _eventually(case, stopped, relation, end) for stopped in ways)

    polys = (goal, *(fact.poly for fact in situation.facts if fact.solved_for))
    if relation not in ("=", ">=") or not any(atom.kind == "series" for p in polys for atom in p.walk()):
        return False
    if proved := by_cases(situation, attempt):
        situation.methods.append("the limit of the partial sums")
    return proved


def _stopped(poly: Poly, end: Atom, aligned: bool) -> Poly:
    """Partial sums for the series that are only in sums, products and absolute values: those are continuous.

    Each stops at `end`; or, `aligned`, where its lowest subscript does, so that shifted series stop together.
    """

    def image(atom: Atom, exponent: Number) -> Poly | None:
        if atom.kind in ("sum", "abs"):
            return raised(
                Atom(atom.kind, atom.name, _stopped(atom.args[0], end, aligned), *atom.args[1:]).poly,
                exponent,
            )
        if atom.kind != "series":
            return None
        (i,), entries = atom.name, (entry for entry in atom.args[0].walk() if entry.kind in UNKNOWN)
        shifts = (p - i.poly for entry in entries for p in entry.args if aligned)
        shift = min((p for p in shifts if p.free <= atom.free), key=lambda p: p.offset, default=0)
        return raised(Atom("sum", atom.name, *atom.args, end.poly - shift).poly, exponent)

    return poly.map(image)


def _eventually(situation: Situation, goal: Poly, relation: str, end: Atom) -> bool:
    """Of two cases, one of which holds whenever `end` is large enough, only that one matters."""

    def attempt(case: Situation) -> bool:
        try:
            context, normal = case.settled(goal)
            lasting = Poly({m: c for m, c in normal.terms.items() if not _dies_away(context, m, end)})
            if relation == "=":
                return by_algebra(case, lasting) or by_algebra(case, lasting, anywhere=True)
            return proves_sign(case, lasting, relation)
        except Split as split:
            slope = split.poly.slope(end)
            if split.kind != "integer" or not slope or not split.poly.free <= goal.free:
                raise
            large = split.poly if slope > 0 else -split.poly - 1
        return _eventually(case.assuming(constraints=[large]), goal, relation, end)

    return by_cases(situation, attempt)


def _dies_away(context: Context, monomial: Monomial, end: Atom) -> bool:
    """Whether it is a constant times end ** degree * ratio ** end, with the ratio inside (-1, 1)."""
    moving = [(atom, exponent) for atom, exponent in monomial if end in atom.free and atom is not end]
    if not all(a.kind == "power" and a.args[1] == end.poly and end not in a.args[0].free for a, _ in moving):
        return False
    ratio = context.normal(term(moving).replace({end: ONE}))
    return context.sign(ONE - ratio) == context.sign(ONE + ratio) == {1}
