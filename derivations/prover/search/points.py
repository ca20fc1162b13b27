"""One point at which a claim's hypotheses hold: values for its sizes, then for one array after another."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

from bellproof.derivations.prover.arithmetic import Matrix
from bellproof.derivations.prover.conditions import is_integer
from bellproof.derivations.prover.exact import ONWARD, Evaluator, Values, subscripts, with_subscript
from bellproof.derivations.prover.notation import (
    BINDERS,
    ForAll,
    Noise,
    family,
    free,
    nodes,
    unnest,
)
from bellproof.derivations.prover.search.solving import Draw, System, Unsolved
from bellproof.derivations.prover.statement import Statement
from bellproof.derivations.prover.work import tick

UNKNOWNS = (sp.Indexed, AppliedUndef, sp.MatrixSymbol)
DECLARATIONS = (
    "positive",
    "negative",
    "nonnegative",
    "nonpositive",
    "nonzero",
    "integer",
    "noninteger",
    "even",
    "odd",
    "prime",
    "composite",
    "rational",
    "irrational",
)


@functools.lru_cache(maxsize=2**12)
def declared(node: sp.Basic) -> list[str]:
    return [word for word in DECLARATIONS if getattr(node, f"is_{word}", None)]


def instances(statement: sp.Basic, values: Values, evaluate: Evaluator) -> Iterator[Any]:
    """A statement at every value of its ForAll's indices. The endless part of a range stays symbolic."""
    if isinstance(statement, ForAll):
        inner, index, low, high = unnest(statement)
        first = evaluate.integer(low, values)
        if high is sp.oo:
            stop, rest = evaluate.split(inner, index, first, values)
            for onward in instances(rest, {**values, index: ONWARD + stop}, evaluate):
                yield onward.replace(lambda x: x.is_Relational and x.has(ONWARD), lambda x: x.func(*x.args))
        else:
            stop = evaluate.integer(high, values) + 1
        for i in range(first, stop):
            yield from instances(inner, {**values, index: sp.Integer(i)}, evaluate)
    elif not isinstance(statement, sp.Implies) or evaluate(statement.args[0], values) is not sp.false:
        yield evaluate(statement, values)


@functools.lru_cache(maxsize=2**12)
def _dummy(number: int) -> sp.Dummy:
    """Reused from point to point, so that SymPy remembers its work."""
    return sp.Dummy(f"u{number}")


@functools.lru_cache(maxsize=2**12)
def _degree(node: sp.Basic, name: Any) -> int:
    """0 if the unknown is absent, 1 if the node is plainly linear in it, and more otherwise."""
    if family(node) == name:
        return 1
    degrees = [_degree(argument, name) for argument in node.args]
    if node.is_Mul:
        return sum(degrees)
    linear = isinstance(node, sp.Add | sp.Sum | sp.Eq | sp.Transpose | sp.Trace)
    return max(degrees, default=0) * (1 if linear else 2)


class Unknowns:
    """The real symbols, arrays, functions and matrices of a claim, and which hypotheses speak of each."""

    def __init__(self, statement: Statement, requirements: list[sp.Basic]) -> None:
        self.statement, self.requirements = statement, requirements
        everything = [
            statement.lhs,
            statement.rhs,
            *requirements,
            *(end for pair in statement.where.values() for end in pair),
        ]
        self.examples = {family(node): node for each in everything for node in self.unknowns_in(each)}
        self.by_name = {name.name: name for name in self.examples if isinstance(name, sp.MatrixSymbol)}
        self.spoken_of = [{family(node) for node in self.unknowns_in(each)} for each in requirements]
        inside = [node for each in everything for node in nodes(each)]
        integers = statement.integers.union(
            limit[0] for n in inside if isinstance(n, (*BINDERS, ForAll)) for limit in n.args[1:]
        )
        moved = {v for node in inside if isinstance(node, sp.Derivative) for v in node.variables}
        self.smooth = {
            node.func: len(node.args)
            for node in inside
            if isinstance(node, AppliedUndef)
            and (moved & free(node) or not all(is_integer(x, integers) for x in node.args))
        }
        entries = [node for node in inside if isinstance(node, sp.Indexed | AppliedUndef)]
        ranks = Counter(name for name, _ in {(family(entry), len(entry.args)) for entry in entries})
        self.endless = {
            family(entry): axis
            for node in inside
            if isinstance(node, sp.Sum | ForAll)
            for index, _, high in node.args[1:]
            for entry in nodes(node.args[0])
            if high is sp.oo and ranks[family(entry)] == 1 and entry.func not in self.smooth
            for axis, subscript in enumerate(subscripts(entry))
            if index in free(subscript)
        }
        """Arrays that are run through for ever, with the axis. A point holds them constant far along it."""

    def unknowns_in(self, node: sp.Basic) -> list[sp.Basic]:
        symbols = sorted(free(node) - self.statement.integers, key=str)
        noises = {n.args[0] for n in nodes(node) if isinstance(n, Noise)}
        return [
            *symbols,
            *(inner for inner in nodes(node) if isinstance(inner, UNKNOWNS) and inner not in noises),
        ]

    def order(self, draw: Draw, shuffled: bool) -> list[list[Any]]:
        """Groups of unknowns to settle in turn. What an equation is to determine comes last."""
        names = sorted(set().union(*self.spoken_of), key=str)
        if shuffled:
            draw.random.shuffle(names)
        targets: dict[Any, set[Any]] = {}
        for requirement, spoken_of in zip(self.requirements, self.spoken_of, strict=True):
            core = requirement.args[0] if isinstance(requirement, ForAll) else requirement
            if isinstance(core, sp.Eq) and len(spoken_of) > 1:
                linear = [name for name in names if name in spoken_of and _degree(core, name) == 1]
                lone = [family(side) for side in core.args if family(side) in linear]
                options = linear or [name for name in names if name in spoken_of]
                options.sort(key=lambda name: not shuffled and any(name in side.args for side in core.args))
                unused = [name for name in options if name not in targets] or options
                target = lone[0] if lone and (not shuffled or draw.random.random() < 0.5) else unused[-1]
                targets.setdefault(target, set()).update(spoken_of - {target})
        groups = [
            [name]
            for name in sorted(names, key=lambda name: name not in self.statement.integers)
            if name not in targets
        ]
        while targets:
            ready = [name for name, needs in targets.items() if needs.isdisjoint(targets)][:1] or list(
                targets
            )
            groups.append(ready)
            targets = {name: needs for name, needs in targets.items() if name not in ready}
        return groups


