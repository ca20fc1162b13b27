"""With their defaults, the learners reach what the planner computes."""

import gymnasium
import numpy as np
import pytest

from bellproof.solvers import learning, mdp
from tests.learning.models import CONTROLLERS, LEARNERS, PREDICTORS, Treadmill, random_model

pytestmark = pytest.mark.slow

OFF_POLICY = [learning.q_learning, learning.q_lambda]
ERRORS = 5


def loss(model, policy):
    return (mdp.solve(model).values - mdp.evaluate(model, policy).values) @ model.start


def standard_errors(model, policy, visits):
    """Of q[s, a], for an estimator that makes the best use of these visits: the delta method."""
    P, (S, A) = model.transitions.reshape(-1, model.n_states), visits.shape
    values = mdp.evaluate(model, policy).values
    noise = model.discount**2 * (P @ values**2 - (P @ values) ** 2) / visits.ravel()
    response = np.linalg.inv(np.eye(S * A) - model.discount * (P[:, :, None] * policy).reshape(S * A, -1))
    return np.sqrt(response**2 @ noise).reshape(S, A)


def soft_optimum(model, epsilon):
    """The best epsilon-soft policy: that of a model in which every action slips."""
    P, r = model.transitions, model.payoffs
    slipping = [(1 - epsilon) * x + epsilon * x.mean(axis=1, keepdims=True) for x in (P, r)]
    best = mdp.solve(mdp.MDP(slipping[0], rewards=slipping[1], discount=model.discount)).policy
    return (1 - epsilon) * np.eye(model.n_actions)[best] + epsilon / model.n_actions


def assert_unbiased(runs, truth, precision):
    """The mean of the runs is within its own standard errors of the truth, and those are small."""
    stderr = runs.std(axis=0, ddof=1) / np.sqrt(len(runs))
    assert (np.abs(runs.mean(axis=0) - truth) <= ERRORS * stderr + 1e-9).all()
    assert stderr.max() < precision


@pytest.mark.parametrize("seed", range(4))
def test_q_learning_is_within_a_twentieth_after_two_million_steps(seed):
    model = random_model(seed=seed, sense=("rewards", "costs")[seed % 2])
    result = learning.q_learning(model, steps=2_000_000, rng=seed)
    assert np.abs(result.q - mdp.solve(model).q).max() < 0.05
    assert result.unvisited.size == 0


@pytest.mark.parametrize("method", OFF_POLICY)
@pytest.mark.parametrize(
    ("discount", "scale", "shift"), [(0.99, 1, 0), (0.9, 1e9, 0), (0.9, 1e-9, 0), (0.9, 1, -1e3)]
)
def test_off_policy_control_is_within_its_variance(method, discount, scale, shift):
    """Steps of d/n have d^2 / (2d - 1) times the least variance, and d settles below 4 / (1 - discount)."""
    model = random_model(discount=discount, scale=scale, shift=shift)
    best, result = mdp.solve(model), method(model, steps=10**6, rng=0)
    errors = standard_errors(model, np.eye(3)[best.policy], result.visits) * np.sqrt(2 / (1 - discount))
    assert (np.abs(result.q - best.q) < ERRORS * errors).all()


@pytest.mark.parametrize("method", PREDICTORS)
def test_prediction_on_a_continuing_model_of_costs(method):
    model, policy = random_model(sense="costs"), np.random.default_rng(0).dirichlet(np.ones(3), 10)
    result = method(model, policy, steps=200_000, runs=16, rng=0)
    assert_unbiased(result.values, mdp.evaluate(model, policy).values, 0.01)


@pytest.mark.parametrize("method", PREDICTORS)
def test_prediction_on_the_random_walk(method):
    result = method(mdp.random_walk(), steps=100_000, runs=16, rng=0)
    assert_unbiased(result.values, [0, 1 / 6, 2 / 6, 3 / 6, 4 / 6, 5 / 6, 0], 0.003)


def test_first_visits_are_unbiased_after_one_episode_and_every_visit_is_not():
    """Reward 1 a step, stopping with chance 1/2: the mean over one episode's N visits is (N + 1) / 2."""
    model = mdp.MDP([[[0.5, 0.5]], [[0, 1]]], rewards=[[1], [0]], discount=1)
    for visits, mean in (("first", 2), ("every", 1.5)):
        result = learning.monte_carlo(model, visits=visits, episodes=1, runs=1000, rng=0)
        assert_unbiased(result.values[:, 0], mean, 0.05)


@pytest.mark.parametrize("method", [learning.sarsa, learning.expected_sarsa, learning.monte_carlo_control])
def test_on_policy_control_with_constant_epsilon_finds_the_best_soft_policy(method):
    model = random_model(4, 2, seed=1)
    result = method(model, epsilon=0.4, steps=200_000, runs=16, rng=0)
    assert_unbiased(result.q, mdp.evaluate(model, soft_optimum(model, 0.4)).q, 0.01)


@pytest.mark.parametrize("method", [learning.exploring_starts, learning.monte_carlo_policy_iteration])
def test_exploring_starts_learn_every_optimal_action_value(method):
    model = random_model(4, 2, seed=1)
    assert_unbiased(method(model, steps=200_000, runs=16, rng=0).q, mdp.solve(model).q, 0.01)


@pytest.mark.parametrize("method", CONTROLLERS)
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e200, 0), (1e-200, 0), (1, -1000)])
def test_every_controller_finds_the_best_policy_at_any_scale(method, scale, shift):
    model = random_model(4, 2, seed=1, scale=scale, shift=shift, sense="costs")
    best = mdp.solve(random_model(4, 2, seed=1, sense="costs")).policy
    np.testing.assert_array_equal(method(model, steps=500_000, rng=0).policy, best)


