import math

import numpy as np
import pytest

from bellproof.solvers.estimation import (
    Diverged,
    NotConverged,
    Schedule,
    batch_gradient_descent,
    gradient_descent,
    robbins_monro,
    running_mean,
    stochastic_gradient_descent,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3)) * [1, 3, 0.5]
    y = X @ [1, -2, 3] + rng.normal(size=60)
    return list(zip(X, y, strict=True)), np.linalg.lstsq(X, y)[0], X


def squared_error_gradient(w, sample):
    x, y = sample
    return (x @ w - y) * x


def test_robbins_monro_with_steps_one_over_n_is_the_sample_mean():
    result = robbins_monro(lambda w, rng: w - rng.normal(), 5, steps=500, step=Schedule(), rng=3)
    np.testing.assert_allclose(result.path[1:], running_mean(np.random.default_rng(3).normal(size=500)))


@pytest.mark.parametrize(
    ("root", "slope", "noise"), [(2, 1, 1), (1e9, 1, 1), (-3, 1e6, 1), (1e-9, 1e-8, 1e-10)]
)
def test_default_steps_find_a_root_at_any_scale(root, slope, noise):
    result = robbins_monro(lambda w, rng: slope * (w - root + noise * rng.normal()), 0, steps=4000, rng=0)
    assert result.converged
    assert abs(result.point - root) < 5 * noise / math.sqrt(2000)


def test_roots_of_steep_and_of_discontinuous_observations():
    cube = robbins_monro(lambda w, rng: w**3 - 5 + rng.normal(), 100, steps=4000, rng=0)
    assert abs(cube.point - 5 ** (1 / 3)) < 5 / (3 * 5 ** (2 / 3) * math.sqrt(2000))
    quantile = robbins_monro(lambda w, rng: (rng.exponential() < w) - 0.9, 0, steps=4000, rng=0)
    assert abs(quantile.point - math.log(10)) < 5 * 0.3 / (0.1 * math.sqrt(2000))


def test_constant_steps_follow_the_closed_form_and_warn_when_they_stop_short():
    with pytest.warns(RuntimeWarning, match="Not converged"):
        result = gradient_descent(lambda w: 2 * w, [1, -2], steps=10, step=0.1)
    assert not result.converged
    np.testing.assert_allclose(result.path, np.outer(0.8**result.steps, [1, -2]))


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_exact_descent_needs_no_tuning(scale):
    result = gradient_descent(lambda w: scale * np.array([1, 500]) * (w - [3, 4]), [0, 0])
    np.testing.assert_allclose(result.point, [3, 4], rtol=1e-4)


def test_a_steep_start_does_not_end_descent_early():
    assert gradient_descent(lambda w: math.exp(w) - 2, 50).point == pytest.approx(math.log(2), rel=1e-6)


def test_a_minimum_at_zero_and_a_start_at_the_minimum():
    assert abs(gradient_descent(lambda w: w, 3, step=0.1).point) < 1e-7
    assert gradient_descent(lambda w: w - 3, 3).steps.tolist() == [0]


def test_batch_descent_solves_least_squares(regression):
    samples, best, _ = regression
    result = batch_gradient_descent(squared_error_gradient, np.zeros(3), samples)
    np.testing.assert_allclose(result.point, best, rtol=1e-5)


@pytest.mark.parametrize("batch", [1, 4])
def test_stochastic_descent_is_within_its_asymptotic_error(regression, batch):
    samples, best, X = regression
    result = stochastic_gradient_descent(squared_error_gradient, np.zeros(3), samples, batch=batch, rng=0)
    influence = np.array([squared_error_gradient(best, s) for s in samples]) @ np.linalg.inv(X.T @ X / 60)
    assert (np.abs(result.point - best) < 5 * influence.std(axis=0) / math.sqrt(5000 * batch)).all()


def test_one_seed_gives_one_result_and_the_start_is_left_alone():
    def gradient(w, x):
        w -= x
        return w

    start = np.zeros(2)
    first, second = (
        stochastic_gradient_descent(gradient, start, lambda rng: rng.normal(4, size=2), steps=1000, rng=1)
        for _ in range(2)
    )
    np.testing.assert_array_equal(first.path, second.path)
    np.testing.assert_allclose(first.point, 4, atol=5 / math.sqrt(500))
    assert not start.any()


