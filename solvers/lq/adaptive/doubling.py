"""Adaptive LQR: explore, identify and redesign, over epochs that double in length."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import plotting, streams, validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.runs import spread
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.lq import matrices, regulator
from bellproof.solvers.lq.adaptive import plants
from bellproof.solvers.lq.adaptive.identification import Identification, Regression
from bellproof.solvers.lq.modes import NoStabilisingSolution
from bellproof.solvers.lq.robust.synthesis import try_robust_lqr

DECAY = {"robust": 1 / 3, "certainty_equivalent": 1 / 2}
"""An epoch of length T explores with a variance proportional to T to minus this power."""


@dataclass(frozen=True, eq=False)
class Epoch:
    """`length` steps of u = -gain @ x + N(0, variance I) from step `start`, and the redesign after them.

    `stable` says whether the gain stabilises the true system, if that is known. `model` is fitted to all the
    data so far. Unless `updated`, its synthesis was infeasible and the next epoch keeps the gain.
    `cost_bound` is the robust method's bound on the average cost of the new gain, without exploration.
    """

    start: int
    length: int
    variance: float
    gain: Floats
    stable: bool | None
    model: Identification | None
    updated: bool
    cost_bound: float | None


@dataclass(frozen=True, eq=False)
class AdaptiveRun:
    """One run. `cost` and `pseudo_regret` are totals at the result's `steps`, infinite once it has diverged.

    `gain` is the last one designed, and `diverged_at` the number of steps after which the run was stopped.
    """

    epochs: tuple[Epoch, ...]
    gain: Floats
    cost: Floats
    pseudo_regret: Floats | None
    diverged_at: int | None

    @property
    def destabilised(self) -> bool:
        """Whether the run diverged, or ever played a gain known not to stabilise the system."""
        return self.diverged_at is not None or any(epoch.stable is False for epoch in self.epochs)


@dataclass(frozen=True, eq=False)
class AdaptiveResult:
    """Means over the runs after each of `steps` steps. They are infinite once any run has diverged.

    `regret` is `cost` - steps * `optimal_cost`, and `stderr` its standard error (infinite for one run).
    `pseudo_regret` sums (u + K x)' (R + B'PB) (u + K x) for the optimal K and P. It has the regret's mean
    up to a bounded term, and far less noise. What needs the true system is None for a step function.
    """

    steps: Ints
    cost: Floats
    regret: Floats | None
    stderr: Floats
    pseudo_regret: Floats | None
    optimal_cost: float | None
    runs: tuple[AdaptiveRun, ...]

    @property
    def diverged(self) -> int:
        """The number of runs that diverged."""
        return sum(run.diverged_at is not None for run in self.runs)

    @property
    def destabilised(self) -> int:
        """The number of runs that diverged or played a destabilising gain."""
        return sum(run.destabilised for run in self.runs)

    def plot(self, ax: Any = None, *, label: str = "") -> Any:
        """Draw the pseudo-regret on logarithmic axes, or the cost where the true system is unknown."""
        ax, known = plotting.axes(ax), self.pseudo_regret is not None
        note = f" ({self.diverged} of {len(self.runs)} runs diverged)" if self.diverged else ""
        ax.loglog(self.steps, self.pseudo_regret if known else self.cost, label=label + note)
        ax.set(xlabel="steps", ylabel="pseudo-regret" if known else "cost")
        if label + note:
            ax.legend()
        return ax


@dataclass(frozen=True, eq=False)
class _Learner:
    """All that the algorithm is told."""

    Q: Floats
    R: Floats
    gain: Floats
    method: str
    first_epoch: int
    exploration: float
    noise_std: float | None
    delta: float

    def synthesise(self, model: Identification) -> tuple[Floats | None, float | None]:
        """The next gain, or None, and any bound on its cost."""
        A, B = model.A, model.B
        if self.method == "robust":
            proof = try_robust_lqr(A, B, self.Q, self.R, np.eye(len(A)), model.eps_a, model.eps_b)
            return (None, None) if proof is None else (proof.gain, proof.cost_bound * model.noise_std**2)
        try:
            return regulator.stationary(A, B, self.Q, self.R, np.zeros(B.shape)).gain, None
        except NoStabilisingSolution:
            return None, None


@kernel(forceinline=True)
def _quadratic(z: Floats, M: Floats) -> float:
    """z'Mz, over the length of M."""
    total = 0.0
    for i in range(len(M)):
        row = 0.0
        for j in range(len(M)):
            row += M[i, j] * z[j]
        total += z[i] * row
    return total


