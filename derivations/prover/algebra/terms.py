"""Polynomials in atoms, with rational coefficients: what every scalar is turned into.

| Kind of atom | `name` | `args` | Value |
|---|---|---|---|
| index | a symbol or a string | | an integer variable |
| entry, whole | a symbol, array or function | subscripts | an unknown real; an unknown integer |
| call | a SymPy function | arguments | that function, about which nothing is assumed |
| e, prime | the prime | | Euler's number; a prime, with an exponent in (0, 1) |
| group | | p | p, with an exponent below 1 |
| abs, log | | p | abs(p); log(abs(p)) |
| power | | b, m | b ** m, where b isn't 0, and is positive unless m is an integer |
| pow | | b, x | b ** x, as the claim wrote it |
| delta, step | | p | 1 if p = 0, else 0; 1 if p > 0, else 0 |
| if | | c, a, b | a where c is 1, and b where c is 0 |
| sum, product, max | the bound indices | body, then the limits of each index, outermost first | |
| series | the bound index | body, first | a sum without end |

An exponent is negative only on an atom that isn't zero, and fractional only on one that isn't negative.
"""

import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

from bellproof.derivations.prover.work import Stuck, tick

Number = int | Fraction
Monomial = frozenset[tuple["Atom", Number]]
UNIT: Monomial = frozenset()
BINDING = ("sum", "product", "max", "series")
UNKNOWN = ("entry", "whole")
MOST_BITS = 14_000
_FOLDING = ("group", "prime", "abs", "delta", "step", "power")
_atoms: "weakref.WeakValueDictionary[Any, Atom]" = weakref.WeakValueDictionary()


class Atom:
    """Equal atoms are one object, so that they compare and hash by identity."""

    kind: str
    name: Any
    args: tuple["Poly", ...]
    free: frozenset["Atom"]
    height: int
    """How many indices are bound inside, at the deepest."""

    def __new__(cls, kind: str, name: Any = None, *args: "Poly") -> "Atom":
        identity = (kind, name, args)
        if (atom := _atoms.get(identity)) is None:
            tick(3)
            atom = object.__new__(cls)
            atom.kind, atom.name, atom.args = identity
            bound = name if kind in BINDING else ()
            atom.free = frozenset([atom]) if kind == "index" else union(args).difference(bound)
            atom.height = len(bound) + max((a.height for p in args for a in p.atoms), default=0)
            atom = _atoms.setdefault(identity, atom)
        return atom

    @cached_property
    def key(self) -> str:
        """A spelling that orders atoms the same way in every process."""
        name = "" if self.kind in BINDING else getattr(self.name, "name", self.name)
        return (
            f"{self.kind}:{name}{getattr(self.name, 'dummy_index', '')}({','.join(p.key for p in self.args)})"
        )

    @cached_property
    def poly(self) -> "Poly":
        return Poly({frozenset([(self, 1)]): 1})

    @property
    def is_integer(self) -> bool:
        return self.kind in ("index", "whole", "delta", "step")

    def replace(self, values: Mapping["Atom", "Poly"]) -> "Poly":
        if self.free.isdisjoint(values):
            return self.poly
        if self.kind == "index":
            return values[self]
        values = {index: value for index, value in values.items() if index in self.free}
        if self.kind in BINDING and not union(values.values()).isdisjoint(self.name):
            raise Stuck("a substitution would capture a bound index")
        return Atom(self.kind, self.name, *(p.replace(values) for p in self.args)).poly


