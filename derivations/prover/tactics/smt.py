"""Real arithmetic by z3, with each atom a variable about which a few true things are said."""

import contextlib
import functools
import itertools
import operator
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import sympy

from bellproof.derivations.prover import constants, reals
from bellproof.derivations.prover.algebra import domains, functions, signs
from bellproof.derivations.prover.algebra.context import Context
from bellproof.derivations.prover.algebra.facts import Fact, Split, quantified
from bellproof.derivations.prover.algebra.reading import written
from bellproof.derivations.prover.algebra.terms import (
    BINDING,
    ONE,
    ZERO,
    Atom,
    Monomial,
    Number,
    Poly,
    add,
    by_key,
    factors,
    term,
)
from bellproof.derivations.prover.tactics.situation import Situation
from bellproof.derivations.prover.work import Stuck, tick

MOST_FACTS, ROUNDS = 120, 3
MOST_EXPONENTIALS, MOST_LOGARITHMS, MOST_EXPANDED = 7, 6, 2
HIGHEST_POWER = 40
RULED_OUT = {-1: operator.ge, 0: operator.ne, 1: operator.le}
CONSTANT = ("e", "prime", "log", "call", "power", "group")


def follows(situation: Situation, context: Context, goal: Poly, relation: str) -> bool:
    """Whether `goal relation 0` follows from the facts and from what the atoms mean."""
    context, known = _gather(situation, context, goal)
    translation = _Translation(context)
    assertions = [reals.relate(translation.poly(poly), r) for poly, r in known]
    assertions += [translation.poly(p) >= 0 for p in sorted(context.constraints, key=by_key)]
    denial = reals.z3().Not(reals.relate(translation.poly(goal), relation))
    translation.relate_transcendentals()
    if reals.solve([*assertions, *translation.axioms, denial], translation.space) is False:
        situation.methods.append("real arithmetic (z3)")
        return True
    return False


def visible(poly: Poly) -> list[Atom]:
    """The atoms that aren't inside a sum, product or maximum."""
    found = []
    for atom in sorted(poly.atoms, key=by_key):
        found.append(atom)
        if atom.kind not in BINDING:  # whose range may be empty, so that nothing in it need be defined
            found.extend(inner for argument in atom.args for inner in visible(argument))
    return list(dict.fromkeys(found))


def _gather(situation: Situation, context: Context, goal: Poly) -> tuple[Context, list[tuple[Poly, str]]]:
    """Instances of the facts near the goal, and what each maximum and sum says about its terms."""
    known: dict[tuple[Poly, str], None] = dict.fromkeys(
        (f.poly, f.relation) for f in context.facts if f.is_ground
    )
    met: set[Atom] = set()

    def note(poly: Poly, relation: str) -> None:
        if len(known) < MOST_FACTS:
            with contextlib.suppress(Split, Stuck):
                known[context.normal(poly), relation] = None

    for _ in range(ROUNDS):
        count = len(known)
        atoms = list(dict.fromkeys(atom for poly in (goal, *(p for p, _ in known)) for atom in visible(poly)))
        for atom in (atom for atom in atoms if atom.kind in ("max", "sum") and atom not in met):
            met.add(atom)
            indices = quantified(len(atom.name))
            guards, body = domains.opened_as(atom, indices)
            if atom.kind == "max" or -1 not in context.inside(indices, guards).sign(body):
                context = context.but(
                    facts=(*context.facts, Fact(atom.poly - body, ">=", indices, tuple(guards)))
                )
            if atom.kind == "max":
                situation, best = situation.new_indices(1)
                limits, attained = domains.opened_as(atom, best)
                context = context.but(constraints=context.constraints.union(limits))
                note(atom.poly - attained, "=")
                atoms += visible(attained)
        for instance in signs.instances(context, add(atom.poly for atom in atoms)):
            note(*instance)
        if len(known) == count:
            break
    for gap in _between_sums(context, [*atoms, *context.values]):
        note(gap, ">=")
    return context, list(known)


