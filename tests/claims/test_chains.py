"""Stating a claim, and judging its chain."""

import pytest
from sympy import Abs, Eq, IndexedBase, KroneckerDelta, MatrixSymbol, Rational, Sum, exp, log, symbols

from bellproof.derivations import (
    Cited,
    Claim,
    Instance,
    NearMiss,
    Needs,
    PositiveSemidefinite,
    RobbinsMonro,
    at_least,
    at_most,
    equals,
    less_than,
    prover,
    verify,
)
from bellproof.derivations.prover.result import Result, Verdict

n = symbols("n", integer=True, positive=True)
i, k = symbols("i k", integer=True)
a, b = symbols("a b", real=True)
x = IndexedBase("x")


def judged(*lines, **options):
    return verify(Claim("mine", "Mine", *lines, **options))


@pytest.fixture
def undecided_on(monkeypatch):
    """Make the prover give up on one pair of sides."""

    def undecided_on(*sides):
        real, stuck = prover.prove, Result(Verdict.UNDECIDED, sides[0], "=", sides[1], reason="Stuck.")
        monkeypatch.setattr(
            prover, "prove", lambda *s, **options: stuck if s == sides else real(*s, **options)
        )

    return undecided_on


def test_stating_a_claim_proves_nothing(monkeypatch):
    monkeypatch.setattr(prover, "prove", None)
    stated = Claim("mine", "Mine", Sum(x[i], (i, 1, n)), equals(a))
    assert stated.symbols == {"x": x, "i": i, "n": n, "a": a}


def test_a_chain_takes_its_weakest_relation():
    outcome = judged(
        2 * a * b, equals(a**2 + b**2 - (a - b) ** 2), at_most(a**2 + b**2), less_than(a**2 + b**2 + 1)
    )
    assert outcome.ok
    assert (outcome.result.lhs, outcome.result.relation, outcome.result.rhs) == (
        2 * a * b,
        "<",
        a**2 + b**2 + 1,
    )


def test_short_forms():
    M = MatrixSymbol("M", n, n)
    assert judged((a + b) ** 2, a**2 + 2 * a * b + b**2).ok
    assert judged(a**2 + b**2 >= 2 * a * b).ok
    assert judged(Eq(a * (a + 1), a**2 + a)).ok
    assert judged(PositiveSemidefinite(M.T * M)).ok
    assert judged(a**2 >= a).verdict == "refuted"


def test_the_first_wrong_step_is_named_even_if_the_ends_agree():
    outcome = judged(
        (a + 1) ** 2, equals(a**2 + 2 * a + 1), equals(a**2 + 1, "slip"), equals(1 + a * (a + 2))
    )
    assert (outcome.verdict, outcome.failed_step, outcome.ok) == ("refuted", 2, False)
    assert "[WRONG: slip]" in str(outcome)
    assert "step 2 of 3 is wrong (test_chains.py, line" in str(outcome)


def test_lines_defined_in_different_places_prove_nothing():
    outcome = judged(Abs(a), exp(log(a), evaluate=False), a, -exp(log(-a), evaluate=False), -Abs(a))
    assert outcome.verdict == "refuted"


def test_without_a_verdict_on_the_ends_the_lines_must_be_defined_together(undecided_on):
    undecided_on(Abs(a), -Abs(a))
    outcome = judged(Abs(a), exp(log(a), evaluate=False), a, -exp(log(-a), evaluate=False), -Abs(a))
    assert outcome.verdict == "undecided"


def test_steps_can_prove_what_the_ends_alone_do_not(undecided_on):
    lines = (a**2 - 1) / (a - 1), (a + 1) * (a**2 - a) / (a * (a - 1)), a + 1
    undecided_on(lines[0], lines[-1])
    outcome = judged(*lines)
    assert outcome.verdict == "proved"
    assert len(outcome.result.conditions) >= 2


def test_the_ends_decide_a_chain_whose_middle_needs_more():
    outcome = judged(a + 1, (a**2 - 1) / (a - 1), 1 + a * (1 + b) - a * b)
    assert (outcome.verdict, outcome.result.conditions) == ("proved", ())


def test_the_ends_are_not_tried_when_they_need_all_that_the_steps_do(monkeypatch):
    asked, real = [], prover.prove
    monkeypatch.setattr(
        prover, "prove", lambda *sides, **options: asked.append(sides) or real(*sides, **options)
    )
    assert judged(a * (a + 1), a**2 + a, (a + 1) ** 2 - a - 1, (a**3 - a) / (a - 1)).ok
    assert judged((a**2 + a) / a, a + 1, (a * b + a) / a, given=[Eq(b / a, 1)]).ok
    assert judged(a, a + 1, a + 2).failed_step == 1
    assert len(asked) == 3 + 2 + 1


def test_ends_that_are_never_defined_together_prove_nothing():
    assert judged(exp(log(a), evaluate=False), a, -exp(log(-a), evaluate=False)).verdict == "undecided"


def test_a_false_claim_is_refuted_though_its_step_is_undecided(undecided_on):
    undecided_on(a, a + 1)
    assert judged(a, a + 1, (a + 1) ** 2 - a**2 - a).verdict == "refuted"


