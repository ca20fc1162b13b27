"""The training of a learner: runs, stages, slices and curves."""

import math
import pickle
import time
import warnings
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.runs import spread
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.estimation.mean import Diverged
from bellproof.solvers.learning.behaviour import Folded, Following
from bellproof.solvers.learning.chains import check_totals
from bellproof.solvers.learning.environment import Environment
from bellproof.solvers.learning.guess import WATCHED, seen_level
from bellproof.solvers.learning.learner import Fields, Learner
from bellproof.solvers.learning.results import Curve
from bellproof.solvers.learning.task import Task
from bellproof.solvers.learning.world import World, run

Result = TypeVar("Result")

SLICE_SECONDS = 0.05


def train(task: Task, learner: Learner, result: Callable[..., Result]) -> Result:
    """Run a copy of the learner for each run, and gather what they learned."""
    behaviour, by_action = learner.agent.behaviour, learner.agent.table.ndim == 2
    with np.errstate(over="ignore", invalid="ignore"):  # overflow is reported once, when a run ends
        task.simulate(
            behaviour.table if isinstance(behaviour, Folded) else None, optimistic=learner.optimistic
        )
    if task.model is not None and task.discount == 1:
        taken = behaviour.table > 0 if isinstance(behaviour, Following | Folded) else task.available
        check_totals(task.model, taken, optimising=by_action)
    blocks = spread(
        _Trainer(task, learner).block,
        task.runs,
        block=1 if task.model is None else math.ceil(10**6 / max(task.rough_steps, 10**4)),
        n_jobs=task.n_jobs,
        description="Learning",
        total=task.runs * task.budget,
    )
    parts = list(blocks)
    fields = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    if task.single:
        fields = {name: array[0] for name, array in fields.items()}
    unvisited = np.argwhere(fields.pop("unvisited"))
    recorded = [fields.pop(name) for name in ("steps", "episodes", "curve", "returns")]
    curve = Curve(task.unit, *recorded) if task.record else None
    return result(**fields, unvisited=unvisited if unvisited.shape[1] > 1 else unvisited[:, 0], curve=curve)


