"""Values known in closed form, or printed in Sutton and Barto's book."""

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose

from bellproof.solvers import mdp
from bellproof.solvers.mdp.discounted import METHODS

every_method = pytest.mark.parametrize("method", METHODS)


def check(model, method, truth, tol=None):
    result = mdp.solve(model, tol, method)
    assert abs(result.values - truth).max() <= result.error_bound + 1e-15 * np.abs(truth).max()
    assert result.error_bound <= (tol or 1e-8 * np.abs(truth).max())
    return result


@every_method
def test_values_are_corrected_after_stopping_on_the_span(method):
    check(
        mdp.MDP([[[0.75, 0.25]], [[0.25, 0.75]]], rewards=[[1], [0]], discount=0.9),
        method,
        [65 / 11, 45 / 11],
    )


@every_method
def test_tied_actions_end(method):
    check(mdp.MDP([[[1], [1]]], rewards=[[1, 1]], discount=0.9), method, 10)


def test_rows_of_rounded_thirds_are_accepted():
    check(mdp.MDP(np.full((3, 1, 3), 0.3333333333), rewards=np.ones((3, 1)), discount=0.5), "auto", 2)


@every_method
def test_discount_one_with_a_way_out(method):
    check(mdp.MDP([[[0.5, 0.5]], [[0, 1]]], costs=[[1], [0]], discount=1), method, [2, 0])


@every_method
def test_discount_one_with_no_way_out_names_the_state(method):
    with pytest.raises(ValueError, match="from state 1 it never"):
        mdp.solve(mdp.MDP([[[1, 0]], [[0, 1]]], costs=[[0], [1]], discount=1), method=method)


@every_method
@pytest.mark.parametrize("unused_row", [0, 1])
def test_an_unavailable_action_is_not_free(method, unused_row):
    result = check(mdp.MDP([[[unused_row], [1]]], rewards=[[-np.inf, -1]], discount=0.9), method, -10)
    assert result.policy[0] == 1 and result.q[0, 0] == -np.inf


def test_a_successor_listed_twice_adds():
    model = mdp.MDP.from_outcomes(
        [0, 0, 0, 1], [0] * 4, [0, 1, 1, 1], [0.5, 0.25, 0.25, 1], costs=[1, 0, 2, 0], discount=1
    )
    assert model.transitions.toarray().tolist() == [[0.5, 0.5], [0, 1]]
    assert model.outcomes().payoffs.tolist() == [1, 0, 2, 0]
    check(model, "auto", [2, 0])


@every_method
def test_no_iteration_cap_near_discount_one(method):
    check(mdp.MDP([[[1]]], rewards=[[1]], discount=0.999), method, 1 / (1 - 0.999), tol=1e-8)
    check(mdp.MDP(np.eye(2)[:, None], rewards=[[1], [0]], discount=0.999), method, [1 / (1 - 0.999), 0], 1e-8)


@every_method
def test_the_policy_on_a_firm_lake_reaches_the_goal(method):
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    result = mdp.solve(mdp.from_gymnasium(env, discount=1), method=method)
    (state, _), ended = env.reset(seed=0), False
    while not ended:
        state, reward, terminated, truncated, _ = env.step(result.policy[state])
        ended = terminated or truncated
    assert result.values[0] == pytest.approx(1, abs=1e-12) and reward == 1


@every_method
@pytest.mark.parametrize(
    ("name", "states", "value"), [("FrozenLake8x8-v1", 64, 0.414640), ("CliffWalking-v1", 49, -12.247898)]
)
def test_toy_text_values(name, states, value, method):
    model = mdp.from_gymnasium(gymnasium.make(name), discount=0.99)
    assert model.n_states == states
    assert mdp.solve(model, method=method).values @ model.start == pytest.approx(value, abs=5e-7)


def test_figure_3_2():
    table = [
        [3.3, 8.8, 4.4, 5.3, 1.5],
        [1.5, 3.0, 2.3, 1.9, 0.5],
        [0.1, 0.7, 0.7, 0.4, -0.4],
        [-1.0, -0.4, -0.4, -0.6, -1.2],
        [-1.9, -1.3, -1.2, -1.4, -2.0],
    ]
    assert_allclose(mdp.evaluate(mdp.jump_grid(), np.full((25, 4), 0.25)).values, np.ravel(table), atol=0.05)


def test_figure_3_5():
    table = [
        [22.0, 24.4, 22.0, 19.4, 17.5],
        [19.8, 22.0, 19.8, 17.8, 16.0],
        [17.8, 19.8, 17.8, 16.0, 14.4],
        [16.0, 17.8, 16.0, 14.4, 13.0],
        [14.4, 16.0, 14.4, 13.0, 11.7],
    ]
    assert_allclose(mdp.solve(mdp.jump_grid()).values, np.ravel(table), atol=0.05)


def test_figure_4_1():
    model, uniform = mdp.grid_world(), np.full((16, 4), 0.25)
    values = mdp.evaluate(model, uniform).values
    assert_allclose(-values, [0, 14, 20, 22, 14, 18, 20, 20, 20, 20, 18, 14, 22, 20, 14, 0], atol=1e-10)
    sweeps = mdp.evaluate(model, uniform, horizon=10).values[::-1]
    assert_allclose(sweeps[3, :8], [0, -2.4, -2.9, -3.0, -2.4, -2.9, -3.0, -2.9], atol=0.05)
    assert_allclose(sweeps[10, :8], [0, -6.1, -8.4, -9.0, -6.1, -7.7, -8.4, -8.4], atol=0.05)
    assert_allclose(mdp.evaluate(model, mdp.improve(model, values)).values, mdp.solve(model).values)


@pytest.mark.parametrize("n", [1, 5, 1000])
def test_random_walk(n):
    check(mdp.random_walk(n), "auto", np.append(np.arange(n + 1) / (n + 1), 0))


def test_cliff_agrees_with_gymnasium_off_the_goal():
    theirs = mdp.solve(mdp.from_gymnasium(gymnasium.make("CliffWalking-v1"), discount=1))
    ours = mdp.solve(mdp.cliff())
    assert ours.values[36] == -13
    assert_allclose(ours.q[:47], theirs.q[:47])


def test_the_gambler_who_may_stake_nothing_still_plays():
    outcomes = [
        (s, stake, s + win * stake, chance, float(s < 100 <= s + win * stake))
        for s in range(101)
        for stake in range(min(s, 100 - s) + 1)
        for win, chance in [(1, 0.4), (-1, 0.6)]
    ]
    *table, rewards = np.transpose(outcomes)
    result = mdp.solve(mdp.MDP.from_outcomes(*table, rewards=rewards, discount=1))
    assert_allclose(result.values[[25, 50, 75]], [0.16, 0.4, 0.64], atol=1e-12)
    assert result.policy[1:100].min() > 0


@pytest.mark.parametrize(("back", "values"), [(-3, [1, -1, 0]), (-2, None), (-1, None)])
def test_a_cycle_of_mixed_signs_must_lose(back, values):
    table = [0, 1, 1, 2], [0, 0, 1, 0], [1, 0, 2, 2], [1] * 4
    model = mdp.MDP.from_outcomes(*table, rewards=[2, back, -1, 0], discount=1)
    if values:
        check(model, "auto", values)
    else:
        with pytest.raises(ValueError, match="state 0 has no finite total"):
            mdp.solve(model)


def test_waiting_for_free_beats_paying_to_leave():
    model = mdp.MDP([[[0, 1], [1, 0]], [[0, 1], [0, 1]]], costs=[[1, 0], [0, 0]], discount=1)
    assert check(model, "auto", [0, 0]).policy[0] == 1
