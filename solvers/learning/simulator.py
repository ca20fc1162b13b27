"""A model as a source of experience, for compiled loops."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bellproof.solvers.common import validate
from bellproof.solvers.common.streams import Stream
from bellproof.solvers.common.validate import Bools, Floats, Ints
from bellproof.solvers.learning.aliases import Aliases, draw, new_aliases
from bellproof.solvers.mdp.model import MDP


class Dynamics(NamedTuple):
    """Row s*A + a holds the outcomes of a pair, and one more row holds the first states. The next states
    and rewards are listed by the side of `aliases` that gives them."""

    n_actions: int
    aliases: Aliases
    next_states: NDArray[np.uint32]
    rewards: Floats
    terminal: Bools
    certain: bool
    """Whether each pair has only one outcome, so that a step needs no draw."""


class Simulator(NamedTuple):
    """One run on a model. `pairs` lists each s*A + a at which an exploring start can begin."""

    dynamics: Dynamics
    pairs: Ints
    clock: Any
    stream: Stream

    def reset(self) -> int:
        """The first state of a new episode."""
        dynamics = self.dynamics
        return dynamics.next_states[draw(dynamics.aliases, len(dynamics.aliases.pointers) - 2, self.stream)]

    def step(self, action: int) -> tuple[float, int, bool, bool]:
        """The reward, the next state, `terminated` and `truncated`."""
        dynamics = self.dynamics
        row = np.uint64(self.clock.state * dynamics.n_actions + action)
        first = dynamics.aliases.pointers[row]
        side = first + first if dynamics.certain else draw(dynamics.aliases, np.int64(row), self.stream)
        next_state = dynamics.next_states[side]
        return dynamics.rewards[side], next_state, dynamics.terminal[next_state], False

    def exploring_start(self) -> int:
        """Move to the state of the next pair in turn, and return its action."""
        pair = self.pairs[self.clock.episodes % len(self.pairs)]
        self.clock.state, action = divmod(pair, self.dynamics.n_actions)
        return action

    def terminal_states(self) -> Bools:
        """Whether episodes end in each state."""
        return self.dynamics.terminal

    def largest_reward(self) -> float:
        """The largest size of a reward."""
        return float(np.abs(self.dynamics.rewards).max())

    def moves(self) -> tuple[Ints, Ints]:
        """For each possible move, its pair s*A + a, and the state that it reaches, or S for the end."""
        _, aliases, next_states, _, terminal, _ = self.dynamics
        cells = np.diff(aliases.pointers[:-1]).astype(np.int64)
        pairs, after = np.repeat(np.arange(cells.size), cells), next_states[: 2 * cells.sum() : 2]
        return pairs, np.where(terminal[after], len(terminal), after)


def dynamics_of(model: MDP, policy: Floats | None, level: float, ends: Bools) -> Dynamics:
    """The model's outcomes, with payoffs as rewards above `level`. No episode begins in one of the `ends`.

    With `policy[s, a]` each state has one action, which is to follow it, so a step takes one draw, not two.
    """
    pointers, next_states, probabilities, payoffs = model.outcomes()
    n_actions = model.n_actions
    if policy is not None:
        probabilities = probabilities * np.repeat(policy.ravel(), np.diff(pointers))
        kept = np.flatnonzero(probabilities)
        pointers, n_actions = np.searchsorted(kept, pointers[::n_actions]), 1
        next_states, probabilities, payoffs = next_states[kept], probabilities[kept], payoffs[kept]
    first = np.flatnonzero((model.start > 0) & ~ends)
    if not first.size:
        raise ValueError("Every state in start is absorbing with no payoff, so there is nothing to learn.")
    pointers = np.append(pointers, pointers[-1] + first.size)
    chances = np.concatenate((probabilities, model.start[first] / model.start[first].sum()))
    aliases, outcomes = new_aliases(pointers, chances)
    rewards = np.concatenate((validate.sign_of(model.sense) * payoffs - level, np.zeros(first.size)))[
        outcomes
    ]
    reached = np.concatenate((next_states, first)).astype(np.uint32)[outcomes]
    return Dynamics(
        n_actions, aliases, reached, rewards, ends.copy(), bool(np.diff(pointers[:-1]).max() == 1)
    )
