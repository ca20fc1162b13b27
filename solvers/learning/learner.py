"""A learner's memory, and the training of it: stages, slices, curves and runs."""

import copy
import functools
import math
import time
import warnings
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.runs import spread
from bellproof.solvers.common.schedules import Schedule, as_schedule, term
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.estimation.mean import Diverged
from bellproof.solvers.learning.behaviour import EpsilonGreedy, Folded, Following
from bellproof.solvers.learning.chains import check_totals
from bellproof.solvers.learning.environment import Environment
from bellproof.solvers.learning.greedy import finishing_policy
from bellproof.solvers.learning.results import Curve
from bellproof.solvers.learning.task import Task
from bellproof.solvers.learning.tuning import FIRST_DELAY, Rate, Tuner, stage_ends
from bellproof.solvers.learning.updates import each_step, td_step
from bellproof.solvers.learning.world import World, in_either_world, run

Fields = dict[str, NDArray[Any]]
Width = tuple[int, ...]
Terms = tuple[float, ...]
"""A `Schedule` as a plain tuple, which Python hands to compiled code much faster."""
Result = TypeVar("Result")

SLICE_SECONDS = 0.05
UNROLLED = range(4, 9)


class Agent(NamedTuple):
    """What every loop works on. The arrays are [s, a] for control and [s] for evaluation, where a loop
    sees `table` as [s, 1]."""

    table: Floats
    visits: Ints
    forgotten: Floats
    """The part of `visits` that doesn't count toward the n of `step`."""
    behaviour: Any
    step: Terms
    discount: float


@each_step
def visit(visits: Ints, forgotten: Floats, step: Terms, cell: int) -> float:
    """Count a visit to the pair s*A + a, and return the size of its step."""
    at = np.uint64(cell)
    visits.flat[at] += 1
    return term(Schedule(*step), visits.flat[at] - forgotten.flat[at])


@each_step
def td_learn(
    q: Floats,
    visits: Ints,
    forgotten: Floats,
    step: Terms,
    discount: float,
    s: int,
    a: int,
    reward: float,
    next_value: float,
    terminated: bool,
) -> None:
    """Count the visit, and move q[s, a] toward reward + discount next_value."""
    size = visit(visits, forgotten, step, s * q.shape[1] + a)
    q[s, a] = td_step(q[s, a], reward, next_value, terminated, size, discount)


def width_of(table: Floats) -> Width:
    """A tuple with an entry for each of the table's columns, or none where unrolling would gain little."""
    return (0,) if table.ndim == 1 else (0,) * table.shape[1] * (table.shape[1] in UNROLLED)


@in_either_world
def unroll(agent: Agent, width: Width) -> None:
    """Tell the compiler how long the tables' rows are, which a tuple's type can say and an array's can't.

    A loop over a few actions costs more to set up than to run. The price is a compilation for each width.
    """
    if len(width) and agent.table.shape[1] != len(width):
        raise AssertionError
    if len(width) > 1 and agent.behaviour.table.shape[1] != len(width):
        raise AssertionError


class Learner:
    """One algorithm's `loop(world, agent, *memory)`, and all that it remembers between calls."""

    loop: ClassVar[Any]
    maximises: ClassVar[bool] = True
    """Whether its targets take the best action, when the behaviour isn't on-policy."""
    longest_delay: ClassVar[float] = 32.0
    """For `Tuner`. Large payoffs put the first guess far off, and one-step targets are slow to forget it."""
    can_diverge: ClassVar[bool] = False

    def __init__(self, task: Task, table: Floats, behaviour: Any, step: Rate, *memory: Any) -> None:
        visits = np.zeros(table.shape, np.int64)
        self.tuner = None
        if step is None:
            on_policy = isinstance(behaviour, EpsilonGreedy) and behaviour.on_policy
            drains = self.maximises and table.ndim == 2 and not on_policy
            self.tuner = Tuner(task.discount, table, self.longest_delay, forgets=on_policy, drains=drains)
            step = Schedule(delay=FIRST_DELAY)
        terms = tuple(as_schedule("step", step, 1))
        self.agent = Agent(table, visits, np.zeros(table.shape), behaviour, terms, task.discount)
        self.memory = memory

    def review(self, elapsed: int, share: float) -> None:
        """Called between stages, when that share of the run is done."""
        if isinstance(self.agent.behaviour, EpsilonGreedy):
            self.agent = self.agent._replace(behaviour=self.agent.behaviour.after(elapsed))
        if self.tuner:
            step, discount = self.tuner.review(
                self.estimates(), self.agent.visits, self.agent.forgotten, share
            )
            self.agent = self.agent._replace(step=tuple(step), discount=discount)

    def estimates(self) -> Floats:
        """The learned table as it stands."""
        return self.agent.table

    def preferences(self) -> Floats:
        """The table [s, a] in which the final policy is greedy."""
        return self.estimates()

    def fields(self, task: Task, world: World) -> Fields:
        """The arrays of the result, but for `unvisited` and `curve`."""
        table, visits = task.sign * self.estimates() + 0.0, self.agent.visits
        if table.ndim == 1:
            return {"values": table, "visits": visits}
        if task.discount < 1 or task.n_actions == 1:
            policy = self.preferences().argmax(axis=1)
        else:
            policy = finishing_policy(self.preferences(), self.estimates(), *world.moves())
        return {
            "q": table,
            "values": table[np.arange(len(table)), policy],
            "policy": policy,
            "visits": visits,
        }