@pytest.mark.parametrize(
    "call",
    [
        lambda: gradient_descent(lambda w: w, 1, step=3),
        lambda: gradient_descent(lambda w: w, 1, step=2.1, steps=100),
        lambda: gradient_descent(lambda w: w**3, 10, step=1),
        lambda: gradient_descent(lambda w: -w, [1.0, 2.0]),
        lambda: gradient_descent(lambda w: 1.0, 0),
        lambda: robbins_monro(lambda w, rng: 1 - w + rng.normal(), 0, step=Schedule(), rng=0),
        lambda: robbins_monro(lambda w, rng: 1 - w + rng.normal(), 0, rng=0),
        lambda: robbins_monro(lambda w, rng: w**3 - 5 + rng.normal(), 10, step=Schedule(), rng=0),
        lambda: batch_gradient_descent(lambda w, x: w - x, 0, [1, 2], step=2.5),
        lambda: stochastic_gradient_descent(lambda w, x: w - x, 0, [1, 2], step=2.01, steps=2000, rng=0),
    ],
)
def test_a_run_that_diverges_says_so(call):
    with pytest.raises(Diverged, match="diverged"):
        call()


@pytest.mark.parametrize("step", [1e-5, Schedule(0.1, 2)])
def test_steps_too_small_to_arrive_are_reported(step):
    with pytest.warns(RuntimeWarning, match="Not converged"):
        result = robbins_monro(lambda w, rng: w - 3 + rng.normal(), 0, steps=1000, step=step, rng=0)
    assert not result.converged


@pytest.mark.parametrize(
    "call",
    [
        lambda: robbins_monro(lambda w, rng: math.exp(w) - 2 + rng.normal(), 50, steps=1000, rng=0),
        lambda: gradient_descent(lambda w: np.array([1e10, 1]) * (w - 1), [0, 0], steps=300),
    ],
)
def test_a_steep_first_gradient_does_not_pass_a_far_point_as_converged(call):
    with pytest.warns(NotConverged):
        assert not call().converged


def test_a_slight_first_gradient_is_no_sign_of_trouble():
    assert gradient_descent(lambda w: w**3 - w, 1e-9).point == pytest.approx(1)
    assert gradient_descent(lambda w: w * w - 2, math.sqrt(2)).point == pytest.approx(math.sqrt(2))
    samples = iter([0.1 + 0.2, *[5, -4.4] * 500])
    result = stochastic_gradient_descent(lambda w, x: w - x, 0.3, lambda rng: next(samples), steps=1000)
    assert result.point == pytest.approx(0.3, abs=0.01)


def test_observations_with_no_noise_converge():
    assert robbins_monro(lambda w, rng: w - 3, 0, steps=500).point == pytest.approx(3)


def test_the_path_follows_the_steps_taken_and_is_thinned_for_many_unknowns():
    result = gradient_descent(lambda w: w, 1, step=0.01, steps=10**9, tol=1e-7)
    np.testing.assert_array_equal(result.steps, [*range(0, 1604, 2), 1604])  # 0.99 ** 1604 < 1e-7
    np.testing.assert_allclose(result.path, 0.99**result.steps)
    assert len(gradient_descent(lambda w: w, np.ones(2**20), step=0.9, tol=1e-3).path) <= 5


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: gradient_descent(3, 0), "expected a function"),
        (lambda: gradient_descent(lambda w: w, []), "start is empty"),
        (lambda: gradient_descent(lambda w: w, np.nan), "start is nan"),
        (lambda: gradient_descent(lambda w: [1, 2], 0), "has shape"),
        (lambda: gradient_descent(lambda w: None, 0), "value of gradient"),
        (lambda: gradient_descent(lambda w: w, 1, steps=0), "steps is 0"),
        (lambda: gradient_descent(lambda w: w, 1, steps=10**18), "steps is"),
        (lambda: batch_gradient_descent(lambda w, x: x, [1, 1], [[1, 2], 3]), "has shape"),
        (lambda: gradient_descent(lambda w: w, 1, tol=-1), "tol is -1"),
        (lambda: robbins_monro(lambda w, rng: w, 1, rng="a"), "rng"),
        (lambda: batch_gradient_descent(lambda w, x: w, 1, []), "samples"),
        (lambda: stochastic_gradient_descent(lambda w, x: w, 1, 5), "samples"),
        (lambda: stochastic_gradient_descent(lambda w, x: w, 1, [1], batch=0), "batch is 0"),
    ],
)
def test_bad_input_is_refused_by_name(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
