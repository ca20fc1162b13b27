"""Induction on a size or an index, upwards from its least value or downwards from its greatest.

The hypotheses stay as they are, about the final value n. Only the claim is restated, at each m on the way
to n, and it must be shown to be defined there before it may be assumed.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bellproof.derivations.prover.algebra.facts import Fact, quantified
from bellproof.derivations.prover.algebra.terms import BINDING, Atom, Poly, by_key, is_zero, union
from bellproof.derivations.prover.tactics.equations import proves_zero
from bellproof.derivations.prover.tactics.inequalities import proves_sign
from bellproof.derivations.prover.tactics.series import proves_limit
from bellproof.derivations.prover.tactics.situation import Situation, by_cases
from bellproof.derivations.prover.work import OutOfWork, allowance, tick


@dataclass(frozen=True)
class Goal:
    """`poly relation 0`, which is defined where its conditions hold."""

    poly: Poly
    relation: str
    conditions: tuple[Fact, ...] | None = ()
    """None if some condition has no form as a Fact, which rules induction out."""

    def at(self, n: Atom, value: Poly) -> "Goal":
        conditions = tuple(fact.at({n: value}) for fact in self.conditions or ())
        return Goal(self.poly.replace({n: value}), self.relation, conditions)


def proves(situation: Situation, goal: Goal, inductions: int = 2) -> bool:
    """Directly or by induction. Each way gets a little work before any gets a lot."""
    ways = [functools.partial(_directly, situation, goal.poly, goal.relation)]
    if goal.conditions is not None and inductions:
        schemes = _schemes(situation, goal.poly)
        ways += [functools.partial(_by_induction, situation, goal, *each, inductions - 1) for each in schemes]
    used = len(situation.methods)
    for work in (15_000 if goal.relation == "=" else 60_000, 400_000):
        unfinished = []
        for way in ways:
            del situation.methods[used:]
            try:
                with allowance(work if way.func is _directly else max(work, 45_000)):
                    if way():
                        return True
            except OutOfWork:
                tick()
                unfinished.append(way)
        ways = unfinished
    return False


def _directly(situation: Situation, poly: Poly, relation: str) -> bool:
    if proves_limit(situation, poly, relation):
        return True
    return proves_zero(situation, poly) if relation == "=" else proves_sign(situation, poly, relation)


def _schemes(situation: Situation, poly: Poly) -> Iterator[tuple[Atom, Poly, int]]:
    """An index, a value to start from, and a direction."""
    atoms = list(poly.walk())
    in_limits = union(p for atom in atoms if atom.kind in BINDING for p in atom.args[1:])
    in_exponents = union(atom.args[1] for atom in atoms if atom.kind in ("pow", "power"))
    recursive = {
        f.solved_for.name for f in situation.facts if f.indices and f.solved_for and f.relation == "="
    }
    recursive |= {
        name for f in situation.facts for name in f.families if sum(a.name == name for a in f.patterns) > 1
    }
    in_subscripts = union(atom for atom in atoms if atom.name in recursive)
    constraints = [*situation.constraints, *(_constraint(fact) for fact in situation.facts)]
    totals = [atom for fact in situation.facts for atom in fact.poly.walk() if atom.kind == "sum"]
    fixed = union(p for atom in totals for p in atom.args[1:])  # a total over 1..K says nothing of 1..m
    candidates = poly.free & (
        (in_limits - fixed if situation.introduced == 0 else in_limits) | in_exponents | in_subscripts
    )
    for step in (1, -1):
        for n in sorted(candidates, key=lambda n: (n not in in_subscripts, n.key)):
            ends = {n.poly - p * step for p in constraints if p is not None and p.slope(n) == step}
            nearest = sorted(
                ends, key=lambda end: (end.free.isdisjoint(poly.free), -step * end.offset, end.key)
            )
            yield from ((n, end, step) for end in nearest[:2])


def _constraint(fact: Fact) -> Poly | None:
    ordering = fact.is_ground and fact.poly.is_integer and fact.relation in (">=", ">")
    return fact.poly - int(fact.relation == ">") if ordering else None


def _by_induction(situation: Situation, goal: Goal, n: Atom, first: Poly, step: int, inductions: int) -> bool:
    case, (m,) = situation.new_indices(1)
    case = case.assuming(constraints=[(m.poly - first) * step, (n.poly - m.poly) * step - 1])
    moving = [fact for fact in goal.conditions or () if n in union([fact.poly, *fact.guards])]
    if not all(_holds(case, fact.at({n: m.poly})) for fact in moving):
        return _from_next(situation, goal, n, first, step, inductions)
    base, before, after = (goal.at(n, value) for value in (first, m.poly, m.poly + step))
    if not proves(situation.assuming(*base.conditions or ()), base, inductions):
        return False
    situation.methods.append(f"induction on {n.name}" + " from the top down" * (step < 0))
    case = case.assuming(*before.conditions or (), *after.conditions or ())
    if goal.relation == "=" and _is_plainly_zero(case, after.poly - before.poly):
        return True
    assumption = _generalised(case, before.poly, goal.relation, union([first, n, m]))
    if assumption.indices and proves(case.assuming(assumption), after, 0):
        return True
    return proves(case.assuming(Fact(before.poly, goal.relation)), after, inductions)


def _is_plainly_zero(situation: Situation, poly: Poly) -> bool:
    return by_cases(situation, lambda case: is_zero(case.settled(poly)[1]))


def _from_next(situation: Situation, goal: Goal, n: Atom, first: Poly, step: int, inductions: int) -> bool:
    """Where the conditions rule the first value out, as 1 / (n - 1) does, begin one further on."""
    at_first = situation.assuming(constraints=[(first - n.poly) * step])
    if not by_cases(at_first, lambda case: case.context() is None):
        return False
    return _by_induction(situation, goal, n, first + step, step, inductions)


def _holds(situation: Situation, fact: Fact) -> bool:
    case, indices = situation.new_indices(len(fact.indices))
    instance = fact.at({old: new.poly for old, new in zip(fact.indices, indices, strict=True)})
    if not all(guard.is_integer for guard in instance.guards):
        return False
    return _directly(case.assuming(constraints=instance.guards), instance.poly, instance.relation)


def _generalised(situation: Situation, claim: Poly, relation: str, fixed: frozenset[Atom]) -> Fact:
    """The claim at m, for all values of the indices about which nothing is assumed but their ranges."""
    spoken_of = union(p for fact in situation.facts for p in (fact.poly, *fact.guards))
    tied = union(p for p in situation.constraints if not p.free.isdisjoint(fixed))
    others = sorted(claim.free - spoken_of - tied - fixed, key=by_key)
    indices = quantified(len(others))
    guards = tuple(p for p in sorted(situation.constraints, key=by_key) if not p.free.isdisjoint(others))
    renaming = {old: new.poly for old, new in zip(others, indices, strict=True)}
    return replace(Fact(claim, relation, (), guards).at(renaming), indices=indices)
