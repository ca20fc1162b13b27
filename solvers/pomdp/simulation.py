"""Running a policy: the state is drawn and stays hidden, and the policy sees only its belief."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import inner, kernel
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.runs import spread
from bellproof.solvers.common.streams import Rng, Stream, draw_key, restart, uniform
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.pomdp.anytime import BoundedSolution
from bellproof.solvers.pomdp.belief import Branches, branch_from, scatter
from bellproof.solvers.pomdp.exact import ExactSolution
from bellproof.solvers.pomdp.model import POMDP, Rows, Tables, index_of, require_model
from bellproof.solvers.pomdp.vectors import AlphaVectors

Policy = ExactSolution | BoundedSolution | AlphaVectors | Callable[[Floats], int | str]
Rule = Callable[[int, Floats], Ints]
"""The actions at step t, for beliefs [run, s]."""
BLOCK = 256
MOST_BELIEF_ENTRIES = 2**22
MOST_STEPS = 2**26


@dataclass(frozen=True, eq=False)
class Simulation:
    """In each run, `actions[run, t]` was taken in `states[run, t]`, and `observations[run, t]` came next.

    `returns[run]` is the sum over t of discount^t payoffs[state, action], in the model's sense.
    """

    states: Ints
    actions: Ints
    observations: Ints
    returns: Floats

    @property
    def mean(self) -> float:
        """The mean return."""
        return float(self.returns.mean())

    @property
    def stderr(self) -> float:
        """The standard error of the mean; infinite after a single run."""
        runs = len(self.returns)
        length = float(np.hypot.reduce(self.returns - self.mean))  # squares could underflow
        return length / math.sqrt(runs * (runs - 1)) if runs > 1 else math.inf


def simulate(
    model: POMDP,
    policy: Policy,
    steps: int | None = None,
    *,
    runs: int = 1,
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Simulation:
    """Run a solution, a set of alpha vectors or a function from belief to action, from the start belief.

    `steps` defaults to the horizon of an exact solution, and is required otherwise.
    """
    require_model(model)
    if isinstance(policy, ExactSolution | BoundedSolution | AlphaVectors):
        if policy.model.shape[:2] != model.shape[:2]:
            raise ValueError(
                f"The policy is for {policy.model}, whose states or actions are not the model's."
            )
    elif not callable(policy):
        raise ValueError(f"policy is {policy!r}; expected a solution, or a function from belief to action.")
    if isinstance(policy, ExactSolution):
        steps = validate.count("steps", policy.horizon if steps is None else steps, 0, policy.horizon)
    steps, runs = validate.count("steps", steps, 0), validate.count("runs", runs)
    if runs * (steps + 1) > MOST_STEPS:
        raise ValueError(
            f"{runs:,} runs of {steps:,} steps are more than the {MOST_STEPS:,} that can be kept."
        )
    work = functools.partial(_run_block, model, _rule(model, policy, steps), steps, draw_key(rng))
    block = min(BLOCK, 1 + MOST_BELIEF_ENTRIES // len(model.states))
    blocks = spread(work, runs, block=block, n_jobs=n_jobs, description="Simulating", total=runs * steps)
    states, actions, observations = np.concatenate(list(blocks), axis=1)
    returns = model.payoffs[states, actions] @ model.discount ** np.arange(steps)
    return Simulation(states, actions, observations, returns)


def _run_block(model: POMDP, rule: Rule, steps: int, key: int, runs: range, progress: Progress) -> Ints:
    streams, hidden = _begin(Rows.of(model.start.copy()), key, runs.start, len(runs))
    beliefs, branches = np.tile(model.start, (len(runs), 1)), Branches.empty(model)
    history = np.empty((3, len(runs), steps), np.int64)
    for t in range(steps):
        actions = rule(t, beliefs)
        history[0, :, t], history[1, :, t] = hidden, actions
        history[2, :, t] = _advance(model.tables, actions, streams, hidden, beliefs, branches)
        progress.advance(len(runs))
    return history


def _rule(model: POMDP, policy: Policy, steps: int) -> Rule:
    if callable(policy):
        return functools.partial(_ask, policy, model.actions)
    if isinstance(policy, ExactSolution):
        stages = policy.stages[:steps]
    else:
        stages = (policy.policy if isinstance(policy, BoundedSolution) else policy,)
    actions = [validate.indices("The policy's actions", each.actions, len(model.actions)) for each in stages]
    return functools.partial(_best, policy.model.sense, [each.vectors for each in stages], actions)


def _ask(policy: Callable[[Floats], int | str], names: tuple[str, ...], _: int, beliefs: Floats) -> Ints:
    return np.array([index_of("The policy's action", policy(b), names) for b in beliefs.copy()])


def _best(sense: str, vectors: list[Floats], actions: list[Ints], t: int, beliefs: Floats) -> Ints:
    stage = min(t, len(vectors) - 1)
    values = beliefs @ vectors[stage].T
    return actions[stage][values.argmax(axis=1) if sense == "max" else values.argmin(axis=1)]


@inner
def _draw(rows: Rows, row: int, stream: Stream) -> int:
    k, left = rows.first[row], uniform(stream)
    while k < rows.first[row + 1] - 1 and left >= rows.value[k]:
        k, left = k + 1, left - rows.value[k]
    return rows.column[k]


@kernel
def _begin(start: Rows, key: int, first_run: int, runs: int) -> tuple[Stream, Ints]:
    streams, hidden = np.empty((runs, 4), np.uint64), np.empty(runs, np.int64)
    for run in range(runs):
        restart(streams[run], key, first_run + run)
        hidden[run] = _draw(start, 0, streams[run])
    return streams, hidden


@kernel
def _advance(
    tables: Tables, actions: Ints, streams: Stream, hidden: Ints, beliefs: Floats, branches: Branches
) -> Ints:
    """Move each run's hidden state and belief on by one step, and return what it observed."""
    S, A = tables.rewards.shape
    observations = np.empty(len(hidden), np.int64)
    for run in range(len(hidden)):
        hidden[run] = _draw(tables.moves, hidden[run] * A + actions[run], streams[run])
        z = observations[run] = _draw(tables.signals, actions[run] * S + hidden[run], streams[run])
        branch_from(tables, beliefs[run], actions[run], z, branches)
        scatter(branches, z, beliefs[run])
    return observations
