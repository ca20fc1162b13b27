"""Claims about matrices, reduced to claims about scalars."""

import contextlib
from collections.abc import Iterator
from typing import Any

import sympy as sp

from bellproof.derivations.prover.algebra.facts import Fact
from bellproof.derivations.prover.algebra.terms import ONE, ZERO, Poly, add, term
from bellproof.derivations.prover.matrices.definite import Squares
from bellproof.derivations.prover.matrices.reading import MatrixReader, shown
from bellproof.derivations.prover.matrices.words import Algebra, Terms, Word, minus, plus, scaled, transposed
from bellproof.derivations.prover.notation import PositiveSemidefinite, shape_of
from bellproof.derivations.prover.tactics.equations import proves_zero
from bellproof.derivations.prover.tactics.inequalities import proves_sign
from bellproof.derivations.prover.tactics.situation import Situation
from bellproof.derivations.prover.work import OutOfWork, Stuck, allowance

MOST_RULES = 150
OVERLAPS = (0, 3, 4, 5, 6, 7, 8, 10)
"""The stages of completion, by the longest overlap of two rules. The first has only the hypotheses."""
WORK_PER_STAGE = 120_000
MOST_MULTIPLIED, MOST_MULTIPLIERS = 30, 2


class MatrixClaim:
    """One attempt, in one case of the scalars."""

    def __init__(self, situation: Situation, integers: frozenset[Any], known: list[sp.Basic]) -> None:
        self.situation = situation
        self.known = [each for each in known if each.has(sp.MatrixExpr)]
        equations = [each.args for each in self.known if isinstance(each, sp.Eq)]
        symmetric = {
            a
            for sides in equations
            for a, b in (sides, sides[::-1])
            if isinstance(b, sp.Transpose) and b.arg == a
        }
        symmetric |= {each.args[0] for each in self.known if isinstance(each, PositiveSemidefinite)}
        invertible = {x for each in self.known if (M := _invertible(each)) is not None for x in (M, M.T)}
        self.algebra = Algebra(situation.context())
        self.read = MatrixReader(self.algebra, integers, symmetric, invertible)
        for sides in equations:
            for name, value in (sides, sides[::-1]):
                if self._can_define(name, value):
                    self.read.definitions[name] = value
                    break
        self.semidefinite: dict[Word, bool] = {}
        self.remainder = ""

    def _can_define(self, name: sp.Basic, value: sp.Basic) -> bool:
        definitions = self.read.definitions
        reached = list(value.atoms(sp.MatrixSymbol))
        for symbol in reached:
            if isinstance(inner := definitions.get(symbol), sp.Basic):
                reached.extend(inner.atoms(sp.MatrixSymbol) - set(reached))
        return isinstance(name, sp.MatrixSymbol) and name not in definitions and name not in reached

    def proves(self, lhs: sp.Basic, relation: str, rhs: sp.Basic) -> bool:
        self._read_hypotheses()
        goals = [minus(self.read(a), self.read(b)) for a, b in _blocks(lhs, rhs, relation)]
        self.situation.methods.append("multiplying out the matrices")
        if relation == "=":
            return all(map(self._is_zero, goals))
        (goal,) = goals
        goal = scaled(goal, -1 if relation[0] == "<" else 1)
        self.situation.methods.append("completing squares")
        return any(self._is_positive(form, relation, self.read.shape(lhs)[0]) for form in self._forms(goal))

    def _read_hypotheses(self) -> None:
        for each in self.known:
            if isinstance(each, PositiveSemidefinite):
                self._name(each)
        facts: list[Fact] = []
        for each in self.known:
            with contextlib.suppress(Stuck):
                if isinstance(each, PositiveSemidefinite):
                    self._note_semidefinite(each)
                elif isinstance(each, sp.Eq) and shape_of(each.lhs) not in (None, (1, 1)):
                    for a, b in _blocks(each.lhs, each.rhs, "="):
                        self.algebra.relate(minus(self.read(a), self.read(b)))
                else:
                    if (matrix := _invertible(each)) is not None:
                        self.read.inverse(self.read(matrix), self.read.shape(matrix)[0])
                    facts.extend(self.read.scalars.facts(each))
        self.facts = facts

    def _name(self, hypothesis: PositiveSemidefinite) -> None:
        """Given that P - Q is semidefinite, write P as Q + S."""
        matrix = hypothesis.args[0]
        for n, part in enumerate(matrix.args if matrix.is_Add else ()):
            if self._can_define(part, rest := sp.MatAdd(*matrix.args[:n], *matrix.args[n + 1 :])):
                S = sp.MatrixSymbol(f"[{matrix}]", *matrix.shape)
                self.read.symmetric.add(S)
                self.read.definitions[part] = S - rest
                return

    def _note_semidefinite(self, hypothesis: PositiveSemidefinite) -> None:
        """Unless the matrix is one symmetric letter, a new one stands for it."""
        terms, size = self.read(hypothesis.args[0]), self.read.shape(hypothesis.args[0])[0]
        if size == ONE:
            self.situation = self.situation.assuming(
                Fact(terms.get((), ZERO), ">" if hypothesis.strict else ">=")
            )
            return
        word = next(iter(terms), ())
        if terms != {word: ONE} or len(word) != 1 or word[0] is not word[0].T:
            word = (self.algebra.letter(f"[{hypothesis.args[0]}]", size, size, symmetric=True),)
            word[0].rank = -1 - len(self.semidefinite)
            self.algebra.relate(minus(terms, {word: ONE}))
        self.semidefinite[word] = hypothesis.strict or self.semidefinite.get(word, False)

    def _forms(self, goal: Terms) -> Iterator[Terms]:
        """The goal as it is, and then reduced by more and more rules that follow from the hypotheses."""
        yield goal
        for longest in OVERLAPS:
            learned = False
            with contextlib.suppress(OutOfWork), allowance(WORK_PER_STAGE):
                if longest == OVERLAPS[1]:
                    self.read.relate_powers()
                while len(self.algebra.rules) < MOST_RULES and self.algebra.learn(longest):
                    learned = True
            if learned or not longest:
                goal = self.algebra.reduced(goal)
                self.remainder = shown(goal)
                yield goal

    def _scalar_situation(self) -> Situation:
        reduced = (
            Fact(self.algebra.reduced_scalar(f.poly), f.relation, f.indices, f.guards) for f in self.facts
        )
        return self.situation.assuming(*reduced)

    def _is_zero(self, goal: Terms) -> bool:
        for number, form in enumerate(self._forms(goal)):
            if not form or (number and self._vanishes_when_multiplied(form, MOST_MULTIPLIERS)):
                return True
            if number and all(not coefficient.is_number for coefficient in form.values()):
                identities = (Fact(zero, "=") for zero in self.algebra.trace_identities())
                situation = self._scalar_situation().assuming(*identities)
                if all(proves_zero(situation, coefficient) for coefficient in form.values()):
                    return True
        return False

    def _vanishes_when_multiplied(self, goal: Terms, depth: int) -> bool:
        """M E = 0 only if E = 0, for an invertible M."""
        algebra = self.algebra
        for side in (goal, transposed(goal)) if depth and len(goal) < MOST_MULTIPLIED else ():
            for letter in dict.fromkeys(word[0] for word in side if word and word[0].inverts is not None):
                parts = (
                    {word[1:]: c} if word[:1] == (letter,) else algebra.times(letter.inverts or {}, {word: c})
                    for word, c in side.items()
                )
                product = algebra.reduced(plus(*parts))
                if not product or self._vanishes_when_multiplied(product, depth - 1):
                    return True
        return False

    def _is_positive(self, goal: Terms, relation: str, size: Poly) -> bool:
        situation = self._scalar_situation()
        squares = Squares(self.algebra, self.semidefinite, lambda poly, r: proves_sign(situation, poly, r))
        strict = relation in ("≻", "<", ">")
        if size != ONE:
            return relation in ("⪰", "≻") and squares.shows(goal, strict)
        value, traces = goal.get((), ZERO), self.algebra.traces
        words, rest = [], []
        for monomial, coefficient in value.ordered:
            found = [atom for atom, exponent in monomial if atom in traces and exponent == 1]
            if len(found) == 1:
                words.append({traces[found[0]]: term(monomial - {(found[0], 1)}) * coefficient})
            else:
                rest.append(term(monomial) * coefficient)
        sign = "!=" if relation == "!=" else ">" if strict else ">="
        if (
            sign != "!="
            and squares.shows(plus(*words), cyclic=True)
            and proves_sign(situation, add(rest), sign)
        ):
            return True
        lone = [atom for atom in dict.fromkeys(value.walk()) if atom in traces]
        matrices = [(a, {traces[a]: ONE}, True) for a in lone]
        matrices += [(a, terms, False) for a, terms in self.read.determinants.items() if a in value.walk()]
        signs = [
            Fact(atom.poly, r)
            for atom, terms, cyclic in matrices
            for r in (">=", ">")
            if squares.shows(terms, r == ">", cyclic)
        ]
        signs += [Fact(gap, ">=") for atom in lone for gap in squares.cauchy_schwarz(traces[atom])]
        return proves_sign(situation.assuming(*signs), value, sign)


