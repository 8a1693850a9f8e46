"""An objective as training sees it, with totals on a standard scale.

One learning rate and one range of priors then suit a cost that varies by 3% and one that varies
a hundredfold.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from tabsra.core.objectives import Objective, Squared
from tabsra.runtime.columns import mean_and_deviation

MIN_DEVIATION = 1e-6


@dataclass(frozen=True)
class Likelihood:
    """A total of 1 stands for ``scale`` on the objective's link."""

    objective: Objective
    scale: float = 1.0

    @classmethod
    def standardise(
        cls, objective: Objective, y: np.ndarray, weight: np.ndarray
    ) -> tuple[Self, np.ndarray, float, float]:
        """Also return the target to train on, and the shift and factor that restore totals."""
        mean, deviation = mean_and_deviation(y, weight)
        if objective.classes:
            return cls(objective), y, 0.0, 1.0
        if isinstance(objective, Squared):
            return cls(objective), (y - mean) / deviation, mean, deviation
        scale = float(np.clip(deviation / objective.slope(mean), MIN_DEVIATION, 1))
        if objective.is_multiplicative:
            return cls(objective, scale), y / mean, float(np.log(mean)), scale
        return cls(objective, scale), y, 0.0, scale

    def link(self, score: float) -> float:
        return float(self.objective.link(score)) / self.scale

    def losses(self, y: np.ndarray, total: np.ndarray) -> np.ndarray:
        return self.objective.losses(y, self.objective.inverse_link(total * self.scale))

    def derivatives(
        self, total: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        residual, curvature = self.objective.derivatives(total * self.scale, y, weight)
        return residual * self.scale, curvature * self.scale**2

    def shift_to(self, mean: float, totals: np.ndarray, weight: np.ndarray) -> float:
        return self.objective.shift_to(mean, totals * self.scale, weight) / self.scale

    def network_loss(self, total: Tensor, y: Tensor, weight: Tensor) -> Tensor:
        loss = self.objective.network_loss(torch.nn.functional, total * self.scale, y, weight)
        return loss / self.scale**2
