"""The default first guess, and the way out of a cycle of free moves."""

import numpy as np
import pytest

from bellproof.solvers import learning, mdp
from bellproof.solvers.learning.greedy import finishing_policy
from bellproof.solvers.learning.guess import model_level, seen_level
from tests.learning.models import Treadmill

NO = -np.inf


def moving(after, rewards, start=0):
    return mdp.MDP(np.eye(len(after))[after], rewards=rewards, discount=0.5, start=start)


RING, SINK = [[1, 1], [2, 2], [0, 0]], [[1, 1], [0, 2], [2, 2]]


@pytest.mark.parametrize(
    ("model", "median", "largest", "ends"),
    [
        (moving(RING, [[-1, -2], [-3, NO], [-9, -4]]), -3, -1, []),
        (moving(SINK, [[5, 6], [7, 8], [0, 0]]), 0, 0, [2]),  # episodes terminate
        (moving(SINK, [[5, 6], [1, 2], [7, 7]]), 7, 7, [2]),  # a goal
        (moving(SINK, [[5, 5], [5, 9], [5, 5]]), 5, 5, [2]),  # no worse than the median
        (moving(SINK, [[5, 5], [5, 9], [5 - 1e-14] * 2]), 5 - 1e-14, 5 - 1e-14, [2]),  # or only by rounding
        (moving(SINK, [[-5, -5], [-5, 9], [-5 - 1e-14] * 2]), -5 - 1e-14, -5 - 1e-14, [2]),
        (moving(SINK, [[0, 0], [0, 9], [-1e-12] * 2]), 0, 9, []),  # a trap
        (moving(SINK, [[5e3, 5e3], [5e3, 9e3], [5e3 - 7e-7] * 2]), 5e3, 9e3, []),
        (moving(SINK, [[5, 6], [1, 2], [7, 8]]), 6, 8, []),  # there is still a choice to learn
        (moving(SINK, [[5, 6], [1, 2], [7, 7]], start=2), 6, 7, []),  # nothing else would be left to learn
        (moving([[1, 2], [1, 1], [2, 2]], [[1, 1], [3, 3], [4, 4]]), 4, 4, [2]),
        (moving([[1, 2], [1, 1], [2, 2]], [[4, 4], [3, 3], [0, 0]]), 0, 0, [2]),
        (moving([[0, 0], [1, 1], [2, 2]], [[-5, -5], [9, 9], [0, 0]]), -5, -5, [2]),  # two are out of reach
        (moving([[0, 0], [1, 1]], [[-5, -5], [0, 0]], start=[0.5, 0.5]), -5, -5, [1]),
        (moving([[0]], [[0]]), 0, 0, [0]),
    ],
)
def test_a_models_level(model, median, largest, ends):
    costs = mdp.MDP(model.transitions, costs=-model.payoffs, discount=0.5, start=model.start)
    for each in (model, costs):
        for optimistic, expected in ((False, median), (True, largest)):
            level, found = model_level(each, None, optimistic)
            assert (level, np.flatnonzero(found).tolist()) == (expected, ends)


def test_a_policys_level_is_the_median_of_its_own_rewards():
    policy = np.array([[0.25, 0.75], [1, 0], [0, 1]])
    assert model_level(moving(RING, [[8, 4], [1, NO], [-9, 7]]), policy, False)[0] == 5


@pytest.mark.parametrize(
    ("least", "most", "level"),
    [(-100, -1, 0), (-1, -1, 0), (-11, -10, 0), (-11.5, -10.5, -10.5), (-1, 1, 0), (0.105, 0.115, 0.105)],
)
def test_an_environments_level(least, most, level):
    assert seen_level(least, most) == level


@pytest.mark.parametrize(
    ("method", "options", "guess"),
    [
        (learning.q_learning, {}, -6),
        (learning.q_lambda, {}, -6),
        (learning.sarsa, {}, -2),
        (learning.monte_carlo_control, {}, -2),
        (learning.monte_carlo_policy_iteration, {}, -2),
        (learning.actor_critic, {}, -2),
        (learning.monte_carlo, {}, -6),
        (learning.sarsa, {"initial": 0}, 0),
        (learning.sarsa, {"initial": 7}, 7),
        (learning.sarsa, {"step": 0.5}, 0),
    ],
)
def test_only_a_default_guess_with_default_steps_follows_the_payoffs(method, options, guess):
    model = moving(RING, [[-1, -2], [-3, NO], [-9, -4]])
    assert method(model, steps=1, rng=0, **options).values[2] == guess


