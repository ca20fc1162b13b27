"""Small models and environments that the learners' tests share."""

import gymnasium
import numpy as np

from bellproof.solvers import learning, mdp


def tabular_lstd(model, policy=None, **options):
    size = model.n_states if isinstance(model, mdp.MDP) else model.observation_space.n
    return learning.lstd(model, policy, features=np.eye(size), **options)


PREDICTORS = [learning.td, learning.td_lambda, learning.monte_carlo, tabular_lstd]
CONTROLLERS = [
    learning.q_learning,
    learning.q_lambda,
    learning.sarsa,
    learning.expected_sarsa,
    learning.monte_carlo_control,
    learning.exploring_starts,
    learning.monte_carlo_policy_iteration,
    learning.actor_critic,
]
LEARNERS = PREDICTORS + CONTROLLERS


def random_model(states=10, actions=3, *, discount=0.9, seed=0, scale=1.0, shift=0.0, sense="rewards"):
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.ones(states), (states, actions))
    payoffs = shift + scale * rng.random((states, actions))
    return mdp.MDP(transitions, discount=discount, **{sense: payoffs})


class Treadmill(gymnasium.Env):
    """One state and a constant reward, for ever."""

    def __init__(self, reward=1.0, observation=0, observation_space=None, action_space=None):
        self.observation_space = observation_space or gymnasium.spaces.Discrete(1)
        self.action_space = gymnasium.spaces.Discrete(1) if action_space is None else action_space
        self.reward, self.observation, self.resets, self.actions = reward, observation, 0, []

    def reset(self, *, seed=None, options=None):
        self.resets += 1
        return self.observation, {}

    def step(self, action):
        self.actions.append(action)
        return self.observation, self.reward, False, False, {}


class Diary(gymnasium.Env):
    """Four states with random moves and rewards. Episodes end in both ways, and every step is logged."""

    observation_space, action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(2)

    def __init__(self):
        self.log = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(4))
        return self.state, {}

    def step(self, action):
        rng = self.np_random
        after, reward = int(rng.integers(4)), rng.normal(action)
        terminated, truncated = rng.random(2) < 0.1
        self.log.append((self.state, action, reward, after, terminated, truncated))
        self.state = after
        return after, reward, terminated, truncated, {}