def _between_sums(context: Context, atoms: list[Atom]) -> Iterator[Poly]:
    """What isn't negative, among the sums and maxima over one range.

    By Cauchy-Schwarz, sum(a) sum(b) - sum(c) ** 2 where a b = c ** 2. And sum(1) max(f) - sum(f).
    """
    ranges: dict[tuple[Poly, ...], list[Atom]] = {}
    for atom in (atom for atom in atoms if atom.kind in ("sum", "max") and len(atom.name) == 1):
        ranges.setdefault(atom.args[1:], []).append(atom)
    for first, *others in ranges.values():
        indices, limits, _ = domains.opened(context, first)
        bodies = {atom: domains.opened_as(atom, indices)[1] for atom in (first, *others)}
        totals = {body: atom.poly for atom, body in bodies.items() if atom.kind == "sum"}
        totals[ONE] = Atom("sum", first.name, ONE, *first.args[1:]).poly
        squares = {c * c: total for c, total in totals.items()}
        for a, b in itertools.combinations(totals, 2):
            if a * b in squares and all(-1 not in context.inside(indices, limits).sign(p) for p in (a, b)):
                yield totals[a] * totals[b] - squares[a * b] ** 2
        for atom, body in bodies.items():
            for side in (1, -1):
                if atom.kind == "max" and body * side in totals:
                    yield totals[ONE] * atom.poly - totals[body * side] * side


