"""A ready-made model."""

import numpy as np

from bellproof.solvers.common import validate
from bellproof.solvers.pomdp.model import POMDP


def tiger(accuracy: float = 0.85, *, discount: float = 0.95) -> POMDP:
    """The tiger problem (Kaelbling, Littman and Cassandra, 1998).

    Listening costs 1, and tells the tiger's side with chance `accuracy`. Opening its door costs 100, opening
    the other earns 10, and either starts the game again.
    """
    p, even = validate.number("accuracy", accuracy, 0, 1), np.full((2, 2), 0.5)
    return POMDP(
        np.stack([np.eye(2), even, even], axis=1),
        np.stack([np.array([[p, 1 - p], [1 - p, p]]), even, even]),
        rewards=[[-1, -100, 10], [-1, 10, -100]],
        discount=discount,
        states=["tiger-left", "tiger-right"],
        actions=["listen", "open-left", "open-right"],
        observations=["hear-left", "hear-right"],
    )
