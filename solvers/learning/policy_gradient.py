"""One-step actor-critic with a softmax policy."""

import math
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.bandits.gibbs import add_score, fill_softmax, sample_softmax
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.schedules import Schedule, as_schedule, term
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.estimation.mean import move_toward
from bellproof.solvers.learning.behaviour import Behaviour
from bellproof.solvers.learning.learner import Agent, Fields, Learner, train, visit
from bellproof.solvers.learning.results import SoftmaxControl
from bellproof.solvers.learning.task import Options, Task
from bellproof.solvers.learning.tuning import Rate, exploration
from bellproof.solvers.learning.updates import td_step, td_target
from bellproof.solvers.learning.world import World, act, running

ACTOR_STEP = 0.05
SIZE_MEMORY = 1000
"""The number of steps over which the size of the advantages is measured."""


class Actor(NamedTuple):
    """The critic's state values, and how the preferences theta move."""

    values: Floats
    arrivals: Ints
    step: Schedule
    adaptive: bool
    size: Floats
    """The recent root mean square of the advantages, in one entry."""
    uniform: Floats
    """Equal probabilities for the available actions, [s, a]."""


@kernel(forceinline=True)
def _standardised(advantage: float, size: Floats, steps: int) -> float:
    """The advantage over its recent root mean square, kept without squaring a huge or tiny number."""
    unit = max(abs(advantage), size[0])
    if unit == 0:
        return 0.0
    old, new = size[0] / unit, advantage / unit
    root = math.sqrt(move_toward(old * old, new * new, 1 / min(steps, SIZE_MEMORY)))
    size[0] = unit * root
    return new / root


@kernel(forceinline=True)
def _pull_toward(theta: Floats, p: Floats, uniform: Floats, scale: float) -> None:
    """theta += scale * the gradient of mean_a log p(a), the barrier that keeps every action in play."""
    for action in range(len(theta)):
        theta[action] += scale * (uniform[action] - p[action])


class _ActorCritic(Learner):
    @staticmethod
    @kernel(_nrt=False)
    def loop(world: World, agent: Agent, actor: Actor) -> None:
        q, values, discount = agent.table, actor.values, agent.discount
        _, theta, barrier, p = agent.behaviour
        while running(world):
            s = world.clock.state
            a = sample_softmax(theta[s], p, world.stream)
            reward, after, terminated, _ = act(world, a)
            actor.arrivals[s] += 1
            n, next_value = actor.arrivals[s], values[after]
            advantage = td_target(reward, next_value, terminated, discount) - values[s]
            values[s] = td_step(values[s], reward, next_value, terminated, term(agent.step, n), discount)
            step = visit(agent, s * q.shape[1] + a)
            q[s, a] = td_step(q[s, a], reward, next_value, terminated, step, discount)
            step = term(actor.step, n)
            if actor.adaptive:
                advantage = _standardised(advantage, actor.size, world.clock.steps)
                _pull_toward(theta[s], p, actor.uniform[s], step * term(barrier, world.clock.elapsed + 1))
            add_score(theta[s], p, a, step * advantage)

    def preferences(self) -> Floats:
        return self.agent.behaviour.table

    def fields(self, task: Task, world: World) -> Fields:
        probabilities = _softmax_rows(self.preferences())
        if not np.isfinite(probabilities).all():
            raise ValueError("The actor's preferences overflowed; use a smaller actor_step.")
        return super().fields(task, world) | {"probabilities": probabilities}


@kernel
def _softmax_rows(theta: Floats) -> Floats:
    probabilities = np.empty_like(theta)
    for s in range(len(theta)):
        fill_softmax(theta[s], probabilities[s])
    return probabilities


def actor_critic(
    model: Any,
    *,
    step: Rate = None,
    actor_step: Rate = None,
    initial: ArrayLike = 0.0,
    **options: Unpack[Options],
) -> SoftmaxControl:
    """Actor-critic: theta[s] += actor_step delta grad log p(a | s), and V(s) += step delta.

    The policy p is softmax(theta[s]). The TD error delta = reward + discount V(s') - V(s) has the advantage
    Q(s, a) - V(s) as its mean. By default delta is divided by its recent size in the actor's step, and a
    fading log barrier keeps the policy from settling too soon. A given `actor_step` has neither.
    """
    task = Task(model, options)
    actor = Actor(
        task.table(initial, by_action=False),
        np.zeros(task.n_states, np.int64),
        as_schedule("actor_step", ACTOR_STEP if actor_step is None else actor_step),
        actor_step is None,
        np.zeros(1),
        task.probabilities("policy", None),
    )
    theta = np.where(task.available, 0.0, -np.inf)
    behaviour = Behaviour(False, theta, exploration(task.budget, on_policy=True), np.empty(task.n_actions))
    return train(
        task, _ActorCritic(task, theta + actor.values[:, None], behaviour, step, actor), SoftmaxControl
    )
