"""How a learner chooses its actions: from a fixed policy, or epsilon-greedily from its action values."""

from typing import Any, NamedTuple, Self

import numpy as np
from numba.extending import overload
from numpy.typing import ArrayLike, NDArray

from bellproof.solvers.bandits.choice import first_best, sample_epsilon_greedy
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.schedules import Schedule, as_schedule, term
from bellproof.solvers.common.streams import Stream
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.learning.aliases import Aliases, draw, new_aliases
from bellproof.solvers.learning.task import Task
from bellproof.solvers.learning.tuning import Rate, exploration
from bellproof.solvers.learning.world import INLINE, World, in_either_world


class Following(NamedTuple):
    """Draw from the probabilities `table[s, a]`."""

    table: Floats
    aliases: Aliases
    actions: NDArray[np.uint32]

    def after(self, elapsed: int) -> Self:
        """The behaviour for the stage that begins then."""
        return self


class EpsilonGreedy(NamedTuple):
    """Be epsilon-greedy in the values `table[s, a]`, as they change."""

    table: Floats
    epsilon: Schedule
    plan: Schedule
    planned: bool
    """Whether epsilon follows the default `plan`. It is then held constant through each stage."""

    def after(self, elapsed: int) -> Self:
        """The behaviour for the stage that begins then."""
        return self._replace(epsilon=Schedule(self.plan(elapsed + 1), 0.0)) if self.planned else self


def following(task: Task, name: str, policy: ArrayLike | None) -> Following:
    """The behaviour that draws from a given policy."""
    table = task.probabilities(name, policy)
    states, actions = np.nonzero(table)
    aliases, outcomes = new_aliases(
        np.searchsorted(states, np.arange(len(table) + 1)), table[states, actions]
    )
    return Following(table, aliases, actions.astype(np.uint32)[outcomes])


def epsilon_greedy(task: Task, q: Floats, epsilon: Rate, *, on_policy: bool) -> EpsilonGreedy:
    """The behaviour that is epsilon-greedy in `q`."""
    plan = exploration(task.budget, on_policy) if epsilon is None else as_schedule("epsilon", epsilon, 1)
    return EpsilonGreedy(q, plan, plan, epsilon is None).after(0)


def _follow(world: Any, behaviour: Any, state: Any) -> Any:
    return behaviour.actions[draw(behaviour.aliases, state, world.stream)]


def _explore_or_exploit(world: Any, behaviour: Any, state: Any) -> Any:
    return _soft_action(behaviour.table[state], behaviour.epsilon, world.clock.elapsed + 1, world.stream)


@kernel(forceinline=True, _nrt=False)
def _soft_action(values: Floats, epsilon: Schedule, n: int, stream: Stream) -> np.uint32:
    return np.uint32(sample_epsilon_greedy(values, term(epsilon, n), stream))


def choose(world: World, behaviour: Following | EpsilonGreedy, state: int) -> int:
    """Draw an action."""
    return int(
        (_follow if isinstance(behaviour, Following) else _explore_or_exploit)(world, behaviour, state)
    )


@overload(choose, jit_options=INLINE, strict=False)
def _choose(world: Any, behaviour: Any, state: Any) -> Any:
    return _follow if behaviour.instance_class is Following else _explore_or_exploit


@in_either_world
def expected_value(world: World, behaviour: EpsilonGreedy, q: Floats, state: int) -> float:
    """The mean of q[state, a] over the next epsilon-greedy choice there."""
    epsilon = term(behaviour.epsilon, world.clock.elapsed + 1)
    return _soft_value(q[state], behaviour.table[state], epsilon)


@kernel(forceinline=True, _nrt=False)
def _soft_value(values: Floats, guide: Floats, epsilon: float) -> float:
    """(1 - epsilon) values[the guide's best action] + epsilon (the mean of the available values)."""
    total, count = 0.0, 0
    for action in range(len(values)):
        if values[action] > -np.inf:
            total, count = total + values[action], count + 1
    return (1 - epsilon) * values[np.uint64(first_best(guide))] + epsilon / count * total
