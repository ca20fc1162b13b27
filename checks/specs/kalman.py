"""The Kalman filter: its two steps, its steady gain, and whole sequences with matrices that vary in time."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from bellproof.checks.formula import Side, exact
from bellproof.checks.kinds import Array, Case, Coefficients, Real, Source, Symmetric
from bellproof.checks.specification import Specification, Variant
from bellproof.checks.specs.common import fixing, transposing
from bellproof.checks.specs.lq import stabilising, well_posed

PREDICT = Side("kalman", "kalman-predict-mean"), Side("kalman", "kalman-predict-cov")
UPDATE = Side("kalman", "kalman-update-mean"), Side("kalman", "kalman-update-cov")
SMOOTH = Side("kalman", "kalman-smoother-mean"), Side("kalman", "kalman-smoother-cov")

PRIOR = {"mean": Real("n"), "cov": Symmetric("n", "n")}
SIZES = {"n": (3, 6), "p": (3, 4)}
Belief = tuple[Array, Array]


class WithGaps(Real):
    """Observations, some of which are NaN for "missing"."""

    def draw(self, source: Source) -> Array:
        return np.where(
            source.pick((False, False, True), self.shape(source.sizes)), np.nan, super().draw(source)
        )

    def simpler(self, value: Array, part: Any) -> Iterator[Array]:
        if np.isnan(value[part]).any():
            yield self.replaced(value, part, 0)
        else:
            yield from super().simpler(value, part)


def _belief(sides: tuple[Side, Side], **values: Array) -> Belief:
    mean, cov = (side(**{name: x for name, x in values.items() if name in side.symbols}) for side in sides)
    return mean[:, 0], cov


def _predict(mean: Array, cov: Array, A: Array, W: Array) -> Belief:
    return _belief(PREDICT, m=mean, P=cov, A=A, W=W)


def _update(mean: Array, cov: Array, y: Array, C: Array, V: Array) -> Belief:
    """A missing entry of y is a sensor that isn't there."""
    seen = np.array([entry is not sp.nan for entry in y])
    if not seen.any():
        return mean, cov
    return _belief(UPDATE, m=mean, P=cov, y=y[seen], C=C[seen], V=V[seen][:, seen])


def _whole(sides: tuple[Side, Side], **names: str) -> tuple[dict[str, Any], tuple[Any, ...]]:
    symbols = {**sides[0].symbols, **sides[1].symbols}
    return {argument: symbols[name] for argument, name in names.items()}, tuple(s.expression for s in sides)


kalman_predict = Specification(
    "kalman_predict",
    PREDICT[1].id,
    {**PRIOR, "A": Coefficients("n", "n"), "W": Symmetric("n", "n", definite=False)},
    lambda c: _predict(**c),
    returns=("mean", "cov"),
    sizes=SIZES,
    traced_sizes=({"n": 1}, {"n": 2}),
    matrices=lambda: _whole(PREDICT, mean="m", cov="P", A="A", W="W"),
    conventions={"row_vectors": transposing("states are row vectors, so that x' = x A", "A")},
    faults=(
        fixing("leaves out the process noise W", W=0),
        Variant(
            "uses A' P A where A P A' belongs",
            outputs=lambda b, c: (b[0], _predict(**c | {"A": c["A"].T})[1]),
        ),
        Variant(
            "adds W before the step, not after", inputs=lambda c: {"cov": c["cov"] + c["W"], "W": 0 * c["W"]}
        ),
    ),
)

SENSOR = {"C": Coefficients("p", "n"), "V": Symmetric("p", "p")}

kalman_update = Specification(
    "kalman_update",
    UPDATE[1].id,
    {**PRIOR, "y": Real("p"), **SENSOR},
    lambda c: _update(**c),
    returns=("mean", "cov"),
    sizes=SIZES,
    traced_sizes=({"n": 1, "p": 1}, {"n": 2, "p": 1}),
    matrices=lambda: _whole(UPDATE, mean="m", cov="P", y="y", C="C", V="V"),
    conventions={
        "missing": Variant(
            "NaN in y marks a missing entry",
            changes={"arguments": {**PRIOR, "y": WithGaps("p"), **SENSOR}, "traced_sizes": ()},
        )
    },
    faults=(
        Variant("leaves the covariance unchanged", outputs=lambda b, c: (b[0], c["cov"])),
        Variant("has the innovation's sign reversed", outputs=lambda b, c: (2 * c["mean"] - b[0], b[1])),
        Variant(
            "corrects by y, not by the innovation y - C mean",
            inputs=lambda c: {"y": c["y"] + c["C"] @ c["mean"]},
        ),
        Variant(
            "uses only the diagonal of V", inputs=lambda c: {"V": c["V"] * np.eye(len(c["V"]), dtype=int)}
        ),
    ),
)


def _steady_gain(c: Case) -> Array:
    """Column j is the update for the j-th unit innovation, at the dual Riccati equation's solution."""
    P = stabilising(c["A"].T, c["C"].T, c["W"], c["V"])
    units = exact(np.eye(len(c["C"])))
    return np.hstack([UPDATE[0](m=0 * P[0], P=P, y=unit, C=c["C"], V=c["V"]) for unit in units])


