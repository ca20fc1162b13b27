"""A model as a source of experience, for compiled loops. A draw is O(1), by Walker's aliases."""

from typing import Any, NamedTuple

import numpy as np

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.streams import Stream, uniform
from bellproof.solvers.common.validate import Bools, Floats, Ints
from bellproof.solvers.mdp.model import MDP


class Dynamics(NamedTuple):
    """Row s*A + a holds the outcomes of a pair, and one more row holds the first states."""

    n_actions: int
    pointers: Ints
    thresholds: Floats
    aliases: Ints
    next_states: Ints
    rewards: Floats
    terminal: Bools


class Simulator(NamedTuple):
    """One run on a model. `pairs` lists each s*A + a at which an exploring start can begin."""

    dynamics: Dynamics
    pairs: Ints
    clock: Any
    stream: Stream

    def terminal_states(self) -> Ints:
        """The states in which episodes end."""
        return np.flatnonzero(self.dynamics.terminal)

    def moves(self) -> tuple[Ints, Ints]:
        """For each possible move, its pair s*A + a, and the state that it reaches, or S for the end."""
        _, pointers, _, _, next_states, _, terminal = self.dynamics
        after = next_states[: pointers[-2]]
        pairs = np.repeat(np.arange(len(pointers) - 2), np.diff(pointers[:-1]))
        return pairs, np.where(terminal[after], len(terminal), after)


def dynamics_of(model: MDP) -> Dynamics:
    """The model's outcomes, with payoffs as rewards. No episode begins in a terminal state."""
    pointers, next_states, probabilities, payoffs = model.outcomes()
    first = np.flatnonzero((model.start > 0) & ~model.terminal)
    if not first.size:
        raise ValueError("Every state in start is absorbing with no payoff, so there is nothing to learn.")
    pointers = np.append(pointers, pointers[-1] + first.size)
    thresholds = np.concatenate((probabilities, model.start[first] / model.start[first].sum()))
    aliases = np.arange(thresholds.size)
    _pair_off(pointers, thresholds, aliases, np.empty(np.diff(pointers).max(), np.int64))
    rewards = validate.sign_of(model.sense) * payoffs
    next_states = np.concatenate((next_states, first))
    return Dynamics(
        model.n_actions, pointers, thresholds, aliases, next_states, rewards, model.terminal.copy()
    )


@kernel
def _pair_off(pointers: Ints, thresholds: Floats, aliases: Ints, waiting: Ints) -> None:
    """Turn probabilities into thresholds: each outcome below the mean is topped up from one above it."""
    for row in range(len(pointers) - 1):
        n = pointers[row + 1] - pointers[row]
        small, large = 0, n  # waiting[:small] are below the mean, and waiting[large:n] are not
        for entry in range(pointers[row], pointers[row + 1]):
            thresholds[entry] *= n
            if thresholds[entry] < 1:
                waiting[small] = entry
                small += 1
            else:
                large -= 1
                waiting[large] = entry
        while small > 0 and large < n:
            short, donor = waiting[small - 1], waiting[large]
            aliases[short] = donor
            thresholds[donor] -= 1 - thresholds[short]
            if thresholds[donor] < 1:
                waiting[small - 1] = donor
                large += 1
            else:
                small -= 1


@kernel(forceinline=True)
def draw(dynamics: Dynamics, row: int, stream: Stream) -> np.uint64:
    """One of the row's entries. Unsigned indices spare the compiled code its tests for negative ones."""
    first = dynamics.pointers[np.uint64(row)]
    x = uniform(stream) * (dynamics.pointers[np.uint64(row + 1)] - first)
    whole = int(x)
    entry = first + whole
    shift = dynamics.aliases[np.uint64(entry)] - entry
    return np.uint64(entry + shift * (x - whole >= dynamics.thresholds[np.uint64(entry)]))
