"""The checks that stand between a user's arguments and compiled code.

Each takes the argument's name, so that its error can say what was wrong, where, and what was expected.
"""

import math
import operator
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Shape = tuple[int | str, ...]
"""Expected lengths. A string, such as "S", names a length that is free but not zero."""

ROW_SUM_LIMIT = 2e-3
ROW_SUM_WARNING = 1e-5
_FLOAT = np.dtype(np.float64)
MAX_ENTRIES = 2**32
"""No argument may have more entries: they would take 32 GiB."""


def entry(name: str, position: ArrayLike) -> str:
    """How an error names one entry or row: `transitions[4, 1]`."""
    indices = ", ".join(str(int(i)) for i in np.atleast_1d(position))
    return f"{name}[{indices}]" if indices else name


def refuse_where(name: str, array: NDArray[Any], bad: Bools, expected: str) -> None:
    """Raise for the first entry that `bad` marks."""
    if bad.any():
        position = np.unravel_index(np.argmax(bad), bad.shape)
        raise ValueError(f"{entry(name, position)} is {array[position]}; expected {expected}.")


def check_shape(name: str, actual: tuple[int, ...], shape: Shape) -> None:
    """Refuse any other shape. Lengths that share a name must agree."""
    named: dict[str, int] = {}
    fits = len(actual) == len(shape) and all(
        have == want if not isinstance(want, str) else have == named.setdefault(want, have) and have > 0
        for have, want in zip(actual, shape, strict=True)
    )
    if not fits:
        wanted = ", ".join(map(str, shape)) + ("," if len(shape) == 1 else "")
        empty = ", and not empty" if 0 in actual else ""
        raise ValueError(f"{name} has shape {actual}; expected ({wanted}){empty}.")


def _numeric(name: str, value: object, shape: Shape | None) -> NDArray[Any]:
    if isinstance(value, np.ma.MaskedArray) and value.mask.any():
        raise ValueError(f"{name} has masked entries; fill them first.")
    if value is None:
        raise ValueError(f"{name} is None; expected {'a number' if shape == () else 'an array of numbers'}.")
    try:
        array = np.asarray(value)
        if array.dtype == object and array.size <= MAX_ENTRIES:
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers ({error}).") from None
    if array.size > MAX_ENTRIES:
        raise ValueError(f"{name} has {array.size:,} entries; the limit is {MAX_ENTRIES:,}.")
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}.")
    if shape is not None:
        check_shape(name, array.shape, shape)
    return array


def floats(
    name: str, value: object, shape: Shape | None = None, *, finite: bool = True, copy: bool = False
) -> Floats:
    """A writable C-ordered float64 array, so that a kernel compiles once. Pass `copy` to keep or edit it."""
    if type(value) is np.ndarray and value.dtype is _FLOAT and value.flags.carray:
        if shape is not None and shape != value.shape:
            check_shape(name, value.shape, shape)
        array = value.copy() if copy else value
    else:
        array = np.require(_numeric(name, value, shape), np.float64, ["C", "A", "W"])
        array = array.copy() if copy else array
    if finite and not np.isfinite(array).all():
        refuse_where(name, array, ~np.isfinite(array), "a finite number")
    return array


def indices(name: str, value: object, size: int, shape: Shape | None = None) -> Ints:
    """A new int64 array of whole numbers from 0 to size - 1."""
    array = _numeric(name, value, shape)
    bad = ~((array >= 0) & (array < size) & (array == np.floor(array)))
    refuse_where(name, array, bad, f"a whole number from 0 to {size - 1}")
    return np.array(array, dtype=np.int64, order="C")


def flags(name: str, value: object, shape: Shape | None = None) -> Bools:
    """A new boolean array, from booleans or zeros and ones."""
    array = _numeric(name, value, shape)
    refuse_where(name, array, (array != 0) & (array != 1), "True or False")
    return np.array(array, dtype=np.bool_, order="C")


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, strict: bool = False
) -> float:
    """A finite float in [low, high], or in (low, high) if `strict`."""
    x = value if type(value) is float else float(_numeric(name, value, ()))
    if not (math.isfinite(x) and (low < x < high if strict else low <= x <= high)):
        left = "(" if strict or low == -math.inf else "["
        right = ")" if strict or high == math.inf else "]"
        raise ValueError(f"{name} is {value}; expected a finite number in {left}{low:g}, {high:g}{right}.")
    return x


def count(name: str, value: Any, low: int = 1, high: int = 2**62) -> int:
    """A whole number from low to high. A whole float, such as 1e6, counts."""
    try:
        n = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    except TypeError:
        raise ValueError(f"{name} is {value!r}; expected a whole number.") from None
    if not low <= n <= high:
        expected = f"of at least {low}" if n < low and high == 2**62 else f"from {low} to {high:,}"
        raise ValueError(f"{name} is {value}; expected a whole number {expected}.")
    return n


def choice(name: str, value: object, options: tuple[str, ...]) -> str:
    """One of a few named options."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} is {value!r}; expected one of {', '.join(map(repr, options))}.")
    return value


def sign_of(sense: object) -> float:
    """The factor that turns payoffs into rewards: 1 for "max", -1 for "min"."""
    return 1.0 if choice("sense", sense, ("min", "max")) == "max" else -1.0


def payoffs_and_sense(costs: object, rewards: object) -> tuple[str, Any, str]:
    """The name, value and sense of whichever of `costs=` and `rewards=` was given."""
    if (costs is None) == (rewards is None):
        raise ValueError("Give exactly one of costs= (to minimise) and rewards= (to maximise).")
    return ("costs", costs, "min") if rewards is None else ("rewards", rewards, "max")


def check_row_sums(name: str, sums: Floats, advice: str = "") -> None:
    """Refuse a probability row that is far from summing to 1, and warn once of those a little off."""
    off = np.abs(sums - 1)
    position = np.unravel_index(np.argmax(off), np.shape(off))
    if off[position] <= ROW_SUM_WARNING:
        return
    report = f"{entry(name, position)} sums to {sums[position]:.10g}, not 1."
    if not off[position] <= ROW_SUM_LIMIT + 1e-12:
        raise ValueError(f"{report} {advice}".strip())
    warnings.warn(f"{report} Every row has been divided by its sum.", stacklevel=3)


def distributions(name: str, value: object, shape: Shape, advice: str = "") -> Floats:
    """A new array whose last axis holds probabilities, each row divided by its sum."""
    array = floats(name, value, shape)
    refuse_where(name, array, array < 0, "a probability")
    sums = array.sum(axis=-1)
    check_row_sums(name, sums, advice)
    return array / sums[..., None]
