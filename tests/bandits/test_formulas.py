"""The one-step formulas, their samplers, and the regret bounds."""

import math

import mpmath
import numpy as np
import pytest

from bellproof.solvers import bandits
from bellproof.solvers.bandits import bounds, choice, gibbs
from bellproof.solvers.common.streams import new_stream

INF = math.inf


def test_softmax_of_large_preferences():
    assert bandits.softmax([1002, 1000]) == pytest.approx([0.880797, 0.119203], abs=1e-6)
    assert bandits.softmax([1e308, -1e308, -INF]).tolist() == [1, 0, 0]
    assert bandits.softmax([-1e308, 1e308, 0]).tolist() == [0, 1, 0]
    assert bandits.softmax(np.float32([7])).tolist() == [1]


def test_softmax_is_accurate_down_to_the_smallest_floats():
    theta = np.append(-np.geomspace(1e-9, 760, 5000), 0)
    weights = np.array([math.exp(x) for x in theta])
    np.testing.assert_allclose(bandits.softmax(theta), weights / math.fsum(weights), rtol=4e-15, atol=1e-323)


def test_the_exponential_has_no_bias_where_its_series_is_longest():
    with mpmath.workdps(30):
        errors = [float(gibbs._exp(x) / mpmath.exp(x) - 1) for x in np.linspace(-0.3465, -0.34, 100)]
    assert abs(np.mean(errors)) < 5e-17


def test_log_gradient_keeps_a_small_complement():
    assert bandits.softmax_log_gradient([0, 0], 1).tolist() == [-0.5, 0.5]
    np.testing.assert_allclose(bandits.softmax_log_gradient([50, 0], 0), [math.exp(-50), -math.exp(-50)])


def test_update_leaves_its_argument_alone():
    theta = np.zeros(4)[::2]
    theta.flags.writeable = False
    assert bandits.gradient_bandit_update(theta, 1, 3, 1, 0.5).tolist() == [-0.5, 0.5]
    theta = np.log([1.0, 3.0])
    assert bandits.gradient_bandit_update(theta, 0, 3, 1, 2) - theta == pytest.approx([3, -3])


def test_epsilon_greedy_shares_ties_and_skips_unavailable_actions():
    assert bandits.epsilon_greedy([1, 1, 2, INF], 0.3, sense="min") == pytest.approx([0.45, 0.45, 0.1, 0])
    assert bandits.epsilon_greedy([1, 1, 2, -INF], 0.3, sense="max") == pytest.approx([0.1, 0.1, 0.8, 0])
    assert bandits.epsilon_greedy([0, -np.finfo(float).max], 1, sense="max").tolist() == [0.5, 0.5]
    assert bandits.epsilon_greedy([0, 1], 0, sense="min").tolist() == [1, 0]


def stream_giving(u):
    """A stream whose first uniform draw is u."""
    word = int(u * 2**64)
    return np.array([0, 1, 2, (word >> 23 | word << 41) % 2**64], np.uint64)


@pytest.mark.parametrize(
    ("sample", "values", "actions"),
    [
        (gibbs.sample_from, [0, 0.25, 0, 0.5, 0.25, 0], [1, 1, 3, 3, 3, 3, 4, 4]),
        (gibbs.sample_from, [0.25, 0.25, 0.5], [0, 1, 2, 2]),
        (gibbs.sample_from, [0.5, 0, 0], [0, 0, 0, 0]),  # rounding has left the sum short
        (gibbs.sample_from, [0.25, 0.25, 0], [0, 1, 1, 1]),
        (gibbs.sample_from, [0, 0], [0]),
        (choice.sample_greedy, [1, 0, 1, 1, -INF, 1], [0, 2, 3, 5]),
        (choice.sample_greedy, [0, 1, 0, 1, 0], [1, 1, 3, 3]),
        (choice.sample_greedy, [-3, -1, -2], [1, 1]),
        (choice.sample_greedy, [-1, -3, -2], [0, 0]),
        (choice.sample_available, [-np.finfo(float).max, 1, 5, 1], [0, 1, 2, 3]),
        (choice.explores, 0.25, [True, False, False, False]),
    ],
)
def test_samplers_give_each_action_its_share_of_the_unit_interval(sample, values, actions):
    values = np.array(values, float) if np.ndim(values) else values
    assert [sample(values, stream_giving(k / len(actions))) for k in range(len(actions))] == actions


