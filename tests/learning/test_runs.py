"""Seeds, workers, curves, interruption and bad input."""

import _thread
import threading

import gymnasium
import joblib
import numpy as np
import pytest

from bellproof.solvers import learning, mdp
from bellproof.solvers.learning import training
from tests.learning.models import LEARNERS, Diary, Treadmill, random_model

MODEL = random_model(3, 2)
BARRED = mdp.MDP([[[1], [1]]], costs=[[1, np.inf]], discount=0.5)
TRAP = mdp.MDP([[[0, 1], [1, 0]], [[0, 1], [0, 1]]], costs=[[1, 1], [0, 0]], discount=1)
PUMP = mdp.MDP(TRAP.transitions, rewards=TRAP.payoffs, discount=1)


@pytest.mark.parametrize("method", LEARNERS)
def test_the_numbers_depend_on_the_seed_alone(method, monkeypatch):
    options = {"steps": 50_000, "rng": 1}
    many = method(MODEL, runs=12, **options).values
    assert len(np.unique(many, axis=0)) == 12
    np.testing.assert_array_equal(method(MODEL, runs=12, n_jobs=2, **options).values, many)
    monkeypatch.setattr(training, "SLICE_SECONDS", 0)
    np.testing.assert_array_equal(method(MODEL, record=7, **options).values, many[0])


def test_each_run_has_its_own_seeded_copy_of_an_environment():
    env = Diary()
    one, two = (learning.sarsa(env, discount=0.9, steps=200, runs=3, n_jobs=n, rng=0).q for n in (1, 2))
    np.testing.assert_array_equal(one, two)
    assert not env.log
    assert (one[0] != one[1]).all()


@pytest.mark.slow
def test_processes_and_a_cluster_give_the_same_numbers():
    from distributed import Client, LocalCluster

    def q():
        return learning.q_learning(MODEL, steps=10**6, runs=3, n_jobs=2, rng=0).q

    expected = q()
    with joblib.parallel_config(backend="loky"):
        np.testing.assert_array_equal(q(), expected)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        np.testing.assert_array_equal(q(), expected)


def test_a_curve_ends_at_the_result_and_plots():
    model = random_model(3, 2, sense="costs")
    result, truth = learning.q_learning(model, steps=10**5, runs=4, record=10, rng=0), mdp.solve(model).q
    curve = result.curve
    np.testing.assert_array_equal(curve.steps[0], np.arange(1, 11) * 10**4)
    np.testing.assert_array_equal(curve.estimates[:, -1], result.q)
    np.testing.assert_array_equal(curve.errors(truth)[:, -1], np.abs(result.q - truth).max(axis=(1, 2)))
    np.testing.assert_allclose(curve.plot(truth).lines[0].get_ydata(), curve.errors(truth).mean(axis=0))
    np.testing.assert_allclose(curve.plot(label="q").lines[0].get_ydata(), curve.returns.mean(axis=0))


def test_a_warm_start_keeps_its_table_and_its_sense():
    initial = np.array([[2, np.inf]])
    assert learning.q_learning(BARRED, initial=initial, step=0, steps=1).q.tolist() == [[2, np.inf]]
    assert learning.td(mdp.random_walk(1), initial=0.5, step=0, steps=1).values.tolist() == [0, 0.5, 0]


@pytest.mark.parametrize("options", [{}, {"runs": 2, "n_jobs": 2}])
def test_ctrl_c_stops_a_run_that_would_take_days(options):
    learning.q_learning(MODEL, steps=1)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        learning.q_learning(MODEL, steps=10**13, **options)


