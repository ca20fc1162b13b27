"""The running mean."""

from bellproof.checks.formula import Side
from bellproof.checks.kinds import Count, Real
from bellproof.checks.specification import Specification, Variant
from bellproof.checks.specs.common import fixing, swapping

MEAN = Side("estimation", "incremental-mean")

incremental_mean = Specification(
    "incremental_mean",
    MEAN.id,
    {"mean": Real(), "x": Real(), "n": Count()},
    lambda c: MEAN(m=c["mean"], x=c["x"], n=c["n"]),
    returns=("mean",),
    conventions={
        "count_before": Variant("n counts the samples before x", layout=lambda c: {"n": c["n"] - 1}),
    },
    faults=(
        fixing("uses a constant step of 0.1, not 1/n", n=10),
        swapping("swaps the mean and the sample", "mean", "x"),
        Variant("steps away from the sample", inputs=lambda c: {"n": -c["n"]}),
    ),
)

ALL = (incremental_mean,)
