"""Monte Carlo evaluation and control: estimates move toward whole returns.

An episode that is truncated, or outlasts the `window`, is completed with the estimate where it stopped.
"""

from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import in_place
from bellproof.solvers.common.schedules import Schedule
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.estimation.mean import move_toward
from bellproof.solvers.learning.behaviour import Behaviour, Folded, choose, epsilon_greedy, state_value
from bellproof.solvers.learning.learner import Agent, Learner, Width, train, unroll, visit, width_of
from bellproof.solvers.learning.results import Control, Prediction
from bellproof.solvers.learning.task import Options, Task
from bellproof.solvers.learning.tuning import LAST_ROUND, Rate
from bellproof.solvers.learning.updates import each_step, td_target
from bellproof.solvers.learning.world import NEVER, World, act, exploring_start, running

EVERY, FIRST, START = range(3)
"""Which visits of an episode count: all, the first to each cell, or only the one that began it."""
MAX_WINDOW = 10**7
WARM_UP_SHARE = 0.64
LOST_AFTER = 1000
STEPS, COUNTED, SERIAL, LOST = range(4)


class Episode(NamedTuple):
    """The steps since the last update."""

    counted: int
    exploring: bool
    cuts_loops: bool
    """Whether the window closes when a cell is visited again."""
    tally: Ints
    """The window's STEPS, visits COUNTED and SERIAL number, and how many windows were LOST: cut, or long."""
    rewards: Floats
    """As long as the window."""
    cells: Ints
    times: Ints
    """Where in the flat table, and when, each visit that counts was."""
    seen: Ints
    """The serial number of each cell's last window."""


@each_step
def _note(episode: Episode, cell: int) -> bool:
    """Add a visit, and say whether it closes the window."""
    tally, at = episode.tally, np.uint64(cell)
    t, n, repeat = tally[STEPS], tally[COUNTED], episode.seen[at] == tally[SERIAL]
    episode.cells[np.uint64(n)], episode.times[np.uint64(n)], episode.seen[at] = cell, t, tally[SERIAL]
    counts = not repeat if episode.counted == FIRST else episode.counted == EVERY or t == 0
    tally[STEPS], tally[COUNTED] = t + 1, n + counts
    return (t + 1 >= len(episode.rewards)) | (repeat & episode.cuts_loops)


@each_step
def _learn_from(episode: Episode, agent: Agent, last_value: float, terminated: bool) -> None:
    """Go back through the episode, moving each counted cell toward its return G = reward + discount G'."""
    tally, returns = episode.tally, episode.rewards
    plain_mean = agent.visits.ndim == 1 or episode.counted == START
    G = 0.0 if terminated else last_value
    for t in range(tally[STEPS] - 1, -1, -1):
        G = returns[np.uint64(t)] = td_target(returns[np.uint64(t)], G, False, agent.discount)
    for k in range(tally[COUNTED] - 1, -1, -1):
        cell, t = np.uint64(episode.cells[np.uint64(k)]), episode.times[np.uint64(k)]
        G = returns[np.uint64(t)]
        step = visit(agent.visits, agent.forgotten, agent.step, np.int64(cell))
        agent.table.flat[cell] = move_toward(agent.table.flat[cell], G, step)
        if plain_mean and not terminated:  # a return counts only for the part that was observed
            agent.forgotten.flat[cell] += agent.discount ** (tally[STEPS] - t)
    tally[LOST] += (not terminated) | (tally[STEPS] > LOST_AFTER)
    tally[STEPS] = tally[COUNTED] = 0
    tally[SERIAL] += 1


