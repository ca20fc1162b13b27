"""The parts of the learners' steps that a replayed log doesn't show."""

import gymnasium
import numpy as np
import pytest
from scipy.special import softmax

from bellproof.solvers import learning, mdp
from bellproof.solvers.learning import behaviour, episodes, task, traces
from bellproof.solvers.learning.learner import Learner
from tests.learning.models import Diary, Treadmill


class Script(Treadmill):
    """Episodes that pass through the given states, whatever the action, and pay 1 a step."""

    def __init__(self, states, actions=1):
        spaces = gymnasium.spaces
        super().__init__(1.0, states[0], spaces.Discrete(max(states) + 1), spaces.Discrete(actions))
        self.states = states

    def step(self, action):
        self.actions.append(action)
        t = len(self.actions) % len(self.states)
        return self.states[t], 1.0, t == 0, False, {}


def test_a_scheduled_epsilon_is_its_term_at_each_step():
    """It is 1 at the first step and nothing after, and the first action to pay stays best."""
    firsts = set()
    for seed in range(12):
        env = Script([0], 2)
        epsilon = learning.Schedule(1, 100)
        learning.q_learning(env, discount=0, epsilon=epsilon, initial=[[0.5, 0]], steps=12, rng=seed)
        assert len(set(env.actions)) == 1
        firsts.add(env.actions[0])
    assert firsts == {0, 1}


@pytest.mark.parametrize(("epsilon", "first"), [(learning.Schedule(), 1 / 2), (0.25, 0.25), (None, 0.5)])
def test_expected_sarsa_averages_over_the_next_choice(epsilon, first):
    model = mdp.MDP(np.ones((1, 4, 1)), rewards=[[1, -np.inf, 1, 1]], discount=0.5)
    initial = np.array([[2, -np.inf, 8, 5]])
    result = learning.expected_sarsa(model, epsilon=epsilon, step=1, initial=initial, steps=1, rng=0)
    assert result.q[result.visits == 1] == pytest.approx(1 + 0.5 * ((1 - first) * 8 + first * 5))


def test_the_default_epsilon_is_held_through_a_stage():
    """Ten steps are one stage, though the plan has fallen to a fifth by their end."""
    envs = [Script([0], 2) for _ in range(20)]
    for seed, env in enumerate(envs):
        learning.q_learning(env, discount=0, step=0, initial=[[1, 0]], steps=10, rng=seed)
    assert np.mean([env.actions[4:] for env in envs]) == pytest.approx(0.5, abs=0.15)


def test_a_frozen_policy_is_valued_by_its_own_first_best_action():
    values, guide = np.array([1.0, 2, 4, 8]), np.array([0.0, 3, 1, 3])
    assert behaviour._soft_value(values, guide, 0.0, 0.25) == 2
    assert behaviour._soft_value(values, -guide, 0.0, 0.25) == 1


def test_default_exploration_is_uniform_at_first_and_then_falls_to_a_fifth():
    env = Script([0], 2)
    learning.q_learning(env, discount=0, step=0, initial=[[1, 0]], steps=2000, rng=0)
    assert np.mean(env.actions[:400]) == pytest.approx(0.5, abs=0.08)
    assert np.mean(env.actions[1600:]) == pytest.approx(0.12, abs=0.05)


@pytest.mark.parametrize("method", [learning.sarsa, learning.q_lambda, learning.actor_critic])
def test_an_action_chosen_ahead_is_not_carried_into_the_next_episode(method):
    """Each state has its own action, and the other would pay minus infinity."""
    model = mdp.MDP(np.eye(2)[[[1, 1], [1, 1]]], rewards=[[1, -np.inf], [-np.inf, 1]], discount=0.5, start=0)
    assert method(model, episode_length=2, steps=8, initial=0, rng=0).visits.tolist() == [[4, 0], [0, 4]]


