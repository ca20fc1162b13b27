"""How a learner chooses its actions: from a fixed policy, or epsilon-greedily from its action values."""

from typing import Any, NamedTuple, Self

import numpy as np
from numba.extending import overload
from numpy.typing import ArrayLike, NDArray

from bellproof.solvers.bandits.choice import sample_epsilon_greedy
from bellproof.solvers.common.compiled import inlined
from bellproof.solvers.common.schedules import Schedule, as_schedule
from bellproof.solvers.common.streams import Stream
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.learning.aliases import Aliases, draw, new_aliases
from bellproof.solvers.learning.task import Task
from bellproof.solvers.learning.tuning import Rate, exploration
from bellproof.solvers.learning.world import INLINE, World, in_either_world, rate


class Following(NamedTuple):
    """Draw from the probabilities `table[s, a]`."""

    table: Floats
    aliases: Aliases
    actions: NDArray[np.uint32]

    def after(self, elapsed: int) -> Self:
        """The behaviour for the stage that begins then."""
        return self


class Folded(NamedTuple):
    """Leave the probabilities `table[s, a]` to the simulator, whose one action is to follow them."""

    table: Floats

    def after(self, elapsed: int) -> Self:
        """The behaviour for the stage that begins then."""
        return self


class EpsilonGreedy(NamedTuple):
    """Be epsilon-greedy in the values `table[s, a]`, as they change."""

    table: Floats
    shares: Floats
    """1 / the number of available actions, [s]."""
    epsilon: Schedule
    plan: Schedule
    planned: bool
    """Whether epsilon follows the default `plan`. It is then held constant through each stage."""

    def after(self, elapsed: int) -> Self:
        """The behaviour for the stage that begins then."""
        return self._replace(epsilon=Schedule(rate(self.plan, elapsed + 1), 0.0)) if self.planned else self


def following(task: Task, name: str, policy: ArrayLike | None) -> Following:
    """The behaviour that draws from a given policy."""
    table = task.probabilities(name, policy)
    states, actions = np.nonzero(table)
    aliases, outcomes = new_aliases(
        np.searchsorted(states, np.arange(len(table) + 1)), table[states, actions]
    )
    return Following(table, aliases, actions.astype(np.uint32)[outcomes])


def evaluated(task: Task, policy: ArrayLike | None) -> Following | Folded:
    """The behaviour of a learner of state values, which needn't know what action was taken."""
    if task.model is None:
        return following(task, "policy", policy)
    return Folded(task.probabilities("policy", policy))


def epsilon_greedy(task: Task, q: Floats, epsilon: Rate, *, on_policy: bool) -> EpsilonGreedy:
    """The behaviour that is epsilon-greedy in `q`."""
    plan = exploration(task.budget, on_policy) if epsilon is None else as_schedule("epsilon", epsilon, 1)
    return EpsilonGreedy(q, 1 / task.available.sum(axis=1), plan, plan, epsilon is None).after(0)


def _follow(world: Any, behaviour: Any, state: Any) -> Any:
    return behaviour.actions[draw(behaviour.aliases, state, world.stream)]


def _explore_or_exploit(world: Any, behaviour: Any, state: Any) -> Any:
    epsilon = rate(behaviour.epsilon, world.clock.elapsed + 1)
    return _soft_action(behaviour.table[state], epsilon, world.stream)


@inlined
def _soft_action(values: Floats, epsilon: float, stream: Stream) -> np.uint32:
    return np.uint32(sample_epsilon_greedy(values, epsilon, stream))


_CHOICES: dict[type, Any] = {
    Following: _follow,
    Folded: lambda world, behaviour, state: 0,
    EpsilonGreedy: _explore_or_exploit,
}


def choose(world: World, behaviour: Following | Folded | EpsilonGreedy, state: int) -> int:
    """Draw an action."""
    return int(_CHOICES[type(behaviour)](world, behaviour, state))


@overload(choose, jit_options=INLINE, strict=False)
def _choose(world: Any, behaviour: Any, state: Any) -> Any:
    return _CHOICES[behaviour.instance_class]


@in_either_world
def expected_value(world: World, behaviour: EpsilonGreedy, q: Floats, state: int) -> float:
    """The mean of q[state, a] over the next epsilon-greedy choice there."""
    epsilon = rate(behaviour.epsilon, world.clock.elapsed + 1)
    return _soft_value(q[state], behaviour.table[state], epsilon, behaviour.shares[state])


@inlined
def _soft_value(values: Floats, guide: Floats, epsilon: float, share: float) -> float:
    """(1 - epsilon) values[the guide's best action] + epsilon (the mean of the available values)."""
    total, top, greedy = 0.0, guide[0], values[0]
    for action in range(len(values)):
        total += values[action] if values[action] > -np.inf else 0.0
        greedy = values[action] if guide[action] > top else greedy
        top = max(top, guide[action])
    return (1 - epsilon) * greedy + epsilon * share * total
