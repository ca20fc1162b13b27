"""The proof of a claim, with no search behind it: what it assumes, and the lines that it shows."""

from functools import partial

import pytest
from sympy import (
    Abs,
    BlockMatrix,
    Derivative,
    Determinant,
    Eq,
    Function,
    Ge,
    Gt,
    Identity,
    ImmutableMatrix,
    Implies,
    IndexedBase,
    Le,
    Max,
    Min,
    Ne,
    Rational,
    Sum,
    Symbol,
    Trace,
    exp,
    factorial,
    log,
    oo,
    sqrt,
    tan,
)

from bellproof.derivations.prover import Expectation, ForAll, Noise, PositiveDefinite, PositiveSemidefinite
from bellproof.derivations.prover import argument as module
from bellproof.derivations.prover.algebra.facts import Fact
from bellproof.derivations.prover.algebra.terms import index
from bellproof.derivations.prover.argument import Argument, computed_hypotheses
from bellproof.derivations.prover.result import Step
from bellproof.derivations.prover.statement import read_statement
from tests.prover.symbols import A, C, K, a, b, i, k, l, n, over, v, x
from tests.prover.unaudited import argued

ge, gt, ne = (partial(relation, evaluate=False) for relation in (Ge, Gt, Ne))
h, T, f = Symbol("h"), Symbol("T"), Function("f")
SIDES = {"positive": "+", "negative": "-", "nonnegative": "0+", "nonpositive": "-0"}


def argument(lhs, rhs=None, where=None, given=()):
    return Argument(read_statement(lhs, rhs, where, given))


def attempt(*sides, computed=None, work=30_000, own=(), **setting):
    proof = argument(*sides, **setting)
    lhs, rhs = computed or (proof.statement.lhs, proof.statement.rhs)
    return proof.attempt(lhs, rhs, list(own), list(proof.statement.hypotheses), work)


@pytest.mark.parametrize(
    ("word", "signs", "integer"),
    [
        *((word, signs, integer) for word, signs in SIDES.items() for integer in (False, True)),
        ("nonzero", "-+", False),
    ],
)
def test_a_declared_sign_is_known_and_no_more(word, signs, integer):
    declared = {word: True} | ({"integer": True} if integer else {})
    for unknown in (
        Symbol("s", **declared),
        IndexedBase("s", **declared)[k, 1],
        Function("s", **declared)(k),
    ):
        proof = argument(unknown, 0)
        assert proof.declared.context().sign(proof.reader(unknown)) == {"-0+".index(s) - 1 for s in signs}


def test_a_whole_number_declared_not_zero_may_have_either_sign():
    s = Symbol("s", integer=True, nonzero=True)
    assert argument(s, 0).declared.facts == (Fact(index(s).poly, "!="),)
    assert not argument(s, 0).declared.constraints


def test_a_declared_sign_holds_at_every_subscript():
    total = over(IndexedBase("weights", positive=True)[i], i)
    proof = argument(total, 0)
    assert proof.is_evident(gt(total, 0))
    assert proof.declared.constraints == {index(K).poly - 1}


def test_only_what_is_not_evident_is_assumed(monkeypatch):
    facts = []
    monkeypatch.setattr(module, "proves", lambda situation, _: facts.extend(situation.facts))
    attempt(x[k], a, own=[a > 0, gt(a**2 + 1, 0)], where={k: (1, K)})
    assert len(facts) == 1


def test_a_bound_index_is_not_shown_by_the_name_of_a_free_symbol():
    j = Symbol("j", real=True)
    steps = attempt(over(x[i] + 1, i), over(x[i], i) + K + j * (j + 1) - j**2 - j).steps
    assert "x[j]" not in str(steps[1].expression) + attempt(over(x[i], i), j).stuck


def test_a_range_overrides_what_its_index_declares():
    proof = argument(x[n], 0, where={n: (0, K)})
    assert [proof.is_evident(c) for c in (ge(n, 0), gt(n, 0), ge(K, n), gt(K, n))] == [
        True,
        False,
        True,
        False,
    ]