@pytest.mark.parametrize(
    ("method", "model", "options", "cause"),
    [
        (learning.q_learning, np.ones((2, 2, 2)), {}, "MDP or a Gymnasium environment"),
        (learning.q_learning, MODEL, {"steps": 0}, "steps is 0"),
        (learning.q_learning, MODEL, {"steps": None}, "exactly one of steps"),
        (learning.q_learning, MODEL, {"episodes": 5}, "exactly one of steps"),
        (learning.q_learning, MODEL, {"discount": 0.5}, "the model's is 0.9"),
        (learning.q_learning, MODEL, {"step": 1.5}, "step is 1.5"),
        (learning.q_learning, MODEL, {"step": lambda n: 1 / n}, "step"),
        (learning.q_learning, MODEL, {"epsilon": np.nan}, "epsilon is nan"),
        (learning.q_learning, MODEL, {"epsilon": 0.1, "behaviour": [0, 0, 0]}, "at most one"),
        (learning.q_learning, MODEL, {"behaviour": np.ones((3, 2))}, r"behaviour\[0\] sums to 2"),
        (learning.q_learning, MODEL, {"initial": [1, 2]}, "initial has shape"),
        (learning.q_learning, MODEL, {"initial": np.nan}, "initial"),
        (learning.q_learning, MODEL, {"runs": 0}, "runs is 0"),
        (learning.q_learning, MODEL, {"n_jobs": 0}, "n_jobs is 0"),
        (learning.q_learning, MODEL, {"rng": -1}, "rng is -1"),
        (learning.q_learning, MODEL, {"episode_length": 0}, "episode_length is 0"),
        (learning.q_learning, MODEL, {"steps": 10**6, "record": 10**6, "runs": 99}, "the limit is"),
        (learning.q_learning, MODEL, {"steps": 10**12, "record": 10**12}, "record is"),
        (learning.q_learning, MODEL, {"steps": 10**18}, "steps is"),
        (learning.q_learning, MODEL, {"steps": 10**12, "runs": 1000}, r"runs \* steps is"),
        (learning.q_learning, random_model(scale=1e308), {"steps": 1000}, "overflowed"),
        (learning.q_learning, mdp.MDP([[[1]]], costs=[[0]], discount=1), {}, "nothing to learn"),
        (learning.q_learning, mdp.MDP([[[1]]], costs=[[1]], discount=1), {}, "from state 0"),
        (learning.q_learning, PUMP, {}, "state 0 has no finite total"),
        (learning.td, TRAP, {"policy": [1, 0]}, "from state 0"),
        (learning.td, MODEL, {"policy": [0, 2, 0]}, r"policy\[1\] is 2"),
        (learning.td, MODEL, {"policy": [0, 0]}, "policy has shape"),
        (learning.td, BARRED, {"policy": [1]}, "unavailable"),
        (learning.td_lambda, MODEL, {"lam": 2}, "lam is 2"),
        (learning.td_lambda, MODEL, {"trace": "dutch"}, "trace is 'dutch'"),
        (learning.monte_carlo, MODEL, {"visits": "last"}, "visits is 'last'"),
        (learning.monte_carlo, MODEL, {"window": 10**12}, "window is"),
        (learning.lstd, MODEL, {"features": np.ones((2, 2))}, "features has shape"),
        (learning.lstd, MODEL, {"features": np.zeros((3, 2))}, "all zeros"),
        (learning.lstd, MODEL, {"features": np.ones((3, 5000))}, "number of features"),
        (learning.actor_critic, MODEL, {"actor_step": -1}, "actor_step is -1"),
        (learning.sarsa, Treadmill(), {}, "give discount="),
        (learning.sarsa, Treadmill(), {"discount": 1.5}, "discount is 1.5"),
        (learning.sarsa, Treadmill(reward=np.nan), {"discount": 0.5}, "reward is nan"),
        (learning.sarsa, Treadmill(reward=None), {"discount": 0.5}, "reward"),
        (learning.sarsa, Treadmill(observation=1), {"discount": 0.5}, "observation_space is 1"),
        (learning.sarsa, Treadmill(observation=-1), {"discount": 0.5}, "observation_space is -1"),
        (learning.sarsa, gymnasium.make("CartPole-v1"), {"discount": 0.5}, "discrete spaces"),
        (learning.sarsa, gymnasium.make_vec("FrozenLake-v1", 2), {"discount": 0.5}, "not a vector"),
        (learning.sarsa, Treadmill(action_space=gymnasium.spaces.MultiBinary(80)), {"discount": 0}, "limit"),
    ],
)
def test_bad_input_is_refused_by_name(method, model, options, cause):
    with pytest.raises(ValueError, match=cause):
        method(model, **{"steps": 10} | options)


@pytest.mark.parametrize(
    ("method", "source"),
    [
        (learning.td_lambda, random_model(4, 1)),
        (learning.q_lambda, random_model(4, 1)),
        (learning.td_lambda, Diary()),
    ],
)
def test_a_run_that_diverges_without_overflowing_is_refused(method, source):
    options = {"discount": 0.9, "lam": 1, "trace": "accumulating", "steps": 100, "rng": 0}
    assert np.abs(method(source, step=0.05, **options).values).max() < 10
    with pytest.raises(learning.Diverged, match="diverged: one has size"):
        method(source, step=1, **options)


@pytest.mark.parametrize("trace", ["replacing", "accumulating"])
@pytest.mark.parametrize("steps", [3, 30, 300])
def test_default_steps_are_never_refused_as_diverging(trace, steps):
    model = random_model(6, 1, discount=0.99, shift=-0.5)
    values = learning.td_lambda(model, lam=1, trace=trace, steps=steps, runs=40, rng=0).values
    assert np.abs(values).max() <= 50


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(TypeError, match="'seed'"):
        learning.sarsa(MODEL, steps=10, seed=0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"states": []}, "not empty"),
        ({"actions": [0, 0]}, "actions has shape"),
        ({"next_states": [-1]}, r"next_states\[0\] is -1"),
        ({"shape": (1, 1)}, r"next_states\[0\] is 1"),
        ({"shape": (10**6, 10**6)}, "the limit is"),
        ({"rewards": [np.nan]}, r"rewards\[0\] is nan"),
        ({"costs": [1]}, "exactly one"),
    ],
)
def test_a_bad_log_is_refused_by_name(options, cause):
    log = {
        "states": [0],
        "actions": [0],
        "next_states": [1],
        "terminated": [1],
        "rewards": [1],
        "discount": 0.5,
    }
    with pytest.raises(ValueError, match=cause):
        learning.q_learning_from_log(**log | options)
