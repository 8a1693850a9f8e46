"""What the card says of a model's inputs: from its own contributions, or from a surrogate's."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tabsra.assessment.audits.relevance import InputRole
from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.assessment.binning import correlated
from tabsra.assessment.effects import (
    MAX_CURVES,
    Effect,
    global_effects,
    switch_effects,
)
from tabsra.assessment.sample_cases import sample_cases
from tabsra.assessment.surrogate import fit_surrogate
from tabsra.config import Project
from tabsra.data import Rows
from tabsra.data.drift import ColumnDrift
from tabsra.scoring.printout import print_out
from tabsra.scoring.protocols import Explains, Scores


class Feature(Effect, InputRole):
    """All that is known of one input."""

    drift: ColumnDrift | None


def describe_inputs(
    subject: Subject[Scores],
    audits: dict[str, AuditResult],
    drift: dict[str, ColumnDrift],
    imitate: Callable[[Rows, Project], Explains],
) -> dict[str, Any]:
    """Return those fields of an `Assessment` that rest on contributions."""
    data, model = subject.data.without_scores, subject.model
    if isinstance(model, Explains):
        roles, parts = dict(audits["relevance"])["inputs"], dict[str, Any]()
        parts["printout"] = model.scorecard and print_out(model.scorecard, data.project)
        parts["switches"] = switch_effects(model, data)
        parts["cases"] = sample_cases(subject.scorer, data)
    elif data.schema and np.ptp(subject.scores):
        model, surrogate, roles = fit_surrogate(subject, imitate)
        parts = {"surrogate": surrogate}
    else:
        return {}
    effects = global_effects(model, data)
    features = {
        n: Feature(**dict(e), **dict(roles[n]), drift=drift.get(n)) for n, e in effects.items()
    }
    return parts | {
        "features": features,
        "correlations": correlated(list(effects)[:MAX_CURVES], data),
    }
