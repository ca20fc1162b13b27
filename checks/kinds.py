"""The kinds of argument that a specification takes: which values are valid, drawn, and simpler.

A kind names its axes, such as `Distribution("S", "A", "S")`; with none it is a scalar. Values are short
decimals, so that a counterexample can be checked by hand and read as an exact number.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Case = dict[str, Any]
"""One input: each argument's value, by name."""

WHOLE = (0, 1, 2, -1, 3, -2, 4, -3, 5)
DECIMALS = (0, 1, 2, -1, 0.5, 3, -2, -0.5, 1.5, 0.1, -0.3, 0.7, 2.4, -1.6, 4.2, -3.7, 0.9, -4.5, 1.3, -0.8)
COEFFICIENTS = (0, 1, -1, 0.5, 2, -0.5, 0.3, 1.2, -0.7, 0.9, 1.5, -1.1)
STRETCHES = ((1, 0), (1000, 0), (1, 1000), (1, -1000), (20, 0), (2e5, 0))


@dataclass(frozen=True)
class Source:
    """Where a kind gets its choices. `regime` is plain, integer, large, tiny or long."""

    draw_bytes: Callable[[int], bytes]
    sizes: Mapping[str, int]
    regime: str

    def pick(self, options: Sequence[Any], shape: tuple[int, ...] = ()) -> Array:
        """An array of options. The first option is the simplest."""
        choices = np.frombuffer(self.draw_bytes(math.prod(shape)), dtype=np.uint8).astype(int)
        return np.asarray(np.asarray(options)[choices % len(options)].reshape(shape))

    def one_in(self, times: int) -> bool:
        """True about once in so many times."""
        return bool(self.pick(range(times)) == times - 1)


def rounded(values: Any) -> Array:
    """The nearest short decimals: 0.3 for 0.1 * 3."""
    return np.reshape([float(f"{x:.12g}") + 0.0 for x in np.ravel(values)], np.shape(values))


def complexity(x: float) -> tuple[int, float]:
    """Orders numbers from round to awkward: 0, 1, 2, ..., 0.5, ..., -1, ..., 1.3."""
    digits = f"{abs(x):.15f}".rstrip("0").replace(".", "")
    return len(digits) + (x < 0), abs(x)


class Kind:
    """An array with named axes. `targets` are the numbers that shrinking tries first."""

    targets: tuple[float, ...] = (0, 1, 2, 0.5, -1)
    continuous = True
    """Whether the answer varies smoothly with this argument."""

    def __init__(self, *axes: str) -> None:
        if not all(isinstance(axis, str) for axis in axes):
            raise ValueError(f'An axis is the name of a size, as in Real("K"); got {axes}.')
        self.axes = axes

    def shape(self, sizes: Mapping[str, int]) -> tuple[int, ...]:
        """The array's shape at these sizes."""
        return tuple(sizes[axis] for axis in self.axes)

    def draw(self, source: Source) -> Array:
        """A valid value."""
        raise NotImplementedError

    def valid(self, value: Array, sizes: Mapping[str, int]) -> bool:
        """Whether a function must accept this value."""
        return True

    def without(self, value: Array, size: str, position: int) -> Array:
        """The value once one state, arm or step is taken out of the problem."""
        for axis, name in enumerate(self.axes):
            if name == size:
                value = np.delete(value, position, axis)
        return value

    def parts(self, value: Array) -> list[Any]:
        """The pieces that shrinking replaces one at a time, as indices; the whole comes first."""
        return [..., *np.ndindex(value.shape)] if value.size > 1 else [...]

    def simpler(self, value: Array, part: Any) -> Iterator[Array]:
        """The value with a rounder part, roundest first."""
        old = np.ravel(value[part]).tolist()
        worst = max(old, key=complexity)
        nearby = [round(worst), float(f"{worst:.1g}"), float(f"{worst:.1g}") / 10] if len(old) == 1 else []
        for new in dict.fromkeys((*self.targets, *nearby)):
            fits = value.dtype.kind == "f" or new == int(new)
            if fits and all(complexity(new) <= complexity(x) for x in old) and any(x != new for x in old):
                yield self.replaced(value, part, float(rounded(new)))

    def replaced(self, value: Array, part: Any, new: Any) -> Array:
        """A copy with one part changed."""
        value = value.copy()
        value[part] = new
        return value


