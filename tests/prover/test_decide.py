"""How the proof and the search combine into a verdict, and the limits on their work."""

import contextlib
import time
from unittest.mock import Mock

import pytest
from sympy import (
    Abs,
    Derivative,
    Eq,
    Function,
    Gt,
    Max,
    Ne,
    Piecewise,
    Rational,
    Symbol,
    floor,
    log,
    oo,
    sqrt,
)
from sympy import KroneckerDelta as delta

from bellproof.derivations.prover import Expectation, Noise, decide, differentiate, prove, work
from bellproof.derivations.prover.argument import Argument, Outcome
from tests.prover.symbols import ARM, a, b, c, i, k, n, over, x, y


@pytest.fixture
def staged(monkeypatch):
    """`prove`, with a search that finds a counterexample at one stage, and proofs that end as told."""

    def run(*sides, at=None, proofs=(False, False), witnesses=1, largest=0, **setting):
        calls, answers, run.known = [], iter(proofs), []

        class Search:
            def __init__(self, statement, conditions, hints):
                self.witnesses, self.largest, run.hints = witnesses, largest, hints

            def __getattr__(self, stage):
                return lambda: calls.append(stage) or (stage if stage == at else None)

        def attempt(self, lhs, rhs, own, assumed, work):
            calls.append({decide.SHORT_PROOF: "short", decide.LONG_PROOF: "long"}[work])
            run.known.append((own, assumed))
            return Outcome(next(answers), stuck="Stuck.")

        monkeypatch.setattr(decide, "Trials", Search)
        monkeypatch.setattr(Argument, "attempt", attempt)
        return prove(*sides or (a, b), **setting), " ".join(calls)

    return run


@pytest.mark.parametrize(
    ("setting", "verdict", "stages"),
    [
        ({"at": "audit", "proofs": [True]}, "refuted", "audit"),
        ({"proofs": [True]}, "proved", "audit short witness"),
        ({"at": "witness", "proofs": [True]}, "refuted", "audit short witness"),
        ({"proofs": [True], "witnesses": 0}, "undecided", "audit short witness"),
        ({"at": "second_look"}, "refuted", "audit short second_look"),
        ({"proofs": [False, True]}, "proved", "audit short second_look long witness"),
        ({"at": "thorough"}, "refuted", "audit short second_look long thorough"),
        ({}, "undecided", "audit short second_look long thorough"),
    ],
)
def test_proved_needs_a_proof_a_witness_and_no_counterexample(staged, setting, verdict, stages):
    result, calls = staged(**setting)
    assert (result.verdict, calls, result.counterexample) == (verdict, stages, setting.get("at"))


def test_a_side_that_cannot_be_computed_is_only_searched(staged):
    result, calls = staged(Derivative(Max(a, b), a), 1)
    assert (result.verdict, calls) == ("undecided", "audit second_look thorough")
    assert "no rule for the derivative" in result.reason


def test_undecided_says_what_was_tried(staged):
    assert staged(witnesses=3)[0].reason == "Stuck. It held at 3 exact points."
    assert staged(witnesses=3, largest=5)[0].reason == "Stuck. It held at 3 exact points, with sizes up to 5."
    for last, ending in (
        (n, "contradict each other."),
        (oo, "where={k: (2, N)} with a size N: that covers every N."),
    ):
        assert staged(witnesses=0, given=[a > 0, x[k] > 0], where={k: (2, last)})[0].reason.endswith(ending)


def test_the_proof_and_the_search_get_every_condition(staged):
    given = [log(b) / (n + 1) > 1, Derivative(log(c), c) > 1]
    result, _ = staged(sqrt(Derivative(a**2, a)) / n, delta(x[1], k), given=given, **ARM)
    whole, root = Eq(floor(x[1]), x[1]), Derivative(a**2, a) >= 0
    assert set(result.conditions) == {root, a >= 0, whole, b > 0, c > 0, Ne(c, 0)}
    assert set(staged.hints) == set(result.conditions) - {whole, Ne(c, 0)}
    (own, assumed), again = staged.known
    assert again == (own, assumed)
    assert Ne(n, 0, evaluate=False) in own
    assert assumed == [given[0], 1 / c > 1, b > 0, c > 0, Ne(c, 0)]


def test_a_range_must_be_defined_too(staged):
    assert staged(x[k], 0, where={k: (1, floor(1 / a))})[0].conditions == (Ne(a, 0),)


