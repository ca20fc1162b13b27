"""The mean of a sum of words in a centred random vector, by pairing its occurrences (Isserlis)."""

from collections.abc import Iterator

from bellproof.derivations.prover.algebra.terms import ONE, Poly, factors, term
from bellproof.derivations.prover.matrices.words import (
    Algebra,
    Letter,
    Terms,
    Word,
    flipped,
    plus,
    rotations,
    scaled,
)
from bellproof.derivations.prover.work import Stuck


def average(algebra: Algebra, terms: Terms, e: Letter, cov: Terms, degree: int) -> Terms:
    """`degree` is the highest order whose moments are those of a normal distribution."""
    if e is e.T:
        raise Stuck("a noise with one entry should be a Symbol")
    V = algebra.letter("cov", e.rows, e.rows, symmetric=True)

    def filled(word: Word) -> Terms:
        return algebra.times(*(cov if letter is V else algebra.word((letter,)) for letter in word))

    parts = []
    for word, coefficient in terms.items():
        for monomial, number in coefficient.ordered:
            fixed, scalars = ONE * number, []
            for atom, exponent in factors(monomial):
                random = [a for a in atom.poly.walk() if {e, e.T} & set(algebra.traces.get(a, ()))]
                if not random:
                    fixed = fixed * term([(atom, exponent)])
                elif random != [atom] or exponent != abs(int(exponent)):
                    raise Stuck(f"the expectation is not of a polynomial in {e.label}")
                else:
                    turned = next(w for w in rotations(algebra.traces[atom]) if w[0].rows == ONE)
                    scalars += [turned] * int(exponent)
            if sum(letter in (e, e.T) for each in (word, *scalars) for letter in each) > degree:
                raise Stuck(f"the expectation depends on unknown moments of {e.label}")
            for main, closed in _pairings(word, scalars, e, V):
                weight: Poly = fixed
                for each in closed:
                    weight = weight * algebra.trace(filled(each), each[0].rows)
                parts.append(scaled(filled(main), weight))
    return plus(*parts)


def _pairings(main: Word, scalars: list[Word], e: Letter, V: Letter) -> Iterator[tuple[Word, list[Word]]]:
    """Each way to replace pairs of e by V. A column e can only end a scalar, or the column in `main`."""
    place = next((n for n, word in enumerate(scalars) if word[0] is e.T or word[-1] is e), None)
    if place is None:
        if e in main and e.T in main:
            yield (*main[: main.index(e)], V, *main[main.index(e) + 2 :]), scalars
        elif e not in main and e.T not in main:
            yield main, scalars
        return
    others = scalars[:place] + scalars[place + 1 :]
    tail = (V, *(scalars[place] if scalars[place][0] is e.T else flipped(scalars[place]))[1:])
    if tail[-1] is e:
        yield from _pairings(main, [*others, tail[:-1]], e, V)
    for n, other in enumerate(others):
        for turned in (other, flipped(other)):
            if turned[-1] is e:
                yield from _pairings(main, [*others[:n], turned[:-1] + tail, *others[n + 1 :]], e, V)
    for n, letter in enumerate(main):
        if letter in (e, e.T):
            yield from _pairings(
                main[:n] + (tail if letter is e else flipped(tail)) + main[n + 1 :], others, e, V
            )
