"""Simulated models, Gymnasium environments and logs as sources of experience."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from bellproof.solvers import learning, mdp
from bellproof.solvers.learning.simulator import dynamics_of
from tests.learning.models import Diary, Treadmill


@pytest.mark.parametrize("concentration", [0.05, 1, 1e6])
def test_the_alias_tables_hold_the_models_probabilities(concentration):
    rng = np.random.default_rng(0)
    rows = rng.dirichlet(np.full(30, concentration), 61)
    model = mdp.MDP(rows[:60].reshape(30, 2, 30), rewards=np.ones((30, 2)), discount=0.5, start=rows[60])
    _, (pointers, thresholds), next_states, *_ = dynamics_of(model, None, 0.0, model.terminal)
    cells = np.diff(pointers).astype(int)
    row, held = np.repeat(np.arange(61), cells), np.zeros_like(rows)
    np.add.at(held, (row, next_states[::2]), thresholds / 2.0**63)
    np.add.at(held, (row, next_states[1::2]), 1 - thresholds / 2.0**63)
    np.testing.assert_allclose(held / cells[:, None], rows, atol=1e-14)


def test_a_policy_folded_into_the_tables_gives_its_own_chain():
    model = mdp.garnet(6, 3, 2, discount=0.5, rng=0)
    policy = np.array([[0, 0.25, 0.75], [1, 0, 0], [0, 0, 1]] * 2)
    _, (pointers, thresholds), next_states, rewards, *_ = dynamics_of(model, policy, 0.0, model.terminal)
    cells = np.diff(pointers).astype(int)
    row, held = np.repeat(np.arange(7), 2 * cells), np.zeros((7, 6))
    chances = np.column_stack([thresholds / 2.0**63, 1 - thresholds / 2.0**63]).ravel() / cells[row]
    np.add.at(held, (row, next_states), chances)
    chain = np.einsum("sa,sat->st", policy, model.matrix().toarray().reshape(6, 3, 6))
    np.testing.assert_allclose(held[:6], chain, atol=1e-14)
    means = np.bincount(row, chances * rewards)[:6]
    np.testing.assert_allclose(np.abs(means), np.abs((policy * model.payoffs).sum(axis=1)))


def test_payoffs_that_depend_on_the_next_state_are_sampled():
    transitions = [[[0, 0.25, 0.75]], [[0, 1, 0]], [[0, 0, 1]]]
    model = mdp.MDP(transitions, costs=[[[0, 8, 4]], [[0, 0, 0]], [[0, 0, 0]]], discount=0.5)
    curve = learning.td(model, step=1, steps=2000, record=2000, rng=0).curve
    assert set(curve.returns) == {4, 8}
    assert (curve.returns == 8).mean() == pytest.approx(0.25, abs=5 * np.sqrt(0.25 * 0.75 / 2000))
    np.testing.assert_array_equal(curve.estimates[:, 0], curve.returns)


def test_pairs_out_of_reach_are_reported_and_terminal_ones_are_not():
    model = mdp.MDP(
        np.eye(3)[[[2, 2], [2, 2], [2, 2]]], rewards=[[1, 1], [1, 1], [0, 0]], discount=0.5, start=0
    )
    assert learning.q_learning(model, steps=100, rng=0).unvisited.tolist() == [[1, 0], [1, 1]]
    assert learning.td(model, steps=100, rng=0).unvisited.tolist() == [1]
    assert learning.td(model, steps=100, runs=2, rng=0).unvisited.tolist() == [[0, 1], [1, 1]]


def test_an_action_that_the_behaviour_never_takes_is_not_mistaken_for_free():
    model = mdp.MDP([[[1], [1]]], costs=[[2, 1]], discount=0.5)
    result = learning.q_learning(model, behaviour=[1], steps=10**4, rng=0)
    np.testing.assert_allclose(result.q, [[np.inf, 2]])
    assert result.unvisited.tolist() == [[0, 0]]


def test_q_learning_on_the_cliff_environment_whose_goal_is_not_absorbing():
    result = learning.q_learning(gymnasium.make("CliffWalking-v1"), discount=0.99, steps=20_000, rng=0)
    assert result.values[36] == pytest.approx(-12.247898, abs=1e-3)
    assert set(result.unvisited[:, 0]) == set(range(37, 47))


@pytest.mark.parametrize("method", [learning.q_learning, learning.exploring_starts])
def test_an_undiscounted_lake_environment_is_crossed(method):
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    result = method(env, discount=1, steps=10_000, rng=0)
    assert mdp.evaluate(mdp.from_gymnasium(env, 1), result.policy).values[0] == pytest.approx(1)
    assert result.values[0] == pytest.approx(1, abs=0.05)


def test_exploring_starts_play_blackjack():
    result = learning.exploring_starts(gymnasium.make("Blackjack-v1"), discount=1, episodes=2000, rng=0)
    q, visits = result.q.reshape(32, 11, 2, 2), result.visits.reshape(32, 11, 2, 2)
    assert (q[21, :, 0, 1][visits[21, :, 0, 1] > 0] == -1).all()  # hitting a hard 21 always busts
    assert visits[21, :, 0, 1].any()
    assert (result.policy.reshape(32, 11, 2)[20, 2:, 0] == 0).all()


@pytest.mark.parametrize(
    ("space", "element", "number", "size"),
    [
        (spaces.Discrete(3, start=-1), 1, 2, 3),
        (spaces.MultiDiscrete([2, 3], start=[5, 0]), np.array([6, 1]), 4, 6),
        (spaces.MultiBinary([1, 2]), np.array([[1, 0]], np.int8), 2, 4),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3)]), (True, 2), 5, 6),
        (spaces.Dict(a=spaces.Discrete(2), b=spaces.MultiBinary(2)), {"b": [0, 1], "a": 1}, 5, 8),
    ],
)
def test_every_kind_of_discrete_space_is_numbered_in_row_major_order(space, element, number, size):
    env = Treadmill(observation=element, observation_space=space, action_space=space)
    result = learning.q_learning(env, discount=0.5, epsilon=1, steps=100, rng=0)
    assert np.argwhere(result.visits).tolist() == [[number, action] for action in range(size)]
    assert all(action in space for action in env.actions)
    assert len({repr(action) for action in env.actions}) == size


def test_monte_carlo_control_needs_no_restart():
    env = Treadmill()
    assert learning.monte_carlo_control(env, discount=0.9, steps=2000).values[0] == pytest.approx(
        10, abs=0.01
    )
    assert (env.resets, len(env.actions)) == (1, 2000)


def test_episodes_end_even_if_the_environment_never_ends_them():
    assert learning.td(Treadmill(), discount=0.9, episodes=3, record=3).curve.steps.tolist() == [
        100,
        200,
        300,
    ]


def test_an_undiscounted_environment_that_never_terminates_gets_a_warning():
    with pytest.warns(RuntimeWarning, match="No episode terminated"):
        learning.q_learning(Treadmill(), discount=1, steps=100)


def test_a_log_gives_the_optimum_of_its_own_frequencies():
    env = Diary()
    learning.td(env, discount=0.9, steps=400, rng=0)
    s, a, r, after, terminated, _ = map(np.array, zip(*env.log, strict=True))
    result = learning.q_learning_from_log(s, a, after, terminated, costs=r, discount=0.9, steps=10**7, rng=0)
    q = np.zeros((4, 2))
    for _ in range(200):
        targets = r + 0.9 * q[after].min(axis=1) * ~terminated
        q = (np.bincount(2 * s + a, targets) / np.bincount(2 * s + a)).reshape(4, 2)
    assert np.abs(result.q - q).max() < 5 * r.std() * np.sqrt(20 * 8 / 10**7)
    assert result.visits.sum() == 400


def test_what_a_log_leaves_out_is_reported():
    result = learning.q_learning_from_log(
        [0, 1], [1, 0], [1, 2], [0, 1], rewards=[-1, -2], discount=1, shape=(4, 2)
    )
    np.testing.assert_allclose(result.q, [[-np.inf, -3], [-2, -np.inf], [0, 0], [0, 0]], atol=1e-6)
    assert result.unvisited.tolist() == [[0, 0], [1, 1], [3, 0], [3, 1]]
