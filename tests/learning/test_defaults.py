"""The defaults on ordinary problems that are awkward: late payoffs, decoys, and values far from zero."""

import gymnasium
import numpy as np
import pytest

from bellproof.solvers import learning, mdp
from tests.learning.models import random_model

MONTE_CARLO = [learning.monte_carlo_control, learning.exploring_starts, learning.monte_carlo_policy_iteration]


def fork(length, discount, toll=0.0):
    """Two one-way corridors from state 0. Action 0 pays 0.3 at once, and action 1 pays 1 at the far end."""
    S = 2 * length + 2
    after = np.repeat(np.arange(1, S + 1)[:, None], 2, axis=1)
    after[0], after[[length, S - 1]] = (1, length + 1), S - 1
    rewards = np.full((S, 2), -toll)
    rewards[0, 0], rewards[S - 2], rewards[S - 1] = 0.3 - toll, 1 - toll, 0
    return mdp.MDP(np.eye(S)[after], rewards=rewards, discount=discount, start=0)


@pytest.mark.parametrize("method", MONTE_CARLO)
@pytest.mark.parametrize(("length", "discount", "toll"), [(60, 0.99, 0), (200, 1, 1.0)])
def test_monte_carlo_control_sees_a_payoff_however_late(method, length, discount, toll):
    model = fork(length, discount, toll)
    result = method(model, steps=200_000, rng=0)
    np.testing.assert_allclose(result.q[0], mdp.solve(model).q[0])
    assert result.policy[0] == 1


class Maze(gymnasium.Env):
    """`fork`, but every place in the corridors looks the same."""

    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.actions = []
        return 0, {}

    def step(self, action):
        self.actions.append(action)
        t, first = len(self.actions), self.actions[0]
        return 1, 0.3 * (t == 1 and first == 0) + (t == 50 and first == 1), t == 50, False, {}


def test_monte_carlo_control_sees_a_late_payoff_through_states_that_look_alike():
    result = learning.monte_carlo_control(Maze(), discount=1, steps=3000, rng=0)
    np.testing.assert_allclose(result.q[0], [0.3, 1])


@pytest.mark.parametrize("method", [learning.q_learning, learning.q_lambda, learning.exploring_starts])
def test_a_small_prize_at_the_start_of_a_corridor_does_not_hide_the_far_one(method):
    after = np.clip(np.arange(31)[:, None] + [-1, 1], 0, 30)
    after[0, 0] = after[30] = 30
    rewards = np.zeros((31, 2))
    rewards[0, 0], rewards[29, 1] = 0.1, 1
    model = mdp.MDP(np.eye(31)[after], rewards=rewards, discount=0.99, start=0)
    np.testing.assert_allclose(method(model, steps=10**5, runs=5, rng=0).values[:, 0], 0.99**29, rtol=1e-3)


def test_the_actor_keeps_trying_a_branch_until_the_critic_has_valued_it():
    assert learning.actor_critic(fork(60, 0.99), steps=10**6, runs=3, rng=0).policy[:, 0].all()


@pytest.mark.parametrize("shift", [-1000, 1000])
def test_td_forgets_a_first_guess_that_is_far_off(shift):
    model = random_model(20, discount=0.99, shift=shift)
    truth = mdp.evaluate(model, np.full((20, 3), 1 / 3)).values
    np.testing.assert_allclose(learning.td(model, steps=10**5, rng=0).values, truth, atol=0.5)


def test_a_log_is_replayed_for_as_long_as_its_discount_needs():
    states = np.arange(50)
    result = learning.q_learning_from_log(
        states, 0 * states, np.roll(states, 1), 0 * states, costs=np.ones(50), discount=0.999, rng=0
    )
    np.testing.assert_allclose(result.values, 1000, rtol=1e-4)
