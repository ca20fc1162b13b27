"""Pictures of a solution: the value function of a two-state problem, and the policy graph."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import plotting, validate
from bellproof.solvers.pomdp.backup import NOTHING
from bellproof.solvers.pomdp.exact import ExactSolution
from bellproof.solvers.pomdp.writing import Solved, plans_of

MOST_NODES = 60
Node = tuple[int, int]


def plot_values(solution: Solved, *, ax: Any = None) -> Any:
    """Draw a two-state problem's alpha vectors, and their envelope by action. Returns the axes."""
    plans = plans_of(solution)
    model = plans.model
    if len(model.states) != 2:
        raise ValueError(f"Only a value function over two states can be drawn; this has {len(model.states)}.")
    ax = plotting.axes(ax)
    p = np.linspace(0, 1, 2001)
    values = np.column_stack([1 - p, p]) @ plans.vectors.T
    best = np.argmax(model.sign * values, axis=1)
    envelope = values[np.arange(len(p)), best]
    for k in np.unique(best):
        ax.plot([0, 1], plans.vectors[k], color=f"C{plans.actions[k]}", linewidth=0.6, alpha=0.3)
    for action in np.unique(plans.actions[best]):
        own = np.where(plans.actions[best] == action, envelope, np.nan)
        ax.plot(p, own, color=f"C{action}", linewidth=3, label=_literal(f" {model.actions[action]}"))
    margin = 0.15 * (np.ptp(envelope) or 1.0)
    ax.set(xlim=(0, 1), ylim=(envelope.min() - margin, envelope.max() + margin))
    ax.set_xlabel(_literal(f"Probability of state {model.states[1]}"))
    ax.set_ylabel("Expected reward" if model.sense == "max" else "Expected cost")
    ax.legend(title="Best action")
    return ax


def plot_policy_graph(
    solution: Solved, belief: ArrayLike | None = None, *, depth: int | None = None, ax: Any = None
) -> Any:
    """Draw the plans that follow from a belief: a box is an action, an arrow an observation.

    Columns are decisions, from the left. There are `depth` of them, by default up to 8. Returns the axes.
    """
    model = plans_of(solution).model
    columns, actions, arrows = _graph(solution, belief, depth)
    cut = any(target not in actions for _, target in arrows)
    ax = plotting.axes(ax)
    places = {
        node: np.array([x, (len(column) - 1) / 2 - y])
        for x, column in enumerate(columns)
        for y, node in enumerate(column)
    }
    size = float(np.clip(32 / max(len(columns), *map(len, columns)), 4, 9))
    text = {"ha": "center", "va": "center", "fontsize": size}
    for node, place in places.items():
        box = {"boxstyle": "round,pad=0.5", "fc": "white", "ec": f"C{actions[node]}"}
        box_style = {**box, "lw": 3 if node in columns[0] else 1.2}
        ax.text(*place, _literal(model.actions[actions[node]]), bbox=box_style, zorder=4, **text)
    for (source, target), seen in arrows.items():
        if target not in actions:
            continue
        names = (
            "any" if len(seen) == len(model.observations) else ", ".join(model.observations[z] for z in seen)
        )
        _arrow(ax, places[source], places[target], _literal(names), {**text, "fontsize": size - 1})
    height = max(map(len, columns)) / 2 + 0.2
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(-height, height))
    ax.set_axis_off()
    if cut:
        ax.set_title(f"The policy's first {len(columns)} decisions; the graph goes on", fontsize=9)
    return ax


def _graph(
    solution: Solved, belief: ArrayLike | None, depth: int | None
) -> tuple[list[list[Node]], dict[Node, int], dict[tuple[Node, Node], list[int]]]:
    """The nodes (stage, plan) by distance from the first, their actions, and each arrow's observations."""
    first = plans_of(solution)
    staged = isinstance(solution, ExactSolution)
    stages = solution.stages[:-1] if isinstance(solution, ExactSolution) else (first,)
    if not staged and not first.closed:
        raise ValueError("One stage's plans continue in the next stage; pass the whole solution.")
    most = 8 if depth is None else validate.count("depth", depth)
    columns: list[list[Node]] = []
    actions: dict[Node, int] = {}
    arrows: dict[tuple[Node, Node], list[int]] = defaultdict(list)
    column = [(0, first.best(belief))]
    while column and len(columns) < most and len(actions) + len(column) <= MOST_NODES:
        columns.append(column)
        actions.update({(t, k): int(stages[t].actions[k]) for t, k in column})
        for t, k in column:
            for z, successor in enumerate(stages[t].successors[k].tolist()):
                if successor != NOTHING and t + staged < len(stages):
                    arrows[(t, k), (t + staged, successor)].append(z)
        column = list(dict.fromkeys(target for _, target in arrows if target not in actions))
    if column and depth is not None and len(columns) < most:
        raise ValueError(f"depth is {depth}, which takes over {MOST_NODES} boxes; {len(columns)} would fit.")
    return columns, actions, arrows


def _arrow(ax: Any, start: Any, end: Any, label: str, text: dict[str, Any]) -> None:
    """A labelled curve between two boxes. Arrows that go back bend further, to pass the boxes."""
    from matplotlib.patches import FancyArrowPatch
    from matplotlib.path import Path

    across = np.array([start[1] - end[1], end[0] - start[0]])
    if across.any():
        bend = 0.1 if end[0] > start[0] else 0.15 if end[0] == start[0] - 1 else 0.3
        side = -1 if across[1] * (start[1] + end[1]) < 0 and end[0] < start[0] - 1 else 1
        controls = [start + share * (end - start) + side * bend * across for share in (1 / 3, 2 / 3)]
    else:
        controls = [start + np.array([shift, 0.5]) for shift in (-0.4, 0.4)]
    t = np.linspace(0, 1, 41)[:, None]
    curve = (1 - t) ** 3 * start + 3 * t * (1 - t) * ((1 - t) * controls[0] + t * controls[1]) + t**3 * end
    ax.plot(*curve.T, color="0.45", linewidth=0.8, zorder=1)
    ax.add_patch(FancyArrowPatch(path=Path(curve[26:29]), arrowstyle="-|>", mutation_scale=12, color="0.45"))
    ax.text(*curve[17], label, bbox={"fc": "white", "ec": "none", "pad": 0.5}, zorder=3, **text)


def _literal(name: str) -> str:
    """Text that Matplotlib won't read as mathematics."""
    return name.replace("$", r"\$")
