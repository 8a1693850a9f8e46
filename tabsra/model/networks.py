"""The torch modules. Each scores a row as ``b + Σ attention · value`` over heads and columns."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tabsra.model.curves import Curves, Slopes
from tabsra.model.encoding import Cells, Context, Encoding
from tabsra.model.layers import Perceptrons, random_parameter, sparsemax

MEMBERS = 4
HIDDEN = (32,)


class Terms(NamedTuple):
    attention: Tensor  # (members, heads, columns, rows)
    values: Tensor  # (heads, columns, rows)

    def contributions(self) -> Tensor:
        """Return (members, columns, rows)."""
        return (self.attention * self.values).sum(1)


class Network(nn.Module):
    """What the forms share: values, the context that attention reads, and an intercept."""

    first_attention = 0.5

    def __init__(self, encoding: Encoding, n_heads: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.n_heads, self.n_columns = n_heads, len(encoding.columns)
        self.context = Context(encoding)
        self.values = (Slopes if encoding.standard else Curves)(encoding, n_heads, rng)
        self.intercept = nn.Parameter(torch.zeros(1))

    def forward(self, cells: Cells, context: Tensor) -> Terms:
        return Terms(self.attend(cells, context), self.values(cells))

    def attend(self, cells: Cells, context: Tensor) -> Tensor:
        raise NotImplementedError

    def score(self, terms: Terms) -> Tensor:
        """Return (members, rows)."""
        return (terms.attention * terms.values).sum((1, 2)) + self.intercept


class LearnedSRA(Network):
    def __init__(self, encoding, n_heads, dropout, rng) -> None:
        super().__init__(encoding, n_heads, rng)
        widths = [self.context.width, *HIDDEN, n_heads * self.n_columns]
        self.gates = Perceptrons(MEMBERS, widths, dropout, rng)

    def attend(self, cells: Cells, context: Tensor) -> Tensor:
        return self.gates(context).sigmoid_().unflatten(1, (self.n_heads, self.n_columns))


class PaperSRA(Network):
    def __init__(self, encoding, n_heads, dropout, rng) -> None:
        super().__init__(encoding, n_heads, rng)
        p = self.context.width
        self.d_k = d_k = 8 if p <= 32 else 4
        widths = [p, p * d_k // 4, p * d_k // 2, p * d_k]
        self.encoders = Perceptrons(2 * n_heads, widths, dropout, rng)

    def attend(self, cells: Cells, context: Tensor) -> Tensor:
        codes = self.encoders(context).sigmoid_()
        queries, keys = codes.view(2, self.n_heads, self.d_k, self.context.width, -1)
        attention = (queries * keys).mean(1)  # equation 3
        active = self.context.home.take(cells.slot).expand(self.n_heads, -1, -1)
        return attention.gather(1, active)[None]


class FeatureAttention(Network):
    def __init__(self, encoding, n_heads, dropout, rng, normalizer) -> None:
        super().__init__(encoding, n_heads, rng)
        self.normalise = sparsemax if normalizer == "sparsemax" else torch.softmax
        self.first_attention = 1 / self.n_columns
        self.queries = Perceptrons(1, [self.context.width, 64, n_heads * 8], dropout, rng)
        self.keys = random_parameter(rng, 0.3, n_heads, self.n_columns, 8)

    def forward(self, cells, context):
        a, v = super().forward(cells, context)
        return Terms(a, v * self.n_columns / 2)

    def attend(self, cells: Cells, context: Tensor) -> Tensor:
        queries = self.queries(context).view(self.n_heads, 8, -1)
        return self.normalise(self.keys @ queries, 1)[None]


class FeatureAttentionMLP(FeatureAttention):
    def __init__(self, encoding, n_heads, dropout, rng, normalizer) -> None:
        super().__init__(encoding, n_heads, dropout, rng, normalizer)
        self.output = Perceptrons(1, [n_heads * self.n_columns, 16, 32, 1], dropout, rng)

    def score(self, terms: Terms) -> Tensor:
        pooled = (terms.attention * terms.values).flatten(1, 2)
        return super().score(terms) + self.output(pooled)[:, 0]
