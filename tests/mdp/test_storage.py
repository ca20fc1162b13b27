"""How rows are checked and kept, and that no edit to an uncopied array reaches a result."""

import pickle
import warnings
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from bellproof.solvers import mdp
from bellproof.solvers.mdp import dense, intake, rows

U = 2.0**-53
P = np.array([[[0.5, 0.5], [1, 0]], [[0.25, 0.75], [0, 1]]])
R = np.array([[1.0, 0], [2, 3]])
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # kernels warn when run as Python


def edited(array, index, value):
    array = array.copy()
    array[index] = value
    return array


@pytest.fixture(params=["tiny", "compressed", "threads", "uncopied"])
def make(request, monkeypatch):
    """Makes a model that is stored in each of the ways."""
    if request.param == "uncopied":
        request.getfixturevalue("uncopied")
    elif request.param != "tiny":
        monkeypatch.setattr(intake, "TINY_MODEL", 0)
    if request.param == "threads":
        monkeypatch.setattr(intake, "split", lambda work, n, _, *x: [work(*x, s, s + 1) for s in range(n)])
    return lambda P, R, sign=1: mdp.MDP(P, discount=0.5, **{"rewards" if sign > 0 else "costs": sign * R})


@pytest.mark.parametrize(
    ("transitions", "rewards", "message"),
    [
        (edited(P, (1, 0, 0), 0.15), R, r"transitions\[1, 0\] sums to 0.9"),
        (edited(P, (0, 0, 0), 0.6), R, r"transitions\[0, 0\] sums to 1.1"),
        (edited(P, (1, 0), 0), R, r"transitions\[1, 0\] sums to 0,"),
        (edited(P, (1, 0), [-0.5, 1.5]), R, r"transitions\[1, 0, 0\] is -0.5"),
        (edited(P, (0, 1, 1), np.nan), R, r"transitions\[0, 1, 1\] is nan"),
        (edited(P, (0, 1, 1), np.nan), edited(R, (0, 1), -np.inf), r"transitions\[0, 1, 1\] is nan"),
        (edited(P, (0, 1, 1), np.inf), edited(R, (0, 1), -np.inf), r"transitions\[0, 1, 1\] is inf"),
        (P, edited(R, (1, 1), np.nan), r"s\[1, 1\] is nan"),
        (P, edited(R, (0, 0), np.inf), r"s\[0, 0\] is -?inf.*inf for an unavailable"),
        (P, edited(R, 1, -np.inf), "State 1 has no available action"),
    ],
)
def test_bad_entries_are_named(make, transitions, rewards, message):
    for sign in 1, -1:
        with pytest.raises(ValueError, match=message):
            make(transitions, rewards, sign)


@pytest.mark.parametrize(
    ("states", "pointers", "message"),
    [
        ([0, 1, 2, 0], [0, 1, 2, 3, 4], "doesn't exist"),
        ([0, -1, 1, 0], [0, 1, 2, 3, 4], "doesn't exist"),
        ([0] * 4, [0, 9, 2, 3, 4], "malformed"),
        ([0] * 4, [0, 1, 9, 3, 4], "malformed"),
        ([0] * 4, [0, 1, -1, 3, 4], "malformed"),
        ([0] * 4, [0, 1, 2, 1, 4], "malformed"),
    ],
)
def test_a_malformed_sparse_matrix_is_refused(make, states, pointers, message):
    matrix = sparse.csr_array((np.ones(4), np.int32(states), np.int32(pointers)), shape=(4, 2))
    with pytest.raises(ValueError, match=message):
        make(matrix, edited(R, (slice(None), 0), -np.inf))


