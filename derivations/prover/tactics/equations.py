"""Showing that a Poly is zero."""

import contextlib
import itertools
from collections.abc import Iterator

from bellproof.derivations.prover.algebra import functions, rewriting
from bellproof.derivations.prover.algebra.context import Context
from bellproof.derivations.prover.algebra.facts import Fact, Split, bindings, landmarks
from bellproof.derivations.prover.algebra.terms import (
    Monomial,
    Poly,
    clear_denominators,
    is_zero,
    over,
    spell,
)
from bellproof.derivations.prover.tactics import smt
from bellproof.derivations.prover.tactics.situation import Situation, by_cases
from bellproof.derivations.prover.work import OutOfWork, Stuck, allowance, tick

ROUNDS = 4
PIECEWISE = ("abs", "max", "step", "delta", "whole")


def proves_zero(situation: Situation, goal: Poly) -> bool:
    attempts = [
        lambda case: by_algebra(case, goal),
        lambda case: _by_instances(case, goal),
        lambda case: by_algebra(case, goal, anywhere=True),
        lambda case: by_algebra(case, goal, eager=False),
        lambda case: _by_real_arithmetic(case, goal),
    ]
    for attempt in attempts:
        with contextlib.suppress(OutOfWork), allowance(250_000):
            if by_cases(situation, attempt):
                return True
        tick()
    return False


def by_algebra(situation: Situation, goal: Poly, anywhere: bool = False, eager: bool = True) -> bool:
    if not eager and not any(rule.atom.kind == "sum" for rule in situation.context().rules):
        return False
    context, goal = situation.settled(goal, anywhere, eager)
    if anywhere and len({p - p.offset for p in context.cuts.starts | context.cuts.stops}) < 3:
        return is_zero(goal)
    goal = clear_denominators(goal)[0]
    if not goal:
        return True
    functions.settle_deltas(context, goal)
    return _in_span(context, goal)


def _in_span(context: Context, goal: Poly) -> bool:
    """Whether the goal is a linear combination of the equations, each multiplied and summed somehow.

    If not, and an equation would have fitted the goal itself but for an end of its range, that end is a case.
    """
    equations = [fact for fact in context.facts if fact.relation == "="]
    basis: dict[Monomial, Poly] = {}
    splits: list[Split] = []
    frontier, seen, wanted = [monomial for monomial, _ in goal.ordered], set(goal.terms), goal
    for number in range(ROUNDS):
        found = []
        for zero in _zeros(context, frontier, equations, [] if number else splits):
            if not number and _is_multiple(context, zero, wanted):
                return True
            found += [monomial for monomial, _ in zero.ordered if monomial not in seen]
            seen.update(zero.terms)
            if zero := _reduced(zero, basis):
                basis[max(zero.terms, key=spell)] = zero
                if is_zero(goal := _reduced(goal, basis)):
                    return True
        frontier = found
    if splits:
        raise splits[0]
    return False


def _is_multiple(context: Context, zero: Poly, goal: Poly) -> bool:
    """Whether it is the goal times something that isn't 0, as a balance equation is once it is summed."""
    for atom in (atom for atom in goal.atoms if atom.kind == "sum" and atom in zero.atoms):
        ours, theirs = goal.linear_in(atom), zero.linear_in(atom)
        if (
            ours
            and theirs
            and is_zero(goal * theirs[0] - zero * ours[0])
            and 0 not in context.sign(theirs[0])
        ):
            return True
    return False


def _zeros(
    context: Context, targets: list[Monomial], equations: list[Fact], splits: list[Split]
) -> Iterator[Poly]:
    for target, fact in itertools.product(targets, equations):
        for lead, _ in fact.poly.ordered:
            try:
                yield from rewriting.consequences(context, target, fact, lead)
            except Split as split:
                splits.append(split)
            except Stuck:
                continue


def _reduced(poly: Poly, basis: dict[Monomial, Poly]) -> Poly:
    tick(len(basis) // 4)
    for pivot, row in basis.items():
        if pivot in poly.terms:
            tick(len(row.terms))
            poly = poly - row * over(poly.terms[pivot], row.terms[pivot])
    return poly


def _by_instances(situation: Situation, goal: Poly) -> bool:
    """Solve the equations at the goal's own entries: that reaches inside denominators and exponents."""
    tried: set[Fact] = set()
    for _ in range(2):
        context, normal = situation.settled(goal)
        targets = landmarks(normal)
        more = []
        for fact in (
            fact for fact in situation.facts if fact.relation == "=" and fact.solved_for and fact.indices
        ):
            for binding in bindings(Fact((fact.solved_for or functions.E).poly, "=", fact.indices), targets):
                instance = fact.at(binding)
                with contextlib.suppress(Split):
                    if instance not in tried and all(
                        context.entails(context.normal(p)) for p in instance.guards
                    ):
                        tried.add(instance)
                        more.append(Fact(instance.poly, "=", solved_for=fact.solved_for))
        if not more:
            return False
        situation = situation.assuming(*more)
        if by_cases(situation, lambda case: by_algebra(case, goal)):
            return True
    return False


def _by_real_arithmetic(situation: Situation, goal: Poly) -> bool:
    context, goal = situation.settled(goal)
    worthwhile = context.facts or any(atom.kind in PIECEWISE for atom in goal.walk())
    return bool(worthwhile) and smt.follows(situation, context, goal, "=")
