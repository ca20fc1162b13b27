"""A learner's memory, and what it does between the stages of a run."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bellproof.solvers.common.schedules import Schedule, as_schedule, term
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.learning.behaviour import EpsilonGreedy
from bellproof.solvers.learning.greedy import finishing_policy
from bellproof.solvers.learning.task import Task
from bellproof.solvers.learning.tuning import FIRST_DELAY, Rate, Tuner
from bellproof.solvers.learning.updates import each_step, td_step
from bellproof.solvers.learning.world import World, in_either_world

Fields = dict[str, NDArray[Any]]
Width = tuple[int, ...]
Terms = tuple[float, ...]
"""A `Schedule` as a plain tuple, which Python hands to compiled code much faster."""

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
        on_policy = isinstance(behaviour, EpsilonGreedy) and behaviour.on_policy
        self.optimistic = table.ndim == 2 and (on_policy or not self.maximises)
        """Whether it learns the values of its own changing policy, and so needs a high first guess."""
        self.staged = step is None or (isinstance(behaviour, EpsilonGreedy) and behaviour.held)
        """Whether `review` has anything to do."""
        if step is None:
            drains = table.ndim == 2 and not self.optimistic
            self.tuner = Tuner(task.discount, table, self.longest_delay, forgets=on_policy, drains=drains)
            step = Schedule(delay=FIRST_DELAY)
        terms = tuple(as_schedule("step", step, 1))
        self.agent = Agent(table, visits, np.zeros(table.shape), behaviour, terms, task.discount)
        self.memory = memory

    def begin_at(self, value: float) -> None:
        """Add to the first guess, before any step."""
        self.agent.table[:] += value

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
        """The arrays of the result that aren't derived from others. `estimates` are the learner's own."""
        table = self.estimates()
        fields = {"estimates": table, "visits": self.agent.visits}
        if table.ndim == 1:
            return fields
        if task.discount < 1 or task.n_actions == 1:
            return fields | {"policy": self.preferences().argmax(axis=1)}
        return fields | {"policy": finishing_policy(self.preferences(), table, *world.moves())}
