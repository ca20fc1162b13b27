"""Whether step sizes meet the Robbins-Monro conditions.

A sequence built from powers and logarithms is, for large n, within any factor of one term

    C exp(g n) n^a log(n)^b log(log(n))^c.

By limit comparison and the integral test, its sum is finite exactly when (g, a, b, c) comes before
(0, -1, -1, -1) in dictionary order.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from bellproof.derivations import prover
from bellproof.derivations.prover.result import Result, Step, Steps, Verdict
from bellproof.derivations.prover.statement import read_statement

Exponents = tuple[Any, ...]
CONSTANT: Exponents = (0, 0, 0, 0)
BORDER: Exponents = (0, -1, -1, -1)


class RobbinsMonro(Boolean):
    """The statement that steps are positive from some n on, and sum to infinity while their squares don't."""

    def __new__(cls, step: Any, n: sp.Symbol) -> "RobbinsMonro":
        try:
            step = sp.sympify(step, strict=True)
        except sp.SympifyError:
            step = None
        if not isinstance(step, sp.Expr) or step.is_Matrix or not isinstance(n, sp.Symbol):
            raise ValueError("Give the n-th step as a SymPy expression, and then the symbol n: (1 / n, n).")
        if step.has(sp.oo, -sp.oo, sp.zoo, sp.nan, sp.I):
            raise ValueError(f"The step {step} is not a real number.")
        if any(symbol != n and str(symbol) == n.name for symbol in step.free_symbols):
            raise ValueError(f"The step holds another symbol named {n}, with other assumptions. Use one.")
        typed = {number: sp.Rational(repr(float(number))) for number in step.atoms(sp.Float)}
        return sp.Basic.__new__(cls, step.xreplace(typed), n)

    def _sympystr(self, printer: Any) -> str:
        return f"{printer._print(self.args[0])} meets the Robbins-Monro conditions"

    def _latex(self, printer: Any) -> str:
        return printer._print(self.args[0]) + r" \text{ meets the Robbins-Monro conditions}"


def robbins_monro(step: Any, n: sp.Symbol, *, given: Iterable[sp.Basic] = ()) -> Result:
    """Decide whether sum(step) is infinite and sum(step**2) finite, over all large n.

    `given` constrains any other symbols, and the verdict holds for all their values. A float is read as the
    decimal that it prints as. A refutation is a limit, so it has a reason and no counterexample.
    """
    statement, given = RobbinsMonro(step, n), read_statement(0, 0, None, given).given
    if any(hypothesis.has(n) for hypothesis in given):
        raise ValueError(f"`given` may constrain the step's parameters, but not {n}, which grows for ever.")
    growth, step = _Growth(n, given), statement.args[0]
    steps = [Step(step, "", "")]
    try:
        term = growth.leading(step)
        steps.append(Step(growth.written(term), "the leading term for large " + n.name, "~"))
        verdict, reason = growth.judge(term)
    except _Unknown as unknown:
        verdict, reason = Verdict.UNDECIDED, str(unknown)
    conditions = tuple(growth.conditions)
    return Result(verdict, statement, "", sp.true, {}, given, conditions, Steps(steps), None, reason)


class _Unknown(Exception):
    pass


@dataclass(frozen=True)
class _Term:
    coefficient: sp.Expr
    exponents: Exponents = CONSTANT