def test_a_size_is_at_least_one_and_an_endless_range_has_a_start():
    proof = argument(Sum(x[i], (i, 0, T)), x[k], where={k: (2, oo)})
    assert [proof.is_evident(c) for c in (T > 0, T > 1, k > 1, k > 2)] == [True, False, True, False]


def test_a_limit_that_is_not_plainly_whole_still_bounds_its_index():
    assert argued(Le(k, n), where={k: (1, Min(n, K))})
    assert (
        argument(x[k], 0, where={k: (1, n / 2)}).declared.constraints
        == argument(x[k] + n, 0, where={k: (1, oo)}).declared.constraints
    )


@pytest.mark.parametrize(
    ("condition", "evident"),
    [
        (gt(2, 0), True),
        (gt(log(2), 1), False),
        (gt(sqrt(3) - sqrt(2), 0), True),
        (ne(a**2 + 1, 0), True),
        (ne(a**2, 0), False),
        (ge(a**2, 0), True),
        (ne(factorial(k), 0), True),
        (ForAll(ne(i, 0), (i, 1, K)), True),
        (ForAll(ne(i, 0), (i, 0, K)), False),
        (ForAll(gt(i, 0), (i, 1, K / 2)), False),
        (Implies(k < 0, Ne(Determinant(A), 0)), True),
        (Implies(k < 1, Ne(Determinant(A), 0)), False),
        (Ne(Determinant(A) - Determinant(C) + 1, 0), False),
        (PositiveSemidefinite(A), False),
    ],
    ids=str,
)
def test_a_condition_is_evident_only_if_it_always_holds(condition, evident):
    proof = argument(x[k], K, where={k: (0, K)})
    assert proof.is_evident(condition) is evident


SQUARE = ImmutableMatrix([[a, b], [b, a]])
TRUE = {
    "with a condition": ((sqrt(a) * Abs(a), a * sqrt(a)), {}),
    "beside a hypothesis with no form": ((a, b), {"given": [tan(a) > 0, Eq(a, b)]}),
    "beside a condition with no form": ((log(a) * (a + 1), a * log(a) + log(a)), {"given": [1 / tan(a) > 0]}),
    "by entries": ((A[0, 1], C[0, 1]), {"given": [PositiveDefinite(A), Eq(A, C)]}),
    "by traces": (((v.T * A.I * A * A.I * v)[0, 0], Trace(v.T * A.I * v)), {}),
    "by letters": (((A + C).T, A + C), {"given": [Eq(A.T, A), Eq(C.T, C)]}),
    "entry by entry": ((SQUARE, a * ImmutableMatrix.ones(2)), {"given": [Eq(a, b)]}),
    "one explicit entry": ((ge(ImmutableMatrix([a**2]), 0),), {}),
    "a definite entry": ((PositiveSemidefinite(ImmutableMatrix([a**2])),), {}),
}
FALSE = {
    "the last entry": ((SQUARE, ImmutableMatrix([[a, b], [b, 0]])), {}),
    "positive entries": ((PositiveSemidefinite(ImmutableMatrix([[1, 2], [2, 1]])),), {}),
    "a definite entry": ((PositiveDefinite(ImmutableMatrix([a**2])),), {}),
    "no entries": ((ne(ImmutableMatrix(0, 0, []), ImmutableMatrix(0, 0, [])),), {}),
    "a shape that may be 1": ((ge(Trace(Identity(Symbol("z", integer=True, nonnegative=True) + 1)), 2),), {}),
    "a start that may be 0": ((k >= 1,), {"where": {k: (h, K)}}),
    "a subtrahend that may be 0": ((Sum(1, (i, 1, n - h)) < n,), {}),
    "a hypothesis between the integers": (
        (f(2), 0),
        {"where": {k: (1, 5)}, "given": [Eq(f(k + Rational(1, 2)), 0)]},
    ),
    "the premise of a hypothesis": ((a > 0,), {"given": [Implies(a > 0, Eq(b, log(a)))]}),
    "a power of a singular matrix": ((Ne(Determinant(A) * exp(Trace(A**n)), 0),), {}),
}


