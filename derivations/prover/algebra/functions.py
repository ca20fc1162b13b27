"""Powers, exp, log, absolute values and conditions, in normal form.

Each rule relies only on the expression being defined, which the claim's conditions say, or on a sign that
the context shows. `log` and fractional powers act on absolute values, so they split over any product.
"""

import math
from fractions import Fraction
from typing import TYPE_CHECKING

from bellproof.derivations.prover.algebra.factoring import content_of, factored, primes, value_of
from bellproof.derivations.prover.algebra.facts import Split
from bellproof.derivations.prover.algebra.terms import (
    ONE,
    ZERO,
    Atom,
    Number,
    Poly,
    add,
    by_key,
    clear_denominators,
    factors,
    multiply,
    number,
    over,
    product_of,
    size_of,
    term,
)
from bellproof.derivations.prover.work import Stuck

if TYPE_CHECKING:
    from bellproof.derivations.prover.algebra.context import Context

E = Atom("e")
LARGEST_EXPONENT = 10_000


def _absolute_factors(context: "Context", poly: Poly) -> list[tuple[Atom, Number]]:
    """|poly| as powers of atoms that aren't negative."""
    coefficient, parts = factored(poly)
    found = list(primes(coefficient).items())
    for atom, exponent in factors(frozenset(parts.items())):
        value = value_of(atom)
        signs = context.sign(value)
        if -1 not in signs or exponent.denominator > 1:
            found.append((atom, exponent))
        elif 1 not in signs:
            found.append((Atom("group", None, -value), exponent))
        elif context.can_split(value):
            raise Split(value, "integer")
        else:
            found.append((Atom("abs", None, value), exponent))
    return found


def rational_power(context: "Context", base: Poly, exponent: Number) -> Poly:
    if size_of(exponent) > LARGEST_EXPONENT:
        raise Stuck("an exponent is too large")
    if exponent.denominator > 1:
        if not base and exponent > 0:
            return ZERO
        return multiply(product_of({atom: e * exponent}) for atom, e in _absolute_factors(context, base))
    if exponent >= 0:
        return base if exponent == 1 else base ** int(exponent)
    coefficient, powers = factored(base)
    scale = Fraction(coefficient) ** int(exponent)
    return product_of({atom: e * exponent for atom, e in powers.items()}) * scale


def vanishes(context: "Context", poly: Poly) -> bool:
    """Whether a Poly is zero. Where a factor of it can go either way, the caller must consider both."""
    if not clear_denominators(poly)[0]:
        return True
    if 0 not in context.sign(poly):
        return False
    for atom, exponent in factors(frozenset(factored(poly)[1].items())):
        value = value_of(atom)
        if exponent > 0 and 0 in (signs := context.sign(value)):
            if signs == {0}:
                return True
            if value.is_integer:
                raise Split(value if -1 in signs else -value, "integer")
            raise Split(value, "zero")
    return False


def power(context: "Context", base: Poly, exponent: Poly) -> Poly:
    if exponent.is_number:
        return rational_power(context, base, exponent.offset)
    try:
        zero = vanishes(context, base)
    except Split as split:
        if context.can_split(split.poly) or split.poly.free.isdisjoint(context.bound):
            raise
    else:
        if zero:
            return equals_zero(context, exponent)
        if exponent.is_integer or -1 not in context.sign(base):
            return nonzero_power(context, base, exponent)
    return Atom("pow", None, base, exponent).poly


def nonzero_power(context: "Context", base: Poly, exponent: Poly) -> Poly:
    """A power of a base that isn't zero, and that is positive unless the exponent is an integer."""
    if exponent.is_integer:
        coefficient, powers = factored(base)
        parts: list[tuple[Poly, Number]] = [(-ONE, 1)] if coefficient < 0 else []
        for atom, e in [*primes(coefficient).items(), *factors(frozenset(powers.items()))]:
            parts += _positive_first(context, value_of(atom), e)
    else:
        parts = [(value_of(atom), e) for atom, e in _absolute_factors(context, base)]
    result = ONE
    for value, times in parts:
        scaled = exponent * times
        if value.atom is not None and value.atom.kind == "power":
            inner, height = value.atom.args
            inner = inner if scaled.is_integer else absolute(context, inner)
            result = result * nonzero_power(context, inner, height * scaled)
        elif value == E.poly:
            result = result * _exp(context, scaled)
        else:
            result = result * rational_power(context, value, scaled.offset)
            result = result * product_of(
                {Atom("power", None, value, term(m)): c for m, c in scaled.terms.items() if m}
            )
    return result


def _positive_first(context: "Context", value: Poly, times: Number) -> list[tuple[Poly, Number]]:
    """(b - 1) ** n is written (-1) ** n (1 - b) ** n where b is below 1."""
    return [(value, times)] if 1 in context.sign(value) else [(-value, times), (-ONE, times)]


def _exp(context: "Context", exponent: Poly) -> Poly:
    result = ONE
    for monomial, coefficient in exponent.ordered:
        logs = [(atom, base) for atom, e in monomial if e == 1 and (base := _logarithm_of(atom))]
        if len(logs) == 1:
            rest = term(monomial - {(logs[0][0], 1)}) * coefficient
            piece = nonzero_power(context, context.normal(logs[0][1]), rest)
        else:
            piece = term([(Atom("power", None, E.poly, term(monomial)) if monomial else E, coefficient)])
        result = result * piece
    return result


