"""Small exact values for some unknowns that meet a few equations and inequalities, found by propagation."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import sympy as sp
from sympy.core.relational import Relational

from bellproof.derivations.prover import constants
from bellproof.derivations.prover.arithmetic import HOLDING_SIGNS, Matrix, is_semidefinite
from bellproof.derivations.prover.notation import PositiveSemidefinite
from bellproof.derivations.prover.work import tick

R = sp.Rational
EDGES = [R(1, 30), R(1, 100), R(99, 100), R(1, 1000)]
"""Not values, but how far each unknown lies from an end of what the hypotheses allow."""
STYLES = (
    [R(n) for n in (1, 2, 3, 4, 5)],
    [R(n, d) for n, d in ((1, 2), (1, 3), (2, 3), (1, 4), (3, 4), (1, 5))],
    [R(n) for n in (-3, -2, -1, 1, 2, 3)],
    [R(0), R(1)],
    [R(n, 2) for n in range(-4, 5)],
    [R(n, d) for n, d in ((1, 10), (1, 20), (9, 10), (1, 100), (1, 7))],
    [R(n) for n in (-1, 0, 1, 2)],
    [R(n) for n in (-40, -7, 0, 1, 10, 100)] + [R(1, 50), R(-1, 9)],
    [R(n, 6) for n in (-3, -2, -1, 0, 0, 1, 2, 3, 5)],
    [R(1)],
    [R(0)],
    EDGES,
    [R(0), R(0), R(9, 10), R(1, 10), R(-1, 2)],
)
"""The values that one point is drawn from. Faults hide at zeros, ties, negatives and extremes."""


class Unsolved(Exception):
    """These choices led nowhere. Others might."""


@dataclass
class Draw:
    random: random.Random
    style: list[sp.Rational]
    surds: int = 1
    """How many more values may be irrational. Exact arithmetic with several of them is very slow."""

    def candidates(self) -> list[sp.Rational]:
        """The style's values in a random order, then some of every other kind."""
        return self.random.sample(self.style, len(self.style)) + [self.random.choice(s) for s in STYLES[:5]]

    def semidefinite(self, size: int, strict: bool) -> Matrix:
        factor = Matrix(size, size, [self.random.choice(self.style) for _ in range(size * size)])
        return factor * factor.T + sp.eye(size) * (self.random.choice([R(1), R(1, 4)]) if strict else 0)


def _linear(expr: sp.Basic) -> dict[sp.Basic, sp.Basic] | None:
    """The coefficient of each unknown, and of 1, if the expression is linear."""
    form: dict[sp.Basic, sp.Basic] = {}
    for part in sp.Add.make_args(expr):
        coefficient, rest = part.as_coeff_Mul()
        if not rest.is_Symbol and rest != 1:
            coefficient, rest = part.as_independent(*part.free_symbols, as_Add=False)
        inner = {rest: 1} if rest.is_Symbol or rest == 1 else _linear(rest) if rest.is_Add else None
        if inner is None:
            return None
        for unknown, slope in inner.items():
            form[unknown] = form.get(unknown, 0) + coefficient * slope
    return {unknown: slope for unknown, slope in form.items() if slope != 0}


def _holds(statement: sp.Basic, values: dict[sp.Symbol, sp.Basic]) -> bool:
    try:
        if isinstance(statement, Relational):
            return constants.sign(statement.lhs.xreplace(values)) in HOLDING_SIGNS[statement.rel_op]
        return statement.xreplace(values) is sp.true
    except (TypeError, ValueError):
        return False