def test_a_given_behaviour_is_followed_and_the_best_action_is_learned():
    env = Diary()
    result = learning.q_learning(env, discount=0.5, behaviour=[0, 1, 1, 0], step=1, steps=30, rng=0)
    q = np.where(np.eye(2)[[0, 1, 1, 0]], 0, -np.inf)
    for s, a, r, after, terminated, _ in env.log:
        q[s, a] = r + 0.5 * q[after].max() * (not terminated)
    np.testing.assert_allclose(result.q, q)
    assert np.isfinite(q).sum() == 4


def test_a_curve_counts_the_steps_and_payoffs_of_each_episode():
    curve = learning.td(Script([0, 1, 2]), discount=0.5, episodes=4, record=2).curve
    assert (curve.steps.tolist(), curve.episodes.tolist(), curve.returns.tolist()) == (
        [6, 12],
        [2, 4],
        [3, 3],
    )
    assert learning.td(Treadmill(), discount=0.5, episodes=2, episode_length=3).visits == 6


@pytest.mark.parametrize("trace", ["replacing", "accumulating"])
@pytest.mark.parametrize("capped", [False, True])
@pytest.mark.parametrize("decay", [0.9, 0.02, 0])
def test_lazy_traces_match_the_plain_recursion(trace, capped, decay):
    rng, lazy = np.random.default_rng(0), traces.new_traces(6, 1.0, decay, trace, capped=capped)
    table, plain, e, steps = np.zeros((4, 6))
    for t in range(120):
        cell, step, error = int(rng.integers(6)), rng.random(), rng.normal()
        traces.mark(lazy, table, cell, step)
        traces.credit(lazy, table, error, t == 100)
        e[cell] = 1 + e[cell] * (trace == "accumulating")
        steps[cell] = min(step, 1 / e[cell]) if capped else step
        plain += steps * error * e
        e *= decay * (t != 100)
        assert lazy.size[0] <= (e > 1e-12).sum()
    traces.refresh(lazy, table, 0, 6)
    np.testing.assert_allclose(table, plain, atol=1e-8)


def test_looking_at_traced_values_leaves_them_alone():
    options = {"discount": 0.9, "steps": 20, "step": 0.3, "rng": 0}
    watched, alone = (learning.td_lambda(Diary(), record=n, **options).values for n in (20, 0))
    np.testing.assert_array_equal(watched, alone)


def test_a_truncated_return_counts_for_the_part_that_was_observed():
    """Two rewards are 3/4 of a return at discount 1/2, so the second step is 1 / (2 - 1/4)."""
    options = {"discount": 0.5, "episodes": 2, "episode_length": 2, "initial": 0}
    expected = 1.5 + (1.5 + 0.25 * 1.5 - 1.5) / 1.75
    assert learning.monte_carlo(Treadmill(), **options).values == pytest.approx(expected)
    model = mdp.MDP([[[1]]], rewards=[[1]], discount=0.5)
    assert learning.monte_carlo_policy_iteration(model, **options).values == pytest.approx(expected)
    result = learning.monte_carlo_control(model, step=learning.Schedule(), **options)
    assert result.values == pytest.approx(1.5 + 0.25 * 1.5 / 2)


def test_every_visit_to_a_state_is_discounted_by_its_own_distance_from_the_cut():
    """The returns are 1 and 1.5, last first; the step after a single reward is 1 / (2 - 1/2)."""
    result = learning.monte_carlo(Treadmill(), discount=0.5, visits="every", steps=2, episode_length=2)
    assert result.values == pytest.approx(1 + 0.5 / 1.5)


LOOP = mdp.MDP([[[1]]], rewards=[[1]], discount=0.5)


@pytest.mark.parametrize(
    ("method", "source", "options", "cut"),
    [
        (learning.monte_carlo_control, LOOP, {"window": 100}, False),
        (learning.monte_carlo_control, LOOP, {"step": 0.5}, False),
        (learning.monte_carlo, LOOP, {}, False),
        (learning.exploring_starts, Treadmill(), {}, True),
        (learning.monte_carlo_control, Treadmill(), {"episode_length": 100}, True),
        (learning.monte_carlo_control, Script([0] * 100), {}, False),
    ],
)
def test_the_warm_up_cuts_only_where_it_may_and_then_ends(method, source, options, cut):
    """An episode of 100 steps has one first visit, and windows cut at a repeat have one in two steps."""
    visits = method(source, discount=0.5, steps=1000, rng=0, **options).visits.sum()
    assert 250 < visits < 330 if cut else visits == 10


