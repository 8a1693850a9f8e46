"""Which columns of a wide table to keep.

A column stays if it has an effect of its own, or if its product with any other column explains
what the additive fit leaves. The second test keeps conditioning columns, which fail the first.
A scale enters it twice: as it is, and folded at its middle, for a column whose two ends act alike.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from tabsra.model.additive import fit_additive
from tabsra.model.context import Context
from tabsra.model.encoding import Encoding
from tabsra.model.sample import Sample

WIDE = 30  # columns
FALSE_DISCOVERY_RATE = 0.3  # lenient: a useless column costs less than a lost one
SCREEN_SWEEPS = (0.3, 0.7)
PIECE_CELLS = 1 << 22  # worked on at once, which bounds the memory


def screen(encoding: Encoding, sample: Sample) -> np.ndarray:
    """Return whether to keep each column. Monotone columns always stay, as does at least one."""
    fit = fit_additive(encoding, sample, SCREEN_SWEEPS)
    alone = ndtr(-np.sqrt(2 * fit.evidence))
    p_values = np.minimum(2 * np.minimum(alone, _in_pairs(encoding, sample, fit.score)), 1)
    keep = false_discovery_control(p_values) <= FALSE_DISCOVERY_RATE
    keep[p_values.argmin()] = True
    return keep | [bool(column.direction) for column in encoding.columns]


def _in_pairs(encoding: Encoding, sample: Sample, score: np.ndarray) -> np.ndarray:
    """Return each column's p-value for its best product, corrected for the number of products."""
    # The context would hide a monotone column, whose switch must be found too.
    columns = [replace(c, direction=0, missing_bound=0) for c in encoding.columns]
    context = Context(replace(encoding, columns=columns))
    owner = np.append(context.owner, context.owner[context.scales])
    z_scores = _product_z_scores(context, sample, score)
    best = np.zeros(len(columns))
    z_scores[owner[:, None] == context.owner] = 0
    np.maximum.at(best, owner, z_scores.max(axis=1, initial=0))
    np.maximum.at(best, context.owner, z_scores.max(axis=0, initial=0))
    n_products = np.bincount(owner, minlength=len(columns)).clip(1) * max(1, len(owner))
    return 2 * ndtr(-best) * n_products


def _product_z_scores(context: Context, sample: Sample, score: np.ndarray) -> np.ndarray:
    """Return the score test of each unit or folded scale (rows) times each unit (columns)."""
    residual, curvature = (torch.from_numpy(d).float() for d in sample.derivatives(score))
    step, n = max(1, PIECE_CELLS // context.n_units), len(context.owner)
    starts = range(0, len(sample), step)

    @lru_cache(1)  # only a table of several pieces has its units built twice
    def units_from(start: int) -> torch.Tensor:
        units = context.units(sample.cells.rows(slice(start, start + step)))[:n]
        return torch.cat([units, units[context.scales].abs()])

    mean = torch.stack([units_from(s).sum(1, keepdim=True) for s in starts]).sum(0) / len(sample)
    total, expected, observed = torch.zeros(3, len(mean), n)
    for start in starts:
        rows, units = slice(start, start + step), units_from(start) - mean
        squares = units.square()
        total += units @ (units[:n] * residual[rows]).T
        expected += squares @ (squares[:n] * curvature[rows]).T
        observed += squares @ (squares[:n] * residual[rows].square()).T
    # The larger of the two variances: one outlier is not an interaction.
    return (total.abs() / (torch.maximum(expected, observed) + 1e-12).sqrt()).numpy()
