"""The loops that drive a policy, built once for each class of policy."""

import collections
import contextlib
import copy
import functools
import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.errors import NumbaError
from numba.extending import register_jitable

from bellproof.solvers.bandits.arms import HIGH, MEAN, pull
from bellproof.solvers.bandits.estimates import UCB1, EpsilonGreedy, Greedy
from bellproof.solvers.bandits.gradient import GradientBandit
from bellproof.solvers.bandits.kl_ucb import KLUCB
from bellproof.solvers.bandits.policy import Memory, Policy
from bellproof.solvers.bandits.thompson import GaussianThompson, Thompson
from bellproof.solvers.bandits.views import window
from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.streams import Stream, restart
from bellproof.solvers.common.validate import Floats, Ints

BUILT_IN = (Greedy, EpsilonGreedy, UCB1, GradientBandit, Thompson, GaussianThompson, KLUCB)
REGRET, SQUARES, REWARD, OPTIMAL = range(4)
GAP = HIGH + 1
_METHODS = ("start", "choose", "learn")
_serial = itertools.count()


class Block(NamedTuple):
    """Consecutive runs, and everything needed to resume them where the last slice of work stopped.

    A few runs advance in step, each in its own lane, so that the processor can overlap them and work out
    ln t once for all. `table`, `states` and `streams` hold one lane after another.
    """

    key: int
    first_run: int
    unit: float
    """Regret is counted in this unit, so that its square neither overflows nor underflows."""
    steps: Ints
    prior: Floats
    """The table that each run's means are drawn from. It has no rows if they are fixed."""
    table: Floats
    """`Arms.table`, with one more column for the GAP."""
    states: Floats
    """A run's counts, sums and notes, end to end."""
    streams: Stream
    chosen: Ints
    position: Ints
    """Runs finished, plays made in each current run, and the next entry of `steps`."""
    curves: Floats
    """For each of `steps`: the mean REGRET, its summed SQUARES of deviations, summed REWARD and OPTIMAL."""
    pulls: Floats
    final_regrets: Floats


class Loops(NamedTuple):
    """`play` drives a block of runs and releases the GIL. The rest make one step of an agent, and hold it."""

    play: Any
    start: Any
    choose: Any
    learn: Any


@register_jitable(forceinline=True)
def recall(state: Floats, arms: int, plays: int) -> Memory:
    """The memory that a flat state stands for."""
    notes = window(state, 2 * arms, len(state) - 2 * arms)
    return Memory(plays, window(state, 0, arms), window(state, arms, arms), notes)


@register_jitable(forceinline=True)
def _count(memory: Memory, arm: int, reward: float) -> Memory:
    memory.counts[arm] += 1
    memory.sums[arm] += reward
    return Memory(memory.plays + 1, memory.counts, memory.sums, memory.notes)


@kernel(forceinline=True)
def _set_gaps(table: Floats, first: int, arms: int, unit: float) -> None:
    best = -np.inf
    for k in range(first, first + arms):
        best = max(best, table[k, MEAN])
    for k in range(first, first + arms):
        table[k, GAP] = (best - table[k, MEAN]) / unit


@kernel(forceinline=True)
def _record(curves: Floats, point: int, regrets: Floats, earlier: int) -> None:
    """Add some runs' regrets to the mean and the squared deviations of the `earlier` runs."""
    mean = curves[point, REGRET] if earlier else regrets[0]
    deviations = squares = 0.0
    for lane in range(len(regrets)):
        deviations += regrets[lane] - mean
        squares += (regrets[lane] - mean) ** 2
    shift = deviations / (earlier + len(regrets))
    curves[point, REGRET] = mean + shift
    curves[point, SQUARES] += squares - shift * deviations


def _write_loops(start: Any, choose: Any, learn: Any) -> Loops:
    def play(policy: Any, block: Block, budget: int) -> int:
        """Make about `budget` plays. Returns their number, or -1 with a wrong arm as the first regret."""
        table, steps, curves, states = block.table, block.steps, block.curves, block.states
        run, t, point = block.position[0], block.position[1], block.position[2]
        arms, most_lanes, made = len(block.pulls), len(block.streams) // 4, 0
        size = len(states) // most_lanes
        while made < budget and run < len(block.final_regrets):
            lanes = min(most_lanes, len(block.final_regrets) - run)
            regrets = window(block.final_regrets, run, lanes)
            for lane in range(lanes if t == 0 else 0):
                stream, state = window(block.streams, 4 * lane, 4), window(states, size * lane, size)
                restart(stream, block.key, block.first_run + run + lane)
                for k in range(len(block.prior)):
                    table[arms * lane + k, MEAN] = pull(block.prior, k, stream)
                if run == 0 or len(block.prior):
                    _set_gaps(table, arms * lane, arms, block.unit)
                state.fill(0)
                start(policy, recall(state, arms, 0))
            while made < budget and point < len(steps):
                earned, optimal = 0.0, 0
                for lane in range(lanes):
                    stream = window(block.streams, 4 * lane, 4)
                    memory = recall(window(states, size * lane, size), arms, t)
                    arm = choose(policy, memory, stream)
                    if not 0 <= arm < arms or arm != int(arm):
                        block.final_regrets[0] = arm
                        return -1
                    block.chosen[lane] = arm
                for lane in range(lanes):
                    stream, arm = window(block.streams, 4 * lane, 4), max(0, block.chosen[lane])
                    memory = recall(window(states, size * lane, size), arms, t)
                    row = np.uint64(arms * lane + arm)
                    reward, gap = pull(table, row, stream), table[row, GAP]
                    regrets[lane] += gap
                    earned, optimal = earned + reward, optimal + (gap == 0)
                    learn(policy, _count(memory, arm, reward), arm, reward, stream)
                curves[point, REWARD] += earned
                curves[point, OPTIMAL] += optimal
                t, made = t + 1, made + lanes
                if t == steps[point]:
                    _record(curves, point, regrets, run)
                    point += 1
            if point == len(steps):
                for lane in range(lanes):
                    for k in range(arms):
                        block.pulls[k] += states[size * lane + k]
                run, t, point = run + lanes, 0, 0
        block.position[0], block.position[1], block.position[2] = run, t, point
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


