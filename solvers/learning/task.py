"""What is to be learned, from where, and for how long: the arguments that every learner shares."""

import copy
import math
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import streams, validate
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.learning.environment import Environment, is_toy_text, numbering
from bellproof.solvers.learning.guess import model_level
from bellproof.solvers.learning.simulator import Simulator, dynamics_of
from bellproof.solvers.learning.tuning import Rate, stage_ends
from bellproof.solvers.learning.world import NEVER, World, new_clock
from bellproof.solvers.mdp.model import MDP

MAX_ENTRIES = 2**27
"""The most numbers that the tables of all runs, and their curves, may hold."""
MAX_RUNS = MAX_POINTS = 10**6
MAX_LENGTH = 10**14
"""The most steps or episodes in all runs together, which would take weeks."""


class Options(TypedDict, total=False):
    """The keywords of every learner.

    steps, episodes: how long each run is. Give exactly one.
    discount: needed for an environment. A model has its own.
    episode_length: truncate an episode after this many steps.
    runs: repeat independently. Each array of the result then has a first axis of this length.
    record: take the learning curve at this many evenly spaced points.
    rng, n_jobs: the seed and the number of workers. The numbers depend only on the seed.

    `initial` is a number or a table. Left out, it is 0, unless `step` is left out too and episodes never
    terminate: then it is the value of a typical payoff for ever, so a shift of the payoffs changes nothing.
    """

    steps: int
    episodes: int
    discount: float
    episode_length: int
    runs: int | None
    record: int | None
    rng: streams.Rng
    n_jobs: int | None


def check_entries(what: str, entries: int) -> None:
    """Refuse tables that wouldn't fit in memory."""
    if entries > MAX_ENTRIES:
        raise ValueError(f"{what} would hold {entries:,} numbers; the limit is {MAX_ENTRIES:,}.")


