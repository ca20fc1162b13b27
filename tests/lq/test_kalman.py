"""The filter and smoother against the joint Gaussian, closed forms and high-precision recursions."""

import copy
import math
import pickle

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bellproof.solvers import lq
from tests.lq.joint_gaussian import assert_exact, assert_matches

UNIT = {"A": 1, "C": 1, "W": 1, "V": 1, "mean": 0, "cov": 1}
KINDS = ["singular", "time-varying", "exact sensors", "huge prior", "precise sensors"]


def drawn(kind, seed):
    """A small model in short binary fractions, so that singular matrices and noise-free data are exact."""
    rng = np.random.default_rng(seed)
    n, p, T = rng.integers(1, 5), rng.integers(1, 4), 4
    time = (T,) if kind == "time-varying" else ()

    def whole(*shape):
        return rng.integers(-3, 4, shape) * (rng.random(shape) < 0.75) * 1.0

    def entries(*shape):
        return whole(*shape) if seed % 2 else np.round(rng.normal(size=shape) * 256) / 256

    A = entries(*time, n, n) / 2 if seed % 3 or time else np.eye(n) + np.eye(n, k=1) * (seed % 4) / 8
    B, C, inputs = entries(*time, n, 2), entries(*time, p, n), whole(T, 2)
    process, prior = entries(*time, n, rng.integers(n + 1)), entries(n, rng.integers(n + 1))
    sensor = entries(p, rng.integers(p)) if kind == "exact sensors" else entries(*time, p, p) + 8 * np.eye(p)
    sensor = sensor * 2.0 ** -rng.choice([12, 24]) if kind == "precise sensors" else sensor
    mean, cov = whole(n), prior @ prior.T
    x, y = mean + prior @ whole(prior.shape[1]), np.empty((T, p))
    if kind == "huge prior":
        cov = np.diag(10.0 ** (rng.choice([8, 16, 30, 100]) * (rng.random(n) < 0.8)))
    for t in range(T):
        At, Bt, Ct, w, v = (M[t] if time else M for M in (A, B, C, process, sensor))
        y[t], x = Ct @ x + v @ whole(v.shape[1]), At @ x + Bt @ inputs[t] + w @ whole(w.shape[1])
    y[rng.random(y.shape) < 0.2] = np.nan
    W, V = process @ process.mT, sensor @ sensor.mT
    return y, {"A": A, "B": B, "C": C, "W": W, "V": V, "mean": mean, "cov": cov, "inputs": inputs}


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 100), marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", KINDS)
def test_agrees_with_the_joint_gaussian(kind, seeds):
    for seed in seeds:
        # Readings of size 1 with noise 2^-24 determine the answer only to about 2^24 roundings.
        assert_exact(*drawn(kind, seed), tolerance=1e-7 if kind == "precise sensors" else 1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_step_by_step_agrees_with_the_batch(kind):
    for seed in range(10):
        y, model = drawn(kind, seed)
        batch, belief = lq.kalman_filter(y, **model), lq.KalmanFilter(mean=model["mean"], cov=model["cov"])
        means, covariances = [], []
        for t in range(len(y)):
            A, B, C, W, V = (model[k][t] if model[k].ndim == 3 else model[k] for k in "ABCWV")
            belief.update(y[t], C=C, V=V)
            means.append(belief.mean)
            covariances.append(belief.cov)
            belief.predict(model["inputs"][t], A=A, B=B, W=W)
        assert_matches(batch, np.array(means), np.array(covariances), 1e-8)
        assert belief.log_likelihood == pytest.approx(batch.log_likelihood, rel=1e-8)


@pytest.mark.parametrize("prior", [1, 0])
def test_sizes_that_call_blas_agree_with_the_joint_gaussian(prior):
    rng = np.random.default_rng(0)
    A, G, C, H = (rng.integers(-2, 3, shape) for shape in [(17, 17), (17, 12), (9, 17), (9, 9)])
    y = rng.integers(-3, 4, (2, 9)) * 1.0
    y[1, 2] = np.nan
    model = {"A": A / 4, "C": C, "W": G @ G.T, "V": H @ H.T + np.eye(9), "mean": G[:, 0]}
    assert_exact(y, model | {"cov": prior * np.eye(17)}, 1e-12)


def test_rounding_in_a_state_known_to_be_zero_is_no_contradiction():
    A, C = [[-1, 1], [-1.5, 0.5]], [[1, 2], [0, 0], [0, -1]]
    V, y = 10 * np.outer([1, -1, 0], [1, -1, 0]), np.outer([-7, 3, -6, 3, -2], [1.0, -1, 0])
    y[1:3, 1:] = np.nan
    assert_exact(y, {"A": A, "C": C, "W": np.zeros((2, 2)), "V": V, "mean": [0, 0], "cov": 1e16 * np.eye(2)})


def test_redundant_exact_sensors_keep_rounding_errors_from_growing():
    """The first sensor determines the state, but alone it would triple the error in x[1] at each step."""
    A, g, rng = np.array([[0.5, 1], [0, 0.3]]), np.array([1, -2.7]), np.random.default_rng(0)
    x, w = np.zeros((300, 2)), rng.normal(size=299)
    for t in range(299):
        x[t + 1] = A @ x[t] + g * w[t]
    model = {"A": A, "C": np.eye(2), "W": np.outer(g, g), "V": 0 * A, "mean": [0, 0], "cov": 0 * A}
    belief, log_likelihood = lq.KalmanFilter(**model), -(w @ w + 299 * math.log(2 * math.pi)) / 2
    for y in x:
        belief.update(y)
        assert_allclose(belief.mean, y, atol=1e-12)
        belief.predict()
    for result in (lq.kalman_filter(x, **model), lq.kalman_smoother(x, **model)):
        assert_allclose(result.means, x, atol=1e-12)
        assert not result.covariances.any()
        assert_allclose([result.log_likelihood, belief.log_likelihood], log_likelihood, rtol=1e-12)


@pytest.mark.parametrize("seed", range(40))
def test_simulated_noise_free_sensors_are_tracked_within_the_stated_error(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(1, 11), rng.integers(1, 6)
    A, C = np.linalg.qr(rng.normal(size=(n, n)))[0] * 0.95, rng.normal(size=(p, n))
    G, H = rng.normal(size=(n, rng.integers(min(n, p) + 1))), rng.normal(size=(p, rng.integers(p)))
    x = rng.normal(size=(200, n))
    for t in range(199):
        x[t + 1] = A @ x[t] + G @ rng.normal(size=G.shape[1])
    y = x @ C.T + rng.normal(size=(200, H.shape[1])) @ H.T
    for method in (lq.kalman_filter, lq.kalman_smoother):
        result = method(y, A=A, C=C, W=G @ G.T, V=H @ H.T, mean=np.zeros(n), cov=np.eye(n))
        assert (abs(result.means - x) < 6 * np.sqrt(np.einsum("tii->ti", result.covariances)) + 1e-9).all()


def test_a_copied_filter_goes_its_own_way():
    belief = lq.KalmanFilter(**UNIT)
    other = copy.copy(belief)
    other.update(1)
    other.predict()
    belief.predict()
    assert_allclose([belief.cov.item(), other.cov.item()], [2, 1.5])


def test_the_prior_is_for_the_first_observed_state():
    result = lq.kalman_filter([6], **UNIT)
    assert_allclose([result.means[0, 0], result.covariances[0, 0, 0]], [3, 0.5])
    assert result.log_likelihood == pytest.approx(-(math.log(4 * math.pi) + 18) / 2)


def test_each_step_uses_its_own_sensor_noise():
    result = lq.kalman_filter([0, 6], **UNIT | {"W": 0, "V": [[[1]], [[0.5]]]})
    assert_allclose([result.means[1, 0], result.covariances[1, 0, 0]], [3, 0.25])


@pytest.mark.parametrize("y", [[2, np.nan], [2, None], np.ma.array([2, 9], mask=[False, True])])
def test_a_partly_missing_observation_is_used(y):
    mean, cov = lq.kalman_update(0, 1, y, [1, 1], np.eye(2))
    assert_allclose([mean[0], cov[0, 0]], [1, 0.5])


def test_the_single_steps_match_their_formulas():
    rng = np.random.default_rng(1)
    m, y, A, C, G = (rng.normal(size=shape) for shape in [3, 2, (3, 3), (2, 3), (3, 3)])
    P, V = G @ G.T, np.array([[2.0, 1.0], [1.0, 3.0]])
    K = P @ C.T @ np.linalg.inv(C @ P @ C.T + V)
    ours = *lq.kalman_predict(m, P, A, P), *lq.kalman_update(m, P, y, C, V)
    for got, expected in zip(ours, (A @ m, A @ P @ A.T + P, m + K @ (y - C @ m), P - K @ C @ P), strict=True):
        assert_allclose(got, expected, atol=1e-13)
    belief = lq.KalmanFilter(mean=m, cov=P, C=C, V=V)
    belief.update(y)
    assert_allclose(belief.gain, K, atol=1e-13)


@pytest.mark.parametrize("gap", [1e-4, 1e-6, 1e-8, 1e-9])
def test_precise_nearly_parallel_sensors(gap):
    C, V = [[1, 1, 1], [1, 1, 1 + gap]], gap**2 * np.eye(2)
    model = {"A": np.eye(3), "C": C, "W": np.zeros((3, 3)), "V": V, "mean": np.zeros(3), "cov": np.eye(3)}
    assert_exact(np.array([[1, 1 + gap], [1 - gap, 1]]), model, 4e-15 / gap)


@pytest.mark.parametrize("prior", [1e6, 1e12, 1e20, 1e40, 1e300])
@pytest.mark.parametrize("noise", [1, 1e-12])
def test_tracking_from_a_huge_prior(prior, noise):
    A = [[1, 0.1, 0.005], [0, 1, 0.1], [0, 0, 1]]
    model = {"A": A, "C": [[1, 0, 0]], "W": np.diag([0, 0, 1e-3]), "V": noise, "mean": np.zeros(3)}
    y = np.array([[1.0], [1.3], [np.nan], [1.2], [2.0]])
    assert_exact(y, model | {"cov": prior * np.eye(3)}, 1e-11)


@pytest.mark.parametrize("scale", [1e-145, 1e-60, 1e60, 1e150])
def test_units_do_not_matter(scale):
    y, model = drawn("time-varying", 4)
    moved = {k: model[k] * scale**2 for k in ("W", "V", "cov")} | {k: model[k] * scale for k in ("mean", "B")}
    plain, scaled = lq.kalman_smoother(y, **model), lq.kalman_smoother(y * scale, **model | moved)
    assert_matches(plain, scaled.means / scale, scaled.covariances / scale**2, 1e-12)


def test_smoothing_a_decaying_noiseless_system_amplifies_nothing():
    """Here x[t] = A^t x[0], so smoothing is a regression. Running A backwards would lose every digit."""
    A, C = np.array([[0.5, 0.4], [0.4, 0.5]]), np.array([[1.0, 0.0]])
    y = np.random.default_rng(2).normal(size=400)
    rows = np.vstack([C @ np.linalg.matrix_power(A, t) for t in range(len(y))])
    cov = np.linalg.inv(np.eye(2) + rows.T @ rows)
    result = lq.kalman_smoother(y, A=A, C=C, W=np.zeros((2, 2)), V=1, mean=[0, 0], cov=np.eye(2))
    assert_allclose(result.covariances[0], cov, rtol=1e-12)
    assert_allclose(result.means[0], cov @ rows.T @ y, rtol=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_reusing_a_settled_covariance_changes_nothing(seed):
    """A stack of equal matrices is treated as time-varying, so it never takes the shortcut."""
    rng = np.random.default_rng(seed)
    n, p, T = (20, 10, 3000) if seed == 0 else (seed, 2, 1500)
    A, G, y = rng.normal(size=(n, n)) / n**0.5, rng.normal(size=(n, n // 2 + 1)), rng.normal(size=(T, p))
    y[400], y[600:1000, 0], y[-2 - seed] = np.nan, np.nan, np.nan if seed % 2 else 0
    model = {"C": rng.normal(size=(p, n)), "W": G @ G.T, "V": np.eye(p), "mean": np.ones(n), "cov": np.eye(n)}
    for method in (lq.kalman_filter, lq.kalman_smoother):
        quick, full = method(y, A=A, **model), method(y, A=np.tile(A, (T, 1, 1)), **model)
        assert_matches(quick, full.means, full.covariances, 1e-11)
        assert quick.log_likelihood == pytest.approx(full.log_likelihood, rel=1e-12)


@pytest.mark.parametrize(("W", "offset"), [(1e-6, 1.0), (1e-10, 1e-8), (1e-12, 1e-7)])
def test_slow_convergence_is_not_taken_for_convergence(W, offset):
    """The scalar Riccati step is a Moebius map, whose powers have a closed form."""
    T, P = 300_000, (W + math.sqrt(W**2 + 4 * W)) / 2 * (1 + offset)
    result = lq.kalman_filter(np.zeros(T), **UNIT | {"W": W, "cov": P})
    with mpmath.workdps(60):
        step = mpmath.matrix([[1 + mpmath.mpf(W), W], [1, 1]])
        for t in (1000, 10_000, T - 1):
            top, bottom = step**t * mpmath.matrix([P, 1])
            assert result.covariances[t, 0, 0] == pytest.approx(float(top / (top + bottom)), rel=2e-10, abs=0)


def test_a_small_state_still_converging_beside_a_large_settled_one():
    W = V = np.diag([1e12, 1e-12])
    result = lq.kalman_filter(
        np.zeros((5000, 2)), A=np.eye(2), C=np.eye(2), W=W * [1, 0], V=V, mean=[0, 0], cov=V
    )
    assert_allclose(result.covariances[:, 1, 1], 1e-12 / np.arange(2, 5002), rtol=1e-11)


def test_a_covariance_that_cycles_is_not_taken_for_constant():
    model = {"A": [[0, 1], [-1, 0]], "C": [0, 0], "W": np.zeros((2, 2)), "V": 1, "mean": [0, 0]}
    result = lq.kalman_filter(np.zeros(1000), cov=np.diag([1, 4]), **model)
    assert_array_equal(result.covariances[:, 0, 0], [1, 4] * 500)


def test_unusual_arrays_give_the_same_answer_and_are_left_alone():
    y, model = drawn("singular", 5)
    expected = lq.kalman_smoother(y, **model)
    frozen = {k: np.asfortranarray(v, np.float32) for k, v in model.items()}
    for array in frozen.values():
        array.flags.writeable = False
    lists = {k: v.tolist() for k, v in model.items()} | {"inputs": model["inputs"][:-1].astype(int)}
    for given in (frozen, lists):
        assert_array_equal(lq.kalman_smoother(np.repeat(y, 2, axis=0)[::2], **given).means, expected.means)
    fresh_y, fresh = drawn("singular", 5)
    np.testing.assert_equal((y, model), (fresh_y, fresh))


def test_one_step_takes_empty_stacks():
    none = np.zeros((0, 1, 1))
    assert_allclose(lq.kalman_smoother([6], **UNIT | {"A": none, "W": none}, B=1, inputs=[]).means, 3)


PAIR = {"A": np.eye(2), "C": np.eye(2), "W": np.eye(2), "V": np.eye(2), "mean": [0, 0], "cov": np.eye(2)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"A": np.ones((2, 3))}, "A has shape"),
        ({"A": [[1, np.nan], [0, 1]]}, r"A\[0, 1\] is nan"),
        ({"A": np.ones((7, 2, 2))}, "A holds 7 matrices; expected 2 or 3"),
        ({"A": None}, "A is missing"),
        ({"C": np.ones((2, 3))}, "C has shape"),
        ({"C": np.ones((2, 2, 2))}, "C holds 2 matrices; expected 3"),
        ({"W": [[1, 1], [0, 1]]}, "W is not symmetric"),
        ({"W": [np.eye(2), -np.eye(2)]}, r"W\[1\] has the eigenvalue -1"),
        ({"V": [[1, 2], [2, 1]]}, "V has the eigenvalue -1"),
        ({"V": 1}, "V has shape"),
        ({"cov": [[0, 1], [1, 0]]}, "cov has the eigenvalue -1"),
        ({"cov": np.diag([1, np.inf])}, r"cov\[1, 1\] is inf"),
        ({"cov": np.ones((3, 2, 2))}, "cov has shape"),
        ({"mean": [0, 0, 0]}, "mean has shape"),
        ({"B": np.eye(2)}, "both B and inputs"),
        ({"B": np.eye(2), "inputs": np.ones((5, 2))}, "inputs has shape"),
        ({"B": np.eye(2), "inputs": np.full((2, 2), np.nan)}, r"inputs\[0, 0\] is nan"),
        ({"observations": np.ones((2, 3))}, "observations has shape"),
        ({"observations": []}, "observations has shape"),
        ({"observations": [[1, np.inf]]}, r"observations\[0, 1\] is inf"),
        ({"observations": "abc"}, "observations must hold real numbers"),
        ({"V": np.zeros((2, 2)), "W": np.zeros((2, 2))}, r"observations\[1\] is impossible"),
        ({"A": 1e200 * np.eye(2), "observations": np.full((3, 2), np.nan)}, "overflows .* at step 1"),
        ({"observations": np.ones((10**4, 1)), "A": np.eye(1000), "C": np.ones(1000)}, "Use KalmanFilter"),
    ],
)
@pytest.mark.parametrize("method", [lq.kalman_filter, lq.kalman_smoother])
def test_bad_input_is_named(method, change, message):
    with pytest.raises(ValueError, match=message):
        method(**{"observations": [[1, 2], [3, 4], [5, 6]]} | PAIR | change)


def test_a_refused_step_leaves_the_filter_as_it_was():
    belief, untouched = lq.KalmanFilter(**PAIR), lq.KalmanFilter(**PAIR)
    for each in (belief, untouched):
        each.update([1, 2])
    for refused, message in [
        (lambda: belief.update([1, 2], C=np.ones((2, 2)), V=np.zeros((2, 2))), "y is impossible"),
        (lambda: belief.update([1, 2, 3]), "y has shape"),
        (lambda: belief.update(1, C=[1, 0]), "V has shape"),
        (lambda: belief.predict([1]), "B is missing"),
        (lambda: belief.predict(A=1e200 * np.eye(2)), "overflows"),
    ]:
        with pytest.raises(ValueError, match=message):
            refused()
    assert_array_equal(belief.gain, untouched.gain)
    belief = pickle.loads(pickle.dumps(belief))
    for each in (belief, untouched):
        each.predict()
        each.update([0, 1])
    assert_array_equal(belief.cov, untouched.cov)
    assert belief.log_likelihood == untouched.log_likelihood
