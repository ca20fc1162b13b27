"""Every policy plays as its definition says."""

from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from scipy import stats

from bellproof.solvers import bandits
from bellproof.solvers.bandits import Schedule, ranking
from tests.bandits import oracle

HALF = Fraction(1, 2)
PAIRS = {
    "greedy": (bandits.Greedy(), oracle.greedy),
    "from zero": (bandits.Greedy(initial=0), partial(oracle.greedy, initial=0)),
    "baseline": (bandits.Greedy(baseline=3), partial(oracle.greedy, baseline=3)),
    "optimistic": (bandits.Greedy(initial=2, step=0.5), partial(oracle.greedy, initial=2, step=HALF)),
    "constant step": (bandits.Greedy(step=0.5), partial(oracle.greedy, step=HALF)),
    "epsilon": (bandits.EpsilonGreedy(0.3), partial(oracle.greedy, eps=lambda t: 0.3)),
    "decaying": (bandits.EpsilonGreedy(Schedule(delay=2)), partial(oracle.greedy, eps=lambda t: 2 / (t + 1))),
    "UCB1": (bandits.UCB1(), oracle.ucb),
    "UCB, c and step": (bandits.UCB1(0.5, step=0.5), partial(oracle.ucb, c=0.5, step=HALF)),
    "KL-UCB": (bandits.KLUCB(), oracle.kl_ucb),
    "KL-UCB, c": (bandits.KLUCB(3), partial(oracle.kl_ucb, c=3)),
    "Thompson": (bandits.Thompson(), oracle.thompson),
    "Gaussian Thompson": (bandits.GaussianThompson(0.5), partial(oracle.gaussian_thompson, std=0.5)),
    "gradient": (bandits.GradientBandit(2, baseline=False), partial(oracle.gradient, step=lambda t: 2)),
    "gradient, baseline": (
        bandits.GradientBandit(Schedule(4)),
        partial(oracle.gradient, step=lambda t: 4 / t, baseline=lambda past, _: np.mean(past or 0)),
    ),
    "gradient, current": (
        bandits.GradientBandit(2, include_current=True),
        partial(oracle.gradient, step=lambda t: 2, baseline=lambda past, new: np.mean([*past, new])),
    ),
}


def test_enumeration_gives_the_known_regret_of_ucb1():
    curve, _ = oracle.regret_law(oracle.ucb, [Fraction(9, 10), Fraction(6, 10)], 5)
    assert (curve[2], curve[4]) == (Fraction(81, 200), Fraction(5979, 10000))


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize(("means", "horizon"), [([0.9, 0.6], 6), ([0.2, 0.7, 0.5], 4)])
def test_simulated_regret_agrees_with_enumeration(name, means, horizon):
    policy, definition = PAIRS[name]
    curve, variance = oracle.regret_law(definition, means, horizon)
    result = bandits.simulate(policy, bandits.Bernoulli(means), horizon, 200_000, rng=1)
    assert np.all(abs(result.regret - np.array(curve, float)) <= 4.5 * result.stderr + 1e-9)
    assert result.std[-1] ** 2 == pytest.approx(float(variance), rel=0.03)


@pytest.mark.parametrize("name", ["greedy", "baseline", "optimistic", "UCB1", "UCB, c and step", "KL-UCB, c"])
@pytest.mark.parametrize("arms", [1, 3, ranking.FEW, ranking.FEW + 1])
def test_each_choice_has_the_largest_index(name, arms):
    policy, definition = PAIRS[name]
    agent, rng, history = bandits.Agent(policy, arms, rng=0), np.random.default_rng(arms), []
    means = rng.random(arms)
    for _ in range(130):
        arm = agent.choose()
        assert definition(history, arms)[arm] > 0
        arm = arm if rng.random() < 0.8 else int(rng.integers(arms))
        history.append((arm, int(rng.random() < means[arm])))
        agent.update(*history[-1])


@pytest.mark.parametrize("arms", [7, 64, 333])
@pytest.mark.parametrize("noise", [0, 1])
def test_ucb1_plays_the_largest_of_ucb1_index_through_a_long_run(arms, noise):
    agent, rng = bandits.Agent(bandits.UCB1(), arms, rng=0), np.random.default_rng(0)
    means, counts, sums = rng.random(arms), np.zeros(arms), np.zeros(arms)
    for t in range(6000):
        arm = agent.choose()
        if t >= arms:
            indices = sums / counts + np.sqrt(2 * np.log(t) / counts)
            assert indices[arm] >= indices.max() - 1e-12
        reward = means[arm] + rng.normal() if noise else float(rng.random() < means[arm])
        counts[arm], sums[arm] = counts[arm] + 1, sums[arm] + reward
        agent.update(arm, reward)
    assert bandits.ucb1_index(sums / counts, counts, 6000).argmax() in {agent.choose() for _ in range(300)}


@pytest.mark.parametrize(
    "rewards", [[0, 1e-300], [1 - 1e-16, 1], [0.999, 0.9999, 1], [0.3, 0.3 + 1e-15], [0, 0.25, 0.5, 0.9]]
)
def test_kl_ucb_handles_rewards_inside_the_interval(rewards):
    agent, rng, history = bandits.Agent(bandits.KLUCB(), 4, rng=0), np.random.default_rng(0), []
    for _ in range(300):
        arm = agent.choose()
        assert oracle.kl_ucb(history, 4)[arm] > 0
        history.append((arm, rng.choice(rewards)))
        agent.update(*history[-1])


def frequencies_fit(agent, chances, draws=20_000):
    counts = np.bincount([agent.choose() for _ in range(draws)], minlength=len(chances))
    return (
        stats.binom.cdf(counts, draws, chances).min()
        > 1e-6
        < stats.binom.sf(counts - 1, draws, chances).min()
    )