def _episode(task: Task, table: Floats, counted: int, exploring: bool, window: int | None) -> Episode:
    """Room for a whole episode, unless a `window` is given, or episodes might never end."""
    if window is not None:
        steps = validate.count("window", window, 1, MAX_WINDOW)
    elif task.longest_episode < NEVER:
        steps = min(task.longest_episode, 10**6)
    else:
        steps = min(max(task.long_episode, task.budget // 20), 10**6)
    tally, cells, times = (np.zeros(n, np.int64) for n in (4, steps, steps))
    return Episode(counted, exploring, False, tally, np.zeros(steps), cells, times, np.full(table.size, -1))


def _counted(visits: str) -> int:
    return FIRST if validate.choice("visits", visits, ("first", "every")) == "first" else EVERY


class _MonteCarlo(Learner):
    """If it `warms_up`, an episode that comes back to a pair early in the run is cut there.

    Whole returns can hold a bad first policy for millions of steps, since the episodes of a policy that is
    lost are long, and say little. One that keeps reaching new pairs is never cut, however late it pays.
    An estimate can stand for the rest of a return only if states are Markov, so where that isn't
    known, nothing is cut until an episode has been lost.
    """

    longest_delay = 4.0

    def __init__(
        self, task: Task, q: Floats, behaviour: Behaviour, step: Rate, episode: Episode, warms_up: bool
    ) -> None:
        super().__init__(task, q, behaviour, step, episode, width_of(q))
        self._warms_up, self._markov = warms_up, task.markov

    def review(self, elapsed: int, share: float) -> None:
        super().review(elapsed, share)
        episode, width = self.memory
        cuts = self._warms_up and share < WARM_UP_SHARE and (self._markov or episode.tally[LOST] > 0)
        self.memory = episode._replace(cuts_loops=bool(cuts)), width

    @staticmethod
    @in_place
    def loop(world: World, agent: Agent, episode: Episode, width: Width) -> None:
        q, behaviour, clock = agent.table, agent.behaviour, world.clock
        unroll(agent, width)
        while running(world):
            if episode.exploring and clock.age == 0:
                a = exploring_start(world)
            else:
                a = choose(behaviour, world, clock.state)
            t = np.uint64(episode.tally[STEPS])
            closes = _note(episode, clock.state * q.shape[1] + a)
            if episode.exploring:  # the episode ends with its window
                clock.episode_length = 0 if closes else NEVER
            episode.rewards[t], after, terminated, truncated = act(world, a)
            if closes or terminated or truncated:
                _learn_from(episode, agent, state_value(behaviour, world, q, after), terminated)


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
    behaviour, step = Folded(task.probabilities("policy", policy)), Schedule() if step is None else step
    return train(task, _MonteCarlo(task, values, behaviour, step, episode, False), Prediction)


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
    given, a long run warms up: in its first 64%, a window also closes when a pair is visited again.
    """
    task = Task(model, options)
    q = task.table(initial, by_action=True)
    episode = _episode(task, q, _counted(visits), False, window)
    behaviour = epsilon_greedy(task, q, epsilon, on_policy=True)
    warms_up = step is None and window is None
    return train(task, _MonteCarlo(task, q, behaviour, step, episode, warms_up), Control)


def _from_every_pair(task: Task, q: Floats, counted: int) -> tuple[Behaviour, Episode]:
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
    With neither `step` nor `episode_length` given, a long run warms up as `monte_carlo_control` does.
    """
    task = Task(model, options)
    q = task.table(initial, by_action=True)
    behaviour, episode = _from_every_pair(task, q, _counted(visits))
    warms_up = step is None and options.get("episode_length") is None
    return train(task, _MonteCarlo(task, q, behaviour, step, episode, warms_up), Control)


class _PolicyIteration(_MonteCarlo):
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
    than the one before, and the first policy is uniform. With no `episode_length` given, a long run warms up
    as `monte_carlo_control` does.
    """
    task = Task(model, options)
    q = task.table(initial, by_action=True)
    behaviour, episode = _from_every_pair(task, q.copy(), START)
    warms_up = options.get("episode_length") is None
    return train(task, _PolicyIteration(task, q, behaviour, Schedule(), episode, warms_up), Control)
