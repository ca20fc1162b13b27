"""Real arithmetic by z3, with each atom a variable about which a few true things are said."""

import contextlib
import itertools
from fractions import Fraction
from typing import Any

import sympy

from bellproof.derivations.prover import constants, reals
from bellproof.derivations.prover.algebra import domains, functions, signs
from bellproof.derivations.prover.algebra.context import Context
from bellproof.derivations.prover.algebra.facts import Fact, Split, is_closed, quantified
from bellproof.derivations.prover.algebra.reading import written
from bellproof.derivations.prover.algebra.terms import (
    ZERO,
    Atom,
    Monomial,
    Number,
    Poly,
    add,
    factors,
    number,
    term,
)
from bellproof.derivations.prover.tactics.situation import Situation
from bellproof.derivations.prover.work import Stuck, tick

MOST_FACTS = 120
CONSTANT = ("e", "prime", "log", "call", "power", "group")


def follows(situation: Situation, context: Context, goal: Poly, relation: str) -> bool:
    """Whether `goal relation 0` follows from the facts and from what the atoms mean."""
    context, known = _gather(situation, context, goal)
    translation = _Translation(context)
    assertions = [reals.relate(translation.poly(poly), r) for poly, r in known]
    assertions += [
        translation.poly(constraint) >= 0 for constraint in sorted(context.constraints, key=lambda p: p.key)
    ]
    denial = reals.z3().Not(reals.relate(translation.poly(goal), relation))
    translation.relate_transcendentals()
    if reals.solve([*assertions, *translation.axioms, denial], translation.space) is False:
        situation.methods.append("real arithmetic (z3)")
        return True
    return False


def visible(poly: Poly) -> list[Atom]:
    """The atoms that aren't inside a sum, product or maximum."""
    return [a for a in dict.fromkeys(poly.walk()) if not any(map(is_closed, a.free))]


def _gather(situation: Situation, context: Context, goal: Poly) -> tuple[Context, list[tuple[Poly, str]]]:
    """Instances of the facts near the goal, and what each maximum and sum says about its terms."""
    known: dict[tuple[Poly, str], None] = dict.fromkeys(
        (f.poly, f.relation) for f in context.facts if f.is_ground
    )
    met: set[Atom] = set()
    for _ in range(3):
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
                with contextlib.suppress(Split, Stuck):
                    known[atom.poly - context.normal(attained), "="] = None
                    atoms += visible(attained)
        for instance, relation in signs.instances(context, add(atom.poly for atom in atoms)):
            if len(known) < MOST_FACTS:
                with contextlib.suppress(Split, Stuck):
                    known[context.normal(instance), relation] = None
    return context, list(known)


class _Translation:
    def __init__(self, context: Context) -> None:
        self.context, self.z3 = context, reals.z3()
        self.space = self.z3.Context()
        self.variables: dict[Any, Any] = {}
        self.axioms: list[Any] = []
        self.exponentials: dict[Monomial, Poly] = {frozenset(): ZERO}
        self.logarithms: list[Atom] = []

    def number(self, value: Number) -> Any:
        return self.z3.RealVal(str(value), self.space)

    def poly(self, poly: Poly) -> Any:
        tick(5 * len(poly.terms))
        total = self.number(0)
        for monomial, coefficient in poly.ordered:
            value = self.number(coefficient)
            for atom, exponent in factors(monomial):
                value = value * self.power(atom, exponent)
            total = total + value
            growing = frozenset(factor for factor in monomial if _exponent(factor[0]) is not None)
            if growing and len(self.exponentials) < 7:
                self.exponentials[growing] = add((_exponent(atom) or ZERO) * e for atom, e in growing)
        return total

    def power(self, atom: Atom, exponent: Number) -> Any:
        if abs(exponent.numerator) > 40 or exponent.denominator > 40:
            raise Stuck("a power is too high for real arithmetic")
        root = self.variable((atom, Fraction(1 if exponent > 0 else -1, exponent.denominator)))
        return self.z3.Product([root] * abs(exponent.numerator))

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
        self.axioms += [{-1: x >= 0, 0: x != 0, 1: x <= 0}[sign] for sign in sorted(signs.ANY - possible)]
        if kind in ("group", "abs", "step", "delta"):
            p = self.poly(atom.args[0])
            one, zero = self.number(1), self.number(0)
            forms = {
                "group": p,
                "abs": z3.If(p < 0, -p, p),
                "step": z3.If(p > 0, one, zero),
                "delta": z3.If(p == 0, one, zero),
            }
            self.axioms.append(x == forms[kind])
        elif kind == "prime":
            self.axioms.append(x == atom.name)
        elif all(a.kind in CONSTANT for a in atom.poly.walk()) and (
            ends := constants.enclosure(written(atom.poly))
        ):
            self.axioms += [x >= self.number(ends[0]), x <= self.number(ends[1])]
        if kind == "log" and len(self.logarithms) < 6:
            self.logarithms.append(atom)
        elif kind in ("power", "pow") and _exponent(atom) is None:
            base, exponent = map(self.poly, atom.args)
            if kind == "power" and self.context.sign(atom.args[0]) == {1}:
                logarithm = functions.log(self.context, atom.args[0])
                self.exponentials[frozenset([(atom, 1)])] = atom.args[1] * logarithm
            self.axioms += [
                z3.Implies(z3.And(base >= 0, base <= 1, exponent >= 0), x <= 1),
                z3.Implies(z3.And(base >= 0, base <= 1, exponent >= 1), x <= base),
                z3.Implies(z3.And(base >= 1, exponent >= 1), x >= base),
                z3.Implies(z3.And(base >= 1, exponent >= 0), x >= 1),
            ]
        elif kind == "call" and atom.name in (sympy.sin, sympy.cos):
            sine, cosine = (self.power(Atom("call", f, *atom.args), 1) for f in (sympy.sin, sympy.cos))
            self.axioms.append(sine * sine + cosine * cosine == 1)
        elif kind == "whole" and atom.name in (sympy.floor, sympy.ceiling):
            gap = (self.poly(atom.args[0]) - x) * (1 if atom.name is sympy.floor else -1)
            self.axioms += [gap >= 0, gap < 1]

    def relate_transcendentals(self) -> None:
        """exp is convex, so it lies above each of its tangents; a logarithm is the same curve, mirrored."""
        z3 = self.z3
        for exponent in list(self.exponentials.values()):
            self.poly(exponent)  # which may bring in more of them
        points = [(self.poly(x), self.poly(term(m))) for m, x in list(self.exponentials.items())]
        for argument, value in [(atom.args[0], atom.poly) for atom in self.logarithms]:
            p = self.poly(argument)
            points.append((self.poly(value), z3.If(p < 0, -p, p) if -1 in self.context.sign(argument) else p))
            self.axioms.append(p != 0)
            if argument.is_integer and self.context.sign(argument) == {1} and argument.atom:
                points.append((-self.poly(value), self.power(argument.atom, -1)))
        for (x, y), (u, v) in itertools.permutations(points, 2):
            self.axioms += [y >= v * (1 + x - u), z3.Implies(x != u, y > v * (1 + x - u))]


def _exponent(atom: Atom) -> Poly | None:
    """x, if the atom is exp(x)."""
    if atom is functions.E:
        return number(1)
    return atom.args[1] if atom.kind == "power" and atom.args[0] == functions.E.poly else None
