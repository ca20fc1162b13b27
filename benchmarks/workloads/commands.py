"""The commands, called in this process: `time_startup` has what starting one costs."""

import contextlib
import functools
import io

from bellproof import cli
from benchmarks.workloads import Workload
from benchmarks.workloads.derivations import claim_file, folder, uncached


def command(words: list[str]) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        assert cli.main(words) == 0


def verify(format: str, claims: int) -> dict[str, list[str]]:
    return {"words": ["verify", claim_file(claims), "--format", format]}


def check(examples: int) -> dict[str, list[str]]:
    file = folder() / "mean.py"
    file.write_text("def update(mean, x, n):\n    return ((n - 1) * mean + x) / n\n", "utf-8")
    return {"words": ["check", f"{file}:update", "incremental_mean", "--examples", str(examples)]}


def solve(states: int) -> dict[str, list[str]]:
    """A ring, on which one may stay or step on, and every seventh state pays."""
    lines = ["discount: 0.95", "values: reward", f"states: {states}", "actions: stay step"]
    for s in range(states):
        lines += [
            f"T: stay : {s} : {s} 1",
            f"T: step : {s} : {s} 0.2",
            f"T: step : {s} : {(s + 1) % states} 0.8",
        ]
        lines += [f"R: * : {s} : * 1"] * (s % 7 == 0)
    file = folder() / f"ring_{states}.mdp"
    file.write_text("\n".join(lines), "utf-8")
    return {"words": ["solve", str(file)]}


WORKLOADS = [
    *(
        Workload(
            f"bellproof verify, {format}",
            uncached(command),
            functools.partial(verify, format),
            "claims",
            1,
            10,
        )
        for format in ("text", "latex")
    ),
    Workload("bellproof check, with its own process", command, check, "inputs", 10, 120),
    Workload("bellproof solve, .mdp", command, solve, "states", 10, 2000),
]
