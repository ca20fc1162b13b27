"""What may be assumed in one case of a proof, and how that becomes a Context."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from bellproof.derivations.prover.algebra import domains, factoring, functions, integers, ranges, signs
from bellproof.derivations.prover.algebra.context import Context
from bellproof.derivations.prover.algebra.facts import SIGNS, Fact, Split, quantified
from bellproof.derivations.prover.algebra.ranges import NO_CUTS, Cuts
from bellproof.derivations.prover.algebra.rewriting import Rule
from bellproof.derivations.prover.algebra.terms import (
    ZERO,
    Atom,
    Poly,
    by_key,
    clear_denominators,
    index,
    is_zero,
    over,
    term,
)
from bellproof.derivations.prover.work import Stuck, tick

MOST_NESTED_CASES = 12


class Contradiction(Exception):
    """The case can't occur."""


@dataclass(frozen=True, eq=False)
class Situation:
    constraints: frozenset[Poly] = frozenset()
    facts: tuple[Fact, ...] = ()
    """As they were stated, not in normal form."""
    cases: tuple[Fact, ...] = ()
    """Those of the facts that say which case this is. The others may need them to be normalised."""
    introduced: int = 0
    """How many indices the proof has named so far."""
    methods: list[str] = field(default_factory=list)
    """What the proof has used, for its last line. Cases share one list."""
    contexts: dict[Any, Context] = field(default_factory=dict, init=False)

    def assuming(self, *facts: Fact, constraints: Iterable[Poly] = ()) -> "Situation":
        return replace(self, facts=self.facts + facts, constraints=self.constraints.union(constraints))

    def new_indices(self, count: int) -> tuple["Situation", list[Atom]]:
        names = [index(f"n{self.introduced + n}") for n in range(count)]
        return replace(self, introduced=self.introduced + count), names

    def context(self, cuts: Cuts = NO_CUTS, eager: bool = True) -> Context:
        """With `eager`, an equation that gives the value of a sum always replaces that sum."""
        if (cuts, eager) not in self.contexts:
            self.contexts[cuts, eager] = _build(self, cuts, eager)
        return self.contexts[cuts, eager]

    def settled(self, goal: Poly, anywhere: bool = False, eager: bool = True) -> tuple[Context, Poly]:
        """The goal in normal form, with its ranges and those of the facts cut so that they agree."""
        context, cuts = self.context(eager=eager), Cuts(anywhere=anywhere)
        goal = context.normal(goal)
        for _ in range(4):
            if is_zero(goal):
                break
            known = [*(fact.poly for fact in context.facts), *(atom.poly for atom in context.values)]
            wider = cuts.including([goal, *known, *context.values.values()], quantified(8))
            if wider == cuts or not wider.matter:
                break
            cuts = wider
            context = self.context(cuts, eager)
            goal = context.normal(goal)
        return context, goal


Tactic = Callable[[Situation], bool]


def by_cases(situation: Situation, tactic: Tactic, depth: int = 0) -> bool:
    """Whether the tactic succeeds in each of the cases that it asks to have told apart."""
    tick(20)
    try:
        return tactic(situation)
    except Contradiction:
        return True
    except Stuck:
        return False
    except Split as split:
        poly, kind = split.poly, split.kind
    if depth > MOST_NESTED_CASES or any(isinstance(i.name, str) and i.name[0] != "n" for i in poly.free):
        return False
    if kind == "integer":
        cases = [situation.assuming(constraints=[side]) for side in (poly, -poly - 1)]
    else:
        sides = (
            [Fact(poly, "!="), Fact(poly, "=")] if kind == "zero" else [Fact(poly, ">"), Fact(-poly, ">=")]
        )
        cases = [replace(situation.assuming(side), cases=(*situation.cases, side)) for side in sides]
    situation.methods.append("taking the cases apart")
    return all(by_cases(case, tactic, depth + 1) for case in cases)