@pytest.mark.parametrize("name", TRUE)
def test_a_true_claim_is_argued(name):
    sides, setting = TRUE[name]
    assert argued(*sides, **setting)


@pytest.mark.parametrize("name", FALSE)
def test_a_false_claim_is_not_argued(name):
    sides, setting = FALSE[name]
    assert not argued(*sides, work=3000, **setting)


def test_explicit_blocks_are_left_to_the_matrix_rules():
    blocks = BlockMatrix([[A, C]])
    assert attempt(blocks * blocks.T, A * A.T + C * C.T).proved


def test_induction_is_not_tried_where_a_condition_has_no_form(monkeypatch):
    goals = []
    monkeypatch.setattr(module, "proves", lambda _, goal: goals.append(goal))
    for own in ([a > 0], [tan(a) > 0]):
        attempt(a, b, own=own)
    assert [goal.conditions and len(goal.conditions) for goal in goals] == [1, None]


def test_a_hypothesis_whose_derivative_has_no_rule_is_left_out():
    given = [Derivative(Max(a, b), a) > 0, Derivative(a**2, a) > 0]
    assert list(computed_hypotheses(read_statement(a, b, None, given))) == [2 * a > 0]


EXPANDING = "expanding, with the sums split and their deltas contracted"
COMPUTING = "computing each derivative and expectation"


def test_the_steps_show_the_normal_form_if_it_is_new_and_short():
    square, product = (a + 1) ** 2, a * (a + 2) + 1
    last = Step(product, "both sides have one normal form")
    assert attempt(square, product).steps == (
        Step(square, relation=""),
        Step(a**2 + 2 * a + 1, EXPANDING),
        last,
    )
    assert len(attempt(square, a**2 + 2 * a + 1).steps) == 2
    long = (a + b + k + l) ** 4
    assert len(attempt(long, long).steps) == 2


def test_an_absolute_value_is_shown_only_where_it_is_needed():
    def middle(inner):
        return attempt(*[(a + 1) * log(inner)] * 2).steps[1].expression

    assert not middle(over(exp(x[i]), i)).has(Abs)
    assert middle(b).has(Abs)


def test_the_last_step_has_the_relation_and_the_reason():
    assert attempt(ge(a**2, 0)).steps[-1] == Step(0, "the signs of the terms", ">=")
    assert attempt(a, b, given=[Eq(a, b)]).steps[-1].reason == "by the hypotheses"
    assert attempt(Abs(k * a + a), Abs(k + 1) * Abs(a)).steps[-1].reason == "by taking the cases apart"
    assert attempt(SQUARE, SQUARE).steps[-1].reason == "entry by entry"


@pytest.mark.parametrize("side", [Derivative(a * b, a), Expectation(a, Noise(a, b, 1))], ids=str)
def test_a_computed_side_gets_a_step_of_its_own(side):
    same = Step(b, "both sides have one normal form")
    assert attempt(side, b, computed=(b, b)).steps == (Step(side, relation=""), Step(b, COMPUTING), same)
    assert attempt(b, side, computed=(b, b)).steps == (Step(b, relation=""), same, Step(side, COMPUTING))


def test_a_side_that_is_only_rewritten_says_so():
    steps = attempt((v.T * A * v)[0, 0], Trace(v.T * A * v)).steps
    assert steps[1].reason == "the same, in other notation"


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        ((a + 1, b), "differ by a - b + 1. Cases"),
        ((sum(x[n] for n in range(40)), 0), "differ by a long sum"),
        ((Abs(k), k), "in at least one case"),
        ((tan(a), a), "stopped because there is no rule for tan(a)"),
        ((A * C, C * A), "Multiplied out, the two sides differ by"),
        ((A ** Rational(1, 2), A), "stopped because"),
    ],
)
def test_a_failure_says_where_it_stuck(sides, message):
    outcome = attempt(*sides)
    assert not outcome.proved
    assert message in outcome.stuck


def test_a_proof_stops_at_its_limit_of_work():
    outcome = attempt((a + b) ** 5, (a + b) ** 5 + 1, work=10)
    assert (outcome.proved, outcome.stuck) == (False, "The proof reached its limit of work.")
