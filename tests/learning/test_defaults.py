"""The defaults on ordinary problems that are awkward: late payoffs, decoys, and values far from zero."""

import gymnasium
import numpy as np
import pytest

from bellproof.solvers import learning, mdp
from tests.learning.models import CONTROLLERS, random_model

pytestmark = pytest.mark.slow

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
    np.testing.assert_allclose(learning.td(model, steps=10**5, initial=0, rng=0).values, truth, atol=0.5)


def changed(model, scale, shift):
    transitions = model.matrix().toarray().reshape(model.n_states, model.n_actions, -1)
    payoffs = scale * model.payoffs + shift
    return mdp.MDP(transitions, rewards=payoffs, discount=model.discount, start=model.start)


def losses(model, policies):
    best = mdp.solve(model).values
    return np.array([(best - mdp.evaluate(model, policy).values) @ model.start for policy in policies])


@pytest.mark.parametrize("method", [*CONTROLLERS, learning.td, learning.td_lambda, learning.monte_carlo])
@pytest.mark.parametrize("model", [mdp.jump_grid(discount=0.99), mdp.cliff(discount=0.99)])
@pytest.mark.parametrize(("scale", "shift"), [(1, -1000), (8, 10**6)])
def test_a_run_is_the_same_after_a_change_of_units(method, model, scale, shift):
    """Whole payoffs and a scale of 2^3 leave even the rounding alone. The cliff's goal is shifted too."""
    plain, other = (method(each, steps=5000, rng=0) for each in (model, changed(model, scale, shift)))
    np.testing.assert_allclose(other.values, scale * plain.values + shift / (1 - 0.99), rtol=1e-13)
    np.testing.assert_array_equal(other.visits, plain.visits)


@pytest.mark.parametrize("shift", [-1000, 1000])
def test_q_learning_finds_values_that_are_far_from_zero(shift):
    model = changed(mdp.garnet(60, 4, 3, discount=0.99, rng=7), 1, shift)
    result = learning.q_learning(model, steps=10**5, rng=0)
    np.testing.assert_allclose(result.values, mdp.solve(model).values, rtol=0, atol=1)
    assert losses(model, [result.policy]) < 0.3


def test_q_learning_finds_them_on_an_environment_too():
    model = random_model(6, 2, discount=0.99, shift=-1000)

    class Live(gymnasium.Env):
        observation_space, action_space = gymnasium.spaces.Discrete(6), gymnasium.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.state = 0
            return 0, {}

        def step(self, action):
            s = self.state
            self.state = model.transitions[s, action].cumsum().searchsorted(self.np_random.random())
            return self.state, model.payoffs[s, action], False, False, {}

    result = learning.q_learning(Live(), discount=0.99, steps=10**4, rng=0)
    np.testing.assert_allclose(result.q, mdp.solve(model).q, rtol=0, atol=1)


@pytest.mark.parametrize("method", [learning.monte_carlo_control, learning.actor_critic])
@pytest.mark.parametrize("model", [mdp.cliff(discount=0.99), mdp.cliff(5, 10, discount=0.97)])
def test_on_policy_control_reaches_the_goal_beyond_the_cliff(method, model):
    """The path along the far wall loses under 5, and one that loops over 20."""
    assert losses(model, method(model, steps=10**5, runs=15, rng=0).policy).max() < 7


def test_monte_carlo_control_on_a_model_that_never_terminates():
    model = mdp.garnet(20, 3, 3, discount=0.99, rng=8)
    policies = learning.monte_carlo_control(model, steps=10**5, runs=5, rng=0).policy
    assert losses(model, policies).mean() < 0.02 * mdp.solve(model).values.mean()


@pytest.mark.parametrize("method", [learning.sarsa, learning.expected_sarsa, learning.actor_critic])
def test_on_policy_control_does_not_keep_to_whatever_it_did_first(method):
    model = changed(mdp.jump_grid(discount=0.95), 1, 5)
    assert losses(model, method(model, steps=10**5, runs=5, rng=0).policy).max() < 1


def test_a_log_is_replayed_for_as_long_as_its_discount_needs():
    states = np.arange(50)
    result = learning.q_learning_from_log(
        states, 0 * states, np.roll(states, 1), 0 * states, costs=np.ones(50), discount=0.999, rng=0
    )
    np.testing.assert_allclose(result.values, 1000, rtol=1e-4)
