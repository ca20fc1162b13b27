"""From SymPy to Polys, as written, and back again for display."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational
from sympy.matrices.expressions.matexpr import MatrixElement

from bellproof.derivations.prover.algebra.facts import Fact, quantified
from bellproof.derivations.prover.algebra.functions import E
from bellproof.derivations.prover.algebra.ranges import factorial
from bellproof.derivations.prover.algebra.terms import (
    BINDING,
    ONE,
    UNKNOWN,
    ZERO,
    Atom,
    Poly,
    add,
    factors,
    index,
    multiply,
    number,
)
from bellproof.derivations.prover.calculus import Partial, fresh_index
from bellproof.derivations.prover.conditions import is_integer
from bellproof.derivations.prover.notation import (
    BINDERS,
    Expectation,
    ForAll,
    Maximum,
    Minimum,
    bind,
    family,
    shape_of,
    unnest,
)
from bellproof.derivations.prover.work import Stuck

Scope = Mapping[sp.Symbol, Atom]
TOTAL = (sp.sin, sp.cos, sp.atan)
"""Functions that are defined everywhere, and that the normal form leaves as they are."""
OF_MATRICES = (sp.Trace, sp.Determinant, MatrixElement, sp.Derivative, Expectation)


def _no_matrices(node: sp.Basic) -> Poly:
    raise Stuck(f"there is no rule for a {type(node).__name__} here")


class Reader:
    """`matrices` reads the scalars that are made from matrices, such as traces."""

    def __init__(self, integers: frozenset[Any], matrices: Callable[[sp.Basic], Poly] = _no_matrices) -> None:
        self.integers, self.matrices = integers, matrices

    def __call__(self, node: sp.Basic, scope: Scope | None = None) -> Poly:
        scope = scope or {}
        if node.is_Rational:
            return number(Fraction(node.p, node.q))
        if node in scope:
            return scope[node].poly
        if node in self.integers:
            return index(node).poly
        if isinstance(node, OF_MATRICES) or shape_of(node):
            if scope and not scope.keys().isdisjoint(node.atoms(sp.Symbol)):
                raise Stuck(f"{node} is made from matrices, and depends on an index")
            return self.matrices(node)
        if isinstance(node, BINDERS):
            return self.binder(node, scope)
        if isinstance(node, sp.Piecewise):
            value = ZERO
            for branch, condition in reversed(node.args):
                value = Atom("if", None, self.truth(condition, scope), self(branch, scope), value).poly
            return value
        if isinstance(node, Partial):
            call, *orders = node.args
            return Atom("entry", f"{call.func}{orders}", *(self(x, scope) for x in call.args)).poly
        parts = [self(x, scope) for x in (node.indices if isinstance(node, sp.Indexed) else node.args)]
        if isinstance(node, sp.Symbol | sp.Indexed | AppliedUndef):
            return Atom("whole" if family(node) in self.integers else "entry", family(node), *parts).poly
        return _applied(node, parts)

    def binder(self, node: sp.Basic, scope: Scope) -> Poly:
        function, symbol, low, high = unnest(node)
        i = index(f"#read{1 + max((int(j.name[5:]) for j in scope.values() if j.name[0] == '#'), default=0)}")
        body = self(function, {**scope, symbol: i})
        if isinstance(node, sp.Sum) and high is sp.oo:
            return Atom("series", (i,), body, self(low, scope)).poly
        kind = "sum" if isinstance(node, sp.Sum) else "product" if isinstance(node, sp.Product) else "max"
        side = -1 if isinstance(node, Minimum) else 1
        return Atom(kind, (i,), body * side, self(low, scope), self(high, scope)).poly * side

    def relation(
        self, lhs: sp.Basic, relation: str, rhs: sp.Basic, scope: Scope | None = None
    ) -> tuple[Poly, str]:
        """p and one of =, !=, >= and >, that say the same as `p relation 0`."""
        difference = self(lhs, scope) - self(rhs, scope)
        if relation in ("<", "<="):
            return -difference, relation.replace("<", ">")
        return difference, relation.replace("==", "=")

    def truth(self, node: sp.Basic, scope: Scope) -> Poly:
        """1 where a statement holds, and 0 elsewhere."""
        if isinstance(node, Relational):
            poly, relation = self.relation(node.lhs, node.rel_op, node.rhs, scope)
            kind = "delta" if relation in ("=", "!=") else "step"
            plain = Atom(kind, None, -poly if relation == ">=" else poly)
            return plain.poly if relation in ("=", ">") else ONE - plain.poly
        if node is sp.true or isinstance(node, sp.And):
            return multiply(self.truth(each, scope) for each in node.args)
        if node is sp.false or isinstance(node, sp.Or | sp.Not):
            neither = multiply(ONE - self.truth(each, scope) for each in node.args)
            return neither if isinstance(node, sp.Not) else ONE - neither
        raise Stuck(f"there is no rule for {node}")

    def facts(
        self, node: sp.Basic, scope: Scope | None = None, guards: tuple[Poly, ...] = (), count: int = 0
    ) -> Iterator[Fact]:
        """Facts that together say just what the statement says. Raises Stuck if it has no such form."""
        scope = scope or {}
        if isinstance(node, ForAll):
            statement, symbol, low, high = unnest(node)
            i = quantified(count + 1)[-1]
            guards += (i.poly - self(low, scope), *([] if high is sp.oo else [self(high, scope) - i.poly]))
            yield from self.facts(statement, {**scope, symbol: i}, guards, count + 1)
        elif isinstance(node, sp.Implies):
            for more in self.alternatives(node.args[0], scope):
                yield from self.facts(node.args[1], scope, guards + more, count)
        elif isinstance(node, sp.And):
            yield from (fact for each in node.args for fact in self.facts(each, scope, guards, count))
        elif isinstance(node, Relational):
            lone = [self(x, scope) for x in node.args if isinstance(x, sp.Symbol | sp.Indexed | AppliedUndef)]
            solved_for = next((atom for side in lone for atom in side.atoms if atom.kind in UNKNOWN), None)
            yield Fact(
                *self.relation(node.lhs, node.rel_op, node.rhs, scope), quantified(count), guards, solved_for
            )
        else:
            yield Fact(self.truth(node, scope) - 1, "=", quantified(count), guards)

    def alternatives(self, node: sp.Basic, scope: Scope) -> list[tuple[Poly, ...]]:
        """A statement about indices, as alternative sets of constraints."""
        if isinstance(node, sp.And | sp.Or):
            parts = [self.alternatives(each, scope) for each in node.args]
            if isinstance(node, sp.Or):
                return [each for part in parts for each in part]
            return [tuple(itertools.chain(*choice)) for choice in itertools.product(*parts)]
        if isinstance(node, Relational) and all(is_integer(x, self.integers.union(scope)) for x in node.args):
            p, relation = self.relation(node.lhs, node.rel_op, node.rhs, scope)
            if relation == "!=":
                return [(p - 1,), (-p - 1,)]
            return [(p, -p) if relation == "=" else (p - int(relation == ">"),)]
        raise Stuck(f"{node} is not a statement about indices")


def _applied(node: sp.Basic, parts: list[Poly]) -> Poly:
    if node.is_Add or node.is_Mul:
        return add(parts) if node.is_Add else multiply(parts)
    if node.is_Pow:
        return Atom("pow", None, *parts).poly
    if node is sp.E or isinstance(node, sp.exp):
        return Atom("power", None, E.poly, parts[0] if parts else ONE).poly
    if isinstance(node, sp.log | sp.Abs) and len(parts) == 1:
        return Atom("log" if isinstance(node, sp.log) else "abs", None, *parts).poly
    if isinstance(node, sp.KroneckerDelta):
        return Atom("delta", None, parts[0] - parts[1]).poly
    if isinstance(node, sp.sign):
        return Atom("step", None, parts[0]).poly - Atom("step", None, -parts[0]).poly
    if isinstance(node, sp.Max | sp.Min):
        value, side = parts[0], 1 if isinstance(node, sp.Max) else -1
        for other in parts[1:]:
            value = (value + other + Atom("abs", None, value - other).poly * side) * Fraction(1, 2)
        return value
    if isinstance(node, sp.sinh | sp.cosh | sp.tanh):
        up, down = (Atom("power", None, E.poly, parts[0] * side).poly for side in (1, -1))
        if isinstance(node, sp.tanh):
            return (up - down) * _inverse(up + down)
        return (up + (down if isinstance(node, sp.cosh) else -down)) * Fraction(1, 2)
    if isinstance(node, sp.factorial | sp.harmonic) and len(parts) == 1 and parts[0].is_integer:
        total = factorial(parts[0])
        if isinstance(node, sp.harmonic):
            total = Atom("sum", total.name, _inverse(total.args[0]), *total.args[1:])
        return total.poly if node.args[0].is_nonnegative else _from_zero(parts[0], total.poly, _inverse(ZERO))
    if isinstance(node, sp.binomial) and all(part.is_integer for part in parts):
        n, k = parts
        ways = factorial(n).poly * _inverse(factorial(k).poly * factorial(n - k).poly)
        ways = _from_zero(k, _from_zero(n - k, ways, ZERO), ZERO)
        return _from_zero(n, ways, Atom("call", sp.binomial, n, k).poly)
    if node is sp.pi or isinstance(node, TOTAL):
        return Atom("call", node.func if parts else node, *parts).poly
    if isinstance(node, sp.floor | sp.ceiling):
        return Atom("whole", node.func, *parts).poly
    raise Stuck(f"there is no rule for {node}")


def _inverse(poly: Poly) -> Poly:
    return Atom("pow", None, poly, -ONE).poly


def _from_zero(integer: Poly, value: Poly, otherwise: Poly) -> Poly:
    """The value where the integer is at least 0."""
    return Atom("if", None, Atom("step", None, integer + 1).poly, value, otherwise).poly


def written(
    poly: Poly, taken: frozenset[sp.Symbol] = frozenset(), names: Mapping[Atom, sp.Symbol] | None = None
) -> sp.Basic:
    """A Poly as a SymPy expression, for display."""
    taken |= {i.name for i in poly.free if isinstance(i.name, sp.Symbol)}
    return sp.Add(
        *(
            sp.Mul(
                sp.sympify(c), *(_written_atom(a, taken, names or {}) ** sp.sympify(e) for a, e in factors(m))
            )
            for m, c in poly.ordered
        )
    )


def _written_atom(atom: Atom, taken: frozenset[sp.Symbol], names: Mapping[Atom, sp.Symbol]) -> sp.Basic:
    kind, name = atom.kind, atom.name
    if kind == "index":
        return names.get(atom, name if isinstance(name, sp.Symbol) else sp.Symbol(name, integer=True))
    for i in name if kind in BINDING else ():
        names = {**names, i: fresh_index(taken.union(names.values()))}
    parts = [written(p, taken, names) for p in atom.args]
    if kind in BINDING:
        limits = zip((names[i] for i in name), parts[1::2], [*parts[2::2], sp.oo], strict=False)
        return bind(
            {"product": sp.Product, "max": Maximum}.get(kind, sp.Sum), parts[0], *reversed(list(limits))
        )
    if kind in (*UNKNOWN, "call"):
        if isinstance(name, sp.IndexedBase):
            return name[tuple(parts)]
        if not parts:
            return sp.Symbol(name) if isinstance(name, str) else name
        return (sp.Function(name) if isinstance(name, str) else name)(*parts)
    forms: dict[str, Callable[..., sp.Basic]] = {
        "e": lambda: sp.E,
        "prime": lambda: sp.Integer(name),
        "group": lambda p: p,
        "abs": lambda p: sp.Abs(p, evaluate=False),
        "log": lambda p: sp.log(p if p.is_positive else sp.Abs(p, evaluate=False)),
        "delta": lambda p: sp.KroneckerDelta(*_balanced(p)),
        "step": lambda p: sp.Piecewise((1, sp.Gt(*_balanced(p))), (0, True)),
        "if": lambda c, a, b: c * a + (1 - c) * b,
    }
    return forms.get(kind, sp.Pow)(*parts)


def _balanced(difference: sp.Basic) -> tuple[sp.Basic, sp.Basic]:
    """a and b, from a - b."""
    right = -sp.Add(*(part for part in sp.Add.make_args(difference) if part.could_extract_minus_sign()))
    return difference + right, right
