"""A change of basis in which a network learns faster. The trained network does not need it.

Neighbouring ramps are nearly equal, and so are correlated columns. What sets them apart has little
variance, and gradient descent would find it last.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from tabsra.model.layers import Perceptrons

RIDGE = 0.1  # added to every variance, so that a direction with next to none is not blown up
ROWS = 4096  # from which the covariance is taken, and that are transformed at once


@contextmanager
def whitened(context: Tensor, readers: Sequence[Perceptrons]) -> Iterator[None]:
    """Whiten shuffled (units, rows) in place. On leaving, the readers take the original units.

    It goes half way, by the fourth root of the covariance: strong directions still come first.
    """
    first = context[:, :ROWS]
    mean = first.mean(1, keepdim=True)
    variances, axes = torch.linalg.eigh(torch.atleast_2d(first.cov()))
    matrix = (axes * (variances + RIDGE) ** -0.25) @ axes.T
    for part in context.split(ROWS, 1):
        part.copy_(matrix @ (part - mean))
    yield
    for reader in readers:
        reader.absorb(matrix, mean)