@pytest.mark.parametrize("method", [learning.monte_carlo_control, learning.exploring_starts])
def test_loops_are_cut_from_first_to_last_where_no_episode_terminates(method):
    assert method(LOOP, steps=1000, rng=0).visits == 500
    assert method(LOOP, steps=10, rng=0).visits == 0  # too short a run to warm up


def test_the_warm_up_ends_once_an_episode_has_terminated():
    model = mdp.MDP([[[0.96, 0.04]], [[0, 1]]], rewards=[[1], [0]], discount=0.5)
    assert 320 < learning.monte_carlo_control(model, steps=1000, rng=0).visits.sum() < 370


def test_the_warm_up_keeps_later_exploration_out_of_a_return():
    """After the first step one action is free and one costs 8. The first step's return counts 0 if the free
    one follows, and otherwise their mean under epsilon = 1/2. A whole return would count 0 or -8."""
    moves = np.eye(3)[[[1, 1], [2, 2], [2, 2]]]
    model = mdp.MDP(moves, rewards=[[0, -np.inf], [0, -8], [0, 0]], discount=0.5, start=0)
    options = {"initial": [[0, 0], [0, -8], [0, 0]], "epsilon": 0.5, "episodes": 40, "record": 40, "rng": 0}
    firsts = learning.monte_carlo_control(model, runs=10, **options).curve.estimates[:, 0, 0, 0]
    assert set(firsts) == {0, 0.5 * -2}


@pytest.mark.parametrize(
    ("method", "share", "cut"),
    [
        (learning.monte_carlo_control, 0.39, True),
        (learning.monte_carlo_control, 0.4, False),
        (learning.monte_carlo_policy_iteration, 0.1, False),
    ],
)
def test_exploration_is_cut_only_early_and_only_where_there_is_some(method, share, cut, monkeypatch):
    monkeypatch.setattr(episodes, "train", lambda task, learner, result: learner)
    learner = method(LOOP, steps=100)
    learner.review(40, share)
    assert learner.memory[0].cuts_exploration == cut


@pytest.mark.parametrize(
    ("method", "options", "staged"),
    [
        (learning.sarsa, {"step": 0.5, "epsilon": 0.1}, False),
        (learning.sarsa, {"step": 0.5, "epsilon": learning.Schedule()}, False),
        (learning.sarsa, {"step": 0.5}, True),
        (learning.actor_critic, {"step": 0.5, "actor_step": 0.1}, False),
        (learning.actor_critic, {"actor_step": 0.1}, True),
        (learning.monte_carlo_control, {"step": 0.5, "epsilon": 0.1}, False),
        (learning.monte_carlo_policy_iteration, {"episode_length": 5}, True),
    ],
)
def test_a_run_pauses_between_stages_only_if_something_changes_then(method, options, staged, monkeypatch):
    reviews = []
    monkeypatch.setattr(Learner, "review", lambda *arguments: reviews.append(arguments))
    method(LOOP, steps=20, initial=0, **options)
    assert bool(reviews) == staged


def test_an_episode_that_terminates_only_after_very_long_is_lost_too():
    assert learning.monte_carlo_control(Script([0] * 1001), discount=0.999, steps=2002).visits.sum() > 100
    assert learning.monte_carlo_control(Script([0] * 1000), discount=0.999, steps=2000).visits.sum() == 2


def test_an_exploring_start_follows_each_cut():
    result = learning.exploring_starts(LOOP, steps=300, record=1)
    assert result.curve.episodes == result.visits.sum() > 50


def test_monte_carlo_control_grows_greedy():
    env = Script([0], 2)
    learning.monte_carlo_control(env, discount=0, step=0, initial=[[1, 0]], steps=600, rng=0)
    assert np.mean(env.actions[300:]) < 0.1


