"""Each policy retyped as a function from a history to its chances of playing each arm, and exact regret.

Nothing here is shared with the solvers: indices come from fractions or a root finder, and Thompson's
chances from integrating the posterior.
"""

import functools
import math
from fractions import Fraction

import numpy as np
from scipy import integrate, optimize, special, stats


def rewards_of(history, arm):
    return [reward for played, reward in history if played == arm]


def ties(values, slack=0):
    best = [value >= max(values) - slack for value in values]
    return [Fraction(is_best, sum(best)) for is_best in best]


def estimate(rewards, baseline=0, initial=math.inf, step=None):
    if not rewards:
        return initial
    if step is None:
        return Fraction(baseline + sum(rewards)) / len(rewards)
    value = rewards[0] if initial == math.inf else initial
    for reward in rewards:
        value += step * (reward - value)
    return value


def greedy(history, arms, eps=lambda t: 0, **settings):
    chances = ties([estimate(rewards_of(history, k), **settings) for k in range(arms)])
    rate = eps(len(history) + 1)
    return [rate / arms + (1 - rate) * chance for chance in chances]


def by_index(index, slack):
    def chances(history, arms, **settings):
        seen = [rewards_of(history, k) for k in range(arms)]
        return ties([index(each, len(history), **settings) if each else math.inf for each in seen], slack)

    return chances


def ucb_index(rewards, t, c=2**0.5, step=None):
    return estimate(rewards, step=step) + c * math.sqrt(math.log(t) / len(rewards))


@functools.cache
def kl_root(mean, radius):
    def excess(q):
        return special.rel_entr(mean, q) + special.rel_entr(1 - mean, 1 - q) - radius

    return 1.0 if mean == 1 or excess(1 - 1e-15) < 0 else optimize.brentq(excess, mean, 1 - 1e-15, xtol=1e-15)


def kl_index(rewards, t, c=0):
    level = math.log(max(t, 2))
    return kl_root(sum(rewards) / len(rewards), (level + c * max(0, math.log(level))) / len(rewards))


ucb = by_index(ucb_index, 1e-12)
kl_ucb = by_index(kl_index, 1e-12)


def chances_of_being_largest(laws, low, high):
    x = np.linspace(low, high, 4001)
    densities, below = np.array([law.pdf(x) for law in laws]), np.array([law.cdf(x) for law in laws])
    others = [np.delete(below, k, axis=0).prod(axis=0) for k in range(len(laws))]
    return integrate.simpson(densities * others, x=x)


@functools.cache
def beta_chances(posteriors):
    return chances_of_being_largest([stats.beta(a, b) for a, b in posteriors], 0, 1)


def thompson(history, arms):
    seen = [rewards_of(history, k) for k in range(arms)]
    return beta_chances(tuple((1 + sum(each), 1 + len(each) - sum(each)) for each in seen))


@functools.cache
def normal_chances(posteriors):
    return chances_of_being_largest([stats.norm(mean, std) for mean, std in posteriors], -9, 10)


def gaussian_thompson(history, arms, std):
    seen = [rewards_of(history, k) for k in range(arms)]
    if not all(seen):
        return ties([not each for each in seen])
    return normal_chances(tuple((sum(each) / len(each), std / len(each) ** 0.5) for each in seen))


def gradient(history, arms, step, baseline=lambda earlier, reward: 0):
    theta, earlier = np.zeros(arms), []
    for arm, reward in history:
        score = np.eye(arms)[arm] - special.softmax(theta)
        theta = theta + step(len(earlier) + 1) * (reward - baseline(earlier, reward)) * score
        earlier.append(reward)
    return special.softmax(theta)


def regret_law(policy, means, horizon):
    """The mean regret after each play, and the final regret's variance, over all Bernoulli histories."""
    curve, layer = [], [((), 1, 0)]
    for _ in range(horizon):
        layer = [
            ((*history, (arm, reward)), weight * chance * odds, regret + max(means) - means[arm])
            for history, weight, regret in layer
            for arm, chance in enumerate(policy(history, len(means)))
            for reward, odds in ((1, means[arm]), (0, 1 - means[arm]))
            if chance
        ]
        curve.append(sum(weight * regret for _, weight, regret in layer))
    return curve, sum(weight * (regret - curve[-1]) ** 2 for _, weight, regret in layer)