def test_a_shared_lemma_is_proved_once(monkeypatch):
    lemma, known = Claim("lemma", "True", a * (a + 1), a**2 + a), {}
    outcome = verify(lemma, known)
    monkeypatch.setattr(prover, "prove", None)
    assert verify(lemma, known) is outcome


def test_a_variant_is_the_claim_with_its_changes():
    claim = Claim("mine", "Mine", a, at_most(b + 1), less_than(b + 2), given=[a < b, a > 0])

    def stated(*lines, **options):
        chain = NearMiss("", *lines, **options).beside(claim)
        return [line.expression for line in chain.lines], chain.relation, chain.given

    assert stated(without=a < b, given=b > 0) == ([a, b + 2], "<", (a > 0, b > 0))
    assert len(Claim("one", "Statement", RobbinsMonro(1 / n, n)).chain.ends) == 1
    assert stated(at_least(b)) == ([a, b], ">=", (a < b, a > 0))
    assert stated(b >= 3 * a) == ([b, 3 * a], ">=", (a < b, a > 0))


def test_a_cited_theorem_states_its_conditions_in_full():
    def cited(*lines):
        check = Instance("", lambda: (0, 1))
        return Cited("c", "", "", hypotheses=[], reference="", check=check, needs=[Needs("", *lines)])

    assert verify(cited(a, b)).ok
    with pytest.raises(ValueError, match="first line"):
        verify(cited())


def test_an_undecided_step_is_not_a_proof(undecided_on):
    undecided_on(a * (a + 1), a**2 + a)
    outcome = judged(a * (a + 1), a**2 + a, (a + 1) ** 2 - a - 1)
    assert (outcome.verdict, outcome.failed_step, outcome.ok) == ("undecided", 1, False)
    assert "Stuck." in str(outcome)


def test_a_true_near_miss_or_an_idle_condition_is_a_problem():
    for options in (
        {"near_misses": [NearMiss("True", equals(a**2 + a))]},
        {"given": [a > 0], "needs": [Needs("positive a", without=a > 0)]},
    ):
        outcome = judged(a * (a + 1), a + a**2, **options)
        assert (outcome.verdict, outcome.ok) == ("proved", False)
        assert "Meant to be refuted, but proved" in str(outcome)


def test_a_false_lemma_is_shown_and_never_assumed():
    lemma = Claim("lemma", "False", a, b)
    assert judged(2 * a, 2 * b, lemmas=[lemma]).verdict == "refuted"
    assert not judged(a * (a + 1), a**2 + a, lemmas=[lemma]).ok


@pytest.mark.parametrize(("value", "verdict"), [(Rational(1, 2), "cited"), (2, "refuted")])
def test_a_cited_theorem_stands_or_falls_with_its_instance(value, verdict):
    check = Instance("one case", lambda: (value, 1))
    assert (
        verify(Cited("c", "Title", "It holds.", hypotheses=["some"], reference="A book", check=check)).verdict
        == verdict
    )


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (lambda: Claim("mine", "Mine"), "first line"),
        (lambda: Claim("mine", "Mine", equals(a)), "first line"),
        (lambda: Claim("mine", "Mine", a), "nothing to be compared"),
        (lambda: Claim("mine", a, b), "title is text"),
        (lambda: Claim(a, b), "id is text"),
        (lambda: Claim("two words", "Mine", a, b), "one word"),
        (lambda: Claim("mine", "Mine", a == b), "sides apart"),
        (lambda: Claim("mine", "Mine", Eq(a, a)), "sides apart"),
        (lambda: Claim("mine", "Mine", "a + b", b), "SymPy expression"),
        (lambda: Claim("mine", "Mine", a, b, "because"), "reason goes in a step"),
        (lambda: Claim("mine", "Mine", a, equals(a, b)), "one side and a reason"),
        (lambda: Claim("mine", "Mine", a, equals(Eq(a, b))), "one side"),
        (lambda: Claim("mine", "Mine", a, at_most(b), at_least(a)), "both up and down"),
        (lambda: Claim("mine", "Mine", a, b, where=[k]), "`where` is a dictionary"),
        (lambda: Claim("mine", "Mine", a, b, notation=[a]), "`notation` is a dictionary"),
        (lambda: NearMiss("Mine", a, b, where=[k]), "`where` is a dictionary"),
        (
            lambda: verify(Cited("c", "", "", hypotheses=[], reference="", check=Instance("", 1))),
            "returns two",
        ),
        (
            lambda: verify(Cited("c", "", "", hypotheses=[], reference="", check=Instance("", list))),
            "returns two",
        ),
        (lambda: Claim("mine", "Mine", a, b, near_misses=[a]), "NearMiss objects"),
        (lambda: judged(a, a, needs=[Needs("typo", without=a > 0)]), "isn't in `given`"),
        (lambda: judged(Sum(KroneckerDelta(i, k) * x[i], (i, 1, n)), x[k]), "mine: .*where"),
        (lambda: verify(Eq(a, b)), "use prove"),
    ],
)
def test_a_misstated_claim_is_told_how_to_be_written(state, message):
    with pytest.raises(ValueError, match=message):
        state()