def test_exploring_starts_begin_at_each_pair_and_run_to_the_end():
    moves = np.eye(4)[[[1, 1], [2, 2], [3, 3], [3, 3]]]
    model = mdp.MDP(moves, rewards=[[1, 0], [1, 0], [1, 0], [0, 0]], discount=1)
    result = learning.exploring_starts(model, initial=[[1, 0]] * 4, step=1, episodes=6, record=1, rng=0)
    assert result.visits.tolist() == [[1, 1], [3, 1], [5, 1], [0, 0]]
    assert result.q[:3].tolist() == [[3, 2], [2, 1], [1, 0]]


@pytest.mark.parametrize(("share", "changes", "afresh"), [(0.5, 1, 1), (0.5, 0, 0), (0.9, 1, 0)])
def test_policy_iteration_evaluates_afresh_only_a_new_policy(share, changes, afresh, monkeypatch):
    monkeypatch.setattr(episodes, "train", lambda task, learner, result: learner)
    learner = learning.monte_carlo_policy_iteration(mdp.garnet(2, 3, 1, discount=0.5, rng=0), steps=99)
    learner.memory[0].tally[episodes.ENDED] = 1
    q, visits, forgotten, frozen, *_ = learner.agent
    frozen.table[:] = [[2, 1, 0], [2, 1, 0]]
    q[:], visits[:] = [[3, 1, 0], [3, 4, 0] if changes else [3, 0, 1]], 7
    learner.review(5, share)
    assert (forgotten == 7 * afresh).all()
    assert np.array_equal(frozen.table, q) == (share < 0.85)
    assert learner.memory[0].cuts_loops == (share < 0.64)


def test_the_default_actor_step_is_scaled_by_the_advantages_and_has_a_barrier():
    class Growing(Diary):
        def step(self, action):
            after, reward, *rest = super().step(action)
            reward *= (len(self.log) > 1) * 3.0 ** len(self.log)
            self.log[-1] = (*self.log[-1][:2], reward, *self.log[-1][3:])
            return after, reward, *rest

    env, N = Growing(), 20
    result = learning.actor_critic(env, discount=0.9, step=0.2, steps=N, rng=0)
    theta, values, local, overall = np.zeros((4, 2)), np.zeros(4), np.zeros(4), 0
    for t, (s, a, r, after, terminated, _) in enumerate(env.log):
        barrier = 0.5 if t < 16 else 0.5 / (1 + 16 / (2**0.5 * N ** (5 / 6))) ** 2  # one review, at 80%
        delta, p = r + 0.9 * values[after] * (not terminated) - values[s], softmax(theta[s])
        values[s] += 0.2 * delta
        overall = 0.999 * overall + 0.001 * delta**2 if overall else delta**2
        local[s] = 0.99 * local[s] + 0.01 * delta**2
        scaled = delta and delta / max(overall, local[s]) ** 0.5
        theta[s] += 0.3 * (scaled * (np.eye(2)[a] - p) + barrier * (0.5 - p))
    np.testing.assert_allclose(result.probabilities, softmax(theta, axis=1))
    np.testing.assert_array_equal(result.policy, theta.argmax(axis=1))


def test_the_critics_action_values_start_from_its_state_values():
    result = learning.actor_critic(Treadmill(), discount=0.5, step=0.5, initial=4, steps=2)
    assert result.q.tolist() == [[3.125]]


def test_the_critic_takes_the_default_steps_of_td():
    critic, td = (f(Treadmill(), discount=0.99, steps=100) for f in (learning.actor_critic, learning.td))
    assert critic.values == pytest.approx(td.values)


def test_the_actor_chooses_before_it_updates():
    """Its first update makes the first action certain, but the second is already drawn."""
    envs = [Treadmill(action_space=gymnasium.spaces.Discrete(2)) for _ in range(8)]
    for seed, env in enumerate(envs):
        learning.actor_critic(env, discount=0, step=0, actor_step=99, steps=2, rng=seed)
    assert any(env.actions[0] != env.actions[1] for env in envs)


