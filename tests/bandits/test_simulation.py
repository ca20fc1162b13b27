"""Arms, the statistics of a simulation, and its plot."""

import dataclasses
import math
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from matplotlib.figure import Figure

from bellproof.solvers import bandits
from bellproof.solvers.bandits import UCB1, Bernoulli, simulate, simulation

TWO = Bernoulli([0.9, 0.6])


def assert_identical(one, other):
    for field in dataclasses.fields(one)[2:]:
        np.testing.assert_array_equal(getattr(one, field.name), getattr(other, field.name))


@pytest.mark.parametrize(
    ("arm", "mean", "variance"),
    [
        (Bernoulli(0.3), 0.3, 0.21),
        (bandits.Gaussian(-2, 3), -2, 9),
        (bandits.Uniform(1, 4), 2.5, 0.75),
        (bandits.Exponential(2), 2, 4),
    ],
)
def test_rewards_have_their_mean_and_variance(arm, mean, variance):
    rewards = simulate(UCB1(), arm, 100_000, rng=0, steps=range(1, 100_001)).reward
    assert arm.means.tolist() == [mean]
    assert rewards.mean() == pytest.approx(mean, abs=4 * (variance / 1e5) ** 0.5)
    assert rewards.var() == pytest.approx(variance, rel=0.04)


def test_the_uniform_arm_loses_to_the_exponential_one():
    result = simulate(UCB1(), [bandits.Uniform(0, 1), bandits.Exponential(1)], 2000, 200, rng=0)
    assert result.arms.gaps.tolist() == [0.5, 0]
    assert result.optimal[-100:].mean() > 0.97


@pytest.mark.parametrize(
    ("problem", "regret", "reward"),
    [
        (bandits.ten_armed_testbed(4), 1.538753, 4),
        (bandits.Redrawn(bandits.Uniform(0, [1, 1, 1]), "bernoulli"), 0.25, 0.5),
        (bandits.Redrawn(bandits.Exponential([1, 1]), "exponential"), 0.5, 1),
    ],
)
def test_a_blind_play_of_a_redrawn_problem_loses_the_expected_maximum(problem, regret, reward):
    result = simulate(UCB1(), problem, 1, 200_000, rng=0)
    assert result.regret[0] == pytest.approx(regret, abs=4 * result.stderr[0])
    assert result.reward[0] == pytest.approx(reward, abs=0.02)


def test_statistics_agree_with_each_other_across_blocks():
    arms = Bernoulli([0.5, 0.7, 0.2])
    result = simulate(UCB1(), arms, 2503, 701, rng=0)
    plays = np.diff(result.steps, prepend=0)
    assert (len(result.steps), result.steps[-1], len(result.final_regrets)) == (1000, 2503, 701)
    assert result.regret[-1] == pytest.approx(result.final_regrets.mean(), rel=1e-12)
    assert result.regret[-1] == pytest.approx(result.pulls @ arms.gaps, rel=1e-12)
    assert result.std[-1] == pytest.approx(result.final_regrets.std(ddof=1), rel=1e-10)
    assert result.stderr == pytest.approx(result.std / 701**0.5)
    assert result.optimal @ plays == pytest.approx(result.pulls[1])
    assert result.reward @ plays == pytest.approx(result.pulls @ arms.means, rel=0.003)
    assert "UCB1: regret" in repr(result)


def test_a_curve_passes_through_the_end_of_a_shorter_simulation():
    long, short = (
        simulate(UCB1(), TWO, 90, 50, rng=0, steps=[70, 30, 30]),
        simulate(UCB1(), TWO, 30, 50, rng=0),
    )
    assert long.steps.tolist() == [30, 70, 90]
    assert (long.regret[0], long.std[0]) == pytest.approx((short.regret[-1], short.std[-1]))


@pytest.mark.parametrize("scale", [1e-200, 1e90])
def test_results_scale_with_the_rewards(scale):
    plain, scaled = (
        simulate(bandits.EpsilonGreedy(), bandits.Gaussian([0, s], s), 50, 99, rng=0) for s in (1, scale)
    )
    np.testing.assert_allclose(scaled.std, scale * plain.std, rtol=1e-9)
    plain, scaled = (
        simulate(bandits.Greedy(), bandits.Redrawn(bandits.Exponential([s, s]), "exponential"), 9, 99, rng=0)
        for s in (1, scale)
    )
    np.testing.assert_allclose(scaled.std, scale * plain.std, rtol=1e-9)


def test_means_near_a_billion_change_nothing():
    plain, shifted = (simulate(UCB1(), bandits.Gaussian([m, m + 0.5]), 500, 99, rng=0) for m in (0, 1e9))
    assert shifted.regret[-1] == pytest.approx(plain.regret[-1], rel=0.01)


def test_one_run_has_no_standard_error_and_equal_runs_have_no_spread():
    assert (simulate(UCB1(), TWO, 5, rng=0).stderr == math.inf).all()
    assert simulate(bandits.Greedy(), bandits.Gaussian([0.1, 0.8], 0), 5, 300, rng=0).std[-1] == 0


def test_numbers_depend_on_the_seed_alone(monkeypatch):
    def run(**options):
        return simulate(UCB1(), bandits.ten_armed_testbed(), 1500, 1000, **options)

    first = run(rng=3)
    assert_identical(first, run(rng=np.random.default_rng(3), n_jobs=2))
    assert first.regret[-1] != run(rng=4).regret[-1]
    monkeypatch.setattr(simulation, "SLICE_SECONDS", 1e-4)
    assert_identical(first, run(rng=3))


def test_compare_gives_every_policy_the_same_problems():
    results = bandits.compare({"a": UCB1(), "b": UCB1(9)}, bandits.ten_armed_testbed(), 10, 5)
    assert results["a"].final_regrets == pytest.approx(results["b"].final_regrets)


