"""The arm of largest mean + width * level, as the level rises and one arm at a time changes.

A few arms are scanned. Many are kept in a kinetic tournament: a binary tree in which each node holds the
best line below it, how many arms share that line, and the least level at which any match below it would go
the other way. A play then costs about log K. Arm k is node K + k, node i has children 2i and 2i + 1, and
the first entry of the notes holds the level.
"""

import math

from numba.cpython.unsafe.numbers import trailing_zeros

from bellproof.solvers.bandits.policy import Memory
from bellproof.solvers.bandits.ucb import upper_bound
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.streams import Stream, below
from bellproof.solvers.common.validate import Floats

FEW = 40
_MEAN, _WIDTH, _TIES, _LEFT_TIES, _EXPIRY, _NODE = range(6)


def notes_size(arms: int) -> int:
    """The room that a ranking takes."""
    return 2 * arms * (1 if arms <= FEW else _NODE)


@kernel(forceinline=True)
def _index_at(notes: Floats, at: int, level: float, sloped: bool) -> float:
    return upper_bound(notes[at + _MEAN], notes[at + _WIDTH], level) if sloped else notes[at + _MEAN]


@kernel(forceinline=True)
def _replay(tree: Floats, node: int, level: float, sloped: bool) -> None:
    """Decide every match from `node` up to the root. Unless `sloped`, all widths are 0."""
    best = _NODE * node
    ties, expiry = tree[best + _TIES], tree[best + _EXPIRY]
    index = _index_at(tree, best, level, sloped)
    while node > 1:
        other, parent = _NODE * (node ^ 1), _NODE * (node >> 1)
        rival = _index_at(tree, other, level, sloped)
        own_ties, rival_ties = ties * (index >= rival), tree[other + _TIES] * (rival >= index)
        ties = own_ties + rival_ties
        tree[parent + _TIES] = ties
        tree[parent + _LEFT_TIES] = own_ties + (node & 1) * (rival_ties - own_ties)
        if sloped:
            # Negative if the two lines are parting, and NaN if they coincide.
            wait = (index - rival) / (tree[other + _WIDTH] - tree[best + _WIDTH])
            expiry = min(expiry, min(tree[other + _EXPIRY], level + (wait if wait >= 0 else math.inf)))
            best ^= (best ^ other) & -int(rival > index)  # a choice that the processor needn't predict
            tree[parent + _WIDTH], tree[parent + _EXPIRY] = tree[best + _WIDTH], expiry
        index = max(index, rival)
        tree[parent + _MEAN] = tree[best + _MEAN] if sloped else index
        node >>= 1


@kernel(forceinline=True)
def _raise_level(tree: Floats, arms: int, level: float) -> None:
    """Replay each match that has expired, lowest first."""
    while tree[_NODE + _EXPIRY] < level:
        node = 1
        while node < arms:
            left, right = tree[_NODE * 2 * node + _EXPIRY], tree[_NODE * (2 * node + 1) + _EXPIRY]
            if min(left, right) >= level:
                break
            node = 2 * node + (right < left)
        _replay(tree, 2 * node, level, True)
    tree[0] = level


@kernel(forceinline=True)
def _sample_winner(tree: Floats, arms: int, stream: Stream) -> int:
    node, skip = 1, below(stream, int(tree[_NODE + _TIES]))
    while 0 < node < arms:
        on_left = int(tree[_NODE * node + _LEFT_TIES])
        node, skip = 2 * node + (skip >= on_left), skip - on_left * (skip >= on_left)
    return node - arms


@kernel(forceinline=True)
def _sample_by_scan(notes: Floats, arms: int, level: float, sloped: bool, stream: Stream) -> int:
    top, best = _index_at(notes, 2 * (arms - 1), level, sloped), 1  # a bit for each best arm
    for k in range(arms - 2, -1, -1):
        index = _index_at(notes, 2 * k, level, sloped)
        best = 2 * best * (index <= top) + (index >= top)
        top = max(top, index)
    if best & (best - 1):
        ties, rest = 0, best
        while rest:
            ties, rest = ties + 1, rest & (rest - 1)
        for _ in range(below(stream, ties)):
            best &= best - 1
    return trailing_zeros(best)


@kernel
def reset(memory: Memory, mean: float) -> None:
    """Give every arm this mean, and no width."""
    arms, notes = len(memory.counts), memory.notes
    if arms <= FEW:
        notes[::2] = mean
        return
    for node in range(2 * arms - 1, 0, -1):
        at = _NODE * node
        notes[at + _MEAN], notes[at + _TIES], notes[at + _EXPIRY] = mean, 1, math.inf
        if node < arms:
            notes[at + _LEFT_TIES] = notes[2 * at + _TIES]
            notes[at + _TIES] = notes[2 * at + _TIES] + notes[2 * at + _NODE + _TIES]


@kernel(forceinline=True)
def _place(memory: Memory, arm: int) -> int:
    arms = len(memory.counts)
    return 2 * arm if arms <= FEW else _NODE * (arms + arm)


@kernel(forceinline=True)
def mean_of(memory: Memory, arm: int) -> float:
    """The mean that was last set for an arm."""
    return memory.notes[_place(memory, arm) + _MEAN]


@kernel(forceinline=True)
def change(memory: Memory, arm: int, mean: float, width: float, sloped: bool) -> None:
    """Set one arm's mean and width."""
    arms, notes, at = len(memory.counts), memory.notes, _place(memory, arm)
    notes[at + _MEAN], notes[at + _WIDTH] = mean, width
    if arms > FEW:
        _replay(notes, arms + arm, notes[0], sloped)


@kernel(forceinline=True)
def sample_best(memory: Memory, level: float, sloped: bool, stream: Stream) -> int:
    """An arm of largest index, uniformly among ties. The level never falls within a run."""
    arms, notes = len(memory.counts), memory.notes
    if arms <= FEW:
        return _sample_by_scan(notes, arms, level, sloped, stream)
    if sloped:
        _raise_level(notes, arms, level)
    return _sample_winner(notes, arms, stream)