def test_a_goal_that_pays_for_ever_has_its_value_and_its_share_of_an_episodes_total():
    """An episode of 10 steps costs 9, and then 3 nine times. State 2 is out of reach."""
    model = mdp.MDP(np.eye(3)[[[1], [1], [2]]], costs=[[9], [3], [0]], discount=0.5, start=0)
    result = learning.td(model, episodes=2, episode_length=10, record=2)
    assert (result.values.tolist(), result.curve.returns.tolist()) == ([12, 6, 0], [36, 36])
    assert (result.unvisited.size, result.curve.estimates[-1].tolist()) == (0, [12, 6, 0])
    assert learning.exploring_starts(model, episodes=1, record=1).curve.returns == 9 + 3 * 99


def test_a_truncated_episodes_total_is_of_the_true_payoffs():
    model = moving([[1], [2], [0]], [[1], [2], [6]])
    assert learning.td(model, episodes=1, episode_length=4, record=1).curve.returns == 10
    assert learning.exploring_starts(model, episodes=40, record=40).curve.returns[0] == 10  # cut at a repeat


class Flicker(Treadmill):
    """Rewards of 1000 and 1001 in turn. It terminates once, in state 1, at the given step."""

    def __init__(self, last=0):
        super().__init__()
        self.observation_space, self.last = type(self.observation_space)(3), last

    def step(self, action):
        self.actions.append(action)
        ends = len(self.actions) == self.last
        return int(ends), 1000.0 + len(self.actions) % 2, ends, False, {}


@pytest.mark.parametrize("method", [learning.q_learning, learning.td_lambda, learning.actor_critic])
def test_a_run_on_an_environment_begins_again_from_the_rewards_that_it_has_seen(method):
    values = method(Flicker(), discount=0.999, steps=100, rng=0).values
    np.testing.assert_allclose(values, 1e6, atol=100)


@pytest.mark.parametrize(
    ("last", "options", "guesses"), [(5, {}, [0, 0]), (90, {}, [0, 2000]), (0, {"initial": 3}, [3, 3])]
)
def test_an_environment_that_terminates_in_time_keeps_its_guess(last, options, guesses):
    assert learning.td(Flicker(last), discount=0.5, steps=100, **options).values[1:].tolist() == guesses


@pytest.mark.parametrize(
    ("after", "q", "policy"),
    [
        ([[0, 1], [1, 2]], [[1, 0.9], [1, 1]], [1, 1]),  # out of two free loops
        ([[1, 2], [1, 2]], [[1, 1], [1, 1]], [1, 1]),  # by the shorter way
        ([[1, 2], [1, 2]], [[1, 0.7], [1, 0.8]], [0, 1]),  # by the way that gives up least
        ([[1, 2], [1, 2]], [[1e-20, 0.7e-20], [1e-20, 0.8e-20]], [0, 1]),
        ([[1, 2], [1, 2]], [[9, 7], [5, 2]], [1, 1]),
        ([[0, 2], [1, 2]], [[0, -1], [-1, -2]], [0, 1]),  # waiting for free beats a loss
        ([[0, 2], [2, 1]], [[0.5, 0], [NO, -2]], [1, 1]),
        ([[2, 2], [2, 2]], [[1, 1], [1, 1]], [0, 0]),  # the first of equals, as below discount 1
        ([[4, 4], [0, 0], [1, 3], [4, 4]], [[1, 1]] * 4, [0, 0, 1, 0]),
        ([[1, 2, 2], [1, 2, 2]], [[1e-20, 0.7e-20, NO], [1e-20, 0.8e-20, NO]], [0, 1]),
        ([[3, 3], [0, 1], [1, 2]], [[1, 2], [1, 2], [1, 2]], [1, 0, 0]),
    ],
)
def test_the_finishing_policy_takes_the_way_out_that_gives_up_least(after, q, policy):
    q = np.array(q, float)
    assert finishing_policy(q, q, np.arange(q.size), np.ravel(after)).tolist() == policy


@pytest.mark.parametrize("seed", range(4))
def test_the_finishing_policy_agrees_with_value_iteration_on_what_is_given_up(seed):
    rng = np.random.default_rng(seed)
    q, after, lost = rng.random((20, 3)), rng.integers(21, size=(20, 3)), np.append(np.full(20, np.inf), 0)
    after[np.arange(20), 0] = np.arange(1, 21)
    for _ in range(21):
        totals = q.max(axis=1, keepdims=True) - q + lost[after]
        lost[:20] = totals.min(axis=1)
    policy = finishing_policy(q, q, np.arange(60), after.ravel())
    np.testing.assert_allclose(totals[np.arange(20), policy], lost[:20], atol=1e-9)
