"""Monte Carlo evaluation and control: estimates move toward whole returns.

An episode that is truncated, or outlasts the `window`, is completed with the estimate where it stopped.
"""

from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.schedules import Schedule
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.estimation.mean import move_toward
from bellproof.solvers.learning.behaviour import (
    EpsilonGreedy,
    choose,
    epsilon_greedy,
    expected_value,
    following,
)
from bellproof.solvers.learning.learner import Agent, Learner, train, visit
from bellproof.solvers.learning.results import Control, Prediction
from bellproof.solvers.learning.task import Options, Task
from bellproof.solvers.learning.tuning import LAST_ROUND, Rate
from bellproof.solvers.learning.updates import td_target
from bellproof.solvers.learning.world import World, act, exploring_start, running

EVERY, FIRST, START = range(3)
"""Which visits of an episode count: all, the first to each cell, or only the one that began it."""
CONTROL_WINDOW = 20
"""Control's default window. Longer returns are noisier, and hold a bad policy for longer."""


class Episode(NamedTuple):
    """The steps since the last update: `length[0]` cells of the flat table, and their rewards."""

    counted: int
    exploring: bool
    length: Ints
    cells: Ints
    rewards: Floats
    first_times: Ints
    """When in the episode each cell was first visited."""


@kernel(forceinline=True, _nrt=False)
def _note(episode: Episode, cell: int, reward: float) -> bool:
    """Add a step, and say whether the window is full."""
    t = episode.length[0]
    episode.cells[t], episode.rewards[t], episode.length[0] = cell, reward, t + 1
    return t + 1 == len(episode.cells)


@kernel(_nrt=False)
def _learn_from(episode: Episode, agent: Agent, last_value: float, terminated: bool) -> None:
    """Go back through the episode, moving each counted cell toward its return G = reward + discount G'."""
    length, cells, first_times = episode.length[0], episode.cells, episode.first_times
    plain_mean = agent.table.ndim == 1 or episode.counted == START
    if episode.counted == FIRST:
        for t in range(length - 1, -1, -1):
            first_times[cells[t]] = t
    G, estimated = (0.0, 0.0) if terminated else (last_value, 1.0)
    for t in range(length - 1, -1, -1):
        G, estimated = td_target(episode.rewards[t], G, False, agent.discount), agent.discount * estimated
        cell = np.uint64(cells[t])
        if episode.counted == EVERY or t == (first_times[cell] if episode.counted == FIRST else 0):
            agent.table.flat[cell] = move_toward(agent.table.flat[cell], G, visit(agent, cells[t]))
            if plain_mean:  # a return counts only for the part that was observed
                agent.forgotten.flat[cell] += estimated
    episode.length[0] = 0


def _episode(task: Task, table: Floats, counted: int, exploring: bool, window: int | None) -> Episode:
    steps = task.long_episode if window is None else validate.count("window", window, 1, 10**7)
    length, cells, first_times = (np.zeros(n, np.int64) for n in (1, steps, table.size))
    return Episode(counted, exploring, length, cells, np.zeros(steps), first_times)


def _counted(visits: str) -> int:
    return FIRST if validate.choice("visits", visits, ("first", "every")) == "first" else EVERY


class _Evaluation(Learner):
    @staticmethod
    @kernel(_nrt=False)
    def loop(world: World, agent: Agent, episode: Episode) -> None:
        while running(world):
            s = world.clock.state
            reward, after, terminated, truncated = act(world, choose(world, agent.behaviour, s))
            if _note(episode, s, reward) or terminated or truncated:
                _learn_from(episode, agent, agent.table[after], terminated)


