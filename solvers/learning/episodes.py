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
from bellproof.solvers.learning.behaviour import (
    Behaviour,
    Folded,
    choose_ahead,
    chosen,
    epsilon_greedy,
    state_value,
)
from bellproof.solvers.learning.learner import Agent, Learner, Width, unroll, visit, width_of
from bellproof.solvers.learning.results import Control, Prediction
from bellproof.solvers.learning.task import Options, Task
from bellproof.solvers.learning.training import train
from bellproof.solvers.learning.tuning import LAST_ROUND, Rate
from bellproof.solvers.learning.updates import best_value, each_step, td_target
from bellproof.solvers.learning.world import NEVER, NO_ACTION, World, act, exploring_start, running

EVERY, FIRST, START = range(3)
"""Which visits of an episode count: all, the first to each cell, or only the one that began it."""
MAX_WINDOW = 10**7
GREEDY_SHARE, WARM_UP_SHARE = 0.4, 0.64
LOST_AFTER = 1000
STEPS, COUNTED, SERIAL, LOST, ENDED = range(5)


class Episode(NamedTuple):
    """The steps since the last update."""

    counted: int
    exploring: bool
    cuts_loops: bool
    """Whether the window closes when a cell is visited again."""
    cuts_exploration: bool
    """Whether it closes before an action that isn't greedy, which favours the greedy policy's values."""
    tally: Ints
    """The window's STEPS, visits COUNTED and SERIAL number, and how many windows were LOST (cut, or long)
    and how many ENDED by termination."""
    rewards: Floats
    """As long as the window."""
    cells: Ints
    times: Ints
    """Where in the flat table, and when, each visit that counts was."""
    seen: Ints
    """The serial number of each cell's last window."""


@each_step
def _note(tally: Ints, cells: Ints, times: Ints, seen: Ints, counted: int, cell: int) -> bool:
    """Add a visit, and say whether the window already has one to that cell."""
    at = np.uint64(cell)
    t, n, repeat = tally[STEPS], tally[COUNTED], seen[at] == tally[SERIAL]
    cells[np.uint64(n)], times[np.uint64(n)], seen[at] = cell, t, tally[SERIAL]
    counts = not repeat if counted == FIRST else counted == EVERY or t == 0
    tally[STEPS], tally[COUNTED] = t + 1, n + counts
    return repeat


@each_step
def _learn_from(record: Any, learned: Any, plain_mean: bool, last_value: float, terminated: bool) -> None:
    """Go back through the episode, moving each counted cell toward its return G = reward + discount G'."""
    (tally, returns, cells, times), (q, visits, forgotten, schedule, discount) = record, learned
    G = 0.0 if terminated else last_value
    for t in range(tally[STEPS] - 1, -1, -1):
        G = returns[np.uint64(t)] = td_target(returns[np.uint64(t)], G, False, discount)
    for k in range(tally[COUNTED] - 1, -1, -1):
        cell, t = np.uint64(cells[np.uint64(k)]), times[np.uint64(k)]
        step = visit(visits, forgotten, schedule, np.int64(cell))
        q.flat[cell] = move_toward(q.flat[cell], returns[np.uint64(t)], step)
        if plain_mean and not terminated:  # a return counts only for the part that was observed
            forgotten.flat[cell] += discount ** (tally[STEPS] - t)
    tally[LOST] += (not terminated) | (tally[STEPS] > LOST_AFTER)
    tally[ENDED] += terminated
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
    if task.unit == "steps":
        steps = min(steps, task.budget + 1)
    tally, cells, times = (np.zeros(n, np.int64) for n in (5, steps, steps))
    return Episode(
        counted, exploring, False, False, tally, np.zeros(steps), cells, times, np.full(table.size, -1)
    )


def _counted(visits: str) -> int:
    return FIRST if validate.choice("visits", visits, ("first", "every")) == "first" else EVERY


