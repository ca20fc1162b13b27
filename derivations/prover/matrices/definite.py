"""Showing that a sum of words is positive semidefinite, by writing it as a sum of squares u' M u."""

from collections.abc import Callable, Iterator
from fractions import Fraction

from bellproof.derivations.prover.algebra.terms import ONE, ZERO, Poly, is_zero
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
    transposed,
)
from bellproof.derivations.prover.work import tick

Sign = Callable[[Poly, str], bool]


class Squares:
    """With `cyclic`, a sum of words stands for its trace, so a word may be rotated or transposed."""

    def __init__(self, algebra: Algebra, known: dict[Word, bool], has_sign: Sign) -> None:
        self.algebra, self.has_sign = algebra, has_sign
        self.known = {(): True, **known}
        """The letters that are semidefinite, and whether each is definite."""
        for letter in list(algebra.letters):  # `shows` may add letters
            if letter.inverts and self.shows(letter.inverts):
                self.known[letter,] = True

    def shows(self, terms: Terms, strict: bool = False, cyclic: bool = False, depth: int = 2) -> bool:
        tick(20 * len(terms))
        if not cyclic and minus(terms, transposed(terms)):
            return False
        if self._gram(terms, strict, cyclic):
            return True
        return depth > 0 and any(
            self.shows(lower, strict, cyclic, depth - 1) for lower in self._without_inverse(terms, cyclic)
        )

    def cauchy_schwarz(self, word: Word) -> Iterator[Poly]:
        """tr(u' M u) tr(v' M v) - tr(u' M v) ** 2, for the ways to read the word as u' M v."""
        for M, u, v in self._splits(word, cyclic=True):
            if M in self.known and u and order(u) < order(v):
                products = (self.algebra.word(flipped(a) + M + b) for a, b in ((u, u), (v, v), (u, v)))
                first, second, cross = (self.algebra.trace(product, ONE) for product in products)
                yield first * second - cross * cross

    def _splits(self, word: Word, cyclic: bool) -> Iterator[tuple[Word, Word, Word]]:
        """(M, u, v) with word = u' M v."""
        for turn in rotations(word) if cyclic else [word]:
            for n in range(len(turn) + 1):
                for M in (turn[n : n + 1], ()):
                    yield M, flipped(turn[:n]), turn[n + len(M) :]

    def _gram(self, terms: Terms, strict: bool, cyclic: bool) -> bool:
        """For each M, the coefficients of the words u' M v must form a semidefinite matrix.

        A word links only u and v of one shape, so that matrix is block diagonal by shape.
        """
        grams: dict[Word, dict[tuple[Word, Word], Poly]] = {}
        crossed = []
        for word, coefficient in terms.items():
            square = next(
                ((M, u) for M, u, v in self._splits(word, cyclic) if u == v and M in self.known), None
            )
            if square is not None:
                M, u = square
                gram = grams.setdefault(M, {})
                gram[u, u] = gram.get((u, u), ZERO) + coefficient
            elif not (cyclic and self._is_product_of_squares(word) and self.has_sign(coefficient, ">=")):
                crossed.append(word)
        for word in crossed:
            for M, u, v in self._splits(word, cyclic):
                gram = grams.get(M, {})
                if (u, u) in gram and (v, v) in gram:
                    for pair in ((u, v), (v, u)):
                        gram[pair] = gram.get(pair, ZERO) + terms[word] * Fraction(1, 2)
                    break
            else:
                return False
        results = [self._pivots(gram, self.known[middle]) for middle, gram in grams.items()]
        return None not in results and (not strict or True in results)

    def _is_product_of_squares(self, word: Word) -> bool:
        """The trace of a product of two semidefinite matrices isn't negative."""
        return any(
            all(
                any(u == v and M in self.known for M, u, v in self._splits(part, False))
                for part in (turn[:n], turn[n:])
            )
            for turn in rotations(word)
            for n in range(1, len(turn))
        )

    def _pivots(self, gram: dict[tuple[Word, Word], Poly], definite: bool) -> bool | None:
        """None unless the Gram matrix is semidefinite; True if a definite M itself is left over."""
        basis = sorted({u for u, _ in gram}, key=order, reverse=True)
        while basis:
            u = basis.pop(0)
            pivot, row = gram.get((u, u), ZERO), {v: gram.get((u, v), ZERO) for v in basis}
            if all(map(is_zero, row.values())):
                if not self.has_sign(pivot, ">="):
                    return None
                if not u:
                    return definite and self.has_sign(pivot, ">")
            elif self.has_sign(pivot, ">"):
                gram = {
                    (v, w): gram.get((v, w), ZERO) * pivot - row[v] * row[w] for v in basis for w in basis
                }
            else:
                return None
        return False

    def _without_inverse(self, terms: Terms, cyclic: bool) -> Iterator[Terms]:
        """For c + k g' H^-1 g, sums of words with no H^-1 whose being semidefinite is enough.

        The sum equals c + k (g' v + v' g - v' H v) at v = H^-1 g, so a new letter may stand for v. And if
        k > 0 and H is definite, it is at least that, for any v we like.
        """
        algebra = self.algebra
        for letter in reversed(algebra.letters):
            held = {word: c for word, c in terms.items() if letter in word}
            if letter.inverts and (found := self._as_square(held, letter, cyclic)):
                k, g = found
                rest, word = minus(terms, held), next(iter(g))
                shape = letter.rows, word[-1].cols if word else letter.cols
                choices: list[Terms] = [{(algebra.letter("v", *shape),): ONE}]
                if (letter,) in self.known and self.has_sign(k, ">="):
                    present = dict.fromkeys(x for w in rest for x in (*w, *flipped(w)))
                    fitting: list[Word] = [(x,) for x in present if (x.rows, x.cols) == shape]
                    if shape[0] == shape[1] and not cyclic:
                        fitting.append(())
                    choices = [{x: side} for x in fitting for side in (-ONE, ONE)]
                for v in choices:
                    cross = self._joined(transposed(g), v)
                    bound = minus(
                        plus(cross, transposed(cross)), self._joined(transposed(v), letter.inverts, v)
                    )
                    lower = plus(rest, scaled(bound, k))
                    yield _least_rotations(lower) if cyclic else lower

    def _as_square(self, held: Terms, letter: Letter, cyclic: bool) -> tuple[Poly, Terms] | None:
        """k and g with held = k g' letter g."""
        pairs = [
            (u, v, c) for word, c in held.items() for M, u, v in self._splits(word, cyclic) if (letter,) == M
        ]
        squares = {u: c for u, v, c in pairs if u == v}
        if not squares:
            return None
        first, k = next(iter(squares.items()))
        g = {first: ONE}
        for u, v, c in pairs:
            if u == first and v != first:
                g[v] = ONE * ratio(c, k) * (Fraction(1, 2) if cyclic else 1)
        square = scaled(self._joined(transposed(g), {(letter,): ONE}, g), k)
        return None if minus(_least_rotations(square) if cyclic else square, held) else (k, g)

    @staticmethod
    def _joined(*parts: Terms) -> Terms:
        """A product in which scalar parts stay in their words."""
        total: Terms = {(): ONE}
        for part in parts:
            total = plus(*({a + b: x * y} for a, x in total.items() for b, y in part.items()))
        return total


def _least_rotations(terms: Terms) -> Terms:
    return plus(*({min(rotations(word), key=order): c} for word, c in terms.items()))