class _Growth:
    def __init__(self, n: sp.Symbol, given: tuple[sp.Basic, ...]) -> None:
        self.n, self.given = n, given
        self.conditions: dict[sp.Basic, None] = {}

    def holds(self, left: Any, relation: str, right: Any = 0) -> bool:
        statement = sp.Rel(left, right, relation, evaluate=False)
        if all(side.is_Rational for side in statement.args) and not self.given:
            return prover.evaluate(statement, {}) is sp.true
        result = prover.prove(statement, given=self.given)
        if result.verdict is Verdict.PROVED:
            self.conditions.update(dict.fromkeys(result.conditions))
        return result.verdict is Verdict.PROVED

    def sign(self, value: sp.Expr) -> int:
        for sign, relation in ((1, ">"), (-1, "<")):
            if self.holds(value, relation):
                return sign
        raise _Unknown(f"{value} is not known to be positive or to be negative.")

    def after(self, one: Exponents, other: Exponents, *, or_equal: bool = False) -> bool:
        """Whether `one` is sure to come later in dictionary order."""
        for a, b in zip(one, other, strict=True):
            if a != b and self.holds(a, ">", b):
                return True
            if a != b and not self.holds(a, ">=", b):
                return False
        return or_equal

    def judge(self, term: _Term) -> tuple[Verdict, str]:
        squared = tuple(2 * e for e in term.exponents)
        if term.coefficient == 0 or self.sign(term.coefficient) == -1:
            return Verdict.REFUTED, "The steps are not positive."
        if self.after(BORDER, term.exponents):
            return Verdict.REFUTED, "The steps have a finite sum."
        if self.after(squared, BORDER, or_equal=True):
            return Verdict.REFUTED, "The squares sum to infinity."
        if self.after(term.exponents, BORDER, or_equal=True) and self.after(BORDER, squared):
            return Verdict.PROVED, "The steps sum to infinity, and their squares don't."
        raise _Unknown("The answer may depend on the exponent; bound it in `given`.")

    def written(self, term: _Term) -> sp.Expr:
        n, (g, a, b, c) = self.n, term.exponents
        return term.coefficient * sp.exp(g * n) * n**a * sp.log(n) ** b * sp.log(sp.log(n)) ** c

    def leading(self, node: sp.Expr) -> _Term:
        """The term whose ratio to the node tends to 1."""
        if not node.has(self.n):
            if node != 0:
                self.sign(node)
            return _Term(node)
        if node == self.n:
            return _Term(sp.S.One, (0, 1, 0, 0))
        if node.is_Mul:
            terms = [self.leading(factor) for factor in node.args]
            exponents = tuple(map(sum, zip(*(term.exponents for term in terms), strict=True)))
            return _Term(sp.Mul(*(term.coefficient for term in terms)), exponents)
        if node.is_Add:
            return self.of_sum(node)
        if node.is_Pow or isinstance(node, sp.exp):
            return self.of_power(*node.as_base_exp())
        if isinstance(node, sp.log):
            return self.of_log(node.args[0])
        if isinstance(node, sp.Abs):
            return self.leading(self.sign(self.leading(node.args[0]).coefficient) * node.args[0])
        if isinstance(node, sp.Max | sp.Min):
            best, *others = node.args
            for other in others:
                above = self.sign(self.leading(other - best).coefficient) == 1
                best = other if above == isinstance(node, sp.Max) else best
            return self.leading(best)
        if isinstance(node, sp.floor | sp.ceiling):
            term = self.leading(node.args[0])
            if self.after(term.exponents, CONSTANT):
                return term
        raise _Unknown(f"{node} is not made of powers and logarithms of {self.n}.")

    def of_sum(self, node: sp.Expr) -> _Term:
        constant, varying = node.as_independent(self.n, as_Add=True)
        terms = [self.leading(part) for part in sp.Add.make_args(varying)]
        totals: dict[Exponents, sp.Expr] = {CONSTANT: constant} if constant != 0 else {}
        for term in terms:
            totals[term.exponents] = totals.get(term.exponents, sp.S.Zero) + term.coefficient
        for top, coefficient in totals.items():
            if all(other == top or self.after(top, other) for other in totals):
                if coefficient != 0:
                    self.sign(coefficient)
                    return _Term(coefficient, top)
                if (whole := sp.cancel(node)) != node:
                    return self.leading(whole)
        raise _Unknown(f"No term of {node} is known to outweigh the rest.")

    def of_power(self, base: sp.Expr, exponent: sp.Expr) -> _Term:
        term = self.leading(base)
        if not exponent.is_Integer and self.sign(term.coefficient) != 1:
            raise _Unknown(f"The base {base} is negative.")
        if not exponent.has(self.n):
            return _Term(term.coefficient**exponent, tuple(e * exponent for e in term.exponents))
        offset, varying = sp.expand(exponent).as_independent(self.n, as_Add=True)
        rate = sp.expand(varying / self.n)
        if base.has(self.n) or rate.has(self.n):
            raise _Unknown(f"The exponent {exponent} varies with {self.n} in a way that has no rule.")
        return _Term(base**offset, (rate * sp.log(base), 0, 0, 0))

    def of_log(self, argument: sp.Expr) -> _Term:
        term = self.leading(argument)
        if self.sign(term.coefficient) == -1 or (
            term.exponents[:3] == CONSTANT[:3] and term.exponents[3] != 0
        ):
            raise _Unknown(f"log({argument}) has no rule.")
        for place, exponent in enumerate(term.exponents):
            if exponent != 0:
                self.sign(sp.S(exponent))
                return _Term(sp.S(exponent), tuple(int(i == place + 1) for i in range(len(CONSTANT))))
        return self.leading(argument - 1 if term.coefficient == 1 else sp.log(term.coefficient))
