"""Many independent runs of a policy on a bandit problem."""

import functools
import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bellproof.solvers.bandits import engine
from bellproof.solvers.bandits.arms import MEAN, SCALE, Arms, Problem, Redrawn
from bellproof.solvers.bandits.engine import OPTIMAL, REGRET, REWARD, SQUARES, Block
from bellproof.solvers.bandits.policy import Policy
from bellproof.solvers.common import validate
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.runs import spread
from bellproof.solvers.common.streams import Rng, draw_key
from bellproof.solvers.common.validate import Floats, Ints

MOST_RUNS = 10**8
MOST_PLAYS = 10**14
DEFAULT_POINTS = 1000
SLICE_SECONDS = 0.05


@dataclass(frozen=True, eq=False)
class Simulation:
    """Averages over runs. The curves have one entry for each of `steps`, the last at the horizon."""

    policy: Policy
    arms: Arms | Redrawn
    steps: Ints
    """The numbers of plays after which the curves were recorded."""
    regret: Floats
    """The mean of sum(best mean - mean of the arm played) so far."""
    stderr: Floats
    """The standard error of `regret`. One run says nothing of it, so it is then infinite."""
    std: Floats
    """The standard deviation of the regret across runs; infinite for one run."""
    reward: Floats
    """The mean reward of a play, over the plays since the previous entry."""
    optimal: Floats
    """The share of those plays that chose a best arm."""
    pulls: Floats
    """The mean number of plays of each arm by the horizon, shape (K,)."""
    final_regrets: Floats
    """Each run's regret at the horizon, shape (runs,)."""

    def __repr__(self) -> str:
        return (
            f"<{type(self.policy).__name__}: regret {self.regret[-1]:.5g} ± {self.stderr[-1]:.2g} "
            f"after {self.steps[-1]:,} plays, runs={len(self.final_regrets):,}>"
        )


def simulate(
    policy: Policy,
    arms: Problem,
    horizon: int,
    runs: int = 1,
    *,
    rng: Rng = None,
    n_jobs: int | None = None,
    steps: ArrayLike | None = None,
) -> Simulation:
    """Play `runs` independent runs of `horizon` plays each.

    The curves are recorded after each of `steps` plays, and at the horizon: by default after every play,
    or at 1,000 evenly spaced points of a longer run. The numbers depend on `rng`, and not on `n_jobs`.
    """
    engine.loops_of(policy)  # refuses a bad policy before any worker starts
    problem = arms if isinstance(arms, Arms | Redrawn) else Arms(arms)
    template = problem.template() if isinstance(problem, Redrawn) else problem
    template.require_rewards_in(*policy.support, type(policy).__name__)
    horizon, runs = validate.count("horizon", horizon), validate.count("runs", runs, 1, MOST_RUNS)
    if horizon * runs > MOST_PLAYS:
        raise ValueError(f"horizon * runs is {horizon * runs:.3g} plays; expected at most {MOST_PLAYS:.0e}.")
    points = _recorded_steps(steps, horizon)
    prior = problem.means.table if isinstance(problem, Redrawn) else template.table[:0]
    scale = (abs(prior[:, MEAN]) + prior[:, SCALE]).max() if len(prior) else template.gaps.max()
    unit = math.ldexp(1, math.frexp(scale)[1])
    work = functools.partial(_play_block, policy, template.table, prior, unit, points, draw_key(rng))
    block = _block_size(len(template), horizon, runs)
    name = type(policy).__name__
    parts = spread(work, runs, block=block, n_jobs=n_jobs, description=name, total=runs * horizon)
    curves, pulls, final_regrets = _pool(parts)
    std = unit * np.sqrt(curves[:, SQUARES] / (runs - 1)) if runs > 1 else np.full(len(points), np.inf)
    plays = runs * np.diff(points, prepend=0)
    return Simulation(
        policy,
        problem,
        points,
        regret=unit * curves[:, REGRET],
        stderr=std / math.sqrt(runs),
        std=std,
        reward=curves[:, REWARD] / plays,
        optimal=curves[:, OPTIMAL] / plays,
        pulls=pulls / runs,
        final_regrets=unit * final_regrets,
    )


