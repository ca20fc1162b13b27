"""The loops that drive a policy, built once for each class of policy."""

import collections
import contextlib
import functools
import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.errors import NumbaError
from numba.extending import intrinsic, register_jitable

from bellproof.solvers.bandits.arms import MEAN, pull
from bellproof.solvers.bandits.estimates import UCB1, EpsilonGreedy, Greedy
from bellproof.solvers.bandits.gradient import GradientBandit
from bellproof.solvers.bandits.kl_ucb import KLUCB
from bellproof.solvers.bandits.policy import Memory, Policy
from bellproof.solvers.bandits.thompson import GaussianThompson, Thompson
from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.streams import Stream, restart
from bellproof.solvers.common.validate import Floats, Ints

BUILT_IN = (Greedy, EpsilonGreedy, UCB1, GradientBandit, Thompson, GaussianThompson, KLUCB)
REGRET, SQUARES, REWARD, OPTIMAL = range(4)
_METHODS = ("start", "choose", "learn")
_serial = itertools.count()


class Block(NamedTuple):
    """Consecutive runs, and everything needed to resume them where the last slice of work stopped."""

    key: int
    first_run: int
    unit: float
    """Regret is counted in this unit, so that its square neither overflows nor underflows."""
    steps: Ints
    prior: Floats
    """The table that each run's means are drawn from. It has no rows if they are fixed."""
    table: Floats
    gaps: Floats
    state: Floats
    """The counts, sums and notes of the current run, end to end."""
    stream: Stream
    position: Ints
    """Runs finished, plays made in the current run, and the next entry of `steps`."""
    curves: Floats
    """For each of `steps`: the mean REGRET, its summed SQUARES of deviations, summed REWARD and OPTIMAL."""
    pulls: Floats
    final_regrets: Floats


class Loops(NamedTuple):
    play: Callable[..., int]
    start: Callable[..., None]
    choose: Callable[..., int]
    learn: Callable[..., None]


