"""Step sizes and exploration rates that change with a count n = 1, 2, ..."""

from typing import NamedTuple

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel


class Schedule(NamedTuple):
    """The sequence max(floor, scale / (1 + (n - 1) / delay) ** power), which starts at `scale`.

    `Schedule()` is 1/n. With no floor, a power in (1/2, 1] meets the Robbins-Monro conditions.
    Wherever a schedule is expected, a plain number means a constant.
    """

    scale: float = 1.0
    power: float = 1.0
    delay: float = 1.0
    floor: float = 0.0

    def __call__(self, n: int) -> float:
        """The n-th term."""
        return float(term(as_schedule("schedule", self), validate.count("n", n)))


def as_schedule(name: str, value: "float | Schedule", high: float = float("inf")) -> Schedule:
    """A checked schedule of floats, with every term in [0, high]."""
    if not isinstance(value, Schedule):
        return Schedule(validate.number(name, value, 0, high), 0.0)
    return Schedule(
        validate.number(f"{name}.scale", value.scale, 0, high),
        validate.number(f"{name}.power", value.power, 0),
        validate.number(f"{name}.delay", value.delay, 0, strict=True),
        validate.number(f"{name}.floor", value.floor, 0, high),
    )


@kernel(forceinline=True)
def term(schedule: Schedule, n: float) -> float:
    """The n-th term, for compiled loops."""
    if schedule.power == 0:
        return max(schedule.floor, schedule.scale)
    decay = schedule.delay / (schedule.delay + (n - 1))
    if schedule.power != 1:
        decay = decay * decay if schedule.power == 2 else decay**schedule.power
    return max(schedule.floor, schedule.scale * decay)
