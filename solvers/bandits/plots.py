"""Curves of several policies on one pair of axes."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from bellproof.solvers.bandits.arms import Arms
from bellproof.solvers.bandits.bounds import auer_bound, lai_robbins_constant
from bellproof.solvers.bandits.estimates import UCB1
from bellproof.solvers.bandits.simulation import Simulation
from bellproof.solvers.common import plotting, validate

_LABELS = {"regret": "Regret", "reward": "Mean reward", "optimal": "Share of optimal plays"}


def plot(
    results: Mapping[str, Simulation] | Simulation,
    curve: str = "regret",
    *,
    bounds: bool = True,
    ax: Any = None,
) -> Any:
    """Draw the "regret", "reward" or "optimal" curve of each named result, and return the axes.

    Regret comes with a band of 1.96 standard errors. With `bounds`, Auer's bound and the Lai-Robbins rate
    are drawn where their hypotheses hold: the results share one fixed problem, and for Auer's bound one of
    them is plain `UCB1()`.
    """
    named = {type(results.policy).__name__: results} if isinstance(results, Simulation) else results
    if not (isinstance(named, Mapping) and named and all(isinstance(r, Simulation) for r in named.values())):
        raise ValueError(f"results is {results!r:.60}; expected what simulate or compare returns.")
    label = _LABELS[validate.choice("curve", curve, tuple(_LABELS))]
    ax = plotting.axes(ax)
    lines = []
    for name, result in named.items():
        values = getattr(result, curve)
        lines += ax.plot(result.steps, values, label=str(name), linewidth=1.2)
        if curve == "regret" and len(result.final_regrets) > 1:
            low, high = values - 1.96 * result.stderr, values + 1.96 * result.stderr
            ax.fill_between(result.steps, low, high, color=lines[-1].get_color(), alpha=0.25, linewidth=0)
    if curve == "regret" and bounds:
        _draw_bounds(ax, list(named.values()))
    if curve == "optimal":
        ax.set_ylim(0, 1.01)
    ax.set(xlabel="Plays", ylabel=label)
    handles = lines + [line for line in ax.get_legend_handles_labels()[0] if line not in lines]
    legend = ax.legend(handles, [""] * len(handles), fontsize="small")
    for text, handle in zip(legend.get_texts(), handles, strict=True):  # a name is text, never markup
        text.set(text=handle.get_label(), parse_math=False)
    return ax


def _draw_bounds(ax: Any, results: list[Simulation]) -> None:
    arms: Any = results[0].arms
    if not all(isinstance(r.arms, Arms) and np.array_equal(r.arms.table, arms.table) for r in results):
        return
    steps = np.unique(np.concatenate([result.steps for result in results]))
    if any(result.policy == UCB1() for result in results):
        with contextlib.suppress(ValueError):
            ax.plot(steps, auer_bound(arms, steps), "k--", linewidth=1, label="Auer's bound on UCB1")
    with contextlib.suppress(ValueError):
        rate = lai_robbins_constant(arms) * np.log(steps)
        ax.plot(steps, rate, "k:", linewidth=1, label="Lai-Robbins rate (asymptotic)")
