"""The value of a given policy by temporal differences: TD(0) and TD(lambda)."""

from typing import Any, Unpack

from numpy.typing import ArrayLike

from bellproof.solvers.learning.behaviour import Folded
from bellproof.solvers.learning.learner import width_of
from bellproof.solvers.learning.results import Prediction
from bellproof.solvers.learning.task import Options, Task
from bellproof.solvers.learning.temporal_differences import OneStep, WithTraces
from bellproof.solvers.learning.traces import new_traces
from bellproof.solvers.learning.training import train
from bellproof.solvers.learning.tuning import Rate


def td(
    model: Any,
    policy: ArrayLike | None = None,
    *,
    step: Rate = None,
    initial: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Prediction:
    """TD(0): V(s) += step (payoff + discount V(s') - V(s)), following policy[s] or policy[s, a].

    With no policy, the available actions are equally likely.
    """
    task = Task(model, options)
    values = task.table(initial, step, by_action=False)
    behaviour = Folded(task.probabilities("policy", policy))
    return train(task, OneStep(task, values, behaviour, step, width_of(values)), Prediction)


def td_lambda(
    model: Any,
    policy: ArrayLike | None = None,
    *,
    lam: float = 0.8,
    trace: str = "replacing",
    step: Rate = None,
    initial: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Prediction:
    """TD(lambda): V += step delta e, where delta is the TD error and e fades by discount * lam each step.

    A visit sets the state's trace to 1 if `trace` is "replacing", and adds 1 if it is "accumulating".
    """
    task = Task(model, options)
    values = task.table(initial, step, by_action=False)
    traces = new_traces(values.size, task.discount, lam, trace, capped=step is None)
    behaviour = Folded(task.probabilities("policy", policy))
    return train(task, WithTraces(task, values, behaviour, step, traces, width_of(values)), Prediction)
