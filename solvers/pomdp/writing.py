"""Models in Cassandra's format, and solutions as pomdp-solve's .alpha and .pg files."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from bellproof.solvers.common.validate import Floats
from bellproof.solvers.pomdp.anytime import BoundedSolution
from bellproof.solvers.pomdp.backup import NOTHING
from bellproof.solvers.pomdp.exact import ExactSolution
from bellproof.solvers.pomdp.model import POMDP, Rows
from bellproof.solvers.pomdp.paths import Where, save
from bellproof.solvers.pomdp.tokens import KEYWORDS, NAME
from bellproof.solvers.pomdp.vectors import AlphaVectors

Solved = ExactSolution | BoundedSolution | AlphaVectors


def write(model: Any, path: Where) -> None:
    """Save a `POMDP` or an `mdp.MDP`, with every digit, so that `read` returns the same model."""
    _save(path, _pomdp_lines(model) if isinstance(model, POMDP) else _mdp_lines(model))


def write_alpha(solution: Solved, path: Where) -> None:
    """Save each first-stage vector: its action, its entries and an empty line. Costs are negated."""
    plans = plans_of(solution)
    rewards = plans.model.sign * plans.vectors + 0.0
    _save(path, (f"{a}\n{_joined(vector)}\n" for a, vector in zip(plans.actions, rewards, strict=True)))


def write_pg(solution: Solved, path: Where) -> None:
    """Save each vector's number, action and successors, with `-` for an impossible observation."""
    plans = plans_of(solution)
    rows = (" ".join("-" if k == NOTHING else str(k) for k in row) for row in plans.successors.tolist())
    _save(path, (f"{k} {plans.actions[k]}  {row}" for k, row in enumerate(rows)))


def plans_of(solution: Solved) -> AlphaVectors:
    """The alpha vectors of a solution's first decision."""
    if isinstance(solution, ExactSolution | BoundedSolution):
        solution = solution.stages[0] if isinstance(solution, ExactSolution) else solution.policy
    if not isinstance(solution, AlphaVectors):
        raise ValueError(f"solution is of type {type(solution).__name__}; expected what pomdp.solve returns.")
    if solution.actions[0] == NOTHING:
        raise ValueError("No decision is left at this stage, so there is no policy.")
    return solution


def _save(path: Where, lines: Iterable[str]) -> None:
    save(path, "".join(f"{line}\n" for line in lines).encode())


def _joined(numbers: Floats) -> str:
    return " ".join(map(repr, numbers.tolist()))


def _headers(model: Any, **lists: int | Sequence[str]) -> Iterator[str]:
    yield f"discount: {model.discount!r}"
    yield f"values: {'reward' if model.sense == 'max' else 'cost'}"
    for kind, names in lists.items():
        if not isinstance(names, int) and names == tuple(map(str, range(len(names)))):
            names = len(names)
        if isinstance(names, int):
            yield f"{kind}: {names}"
            continue
        for name in names:
            if name in KEYWORDS or not NAME.fullmatch(name):
                raise ValueError(
                    f"{name!r} can't name one of the {kind} in a file: a name is a letter, then letters, "
                    "digits, '_' or '-', and is none of the format's keywords."
                )
        yield f"{kind}: {' '.join(names)}"


def _cells(table: str, a: Any, s: Any, columns: Any, values: Floats) -> Iterator[str]:
    for cell in zip(a.tolist(), s.tolist(), columns, values.tolist(), strict=True):
        yield "{}: {} : {} : {} {!r}".format(table, *cell)


def _pomdp_lines(model: POMDP) -> Iterator[str]:
    S, A, _ = model.shape
    moves, signals = model.tables.moves, model.tables.signals
    yield from _headers(model, states=model.states, actions=model.actions, observations=model.observations)
    yield f"start: {_joined(model.start)}"
    yield from _cells("T", moves.owners() % A, moves.owners() // A, moves.column, moves.value)
    yield from _cells("O", *np.divmod(signals.owners(), S), signals.column, signals.value)
    s, a = model.payoffs.nonzero()
    yield from _cells("R", a, s, ["* : *"] * len(s), model.payoffs[s, a])


def _mdp_lines(model: Any) -> Iterator[str]:
    from bellproof.solvers import mdp

    if not isinstance(model, mdp.MDP):
        raise ValueError(f"model is of type {type(model).__name__}; expected a POMDP or an MDP.")
    if not model.available.all():
        raise ValueError("The format can't say that an action is unavailable; give it a finite penalty.")
    S, A = model.n_states, model.n_actions
    yield from _headers(model, states=S, actions=A)
    if np.ptp(model.start) > 0:
        yield f"start: {model.start.argmax() if model.start.max() == 1 else _joined(model.start)}"
    first, arrivals, chances, payoffs = model.outcomes()
    cells, some, which = np.unique(
        Rows(first, arrivals, chances).owners() * S + arrivals, return_index=True, return_inverse=True
    )
    (s, a, arrival), totals = np.unravel_index(cells, (S, A, S)), np.bincount(which, chances).astype(float)
    paid = payoffs[some] + np.bincount(which, chances * (payoffs - payoffs[some][which])) / totals
    yield from _cells("T", a, s, arrival, totals)
    yield from _cells("R", a[paid != 0], s[paid != 0], arrival[paid != 0], paid[paid != 0])
