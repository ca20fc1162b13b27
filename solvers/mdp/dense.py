"""Large dense transitions, which stay in the user's array because copying takes longer than solving.

Each row has a checksum instead, so that a later edit to that array can't go unnoticed into a result.
"""

from typing import NamedTuple

import numpy as np

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.mdp import intake
from bellproof.solvers.mdp.rows import BLOCK, Rows, dense_rows, loop
from bellproof.solvers.mdp.threads import split


class Checksums(NamedTuple):
    """The expectation, under each row of `table`, of fixed, irregular numbers between 1 and 2."""

    table: Floats
    probe: Floats
    expected: Floats
    tolerance: float

    def verify(self, rows: Ints | None = None) -> None:
        """Refuse if any of these rows, or of all, has changed."""
        rows = np.arange(len(self.table)) if rows is None else rows
        if not (abs(_sums(self.table, rows, self.probe)[1] - self.expected[rows]) <= self.tolerance).all():
            raise ValueError(
                "transitions was changed after the MDP was made, and an array this large isn't copied. "
                "Make the MDP again, or give it transitions.copy()."
            )


def is_mostly_zero(dense: Floats) -> bool:
    """Judged from 64 rows, spread evenly."""
    rows = dense.reshape(-1, len(dense))
    sample = rows[:: len(rows) // 64 + 1]
    return 5 * int(np.count_nonzero(sample != 0)) < sample.size


def dense_model(
    dense: Floats, name: str, payoffs: Floats, sign: float
) -> tuple[Rows, float, Checksums | None]:
    """Checked rows, the relative error of a backup, and checksums unless rescaling made a copy anyway."""
    table, probe = dense.reshape(-1, len(dense)), 1 + np.sin(np.arange(len(dense)) ** 2) ** 2
    sums, checksums = _sums(table, np.arange(len(table)), probe)
    if not np.isfinite(sums).all():
        validate.refuse_where("transitions", dense, ~np.isfinite(dense) | (dense < 0), "a probability")
    intake.check_actions(name, payoffs, sign, sums.reshape(payoffs.shape))
    available = np.isfinite(payoffs).ravel()
    slack = float(np.abs(sums - 1).max(where=available, initial=0))
    if slack > intake.AS_TYPED or sums.max() > 1 + intake.AS_TYPED:
        rescaled = table / np.where(available, sums, np.inf)[:, None]
        return dense_rows(rescaled), intake.backup_error(len(dense), 0), None
    rounding = intake.backup_error(len(dense), slack)
    return dense_rows(table), rounding, Checksums(table, probe, checksums, 2 * rounding)


def _sums(table: Floats, rows: Ints, probe: Floats) -> Floats:
    """Each row's sum and its checksum; NaN if it has a negative entry."""
    sums = np.empty((2, rows.size))
    split(_fill_sums, rows.size, rows.size * probe.size // 4, table, rows, probe, sums)
    return sums


@loop
def _fill_sums(table: Floats, rows: Ints, probe: Floats, sums: Floats, first: int, last: int) -> None:
    for i in range(first, last):
        total = checksum = 0.0
        for k in range(0, probe.size, BLOCK):
            part, weighted = _block_sums(table[rows[i], k : k + BLOCK], probe[k : k + BLOCK])
            total, checksum = total + part, checksum + weighted
        sums[0, i], sums[1, i] = total, checksum


@kernel(_nrt=False, fastmath={"reassoc", "contract"}, forceinline=True)
def _block_sums(chances: Floats, probe: Floats) -> tuple[float, float]:
    total = weighted = 0.0
    for k in range(chances.size):
        chance = np.nan if chances[k] < 0 else chances[k]
        total += chance
        weighted += chance * probe[k]
    return total, weighted
