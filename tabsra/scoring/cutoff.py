"""The cut-off, which turns a score into a decision."""

from typing import Literal

import numpy as np
from scipy.special import expit, logit

from tabsra.core.records import Record
from tabsra.data import Rows
from tabsra.scoring.protocols import Scores


class Cutoff(Record):
    """Cases whose risk is above `risk` are declined."""

    set_by: Literal["default", "probability", "approval_rate", "cost_ratio"]
    #: Log-odds of the adverse outcome.
    risk: float
    #: The same point as a score: the probability of the event.
    score: float
    #: The cost of approving a bad case, over that of declining a good one, for which
    #: this cut-off is the best one.
    cost_ratio: float
    training_approval_rate: float

    def declines(self, risk: np.ndarray) -> np.ndarray:
        """Mark the cases that are declined."""
        return risk > self.risk


def choose_cutoff(model: Scores, rows: Rows) -> Cutoff | None:
    """Place the cut-off as the project file says, on the training rows. Regression has none."""
    if not model.project.objective.classes:
        return None
    setting, risks = model.project.cutoff, model.risk(rows.X)
    if setting.probability:
        risk = model.project.sign * logit(setting.probability)
    elif setting.cost_ratio:
        risk = -np.log(setting.cost_ratio)
    else:
        approve = setting.approval_rate or 1 - rows.mean(model.project.adverse(rows.y))
        risk = _between_cases(risks, rows.weight, approve)
    return Cutoff(
        set_by=next(iter(setting.model_dump(exclude_none=True)), "default"),
        risk=risk,
        score=expit(model.project.sign * risk),
        cost_ratio=np.exp(-risk),
        training_approval_rate=rows.mean(risks <= risk),
    )


def _between_cases(risks: np.ndarray, weight: np.ndarray, approve: float) -> float:
    """Cut halfway between two distinct risks, so that rounding cannot flip a block of ties."""
    distinct, which = np.unique(risks.round(5), return_inverse=True)
    approved = np.bincount(which, weight).cumsum() / weight.sum()
    last = np.abs(approved - approve).argmin()
    return float((distinct[last] + np.append(distinct, distinct[-1] + 1)[last + 1]) / 2)


def approvals_at(rate: float, risks: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Approve exactly this share of the weight, the safest first; a tie at the edge, pro rata."""
    _, which = np.unique(risks, return_inverse=True)
    shares = np.bincount(which, weight) / weight.sum()
    return np.asarray(((rate - shares.cumsum()) / shares + 1).clip(0, 1).round(6)[which])
