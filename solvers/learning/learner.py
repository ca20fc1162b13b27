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

from bellproof.solvers.common.compiled import inlined
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.runs import spread
from bellproof.solvers.common.schedules import Schedule, as_schedule, term
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.estimation.mean import Diverged
from bellproof.solvers.learning.behaviour import Folded, Following
from bellproof.solvers.learning.chains import check_totals
from bellproof.solvers.learning.environment import Environment
from bellproof.solvers.learning.greedy import finishing_policy
from bellproof.solvers.learning.results import Curve
from bellproof.solvers.learning.task import Task
from bellproof.solvers.learning.tuning import Rate, Tuner, stage_ends
from bellproof.solvers.learning.world import World, in_either_world, run

Fields = dict[str, NDArray[Any]]
Width = tuple[int, ...]
Result = TypeVar("Result")

SLICE_SECONDS = 0.05
UNROLLED = range(4, 9)


class Agent(NamedTuple):
    """What every loop works on. `table` and `visits` are [s] for evaluation, and [s, a] for control."""

    table: Floats
    visits: Ints
    forgotten: Floats
    """The part of `visits` that doesn't count toward the n of `step`."""
    behaviour: Any
    step: Schedule
    discount: float


@in_either_world
def visit(agent: Agent, cell: int) -> float:
    """Count a visit to a state s or a pair s*A + a, and return the size of its step."""
    scale, power, delay, floor = agent.step  # Python hands over plain numbers much faster than a named tuple
    return _visit(agent.visits, agent.forgotten, cell, scale, power, delay, floor)


@inlined
def _visit(
    visits: Ints, forgotten: Floats, cell: int, scale: float, power: float, delay: float, floor: float
) -> float:
    at = np.uint64(cell)
    visits.flat[at] += 1
    return term(Schedule(scale, power, delay, floor), visits.flat[at] - forgotten.flat[at])


def width_of(task: Task) -> Width:
    """A tuple with an entry for each action, or an empty one where unrolling would gain little."""
    return (0,) * task.n_actions if task.n_actions in UNROLLED else ()


@in_either_world
def unroll(table: Floats, width: Width) -> None:
    """Tell the compiler how long the table's rows are, which a tuple's type can say and an array's can't.

    A loop over a few actions costs more to set up than to run. The price is a compilation for each width.
    """
    if len(width) and table.shape[1] != len(width):
        raise AssertionError


class Learner:
    """One algorithm's `loop(world, agent, *memory)`, and all that it remembers between calls."""

    loop: ClassVar[Any]
    forgets: ClassVar[bool] = False
    drains: ClassVar[bool] = False
    """Two choices of the default steps; see `Tuner`."""
    can_diverge: ClassVar[bool] = False

    def __init__(self, task: Task, table: Floats, behaviour: Any, step: Rate, *memory: Any) -> None:
        visits = np.zeros(table.shape, np.int64)
        self.tuner = None
        if step is None:
            self.tuner = Tuner(task.discount, table, forgets=self.forgets, drains=self.drains)
            rates = self.tuner.rates
        else:
            rates = as_schedule("step", step, 1), task.discount
        self.agent, self.memory = Agent(table, visits, np.zeros(table.shape), behaviour, *rates), memory

    def review(self, elapsed: int, share: float) -> None:
        """Called between stages, when that share of the run is done."""
        self.agent = self.agent._replace(behaviour=self.agent.behaviour.after(elapsed))
        if self.tuner:
            step, discount = self.tuner.review(
                self.estimates(), self.agent.visits, self.agent.forgotten, share
            )
            self.agent = self.agent._replace(step=step, discount=discount)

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
    runs = [fields for block in blocks for fields in block]
    fields = runs[0] if task.single else {name: np.stack([each[name] for each in runs]) for name in runs[0]}
    unvisited = np.argwhere(fields.pop("unvisited"))
    recorded = [fields.pop(name) for name in ("steps", "episodes", "estimates", "returns")]
    curve = Curve(task.unit, *recorded) if task.record else None
    return result(**fields, unvisited=unvisited if unvisited.shape[1] > 1 else unvisited[:, 0], curve=curve)


def _train_block(task: Task, learner: Learner, runs: range, progress: Progress) -> list[Fields]:
    with np.errstate(over="ignore", invalid="ignore"):  # overflow is reported once, when a run ends
        return [
            _train_run(task, learner if task.single else copy.deepcopy(learner), task.world(index), progress)
            for index in runs
        ]


def _train_run(task: Task, learner: Learner, world: World, progress: Progress) -> Fields:
    clock, usable = world.clock, np.isfinite(learner.agent.table)
    first = learner.agent.table[usable]
    points = {task.budget * (k + 1) // task.record for k in range(task.record)}
    reviews = stage_ends(task.budget, task.available.size if task.unit == "steps" else task.n_states**0.5)
    pace = _Pace(task, learner, world, progress)
    steps, episodes, estimates, totals = [], [0], [], []
    for stop in sorted({*points, *reviews, task.budget}):
        pace.learn_until(stop)
        if stop in points:
            steps.append(clock.steps)
            episodes.append(clock.episodes)
            estimates.append(task.sign * learner.estimates())
            totals.append(task.sign * clock.finished_reward)
            clock.finished_reward = 0.0
        if stop in reviews:
            learner.review(stop, stop / task.budget)
    _check_settled(task, learner, world, first, learner.estimates()[usable])
    if task.discount == 1 and isinstance(world, Environment) and not world.has_terminated():
        message = "No episode terminated, so at discount 1 the values may be growing without limit."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    unvisited = learner.agent.visits == 0
    unvisited &= task.available if unvisited.ndim == 2 else True
    unvisited[world.terminal_states()] = False
    return learner.fields(task, world) | {
        "unvisited": unvisited,
        "steps": np.array(steps),
        "episodes": np.array(episodes[1:]),
        "estimates": np.array(estimates),
        "returns": np.array(totals) / np.diff(episodes),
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
        clock.last_elapsed = stop
        while self._elapsed < stop:
            clock.last_step = clock.steps + self._slice
            began = time.perf_counter()
            run(learner.loop, self._world, learner.agent, *learner.memory)
            before, self._elapsed = self._elapsed, int(clock.elapsed)
            if time.perf_counter() - began > SLICE_SECONDS:
                self._slice = max(self._slice // 2, 16)
            elif self._elapsed < stop:
                self._slice *= 2
            self._progress.advance(self._elapsed - before)