class Point:
    """Values are drawn as they are first needed, and then kept."""

    def __init__(self, unknowns: Unknowns, sizes: Mapping[sp.Symbol, sp.Integer], draw: Draw) -> None:
        self.unknowns, self.draw = unknowns, replace(draw, surds=0) if unknowns.by_name else draw
        self.entries: dict[sp.Basic, sp.Basic] = {}
        self.open: list[Any] = []
        self.dummies: dict[sp.Basic, sp.Dummy] = {}
        self.evaluate = Evaluator(self.entry, tick)
        last = int(max([1, *sizes.values()])) + 1
        self.evaluate.last = {name: (axis, last) for name, axis in unknowns.endless.items()}
        self.values: dict[Any, Any] = dict(sizes) | {f: self.polynomial(f) for f in unknowns.smooth}

    def polynomial(self, function: Any) -> Any:
        """A function of a real argument is tried as a cubic."""
        powers = [
            p for p in itertools.product(range(4), repeat=self.unknowns.smooth[function]) if sum(p) <= 3
        ]
        return lambda *x: sp.Add(*(self.entry(function(*p)) * sp.Mul(*map(sp.Pow, x, p)) for p in powers))

    def name_of(self, key: sp.Basic) -> Any:
        return self.unknowns.by_name[key.parent.name] if isinstance(key, MatrixElement) else family(key)

    def allowed(self, name: Any, value: sp.Basic) -> bool:
        words = declared(self.unknowns.examples.get(name)) + ["integer"] * (
            name in self.unknowns.statement.integers
        )
        return all(getattr(value, f"is_{word}") for word in words)

    def entry(self, key: sp.Basic) -> sp.Basic:
        if key not in self.entries:
            name = self.name_of(key)
            if name in self.evaluate.last:
                axis, last = self.evaluate.last[name]
                if subscripts(key)[axis] > last:
                    return self.entry(with_subscript(key, axis, last))
            if name in self.open:
                return self.dummies.setdefault(key, _dummy(len(self.dummies)))
            value = next((x for x in self.draw.candidates() if self.allowed(name, x)), None)
            if value is None:
                raise Unsolved
            self.entries[key] = value
        return self.entries[key]

    def meet_requirements(self, shuffled: bool) -> None:
        """Try to. The caller checks that it worked."""
        settled: set[Any] = set()
        for group in self.unknowns.order(self.draw, shuffled):
            self.leave_open(group)
            settled.update(group)
            statements = [
                instance
                for requirement, spoken_of in zip(
                    self.unknowns.requirements, self.unknowns.spoken_of, strict=True
                )
                if spoken_of <= settled and not spoken_of.isdisjoint(group)
                for instance in instances(requirement, self.values, self.evaluate)
            ]
            keys = list(self.dummies)
            for key in keys:
                words = declared(self.unknowns.examples.get(self.name_of(key)))
                relations = {"positive": ">", "negative": "<", "nonnegative": ">=", "nonpositive": "<="}
                statements += [
                    sp.Rel(self.dummies[key], 0, r, evaluate=False)
                    for w, r in relations.items()
                    if w in words
                ]
            system = System(
                statements,
                self.draw,
                functools.partial(self.allowed, group[0] if len(group) == 1 else None),
            )
            solution = system.solve([self.dummies[key] for key in keys])
            self.entries |= {key: solution[self.dummies[key]] for key in keys}
        self.leave_open([])

    def leave_open(self, names: list[Any]) -> None:
        """From now on, an entry of one of these that has no value yet evaluates to a Dummy."""
        self.open, self.dummies = names, {}
        self.evaluate.memory.clear()

    def meets(self, statements: list[sp.Basic] | tuple[sp.Basic, ...], values: Values) -> bool:
        return all(
            each is sp.true
            for statement in statements
            for each in instances(statement, values, self.evaluate)
        )

    def is_as_declared(self) -> bool:
        if self.unknowns.smooth and any(declared(self.unknowns.examples[f]) for f in self.unknowns.smooth):
            return False
        return all(self.allowed(self.name_of(key), value) for key, value in self.entries.items())

    def shown(self) -> dict[Any, Any]:
        """The values, with each matrix whole and each function of a real argument as a formula."""
        found: dict[Any, Any] = {}
        for key in sorted(self.entries, key=sp.default_sort_key):
            name = self.name_of(key)
            if name in self.unknowns.smooth:
                variables = sp.symbols(f"z1:{self.unknowns.smooth[name] + 1}")
                found[name(*variables)] = self.values[name](*variables)
            elif isinstance(name, sp.MatrixSymbol):
                found[name] = Matrix(self.evaluate(name, self.values))
            else:
                found[key] = self.entries[key]
            if name in self.evaluate.last:
                axis, last = self.evaluate.last[name]
                if subscripts(key)[axis] == last:
                    found[with_subscript(key, axis, sp.Symbol(f"t > {last}", integer=True))] = found[key]
        return found
