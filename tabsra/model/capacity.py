"""The two capacities of network: one that expects few interactions, and one that expects many."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Capacity:
    """A network's size, and what keeps it from fitting noise. Saved models rely on the sizes."""

    members: int  # attention networks that share the curves
    hidden: int  # units in each
    ramps: int  # for one column
    ramp_budget: int  # for the whole table
    tilt: float  # how far apart the heads start
    rate: float  # as a share of the learning rate
    batch: float  # as a share of the batch size
    sparsity: float  # the share of the lasso and of the L1 penalty that applies
    weight_decay: float
    dropout: float  # of the context, and of the hidden units
    whitened: bool
    patience: int  # steps
    progress: float  # over the root of the held-out rows: the relative fall in loss that counts
    annealing: float  # as a share of the steps before


SPARSE = Capacity(
    members=2,
    hidden=32,
    ramps=12,
    ramp_budget=120,
    tilt=1.0,
    rate=1.0,
    batch=1.0,
    sparsity=1.0,
    weight_decay=0.0,
    dropout=0.0,
    whitened=False,
    patience=50,
    progress=0.05,
    annealing=0.5,
)
DENSE = Capacity(
    members=1,
    hidden=128,
    ramps=32,
    ramp_budget=320,
    tilt=0.3,
    rate=0.4,
    batch=0.5,
    sparsity=0.0,
    weight_decay=0.4,
    dropout=0.1,
    whitened=True,
    patience=100,
    progress=0.15,
    annealing=1.0,
)
