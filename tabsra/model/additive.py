"""A fast additive fit, ``b + Σ f_i(x_i)``, from which the network starts.

Columns are fitted in turn, by Newton steps on histograms. Each curve has a Gaussian prior whose
strength is chosen by marginal likelihood (empirical Bayes). So a column that says nothing stays
flat, a rare category stays near the average, and there is nothing to tune.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit

from tabsra.model.columns import Column, NumericColumn
from tabsra.model.encoding import Encoding, Sample, line, normal_scores, ranks, spread

# The share of a Newton step that each sweep takes. Short steps let correlated columns share an
# effect; with full ones, whichever came first would take it all.
SWEEPS = (0.15, 0.25, 0.4, 0.6, 0.6, 0.6, 0.8)
MAX_STEP = 3.0
VARIANCES = np.append(0, np.logspace(-4, 1.5, 23))
MIN_SPIKE_EVIDENCE = 1.0


@dataclass(frozen=True)
class Additive:
    """The fit. ``evidence`` is each column's log marginal likelihood, against no effect."""

    intercept: float
    curves: np.ndarray  # for each slot
    score: np.ndarray  # for each row
    evidence: np.ndarray


def fit_additive(encoding: Encoding, sample: Sample, sweeps: Sequence[float] = SWEEPS) -> Additive:
    """Fit one curve to each column."""
    mean = np.average(sample.y, weights=sample.weight)
    intercept = float(logit(mean.clip(1e-6, 1 - 1e-6)) if sample.binary else mean)
    score = np.full(len(sample), intercept)
    slots, amounts = sample.cells.slot.numpy(), sample.cells.amount.numpy()
    effects = [
        _Effect(column, encoding.mass[span], slots[index] - span.start, amounts[index])
        for index, (column, span) in enumerate(zip(encoding.columns, encoding.spans, strict=True))
    ]
    for share in sweeps:
        for effect in effects:
            score += effect.improve(*derivatives(score, sample), share)
        residual, curvature = derivatives(score, sample)
        shift = np.clip(residual.sum() / curvature.sum(), -MAX_STEP, MAX_STEP)
        intercept, score = intercept + shift, score + shift
    curves = np.concatenate([effect.curve for effect in effects])
    return Additive(intercept, curves, score, np.array([effect.evidence for effect in effects]))


def derivatives(score: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Return the slope and the curvature of each row's log likelihood in its score."""
    if sample.binary:
        probability = expit(score)
        variance = probability * (1 - probability) + 1e-6
        return sample.weight * (sample.y - probability), sample.weight * variance
    error = sample.y - score
    precision = sample.weight / (sample.weight @ error**2 / sample.weight.sum() + 1e-6)
    return precision * error, precision


class _Effect:
    """One column's curve: a smooth part, if it has a scale, plus a free value for each slot.

    For a category the free values are all there is. On a scale they catch spikes: single values,
    such as a legal limit, that behave unlike their neighbours.
    """

    def __init__(
        self, column: Column, mass: np.ndarray, slot: np.ndarray, amount: np.ndarray
    ) -> None:
        self.column, self.slot, self.amount = column, slot, amount
        self.kernel = _kernel(column, mass) if isinstance(column, NumericColumn) else None
        self.curve = np.zeros(len(mass))
        self.free_variance = self.evidence = 0.0

    def improve(self, residual: np.ndarray, curvature: np.ndarray, share: float) -> np.ndarray:
        """Take a share of a Newton step, and return the change in each row's score."""
        pull = spread(self.slot, self.amount, residual, len(self.curve))
        precision = spread(self.slot, self.amount, curvature, len(self.curve)) + 1e-9
        goal = self._posterior(self.curve + pull / precision, precision)
        step = goal - self.curve
        step *= share * MAX_STEP / np.abs(step).max(initial=MAX_STEP)
        self.curve += step
        return step.take(self.slot) + self.amount * np.diff(step, append=0).take(self.slot)

    def _posterior(self, observed: np.ndarray, precision: np.ndarray) -> np.ndarray:
        smooth, smooth_evidence = self._smooth(observed, precision)
        variance, evidence = _best_variance(precision, np.sqrt(precision) * (observed - smooth))
        if self.kernel is not None and evidence < MIN_SPIKE_EVIDENCE:
            variance = evidence = 0.0
        self.free_variance = variance
        self.evidence = max(self.evidence, smooth_evidence + evidence)
        curve = smooth + _kept(variance * precision) * (observed - smooth)
        if direction := self.column.direction:
            knots = slice(self.column.n_knots)
            curve[knots] = isotonic_regression(
                curve[knots], weights=precision[knots], increasing=direction > 0
            ).x
        return curve

    def _smooth(self, observed: np.ndarray, precision: np.ndarray) -> tuple[np.ndarray, float]:
        if self.kernel is None:
            return np.average(observed, weights=precision), 0.0
        # To the smooth part, the free values are further noise.
        root = np.sqrt(precision / (1 + self.free_variance * precision))
        spectrum, axes = np.linalg.eigh(root[:, None] * self.kernel * root)
        spectrum, signal = spectrum.clip(0), (root * observed) @ axes
        variance, evidence = _best_variance(spectrum, signal)
        return axes @ (_kept(variance * spectrum) * signal) / root, evidence


def _kernel(column: NumericColumn, mass: np.ndarray) -> np.ndarray:
    """Return the prior covariance of a centred curve's slots, up to a factor."""
    knots = slice(column.n_knots)
    x, z, rank = line(column, mass[knots]), normal_scores(mass[knots]), ranks(mass[knots])
    distance = np.abs(z - z[:, None])
    bends = 2 * (1 + distance) * np.exp(-distance)  # Matérn 3/2
    steps = np.exp(-np.abs(rank - rank[:, None]))  # Matérn 1/2
    kernel = np.eye(len(mass))  # gaps and special codes are unrelated to the scale
    kernel[knots, knots] = np.outer(x, x) + np.outer(z, z) + bends + steps
    centre = np.eye(len(mass)) - mass / mass.sum()
    return centre @ kernel @ centre.T


def _best_variance(spectrum: np.ndarray, signal: np.ndarray) -> tuple[float, float]:
    """Return the likeliest ``v`` for ``signal ~ N(0, 1 + v · spectrum)``, and its evidence."""
    ratio = VARIANCES[:, None] * spectrum
    evidence = (signal**2 * _kept(ratio) - np.log1p(ratio)).sum(axis=1) / 2
    return VARIANCES[evidence.argmax()], evidence.max()


def _kept(signal_to_noise: np.ndarray) -> np.ndarray:
    return signal_to_noise / (1 + signal_to_noise)
