"""What a bandit policy is: three small functions over a memory."""

import math
from typing import ClassVar, NamedTuple

from bellproof.solvers.common.streams import Stream
from bellproof.solvers.common.validate import Floats


class Memory(NamedTuple):
    """What a policy knows in one run. It reads the first three fields, and writes only to `notes`."""

    plays: int
    """The number of rewards seen so far."""
    counts: Floats
    """The plays of each arm, shape (K,)."""
    sums: Floats
    """The sum of each arm's rewards, shape (K,)."""
    notes: Floats
    """The policy's own numbers, shape (notes_size(K),), all zero when a run starts."""


class Policy:
    """Subclass this and write `choose`; the result serves both `simulate` and `Agent`.

    `start`, `choose` and `learn` are compiled by Numba. In them, `self` holds the policy's public
    attributes, read-only, and random numbers come from `stream`.
    """

    support: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    """The rewards that the policy can handle. Others are refused."""
    compiled: ClassVar[bool] = True
    """False runs the methods as plain Python, on a copy of the policy for each run, which they may change."""

    def notes_size(self, arms: int) -> int:
        """The length of `memory.notes`."""
        return arms

    def start(self, memory: Memory) -> None:
        """Prepare `memory.notes` for a new run."""

    def choose(self, memory: Memory, stream: Stream) -> int:
        """The arm to play next, from 0 to K - 1."""
        raise NotImplementedError

    def learn(self, memory: Memory, arm: int, reward: float, stream: Stream) -> None:
        """Bring `memory.notes` up to date. The rest of the memory already includes this play."""

    def _set(self, **checked: object) -> None:
        """Store checked settings in a frozen dataclass."""
        vars(self).update(checked)
