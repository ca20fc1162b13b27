"""Each learner does what its equations say: its run is replayed from the environment's own log."""

import gymnasium
import numpy as np
import pytest
from scipy.special import softmax

from bellproof.solvers import learning, mdp
from bellproof.solvers.learning import training
from tests.learning.models import LEARNERS, Diary, Treadmill

BETA, LAM, EPSILON = 0.9, 0.7, 0.3
STEP = learning.Schedule(0.5, 0.6, 3)


def logged(method, **options):
    env = Diary()
    return method(env, discount=BETA, rng=0, **{"steps": 300} | options), env.log


def episodes_of(log):
    ends = [t + 1 for t, (*_, terminated, truncated) in enumerate(log) if terminated or truncated]
    return [log[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def soft(values):
    best = values == values.max()
    return EPSILON / 2 + (1 - EPSILON) * best / best.sum()


@pytest.mark.parametrize("method", [learning.q_learning, learning.expected_sarsa])
def test_one_step_control(method):
    result, log = logged(method, step=STEP, epsilon=EPSILON)
    q, n = np.zeros((2, 4, 2))
    for s, a, r, after, terminated, _ in log:
        n[s, a] += 1
        value = q[after].max() if method is learning.q_learning else soft(q[after]) @ q[after]
        q[s, a] += STEP(n[s, a]) * (r + BETA * value * (not terminated) - q[s, a])
    np.testing.assert_allclose(result.q, q)
    np.testing.assert_array_equal(result.visits, n)


def test_sarsa_bootstraps_from_the_action_that_it_then_takes():
    result, log = logged(learning.sarsa, step=0.2, epsilon=EPSILON, record=300)
    tables = [np.zeros((4, 2)), *result.curve.estimates]
    for t, (s, a, r, after, terminated, truncated) in enumerate(log[:-1]):
        next_actions = (0, 1) if truncated else (log[t + 1][1],)
        updates = [
            learning.sarsa_update(tables[t], s, a, r, after, b, terminated, 0.2, BETA) for b in next_actions
        ]
        assert any(np.allclose(update, tables[t + 1], rtol=1e-12) for update in updates)


@pytest.mark.parametrize("trace", ["replacing", "accumulating"])
@pytest.mark.parametrize("method", [learning.td_lambda, learning.q_lambda])
def test_traces(method, trace):
    result, log = logged(method, step=0.2, lam=LAM, trace=trace)
    control = method is learning.q_lambda
    q, e = np.zeros((2, 4, 1 + control))
    before = q.copy()  # each action is chosen before the update for the step that led to it
    for s, a, r, after, terminated, truncated in log:
        a *= control
        e *= before[s, a] == before[s].max()
        before = q.copy()
        e[s, a] = 1 + e[s, a] * (trace == "accumulating")
        q += 0.2 * (r + BETA * q[after].max() * (not terminated) - q[s, a]) * e
        e *= BETA * LAM * (not (terminated or truncated))
    np.testing.assert_allclose(result.q if control else result.values, q.squeeze(), atol=1e-7)


def test_traces_that_outlast_many_fresh_sums_match_the_plain_recursion():
    model = mdp.MDP(
        np.roll(np.eye(40), 1, axis=1)[:, None], rewards=np.arange(40)[:, None], discount=BETA, start=0
    )
    values, e = np.zeros((2, 40))
    for s in np.arange(390) % 40:
        e[s] += 1
        values += 0.2 * (s + BETA * values[(s + 1) % 40] - values[s]) * e
        e *= BETA * LAM
    result = learning.td_lambda(model, step=0.2, lam=LAM, trace="accumulating", steps=390)
    np.testing.assert_allclose(result.values, values, rtol=1e-7)


def test_td_is_td_lambda_at_zero():
    result, log = logged(learning.td, step=0.2)
    values = np.zeros(4)
    for s, _, r, after, terminated, _ in log:
        values = learning.td_update(values, s, r, after, terminated, 0.2, BETA)
    np.testing.assert_allclose(result.values, values)
    np.testing.assert_allclose(logged(learning.td_lambda, step=0.2, lam=0)[0].values, values)


@pytest.mark.parametrize("visits", ["first", "every"])
def test_monte_carlo_averages_the_returns_of_the_visits_that_count(visits):
    class Terminating(Diary):
        def step(self, action):
            return *super().step(action)[:3], False, {}

    env = Terminating()
    result = learning.monte_carlo(env, discount=BETA, visits=visits, episodes=40, rng=0)
    returns = [[] for _ in range(4)]
    for episode in episodes_of([(*entry[:5], False) for entry in env.log]):
        states, _, rewards, *_ = zip(*episode, strict=True)
        for t, s in enumerate(states):
            if visits == "every" or s not in states[:t]:
                returns[s].append(np.polyval(rewards[t:][::-1], BETA))
    np.testing.assert_allclose(result.values, [np.mean(each) for each in returns])


def corridor(length):
    """One way along, with a reward of 1 at the far end."""
    transitions = np.eye(length + 1)[np.minimum(np.arange(1, length + 2), length), None]
    return mdp.MDP(transitions, rewards=np.eye(length + 1)[:, [length - 1]], discount=0.99, start=0)


@pytest.mark.parametrize(
    "method", [learning.monte_carlo, learning.monte_carlo_control, learning.exploring_starts]
)
def test_one_episode_carries_the_last_reward_back_to_the_start(method):
    values = method(corridor(300), episodes=1, initial=7).values
    np.testing.assert_allclose(values[:300], 0.99 ** np.arange(300)[::-1])


def test_a_window_completes_returns_with_the_estimate():
    values = learning.monte_carlo_control(corridor(30), episodes=1, window=20, initial=7).values
    np.testing.assert_allclose(values[[0, 20]], [7 * 0.99**20, 0.99**9])


@pytest.mark.parametrize("method", [learning.monte_carlo, learning.monte_carlo_control])
@pytest.mark.parametrize("step", [None, 0.5])
def test_monte_carlo_uses_whole_returns_where_states_may_not_be_markov(method, step):
    """Every step looks alike, so an estimate is no guide to the rest of the episode."""

    class Countdown(Treadmill):
        def step(self, action):
            self.actions.append(action)
            return 0, 1.0, len(self.actions) % 50 == 0, False, {}

    env = gymnasium.wrappers.TimeLimit(Countdown(), 200)
    assert method(env, discount=1, step=step, steps=1500).values[0] == pytest.approx(50)


def test_monte_carlo_control_completes_a_truncated_return_with_its_own_policy():
    result, log = logged(learning.monte_carlo_control, step=0.2, epsilon=EPSILON, episode_length=1000)
    q = np.zeros((4, 2))
    for episode in episodes_of(log):
        *_, after, terminated, _ = episode[-1]
        terms = [entry[2] for entry in episode] + [0 if terminated else soft(q[after]) @ q[after]]
        pairs = [entry[:2] for entry in episode]
        for pair in set(pairs):
            q[pair] += 0.2 * (np.polyval(terms[pairs.index(pair) :][::-1], BETA) - q[pair])
    np.testing.assert_allclose(result.q, q)


def test_naive_policy_iteration_uses_one_return_an_episode_and_starts_everywhere_in_turn():
    result = learning.monte_carlo_policy_iteration(
        mdp.garnet(5, 2, 3, discount=0.5, rng=0), episodes=70, episode_length=4, rng=0
    )
    np.testing.assert_array_equal(result.visits, np.full((5, 2), 7))


@pytest.mark.parametrize("phi", [np.array([[1, 0], [1, 1], [1, 2], [1, 4.0]]), np.eye(4)[:, :2]])
def test_lstd_solves_the_sampled_equations_with_dependent_and_badly_scaled_features(phi):
    given = np.column_stack([phi * [1e-9, 1e9], phi.sum(axis=1), np.zeros((4, 2))])
    result, log = logged(learning.lstd, features=given, lam=LAM)
    A, b, z = np.zeros((2, 2)), np.zeros(2), np.zeros(2)
    for s, _, r, after, terminated, truncated in log:
        z = BETA * LAM * z + phi[s]
        A, b = A + np.outer(z, phi[s] - BETA * phi[after] * (not terminated)), b + z * r
        z = z * (not (terminated or truncated))
    np.testing.assert_allclose(result.values, phi @ np.linalg.solve(A, b))
    np.testing.assert_allclose(given @ result.weights, result.values)


def test_actor_critic_follows_the_score_times_the_td_error():
    result, log = logged(learning.actor_critic, step=STEP, actor_step=STEP)
    theta, values, n = np.zeros((4, 2)), np.zeros(4), np.zeros(4)
    for s, a, r, after, terminated, _ in log:
        delta = r + BETA * values[after] * (not terminated) - values[s]
        n[s] += 1
        values[s] += STEP(n[s]) * delta
        theta[s] += STEP(n[s]) * delta * (np.eye(2)[a] - softmax(theta[s]))
    np.testing.assert_allclose(result.probabilities, softmax(theta, axis=1))


@pytest.mark.parametrize("method", LEARNERS)
def test_the_compiled_loop_and_the_python_loop_give_the_same_numbers(method, monkeypatch):
    model, options = mdp.grid_world(slip=0.2, discount=0.9), {"steps": 500, "episode_length": 9, "rng": 0}
    compiled = method(model, **options)
    monkeypatch.setattr(training, "run", lambda loop, *arguments: loop.py_func(*arguments))
    np.testing.assert_allclose(method(model, **options).values, compiled.values, rtol=1e-12)