class _MonteCarlo(Learner):
    """If it `warms_up`, a return is cut early in the run where it comes back to a pair, or explores.

    Whole returns can hold a bad first policy for millions of steps. The episodes of a policy that is lost are
    long, and say little, and later blunders make the way to a goal look worse than going nowhere. A greedy
    episode that keeps reaching new pairs is never cut, however late it pays. While no episode has terminated
    there are no whole returns to go over to, and loops are still cut.

    An estimate can stand for the rest of a return only if states are Markov. Where that isn't known, nothing
    is cut until an episode has been lost, and the warm-up always ends.
    """

    longest_delay = 4.0

    def __init__(
        self, task: Task, q: Floats, behaviour: Behaviour, step: Rate, episode: Episode, warms_up: bool
    ) -> None:
        super().__init__(task, q, behaviour, step, episode, width_of(q))
        self._warms_up, self._markov = warms_up and bool(task.reviews), task.markov
        self._decide_cuts(0.0)

    def review(self, elapsed: int, share: float) -> None:
        super().review(elapsed, share)
        self._decide_cuts(share)

    def _decide_cuts(self, share: float) -> None:
        episode, width = self.memory
        may_cut = self._warms_up and bool(self._markov or episode.tally[LOST] > 0)
        endless = self._markov and bool(episode.tally[ENDED] < 1)
        loops = may_cut and (share < WARM_UP_SHARE or endless)
        exploration = may_cut and share < GREEDY_SHARE and not episode.exploring
        self.memory = episode._replace(cuts_loops=loops, cuts_exploration=exploration), width

    @staticmethod
    @in_place
    def loop(world: World, agent: Agent, episode: Episode, width: Width) -> None:
        (q, visits, forgotten, behaviour, step, discount), clock = agent, world.clock
        counted, exploring, cuts_loops, cuts_exploration, tally, rewards, cells, times, seen = episode
        # Python hands plain tuples to compiled code much faster than named ones.
        record, learned = (tally, rewards, cells, times), (q, visits, forgotten, step, discount)
        plain_mean = visits.ndim == 1 or counted == START
        unroll(agent, width)
        while running(world):
            a = exploring_start(world) if exploring and clock.age == 0 else chosen(behaviour, world)
            t, clock.action = tally[STEPS], NO_ACTION
            repeat = _note(tally, cells, times, seen, counted, clock.state * q.shape[1] + a)
            closes = (repeat and cuts_loops) or t + 1 >= len(rewards)
            if exploring:  # the episode ends with its window
                clock.episode_length = 0 if closes else len(rewards)
            rewards[t], after, terminated, truncated = act(world, a)
            if cuts_exploration:
                closes = q[after, choose_ahead(behaviour, world, after)] < best_value(q, after) or closes
            if closes or terminated or truncated:
                _learn_from(record, learned, plain_mean, state_value(behaviour, world, q, after), terminated)


def monte_carlo(
    model: Any,
    policy: ArrayLike | None = None,
    *,
    visits: str = "first",
    step: Rate = None,
    window: int | None = None,
    initial: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Prediction:
    """V(s) = the mean of the returns from the "first" visit to s in each episode, or from "every" visit.

    The policy is policy[s] or policy[s, a], and by default uniform over the available actions.
    """
    task = Task(model, options)
    values = task.table(initial, step, by_action=False)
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
    initial: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Control:
    """Epsilon-greedy Monte Carlo control: Q(s, a) += step (G - Q(s, a)) after each episode or window.

    It needs no exploring starts, and can learn from a single trajectory that never ends. G is the whole
    return, or with `window=n` at most n rewards and then the estimate. With neither `step` nor `window`
    given, a long run warms up: a window also closes before an action that isn't greedy, in the first 40% of
    the run, and when a pair is visited again, in the first 64% or until an episode has terminated.
    """
    task = Task(model, options)
    q = task.table(initial, step, by_action=True)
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
    initial: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Control:
    """Monte Carlo control with exploring starts: begin at each pair in turn, then act greedily.

    After each episode, Q(s, a) += step (G - Q(s, a)) for the pairs visited, and the policy follows Q.
    With neither `step` nor `episode_length` given, a long run cuts loops as `monte_carlo_control` does.
    """
    task = Task(model, options)
    q = task.table(initial, step, by_action=True)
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
    model: Any, *, initial: ArrayLike | None = None, **options: Unpack[Options]
) -> Control:
    """Naive policy iteration: Q(s, a) is the mean return of episodes that begin at (s, a), and of no others.

    The policy is held fixed for a round of evaluation and then made greedy. Each round is a quarter longer
    than the one before, and the first policy is uniform. With no `episode_length` given, a long run cuts
    loops as `monte_carlo_control` does.
    """
    task = Task(model, options)
    q = task.table(initial, None, by_action=True)
    behaviour, episode = _from_every_pair(task, q.copy(), START)
    warms_up = options.get("episode_length") is None
    learner = _PolicyIteration(task, q, behaviour, Schedule(), episode, warms_up)
    learner.staged = True
    return train(task, learner, Control)