@kernel
def _charge(
    rows: Floats,
    t: int,
    Q: Floats,
    R: Floats,
    K: Floats,
    H: Floats,
    sums: Floats,
    marks: Ints,
    totals: Floats,
) -> None:
    """Add each x'Qx + u'Ru and (u + K x)' H (u + K x) to `sums`, and record those at the marked steps."""
    n, excess, mark = len(Q), np.empty(len(K)), 0
    while marks[mark] <= t:
        mark += 1
    for k in range(len(rows)):
        row = rows[k]
        for i in range(len(K)):
            total = row[n + i]
            for j in range(n):
                total += K[i, j] * row[j]
            excess[i] = total
        sums[0] += _quadratic(row, Q) + _quadratic(row[n:], R)
        sums[1] += _quadratic(excess, H)
        if t + k + 1 == marks[mark]:
            totals[0, mark], totals[1, mark] = sums[0], sums[1]
            mark += 1


def _run(
    plant: plants.Plant, learner: _Learner, marks: Ints, rng: np.random.Generator, progress: Progress
) -> AdaptiveRun:
    (m, n), steps = learner.gain.shape, int(marks[-1])
    regression, K, x = Regression(n, m), learner.gain, plant.start
    totals, running = np.full((2, len(marks)), math.inf), np.zeros(2)
    epochs: list[Epoch] = []
    t, diverged = 0, False
    while t < steps and not diverged:
        i, start = len(epochs), t
        planned = learner.first_epoch * 2**i
        variance, end = learner.exploration * planned ** -DECAY[learner.method], min(t + planned, steps)
        while t < end and not diverged:
            exploration = math.sqrt(variance) * rng.standard_normal((min(regression.block, end - t), m))
            rows = plant.play(x, K, exploration, rng)
            diverged = len(rows) < len(exploration)
            if len(rows):
                x = rows[-1, n + m :]
                _charge(
                    rows, t, learner.Q, learner.R, plant.optimal_gain, plant.curvature, running, marks, totals
                )
                regression.add(rows)
            if not running.sum() < 1e300:
                raise ValueError("The total cost overflows. Scale Q and R down.")
            t += len(rows) + diverged
            progress.advance(len(rows))
        model = None if diverged else regression.fit(learner.noise_std, learner.delta / ((i + 1) * (i + 2)))
        gain, bound = (None, None) if model is None else learner.synthesise(model)
        epochs.append(
            Epoch(start, t - start, variance, K, plant.is_stable(K), model, gain is not None, bound)
        )
        K = K if gain is None else gain
    pseudo_regret = None if plant.optimal_cost is None else totals[1]
    return AdaptiveRun(tuple(epochs), K, totals[0], pseudo_regret, t if diverged else None)


def _runs(
    plant: plants.Plant, learner: _Learner, marks: Ints, key: int, numbers: range, progress: Progress
) -> list[AdaptiveRun]:
    return [_run(plant, learner, marks, np.random.default_rng([key, i]), progress) for i in numbers]


