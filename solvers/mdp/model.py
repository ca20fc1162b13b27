"""The Markov decision process."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.validate import Bools, Floats, Ints
from bellproof.solvers.mdp import intake, sums
from bellproof.solvers.mdp.dense import Checksums, dense_model, is_mostly_zero
from bellproof.solvers.mdp.rows import Rows, as_matrix

SMALL = 2**17
"""A dense array with no more entries than this is always copied."""


class Outcomes(NamedTuple):
    """What can follow action a in state s: entries pointers[s*A + a] to pointers[s*A + a + 1] of the rest.

    Every probability is positive. A next state can appear twice, with different payoffs. An unavailable
    action has no entries.
    """

    pointers: Ints
    next_states: Ints
    probabilities: Floats
    payoffs: Floats


class MDP:
    """A finite Markov decision process with S states and A actions. It can't be changed once made.

    transitions: P(s' | s, a), as an array [s, a, s'] or a SciPy sparse (S*A, S) matrix with row s*A + a.
    costs, rewards: exactly one, to be minimised or maximised. An array [s, a]; or, to depend on the next
        state, an array [s, a, s'] or a sparse (S*A, S) matrix. A cost of +inf or a reward of -inf marks an
        action as unavailable, and its row of `transitions` needn't sum to 1.
    discount: from 0 to 1.
    start: the first state, or its distribution [s]. Uniform by default.

    The arguments are copied, except a dense `transitions` of over 1 MB with few zeros, which takes longer
    to copy than to solve. If that array is edited later, the model refuses any result that the edit could
    affect.
    """

    n_states: int
    n_actions: int
    discount: float
    sense: str
    """"min" for costs, "max" for rewards."""
    _sign: float
    _rewards: Floats
    _rows: Rows
    _rounding: float
    _given_dense: bool
    _entry_payoffs: Floats | None = None
    _checksums: Checksums | None = None

    def __init__(
        self,
        transitions: Any,
        *,
        costs: Any = None,
        rewards: Any = None,
        discount: float,
        start: ArrayLike | None = None,
    ) -> None:
        name, payoffs, sense = validate.payoffs_and_sense(costs, rewards)
        if given_dense := not hasattr(transitions, "tocsr"):
            intake.check_size("transitions", getattr(transitions, "size", 0))
            source: Any = validate.floats("transitions", transitions, finite=False)
            if source.ndim != 3 or source.shape[0] != source.shape[2] or not source.size:
                validate.check_shape("transitions", source.shape, ("S", "A", "S"))
            shape = source.shape[:2]
        else:
            size = transitions.shape
            if len(size) != 2 or 0 in size or size[0] % size[1]:
                raise ValueError(f"transitions has shape {size}; a sparse matrix must be (S*A, S).")
            source, shape = intake.compressed("transitions", transitions), (size[1], size[0] // size[1])
        if not hasattr(payoffs, "tocsr"):
            payoffs = validate.floats(name, payoffs, finite=False, copy=True)
        if type(payoffs) is not np.ndarray or payoffs.shape != shape:
            source = intake.compress(source) if given_dense else source
            payoffs, vars(self)["_entry_payoffs"] = _by_next_state(source, shape, name, payoffs, sense)
        self._store(source, given_dense, name, payoffs, sense, discount, start)

    @classmethod
    def from_outcomes(
        cls,
        states: ArrayLike,
        actions: ArrayLike,
        next_states: ArrayLike,
        probabilities: ArrayLike,
        *,
        costs: ArrayLike | None = None,
        rewards: ArrayLike | None = None,
        discount: float,
        start: ArrayLike | None = None,
    ) -> Self:
        """A model from a table of p(s', payoff | s, a): five arrays with one entry for each outcome.

        A pair (s, a) that isn't listed is unavailable. The probabilities of a repeated next state add.
        """
        name, payoffs, sense = validate.payoffs_and_sense(costs, rewards)
        s = validate.indices("states", states, intake.MAX_ENTRIES, ("N",))
        a = validate.indices("actions", actions, intake.MAX_ENTRIES, s.shape)
        after = validate.indices("next_states", next_states, intake.MAX_ENTRIES, s.shape)
        chances = validate.floats("probabilities", probabilities, s.shape)
        validate.refuse_where("probabilities", chances, (chances < 0) | (chances > 2), "a probability")
        payoffs = validate.floats(name, payoffs, s.shape)
        n_states, n_actions = int(max(s.max(), after.max())) + 1, int(a.max()) + 1
        listed = np.bincount(np.minimum(s, s.size), minlength=s.size + 2)
        if (missing := np.argmin(listed > 0)) < n_states:
            raise ValueError(f"State {missing} has no available action: it isn't listed in states.")
        intake.check_size("The table of states and actions", n_states * n_actions, intake.MAX_PAIRS)
        row = s * n_actions + a
        order = np.argsort(row, kind="stable")
        pointers = np.concatenate(([0], np.cumsum(np.bincount(row, minlength=n_states * n_actions))))
        chances, payoffs = chances[order], payoffs[order]
        expected = sums.weighted_means(pointers, chances, payoffs)
        expected[np.diff(pointers) == 0] = -validate.sign_of(sense) * np.inf
        model = cls.__new__(cls)
        vars(model)["_entry_payoffs"] = payoffs
        source = pointers.astype(np.int32), after[order].astype(np.int32), chances
        model._store(source, False, name, expected.reshape(n_states, n_actions), sense, discount, start)
        return model

    def _store(
        self, source: Any, dense: bool, name: str, payoffs: Floats, sense: str, discount: float, start: Any
    ) -> None:
        own, sign = vars(self), 1.0 if sense == "max" else -1.0
        own["discount"] = validate.number("discount", discount, 0, 1)
        own["n_states"], own["n_actions"] = payoffs.shape
        own["sense"], own["_sign"], own["_rewards"], own["_given_dense"] = sense, sign, payoffs, dense
        if type(source) is tuple:
            own["_rows"], own["_rounding"] = intake.sparse_model(source, name, payoffs, sign)
        elif source.size <= SMALL or is_mostly_zero(source):
            own["_rows"], own["_rounding"] = intake.compressed_model(source, name, payoffs, sign)
        else:
            own["_rows"], own["_rounding"], own["_checksums"] = dense_model(source, name, payoffs, sign)
        if sign < 0:
            np.negative(payoffs, out=payoffs)
        if start is not None:
            own["start"] = _frozen(_start_distribution(start, self.n_states))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"An MDP can't be changed. Make a new one with the {name} that you want.")

    def __repr__(self) -> str:
        payoffs = "costs" if self.sense == "min" else "rewards"
        return f"<MDP: {self.n_states} states, {self.n_actions} actions, {payoffs}, discount {self.discount}>"

    def _checked_rows(self) -> Rows:
        """The rows, after making sure that they are as they were, if they are still in the user's array."""
        if self._checksums is not None:
            self._checksums.verify()
        return self._rows

    @cached_property
    def payoffs(self) -> Floats:
        """The expected cost or reward [s, a], infinite where the action is unavailable."""
        return _frozen(self._sign * self._rewards)

    @property
    def available(self) -> Bools:
        """Whether each action can be taken in each state, [s, a]."""
        return np.isfinite(self._rewards)

    @cached_property
    def start(self) -> Floats:
        """The distribution of the first state, [s]."""
        return _frozen(np.full(self.n_states, 1 / self.n_states))

    @cached_property
    def transitions(self) -> Any:
        """The rescaled probabilities, dense or sparse as they were given. Unavailable actions have none."""
        if not self._given_dense:
            return self.matrix()
        return _frozen(self.matrix().toarray().reshape(self.n_states, self.n_actions, self.n_states))

    def matrix(self) -> Any:
        """The rescaled probabilities as a new SciPy CSR array (S*A, S), however they were given."""
        starts, ends, states, chances = self._checked_rows()
        ends = np.where(self.available.ravel(), ends, starts)
        matrix = as_matrix((starts, ends, states, chances), self.n_states)
        matrix.sum_duplicates()
        return matrix

    def outcomes(self) -> Outcomes:
        """Everything that a simulator draws from, in new arrays."""
        starts, ends, states, chances = self._checked_rows()
        row = np.repeat(np.arange(starts.size), ends - starts)
        kept = np.flatnonzero((chances > 0) & self.available.ravel()[row])
        row = row[kept]
        return Outcomes(
            np.concatenate(([0], np.cumsum(np.bincount(row, minlength=starts.size)))),
            states[kept].astype(np.int64) if states.size else kept % self.n_states,
            chances[kept],
            self.payoffs.ravel()[row] if self._entry_payoffs is None else self._entry_payoffs[kept],
        )

    @cached_property
    def terminal(self) -> Bools:
        """Whether each state is absorbing and has no payoff, whatever the action, [s]."""
        pointers, next_states, _, payoffs = self.outcomes()
        state = np.repeat(np.arange(self.n_states), np.diff(pointers[:: self.n_actions]))
        return _frozen(np.bincount(state, (next_states != state) | (payoffs != 0), self.n_states) == 0)


def _frozen(array: Any) -> Any:
    array.flags.writeable = False
    return array


def _start_distribution(start: Any, n_states: int) -> Floats:
    if validate.floats("start", start).ndim:
        return validate.distributions("start", start, (n_states,))
    return (np.arange(n_states) == validate.indices("start", start, n_states)).astype(np.float64)


def _by_next_state(
    source: intake.Compressed, shape: tuple[int, int], name: str, payoffs: Any, sense: str
) -> tuple[Floats, Floats]:
    """The expected payoffs [s, a], and the payoff of each entry of `source`."""
    (n_states, n_actions), sign = shape, validate.sign_of(sense)
    flat = (n_states * n_actions, n_states)
    if payoffs.shape != (flat if hasattr(payoffs, "tocsr") else (*shape, n_states)):
        raise ValueError(
            f"{name} has shape {payoffs.shape}; expected {shape} for [s, a], or, to depend on the next "
            f"state, {(*shape, n_states)} or a sparse matrix {flat}."
        )
    row = intake.check_entries(source, n_states, n_actions)
    if hasattr(payoffs, "tocsr"):
        from scipy import sparse

        table = sparse.csr_array(intake.compressed(name, payoffs)[::-1], shape=flat, copy=True)
        table.check_format()
        table.sum_duplicates()
        intake.check_payoffs(f"{name}.data", table.data, sign)
        barred = table.nonzero()[0][np.isinf(table.data[table.data != 0])]
    else:
        intake.check_payoffs(name, payoffs, sign)
        table = payoffs.reshape(flat)
        barred = np.flatnonzero(np.isinf(table).any(axis=1))
    entries = np.array(table[row, source[1]], np.float64) if row.size else np.empty(0)
    expected = sums.weighted_means(source[0].astype(np.int64), source[2], entries)
    expected[barred[np.bincount(row, source[2], flat[0])[barred] == 0]] = -sign * np.inf
    return expected.reshape(shape), entries