def _logarithm_of(atom: Atom) -> Poly | None:
    """The positive number whose logarithm this atom is, if it is a logarithm or a sum of them."""
    if atom.kind == "log":
        return Atom("abs", None, atom.args[0]).poly
    inner = atom.args[0].atom if atom.kind == "sum" and len(atom.name) == 1 else None
    if inner is not None and inner.kind == "log":
        return Atom("product", atom.name, Atom("abs", None, inner.args[0]).poly, *atom.args[1:]).poly
    return None


def log(context: "Context", argument: Poly) -> Poly:
    coefficient, powers = factored(argument)
    parts = []
    for atom, exponent in [*primes(coefficient).items(), *factors(frozenset(powers.items()))]:
        if atom is E:
            value = ONE
        elif atom.kind == "power":
            value = atom.args[1] * log(context, atom.args[0])
        elif atom.kind == "abs":
            value = log(context, atom.args[0])
        elif atom.kind == "product":
            value = context.normal(
                Atom("sum", atom.name, Atom("log", None, atom.args[0]).poly, *atom.args[1:]).poly
            )
        else:
            value = Atom("log", None, value_of(atom)).poly
        parts.append(value * exponent)
    return add(parts)


def absolute(context: "Context", poly: Poly) -> Poly:
    signs = context.sign(poly)
    if -1 not in signs or 1 not in signs or not clear_denominators(poly)[0]:
        return -poly if -1 in signs else poly
    return multiply(product_of({atom: exponent}) for atom, exponent in _absolute_factors(context, poly))


def larger(context: "Context", a: Poly, b: Poly) -> Poly:
    return (a + b + absolute(context, a - b)) * Fraction(1, 2)


def equals_zero(context: "Context", poly: Poly) -> Poly:
    """1 where the Poly is 0, and 0 elsewhere."""
    signs = context.sign(poly)
    if 0 not in signs or signs == {0}:
        return number(int(0 in signs))
    poly = poly * over(1, content_of(poly))
    if poly.is_integer and math.gcd(*(int(c) for m, c in poly.terms.items() if m)) > 1:
        return ZERO
    if not poly.is_integer and poly.free.isdisjoint(context.bound):
        raise Split(poly, "zero")
    return Atom("delta", None, poly).poly


def above_zero(context: "Context", poly: Poly) -> Poly:
    """1 where the Poly is positive, and 0 elsewhere."""
    signs = context.sign(poly)
    if 1 not in signs or signs == {1}:
        return number(int(1 in signs))
    poly = poly * over(1, size_of(content_of(poly)))
    if context.can_split(poly):
        return number(int(context.decide(poly - 1)))
    if poly.free.isdisjoint(context.bound):
        raise Split(poly, "positive")
    if content_of(poly) < 0:
        return ONE - Atom("step", None, -poly).poly - equals_zero(context, poly)
    return Atom("step", None, poly).poly


def at_least_zero(context: "Context", constraint: Poly) -> Poly:
    return ONE if context.entails(constraint) else above_zero(context, constraint + 1)


def settle_deltas(context: "Context", poly: Poly) -> None:
    """Have the caller consider both values of any delta of indices that is a factor in the Poly."""
    for atom in sorted(poly.atoms, key=by_key):
        if atom.kind == "delta" and context.can_split(atom.args[0]):
            context.decide(atom.args[0])
            context.decide(-atom.args[0])


def is_partial(poly: Poly) -> bool:
    """Whether it has a division, root or logarithm, which may be defined in only one branch."""
    inner = (poly, *(argument for atom in poly.walk() for argument in atom.args))
    return any(_is_partial(*factor) for p in inner for monomial in p.terms for factor in monomial)


def _is_partial(atom: Atom, exponent: Number) -> bool:
    if atom.kind in ("e", "prime", "power"):
        return atom.kind == "power" and atom.args[0] != E.poly
    if atom.kind == "pow" and (not atom.args[1].is_number or _is_root_or_quotient(atom.args[1].offset)):
        return True
    return atom.kind in ("log", "max", "series") or _is_root_or_quotient(exponent)


def _is_root_or_quotient(exponent: Number) -> bool:
    return exponent < 0 or exponent.denominator > 1


def branch(context: "Context", condition: Poly, first: Poly, second: Poly) -> Poly:
    weight = context.normal(condition)
    if weight.is_number:
        return context.normal(first if weight else second)
    if is_partial(first) or is_partial(second):
        settle_deltas(context, weight)
        raise Stuck("a division or logarithm is needed only in one branch of a Piecewise")
    return weight * context.normal(first) + (ONE - weight) * context.normal(second)


def apply(context: "Context", atom: Atom, arguments: list[Poly]) -> Poly:
    """The normal form of a function of arguments that are in normal form."""
    if atom.kind == "group":
        return arguments[0]
    if atom.kind == "pow":
        return power(context, *arguments)
    if atom.kind == "power":
        return nonzero_power(context, *arguments)
    rule = {"log": log, "abs": absolute, "delta": equals_zero, "step": above_zero}.get(atom.kind)
    return rule(context, *arguments) if rule else Atom(atom.kind, atom.name, *arguments).poly