class Real(Kind):
    """Data in the problem's own units: payoffs, values, preferences. Also drawn huge, tiny and whole."""

    def draw(self, source: Source) -> Array:
        shape = self.shape(source.sizes)
        options = WHOLE if source.regime == "integer" else DECIMALS
        if source.one_in(4):
            options = source.pick(options, (2,)).tolist()  # ties
        value = source.pick(options, shape)
        if source.regime == "integer":
            return value.astype(np.int64)
        if source.regime == "large":
            scale, shift = STRETCHES[int(source.pick(range(len(STRETCHES))))]
            return rounded(value * scale + shift)
        return rounded(value * (1e-6 if source.regime == "tiny" else 1.0))


class Table(Real):
    """What an update may change in place. It is always a float array."""

    def draw(self, source: Source) -> Array:
        return super().draw(source).astype(np.float64)


class Coefficients(Kind):
    """A system's matrix: asymmetric, perhaps singular or unstable, and of order one in any units."""

    def draw(self, source: Source) -> Array:
        shape = self.shape(source.sizes)
        if source.regime == "integer":
            return source.pick((0, 1, -1, 2, 1), shape).astype(np.int64)
        return source.pick(COEFFICIENTS, shape).astype(np.float64)


class Between(Kind):
    """A parameter such as a step size or a discount, from the smallest option to the largest."""

    targets = (0, 1, 0.5)

    def __init__(self, *options: float) -> None:
        super().__init__()
        if not options or not np.isfinite(options).all():
            raise ValueError("Between takes the finite values to draw from, as in Between(0.5, 0, 1, 0.9).")
        self.options = options

    def draw(self, source: Source) -> Array:
        options = sorted(self.options)[-3:] if source.regime == "long" else self.options  # a long memory too
        return source.pick(options).astype(np.float64)

    def valid(self, value: Array, sizes: Mapping[str, int]) -> bool:
        return bool(min(self.options) <= value <= max(self.options))


class Count(Kind):
    """Whole numbers from 1."""

    targets = (1, 2, 3)

    def draw(self, source: Source) -> Array:
        many = source.regime in ("large", "long")
        options = (1, 20, 150, 1001, 70_000, 3_000_000) if many else (1, 2, 3, 4, 5, 7, 12)
        return source.pick(options, self.shape(source.sizes)).astype(np.int64)

    def valid(self, value: Array, sizes: Mapping[str, int]) -> bool:
        return bool((value >= 1).all())


class Index(Kind):
    """One state, arm or observation out of `size`, counted from 0."""

    targets = (0, 1)
    continuous = False

    def __init__(self, size: str) -> None:
        super().__init__()
        self.size = size

    def draw(self, source: Source) -> Array:
        return source.pick(range(source.sizes[self.size]))

    def valid(self, value: Array, sizes: Mapping[str, int]) -> bool:
        return bool(0 <= value < sizes[self.size])

    def without(self, value: Array, size: str, position: int) -> Array:
        return np.asarray(value - 1) if size == self.size and value >= max(position, 1) else value


class Flag(Kind):
    """Booleans, such as the ends of episodes."""

    targets = (0,)
    continuous = False

    def draw(self, source: Source) -> Array:
        rarity = int(source.pick((250, 20, 250) if source.regime == "long" and self.axes else (3, 2, 4)))
        return source.pick([False] * (rarity - 1) + [True], self.shape(source.sizes))


