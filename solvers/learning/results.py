"""What learners return, in the model's own sense. With `runs=`, every array gains a first axis."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bellproof.solvers.common import plotting, validate
from bellproof.solvers.common.validate import Floats, Ints


@dataclass(frozen=True)
class Curve:
    """A run at each of the `record` points."""

    unit: str
    """"steps" or "episodes": the count in which the points are evenly spaced."""
    steps: Ints
    episodes: Ints
    estimates: Floats
    """The learned table: [point, s, a] for control, and [point, s] for evaluation."""
    returns: Floats
    """The mean undiscounted total of the episodes that ended since the last point; NaN if none did."""

    def errors(self, truth: Floats) -> Floats:
        """The largest |estimate - truth| at each point, among entries where both are finite."""
        truth = validate.floats("truth", truth, self.estimates.shape[self.steps.ndim :], finite=False)
        validate.refuse_where("truth", truth, np.isnan(truth), "a number")
        gaps = np.zeros_like(self.estimates)
        np.subtract(self.estimates, truth, out=gaps, where=np.isfinite(self.estimates) & np.isfinite(truth))
        return np.abs(gaps).reshape(*self.steps.shape, -1).max(axis=-1)

    def plot(self, truth: Floats | None = None, *, label: str | None = None, ax: Any = None) -> Any:
        """Draw the returns, or the errors from `truth`, with a band of two standard errors across runs."""
        y = np.ma.masked_invalid(np.atleast_2d(self.returns if truth is None else self.errors(truth)))
        x, mean = np.atleast_2d(getattr(self, self.unit))[0], y.mean(axis=0)
        ax = plotting.axes(ax)
        (line,) = ax.plot(x, mean, label=label)
        if len(y) > 1:
            band = 2 * y.std(axis=0, ddof=1) / np.sqrt(np.maximum(y.count(axis=0), 1))
            ax.fill_between(x, mean - band, mean + band, color=line.get_color(), alpha=0.2, linewidth=0)
        ax.set(xlabel=self.unit, ylabel="total payoff of an episode" if truth is None else "largest error")
        if label is not None:
            ax.legend()
        return ax


@dataclass(frozen=True)
class Prediction:
    """The learned value of a policy."""

    values: Floats
    """[s]"""
    visits: Ints
    """How often each state was updated, [s]."""
    unvisited: Ints
    """The states, terminal ones aside, about which nothing was learned. With `runs=`, rows (run, s)."""
    curve: Curve | None


@dataclass(frozen=True)
class LinearPrediction(Prediction):
    """A value function `features @ weights`."""

    weights: Floats


@dataclass(frozen=True)
class Control:
    """Learned action values, and the policy that they give."""

    q: Floats
    """[s, a]; infinite where the action is unavailable."""
    values: Floats
    """q[s, policy[s]]"""
    policy: Ints
    """The best action in each state, [s]."""
    visits: Ints
    """How often each pair was updated, [s, a]."""
    unvisited: Ints
    """Rows (s, a) of the pairs about which nothing was learned. With `runs=`, rows (run, s, a)."""
    curve: Curve | None


@dataclass(frozen=True)
class SoftmaxControl(Control):
    """An actor's policy, with the action values of that policy. `policy` is its likeliest action."""

    probabilities: Floats
    """[s, a]"""
