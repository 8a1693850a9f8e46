"""A fast additive fit, ``b + Σ f_i(x_i)``, from which the network starts.

Columns are fitted in turn, by Newton steps on histograms. Each curve has a Gaussian prior whose
variance is inferred from the data (empirical Bayes). So a column that says nothing stays nearly
flat, a rare category stays near the average, and there is nothing to tune.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import softmax

from tabsra.model.encoding import Encoding, line, normal_scores, ranks, slot_totals
from tabsra.model.sample import Sample
from tabsra.runtime.columns import EncodedColumn

# The share of a Newton step that each sweep takes. Short steps let correlated columns share an
# effect; with full ones, whichever came first would take it all.
SWEEPS = (0.15, 0.25, 0.4, 0.6, 0.6, 0.6, 0.8)
MAX_STEP = 3.0
VARIANCES = np.append(0, np.logspace(-4, 1.5, 23))
PRIOR_FLOOR = 3 / len(VARIANCES)  # a flat prior over the variances, worth three columns
MAX_COUNT_RANGE = 1000


@dataclass(frozen=True)
class Additive:
    """The fit. ``evidence`` is each column's log marginal likelihood, against no effect."""

    intercept: float
    curves: np.ndarray  # for each slot
    score: np.ndarray  # for each row
    evidence: np.ndarray


def fit_additive(encoding: Encoding, sample: Sample, sweeps: Sequence[float] = SWEEPS) -> Additive:
    """Fit one curve to each column."""
    score = sample.guess()
    intercept = float(score[0])
    slots, amounts = sample.cells.slot.numpy(), sample.cells.amount.numpy()
    effects = [
        Effect(column, encoding.mass[span], slots[index] - span.start, amounts[index])
        for index, (column, span) in enumerate(zip(encoding.columns, encoding.spans, strict=True))
    ]
    for share in sweeps:
        # Columns vouch for each other: where many have a weak effect, one more is plausible.
        prior = PRIOR_FLOOR + np.sum([effect.belief for effect in effects], axis=0)
        for effect in effects:
            score += effect.improve(*sample.derivatives(score), prior, share)
        residual, curvature = sample.derivatives(score)
        shift = np.clip(residual.sum() / curvature.sum(), -MAX_STEP, MAX_STEP)
        intercept, score = intercept + shift, score + shift
    curves = np.concatenate([effect.curve for effect in effects])
    return Additive(intercept, curves, score, np.array([effect.evidence for effect in effects]))


