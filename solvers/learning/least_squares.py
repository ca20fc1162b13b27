"""Least-squares temporal differences with linear features."""

from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import in_place
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.learning.behaviour import Folded
from bellproof.solvers.learning.chains import needs_restarts
from bellproof.solvers.learning.learner import Agent, Fields, Learner
from bellproof.solvers.learning.results import LinearPrediction
from bellproof.solvers.learning.task import Options, Task, check_entries
from bellproof.solvers.learning.training import train
from bellproof.solvers.learning.updates import each_step
from bellproof.solvers.learning.world import NEVER, World, act, running

MAX_FEATURES = 4096


class Sums(NamedTuple):
    """A = sum z (phi(s) - discount phi(s'))' is `by_state.T @ basis`, so a step takes O(K), not O(K^2)."""

    basis: Floats
    """Orthonormal features [s, k] with the same span as the user's, which keep A well conditioned."""
    decay: float
    trace: Floats
    by_state: Floats
    b: Floats


@each_step
def _add(sums: Sums, s: int, reward: float, after: int, discount: float, ended: bool) -> None:
    """z <- discount lam z + phi(s), then A += z (phi(s) - discount phi(s'))' and b += z reward."""
    decay = 0.0 if ended else sums.decay
    for k in range(len(sums.trace)):
        z = sums.trace[k] + sums.basis[s, k]
        sums.by_state[s, k] += z
        sums.b[k] += z * reward
        sums.by_state[after, k] -= discount * z
        sums.trace[k] = decay * z if abs(z) > 1e-200 else 0.0  # subnormal numbers are slow


class _LSTD(Learner):
    to_weights: Floats
    _solved: tuple[int, Floats] | None = None

    @staticmethod
    @in_place
    def loop(world: World, agent: Agent, sums: Sums) -> None:
        while running(world):
            s = world.clock.state
            reward, after, terminated, truncated = act(world, 0)
            agent.visits[s] += 1
            _add(sums, s, reward, after, 0.0 if terminated else agent.discount, terminated or truncated)

    def _solution(self) -> Floats:
        """The w with A w = b. Directions that the run never explored get 0."""
        sums, steps = self.memory[0], self.agent.visits.sum()
        if self._solved is None or self._solved[0] != steps:
            self._solved = steps, np.linalg.pinv(sums.by_state.T @ sums.basis, rtol=1e-12) @ sums.b
        return self._solved[1]

    def estimates(self) -> Floats:
        return self.memory[0].basis @ self._solution()

    def fields(self, task: Task, world: World) -> Fields:
        return super().fields(task, world) | {"weights": task.sign * self.to_weights @ self._solution()}


def lstd(
    model: Any,
    policy: ArrayLike | None = None,
    *,
    features: ArrayLike,
    lam: float = 0.0,
    **options: Unpack[Options],
) -> LinearPrediction:
    """LSTD(lambda): the weights w with sum_t z[t] (payoff + discount phi(s') w - phi(s) w) = 0.

    phi(s) is features[s], shape (S, K), and z[t] = discount lam z[t - 1] + phi(s). The features may be
    dependent, and of any scale. The policy is policy[s] or policy[s, a], and uniform by default.
    """
    task = Task(model, options)
    behaviour = Folded(task.probabilities("policy", policy))
    phi = validate.floats("features", features, (task.n_states, "K"))
    validate.count("The number of features", phi.shape[1], 1, MAX_FEATURES)
    check_entries("features", phi.size)
    if not phi.any():
        raise ValueError("features is all zeros; expected a feature that isn't.")
    unlimited = task.unit == "steps" and options.get("episode_length") is None
    if unlimited and task.model and not needs_restarts(task.model, behaviour.table > 0):
        task.episode_length = NEVER  # restarts would change how the states are weighted
    scales = np.where(phi.any(axis=0), np.abs(phi).max(axis=0), 1.0)
    left, singular, right = np.linalg.svd(phi / scales, full_matrices=False)
    rank = np.count_nonzero(singular > singular[0] * max(phi.shape) * np.finfo(float).eps)
    basis, decay = left[:, :rank].copy(), task.discount * validate.number("lam", lam, 0, 1)
    sums = Sums(basis, decay, np.zeros(rank), np.zeros_like(basis), np.zeros(rank))
    learner = _LSTD(task, np.zeros(task.n_states), behaviour, 0.0, sums)
    learner.to_weights = right[:rank].T / singular[:rank] / scales[:, None]
    return train(task, learner, LinearPrediction)