class Poly:
    """An immutable map from monomials to their coefficients, none of which is zero."""

    def __init__(self, terms: dict[Monomial, Number]) -> None:
        self.terms = terms

    @cached_property
    def _hash(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.terms == other.terms

    def __repr__(self) -> str:
        return self.key

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: "Poly | Number") -> "Poly":
        return add((self, other if isinstance(other, Poly) else number(other)))

    def __neg__(self) -> "Poly":
        return self * -1

    def __sub__(self, other: "Poly | Number") -> "Poly":
        return self + -other

    def __mul__(self, other: "Poly | Number") -> "Poly":
        if not isinstance(other, Poly):
            return Poly({m: c * other for m, c in self.terms.items()}) if other else ZERO
        tick(len(self.terms) * len(other.terms))
        parts = [_times(a, b, x * y) for a, x in self.terms.items() for b, y in other.terms.items()]
        return parts[0] if len(parts) == 1 else add(parts)

    def __pow__(self, exponent: int) -> "Poly":
        result = ONE
        for _ in range(exponent):
            result = result * self
        return result

    @cached_property
    def atoms(self) -> tuple[Atom, ...]:
        return tuple(dict.fromkeys(atom for monomial in self.terms for atom, _ in monomial))

    @cached_property
    def free(self) -> frozenset[Atom]:
        return union(self.atoms)

    @cached_property
    def key(self) -> str:
        return "+".join(f"{spell(m)}*{c}" for m, c in self.ordered)

    @cached_property
    def ordered(self) -> list[tuple[Monomial, Number]]:
        if any(map(is_too_long, self.terms.values())):
            raise Stuck("a number has too many digits")
        return sorted(self.terms.items(), key=lambda term: spell(term[0]))

    @property
    def offset(self) -> Number:
        """The constant term."""
        return self.terms.get(UNIT, 0)

    @property
    def is_number(self) -> bool:
        return not self.atoms

    @cached_property
    def is_integer(self) -> bool:
        """Whether its form shows that its value is an integer."""
        return all(
            c.denominator == 1 and all(a.is_integer and e > 0 and e.denominator == 1 for a, e in m)
            for m, c in self.terms.items()
        )

    @property
    def atom(self) -> Atom | None:
        """The atom that it consists of, if it is just that."""
        return self.atoms[0] if len(self.atoms) == 1 and self == self.atoms[0].poly else None

    def coefficient(self, atom: Atom) -> Number:
        """Of the term that is just this atom."""
        return self.terms.get(frozenset([(atom, 1)]), 0)

    def linear_in(self, atom: Atom) -> "tuple[Poly, Poly] | None":
        """a and b, if this is a * atom + b and neither holds the atom at any depth."""
        holding = {m: c for m, c in self.terms.items() if (atom, 1) in m}
        slope, rest = Poly({m - {(atom, 1)}: c for m, c in holding.items()}), self - Poly(holding)
        return None if atom in slope.walk() or atom in rest.walk() else (slope, rest)

    def slope(self, index: Atom) -> Number | None:
        """c, if this is c * index plus terms that are free of the index."""
        (linear,) = index.poly.terms
        others = (atom for monomial in self.terms if monomial != linear for atom, _ in monomial)
        return None if any(index in atom.free for atom in others) else self.terms.get(linear, 0)

    def solve(self, index: Atom) -> "Poly | None":
        """The value of the index that makes this zero, if its slope is 1 or -1."""
        slope = self.slope(index)
        return index.poly - self * slope if slope is not None and abs(slope) == 1 else None

    def map(self, image: Callable[[Atom, Number], "Poly | None"]) -> "Poly":
        """Replace each power of an atom by its image, or keep it where that is None."""
        parts, changed = [], False
        for monomial, coefficient in self.terms.items():
            images = {factor: new for factor in factors(monomial) if (new := image(*factor)) is not None}
            part = Poly({monomial.difference(images): coefficient})
            for new in images.values():
                part = part * new
            parts.append(part)
            changed = changed or bool(images)
        return add(parts) if changed else self

    def replace(self, values: Mapping[Atom, "Poly"]) -> "Poly":
        """Substitute for free indices. The result has the right value, but may not be in normal form."""
        if self.free.isdisjoint(values):
            return self
        return _replaced(self, frozenset(item for item in values.items() if item[0] in self.free))

    def walk(self) -> Iterator[Atom]:
        """Every atom, at any depth, in a repeatable order."""
        for atom in sorted(self.atoms, key=by_key):
            yield atom
            for argument in atom.args:
                yield from argument.walk()


@lru_cache(maxsize=2**14)
def _replaced(poly: Poly, items: frozenset[tuple[Atom, Poly]]) -> Poly:
    values = dict(items)
    return poly.map(lambda a, e: None if a.free.isdisjoint(values) else raised(a.replace(values), e))


def by_key(item: "Atom | Poly") -> str:
    return item.key


def union(items: Iterable[Atom | Poly]) -> frozenset[Atom]:
    """The indices that are free in any of the items."""
    return frozenset().union(*(item.free for item in items))