def compare(
    policies: Mapping[str, Policy],
    arms: Problem,
    horizon: int,
    runs: int = 1,
    *,
    rng: Rng = None,
    **options: Any,
) -> dict[str, Simulation]:
    """`simulate` each named policy. Run i of a `Redrawn` problem has the same means for all of them."""
    if not isinstance(policies, Mapping) or not policies:
        raise ValueError(f"policies is {policies!r:.60}; expected names and policies: {{'UCB1': UCB1()}}.")
    seed = rng if isinstance(rng, int | np.integer | np.random.SeedSequence) else draw_key(rng)
    return {name: simulate(each, arms, horizon, runs, rng=seed, **options) for name, each in policies.items()}


def _recorded_steps(steps: ArrayLike | None, horizon: int) -> Ints:
    if steps is None:
        count = min(horizon, DEFAULT_POINTS)
        return np.arange(1, count + 1, dtype=np.int64) * horizon // count
    given = validate.floats("steps", steps, ("N",))
    bad = (given < 1) | (given > horizon) | (given != np.floor(given))
    validate.refuse_where("steps", given, bad, f"a whole number from 1 to the horizon, {horizon}")
    return np.union1d(given.astype(np.int64), [horizon])


def _block_size(arms: int, horizon: int, runs: int) -> int:
    """Enough runs to last some milliseconds, and to fill a few lanes if that leaves plenty of blocks."""
    cost = (horizon + arms) * max(1, math.isqrt(arms) // 4)
    return max(math.ceil(2**19 / cost), min(16, runs // 32), math.ceil(runs / 1024))


def _private(values: NDArray[Any]) -> NDArray[Any]:
    """A copy that shares no cache line with another thread's arrays, which would slow both."""
    padded = np.empty(values.size + 32, values.dtype)[16:-16].reshape(values.shape)
    padded[...] = values
    return padded


def _play_block(
    policy: Policy,
    table: Floats,
    prior: Floats,
    unit: float,
    steps: Ints,
    key: int,
    runs: range,
    progress: Progress,
) -> tuple[Floats, Floats, Floats]:
    """Play some runs, in slices short enough for the progress bar and Ctrl-C."""
    arms, play, settings = len(table), engine.loops_of(policy).play, engine.settings_of(policy)
    lanes = max(1, min(len(runs), 64, 320 // arms)) if policy.compiled else 1
    block = Block(
        key,
        runs.start,
        unit,
        steps.copy(),
        prior.copy(),
        table=_private(np.tile(np.column_stack([table, np.zeros(arms)]), (lanes, 1))),
        states=_private(np.tile(engine.blank_state(policy, arms), lanes)),
        streams=_private(np.zeros(4 * lanes, np.uint64)),
        chosen=_private(np.zeros(lanes, np.int64)),
        position=_private(np.zeros(3, np.int64)),
        curves=_private(np.zeros((len(steps), 4))),
        pulls=_private(np.zeros(arms)),
        final_regrets=_private(np.zeros(len(runs))),
    )
    budget = 1 + 2**20 // arms if type(policy) in engine.BUILT_IN else 1
    with engine.explaining_compilation(policy):
        while block.position[0] < len(runs):
            began = time.perf_counter()
            made = play(settings, block, budget)
            if made < 0:
                raise engine.wrong_arm(policy, block.final_regrets[0], arms)
            progress.advance(made)
            budget = 1 + int(budget * SLICE_SECONDS / max(time.perf_counter() - began, SLICE_SECONDS / 8))
    return block.curves, block.pulls, block.final_regrets


def _pool(parts: Iterable[tuple[Floats, Floats, Floats]]) -> tuple[Floats, Floats, Floats]:
    """Join blocks in order, with Chan's formula for the mean and the squared deviations."""
    blocks = iter(parts)
    curves, pulls, first = next(blocks)
    curves, finals, runs = curves.copy(), [first], len(first)
    for more, more_pulls, final in blocks:
        share = len(final) / (runs + len(final))
        deviation = more[:, REGRET] - curves[:, REGRET]
        curves[:, REGRET] += share * deviation
        curves[:, SQUARES] += runs * share * deviation**2
        curves[:, SQUARES:] += more[:, SQUARES:]
        pulls, runs = pulls + more_pulls, runs + len(final)
        finals.append(final)
    return curves, pulls, np.concatenate(finals)
