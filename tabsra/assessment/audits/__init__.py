"""Audit the model against the policy.

An audit is a module with one function, `audit(model, data, policy)`, and a template of the
same name in templates/card/audits. It returns None where it has no meaning, as a cut-off
has none for regression. To add one, write those two and name it below.
"""

from importlib import import_module

from tabsra.assessment.audits.subject import AuditResult, Subject

#: In the order of the card.
AUDITS = (
    "calibration",
    "distribution",
    "cutoff",
    "fairness",
    "segments",
    "overfit",
    "stability",
    "stress",
    "robustness",
    "explanations",
    "reasons",
    "additivity",
    "relevance",
)


def run_audit(name: str, model: Subject) -> AuditResult | None:
    """Run one audit under the project's policy."""
    audit = import_module(f"{__name__}.{name}").audit
    result: AuditResult | None = audit(model, model.data, model.data.project.policy)
    return result


__all__ = ["AUDITS", "AuditResult", "Subject", "run_audit"]