@lru_cache(maxsize=2**14)
def factors(monomial: Monomial) -> list[tuple[Atom, Number]]:
    return sorted(monomial, key=lambda factor: factor[0].key)


@lru_cache(maxsize=2**14)
def spell(monomial: Monomial) -> str:
    return "*".join(f"{atom.key}^{exponent}" for atom, exponent in factors(monomial))


def is_too_long(value: Number) -> bool:
    """Python refuses to print an integer of more than 4,300 digits."""
    return (abs(value.numerator) | value.denominator).bit_length() > MOST_BITS


def size_of(value: Number) -> Number:
    return -value if value < 0 else value


def tidy(value: Number) -> Number:
    return value.numerator if value.denominator == 1 else value


def over(a: Number, b: Number) -> Number:
    return tidy(Fraction(a, b))


def number(value: Number) -> Poly:
    return Poly({UNIT: tidy(value)} if value else {})


def term(monomial: Iterable[tuple[Atom, Number]]) -> Poly:
    return Poly({frozenset(monomial): 1})


def index(name: Any) -> Atom:
    return Atom("index", name)


ZERO, ONE = number(0), number(1)


def add(parts: Iterable[Poly]) -> Poly:
    terms: dict[Monomial, Number] = {}
    for part in parts:
        for monomial, coefficient in part.terms.items():
            terms[monomial] = terms.get(monomial, 0) + coefficient
    return Poly({monomial: tidy(coefficient) for monomial, coefficient in terms.items() if coefficient})


def multiply(parts: Iterable[Poly]) -> Poly:
    result = ONE
    for part in parts:
        result = part if result is ONE else result * part
    return result


def raised(base: Poly, exponent: Number) -> Poly:
    """A power, without simplifying it."""
    if base.atom is not None:
        return product_of({base.atom: exponent})
    if exponent >= 0 and exponent.denominator == 1:
        return base ** int(exponent)
    return Atom("pow", None, base, number(exponent)).poly


def _times(a: Monomial, b: Monomial, coefficient: Number) -> Poly:
    if not a or not b:
        return Poly({a or b: coefficient})
    exponents = dict(a)
    shared = False
    for atom, exponent in b:
        shared = shared or atom in exponents
        exponents[atom] = exponents.get(atom, 0) + exponent
    return product_of(exponents) * coefficient if shared else Poly({a | b: coefficient})


def product_of(exponents: Mapping[Atom, Number]) -> Poly:
    """The product of powers of atoms, with the powers that have a simpler form put into it."""
    kept, unfolded = [], []
    for atom, exponent in exponents.items():
        if exponent and atom.kind in _FOLDING:
            whole = exponent // 1
            if atom.kind == "prime" or (atom.kind == "group" and whole > 0):
                value = atom.args[0] ** whole if atom.args else number(Fraction(atom.name) ** whole)
                unfolded.append(value)
                exponent -= whole
            elif atom.kind == "abs" and whole > 1:
                unfolded.append(atom.args[0] ** (whole // 2 * 2))
                exponent -= whole // 2 * 2
            elif atom.kind in ("delta", "step"):
                exponent = 1
            elif atom.kind == "power" and atom.args[0] == -ONE:
                exponent %= 2
        if exponent:
            kept.append((atom, tidy(exponent)))
    return multiply([term(kept), *unfolded])


def clear_denominators(poly: Poly) -> tuple[Poly, dict[Atom, Number]]:
    """n and d with poly = n / d, where d is a product of powers of atoms that aren't zero."""
    below: dict[Atom, Number] = {}
    for monomial in poly.terms:
        for atom, exponent in monomial:
            if exponent < 0:
                below[atom] = max(below.get(atom, 0), -exponent)
    if not below:
        return poly, below
    tick(len(poly.terms) * len(below))
    scaled = []
    for monomial, coefficient in poly.terms.items():
        exponents = dict(below)
        for atom, exponent in monomial:
            exponents[atom] = exponents.get(atom, 0) + exponent
        scaled.append(product_of(exponents) * coefficient)
    return add(scaled), below


def is_zero(poly: Poly) -> bool:
    """Whether it is zero as a rational function of its atoms."""
    return not clear_denominators(poly)[0]