def _build(situation: Situation, cuts: Cuts, eager: bool) -> Context:
    context = _with_constraints(Context(cuts=cuts), situation.constraints)
    simplest_first = sorted(situation.facts, key=lambda fact: sum(1 for _ in fact.poly.walk()))
    bounds = [fact for fact in simplest_first if fact.relation != "=" or fact.poly.is_integer]
    for fact in dict.fromkeys([*situation.cases, *bounds]):
        context = _with_facts(context, _normal_facts(context, fact))
    before = context
    equations = []
    for fact in (fact for fact in situation.facts if fact.relation == "="):
        if _is_definition(context, fact):
            context = context.but(rules=(*context.rules, Rule(fact, fact.solved_for or functions.E)))
        else:
            equations.append(fact)
    for fact in sorted(equations, key=lambda fact: (fact not in situation.cases, not fact.is_ground)):
        for normal in _normal_facts(context, fact):
            bounds += _each_term_bounded(context, normal)
            if normal.is_ground and (solved := _solve(context, normal.poly, fact.solved_for)):
                bounds += [Fact(*known) for known in signs.instances(context, solved[0].poly)]
                context = context.but(values={**context.values, solved[0]: solved[1]})
            elif eager and (total := _only_sum(normal.poly)):
                context = context.but(rules=(*context.rules, Rule(normal, total)))
            else:
                cleared = clear_denominators(normal.poly)[0] if normal.is_ground else normal.poly
                context = _with_facts(context, [replace(normal, poly=cleared)])
    if context is not before:
        for fact in dict.fromkeys([*bounds, *(fact for fact in context.facts if fact.relation == "=")]):
            context = _with_facts(context, _normal_facts(context, fact))
    return context


def _with_constraints(context: Context, constraints: Iterable[Poly]) -> Context:
    """Add constraints, and eliminate any index that they pin down."""
    known = context.constraints.union(constraints)
    if integers.impossible(known):
        raise Contradiction
    context = context.but(constraints=known)
    for constraint in sorted(known, key=by_key):
        if integers.entails(known, -constraint):
            zero = context.normal(constraint)
            for i in sorted(zero.free, key=by_key, reverse=True):
                if (value := zero.solve(i)) is not None:
                    context = context.but(values={**context.values, i: value})
                    break
    return context


def _with_facts(context: Context, facts: Iterable[Fact]) -> Context:
    for fact in facts:
        if fact in context.facts:
            continue
        poly, relation = fact.poly, fact.relation
        if fact.is_ground and context.sign(poly).isdisjoint(SIGNS[relation]):
            raise Contradiction
        if poly.is_number:
            continue
        if fact.is_ground and poly.is_integer:
            if relation == "!=":
                context.decide(poly - 1) or context.decide(-poly - 1)
            else:
                sides = {"=": [poly, -poly], ">=": [poly], ">": [poly - 1]}[relation]
                context = _with_constraints(context, sides)
        context = context.but(facts=(*context.facts, fact, *_parts(context, fact)))
    return context


def _parts(context: Context, fact: Fact) -> Iterator[Fact]:
    """The factors of what isn't zero aren't zero, and |x| <= c bounds x on both sides."""
    if fact.relation in ("!=", ">"):
        for atom in factoring.factored(fact.poly)[1]:
            if (value := atom.args[0] if atom.kind == "abs" else factoring.value_of(atom)) != fact.poly:
                yield replace(fact, poly=value, relation="!=")
    for monomial, coefficient in fact.poly.ordered if fact.relation in (">", ">=") else ():
        if coefficient < 0 and (size := term(monomial).atom) and size.kind == "abs":
            for side in (1, -1):
                yield replace(fact, poly=fact.poly + (size.args[0] * side - size.poly) * coefficient)
            rest = fact.poly - size.poly * coefficient
            if rest.free.isdisjoint(fact.indices) and domains.is_inhabited(
                context, fact.indices, fact.guards
            ):
                yield Fact(rest, fact.relation)


