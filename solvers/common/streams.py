"""Random numbers inside compiled loops.

A call draws one key from the user's `rng=`, and run i uses the stream (key, i), wherever it executes.
A stream is four words of xoshiro256++ (Blackman and Vigna) seeded through SplitMix64. Starting one takes
nanoseconds, where spawning a NumPy Generator takes longer than a short run does.
"""

import numpy as np
from numpy.typing import NDArray

from bellproof.solvers.common.compiled import kernel

Rng = int | np.random.Generator | np.random.SeedSequence | None
Stream = NDArray[np.uint64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def generator(rng: Rng) -> np.random.Generator:
    """The NumPy Generator that `rng=` stands for."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(f"rng is {rng!r}; expected a non-negative integer or a NumPy Generator.") from None


def draw_key(rng: Rng) -> int:
    """The one number that fixes all of a call's streams."""
    return int(generator(rng).integers(2**63))


@kernel
def _mix(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def restart(stream: Stream, key: int, run: int) -> None:
    """Set `stream` to the beginning of stream (key, run)."""
    z = _mix(np.uint64(key)) ^ _mix(np.uint64(run) + _GOLDEN)
    for i in range(4):
        z += _GOLDEN
        stream[i] = _mix(z)


@kernel
def new_stream(key: int, run: int) -> Stream:
    """The stream (key, run)."""
    stream = np.empty(4, np.uint64)
    restart(stream, key, run)
    return stream


@kernel(forceinline=True)
def _rotate(x: np.uint64, k: int) -> np.uint64:
    return (x << np.uint64(k)) | (x >> np.uint64(64 - k))


@kernel(forceinline=True)
def bits(stream: Stream) -> np.uint64:
    """64 random bits."""
    a, b, c, d = stream[0], stream[1], stream[2], stream[3]
    result = _rotate(a + d, 23) + a
    c ^= a
    d ^= b
    stream[0], stream[1], stream[2], stream[3] = a ^ d, b ^ c, c ^ (b << np.uint64(17)), _rotate(d, 45)
    return result


@kernel(forceinline=True)
def uniform(stream: Stream) -> float:
    """Uniform on [0, 1)."""
    return float(np.int64(bits(stream) >> np.uint64(11))) * 2.0**-53


@kernel(forceinline=True)
def below(stream: Stream, n: int) -> int:
    """Uniform on 0, ..., n - 1."""
    return int(uniform(stream) * n)
