"""Pictures of values and policies on a grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import plotting, validate
from bellproof.solvers.mdp.standard import MOVES

MAX_LABELS = 200


def plot_grid(
    shape: tuple[int, int],
    values: ArrayLike | None = None,
    policy: ArrayLike | None = None,
    *,
    moves: Sequence[tuple[int, int]] = MOVES,
    ax: Any = None,
) -> Any:
    """Draw `values` [s] as coloured cells and `policy` as arrows, and return the Matplotlib axes.

    policy: an action for each state, [s], or [s, a] with an arrow for each positive entry.
    moves: each action's step (row, column); by default up, right, down, left.
    """
    rows, columns = (validate.count("shape", n) for n in validate.floats("shape", shape, (2,)).tolist())
    n, steps = rows * columns, validate.floats("moves", moves, ("A", 2))
    if values is None and policy is None:
        raise ValueError("Give values, a policy or both to draw.")
    cells = None if values is None else validate.floats("values", values, (n,))
    if policy is None:
        arrows = np.zeros((n, len(steps)), bool)
    elif validate.floats("policy", policy).ndim > 1:
        arrows = validate.floats("policy", policy, (n, len(steps))) > 0
    else:
        arrows = validate.indices("policy", policy, len(steps), (n,))[:, None] == np.arange(len(steps))
    ax = plotting.axes(ax)
    if cells is not None:
        image = ax.imshow(cells.reshape(rows, columns), cmap="viridis", alpha=0.55)
        if n > MAX_LABELS or policy is not None:
            ax.figure.colorbar(image, ax=ax, label="value", shrink=0.8)
        else:
            for s, value in enumerate(cells):
                ax.text(s % columns, s // columns, f"{value:.3g}", ha="center", va="center")
    state, action = np.nonzero(arrows)
    if state.size:
        down, right = 0.42 * steps[action].T
        ax.quiver(state % columns, state // columns, right, down, angles="xy", scale_units="xy", scale=1)
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), xticks=[], yticks=[], aspect="equal")
    return ax
