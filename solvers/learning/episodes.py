"""Monte Carlo evaluation and control: estimates move toward whole returns.

An episode that is truncated, or outlasts the `window`, is completed with the estimate where it stopped.
"""

from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import in_place, inlined
from bellproof.solvers.common.schedules import Schedule
from bellproof.solvers.common.validate import Bools, Floats, Ints
from bellproof.solvers.estimation.mean import move_toward
from bellproof.solvers.learning.behaviour import (
    EpsilonGreedy,
    choose,
    epsilon_greedy,
    evaluated,
    expected_value,
)
from bellproof.solvers.learning.learner import Agent, Learner, Width, train, unroll, visit, width_of
from bellproof.solvers.learning.results import Control, Prediction
from bellproof.solvers.learning.task import Options, Task
from bellproof.solvers.learning.tuning import LAST_ROUND, Rate
from bellproof.solvers.learning.updates import td_target
from bellproof.solvers.learning.world import NEVER, World, act, exploring_start, running

EVERY, FIRST, START = range(3)
"""Which visits of an episode count: all, the first to each cell, or only the one that began it."""
MAX_WINDOW = 10**7
WARM_UP_WINDOW, WARM_UP_SHARE = 20, 0.64


class Episode(NamedTuple):
    """The steps since the last update. `sizes` holds their number, and that of the visits that count."""

    counted: int
    exploring: bool
    window: int
    sizes: Ints
    rewards: Floats
    cells: Ints
    times: Ints
    """Where in the flat table, and when, each visit that counts was."""
    seen: Bools
    """The cells that have been visited."""


@inlined
def _note(episode: Episode, cell: int, reward: float) -> bool:
    """Add a step, and say whether the window is full."""
    t, n, at = episode.sizes[0], episode.sizes[1], np.uint64(cell)
    episode.rewards[np.uint64(t)], episode.cells[np.uint64(n)], episode.times[np.uint64(n)] = reward, cell, t
    counts = not episode.seen[at] if episode.counted == FIRST else episode.counted == EVERY or t == 0
    episode.sizes[0], episode.sizes[1], episode.seen[at] = t + 1, n + counts, True
    return t + 1 >= episode.window


@inlined
def _learn_from(episode: Episode, agent: Agent, last_value: float, terminated: bool) -> None:
    """Go back through the episode, moving each counted cell toward its return G = reward + discount G'."""
    length, returns = episode.sizes[0], episode.rewards
    plain_mean = agent.table.ndim == 1 or episode.counted == START
    G = 0.0 if terminated else last_value
    for t in range(length - 1, -1, -1):
        G = returns[np.uint64(t)] = td_target(returns[np.uint64(t)], G, False, agent.discount)
    for k in range(episode.sizes[1] - 1, -1, -1):
        cell, t = np.uint64(episode.cells[np.uint64(k)]), episode.times[np.uint64(k)]
        G = returns[np.uint64(t)]
        agent.table.flat[cell] = move_toward(agent.table.flat[cell], G, visit(agent, np.int64(cell)))
        episode.seen[cell] = False
        if plain_mean and not terminated:  # a return counts only for the part that was observed
            agent.forgotten.flat[cell] += agent.discount ** (length - t)
    episode.sizes[0] = episode.sizes[1] = 0


def _episode(task: Task, table: Floats, counted: int, exploring: bool, window: int | None) -> Episode:
    """Room for a whole episode, unless a `window` is given, or episodes might never end."""
    if window is not None:
        steps = validate.count("window", window, 1, MAX_WINDOW)
    elif task.longest_episode < NEVER:
        steps = min(task.longest_episode, 10**6)
    else:
        steps = min(max(task.long_episode, task.budget // 20), 10**6)
    sizes, cells, times = (np.zeros(n, np.int64) for n in (2, steps, steps))
    return Episode(
        counted, exploring, steps, sizes, np.zeros(steps), cells, times, np.zeros(table.size, np.bool_)
    )


def _counted(visits: str) -> int:
    return FIRST if validate.choice("visits", visits, ("first", "every")) == "first" else EVERY


class _Evaluation(Learner):
    @staticmethod
    @in_place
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
    return train(task, _Evaluation(task, values, evaluated(task, policy), step, episode), Prediction)


class _Improvement(Learner):
    """If it `warms_up`, returns are cut short early in the run. Whole ones can hold a bad first policy for
    millions of steps, since the episodes of a policy that is lost are long, and say little."""

    forgets = True

    def __init__(
        self, task: Task, q: Floats, behaviour: Any, step: Rate, episode: Episode, warms_up: bool
    ) -> None:
        super().__init__(task, q, behaviour, step, episode, width_of(task))
        self._warms_up = warms_up

    def review(self, elapsed: int, share: float) -> None:
        super().review(elapsed, share)
        episode, width = self.memory
        window = WARM_UP_WINDOW if self._warms_up and share < WARM_UP_SHARE else NEVER
        self.memory = episode._replace(window=min(window, len(episode.rewards))), width

    @staticmethod
    @in_place
    def loop(world: World, agent: Agent, episode: Episode, width: Width) -> None:
        q, behaviour = agent.table, agent.behaviour
        unroll(q, width)
        unroll(behaviour.table, width)
        if episode.exploring:
            world.clock.episode_length = episode.window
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

    It needs no exploring starts, and can learn from a single trajectory that never ends. G is the whole
    return, or with `window=n` at most n rewards and then the estimate. With neither `step` nor `window`
    given, a long run warms up: it uses a window of 20 for its first 64%.
    """
    task = Task(model, options)
    q = task.table(initial, by_action=True)
    episode = _episode(task, q, _counted(visits), False, window)
    behaviour = epsilon_greedy(task, q, epsilon, on_policy=True)
    return train(
        task, _Improvement(task, q, behaviour, step, episode, step is None and window is None), Control
    )


def _from_every_pair(task: Task, q: Floats, counted: int) -> tuple[EpsilonGreedy, Episode]:
    """Greedy episodes that begin at each pair in turn."""
    if task.longest_episode == NEVER:
        task.episode_length = task.long_episode
    episode = _episode(task, q, counted, True, None)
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
    With neither `step` nor `episode_length` given, a long run's first 64% has episodes of at most 20 steps.
    """
    task = Task(model, options)
    q = task.table(initial, by_action=True)
    behaviour, episode = _from_every_pair(task, q, _counted(visits))
    warms_up = step is None and options.get("episode_length") is None
    return train(task, _Improvement(task, q, behaviour, step, episode, warms_up), Control)


class _PolicyIteration(_Improvement):
    def review(self, elapsed: int, share: float) -> None:
        """Improve the policy, and if that changes it, begin to evaluate it afresh."""
        super().review(elapsed, share)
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
    than the one before, and the first policy is uniform. With no `episode_length` given, a long run's first
    64% has episodes of at most 20 steps.
    """
    task = Task(model, options)
    q = task.table(initial, by_action=True)
    behaviour, episode = _from_every_pair(task, q.copy(), START)
    warms_up = options.get("episode_length") is None
    return train(task, _PolicyIteration(task, q, behaviour, Schedule(), episode, warms_up), Control)
