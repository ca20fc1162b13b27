"""One-step actor-critic with a softmax policy."""

import math
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.bandits.gibbs import add_score, fill_softmax
from bellproof.solvers.common.compiled import in_place
from bellproof.solvers.common.schedules import Schedule, as_schedule, term
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.estimation.mean import move_toward
from bellproof.solvers.learning.behaviour import Following, choose_ahead, chosen
from bellproof.solvers.learning.learner import (
    Agent,
    Fields,
    Learner,
    Width,
    td_learn,
    unroll,
    width_of,
)
from bellproof.solvers.learning.results import SoftmaxControl
from bellproof.solvers.learning.task import Options, Task
from bellproof.solvers.learning.training import train
from bellproof.solvers.learning.tuning import Rate, actor_rate, exploration
from bellproof.solvers.learning.updates import each_step, td_step, td_target
from bellproof.solvers.learning.world import World, act, rate, running

SIZE_STEP, STATE_SIZE_STEP = 1e-3, 1e-2
"""The weight of each advantage in the running measures of their size: overall, and in its state."""


class Actor(NamedTuple):
    """The softmax policy, and how it moves."""

    theta: Floats
    uniform: Floats
    """Equal probabilities for the available actions."""
    step: Schedule
    adaptive: bool
    size: Floats
    """The inverse of the first advantage that wasn't 0, and their recent mean square in that unit."""
    sizes: Floats
    """That mean square in each state."""
    barrier: float
    plan: Schedule


@each_step
def _improve(actor: Actor, p: Floats, s: int, a: int, advantage: float, n: int) -> None:
    """theta[s] += step advantage grad log p(a), with the two additions of the default step."""
    theta, size, step = actor.theta[s], actor.size, term(actor.step, n)
    if len(theta) != len(p):  # which lets the compiler unroll the loops over both
        raise AssertionError
    if actor.adaptive:
        if size[0] == 0 and advantage != 0:
            size[0], size[1] = 1 / max(abs(advantage), 1e-300), 1.0
        advantage *= size[0]
        size[1] = max(move_toward(size[1], advantage**2, SIZE_STEP), 1e-300)
        here = actor.sizes[s] = max(move_toward(actor.sizes[s], advantage**2, STATE_SIZE_STEP), 1e-300)
        advantage /= math.sqrt(max(size[1], here))
        for k in range(len(p)):  # the gradient of mean_k log p(k), the barrier that keeps each action in play
            theta[k] += step * actor.barrier * (actor.uniform[s, k] - p[k])
    add_score(theta, p, a, step * advantage)
    fill_softmax(theta, p)


class _ActorCritic(Learner):
    """It follows the probabilities softmax(theta[s]), which `_improve` keeps up to date."""

    maximises = False

    @staticmethod
    @in_place
    def loop(world: World, agent: Agent, actor: Actor, values: Floats, arrivals: Ints, width: Width) -> None:
        q, visits, forgotten, behaviour, step, discount = agent
        critic_step = Schedule(*step)
        unroll(agent, width)
        while running(world):
            s, a = world.clock.state, chosen(behaviour, world)
            reward, after, terminated, _ = act(world, a)
            choose_ahead(behaviour, world, after)  # so the next step needn't wait for the update
            arrivals[s] += 1
            n, next_value = arrivals[s], values[after]
            advantage = td_target(reward, next_value, terminated, discount) - values[s]
            _improve(actor, behaviour.table[s], s, a, advantage, n)
            values[s] = td_step(values[s], reward, next_value, terminated, rate(critic_step, n), discount)
            td_learn(q, visits, forgotten, step, discount, s, a, reward, next_value, terminated)

    def begin_at(self, value: float) -> None:
        super().begin_at(value)
        self.memory[1][:] += value

    def review(self, elapsed: int, share: float) -> None:
        super().review(elapsed, share)
        actor, *rest = self.memory
        self.memory = actor._replace(barrier=rate(actor.plan, elapsed + 1)), *rest

    def preferences(self) -> Floats:
        return self.memory[0].theta

    def fields(self, task: Task, world: World) -> Fields:
        probabilities = self.agent.behaviour.table
        if np.isnan(probabilities).any() and np.isfinite(self.memory[1]).all():
            raise ValueError("The actor's preferences overflowed; use a smaller actor_step.")
        return super().fields(task, world) | {"probabilities": probabilities}


def actor_critic(
    model: Any,
    *,
    step: Rate = None,
    actor_step: Rate = None,
    initial: ArrayLike | None = None,
    **options: Unpack[Options],
) -> SoftmaxControl:
    """Actor-critic: theta[s] += actor_step delta grad log p(a | s), and V(s) += step delta.

    The policy p is softmax(theta[s]). The TD error delta = reward + discount V(s') - V(s) has the advantage
    Q(s, a) - V(s) as its mean. By default delta is divided by its recent size in the actor's step, and a
    fading log barrier keeps the policy from settling too soon. A given `actor_step` has neither.
    """
    task = Task(model, options)
    values, uniform = task.table(initial, step, by_action=False), task.probabilities("policy", None)
    plan = exploration(task.budget, on_policy=True)
    actor = Actor(
        theta=np.where(task.available, 0.0, -np.inf),
        uniform=uniform,
        step=as_schedule("actor_step", actor_rate(task.rough_steps) if actor_step is None else actor_step),
        adaptive=actor_step is None,
        size=np.zeros(2),
        sizes=np.zeros(task.n_states),
        barrier=plan.scale,
        plan=plan,
    )
    q, arrivals = actor.theta + values[:, None], np.zeros(task.n_states, np.int64)
    learner = _ActorCritic(task, q, Following(uniform.copy()), step, actor, values, arrivals, width_of(q))
    learner.staged |= actor.adaptive
    return train(task, learner, SoftmaxControl)
