"""Factoring and dividing Polys, as polynomials in their atoms."""

import functools
import math
from collections.abc import Sequence

import sympy
from sympy.polys.rings import ring

from bellproof.derivations.prover.algebra.terms import (
    Atom,
    Monomial,
    Number,
    Poly,
    add,
    by_key,
    clear_denominators,
    factors,
    number,
    over,
    product_of,
    term,
    tidy,
)
from bellproof.derivations.prover.work import Stuck, tick


def value_of(atom: Atom) -> Poly:
    return atom.args[0] if atom.kind == "group" else number(atom.name) if atom.kind == "prime" else atom.poly


@functools.lru_cache(maxsize=2**12)
def factored(poly: Poly) -> tuple[Number, dict[Atom, Number]]:
    """A Poly other than 0, as a number times powers of atoms. A factor with several terms is a group."""
    top, below = clear_denominators(poly)
    if not top:
        raise Stuck("a denominator or the argument of a logarithm is zero")
    exponents = {atom: -exponent for atom, exponent in below.items()}
    rows = [(dict(monomial), c) for monomial, c in top.terms.items()]
    common = {atom: min(row.get(atom, 0) for row, _ in rows) for atom in top.atoms}
    top = Poly(
        {frozenset((a, tidy(e)) for a in common if (e := row.get(a, 0) - common[a])): c for row, c in rows}
    )
    coefficient, parts = _irreducible(top)
    for atom, exponent in [
        *common.items(),
        *((Atom("group", None, part), k) for part, k in parts),
    ]:
        exponents[atom] = exponents.get(atom, 0) + exponent
    return coefficient, {atom: exponent for atom, exponent in exponents.items() if exponent}


def _irreducible(poly: Poly) -> tuple[Number, list[tuple[Poly, int]]]:
    if poly.is_number:
        return poly.offset, []
    scale: Number = 1
    parts = [(poly, 1)]
    degrees = [sum(e for _, e in monomial) for monomial in poly.terms]
    whole = all(e.denominator == 1 for monomial in poly.terms for _, e in monomial)
    alone = any(
        sum(atom in dict(m) for m in poly.terms) == 1 and frozenset([(atom, 1)]) in poly.terms
        for atom in poly.atoms
    )
    if whole and not alone and max(degrees) <= 8 and len(poly.atoms) <= 8 and len(degrees) <= 40:
        tick(100)
        atoms = sorted(poly.atoms, key=by_key)
        domain = ring([f"x{n}" for n in range(len(atoms))], sympy.QQ)[0]
        table = {
            tuple(dict(m).get(a, 0) for a in atoms): sympy.QQ(c.numerator, c.denominator)
            for m, c in poly.terms.items()
        }
        content, found = domain.from_dict(table).factor_list()
        scale = over(int(content.numerator), int(content.denominator))
        parts = [
            (
                add(
                    product_of(dict(zip(atoms, m, strict=True))) * over(int(c.numerator), int(c.denominator))
                    for m, c in f.terms()
                ),
                k,
            )
            for f, k in found
        ]
    sizes = [content_of(part) for part, _ in parts]
    scale *= math.prod(size**k for size, (_, k) in zip(sizes, parts, strict=True))
    return scale, [(part * over(1, size), k) for size, (part, k) in zip(sizes, parts, strict=True)]


def content_of(poly: Poly) -> Number:
    """The number to divide by for coprime integer coefficients, the first of them positive."""
    values = poly.terms.values()
    size = over(math.gcd(*(c.numerator for c in values)), math.lcm(*(c.denominator for c in values)))
    return size if poly.ordered[0][1] > 0 else -size


def primes(value: Number) -> dict[Atom, Number]:
    """A number's absolute value as powers of primes. A large cofactor may be left whole."""
    found: dict[Atom, Number] = {}
    for whole, side in ((abs(value.numerator), 1), (value.denominator, -1)):
        parts = sympy.factorint(whole, limit=1000) if whole.bit_length() < 200 else {whole: 1}
        found |= {Atom("prime", int(prime)): side * int(times) for prime, times in parts.items()}
    return found


def divided(poly: Poly, indices: Sequence[Atom]) -> Poly:
    """Long division by the denominators that depend on the indices: i / (i + 1) is 1 - 1 / (i + 1)."""
    done, pending = [], list(poly.terms.items())
    while pending:
        monomial, coefficient = pending.pop()
        exponents = dict(monomial)
        for group, exponent in factors(monomial):
            if group.kind == "group" and exponent <= -1 and not group.free.isdisjoint(indices):
                lead, slope = max(group.args[0].terms.items(), key=lambda each: _rank(each[0], indices))
                if all(exponents.get(atom, 0) >= e for atom, e in lead):
                    tick(20)
                    quotient = Poly({monomial: over(coefficient, slope)}) * term((a, -e) for a, e in lead)
                    rest = group.args[0] - Poly({lead: slope})
                    pending.extend((quotient * term([(group, 1)]) - quotient * rest).terms.items())
                    break
        else:
            done.append(Poly({monomial: coefficient}))
    return add(done)


def _rank(monomial: Monomial, indices: Sequence[Atom]) -> list[tuple[bool, str, Number]]:
    """A lexicographic order, in which atoms that depend on the indices come first."""
    return sorted(((not atom.free.isdisjoint(indices), atom.key, e) for atom, e in monomial), reverse=True)
