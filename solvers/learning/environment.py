"""A Gymnasium environment as a source of experience, with its states and actions numbered from 0."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bellproof.solvers.bandits.gibbs import sample_from
from bellproof.solvers.common import streams, validate
from bellproof.solvers.common.validate import Bools, Floats, Ints

_SCALARS: Any = (int, float, np.integer, np.floating)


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

        return size, checked, range(first, first + size).__getitem__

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


def is_toy_text(env: Any) -> bool:
    """Whether this is one of Gymnasium's environments whose whole state is its observation, kept as `s`."""
    core = getattr(env, "unwrapped", env)
    toy = type(core).__module__.startswith("gymnasium.envs.toy_text") and hasattr(core, "P")
    while toy and env is not core:
        toy, env = not hasattr(type(env), "observation"), env.env
    return toy


class Environment:
    """One run on an environment. It is seeded once, from the run's stream.

    With `policy[s, a]`, each step follows that policy, whatever action is asked for. `moves` is known only
    if it `keeps_moves`.
    """

    def __init__(
        self, env: Any, policy: Floats | None, clock: Any, stream: streams.Stream, keeps_moves: bool
    ) -> None:
        self.env, self._policy, self.clock, self.stream = env, policy, clock, stream
        self.n_states, self._state_of, _ = numbering("observation_space", env.observation_space)
        self.n_actions, _, self._action_of = numbering("action_space", env.action_space)
        self._ends = np.zeros(self.n_states, np.bool_)
        self._keeps_moves, self._can_jump = keeps_moves, is_toy_text(env)
        self._moves: set[tuple[int, int]] = set()
        self.least, self.most = math.inf, -math.inf
        """The range of the rewards so far."""
        self._seed: int | None = streams.below(stream, 2**53)

    def reset(self) -> int:
        """The first state of a new episode."""
        observation, _ = self.env.reset(seed=self._seed)
        self._seed = None
        return self._state_of(observation)

    def step(self, action: int) -> tuple[float, int, bool, bool]:
        """The reward, the next state, `terminated` and `truncated`."""
        if self._policy is not None:
            action = sample_from(self._policy[self.clock.state], self.stream)
        observation, reward, terminated, truncated, _ = self.env.step(self._action_of(action))
        if not (
            isinstance(reward, _SCALARS) and self.least <= reward <= self.most
        ):  # so a NaN is checked too
            reward = validate.number("The environment's reward", reward)
            self.least, self.most = min(self.least, reward), max(self.most, reward)
        next_state = self._state_of(observation)
        if self._keeps_moves:
            self._moves.add(
                (self.clock.state * self.n_actions + action, self.n_states if terminated else next_state)
            )
        if terminated:
            self._ends[next_state] = True
        return float(reward), next_state, bool(terminated), bool(truncated)

    def exploring_start(self) -> int:
        """Move to the state of the next pair in turn, and return its action.

        An environment that can't be put in a state takes a random walk of random length instead.
        """
        state, action = divmod(self.clock.episodes % (self.n_states * self.n_actions), self.n_actions)
        if self._can_jump:
            self.env.unwrapped.s = self.clock.state = state
            return action
        for _ in range(streams.below(self.stream, min(2 * self.n_states, 100))):
            _, self.clock.state, terminated, truncated = self.step(streams.below(self.stream, self.n_actions))
            if terminated or truncated:
                self.clock.state = self.reset()
                break
        return streams.below(self.stream, self.n_actions)

    def largest_reward(self) -> float:
        """The largest size of a reward so far."""
        return max(-self.least, self.most)

    def terminal_states(self) -> Bools:
        """Whether an episode was seen to end in each state."""
        return self._ends

    def moves(self) -> tuple[Ints, Ints]:
        """For each move seen, its pair s*A + a, and the state that it reached, or S for the end."""
        pairs, after = np.array(list(self._moves), np.int64).T.copy()
        return pairs, after