def test_q_learning_from_a_behaviour_that_is_far_from_the_best():
    model = random_model(4, 2, seed=1)
    best = mdp.solve(model)
    behaviour = 0.9 - 0.8 * np.eye(2)[best.policy]
    assert_unbiased(
        learning.q_learning(model, behaviour=behaviour, steps=200_000, runs=16, rng=0).q, best.q, 0.01
    )


def test_lstd_reaches_the_projected_fixed_point_under_the_stationary_distribution():
    model, phi = mdp.garnet(12, 1, 4, discount=0.9, rng=2), np.vander(np.arange(12), 3)
    P = model.matrix().toarray()
    D = np.diag(np.linalg.matrix_power(P, 2**12)[0])
    weights = np.linalg.solve(phi.T @ D @ (phi - 0.9 * P @ phi), phi.T @ D @ model.payoffs[:, 0])
    assert_unbiased(learning.lstd(model, features=phi, steps=200_000, runs=16, rng=0).weights, weights, 0.01)


@pytest.mark.parametrize("method", LEARNERS)
def test_a_time_limit_is_not_a_termination(method):
    env = gymnasium.wrappers.TimeLimit(Treadmill(), 5)
    assert method(env, discount=0.9, steps=3000, rng=0).values[0] == pytest.approx(10, abs=0.03)
    model = mdp.MDP([[[1]]], rewards=[[1]], discount=0.9)
    assert method(model, steps=10**5, episode_length=5, rng=0).values[0] == pytest.approx(10, abs=1e-3)


@pytest.mark.parametrize("method", LEARNERS)
def test_an_unavailable_action_is_neither_free_nor_taken(method):
    result = method(mdp.MDP([[[1], [1]]], rewards=[[-np.inf, -1]], discount=0.9), steps=10**5, rng=0)
    assert result.values[0] == pytest.approx(-10, abs=0.01)
    assert result.unvisited.size == 0
    if method in CONTROLLERS:
        assert (result.q[0, 0], result.visits[0, 0], result.policy[0]) == (-np.inf, 0, 1)


def test_transient_states_are_learned_too():
    model = mdp.MDP([[[0, 0.5, 0.5]], [[0, 1, 0]], [[0, 0, 1]]], rewards=[[0], [1], [-3]], discount=0.5)
    for method in PREDICTORS:
        assert_unbiased(method(model, steps=10**5, runs=12, rng=0).values[:, 0], -1, 0.1)


@pytest.mark.parametrize("method", OFF_POLICY)
def test_the_cliff_is_solved_exactly(method):
    model = mdp.from_gymnasium(gymnasium.make("CliffWalking-v1"), 0.99)
    assert method(model, steps=10**5, rng=0).values[36] == pytest.approx(-12.247898, abs=1e-6)


@pytest.mark.parametrize("method", OFF_POLICY)
@pytest.mark.parametrize(("slippery", "discount"), [(False, 1), (True, 1), (True, 0.99)])
def test_the_policy_crosses_the_lake_even_where_every_safe_move_ties(method, slippery, discount):
    model = mdp.from_gymnasium(gymnasium.make("FrozenLake-v1", is_slippery=slippery), discount)
    result = method(model, steps=2 * 10**6, rng=0)
    assert result.values[0] == pytest.approx(mdp.solve(model).values[0], abs=0.05 * slippery + 1e-6)
    assert loss(model, result.policy) < 0.05


def test_waiting_for_free_beats_a_costly_exit():
    model = mdp.MDP([[[0, 1], [1, 0]], [[0, 1], [0, 1]]], costs=[[1, 0], [0, 0]], discount=1)
    result = learning.q_learning(model, steps=1000, rng=0)
    assert (result.policy[0], result.values[0]) == (1, 0)


def test_sarsa_keeps_away_from_the_edge_that_q_learning_walks():
    options = {"step": 0.5, "epsilon": 0.1, "episodes": 500, "runs": 20, "record": 5, "rng": 0}
    sarsa, q_learning = (method(mdp.cliff(), **options) for method in (learning.sarsa, learning.q_learning))
    assert (q_learning.policy[:, 24:35] == 1).all()
    assert (sarsa.policy[:, 24] == 0).mean() > 0.7
    assert sarsa.curve.returns[:, -1].mean() > q_learning.curve.returns[:, -1].mean() + 10


@pytest.mark.parametrize("method", CONTROLLERS)
def test_every_controller_does_well_on_the_standard_problems(method):
    lake = mdp.from_gymnasium(gymnasium.make("FrozenLake-v1"), 0.99)
    naive = method is learning.monte_carlo_policy_iteration
    steps = 10**8 if naive else 10**7
    assert loss(lake, method(lake, steps=steps, rng=0).policy) < 0.02
    cliff = mdp.cliff(discount=0.99)
    assert loss(cliff, method(cliff, steps=10**7, rng=0).policy) < 3.5  # the path along the far wall
    model = random_model(discount=0.99)
    assert loss(model, method(model, steps=steps, rng=0).policy) < 0.005 * mdp.solve(model).values.max()


def test_q_learning_on_the_large_lake():
    model = mdp.from_gymnasium(gymnasium.make("FrozenLake8x8-v1"), 0.99)
    assert learning.q_learning(model, steps=10**7, rng=0).values[0] == pytest.approx(0.414640, abs=0.01)


@pytest.mark.parametrize("method", [learning.td_lambda, learning.q_lambda])
def test_default_steps_keep_accumulating_traces_stable(method):
    model = random_model(10, 1, discount=0.99)
    curve = method(model, trace="accumulating", lam=1, steps=10**5, record=1000, rng=0).curve
    assert np.abs(curve.estimates).max() < 200
    np.testing.assert_allclose(curve.estimates[-1].ravel(), mdp.solve(model).values, rtol=0.02)
