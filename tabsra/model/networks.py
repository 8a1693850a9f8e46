"""The torch modules that are trained. Each scores a row as ``b + Σ attention · value``."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tabsra.model.capacity import Capacity
from tabsra.model.context import Context
from tabsra.model.curves import Curves, Slopes
from tabsra.model.encoding import Encoding
from tabsra.model.layers import Perceptrons, add_constants, random_parameter
from tabsra.model.sample import Cells

KEY_SIZE = 8
NARROW = 32  # inputs; beyond this the paper's encoders, which grow as (inputs · d_k)², halve d_k


class Design(NamedTuple):
    """What every form of network is built from."""

    encoding: Encoding
    context: Context
    n_heads: int
    dropout: float
    capacity: Capacity

    def perceptrons(self, inputs: int, outputs: int, rng: np.random.Generator) -> Perceptrons:
        """Return one network with a hidden layer for each member."""
        size = self.capacity
        dropout = size.dropout, max(self.dropout, size.dropout)
        return Perceptrons(size.members, [inputs, size.hidden, outputs], dropout, rng)


class Terms(NamedTuple):
    """The two factors of each contribution.

    Members are attention networks that share the values but each minimise a loss of their own.
    The model's attention is their mean.
    """

    attention: Tensor  # (members, heads, columns, rows)
    values: Tensor  # (heads, columns, rows)


class Network(nn.Module):
    """What the forms share: the values and the intercept. They differ in how they attend."""

    #: The perceptrons that read the context.
    reader: Perceptrons

    def __init__(self, design: Design, rng: np.random.Generator) -> None:
        super().__init__()
        self.n_heads, self.n_columns = design.n_heads, len(design.encoding.columns)
        self.capacity = design.capacity
        kind = Slopes if design.encoding.standard else Curves
        self.values = kind(design.encoding, design.n_heads, rng)
        self.intercept = nn.Parameter(torch.zeros(1))

    def score(self, terms: Terms) -> Tensor:
        """Return (members, rows)."""
        return (terms.attention * terms.values).sum((1, 2)) + self.intercept

    def start_from(self, intercept: float, curves: np.ndarray) -> None:
        """Reproduce a centred additive fit. Every head begins by counting each value by half."""
        self.get_buffer("values.start").copy_(torch.from_numpy(curves * 2 / self.n_heads))
        self.get_buffer("values.tilt").mul_(self.capacity.tilt)
        nn.init.constant_(self.intercept, intercept)


class LearnedSRA(Network):
    """Self-reinforcement attention on learned curves: one sigmoid for each head and column."""

    def __init__(self, design: Design, rng: np.random.Generator) -> None:
        super().__init__(design, rng)
        self.reader = design.perceptrons(design.context.width, self.n_heads * self.n_columns, rng)

    def forward(self, cells: Cells, context: Tensor) -> Terms:
        attention = self.reader(context).sigmoid_().unflatten(1, (self.n_heads, self.n_columns))
        return Terms(attention, self.values(cells))


class PaperSRA(Network):
    """The SRA block as published: query and key encoders, p → p·d_k/4 → p·d_k/2 → p·d_k."""

    home: Tensor

    def __init__(self, design: Design, rng: np.random.Generator) -> None:
        super().__init__(design, rng)
        p = design.context.width
        self.d_k = KEY_SIZE if p <= NARROW else KEY_SIZE // 2
        widths = [p, p * self.d_k // 4, p * self.d_k // 2, p * self.d_k]
        self.reader = Perceptrons(2 * self.n_heads, widths, (0, design.dropout), rng)
        add_constants(self, home=design.context.home.numpy())

    def forward(self, cells: Cells, context: Tensor) -> Terms:
        codes = self.reader(context).sigmoid_()
        queries, keys = codes.view(2, self.n_heads, self.d_k, *context.shape)
        attention = (queries * keys).mean(1)  # equation 3
        # Of a column's one-hot inputs only one is not zero, so only its weight counts.
        active = self.home.take(cells.slot).expand(self.n_heads, -1, -1)
        return Terms(attention.gather(1, active)[None], self.values(cells))


class FeatureAttention(Network):
    """Columns as tokens: ``s_i = Q·K_i``, normalised over the columns.

    The query comes from the whole row. A key is linear in its column's value, except that of a
    constrained column, which is constant.
    """

    is_free: Tensor

    def __init__(
        self, design: Design, rng: np.random.Generator, normalise: Callable[[Tensor, int], Tensor]
    ) -> None:
        super().__init__(design, rng)
        self.normalise, self.key_size = normalise, 2 * KEY_SIZE
        self.reader = design.perceptrons(design.context.width, self.n_heads * self.key_size, rng)
        shape = (2, 1, self.n_heads, self.n_columns, self.key_size)
        self.keys = random_parameter(rng, 0.5 / self.key_size**0.5, *shape)
        add_constants(self, is_free=np.array([[c.is_free] for c in design.encoding.columns]))

    def forward(self, cells: Cells, context: Tensor) -> Terms:
        values = self.values(cells)
        queries = self.reader(context).unflatten(1, (self.n_heads, self.key_size))
        constant, slope = self.keys @ queries
        attention = self.normalise(torch.addcmul(constant, slope, values * self.is_free), 2)
        # Weights start at 1 / columns, where a sigmoid starts at 1 / 2.
        return Terms(attention, values * (self.n_columns / 2))


class FeatureAttentionMLP(FeatureAttention):
    """Feature attention with an MLP after the pooling, beside a direct path to the score."""

    def __init__(
        self, design: Design, rng: np.random.Generator, normalise: Callable[[Tensor, int], Tensor]
    ) -> None:
        super().__init__(design, rng, normalise)
        # With V_i = value · embedding, the pooling Σ a_i V_i and the first layer are one matrix.
        self.output = design.perceptrons(self.n_heads * self.n_columns, 1, rng)

    def score(self, terms: Terms) -> Tensor:
        pooled = (terms.attention * terms.values).flatten(1, 2)
        return super().score(terms) + self.output(pooled)[:, 0]