class Distribution(Kind):
    """Probabilities along the last axis. They are binary fractions, so each row sums to exactly 1."""

    continuous = False

    def draw(self, source: Source) -> Array:
        shape = self.shape(source.sizes)
        if source.regime == "integer" and source.one_in(2):
            return np.eye(shape[-1], dtype=np.int64)[source.pick(range(shape[-1]), shape[:-1])]
        rare = source.regime == "tiny"
        weights = source.pick((0, 1, 1, 2**18) if rare else (0, 1, 2, 3, 5, 1), shape)
        weights[..., 0] += weights.sum(axis=-1) == 0
        return self._normalised(weights, 2**20 if rare else 16 if shape[-1] < 6 else 64)

    @staticmethod
    def _normalised(weights: Array, grain: int) -> Array:
        shares = np.floor(grain * weights / weights.sum(axis=-1, keepdims=True))
        largest = np.arange(weights.shape[-1]) == weights.argmax(axis=-1)[..., None]
        return (shares + largest * (grain - shares.sum(axis=-1, keepdims=True))) / grain

    def valid(self, value: Array, sizes: Mapping[str, int]) -> bool:
        return bool((value >= 0).all() and (value.sum(axis=-1) == 1).all())

    def without(self, value: Array, size: str, position: int) -> Array:
        value = super().without(value, size, position).copy()
        value[..., 0] += 1 - value.sum(axis=-1)
        return value

    def parts(self, value: Array) -> list[Any]:
        return list(np.ndindex(value.shape[:-1]))

    def simpler(self, value: Array, part: Any) -> Iterator[Array]:
        row = value[part]
        rows = list(np.eye(len(row)))
        if value.dtype.kind == "f":
            rows += [self._normalised(row, 2), self._normalised(row, 4)]
        for new in rows:
            if max(map(complexity, new[new > 0])) < max(map(complexity, row[row > 0])) or (
                row.max() == 1 and new.max() == 1 and new.argmax() < row.argmax()
            ):
                yield self.replaced(value, part, new)


class Symmetric(Kind):
    """A positive definite matrix in the last two axes, or a semidefinite one if `definite` is False."""

    def __init__(self, *axes: str, definite: bool = True) -> None:
        super().__init__(*axes)
        if len(axes) < 2 or axes[-1] != axes[-2]:
            raise ValueError(f'A symmetric matrix ends with one axis twice, as ("n", "n") does; got {axes}.')
        self.definite = definite

    def draw(self, source: Source) -> Array:
        shape = self.shape(source.sizes)
        whole = source.regime == "integer"
        factor = source.pick((0, 1, -1) if whole else (0, 1, -1, 0.5, -0.6, 1.2), shape)
        ridge = source.pick((1, 2, 3) if whole else (1, 2, 0.5, 0.7, 3), shape[:-1])
        if not self.definite and source.one_in(2):
            ridge = 0 * ridge
            factor = factor * source.pick((0, 1), (*shape[:-1], 1)) * source.pick((1, 0), shape[-1:])
        value = factor @ np.swapaxes(factor, -1, -2) + ridge[..., None] * np.eye(shape[-1], dtype=int)
        scale = {"large": 1000, "tiny": 1e-6}.get(source.regime, 1)
        return value.astype(np.int64) if whole else rounded(value * scale)

    def valid(self, value: Array, sizes: Mapping[str, int]) -> bool:
        spectrum = np.linalg.eigvalsh(value)
        floor = spectrum[..., -1] * (1e-3 if self.definite else -1e-14)
        return bool((spectrum[..., 0] > floor if self.definite else spectrum[..., 0] >= floor).all())

    def parts(self, value: Array) -> list[Any]:
        return [..., *(entry for entry in np.ndindex(value.shape) if entry[-2] <= entry[-1])]

    def simpler(self, value: Array, part: Any) -> Iterator[Array]:
        identity = np.broadcast_to(np.eye(value.shape[-1], dtype=value.dtype), value.shape).copy()
        if part is not ...:
            yield from super().simpler(value, part)
        elif value.any():
            yield 0 * identity
            if not np.isin(value, (0, 1)).all():
                yield identity

    def replaced(self, value: Array, part: Any, new: Any) -> Array:
        value = super().replaced(value, part, new)
        value[(*part[:-2], part[-1], part[-2])] = new
        return value
