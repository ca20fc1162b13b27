"""LQR, robust LQR, identification and adaptive LQR, on a dense system with a few unstable modes."""

import dataclasses
import functools
import math

import numpy as np

from bellproof.solvers import lq
from benchmarks.workloads import Workload

ENTRIES = "entries of A"


def system(entries, **more):
    """A has spectral radius 1.05, there is an input to three states, and the weights are dense."""
    n = max(math.isqrt(entries), 1)
    m, rng = (n + 2) // 3, np.random.default_rng(entries)
    A, B, C, D = (rng.standard_normal(shape) for shape in ((n, n), (n, m), (n, n), (m, m)))
    A *= 1.05 / np.abs(np.linalg.eigvals(A)).max()
    return {"A": A, "B": B, "Q": C.T @ C / n + 0.1 * np.eye(n), "R": D.T @ D / m + np.eye(m)} | more


def with_gain(entries):
    data = system(entries)
    return data | {"gain": lq.lqr_gain(**data)}


def with_options(entries):
    data = system(entries, discount=0.95)
    return data | {"N": 0.1 * np.eye(*data["B"].shape)}


def radii(entries):
    return {"eps_a": 0.02, "eps_b": 0.01, "W": np.eye(max(math.isqrt(entries), 1))}


def uncertain(entries):
    return system(entries) | radii(entries)


def proof(entries):
    return dataclasses.asdict(lq.robust_lqr(**uncertain(entries)).certificate)


def refusal(**arguments):
    try:
        return lq.robust_lqr(**arguments).largest_radii
    except lq.Infeasible as error:
        if error.largest_radii is None:
            raise
        return error.largest_radii


def log(steps, n=5, m=2):
    rng = np.random.default_rng(steps)
    x, u = rng.standard_normal((steps + 1, n)), rng.standard_normal((steps, m))
    x[1:] += u @ rng.standard_normal((m, n))
    return {"states": x, "inputs": u, "delta": 0.05}


def logs(count):
    rng = np.random.default_rng(count)
    x, u = rng.standard_normal((count, 7, 3)), rng.standard_normal((count, 6, 2))
    return {"states": x, "inputs": u, "noise_std": 1.0}


def learning(steps, entries=16, **more):
    data = with_gain(entries)
    n = len(data["A"])
    options = {"W": np.eye(n), "start": np.ones(n), "first_epoch": 50, "exploration": 4.0, "delta": 0.05}
    return data | options | {"steps": steps, "rng": 0} | more


def on_a_function(**arguments):
    noise = np.random.default_rng(0)
    return lq.adaptive_lqr(lambda x, u: 1.05 * x + u + noise.standard_normal(1), **arguments)


@functools.cache
def axes():
    from matplotlib.figure import Figure

    return Figure().add_subplot()


WORKLOADS = [
    Workload("lq.lqr", lq.lqr, system, ENTRIES, 9, 10_000),
    Workload("lq.lqr, discount and cross term", lq.lqr, with_options, ENTRIES, 9, 10_000),
    Workload(
        "lq.lqr, horizon", lq.lqr, lambda n: system(36, horizon=n, terminal=np.eye(6)), "steps", 5, 10_000
    ),
    Workload(
        "lq.lqr, horizon that never settles",
        lq.lqr,
        lambda n: {"A": np.eye(2), "B": np.eye(2, 1), "Q": np.eye(2), "R": np.eye(1), "horizon": n},
        "steps",
        5,
        10_000,
    ),
    Workload("lq.lqr_gain", lq.lqr_gain, system, ENTRIES, 9, 2500),
    Workload("lq.riccati_step", lq.riccati_step, lambda n: system(n, P=system(n)["Q"]), ENTRIES, 9, 10_000),
    Workload("lq.gain_cost", lq.gain_cost, with_gain, ENTRIES, 9, 10_000),
    Workload("lq.robust_lqr", lq.robust_lqr, uncertain, ENTRIES, 9, 1600),
    Workload("lq.robust_lqr, SDP", functools.partial(lq.robust_lqr, method="sdp"), uncertain, ENTRIES, 4, 10),
    Workload("lq.robust_lqr, infeasible", refusal, lambda n: uncertain(n) | {"eps_a": 0.9}, ENTRIES, 4, 400),
    Workload("lq.certify", lq.certify, lambda n: with_gain(n) | radii(n), ENTRIES, 9, 1600),
    Workload(
        "lq.RobustRegulator.largest_radii",
        lambda **given: lq.robust_lqr(**given).largest_radii,
        uncertain,
        ENTRIES,
        4,
        400,
    ),
    Workload(
        "lq.RobustRegulator.bad_system",
        lambda **given: lq.robust_lqr(**given).bad_system,
        uncertain,
        ENTRIES,
        4,
        900,
    ),
    Workload(
        "lq.Certificate.check",
        lambda **fields: lq.Certificate(**fields).check(),
        proof,
        ENTRIES,
        9,
        1600,
        ("lq.Certificate",),
    ),
    Workload(
        "lq.Certificate.matrix", lambda **fields: lq.Certificate(**fields).matrix(), proof, ENTRIES, 9, 400
    ),
    Workload("lq.identify", lq.identify, log, "steps", 60, 100_000),
    Workload("lq.identify, many states", lq.identify, lambda n: log(5000, n, n // 2), "states", 4, 20),
    Workload("lq.identify, many trajectories", lq.identify, logs, "trajectories", 10, 5000),
    Workload("lq.adaptive_lqr", lq.adaptive_lqr, learning, "steps", 200, 200_000),
    Workload(
        "lq.adaptive_lqr, certainty equivalent",
        lq.adaptive_lqr,
        lambda n: learning(2000, method="certainty_equivalent", runs=n),
        "runs",
        2,
        20,
    ),
    Workload(
        "lq.adaptive_lqr, step function",
        on_a_function,
        lambda n: {"Q": np.eye(1), "R": np.eye(1), "gain": np.eye(1) / 2, "steps": n, "rng": 0},
        "steps",
        200,
        5000,
    ),
    Workload(
        "lq.AdaptiveResult.plot",
        lambda **given: lq.adaptive_lqr(**given).plot(axes()),
        lambda n: learning(n, method="certainty_equivalent"),
        "steps",
        200,
        10_000,
    ),
]
