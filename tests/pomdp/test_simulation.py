import numpy as np
import pytest

from bellproof.solvers import pomdp
from tests.pomdp.oracles import random_model

TIGER = pomdp.tiger()


@pytest.mark.parametrize("seed", range(4))
def test_the_optimal_policy_earns_its_value(seed):
    model = random_model(seed, shape=(4, 3, 3))
    solution = pomdp.solve(model, horizon=4)
    result = pomdp.simulate(model, solution, runs=20_000, rng=seed)
    assert abs(result.mean - solution.value()) < 4 * result.stderr < 0.2


def test_the_anytime_policy_earns_its_bound():
    solution = pomdp.solve(TIGER)
    result = pomdp.simulate(TIGER, solution, 200, runs=4000, rng=0)
    assert abs(result.mean - solution.lower) < 4 * result.stderr < 2.5


def test_a_seed_gives_one_result_however_it_is_run():
    solution = pomdp.solve(TIGER, horizon=6)
    one, two = (pomdp.simulate(TIGER, solution, runs=600, rng=1, n_jobs=n) for n in (1, 2))
    assert np.array_equal(one.states, two.states) and np.array_equal(one.returns, two.returns)
    first = solution.stages[0]
    by_call, by_vectors = (pomdp.simulate(TIGER, p, 6, runs=9, rng=1) for p in (first.action, first))
    assert np.array_equal(by_call.actions, by_vectors.actions)


def test_the_observation_is_of_the_state_arrived_in():
    model = pomdp.POMDP([[[0, 1]], [[1, 0]]], [np.eye(2)], costs=[[1], [4]], discount=0.5, start=0)
    run = pomdp.simulate(model, lambda _: 0, 3)
    assert (run.states.tolist(), run.observations.tolist()) == ([[0, 1, 0]], [[1, 0, 1]])
    assert (run.mean, run.stderr) == (3.25, np.inf)


def test_bad_arguments():
    short = pomdp.solve(TIGER, horizon=2)
    for arguments, message in [
        ((TIGER, short, 3), "steps is 3"),
        ((TIGER, lambda _: 0), "steps is None"),
        ((TIGER, lambda _: 7, 1), "policy's action is 7"),
        ((TIGER, [0, 1], 1), "policy is"),
        ((TIGER, short.stages[-1], 1), "policy's actions"),
        ((TIGER, lambda _: 0, 10**12), "can be kept"),
        ((random_model(0, shape=(3, 3, 2)), short), "not the model's"),
    ]:
        with pytest.raises(ValueError, match=message):
            pomdp.simulate(*arguments)


def test_the_standard_error_of_tiny_returns():
    nothing = np.zeros((2, 0), int)
    assert pomdp.Simulation(*[nothing] * 3, np.array([1e-200, 3e-200])).stderr / 1e-200 == pytest.approx(1)
