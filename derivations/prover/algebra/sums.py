"""The normal form of a sum.

A sum is a set of indices, linear constraints on them, and a body. Nested sums become one. Every step
partitions the domain, maps it one to one, or sums over it in closed form; none looks at a term outside it.
"""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from bellproof.derivations.prover.algebra import domains, factoring, functions, integers, ranges, rewriting
from bellproof.derivations.prover.algebra.facts import Split
from bellproof.derivations.prover.algebra.terms import (
    ONE,
    ZERO,
    Atom,
    Monomial,
    Number,
    Poly,
    add,
    factors,
    multiply,
    term,
)
from bellproof.derivations.prover.work import Stuck, tick

if TYPE_CHECKING:
    from bellproof.derivations.prover.algebra.context import Context

Indices = Sequence[Atom]


def normal(context: "Context", atom: Atom) -> Poly:
    indices, constraints, body = domains.opened(context, atom)
    constraints = [context.inside(indices, ()).normal(p) for p in constraints]
    if not all(p.is_integer for p in constraints):
        raise Stuck("a limit of a sum is not plainly an integer")
    return summed(context, indices, constraints, body)


def summed(context: "Context", indices: Indices, constraints: Sequence[Poly], body: Poly) -> Poly:
    """The sum of the body over the values of the indices at which every constraint is at least 0."""
    tick(10)
    weight = ONE
    for outside in (p for p in constraints if p.free.isdisjoint(indices)):
        if not (weight := weight * functions.at_least_zero(context, outside)):
            return ZERO
    if not weight.is_number and functions.is_partial(body):
        raise Stuck("a division or logarithm is needed only for some values of an index")
    constraints = [p for p in constraints if not p.free.isdisjoint(indices)]
    if not indices:
        return weight * context.normal(body)
    if context.inside((), constraints).is_impossible:
        return ZERO
    constraints = domains.pruned(context, constraints)
    if (few := _few_values(indices, constraints)) is not None:
        i, values = few
        return weight * add(_substituted(context, indices, constraints, body, i, value) for value in values)
    try:
        inside = factoring.divided(context.inside(indices, constraints).normal(body), indices)
        return weight * add(_scaled_term(context, indices, constraints, *each) for each in inside.ordered)
    except Split as split:
        if split.poly.free.isdisjoint(indices):
            ranges.take_out(context, split.poly, indices, constraints)
            raise
        if split.kind != "integer" or any(split.poly.slope(i) not in (-1, 0, 1) for i in indices):
            raise Stuck("the summand takes another form for some values of its index") from None
        return weight * _halves(context, indices, constraints, body, split.poly)


def _scaled_term(
    context: "Context", indices: Indices, constraints: list[Poly], monomial: Monomial, coefficient: Number
) -> Poly:
    """The sum of one term, with the factors that are free of the indices in front."""
    varying = frozenset(factor for factor in monomial if not factor[0].free.isdisjoint(indices))
    key = (tuple(indices), frozenset(constraints), varying)
    if key not in context.memory:
        context.memory[key] = _sum_term(context, indices, constraints, varying)
    total, scale = context.memory[key], term(monomial - varying)
    if any(atom.kind == "step" for atom in total.atoms):
        ranges.take_out(context, scale, indices, constraints)
    return total * scale * coefficient


def _halves(context: "Context", indices: Indices, constraints: Sequence[Poly], body: Poly, cut: Poly) -> Poly:
    return add(summed(context, indices, [*constraints, side], body) for side in (cut, -cut - 1))


def _substituted(
    context: "Context", indices: Indices, constraints: Sequence[Poly], body: Poly, i: Atom, value: Poly
) -> Poly:
    """The part of the sum where one index has the given value."""
    rest = [other for other in indices if other is not i]
    return summed(context, rest, [p.replace({i: value}) for p in constraints], body.replace({i: value}))


def _few_values(indices: Indices, constraints: Sequence[Poly]) -> tuple[Atom, list[Poly]] | None:
    for i in indices:
        lows, highs, _ = integers.limits(constraints, i) or ([], [], [])
        for low, high in itertools.product(lows, highs):
            if (gap := high - low).is_number and gap.offset < ranges.WRITTEN_OUT:
                return i, [low + k for k in range(int(gap.offset) + 1)]
    return None


def _sum_term(context: "Context", indices: Indices, constraints: list[Poly], monomial: Monomial) -> Poly:
    body = term(monomial)
    for atom, _ in factors(monomial):
        for i in indices if atom.kind == "delta" else ():
            if atom.args[0].is_integer and (value := atom.args[0].solve(i)) is not None:
                return _substituted(context, indices, constraints, body, i, value)
    more, limits, flat = domains.flattened(context, indices, body)
    if more:
        if len({p.slope(indices[0]) for p in constraints}) == 1:
            raise Stuck("a sum without end can't be swapped with a sum inside it")
        return summed(context, [*indices, *more], constraints + limits, flat)
    for i in reversed(indices):
        if (value := _closed_form(context, indices, constraints, monomial, i)) is not None:
            return value
    group = _connected(indices, [*constraints, *body.atoms])
    if len(group) < len(indices):
        return multiply(
            summed(
                context,
                side,
                [p for p in constraints if not p.free.isdisjoint(side)],
                term(factor for factor in monomial if not factor[0].free.isdisjoint(side)),
            )
            for side in (group, [i for i in indices if i not in group])
        )
    if change := domains.reindexing(context.inside(indices, constraints), indices, body):
        return summed(context, indices, [p.replace(change) for p in constraints], body.replace(change))
    return _sum_atom(context, indices, constraints, body)