@intrinsic
def _unowned(context: Any, array: Any) -> Any:
    """The same array with no reference count, whose atomic updates would cost more than a play does."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return array(array), build


def _borrow(array: Any) -> Any:
    return array


@numba.extending.overload(_borrow, inline="always")
def _borrow_compiled(array: Any) -> Any:
    def borrow(array: Any) -> Any:
        return _unowned(array)

    return borrow


@register_jitable(forceinline=True)
def recall(state: Floats, arms: int, plays: int) -> Memory:
    """The memory that a flat state stands for. It is valid while the caller holds `state`."""
    state = _borrow(state)
    return Memory(plays, state[:arms], state[arms : 2 * arms], state[2 * arms :])


@register_jitable(forceinline=True)
def _count(memory: Memory, arm: int, reward: float) -> Memory:
    memory.counts[arm] += 1
    memory.sums[arm] += reward
    return Memory(memory.plays + 1, memory.counts, memory.sums, memory.notes)


@kernel
def _begin_run(block: Block) -> None:
    table, run = block.table, block.position[0]
    restart(block.stream, block.key, block.first_run + run)
    block.state[:] = 0
    if run == 0 or len(block.prior):
        best = -np.inf
        for k in range(len(table)):
            if len(block.prior):
                table[k, MEAN] = pull(block.prior, k, block.stream)
            best = max(best, table[k, MEAN])
        for k in range(len(table)):
            block.gaps[k] = (best - table[k, MEAN]) / block.unit


def _write_loops(start: Any, choose: Any, learn: Any) -> Loops:
    def play(policy: Any, block: Block, budget: int) -> int:
        """Make up to `budget` more plays, and return how many were made."""
        table, gaps, steps, curves = block.table, block.gaps, block.steps, block.curves
        stream, position, arms, made = _borrow(block.stream), block.position, len(table), 0
        table = _borrow(table)
        while made < budget and position[0] < len(block.final_regrets):
            run, point = position[0], position[2]
            memory = recall(block.state, arms, position[1])
            if memory.plays == 0:
                _begin_run(block)
                start(policy, memory)
            regret, weight = block.final_regrets[run], 1 / (run + 1)
            plays = min(budget - made, steps[-1] - memory.plays)
            for _ in range(plays):
                arm = choose(policy, memory, stream)
                if not 0 <= arm < arms:
                    position[2] = arm
                    return -1
                reward = pull(table, arm, stream)
                memory = _count(memory, arm, reward)
                learn(policy, memory, arm, reward, stream)
                regret += gaps[arm]
                curves[point, REWARD] += reward
                curves[point, OPTIMAL] += gaps[arm] == 0
                if memory.plays == steps[point]:
                    deviation = regret - curves[point, REGRET]
                    curves[point, REGRET] += deviation * weight
                    curves[point, SQUARES] += deviation * deviation * (1 - weight)
                    point += 1
            made += plays
            block.final_regrets[run], position[1], position[2] = regret, memory.plays, point
            if point == len(steps):
                for k in range(arms):
                    block.pulls[k] += memory.counts[k]
                position[0], position[1], position[2] = run + 1, 0, 0
        return made

    def start_once(policy: Any, state: Floats, arms: int) -> None:
        start(policy, recall(state, arms, 0))

    def choose_once(policy: Any, state: Floats, arms: int, plays: int, stream: Stream) -> int:
        return choose(policy, recall(state, arms, plays), stream)

    def learn_once(
        policy: Any, state: Floats, arms: int, plays: int, stream: Stream, arm: int, reward: float
    ) -> None:
        learn(policy, _count(recall(state, arms, plays), arm, reward), arm, reward, stream)

    return Loops(play, start_once, choose_once, learn_once)


_inlined = functools.cache(register_jitable(forceinline=True, error_model="numpy"))


@functools.cache
def loops_of(kind: type[Policy]) -> Loops:
    """Our own policies are cached on disk. A user's is compiled in each process, with bounds checks."""
    methods = [getattr(kind, name) for name in _METHODS]
    if kind.choose is Policy.choose:
        raise ValueError(f"{kind.__name__} has no choose method; expected choose(self, memory, stream).")
    if any("random" in method.__code__.co_names for method in methods):
        raise ValueError(
            f"{kind.__name__} uses a random module, which rng= can't seed. Draw from its stream with "
            "uniform(stream) or below(stream, n), from bellproof.solvers.common.streams."
        )
    if not kind.compiled:
        return _write_loops(*methods)
    if kind not in BUILT_IN:
        checked = (numba.njit(method, boundscheck=True, error_model="numpy") for method in methods)
        return Loops(*(numba.njit(loop, nogil=True) for loop in _write_loops(*checked)))
    loops = _write_loops(*map(_inlined, methods))
    for loop in loops:
        loop.__qualname__ = f"{kind.__name__}_{loop.__name__}"  # a cache file and a symbol of its own
    return Loops(*map(kernel, loops))


@functools.cache
def _settings_type(kind: type[Policy], names: tuple[str, ...]) -> Any:
    """Numba tells named tuples apart by name, and its disk cache finds them by import."""
    name = f"{kind.__name__}Settings{'' if kind in BUILT_IN else next(_serial)}"
    return globals().setdefault(name, collections.namedtuple(name, names, module=__name__))


def settings_of(policy: Policy) -> Any:
    """What a policy's compiled methods see as `self`: its public attributes, with lists as arrays."""
    if not isinstance(policy, Policy):
        raise ValueError(f"policy is {policy!r:.60}; expected an instance of Policy, such as UCB1().")
    public = {name: getattr(policy, name) for name in dir(policy) if not name.startswith("_")}
    values = {
        name: np.array(value) if isinstance(value, list) else value
        for name, value in public.items()
        if not inspect.ismethod(value) and not hasattr(Policy, name)
    }
    return _settings_type(type(policy), tuple(values))(**values)


@contextlib.contextmanager
def explaining_compilation(policy: Policy) -> Iterator[None]:
    """Turn Numba's refusal of a user's policy into advice."""
    try:
        yield
    except NumbaError as error:
        raise ValueError(
            f"Numba can't compile {type(policy).__name__}. Set `compiled = False` in the class to run it "
            f"as plain Python, or see Numba's reason:\n{error}"
        ) from None


def wrong_arm(policy: Policy, arm: int, arms: int) -> ValueError:
    """The error for a policy that chose an arm that doesn't exist."""
    return ValueError(f"{type(policy).__name__}.choose returned {arm}; expected an arm from 0 to {arms - 1}.")


def blank_state(policy: Policy, arms: int) -> Floats:
    """Room for the counts, sums and notes of one run."""
    return np.zeros(2 * arms + validate.count("notes_size", policy.notes_size(arms), 0, 10**9))
