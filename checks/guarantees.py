"""What the solvers promise beyond one formula: error bounds, robust certificates, an unbiased update."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from scipy.linalg import polar, solve_discrete_lyapunov

from bellproof.checks.calling import describe, handed_over
from bellproof.checks.engine import check
from bellproof.checks.formula import Side, each, evaluate_at, numeric
from bellproof.checks.judging import Failure
from bellproof.checks.kinds import Array, Between, Case, Coefficients, Real, Symmetric
from bellproof.checks.report import Counterexample, Report
from bellproof.checks.shrinking import shrink
from bellproof.checks.specification import Specification
from bellproof.checks.specs import SPECIFICATIONS
from bellproof.checks.specs.common import STEP
from bellproof.checks.specs.lq import PROBLEM
from bellproof.checks.strategies import sample
from bellproof.derivations.prover import PositiveDefinite, evaluate
from bellproof.derivations.prover.result import Verdict
from bellproof.solvers import bandits, lq, mdp

GRADIENT = Side("bandits", "policy-gradient", "lhs")
CERTIFICATE = Side("adaptive", "robust-certificate", "lhs")
METHODS = ("auto", "policy_iteration", "value_iteration", "modified_policy_iteration", "linear_program")

THREE_STATES = {
    "A": np.array([[1.01, 0.01, 0], [0.01, 1.01, 0.01], [0, 0.01, 1.01]]),
    "B": np.eye(3),
    "Q": 0.001 * np.eye(3),
    "R": np.eye(3),
    "eps_a": np.array(0.05),
    "eps_b": np.array(0.05),
}
"""The example of Dean, Mania, Matni, Recht and Tu (2017)."""
ROBUST_PROBLEMS = replace(
    SPECIFICATIONS["lqr_gain"],
    arguments={
        **PROBLEM,
        "Q": Symmetric("n", "n"),
        "eps_a": Between(0.01, 0.05),
        "eps_b": Between(0.02, 0.005),
    },
    formula=lambda _: sp.S.Zero,
    admits=lambda c: SPECIFICATIONS["lqr_gain"].admits({name: c[name] for name in PROBLEM}),
    sizes={"n": (3, 3), "m": (2, 2)},
    iterative=False,
)


class Broken(Exception):
    """A promise that doesn't hold on some input."""


def _require(holds: Any, problem: str) -> None:
    if not holds:
        raise Broken(problem)


def _as_stored(value: Any) -> Any:
    """Floats as the binary fractions that they are."""
    return np.frompyfunc(sp.Rational, 1, 1)(np.asarray(value, float))


def _hold(
    function: str,
    claim: str,
    promise: Callable[[Case], None],
    cases: Iterable[Case],
    domain: Specification | None,
) -> Report:
    """Try a promise on each input. One that breaks it is shrunk within `domain`."""

    def failure_at(case: Case) -> Failure | None:
        try:
            promise(case)
        except Broken as broken:
            return Failure("value", str(broken), case, ())
        except Exception as error:
            return Failure("crash", f"raised {describe(error)}", case, ())
        return None

    report = Report(Verdict.TESTED, function, claim, claim)
    for case in cases:
        report = replace(report, examples=report.examples + 1)
        if (failure := failure_at(case)) is not None:
            failure = shrink(domain, failure, failure_at) if domain else failure
            counterexample = Counterexample(handed_over(failure.case), None, None, failure.problem)
            return replace(report, verdict=Verdict.REFUTED, counterexample=counterexample)
    return report


def mean_update() -> Report:
    """Averaged over the arm played, an update is a step along the expected reward's gradient."""

    def mean_of_updates(theta: Array, means: Array, baseline: float, step: float) -> Array:
        updates = [
            bandits.gradient_bandit_update(theta, *played, baseline, step) for played in enumerate(means)
        ]
        return bandits.softmax(theta) @ np.array(updates)

    def ascent(c: Case) -> Array:
        return c["theta"] + c["step"] * GRADIENT(
            K=len(c["theta"]), theta=c["theta"], mu=c["means"], l=each(c["theta"])
        )

    arguments = {"theta": Real("K"), "means": Real("K"), "baseline": Real(), "step": STEP}
    specification = Specification(GRADIENT.id, GRADIENT.id, arguments, ascent, ("theta",), {"K": (3, 4)})
    return replace(check(mean_of_updates, specification, examples=30, timeout=None), reason="")


def _bounded(
    function: str, claim: str, domain: Specification, results: Callable[..., Iterable[Any]]
) -> Report:
    """`results` yields (call, result) for a model and a tol. A loose tol leaves an error worth bounding."""

    def promise(case: Case) -> None:
        stored = {name: _as_stored(value) for name, value in case.items()}
        for sense, payoffs in (("min", "costs"), ("max", "rewards")):
            (true,) = domain.under(sense).exact_answer(stored)
            model = mdp.MDP(
                case["transitions"], **{payoffs: case["payoffs"]}, discount=float(case["discount"])
            )
            for tol in (None, 0.1 * float(np.abs(case["payoffs"]).max() or 1)):
                for call, result in results(model, tol, case):
                    error, bound = max(abs(_as_stored(result.values) - true)), result.error_bound
                    said = f"gave error_bound {bound:.3g} for {payoffs}, tol={tol}{call}"
                    _require(error <= _as_stored(bound), f"{said}, but is off by {float(error):.3g}")
                    _require(
                        bound <= (tol or 1.001e-8 * float(max(abs(true)) or 1)), f"{said}, which is too wide"
                    )

    return _hold(
        function, claim, promise, sample(replace(domain, iterative=False), 30, 0), domain.under("min")
    )