def _connected(indices: Indices, links: Sequence[Atom | Poly]) -> list[Atom]:
    """The indices that factors and constraints tie to the first one."""
    group = [indices[0]]
    for i in group:
        group.extend([j for j in indices if j not in group and any({i, j} <= link.free for link in links)])
    return group


def _sum_atom(context: "Context", indices: Indices, constraints: list[Poly], body: Poly) -> Poly:
    """Choose the order of summation whose spelling comes first."""
    choices, undecided = [], []
    for order in itertools.permutations(indices):
        found = domains.nested(context, order, constraints)
        if isinstance(found, tuple):
            choices.append((domains.binder("sum", found[0], body), *found))
        elif found is not None:
            undecided.append(found)
    if not choices:
        if not undecided:
            raise Stuck("the range of a sum has a limit that is not an integer")
        return _halves(context, indices, constraints, body, undecided[0])
    atom, limits, needed = min(choices, key=lambda choice: choice[0].key)
    if not all(map(context.decide, needed)):
        return ZERO
    for depth, (i, low, high) in enumerate(limits):
        outer = [p for j, first, last in limits[:depth] for p in (j.poly - first, last - j.poly)]
        ends = (i.poly - low in constraints, high - i.poly in constraints)
        if (point := context.cuts.inside(context.inside((), outer), low, high, ends)) is not None:
            return _halves(context, indices, constraints, body, i.poly - point)
    return rewriting.simplified(context, atom)


def _closed_form(
    context: "Context", indices: Indices, constraints: list[Poly], monomial: Monomial, i: Atom
) -> Poly | None:
    """Sum over one index, if it occurs only in i ** degree, ratio ** i and a binomial coefficient."""
    degree, ratio, rest, growth, below = 0, ONE, [], [], []
    for atom, exponent in factors(monomial):
        if i not in atom.free:
            rest.append((atom, exponent))
        elif atom is i and exponent > 0 and exponent.denominator == 1:
            degree = int(exponent)
        elif atom.kind == "power":
            per_step = atom.args[1] * term([(i, -1)])
            ratio = ratio * term([(Atom("power", None, atom.args[0], per_step), exponent)])
            growth.append((atom, exponent))
        elif exponent == -1 and atom.kind == "product" and atom.args[:2] == (atom.name[0].poly, ONE):
            below.append(atom.args[2])
        else:
            return None
    found = integers.limits(constraints, i)
    if found is None or not ratio.free.isdisjoint(indices) or not found[0]:
        return None
    lows, highs, others = found
    for ends in (lows, highs):
        if len(ends) > 1:
            return _halves(context, indices, constraints, term(monomial), ends[0] - ends[1])
    ratio, remaining = context.normal(ratio), [j for j in indices if j is not i]
    if below:
        zeros = {p.slope(i): p.solve(i) for p in below}
        first, last = zeros.get(1), zeros.get(-1)
        if len(below) != 2 or first is None or last is None:
            return None
        gaps = lows[0] - first, last - highs[0]
        if not all(gap.is_number and gap.offset in range(ranges.WRITTEN_OUT) for gap in gaps):
            return None
        missing = [first + k for k in range(int(gaps[0].offset))]
        missing += [last - k for k in range(int(gaps[1].offset))]
        whole = _binomial(i, degree, ratio, term(growth), first, last) * term(rest)
        return summed(
            context, remaining, others, whole - add(term(monomial).replace({i: k}) for k in missing)
        )
    if not highs and not context.sign(ONE - ratio) == context.sign(ONE + ratio) == {1}:
        return None
    primitive = _antidifference(context, i, degree, ratio) * term(growth)
    top = primitive.replace({i: highs[0] + 1}) if highs else ZERO
    value = (top - primitive.replace({i: lows[0]})) * term(rest)
    return summed(context, remaining, others, value)


def _binomial(i: Atom, degree: int, ratio: Poly, growth: Poly, first: Poly, last: Poly) -> Poly:
    """The sum of i ** degree * ratio ** i / ((i - first)! (last - i)!) over first..last, which isn't empty.

    With j = i - first and N = last - first, Newton's series writes i ** degree in the falling powers
    j (j - 1) ... (j - m + 1). By the binomial theorem, the sum for one of them is
    ratio ** (first + m) (1 + ratio) ** (N - m) / (N - m)!. Written with N (N - 1) ... (N - m + 1) / N!,
    that is 0 if N < m, as it should be.
    """
    count, parts = last - first, []
    differences = [(first + j) ** degree for j in range(degree + 1)]
    for m in range(degree + 1):
        value = growth.replace({i: first + m}) * Atom("pow", None, ratio + 1, count - m).poly
        value = (
            value * multiply(count - k for k in range(m)) * differences[0] * Fraction(1, math.factorial(m))
        )
        parts.append(value)
        differences = [b - a for a, b in itertools.pairwise(differences)]
    return add(parts) * term([(ranges.factorial(count), -1)])


def _antidifference(context: "Context", i: Atom, degree: int, ratio: Poly) -> Poly:
    """The polynomial q with ratio * q(i + 1) - q(i) = i ** degree, from its highest power down."""
    tick(degree**2)
    flat = functions.vanishes(context, ratio - 1)
    wanted, answer = [ZERO] * degree + [ONE], ZERO
    for d in range(degree, -1, -1):
        if flat:
            power, coefficient = d + 1, wanted[d] * Fraction(1, d + 1)
        else:
            power, coefficient = d, wanted[d] * functions.rational_power(context, ratio - 1, -1)
        answer = answer + coefficient * i.poly**power
        for k in range(d):
            wanted[k] = wanted[k] - coefficient * ratio * math.comb(power, k)
    return answer
