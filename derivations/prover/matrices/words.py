"""Sums of words in matrices, with scalar coefficients, and their reduction by known equations.

A part of a word that is 1 x 1 is a scalar, so it moves into the coefficient, as a trace.
"""

import heapq
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from bellproof.derivations.prover.algebra import functions
from bellproof.derivations.prover.algebra.context import Context
from bellproof.derivations.prover.algebra.terms import (
    ONE,
    Atom,
    Number,
    Poly,
    add,
    is_zero,
    multiply,
    over,
    raised,
)
from bellproof.derivations.prover.work import tick


@dataclass(eq=False)
class Letter:
    label: str
    rows: Poly
    cols: Poly
    rank: int
    T: "Letter" = field(init=False, repr=False)
    inverts: "Terms | None" = None
    power: "tuple[Terms, Poly] | None" = None
    """The base and the exponent, if it is a power."""


Word = tuple[Letter, ...]
Terms = dict[Word, Poly]
"""The empty word is the identity, of whatever size fits."""


def order(word: Word) -> tuple[int, list[int]]:
    """Longer words come later, and then words with newer letters. Multiplying keeps this order."""
    return len(word), [letter.rank for letter in word]


def flipped(word: Word) -> Word:
    return tuple(letter.T for letter in reversed(word))


def rotations(word: Word) -> list[Word]:
    """The words that plainly have the same trace."""
    return [each[n:] + each[:n] for each in (word, flipped(word)) for n in range(len(word))]


def transposed(terms: Terms) -> Terms:
    return {flipped(word): coefficient for word, coefficient in terms.items()}


def plus(*parts: Terms) -> Terms:
    total: Terms = {}
    for word, coefficient in (item for part in parts for item in part.items()):
        total[word] = total[word] + coefficient if word in total else coefficient
    return {word: coefficient for word, coefficient in total.items() if not is_zero(coefficient)}


def scaled(terms: Terms, factor: Poly | Number) -> Terms:
    return plus({word: coefficient * factor for word, coefficient in terms.items()})


def minus(a: Terms, b: Terms) -> Terms:
    return plus(a, scaled(b, -1))


def ratio(a: Poly, b: Poly) -> Number:
    """The only number c for which a may be c b. The caller checks whether it is."""
    monomial, scale = next(iter(b.terms.items()))
    return over(a.terms.get(monomial, 0), scale)


def spelled(word: Word) -> str:
    return "*".join(letter.label for letter in word) or "I"


def unknown(meanings: dict[Atom, Any], name: str, meaning: Any) -> Poly:
    """The scalar with this meaning. Two that are spelled alike, but differ, are kept apart."""
    while meanings.setdefault(atom := Atom("entry", name), meaning) != meaning:
        name = f"{name}_"
    return atom.poly


