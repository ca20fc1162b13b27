"""Step-by-step use, and policies that a user writes."""

import copy
import math
import pickle
from dataclasses import dataclass

import numpy as np
import pytest

from bellproof.solvers import bandits

SURE = bandits.Gaussian([0.25, 0.75, 0.5], std=0)


def play(agent, plays):
    arms = []
    for _ in range(plays):
        arms.append(agent.choose())
        agent.update(arms[-1], SURE.means[arms[-1]])
    return arms


@pytest.mark.parametrize("kind", bandits.engine.BUILT_IN)
def test_an_agent_learns_as_the_simulator_does(kind):
    regrets = [SURE.gaps[play(bandits.Agent(kind(), 3, rng=seed), 20)].sum() for seed in range(300)]
    result = bandits.simulate(kind(), SURE, 20, 20_000, rng=0)
    assert np.mean(regrets) == pytest.approx(result.regret[-1], abs=4 * result.std[-1] / 300**0.5 + 1e-12)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))])
def test_a_copy_resumes_independently(duplicate):
    for policy in (bandits.Thompson(), LoseShift()):
        agent = bandits.Agent(policy, 3, rng=0)
        play(agent, 1)
        twin = duplicate(agent)
        assert play(agent, 30) == play(twin, 30)


@pytest.mark.parametrize(
    ("policy", "arm", "reward", "message"),
    [
        (bandits.UCB1(), 3, 1, "arm is 3"),
        (bandits.UCB1(), -1, 1, "arm is -1"),
        (bandits.UCB1(), 0.5, 1, "arm is 0.5"),
        (bandits.UCB1(), 0, math.nan, "reward is nan"),
        (bandits.UCB1(), 0, math.inf, "reward is inf"),
        (bandits.UCB1(), 0, 10**400, "reward must"),
        (bandits.UCB1(), 0, None, "reward is None"),
        (bandits.UCB1(), 0, "1", "reward must"),
        (bandits.Thompson(), 0, 7, "reward is 7"),
        (bandits.KLUCB(), 0, -0.1, "reward is -0.1"),
    ],
)
def test_a_refused_report_changes_nothing(policy, arm, reward, message):
    agent = bandits.Agent(policy, 3, rng=0)
    play(agent, 5)
    before = pickle.dumps(agent)
    with pytest.raises(ValueError, match=message):
        agent.update(arm, reward)
    assert pickle.dumps(agent) == before


def test_any_kind_of_number_is_accepted():
    agent = bandits.Agent(bandits.UCB1(), 2.0)
    for arm, reward in [
        (np.int8(1), np.float32(0.5)),
        (1.0, True),
        (np.array(1), np.array(2)),
        (0, np.True_),
    ]:
        agent.update(arm, reward)
    agent.memory.sums[:] = 0
    assert (agent.memory.plays, *agent.memory.counts, *agent.memory.sums) == (4, 1, 3, 1, 3.5)
    with pytest.raises(ValueError, match="arms is 0"):
        bandits.Agent(bandits.UCB1(), 0)


@dataclass
class ExploreThenCommit(bandits.Policy):
    rounds: int

    def choose(self, memory, stream):
        arms = len(memory.counts)
        if memory.plays < self.rounds * arms:
            return memory.plays % arms
        return bandits.sample_greedy(memory.sums / memory.counts, stream)


class LoseShift(bandits.Policy):
    compiled = False

    def __init__(self):
        self.tried = [2]

    def choose(self, memory, stream):
        return self.tried[-1]

    def learn(self, memory, arm, reward, stream):
        if reward < 0.7:
            self.tried.append((arm + 1) % len(memory.counts))


@pytest.mark.parametrize(
    ("policy", "arms"), [(ExploreThenCommit(2), [0, 1, 2, 0, 1, 2, 1, 1]), (LoseShift(), [2, 0, 1, 1])]
)
def test_a_users_policy_serves_both_uses(policy, arms):
    assert play(bandits.Agent(policy, 3), len(arms)) == arms
    result = bandits.simulate(policy, SURE, len(arms), 70)
    assert result.regret == pytest.approx(SURE.gaps[arms].cumsum())


def fixed(arm):
    class Fixed(bandits.Policy):
        def choose(self, memory, stream):
            return arm

    return Fixed()


@pytest.mark.slow
def test_a_redefined_policy_runs_its_new_code_and_its_choice_is_checked():
    assert bandits.simulate(fixed(1), SURE, 4).pulls.tolist() == [0, 4, 0]
    with pytest.raises(ValueError, match=r"Fixed\.choose returned 3"):
        bandits.simulate(fixed(3), SURE, 4)
    with pytest.raises(ValueError, match=r"Fixed\.choose returned -1"):
        bandits.Agent(fixed(-1), 3).choose()
    with pytest.raises(ValueError, match=r"Fixed\.choose returned 0\.5"):
        bandits.Agent(fixed(0.5), 3).choose()


@pytest.mark.slow
def test_a_built_in_policy_can_be_extended():
    class SkipsFirst(bandits.UCB1):
        def start(self, memory):
            bandits.ranking.reset(memory, math.inf)
            bandits.ranking.change(memory, 0, -9.0, 0.0, True)

    assert bandits.simulate(SkipsFirst(), SURE, 50).pulls[0] == 0
    with pytest.raises(ValueError, match=r"Fixed\.choose returned 0\.5"):
        bandits.simulate(fixed(0.5), SURE, 4)


class Unseeded(bandits.Policy):
    def choose(self, memory, stream):
        return np.random.default_rng().integers(2)


class Uncompilable(bandits.Policy):
    def choose(self, memory, stream):
        return len(pickle.dumps(memory))


class SharesState(bandits.Policy):
    def __init__(self):
        self.calls = [0]

    def choose(self, memory, stream):
        self.calls[0] += 1
        return 0


class OutOfBounds(bandits.Policy):
    def choose(self, memory, stream):
        return int(memory.notes[99])


@pytest.mark.parametrize(
    ("policy", "error", "message"),
    [
        (bandits.Policy(), ValueError, "no choose method"),
        (Unseeded(), ValueError, "can't seed"),
        (Uncompilable(), ValueError, "compiled = False"),
        pytest.param(SharesState(), ValueError, "readonly", marks=pytest.mark.slow),
        pytest.param(OutOfBounds(), IndexError, "out of bounds", marks=pytest.mark.slow),
    ],
)
def test_a_faulty_policy_is_explained(policy, error, message):
    with pytest.raises(error, match=message):
        bandits.simulate(policy, SURE, 4)
    with pytest.raises(error, match=message):
        bandits.Agent(policy, 3).choose()