class System:
    """Statements about Dummy unknowns, each relation with 0 on its right."""

    def __init__(
        self, statements: Iterable[sp.Basic], draw: Draw, allowed: Callable[[sp.Basic], bool]
    ) -> None:
        self.draw, self.allowed = draw, allowed
        self.values: dict[sp.Symbol, sp.Basic] = {}
        self.unmet: list[PositiveSemidefinite] = []
        parts = [part for statement in statements for part in sp.And.make_args(statement)]
        if sp.false in parts:
            raise Unsolved
        self.zeros = sorted((part.lhs for part in parts if isinstance(part, sp.Eq)), key=sp.default_sort_key)
        self.definite = [part for part in parts if isinstance(part, PositiveSemidefinite)]
        self.others = [
            part
            for part in parts
            if part is not sp.true and not isinstance(part, sp.Eq | PositiveSemidefinite)
        ]

    def solve(self, unknowns: list[sp.Symbol]) -> dict[sp.Symbol, sp.Basic]:
        while self.eliminate(unknowns) or self.make_definite() or self.choose(unknowns):
            tick(20 + 20 * len(self.zeros) + 10 * len(self.others))
        for _ in range(5):  # a matrix that must be a contraction, say, is one once it is small enough
            written = ((each.args[0].xreplace(self.values), each.strict) for each in self.unmet)
            if all(is_semidefinite(*each) for each in written):
                break
            self.values = {unknown: value / 2 for unknown, value in self.values.items()}
        return self.values

    def assign(self, unknown: sp.Symbol, value: sp.Basic) -> None:
        change = {unknown: value}
        self.values = {other: known.xreplace(change) for other, known in self.values.items()} | change
        self.zeros = [zero.xreplace(change) for zero in self.zeros]
        try:
            self.others = [
                other.func(other.lhs.xreplace(change), 0, evaluate=False)
                if other.is_Relational
                else other.xreplace(change)
                for other in self.others
            ]
        except (TypeError, ValueError):
            raise Unsolved from None
        if not all(_holds(other, {}) for other in self.others if not other.free_symbols):
            raise Unsolved
        self.others = [other for other in self.others if other.free_symbols]

    def eliminate(self, unknowns: list[sp.Symbol]) -> bool:
        for place, zero in enumerate(self.zeros):
            if not zero.free_symbols and constants.sign(zero) != 0:
                raise Unsolved
            form = _linear(zero)
            if form is None and len(zero.free_symbols) == 1:
                tick(300)
                del self.zeros[place]
                self.assign(next(iter(zero.free_symbols)), self.root(zero))
                return True
            if form is not None:
                del self.zeros[place]
                if (last := next((u for u in reversed(unknowns) if u in form), None)) is not None:
                    slope = form.pop(last)
                    self.assign(last, sp.Add(*(-c / slope * unknown for unknown, c in form.items())))
                return True
        return False

    def root(self, zero: sp.Basic) -> sp.Basic:
        (unknown,) = zero.free_symbols
        top = zero.as_numer_denom()[0]
        polynomial = top.as_poly(unknown) if top.is_polynomial(unknown) and sp.count_ops(top) < 300 else None
        roots = (
            sorted(sp.roots(polynomial), key=str)
            if polynomial is not None and 0 < polynomial.degree() <= 2
            else []
        )
        roots = [value for value in roots if value.is_Rational or self.draw.surds]
        for value in [*self.draw.random.sample(roots, len(roots)), *self.draw.candidates()]:
            if (
                value.is_real
                and constants.sign(zero.xreplace({unknown: value})) == 0
                and self.fits(unknown, value)
            ):
                self.draw.surds -= not value.is_Rational
                return value
        raise Unsolved

    def make_definite(self) -> bool:
        if self.zeros or not self.definite:
            return False
        statement = self.definite.pop(self.draw.random.randrange(len(self.definite)))
        matrix = statement.args[0].xreplace(self.values)
        enough = len(matrix.free_symbols) * 2 >= matrix.rows * (matrix.rows + 1)
        if enough and all(_linear(entry) is not None for entry in matrix):
            self.zeros += list(matrix - self.draw.semidefinite(matrix.rows, statement.strict))
        else:
            self.unmet.append(statement)
        return True

    def choose(self, unknowns: list[sp.Symbol]) -> bool:
        unknown = next((u for u in unknowns if u not in self.values), None)
        if unknown is None:
            return False
        low, high = self.interval(unknown)
        least, most = (float(end) if end.is_infinite else Fraction(end.p, end.q) for end in (low, high))
        candidates = [x for x in self.draw.candidates() if least <= Fraction(x.p, x.q) <= most]
        first = candidates[:1] if self.draw.style is not EDGES else []
        first = [value for value in first if value in self.draw.style]
        for value in itertools.chain(first, self.within(low, high), candidates):
            if self.fits(unknown, value):
                self.assign(unknown, value)
                return True
        raise Unsolved

    def fits(self, unknown: sp.Symbol, value: sp.Basic) -> bool:
        own = (other for other in self.others if other.free_symbols == {unknown})
        return self.allowed(value) and all(_holds(other, {unknown: value}) for other in own)

    def interval(self, unknown: sp.Symbol) -> tuple[sp.Basic, sp.Basic]:
        """What the linear inequalities leave, taking each other unknown at its most helpful."""
        forms = []
        for other in self.others if any(unknown in other.free_symbols for other in self.others) else ():
            form = _linear(other.lhs) if isinstance(other, Relational) and other.rel_op != "!=" else None
            if form and all(c.is_Rational for c in form.values()):
                forms.append({u: c if other.rel_op[0] == ">" else -c for u, c in form.items()})
        ends: dict[tuple[sp.Basic, bool], sp.Basic] = {}
        for form in sorted(forms, key=lambda form: len(form.keys() - {1})):
            for x in [u for u in form if u != 1 and (u == unknown or len(form.keys() - {1}) == 1)]:
                rest = [(c, 1 if u == 1 else ends.get((u, c.p > 0))) for u, c in form.items() if u != x]
                if all(end is not None for _, end in rest):
                    limit, upper = -sp.Add(*(c * end for c, end in rest)) / form[x], form[x].p < 0
                    ends[x, upper] = (min if upper else max)(limit, ends.get((x, upper), limit))
        return ends.get((unknown, False), -sp.oo), ends.get((unknown, True), sp.oo)

    def within(self, low: sp.Basic, high: sp.Basic) -> Iterator[sp.Basic]:
        for value in self.draw.candidates():
            if low.is_finite and high.is_finite:
                yield low + (high - low) * (value if 0 <= value <= 1 else 1 / (1 + abs(value)))
            elif low.is_finite or high.is_finite:
                yield low + abs(value) if low.is_finite else high - abs(value)
        yield from (end for end in (sp.ceiling(low), sp.floor(high)) if end.is_finite)
