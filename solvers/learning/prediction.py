"""The value of a given policy by temporal differences: TD(0) and TD(lambda)."""

from typing import Any, Unpack

from numpy.typing import ArrayLike

from bellproof.solvers.common.compiled import in_place
from bellproof.solvers.learning.behaviour import choose, evaluated
from bellproof.solvers.learning.learner import Agent, Learner, train, visit
from bellproof.solvers.learning.results import Prediction
from bellproof.solvers.learning.task import Options, Task
from bellproof.solvers.learning.traces import TraceLearner, Traces, credit, mark, new_traces, refresh
from bellproof.solvers.learning.tuning import Rate
from bellproof.solvers.learning.updates import td_step, td_target
from bellproof.solvers.learning.world import World, act, running


class _TD(Learner):
    @staticmethod
    @in_place
    def loop(world: World, agent: Agent) -> None:
        values, behaviour, discount = agent.table, agent.behaviour, agent.discount
        while running(world):
            s = world.clock.state
            reward, after, terminated, _ = act(world, choose(world, behaviour, s))
            values[s] = td_step(values[s], reward, values[after], terminated, visit(agent, s), discount)


def td(
    model: Any,
    policy: ArrayLike | None = None,
    *,
    step: Rate = None,
    initial: ArrayLike = 0.0,
    **options: Unpack[Options],
) -> Prediction:
    """TD(0): V(s) += step (payoff + discount V(s') - V(s)), following policy[s] or policy[s, a].

    With no policy, the available actions are equally likely.
    """
    task = Task(model, options)
    values = task.table(initial, by_action=False)
    return train(task, _TD(task, values, evaluated(task, policy), step), Prediction)


class _TDLambda(TraceLearner):
    @staticmethod
    @in_place
    def loop(world: World, agent: Agent, traces: Traces) -> None:
        values, behaviour, discount = agent.table, agent.behaviour, agent.discount
        while running(world):
            s = world.clock.state
            reward, after, terminated, truncated = act(world, choose(world, behaviour, s))
            refresh(traces, values, after, 1)
            mark(traces, values, s, visit(agent, s))
            error = td_target(reward, values[after], terminated, discount) - values[s]
            credit(traces, values, error, terminated or truncated)


def td_lambda(
    model: Any,
    policy: ArrayLike | None = None,
    *,
    lam: float = 0.8,
    trace: str = "replacing",
    step: Rate = None,
    initial: ArrayLike = 0.0,
    **options: Unpack[Options],
) -> Prediction:
    """TD(lambda): V += step delta e, where delta is the TD error and e fades by discount * lam each step.

    A visit sets the state's trace to 1 if `trace` is "replacing", and adds 1 if it is "accumulating".
    """
    task = Task(model, options)
    values = task.table(initial, by_action=False)
    traces = new_traces(values.size, task.discount, lam, trace, capped=step is None)
    return train(task, _TDLambda(task, values, evaluated(task, policy), step, traces), Prediction)