def train(task: Task, learner: Learner, result: Callable[..., Result]) -> Result:
    """Run the learner, or a copy of it for each run, and gather what it learned."""
    table, behaviour = learner.agent.table, learner.agent.behaviour
    task.simulate(behaviour.table if isinstance(behaviour, Folded) else None)
    if task.model is not None and task.discount == 1:
        taken = behaviour.table > 0 if isinstance(behaviour, Following | Folded) else task.available
        check_totals(task.model, taken, optimising=table.ndim == 2)
    long_runs = task.model is None or task.unit == "episodes"
    blocks = spread(
        functools.partial(_train_block, task, learner),
        task.runs,
        block=1 if long_runs else math.ceil(10**6 / max(task.budget, 10**5)),
        n_jobs=task.n_jobs,
        description="Learning",
        total=task.runs * task.budget,
    )
    parts = list(blocks)
    fields = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    if task.single:
        fields = {name: array[0] for name, array in fields.items()}
    unvisited = np.argwhere(fields.pop("unvisited"))
    recorded = [fields.pop(name) for name in ("steps", "episodes", "estimates", "returns")]
    curve = Curve(task.unit, *recorded) if task.record else None
    return result(**fields, unvisited=unvisited if unvisited.shape[1] > 1 else unvisited[:, 0], curve=curve)


def _train_block(task: Task, learner: Learner, runs: range, progress: Progress) -> Fields:
    with np.errstate(over="ignore", invalid="ignore"):  # overflow is reported once, when a run ends
        done = [
            _train_run(task, learner if task.single else copy.deepcopy(learner), task.world(index), progress)
            for index in runs
        ]
    return {name: np.array([fields[name] for fields in done]) for name in done[0]}


def _train_run(task: Task, learner: Learner, world: World, progress: Progress) -> Fields:
    clock, usable = world.clock, np.isfinite(learner.agent.table)
    first = learner.agent.table[usable]
    points = {task.budget * (k + 1) // task.record for k in range(task.record)}
    reviews = stage_ends(task.budget, task.available.size if task.unit == "steps" else task.n_states**0.5)
    pace = _Pace(task, learner, world, progress)
    (steps, episodes), totals = np.zeros((2, task.record), np.int64), np.zeros(task.record)
    estimates, k = np.zeros((task.record, *usable.shape)), 0
    for stop in sorted({*points, *reviews, task.budget}):
        pace.learn_until(stop)
        if stop in points:
            steps[k], episodes[k], totals[k] = clock.steps, clock.episodes, task.sign * clock.finished_reward
            estimates[k] = task.sign * learner.estimates()
            clock.finished_reward, k = 0.0, k + 1
        if stop in reviews:
            learner.review(stop, stop / task.budget)
    _check_settled(task, learner, world, first, learner.estimates()[usable])
    if task.discount == 1 and isinstance(world, Environment) and not world.ends:
        message = "No episode terminated, so at discount 1 the values may be growing without limit."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    unvisited = learner.agent.visits == 0
    unvisited &= task.available if unvisited.ndim == 2 else True
    ends = world.terminal_states()  # an environment may also go on from a state in which it has ended
    unvisited[ends[~learner.agent.visits.reshape(task.n_states, -1)[ends].any(axis=1)]] = False
    return learner.fields(task, world) | {
        "unvisited": unvisited,
        "steps": steps,
        "episodes": episodes,
        "estimates": estimates,
        "returns": totals / np.diff(episodes, prepend=0),
    }


def _check_settled(task: Task, learner: Learner, world: World, first: Floats, last: Floats) -> None:
    """Refuse estimates far beyond any return.

    A step of at most 1 averages an estimate with its target, so it stays within the first guess plus the
    largest payoff times the horizon. Only a step that multiplies a trace can overshoot, and run away.
    """
    if not np.isfinite(last).all():
        raise Diverged("The estimates overflowed; use smaller steps, or scale the payoffs down.")
    horizon = min(world.clock.steps, 1 / (1 - task.discount) if task.discount < 1 else math.inf)
    limit, largest = np.abs(first).max() + horizon * world.largest_reward(), np.abs(last).max()
    if learner.can_diverge and largest > 2 * limit:
        raise Diverged(
            f"The estimates diverged: one has size {largest:.3g}, and no return here exceeds {limit:.3g}. "
            "Use a smaller step or lam, or leave step out."
        )


class _Pace:
    """Runs the loop in slices short enough for Ctrl-C and the progress bar. They don't change the numbers."""

    def __init__(self, task: Task, learner: Learner, world: World, progress: Progress) -> None:
        self._learner, self._world, self._progress = learner, world, progress
        self._slice, self._elapsed = 256 if task.model is None else 16384, 0

    def learn_until(self, stop: int) -> None:
        clock, learner = self._world.clock, self._learner
        clock.last_elapsed, table = stop, learner.agent.table
        agent = learner.agent._replace(table=table.reshape(len(table), -1))
        while self._elapsed < stop:
            clock.last_step = clock.steps + self._slice
            began = time.perf_counter()
            run(learner.loop, self._world, agent, *learner.memory)
            before, self._elapsed = self._elapsed, int(clock.elapsed)
            if time.perf_counter() - began > SLICE_SECONDS:
                self._slice = max(self._slice // 2, 16)
            elif self._elapsed < stop:
                self._slice *= 2
            self._progress.advance(self._elapsed - before)
