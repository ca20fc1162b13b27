"""A Gymnasium environment as a source of experience, with its states and actions numbered from 0."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bellproof.solvers.common import streams, validate
from bellproof.solvers.common.validate import Ints

_SCALARS = (int, float, np.integer, np.floating)
_REWARD = "The environment's reward"


def numbering(name: str, space: Any) -> tuple[int, Callable[[Any], int], Callable[[int], Any]]:
    """A discrete space's size, and the maps from an element to its number and back.

    Elements with several parts are numbered in row-major order, as by `numpy.ravel_multi_index`.
    """
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        size, first, label = int(space.n), int(space.start), f"An element of {name}"

        def checked(element: Any) -> int:
            if type(element) is int and 0 <= element - first < size:
                return element - first
            return validate.count(label, element, first, first + size - 1) - first

        return size, checked, lambda number: number + first

    parts: list[Any]
    split: Callable[[Any], Any]
    join: Callable[[list[Any]], Any]
    if isinstance(space, spaces.Tuple):
        parts, split, join = list(space.spaces), tuple, tuple
    elif isinstance(space, spaces.Dict):
        keyed: Mapping[str, Any] = space.spaces
        parts = list(keyed.values())
        split, join = (lambda x: [x[key] for key in keyed]), (lambda x: dict(zip(keyed, x, strict=True)))
    elif isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        sizes, firsts = getattr(space, "nvec", 2), getattr(space, "start", 0)
        parts = [
            spaces.Discrete(n, start=k) for n, k, _ in np.broadcast(sizes, firsts, np.empty(space.shape))
        ]
        split, join = np.ravel, lambda x: np.array(x, space.dtype).reshape(space.shape)
    else:
        raise ValueError(f"{name} holds a {type(space).__name__}; tabular learning needs discrete spaces.")
    digits = [numbering(name, part) for part in parts]

    def encode(element: Any) -> int:
        number = 0
        for (base, encode_part, _), part in zip(digits, split(element), strict=True):
            number = number * base + encode_part(part)
        return number

    def decode(number: int) -> Any:
        element = []
        for base, _, decode_part in reversed(digits):
            number, digit = divmod(number, base)
            element.append(decode_part(digit))
        return join(element[::-1])

    return math.prod(digit[0] for digit in digits), encode, decode


class Environment:
    """One run on an environment. It is seeded once, from the run's stream."""

    def __init__(self, env: Any, clock: Any, stream: streams.Stream) -> None:
        self.env, self.clock, self.stream = env, clock, stream
        self.n_states, self._state_of, _ = numbering("observation_space", env.observation_space)
        self.n_actions, _, self._action_of = numbering("action_space", env.action_space)
        self.seen: set[tuple[int, int, int, bool]] = set()
        """Every (state, action, next state, terminated) so far."""
        self._largest = 0.0
        self._seed: int | None = streams.below(stream, 2**53)

    def reset(self) -> int:
        """The first state of a new episode."""
        observation, _ = self.env.reset(seed=self._seed)
        self._seed = None
        return self._state_of(observation)

    def step(self, action: int) -> tuple[float, int, bool, bool]:
        """The reward, the next state, `terminated` and `truncated`."""
        observation, reward, terminated, truncated, _ = self.env.step(self._action_of(action))
        reward = float(reward) if isinstance(reward, _SCALARS) else validate.number(_REWARD, reward)
        if not abs(reward) <= self._largest:  # so a NaN is checked too
            self._largest = abs(validate.number(_REWARD, reward))
        next_state, terminated = self._state_of(observation), bool(terminated)
        self.seen.add((self.clock.state, action, next_state, terminated))
        return reward, next_state, terminated, bool(truncated)

    def jump(self, state: int) -> bool:
        """Move to `state`, if this is a toy-text environment whose whole state is its observation."""
        core = self.env.unwrapped if hasattr(self.env, "unwrapped") else self.env
        toy = type(core).__module__.startswith("gymnasium.envs.toy_text") and hasattr(core, "s")
        layer = self.env
        while toy and layer is not core:
            toy, layer = not hasattr(type(layer), "observation"), layer.env
        if toy:
            core.s = self.clock.state = state
        return toy

    def largest_reward(self) -> float:
        """The largest size of a reward so far."""
        return self._largest

    def has_terminated(self) -> bool:
        """Whether any episode has."""
        return any(ended for *_, ended in self.seen)

    def terminal_states(self) -> list[int]:
        """The states in which episodes were seen to end, and from which no action was taken."""
        return list({after for _, _, after, ended in self.seen if ended} - {state for state, *_ in self.seen})

    def moves(self) -> tuple[Ints, Ints]:
        """For each move seen, its pair s*A + a, and the state that it reached, or S for the end."""
        states, actions, after, ended = np.array(list(self.seen)).T
        return states * self.n_actions + actions, np.where(ended, self.n_states, after)
