"""How a learner chooses its actions: from a fixed policy, or epsilon-greedily from its action values."""

from typing import Any, NamedTuple, Self

import numpy as np
from numba.extending import overload

from bellproof.solvers.bandits.choice import sample_epsilon_greedy
from bellproof.solvers.bandits.gibbs import sample_from
from bellproof.solvers.common.schedules import Schedule, as_schedule
from bellproof.solvers.common.streams import Stream
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.learning.task import Task
from bellproof.solvers.learning.tuning import Rate, exploration
from bellproof.solvers.learning.updates import best_value, each_step
from bellproof.solvers.learning.world import INLINE, NO_ACTION, World, in_either_world, rate


class Following(NamedTuple):
    """Draw from the probabilities `table[s, a]`."""

    table: Floats

    def choose(self, world: World, state: int) -> int:
        return _drawn_action(self.table, state, world.stream)

    def value(self, world: World, q: Floats, state: int) -> float:
        """That of the best action: a given behaviour only serves to learn the optimum."""
        return best_value(q, state)


class Folded(NamedTuple):
    """Leave the probabilities `table[s, a]` to the world, whose one action is then to follow them.

    So evaluating a policy is control with a single action, and the two share their loops.
    """

    table: Floats

    def choose(self, world: World, state: int) -> int:
        return 0

    def value(self, world: World, q: Floats, state: int) -> float:
        return q[state, 0]


class EpsilonGreedy(NamedTuple):
    """Be epsilon-greedy in the values `table[s, a]`, as they change."""

    table: Floats
    shares: Floats
    """1 / the number of available actions, [s]."""
    on_policy: bool
    """Whether the values to be learned are this behaviour's own, or the greedy policy's."""
    plan: Schedule
    varies: bool
    """Whether epsilon follows the `plan` at every step. The default plan is held through each stage."""
    epsilon: float

    @property
    def held(self) -> bool:
        """Whether epsilon changes between stages, and only then."""
        return self.plan.power > 0 and not self.varies

    def after(self, elapsed: int) -> Self:
        """The behaviour for the stage that begins then."""
        return self._replace(epsilon=min(1.0, rate(self.plan, elapsed + 1)))

    def choose(self, world: World, state: int) -> int:
        epsilon = rate(self.plan, world.clock.elapsed + 1) if self.varies else self.epsilon
        return _soft_action(self.table, state, epsilon, world.stream)

    def value(self, world: World, q: Floats, state: int) -> float:
        if not self.on_policy:
            return best_value(q, state)
        epsilon = rate(self.plan, world.clock.elapsed + 1) if self.varies else self.epsilon
        return _soft_value(q[state], self.table[state], epsilon, self.shares[state])


Behaviour = Following | Folded | EpsilonGreedy


def epsilon_greedy(task: Task, q: Floats, epsilon: Rate, *, on_policy: bool) -> EpsilonGreedy:
    """The behaviour that is epsilon-greedy in `q`."""
    plan = exploration(task.budget, on_policy) if epsilon is None else as_schedule("epsilon", epsilon, 1)
    varies = epsilon is not None and plan.power > 0
    return EpsilonGreedy(q, 1 / task.available.sum(axis=1), on_policy, plan, varies, 1.0).after(0)


@each_step
def _drawn_action(probabilities: Floats, state: int, stream: Stream) -> Any:
    return np.uint32(sample_from(probabilities[state], stream))


@each_step
def _soft_action(q: Floats, state: int, epsilon: float, stream: Stream) -> Any:
    return np.uint32(sample_epsilon_greedy(q[state], epsilon, stream))


@each_step
def _soft_value(values: Floats, guide: Floats, epsilon: float, share: float) -> float:
    """(1 - epsilon) values[the guide's best action] + epsilon (the mean of the available values)."""
    total, top, greedy = 0.0, guide[0], values[0]
    for action in range(len(values)):
        total += values[action] if values[action] > -np.inf else 0.0
        greedy = values[action] if guide[action] > top else greedy
        top = max(top, guide[action])
    return (1 - epsilon) * greedy + epsilon * share * total


def choose(behaviour: Behaviour, world: World, state: int) -> int:
    """Draw an action."""
    return behaviour.choose(world, state)


def state_value(behaviour: Behaviour, world: World, q: Floats, state: int) -> float:
    """The mean of q[state, a] under the policy whose values are being learned."""
    return behaviour.value(world, q, state)


# Compiled code can't call a named tuple's methods, so it finds them by the tuple's type.
overload(choose, jit_options=INLINE, strict=False)(lambda *types: types[0].instance_class.choose)
overload(state_value, jit_options=INLINE, strict=False)(lambda *types: types[0].instance_class.value)


@in_either_world
def chosen(behaviour: Behaviour, world: World) -> int:
    """The action to take now: the one from `choose_ahead`, or a new one as an episode begins."""
    clock = world.clock
    return choose(behaviour, world, clock.state) if clock.action == NO_ACTION else clock.action


@in_either_world
def choose_ahead(behaviour: Behaviour, world: World, after: int) -> int:
    """Draw the action for the state just reached, before the update. It is taken if the episode goes on."""
    action = choose(behaviour, world, after)
    world.clock.action = action if world.clock.age else NO_ACTION
    return action