@pytest.mark.parametrize(
    ("off", "slack"), [(0, 0), (16 * U, 16 * U), (-8 * U, 8 * U), (32 * U, 0), (-1e-6, 0)]
)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_row_is_rescaled_or_its_slack_is_allowed_for(make, off, slack, sign):
    given = edited(P, (0, 0, 1), 0.5 + off)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        model = make(given, R, sign)
    assert_array_equal(model.transitions, given if slack else given / given.sum(axis=2, keepdims=True))
    assert_array_equal(model.payoffs, sign * R)
    assert model._rounding == intake.backup_error(2, slack)


def test_rows_a_little_off_are_rescaled_with_one_warning(make):
    with pytest.warns(UserWarning, match=r"transitions\[0, 0\] sums to 1.001") as caught:
        model = make(P * [[[1.001]], [[0.9999]]], R)
    assert sum(each.category is UserWarning for each in caught) == 1
    assert_allclose(model.transitions, P)


@pytest.mark.parametrize("row", [[0, 0], [0.25, 0], [0.5, 0.5 + 8 * U], [1e300, 7]])
def test_the_row_of_an_unavailable_action_is_harmless(make, row):
    model = make(edited(P, (0, 1), row), edited(R, (0, 1), -np.inf))
    assert_array_equal(model.transitions, edited(P, (0, 1), 0))
    assert rows.as_matrix(model._rows, 2).sum(axis=1).max() <= 1 + model._rounding / 2
    assert model._rounding <= intake.backup_error(2, 8 * U * (model._checksums is not None))


@pytest.mark.parametrize("sign", [1, -1])
def test_an_empty_row_of_an_unavailable_action_is_no_fault(make, sign, monkeypatch):
    given, rewards = edited(P, (0, 1), 0), edited(R, (0, 1), -np.inf)
    assert_allclose(make(given * (1 + 1e-6), rewards, sign).transitions, given, rtol=1e-15)
    with pytest.raises(ValueError, match=r"transitions\[1, 1\] sums to 0,"):
        make(edited(P, (1, 1), 0), rewards, sign)
    monkeypatch.setattr(intake, "check_actions", None)  # the slow search for what is wrong
    make(given, rewards, sign)


@pytest.mark.parametrize(("n", "stored"), [(32, 32 * 32), (33, 33)])
def test_only_a_tiny_model_keeps_its_zeros(n, stored):
    assert mdp.MDP(np.eye(n)[:, None], costs=np.ones((n, 1)), discount=0.5)._rows[3].size == stored


def test_a_long_row_is_summed_in_blocks():
    """Added one by one, all the small entries would be lost, and the row would pass for summing to 1."""
    row, first = np.array([1] + [U / 2] * 1024), np.zeros(1025, np.int64)
    model = mdp.MDP.from_outcomes(first, first, first, row, costs=first, discount=0.5)
    assert model._rounding == intake.backup_error(1025, 0)
    assert abs(sum(map(Fraction, model._rows[3])) - 1) <= rows.depth(1025) * U
    totals, _ = dense._sums(np.tile(row, 2), 1025, np.array([1]))
    assert abs(Fraction(totals[0]) - sum(map(Fraction, row))) <= 64 * U


def test_a_checksum_notices_every_bit_and_every_swap():
    chances = np.random.default_rng(0).random(2 * 130)
    checksums = dense.Checksums(chances, dense._sums(chances, 130, np.arange(2))[1])
    bits, before = chances.view(np.uint64), chances.copy()
    flips = [(k, bits[k] ^ np.uint64(1 << bit)) for k, bit in [(130, 0), (131, 31), (257, 32), (259, 63)]]
    for where, word in [*flips, ([130, 131], bits[[131, 130]]), ([130, 258], bits[[258, 130]])]:
        bits[where] = word
        checksums.verify(np.array([0]))
        with pytest.raises(ValueError, match="was changed"):
            checksums.verify()
        chances[:] = before


