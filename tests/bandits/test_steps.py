"""Single choices and updates of each policy, against its definition."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

from bellproof.solvers import bandits
from bellproof.solvers.bandits import thompson
from bellproof.solvers.common import variates
from bellproof.solvers.common.streams import new_stream
from tests.bandits import oracle
from tests.bandits.test_policies import PAIRS


def agent_after(policy, arms, history):
    agent = bandits.Agent(policy, arms, rng=0)
    for play in history:
        agent.update(*play)
    return agent


def history_of(records):
    """Plays that give each arm these (successes, plays)."""
    return [(k, int(t < wins)) for k, (wins, plays) in enumerate(records) for t in range(plays)]


def choices(agent, draws=40):
    return {agent.choose() for _ in range(draws)}


@pytest.mark.parametrize("name", [name for name in PAIRS if name.startswith(("UCB", "KL"))] + list(PAIRS)[:5])
@pytest.mark.parametrize("arms", [3, 41])
def test_each_choice_is_one_that_the_definition_allows(name, arms):
    policy, definition = PAIRS[name]
    agent, rng, history = bandits.Agent(policy, arms, rng=0), np.random.default_rng(1), []
    for t in range(70):
        arm = agent.choose() if t >= arms - 3 else t
        assert t < arms - 3 or definition(history, arms)[arm] > 0
        arm = arm if t < arms or t % 3 else int(rng.integers(arms))
        history.append((arm, int(rng.random() < 0.4 + 0.2 * (arm % 3))))
        agent.update(*history[-1])


@pytest.mark.parametrize(
    ("policy", "index"),
    [
        (bandits.UCB1(0.5), lambda rewards, t: oracle.ucb_index(rewards, t, 0.5)),
        (bandits.KLUCB(), oracle.kl_index),
        (bandits.KLUCB(0.5), lambda rewards, t: oracle.kl_index(rewards, t, 0.5)),
    ],
)
@pytest.mark.parametrize("plays", [2, 3, 7])
@pytest.mark.parametrize("low", [0, 0.01, 0.4])
def test_the_choice_turns_just_where_two_indices_cross(policy, index, plays, low):
    rival = index([low], plays + 1)
    even = optimize.brentq(lambda x: index([x] * plays, plays + 1) - rival, 0, 1, xtol=1e-14)
    for nudge, best in ((-1e-9, 0), (1e-9, 1)):
        assert choices(agent_after(policy, 2, [(0, low), *[(1, even + nudge)] * plays]), 3) == {best}


@pytest.mark.parametrize(
    ("history", "best"),
    [
        ([(0, 1), (1, 0)], {2}),
        ([(0, 1), (1, 1), (1, 1), (2, 0.99)], {0, 1}),
        ([(0, 0.5), (1, 0.5), (2, 0.25)], {0, 1}),
        ([(0, 0), (1, 0), (2, 0)], {0, 1, 2}),
        ([(0, 0), (1, 0), (1, 0), (2, 0), (2, 0)], {0}),
        ([(0, 0.2), (1, 0.21), (2, 0.1)], {1}),
    ],
)
def test_kl_ucb_tries_every_arm_and_shares_ties(history, best):
    assert choices(agent_after(bandits.KLUCB(), 3, history), 20) == best


@pytest.mark.parametrize("x", np.linspace(0.1, 0.8, 8))
@pytest.mark.parametrize("arms", [3, 12])
def test_kl_ucb_ends_where_indices_differ_by_less_than_rounding(x, arms):
    history = [(0, x), (1, np.nextafter(x, 1)), *((k, 0.05) for k in range(2, arms))]
    assert choices(agent_after(bandits.KLUCB(), arms, history), 3) <= {0, 1}


def test_kl_ucb_leaves_out_ln_ln_t_while_it_is_negative():
    assert choices(agent_after(bandits.KLUCB(9), 2, [(0, 0), (1, 0)]), 12) == {0, 1}


@pytest.mark.parametrize(
    ("kind", "settings", "best"),
    [(bandits.UCB1, {"c": 0}, 0), (bandits.Greedy, {"baseline": 1}, 1), (bandits.Greedy, {"step": 0.1}, 1)],
)
def test_each_setting_takes_effect(kind, settings, best):
    """Arm 0 has the better average, a smaller share of the baseline, and the worse first reward."""
    assert agent_after(kind(**settings), 2, [(0, 0), (0, 1), (1, 0.4)]).choose() == best


def test_epsilon_is_the_term_for_the_coming_play():
    """The schedule is 1 / 2 at the second play, and a half of those explorations take the worse arm."""
    agent = agent_after(bandits.EpsilonGreedy(bandits.Schedule(), initial=0), 2, [(0, 1)])
    assert np.mean([agent.choose() for _ in range(1000)]) == pytest.approx(0.25, abs=0.045)


@pytest.mark.parametrize("name", [name for name in PAIRS if name.startswith("gradient")])
@pytest.mark.parametrize("history", [[], [(0, 1), (2, 0.5), (2, -1), (1, 0.25)]])
def test_the_gradient_bandit_holds_the_softmax_of_its_summed_scores(name, history):
    policy, definition = PAIRS[name]
    agent, chances = agent_after(policy, 3, history), definition(history, 3)
    np.testing.assert_allclose(agent.memory.notes[3:6], chances)
    assert np.mean([agent.choose() == 0 for _ in range(200)]) == pytest.approx(chances[0], abs=0.12)


@pytest.mark.parametrize("arms", [3, 23])
def test_thompson_takes_the_largest_draw_from_the_posteriors(arms):
    records = [(k % 3, 2 + k % 4) for k in range(arms)]
    agent = agent_after(bandits.Thompson(), arms, history_of(records))
    stream = agent._stream.copy()
    for _ in range(12):
        draws = [variates.beta(stream, 1.0 + wins, 1.0 + plays - wins) for wins, plays in records]
        assert agent.choose() == np.argmax(draws)


def test_gaussian_thompson_takes_the_largest_draw_from_the_posteriors():
    agent = agent_after(bandits.GaussianThompson(0.5), 3, [(0, 1), (1, 0.5), (1, 1.3)])
    assert choices(agent, 3) == {2}
    for _ in range(4):
        agent.update(2, 1.1)
    stream = agent._stream.copy()
    for _ in range(30):
        noise = [variates.normal(stream) for _ in range(3)]
        assert agent.choose() == np.argmax([1, 0.9, 1.1] + 0.5 * np.array(noise) / np.sqrt([1, 2, 4]))


RECORDS = [(1, 10), (7, 10), (1, 10), (1, 10), (0, 0), (1, 1), (0, 1), (30, 30), (0, 3), (3, 4)]


@pytest.fixture
def memory():
    return agent_after(bandits.Thompson(), 24, history_of(RECORDS)).memory


def test_an_outsider_is_an_arm_whose_density_lies_under_the_envelope(memory):
    for k, (wins, plays) in enumerate(RECORDS):
        edge = 1 - thompson._ENVELOPE / (plays + 1)
        tops = np.array([*np.linspace(0.02, 0.98, 25), edge - 1e-9, edge + 1e-9])
        density = stats.beta.pdf(tops, 1 + wins, 1 + plays - wins)
        highest = np.where(wins <= tops * plays, density, plays + 1)
        logs = [(math.log(x), math.log(1 - x)) for x in tops]
        np.testing.assert_allclose(np.exp([thompson._log_density(memory, k, *x) for x in logs]), density)
        outside = [thompson._is_outsider(memory, k, top, *x) for top, x in zip(tops, logs, strict=True)]
        np.testing.assert_array_equal(outside, highest * (1 - tops) < thompson._ENVELOPE)


def test_outsiders_get_a_throw_with_the_envelopes_chance():
    stream, copy = new_stream(0, 0), new_stream(0, 0)
    for _ in range(50):
        passes, luck = thompson._passes(stream), math.exp(-variates.exponential(copy))
        assert (63 / 64) ** (passes + 1) < luck <= (63 / 64) ** passes


UNDER = 64 * 0.4 * stats.beta.pdf(0.62, 2, 10)
"""The share of the envelope over (0.6, 1) that lies under Beta(2, 10), at 0.62."""


@pytest.mark.parametrize(
    ("passes", "uniforms", "draws", "best"),
    [
        ([2, 9], [0.05, UNDER * 0.999], {1: 0.6, 4: 0.61}, 3),
        ([2, 9], [0.05, UNDER * 0.999], {1: 0.6, 4: 0.63}, 4),
        ([2, 9], [0.05, UNDER * 1.001], {1: 0.6, 4: 0.59}, 1),
        ([0, 9], [0.05, UNDER * 0.999], {1: 0.6, 4: 0.1}, 0),
        ([3], [], {1: 0.6, 4: 0.1}, 1),
    ],
)
def test_thompson_on_many_arms_draws_only_what_could_win(memory, passes, uniforms, draws, best, monkeypatch):
    def is_outsider(memory, k, top, log_top, log_rest):
        assert (log_top, log_rest) == pytest.approx((math.log(top), math.log(1 - top)))
        return k in (0, 2, 3)

    passes, uniforms = passes.copy(), uniforms.copy()
    draws = dict.fromkeys(range(5, 24), 0.01) | draws
    monkeypatch.setattr(thompson, "_is_outsider", is_outsider)
    monkeypatch.setattr(thompson, "_draw", lambda memory, k, stream: draws.pop(k))
    monkeypatch.setattr(thompson, "_passes", lambda stream: passes.pop(0))
    monkeypatch.setattr(thompson, "uniform", lambda stream: uniforms.pop(0))
    assert getattr(thompson._best_of_many, "py_func", thompson._best_of_many)(memory, 1, None) == best
    assert not (passes or uniforms or draws)


def test_thompson_on_many_arms_prefers_the_one_that_has_paid():
    records = [(0, 20)] * 23 + [(19, 19)]
    agent = agent_after(bandits.Thompson(), 24, [*history_of(records), (3, 0)])
    assert choices(agent, 5) == {23}
    assert agent.memory.notes[-2:] == pytest.approx([-math.log(20), 23])  # ln B(20, 1), and the last to pay


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bandits.Greedy(baseline=1, step=0.5), "sample averages only"),
        (lambda: bandits.Greedy(initial=-math.inf), "initial is -inf"),
        (lambda: bandits.Greedy(initial=np.full(2, math.inf)), "initial has shape"),
        (lambda: bandits.Greedy(step=1.5), "step is 1.5"),
        (lambda: bandits.EpsilonGreedy(step=1.5), "step is 1.5"),
        (lambda: bandits.EpsilonGreedy(1.5), "eps is 1.5"),
        (lambda: bandits.UCB1(step=1.5), "step is 1.5"),
        (lambda: bandits.UCB1(-1), "c is -1"),
        (lambda: bandits.GradientBandit(-1), "step is -1"),
        (lambda: bandits.KLUCB(100.5), "c is 100.5"),
        (lambda: bandits.GaussianThompson(0), "std is 0"),
    ],
)
def test_bad_settings_are_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
