"""Products and maxima over a range, and the points at which ranges are cut so that they agree."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bellproof.derivations.prover.algebra import domains, factoring, functions, integers
from bellproof.derivations.prover.algebra.facts import Split, is_closed
from bellproof.derivations.prover.algebra.terms import (
    ONE,
    ZERO,
    Atom,
    Poly,
    by_key,
    factors,
    index,
    multiply,
    number,
    over,
    size_of,
    term,
)
from bellproof.derivations.prover.work import Stuck

if TYPE_CHECKING:
    from bellproof.derivations.prover.algebra.context import Context

WRITTEN_OUT = 24
"""A range with a fixed number of terms, up to this many, is written out."""


@dataclass(frozen=True)
class Cuts:
    """Where ranges begin, and where they stop (one past their last term)."""

    starts: frozenset[Poly] = frozenset()
    stops: frozenset[Poly] = frozenset()
    anywhere: bool = False
    """Whether to cut in the middle of a range too, and not only to peel terms off its ends."""

    def including(self, polys: Iterable[Poly], ignored: Iterable[Atom] = ()) -> "Cuts":
        starts, stops = set(self.starts), set(self.stops)
        for atom in (
            atom for poly in polys for atom in poly.walk() if atom.kind in ("sum", "product", "max")
        ):
            constraints, _ = domains.opened_as(atom, atom.name)
            for place, (constraint, end) in enumerate(zip(constraints, atom.args[1:], strict=True)):
                if not integers.entails(frozenset(constraints) - {constraint}, constraint):
                    (stops if place % 2 else starts).add(end + place % 2)
        usable = (
            frozenset(p for p in points if p.free.isdisjoint(ignored) and not any(map(is_closed, p.free)))
            for points in (starts, stops)
        )
        return Cuts(next(usable), next(usable), self.anywhere)

    @property
    def matter(self) -> bool:
        """Whether any range could be cut."""
        pairs = (pair for points in (self.starts, self.stops) for pair in itertools.combinations(points, 2))
        return any(self.anywhere or (a - b).is_number for a, b in pairs)

    def inside(
        self, context: "Context", low: Poly, high: Poly, ends: tuple[bool, bool] = (True, True)
    ) -> Poly | None:
        """A point, above low and at most high if the range is long enough, at which to cut.

        `ends` says which of the two may be peeled. One that merely follows from other limits isn't.
        """
        for points, end, side in itertools.compress(
            ((self.starts, low, 1), (self.stops, high + 1, -1)), ends
        ):
            for point in sorted(points, key=by_key):
                gap, length = (point - end) * side, high - low + 1
                if gap.is_number and length.is_number and 0 < gap.offset < length.offset:
                    return point
                if gap.is_number and not length.is_number and 0 < gap.offset <= WRITTEN_OUT:
                    return end + side
        for point in sorted(self.starts | self.stops, key=by_key) if self.anywhere else ():
            far = not (point - low).is_number and not (high - point).is_number
            if far and context.entails(point - low) and context.entails(high + 1 - point):
                beyond = context.entails(low - point) or context.entails(point - high - 1)
                if not beyond:
                    return point
        return None


NO_CUTS = Cuts()


def projection(constraints: Sequence[Poly], removed: Iterable[Atom]) -> list[Poly] | None:
    """The constraints on the other indices that hold just where the removed ones have some value."""
    for i in removed:
        if (found := integers.limits(constraints, i)) is None:
            return None
        constraints = found[2]
    return list(constraints)


def take_out(context: "Context", poly: Poly, indices: Sequence[Atom], constraints: Sequence[Poly]) -> None:
    """Before a Poly met inside a range is used outside it, make the empty range a case of its own.

    A division or logarithm need not be defined there: 1 / (n - 1) isn't, where 2..n is empty.
    """
    if functions.is_partial(poly):
        needed = projection(constraints, reversed(indices))
        if needed is None or not all(map(context.decide, needed)):
            raise Stuck("a division or logarithm is needed only where a range isn't empty")


def factorial(top: Poly) -> Atom:
    """The product of 1..top."""
    i = index("#count")
    return Atom("product", (i,), i.poly, ONE, top)


def normal(context: "Context", atom: Atom) -> Poly:
    (i,), _, body = domains.opened(context, atom)
    low, high = (context.normal(end) for end in atom.args[1:])
    if not (low.is_integer and high.is_integer):
        raise Stuck("a limit of a product or maximum is not plainly an integer")
    parts = _pieces(context, atom.kind, i, low, high, body)
    if atom.kind == "product":
        return multiply(parts)
    if not parts:
        raise Stuck("a maximum is taken over nothing")
    return functools.reduce(functools.partial(functions.larger, context), parts)


def _pieces(context: "Context", kind: str, i: Atom, low: Poly, high: Poly, body: Poly) -> list[Poly]:
    """The product, or the maximum, of each of some ranges that partition low..high."""
    if (gap := high - low).is_number and gap.offset < WRITTEN_OUT:
        return [context.normal(body.replace({i: low + k})) for k in range(int(gap.offset) + 1)]
    if context.entails(-gap - 1):
        return []
    context.decide(gap + int(kind == "product"))  # the rules for a product allow it 0 factors, but no fewer
    limits = [i.poly - low, high - i.poly]
    within = context.inside([i], limits)
    try:
        inside = within.normal(body)
        functions.settle_deltas(within, inside)
        if change := domains.reindexing(within, [i], inside):
            first, last = ((change[i] - end).solve(i) or ZERO for end in (low, high))
            first, last = (first, last) if change[i].slope(i) == 1 else (last, first)
            return _pieces(context, kind, i, first, last, inside.replace(change))
        point = context.cuts.inside(context, low, high)
        if point is None:
            return [(_product if kind == "product" else _maximum)(context, within, (i, low, high), inside)]
    except Split as split:
        if i not in split.poly.free:
            take_out(context, split.poly, [i], limits)
            raise
        point = split.poly.solve(i) if split.kind == "integer" else None
        if point is None:
            raise Stuck("the terms take another form for some values of their index") from None
        point = point + int(split.poly.slope(i) == -1)
    if not all(map(context.decide, (gap, point - low, high + 1 - point))):
        raise Stuck("a range can't be cut")
    return _pieces(context, kind, i, low, point - 1, body) + _pieces(context, kind, i, point, high, body)


def _product(context: "Context", within: "Context", span: domains.Range, body: Poly) -> Poly:
    i, low, high = span
    count = high - low + 1
    if not body:
        return functions.power(context, body, count)
    coefficient, parts = factoring.factored(body)
    outside = term(f for f in parts.items() if i not in f[0].free or f[0].kind == "power")
    take_out(context, outside, [i], [i.poly - low, high - i.poly])
    result = functions.power(context, number(coefficient), count)
    for atom, exponent in factors(frozenset(parts.items())):
        base = factoring.value_of(atom)
        if i not in atom.free:
            value = functions.power(context, functions.rational_power(context, base, exponent), count)
        elif atom.kind == "power" and i not in atom.args[0].free and -1 not in context.sign(atom.args[0]):
            added = context.normal(domains.binder("sum", [span], atom.args[1]).poly)
            value = functions.nonzero_power(context, atom.args[0], added * exponent)
        else:
            alone = domains.binder("product", [span], base).poly
            alone = alone if base == body else multiply(_pieces(context, "product", *span, base))
            value = functions.rational_power(context, alone, exponent)
        result = result * value
    return result


def _maximum(context: "Context", within: "Context", span: domains.Range, body: Poly) -> Poly:
    """max(a + c f) = a + c max(f), where a and c are free of the index and c isn't negative."""
    i = span[0]
    varying = Poly({m: c for m, c in body.terms.items() if i in term(m).free})
    if not varying:
        return body
    shared = frozenset.intersection(*varying.terms)
    scale = frozenset(f for f in shared if i not in f[0].free and -1 not in context.sign(term([f])))
    size = size_of(varying.ordered[0][1])
    inner = Poly({m - scale: c for m, c in varying.terms.items()}) * over(1, size)
    return body - varying + domains.binder("max", [span], inner).poly * term(scale) * size
