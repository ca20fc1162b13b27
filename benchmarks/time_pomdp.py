"""POMDPs.

pomdp-solve 5.5 and SARSOP are **not run here**: their figures are stated baselines, recorded beside the
public model files, so these ratios are not side by side. `BELLPROOF_POMDP_FILES` names the folder of those
files. Without it, only generated models are timed.

An exact row is the best of several calls of `pomdp.read` and `pomdp.solve` at the default tolerance, on one
core, and its value is checked against the known one. pomdp-solve's time is the wall time of its default
method, incremental pruning; ours leaves out starting Python. An anytime row gives the bracket at the start
belief, checked to overlap SARSOP's: once it is as narrow if SARSOP converged, and otherwise after 10 s.
"""

import functools
import json
import os
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bellproof.solvers import pomdp
from benchmarks.timing import Row, race


def public_files() -> dict[Path, Any]:
    """Each public model file, and what is known about it."""
    if not (folder := os.environ.get("BELLPROOF_POMDP_FILES")):
        return {}
    root = Path(folder)
    root = root.parent if root.name == "files" else root
    answers = {"files": root / "expected.json", "cases": root / "cases" / "answers.json"}
    return {
        root / place / name: known
        for place, path in answers.items()
        for name, known in json.loads(path.read_text("utf-8")).items()
    }


def corridor(length: int, discount: float = 0.95) -> pomdp.POMDP:
    """A robot slips along a corridor, sees doors unreliably, and is paid for stopping in the middle."""
    cells, stay = np.arange(length), np.eye(length)
    moves = [0.8 * stay[np.clip(cells + step, 0, length - 1)] + 0.2 * stay for step in (-1, 1)]
    door = np.where(cells % 3 == 0, 0.85, 0.15)
    rewards = np.zeros((length, 3))
    rewards[:, 2] = np.where(cells == length // 2, 1, -1)
    transitions = np.stack([*moves, np.full((length, length), 1 / length)], axis=1)
    return pomdp.POMDP(
        transitions, [np.column_stack([door, 1 - door])] * 3, rewards=rewards, discount=discount
    )


def solve_file(path: Path, horizon: int) -> float:
    return pomdp.solve(pomdp.read(path), horizon=horizon).value()


def seconds(call: Any, *arguments: Any) -> float:
    return race({"bellproof": functools.partial(call, *arguments)}, 0.5)["bellproof"]


def timed_search(model: pomdp.POMDP, gap: float | None, limit: float) -> tuple[float, Any, str]:
    began = time.perf_counter()
    solution = pomdp.solve(model, gap=gap, time_limit=limit)
    bracket = f"[{solution.lower:.6g}, {solution.upper:.6g}], width {solution.gap:.3g}"
    return time.perf_counter() - began, solution, bracket


def generated_rows() -> Iterator[Row]:
    for length, horizon in ((4, 12), (8, 5)):
        model = corridor(length)
        solution = pomdp.solve(model, horizon=horizon)
        assert abs(solution.value() - pomdp.look_ahead(model, horizon).value) < 1e-7
        note = f"{len(solution.stages[0]):,} vectors"
        yield Row(
            f"Exact: corridor of {length}, horizon {horizon}", seconds(pomdp.solve, model, horizon), note=note
        )
    for length in (8, 60):
        spent, _, bracket = timed_search(corridor(length), None, 2)
        yield Row(f"Anytime: corridor of {length}", spent, note=bracket)


def exact_rows(path: Path, known: Any) -> Iterator[Row]:
    for case in known.get("optimal", ()):
        if (theirs := case.get("pomdp_solve_seconds", 0)) > 0.1:
            horizon = case["horizon"]
            assert abs(solve_file(path, horizon) - case["value"]) < 1e-7 * max(1, abs(case["value"]))
            ours, target = seconds(solve_file, path, horizon), "10x" if theirs > 1 else ""
            yield Row(f"Exact: {path.stem}, horizon {horizon}", ours, "pomdp-solve (stated)", theirs, target)


def anytime_row(path: Path, known: Any) -> Row:
    width = known["upper"] - known["lower"]
    spent, solution, bracket = timed_search(
        pomdp.read(path), None if "10 s" in known["source"] else width, 10
    )
    assert (
        solution.lower <= known["upper"] + known["slack"]
        and solution.upper >= known["lower"] - known["slack"]
    )
    note = f"{bracket}; SARSOP (stated): [{known['lower']}, {known['upper']}]"
    return Row(f"Anytime: {path.stem}", spent, target=f"width {width:.3g}", note=note)


def rows() -> Iterator[Row]:
    pomdp.solve(pomdp.tiger())
    yield from generated_rows()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        files = public_files()
        for path, known in files.items():
            yield from exact_rows(path, known)
            if path.stem == "tag":
                yield Row("Reading tag, 870 states", seconds(pomdp.read, path), target="1 s")
        for path, known in files.items():
            if "infinite_horizon" in known:
                yield anytime_row(path, known["infinite_horizon"])
