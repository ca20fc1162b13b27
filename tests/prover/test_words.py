"""Words in letters that don't commute, and the completion of equations between them."""

from fractions import Fraction

import pytest

from bellproof.derivations.prover.algebra.terms import ONE, ZERO, number
from bellproof.derivations.prover.matrices.words import (
    Algebra,
    minus,
    plus,
    ratio,
    rotations,
    scaled,
    spelled,
    unknown,
)
from tests.prover.situations import read, situation, split_of
from tests.prover.symbols import a, b, m, n

N, M = read(n), read(m)
SHAPES = dict.fromkeys("ABCD", (N, N)) | {"U": (N, M), "V": (M, N), "v": (N, ONE), "w": (N, ONE)}


class Words:
    """Reads "AB' - 2 v + I". A prime transposes a letter."""

    def __init__(self, *zeros, given=(), longest=0):
        self.algebra = Algebra(situation(*given).context())
        self.letters = {name: self.algebra.letter(name, *shape) for name, shape in SHAPES.items()}
        for zero in zeros:
            self.algebra.relate(self(zero))
        while self.algebra.learn(longest):
            pass

    def word(self, text):
        letters = []
        for character in text.replace("I", ""):
            letters.append(letters.pop().T if character == "'" else self.letters[character])
        return tuple(letters)

    def __call__(self, text):
        parts = (part.split() for part in text.replace("- ", "+ -1 ").split("+"))
        signed = ([read(a) if c == "a" else number(int(c)) for c in part[:-1]] + part[-1:] for part in parts)
        return plus(
            *(self.algebra.times(*({(): c} for c in p[:-1]), {self.word(p[-1]): ONE}) for p in signed)
        )

    def reduced(self, text):
        return self.algebra.reduced(self(text))

    def trace(self, text):
        return self.algebra.reduced_scalar(self.algebra.trace(self(text), N))


def test_a_letter_and_its_transpose():
    algebra = Algebra(situation().context())
    U, P, s = algebra.letter("U", N, M), algebra.letter("P", N, N, True), algebra.letter("s", ONE, ONE)
    assert (U.T.rows, U.T.cols, U.T.T, P.T, s.T) == (M, N, U, P, s)
    assert U.rank < U.T.rank < P.rank < s.rank
    assert [spelled(word) for word in rotations((U.T, P, U))] == ["U.T*P*U", "P*U*U.T", "U*U.T*P"] * 2
    assert spelled(()) == "I"


def test_sums_and_multiples():
    read_words = Words()
    A, B = (read_words.word(name) for name in "AB")
    assert plus({A: ONE, B: ONE}, {A: number(2)}, {B: -ONE}) == {A: number(3)}
    assert minus({A: ONE}, {A: number(3), B: ONE}) == {A: number(-2), B: -ONE}
    assert scaled({A: number(2)}, 3) == {A: number(6)}
    assert scaled({A: ONE}, 0) == {}
    assert (ratio(read(3 * a), read(2 * a)), ratio(read(b), read(a))) == (Fraction(3, 2), 0)


def test_scalars_that_are_spelled_alike_are_kept_apart():
    meanings = {}
    first, second, again = (unknown(meanings, "x", meaning) for meaning in (1, 2, 1))
    assert first == again != second


def test_parts_of_shape_1_by_1_move_into_the_coefficient():
    w = Words()
    assert w("Avw'Bvw'C") == scaled(w("Avw'C"), w.trace("Bvw'"))
    assert w("v'vw'w") == {(): w.trace("vv'") * w.trace("ww'")}
    assert w("vw'w") == scaled(w("v"), w.trace("ww'"))
    assert w.algebra.times(w("A + 2 B"), w("3 C - D")) == w("3 AC - AD + 6 BC - 2 BD")


def test_traces():
    w = Words()
    assert w.trace("ABC") == w.trace("CAB") == w.trace("A'C'B'") != w.trace("ACB")
    assert w.trace("2 I + 3 A") == N * 2 + w.trace("A") * 3
    assert w.algebra.traces[w.trace("CAB").atom] == w.word("ABC")