class Algebra:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.letters: list[Letter] = []
        self.rules: dict[Word, Terms] = {}
        self.traces: dict[Atom, Word] = {}
        self.pending: list[tuple[int, int, Terms]] = []
        self.counter = itertools.count()

    def letter(self, label: str, rows: Poly, cols: Poly, symmetric: bool = False) -> Letter:
        new = Letter(label, rows, cols, len(self.letters))
        new.T = new if symmetric or rows == cols == ONE else Letter(f"{label}.T", cols, rows, new.rank + 1)
        new.T.T = new
        self.letters += dict.fromkeys([new, new.T])
        return new

    def word(self, word: Word) -> Terms:
        """One word, with its scalar parts moved out."""
        sizes = [*(letter.rows for letter in word), *(letter.cols for letter in word[-1:])]
        if not (narrow := [n for n, size in enumerate(sizes) if size == ONE]):
            return {word: ONE}
        coefficient = multiply(self._trace_atom(word[a:b]) for a, b in itertools.pairwise(narrow))
        return {word[: narrow[0]] + word[narrow[-1] :]: coefficient}

    def times(self, *parts: Terms) -> Terms:
        total: Terms = {(): ONE}
        for part in parts:
            tick(4 * len(total) * len(part))
            total = plus(
                *(scaled(self.word(a + b), x * y) for a, x in total.items() for b, y in part.items())
            )
        return total

    def trace(self, terms: Terms, size: Poly) -> Poly:
        return add(
            coefficient * (self._trace_atom(word) if word else size) for word, coefficient in terms.items()
        )

    def _trace_atom(self, word: Word) -> Poly:
        least = min(rotations(word), key=order)
        return unknown(self.traces, f"Trace({spelled(least)})", least)

    def _rewritten(self, word: Word) -> Terms | None:
        tick(len(word))
        for start, stop in itertools.combinations(range(len(word) + 1), 2):
            if (value := self.rules.get(word[start:stop])) is not None:
                return self.times({word[:start]: ONE}, value, {word[stop:]: ONE})
        return None

    def reduced(self, terms: Terms) -> Terms:
        """Rewritten until no rule applies to a word or to a trace."""
        done: Terms = {}
        while terms:
            tick(len(terms))
            word = max(terms, key=order)
            terms = dict(terms)
            coefficient = terms.pop(word)
            if (value := self._rewritten(word)) is None:
                done = plus(done, {word: self.reduced_scalar(coefficient)})
            else:
                terms = plus(terms, scaled(value, coefficient))
        return done

    def reduced_scalar(self, poly: Poly) -> Poly:
        return self.context.normal(poly.map(self._reduced_power))

    def _reduced_power(self, atom: Atom, exponent: Number) -> Poly | None:
        if atom not in self.traces:
            inner = (argument.map(self._reduced_power) for argument in atom.args)
            return raised(Atom(atom.kind, atom.name, *inner).poly, exponent)
        for turn in rotations(word := self.traces[atom]):
            value = self._rewritten(turn)
            if value is not None and all(not w or min(map(order, rotations(w))) < order(word) for w in value):
                smaller = self.trace(value, turn[0].rows)
                if atom not in smaller.walk():
                    return raised(smaller.map(self._reduced_power), exponent)
        return None

    def relate(self, zero: Terms) -> None:
        """Note that a sum of words is zero. `learn` turns it into a rule."""
        self._queue(zero)
        self._queue(transposed(zero))

    def _queue(self, zero: Terms, length: int = 0) -> None:
        heapq.heappush(self.pending, (length, next(self.counter), zero))

    def learn(self, longest: int) -> bool:
        """Add one rule, by Knuth-Bendix completion, from overlaps up to this length, if one is left."""
        while self.pending and self.pending[0][0] <= longest:
            zero = self.reduced(heapq.heappop(self.pending)[2])
            while zero and functions.vanishes(self.context, zero[lead := max(zero, key=order)]):
                del zero[lead]
            if not zero or not (lead := max(zero, key=order)):
                continue
            factor = -functions.rational_power(self.context, zero[lead], -1)
            for older in [word for word in self.rules if _contains(word, lead)]:
                self._queue(minus({older: ONE}, self.rules.pop(older)))
            self.rules[lead] = scaled({word: c for word, c in zero.items() if word != lead}, factor)
            for other in list(self.rules):
                for first, second in dict.fromkeys([(lead, other), (other, lead)]):
                    for n in _overlaps(first, second):
                        left = self.times(self.rules[first], {second[n:]: ONE})
                        right = self.times({first[:-n]: ONE}, self.rules[second])
                        self._queue(minus(left, right), len(first) + len(second) - n)
            return True
        return False

    def trace_identities(self) -> Iterator[Poly]:
        """Scalars that are zero because two rules overlap at both ends, which a trace joins."""
        for (first, a), (second, b) in itertools.product(self.rules.items(), repeat=2):
            for m, n in itertools.product(_overlaps(first, second), _overlaps(second, first)):
                if m + n <= min(len(first), len(second)):
                    one = self.trace(self.times(a, {second[m:-n]: ONE}), first[0].rows)
                    other = self.trace(self.times(b, {first[n:-m]: ONE}), second[0].rows)
                    if zero := self.reduced_scalar(one - other):
                        yield zero


def _overlaps(first: Word, second: Word) -> Iterable[int]:
    return [n for n in range(1, min(len(first), len(second))) if first[-n:] == second[:n]]


def _contains(word: Word, part: Word) -> bool:
    return any(word[n : n + len(part)] == part for n in range(len(word)))
