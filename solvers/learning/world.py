"""What a learner can do in its world, which is a `Simulator` or an `Environment`.

A learner's loop is written once against `running`, `act` and `exploring_start`. On a simulator it runs
compiled. On an environment the same source runs in Python, and calls the same compiled updates.
"""

import operator
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable

from bellproof.solvers.common.schedules import term
from bellproof.solvers.learning.environment import Environment
from bellproof.solvers.learning.simulator import Simulator

World = Simulator | Environment
NO_ACTION = 2**32 - 1
NEVER = 2**62
INLINE = {"forceinline": True, "error_model": "numpy"}
in_either_world = register_jitable(**INLINE)
"""Decorates a function that is compiled into a compiled loop, and plain Python otherwise."""
rate = in_either_world(getattr(term, "py_func", term))
"""A schedule's n-th term. From Python, handing a schedule to compiled code costs more than the arithmetic."""

_CLOCK = {
    "state": 0,
    "action": NO_ACTION,  # one that is already chosen for this state
    "age": 0,  # steps into this episode
    "episode_length": NEVER,
    "steps": 0,
    "episodes": 0,
    "by_episodes": False,
    "elapsed": 0,  # episodes if so, and otherwise steps
    "last_step": NEVER,  # the loop pauses at either of these
    "last_elapsed": NEVER,
    "level": 0.0,  # taken from each reward by the world, and put back in the totals
    "episode_reward": 0.0,
    "finished_reward": 0.0,
}
_FIELDS = [(name, np.uint32 if name in ("state", "action") else type(x)) for name, x in _CLOCK.items()]


class _Record(np.void):  # type: ignore[misc]
    """Fields as attributes, as in `numpy.record`, whose own are many times slower."""


def _setter(name: str) -> Any:
    return lambda record, value: record.__setitem__(name, value)


for _name in _CLOCK:
    setattr(_Record, _name, property(operator.itemgetter(_name), _setter(_name)))
_RECORD = np.array([tuple(_CLOCK.values())], np.dtype((_Record, np.dtype(_FIELDS, align=True))))


class _PlainClock:
    __slots__ = tuple(_CLOCK)

    def __init__(self) -> None:
        for name, value in _CLOCK.items():
            setattr(self, name, value)


def new_clock(compiled: bool) -> Any:
    """Where a run is. Compiled code can change a NumPy record, and Python is quicker with a plain object."""
    return _RECORD.copy()[0] if compiled else _PlainClock()


def run(loop: Any, world: World, *arguments: Any) -> None:
    """Call `loop(world, *arguments)`, compiled where the world allows it."""
    (loop if isinstance(world, Simulator) else getattr(loop, "py_func", loop))(world, *arguments)


def _reset(world: World) -> int:
    return world.reset()


def _step(world: World, action: int) -> tuple[float, int, bool, bool]:
    return world.step(action)


def exploring_start(world: World) -> int:
    """Begin this episode at the next pair in turn: move to its state, and return its action."""
    return world.exploring_start()


# Compiled code can't call a named tuple's methods, but its world is always a simulator.
overload(_reset, jit_options=INLINE, strict=False)(lambda *_: Simulator.reset)
overload(_step, jit_options=INLINE, strict=False)(lambda *_: Simulator.step)
overload(exploring_start, jit_options=INLINE, strict=False)(lambda *_: Simulator.exploring_start)


@in_either_world
def running(world: World) -> bool:
    """Whether the loop should take another step before it pauses."""
    return world.clock.steps < world.clock.last_step and world.clock.elapsed < world.clock.last_elapsed


@in_either_world
def act(world: World, action: int) -> tuple[float, int, bool, bool]:
    """Take the action: the reward, the state reached, `terminated` and `truncated`.

    Afterwards `world.clock.state` is that state, or the first of the next episode.
    """
    clock = world.clock
    reward, next_state, terminated, truncated = _step(world, action)
    clock.state = next_state
    clock.steps += 1
    clock.age += 1
    clock.episode_reward += reward
    truncated = truncated or clock.age >= clock.episode_length
    if terminated or truncated:
        clock.episodes += 1
        # A terminal state would go on earning the level for the rest of the episode.
        length = max(clock.age, terminated * clock.episode_length)
        clock.finished_reward += clock.episode_reward + clock.level * length
        clock.state, clock.age, clock.episode_reward = _reset(world), 0, 0.0
    clock.elapsed = clock.episodes if clock.by_episodes else clock.steps
    return reward, next_state, terminated, truncated
