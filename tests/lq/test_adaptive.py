"""Adaptive LQR: its bookkeeping, its guarantee and its regret."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bellproof.solvers import lq

I = np.eye(3)
A = 1.01 * I + 0.01 * (np.eye(3, k=1) + np.eye(3, k=-1))
METHODS = [("robust", 1 / 3), ("certainty_equivalent", 1 / 2)]


def learn(Q=10 * I, **options):
    return lq.adaptive_lqr(A, I, Q, I, **{"gain": I / 2, "exploration": 10, "rng": 0} | options)


@pytest.mark.parametrize(("method", "power"), METHODS)
def test_epochs_double_and_exploration_decays(method, power):
    result = learn(steps=2000, method=method)
    epochs = result.runs[0].epochs
    assert [(e.start, e.length) for e in epochs] == [
        (0, 100),
        (100, 200),
        (300, 400),
        (700, 800),
        (1500, 500),
    ]
    assert_allclose([e.variance for e in epochs], 10 * (100 * 2.0 ** np.arange(5)) ** -power)
    assert_allclose([e.model.delta for e in epochs], 0.05 / np.array([2, 6, 12, 20, 30]))  # sums to 0.05
    assert result.steps[-1] == epochs[-1].model.samples == 2000
    assert result.optimal_cost == pytest.approx(32.80426, abs=1e-5)


def test_an_infeasible_epoch_keeps_the_gain_and_a_certified_one_keeps_its_bound():
    epochs = learn(steps=20_000, first_epoch=10, W=4 * I).runs[0].epochs
    assert not epochs[0].updated
    assert epochs[-2].updated
    for epoch, following in itertools.pairwise(epochs):
        assert np.array_equal(epoch.gain, following.gain) != epoch.updated
        assert (epoch.cost_bound is not None) == epoch.updated
        if epoch.updated:
            assert 4 * np.trace(lq.gain_cost(A, I, 10 * I, I, following.gain)) <= epoch.cost_bound


def test_a_step_function_is_charged_for_what_it_saw():
    rng, seen = np.random.default_rng(1), []

    def step(x, u):
        seen.append((x.copy(), u.copy()))
        x[:] = A @ x + u + rng.normal(size=3)
        u[:] = np.nan
        return list(x)

    options = {"method": "certainty_equivalent", "start": [1, 2, 3], "exploration": 10, "rng": 0}
    result = lq.adaptive_lqr(step, 10 * I, I, gain=I / 2, steps=3100, **options)
    x, u = np.array(seen).transpose(1, 0, 2)
    assert_array_equal(x[0], [1, 2, 3])
    assert_allclose(result.cost, np.cumsum((10 * x**2 + u**2).sum(axis=1))[result.steps - 1])
    last = result.runs[0].epochs[-1]
    assert np.var((u + x @ last.gain.T)[last.start :]) == pytest.approx(last.variance, rel=0.1)
    assert_allclose(result.runs[0].epochs[-2].model.A, lq.identify(x[:1501], u[:1500]).A, atol=1e-12)
    assert_allclose(result.runs[0].gain, lq.lqr_gain(A, I, 10 * I, I), atol=0.1)
    assert result.regret is result.pseudo_regret is last.stable is None


def test_the_simulator_and_a_step_function_agree_without_noise():
    options = {"gain": I / 2, "steps": 100, "start": [1, 0, 0], "rng": 3}
    simulated = lq.adaptive_lqr(A + np.eye(3, k=1), I, I, I, W=0 * I, **options)
    stepped = lq.adaptive_lqr(lambda x, u: (A + np.eye(3, k=1)) @ x + u, Q=I, R=I, **options)
    assert_allclose(simulated.cost, stepped.cost)


def test_regret_and_pseudo_regret_have_the_same_mean():
    W = np.array([[2, 1, 0], [1, 1, 0], [0, 0, 0.5]])
    result = learn(steps=5000, runs=40, W=W, method="certainty_equivalent")
    assert abs(result.regret[-1] - result.pseudo_regret[-1]) < 3 * result.stderr[-1] < result.regret[-1] / 10


@pytest.mark.parametrize(("method", "power"), METHODS)
def test_regret_grows_at_the_predicted_rate(method, power):
    result = learn(steps=200_000, runs=2, method=method)
    late = result.steps >= 10_000
    slope = np.polyfit(np.log(result.steps[late]), np.log(result.pseudo_regret[late]), 1)[0]
    assert slope == pytest.approx(1 - power, abs=0.06)


def test_certainty_equivalence_destabilises_where_the_robust_method_does_not():
    assert learn(I / 1000, steps=10_000, runs=10, method="certainty_equivalent").destabilised >= 3
    robust = learn(I / 1000, steps=10_000, runs=10)
    assert robust.destabilised == 0
    assert all(run.epochs[-2].updated for run in robust.runs)


def test_a_diverged_run_is_not_averaged_away():
    result = learn(I / 1000, steps=5000, runs=10, method="certainty_equivalent", state_limit=100)
    assert 0 < result.diverged < 10
    lost = result.steps >= min(run.diverged_at or math.inf for run in result.runs)
    for curve in (result.cost, result.regret, result.pseudo_regret, result.stderr):
        assert (curve[lost] == math.inf).all()
        assert np.isfinite(curve[~lost]).all()
    assert f"{result.diverged} of 10 runs diverged" in result.plot().get_legend().get_texts()[0].get_text()


@pytest.mark.parametrize("step", [lambda x, u: 2 * x + u, lambda x, u: math.nan, lambda x, u: math.inf])
def test_a_step_function_that_blows_up_is_stopped(step):
    result = lq.adaptive_lqr(step, 1, 1, gain=0, steps=1000, rng=0)
    assert result.diverged == result.destabilised == 1
    assert result.runs[0].diverged_at < 50


def test_without_exploration_the_robust_method_never_moves():
    assert not any(epoch.updated for epoch in learn(steps=3000, exploration=0).runs[0].epochs)


def test_one_seed_gives_one_result_whatever_the_workers():
    one, two = (learn(steps=1000, runs=3, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_array_equal(one.regret, two.regret)
    assert len({run.cost[-1] for run in one.runs}) == 3


@pytest.mark.parametrize(("method", "power"), METHODS)
def test_scalars_and_a_single_step(method, power):
    result = lq.adaptive_lqr(2, 1, 1, 1, gain=2, steps=1, start=3, exploration=0, method=method)
    assert_allclose(result.cost, [9 + 36])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gain": 0 * I}, "gain doesn't stabilise"),
        ({"gain": np.eye(2)}, "gain has shape"),
        ({"Q": -I}, "Q has the eigenvalue"),
        ({"W": np.ones((2, 2))}, "W has shape"),
        ({"W": 1e200 * I}, "too large"),
        ({"Q": 1e300 * I, "method": "certainty_equivalent"}, "total cost overflows"),
        ({"start": [1, np.nan, 0]}, r"start\[1\] is nan"),
        ({"steps": 0}, "steps is 0"),
        ({"steps": 10**15}, "steps is"),
        ({"runs": 0}, "runs is 0"),
        ({"method": "optimistic"}, "method is"),
        ({"first_epoch": 0}, "first_epoch is 0"),
        ({"exploration": -1}, "exploration is -1"),
        ({"delta": 2}, "delta is 2"),
        ({"noise_std": 0.01}, "noise_std is 0.01, but"),
        ({"state_limit": 0}, "state_limit is 0"),
        ({"A": lambda x, u: x}, "A step function stands for"),
        ({"A": lambda x, u: x, "B": None, "runs": 2}, "makes one run"),
        ({"A": lambda x, u: x[:2], "B": None}, r"step\(x, u\) has shape"),
        ({"A": lambda x, u: None, "B": None}, "returned None"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        lq.adaptive_lqr(**{"A": A, "B": I, "Q": I, "R": I, "gain": I / 2, "steps": 200, "rng": 0} | change)
