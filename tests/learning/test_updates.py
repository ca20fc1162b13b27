import numpy as np
import pytest

from bellproof.solvers.learning import (
    discounted_returns,
    gae,
    lambda_returns,
    q_learning_update,
    sarsa_update,
    td_update,
)

Q = np.array([[1, 2], [3, 4]])
INF = np.inf


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: td_update([1, 2], 0, 1, 1, False, 0.5, 0.5), [1.5, 2]),
        (lambda: td_update([1, 2], 0, 3, 1, True, 0.5, 0.5), [2, 2]),
        (lambda: td_update([1, 2], 0, 3, 1, False, 0, 0), [1, 2]),
        (
            lambda: q_learning_update([[0, 0, 0], [6, 2, 4]], 0, 1, 1, 1, False, 1, 0.5, sense="max")[0],
            [0, 4, 0],
        ),
        (lambda: discounted_returns([1, 2], [0, 0], 0), [1, 2]),
        (lambda: lambda_returns([1, 2], [4, 8], [0, 0], [0, 0], 0, 0), [1, 2]),
        (lambda: gae([1, 2], [0, 1], [4, 8], [0, 0], [0, 0], 0, 0), [1, 1]),
        (lambda: sarsa_update(Q, 0, 1, 1, 1, 1, False, 0.5, 0.5), [[1, 2.5], [3, 4]]),
        (lambda: sarsa_update([[0], [INF]], 0, 0, 1, 1, 0, True, 1, 0.5), [[1], [INF]]),
        (lambda: q_learning_update(Q, 0, 1, 1, 1, False, 0.5, 0.5, sense="min"), [[1, 2.25], [3, 4]]),
        (lambda: q_learning_update(Q.T, 0, 1, 1, 1, False, 1, 1, sense="max"), [[1, 5], [2, 4]]),
        (lambda: q_learning_update([[-2, -INF]], 0, 0, -1, 0, False, 1, 1, sense="max"), [[-3, -INF]]),
        (lambda: discounted_returns([0, 1], [0, 0], 0.5), [0.5, 1]),
        (lambda: discounted_returns(np.float32([1, 1, 1]), [0, 1, 0], 1), [2, 1, 1]),
        (lambda: discounted_returns([], [], 0.5), []),
        (lambda: lambda_returns([0, 0], [2, 0], [0, 1], [0, 0], 0.5, 0), [1, 0]),
        (lambda: gae([0], [0], [2], [0], [1], 0.5, 1), [1]),
        (lambda: gae([0], [0], [2], [1], [1], 0.5, 1), [0]),
        (lambda: gae([0, 1], [0, 0], [0, 0], [1, 0], [0, 0], 0.5, 1), [0, 1]),
        (lambda: gae([0, 1], [0, 0], [0, 0], [0, 0], [0, 0], 0.5, 0.5), [0.25, 1]),
    ],
)
def test_small_cases(call, expected):
    np.testing.assert_array_equal(call(), expected)


def test_an_update_leaves_its_table_alone():
    values = np.zeros(2)
    assert td_update(values, 0, 1, 1, False, 1, 1)[0] == 1
    assert not values.any()
    q = np.zeros((1, 1))
    assert sarsa_update(q, 0, 0, 1, 0, 0, False, 1, 1)[0, 0] == 1
    assert not q.any()


@pytest.mark.parametrize("lam", [0, 0.6, 1])
def test_lambda_returns_mix_the_n_step_returns_in_every_column(lam):
    rng = np.random.default_rng(0)
    r, after = rng.normal(size=(2, 30, 3))
    terminated, truncated = rng.random((2, 30, 3)) < 0.15
    expected = np.zeros_like(r)
    for t, i in np.ndindex(r.shape):
        end = next(k for k in range(t, 30) if terminated[k, i] or truncated[k, i] or k == 29)
        for k in range(t, end + 1):
            n_step = r[t : k + 1, i] @ 0.9 ** np.arange(k + 1 - t)
            n_step += 0.9 ** (k + 1 - t) * after[k, i] * ~terminated[k, i]
            expected[t, i] += lam ** (k - t) * (1 - lam * (k < end)) * n_step
    np.testing.assert_allclose(lambda_returns(r, after, terminated, truncated, 0.9, lam), expected)
    before = np.roll(after, 1, axis=0)
    np.testing.assert_allclose(gae(r, before, after, terminated, truncated, 0.9, lam), expected - before)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: td_update([], 0, 1, 0, False, 1, 1), "not empty"),
        (lambda: td_update([0], -1, 1, 0, False, 1, 1), "state is -1"),
        (lambda: td_update([0], 0, 1, 1, False, 1, 1), "next_state is 1"),
        (lambda: td_update([0], 0, np.nan, 0, False, 1, 1), "payoff is nan"),
        (lambda: td_update([0], 0, 1, 0, 2, 1, 1), "terminated is 2"),
        (lambda: td_update([0], 0, 1, 0, False, 1, 1.1), "discount is 1.1"),
        (lambda: td_update([1e308], 0, 1e308, 0, False, 1, 1), "overflows"),
        (lambda: sarsa_update(Q, 0, 0, 1, 0, 2, False, 1, 1), "next_action is 2"),
        (lambda: sarsa_update([[INF, 0]], 0, 0, 1, 0, 1, False, 1, 1), "unavailable"),
        (lambda: q_learning_update([[0, INF]], 0, 0, 1, 0, False, 1, 1, sense="max"), "next_state is inf"),
        (lambda: q_learning_update([[0, np.nan]], 0, 0, 1, 0, False, 1, 1, sense="max"), r"q\[0, 1\]"),
        (lambda: q_learning_update(Q, 0, 0, 1, 0, False, 1, 1, sense="best"), "sense"),
        (lambda: discounted_returns(1, 0, 1), "one entry a step"),
        (lambda: discounted_returns([1, 2], [0], 1), "terminated has shape"),
        (lambda: discounted_returns([1e308] * 2, [0, 0], 1), "overflow"),
        (lambda: discounted_returns([1e308, 1e308, 1], [0, 0, 0], 1), "overflow"),
        (lambda: discounted_returns([1], [0], 1.5), "discount is 1.5"),
        (lambda: lambda_returns([1], [0], [0], [0], 1.5, 1), "discount is 1.5"),
        (lambda: lambda_returns([1], [0], [0], [0], 1, 1.5), "lam is 1.5"),
        (lambda: gae([1], [0], [0], [0], [0], 1.5, 1), "discount is 1.5"),
        (lambda: gae([1], [0], [0], [0], [0], 1, 2), "lam is 2"),
    ],
)
def test_bad_input_is_refused_by_name(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
