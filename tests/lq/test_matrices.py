"""Bad and unusual input to the regulator's public functions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bellproof.solvers import lq

GOOD = {"A": [[1, 1], [0, 1]], "B": [[0], [1]], "Q": [[2, 1], [1, 2]], "R": [[1]]}
GAIN = [[0.5, 1.25]]
RADII = {"eps_a": 0.01, "eps_b": 0.01}
CALLS = {
    "lqr": lambda **given: lq.lqr(**given).cost_matrix,
    "horizon": lambda **given: lq.lqr(**given, horizon=3).gain,
    "lqr_gain": lq.lqr_gain,
    "riccati_step": lambda **given: lq.riccati_step(np.eye(2), **given),
    "gain_cost": lambda **given: lq.gain_cost(**given, gain=GAIN),
    "robust_lqr": lambda **given: lq.robust_lqr(**given, **RADII).gain,
    "certify": lambda **given: lq.certify(**given, gain=GAIN, **RADII).cost_bound,
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@each_call
def test_bad_matrices_are_refused_by_name(call):
    for name, value, message in [
        ("A", [[1, 2, 3], [4, 5, 6]], "A has shape"),
        ("A", np.zeros((0, 0)), "A has shape"),
        ("A", [], "A has shape"),
        ("A", np.ones((2, 2, 2)), "A has shape"),
        ("A", np.broadcast_to(1.0, (10**6, 10**6)), "A has shape .* at most"),
        ("A", [[1, np.nan], [0, 1]], r"A\[0, 1\] is nan"),
        ("A", [[1, 1j], [0, 1]], "A must hold real numbers"),
        ("A", "1 1; 0 1", "A must hold real numbers"),
        ("B", [[0], [1], [2]], "B has shape"),
        ("B", [[0, 1]], "B has shape"),
        ("B", np.zeros((2, 0)), "B has shape"),
        ("B", [[0], [1, 2]], "B must be a rectangular"),
        ("B", [0, np.inf], r"B\[1\] is inf"),
        ("Q", 1, "Q has shape"),
        ("Q", [[2, 1], [0, 2]], "Q is not symmetric"),
        ("Q", [[1e-30, 1e-30], [0, 1e-30]], "Q is not symmetric"),
        ("Q", [[1, 2], [2, 1]], "Q has the eigenvalue -1;"),
        ("Q", [[1e9, 0], [0, -1e-3]], "Q has the eigenvalue -0.001;"),
        ("R", -1e-20, "R has the eigenvalue"),
        ("R", np.eye(2), "R has shape"),
        ("R", None, "R is missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(**{**GOOD, name: value})


@each_call
def test_every_kind_of_array_gives_the_same_answer_and_is_left_alone(call):
    expected = call(**GOOD)
    for convert in (
        np.array,
        lambda M: np.array(M, float),
        lambda M: np.array(M, np.float32),
        lambda M: np.array(M, float, order="F"),
        lambda M: np.repeat(np.array(M, float), 2, axis=1)[:, ::2],
        lambda M: np.broadcast_to(np.array(M, float), np.shape(M)),
    ):
        given = {name: convert(M) for name, M in GOOD.items()}
        assert np.array_equal(call(**given), expected)
        assert {name: M.tolist() for name, M in given.items()} == GOOD
    assert np.array_equal(call(**{**GOOD, "B": [0, 1], "R": 1}), expected)


@each_call
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_weight_that_is_indefinite_only_by_rounding_is_accepted(call, dtype):
    Q = np.array([[1, 1], [1, 1 - 2 * np.finfo(dtype).eps]], dtype)
    assert_allclose(call(**{**GOOD, "Q": Q}), call(**{**GOOD, "Q": np.ones((2, 2))}), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        (lq.lqr, {"discount": 1.1}, "discount is 1.1"),
        (lq.lqr, {"horizon": -1}, "horizon is -1"),
        (lq.lqr, {"horizon": 2.5}, "horizon is 2.5"),
        (lq.lqr, {"horizon": 10**12}, "horizon is"),
        (lq.lqr, {"terminal": np.eye(2)}, "without a horizon"),
        (lq.lqr, {"horizon": 2, "terminal": -np.eye(2)}, "terminal has the eigenvalue"),
        (lq.lqr, {"N": [5, 0]}, r"\[\[Q, N\], \[N', R\]\] has the eigenvalue"),
        (lq.lqr, {"N": np.eye(2)}, "N has shape"),
        (lq.gain_cost, {"gain": [0, 0]}, "gain doesn't stabilise"),
        (lq.gain_cost, {"gain": [-0.5, -1.25]}, "u = -K x"),
        (lq.gain_cost, {"gain": [[1], [1]]}, "gain has shape"),
        (lq.riccati_step, {"P": [[0, 1], [0, 0]]}, "P is not symmetric"),
        (lq.robust_lqr, {"eps_a": -0.1, "eps_b": 0}, "eps_a is -0.1"),
        (lq.robust_lqr, {"eps_a": 0, "eps_b": np.nan}, "eps_b is nan"),
        (lq.robust_lqr, {"eps_a": np.inf, "eps_b": 0}, "eps_a is inf"),
        (lq.robust_lqr, {**RADII, "W": -np.eye(2)}, "W has the eigenvalue"),
        (lq.robust_lqr, {**RADII, "method": "newton"}, "method is 'newton'"),
        (lq.certify, {**RADII, "gain": [0, 0]}, "gain doesn't stabilise"),
        (lq.certify, RADII, "gain is missing"),
    ],
)
def test_bad_options_are_refused_by_name(call, options, message):
    with pytest.raises(ValueError, match=message):
        call(**GOOD, **options)
