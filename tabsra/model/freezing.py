"""From a fitted model to the runtime's arrays. All that no row can change is worked out here."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from tabsra.model.basis import rate_multipliers, smooth_shapes
from tabsra.model.capacity import SPARSE
from tabsra.model.encoding import Encoding
from tabsra.model.printed import Printed
from tabsra.model.units import Units
from tabsra.model.weights import Trained, Weights
from tabsra.runtime.attention import FrozenAttention
from tabsra.runtime.frozen import Frozen
from tabsra.runtime.networks import Layer, Networks, QueriesAndKeys, Ramps, Sigmoids, Tokens
from tabsra.runtime.printed import FrozenScorecard

#: The channels that attention reads: a cell's place on its scale, and the number of its indicator.
_SCALE, _LEVEL = 0, 1


def freeze(model: Weights | Printed) -> Frozen:
    """Return a model as the runtime evaluates it. Networks keep the scale of their training."""
    if isinstance(model, Weights):
        return _attention(model)
    card = model.scorecard
    return FrozenScorecard(columns=model.columns, intercept=card.intercept, scorecard=card)


def _attention(weights: Weights) -> FrozenAttention:
    encoding, units = weights.encoding, Units(weights.encoding, SPARSE)
    on_scale = units.is_read & encoding.is_knot
    value = [units.value * on_scale, _levels(encoding, units)]
    rise, groups = [units.rise * on_scale, np.zeros(len(on_scale))], []
    for _, same in groupby(weights.networks, lambda network: network.capacity):
        networks = list(same)
        group, factors = _group(weights, networks, len(value))
        groups.append(group)
        for network, factor in zip(networks, factors, strict=True):
            own = (_slopes if encoding.standard else _curves)(encoding, network.arrays)
            value += list(factor * own[0])
            rise += list(factor * own[1])
    if isinstance(groups[0], QueriesAndKeys):
        value, rise = [*value, units.home], [*rise, rise[_LEVEL]]
    return FrozenAttention(
        columns=encoding.columns,
        intercept=sum(n.share * n.arrays["intercept"].item() for n in weights.networks),
        value=_single(value),
        rise=_single(rise),
        groups=groups,
    )


def _curves(encoding: Encoding, arrays: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return each head's value at every slot, and its rise to the next, as `Curves` has them."""
    smooth = (arrays["values.smooth"][..., encoding.owner] * smooth_shapes(encoding)).sum(1)
    table = smooth + arrays["values.start"] + arrays["values.tilt"]
    table += arrays["values.free"] * rate_multipliers(encoding)
    for knots, sign in encoding.monotone:
        above = np.maximum.accumulate(sign * table[:, knots], 1)
        below = np.minimum.accumulate(sign * table[:, knots][:, ::-1], 1)[:, ::-1]
        table[:, knots] = sign * (above + below) / 2
    means = np.add.reduceat(table * encoding.share, [span.start for span in encoding.spans], 1)
    table = (table - means[:, encoding.owner]) * encoding.is_known
    for column, span in encoding.bounded:
        signed = column.missing_bound * table[:, span]
        if (last := column.n_knots - 1) > 0:
            ends = signed[:, [0, last]]
            signed = np.hstack([signed, ends + column.reach * (ends - signed[:, [1, last - 1]])])
        table[:, span.stop - 1] = column.missing_bound * signed.max(1)
    return table, np.diff(table, append=0)


