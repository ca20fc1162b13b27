"""The model: hidden states, actions, observations and payoffs."""

import functools
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bellproof.solvers.common import validate
from bellproof.solvers.common.validate import Floats, Ints

EPS = float(np.finfo(np.float64).eps)
MOST_CELLS = 2**27
"""The largest table, in numbers, that a model may hold."""
MOST_ROWS = 2**24
"""The most pairs of a state and an action."""
LARGEST_PAYOFF = 1e100


class Rows(NamedTuple):
    """A sparse matrix: row i has `value[k]` in `column[k]`, for `first[i] <= k < first[i + 1]`."""

    first: Ints
    column: Ints
    value: Floats

    @classmethod
    def of(cls, matrix: Floats) -> "Rows":
        """The nonzero entries of an array, whose last axis numbers the columns."""
        width = matrix.shape[-1]
        cells = np.flatnonzero(matrix)
        first = np.searchsorted(cells, np.arange(0, matrix.size + 1, width))
        values = matrix.ravel()[cells]
        cells -= np.repeat(np.arange(0, matrix.size, width), np.diff(first))
        return cls(first, cells, values)

    def owners(self) -> Ints:
        """The row of each stored entry."""
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))

    def sums(self) -> Floats:
        """The sum of each row."""
        sums, filled = np.zeros(len(self.first) - 1), self.first[:-1] < self.first[1:]
        with np.errstate(over="ignore"):
            sums[filled] = np.add.reduceat(self.value, self.first[:-1][filled])
        return sums

    def rescaled(self) -> "Rows":
        """Each row over its sum. One that is right up to rounding stays, so twice is the same as once."""
        sums, lengths = self.sums(), np.diff(self.first)
        sums[np.abs(sums - 1) <= (lengths + 1) * EPS] = 1.0
        return Rows(self.first, self.column, self.value / np.repeat(sums, lengths))

    def dense(self, *shape: int) -> Floats:
        """The matrix as an array of that shape."""
        array = np.zeros((len(self.first) - 1, shape[-1]))
        array[self.owners(), self.column] = self.value
        return array.reshape(shape)


class Tables(NamedTuple):
    """A model as compiled code reads it. Costs are negated, so every solver maximises."""

    moves: Rows  # row s*A + a, column s'
    signals: Rows  # row a*S + s', column z
    rewards: Floats  # [s, a]
    discount: float
    n_observations: int


@dataclass(frozen=True, init=False, eq=False, repr=False)
class POMDP:
    """Action a moves the hidden state from s to s', and then z is observed.

    `transitions[s, a, s']` is an array, or a SciPy sparse (S*A, S) matrix with row s*A + a.
    `emissions[a, s', z]` is the chance of observing z on arriving in s'. Give `costs` or `rewards`, indexed
    [s, a], [s, a, s'] or [s, a, s', z]; the model keeps their expectation, `payoffs[s, a]`.
    `start` is the first belief or state, uniform by default. The last three arguments are lists of names.
    """

    tables: Tables
    sense: str
    start: Floats
    states: tuple[str, ...]
    actions: tuple[str, ...]
    observations: tuple[str, ...]

    def __init__(
        self,
        transitions: Any,
        emissions: ArrayLike,
        *,
        costs: ArrayLike | None = None,
        rewards: ArrayLike | None = None,
        discount: float,
        start: ArrayLike | None = None,
        states: Sequence[str] | None = None,
        actions: Sequence[str] | None = None,
        observations: Sequence[str] | None = None,
    ) -> None:
        name, payoffs, sense = validate.payoffs_and_sense(costs, rewards)
        moves, S, A = _moves(transitions)
        emissions = validate.floats("emissions", emissions, (A, S, "Z"))
        Z = emissions.shape[2]
        signals = _distributions("emissions", Rows.of(emissions), (A, S))
        states = _names("states", states, S)
        if isinstance(start, str | int | np.integer):
            start = np.arange(S) == index_of("start", start, states)
        start = np.full(S, 1 / S) if start is None else validate.floats("start", start, (S,))
        expected = _expected_payoffs(name, payoffs, moves, signals, (S, A, S, Z))
        discount = validate.number("discount", discount, 0, 1)
        fields = {
            "tables": Tables(moves, signals, validate.sign_of(sense) * expected, discount, Z),
            "sense": sense,
            "start": read_only(_distributions("start", Rows.of(start), ()).dense(S)),
            "states": states,
            "actions": _names("actions", actions, A),
            "observations": _names("observations", observations, Z),
        }
        vars(self).update(fields)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of states, actions and observations."""
        return len(self.states), len(self.actions), len(self.observations)

    @property
    def discount(self) -> float:
        """The weight of the next step's payoff."""
        return self.tables.discount

    @property
    def sign(self) -> float:
        """The factor that turns payoffs into rewards."""
        return validate.sign_of(self.sense)

    @property
    def payoffs(self) -> Floats:
        """The expected cost or reward [s, a]."""
        return read_only(self.sign * self.tables.rewards)

    @functools.cached_property
    def transitions(self) -> Floats:
        """The dense array [s, a, s']. Solvers read the sparse `tables.moves` instead."""
        S, A, _ = self.shape
        if S * A * S > MOST_CELLS:
            raise ValueError(f"With {S:,} states the dense transitions are too large; use tables.moves.")
        return read_only(self.tables.moves.dense(S, A, S))

    @functools.cached_property
    def emissions(self) -> Floats:
        """The dense array [a, s', z]."""
        S, A, Z = self.shape
        return read_only(self.tables.signals.dense(A, S, Z))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, POMDP):
            return NotImplemented
        return all(map(np.array_equal, self._contents(), other._contents()))

    def __repr__(self) -> str:
        S, A, Z = self.shape
        return f"POMDP({S} states, {A} actions, {Z} observations, discount={self.discount}, {self.sense})"

    def _contents(self) -> tuple[Any, ...]:
        moves, signals, *rest = self.tables
        return *moves, *signals, *rest, self.sense, self.start, self.states, self.actions, self.observations


