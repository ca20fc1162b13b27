"""The proof of a claim for all sizes, and the lines that show it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import sympy as sp
from sympy.core.function import AppliedUndef

from bellproof.derivations.prover import calculus
from bellproof.derivations.prover.algebra.facts import SIGNS, Fact, Split, quantified
from bellproof.derivations.prover.algebra.reading import Reader, written
from bellproof.derivations.prover.algebra.terms import Atom, Poly, index
from bellproof.derivations.prover.arithmetic import Undefined
from bellproof.derivations.prover.exact import evaluate
from bellproof.derivations.prover.matrices.claims import MatrixClaim
from bellproof.derivations.prover.matrices.entries import (
    as_traces,
    by_entries,
    mentions_entries,
    side_by_side,
    written_out,
)
from bellproof.derivations.prover.notation import Expectation, family, free, nodes
from bellproof.derivations.prover.result import Step
from bellproof.derivations.prover.statement import Statement
from bellproof.derivations.prover.tactics.induction import Goal, proves
from bellproof.derivations.prover.tactics.situation import Contradiction, Situation, by_cases
from bellproof.derivations.prover.work import OutOfWork, Stuck, allowance

DECLARED = {
    "positive": (1, ">"),
    "negative": (-1, ">"),
    "nonnegative": (1, ">="),
    "nonpositive": (-1, ">="),
    "nonzero": (1, "!="),
}
GAVE_UP = (Stuck, Split, Contradiction, OutOfWork, RecursionError)


@dataclass(frozen=True)
class Outcome:
    proved: bool
    steps: tuple[Step, ...] = ()
    stuck: str = ""


class Argument:
    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.reader = Reader(statement.integers)
        self.declared = self._declarations()
        self.evident: dict[sp.Basic, bool] = {}

    def _declarations(self) -> Situation:
        """The ranges of the claim's indices, and what `positive=True` and the like say."""
        statement, read = self.statement, self.reader
        constraints = [index(size).poly - 1 for size in statement.sizes]
        facts: dict[Fact, None] = {}
        for i in statement.indices:
            with contextlib.suppress(Stuck):
                low, high = statement.where[i]
                ends = [read(i) - read(low), *([] if high is sp.oo else [read(high) - read(i)])]
                constraints += [end for end in ends if end.is_integer]
                facts |= {Fact(end, ">="): None for end in ends if not end.is_integer}
        parts = [
            statement.lhs,
            statement.rhs,
            *statement.hypotheses,
            *(end for i in statement.indices for end in statement.where[i]),
        ]
        unknowns = sorted(frozenset().union(*map(free, parts)) - statement.where.keys(), key=str)
        unknowns += [
            node for part in parts for node in nodes(part) if isinstance(node, sp.Indexed | AppliedUndef)
        ]
        for node in unknowns:
            if word := next((word for word in DECLARED if getattr(node, f"is_{word}")), None):
                side, relation = DECLARED[word]
                whole = family(node) in statement.integers
                if isinstance(node, sp.Symbol) and whole and relation != "!=":
                    constraints.append(index(node).poly * side - int(relation == ">"))
                elif isinstance(node, sp.Symbol):
                    facts[Fact(read(node) * side, relation)] = None
                else:
                    indices = quantified(len(node.indices if isinstance(node, sp.Indexed) else node.args))
                    entry = Atom("whole" if whole else "entry", family(node), *(i.poly for i in indices))
                    facts[Fact(entry.poly * side, relation, indices)] = None
        return Situation(frozenset(constraints), tuple(facts))

    def is_evident(self, condition: sp.Basic) -> bool:
        """Whether a condition holds whatever the values are, so that it isn't worth reporting."""
        if condition not in self.evident:
            self.evident[condition] = self._is_evident(condition)
        return self.evident[condition]

    def _is_evident(self, condition: sp.Basic) -> bool:
        with contextlib.suppress(*GAVE_UP, Undefined), allowance(5000):
            if not condition.atoms(sp.Symbol, sp.MatrixSymbol, AppliedUndef):
                return evaluate(condition, {}) is sp.true
            context = self.declared.context()
            for fact in Reader(self.statement.integers, _any_number).facts(condition):
                if not all(guard.is_integer for guard in fact.guards):
                    return False
                inside = context.inside(fact.indices, fact.guards)
                if not inside.is_impossible and not inside.sign(fact.poly) <= SIGNS[fact.relation]:
                    return False
            return True
        return False

    def attempt(
        self, lhs: sp.Basic, rhs: sp.Basic, own: list[sp.Basic], assumed: list[sp.Basic], work: int
    ) -> Outcome:
        """Prove `lhs relation rhs`, whose derivatives have been computed and whose conditions are `own`.

        Evident ones belong there too: induction restates the claim where they may not be.
        """
        try:
            with allowance(work):
                known = [*assumed, *(condition for condition in own if not self.is_evident(condition))]
                left, right = as_traces(lhs), as_traces(rhs)
                sides = sp.Tuple(left, right)
                if sides.has(sp.ImmutableMatrix) and not sides.has(sp.BlockMatrix):
                    return self._entry_by_entry(left, right, own, known)
                if mentions_entries(sides):
                    known = list(_where_possible(by_entries, known))
                    return self._about_scalars(
                        by_entries(lhs), by_entries(rhs), list(map(by_entries, own)), known
                    )
                if sides.has(sp.MatrixExpr):
                    return self._about_matrices(left, right, list(map(as_traces, known)))
                return self._about_scalars(lhs, rhs, own, known)
        except Stuck as stuck:
            return Outcome(False, stuck=f"The proof stopped because {stuck}.")
        except (OutOfWork, RecursionError):
            return Outcome(False, stuck="The proof reached its limit of work.")

    def _about_scalars(
        self, lhs: sp.Basic, rhs: sp.Basic, own: list[sp.Basic], known: list[sp.Basic]
    ) -> Outcome:
        relation = {"⪰": ">=", "≻": ">"}.get(self.statement.relation, self.statement.relation)
        poly, relation = self.reader.relation(lhs, relation, rhs)
        conditions = None
        with contextlib.suppress(Stuck):
            conditions = tuple(fact for condition in own for fact in self.reader.facts(condition))
        situation = replace(self.declared, methods=[]).assuming(*self._facts(known))
        if proves(situation, Goal(poly, relation, conditions)):
            return Outcome(True, self._steps(situation, lhs, rhs))
        return Outcome(False, stuck=self._remainder(situation, lhs, rhs))

    def _entry_by_entry(
        self, lhs: sp.Basic, rhs: sp.Basic, own: list[sp.Basic], known: list[sp.Basic]
    ) -> Outcome:
        pairs = side_by_side(written_out(lhs), written_out(rhs))
        if len(pairs) != 1 and self.statement.relation != "=":
            raise Stuck(
                "only equations between explicit matrices are proved; state the quadratic form instead"
            )
        own, known = list(map(written_out, own)), list(_where_possible(written_out, known))
        failures = (
            outcome for a, b in pairs if not (outcome := self._about_scalars(a, b, own, known)).proved
        )
        return next(failures, Outcome(True, self._lines(lhs, [], rhs, "entry by entry")))

    def _facts(self, statements: list[sp.Basic]) -> Iterator[Fact]:
        for statement in statements:
            with contextlib.suppress(Stuck):
                yield from self.reader.facts(statement)

    def _about_matrices(self, lhs: sp.Basic, rhs: sp.Basic, known: list[sp.Basic]) -> Outcome:
        situation = replace(self.declared, methods=[]).assuming(*self._facts(known))
        stuck = [""]

        def attempt(case: Situation) -> bool:
            claim = MatrixClaim(case, self.statement.integers, known)
            try:
                proved = claim.proves(lhs, self.statement.relation, rhs)
                stuck.append(f"Multiplied out, the two sides differ by {claim.remainder[:600]}.")
            except Stuck as error:
                proved = False
                stuck.append(f"The proof stopped because {error}.")
            return proved

        if by_cases(situation, attempt):
            return Outcome(True, self._lines(lhs, [], rhs, self._reason(situation)))
        return Outcome(False, stuck=stuck[-1])

    def _steps(self, situation: Situation, lhs: sp.Basic, rhs: sp.Basic) -> tuple[Step, ...]:
        middle = []
        with contextlib.suppress(*GAVE_UP), allowance(20_000):
            normal = written(situation.context().normal(self.reader(lhs)), free(lhs) | free(rhs))
            needless = (x for x in normal.atoms(sp.Abs) if self.is_evident(sp.Ge(*x.args, 0, evaluate=False)))
            normal = normal.xreplace({x: x.args[0] for x in needless})
            if normal not in (lhs, rhs) and sp.count_ops(normal) < 120:
                middle.append(Step(normal, "expanding, with the sums split and their deltas contracted"))
        return self._lines(lhs, middle, rhs, self._reason(situation))

    def _reason(self, situation: Situation) -> str:
        methods = list(dict.fromkeys(situation.methods))
        if self.statement.given:
            methods.append("the hypotheses")
        plain = (
            "both sides have one normal form" if self.statement.relation == "=" else "the signs of the terms"
        )
        return "by " + ", ".join(methods) if methods else plain

    def _lines(self, lhs: sp.Basic, middle: list[Step], rhs: sp.Basic, reason: str) -> tuple[Step, ...]:
        statement = self.statement
        computing = "computing each derivative and expectation"
        if not statement.lhs.has(sp.Derivative, Expectation) and not statement.rhs.has(
            sp.Derivative, Expectation
        ):
            computing = "the same, in other notation"
        lines = [Step(statement.lhs, relation=""), *([Step(lhs, computing)] if lhs != statement.lhs else [])]
        lines += [*middle, Step(rhs, reason, statement.relation)]
        return (*lines, *([Step(statement.rhs, computing)] if rhs != statement.rhs else []))

    def _remainder(self, situation: Situation, lhs: sp.Basic, rhs: sp.Basic) -> str:
        tried = "Cases, the hypotheses, real arithmetic and induction were tried."
        with contextlib.suppress(Split, Contradiction, OutOfWork), allowance(50_000):
            difference = situation.settled(self.reader(lhs) - self.reader(rhs))[1]
            text = (
                str(written(difference, free(lhs) | free(rhs)))
                if len(difference.terms) < 40
                else "a long sum"
            )
            return f"In normal form, the two sides differ by {text}. {tried}"
        return f"The two sides have different normal forms in at least one case. {tried}"


def _any_number(_: sp.Basic) -> Poly:
    return Atom("entry", sp.Dummy()).poly


def _where_possible(
    change: Callable[[sp.Basic], sp.Basic], statements: Iterable[sp.Basic]
) -> Iterator[sp.Basic]:
    """Leaving a hypothesis out only makes the proof harder."""
    for statement in statements:
        with contextlib.suppress(Stuck):
            yield change(statement)


def computed_hypotheses(statement: Statement) -> Iterator[sp.Basic]:
    """The hypotheses whose derivatives can be computed."""
    return _where_possible(calculus.computed, statement.hypotheses)