@pytest.mark.parametrize("policy", [bandits.Greedy(), bandits.UCB1(), bandits.KLUCB()], ids=repr)
@pytest.mark.parametrize("arms", [6, 77])
def test_equal_averages_tie_whatever_the_order_of_rewards(policy, arms):
    agent, rng = bandits.Agent(policy, arms, rng=0), np.random.default_rng(0)
    best = np.arange(arms) % 3 != 1
    for arm in range(arms):
        for reward in rng.permutation(np.arange(11) < 2 + best[arm]):
            agent.update(arm, reward)
    assert frequencies_fit(agent, best / best.sum())


@pytest.mark.parametrize("arms", [3, 30])
@pytest.mark.parametrize("most_plays", [3, 40])
def test_thompson_plays_each_arm_with_its_chance_of_being_best(arms, most_plays):
    agent, rng, history = bandits.Agent(bandits.Thompson(), arms, rng=0), np.random.default_rng(0), []
    for arm in rng.integers(arms, size=arms * most_plays // 2).tolist():
        history.append((arm, int(rng.random() < 0.5 + 0.4 * arm / arms)))
        agent.update(*history[-1])
    assert frequencies_fit(agent, oracle.thompson(history, arms), 100_000)


def test_thompson_gives_outsiders_their_small_chance():
    agent = bandits.Agent(bandits.Thompson(), 60, rng=0)
    history = [(0, t < 850) for t in range(1000)] + [(k, t < 5) for k in range(1, 60) for t in range(10)]
    for play in history:
        agent.update(*play)
    chance = 1 - oracle.thompson(history, 60)[0]
    assert stats.binomtest(sum(agent.choose() > 0 for _ in range(100_000)), 100_000, chance).pvalue > 1e-4


def test_thompson_turns_a_fractional_reward_into_a_success_with_that_chance():
    agent = bandits.Agent(bandits.Thompson(), 1, rng=0)
    for _ in range(10_000):
        agent.update(0, 0.3)
    successes = agent.memory.notes[0]
    assert successes.is_integer()
    assert successes == pytest.approx(3000, abs=200)


@pytest.mark.parametrize("name", ["from zero", "epsilon", "UCB1", "KL-UCB", "Thompson", "gradient"])
@pytest.mark.parametrize(("arms", "horizon"), [(3, 7), (45, 60)])
def test_identical_arms_are_played_equally_often(name, arms, horizon):
    result = bandits.simulate(PAIRS[name][0], bandits.Bernoulli([0.5] * arms), horizon, 8000, rng=0)
    assert result.pulls == pytest.approx(horizon / arms, abs=4 * horizon / (arms * 8000) ** 0.5)
    assert not result.regret.any()
    assert (result.optimal == 1).all()


@pytest.mark.parametrize("baseline", [0, 0.6, -7])
def test_mean_update_of_the_gradient_bandit_is_the_gradient(baseline):
    theta, means = np.array([0.3, -1.2, 2.0]), np.array([0.2, 0.9, 0.5])
    updates = [bandits.gradient_bandit_update(theta, k, means[k], baseline, 1) - theta for k in range(3)]
    nudged = np.exp(theta + 1e-30j * np.eye(3))
    slope = (nudged @ means / nudged.sum(axis=1)).imag / 1e-30
    assert bandits.softmax(theta) @ updates == pytest.approx(slope, abs=1e-14)


def test_ucb1_stays_under_auers_bound():
    arms = [bandits.Bernoulli([0.9, 0.6]), bandits.Uniform(0, [1, 0.4])]
    result = bandits.simulate(bandits.UCB1(), arms, 50_000, 100, rng=0)
    bound = bandits.auer_bound(arms, result.steps)
    assert (result.regret < bound).all()
    assert result.regret[-1] > bound[-1] / 8


def test_constant_epsilon_grows_at_epsilon_times_the_mean_gap():
    arms = bandits.Bernoulli([0.9, 0.6, 0.3])
    early, late = bandits.simulate(bandits.EpsilonGreedy(0.2), arms, 25_000, 100, rng=0, steps=[5000]).regret
    assert (late - early) / 20_000 == pytest.approx(0.2 * 0.3, rel=0.01)


@pytest.mark.parametrize(
    ("policy", "mean", "percent"),
    [
        (bandits.Greedy(initial=0), 0, 36.0),
        (bandits.EpsilonGreedy(0.01, initial=0), 0, 58.5),
        (bandits.EpsilonGreedy(0.1, initial=0), 0, 79.3),
        (bandits.Greedy(initial=5, step=0.1), 0, 87.1),
        (bandits.EpsilonGreedy(0.1, initial=0, step=0.1), 0, 75.4),
        (bandits.GradientBandit(0.1, include_current=True), 4, 86.5),
        (bandits.GradientBandit(0.1, baseline=False), 4, 49.0),
        (bandits.GradientBandit(0.4, include_current=True), 4, 74.9),
        (bandits.GradientBandit(0.4, baseline=False), 4, 28.1),
        (bandits.GradientBandit(0.4), 4, 66.3),
    ],
)
def test_testbed_share_of_optimal_plays(policy, mean, percent):
    result = bandits.simulate(policy, bandits.ten_armed_testbed(mean), 1000, 4000, rng=0, steps=[900])
    assert 100 * result.optimal[-1] == pytest.approx(percent, abs=3)


def test_testbed_reward_of_ucb():
    result = bandits.simulate(bandits.UCB1(c=2), bandits.ten_armed_testbed(), 1000, 4000, rng=0, steps=[900])
    assert result.reward[-1] == pytest.approx(1.486, abs=0.04)
