"""Least squares, and whether its radii cover the truth."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bellproof.solvers import lq

A, B = np.array([[1.01, 0.3], [-0.1, 0.8]]), np.array([[0.2], [1.0]])
K = np.array([[0.5, 0.6]])


def logged(steps, runs=1, *, exploration=1.0, root=((1, 0), (0, 1)), gain=K, signs=False, seed=0):
    """States (runs, steps + 1, 2) and inputs (runs, steps, 1), in closed loop."""
    rng = np.random.default_rng(seed)
    x, u = np.zeros((runs, steps + 1, 2)), exploration * rng.normal(size=(runs, steps, 1))
    noise = rng.normal(size=(runs, steps, 2))
    noise = (np.sign(noise) if signs else noise) @ np.array(root)
    for t in range(steps):
        u[:, t] -= x[:, t] @ gain.T
        x[:, t + 1] = x[:, t] @ A.T + u[:, t] @ B.T + noise[:, t]
    return x, u


def error_over_radius(model):
    return max(np.linalg.norm(model.A - A, 2) / model.eps_a, np.linalg.norm(model.B - B, 2) / model.eps_b)


def test_many_trajectories_of_any_lengths_give_the_least_squares_fit():
    x, u = logged(6000, 3)
    states, inputs = [x[0], x[1, :40], x[2, :2]], [u[0], u[1, :40], u[2, :1]]
    z = np.vstack([np.hstack([s[:-1], i[: len(s) - 1]]) for s, i in zip(states, inputs, strict=True)])
    expected = np.linalg.lstsq(z, np.vstack([s[1:] for s in states]))[0].T
    model = lq.identify(states, inputs)
    assert_allclose(np.hstack([model.A, model.B]), expected, rtol=1e-11)
    assert (model.samples, lq.identify(x, u).samples) == (6040, 18000)


@pytest.mark.parametrize(
    ("steps", "setting", "noise_std"),
    [
        (8, {}, 1.0),
        (150, {}, None),
        (500, {"exploration": 0.01}, 1.0),
        (500, {"exploration": 0.01, "root": [[3, 3], [0, 0.1]]}, None),
        (200, {"signs": True}, 1.0),
        (150, {"gain": -0.1 * K}, None),
    ],
)
def test_the_radii_cover_the_truth_in_closed_loop(steps, setting, noise_std):
    trials = zip(*logged(steps, 200, **setting), strict=True)
    models = [lq.identify(x, u, noise_std=noise_std, delta=0.1) for x, u in trials]
    ratios = np.array([error_over_radius(model) for model in models])
    assert np.mean(ratios > 1) <= 0.1
    assert ratios.max() > 0.2, "a radius this wide would cover anything"
    level = np.linalg.norm(setting.get("root", np.eye(2)), 2)
    assert np.mean([model.noise_std < level for model in models]) <= 0.1


def test_the_radii_shrink_like_the_root_of_the_samples():
    x, u = logged(100, 400)
    few, many = lq.identify(x[:25], u[:25]), lq.identify(x, u)
    assert 3.5 < few.eps_a / many.eps_a < 5
    assert 1 < many.noise_std < 1.05


def test_a_smaller_delta_widens_the_radii_and_the_result_says_what_it_assumed():
    x, u = logged(500)
    loose, strict = lq.identify(x, u, noise_std=1), lq.identify(x, u, noise_std=1, delta=1e-9)
    assert strict.eps_b > 1.2 * loose.eps_b
    assert "sub-Gaussian at the given level, 1" in loose.assumptions
    assert "residuals bound its level" in lq.identify(x, u).assumptions


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("noise_std", [None, 1])
def test_pure_feedback_cannot_tell_a_from_b(dtype, noise_std):
    x, u = logged(5000, exploration=0)
    model = lq.identify(x.astype(dtype), u.astype(dtype), noise_std=noise_std)
    assert min(model.eps_a, model.eps_b) > 1e4


def test_an_input_that_never_moves_leaves_only_b_unknown():
    x, u = logged(2000, exploration=0, gain=0 * K)
    model = lq.identify(x, u)
    assert model.eps_b == math.inf
    assert np.linalg.norm(model.A - A, 2) < model.eps_a < 0.5


@pytest.mark.parametrize("steps", [1, 2, 3, 10])
def test_a_perfect_fit_to_few_samples_proves_nothing(steps):
    model = lq.identify(*logged(steps))
    assert model.eps_a == model.eps_b == model.noise_std == math.inf


def test_data_at_rest_proves_nothing():
    model = lq.identify(np.zeros((500, 2)), np.zeros(500), noise_std=0)
    assert model.eps_a == model.eps_b == math.inf


@pytest.mark.parametrize("noise_std", [None, 0])
def test_noise_free_data_gives_radii_that_cover_the_rounding(noise_std):
    model = lq.identify(*logged(300, root=np.zeros((2, 2))), noise_std=noise_std)
    assert error_over_radius(model) < 1
    assert model.eps_a < 1e-12


@pytest.mark.parametrize(("of_x", "of_u"), [(1e-140, 1e-140), (1e140, 1e140), (1e-9, 1e9)])
def test_units_change_nothing(of_x, of_u):
    x, u = logged(2000)
    plain, scaled = lq.identify(x, u), lq.identify(x * of_x, u * of_u)
    assert_allclose(scaled.B * of_u / of_x, plain.B, rtol=1e-10)
    assert_allclose([scaled.eps_a, scaled.eps_b * of_u / of_x], [plain.eps_a, plain.eps_b], rtol=1e-10)


def test_flat_lists_are_one_state_and_one_input():
    model = lq.identify([1, 3, 6, 13], [1, 0, 1], noise_std=0)
    assert_allclose([model.A, model.B], [[[2]], [[1]]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"states": []}, "states has shape"),
        ({"states": 1.0}, "states has shape"),
        ({"states": np.ones((1, 2)), "inputs": []}, "at least two steps"),
        ({"states": np.full((201, 2), np.nan)}, r"states\[0, 0\] is nan"),
        ({"states": np.full((201, 2), 1e200)}, r"states\[0, 0\] is 1e\+200"),
        ({"states": np.ones((2, 10**5))}, "time along the first axis"),
        ({"states": np.ones((2, 201, 2))}, "as many in inputs"),
        ({"states": [np.ones((3, 2)), np.ones((3, 1))], "inputs": np.ones((2, 2))}, r"states\[1\] has shape"),
        ({"states": np.ones((2, 600)), "inputs": np.ones((1, 599))}, "time along the first axis"),
        ({"states": np.ones((0, 5, 2)), "inputs": np.ones((0, 5, 1))}, "0 trajectories"),
        ({"inputs": np.ones(7)}, "inputs has 7 steps; expected 200 or 201"),
        ({"inputs": None}, "inputs"),
        ({"noise_std": -1}, "noise_std is -1"),
        ({"noise_std": 0.1}, "noise_std is 0.1, but the residuals"),
        ({"delta": 0}, "delta is 0"),
        ({"delta": 1}, "delta is 1"),
    ],
)
def test_bad_input_is_named(change, message):
    x, u = logged(200)
    with pytest.raises(ValueError, match=message):
        lq.identify(**{"states": x[0], "inputs": u[0]} | change)