kalman_gain = Specification(
    "kalman_gain",
    UPDATE[0].id,
    {"A": Coefficients("n", "n"), "C": SENSOR["C"], "W": Symmetric("n", "n"), "V": SENSOR["V"]},
    _steady_gain,
    returns=("L",),
    sizes={"n": (3, 5), "p": (2, 3)},
    iterative=True,
    admits=lambda c: well_posed(c["A"].T, c["C"].T, c["W"], c["V"]),
    conventions={
        "predictor": Variant(
            "it is the predictor gain A L, not the filter gain L", outputs=lambda L, c: c["A"] @ L
        )
    },
    faults=(transposing("solves the Riccati equation of A', the regulator's", "A"),),
)


def _filtered(c: Case) -> list[Belief]:
    beliefs: list[Belief] = []
    for t, y in enumerate(c["observations"]):
        mean, cov = _predict(*beliefs[-1], c["A"][t - 1], c["W"][t - 1]) if t else (c["mean"], c["cov"])
        beliefs.append(_update(mean, cov, y, c["C"][t], c["V"][t]))
    return beliefs


def _smoothed(c: Case) -> list[Belief]:
    beliefs = _filtered(c)
    A, W = (np.roll(c[name], c.get("backward_lag", 0), axis=0) for name in "AW")
    for t in reversed(range(len(beliefs) - 1)):
        (m, P), (m_s, P_s) = beliefs[t : t + 2]
        beliefs[t] = _belief(SMOOTH, m=m, P=P, A=A[t], W=W[t], m_s=m_s, P_s=P_s)
    return beliefs


def _stacked(beliefs: list[Belief]) -> Belief:
    return np.array([mean for mean, _ in beliefs]), np.array([cov for _, cov in beliefs])


def _into_step(c: Case) -> Case:
    return {name: np.roll(c[name], -1, axis=0) for name in "AW"}


def _predict_first(c: Case) -> Case:
    mean, cov = _predict(c["mean"], c["cov"], c["A"][0], c["W"][0])
    return {"mean": mean, "cov": cov, **_into_step(c)}


def _one_step_ahead(beliefs: Belief, c: Case) -> Belief:
    return _stacked([_predict(*step) for step in zip(*beliefs, c["A"], c["W"], strict=True)])


def _first(c: Case, names: str) -> Case:
    return {name: np.repeat(c[name][:1], len(c[name]), axis=0) for name in names}


def _skipping(c: Case) -> Case:
    return {"observations": np.array([y + sp.nan if sp.nan in list(y) else y for y in c["observations"]])}


SEQUENCE = {
    "observations": Real("T", "p"),
    "A": Coefficients("T", "n", "n"),
    "C": Coefficients("T", "p", "n"),
    "W": Symmetric("T", "n", "n"),
    "V": Symmetric("T", "p", "p"),
    **PRIOR,
}
GAPS = {"arguments": {**SEQUENCE, "observations": WithGaps("T", "p")}, "traced_sizes": ()}
SEQUENCE_SIZES = {"T": (4, 8), "n": (2, 3), "p": (2, 3)}
TIMING = {
    "into_step": Variant("A[t] and W[t] lead into step t, not out of it", inputs=_into_step),
    "predict_first": Variant(
        "the prior is one step before the first observation, and A[t] and W[t] lead into step t",
        inputs=_predict_first,
    ),
    "constant": Variant(
        "A, C, W and V are single matrices that don't vary in time",
        layout=lambda c: {name: c[name][0] for name in "ACWV"},
        changes={"consistent": lambda c: c | _first(c, "ACWV")},
    ),
    "missing": Variant("NaN marks a missing entry of an observation", changes=GAPS),
    "skip_partial": Variant("an observation with any NaN is skipped whole", inputs=_skipping, changes=GAPS),
}
SEQUENCE_FAULTS = (
    *(Variant(f"reuses {name}[0] at every step", inputs=partial(_first, names=name)) for name in "VWAC"),
    transposing("uses the transpose of A", "A"),
    fixing("leaves out the process noise W", W=0),
)

kalman_filter = Specification(
    "kalman_filter",
    UPDATE[1].id,
    SEQUENCE,
    lambda c: _stacked(_filtered(c)),
    returns=("means", "covariances"),
    sizes=SEQUENCE_SIZES,
    examples=60,
    traced_sizes=({"T": 1, "n": 1, "p": 1},),
    conventions={
        "predictor": Variant(
            "entry t describes the state at t + 1, as a predictor gives it", outputs=_one_step_ahead
        ),
        **TIMING,
    },
    faults=SEQUENCE_FAULTS,
)

kalman_smoother = Specification(
    "kalman_smoother",
    SMOOTH[1].id,
    SEQUENCE,
    lambda c: _stacked(_smoothed(c)),
    returns=("means", "covariances"),
    sizes=SEQUENCE_SIZES,
    examples=60,
    conventions=TIMING,
    faults=(
        *SEQUENCE_FAULTS,
        Variant(
            "reads A and W one step earlier backwards than forwards", inputs=lambda _: {"backward_lag": 1}
        ),
        Variant(
            "reads A and W one step later backwards than forwards", inputs=lambda _: {"backward_lag": -1}
        ),
        Variant("returns the filter's estimates, unsmoothed", changes={"formula": kalman_filter.formula}),
    ),
)

ALL = (kalman_predict, kalman_update, kalman_gain, kalman_filter, kalman_smoother)