def _slopes(encoding: Encoding, arrays: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    beta, direction = arrays["values.beta"], encoding.direction
    beta = np.where(direction == 0, beta, direction * np.abs(beta))
    return beta * encoding.is_level, beta * encoding.is_knot


def _levels(encoding: Encoding, units: Units) -> np.ndarray:
    """Number each column's slots that have an indicator, from 1. All others are 0."""
    has_one = units.is_read & ~encoding.is_knot
    return np.concatenate([has_one[span].cumsum() for span in encoding.spans]) * has_one


def _group(
    weights: Weights, networks: Sequence[Trained], first: int
) -> tuple[Networks, np.ndarray]:
    """Freeze networks of one capacity. Also return the factor that each one's curves take."""
    encoding, capacity, heads = weights.encoding, networks[0].capacity, weights.size[0]
    ramps, basis = _ramps(encoding, Units(encoding, capacity))
    (weight, bias), *inner, last = _layers(networks, "reader")
    if not inner:  # where attention gained nothing, training has left the hidden units unread
        read = np.union1d(0, np.flatnonzero(last.weight.any((0, 1))))
        weight, bias = weight[:, read], _single(bias[:, read])
        last = Layer(_single(last.weight[..., read]), last.bias)
    is_paper = encoding.standard and not weights.normalizer
    members, columns = 1 if is_paper else capacity.members, len(encoding.columns)
    shares = np.array([network.share for network in networks]) / members
    if not weights.normalizer:  # for `_twice_sigmoid`; the paper's takes the mean of products
        last = Layer(last.weight / 2, last.bias / 2)
        shares /= 4 * last.bias.shape[1] // len(basis) if is_paper else 2
    common: dict[str, Any] = {
        "ramps": ramps,
        "layers": [Layer(_single(weight @ basis), bias), *inner, last],
        "shape": (len(networks), members, heads, columns),
        "channels": slice(first, first + len(networks) * heads),
        "shares": _single(shares.repeat(members * heads) / heads),
    }
    if not weights.normalizer:
        return (QueriesAndKeys if is_paper else Sigmoids)(**common), shares
    is_sparse = weights.normalizer == "sparsemax"
    keys = np.stack([network.arrays["keys"] for network in networks], 1) / (
        columns if is_sparse else 1
    )
    is_free = np.array([[column.is_free] for column in encoding.columns])
    factors, output = shares * columns / 2, _layers(networks, "output")
    if output:
        each, (pooling, end) = shares.repeat(members)[:, None, None], output
        output = [
            Layer(_single(pooling.weight / each), pooling.bias),
            Layer(*(_single(a * each) for a in end)),
        ]
    slope = keys[1] * is_free / factors[:, None, None, None, None]
    tokens = Tokens(
        **common, constant=keys[0], slope=_single(slope), is_sparse=is_sparse, output=output
    )
    return tokens, factors


def _layers(networks: Sequence[Trained], name: str) -> list[Layer]:
    depth = sum(key.startswith(f"{name}.") for key in networks[0].arrays) // len(Layer._fields)
    return [
        Layer(
            *(
                np.concatenate([n.arrays[f"{name}.layers.{i}.{part}"] for n in networks])
                for part in Layer._fields
            )
        )
        for i in range(depth)
    ]


def _ramps(encoding: Encoding, units: Units) -> tuple[Ramps, np.ndarray]:
    """Write every unit with ramps. Also return the matrix that turns those into the units.

    A scale is a ramp without ends. An indicator is the ramp up to its number, less the next one.
    """
    level, width = np.zeros(units.count), len(encoding.columns)
    np.maximum.at(level, units.home, _levels(encoding, units))
    owner = np.resize(units.owner, units.count)  # a table with nothing to read has one idle unit
    is_level, (low, high, centre, slope) = level > 0, units.ramp_shape
    source = np.where(is_level, _LEVEL, _SCALE) * width + owner
    shapes = (
        [*np.where(is_level, level - 1, -np.inf), *low],
        [*np.where(is_level, level, np.inf), *high],
        [*(level - 1) * is_level, *centre],
    )
    basis = np.diag([*np.ones(units.count), *slope])
    later = np.flatnonzero(level > 1)
    basis[later - 1, later] = -1
    return Ramps(np.append(source, source[units.ramp_source]), *_single(shapes)[..., None]), basis


def _single(values: Any) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32)
