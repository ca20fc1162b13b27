"""How a check behaves around the function: bad usage, crashes, hangs, reports and seeds."""

import json
import sys
import time

import numba
import numpy as np
import pytest
from hypothesis import given, settings

from bellproof.checks import SPECIFICATIONS, assert_correct, check
from bellproof.checks.specification import fingerprint
from bellproof.checks.strategies import inputs, sample
from tests.checks import right, wrong


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("softmax", right.softmax), {}, "function first"),
        ((right.softmax, "Softmx"), {}, "Did you mean softmax"),
        ((right.softmax, None), {}, "no specification"),
        ((right.epsilon_greedy, "epsilon_greedy"), {}, "needs sense"),
        ((right.softmax, "softmax"), {"sense": "maximum"}, "sense is"),
        ((right.softmax, "softmax"), {"convention": "other"}, "It has: costs"),
        ((right.softmax, "softmax"), {"tol": float("nan")}, "tol"),
        ((right.softmax, "softmax"), {"examples": 0}, "examples"),
        ((right.softmax, "softmax"), {"examples": 10**12}, "examples"),
        ((right.softmax, "softmax"), {"rng": -1}, "rng"),
        ((right.softmax, "softmax"), {"convention": 3}, "no convention '3'"),
        ((right.softmax, "softmax"), {"timeout": 0}, "timeout"),
    ],
)
def test_bad_usage_is_refused(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        check(*arguments, **options)


@pytest.mark.parametrize(
    "function",
    [
        lambda theta, temperature: theta,
        lambda: 0,
        lambda *, theta: theta,
        lambda *given: right.score(*given),
        lambda theta: theta.softmax(dim=0),
    ],
)
def test_a_function_that_cannot_be_called_as_asked_is_undecided(function):
    report = check(function, "softmax")
    assert (report.verdict, report.ok) == ("undecided", False)
    assert "lambda theta:" in report.reason


def spins(theta):
    while True:
        try:
            time.sleep(0.01)
        except Exception:
            continue


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (lambda theta: sys.exit(0), "end the program"),
        (spins, "did not return within 0.2 s"),
        (lambda theta: [][0], "raised IndexError"),
        (lambda theta: None, "returned None"),
        (lambda theta: "text", "not real numbers"),
        (lambda theta: [[1], [1, 2]], "not real numbers"),
        (lambda theta: right.softmax(theta) + 1j, "not real numbers"),
        (lambda theta: theta * np.nan, "NaN"),
        (lambda theta: np.ma.masked_all(theta.shape), "NaN"),
        (wrong.column_for_a_vector, "shape (2, 1), not (2,)"),
        (wrong.shifts_its_argument, "modified its argument theta"),
    ],
)
def test_whatever_the_function_does_is_a_verdict(function, problem):
    report = check(function, "softmax", timeout=0.2 if function is spins else 10)
    assert report.verdict == "refuted"
    assert problem in report.counterexample.problem
    assert json.loads(json.dumps(report.to_json(), allow_nan=False))["verdict"] == "refuted"


def test_one_of_two_outputs_is_not_enough():
    assert (
        "not the 2 values" in check(lambda mean, cov, A, W: A @ mean, "kalman_predict").counterexample.problem
    )


def test_ctrl_c_gets_through():
    def interrupted(theta):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        check(interrupted, "softmax")


def test_state_between_calls_is_named():
    total = [0.0]

    def accumulating(mean, x, n):
        total[0] += 1
        return mean + (x - mean) / n + total[0]

    assert "keeps state" in check(accumulating, "incremental_mean").hints[0]


@pytest.mark.slow
def test_compiled_code_that_takes_only_floats_passes():
    compiled = numba.njit("f8[::1](f8[::1])")(right.softmax)
    report = check(compiled, "softmax")
    assert report.ok
    assert "refuses integer arrays" in report.reason


def test_an_error_message_cannot_act_on_the_terminal():
    def shouts(theta):
        raise RuntimeError("\x1b[2J")

    assert "\x1b" not in str(check(shouts, "softmax"))


@pytest.mark.parametrize(
    ("function", "specification"),
    [(wrong.f14_divided_by_the_range, "softmax"), (wrong.f03_trace_crosses_the_end, "gae")],
)
def test_the_pasted_lines_reproduce_the_failure(function, specification):
    found, printed = check(function, specification).counterexample, []
    exec(found.code, {"print": printed.append})
    assert np.array_equal(printed[0], found.actual)
    assert not np.allclose(found.actual, found.expected)


def test_assertion_fails_with_the_report():
    assert assert_correct(right.softmax, "softmax").ok
    with pytest.raises(AssertionError, match=r"(?s)expected: .* bootstraps through a terminal state"):
        assert_correct(wrong.through_terminal, "q_learning_update", sense="max")


def test_a_generator_picks_a_seed_that_repeats_the_report():
    def wrong(mean, x, n):
        return mean + (x - mean) / (n + 1)

    first, second = (check(wrong, "incremental_mean", rng=np.random.default_rng(n)) for n in (1, 2))
    assert first.seed != second.seed
    assert check(wrong, "incremental_mean", rng=first.seed).to_json() == first.to_json()


def test_the_seed_decides_the_inputs():
    first, again, other = (
        list(map(fingerprint, sample(SPECIFICATIONS["softmax"], 40, seed))) for seed in (5, 5, 6)
    )
    assert first == again != other
    assert len(set(first)) == 40


def test_global_generators_are_left_as_they_were():
    before = np.random.get_state()[1].tolist()  # noqa: NPY002
    check(right.softmax, "softmax")
    assert np.random.get_state()[1].tolist() == before  # noqa: NPY002


@settings(max_examples=10)
@given(inputs(SPECIFICATIONS["belief_update"]))
def test_strategies_serve_an_ordinary_hypothesis_test(case):
    assert right.belief_update(**case).sum() == pytest.approx(1)
