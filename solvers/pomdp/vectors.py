"""A value function, and a policy, as a set of alpha vectors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.pomdp.belief import as_belief
from bellproof.solvers.pomdp.model import POMDP, read_only


@dataclass(frozen=True, eq=False, repr=False)
class AlphaVectors:
    """Plan k takes `actions[k]`, and after observation z goes on with plan `successors[k, z]`.

    It is worth `vectors[k, s]` from state s, in the model's sense, and a belief is worth its best plan.
    A successor of -1 marks an observation that can't follow the action. With a horizon, the successors number
    the next stage's plans; without one the set is `closed`: they number these, and make a policy graph.
    """

    model: POMDP
    vectors: Floats
    actions: Ints
    successors: Ints
    closed: bool = False

    def __post_init__(self) -> None:
        vars(self).update(
            {name: read_only(vars(self)[name]) for name in ("vectors", "actions", "successors")}
        )

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        return f"AlphaVectors({len(self)} vectors over {self.vectors.shape[1]} states)"

    def best(self, belief: ArrayLike | None = None) -> int:
        """The number of the best plan at a belief, by default the start; the first of several that tie."""
        return int(np.argmax(self.model.sign * (self.vectors @ as_belief(self.model, belief))))

    def value(self, belief: ArrayLike | None = None) -> float:
        """The best of vectors[k] . belief."""
        values = self.vectors @ as_belief(self.model, belief)
        return float(values[np.argmax(self.model.sign * values)])

    def action(self, belief: ArrayLike | None = None) -> int:
        """The first action of the best plan."""
        return int(self.actions[self.best(belief)])
