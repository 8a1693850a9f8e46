"""A fast additive fit, from which the network starts.

Each column's curve has a Gaussian prior whose strength is chosen by marginal likelihood, so a
column that says nothing stays flat and a rare category stays near the average. Curves are fitted
in turn by Newton steps on histograms.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from tabsra.model.columns import Column, NumericColumn
from tabsra.model.encoding import Cells, Encoding, normal_scores, ranks, spread, standardise

SWEEPS = 4
SPIKE_Z = 3.5
STRENGTHS = np.append(0, np.logspace(-4, 1.5, 23))
MAX_STEP = 3.0
DAMP = 1.0
ROUGH = 1.0


@dataclass(frozen=True)
class Additive:
    intercept: float
    curves: np.ndarray
    evidence: np.ndarray
    score: np.ndarray


def fit_additive(encoding, cells, y, weight, binary) -> Additive:
    mean = np.average(y, weights=weight)
    intercept = float(logit(np.clip(mean, 1e-6, 1 - 1e-6)) if binary else mean)
    score = np.full(len(y), intercept)
    curves = np.zeros(len(encoding.mass))
    evidence = np.zeros(len(encoding.columns))
    priors = [_prior(c, encoding.mass[s]) for c, s in zip(encoding.columns, encoding.spans)]
    slots, amounts = cells.slot.numpy(), cells.amount.numpy()
    for sweep in range(SWEEPS):
        for j, (column, span) in enumerate(zip(encoding.columns, encoding.spans)):
            slot, amount = slots[j] - span.start, amounts[j]
            residual, curvature = derivatives(score, y, weight, binary)
            g = spread(slot, amount, residual, column.n_slots)
            h = spread(slot, amount, curvature, column.n_slots) + 1e-9
            curve, evidence[j] = _smooth(priors[j], curves[span] + g / h, h)
            step = np.clip(curve - curves[span], -MAX_STEP, MAX_STEP) * (DAMP if sweep == 0 else 1)
            curves[span] += step
            score += step[slot] + amount * np.append(np.diff(step), 0)[slot]
        residual, curvature = derivatives(score, y, weight, binary)
        shift = residual.sum() / curvature.sum()
        intercept += shift
        score += shift
    return Additive(intercept, curves, evidence, score)


def derivatives(score, y, weight, binary):
    if binary:
        p = expit(score)
        return weight * (y - p), weight * (p * (1 - p) + 1e-6)
    precision = weight / (np.average((y - score) ** 2, weights=weight) + 1e-6)
    return precision * (y - score), precision


def _prior(column, mass):
    if not isinstance(column, NumericColumn):
        return None
    k = column.n_knots
    z, x, u = (
        normal_scores(mass[:k]),
        standardise(np.array(column.knots), mass[:k]),
        ranks(mass[:k]),
    )
    x = x / max(1, np.abs(x).max() / 5)
    d = np.abs(z[:, None] - z)
    kernel = np.eye(column.n_slots)
    kernel[:k, :k] = (
        np.outer(x, x)
        + np.outer(z, z)
        + (1 + d) * np.exp(-d) * 2
        + ROUGH * 0.3 * np.exp(-np.abs(u[:, None] - u))
    )
    share = mass / mass.sum()
    row = kernel @ share
    return kernel - row - row[:, None] + row @ share


def _smooth(prior, target, h):
    root = np.sqrt(h)
    centre = np.average(target, weights=h)
    if prior is None:
        target = target - centre
        gain, evidence = _shrink(h, root * target)
        return gain * target, evidence
    d, U = np.linalg.eigh(root[:, None] * prior * root)
    d = d.clip(0)
    u = U.T @ (root * target)
    gain, evidence = _shrink(d, u)
    fit = U @ (gain * u)
    left = root * target - fit
    spike = left * np.clip(1 - (SPIKE_Z / (np.abs(left) + 1e-9)) ** 4, 0, 1) * (h > 0.5)
    return (fit + spike) / root, evidence + (spike**2).sum() / 2


def _shrink(d, u):
    signal = STRENGTHS[:, None] * d
    evidence = (u**2 * signal / (1 + signal) - np.log1p(signal)).sum(axis=1) / 2
    best = evidence.argmax()
    return signal[best] / (1 + signal[best]), evidence[best]
