"""Bandit problems: the distribution of each arm's reward."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.streams import Stream, uniform
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.common.variates import exponential, normal

FAMILIES = ("bernoulli", "gaussian", "uniform", "exponential")
BERNOULLI, GAUSSIAN, UNIFORM, EXPONENTIAL = range(4)
FAMILY, MEAN, SCALE, LOW, HIGH = range(5)
LARGEST = 1e100
"""The limit on rewards and settings, so that no sum, square or product of them overflows."""
MOST_ARMS = 10**6


class Arms:
    """Arms with fixed distributions. `Arms([Uniform(0, 1), Exponential(1)])` puts several kinds in a row.

    `table[k]` holds arm k's family, mean, scale, and least and greatest reward.
    """

    table: Floats

    def __init__(self, parts: "Arms | Sequence[Arms]") -> None:
        parts = parts if isinstance(parts, Sequence) else [parts]
        if not parts:
            raise ValueError("There are no arms; expected at least one.")
        if not all(isinstance(part, Arms) for part in parts):
            raise ValueError(
                f"arms is {parts!r:.60}; expected Bernoulli, Gaussian, Uniform or Exponential arms, "
                "such as Bernoulli([0.9, 0.6]), or a list of them."
            )
        self._fill(*np.concatenate([part.table for part in parts]).T)

    def _fill(self, *columns: ArrayLike) -> None:
        self.table = np.stack(np.broadcast_arrays(*columns), axis=1, dtype=np.float64)
        self.table.flags.writeable = False

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(means={np.array2string(self.means, separator=', ', threshold=20)})"

    @property
    def means(self) -> Floats:
        """Each arm's expected reward, shape (K,)."""
        return self.table[:, MEAN]

    @property
    def gaps(self) -> Floats:
        """The best mean less each arm's, shape (K,)."""
        return self.means.max() - self.means

    def require_rewards_in(self, low: float, high: float, who: str) -> None:
        """Refuse arms that can pay outside [low, high], on behalf of `who`."""
        outside = (self.table[:, LOW] < low) | (self.table[:, HIGH] > high)
        if outside.any():
            k = int(outside.argmax())
            family, _, _, least, greatest = self.table[k]
            raise ValueError(
                f"{who} needs values in [{low:g}, {high:g}], but arm {k} is {FAMILIES[int(family)]} "
                f"and pays from {least} to {greatest}."
            )


def _parameter(name: str, value: ArrayLike, low: float = -LARGEST, high: float = LARGEST) -> Floats:
    """One number for each arm, or a single one."""
    array = np.atleast_1d(validate.floats(name, value))
    if not 0 < array.size <= MOST_ARMS:
        raise ValueError(f"{name} gives {array.size or 'no'} arms; expected from 1 to {MOST_ARMS:,}.")
    validate.check_shape(name, array.shape, ("K",))
    validate.refuse_where(name, array, (array < low) | (array > high), f"a number in [{low:g}, {high:g}]")
    return array


def _paired(names: str, first: Floats, second: Floats) -> tuple[Floats, ...]:
    if len(first) != len(second) and 1 not in (len(first), len(second)):
        raise ValueError(f"{names} have lengths {len(first)} and {len(second)}; expected one for each arm.")
    return np.broadcast_arrays(first, second)


class Bernoulli(Arms):
    """Arm k pays 1 with probability `probabilities[k]`, and otherwise 0."""

    def __init__(self, probabilities: ArrayLike) -> None:
        self._fill(BERNOULLI, _parameter("probabilities", probabilities, 0, 1), 1, 0, 1)


class Gaussian(Arms):
    """Arm k pays a normal reward with mean `means[k]` and standard deviation `std` or `std[k]`."""

    def __init__(self, means: ArrayLike, std: ArrayLike = 1.0) -> None:
        centre, scale = _paired("means and std", _parameter("means", means), _parameter("std", std, 0))
        reach = np.where(scale > 0, np.inf, 0)
        self._fill(GAUSSIAN, centre, scale, centre - reach, centre + reach)


class Uniform(Arms):
    """Arm k pays uniformly between `low[k]` and `high[k]`. Either may be one number for all arms."""

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        least, greatest = _paired("low and high", _parameter("low", low), _parameter("high", high))
        validate.refuse_where("high", greatest, greatest < least, "at least low")
        self._fill(UNIFORM, (least + greatest) / 2, greatest - least, least, greatest)


class Exponential(Arms):
    """Arm k pays an exponential reward with mean `means[k]`, which is 1 / rate."""

    def __init__(self, means: ArrayLike) -> None:
        self._fill(EXPONENTIAL, _parameter("means", means, 0), 0, 0, np.inf)


@dataclass(frozen=True, eq=False)
class Redrawn:
    """A new problem for each run: arm k's mean is one draw from arm k of `means`.

    `rewards` is the family around those means: "gaussian" (with `std`), "bernoulli" or "exponential".
    """

    means: Arms
    rewards: str = "gaussian"
    std: ArrayLike = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "means", Arms(self.means))
        self.template()

    def __len__(self) -> int:
        return len(self.means)

    def template(self) -> Arms:
        """Arms of the right family and range of rewards, whose means each run replaces."""
        family = validate.choice("rewards", self.rewards, ("gaussian", "bernoulli", "exponential"))
        if family == "bernoulli":
            self.means.require_rewards_in(0, 1, "Drawing Bernoulli means")
            return Bernoulli(self.means.means)
        if family == "exponential":
            self.means.require_rewards_in(0, np.inf, "Drawing exponential means")
            return Exponential(self.means.means)
        validate.check_shape("std", np.shape(self.std), (len(self),) if np.ndim(self.std) else ())
        arms = Gaussian(self.means.means, self.std)
        kind, mean, scale, low, high = arms.table.T
        drawn = self.means.table
        arms._fill(kind, mean, scale, np.minimum(low, drawn[:, LOW]), np.maximum(high, drawn[:, HIGH]))
        return arms


Problem = Arms | Redrawn | Sequence[Arms]


def ten_armed_testbed(mean: float = 0.0) -> Redrawn:
    """Sutton and Barto's testbed: ten means drawn from N(mean, 1) for each run, and noise of variance 1."""
    return Redrawn(Gaussian(np.full(10, validate.number("mean", mean))))


@kernel(forceinline=True)
def pull(table: Floats, arm: int, stream: Stream) -> float:
    """One reward from a row of `Arms.table`."""
    family, mean = table[arm, FAMILY], table[arm, MEAN]
    if family == BERNOULLI:
        return 1.0 if uniform(stream) < mean else 0.0
    if family == GAUSSIAN:
        return mean + table[arm, SCALE] * normal(stream)
    if family == UNIFORM:
        return table[arm, LOW] + table[arm, SCALE] * uniform(stream)
    return mean * exponential(stream)
