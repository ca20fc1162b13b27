from fractions import Fraction

import numpy as np
import pytest

from bellproof.solvers.estimation import Diverged, Schedule, incremental_mean, running_mean


@pytest.mark.parametrize(
    ("mean", "x", "n"),
    [(1e9, 1e9 + 1, 10**6), (1e9, 1e-9, 1), (1.5e308, -1.5e308, 3), (0, 5e-324, 1), (1e308, 1e308, 9)],
)
def test_one_update_matches_exact_arithmetic(mean, x, n):
    exact = (Fraction(mean) * (n - 1) + Fraction(x)) / n
    assert incremental_mean(mean, x, n) == pytest.approx(float(exact), rel=4e-16, abs=0)


def test_default_steps_give_sample_means_of_every_column():
    samples = np.random.default_rng(0).integers(100, size=(50, 3, 2))
    expected = samples.cumsum(axis=0) / np.arange(1, 51)[:, None, None]
    np.testing.assert_allclose(running_mean(samples, initial=1e300), expected, rtol=1e-13)


def test_a_mean_near_a_billion_keeps_its_small_part():
    noise = np.random.default_rng(0).normal(size=10**6)
    assert running_mean(1e9 + noise)[-1] - 1e9 == pytest.approx(noise.mean(), abs=1e-4)


@pytest.mark.parametrize("step", [0.1, 1.5, Schedule(0.5, 0.7, 3), Schedule(3), Schedule(floor=0.2)])
def test_any_schedule_gives_the_weighted_sum(step):
    samples = np.random.default_rng(1).normal(size=30)
    sizes = np.array([step(n) if callable(step) else step for n in range(1, 31)])
    weights = [sizes[i] * np.prod(1 - sizes[i + 1 :]) for i in range(30)]
    expected = 7 * np.prod(1 - sizes) + samples @ weights
    assert running_mean(samples, step=step, initial=7)[-1] == pytest.approx(expected)


def test_steps_of_two_or_more_diverge():
    with pytest.raises(Diverged, match="diverges"):
        running_mean([1, 2, 3], step=2)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: incremental_mean(0, 1, 0), "n is 0"),
        (lambda: incremental_mean(0, np.nan, 1), "x is nan"),
        (lambda: incremental_mean(0, 1, 1.5), "whole number"),
        (lambda: running_mean([]), "not empty"),
        (lambda: running_mean(3), "shape"),
        (lambda: running_mean([1, np.inf]), r"samples\[1\]"),
        (lambda: running_mean([1], step=-1), "step"),
        (lambda: running_mean([1.7e308, -1.7e308]), "overflowed"),
    ],
)
def test_bad_input_is_refused_by_name(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