def unpaid_model(transitions: ArrayLike, emissions: ArrayLike, discount: float) -> POMDP:
    """A model without payoffs, for the functions that take plain arrays."""
    emissions = validate.floats("emissions", emissions, ("A", "S", "Z"))
    return POMDP(transitions, emissions, rewards=np.zeros(emissions.shape[1::-1]), discount=discount)


def require_model(model: object) -> None:
    """Refuse anything but a POMDP."""
    if not isinstance(model, POMDP):
        raise ValueError(
            f"model is of type {type(model).__name__}; expected a POMDP. "
            "A model without observations is an MDP, which bellproof.solvers.mdp solves."
        )


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view that can't be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def index_of(kind: str, which: object, names: tuple[str, ...]) -> int:
    """The number of a state, action or observation that is given by name or by number."""
    if not isinstance(which, str):
        return validate.count(kind, which, 0, len(names) - 1)
    if which not in names:
        shown = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
        raise ValueError(f"{kind} is {which!r}; expected a number or one of {shown}.")
    return names.index(which)


def _names(kind: str, names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    if names is None:
        return tuple(map(str, range(count)))
    listed = tuple(map(str, names)) if np.iterable(names) and not isinstance(names, str) else ()
    if not len(listed) == len(set(listed)) == count:
        raise ValueError(f"{kind} must be a list of {count} different names.")
    return listed


def _moves(transitions: Any) -> tuple[Rows, int, int]:
    sparse = sys.modules.get("scipy.sparse")
    if sparse is None or not sparse.issparse(transitions):
        dense = validate.floats("transitions", transitions, ("S", "A", "S"))
        S, A, _ = dense.shape
        return _distributions("transitions", Rows.of(dense), (S, A)), S, A
    shape = transitions.shape
    if len(shape) != 2 or 0 in shape or shape[0] % shape[1] or shape[0] > MOST_ROWS:
        raise ValueError(f"transitions has shape {shape}; expected (S*A, S), S*A at most {MOST_ROWS:,}.")
    matrix = sparse.csr_array(transitions, copy=True)
    matrix.check_format()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    values = validate.floats("transitions", matrix.data, finite=False)
    rows = Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), values)
    S, A = shape[1], shape[0] // shape[1]
    return _distributions("transitions", rows, (S, A)), S, A


def _distributions(name: str, rows: Rows, shape: tuple[int, ...]) -> Rows:
    for k in np.flatnonzero(~(rows.value >= 0))[:1]:
        position = (*np.unravel_index(rows.owners()[k], shape), rows.column[k])
        raise ValueError(f"{validate.entry(name, position)} is {rows.value[k]}; expected a probability.")
    validate.check_row_sums(name, rows.sums().reshape(shape))
    return rows.rescaled()


def _expected_payoffs(name: str, value: object, moves: Rows, signals: Rows, shape: tuple[int, ...]) -> Floats:
    S, A, _, Z = shape
    payoffs = validate.floats(name, value, finite=False)
    validate.check_shape(name, payoffs.shape, shape[: max(2, payoffs.ndim)])
    hidden = "a finite number (the state is hidden, so every action must be available in every state)"
    validate.refuse_where(name, payoffs, ~np.isfinite(payoffs), hidden)
    validate.refuse_where(name, payoffs, np.abs(payoffs) > LARGEST_PAYOFF, f"a size below {LARGEST_PAYOFF}")
    if payoffs.ndim == 4:
        payoffs = np.einsum("satz,atz->sat", payoffs, signals.dense(A, S, Z))
    if payoffs.ndim == 3:
        paid = payoffs.reshape(S * A, S)[moves.owners(), moves.column]
        payoffs = moves._replace(value=moves.value * paid).sums().reshape(S, A)
    return payoffs
