"""What the planners return."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.mdp.bellman import q_table
from bellproof.solvers.mdp.horizon import room_for
from bellproof.solvers.mdp.model import MDP


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Values in the model's sense, [s], or [t, s] for t = 0, ..., H with a horizon H.

    No value is further than `error_bound` from the true one, rounding included.
    """

    values: Floats
    error_bound: float
    _model: MDP = field(repr=False)
    _values: Floats = field(repr=False)
    """A copy for `q`, which edits to `values` mustn't reach."""

    @cached_property
    def q(self) -> Floats:
        """q[s, a] = payoff + discount * E values[s'], or q[t, s, a] from values[t + 1]; made on first use."""
        model, horizon = self._model, len(self._values) - 1
        arguments = model._checked_rows(), model._sign * model._rewards, model.discount
        if self._values.ndim == 1:
            return q_table(*arguments, self._values)
        with room_for(horizon, model._rewards.size, "entries of q a step"):
            q = np.empty((horizon, *model._rewards.shape))
        for t in range(horizon):
            q[t] = q_table(*arguments, self._values[t + 1])
        return q


@dataclass(frozen=True, eq=False)
class Solution(Evaluation):
    """Optimal values, and a policy [s], or [t, s] for t < H, whose own values are within the same bound."""

    policy: Ints
