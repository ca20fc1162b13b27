"""A proof is given only to code that takes the same steps on symbols as on floats, and equals the formula."""

import functools
import math

import numba
import numpy as np
import pytest
from numpy.linalg import inv

from bellproof.checks import check
from tests.checks import right

CALLS = []
count = 0


def by_cases(mean, x, n):
    if x == mean:
        return mean
    return mean + abs(x - mean) / n if x > mean else mean - math.fabs(mean - x) / n


def with_a_helper(mean, x, n, weight=1.0):
    import numpy

    if n < 1:
        raise ValueError(f"n is {n}")
    return right.mean_by_weights(numpy.float64(mean), weight * x, n)


@pytest.mark.parametrize(
    "function",
    [
        right.incremental_mean,
        right.mean_by_total,
        by_cases,
        functools.partial(with_a_helper, weight=1),
        numba.njit(right.incremental_mean),
    ],
)
def test_scalar_code_is_proved(function):
    assert check(function, "incremental_mean").verdict == "proved"


@pytest.mark.parametrize(
    ("function", "specification"),
    [
        (right.kalman_predict, "kalman_predict"),
        (right.kalman_update, "kalman_update"),
        (right.update_in_joseph_form, "kalman_update"),
        (right.riccati_step, "riccati_step"),
        pytest.param(right.update_in_information_form, "kalman_update", marks=pytest.mark.slow),
        pytest.param(right.riccati_in_closed_loop, "riccati_step", marks=pytest.mark.slow),
        pytest.param(right.riccati_by_woodbury, "riccati_step", marks=pytest.mark.slow),
    ],
)
def test_whole_matrix_code_is_proved(function, specification):
    assert check(function, specification).verdict == "proved"


# Each of these is wrong somewhere, and right on every generated input.


def asks_the_type(mean, x, n):
    return mean if isinstance(n, int) and n == 4321 else mean + (x - mean) / n


def asks_the_class(mean, x, n):
    return mean if n.__class__ is int and n == 4321 else mean + (x - mean) / n


def matches_the_type(mean, x, n):
    match n:
        case int(4321):
            return mean
    return mean + (x - mean) / n


def swallows_errors(mean, x, n):
    try:
        return {4321: mean}[n]
    except BaseException:
        return mean + (x - mean) / n


def looks_up_a_key(mean, x, n):
    return {4321: mean}.get(n, mean + (x - mean) / n)


def reads_as_text(mean, x, n):
    return mean if f"{n}" == "4321" else mean + (x - mean) / n


def tires_in_a_list(mean, x, n):
    CALLS.append(n)
    return mean + (x - mean) / n if len(CALLS) < 10**6 else mean


def tires_in_a_global(mean, x, n):
    global count
    count += 1
    return mean + (x - mean) / n if count < 10**6 else mean


def tiring_closure():
    calls = 0

    def update(mean, x, n):
        nonlocal calls
        calls += 1
        return mean + (x - mean) / n if calls < 10**6 else mean

    return update


def draws_a_number(mean, x, n):
    return mean if np.random.default_rng().random() < 1e-12 else mean + (x - mean) / n


def slightly_off(mean, x, n):
    return mean + (x - mean) / (n + 1e-15)


def root_of_a_square(mean, x, n):
    return mean + (math.sqrt((x + 1e7) ** 2) - 1e7 - mean) / n if x < -1e6 else mean + (x - mean) / n


def refuses_a_valid_input(mean, x, n):
    if n > 10**9:
        raise ValueError("too many samples")
    return mean + (x - mean) / n


def remainder(mean, x, n):
    return mean + (x - mean) / (n % 2**31)


@pytest.mark.parametrize(
    "function",
    [
        asks_the_type,
        asks_the_class,
        matches_the_type,
        swallows_errors,
        looks_up_a_key,
        reads_as_text,
        tires_in_a_list,
        tires_in_a_global,
        tiring_closure(),
        draws_a_number,
        slightly_off,
        root_of_a_square,
        refuses_a_valid_input,
        remainder,
    ],
)
def test_a_hidden_fault_is_never_proved(function):
    report = check(function, "incremental_mean")
    assert report.verdict == "refuted" or (report.verdict == "tested" and "not proved" in report.reason)


def wrong_when_large(mean, cov, A, W):
    return A @ mean, A @ cov @ A.T + (W if len(mean) < 50 else 2 * W)


def wrong_at_one_size(mean, cov, A, W):
    return A @ mean, A @ cov @ A.T + (2 * W if A.shape == (50, 50) else W)


def cancels_an_inverse(mean, cov, A, W):
    shifted = A - 77 * np.eye(len(A))
    return A @ mean, inv(shifted) @ shifted @ (A @ cov @ A.T + W)


def wrong_for_one_entry(mean, cov, A, W):
    return A @ mean, A @ cov @ A.T + (2 * W if A[0, 0] == 77 else W)


def slightly_inflated(mean, cov, A, W):
    return A @ mean, A @ cov @ A.T + W * (1 + 1e-14)


@pytest.mark.parametrize(
    "function",
    [wrong_when_large, wrong_at_one_size, cancels_an_inverse, wrong_for_one_entry, slightly_inflated],
)
def test_a_hidden_matrix_fault_is_never_proved(function):
    assert check(function, "kalman_predict").verdict in ("tested", "refuted")


@pytest.mark.parametrize("function", [refuses_a_valid_input, root_of_a_square])
def test_a_path_that_no_sample_takes_gives_a_counterexample(function):
    assert check(function, "incremental_mean").verdict == "refuted"


def test_tested_lists_the_proved_sizes_or_the_obstacle():
    assert check(right.softmax, "softmax").proved_sizes == ({"K": 1}, {"K": 2}, {"K": 3})
    assert check(right.greedy_last_of_ties, "epsilon_greedy", sense="max").proved_sizes[-1] == {"K": 3}
    assert "scipy.special.logsumexp" in check(right.softmax_by_log_sum, "softmax").reason


def test_a_size_is_not_listed_unless_every_path_at_it_is_right():
    def skewed(theta):
        return right.softmax(theta) * (1 + 1e-14 * (len(theta) == 2 and theta[0] > theta[1]))

    report = check(skewed, "softmax")
    assert (report.verdict, report.proved_sizes) == ("tested", ({"K": 1},))