def test_the_checksum_is_the_nh_hash():
    chances = np.random.default_rng(0).random(130)
    words = [
        (int(x) + int(key)) % 2**64 for x, key in zip(chances.view(np.uint64), dense._keys(130), strict=True)
    ]
    expected = sum((word % 2**32) * (word // 2**32) for word in words) % 2**64
    assert dense._sums(chances, 130, np.array([0]))[1].tolist() == [expected]


def test_the_rows_that_an_answer_rests_on():
    """Reaching the best state is worth -2 / 2, the bound counts twice, and rounding adds 8 / 16."""
    rewards = np.array([[-9, -2, -2.125], [-8, -99, -8.125]])
    found = dense.contenders(rewards, 0.5, 1 / 16, np.array([-2.0, -8]), np.array([0, 1]), 0.25)
    assert found.tolist() == [0, 1, 3, 4]


USES = {
    "solve": mdp.solve,
    "by name": lambda model: mdp.solve(model, method="value_iteration"),
    "horizon": lambda model: mdp.solve(model, horizon=2),
    "evaluate": lambda model: mdp.evaluate(model, [0, 0]),
    "mixed": lambda model: mdp.evaluate(model, [[0.5, 0.5]] * 2),
    "improve": lambda model: mdp.improve(model, [0, 0]),
    "pickled": lambda model: mdp.solve(pickle.loads(pickle.dumps(model))),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("discount", [0, 0.5, 1])
def test_an_edit_that_could_change_a_result_is_refused(uncopied, use, discount):
    given = np.array([[[0.5, 0.5], [0, 1]], [[0, 1], [0, 1]]])
    model = mdp.MDP(given, costs=[[1, 9], [0, 0]], discount=discount)
    USES[use](model)
    given[0, 0] = 0, 1
    with pytest.raises(ValueError, match="was changed"):
        USES[use](model)


@pytest.mark.parametrize(("discount", "horizon"), [(0.5, None), (0.5, 2), (1, None)])
def test_an_edit_that_spoils_the_best_action_is_refused(uncopied, discount, horizon):
    given = np.eye(3)[[[1, 2], [2, 2], [2, 2]]]
    model = mdp.MDP(given, costs=[[0, -1], [-4, -4], [0, 0]], discount=discount)
    result = mdp.solve(model, horizon=horizon)
    given[0, 0] = 0, 0, 1
    for use in (lambda: mdp.solve(model, horizon=horizon)), (lambda: result.q):
        with pytest.raises(ValueError, match="was changed"):
            use()


def test_an_edit_is_noticed_among_large_costs_and_before_it_can_mislead(uncopied):
    given = np.eye(2)[[[1, 0], [1, 1]]]
    discounted = mdp.MDP(given, costs=[[12, 11], [5, 5]], discount=0.5)
    ending = mdp.MDP(given, costs=[[1, 1], [0, 0]], discount=1)
    given[0, 0] = 1, 0
    for model in discounted, ending:
        with pytest.raises(ValueError, match="was changed"):
            mdp.solve(model)


def test_an_edit_to_a_hopeless_action_changes_nothing(uncopied):
    given = np.full((2, 2, 2), 0.5)
    model = mdp.MDP(given, costs=[[1, 9], [2, 9]], discount=0.5)
    given[:, 1] = np.nan
    assert_allclose(mdp.solve(model).values, [2.5, 3.5])
    for options in {"method": "value_iteration"}, {"tol": 0}:
        with pytest.raises(ValueError, match="was changed"):
            mdp.solve(model, **options)


def test_only_a_large_array_with_few_zeros_is_left_uncopied(monkeypatch):
    for n, kind, kept in (6, np.ones, False), (7, np.ones, True), (7, np.eye, False):
        monkeypatch.setattr("bellproof.solvers.mdp.model.SMALL", 36)
        given = (kind((n, n)) / n if kind is np.ones else kind(n)).reshape(n, 1, n)
        model = mdp.MDP(given, costs=np.ones((n, 1)), discount=0.5, start=1)
        assert np.shares_memory(model._rows[3], given) == kept and model.start[1] == 1