def test_the_epsilon_greedy_sampler_follows_its_probabilities():
    values, stream = np.array([1, -INF, 1, 0, -INF]), new_stream(0, 0)
    draws = [choice.sample_epsilon_greedy(values, 0.6, stream) for _ in range(1500)]
    np.testing.assert_allclose(np.bincount(draws, minlength=5) / 1500, [0.4, 0, 0.4, 0.2, 0], rtol=0.2)


@pytest.mark.parametrize("bad", [math.nan, -INF])
def test_samplers_stay_in_range_after_divergence(bad):
    values, stream = np.full(3, bad), new_stream(0, 0)
    assert {choice.sample_epsilon_greedy(values, 0.5, stream) for _ in range(100)} <= {0, 1, 2}
    assert gibbs.sample_from(values, stream) in range(3)


def test_every_ucb_index_moves_with_the_total():
    before, after = (bandits.ucb1_index([0.5, 0.2, 0], [n, 2, 0], n + 2) for n in (3, 4))
    assert before == pytest.approx([0.5 + (2 * math.log(5) / 3) ** 0.5, 0.2 + math.log(5) ** 0.5, INF])
    assert after[1] == pytest.approx(0.2 + math.log(6) ** 0.5)
    assert bandits.ucb1_index([0], [0], 0).tolist() == [INF]
    assert bandits.ucb1_index([0.3, 0], [1, 0], 1).tolist() == [0.3, INF]


def test_auer_bound():
    arms = bandits.Bernoulli([0.9, 0.6, 0.9, 0.4])
    expected = 8 * math.log(1000) * (1 / 0.3 + 1 / 0.5) + 0.8 * (1 + math.pi**2 / 3)
    assert bandits.auer_bound(arms, 1000) == pytest.approx(expected)
    assert type(bandits.auer_bound(arms, 1000)) is float
    assert bandits.auer_bound(arms, [1, 1000]) == pytest.approx([0.8 * (1 + math.pi**2 / 3), expected])
    assert bandits.auer_bound(bandits.Bernoulli([0.5, 0.5]), 10) == 0
    assert bandits.auer_bound(bandits.Bernoulli([0, 1e-320]), [1, 2]) == pytest.approx([0, INF])


@pytest.mark.parametrize(
    ("low", "high"),
    [
        (0.6, 0.9),
        (0, 0.5),
        (0.5, 0.5 + 1e-12),
        (0.3, 0.3002),
        (0.3, 0.30029),
        (0.3, 0.3004),
        (0.3, 0.31),
        (1e-300, 1.002e-300),
        (1e-320, 0.1),
        (0.1, 1 - 1e-16),
    ],
)
def test_lai_robbins_constant_against_high_precision(low, high):
    with mpmath.workdps(400):
        p, q = mpmath.mpf(low), mpmath.mpf(high)
        divergences = {
            bandits.Bernoulli: (p and p * mpmath.log(p / q)) + (1 - p) * mpmath.log((1 - p) / (1 - q)),
            bandits.Exponential: mpmath.log(q / p) + p / q - 1 if p else mpmath.inf,
            lambda means: bandits.Gaussian(means, 3): (q - p) ** 2 / 18,
        }
        for family, divergence in divergences.items():
            constant = bandits.lai_robbins_constant(family([low, high, low, high]))
            assert constant == pytest.approx(float(2 * (q - p) / divergence), rel=1e-12, abs=0)