def monte_carlo(
    model: Any,
    policy: ArrayLike | None = None,
    *,
    visits: str = "first",
    step: Rate = None,
    window: int | None = None,
    initial: ArrayLike = 0.0,
    **options: Unpack[Options],
) -> Prediction:
    """V(s) = the mean of the returns from the "first" visit to s in each episode, or from "every" visit.

    The policy is policy[s] or policy[s, a], and by default uniform over the available actions.
    """
    task = Task(model, options)
    values = task.table(initial, by_action=False)
    episode = _episode(task, values, _counted(visits), False, window)
    step = Schedule() if step is None else step
    return train(
        task, _Evaluation(task, values, following(task, "policy", policy), step, episode), Prediction
    )


class _Improvement(Learner):
    forgets = True

    @staticmethod
    @kernel(_nrt=False)
    def loop(world: World, agent: Agent, episode: Episode) -> None:
        q, behaviour = agent.table, agent.behaviour
        while running(world):
            if episode.exploring and world.clock.age == 0:
                a = exploring_start(world)
            else:
                a = choose(world, behaviour, world.clock.state)
            cell = world.clock.state * q.shape[1] + a
            reward, after, terminated, truncated = act(world, a)
            if _note(episode, cell, reward) or terminated or truncated:
                _learn_from(episode, agent, expected_value(world, behaviour, q, after), terminated)


def monte_carlo_control(
    model: Any,
    *,
    visits: str = "first",
    step: Rate = None,
    epsilon: Rate = None,
    window: int | None = None,
    initial: ArrayLike = 0.0,
    **options: Unpack[Options],
) -> Control:
    """Epsilon-greedy Monte Carlo control: Q(s, a) += step (G - Q(s, a)) after each episode or window.

    It needs no exploring starts, and learns from a single trajectory that never ends.
    """
    task = Task(model, options)
    q = task.table(initial, by_action=True)
    episode = _episode(task, q, _counted(visits), False, CONTROL_WINDOW if window is None else window)
    behaviour = epsilon_greedy(task, q, epsilon, on_policy=True)
    return train(task, _Improvement(task, q, behaviour, step, episode), Control)


def _from_every_pair(task: Task, options: Options, q: Floats, counted: int) -> tuple[EpsilonGreedy, Episode]:
    """Greedy episodes that begin at each pair in turn. They are short, so that every pair has many turns."""
    if options.get("episode_length") is None:
        task.episode_length = CONTROL_WINDOW
    episode = _episode(task, q, counted, True, min(task.episode_length, 10**6))
    return epsilon_greedy(task, q, 0.0, on_policy=True), episode


def exploring_starts(
    model: Any,
    *,
    visits: str = "first",
    step: Rate = None,
    initial: ArrayLike = 0.0,
    **options: Unpack[Options],
) -> Control:
    """Monte Carlo control with exploring starts: begin at each pair in turn, then act greedily.

    After each episode, Q(s, a) += step (G - Q(s, a)) for the pairs visited, and the policy follows Q.
    """
    task = Task(model, options)
    q = task.table(initial, by_action=True)
    behaviour, episode = _from_every_pair(task, options, q, _counted(visits))
    return train(task, _Improvement(task, q, behaviour, step, episode), Control)


class _PolicyIteration(_Improvement):
    def review(self, elapsed: int, share: float) -> None:
        """Improve the policy, and if that changes it, begin to evaluate it afresh."""
        if share > LAST_ROUND:
            return
        q, frozen = self.agent.table, self.agent.behaviour.table
        if (q.argmax(axis=1) != frozen.argmax(axis=1)).any():
            self.agent.forgotten[:] = self.agent.visits
        frozen[:] = q


def monte_carlo_policy_iteration(
    model: Any, *, initial: ArrayLike = 0.0, **options: Unpack[Options]
) -> Control:
    """Naive policy iteration: Q(s, a) is the mean return of episodes that begin at (s, a), and of no others.

    The policy is held fixed for a round of evaluation and then made greedy. Each round is a quarter longer
    than the one before, and the first policy is uniform.
    """
    task = Task(model, options)
    q = task.table(initial, by_action=True)
    behaviour, episode = _from_every_pair(task, options, q.copy(), START)
    return train(task, _PolicyIteration(task, q, behaviour, Schedule(), episode), Control)