def _normal_facts(context: Context, fact: Fact) -> list[Fact]:
    """The fact in normal form, split where its range has to be. What can't be normalised is forgotten."""
    with contextlib.suppress(Stuck):
        guards = [context.normal(guard) for guard in fact.guards]
        if not all(guard.is_integer for guard in guards) or integers.impossible(
            context.constraints.union(guards)
        ):
            return []
        for i in (i for i in fact.indices if i not in fact.poly.free):
            if (found := integers.limits(guards, i)) is not None:
                guards, fact = found[2], replace(fact, indices=tuple(j for j in fact.indices if j is not i))
        own = [guard for guard in guards if not guard.free.isdisjoint(fact.indices)]
        if not all(context.decide(guard) for guard in guards if guard not in own):
            return []
        try:
            poly = context.inside(fact.indices, own).normal(fact.poly)
        except Split as split:
            if split.poly.free.isdisjoint(fact.indices):
                ranges.take_out(context, split.poly, fact.indices, own)
                raise
            halves = (replace(fact, guards=(*own, side)) for side in (split.poly, -split.poly - 1))
            return [each for half in halves for each in _normal_facts(context, half)]
        return [Fact(ZERO if is_zero(poly) else poly, fact.relation, fact.indices, tuple(own))]
    return []


def _is_definition(context: Context, fact: Fact) -> bool:
    """Whether it gives the entries of an array over a range, in terms that don't lead back to that array."""
    entry = fact.solved_for
    if entry is None or entry.kind != "entry" or not fact.indices or not entry.free.issuperset(fact.indices):
        return False
    if sum(atom.name == entry.name for atom in fact.poly.walk()) > 1 or not fact.poly.coefficient(entry):
        return False
    reached = list(fact.families - {entry.name})
    for name in reached:
        reached.extend(
            {n for rule in context.rules if rule.atom.name == name for n in rule.fact.families} - {*reached}
        )
    return entry.name not in reached


def _solve(context: Context, zero: Poly, preferred: Atom | None) -> tuple[Atom, Poly] | None:
    """An atom that a ground equation determines, and its value. The latest entry of a sequence goes first."""
    candidates = []
    for atom in sorted(zero.atoms, key=by_key):
        line = zero.linear_in(atom) if atom.kind in ("entry", "sum", "product", "max") else None
        if line and 0 not in context.sign(line[0]):
            same = preferred is not None and atom.name == preferred.name
            latest = sum(p.offset for p in atom.args)
            candidates.append(((same, line[0].is_number, atom.kind == "entry", latest), atom, *line))
    if not candidates:
        return None
    _, atom, slope, rest = max(candidates, key=lambda candidate: candidate[0])
    return atom, -rest * functions.rational_power(context, slope, -1)


def _only_sum(zero: Poly) -> Atom | None:
    totals = [atom for atom in zero.walk() if atom.kind == "sum"]
    holding = [monomial for monomial in zero.terms if len(totals) == 1 and totals[0] in dict(monomial)]
    return totals[0] if len(holding) == 1 and term(holding[0]).atom else None


def _each_term_bounded(context: Context, equation: Fact) -> list[Fact]:
    """If terms that aren't negative add up to c, then none is above c."""
    total = _only_sum(equation.poly)
    if total is None or len(total.name) > 1:
        return []
    i = next(i for i in quantified(len(equation.indices) + 1) if i not in equation.indices)
    body, low, high = (p.replace({total.name[0]: i.poly}) for p in total.args)
    indices, guards = (*equation.indices, i), (*equation.guards, i.poly - low, high - i.poly)
    if -1 in context.inside(indices, guards).sign(body):
        return []
    value = total.poly - equation.poly * over(1, equation.poly.coefficient(total))
    return [Fact(value - body, ">=", indices, guards)]