def test_the_series_for_close_means_is_right_to_rounding():
    x = np.array([2.0**-10])
    with mpmath.workdps(30):
        exact = float(1 - mpmath.log1p(x[0]) / x[0])
    np.testing.assert_allclose(bounds._log_remainder(np.ones(1), 1 + x, x), exact, rtol=2e-15)


@pytest.mark.parametrize("means", [[0.3, 1], [0, 1], [0.4], [0.4, 0.4]])
def test_lai_robbins_constant_is_zero_when_nothing_needs_exploring(means):
    assert bandits.lai_robbins_constant(bandits.Bernoulli(means)) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bandits.softmax([]), "theta has shape"),
        (lambda: bandits.softmax([[1, 2]]), "theta has shape"),
        (lambda: bandits.softmax([0, math.nan]), r"theta\[1\] is nan"),
        (lambda: bandits.softmax([0, INF]), r"theta\[1\] is inf"),
        (lambda: bandits.softmax([-INF]), "at least one available"),
        (lambda: bandits.softmax_log_gradient([0, 1], 2), "k is 2"),
        (lambda: bandits.gradient_bandit_update([0, 1], -1, 1, 0, 1), "arm is -1"),
        (lambda: bandits.gradient_bandit_update([0, 1], 0, math.nan, 0, 1), "reward is nan"),
        (lambda: bandits.gradient_bandit_update([0, 1], 0, 1e300, 0, 1e300), "range of floats"),
        (lambda: bandits.epsilon_greedy([0, 1], 1.5, sense="max"), "eps is 1.5"),
        (lambda: bandits.epsilon_greedy([0, 1], 0.5, sense="best"), "sense is 'best'"),
        (lambda: bandits.epsilon_greedy([0, -INF], 0.5, sense="min"), r"q\[1\] is -inf"),
        (lambda: bandits.ucb1_index([0, 1], [1], 2), "counts has shape"),
        (lambda: bandits.ucb1_index([0, 1], [1, -1], 2), r"counts\[1\] is -1"),
        (lambda: bandits.ucb1_index([0, 1], [1, 1], 0), "total is 0"),
        (lambda: bandits.auer_bound(bandits.Gaussian([0.2, 0.8]), 9), "arm 0 is gaussian"),
        (lambda: bandits.auer_bound(bandits.Uniform(0, [1, 1.5]), 9), "arm 1 is uniform"),
        (lambda: bandits.auer_bound(bandits.Exponential([0.1, 0.2]), 9), "arm 0 is exponential"),
        (lambda: bandits.auer_bound(bandits.Bernoulli(0.5), 9), "two arms"),
        (lambda: bandits.auer_bound(bandits.Bernoulli([0, 1]), 0), "horizon is 0"),
        (lambda: bandits.auer_bound(bandits.Bernoulli([0, 1]), 2.5), "horizon is 2.5"),
        (lambda: bandits.auer_bound(bandits.Uniform([0, -0.5], 1), 9), "arm 1 is uniform"),
        (lambda: bandits.lai_robbins_constant(bandits.Uniform([0, 1], [1, 2])), "all Bernoulli"),
        (lambda: bandits.ucb1_index([0, 1], [1, 0], 0.5), "total is 0.5"),
        (lambda: bandits.gradient_bandit_update([0, 1], 2, 1, 0, 1), "arm is 2"),
        (lambda: bandits.gradient_bandit_update([0, 1e308], 1, 0, 0, -1), "step is -1"),
        (lambda: bandits.gradient_bandit_update([1.7e308, 1.7e308], 0, 1e308, 0, 1), "range of floats"),
        (lambda: bandits.auer_bound(bandits.ten_armed_testbed(), 9), "redrawn"),
        (lambda: bandits.lai_robbins_constant(bandits.Uniform(0, [1, 2])), "all Bernoulli"),
        (lambda: bandits.lai_robbins_constant(bandits.Gaussian(0, [1, 2])), "one standard deviation"),
        (lambda: bandits.lai_robbins_constant([bandits.Bernoulli(1), bandits.Exponential(2)]), "all Bern"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
