"""The set that a multiple sum runs over: indices, and linear constraints on them."""

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import sympy

from bellproof.derivations.prover.algebra import integers
from bellproof.derivations.prover.algebra.facts import closed, is_closed
from bellproof.derivations.prover.algebra.terms import UNKNOWN, Atom, Poly, add, by_key, term
from bellproof.derivations.prover.work import Stuck, tick

if TYPE_CHECKING:
    from bellproof.derivations.prover.algebra.context import Context

Range = tuple[Atom, Poly, Poly]


def opened(context: "Context", atom: Atom, taken: Iterable[Atom] = ()) -> tuple[list[Atom], list[Poly], Poly]:
    """A binder's indices, constraints and body, with fresh names for the indices."""
    indices = context.fresh(len(atom.name), [*taken, *atom.free])
    return indices, *opened_as(atom, indices)


def opened_as(atom: Atom, indices: Sequence[Atom]) -> tuple[list[Poly], Poly]:
    """A binder's constraints and body, with the given names for its indices."""
    names = {old: new.poly for old, new in zip(atom.name, indices, strict=True)}
    body, *ends = (p.replace(names) for p in atom.args)
    pairs = zip(itertools.cycle((1, -1)), ends, (i.poly for i in indices for _ in range(2)), strict=False)
    return [(i - end) * side for side, end, i in pairs], body


def flattened(
    context: "Context", indices: Sequence[Atom], part: Poly, everything: bool = False
) -> tuple[list[Atom], list[Poly], Poly]:
    """Write the sums in one term that depend on the indices, or all of them, as further indices."""
    (monomial,) = part.terms
    more: list[Atom] = []
    constraints: list[Poly] = []
    for atom, exponent in sorted(monomial, key=lambda factor: factor[0].key):
        inner = atom.kind == "sum" and exponent > 0 and exponent.denominator == 1
        if inner and (everything or not atom.free.isdisjoint(indices)):
            part = part * term([(atom, -exponent)])
            for _ in range(int(exponent)):
                new, limits, body = opened(context, atom, [*indices, *more])
                more, constraints, part = more + new, constraints + limits, part * body
    return more, constraints, part


def is_inhabited(context: "Context", indices: Sequence[Atom], constraints: Iterable[Poly]) -> bool:
    for i in reversed(indices):
        if (found := integers.limits(constraints, i)) is None:
            return False
        constraints = found[2]
    return all(map(context.entails, constraints))


def pruned(context: "Context", constraints: Iterable[Poly]) -> list[Poly]:
    """The constraints, less those that follow from the rest."""
    kept = sorted(set(map(integers.tighten, constraints)), key=lambda p: (len(p.atoms), p.key))
    for constraint in list(kept):
        others = [p for p in kept if p != constraint]
        if context.inside((), others).entails(constraint):
            kept = others
    return kept


def nested(
    context: "Context", order: Sequence[Atom], constraints: list[Poly]
) -> tuple[list[Range], list[Poly]] | Poly | None:
    """The domain as nested ranges in this order, none of them empty, and what that asks of other indices.

    Where an index has two lower or two upper limits, the answer is their difference: splitting the domain
    on its sign settles which one counts. It is None where a limit isn't an integer.
    """
    ranges: list[Range] = []
    for i in reversed(order):
        if (found := integers.limits(constraints, i)) is None:
            return None
        lows, highs, others = found
        if not lows or not highs:
            raise Stuck("a sum without end isn't geometric with a ratio inside (-1, 1); use a finite horizon")
        constraints = pruned(context, others)
        outer = context.inside((), constraints)
        ends = []
        for candidates, side in ((lows, 1), (highs, -1)):
            best = [p for p in candidates if all(outer.entails((p - q) * side) for q in candidates)]
            if not best:
                gaps = (p - q for p, q in itertools.combinations(candidates, 2))
                return next((gap for gap in gaps if not outer.entails(gap) and not outer.entails(-gap)), None)
            ends.append(best[0])
        ranges.insert(0, (i, ends[0], ends[1]))
    return ranges, constraints


def binder(kind: str, ranges: Sequence[Range], body: Poly) -> Atom:
    """The atom, with its indices named by how much is bound inside them."""
    parts = [body, *(end for _, low, high in ranges for end in (low, high))]
    inner = max((atom.height for part in parts for atom in part.atoms), default=0)
    names = [closed(inner + len(ranges) - n) for n in range(len(ranges))]
    renaming = {i: name.poly for (i, _, _), name in zip(ranges, names, strict=True)}
    return Atom(kind, tuple(names), *(part.replace(renaming) for part in parts))


def _anchors(context: "Context", indices: Sequence[Atom], body: Poly) -> list[tuple[str, Poly]]:
    """The linear expressions that could serve as indices: subscripts, or failing those, arguments."""
    subscripts, arguments = set(), set()
    for atom in body.walk():
        for place, p in enumerate(atom.args):
            linear = p.is_integer and all(p.slope(i) is not None for i in indices)
            if linear and not p.free.isdisjoint(indices) and not any(map(is_closed, p.free)):
                if atom.kind in UNKNOWN:
                    subscripts.add((f"{atom.name}{place}", p))
                elif atom.kind in ("group", "log", "abs", "call", "pow"):
                    arguments.add(("~", -p if context.entails(-p) else p))
    for p in (body, *(argument for atom in body.walk() for argument in atom.args)):
        arguments |= {("~", a.poly) for m in p.terms for a, e in m if a in indices and e != abs(e // 1)}
    covered = {i for _, p in subscripts for i in p.free}
    anchors = subscripts | {(label, p) for label, p in arguments if not (p.free & set(indices)) <= covered}
    return sorted(anchors, key=lambda anchor: (anchor[0], anchor[1].key))


def reindexing(context: "Context", indices: Sequence[Atom], body: Poly) -> dict[Atom, Poly] | None:
    """The shift, reversal or shear that makes the subscripts simplest, unless they already are.

    Its matrix has determinant 1 or -1, so it permutes the integer points and keeps every sum's value.
    """
    anchors = _anchors(context, indices, body)
    forms = list(dict.fromkeys(p for _, p in anchors))
    plain = {i.poly for i in indices}
    if plain.issuperset(forms):
        return None
    choices: list[tuple[Any, bool, int, dict[Atom, Poly]]] = []
    for chosen in itertools.permutations(dict.fromkeys([*forms, *sorted(plain, key=by_key)]), len(indices)):
        tick(30)
        slopes = sympy.Matrix([[p.slope(i) for i in indices] for p in chosen])
        if abs(slopes.det()) != 1:
            continue
        at_zero = dict.fromkeys(indices, add([]))
        targets = [i.poly - p.replace(at_zero) for i, p in zip(indices, chosen, strict=True)]
        rows = slopes.inv().tolist()
        change = {
            i: add(target * int(x) for target, x in zip(targets, row, strict=True))
            for i, row in zip(indices, rows, strict=True)
        }
        after = [(label, p.replace(change)) for label, p in anchors]
        sizes = sorted((label, p not in plain) for label, p in after)
        score = (sum(len(p.terms) for _, p in after), sizes, sorted((label, p.key) for label, p in after))
        choices.append((score, not plain.issuperset(chosen), len(choices), change))
    _, moved, _, change = min(choices)
    return change if moved else None
