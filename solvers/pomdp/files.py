"""Models from files in Cassandra's format."""

import warnings
from typing import Any

import numpy as np

from bellproof.solvers.common.validate import ROW_SUM_WARNING, Floats
from bellproof.solvers.pomdp.entries import Entries
from bellproof.solvers.pomdp.grammar import LARGEST_ROW_ERROR, MOST_NUMBERS, Parsed
from bellproof.solvers.pomdp.model import MOST_CELLS, POMDP, Rows
from bellproof.solvers.pomdp.paths import Where, as_path

CHUNK = 2**20


def read(path: Where) -> Any:
    """The `POMDP` in a file, or the `mdp.MDP` if it declares no observations. Raises `FormatError`."""
    return build(Parsed(as_path(path)))


def build(file: Parsed) -> Any:
    """The model that a parsed file describes."""
    from scipy import sparse

    S, A = len(file.names["state"]), len(file.names["action"])
    rows = {table: _probabilities(file, table) for table in ("T", "O") if table in file.tables}
    start = Rows.of(file.start)
    if max(np.abs(each.sums() - 1).max() for each in (start, *rows.values())) > ROW_SUM_WARNING:
        message = "some probabilities sum to nearly 1, and have been divided by their sums."
        warnings.warn(f"{file.tokens.path}: {message}", stacklevel=3)
    moves = rows["T"].rescaled()
    transitions = sparse.csr_array(moves[::-1], shape=(S * A, S))
    payoff = "rewards" if file.sense == "max" else "costs"
    common: dict[str, Any] = {"discount": file.discount, "start": start.rescaled().dense(S)}
    if "O" not in rows:
        from bellproof.solvers import mdp

        paid = moves._replace(value=_payoff_of_moves(file, moves, None))
        common[payoff] = sparse.csr_array(paid[::-1], shape=(S * A, S))
        common["start"] = common["start"] if np.ptp(file.start) else None
        return mdp.MDP(transitions, **common)
    signals = rows["O"].rescaled()
    common[payoff] = _expectation(moves, _payoff_of_moves(file, moves, signals)).reshape(S, A)
    names: dict[str, Any] = {f"{kind}s": listed for kind, listed in file.names.items()}
    return POMDP(transitions, signals.dense(A, S, len(names["observations"])), **common, **names)


def _probabilities(file: Parsed, table: str) -> Rows:
    """T in rows s*A + a, or O in rows a*S + s', with every row's sum checked."""
    entries, tokens = file.tables[table], file.tokens
    A, S, _ = entries.shape
    if entries.covered() > MOST_NUMBERS:
        cause = f"{table} is too large: its entries set more than {MOST_NUMBERS:,} probabilities."
        raise tokens.error(cause, entries.last_position())
    (a, s, column), values = entries.nonzero()
    row = s * A + a if table == "T" else a * S + s
    order = np.argsort(row, kind="stable")
    rows = Rows(np.searchsorted(row[order], np.arange(S * A + 1)), column[order], values[order])
    sums = rows.sums().reshape(S, A).T if table == "T" else rows.sums().reshape(A, S)
    wrong = np.abs(sums - 1) > LARGEST_ROW_ERROR
    if wrong.any():
        action, state = divmod(int(np.argmax(wrong)), S)
        position = entries.last_position(action, state)
        fault = "is never given" if position is None else f"sums to {sums[action, state]:.10g}, not 1"
        which = f"action {file.names['action'][action]} and state {file.names['state'][state]}"
        raise tokens.error(f"the row of {table} for {which} {fault}.", position)
    return rows


def _payoff_of_moves(file: Parsed, moves: Rows, signals: Rows | None) -> Floats:
    """R(a, s, s') for each stored transition, averaged over the observation."""
    payoffs: Entries = file.tables["R"]
    A, S = payoffs.shape[:2]
    (s, a), arrival = np.divmod(moves.owners(), A), moves.column
    if signals is None:
        return payoffs.look_up(a, s, arrival)
    if not payoffs.names_field(3):
        return payoffs.look_up(a, s, arrival, np.zeros_like(a))
    lengths = np.diff(signals.first)[a * S + arrival]
    if lengths.sum() > MOST_CELLS:
        cause = f"R is too large: it applies to more than {MOST_CELLS:,} outcomes."
        raise file.tokens.error(cause, payoffs.last_position())
    paid, step = np.empty(len(a)), max(1, CHUNK // lengths.max())
    for begin in range(0, len(a), step):
        part = slice(begin, begin + step)
        first = np.concatenate([[0], np.cumsum(lengths[part])])
        move = np.repeat(np.arange(len(a[part])), lengths[part])
        cell = a[part][move], s[part][move], arrival[part][move]
        k = signals.first[cell[0] * S + cell[2]] + np.arange(first[-1]) - first[move]
        seen = Rows(first, signals.column[k], signals.value[k])
        paid[part] = _expectation(seen, payoffs.look_up(*cell, seen.column))
    return paid


def _expectation(rows: Rows, values: Floats) -> Floats:
    """Each row's mean of `values`, kept within their range so that the mean of a constant is exact."""
    starts = rows.first[:-1]
    mean = np.add.reduceat(rows.value * values, starts)
    return np.clip(mean, np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts))
