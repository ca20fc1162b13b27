"""The default first guess, which moves with the payoffs as the values do.

If episodes never terminate, adding c to every reward adds c / (1 - discount) to every value. A guess of 0 can
then be so far off that forgetting it takes the whole run. So the guess is the value of earning one reward,
the level, for ever. Where episodes terminate, their end already earns 0 for ever, and that is the level.
"""

import numpy as np

from bellproof.solvers.common import validate
from bellproof.solvers.common.validate import Bools, Floats
from bellproof.solvers.mdp.model import MDP

FAR = 10
WATCHED = 0.05, 0.5
"""The shares of a run between which an environment's level can be set."""


def model_level(model: MDP, policy: Floats | None, optimistic: bool) -> tuple[float, Bools]:
    """The level, and the states in which episodes end: those that earn just that, or nothing, for ever.

    The level is the reward of the best absorbing state, unless that is a trap: worse than the median reward.
    Otherwise it is the median, or if `optimistic` the largest. An on-policy learner needs that: from a low
    guess, whatever it happens to do first gains value, and it keeps to that.
    """
    sign, (pointers, after, _, payoffs) = validate.sign_of(model.sense), model.outcomes()
    firsts = pointers[:: model.n_actions]
    states = np.repeat(np.arange(model.n_states), np.diff(firsts))
    resting, moves = sign * payoffs[firsts[:-1]], after != states
    entered = np.bincount(after[moves], minlength=model.n_states) > 0
    absorbing = entered & (np.bincount(states, moves | (sign * payoffs != resting[states])) == 0)
    live = (entered | (model.start > 0)) & ~model.terminal
    if (absorbing & model.terminal).any() or not live.any():
        return 0.0, model.terminal
    rewards = np.where(model.available, sign * model.payoffs, 0.0)[live]
    rewards = rewards[model.available[live]] if policy is None else (policy[live] * rewards).sum(axis=1)
    median = np.sort(rewards)[rewards.size // 2]
    level = resting[absorbing].max(initial=-np.inf)
    ends = model.terminal | (absorbing & (resting == level))
    if level >= median - 1e-10 * abs(median) and model.start[~ends].any():
        return float(level), ends
    return float(rewards.max() if optimistic else median), model.terminal


def seen_level(least: float, most: float) -> float:
    """The level of an environment that hasn't terminated, from the range of its rewards so far.

    It may yet terminate, and then a guess of 0 is what drives the search for a goal that ends a run of costs.
    So the level is 0 unless the rewards differ, and by little for their size. Then it is the one nearest 0.
    """
    nearest = min(max(0.0, least), most)
    return nearest if 0 < FAR * (most - least) < abs(nearest) else 0.0