@pytest.mark.parametrize(
    ("zeros", "longest", "text", "expected"),
    [
        (["AB - I"], 0, "CABD + ABAB + BA", "CD + I + BA"),
        (["AB - I"], 0, "B'A'", "I"),
        (["2 AB + 6 C"], 0, "5 AB + C", "-14 C"),
        (["B - A", "C - B"], 0, "CB", "AA"),
        (["ABC - D", "B - A"], 0, "AAC", "D"),
        (["ABC - D", "BC - A"], 0, "AA", "D"),
        (["AB - C", "AB - D"], 0, "D", "C"),
        (["AB - C", "AB - C", "BB - D"], 0, "BB", "D"),
        (["AB - I", "BC - I"], 2, "C", "C"),
        (["AB - I", "BC - I"], 3, "C", "A"),
        (["Av - v", "BA - C"], 3, "Cv", "Bv"),
        (["BA - C", "Av - w"], 3, "Cv", "Bw"),
        (["AA - B"], 3, "BA", "AB"),
        (["ABC - A", "BCD - B"], 3, "AD", "AD"),
        (["ABC - A", "BCD - B"], 4, "AD", "AB"),
        (["AB - I", "CD - I"], 9, "D + C + AD + CB", "D + C + AD + CB"),
    ],
)
def test_reduction_by_completed_rules(zeros, longest, text, expected):
    w = Words(*zeros, longest=longest)
    assert w.reduced(text) == w(expected)


def test_no_rule_has_another_inside_it():
    w = Words("AB - C", "CD - A", "B - A")
    assert set(w.algebra.rules) == {w.word(text) for text in ("B", "B'", "AA", "A'A'", "CD", "D'C'")}


def test_a_coefficient_is_divided_by_only_where_it_is_not_zero():
    assert split_of(Words, "a AB - C") == (read(a), "zero")
    w = Words("a AB - C", given=[a > 0])
    assert w.reduced("a AB") == w("C")
    w = Words(given=[a >= 0, a <= 0])
    w.algebra.reduced = dict
    w.algebra.context.memory["sign", read(a)] = frozenset({0})
    w.algebra.relate(w("a AB + C - A"))
    assert w.algebra.learn(0)
    assert w.algebra.rules == {w.word("C"): w("A")}


def test_a_trace_is_reduced_in_any_rotation():
    w = Words("VU - I", "CA - B")
    assert w.trace("UV") == M
    assert w.trace("ADC") == w.trace("BD")
    square = w.algebra.trace(w("ADC"), N) ** 2
    assert w.algebra.reduced_scalar(square) == w.trace("BD") ** 2
    assert w.reduced("vw'CAv") == w("vw'Bv")


def test_rules_that_only_rotate_a_trace_do_not_loop():
    w = Words("BA - AB", "CA - 2 AC")
    assert w.trace("AB") == Words().algebra.trace(w("AB"), N)
    assert w.trace("AC") != ZERO


def test_rules_that_overlap_at_both_ends_give_an_equation_between_traces():
    w = Words("UV - I", "VU - 2 I")
    assert set(w.algebra.trace_identities()) == {N - M * 2, M * 2 - N}
    w = Words("ABC - B", "CDA - A")
    gap = w.trace("BD") - w.trace("AB")
    assert set(w.algebra.trace_identities()) == {gap, -gap}
    assert not list(Words("ABA - C").algebra.trace_identities())
    assert not list(Words("ABC - D", "BCAB - A").algebra.trace_identities())


def test_a_trace_is_rewritten_only_to_earlier_words():
    w = Words("BA - AC - A", "CA - AB - A")
    assert w.trace("AC") == w.trace("AB") + w.trace("A")
    assert w.trace("AB") == w.algebra.trace(w("AB"), N)


def test_a_trace_is_not_rewritten_in_terms_of_itself():
    w = Words()
    trace = w.trace("AB")
    w.algebra.rules[w.word("AB")] = {w.word("C"): trace}
    assert w.trace("AB") == trace


def test_a_multiple_of_the_identity_makes_no_rule():
    assert not Words("2 I").algebra.rules