@pytest.mark.slow
@pytest.mark.parametrize(("horizon", "runs", "most"), [(10**8, 1, 1e6), (100, 10**6, 3e7)])
def test_memory_does_not_grow_with_the_plays(horizon, runs, most):
    simulate(UCB1(), TWO, 10**6, 2)
    tracemalloc.start()
    result = simulate(UCB1(), TWO, horizon, runs, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < most
    assert result.pulls.sum() == pytest.approx(horizon)


@pytest.mark.slow
def test_a_new_process_compiles_nothing():
    script = """
from bellproof.solvers import bandits
for kind in bandits.engine.BUILT_IN:
    bandits.simulate(kind(), bandits.Bernoulli([0.2, 0.4]), 9), bandits.Agent(kind(), 2)
    print(sum(len(loop.stats.cache_misses) for loop in bandits.engine.loops_of(kind())))
"""
    for _ in range(2):
        printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert set(printed.split()) == {"0"}


def legend(results, curve="regret"):
    ax = bandits.plot(results, curve, ax=Figure().subplots())
    return [text.get_text() for text in ax.get_legend().get_texts()], ax


def test_plot_draws_bands_and_only_the_bounds_that_hold():
    policies = {"_plain": UCB1(), r"$\bad$": UCB1(0.1)}
    results = bandits.compare(policies, TWO, 50, 20, rng=0)
    labels, ax = legend(results)
    assert labels == [*policies, "Auer's bound on UCB1", "Lai-Robbins rate (asymptotic)"]
    assert len(ax.collections) == 2
    ax.figure.draw_without_rendering()
    assert legend(results, "optimal")[0] == list(policies)
    assert legend(results[r"$\bad$"])[0] == ["UCB1", labels[3]]
    assert legend(simulate(UCB1(), bandits.Gaussian([0, 1]), 9))[0] == ["UCB1", labels[3]]
    assert legend(simulate(UCB1(), bandits.ten_armed_testbed(), 9))[0] == ["UCB1"]
    assert legend({"a": results["_plain"], "b": simulate(UCB1(), Bernoulli([0, 1]), 9)})[0] == ["a", "b"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Bernoulli([]), "no arms"),
        (lambda: Bernoulli([0.5, 1.2]), r"probabilities\[1\] is 1.2"),
        (lambda: Bernoulli([math.nan]), r"probabilities\[0\] is nan"),
        (lambda: Bernoulli([[0.5, 0.5]]), "probabilities has shape"),
        (lambda: bandits.Gaussian([0, 1], -1), r"std\[0\] is -1"),
        (lambda: bandits.Gaussian([0, 1], [1, 1, 1]), "lengths 2 and 3"),
        (lambda: bandits.Gaussian([1e200]), r"means\[0\] is 1e\+200"),
        (lambda: bandits.Uniform([0, 2], 1), r"high\[1\] is 1"),
        (lambda: bandits.Exponential(-1), r"means\[0\] is -1"),
        (lambda: bandits.Redrawn(bandits.Gaussian(0), "bernoulli"), "Bernoulli means"),
        (lambda: bandits.Redrawn(bandits.Gaussian(0), "exponential"), "exponential means"),
        (lambda: bandits.Redrawn(bandits.Gaussian(0), "cauchy"), "rewards is 'cauchy'"),
        (lambda: bandits.Redrawn(bandits.Gaussian(0), std=[1, 2]), "std has shape"),
        (lambda: bandits.EpsilonGreedy(1.1), "eps is 1.1"),
        (lambda: bandits.Greedy(step=2), "step is 2"),
        (lambda: bandits.Greedy(initial=math.nan), "initial is nan"),
        (lambda: bandits.Greedy(baseline=1, step=0.1), "sample averages only"),
        (lambda: bandits.GradientBandit(baseline=0.5), "baseline is 0.5"),
        (lambda: UCB1(-1), "c is -1"),
        (lambda: simulate(UCB1, TWO, 9), "instance of Policy"),
        (lambda: simulate(UCB1(), [], 9), "no arms"),
        (lambda: simulate(UCB1(), [0.9, 0.6], 9), "such as Bernoulli"),
        (lambda: simulate(UCB1(), TWO, 0), "horizon is 0"),
        (lambda: simulate(UCB1(), TWO, 2.5), "horizon is 2.5"),
        (lambda: simulate(UCB1(), TWO, 9, 0), "runs is 0"),
        (lambda: simulate(UCB1(), TWO, 10**12, 10**6), r"horizon \* runs"),
        (lambda: simulate(UCB1(), TWO, 9, steps=[10]), r"steps\[0\] is 10"),
        (lambda: simulate(UCB1(), TWO, 9, rng=-1), "rng is -1"),
        (lambda: simulate(bandits.Thompson(), bandits.Uniform(0, 7), 9), "Thompson needs"),
        (lambda: simulate(bandits.KLUCB(), bandits.Redrawn(bandits.Gaussian(0), std=0), 9), "KLUCB needs"),
        (lambda: bandits.compare([UCB1()], TWO, 9), "names and policies"),
        (lambda: bandits.plot({}), "results is"),
        (lambda: bandits.plot(simulate(UCB1(), TWO, 9), "loss"), "curve is 'loss'"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_compare_takes_a_numpy_seed_as_simulate_does():
    arms = bandits.Bernoulli([0.9, 0.6])
    compared = bandits.compare({"UCB1": bandits.UCB1()}, arms, 50, 5, rng=np.int64(3))["UCB1"]
    np.testing.assert_array_equal(
        compared.regret, bandits.simulate(bandits.UCB1(), arms, 50, 5, rng=3).regret
    )
