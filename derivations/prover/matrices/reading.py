"""From SymPy's matrix expressions to sums of words."""

from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from bellproof.derivations.prover import calculus
from bellproof.derivations.prover.algebra import functions
from bellproof.derivations.prover.algebra.facts import Split
from bellproof.derivations.prover.algebra.reading import Reader, written
from bellproof.derivations.prover.algebra.terms import ONE, ZERO, Atom, Poly, multiply
from bellproof.derivations.prover.matrices import noise
from bellproof.derivations.prover.matrices.words import (
    Algebra,
    Letter,
    Terms,
    Word,
    flipped,
    minus,
    order,
    plus,
    ratio,
    rotations,
    scaled,
    spelled,
    transposed,
    unknown,
)
from bellproof.derivations.prover.notation import Expectation, Gaussian, shape_of
from bellproof.derivations.prover.work import Stuck

HIGHEST_POWER = 50
"""That is multiplied out."""


def shown(terms: Terms) -> str:
    ordered = sorted(terms.items(), key=lambda item: order(item[0]))
    parts = (spelled(word) if c == ONE else f"({written(c)})*{spelled(word)}" for word, c in ordered)
    return " + ".join(parts) or "0"


class MatrixReader:
    """A scalar is read as a 1 x 1 matrix: a multiple of the empty word.

    Reading an inverse makes M M^-1 = I a rule everywhere, so M must be `invertible` in every case. That one
    branch of a Piecewise needs it is not enough.
    """

    def __init__(
        self, algebra: Algebra, integers: frozenset[Any], symmetric: set[sp.Basic], invertible: set[sp.Basic]
    ) -> None:
        self.algebra, self.symmetric, self.invertible = algebra, symmetric, invertible
        self.scalars = Reader(integers, self._scalar_from_matrices)
        self.letters: dict[Any, Letter] = {}
        self.definitions: dict[sp.Basic, sp.Basic | Terms] = {}
        self.determinants: dict[Atom, Terms] = {}
        self.noises: dict[sp.Basic, Terms] = {}
        self.varying: set[Letter] = set()

    def scalar(self, node: sp.Basic) -> Poly:
        return self.algebra.context.normal(self.scalars(node))

    def shape(self, node: sp.Basic) -> tuple[Poly, Poly]:
        rows, cols = shape_of(node) or (sp.S.One, sp.S.One)
        return self.scalar(rows), self.scalar(cols)

    def named(self, key: Any, label: str, shape: tuple[Poly, Poly], symmetric: bool = False) -> Letter:
        if key not in self.letters:
            self.letters[key] = self.algebra.letter(label, *shape, symmetric)
        return self.letters[key]

    def __call__(self, node: sp.Basic) -> Terms:
        algebra = self.algebra
        if isinstance(node, sp.Derivative):
            return self._gradient(node)
        if isinstance(node, Expectation):
            return self._expectation(node)
        if shape_of(node) is None:
            return plus({(): self.scalar(node)})
        if node in self.noises:
            return self.noises[node]
        if node in self.definitions:
            return self._definition(node)
        if node.is_Add:
            return plus(*map(self, node.args))
        if node.is_Mul:
            return algebra.times(*map(self, node.args))
        if isinstance(node, sp.Transpose):
            return transposed(self(node.arg))
        if isinstance(node, sp.Identity | sp.ZeroMatrix):
            return {(): ONE} if isinstance(node, sp.Identity) else {}
        if isinstance(node, sp.MatPow):
            return self._power(node)
        if isinstance(node, sp.OneMatrix):
            column, row = ((self._ones(size),) if size != ONE else () for size in self.shape(node))
            return {column + flipped(row): ONE}
        if isinstance(node, sp.MatrixSymbol | calculus.Direction):
            label = getattr(node, "name", "direction")
            return algebra.word((self.named(node, label, self.shape(node), node in self.symmetric),))
        raise Stuck(f"there is no rule for {node}")

    def _definition(self, symbol: sp.Basic) -> Terms:
        value = self.definitions[symbol]
        if isinstance(value, sp.Basic):
            value = self.definitions[symbol] = self._with_noises({}, value)
        return value

    def _with_noises(self, noises: dict[sp.Basic, Terms], node: sp.Basic) -> Terms:
        outer, self.noises = self.noises, noises
        try:
            return self(node)
        except Split as split:
            self._check_fixed({(): split.poly})  # a noise takes both sides, so they aren't two cases
            raise
        finally:
            self.noises = outer

    def _ones(self, size: Poly) -> Letter:
        ones = self.named(("ones", size), f"ones({written(size)})", (size, ONE))
        self.algebra.rules[ones.T, ones] = {(): size}
        return ones

    def _power(self, node: sp.MatPow) -> Terms:
        algebra, base, exponent = self.algebra, self(node.base), self.scalar(node.exp)
        size, count = self.shape(node)[0], int(exponent.offset)
        if not exponent.is_integer or abs(count) > HIGHEST_POWER:
            raise Stuck(f"there is no rule for {node}")
        if size == ONE:
            return plus({(): functions.power(algebra.context, base.get((), ZERO), exponent)})
        if exponent.is_number:
            if count >= 0:
                return algebra.times(*[base] * count)
            if node.base not in self.invertible:
                raise Stuck(f"{node.base} is not known to be invertible in every case")
            return algebra.times(*[self.inverse(base, size)] * -count)
        self._check_fixed(base)
        for times in (count + 2, count + 1, count):  # so that A ** (n + 1) and A ** n share a letter
            if times >= 0 and algebra.context.entails(least := exponent - times):
                key = ("power", frozenset(base.items()), least, size)
                letter = self.named(key, f"({shown(base)})**({written(least)})", (size, size))
                letter.power, letter.T.power = (base, least), (transposed(base), least)
                power: Terms = {(letter,): ONE}
                algebra.relate(minus(algebra.times(base, power), algebra.times(power, base)))
                return algebra.times(power, *[base] * times)
        raise Stuck(f"there is no rule for {node}")

    def relate_powers(self) -> None:
        """If M T = c T N, then M ** k T = c ** k T N ** k. T is a letter or I, and N may be I too."""
        algebra = self.algebra
        powers = [((x,), x.rows, *x.power) for x in algebra.letters if x.power]
        links = [((x,), x.rows, x.cols) for x in algebra.letters]
        for P, size, M, k in powers:
            for T, rows, cols in [((), size, size), *links]:
                partners: list[tuple[Word, Terms]] = [((), {(): ONE})]
                partners += [(Q, N) for Q, other, N, exponent in powers if (other, exponent) == (cols, k)]
                for Q, N in partners if rows == size else ():
                    left = algebra.reduced(algebra.times(M, {T: ONE}))
                    right = algebra.reduced(algebra.times({T: ONE}, N))
                    c = next((left.get(word, ZERO) for word in right if right[word] == ONE), ONE)
                    if not minus(left, scaled(right, c)):
                        moved = scaled({T + Q: ONE}, functions.power(algebra.context, c, k))
                        algebra.relate(minus({P + T: ONE}, moved))

    def _check_fixed(self, terms: Terms) -> None:
        inside = [self.algebra.traces.get(atom, ()) for c in terms.values() for atom in c.walk()]
        if any(not self.varying.isdisjoint(word) for word in [*terms, *inside]):
            raise Stuck("the expectation is not of a polynomial in the noise")

    def inverse(self, terms: Terms, size: Poly) -> Terms:
        """Of a matrix that the conditions say is invertible, so that its square factors are too."""
        algebra = self.algebra
        self._check_fixed(terms)
        if not terms:
            raise Stuck("a zero matrix is inverted")
        if len(terms) == 1:
            ((word, coefficient),) = terms.items()
            if coefficient != ONE:
                factor = functions.rational_power(algebra.context, coefficient, -1)
                return scaled(self.inverse({word: ONE}, size), factor)
            if len(word) != 1 and all(letter.cols == size for letter in word):
                return algebra.times(*(self.inverse({(x,): ONE}, size) for x in reversed(word)))
            if len(word) == 1 and word[0].inverts is not None:
                return word[0].inverts
        first = next(iter(terms))
        for letter in algebra.letters:
            if letter.inverts is not None and first in letter.inverts:
                multiple = ratio(letter.inverts[first], terms[first])
                if not minus(scaled(terms, multiple), letter.inverts):
                    return {(letter,): ONE * multiple}
        new = algebra.letter(
            f"({shown(terms)})**-1", size, size, symmetric=not minus(terms, transposed(terms))
        )
        new.T.inverts, new.inverts = transposed(terms), terms
        for product in (algebra.times({(new,): ONE}, terms), algebra.times(terms, {(new,): ONE})):
            algebra.relate(minus(product, {(): ONE}))
        return {(new,): ONE}

    def _scalar_from_matrices(self, node: sp.Basic) -> Poly:
        if isinstance(node, sp.Trace):
            return self.algebra.trace(self(node.arg), self.shape(node.arg)[0])
        if isinstance(node, sp.Determinant):
            return self._determinant(self(node.arg), self.shape(node.arg)[0])
        whole = node.parent if isinstance(node, MatrixElement) and node.args[1:] == (0, 0) else node
        if isinstance(whole, MatrixElement) or self.shape(whole) != (ONE, ONE):
            raise Stuck(f"there is no rule for {node}")
        return self(whole).get((), ZERO)

    def _determinant(self, terms: Terms, size: Poly) -> Poly:
        algebra = self.algebra
        self._check_fixed(terms)
        if not terms:
            return ZERO
        word = max(terms, key=order)
        if len(terms) == 1 and all(letter.cols == size for letter in word):
            if len(word) != 1 or terms[word] != ONE:
                each = (self._determinant({(letter,): ONE}, size) for letter in word)
                return multiply([functions.power(algebra.context, terms[word], size), *each])
            if word[0].inverts is not None:
                return functions.rational_power(algebra.context, self._determinant(word[0].inverts, size), -1)
            if word[0].power is not None:
                base, exponent = word[0].power
                return functions.power(algebra.context, self._determinant(base, size), exponent)
        for inverse in algebra.letters if () not in terms else ():
            if (A := inverse.inverts) and A.items() < terms.items():  # det(A + E) = det(A) det(I + A^-1 E)
                shifted = plus({(): ONE}, algebra.times({(inverse,): ONE}, minus(terms, A)))
                return self._determinant(A, size) * self._determinant(shifted, size)
        if len(terms) == 2 and terms.get(()) == ONE:  # det(I + A B) = det(I + B A)
            if any(letter.rows == ONE for letter in word):
                return ONE + algebra.trace({word: terms[word]}, size)
            terms = {(): ONE, min(rotations(word), key=order): terms[word]}
        terms = min(terms, transposed(terms), key=shown)
        return unknown(self.determinants, f"Determinant({shown(terms)})", terms)

    def _gradient(self, node: sp.Derivative) -> Terms:
        """G, from the change along a direction D, which is Trace(G' D)."""
        variable = node.variables[0]
        if len(node.variables) > 1 or not isinstance(variable, sp.MatrixSymbol):
            raise Stuck(f"there is no rule for {node}")
        if self.shape(node.expr) != (ONE, ONE):
            raise Stuck("only a scalar can be differentiated by a matrix")
        change = self(calculus.slope(node.expr, variable)).get((), ZERO)
        direction = self.letters.get(calculus.Direction(*variable.shape))
        parts = []
        for atom in change.atoms:
            for word in (w for w in rotations(self.algebra.traces.get(atom, ())) if w[-1] is direction):
                slope, change = change.linear_in(atom) or (ZERO, change)
                parts.append(scaled(self.algebra.word(flipped(word[:-1])), slope))
        if change:
            raise Stuck(f"there is no rule for {node}")
        return plus(*parts)

    def _expectation(self, node: Expectation) -> Terms:
        values, centred = dict(self.noises), []
        for each in node.args[1:]:
            variable, mean, cov = each.args
            e = self.algebra.letter(f"{variable}~", *self.shape(variable))
            self.varying |= {e, e.T}
            values[variable] = plus(self(mean), self.algebra.word((e,)))
            centred.append((e, self(cov), 8 if isinstance(each, Gaussian) else 2))
        terms = self._with_noises(values, node.args[0])
        for e, cov, degree in centred:
            terms = noise.average(self.algebra, terms, e, cov, degree)
        return terms
