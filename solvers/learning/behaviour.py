"""How a learner chooses its actions: from a fixed policy, or epsilon-greedily from its action values."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.bandits.choice import fill_epsilon_greedy, sample_epsilon_greedy
from bellproof.solvers.bandits.gibbs import sample_from
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.schedules import Schedule, as_schedule, term
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.learning.task import Task
from bellproof.solvers.learning.tuning import Rate, exploration
from bellproof.solvers.learning.world import World, in_either_world

_LOWEST = float(np.finfo(np.float64).min)


class Behaviour(NamedTuple):
    """`table[s, a]` holds probabilities if `fixed`, and otherwise the values to be epsilon-greedy in."""

    fixed: bool
    table: Floats
    epsilon: Schedule
    scratch: Floats


def following(task: Task, name: str, policy: ArrayLike | None) -> Behaviour:
    """The behaviour that draws from a given policy."""
    return Behaviour(True, task.probabilities(name, policy), Schedule(), np.empty(0))


def epsilon_greedy(task: Task, q: Floats, epsilon: Rate, *, on_policy: bool) -> Behaviour:
    """The behaviour that is epsilon-greedy in `q`, as it changes."""
    schedule = exploration(task.budget, on_policy) if epsilon is None else as_schedule("epsilon", epsilon, 1)
    return Behaviour(False, q, schedule, np.empty(task.n_actions))


@in_either_world
def choose(world: World, behaviour: Behaviour, state: int) -> int:
    """Draw an action."""
    if behaviour.fixed:
        return sample_from(behaviour.table[state], world.stream)
    epsilon = term(behaviour.epsilon, world.clock.elapsed + 1)
    return sample_epsilon_greedy(behaviour.table[state], epsilon, world.stream)


@in_either_world
def expected_value(world: World, behaviour: Behaviour, q: Floats, state: int) -> float:
    """sum_a p(a | state) q[state, a], for the next epsilon-greedy choice there."""
    epsilon = term(behaviour.epsilon, world.clock.elapsed + 1)
    fill_epsilon_greedy(behaviour.table[state], epsilon, behaviour.scratch)
    return mean_under(behaviour.scratch, q[state])


@kernel(forceinline=True)
def mean_under(p: Floats, values: Floats) -> float:
    """sum_a p[a] values[a], where an unavailable action has probability 0 and value -inf."""
    total = 0.0
    for action in range(len(p)):
        total += p[action] * max(values[action], _LOWEST)
    return total