def test_the_actor_copes_with_the_smallest_rewards():
    assert learning.actor_critic(Treadmill(1e-320), discount=0, steps=3).probabilities == 1


def test_an_actor_that_overflows_says_so():
    with pytest.raises(ValueError, match="smaller actor_step"):
        learning.actor_critic(Script([0, 2], 2), discount=0, actor_step=1e308, initial=-9, steps=4, rng=0)


def test_a_critic_that_overflows_is_not_blamed_on_the_actor():
    env = Treadmill(1e308, observation_space=gymnasium.spaces.Discrete(2))
    with pytest.raises(learning.Diverged, match="scale the payoffs down"):
        learning.actor_critic(env, discount=0.99, steps=9)


def test_lstd_keeps_the_sense_and_follows_the_data_along_a_curve():
    model = mdp.MDP([[[0, 1]], [[1, 0]]], costs=[[3], [0]], discount=0.5, start=0)
    result = learning.lstd(model, features=[[-2, 0], [0, 1e-20]], steps=2, record=2)
    np.testing.assert_allclose(result.weights, [-2, 2e20])
    np.testing.assert_allclose(result.curve.estimates, [[2.4, -1.2], [4, 2]])
    assert result.visits.tolist() == [1, 1]


def test_lstd_gives_nothing_to_directions_that_it_never_saw():
    model = mdp.MDP(np.roll(np.eye(3), 1, axis=1)[:, None], rewards=[[3], [0], [0]], discount=0.5, start=0)
    features = np.random.default_rng(0).normal(size=(3, 3))
    np.testing.assert_allclose(
        learning.lstd(model, features=features, steps=1).values, [2.4, -1.2, 0], atol=1e-9
    )


def test_lstd_takes_features_that_differ_by_rounding_as_one():
    odd = np.arange(100) % 2
    model = mdp.MDP(np.roll(np.eye(100), 1, axis=1)[:, None], rewards=odd[:, None], discount=0)
    features = np.column_stack([np.ones(100), 1 + 4e-14 * odd])
    np.testing.assert_allclose(learning.lstd(model, features=features, steps=100, rng=0).values, 0.5)


def test_lstd_restarts_a_policy_that_never_takes_the_way_back():
    model = mdp.MDP(np.eye(2)[[[1, 1], [1, 0]]], costs=np.ones((2, 2)), discount=0.5)
    assert learning.lstd(model, [0, 0], features=np.eye(2), steps=100, record=1, rng=0).curve.episodes == 1


def test_too_many_entries_of_features_are_refused(monkeypatch):
    monkeypatch.setattr(task, "MAX_ENTRIES", 10)
    with pytest.raises(ValueError, match="features would hold 11"):
        learning.lstd(LOOP, features=np.ones((1, 11)), steps=1)


@pytest.mark.parametrize(
    ("moves", "options", "restarts"),
    [
        ([[0, 1], [1, 0]], {"steps": 200}, 0),
        ([[0, 1], [0, 1]], {"steps": 200}, 2),
        ([[0, 1], [1, 0]], {"steps": 200, "episode_length": 50}, 4),
        ([[0, 1], [1, 0]], {"episodes": 1}, 1),
    ],
)
def test_lstd_restarts_only_if_it_must_or_is_told_to(moves, options, restarts):
    model = mdp.MDP(np.array(moves)[:, None], costs=[[3], [1]], discount=0.5)
    assert learning.lstd(model, features=np.eye(2), record=1, rng=0, **options).curve.episodes == restarts


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        (learning.lstd, {"features": [[0, 0]]}, "all zeros"),
        (learning.lstd, {"features": np.ones((1, 4097))}, "number of features"),
        (learning.lstd, {"features": [[1]], "lam": 1.5}, "lam is 1.5"),
        (learning.td_lambda, {"lam": 1.5}, "lam is 1.5"),
        (learning.sarsa, {"epsilon": 1.5}, "epsilon is 1.5"),
    ],
)
def test_bad_settings_are_refused(method, options, cause):
    with pytest.raises(ValueError, match=cause):
        method(LOOP, steps=1, **options)