def _summarise(marks: Ints, runs: tuple[AdaptiveRun, ...], optimal_cost: float | None) -> AdaptiveResult:
    costs = np.array([run.cost for run in runs])
    cost, stderr = costs.mean(axis=0), np.full(len(marks), math.inf)
    if len(runs) > 1:
        finite = np.isfinite(cost)
        stderr[finite] = np.hypot.reduce(costs[:, finite] - cost[finite]) / math.sqrt(
            len(runs) * (len(runs) - 1)
        )
    if optimal_cost is None:
        return AdaptiveResult(marks, cost, None, stderr, None, None, runs)
    pseudo_regret = np.array([run.pseudo_regret for run in runs]).mean(axis=0)
    return AdaptiveResult(marks, cost, cost - marks * optimal_cost, stderr, pseudo_regret, optimal_cost, runs)


def adaptive_lqr(
    A: Any,
    B: Any = None,
    Q: Any = None,
    R: Any = None,
    *,
    gain: ArrayLike,
    steps: int,
    method: str = "robust",
    W: ArrayLike | None = None,
    start: ArrayLike | None = None,
    first_epoch: int = 100,
    exploration: float = 1.0,
    noise_std: float | None = None,
    delta: float = 0.05,
    state_limit: float | None = None,
    runs: int = 1,
    rng: streams.Rng = None,
    n_jobs: int | None = None,
) -> AdaptiveResult:
    """Learn to control a system whose A and B the learner isn't told, from a stabilising first `gain`.

    Epoch i lasts T = first_epoch 2^i steps and plays u = -K x + N(0, exploration T^-p I). Then `identify`
    fits all the data so far, and K is redesigned. "robust" has p = 1/3 and certifies K over the model's
    radii, so that w.p. 1 - delta every K stabilises. "certainty_equivalent" has p = 1/2 and trusts the fit.

    The system is x' = A x + B u + N(0, W), with W = I by default; or a function `step(x, u) -> x'` stands
    for A and B together. A run begins at `start` (zero), and has diverged once some |x_i| > `state_limit`.
    """
    steps, runs = validate.count("steps", steps, 1, 10**12), validate.count("runs", runs, 1, 10**5)
    if state_limit is not None:
        state_limit = validate.number("state_limit", state_limit, 0, plants.LARGEST_STATE, strict=True)
    exploration = validate.number("exploration", exploration, 0, plants.LARGEST_STATE)
    plant: plants.Plant
    if callable(A) and not hasattr(A, "dt"):
        weights = [each for each in (B, Q, R) if each is not None]
        if len(weights) != 2 or W is not None or runs != 1:
            raise ValueError("A step function stands for A, B and W, and makes one run; give it Q and R.")
        Q, R = matrices.semidefinite("Q", weights[0], "n"), matrices.semidefinite("R", weights[1], "m")
        K = matrices.matrix("gain", gain, len(R), len(Q)).copy()
        plant = plants.Stepped(A, plants.first_state(start, len(Q)), state_limit)
    else:
        A, B, Q, R = matrices.problem(A, B, Q, R)
        K = matrices.stabilising("gain", gain, A, B).copy()
        W = np.eye(len(A)) if W is None else matrices.semidefinite("W", W, len(A))
        x = plants.first_state(start, len(A))
        plant = plants.Simulated(A, B, Q, R, W, x, state_limit or plants.far_out(A, B, K, W, x, exploration))
    learner = _Learner(
        Q,
        R,
        K,
        validate.choice("method", method, tuple(DECAY)),
        validate.count("first_epoch", first_epoch),
        exploration,
        None if noise_std is None else validate.number("noise_std", noise_std, 0),
        validate.number("delta", delta, 1e-300, 1, strict=True),
    )
    marks = np.unique(np.geomspace(1, steps, 200).round().astype(np.int64))
    work = partial(_runs, plant, learner, marks, streams.draw_key(rng))
    blocks = spread(work, runs, block=1, n_jobs=n_jobs, description="Adaptive LQR", total=runs * steps)
    return _summarise(marks, tuple(run for block in blocks for run in block), plant.optimal_cost)