class _Translation:
    def __init__(self, context: Context) -> None:
        self.context, self.z3 = context, reals.z3()
        self.space = self.z3.Context()
        self.variables: dict[Any, Any] = {}
        self.translated: dict[Poly, Any] = {ZERO: self.number(0)}
        self.axioms: list[Any] = []
        self.exponentials: dict[Monomial, Poly] = {frozenset(): ZERO}
        self.logarithms: list[Atom] = []

    def number(self, value: Number) -> Any:
        return self.z3.RealVal(str(value), self.space)

    def poly(self, poly: Poly) -> Any:
        tick(5 * len(poly.terms))
        if poly not in self.translated:
            parts = [self.term(*each) for each in poly.ordered]
            self.translated[poly] = functools.reduce(operator.add, parts)
        return self.translated[poly]

    def term(self, monomial: Monomial, coefficient: Number) -> Any:
        growing = {(atom, e): x * e for atom, e in monomial if (x := exponent_of(atom)) is not None}
        if len(self.exponentials) < MOST_EXPONENTIALS:
            self.exponentials[frozenset(growing)] = add(growing.values())
        scale = [] if monomial and coefficient == 1 else [self.number(coefficient)]
        return functools.reduce(operator.mul, scale + [self.power(*factor) for factor in factors(monomial)])

    def power(self, atom: Atom, exponent: Number) -> Any:
        if max(abs(exponent.numerator), exponent.denominator) > HIGHEST_POWER:
            raise Stuck("a power is too high for real arithmetic")
        root = self.variable((atom, Fraction(1 if exponent > 0 else -1, exponent.denominator)))
        return functools.reduce(operator.mul, [root] * abs(exponent.numerator))

    def variable(self, key: tuple[Atom, Fraction]) -> Any:
        if key not in self.variables:
            x = self.variables[key] = self.z3.Real(f"x{len(self.variables)}", self.space)
            atom, exponent = key
            if exponent < 0:
                self.axioms.append(x * self.variable((atom, -exponent)) == 1)
            elif exponent < 1:
                self.axioms += [x >= 0, self.z3.Product([x] * exponent.denominator) == self.power(atom, 1)]
            else:
                self.describe(atom, x)
        return self.variables[key]

    def describe(self, atom: Atom, x: Any) -> None:
        z3, kind, possible = self.z3, atom.kind, self.context.sign(atom.poly)
        self.axioms += [RULED_OUT[sign](x, 0) for sign in sorted(signs.ANY - possible)]
        if kind in ("group", "abs"):
            p = self.poly(atom.args[0])
            self.axioms.append(x == (p if kind == "group" else z3.Abs(p)))
        elif kind in ("step", "delta"):
            p = self.poly(atom.args[0])
            self.axioms.append(z3.If(p > 0 if kind == "step" else p == 0, x == 1, x == 0))
        elif kind == "prime":
            self.axioms.append(x == atom.name)
        elif all(a.kind in CONSTANT for a in atom.poly.walk()) and (
            ends := constants.enclosure(written(atom.poly))
        ):
            self.axioms += [x >= self.number(ends[0]), x <= self.number(ends[1])]
        if kind == "log" and len(self.logarithms) < MOST_LOGARITHMS:
            self.logarithms.append(atom)
        elif kind in ("power", "pow") and exponent_of(atom) is None:
            base, exponent = map(self.poly, atom.args)
            if self.context.sign(atom.args[0]) == {1}:
                logarithm = functions.log(self.context, atom.args[0])
                self.exponentials[frozenset([(atom, 1)])] = atom.args[1] * logarithm
            self.axioms += [
                z3.Implies(z3.And(base >= 0, base <= 1, exponent >= 0), x <= 1),
                z3.Implies(z3.And(base >= 0, base <= 1, exponent >= 1), x <= base),
                z3.Implies(z3.And(base >= 1, exponent >= 1), x >= base),
                z3.Implies(z3.And(base >= 1, exponent >= 0), x >= 1),
            ]
        elif atom.name in (sympy.sin, sympy.cos):
            sine, cosine = (self.power(Atom("call", f, *atom.args), 1) for f in (sympy.sin, sympy.cos))
            self.axioms.append(sine * sine + cosine * cosine == 1)
        elif atom.name in (sympy.floor, sympy.ceiling):
            p = self.poly(atom.args[0])
            gap = p - x if atom.name is sympy.floor else x - p
            self.axioms += [gap >= 0, gap < 1]

    def relate_transcendentals(self) -> None:
        """exp is convex, so it lies above each of its tangents; a logarithm is the same curve, mirrored.

        Where there are few of them, each is also compared with its Taylor polynomials.
        """
        z3 = self.z3
        for exponent in list(self.exponentials.values()):
            self.poly(exponent)  # which may bring in more of them
        points = [(self.poly(x), self.poly(term(m))) for m, x in list(self.exponentials.items())]
        expanded = len(points[1:] + self.logarithms) <= MOST_EXPANDED
        for x, y in points[1:] if expanded else ():
            self.axioms += [
                y >= 1 + x + x * x / 2 + x * x * x / 6,
                z3.Implies(x <= 0, y <= 1 + x + x * x / 2),
                z3.Implies(x <= 1, y <= 1 + x + x * x),
            ]
        for atom in list(self.logarithms):
            (argument,) = atom.args
            x, y = self.poly(atom.poly), self.poly(argument)
            y = z3.Abs(y) if -1 in self.context.sign(argument) else y
            points.append((x, y))
            if argument.atom and argument.is_integer and self.context.sign(argument) == {1}:
                points.append((-x, self.power(argument.atom, -1)))
            if expanded:
                u = y - 1
                self.axioms += [
                    z3.Implies(u >= 0, x >= u - u * u / 2),
                    z3.Implies(3 * y >= 1, x >= u - u * u),
                ]
            self.axioms.append(y > 0)
        for (x, y), (u, v) in itertools.permutations(points, 2):
            self.axioms += [y >= (tangent := v * (1 + x - u)), z3.Implies(x != u, y > tangent)]


def exponent_of(atom: Atom) -> Poly | None:
    """x, if the atom is exp(x)."""
    if atom is functions.E:
        return ONE
    return atom.args[1] if atom.kind == "power" and atom.args[0] == functions.E.poly else None
