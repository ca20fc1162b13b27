"""Our own solvers, held against the proved formulas. pytest and `bellproof verify` run this same list."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from bellproof.checks.report import Report
from bellproof.checks.specification import Specification
from bellproof.checks.specs import BY_TOPIC


@dataclass(frozen=True)
class Property:
    """Something that a solver must do on every input. `claim` is the id of the claim behind it."""

    id: str
    topic: str
    claim: str
    description: str
    test: Callable[[], Report]

    def run(self) -> Report:
        """Test it on generated inputs."""
        return self.test()


def all_properties() -> list[Property]:
    """Every property, by topic. Listing them loads no solver."""
    functions = [
        Property(
            f"{topic}.{each.name}",
            topic,
            each.claim,
            f"{topic}.{ADAPTED.get(each.name, each.name)} computes the proved formula",
            functools.partial(_meets, topic, each),
        )
        for topic, specifications in BY_TOPIC.items()
        for each in specifications
    ]
    guarantees = [
        Property(id, id.partition(".")[0], claim, description, functools.partial(_guarantee, name))
        for id, claim, name, description in GUARANTEES
    ]
    return sorted(functions + guarantees, key=lambda each: list(BY_TOPIC).index(each.topic))


ADAPTED = {"kalman_gain": "steady_kalman"}
GUARANTEES = (
    (
        "bandits.mean-update",
        "policy-gradient",
        "mean_update",
        "a gradient bandit's mean update is the true gradient",
    ),
    (
        "mdp.solve-error-bound",
        "error-bound-above",
        "solve_bound",
        "mdp.solve is within its error_bound of the exact values",
    ),
    (
        "mdp.evaluate-error-bound",
        "bellman-q-v",
        "evaluate_bound",
        "mdp.evaluate is within its error_bound of the exact values",
    ),
    (
        "lq.robust-sdp",
        "robust-certificate",
        "sdp_certificate",
        "the SDP's robust gain for the three-state example has an exact certificate",
    ),
    (
        "lq.robust-riccati",
        "robust-certificate",
        "riccati_certificate",
        "the Riccati route agrees with the SDP, and its certificates are exact too",
    ),
    (
        "lq.robust-search",
        "robust-cost-bound",
        "no_worse_system",
        "no system found in the uncertainty set beats the cost bound",
    ),
)


def _guarantee(name: str) -> Report:
    return getattr(import_module("bellproof.checks.guarantees"), name)()


def _meets(topic: str, specification: Specification) -> Report:
    """Through the same `check` as a user's function, in each sense, and on numbers only."""
    from bellproof.checks.engine import check

    function = getattr(
        import_module(f"bellproof.solvers.{topic}"), ADAPTED.get(specification.name, specification.name)
    )
    function = {"kalman_gain": _gain, "kalman_filter": _sequence, "kalman_smoother": _sequence}.get(
        specification.name, lambda f: f
    )(function)
    untraced = replace(specification, traced_sizes=(), matrices=None)
    gaps = ["missing"] if "missing" in specification.conventions else []
    examples = 0
    for sense in ("min", "max") if specification.needs_sense else (None,):
        checked = functools.partial(function, sense=sense) if sense else function
        report = check(
            checked,
            untraced,
            sense=sense,
            convention=gaps,
            examples=specification.examples // 2,
            timeout=None,
        )
        examples += report.examples
        if not report.ok:
            return replace(report, examples=examples)
    return replace(report, examples=examples, reason="")


def _gain(solver: Callable[..., Any]) -> Callable[..., Any]:
    def steady_kalman(A: Any, C: Any, W: Any, V: Any) -> Any:
        return solver(A=A, C=C, W=W, V=V).filter_gain

    return steady_kalman


def _sequence(solver: Callable[..., Any]) -> Callable[..., Any]:
    def estimates(observations: Any, A: Any, C: Any, W: Any, V: Any, mean: Any, cov: Any) -> Any:
        result = solver(observations, A=A, C=C, W=W, V=V, mean=mean, cov=cov)
        return result.means, result.covariances

    return estimates
