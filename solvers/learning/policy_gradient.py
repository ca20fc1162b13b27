"""One-step actor-critic with a softmax policy."""

import math
from typing import Any, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.bandits.gibbs import add_score, fill_softmax, sample_from
from bellproof.solvers.common.compiled import in_place, inlined
from bellproof.solvers.common.schedules import Schedule, as_schedule, term
from bellproof.solvers.common.streams import Stream
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.estimation.mean import move_toward
from bellproof.solvers.learning.learner import Agent, Fields, Learner, Width, train, unroll, visit, width_of
from bellproof.solvers.learning.results import SoftmaxControl
from bellproof.solvers.learning.task import Options, Task
from bellproof.solvers.learning.tuning import Rate, exploration
from bellproof.solvers.learning.updates import td_step, td_target
from bellproof.solvers.learning.world import NO_ACTION, World, act, rate, running

ACTOR_STEP = 0.05
SIZE_STEP = 1e-3
"""The weight of each advantage in the running measure of their size."""


class Actor(NamedTuple):
    """The softmax policy, and how it moves."""

    theta: Floats
    probabilities: Floats
    """softmax(theta[s]), kept up to date."""
    uniform: Floats
    """Equal probabilities for the available actions."""
    step: Schedule
    adaptive: bool
    size: Floats
    """The inverse of the first advantage that wasn't 0, and their recent mean square in that unit."""
    barrier: float
    plan: Schedule

    def after(self, elapsed: int) -> Self:
        """The actor for the stage that begins then."""
        return self._replace(barrier=rate(self.plan, elapsed + 1))


@inlined
def _improve(actor: Actor, s: int, a: int, advantage: float, n: int) -> None:
    """theta[s] += step advantage grad log p(a), with the two additions of the default step."""
    theta, p, size, step = actor.theta[s], actor.probabilities[s], actor.size, term(actor.step, n)
    if actor.adaptive:
        if size[0] == 0 and advantage != 0:
            size[0], size[1] = 1 / max(abs(advantage), 1e-300), 1.0
        advantage *= size[0]
        size[1] = max(move_toward(size[1], advantage**2, SIZE_STEP), 1e-300)
        advantage /= math.sqrt(size[1])
        for k in range(len(p)):  # the gradient of mean_k log p(k), the barrier that keeps each action in play
            theta[k] += step * actor.barrier * (actor.uniform[s, k] - p[k])
    add_score(theta, p, a, step * advantage)
    fill_softmax(theta, p)


@inlined
def _sample(probabilities: Floats, stream: Stream) -> np.uint32:
    return np.uint32(sample_from(probabilities, stream))


class _ActorCritic(Learner):
    @staticmethod
    @in_place
    def loop(world: World, agent: Agent, values: Floats, arrivals: Ints, width: Width) -> None:
        q, actor, discount = agent.table, agent.behaviour, agent.discount
        unroll(actor.theta, width)
        unroll(actor.probabilities, width)
        while running(world):
            s, a = world.clock.state, world.clock.action
            if a == NO_ACTION:
                a = _sample(actor.probabilities[s], world.stream)
            reward, after, terminated, truncated = act(world, a)
            next_action = _sample(actor.probabilities[after], world.stream)  # needn't wait for the update
            world.clock.action = NO_ACTION if terminated or truncated else next_action
            arrivals[s] += 1
            n, next_value = arrivals[s], values[after]
            _improve(actor, s, a, td_target(reward, next_value, terminated, discount) - values[s], n)
            values[s] = td_step(values[s], reward, next_value, terminated, rate(agent.step, n), discount)
            step = visit(agent, s * q.shape[1] + a)
            q[s, a] = td_step(q[s, a], reward, next_value, terminated, step, discount)

    def preferences(self) -> Floats:
        return self.agent.behaviour.theta

    def fields(self, task: Task, world: World) -> Fields:
        probabilities = self.agent.behaviour.probabilities
        if not np.isfinite(probabilities).all():
            raise ValueError("The actor's preferences overflowed; use a smaller actor_step.")
        return super().fields(task, world) | {"probabilities": probabilities}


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
    values, uniform = task.table(initial, by_action=False), task.probabilities("policy", None)
    actor = Actor(
        theta=np.where(task.available, 0.0, -np.inf),
        probabilities=uniform.copy(),
        uniform=uniform,
        step=as_schedule("actor_step", ACTOR_STEP if actor_step is None else actor_step),
        adaptive=actor_step is None,
        size=np.zeros(2),
        barrier=0.0,
        plan=exploration(task.budget, on_policy=True),
    ).after(0)
    q, arrivals = actor.theta + values[:, None], np.zeros(task.n_states, np.int64)
    return train(task, _ActorCritic(task, q, actor, step, values, arrivals, width_of(task)), SoftmaxControl)
