"""Polys and contexts typed as text, with no SymPy to simplify them, and their values in floating point.

i to n, i0, i1, q0 and q1 are indices. a, b, c, x[.] and y[.] are real, and w[.] is whole. A kind of atom is
called as a function: `abs(a)`, `pow(a, n)`, `sum(x[i], i, 1, n)`; `when` stands for "if". `**` puts an
exponent on an atom as it stands, and `/` divides by a number.
"""

import ast
import itertools
import math
import random
from fractions import Fraction

from bellproof.derivations.prover.algebra.context import Context
from bellproof.derivations.prover.algebra.facts import Fact, closed, quantified
from bellproof.derivations.prover.algebra.terms import BINDING, Atom, index, number, term

E = Atom("e")
RELATIONS = {ast.Eq: "=", ast.NotEq: "!=", ast.GtE: ">=", ast.Gt: ">", ast.LtE: ">=", ast.Lt: ">"}


def poly(text):
    return _read(ast.parse(text, mode="eval").body)


def polys(text):
    return [_read(node) for node in ast.parse(f"[{text}]", mode="eval").body.elts]


def atom(text):
    return poly(text).atom


def atoms(text):
    return [each.atom for each in polys(text)]


def _read(node):
    match node:
        case ast.Constant(constant):
            return number(constant)
        case ast.Name(name):
            return (E if name == "E" else Atom("entry", name) if name in "abc" else index(name)).poly
        case ast.UnaryOp(operand=operand):
            return -_read(operand)
        case ast.BinOp(left, ast.Pow(), right):
            base, exponent = _read(left), _read(right).offset
            return term([(base.atom, exponent)]) if base.atom else base**exponent
        case ast.BinOp(left, ast.Div(), right):
            return _read(left) * Fraction(1, _read(right).offset)
        case ast.BinOp(left, operator, right):
            a, b = _read(left), _read(right)
            return (
                a * b if isinstance(operator, ast.Mult) else a + b if isinstance(operator, ast.Add) else a - b
            )
        case ast.Subscript(ast.Name(name), inside):
            subscripts = map(_read, getattr(inside, "elts", [inside]))
            return Atom("whole" if name == "w" else "entry", name, *subscripts).poly
    kind, parts = node.func.id, list(map(_read, node.args))
    if kind in BINDING:
        return _binder(kind, *parts).poly
    if kind == "exp":
        return Atom("power", None, E.poly, *parts).poly
    if kind == "prime":
        return Atom(kind, parts[0].offset).poly
    return (
        Atom("call", math.sin, *parts) if kind == "sin" else Atom(kind.replace("when", "if"), None, *parts)
    ).poly


def _binder(kind, body, *ranges):
    indices, ends = [i.atom for i in ranges[::3]], [end for n, end in enumerate(ranges) if n % 3]
    inner = max((each.height for part in (body, *ends) for each in part.atoms), default=0)
    names = {i: closed(inner + len(indices) - n).poly for n, i in enumerate(indices)}
    return Atom(kind, tuple(name.atom for name in names.values()), *(p.replace(names) for p in (body, *ends)))


def facts(text):
    """Of "a > 0, 1 <= k <= n, x[q0] >= 0". What has q0 or q1 holds for each of them from 1 to n."""
    for node in ast.parse(f"[{text}]", mode="eval").body.elts:
        sides = itertools.pairwise(map(_read, [node.left, *node.comparators]))
        for (left, right), operator in zip(sides, node.ops, strict=True):
            difference = right - left if isinstance(operator, ast.Lt | ast.LtE) else left - right
            indices = tuple(i for i in quantified(2) if i in difference.free)
            guards = tuple(guard for i in indices for guard in (i.poly - 1, poly("n") - i.poly))
            yield Fact(difference, RELATIONS[type(operator)], indices, guards)


def given(text="", bound=""):
    """The context of these facts, inside sums over the `bound` indices."""
    known = list(facts(text))
    linear = [f for f in known if f.is_ground and f.poly.is_integer and f.relation in (">=", ">")]
    constraints = frozenset(fact.poly - int(fact.relation == ">") for fact in linear)
    return Context(constraints, tuple(atoms(bound)), tuple(fact for fact in known if fact not in linear))


def value(p, point):
    """By the table that defines the atoms. Raises ArithmeticError or ValueError where it has none."""
    parts = [c * math.prod(math.pow(_value(a, point), e) for a, e in m) for m, c in p.terms.items()]
    total = sum(parts)
    return round(total) if abs(total - round(total)) < 1e-13 * sum(map(abs, parts)) else total


def _value(each, point):
    kind = each.kind
    if kind in BINDING:
        terms = list(_terms(each.name, each.args[0], each.args[1:], point))
        return {"sum": sum, "product": math.prod, "max": max}[kind](terms)
    if kind == "if":
        return value(each.args[1 if value(each.args[0], point) else 2], point)
    parts = [value(p, point) for p in each.args]
    if kind in ("index", "entry", "whole"):
        key = (each.name, *parts)
        if key not in point:
            choices = (-2, -1, 0, 1, 2, 3) if each.is_integer else (-2, -1, -0.5, 0, 0.25, 0.5, 1, 3)
            point[key] = point["draw"](choices)
        return point[key]
    return {
        "e": lambda: math.e,
        "prime": lambda: each.name,
        "call": math.sin,
        "group": float,
        "abs": abs,
        "log": lambda p: math.log(abs(p)),
        "delta": lambda p: int(p == 0),
        "step": lambda p: int(p > 0),
    }.get(kind, math.pow)(*parts)


def _terms(indices, body, ends, point):
    if not indices:
        yield value(body, point)
        return
    for i in range(round(value(ends[0], point)), round(value(ends[1], point)) + 1):
        point[(indices[0].name,)] = i
        yield from _terms(indices[1:], body, ends[2:], point)


def values(text, *wanted, count=12):
    """The values of some Polys, at seeded points where the facts hold and the first of them is defined."""
    draw, known, found = random.Random(0).choice, list(facts(text)), 0
    for _ in range(400):
        point = {"draw": draw}
        try:
            first = all(_holds(fact, point) for fact in known) and [value(wanted[0], point)]
        except (ArithmeticError, ValueError):
            continue
        if first:
            yield *first, *(value(p, point) for p in wanted[1:])
            if (found := found + 1) == count:
                break
    assert found, "no point meets the facts"


def _holds(fact, point):
    for chosen in itertools.product(range(1, round(value(poly("n"), point)) + 1), repeat=len(fact.indices)):
        point.update(zip(((i.name,) for i in fact.indices), chosen, strict=True))
        number = value(fact.poly, point)
        if not {"=": number == 0, "!=": number != 0, ">=": number >= 0, ">": number > 0}[fact.relation]:
            return False
    return True


def agree(first, second, facts=""):
    """Whether the second is defined, and has the first's value, wherever the first is."""
    return all(math.isclose(a, b, abs_tol=1e-9) for a, b in values(facts, first, second))