class _Interpreted:
    """A plain Python policy. Each run gets a copy of it, so it may keep its state on `self`."""

    def __init__(self, policy: Policy) -> None:
        self.original = self.running = policy

    def start(self, memory: Memory) -> None:
        self.running = copy.deepcopy(self.original)
        self.running.start(memory)

    def choose(self, memory: Memory, stream: Stream) -> int:
        return self.running.choose(memory, stream)

    def learn(self, memory: Memory, arm: int, reward: float, stream: Stream) -> None:
        self.running.learn(memory, arm, reward, stream)


_inlined = functools.cache(register_jitable(forceinline=True, error_model="numpy"))


@functools.cache
def _loops(kind: Any) -> Loops:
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
        return _write_loops(_Interpreted.start, _Interpreted.choose, _Interpreted.learn)
    if kind not in BUILT_IN:
        checked = (numba.njit(method, boundscheck=True, error_model="numpy") for method in methods)
        loops = _write_loops(*checked)
        return Loops(*(numba.njit(loop, nogil=loop is loops.play) for loop in loops))
    loops = _write_loops(*map(_inlined, methods))
    for loop in loops:
        loop.__qualname__ = f"{kind.__name__}_{loop.__name__}"  # a cache file and a symbol of its own
    return Loops(*(kernel(loop, nogil=loop is loops.play) for loop in loops))


def loops_of(policy: Policy) -> Loops:
    """The loops of a policy's class, or a refusal of it."""
    if not isinstance(policy, Policy):
        raise ValueError(f"policy is {policy!r:.60}; expected an instance of Policy, such as UCB1().")
    kind: Any = type(policy)
    return _loops(kind)


@functools.cache
def _settings_type(kind: Any, names: tuple[str, ...]) -> Any:
    """Numba tells named tuples apart by name, and its disk cache finds them by import."""
    name = f"{kind.__name__}Settings{'' if kind in BUILT_IN else next(_serial)}"
    return globals().setdefault(name, collections.namedtuple(name, names, module=__name__))


def _read_only(value: Any) -> Any:
    """Runs share a compiled policy's attributes, so none may change them."""
    if isinstance(value, list | np.ndarray):
        value = np.array(value)
        value.flags.writeable = False
    return value


def settings_of(policy: Policy) -> Any:
    """What a policy's methods are called on. For compiled ones, a tuple of its public attributes."""
    if not policy.compiled:
        return _Interpreted(policy)
    public = {
        name: getattr(policy, name) for name in dir(policy) if name[0] != "_" and name not in vars(Policy)
    }
    values = {name: _read_only(value) for name, value in public.items() if not inspect.isroutine(value)}
    kind: Any = type(policy)
    return _settings_type(kind, tuple(values))(**values)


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


def single_steps(policy: Policy) -> list[Callable[..., Any]]:
    """`start`, `choose` and `learn` for one run, without Numba's dispatch, which costs more than they do."""
    loops = loops_of(policy)[1:]
    if not policy.compiled:
        return list(loops)
    with explaining_compilation(policy):
        start = (numba.typeof(settings_of(policy)), numba.float64[::1], numba.int64)
        choose = (*start, numba.int64, numba.uint64[::1])
        learn = (*choose, numba.int64, numba.float64)
        return [loop.compile(types) for loop, types in zip(loops, (start, choose, learn), strict=True)]


def wrong_arm(policy: Policy, arm: float, arms: int) -> ValueError:
    """The error for a policy that chose an arm that doesn't exist."""
    return ValueError(
        f"{type(policy).__name__}.choose returned {arm:g}; expected an arm from 0 to {arms - 1}."
    )


def blank_state(policy: Policy, arms: int) -> Floats:
    """Room for the counts, sums and notes of one run."""
    return np.zeros(2 * arms + validate.count("notes_size", policy.notes_size(arms), 0, 10**9))