def test_a_power_is_searched_again_without_its_base_being_positive(staged):
    result, calls = staged(over(x[i] ** b, i), log(c), proofs=[True], at="second_look")
    assert (result.verdict, result.conditions) == ("refuted", (c > 0,))
    assert calls == "audit short witness second_look"
    assert staged(a**b, 1, proofs=[True])[0].conditions == (a > 0,)
    assert not staged(Piecewise((a**b, c > 0), (0, True)), 1, proofs=[True], at="second_look")[0].conditions
    assert staged(a**b, 1, at="audit")[1] == "audit"
    assert staged(1 / sqrt(a), log(a), proofs=[True])[1] == "audit short witness"


@pytest.mark.parametrize("power", [Abs(a) ** Symbol("p", positive=True), a ** (2**n)], ids=str)
def test_a_positive_base_does_not_rescue_a_claim(power):
    assert prove(Gt(power, 0, evaluate=False)).counterexample.values[a] == 0


def test_an_index_with_no_range_is_blamed_only_where_it_could_matter(staged):
    for sides in ((x[k], 0), (0, x[k])):
        assert staged(*sides, at="audit", given=[a > 0])[0].verdict == "refuted"
    for sides, setting in (
        ((x[k], 0), {}),
        ((x[k], 0), {"at": "audit", "given": [a > 0, y[k] > 0]}),
        ((a, 0), {"at": "audit", "where": {i: (1, y[k])}}),
    ):
        with pytest.raises(ValueError, match="k has no range"):
            staged(*sides, **setting)


f = Function("f")
MEAN = Expectation(a, Noise(a, 0, 1))


@pytest.mark.parametrize(
    ("side", "hypothesis", "refused"),
    [
        (Derivative(b**2, a), Eq(b, 2 * a), True),
        (Derivative(y[1], x[1]), Eq(y[k], x[k] ** 2), True),
        (Derivative(f(b), a), Eq(f(b), a), True),
        (Derivative(b**2, a), b > 2 * a, False),
        (Derivative(b**2, a), Eq(b, c), False),
        (Derivative(b**2, a), Eq(c, a), False),
        (Derivative(b**2, a), Eq(b**2, a), False),
        (Derivative(a**2, a), Eq(a, a**2), False),
        (MEAN, a > 0, True),
        (MEAN, b > 0, False),
        (MEAN, Eq(b, MEAN), False),
    ],
    ids=str,
)
def test_a_hypothesis_that_seems_to_reach_inside_is_refused(staged, side, hypothesis, refused):
    if refused:
        with pytest.raises(ValueError, match="given"):
            staged(1, side, given=[hypothesis], **ARM)
    else:
        assert staged(1, side, given=[hypothesis], **ARM)[0].verdict == "undecided"


def test_differentiate_computes_or_says_why_not():
    assert differentiate(Derivative(a**3 / 2, a)) == Rational(3, 2) * a**2
    for expression, message in ((Derivative(Max(a, b), a), "can't be computed"), (0.5 * a, "float")):
        with pytest.raises(ValueError, match=message):
            differentiate(expression)


def test_the_clock_allows_three_times_the_processor_time(monkeypatch):
    def overdue(seconds):
        assert seconds == 30
        raise work.Overdue

    monkeypatch.setattr(decide, "interrupted_after", overdue)
    assert "limit of work" in prove(a, b).reason


def units_left():
    count = 0
    with contextlib.suppress(work.OutOfWork):
        while True:
            work.tick()
            count += 1
    return count


def test_an_allowance_comes_out_of_the_enclosing_one():
    with work.allowance(10):
        with work.allowance(5):
            work.tick(3)
        with work.allowance(100):
            work.tick(2)
        with work.allowance(100):
            assert units_left() == 5


def test_processor_time_is_a_backstop_that_no_inner_block_extends(monkeypatch):
    now = [100]
    monkeypatch.setattr(work.time, "thread_time", lambda: now[0])
    with work.allowance(5000):
        with work.allowance(5000, 2), work.allowance(5000, 50):
            now[0] = 101
            work.tick(2048)
            now[0] = 103
            assert units_left() < 2048
        assert units_left() > 2000


def test_a_block_that_counts_no_work_is_interrupted():
    with pytest.raises(work.Overdue), work.interrupted_after(0.001):
        for _ in range(5000):
            time.sleep(0.001)


def test_a_block_that_has_ended_is_not_interrupted(monkeypatch):
    monkeypatch.setattr(work.threading, "Timer", make := Mock())
    with work.interrupted_after(1):
        pass
    _, interrupt = make.call_args.args
    interrupt()
    time.sleep(0.001)
    assert make.return_value.daemon is True
    make.return_value.cancel.assert_called_once()