def solve_bound() -> Report:
    """Each method's values are within error_bound of the exact solution, and the bound is within tol."""

    def results(model: Any, tol: float | None, _: Case) -> Iterable[Any]:
        return ((f", method={method!r}", mdp.solve(model, tol=tol, method=method)) for method in METHODS)

    return _bounded("mdp.solve", "error-bound-above", SPECIFICATIONS["solve_mdp"], results)


def evaluate_bound() -> Report:
    """The same for the values of a given policy."""

    def results(model: Any, tol: float | None, case: Case) -> Iterable[Any]:
        return [("", mdp.evaluate(model, case["policy"], tol=tol))]

    return _bounded("mdp.evaluate", "bellman-q-v", SPECIFICATIONS["policy_evaluation"], results)


def _robust(case: Case, method: str) -> Any:
    result = lq.robust_lqr(**handed_over(case), method=method)
    _require(result.method == method, f"fell back from method={method!r} to {result.method!r}")
    return result


def _confirm(case: Case, result: Any) -> None:
    """The claim's own matrix, at the problem posed and the gain returned, is exactly positive definite."""
    from bellproof.derivations.adaptive import M11, M12, M22

    certificate = result.certificate
    numbers = {name: case[name] for name in "ABQR"} | {"epsilon_a": case["eps_a"], "epsilon_b": case["eps_b"]}
    numbers |= {"K": result.gain, "P": certificate.P, "a": certificate.a, "b": certificate.b}
    values = {CERTIFICATE.symbols[name]: _as_stored(value) for name, value in numbers.items()}
    top, corner, bottom = (evaluate_at(block, values) for block in (M11, M12, M22))
    matrix, P = np.block([[top, corner], [corner.T, bottom]]), _as_stored(certificate.P)
    _require(certificate.a > 0 and certificate.b > 0, "returned a multiplier that isn't positive")
    for name, definite in (("P", P), ("block matrix", matrix)):
        holds = evaluate(PositiveDefinite(sp.ImmutableDenseMatrix(definite.tolist())), {})
        _require(holds is sp.true, f"returned a certificate whose {name} isn't positive definite")
    _require(
        np.trace(P) <= _as_stored(result.cost_bound), "returned a cost_bound below the certificate's tr(P)"
    )
    _require(certificate.check(), "returned a certificate that fails its own check")
    drift = np.abs(certificate.matrix() - numeric(matrix)).max()
    terms = max(np.abs(numeric(matrix)).max(), certificate.P.max())  # P may cancel to leave almost nothing
    _require(drift <= 1e-12 * terms, "checks another matrix than the one in the proof")


def _examples() -> list[Case]:
    return [THREE_STATES, THREE_STATES | {"Q": 10 * np.eye(3)}]


def sdp_certificate() -> Report:
    """The semidefinite programme's answer on the three-state example is certified in exact arithmetic."""
    return _hold("lq.robust_lqr", CERTIFICATE.id, lambda c: _confirm(c, _robust(c, "sdp")), _examples(), None)


def riccati_certificate() -> Report:
    """Both routes find the same bound, or neither finds one, on the example and on drawn problems."""

    def promise(case: Case) -> None:
        bounds = []
        for method in ("riccati", "sdp"):
            try:
                result = _robust(case, method)
            except lq.Infeasible:
                bounds.append(np.inf)
                continue
            _confirm(case, result)
            bounds.append(result.cost_bound)
        problem = "bounds the cost by {:.6g} through the Riccati equation, and by {:.6g} through the SDP"
        _require(np.isclose(bounds[0], bounds[1], rtol=1e-3, atol=0), problem.format(*bounds))

    cases = [*_examples(), *sample(ROBUST_PROBLEMS, 10, 0)]
    return _hold("lq.robust_lqr", CERTIFICATE.id, promise, cases, ROBUST_PROBLEMS)


def no_worse_system() -> Report:
    """Climb the true cost over the edge of the uncertainty set, from drawn directions."""
    result = functools.cache(lambda: _robust(THREE_STATES, "sdp"))
    A, B, Q, R, eps_a, eps_b = THREE_STATES.values()

    def promise(case: Case) -> None:
        K, bound = result().gain, result().cost_bound
        slopes = case["direction_a"], case["direction_b"]
        for _ in range(8):
            L = A + eps_a * polar(slopes[0])[0] - (B + eps_b * polar(slopes[1])[0]) @ K
            _require(np.abs(np.linalg.eigvals(L)).max() < 1, "leaves a system in the set unstable")
            P, X = solve_discrete_lyapunov(L.T, Q + K.T @ R @ K), solve_discrete_lyapunov(L, np.eye(3))
            _require(
                np.trace(P) <= bound, f"promises {bound:.6g}, but a system in the set costs {np.trace(P):.6g}"
            )
            slopes = P @ L @ X, -P @ L @ X @ K.T

    directions = dict.fromkeys(("direction_a", "direction_b"), Coefficients("n", "n"))
    domain = Specification(
        "directions", "robust-cost-bound", directions, lambda _: sp.S.Zero, sizes={"n": (3, 3)}, smallest=3
    )
    return _hold("lq.robust_lqr", domain.claim, promise, sample(domain, 100, 0), domain)