class _Trainer:
    """Whatever is the same for all runs is done once, since a short run takes only microseconds."""

    def __init__(self, task: Task, learner: Learner) -> None:
        self._task, self._usable = task, np.isfinite(learner.agent.table)
        self._first = np.abs(learner.agent.table[self._usable]).max()
        once = task.single and not (task.model is None and task.guesses)
        self._blank = learner if once else pickle.dumps(learner, 5)  # the quickest way to deep copies
        self._points = {task.budget * (k + 1) // task.record for k in range(task.record)}
        self._reviews = task.reviews if learner.staged or task.guesses else set()
        self._stops = sorted({*self._points, *self._reviews, task.budget})

    def block(self, runs: range, progress: Progress) -> Fields:
        """The result's arrays for these runs."""
        task, by_action = self._task, self._usable.ndim == 2
        counts, totals = np.zeros((2, len(runs), task.record), np.int64), np.zeros((len(runs), task.record))
        curve = np.zeros((*totals.shape, *self._usable.shape))
        with np.errstate(over="ignore", invalid="ignore"):
            done = [
                self._run(task.world(index), progress, *records)
                for index, *records in zip(runs, *counts, totals, curve, strict=True)
            ]
            fields = {name: np.array([each[name] for each in done]) for name in done[0]}
            table = task.reported(fields.pop("estimates"), by_action=by_action)
            fields |= {"steps": counts[0], "episodes": counts[1]}
            fields["curve"] = task.reported(curve, by_action=by_action)
            fields["returns"] = task.sign * totals / np.diff(counts[1], prepend=0)
        if not (np.isfinite(table) >= self._usable).all():
            raise Diverged("The estimates overflowed; use smaller steps, or scale the payoffs down.")
        unvisited = (fields["visits"] == 0) & (task.available if by_action else True)
        idle = ~fields["visits"].reshape(len(runs), task.n_states, -1).any(axis=2)
        unvisited[fields.pop("ends") & idle] = False  # an environment may also go on from where it has ended
        fields["unvisited"] = unvisited
        if not by_action:
            return fields | {"values": table}
        return fields | {
            "q": table,
            "values": np.take_along_axis(table, fields["policy"][..., None], 2)[..., 0],
        }

    def _new_learner(self) -> Learner:
        return self._blank if isinstance(self._blank, Learner) else pickle.loads(self._blank)

    def _run(
        self, world: World, progress: Progress, steps: Floats, episodes: Floats, totals: Floats, curve: Floats
    ) -> Fields:
        task, learner, clock = self._task, self._new_learner(), world.clock
        pace, guess, k = _Pace(task, world, progress), 0.0, 0
        for stop in self._stops:
            pace.learn_until(learner, stop)
            if stop in self._points:
                steps[k], episodes[k], totals[k] = clock.steps, clock.episodes, clock.finished_reward
                curve[k] = learner.estimates()
                clock.finished_reward, k = 0.0, k + 1
            if stop in self._reviews:
                if not guess and (guess := self._late_guess(world, stop / task.budget)):
                    learner = self._new_learner()
                    learner.begin_at(guess)
                learner.review(stop, stop / task.budget)
        if learner.can_diverge:
            self._check_settled(world, self._first + abs(guess), learner.estimates()[self._usable])
        ends = world.terminal_states()
        if isinstance(world, Environment):
            if task.discount == 1 and not ends.any():
                message = "No episode terminated, so at discount 1 the values may be growing without limit."
                warnings.warn(message, RuntimeWarning, stacklevel=2)
            if guess:
                idle = ~learner.agent.visits.reshape(task.n_states, -1).any(axis=1)
                learner.agent.table[ends & idle] -= guess
        return learner.fields(task, world) | {"ends": ends}

    def _late_guess(self, world: World, share: float) -> float:
        """An environment's first guess can only follow its rewards once some have been seen."""
        watching = self._task.guesses and WATCHED[0] <= share <= WATCHED[1]
        if watching and isinstance(world, Environment) and not world.terminal_states().any():
            return seen_level(world.least, world.most) / (1 - self._task.discount)
        return 0.0

    def _check_settled(self, world: World, first: float, last: Floats) -> None:
        """Refuse estimates far beyond any return.

        A step of at most 1 averages an estimate with its target, so it stays within the first guess plus the
        largest payoff times the horizon. Only a step that multiplies a trace can overshoot, and run away.
        """
        discount, largest = self._task.discount, np.abs(last).max()
        horizon = min(world.clock.steps, 1 / (1 - discount) if discount < 1 else math.inf)
        limit = first + horizon * world.largest_reward()
        if 2 * limit < largest < math.inf:
            raise Diverged(
                f"The estimates diverged: one has size {largest:.3g}, and no return here exceeds "
                f"{limit:.3g}. Use a smaller step or lam, or leave step out."
            )


class _Pace:
    """Runs the loop in slices short enough for Ctrl-C and the progress bar. They don't change the numbers."""

    def __init__(self, task: Task, world: World, progress: Progress) -> None:
        self._world, self._progress = world, progress
        self._slice, self._elapsed = 256 if task.model is None else 16384, 0

    def learn_until(self, learner: Learner, stop: int) -> None:
        clock, agent = self._world.clock, learner.agent
        clock.last_elapsed = stop
        if agent.table.ndim == 1:
            agent = agent._replace(table=agent.table.reshape(-1, 1))
        while self._elapsed < stop:
            clock.last_step = clock.steps + self._slice
            began = time.perf_counter()
            run(learner.loop, self._world, agent, *learner.memory)
            before, self._elapsed = self._elapsed, int(clock.elapsed)
            if time.perf_counter() - began > SLICE_SECONDS:
                self._slice = max(self._slice // 2, 16)
            elif self._elapsed < stop:
                self._slice *= 2
            self._progress.advance(self._elapsed - before)