class Task:
    """A checked model or environment, with its options. Inside a learner every payoff is a reward."""

    def __init__(self, source: Any, options: Options) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"This learner has no keyword {min(unknown)!r}.")
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        self.model = source if isinstance(source, MDP) else None
        if self.model is None:
            self._read_environment(source, given.get("discount"))
        else:
            self._read_model(self.model, validate.number("discount", given.get("discount", source.discount)))
        self.n_states, self.n_actions = self.available.shape
        self.markov = self.model is not None or is_toy_text(source)
        """Whether states are known to be."""
        if ("steps" in given) == ("episodes" in given):
            raise ValueError("Give exactly one of steps= and episodes=.")
        self.unit = "steps" if "steps" in given else "episodes"
        self.budget = validate.count(self.unit, given[self.unit], 1, MAX_LENGTH)
        self.rough_steps = self.budget * (1 if self.unit == "steps" else 100)
        self.single = "runs" not in given
        self.runs = validate.count("runs", given.get("runs", 1), 1, MAX_RUNS)
        validate.count(f"runs * {self.unit}", self.runs * self.budget, 1, MAX_LENGTH)
        self.record = min(validate.count("record", given.get("record", 0), 0, MAX_POINTS), self.budget)
        check_entries("The tables and curves", self.runs * (1 + self.record) * (self.available.size + 3))
        shortest = self.available.size if self.unit == "steps" else self.n_states**0.5
        self.reviews = stage_ends(self.budget, shortest)
        """When one stage of a run gives way to the next."""
        self.long_episode = max(100, round(10 / max(1 - self.discount, 1e-3)))
        """Ten horizons, after which little of a return is left."""
        self.episode_length = validate.count(
            "episode_length", given.get("episode_length", self._time_limit())
        )
        self.key, self.n_jobs = streams.draw_key(given.get("rng")), given.get("n_jobs")
        self.guesses = False
        """Whether the first guess is left to follow the payoffs."""
        self.level = 0.0
        """What a model's rewards are measured from inside a learner, so that a table of 0 is that guess."""

    def _read_model(self, model: MDP, discount: float) -> None:
        if discount != model.discount:
            raise ValueError(f"discount is {discount}, but the model's is {model.discount}; leave it out.")
        self.discount, self.sign = model.discount, validate.sign_of(model.sense)
        self.available, self.terminal = model.available, model.terminal

    def _read_environment(self, env: Any, discount: float | None) -> None:
        if not all(hasattr(env, name) for name in ("observation_space", "action_space", "reset", "step")):
            raise ValueError(f"Expected an MDP or a Gymnasium environment, not a {type(env).__name__}.")
        if hasattr(env, "num_envs"):
            raise ValueError("Expected one environment, not a vector of them; runs= repeats a run.")
        if discount is None:
            raise ValueError("An environment has no discount of its own; give discount=.")
        self.discount, self.sign, self._env = validate.number("discount", discount, 0, 1), 1.0, env
        shape = [numbering(name, getattr(env, name))[0] for name in ("observation_space", "action_space")]
        check_entries("A table of the environment's states and actions", math.prod(shape))
        self.available, self.terminal = np.ones(shape, np.bool_), np.zeros(shape[0], np.bool_)

    def _time_limit(self) -> int:
        """Restarts keep a model's transient states visited, and make every episode end."""
        if self.model is None and self.unit == "steps":
            return NEVER
        starts_anywhere = self.model is not None and (self.model.start > 0)[~self.terminal].all()
        return max(self.long_episode, 0 if starts_anywhere else 10 * self.n_states)

    @property
    def longest_episode(self) -> int:
        """The lesser of `episode_length` and an environment's own time limit."""
        spec = getattr(self._env, "spec", None) if self.model is None else None
        return min(self.episode_length, getattr(spec, "max_episode_steps", None) or NEVER)

    def simulate(self, policy: Floats | None, *, optimistic: bool) -> None:
        """Fold any `policy` into the worlds, and build a model's sampling tables, once for all runs."""
        self._policy = policy
        if self.model is not None:
            ends = self.terminal
            if self.guesses:
                self.level, ends = model_level(self.model, policy, optimistic)
            self._dynamics = dynamics_of(self.model, policy, self.level, ends)
            self._pairs = np.flatnonzero(self.available & ~ends[:, None])

    def reported(self, estimates: Floats, *, by_action: bool) -> Floats:
        """A learner's estimates [..., s, a] or [..., s], changed in place to the model's own terms."""
        if self.level:
            offsets = np.where(self.terminal, 0.0, self.level / (1 - self.discount))
            estimates += offsets[:, None] if by_action else offsets
        estimates *= self.sign
        return np.add(estimates, 0.0, out=estimates)  # which turns -0 into 0

    def world(self, run: int) -> World:
        """A new world at its first state. Each of several runs has its own copy of an environment."""
        clock, stream = new_clock(compiled=self.model is not None), streams.new_stream(self.key, run)
        clock.episode_length, clock.by_episodes = self.episode_length, self.unit == "episodes"
        clock.level = self.level
        world: World
        if self.model is None:
            env = self._env if self.single else copy.deepcopy(self._env)
            world = Environment(env, self._policy, clock, stream, keeps_moves=self.discount == 1)
        else:
            world = Simulator(self._dynamics, self._pairs, clock, stream)
        clock.state = world.reset()
        return world

    def probabilities(self, name: str, policy: ArrayLike | None) -> Floats:
        """policy[s] or policy[s, a] as probabilities [s, a]. None is uniform over the available actions."""
        if policy is None:
            return self.available / self.available.sum(axis=1, keepdims=True)
        if validate.floats(name, policy).ndim == 2:
            table = validate.distributions(name, policy, self.available.shape)
        else:
            actions = validate.indices(name, policy, self.n_actions, (self.n_states,))
            table = (actions[:, None] == np.arange(self.n_actions)).astype(np.float64)
        if (barred := np.argwhere((table > 0) & ~self.available)).size:
            raise ValueError(
                f"{name} takes action {barred[0, 1]} in state {barred[0, 0]}, where it is unavailable."
            )
        return table

    def table(self, initial: ArrayLike | None, step: Rate, *, by_action: bool) -> Floats:
        """First estimates [s] or [s, a]: `initial`, with 0 where terminal and -inf where unavailable.

        With neither `initial` nor `step` given, the first guess follows the payoffs.
        """
        self.guesses = initial is None and step is None and self.discount < 1
        usable = self.available if by_action else np.ones(self.n_states, np.bool_)
        given = validate.floats("initial", 0.0 if initial is None else initial, finite=False)
        if given.ndim:
            validate.check_shape("initial", given.shape, usable.shape)
        table = np.where(usable, given, 0.0)
        validate.refuse_where("initial", table, ~np.isfinite(table), "a finite number")
        table[self.terminal] = 0
        return np.where(usable, self.sign * table, -np.inf)
