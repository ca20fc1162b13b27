"""From SymPy's matrix expressions to sums of words."""

from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from bellproof.derivations.prover import calculus
from bellproof.derivations.prover.algebra import functions
from bellproof.derivations.prover.algebra.reading import Reader, written
from bellproof.derivations.prover.algebra.terms import ONE, ZERO, Atom, Poly, multiply, over
from bellproof.derivations.prover.matrices import noise
from bellproof.derivations.prover.matrices.words import (
    Algebra,
    Letter,
    Terms,
    flipped,
    minus,
    order,
    plus,
    rotations,
    scaled,
    spelled,
    transposed,
)
from bellproof.derivations.prover.notation import Expectation, Gaussian, shape_of
from bellproof.derivations.prover.work import Stuck


def shown(terms: Terms) -> str:
    ordered = sorted(terms.items(), key=lambda item: order(item[0]))
    parts = (spelled(word) if c == ONE else f"({written(c)})*{spelled(word)}" for word, c in ordered)
    return " + ".join(parts) or "0"


class MatrixReader:
    """A scalar is read as a 1 x 1 matrix: a multiple of the empty word."""

    def __init__(self, algebra: Algebra, integers: frozenset[Any], symmetric: set[sp.Basic]) -> None:
        self.algebra, self.symmetric = algebra, symmetric
        self.scalars = Reader(integers, self._scalar_from_matrices)
        self.letters: dict[Any, Letter] = {}
        self.definitions: dict[sp.Basic, sp.Basic | Terms] = {}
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
            noises, self.noises = self.noises, {}
            value = self.definitions[symbol] = self(value)
            self.noises = noises
        return value

    def _ones(self, size: Poly) -> Letter:
        if ("ones", size) not in self.letters:
            ones = self.named(("ones", size), "ones", (size, ONE))
            self.algebra.rules[ones.T, ones] = {(): size}
        return self.letters["ones", size]

    def _power(self, node: sp.MatPow) -> Terms:
        algebra, base, exponent = self.algebra, self(node.base), self.scalar(node.exp)
        if exponent.is_number and exponent.is_integer and -50 < exponent.offset < 50:
            base = self.inverse(base, self.shape(node)[0]) if exponent.offset < 0 else base
            return algebra.times(*[base] * abs(int(exponent.offset)))
        self._check_fixed(base)
        for spare in (2, 1, 0):
            least = exponent - exponent.offset - spare
            if 0 <= exponent.offset + spare < 50 and algebra.context.entails(least):
                key = ("power", shown(base), least, self.shape(node))
                power = algebra.word(
                    (self.named(key, f"({shown(base)})**({written(least)})", self.shape(node)),)
                )
                algebra.relate(minus(algebra.times(base, power), algebra.times(power, base)))
                return algebra.times(power, *[base] * int(exponent.offset + spare))
        raise Stuck(f"there is no rule for {node}")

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
            if coefficient != ONE or (len(word) != 1 and all(letter.cols == size for letter in word)):
                parts: list[Terms] = (
                    [{(x,): ONE} for x in reversed(word)] if coefficient == ONE else [{word: ONE}]
                )
                factor = functions.rational_power(algebra.context, coefficient, -1)
                return scaled(algebra.times(*(self.inverse(part, size) for part in parts)), factor)
            if len(word) == 1 and word[0].inverts is not None:
                return word[0].inverts
        for letter in algebra.letters:
            if letter.inverts is not None and letter.inverts.keys() == terms.keys():
                first = max(terms, key=order)
                ours, theirs = terms[first], letter.inverts[first]
                ratio = over(theirs.offset, ours.offset) if ours.is_number and theirs.is_number else 1
                if not minus(scaled(terms, ratio), letter.inverts):
                    return {(letter,): ONE * ratio}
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
        if size == ONE or not terms:
            return terms.get((), ZERO)
        word = max(terms, key=order)
        if len(terms) == 1 and all(letter.cols == size for letter in word):
            if len(word) != 1 or terms[word] != ONE:
                each = (self._determinant({(letter,): ONE}, size) for letter in word)
                return multiply([functions.power(algebra.context, terms[word], size), *each])
            if word[0].inverts is not None:
                return functions.rational_power(algebra.context, self._determinant(word[0].inverts, size), -1)
        for known in [x for x in algebra.letters if x.inverts and len(terms) == 2 and () not in terms]:
            rest = minus(terms, known.inverts or {})
            if len(rest) == 1 and len(known.inverts or {}) == 1:  # det(A + E) = det(A) det(I + A^-1 E)
                shifted = plus({(): ONE}, algebra.times({(known,): ONE}, rest))
                return self._determinant(known.inverts or {}, size) * self._determinant(shifted, size)
        if len(terms) == 2 and terms.get(()) == ONE:  # det(I + A B) = det(I + B A)
            if any(letter.rows == ONE for letter in word):
                return ONE + algebra.trace({word: terms[word]}, size)
            terms = {(): ONE, min(rotations(word), key=order): terms[word]}
        return Atom("entry", f"Determinant({min(shown(terms), shown(transposed(terms)))})").poly

    def _gradient(self, node: sp.Derivative) -> Terms:
        """G, from the change along a direction D, which is Trace(G' D)."""
        variable = node.variables[0]
        if (
            len(node.variables) > 1
            or node.expr.has(sp.Derivative)
            or not isinstance(variable, sp.MatrixSymbol)
        ):
            raise Stuck(f"there is no rule for {node}")
        if self.shape(node.expr) != (ONE, ONE):
            raise Stuck("only a scalar can be differentiated by a matrix")
        change = self(calculus.slope(node.expr, variable)).get((), ZERO)
        direction = self.letters.get(calculus.Direction(*variable.shape))
        parts = []
        for atom in change.atoms:
            for word in [w for w in rotations(self.algebra.traces.get(atom, ())) if w[-1] is direction][:1]:
                slope, change = change.linear_in(atom) or (ZERO, change)
                parts.append(scaled(self.algebra.word(flipped(word[:-1])), slope))
        if change:
            raise Stuck(f"there is no rule for {node}")
        return plus(*parts)

    def _expectation(self, node: Expectation) -> Terms:
        outer, varying = self.noises, self.varying
        centred = []
        for each in node.args[1:]:
            variable, mean, cov = each.args
            if not shape_of(variable):
                raise Stuck(f"there is no rule for {node}")
            e = self.algebra.letter(f"{variable}~", *self.shape(variable))
            centred.append((variable, plus(self(mean), self.algebra.word((e,))), e, self(cov), each))
        self.noises = outer | {variable: value for variable, value, *_ in centred}
        self.varying = varying | {letter for _, _, e, *_ in centred for letter in (e, e.T)}
        terms = self(node.args[0])
        self.noises, self.varying = outer, varying
        for _, _, e, cov, each in centred:
            terms = noise.average(self.algebra, terms, e, cov, 8 if isinstance(each, Gaussian) else 2)
        return terms
