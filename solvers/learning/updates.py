"""One-step temporal-difference updates: the kernels that every learner calls, and their checked forms."""

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import inlined
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.estimation.mean import move_toward

each_step = inlined(nogil=False)
"""Decorates a kernel that Python calls at each step of an environment, too briefly to yield the GIL."""


@each_step
def td_target(payoff: float, next_value: float, terminated: bool, discount: float) -> float:
    """One-step target c + beta V(x'); nothing follows a terminal state."""
    return payoff if terminated else payoff + discount * next_value


@each_step
def td_step(
    estimate: float, payoff: float, next_value: float, terminated: bool, step: float, discount: float
) -> float:
    """The estimate moved toward its one-step target. The methods differ only in `next_value`."""
    return move_toward(estimate, td_target(payoff, next_value, terminated, discount), step)


@each_step
def best_value(q: Floats, state: int) -> float:
    """max_a q[state, a]."""
    best = q[state, 0]
    for action in range(1, q.shape[1]):
        best = max(best, q[state, action])
    return best


def td_update(
    values: ArrayLike,
    state: int,
    payoff: float,
    next_state: int,
    terminated: bool,
    step: float,
    discount: float,
) -> Floats:
    """A copy of `values[s]` after V(s) += step (payoff + discount V(s') - V(s)); V(s') = 0 if terminated."""
    table = validate.floats("values", values, ("S",), copy=True)
    here, there = _index("state", state, len(table)), _index("next_state", next_state, len(table))
    return _updated("values", table, (here,), payoff, table[there], terminated, step, discount)


def sarsa_update(
    q: ArrayLike,
    state: int,
    action: int,
    payoff: float,
    next_state: int,
    next_action: int,
    terminated: bool,
    step: float,
    discount: float,
) -> Floats:
    """A copy of `q[s, a]` after Q(s, a) += step (payoff + discount Q(s', a') - Q(s, a)).

    Q(s', a') counts as 0 if terminated. Infinite entries mark unavailable actions.
    """
    table, pair, there = _table_and_indices(q, state, action, next_state)
    next_value = table[there, _index("next_action", next_action, table.shape[1])]
    return _updated("q", table, pair, payoff, next_value, terminated, step, discount)


def q_learning_update(
    q: ArrayLike,
    state: int,
    action: int,
    payoff: float,
    next_state: int,
    terminated: bool,
    step: float,
    discount: float,
    *,
    sense: str,
) -> Floats:
    """A copy of `q[s, a]` after Q(s, a) += step (payoff + discount best_a' Q(s', a') - Q(s, a)).

    The best is the least for `sense="min"` and the greatest for "max", and counts as 0 if terminated.
    Infinite entries mark unavailable actions.
    """
    sign = validate.sign_of(sense)
    table, pair, there = _table_and_indices(q, state, action, next_state)
    next_value = sign * best_value(sign * table, there)
    return _updated("q", table, pair, payoff, next_value, terminated, step, discount)


def _index(name: str, value: object, size: int) -> int:
    return int(validate.indices(name, value, size, ()))


def _table_and_indices(
    q: ArrayLike, state: int, action: int, next_state: int
) -> tuple[Floats, tuple[int, int], int]:
    table = validate.floats("q", q, ("S", "A"), finite=False, copy=True)
    validate.refuse_where("q", table, np.isnan(table), "a number")
    S, A = table.shape
    return (
        table,
        (_index("state", state, S), _index("action", action, A)),
        _index("next_state", next_state, S),
    )


def _updated(
    name: str,
    table: Floats,
    position: tuple[int, ...],
    payoff: float,
    next_value: float,
    terminated: bool,
    step: float,
    discount: float,
) -> Floats:
    ended = bool(validate.flags("terminated", terminated, ()))
    if np.isinf(table[position]):
        raise ValueError(
            f"{validate.entry(name, position)} is {table[position]}: that action is unavailable."
        )
    if np.isinf(next_value) and not ended:
        raise ValueError(f"The value of next_state is {next_value}; expected that of an available action.")
    table[position] = td_step(
        table[position],
        validate.number("payoff", payoff),
        next_value,
        ended,
        validate.number("step", step, 0),
        validate.number("discount", discount, 0, 1),
    )
    if not np.isfinite(table[position]):
        raise ValueError(f"{validate.entry(name, position)} overflows; scale the payoffs down.")
    return table