def _invertible(statement: sp.Basic) -> sp.Basic | None:
    """M, if it says that the determinant of M is not zero, or is positive."""
    says = isinstance(statement, sp.Ne | sp.Gt) and statement.rhs == 0
    return statement.lhs.arg if says and isinstance(statement.lhs, sp.Determinant) else None


def _blocks(lhs: sp.Basic, rhs: sp.Basic, relation: str) -> list[tuple[sp.Basic, sp.Basic]]:
    """The two sides, or the blocks of their difference, each beside zero."""
    sides = sp.Tuple(lhs, rhs)
    if not sides.has(sp.BlockMatrix):
        return [(lhs, rhs)]
    if sides.has(sp.Sum, sp.Product, sp.Derivative):  # SymPy would evaluate them, by rules we don't trust
        raise Stuck(
            "there is no rule for a BlockMatrix beside a sum or a derivative; multiply it out instead"
        )
    inverted = [node for node in sides.atoms(sp.MatPow, sp.Determinant) if node.has(sp.BlockMatrix)]
    if any(isinstance(node, sp.Determinant) or not node.exp.is_positive for node in inverted):
        raise Stuck(
            "there is no rule for the inverse or determinant of a BlockMatrix; multiply it out instead"
        )
    if shape := shape_of(lhs) or shape_of(rhs):
        lhs, rhs = (side if shape_of(side) else side * sp.OneMatrix(*shape) for side in sides)
    difference = sp.block_collapse(lhs - rhs)
    if not isinstance(difference, sp.BlockMatrix):
        return [(difference, sp.S.Zero)]
    if relation != "=":
        raise Stuck("there is no rule for the sign of a BlockMatrix; state its quadratic form instead")
    return [(block, sp.S.Zero) for block in difference.blocks]