class Effect:
    """One column's curve, with its ``belief``: the probability of each of the variances.

    Each category has a free value. A scale has a smooth curve and, given evidence, spikes: single
    values, such as a legal limit, that behave unlike their neighbours.
    """

    min_spike_evidence = 1.0

    def __init__(
        self, column: EncodedColumn, mass: np.ndarray, slot: np.ndarray, amount: np.ndarray
    ) -> None:
        self.column, self.slot, self.amount = column, slot, amount
        self.kernel = _kernel(column, mass) if column.n_knots else None
        self.curve, self.belief = np.zeros(len(mass)), np.zeros(len(VARIANCES))
        self.spike_variance = self.spike_evidence = self.evidence = 0.0

    def improve(
        self, residual: np.ndarray, curvature: np.ndarray, prior: np.ndarray, share: float
    ) -> np.ndarray:
        """Take a share of a Newton step, and return the change in each row's score."""
        pull = slot_totals(self.slot, self.amount, residual, len(self.curve))
        precision = slot_totals(self.slot, self.amount, curvature, len(self.curve)) + 1e-9
        step = self.estimate(self.curve + pull / precision, precision, prior) - self.curve
        step *= share * MAX_STEP / np.abs(step).max(initial=MAX_STEP)
        self.curve += step
        return self.read(step)

    def read(self, curve: np.ndarray) -> np.ndarray:
        """Return a curve's value for each row."""
        return curve.take(self.slot) + self.amount * np.diff(curve, append=0).take(self.slot)

    def estimate(
        self, observed: np.ndarray, precision: np.ndarray, prior: np.ndarray
    ) -> np.ndarray:
        """Return the curve that noisy values at its slots call for."""
        curve = self.smooth(observed, precision, prior)
        if direction := self.column.direction:
            knots, rising = slice(self.column.n_knots), direction > 0
            fit = isotonic_regression(curve[knots], weights=precision[knots], increasing=rising)
            curve[knots] = fit.x
        return curve

    def smooth(self, observed: np.ndarray, precision: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """Return the posterior mean, under no constraint."""
        return (self._categories if self.kernel is None else self._scale)(
            observed, precision, prior
        )

    def _categories(
        self, observed: np.ndarray, precision: np.ndarray, prior: np.ndarray
    ) -> np.ndarray:
        mean, root = np.average(observed, weights=precision), np.sqrt(precision)
        return mean + self._shrink(root * (observed - mean), precision, prior) / root

    def _scale(self, observed: np.ndarray, precision: np.ndarray, prior: np.ndarray) -> np.ndarray:
        # To the smooth part, spikes are further noise.
        root = np.sqrt(precision / (1 + self.spike_variance * precision))
        spectrum, axes = np.linalg.eigh(root[:, None] * self.kernel * root)
        smooth = axes @ self._shrink((root * observed) @ axes, spectrum.clip(0), prior) / root
        return smooth + self._spikes(observed - smooth, precision)

    def _shrink(self, signal: np.ndarray, spectrum: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """Update the belief, and return the part of the signal that is not noise."""
        evidence = log_evidence(signal, spectrum)
        self.belief = softmax(evidence + np.log(prior))
        self.evidence = max(self.evidence, evidence.max() + self.spike_evidence)
        return signal * _kept(self.belief @ VARIANCES * spectrum)

    def _spikes(self, left: np.ndarray, precision: np.ndarray) -> np.ndarray:
        evidence = log_evidence(np.sqrt(precision) * left, precision)
        best = evidence.argmax() if evidence.max() >= self.min_spike_evidence else 0
        self.spike_variance, self.spike_evidence = VARIANCES[best], evidence[best]
        return left * _kept(self.spike_variance * precision)


def _kernel(column: EncodedColumn, mass: np.ndarray) -> np.ndarray:
    """Return the prior covariance of a centred curve's slots, up to a factor."""
    knots = slice(column.n_knots)
    x, z, rank = line(column, mass[knots]), normal_scores(mass[knots]), ranks(mass[knots])
    if _is_count(column):
        # Ranks would put a common value far from the next, and invite a cliff between the two.
        z, rank = x / 2, x / 5
    distance = np.abs(z - z[:, None])
    bends = 2 * (1 + distance) * np.exp(-distance)  # Matérn 3/2
    steps = np.exp(-np.abs(rank - rank[:, None]))  # Matérn 1/2
    kernel = np.eye(len(mass))  # missing values and special codes are unrelated to the scale
    kernel[knots, knots] = np.outer(x, x) + np.outer(z, z) + bends + steps
    centre = np.eye(len(mass)) - mass / mass.sum()
    return centre @ kernel @ centre.T


def _is_count(column: EncodedColumn) -> bool:
    """Tell whether a column holds whole numbers in a short range: months, accounts, per cents."""
    knots = np.array(column.knots)
    return bool((knots % 1 == 0).all() and np.ptp(knots) < MAX_COUNT_RANGE)


def log_evidence(signal: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
    """Return the log likelihood of ``signal ~ N(0, 1 + v · spectrum)`` at each ``v``, against 0."""
    ratio = VARIANCES[:, None] * spectrum
    return (signal**2 * _kept(ratio) - np.log1p(ratio)).sum(axis=1) / 2


def _kept(signal_to_noise: np.ndarray) -> np.ndarray:
    return signal_to_noise / (1 + signal_to_noise)
